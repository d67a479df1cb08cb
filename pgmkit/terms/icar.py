"""The intrinsic conditional autoregression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgmkit.rows.design import Context
from pgmkit.terms.base import BoundTerm, SpatialTerm
from pgmkit.terms.fields import declare_information, write_icar
from pgmkit.terms.structures import Intrinsic
from pgmkit.variables import Values


@dataclass(frozen=True)
class ICAR(SpatialTerm):
    """sd * phi, with log p(phi) = -(s / 2) * the sum over borders of (phi[i] - phi[j])^2.

    phi sums to zero on each component, and is standard normal on an island. s is the component's
    scaling factor, so that `sd` is a typical marginal sd, or 1 if `scaled` is false.
    """

    kind = "icar"
    _: KW_ONLY
    sd: Any = None
    scaled: bool = True

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        return _Bound(self, context, prefix)


class _Bound(BoundTerm):
    def __init__(self, term: ICAR, context: Context, prefix: str) -> None:
        super().__init__(term, context, prefix, "ICAR")
        self.equation = f"{self.name}_sd * {'scaled ' * term.scaled}ICAR"
        self.field = Intrinsic(term.graph, term.scaled)
        sd = self.add_sd(term.sd, "of the field")
        self.declare_effect()
        self.code.write(
            f"{prefix} = {write_icar(self, self.field, sd, declare_information(self))};"
        )

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        return self.value(values, "sd") * self.field.draw(1, rng)[:, 0]
