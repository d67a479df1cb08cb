"""What Bayesian and Markov networks share: a product of factors, and questions about it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import comb
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.discrete.events import Event
from pgmkit.discrete.evidence import Evidence, Findings
from pgmkit.discrete.exact.solve import MEMORY, Problem
from pgmkit.discrete.factor import Factor, States, merged_states, state_index
from pgmkit.discrete.names import Labels, Names, as_list, state_labels
from pgmkit.discrete.tables import Table, adjacency, logarithm
from pgmkit.errors import DataError, LimitError, ModelError, listing

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from pgmkit.discrete.chain import MarkovChain
    from pgmkit.discrete.samplers.target import Target

_MOST_STATEMENTS = 200_000

Blocks = str | Sequence[Names]
Seed = int | np.random.Generator | None


class Independence(NamedTuple):
    """`first` is independent of `second`, given `given`."""

    first: tuple[str, ...]
    second: tuple[str, ...]
    given: tuple[str, ...]

    def __repr__(self) -> str:
        condition = f" | {', '.join(self.given)}" if self.given else ""
        return f"{', '.join(self.first)} ⊥ {', '.join(self.second)}{condition}"


class Network(ABC):
    """An immutable distribution, proportional to a product of factors.

    `evidence` is {variable: state}, where a state may be {state: likelihood} (soft evidence);
    or an event; or a DataFrame of cases, whose empty cells are unobserved. With a DataFrame,
    each answer has a row for each case. `memory` is the most bytes an exact answer may take.
    """

    def __init__(self, factors: Sequence[Factor], states: States) -> None:
        if not states:
            raise ModelError("A network needs at least one variable.")
        self._states = dict(states)
        self._variables = Labels(list(states), "a variable of the network")
        self._labels = [state_labels(name, labels) for name, labels in states.items()]
        self._factors = tuple(self._in_state_order(factor) for factor in factors)
        self._tables = [
            Table.of(self._variables.positions(factor.variables), factor.values[None])
            for factor in self._factors
        ]
        self._neighbours = adjacency(table.scope for table in self._tables)
        self._indexes = [state_index({name: labels}) for name, labels in states.items()]

    @property
    def variables(self) -> tuple[str, ...]:
        return self._variables.labels

    @property
    def states(self) -> States:
        return MappingProxyType(self._states)

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self._factors

    @property
    @abstractmethod
    def edges(self) -> list[tuple[str, str]]: ...

    def __repr__(self) -> str:
        size = f"{len(self.variables):,} variables, {len(self.edges):,} edges"
        return f"<{type(self).__name__}: {size}>"

    def query(self, variables: Names, evidence: Evidence = None, *, memory: float = MEMORY) -> Any:
        """The joint posterior of `variables`, as a `Factor`."""
        findings, kept = self._findings(evidence), self._variables.positions(variables)
        joint = Problem(self._relevant(findings, kept), findings, memory, kept=kept).joint()
        states = {name: self._states[name] for name in self._names(kept)}
        if findings.index is None:
            return Factor(states, joint[0])
        return pd.DataFrame(joint.reshape(len(joint), -1), findings.index, state_index(states))

    def joint(self, *, memory: float = MEMORY) -> Factor:
        """The whole distribution: the chain rule's product, or the Gibbs distribution."""
        return self.query(self.variables, memory=memory)

    def marginals(
        self, evidence: Evidence = None, variables: Names | None = None, *, memory: float = MEMORY
    ) -> dict[str, Any]:
        """Each variable's posterior as a Series indexed by state, from one calibration."""
        findings, wanted = self._findings(evidence), self._wanted(variables)
        problem = Problem(self._relevant(findings, wanted), findings, memory, downward=True)
        return {
            self.variables[v]: (
                pd.Series(values[0], self._indexes[v].view(), name="probability", copy=False)
                if findings.index is None
                else pd.DataFrame(values, findings.index, self._indexes[v].view(), copy=False)
            )
            for v, values in problem.marginals(wanted).items()
        }

    def map(
        self, evidence: Evidence = None, variables: Names | None = None, *, memory: float = MEMORY
    ) -> Any:
        """The most probable joint state; of `variables` alone if given, the rest summed out."""
        findings, wanted = self._findings(evidence), self._wanted(variables)
        maximised = range(len(findings.sizes)) if variables is None else wanted
        tables = self._relevant(findings, wanted)
        problem = Problem(tables, findings, memory, maximised=maximised, downward=True)
        best = problem.best_states(wanted)
        if findings.index is None:
            return {self.variables[v]: self._labels[v].labels[c[0]] for v, c in best.items()}
        columns = {self.variables[v]: self._indexes[v][codes] for v, codes in best.items()}
        return pd.DataFrame(columns, findings.index)

    def probability(
        self, event: Event, evidence: Evidence = None, *, memory: float = MEMORY
    ) -> Any:
        """The probability of an event such as `Is("A", "yes") | ~Is("B", "low")`."""
        findings = self._findings(evidence)
        kept = [findings.add_event(event)]
        joint = Problem(self._relevant(findings), findings, memory, kept=kept).joint()
        return _by_row(joint[:, 1], findings, "probability")

    def log_evidence(self, evidence: Evidence = None, *, memory: float = MEMORY) -> Any:
        """The natural log of the probability of the evidence."""
        return self.log_partition(evidence, memory=memory) - self.log_partition(memory=memory)

    def log_partition(self, evidence: Evidence = None, *, memory: float = MEMORY) -> Any:
        """The natural log of the factors' product, summed over states that fit the evidence."""
        findings = self._findings(evidence)
        total = Problem(self._relevant(findings), findings, memory).log_total()
        findings.require_possible(total)
        return _by_row(total, findings, "log")

    def log_score(self, assignment: Mapping[str, Any] | pd.DataFrame) -> Any:
        """The log of the factors' product at a state of every variable; -inf if impossible.

        In a Bayesian network this is the log probability, by the chain rule.
        """
        findings = self._findings(assignment)
        if absent := [n for v, n in enumerate(self.variables) if v not in findings.observed]:
            raise DataError(f"Give one state for {listing(absent)}, or use log_evidence.")
        total = sum(logarithm(table.reduced(findings.observed).values) for table in self._tables)
        return _by_row(np.asarray(total), findings, "log")

    def sample(
        self,
        draws: int = 1000,
        evidence: Evidence = None,
        *,
        method: str = "gibbs",
        chains: int = 4,
        warmup: int = 500,
        blocks: Blocks = "auto",
        proposal: Any = None,
        seed: Seed = None,
    ) -> "xr.DataTree":
        """`draws` joint states from each chain, as positions among each variable's states.

        `method` is "gibbs", "metropolis", "likelihood_weighting" or "forward". `blocks` lists
        the groups that Gibbs updates together; other variables go singly. A Metropolis `proposal`
        is {variable: matrix of proposal probabilities}, or a function as in `metropolis` that
        takes {variable: state} and returns (changes, log ratio).
        """
        from pgmkit.discrete.samplers.run import sample

        target = self._target(evidence)
        return sample(target, method, draws, chains, warmup, blocks, proposal, seed)

    def kernel(
        self,
        evidence: Evidence = None,
        *,
        method: str = "gibbs",
        blocks: Blocks = "auto",
        proposal: Any = None,
    ) -> "MarkovChain":
        """The exact transitions between successive draws of `sample`, on a small network."""
        from pgmkit.discrete.samplers.kernel import kernel

        return kernel(self._target(evidence), method, blocks, proposal)

    def draw(self, evidence: Evidence = None, *, marginals: bool = True) -> "Figure":
        """A picture of the graph, with each variable's posterior as bars."""
        from pgmkit.discrete.drawing import check_drawable, draw

        check_drawable(self.states)
        observed = self._names(self._one_case(evidence).involved)
        bars = self.marginals(evidence) if marginals else {}
        return draw(self.variables, self.edges, self._order() is not None, bars, observed)

    def markov_blanket(self, variable: str) -> set[str]:
        """The variables that shield `variable` from all the others."""
        return set(self._names(self._neighbours[self._variables.position(variable)]))

    @abstractmethod
    def separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether the graph implies that `first` and `second` are independent given `given`."""

    @abstractmethod
    def is_imap(self, distribution: Factor, *, tolerance: float = 1e-9) -> bool:
        """Whether every independence that the graph implies holds in `distribution`."""

    def independencies(self, most_given: int | None = None) -> list[Independence]:
        """Every implied independence of two variables, given up to `most_given` others."""
        others = max(len(self.variables) - 2, 0)
        counts = range((others if most_given is None else min(most_given, others)) + 1)
        pairs = comb(len(self.variables), 2)
        if pairs * sum(comb(others, count) for count in counts[:20]) > _MOST_STATEMENTS:
            raise LimitError(
                f"There are over {_MOST_STATEMENTS:,} statements to test. Lower most_given, or "
                "use local_independencies()."
            )
        return [
            Independence((first,), (second,), given)
            for count in counts
            for first, second in combinations(self.variables, 2)
            for given in combinations(self._others([first, second]), count)
            if self.separated(first, second, given)
        ]

    def _relevant(self, findings: Findings, asked: Iterable[int] = ()) -> list[Table]:
        """The tables that can affect an answer about `asked`."""
        return self._tables

    def _order(self) -> list[int] | None:
        """Parents before children, if table i is the conditional of variable i."""
        return None

    def _findings(self, evidence: Evidence) -> Findings:
        return Findings(self._variables, self._labels, evidence)

    def _one_case(self, evidence: Evidence) -> Findings:
        if isinstance(evidence, pd.DataFrame):
            raise DataError("Give one case as {variable: state} here, not a DataFrame.")
        return self._findings(evidence)

    def _target(self, evidence: Evidence) -> "Target":
        from pgmkit.discrete.samplers.target import Target

        findings = self._one_case(evidence)
        return Target(self._variables, self._labels, self._tables, findings, self._order())

    def _wanted(self, variables: Names | None) -> Sequence[int]:
        if variables is None:
            return range(len(self.variables))
        return self._variables.positions(variables)

    def _names(self, positions: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.variables[position] for position in positions)

    def _others(self, names: Iterable[str]) -> tuple[str, ...]:
        excluded = set(names)
        return tuple(name for name in self.variables if name not in excluded)

    def _disjoint(self, *groups: Names) -> list[list[int]]:
        lists = [as_list(group) for group in groups]
        self._variables.positions([name for names in lists for name in names])
        return [self._variables.positions(names) for names in lists]

    def _in_state_order(self, factor: Factor) -> Factor:
        states = {name: self._states[name] for name in factor.variables}
        return factor if states == factor.states else Factor(states, factor.aligned(states))


def checked_factors(factors: Iterable[Factor]) -> tuple[list[Factor], States]:
    """The factors as a list, and the states on which they agree."""
    found: list[Factor] = [factors] if isinstance(factors, Factor) else list(factors)
    for factor in found:
        if not isinstance(factor, Factor):
            raise ModelError(f"A network is built from Factor objects, not from {factor!r}.")
    return found, merged_states(found)


def _by_row(values: np.ndarray, findings: Findings, name: str) -> Any:
    if findings.index is None:
        return float(values[0])
    return pd.Series(values, findings.index, name=name)
