"""Knorr-Held's space-time interactions."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgmkit.errors import ModelError
from pgmkit.program.standardise import stan_standard_normal
from pgmkit.rows.axes import shape_of
from pgmkit.rows.design import Context
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, SpatialTerm
from pgmkit.terms.iid import Independent
from pgmkit.terms.random_walk import root_of_walk
from pgmkit.terms.structures import Intrinsic, diagonalised, margins, typical_size, walked_on
from pgmkit.variables import Draws, Values

_NUMERALS = {"I": 1, "II": 2, "III": 3, "IV": 4}


@dataclass(frozen=True)
class Interaction(SpatialTerm):
    """An effect for each area and period, whose precision is a Kronecker product.

    Type 1 is independent, 2 a random walk in each area, 3 a scaled ICAR in each period, and 4 both.
    Each walk sums to zero over time (with `order=2` it has no trend either), and each ICAR over
    each component.
    """

    kind = "interaction"
    time: str
    _: KW_ONLY
    type: int | str = 4
    sd: Any = None
    order: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "type", _NUMERALS.get(str(self.type).upper(), self.type))
        if self.type not in (1, 2, 3, 4) or self.order not in (1, 2):
            raise ModelError("An interaction's type is 1, 2, 3 or 4, and its order 1 or 2.")

    @property
    def times(self) -> tuple[str, ...]:
        return (self.time,)

    @property
    def unstructured(self) -> Any:
        return self.sd if self.type == 1 else False

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        if self.type == 1:
            return Independent(self, self.sd, context, prefix, absorbs)
        return _Structured(self, context, prefix)


class _Structured(BoundTerm):
    """The data's precision is close to a product of margins, so each factor is diagonalised."""

    def __init__(self, term: Interaction, context: Context, prefix: str) -> None:
        super().__init__(term, context, prefix, f"Space-time interaction of type {term.type}")
        p, code, self.order = prefix, self.code, term.order
        self.field = Intrinsic(term.graph) if term.type in (3, 4) else None
        self.walk = root_of_walk(self, term.order) if term.type in (2, 4) else None
        by_area, by_period = margins(self.information.reshape(shape_of(self.axes)))
        effect, across, along, gain = f"{p}_eps", "independent", "independent", 1.0
        if self.walk is not None:
            basis, by_period = diagonalised(self.walk, by_period)
            code.add_data(f"{p}_paths", basis, f"{p}_n_periods", f"{p}_T", note="a walk's root")
            effect, along = f"{p}_paths * {effect}", f"a random walk of order {term.order}"
            gain = typical_size(self.walk)
        if self.field is not None:
            fields.refuse_large_map(self)
            basis, by_area = diagonalised(self.field.root, by_area)
            code.add_data(f"{p}_maps", basis.T, f"{p}_N", f"{p}_n_areas", note="an ICAR's root")
            effect, across = f"{effect} * {p}_maps", "a scaled ICAR"
        self.equation = f"{self.name}_sd * ({across} in space) x ({along} in time)"
        sd = self.add_sd(term.sd, "of the interaction", gain=gain)
        self.declare_effect()
        information = np.outer(by_period, by_area)
        code.add_data(f"{p}_information", information, f"{p}_T", f"{p}_N", note="rough precision")
        code.add_latent(
            f"{p}_z", {f"{p}_T": len(by_period), f"{p}_N": len(by_area)}, "standardised"
        )
        kind = f"matrix[{p}_T, {p}_N]"
        code.write(f"{kind} {p}_sds = rep_matrix({sd}, {p}_T, {p}_N);")
        code.write(stan_standard_normal(p, kind, f"{p}_sds", f"{p}_information"))
        code.write(f"{p} = rep_vector({sd}, {self.size}) .* to_vector({effect});")

    def _maps(self, n: int, rng: np.random.Generator) -> np.ndarray:
        if self.field is None:
            return rng.standard_normal((len(self.axes[0]), n))
        return self.field.draw(n, rng)

    def extend(self, draws: Draws, n_levels: int, rng: np.random.Generator) -> np.ndarray:
        effect = self.effect(draws)
        n_draws, n_areas, known = effect.shape
        maps = self._maps(n_draws * (n_levels - known), rng).reshape(n_areas, n_draws, -1)
        steps = self.value(draws, "sd")[:, None, None] * maps.swapaxes(0, 1)
        if self.walk is None:
            return np.concatenate([effect, steps], axis=-1)
        return walked_on(effect, steps, self.order)

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        if self.walk is None:
            return self.value(values, "sd") * self._maps(len(self.axes[1]), rng)
        return self.value(values, "sd") * self._maps(self.walk.shape[1], rng) @ self.walk.T
