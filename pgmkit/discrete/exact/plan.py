"""Variable elimination laid out as a binary tree of batched matrix products.

A product sums as it multiplies, so the clique tables of a junction tree are never built.
"""

from collections.abc import Collection, Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple

from pgmkit.discrete.tables import Scope

_WORTH_PAIRING = 2_000  # entries; below this, any order of multiplication is quick


class Operand(NamedTuple):
    """A table, and how to lay it out as a stack of matrices."""

    table: int
    scope: Scope  # in the order of the layout
    axes: list[int]
    matrices: tuple[int, int, int, int]


class Step(NamedTuple):
    """(batch, left, inner) times (batch, inner, right) gives (batch, left, right)."""

    first: Operand
    second: Operand
    result: int
    batch: Scope
    left: Scope
    inner: Scope
    right: Scope
    maximise: bool


class Plan:
    """Tables are numbered: the given ones first, then as they are made. The last is the root."""

    def __init__(
        self,
        scopes: Sequence[Scope],
        sizes: Sequence[int],
        order: Sequence[int],
        maximised: Collection[int] = (),
    ) -> None:
        self.sizes = sizes
        self.scopes: list[Scope] = []
        self.entries: list[int] = []
        self.steps: list[Step] = []
        self.ones: list[int] = []  # tables of ones, which sum a variable that one table holds
        self._holders: dict[int, set[int]] = {}
        self._unused: set[int] = set()
        self._maximised = set(maximised)
        self._eliminated = set(order)
        for scope in scopes:
            self._add(scope)
        for variable in order:
            if len(self._holders[variable]) == 1:
                self.ones.append(self._add((variable,)))
            self._multiply(self._holders[variable], variable in self._maximised)
        if not self._unused:
            self.ones.append(self._add(()))
        self._multiply(self._unused, False)
        self.root = len(self.scopes) - 1

    def peak_entries(self, keep: bool) -> int:
        """The most numbers alive at once for one row, with working copies."""
        made = {step.result for step in self.steps}
        alive = peak = sum(self.entries) - sum(self.entries[table] for table in made)
        for step in self.steps:
            operands = self.entries[step.first.table] + self.entries[step.second.table]
            alive += self.entries[step.result]
            peak = max(peak, alive + operands + self.entries[step.result])
            alive -= 0 if keep else operands
        return peak + (2 * max(self.entries) if keep else 0)

    def _size(self, variables: Collection[int]) -> int:
        return prod(map(self.sizes.__getitem__, variables))

    def _add(self, scope: Scope) -> int:
        table = len(self.scopes)
        self.scopes.append(scope)
        self.entries.append(self._size(scope))
        self._unused.add(table)
        for variable in scope:
            self._holders.setdefault(variable, set()).add(table)
        return table

    def _multiply(self, group: Collection[int], maximise: bool) -> None:
        tables = sorted(group, key=self.entries.__getitem__, reverse=True)
        while len(tables) > 1:
            if 2 < len(tables) < 10 and max(self.entries[t] for t in tables) > _WORTH_PAIRING:
                pair = min(combinations(tables, 2), key=self._joint_size)
                tables = [table for table in tables if table not in pair]
            else:
                pair = tables.pop(), tables.pop()
            tables.append(self._contract(*pair, maximise))

    def _joint_size(self, pair: tuple[int, int]) -> int:
        return self._size({*self.scopes[pair[0]], *self.scopes[pair[1]]})

    def _contract(self, first: int, second: int, maximise: bool) -> int:
        if self.entries[first] < self.entries[second]:
            first, second = second, first  # the larger table keeps the order of its axes
        one, other = self.scopes[first], self.scopes[second]
        batch: Scope = ()
        left: Scope = ()
        inner: Scope = ()
        for v in one:
            if v not in other:
                left += (v,)
            elif (
                len(self._holders[v]) == 2
                and v in self._eliminated
                and (v in self._maximised) == maximise
            ):
                inner += (v,)
            else:
                batch += (v,)
        right = tuple([v for v in other if v not in one])
        b, m, k, n = map(self._size, (batch, left, inner, right))
        operands = (
            self._use(first, batch + left + inner, (-1, b, m, k)),
            self._use(second, batch + inner + right, (-1, b, k, n)),
        )
        result = self._add(batch + left + right)
        self.steps.append(Step(*operands, result, batch, left, inner, right, maximise))
        return result

    def _use(self, table: int, layout: Scope, matrices: tuple[int, int, int, int]) -> Operand:
        scope = self.scopes[table]
        self._unused.remove(table)
        for variable in scope:
            self._holders[variable].remove(table)
        return Operand(table, layout, [0] + [scope.index(v) + 1 for v in layout], matrices)
