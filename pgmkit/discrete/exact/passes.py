"""One pass up a plan for the total; one pass down for marginals or for the best states."""

from collections.abc import Collection, Iterator, Sequence
from math import prod

import numpy as np

from pgmkit.discrete.exact.arithmetic import Arithmetic, Block
from pgmkit.discrete.exact.plan import Operand, Plan
from pgmkit.discrete.tables import Scope, Table


class Sweep:
    """The upward pass. With `keep`, every operand is held for a downward pass."""

    def __init__(
        self, plan: Plan, tables: Sequence[Table], arithmetic: Arithmetic, keep: bool
    ) -> None:
        self._plan, self._arithmetic = plan, arithmetic
        blocks = self._blocks = dict(enumerate(map(arithmetic.load, tables)))
        for table in plan.ones:
            ones = np.ones((1, plan.entries[table]))
            blocks[table] = arithmetic.load(Table(plan.scopes[table], ones, 0.0))
        for step in plan.steps:
            first, second = self._lay_out(step.first), self._lay_out(step.second)
            blocks[step.result] = arithmetic.product(first, second, step.maximise)
            if not keep:
                del blocks[step.first.table], blocks[step.second.table]
        self.logs = arithmetic.logs(blocks[plan.root]).reshape(self._shape(plan.scopes[plan.root]))

    def beliefs(self, wanted: Collection[int]) -> Iterator[tuple[int, Scope, np.ndarray]]:
        """Each wanted table's number, scope and unnormalised posterior.

        A table's posterior is its own value times the derivative of the total with respect to it.
        """
        plan, arithmetic, blocks = self._plan, self._arithmetic, self._blocks
        needed = set(wanted)
        for step in plan.steps:
            if step.first.table in needed or step.second.table in needed:
                needed.add(step.result)
        slopes = {plan.root: arithmetic.load(Table((), np.ones(1), 0.0))}
        for step in reversed(plan.steps):
            first, second = blocks.pop(step.first.table), blocks.pop(step.second.table)
            if step.result not in needed:
                continue
            above = slopes.pop(step.result)
            above.values = above.values.reshape(*step.first.matrices[:3], step.second.matrices[3])
            for operand, block in ((step.first, first), (step.second, second)):
                if operand.table not in needed:
                    continue
                if block is first:
                    slope = arithmetic.product(above, Block(second.values.mT, second.spread))
                else:
                    slope = arithmetic.product(Block(first.values.mT, first.spread), above)
                shape = self._shape(operand.scope)
                if operand.table in wanted:
                    belief = arithmetic.belief(block, slope)
                    yield operand.table, operand.scope, belief.reshape(shape)
                undo = sorted(range(len(shape)), key=operand.axes.__getitem__)
                slope.values = slope.values.reshape(shape).transpose(undo)
                slopes[operand.table] = slope

    def best_states(self) -> dict[int, np.ndarray]:
        """The maximising code of each maximised variable, by row."""
        sizes, rows = self._plan.sizes, np.arange(len(self.logs))
        best: dict[int, np.ndarray] = {}

        def flat(scope: Scope) -> np.ndarray:
            index = np.zeros_like(rows)
            for variable in scope:
                index = index * sizes[variable] + best[variable]
            return index

        for step in reversed(self._plan.steps):
            if step.maximise and step.inner:
                first, second = (self._blocks[o.table].values for o in (step.first, step.second))
                batch = flat(step.batch)
                scores = self._arithmetic.times(
                    first[rows % len(first), batch, flat(step.left)],
                    second[rows % len(second), batch, :, flat(step.right)],
                )
                codes = np.unravel_index(scores.argmax(axis=1), [sizes[v] for v in step.inner])
                best.update(zip(step.inner, codes, strict=True))
        return best

    def _shape(self, scope: Scope) -> tuple[int, ...]:
        return (-1, *map(self._plan.sizes.__getitem__, scope))

    def _lay_out(self, operand: Operand) -> Block:
        block = self._blocks[operand.table]
        values = block.values.reshape(self._shape(self._plan.scopes[operand.table]))
        block.values = values.transpose(operand.axes).reshape(operand.matrices)
        return block


def margin(belief: np.ndarray, axis: int) -> np.ndarray:
    """The sum over every axis but the rows and `axis`."""
    if belief.ndim == 2:
        return belief
    shape = belief.shape
    return np.einsum("rakb->rk", belief.reshape(shape[0], prod(shape[1:axis]), shape[axis], -1))
