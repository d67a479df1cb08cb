"""Independent normal effects for the levels of any grouping."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgmkit.rows.axes import shape_of
from pgmkit.rows.design import Context
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, GaussianLevels, Term
from pgmkit.variables import Draws, Values


@dataclass(frozen=True)
class IID(Term):
    """Normal(0, sd) for each value of the column `group`."""

    kind = "iid"
    group: str
    _: KW_ONLY
    sd: Any = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.group,)

    @property
    def unstructured(self) -> Any:
        return self.sd

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        return Independent(self, self.sd, context, prefix, absorbs)


class Independent(BoundTerm):
    def __init__(self, term: Term, sd: Any, context: Context, prefix: str, absorbs: bool) -> None:
        super().__init__(term, context, prefix, "Independent effects")
        self.equation = f"Normal(0, {self.name}_sd)"
        is_small = len(self.information) <= fields.MAX_DENSE_AREAS
        self.has_gaussian_levels = is_small and not (absorbs or term.slope)
        stan_sd = self.add_sd(sd, "between levels")
        self.declare_effect()
        fields.declare_unstructured(self, stan_sd)
        fields.write_unstructured(self, fields.declare_residual(self, context) if absorbs else None)

    def extend(self, draws: Draws, n_levels: int, rng: np.random.Generator) -> np.ndarray:
        effect = self.effect(draws)
        fresh = rng.standard_normal((*effect.shape[:-1], n_levels - effect.shape[-1]))
        return np.concatenate([effect, (fresh.T * self.value(draws, "sd")).T], axis=-1)

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(0, self.value(values, "sd"), shape_of(self.axes))

    def conditionals(self, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        means = np.zeros_like(self.effect(draws))
        return means, (means.T + self.value(draws, "sd")).T

    def gaussian_levels(self, values: Values) -> GaussianLevels:
        n_levels = len(self.information)
        sds, name = np.full(n_levels, self.value(values, "sd")), f"{self.prefix}_own_z"
        return fields.levels_in_basis(name, np.eye(n_levels), self.information, sds)
