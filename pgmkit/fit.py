"""A fitted model."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from pgmkit.errors import ConvergenceWarning
from pgmkit.posterior.diagnostics import Diagnostics, diagnose
from pgmkit.posterior.summary import summarise
from pgmkit.posterior.tree import to_tree

if TYPE_CHECKING:
    from pgmkit.model import Model
    from pgmkit.sampling.sample import Sample


class Fit:
    """A model and its draws. `idata` is an ArviZ DataTree, labelled with the user's own ids."""

    def __init__(self, model: "Model", idata: xr.DataTree) -> None:
        self.model, self.idata = model, idata

    @classmethod
    def from_sample(cls, model: "Model", drawn: "Sample") -> "Fit":
        fit = cls(model, to_tree(model.bound, drawn.draws, drawn.stats, drawn.facts))
        fit.diagnostics = diagnose(model.bound, fit.idata, drawn.mixing)
        if not fit.diagnostics.ok:
            warnings.warn(repr(fit.diagnostics), ConvergenceWarning, stacklevel=3)
        return fit

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.model.bound, self.idata)

    def summary(
        self, names: str | Sequence[str] | None = None, probability: float = 0.95
    ) -> pd.DataFrame:
        """Each parameter's mean, sd, central interval and diagnostics. `names` may pick effects."""
        return self._labelled(
            summarise(self.model.bound, self.idata, self.diagnostics, names, probability)
        )

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """Every result carries the verdict, and warns if that is not convergence."""
        table.attrs["verdict"] = self.diagnostics.verdict
        if not self.diagnostics.ok:
            warnings.warn(self.diagnostics.verdict, ConvergenceWarning, stacklevel=3)
        return table

    def __repr__(self) -> str:
        return f"Fit of {self.model.spec.formula}\n{self.diagnostics}"
