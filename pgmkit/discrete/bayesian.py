"""Directed networks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.discrete import graphs
from pgmkit.discrete.evidence import Findings
from pgmkit.discrete.factor import Factor
from pgmkit.discrete.learning import conditional_tables
from pgmkit.discrete.markov import MarkovNetwork
from pgmkit.discrete.names import Names, State, repeated
from pgmkit.discrete.network import Independence, Network, checked_factors
from pgmkit.discrete.tables import Table
from pgmkit.errors import DataError, ModelError, listing

ROUNDING = 0.002  # a row may miss 1 by this much, as 0.333, 0.333, 0.333 does


class Trail(tuple[str, ...]):
    """The variables along a trail. It prints with its arrows."""

    arrows: Sequence[str] = ()

    def __repr__(self) -> str:
        return "".join(arrow + name for arrow, name in zip(("", *self.arrows), self, strict=False))


class BayesianNetwork(Network):
    """One table for each variable: a `Factor` over its parents and, last, the variable itself."""

    def __init__(self, tables: Iterable[Factor]) -> None:
        factors, states = checked_factors(tables)
        if not all(factor.variables for factor in factors):
            raise ModelError("Each table of a Bayesian network needs a variable.")
        own = [factor.variables[-1] for factor in factors]
        if twice := repeated(own):
            raise ModelError(f"{twice[0]} has two tables. A table's own variable comes last.")
        if absent := states.keys() - own:
            raise ModelError(f"There is no table for {listing(sorted(absent))}.")
        order = graphs.topological_order({f.variables[-1]: f.variables[:-1] for f in factors})
        super().__init__(
            [conditional(factor) for factor in factors],
            {name: factor.states[name] for name, factor in zip(own, factors, strict=True)},
        )
        self._topological = self._variables.positions(order)
        self._parents = {v: table.scope[:-1] for v, table in enumerate(self._tables)}
        self._children: dict[int, list[int]] = {v: [] for v in self._parents}
        for child, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(child)

    @classmethod
    def learn(
        cls,
        edges: Iterable[tuple[str, str]] | pd.DataFrame,
        data: pd.DataFrame,
        *,
        prior: float = 0,
        interventions: pd.Series | pd.DataFrame | str | None = None,
        states: Mapping[str, Sequence[State]] | None = None,
    ) -> "BayesianNetwork":
        """Estimate the tables from complete cases, given (parent, child) `edges`.

        `prior` is the Dirichlet count added to every cell; the result is the posterior mean.
        `interventions` is a column naming the variable that was set in each row (empty for none),
        or a true/false DataFrame by variable. A row is left out of the table of what it set.
        `states` fixes variables' states and order, and adds variables that have no edge.
        """
        return cls(conditional_tables(edges, data, prior, interventions, states or {}))

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The (parent, child) pairs."""
        return [(p, f.variables[-1]) for f in self.factors for p in f.variables[:-1]]

    @property
    def parameter_count(self) -> int:
        """The number of independent parameters."""
        return sum(f.values.size - f.values.size // f.values.shape[-1] for f in self.factors)

    def table(self, variable: str) -> Factor:
        """P(variable | parents)."""
        return self.factors[self._variables.position(variable)]

    def parents(self, variable: str) -> tuple[str, ...]:
        return self.table(variable).variables[:-1]

    def children(self, variable: str) -> tuple[str, ...]:
        return self._names(self._children[self._variables.position(variable)])

    def to_markov(self) -> MarkovNetwork:
        """The same distribution on the moral graph."""
        return MarkovNetwork(self.factors, order=self.variables)

    def intervene(self, settings: Mapping[str, State]) -> "BayesianNetwork":
        """The network after do(variable = state): each is cut off from its parents and fixed."""
        findings = self._one_case(settings)
        if findings.tables:
            raise DataError("An intervention sets each variable to one state.")
        factors = list(self.factors)
        for v, code in findings.observed.items():
            states = {self.variables[v]: self._labels[v].labels}
            factors[v] = Factor(states, findings.indicator(v, code)[0])
        return BayesianNetwork(factors)

    def active_trail(self, first: Names, second: Names, given: Names = ()) -> Trail | None:
        """A shortest trail along which `first` can inform `second`, or None if there is none."""
        sources, targets, seen = self._disjoint(first, second, given)
        found = graphs.active_trail(self._parents, self._children, sources, {*targets}, {*seen})
        if found is None:
            return None
        trail = Trail(self._names(node for node, _ in found))
        trail.arrows = [" -> " if from_parent else " <- " for _, from_parent in found[1:]]
        return trail

    def separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether `given` blocks every trail between `first` and `second`."""
        return self.active_trail(first, second, given) is None

    d_separated = separated

    def local_independencies(self) -> list[Independence]:
        """Each variable is independent of its other non-descendants, given its parents."""
        statements = []
        for v, name in enumerate(self.variables):
            descendants = self._names(graphs.reachable(self._children, [v]))
            if rest := self._others([*descendants, *self.parents(name)]):
                statements.append(Independence((name,), rest, self.parents(name)))
        return statements

    def is_imap(self, distribution: Factor, *, tolerance: float = 1e-9) -> bool:
        joint = distribution.marginal(self.variables)
        return all(joint.independent(*s, tolerance=tolerance) for s in self.local_independencies())

    def _relevant(self, findings: Findings, asked: Iterable[int] = ()) -> list[Table]:
        # The table of anything but an ancestor sums to one.
        ancestors = graphs.reachable(self._parents, findings.involved.union(asked))
        return [self._tables[v] for v in sorted(ancestors)]

    def _order(self) -> list[int]:
        return self._topological


def first_bad_row(values: np.ndarray) -> int | None:
    """The flat position of the first row that does not sum to one, allowing for rounding."""
    with np.errstate(over="ignore"):
        bad = np.flatnonzero(np.abs(values.sum(axis=-1) - 1) > ROUNDING)
    return int(bad[0]) if bad.size else None


def row_name(states: Mapping[str, Sequence[Any]], row: int) -> str:
    """Such as "wet given rain=no", for a flat position among the parents' states."""
    *parents, child = states
    codes = np.unravel_index(row, [len(states[parent]) for parent in parents] or [1])
    given = ", ".join(
        f"{p}={states[p][int(code)]}" for p, code in zip(parents, codes, strict=False)
    )
    return f"{child} given {given}" if given else child


def conditional(factor: Factor) -> Factor:
    """`factor` with its rounding removed, so that each row sums to one."""
    if (row := first_bad_row(factor.values)) is not None:
        total = sum(factor.values.reshape(-1, factor.values.shape[-1])[row].tolist())
        raise ModelError(
            f"The probabilities of {row_name(factor.states, row)} sum to {total:.6g}, not 1."
        )
    totals = factor.values.sum(axis=-1, keepdims=True)
    exact = np.abs(totals - 1).max() < 1e-14
    return factor if exact else Factor(factor.states, factor.values / totals)
