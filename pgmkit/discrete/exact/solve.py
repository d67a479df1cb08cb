"""Exact answers for tables and findings. Every array returned starts with an axis of rows."""

from collections.abc import Callable, Collection, Sequence
from math import inf, prod

import numpy as np

from pgmkit.discrete.evidence import Findings
from pgmkit.discrete.exact.arithmetic import Linear, Logarithmic, OutOfRange, relative
from pgmkit.discrete.exact.order import HOPELESS, elimination_order
from pgmkit.discrete.exact.passes import Sweep, margin
from pgmkit.discrete.exact.plan import Plan
from pgmkit.discrete.tables import Table
from pgmkit.errors import LimitError

MEMORY = 4e9  # bytes
_CHUNK_ENTRIES = 8_000_000

Answers = dict[int, np.ndarray]
_TOTAL = -1  # the key of the root's logarithm among a sweep's answers


class Problem:
    """A planned computation. `kept` variables stay; `maximised` ones go last; the rest are summed.

    `downward` says whether marginals or best states will be asked for, which takes more memory.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        findings: Findings,
        memory: float = MEMORY,
        *,
        kept: Sequence[int] = (),
        maximised: Collection[int] = (),
        downward: bool = False,
    ) -> None:
        self._findings, self._kept, self._downward = findings, kept, downward
        sizes = findings.sizes
        constant = {v: np.zeros(1, dtype=int) for v, size in enumerate(sizes) if size == 1}
        findings.observed.update(constant)
        for variable in kept:
            findings.release(variable)
        self.tables = [*tables, *findings.tables]
        scopes = [tuple([v for v in t.scope if v not in findings.observed]) for t in self.tables]
        free = set().union(*scopes).difference(kept)
        phases = [free.difference(maximised), free.intersection(maximised)]
        answer = findings.rows * prod((sizes[v] for v in kept), start=1.0)
        _require_room(3 * answer, memory)
        _, order = elimination_order(scopes, sizes, phases, findings.rows, useless=100 * memory)
        if order is None:
            raise _too_large(f"tables of over {HOPELESS:.0e} entries", memory)
        self._plan = Plan(scopes, sizes, order, phases[1])
        peak = self._plan.peak_entries(downward)
        _require_room(peak, memory)
        if downward:
            _require_room(2 * findings.rows * sum(sizes), memory)
        self._chunk = max(1, int(min(_CHUNK_ENTRIES, memory / 8) // peak))

    def log_total(self) -> np.ndarray:
        """The log of the sum over all states that agree with the findings; -inf if none does."""
        return self._solve(lambda sweep: {})[_TOTAL]

    def joint(self) -> np.ndarray:
        """The posterior of the kept variables, in their order."""
        logs = self.log_total()
        self._findings.require_possible(logs.reshape(len(logs), -1).max(axis=1))
        scope = self._plan.scopes[self._plan.root]
        return _normalised(relative(logs)).transpose(0, *(scope.index(v) + 1 for v in self._kept))

    def marginals(self, variables: Collection[int]) -> Answers:
        plan, findings = self._plan, self._findings
        smallest: dict[int, int] = {}
        for table in sorted(range(plan.root), key=plan.entries.__getitem__, reverse=True):
            smallest.update(dict.fromkeys(plan.scopes[table], table))
        sources: dict[int, list[int]] = {}
        for variable in variables:
            if variable not in findings.observed:
                sources.setdefault(smallest[variable], []).append(variable)

        def read(sweep: Sweep) -> Answers:
            return {
                variable: margin(belief, scope.index(variable) + 1)
                for table, scope, belief in sweep.beliefs(sources)
                for variable in sources[table]
            }

        answers = self._possible(read)
        return {
            v: _normalised(answers[v]) if v in answers else findings.indicator(v, self._codes(v))
            for v in variables
        }

    def table_marginals(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The log total, and the posterior over the free variables of each table."""
        scopes, count = self._plan.scopes, len(self.tables)

        def read(sweep: Sweep) -> Answers:
            return {
                table: belief.transpose(0, *(scope.index(v) + 1 for v in scopes[table]))
                for table, scope, belief in sweep.beliefs(range(count))
            }

        answers = self._possible(read)
        certain = np.ones(1)  # a lone table without free variables is the root itself
        return answers[_TOTAL], [_normalised(answers.get(t, certain)) for t in range(count)]

    def best_states(self, variables: Collection[int]) -> Answers:
        answers = self._possible(Sweep.best_states)
        return {v: answers[v] if v in answers else self._codes(v) for v in variables}

    def _codes(self, variable: int) -> np.ndarray:
        return _each_row(self._findings.observed[variable], self._findings.rows)

    def _possible(self, read: Callable[[Sweep], Answers]) -> Answers:
        answers = self._solve(read)
        self._findings.require_possible(answers[_TOTAL])
        return answers

    def _solve(self, read: Callable[[Sweep], Answers]) -> Answers:
        count = self._findings.rows
        starts = range(0, count, self._chunk)
        parts = [self._solve_rows(read, s, min(s + self._chunk, count)) for s in starts]
        if len(parts) == 1:
            return parts[0]
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def _solve_rows(self, read: Callable[[Sweep], Answers], start: int, stop: int) -> Answers:
        tables = [t.reduced(self._findings.observed, slice(start, stop)) for t in self.tables]

        def run(arithmetic: Linear | Logarithmic) -> Answers:
            sweep = Sweep(self._plan, tables, arithmetic, self._downward)
            answers = {_TOTAL: sweep.logs, **read(sweep)}
            return {key: _each_row(values, stop - start) for key, values in answers.items()}

        try:
            return run(Linear())
        except OutOfRange:
            pass  # leaving the handler frees the first attempt's tables
        return run(Logarithmic())


def _each_row(values: np.ndarray, rows: int) -> np.ndarray:
    return values if len(values) == rows else values.repeat(rows, axis=0)


def _normalised(values: np.ndarray) -> np.ndarray:
    return values / np.add.reduce(values, axis=tuple(range(1, values.ndim)), keepdims=True)


def _require_room(entries: float, memory: float) -> None:
    if 8 * entries > memory:
        need = f"about {8 * entries / 1e9:.3g} GB" if entries < inf else "over 1e+299 GB"
        raise _too_large(need, memory)


def _too_large(need: str, memory: float) -> LimitError:
    return LimitError(
        f"An exact answer needs {need}; the memory limit is {memory / 1e9:.3g} GB. Estimate it "
        "by sampling (net.sample, or --sample), ask about fewer variables or rows, or raise "
        "the limit (memory=, or --memory)."
    )
