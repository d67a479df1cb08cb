"""A fitted model."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from pgmkit.errors import ConvergenceWarning
from pgmkit.posterior import effects, held_out, predictions, risks, states
from pgmkit.posterior.batches import Posterior, draw_count
from pgmkit.posterior.diagnostics import Diagnostics, diagnose
from pgmkit.posterior.loo import Loo, leave_one_out
from pgmkit.posterior.summary import summarise
from pgmkit.posterior.tables import By
from pgmkit.posterior.tree import to_tree

if TYPE_CHECKING:
    from pgmkit.model import Model
    from pgmkit.sampling.sample import Sample


class Fit:
    """A model and its draws. `idata` is an ArviZ DataTree, labelled with the user's own ids.

    Results use 4,500,000 / rows draws, but from 400 to 4,000, unless `draws=` says otherwise.
    `probability` is that of the central interval. `by` groups rows: "area", "time" or any columns.
    """

    def __init__(self, model: "Model", idata: xr.DataTree) -> None:
        self.model, self.idata = model, idata
        self._thinned: dict[int, Posterior] = {}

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

    def state_probs(self, kind: str = "smoothed", *, draws: int | None = None) -> pd.DataFrame:
        """Each state's probability given all of a series or, if "filtered", given it so far."""
        return self._labelled(states.state_probs(self._posterior(draws), kind))

    def viterbi(self, *, draws: int | None = None) -> pd.DataFrame:
        """Each series' `state`: of the draws' best paths, the one most like the rest."""
        return self._labelled(states.viterbi(self._posterior(draws)))

    def sample_paths(self, n: int = 100) -> pd.DataFrame:
        """`n` paths from the posterior, one in each column."""
        return self._labelled(states.sample_paths(self._posterior(draw_count(n, 1, "n")), n))

    def durations(self, probability: float = 0.95, *, draws: int | None = None) -> pd.DataFrame:
        """The expected number of periods in a row in each state, at the mean covariates."""
        return self._labelled(states.durations(self._posterior(draws), probability))

    def risk(
        self, probability: float = 0.95, by: By = None, *, draws: int | None = None
    ) -> pd.DataFrame:
        """exp(eta), a binomial's probability or a Gaussian's mean. Groups weigh by exposure."""
        return self._labelled(risks.risk(self._posterior(draws), probability, by))

    def rate(
        self,
        per: float = 100_000,
        population: str | None = None,
        probability: float = 0.95,
        by: By = None,
        *,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """Fitted events in a period for `per` people. By default, of the trials or "population"."""
        return self._labelled(risks.rate(self._posterior(draws), per, population, probability, by))

    def exceedance(
        self, threshold: float = 1.0, by: By = None, *, draws: int | None = None
    ) -> pd.DataFrame:
        """The `probability` that the risk is above `threshold`."""
        return self._labelled(risks.exceedance(self._posterior(draws), threshold, by))

    def effect(
        self,
        name: str,
        part: str | None = None,
        probability: float = 0.95,
        *,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """What a term adds to eta, by its levels. `part` is "spatial" or "unstructured"."""
        bound = self.model.bound
        return self._labelled(effects.effect(bound, self.idata, name, part, probability, draws))

    def fitted(
        self,
        probability: float = 0.95,
        by: By = None,
        *,
        impute: bool = False,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """The outcome's mean beside `observed`. Suppressed cells stay empty unless `impute`."""
        return self._labelled(predictions.fitted(self._posterior(draws), probability, by, impute))

    def residuals(
        self, kind: str = "quantile", by: By = None, *, draws: int | None = None
    ) -> pd.DataFrame:
        """Each row's randomised "quantile" or "pearson" `residual`, about Normal(0, 1)."""
        return self._labelled(held_out.residuals(self._posterior(draws), kind, by))

    def predict(
        self,
        rows: pd.DataFrame | None = None,
        probability: float = 0.95,
        by: By = None,
        *,
        impute: bool = False,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """New outcomes of the fitted rows, missing ones included, or of other `rows`.

        Suppressed cells stay empty unless `impute`, which draws their counts within their bounds.
        """
        posterior = self._posterior(draws, rows)
        if rows is None:
            return self._labelled(predictions.predict(posterior, probability, by, impute))
        table = predictions.predict_new(posterior, rows, "outcome", probability, by, later=False)
        return self._labelled(table)

    def forecast(
        self,
        future_rows: pd.DataFrame,
        probability: float = 0.95,
        by: By = None,
        *,
        kind: str = "outcome",
        draws: int | None = None,
    ) -> pd.DataFrame:
        """The "outcome" or "risk" of later periods, with the regimes and time terms carried on."""
        posterior = self._posterior(draws, future_rows)
        table = predictions.predict_new(posterior, future_rows, kind, probability, by, later=True)
        return self._labelled(table)

    def loo(self, *, draws: int | None = None) -> Loo:
        """How well each row is predicted from all the others."""
        result = leave_one_out(self._posterior(draws))
        self._labelled(result.pointwise)
        return result

    def save(self, path: str | PathLike[str]) -> Any:
        """Write one NetCDF file, which `pk.load` reads."""
        from pgmkit.storage import save

        return save(self, path)

    def report(self, path: str | PathLike[str], **options: Any) -> Any:
        """Write one self-contained HTML page."""
        from pgmkit.report import write_report

        return write_report(self, path, **options)

    def _posterior(self, draws: int | None, new_rows: object = None) -> Posterior:
        """The latest thinning is kept, so that results share its quadrature."""
        n_new = len(new_rows) if isinstance(new_rows, pd.DataFrame) else 0
        count = draw_count(draws, max(len(self.model.bound.panel.rows), n_new))
        if count not in self._thinned:
            self._thinned = {count: Posterior(self.model.bound, self.idata, count)}
        return self._thinned[count]

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """Every result carries the verdict, and warns if that is not convergence."""
        table.attrs["verdict"] = self.diagnostics.verdict
        if not self.diagnostics.ok:
            warnings.warn(self.diagnostics.verdict, ConvergenceWarning, stacklevel=3)
        return table

    def __repr__(self) -> str:
        return f"Fit of {self.model.spec.formula}\n{self.diagnostics}"
