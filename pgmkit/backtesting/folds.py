"""Cutting a table at an origin, so that it holds only what was known then."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, ModelError, listing
from pgmkit.io.expected import expected_counts
from pgmkit.model import Model
from pgmkit.rows.formula import refuse_rows
from pgmkit.specification import OUTCOME, ROW


@dataclass(frozen=True, eq=False)
class Fold:
    """`future` keeps its outcomes, for scoring. `notes` say what was hidden from the forecast."""

    past: pd.DataFrame
    future: pd.DataFrame
    notes: list[str]


def time_column(model: Model) -> str:
    if (time := model.spec.time_column) is None or time == ROW:
        raise ModelError("A backtest needs periods. Give pk.Model time=, the column of periods.")
    return time


def origin_labels(model: Model, origins: int | Iterable[Any], horizon: int) -> list[Any]:
    """A number means that many origins, `horizon` apart, the last forecast ending with the data."""
    bound, time = model.bound, time_column(model)
    axis, seen = bound.panel.axes[time], bound.panel.design.positions[time][bound.used]
    if not isinstance(horizon, Integral) or horizon < 1:
        raise ModelError(f"horizon= must be a whole number of at least 1, not {horizon!r}.")
    if isinstance(origins, Integral):
        at = seen.max() - horizon * np.arange(min(int(origins), len(axis)), 0, -1)
    else:
        listed = origins if pd.api.types.is_list_like(origins) else [origins]
        at = np.unique(axis.locate(pd.Series(list(listed))))  # type: ignore[arg-type]
    if not len(at) or at.min() <= seen.min() or at.max() >= seen.max():
        raise ModelError(
            f"origins={origins!r} does not fit in {time!r}, whose outcomes run from "
            f"{axis.labels[seen.min()]} to {axis.labels[seen.max()]}. Each origin needs a period "
            "before it and one after it. Give a list of periods, or a number of origins."
        )
    return axis.labels[at].tolist()


def input_columns(model: Model) -> list[str]:
    """What a forecast reads from a future row, apart from its ids and trials."""
    spec, panel = model.spec, model.bound.panel
    columns = [*panel.covariates.columns, *panel.drivers.columns, *panel.design.slopes]
    columns += [*spec.axis_columns, *([spec.exposure] if spec.exposure else [])]
    given = (*spec.keys, *spec.times, spec.trials)
    return [column for column in dict.fromkeys(columns) if column not in given]


def fold_at(model: Model, origin: Any, horizon: int, known: Mapping[str, float]) -> Fold:
    """Each input is held at its value `known[column]` periods after the origin."""
    table, time, axes = model.data, time_column(model), model.bound.panel.axes
    ahead = axes[time].locate(table[time]) - axes[time].locate(pd.Series([origin]))[0]
    table, ahead = table[ahead <= horizon].copy(), ahead[ahead <= horizon]
    series, columns, notes = _series(model, table, ahead), input_columns(model), []
    recipe = model.data.attrs.get("expected")
    if recipe and recipe["name"] in columns and recipe["name"] not in known:
        until = {"time": recipe.get("time") or time, "until": origin}
        table[recipe["name"]] = expected_counts(table, **recipe | until)[recipe["name"]]
        columns.remove(recipe["name"])
        notes.append(f"{recipe['name']!r} is worked out again from the counts up to each origin.")
    for column in columns:
        reach = known.get(column, 0)
        # An exposure of zero, carried on, would make any later event impossible.
        usable = table[column].astype(float) > 0 if column == model.spec.exposure else True
        source = _latest(series, ahead, (ahead <= reach) & np.asarray(usable))
        source = np.where(source < 0, _latest(series, ahead, ahead <= reach), source)
        rows = np.where((ahead > reach) & (source >= 0), source, np.arange(len(table)))
        if not (held := table[column].iloc[rows].set_axis(table.index)).equals(table[column]):
            when = f"{reach:g} after each origin" if reach else "each origin"
            notes.append(f"{column!r} is held at its value as of {when}.")
            table[column] = held
    has_past = np.isin(series, series[ahead <= 0])
    if not has_past.all():
        notes.append("A series is left out of the forecasts from origins before its first row.")
    if not (has_past & (ahead > 0)).any():
        raise DataError(f"There are no rows in the {horizon} periods after the origin {origin}.")
    return Fold(table[ahead <= 0], table[has_past & (ahead > 0)], notes)


def known_periods(known: Any, models: Iterable[Model]) -> dict[str, float]:
    """By column, how many periods ahead its values are known."""
    names = [known] if isinstance(known, str) else known
    periods = dict(known) if isinstance(known, Mapping) else dict.fromkeys(names, np.inf)
    inputs = {column for model in models for column in input_columns(model)}
    if unknown := set(periods) - inputs:
        raise ModelError(
            f"known= has {listing(map(repr, unknown))}, but the forecasts read only "
            f"{listing(map(repr, sorted(inputs)), 30) or 'the ids'}."
        )
    if not all((isinstance(n, Integral) and int(n) >= 0) or n == np.inf for n in periods.values()):
        raise ModelError(f"known= gives each column a whole number of periods, not {known!r}.")
    return periods


def _series(model: Model, table: pd.DataFrame, period: np.ndarray) -> np.ndarray:
    keys = [key for key in model.spec.keys if key not in (model.spec.time_column, OUTCOME)]
    positions = [0 * period, *(model.bound.panel.axes[key].locate(table[key]) for key in keys)]
    series = np.unique(positions, axis=1, return_inverse=True)[1].ravel()
    repeated = pd.DataFrame({"series": series, "period": period}).duplicated().to_numpy()
    remedy = "Give pk.Model area= or strata=, so that a backtest can tell the series apart."
    refuse_rows(table, repeated, "A series has the same period again", remedy)
    return series


def _latest(series: np.ndarray, period: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """For each row, the last usable row of its series, or -1."""
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(period[rows])]
    last = pd.Series(rows).groupby(series[rows]).last()
    return last.reindex(series, fill_value=-1).to_numpy()
