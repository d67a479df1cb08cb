"""Which variables a Gibbs sweep updates together."""

import heapq
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pgmkit.discrete.exact.order import Graph, eliminate, elimination_order, table_size
from pgmkit.discrete.graphs import components
from pgmkit.discrete.names import Names
from pgmkit.discrete.samplers.program import Update
from pgmkit.discrete.samplers.target import Target
from pgmkit.discrete.samplers.traps import outside_blocks, tied_groups
from pgmkit.discrete.tables import Table, adjacency
from pgmkit.errors import LimitError, ModelError, listing

_ONCE = 2e7  # table entries for a block whose messages are computed once
_EVERY_SWEEP = 5e4  # the same for a block that zeros call for, computed at every sweep
_BUCKET = 16  # entries in one bucket of an ordinary block


class Schedule(NamedTuple):
    updates: list[Update]
    tables: list[Table]  # those that a starting state must satisfy
    independent: bool  # whether a sweep forgets the state that it starts from
    tied: list[int]  # variables that zeros may trap


class Blocker:
    """Makes updates from the tables that have the given numbers."""

    def __init__(
        self, tables: Sequence[Table], sizes: Sequence[int], used: Collection[int]
    ) -> None:
        self.tables = [tables[number] for number in used]
        self.graph = adjacency(table.scope for table in self.tables)
        self._scopes, self._sizes = [table.scope for table in tables], sizes
        self._holders: dict[int, list[int]] = {variable: [] for variable in self.graph}
        for number in used:
            for variable in tables[number].scope:
                self._holders[variable].append(number)

    def update(self, order: Sequence[int]) -> Update:
        return Update(order, sorted({number for v in order for number in self._holders[v]}))

    def affordable(self, block: set[int], budget: float) -> Update | None:
        tables = self.update(list(block)).tables
        scopes = [tuple(v for v in self._scopes[number] if v in block) for number in tables]
        _, order = elimination_order(scopes, self._sizes, [block], budget=budget)
        return None if order is None else Update(order, tables)

    def automatic(self) -> tuple[list[Update], bool]:
        """Updates, and whether they are exact: a block for each whole component if affordable."""
        updates: list[Update] = []
        uncovered: set[int] = set()
        for component in components(self.graph):
            if whole := self.affordable(component, _ONCE * len(component) / len(self.graph)):
                updates.append(whole)
            else:
                uncovered |= component
        if not uncovered:
            return updates, True
        for group in tied_groups(self.tables):
            if group <= uncovered and (tied := self.affordable(group, _EVERY_SWEEP)):
                updates.append(tied)
        while uncovered:
            order = self._thin_block(uncovered)
            updates.append(self.update(order))
            uncovered.difference_update(order)
        return updates, False

    def _thin_block(self, wanted: set[int]) -> list[int]:
        """A large block with small buckets that holds at least one of `wanted`.

        Variables are eliminated greedily. When none is cheap, one is left out of the block.
        """
        members = wanted.union(*(self.graph[variable] for variable in wanted))
        graph: Graph = {variable: self.graph[variable] & members for variable in members}

        def cost(variable: int) -> float:
            return table_size(variable, graph, self._sizes) if len(graph[variable]) > 1 else 0

        heap, order = sorted((cost(variable), variable) for variable in graph), []
        while graph:
            size, variable = heapq.heappop(heap)
            if variable not in graph or size != cost(variable):
                continue
            if size <= _BUCKET:
                order.append(variable)
                changed = eliminate(variable, graph)
            else:
                near = [variable, *graph[variable]]
                left_out = max(near, key=lambda v: (v not in wanted, len(graph[v])))
                changed = graph.pop(left_out)
                for other in changed:
                    graph[other].remove(left_out)
            for other in changed:
                heapq.heappush(heap, (cost(other), other))
        return order


def forward_updates(target: Target, variables: Collection[int]) -> list[Update]:
    return [Update([variable], [target.conditionals[variable]]) for variable in variables]


def schedule(target: Target, blocks: str | Sequence[Names]) -> Schedule:
    if isinstance(blocks, str) and blocks != "auto":
        raise ModelError(f'blocks must be "auto" or a list of lists of variables, not {blocks!r}.')
    numbers = set(range(len(target.tables)))
    if isinstance(blocks, str):
        # Barren variables are summed out of the chain, then drawn from their parents.
        blocker = Blocker(target.tables, target.sizes, sorted(numbers.difference(target.barren)))
        updates, independent = blocker.automatic()
        last = forward_updates(target, target.barren)
    else:
        blocker = Blocker(target.tables, target.sizes, sorted(numbers))
        updates, independent, last = _chosen(target, blocker, blocks), not target.free, []
    groups = [] if independent else tied_groups(blocker.tables)
    tied = set().union(*outside_blocks(groups, [update.variables for update in updates]))
    return Schedule(updates + last, blocker.tables, independent, sorted(tied))


def _chosen(target: Target, blocker: Blocker, blocks: Sequence[Names]) -> list[Update]:
    updates = []
    for names in blocks:
        block = set(target.variables.positions(names)).intersection(blocker.graph)
        if (update := blocker.affordable(block, _ONCE)) is None:
            raise LimitError(
                f"The block of {listing(target.names(sorted(block)))} needs tables of over "
                f"{_ONCE:,.0f} entries. Split it."
            )
        updates += [update] if block else []
    covered = {variable for update in updates for variable in update.variables}
    return updates + [blocker.update([v]) for v in target.free if v not in covered]
