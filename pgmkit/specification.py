"""Everything that a user says about a model, apart from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pgmkit.errors import ModelError, listing
from pgmkit.graph import Graph
from pgmkit.regimes import Regimes
from pgmkit.rows.formula import split_formula
from pgmkit.terms import Term

OUTCOME = "outcome"  # the column that tells several outcomes apart, once they are stacked
ROW = "row"  # stands in for time in a mixture without periods


@dataclass(frozen=True)
class Specification:
    formula: str
    family: str = "poisson"
    exposure: str | None = None
    trials: str | None = None
    terms: tuple[Term, ...] = ()
    regimes: Regimes | None = None
    priors: Mapping[str, Any] = field(default_factory=dict)
    suppressed: tuple[float, float] | None = None
    strata: tuple[str, ...] = ()
    area: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        terms = (self.terms,) if isinstance(self.terms, Term) else tuple(self.terms or ())
        strata = (self.strata,) if isinstance(self.strata, str) else tuple(self.strata or ())
        object.__setattr__(self, "terms", terms)
        object.__setattr__(self, "strata", strata)
        if strange := [term for term in terms if not isinstance(term, Term)]:
            raise ModelError(f"terms= takes values such as pk.bym2(...), not {strange[0]!r}.")
        if not isinstance(self.regimes, Regimes | None):
            raise ModelError(f"regimes= takes pk.Regimes(...), not {self.regimes!r}.")
        if not isinstance(self.priors, Mapping | None):
            raise ModelError("priors= takes a dict, such as {'beta': pk.Normal(0, 1)}.")
        object.__setattr__(self, "priors", dict(self.priors or {}))
        for option in ("exposure", "trials", "area", "time"):
            if not isinstance(getattr(self, option), str | None):
                raise ModelError(f"{option}= takes the name of a column of the data.")
        for term in terms:
            names = (*term.columns, *(name for name in (term.name, term.slope) if name is not None))
            if not all(isinstance(name, str) for name in names):
                raise ModelError(
                    f"{term.kind} takes names as text, with one column for each. "
                    "To group by several columns, join them into one first."
                )
        labels = [term.label for term in terms]
        if repeated := {label for label in labels if labels.count(label) > 1}:
            raise ModelError(f"Several terms are named {listing(repeated)}. Give each a name=.")

    @property
    def outcomes(self) -> list[str]:
        return split_formula(self.formula)[0]

    @property
    def graphs(self) -> dict[str, Graph]:
        """By column. Terms on one column may differ in their borders, but not in their areas."""
        graphs: dict[str, Graph] = {}
        for column, graph in (pair for term in self.terms for pair in term.areas.items()):
            if not graphs.setdefault(column, graph).nodes.equals(graph.nodes):
                raise ModelError(f"Two terms have graphs of different areas for {column!r}.")
        return graphs

    @property
    def times(self) -> list[str]:
        """The columns of periods, the main one first."""
        regimes = [self.regimes.time or ROW] if self.regimes else []
        found = [self.time, *regimes, *(column for term in self.terms for column in term.times)]
        return [column for column in dict.fromkeys(found) if column]

    @property
    def area_column(self) -> str | None:
        """What tells rows apart in space: the graph's column, or else the regimes' series."""
        by = self.regimes.by if self.regimes else None
        return self.area or next(iter(self.graphs), by)

    @property
    def time_column(self) -> str | None:
        return next(iter(self.times), None)

    @property
    def keys(self) -> list[str]:
        """The columns that index results by row."""
        by = self.regimes.by if self.regimes else None
        found = [self.area_column, by, self.time_column, *self.strata]
        found += [OUTCOME] * (len(self.outcomes) > 1)
        return [column for column in dict.fromkeys(found) if column]

    @property
    def axis_columns(self) -> list[str]:
        found = [*self.keys, *self.times, *(c for term in self.terms for c in term.columns)]
        return list(dict.fromkeys(found))
