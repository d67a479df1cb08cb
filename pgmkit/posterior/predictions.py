"""Outcomes: their fitted means, predictions and forecasts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError
from pgmkit.posterior.batches import Posterior
from pgmkit.posterior.new_rows import NewRows, series_of
from pgmkit.posterior.predictor import Predictor
from pgmkit.posterior.risks import new_risk_draws
from pgmkit.posterior.tables import By, Groups, check_choice, describe
from pgmkit.rows.formula import refuse_rows
from pgmkit.specification import ROW


def fitted(posterior: Posterior, probability: float, by: By, impute: bool) -> pd.DataFrame:
    panel = posterior.model.panel
    means = (rows.outcome_mean(eta)[..., 0] for rows, eta in posterior.fitted_rows())
    groups = Groups.of(panel, panel.rows, by)
    draws = posterior.stacked(map(groups.total, means), len(groups))
    return _beside_data(posterior.model, describe(draws, groups.index, probability), groups, impute)


def predict(posterior: Posterior, probability: float, by: By, impute: bool) -> pd.DataFrame:
    model = posterior.model
    groups = Groups.of(model.panel, model.panel.rows, by)
    draws = posterior.stacked(map(groups.total, _replicates(posterior, impute)), len(groups))
    table = describe(draws, groups.index, probability, model.family.is_count)
    return _beside_data(model, table, groups, impute)


def predict_new(
    posterior: Posterior, table: pd.DataFrame, kind: str, probability: float, by: By, later: bool
) -> pd.DataFrame:
    """`later` refuses rows that are not in the future. Rows come back in the order given."""
    model = posterior.model
    check_choice("kind", kind, ["outcome", "risk"])
    if kind == "risk" and isinstance(table, pd.DataFrame):
        size = model.spec.exposure or model.spec.trials
        is_unused = size and not by and size not in model.panel.covariates.columns
        table = table.assign(**{str(size): 1}) if is_unused else table
    new = NewRows.of(model, table)
    if later:
        _refuse_past(model, new)
    groups = Groups.of(model.panel, new.rows, by)
    if kind == "risk":
        draws = new_risk_draws(posterior, new, groups)
    else:
        rng = posterior.rng("new outcomes")
        each = (
            p.in_state(state).draw_outcome(rng) for p, _, state in new.predictors(posterior, rng)
        )
        draws = posterior.stacked((groups.total(y[..., 0]) for y in each), len(groups))
    result = describe(draws, groups.index, probability, kind != "risk" and model.family.is_count)
    return result if by else result.iloc[np.argsort(new.order)]


def _refuse_past(model: BoundModel, new: NewRows) -> None:
    spec, panel = model.spec, model.panel
    if spec.time_column in (None, ROW):
        raise ModelError("A forecast needs periods: give pk.Model time=, or use predict(rows).")
    time, seen = str(spec.time_column), panel.design.take(model.used)
    seen_series, series = series_of(model, seen, new.design)
    last = np.full(len(seen) + len(series), -1)
    np.maximum.at(last, seen_series, seen.positions[time])
    past = new.design.positions[time] <= last[series]
    remedy = "A forecast is of later periods. Use predict(rows) for these."
    refuse_rows(new.rows, past, "The fit has already seen that period, or a later one,", remedy)


def _beside_data(
    model: BoundModel, table: pd.DataFrame, groups: Groups, impute: bool
) -> pd.DataFrame:
    """An estimate of a suppressed count undoes its suppression, so it is shown only if asked."""
    lower, upper = model.panel.lower, model.panel.upper
    if not impute:
        table.iloc[groups.total((upper > lower).astype(float)) > 0] = np.nan
    return table.assign(observed=groups.total(np.where(lower == upper, lower, np.nan)))


def _replicates(posterior: Posterior, impute: bool) -> Iterator[np.ndarray]:
    """New outcomes of the panel's rows, in states drawn given the data and with new noise."""
    panel, rng = posterior.model.panel, posterior.rng("replicates")
    imputing = posterior.rng("suppressed")
    hidden = np.flatnonzero(panel.upper > panel.lower)
    for batch in posterior.batches():
        predictor = batch.predictor.in_state(batch.draw_states(rng))
        outcomes = predictor.draw_outcome(rng)[..., 0]
        if impute and len(hidden):
            bounds = panel.lower[hidden], panel.upper[hidden]
            outcomes[:, hidden] = _within(predictor.take(hidden), *bounds, imputing)
        yield outcomes


def _within(
    predictor: Predictor, lower: np.ndarray, upper: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Counts drawn given their intervals, as the largest of log probability plus Gumbel noise."""
    given = replace(predictor, mean=predictor.draw_eta_given(lower, upper, rng), sd=None)
    best, counts = np.full(given.mean.shape[:2], -np.inf), np.empty(given.mean.shape[:2])
    for step in range(int((upper - lower).max()) + 1):
        value = np.minimum(lower + step, upper)
        score = given.log_prob(value, value)[..., 0] + rng.gumbel(size=best.shape)
        wins = (score > best) & (lower + step <= upper)
        best, counts = np.where(wins, score, best), np.where(wins, value, counts)
    return counts
