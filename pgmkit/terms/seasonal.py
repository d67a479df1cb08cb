"""A pattern that repeats."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from pgmkit.errors import ModelError
from pgmkit.graph import Graph
from pgmkit.rows.design import Context
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, TemporalTerm
from pgmkit.terms.structures import Intrinsic, diagonalised, typical_size
from pgmkit.variables import Draws, Values


@dataclass(frozen=True)
class Seasonal(TemporalTerm):
    """A random walk around a circle of `period` steps, which sums to zero and repeats."""

    kind = "seasonal"
    period: int
    _: KW_ONLY
    sd: Any = None

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        n_periods = len(context.axes[self.time])
        if not isinstance(self.period, Integral) or not 2 <= self.period <= n_periods:
            raise ModelError(
                f"A season's period must be a whole number from 2 to the {n_periods} periods of "
                f"{self.time!r}, not {self.period!r}."
            )
        return _Bound(self, context, prefix)


class _Bound(BoundTerm):
    def __init__(self, term: Seasonal, context: Context, prefix: str) -> None:
        super().__init__(term, context, prefix, "Seasonal pattern")
        self.period = term.period
        fields.refuse_long_series(self, term.period)
        self.equation = f"cycle of {term.period} periods with Normal(0, {self.name}_sd) steps"
        circle = Graph.from_edges([(i, (i + 1) % term.period) for i in range(term.period)])
        self.root = Intrinsic(circle, scaled=False).root
        self.phase = np.arange(len(self.information)) % term.period
        sd = self.add_sd(term.sd, "of a step", gain=typical_size(self.root))
        self.declare_effect()
        basis = diagonalised(self.root, np.bincount(self.phase, self.information))
        cycle = fields.write_in_basis(self, *basis, f"rep_vector({sd}, {prefix}_rank)")
        phase = self.code.add_index(f"{prefix}_phase", self.phase, self.size)
        self.code.write(f"{prefix} = ({cycle})[{phase}];")

    def extend(self, draws: Draws, n_levels: int, rng: np.random.Generator) -> np.ndarray:
        return self.effect(draws)[:, np.arange(n_levels) % self.period]

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        cycle = self.root @ rng.standard_normal(self.root.shape[1])
        return self.value(values, "sd") * cycle[self.phase]
