"""Relative risks, rates and exceedance probabilities."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import expit

from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError
from pgmkit.posterior.batches import Posterior
from pgmkit.posterior.new_rows import NewRows
from pgmkit.posterior.tables import By, Groups, describe, grouping_columns, index_of
from pgmkit.rows.design import Design
from pgmkit.rows.formula import numeric_column, refuse_rows
from pgmkit.specification import OUTCOME, ROW

_INVERSE_LINKS = {"log": np.exp, "logit": expit, "identity": np.asarray}


def risk(posterior: Posterior, probability: float, by: By) -> pd.DataFrame:
    return describe(*_risk_draws(posterior, by), probability)


def exceedance(posterior: Posterior, threshold: float, by: By) -> pd.DataFrame:
    if not isinstance(threshold, Real) or not np.isfinite(threshold):
        raise ModelError(f"The threshold must be a number, not {threshold!r}.")
    if posterior.model.family.link == "logit" and not 0 < threshold < 1:
        raise ModelError(
            f"A binomial's risk is a probability, so give a threshold between 0 and 1, not "
            f"{threshold}."
        )
    draws, index = _risk_draws(posterior, by)
    share = np.where(np.isnan(draws[0]), np.nan, (draws > threshold).mean(axis=0))
    return pd.DataFrame({"probability": share}, index)


def rate(
    posterior: Posterior, per: float, population: str | None, probability: float, by: By
) -> pd.DataFrame:
    model, panel = posterior.model, posterior.model.panel
    if not model.family.is_count:
        raise ModelError(f"A rate needs counts, and the family is {model.family.name}. Use risk().")
    if not isinstance(per, Real) or not 0 < per < np.inf:
        raise ModelError(f"per= must be a positive number, such as 100_000, not {per!r}.")
    column = population or model.spec.trials or "population"
    people = numeric_column(panel.rows, column, "the rate (name another with population=)")
    refuse_rows(panel.rows, people < 0, f"The population {column!r} is negative")
    groups = Groups.of(panel, panel.rows, by)
    totals = groups.total(people)
    scale = per / np.where(totals > 0, totals, np.nan)
    counts = (rows.outcome_mean(eta)[..., 0] for rows, eta in posterior.fitted_rows())
    draws = posterior.stacked((groups.total(each) * scale for each in counts), len(groups))
    return describe(draws, groups.index, probability)


def new_risk_draws(posterior: Posterior, new: NewRows, groups: Groups) -> np.ndarray:
    rng = posterior.rng("new risk")
    etas = (p.in_state(state).draw_eta(rng) for p, _, state in new.predictors(posterior, rng))
    risks = (_averaged(posterior.model, eta, new.design, groups) for eta in etas)
    return posterior.stacked(risks, len(groups))


def _averaged(model: BoundModel, eta: np.ndarray, design: Design, groups: Groups) -> np.ndarray:
    risks = _INVERSE_LINKS[model.family.link](eta[..., 0])  # type: ignore[operator]
    return groups.average(risks, np.exp(design.offset) * design.trials)


def _risk_draws(posterior: Posterior, by: By) -> tuple[np.ndarray, pd.Index]:
    model, panel = posterior.model, posterior.model.panel
    groups = Groups.of(panel, panel.rows, by)
    risks = (_averaged(model, eta, panel.design, groups) for _, eta in posterior.fitted_rows())
    draws, area = posterior.stacked(risks, len(groups)), model.spec.area_column
    outcomes = [OUTCOME] * (len(model.spec.outcomes) > 1)
    if area is None or grouping_columns(panel, by) != [area, *outcomes]:
        return draws, groups.index
    index = index_of([panel.axes[column] for column in (area, *outcomes)])
    every = np.full((len(draws), len(index)), np.nan)
    every[:, index.get_indexer(groups.index)] = draws
    absent = panel.axes[area].labels.delete(np.unique(panel.design.positions[area]))
    if len(absent) and (rows := _stand_ins(model, area, absent)) is not None:
        new = NewRows.of(model, rows)
        theirs = Groups.of(panel, new.rows, by)
        every[:, index.get_indexer(theirs.index)] = new_risk_draws(posterior, new, theirs)
    return every, index


def _stand_ins(model: BoundModel, area: str, absent: pd.Index) -> pd.DataFrame | None:
    """Rows for areas that have none, unless the model needs something that varies by area."""
    spec, panel = model.spec, model.panel
    inputs = [*panel.covariates.columns, *panel.drivers.columns, *panel.design.slopes]
    if area in inputs:
        return None
    keys = [key for key in spec.keys if key not in (area, ROW, OUTCOME)]
    needed = [c for c in dict.fromkeys(spec.axis_columns + inputs) if c not in spec.keys]
    ids = [panel.design.positions[key] for key in keys]
    cells = panel.rows.groupby(ids or np.zeros(len(panel.rows)))
    if needed and (cells[needed].nunique() > 1).any(axis=None):
        return None
    rows = panel.rows[keys + needed].iloc[np.unique(cells.ngroup(), return_index=True)[1]]
    if size := spec.exposure or spec.trials:
        sizes = np.bincount(cells.ngroup(), np.exp(panel.design.offset) * panel.design.trials)
        rows = rows if size in rows else rows.assign(**{size: sizes})
    return pd.concat([rows.assign(**{area: label}) for label in absent], ignore_index=True)
