"""The Besag-York-Mollie model, as first published."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgmkit.rows.design import Context
from pgmkit.terms.base import BoundTerm, SpatialTerm
from pgmkit.terms.convolution import Convolution
from pgmkit.terms.structures import Intrinsic
from pgmkit.variables import Draws


@dataclass(frozen=True)
class BYM(SpatialTerm):
    """spatial_sd * phi + iid_sd * theta: an unscaled ICAR plus standard normal effects."""

    kind = "bym"
    _: KW_ONLY
    spatial_sd: Any = None
    iid_sd: Any = None

    @property
    def unstructured(self) -> Any:
        return self.iid_sd

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        return _Bound(self, context, prefix, absorbs)


class _Bound(Convolution):
    def __init__(self, term: BYM, context: Context, prefix: str, absorbs: bool) -> None:
        super().__init__(term, context, prefix, "BYM")
        self.equation = f"{self.name}_spatial_sd * ICAR + {self.name}_iid_sd * Normal(0, 1)"
        self.field = Intrinsic(term.graph, scaled=False)
        spatial_sd = self.add_sd(term.spatial_sd, "of the unscaled ICAR", "spatial_sd")
        iid_sd = self.add_sd(term.iid_sd, "of the unstructured part", "iid_sd")
        self.write(context, spatial_sd, iid_sd, absorbs)

    def sds(self, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        return self.value(draws, "spatial_sd"), self.value(draws, "iid_sd")
