"""The posterior that a sampler aims at."""

from collections.abc import Sequence

import numpy as np

from pgmkit.discrete.evidence import Findings
from pgmkit.discrete.graphs import reachable
from pgmkit.discrete.names import Labels
from pgmkit.discrete.tables import Table, logarithm


class Target:
    """A network's tables reduced by its findings.

    With `order` the network is directed, and table i is the conditional of variable i.
    """

    def __init__(
        self,
        variables: Labels,
        states: Sequence[Labels],
        tables: Sequence[Table],
        findings: Findings,
        order: Sequence[int] | None,
    ) -> None:
        self.variables, self.states, self.findings = variables, states, findings
        self.sizes = findings.sizes
        self.free = [v for v in range(len(self.sizes)) if v not in findings.observed]
        whole = [*tables, *findings.tables]
        self.tables = [table.reduced(findings.observed) for table in whole]
        self.directed = order is not None
        self.conditionals: dict[int, int] = {}  # free variable -> its table, parents first
        self.barren: list[int] = []  # no finding at or below them, parents first
        if order is not None:
            gates = {t.scope[-1]: i for i, t in enumerate(whole) if t.scope[-1] >= len(states)}
            own = {v: v for v in order} | gates
            self.conditionals = {v: i for v, i in own.items() if v not in findings.observed}
            parents = {v: table.scope for v, table in enumerate(tables)}
            ancestors = reachable(parents, findings.involved)
            self.barren = [v for v in order if v not in ancestors]
        if not all(table.values.any() for table in self.tables):
            findings.require_possible(-np.inf)

    def blank(self) -> np.ndarray:
        """A joint state that holds the observed codes, and zero elsewhere."""
        state = np.zeros(len(self.sizes), dtype=np.int32)
        for variable, code in self.findings.observed.items():
            state[variable] = code[0]
        return state

    def names(self, variables: Sequence[int]) -> list[str]:
        known = self.variables.labels
        return list(dict.fromkeys(known[v] if v < len(known) else "the event" for v in variables))


def log_score(tables: Sequence[Table], states: np.ndarray) -> np.ndarray:
    """The log of the tables' product at joint states, whose last axis is the variables."""
    total = np.zeros(states.shape[:-1])
    for scope, values, _ in tables:
        total += logarithm(values[0][tuple(states[..., v] for v in scope)])
    return total
