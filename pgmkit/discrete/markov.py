"""Undirected networks."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, islice

import pandas as pd

from pgmkit.discrete import graphs
from pgmkit.discrete.evidence import Evidence
from pgmkit.discrete.exact.solve import MEMORY
from pgmkit.discrete.factor import Factor
from pgmkit.discrete.learning import clique_factors
from pgmkit.discrete.names import Names, State
from pgmkit.discrete.network import Independence, Network, checked_factors
from pgmkit.errors import DataError, LimitError, ModelError

_MOST_CLIQUES = 1_000_000
_MOST_WITH_ZEROS = 12


class MarkovNetwork(Network):
    """The distribution proportional to the product of `factors`.

    Variables are listed as they first appear, unless `order` is given.
    """

    def __init__(self, factors: Iterable[Factor], *, order: Sequence[str] | None = None) -> None:
        found, states = checked_factors(factors)
        if order is not None and sorted(order) != sorted(states):
            raise ModelError("order= must name each variable of the factors once.")
        super().__init__(found, {name: states[name] for name in order or states})

    @classmethod
    def learn(
        cls,
        cliques: Iterable[Names],
        data: pd.DataFrame,
        *,
        prior: float = 0,
        states: Mapping[str, Sequence[State]] | None = None,
        memory: float = MEMORY,
    ) -> "MarkovNetwork":
        """The maximum likelihood factors on `cliques`, from complete cases.

        `prior` is a number of imaginary cases, spread evenly over all joint states.
        """
        return cls(clique_factors(cliques, data, prior, states or {}, memory))

    @property
    def edges(self) -> list[tuple[str, str]]:
        pairs = ((v, u) for v, around in self._neighbours.items() for u in around if v < u)
        return [(self.variables[v], self.variables[u]) for v, u in sorted(pairs)]

    def cliques(self) -> list[tuple[str, ...]]:
        """The maximal cliques of the graph."""
        found = list(islice(graphs.maximal_cliques(self._neighbours), _MOST_CLIQUES + 1))
        if len(found) > _MOST_CLIQUES:
            raise LimitError(f"The graph has over {_MOST_CLIQUES:,} maximal cliques.")
        return [self._names(clique) for clique in sorted(found)]

    def separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether every path between `first` and `second` passes through `given`."""
        sources, targets, seen = self._disjoint(first, second, given)
        return graphs.reachable(self._neighbours, sources, set(seen)).isdisjoint(targets)

    def reduce(self, evidence: Evidence) -> "MarkovNetwork":
        """The network over the unobserved variables, conditioned on `evidence`."""
        findings = self._one_case(evidence)
        if len(findings.sizes) > len(self.variables):
            raise DataError("A network is reduced by {variable: state}, not by an event.")
        tables = [table.reduced(findings.observed) for table in (*self._tables, *findings.tables)]
        factors = [
            Factor({name: self._states[name] for name in self._names(scope)}, values[0])
            for scope, values, _ in tables
        ]
        findings.require_possible(min(0.0 if f.values.any() else -float("inf") for f in factors))
        return MarkovNetwork(factors, order=self._others(self._names(findings.observed)))

    def local_independencies(self) -> list[Independence]:
        """Each variable is independent of the rest, given its neighbours."""
        statements = []
        for v, name in enumerate(self.variables):
            blanket = self._names(sorted(self._neighbours[v]))
            if rest := self._others([name, *blanket]):
                statements.append(Independence((name,), rest, blanket))
        return statements

    def is_imap(self, distribution: Factor, *, tolerance: float = 1e-9) -> bool:
        joint = distribution.marginal(self.variables)
        # The local statements imply the others only if no state is impossible.
        statements = self.local_independencies() if joint.values.all() else self._separations()
        return all(joint.independent(*s, tolerance=tolerance) for s in statements)

    def _separations(self) -> Iterable[Independence]:
        if len(self.variables) > _MOST_WITH_ZEROS:
            raise LimitError(
                "A distribution with zeros must be tested against every separation; "
                f"the limit is {_MOST_WITH_ZEROS} variables."
            )
        for count in range(len(self.variables) - 1):
            for given in combinations(self._neighbours, count):
                for part in list(graphs.components(self._neighbours, given))[1:]:
                    rest = self._others(self._names([*part, *given]))
                    yield Independence(self._names(part), rest, self._names(given))
