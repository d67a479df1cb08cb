"""One normal effect for each row."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgmkit.errors import ModelError
from pgmkit.rows.design import Context, Design
from pgmkit.terms.base import BoundTerm, Term
from pgmkit.variables import Draws, Variable


@dataclass(frozen=True)
class Noise(Term):
    """Normal(0, sd) for each row. The posterior holds only its sd: results integrate it out."""

    kind = "noise"
    _: KW_ONLY
    sd: Any = None

    @property
    def unstructured(self) -> Any:
        return self.sd

    @property
    def is_row_noise(self) -> bool:
        return True

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        if self.slope:
            raise ModelError("noise cannot be a slope. Use pk.iid(group, slope=...).")
        return _Bound(self, context, prefix)


class _Bound(BoundTerm):
    def __init__(self, term: Noise, context: Context, prefix: str) -> None:
        super().__init__(term, context, prefix, "Noise")
        self.equation = f"Normal(0, {self.name}_sd) for each row"
        self.stan_noise_sd = f"rep_vector({self.add_sd(term.sd, 'between rows')}, n_rows)"

    @property
    def variables(self) -> list[Variable]:
        return super().variables[:-1]

    def contribution(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray:
        return np.zeros((1, 1))

    def noise_sd(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray:
        return self.value(draws, "sd")[:, None]
