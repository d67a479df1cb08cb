"""The one model class."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.assemble import BoundModel
from pgmkit.description import describe
from pgmkit.io.misleading import refuse_misleading_times
from pgmkit.posterior.likelihood import log_likelihood
from pgmkit.program import source
from pgmkit.regimes import Regimes
from pgmkit.sampling.run import Settings
from pgmkit.sampling.sample import sample
from pgmkit.simulation import Simulated, simulate
from pgmkit.specification import Specification
from pgmkit.terms import Term

if TYPE_CHECKING:
    from pgmkit.fit import Fit


class Model:
    """A regression with effects of space, time and groups, and hidden regimes.

    Building it checks the data and needs no compiler.

    Args:
        formula: the outcome and the fixed effects, as in "deaths ~ poverty + log(income)".
            "u + v ~ x" has two outcomes, which share their regimes and terms.
        data: one row for each observation. An empty outcome is missing, and is predicted.
        family: "poisson", "negative_binomial", "zero_inflated_poisson", "binomial", "gaussian",
            "student_t" or "exponential".
        exposure: the column of expected counts or populations, which multiplies the mean.
        trials: the column of a binomial's trials. Without it, each row is one trial.
        terms: values such as `pk.bym2(...)` and `pk.rw1(...)`, which carry their own priors.
        regimes: a `pk.Regimes`.
        priors: by parameter, such as {"intercept": pk.Normal(0, 3), "beta": {"x": 0.5}}.
        suppressed: the least and the most that a cell marked "Suppressed" can be.
        strata: the columns that tell apart several rows of one area and period.
        area, time: the columns that index results, where no term or regime names them.
    """

    def __init__(
        self,
        formula: str,
        data: pd.DataFrame,
        family: str = "poisson",
        *,
        exposure: str | None = None,
        trials: str | None = None,
        terms: Sequence[Term] = (),
        regimes: Regimes | None = None,
        priors: Mapping[str, Any] | None = None,
        suppressed: tuple[float, float] | None = None,
        strata: str | Sequence[str] = (),
        area: str | None = None,
        time: str | None = None,
    ) -> None:
        options: dict[str, Any] = {"exposure": exposure, "trials": trials, "terms": terms}
        options |= {"regimes": regimes, "priors": priors, "suppressed": suppressed}
        options |= {"strata": strata, "area": area, "time": time}
        self.spec = Specification(formula, family, **options)
        self.bound = BoundModel(self.spec, data)
        for column, axis in self.bound.panel.axes.items():
            if axis.timeline is not None and column in self.data:
                refuse_misleading_times(self.data[column], column)

    @classmethod
    def _restored(cls, spec: Specification, data: pd.DataFrame) -> "Model":
        """A saved fit must open even if its times would be refused as misleading."""
        model = cls.__new__(cls)
        model.spec, model.bound = spec, BoundModel(spec, data)
        return model

    @property
    def data(self) -> pd.DataFrame:
        """The model's own copy of the table, as it was given."""
        return self.bound.panel.table

    def with_data(self, data: pd.DataFrame) -> "Model":
        """The same model of another table. Default priors adapt to it."""
        return Model(data=data, **vars(self.spec))

    @property
    def stan_code(self) -> str:
        """A stand-alone program, for any Stan interface."""
        return source.stan_code(self.bound.fragments)

    @property
    def stan_data(self) -> dict[str, Any]:
        return source.stan_data(self.bound.fragments)

    def simulate(
        self, values: Mapping[str, Any] | None = None, seed: int | None = None
    ) -> Simulated:
        """New outcomes for the same rows. What `values` leaves out is drawn from its prior."""
        return simulate(self.bound, values or {}, np.random.default_rng(seed))

    def log_likelihood(self, values: Mapping[str, Any]) -> float:
        """log p(data | values), constants included, with the states and row noise summed out.

        `values` go by the posterior's names. Fixed ones and a stationary start may be left out.
        """
        return log_likelihood(self.bound, values)

    def fit(
        self,
        *,
        seed: int | None = None,
        chains: int = 4,
        draws: int | None = None,
        max_iterations: int = 10_000,
        min_ess: int = 400,
        target_accept: float = 0.8,
        method: str = "nuts",
        cores: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> "Fit":
        """Sample until R-hat <= 1.01 and bulk and tail ESS >= `min_ess` for every variable.

        A fit that ends short of that gives a `ConvergenceWarning`. An interrupted one resumes when
        it is called again. The same seed gives the same draws, on any number of cores.

        Args:
            draws: each chain's length, in place of the stopping rule.
            max_iterations: each chain's budget after warm-up.
            target_accept: NUTS's acceptance rate. Divergences raise it automatically.
            method: "laplace" or "pathfinder" for a quick look that is labelled approximate.
            cores: how many chains run at once. By default, as many as there are cores.
            executor: runs the chains elsewhere, such as on a Dask cluster.
            progress: by default, a bar in a terminal or notebook, and plain lines in a log.
        """
        from pgmkit.fit import Fit

        settings = Settings(0, chains, draws, max_iterations, min_ess, target_accept)
        drawn = sample(self.bound, method, seed, settings, executor, cores, progress)
        return Fit.from_sample(self, drawn)

    def __repr__(self) -> str:
        return describe(self.bound)
