"""Scoring one origin's forecasts, and those of a last-value rule."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from pgmkit.assemble import BoundModel
from pgmkit.posterior.batches import Posterior
from pgmkit.posterior.held_out import randomised_rank
from pgmkit.posterior.new_rows import NewRows, series_of
from pgmkit.posterior.summary import interval_ends

_BASELINE_DRAWS = 1_000


def crps(draws: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score of each column's draws. Lower is better."""
    n = len(draws)
    spread = (2 * np.arange(n) + 1 - n) @ np.sort(draws, axis=0) / n**2
    return np.abs(draws - y).mean(axis=0) - spread


def model_scores(posterior: Posterior, future: pd.DataFrame, origin: Any) -> pd.DataFrame:
    model, rng = posterior.model, posterior.rng("backtest")
    new = NewRows.of(model, future)
    lower, upper = _outcomes(model, new.rows)
    outcomes, log_score = [], np.full(len(lower), -np.inf)
    for predictor, probabilities, state in new.predictors(posterior, rng):
        outcomes.append(predictor.in_state(state).draw_outcome(rng)[..., 0])
        summed = logsumexp(predictor.log_prob(lower, upper), axis=(0, 2), b=probabilities)
        log_score = np.logaddexp(log_score, summed - np.log(posterior.n_draws))
    log_score[np.isinf(new.design.offset) & (lower > 0)] = -np.inf
    return _scored(model, new.rows, origin, np.concatenate(outcomes), log_score, rng)


def last_value_scores(model: BoundModel, future: pd.DataFrame, origin: Any) -> pd.DataFrame:
    """The last outcome, plus or minus one of the series' past changes over as many periods.

    `model` holds the whole table, and nothing after `origin` is read.
    """
    panel, time, rng = model.panel, str(model.spec.time_column), np.random.default_rng(0)
    new, end = NewRows.of(model, future), panel.axes[time].locate(pd.Series([origin]))[0]
    period, (old, series) = panel.design.positions[time], series_of(model, panel.design, new.design)
    history, past = np.full((old.max() + 1, end + 1), np.nan), period <= end
    history[old[past], period[past]] = (panel.lower + panel.upper)[past] / 2
    draws = np.full((_BASELINE_DRAWS, len(new.rows)), np.nan)
    for row, (own, target) in enumerate(zip(series, new.design.positions[time], strict=True)):
        if len(seen := np.flatnonzero(~np.isnan(values := history[own]))):
            changes = values[target - seen[-1] :] - values[: seen[-1] - target]
            changes = changes[~np.isnan(changes)]
            either_way = np.sort(np.r_[changes, -changes]) if len(changes) else np.zeros(1)
            picks = (np.arange(len(draws)) + 0.5) / len(draws) * len(either_way)
            draws[:, row] = values[seen[-1]] + either_way[picks.astype(int)]
    most = new.design.trials if model.family.link == "logit" else np.inf
    draws = draws.clip(model.family.lowest, most)
    return _scored(model, new.rows, origin, draws, np.full(len(new.rows), np.nan), rng)


def _outcomes(model: BoundModel, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Read without the exposure, since one that was carried on may be at odds with them."""
    design = model.panel.locate(rows)
    return model.panel.outcome_of(rows, replace(design, offset=np.zeros(len(design))))


def _scored(
    model: BoundModel,
    rows: pd.DataFrame,
    origin: Any,
    draws: np.ndarray,
    log_score: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    lower, upper = _outcomes(model, rows)
    axis = model.panel.axes[str(model.spec.time_column)]
    below, within = (draws < lower).sum(axis=0), ((draws >= lower) & (draws <= upper)).sum(axis=0)
    # Suppressed counts are scored as one value, in the forecast and in the outcome alike.
    y, coarse = _merged((lower + upper) / 2, model), _merged(draws, model)
    coarse = np.where((draws >= lower) & (draws <= upper), y, coarse)
    ends = interval_ends(0.95) + interval_ends(0.5)
    low, high, inner_low, inner_high = np.quantile(draws, ends, axis=0, method="inverted_cdf")
    columns = {
        "ahead": axis.locate(rows[axis.name]) - axis.locate(pd.Series([origin]))[0],
        "observed": np.where(lower == upper, lower, np.nan),
        "mean": draws.mean(axis=0),
        "lower": low,
        "upper": high,
        "crps": crps(coarse, y),
        "log_score": log_score,
        "coverage_50": (inner_low <= upper) & (lower <= inner_high),
        "coverage_95": (low <= upper) & (lower <= high),
        "pit": randomised_rank(below, within, len(draws), rng),
    }
    return pd.DataFrame(columns, model.panel.index(rows))[~np.isnan(lower + draws[0])]


def _merged(values: np.ndarray, model: BoundModel) -> np.ndarray:
    if model.spec.suppressed is None:
        return values
    least, most = model.spec.suppressed
    return np.where((values >= least) & (values <= most), (least + most) / 2, values)
