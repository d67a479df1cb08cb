"""Possible starting states that lie far from where earlier chains went."""

from collections.abc import Sequence

import numpy as np

from pgmkit.discrete.exact.solve import Problem
from pgmkit.discrete.samplers import loops
from pgmkit.discrete.samplers.blocks import Blocker
from pgmkit.discrete.samplers.program import assemble
from pgmkit.discrete.samplers.target import Target, log_score
from pgmkit.discrete.tables import Table
from pgmkit.errors import LimitError

_REPULSION = 8.0  # the log odds against a state that earlier chains never left
_PENALTIES = np.geomspace(4, 200, 12)  # the log odds against a zero, as it hardens
_SWEEPS = 20


class Starts:
    """Only the tables' zeros count here, so a start owes nothing to the posterior's modes.

    Chains started at random can all fall into one mode and agree. Each start therefore avoids
    the states that the chains before it visited.
    """

    def __init__(self, target: Target, tables: Sequence[Table]) -> None:
        self._target, self._chains = target, 0
        self._visits = {v: np.zeros(target.sizes[v]) for v in target.free}
        self._rules = [
            Table(t.scope, (t.values > 0).astype(float), 0.0) for t in tables if not t.values.all()
        ]
        everything = self._tables()
        self._updates, _ = Blocker(everything, target.sizes, range(len(everything))).automatic()

    def record(self, draws: np.ndarray) -> None:
        self._chains += 1
        for variable, visits in self._visits.items():
            visits += np.bincount(draws[:, variable], minlength=len(visits)) / len(draws)

    def next(self, rng: np.random.Generator) -> np.ndarray:
        state = self._target.blank()
        program = assemble(self._tables(), self._target.sizes, self._updates)
        zeros = np.isneginf(program.logs)
        sweeps = _SWEEPS if program.bucket_varies.any() else 1
        for penalty in _PENALTIES if sweeps > 1 else [np.inf]:
            program.logs[zeros] = -penalty
            loops.gibbs(program, state, np.empty((0, len(state)), np.int32), sweeps, True, rng)
            if log_score(self._rules, state) == 0:
                return state
        return self._solved(state)

    def _tables(self) -> list[Table]:
        weight = _REPULSION / max(self._chains, 1)
        avoid = [Table.of([v], np.exp(-weight * seen)[None]) for v, seen in self._visits.items()]
        return [*self._rules, *avoid]

    def _solved(self, state: np.ndarray) -> np.ndarray:
        """A start by exact search, which also proves evidence impossible."""
        free = self._target.free
        try:
            problem = Problem(self._tables(), self._target.findings, maximised=free, downward=True)
        except LimitError:
            raise LimitError(
                "No state of positive probability was found to start from, and the network is "
                "too large to search. The evidence may be impossible: check it."
            ) from None
        for variable, code in problem.best_states(free).items():
            state[variable] = code[0]
        return state
