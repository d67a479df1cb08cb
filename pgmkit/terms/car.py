"""Proper conditional autoregressions: the classic one, and Leroux's."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgmkit.errors import ModelError
from pgmkit.priors import UNIT, Fixed, Uniform
from pgmkit.rows.design import Context
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, SpatialTerm
from pgmkit.terms.structures import Proper, incidence
from pgmkit.variables import Draws, Values


@dataclass(frozen=True)
class CAR(SpatialTerm):
    """Normal with precision (D - rho W) / sd^2, for degrees D and adjacency W; islands sd^2."""

    kind = "car"
    _: KW_ONLY
    sd: Any = None
    rho: Any = None

    def structure(self) -> tuple[Proper, str]:
        return Proper(self.graph, np.maximum(self.graph.degree, 1.0)), "D - {rho} W"

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        return _Bound(self, context, prefix)


@dataclass(frozen=True)
class Leroux(CAR):
    """Normal with precision (rho (D - W) + (1 - rho) I) / sd^2; islands have variance sd^2."""

    kind = "leroux"

    def structure(self) -> tuple[Proper, str]:
        return Proper(self.graph, np.ones(self.graph.n_nodes)), "{rho} (D - W) + (1 - {rho}) I"


def add_dependence(term: BoundTerm, prior: Any) -> str:
    rho = term.add_parameter("rho", prior, Uniform(0, 1), UNIT, "spatial dependence")
    if Fixed(1) in term.quantities[-1].priors:
        raise ModelError(f"With rho fixed at 1, {term.name} is improper. Use pk.icar.")
    return rho


class _Bound(BoundTerm):
    def __init__(self, term: CAR, context: Context, prefix: str) -> None:
        super().__init__(term, context, prefix, "Proper CAR")
        fields.refuse_large_map(self)
        self.field, precision = term.structure()
        precision = precision.format(rho=f"{self.name}_rho")
        self.equation = f"{self.name}_sd * Normal(0, precision {precision})"
        p, code, degree = prefix, self.code, term.graph.degree
        sd, rho = self.add_sd(term.sd, "conditional scale"), add_dependence(self, term.rho)
        self.declare_effect()
        roughness = fields.declare_borders(self, term.graph)
        spectrum = np.maximum(np.linalg.eigvalsh(self.field.normalised), 0)
        code.add_data(f"{p}_spectrum", spectrum, self.size, note="makes the determinant a sum")
        code.add_data(f"{p}_base", self.field.base, self.size, note="the precisions at rho = 0")
        code.add_data(f"{p}_is_island", (degree == 0).astype(float), self.size)
        code.write(f"vector[{self.size}] {p}_rhos = rep_vector({rho}, {self.size});")
        prior = f"{p}_base + {p}_rhos .* ({p}_smoothing - {p}_base)"
        fields.write_free(self, prior, sd, fields.declare_information(self))
        code.write(f"""
            vector[{self.size}] {p}_squares = square({p}_free);
            real {p}_energy = (1 - {rho}) * dot_product({p}_base, {p}_squares)
                + {rho} * ({roughness} + dot_product({p}_is_island, {p}_squares));
            log_density += 0.5 * (sum(log(1 + {p}_rhos .* ({p}_spectrum - 1))) - {p}_energy);
            {p} = rep_vector({sd}, {self.size}) .* {p}_free;""")

    def conditionals(self, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        rho, differences = self.value(draws, "rho")[:, None], incidence(self.field.graph)
        diagonal = (1 - rho) * self.field.base + rho * (differences.T @ differences).diagonal()
        means = rho * (self.effect(draws) @ self.field.graph.adjacency) / diagonal
        return means, self.value(draws, "sd")[:, None] / np.sqrt(diagonal)

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        rho = float(self.value(values, "rho"))
        return self.value(values, "sd") * self.field.draw(rho, 1, rng)[:, 0]
