"""Leave-one-out cross-validation, by Pareto-smoothed importance sampling."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp

from pgmkit.errors import ModelError
from pgmkit.posterior import held_out
from pgmkit.posterior.batches import Posterior

_FEWEST_DRAWS = 100
_BLOCK_ROWS = 2_000
_TAIL, _TIED = 20, 1e-9  # the shortest tail that is fitted, and what counts as equal in it


@dataclass(frozen=True, eq=False)
class Loo:
    """`pointwise` has each row's `elpd`, `p` and `pareto_k`, empty without an outcome."""

    pointwise: pd.DataFrame
    good_k: float  # the largest Pareto k at which this many draws are enough

    @property
    def elpd(self) -> float:
        """The sum over rows of the log density of each, predicted from the others."""
        return float(self.pointwise["elpd"].sum())

    @property
    def se(self) -> float:
        return standard_error(self.pointwise["elpd"])

    @property
    def p(self) -> float:
        """The effective number of parameters, apart from what is integrated out."""
        return float(self.pointwise["p"].sum())

    @property
    def unreliable(self) -> pd.DataFrame:
        """The rows that sway the fit too much for their estimates to be trusted."""
        return self.pointwise[self.pointwise["pareto_k"] > self.good_k]

    def __repr__(self) -> str:
        n_rows, n_bad = self.pointwise["elpd"].count(), len(self.unreliable)
        trust = f"Every Pareto k is at most {self.good_k:.2f}."
        if n_bad:
            trust = (
                f"Pareto k is above {self.good_k:.2f} in {n_bad:,} of them, whose elpd is "
                "unreliable and probably too high: see .unreliable."
            )
        return (
            f"{self.pointwise.attrs.get('verdict', '')}\nLeave-one-out elpd {self.elpd:,.1f} "
            f"(se {self.se:,.1f}, p {self.p:,.1f}) over {n_rows:,} rows. {trust}"
        ).strip()


def standard_error(terms: pd.Series) -> float:
    """Of their sum."""
    return float(np.sqrt(terms.count() * terms.var(ddof=0)))


def leave_one_out(posterior: Posterior) -> Loo:
    model, n_draws = posterior.model, posterior.n_draws
    if n_draws < _FEWEST_DRAWS:
        raise ModelError(f"Leave-one-out needs at least {_FEWEST_DRAWS} draws, not {n_draws}.")
    rows = np.flatnonzero(model.panel.informative)
    parts = (held_out.log_likelihood(batch)[:, rows] for batch in posterior.batches())
    log_lik, table = (
        posterior.stacked(parts, len(rows)),
        np.full((len(model.panel.rows), 3), np.nan),
    )
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        table[rows[block]] = _smoothed(np.array(log_lik[:, block].T, float, order="C"))
    pointwise = pd.DataFrame(table, model.panel.index(), ["elpd", "p", "pareto_k"])
    return Loo(pointwise, min(1 - 1 / np.log10(n_draws), 0.7))


def _smoothed(log_lik: np.ndarray) -> np.ndarray:
    """(row, draw) to each row's elpd, p and Pareto k."""
    from arviz_stats.base import array_stats

    n_draws = log_lik.shape[1]
    log_weights = log_softmax(-log_lik, axis=1)
    # Equal weights need no smoothing, and a chain stuck at the largest leaves no tail to fit.
    k = np.where(np.ptp(log_lik, axis=1) < _TIED, 0, np.inf)
    has_tail = np.ptp(np.partition(log_lik, _TAIL, axis=1)[:, :_TAIL], axis=1) >= _TIED
    if has_tail.any():
        log_weights[has_tail], k[has_tail] = array_stats.psislw(log_lik[has_tail], axis=-1)
    elpd = logsumexp(log_weights + log_lik, axis=1)
    p = logsumexp(log_lik, axis=1) - np.log(n_draws) - elpd
    return np.c_[elpd, p, np.where(np.isnan(k), np.inf, k)]
