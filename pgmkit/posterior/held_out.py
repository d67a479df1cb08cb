"""Each row as the other rows see it: the basis of leave-one-out and of residuals."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pgmkit import hmm
from pgmkit.posterior.batches import Batch, Posterior
from pgmkit.posterior.predictor import Predictor
from pgmkit.posterior.tables import By, Groups, check_choice


def log_likelihood(batch: Batch) -> np.ndarray:
    """log p(y[i] | the other outcomes, parameters): (draw, row)."""
    panel, freed = batch.model.panel, _without_own_levels(batch)
    own = batch.log_prob if freed is None else freed.log_prob(panel.lower, panel.upper)
    weights = _log_state_weights(batch)
    return _log_sum(weights + own) - _log_sum(weights)


def residuals(posterior: Posterior, kind: str, by: By) -> pd.DataFrame:
    check_choice("kind", kind, ["quantile", "pearson"])
    panel, rng = posterior.model.panel, posterior.rng("residuals")
    groups, y = Groups.of(panel, panel.rows, by), panel.lower
    below, within, first, second = np.zeros((4, len(y)))
    for batch in posterior.batches():
        weights = _log_state_weights(batch)
        state = (weights - np.log(rng.standard_exponential(weights.shape))).argmax(axis=2)
        predictor = _without_own_levels(batch) or batch.predictor
        error = y - predictor.in_state(state).draw_outcome(rng)[..., 0]
        below += (error > 0).sum(axis=0)
        within += ((error <= 0) & (error >= y - panel.upper)).sum(axis=0)
        first += error.sum(axis=0) / posterior.n_draws
        second += np.square(error).sum(axis=0) / posterior.n_draws
    if kind == "quantile":
        values = ndtri(randomised_rank(below, within, posterior.n_draws, rng))
    else:
        least = panel.family.is_count / posterior.n_draws  # a rare count may never be drawn
        variance = np.where(y == panel.upper, second - np.square(first), np.nan)
        values = first / np.sqrt(np.maximum(variance, least))
    known = panel.informative & ~np.isnan(values)
    sizes = groups.total(known.astype(float))
    totals = groups.total(np.where(known, values, 0)) / np.sqrt(np.where(sizes, sizes, np.nan))
    return pd.DataFrame({"residual": totals}, groups.index)


def randomised_rank(
    below: np.ndarray, tied: np.ndarray, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Uniform on (0, 1) for an outcome that is distributed like the draws."""
    return (below + rng.random(len(below)) * (tied + 1)) / (n_draws + 1)


def _log_sum(terms: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(np.ascontiguousarray(np.moveaxis(terms, 2, 0)))


def _log_state_weights(batch: Batch) -> np.ndarray:
    """log P(a row's state | the other rows), up to a constant: (draw, row, state)."""
    if batch.model.chains is None:
        return np.zeros((len(batch), len(batch.model.panel.design), 1))
    chain = batch.chain()
    rest_of_cell = batch.on_rows(chain[2]) - batch.log_prob
    with np.errstate(divide="ignore"):
        return np.log(batch.on_rows(hmm.leave_one_out(*chain))) + rest_of_cell


def _without_own_levels(batch: Batch) -> Predictor | None:
    """The predictor in which a level that only one row informs is that row's noise, if any is."""
    model, freed = batch.model, None
    for term in model.terms:
        if not term.axes or term.term.slope:
            continue
        level = model.panel.design.level(term.axes)
        alone = np.bincount(term.level, minlength=len(term.information))[level] == 1
        if not alone.any() or (conditionals := term.conditionals(batch.draws)) is None:
            continue
        mean, sd, drawn = (
            (each.reshape(len(batch), -1)[:, level] * alone)[..., None]
            for each in (*conditionals, term.effect(batch.draws))
        )
        freed = freed or batch.predictor
        sd = sd if freed.sd is None else np.hypot(sd, freed.sd)
        freed = replace(freed, mean=freed.mean - drawn + mean, sd=sd)
    return freed
