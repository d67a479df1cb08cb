"""Helpers along time: summing into longer periods, and lagging."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io import columns as col
from pgmkit.io.columns import Names
from pgmkit.io.counts import Interval, parse_outcome
from pgmkit.io.dates import parse_times
from pgmkit.io.expected import EXPECTED_COLUMNS
from pgmkit.io.notes import noted
from pgmkit.io.periods import Timeline, parse_step

_STRATA = "Remove the repeats, or name every column that tells the rows apart in by=."


def whole_periods(timeline: Timeline, period: Any, start: Any = None) -> np.ndarray:
    """Each whole period's first and last position on the timeline, with shape (periods, 2).

    Months, quarters and years follow the calendar; other periods begin at the first time.
    """
    first = 0 if start is None else timeline.position_of(start)
    # One step beyond each end shows whether the outer periods are whole.
    steps = np.arange(-1, len(timeline) + 1)
    labels = timeline.labels_at(steps) if timeline.kind != "category" else pd.Index(steps)
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        bins = _calendar_bins(labels, period, timeline, None if start is None else first)
    elif isinstance(period, int | np.integer) and period > 0:
        bins = (steps - first) // period
    else:
        raise DataError(f"Column {timeline.column!r} has no dates, so period= must be a count.")
    starts = np.flatnonzero(np.diff(bins))
    spans = np.column_stack([starts[:-1], starts[1:] - 1])
    spans = spans[spans[:, 0] >= first]
    if not len(spans):
        raise DataError(f"Column {timeline.column!r} does not cover one whole period of {period}.")
    return spans


def _calendar_bins(
    dates: pd.DatetimeIndex, period: Any, timeline: Timeline, first: int | None
) -> np.ndarray:
    kind, size = parse_step(period)
    origin = timeline.labels_at(np.array([first or 0]))
    origin = origin.to_timestamp() if isinstance(origin, pd.PeriodIndex) else origin
    unit = "datetime64[M]" if kind == "month" else "datetime64[us]"
    ticks, zero = (times.to_numpy().astype(unit).astype(np.int64) for times in (dates, origin))
    within_days = (np.diff(dates) <= np.timedelta64(1, "D")).all()
    fits = size % np.diff(ticks).clip(1) == 0
    if kind == "month":
        fits &= within_days or bool(np.diff(ticks).all() and dates.day.nunique() <= 4)
    if not fits.all():
        raise DataError(
            f"The steps of column {timeline.column!r} do not add up to periods of {period}: "
            "one would have to be split. Choose a whole number of steps."
        )
    return (ticks - (0 if kind == "month" and first is None else zero)) // size


def sum_periods(
    table: pd.DataFrame,
    counts: Names,
    *,
    time: str,
    period: Any,
    by: Names = None,
    start: Any = None,
    absent: Literal["missing", "zero"] = "missing",
    suppressed: Interval | None = None,
) -> pd.DataFrame:
    """Sum rows into longer periods, such as "week", "14 days" or "month", named by their start.

    `by` names the area and any strata. A period with an empty cell or an absent row is empty,
    unless `absent="zero"` says that the file lists only the days with events. Part-periods at
    either end are set aside. Expected counts are summed too.
    """
    if absent not in ("missing", "zero"):
        raise DataError(f"absent={absent!r} must be 'missing' or 'zero'.")
    time, counts, by = col.column_of(table, time), *(col.columns_of(table, n) for n in (counts, by))
    step = _finest_step(table[time], period) if absent == "zero" else None
    timeline = Timeline.from_values(table[time], time, step=step)
    expected = _expected_columns(table, counts, absent)
    positions, series = timeline.locate(table[time]), col.group_codes(table, by)
    col.check_once(table, series * len(timeline) + positions, [*by, time], _STRATA)
    spans = whole_periods(timeline, period, start)
    inside = (positions >= spans[0, 0]) & (positions <= spans[-1, 1])
    cells = series * len(spans) + np.searchsorted(spans[:, 1], positions)
    rows = table[inside]
    groups, found = pd.factorize(cells[inside], sort=True)
    result, notes = col.collapsed(rows, groups, [*by, time, *counts, *expected])
    lengths = spans[:, 1] - spans[:, 0] + 1
    complete = (np.bincount(groups) == lengths[found % len(spans)]) | (absent == "zero")
    for name in counts:
        result[name] = col.summed(rows[name], groups, complete, suppressed)
        notes += _losses(table[name], inside, result[name].isna().to_numpy(), groups, suppressed)
    for name in expected:
        # An absent row empties the count, but its period is still expected to have events.
        means = np.bincount(groups, col.numbers_of(rows, name, False)) / np.bincount(groups)
        result[name] = means * lengths[found % len(spans)]
    if absent == "zero":
        result, found = _with_zeros(result, found, table, series, by, counts, len(spans))
        notes.append("Absent rows were counted as zero, as asked.")
    result[time] = timeline.labels[spans[found % len(spans), 0]]
    first, last = timeline.labels[[spans[0, 0], spans[-1, 1]]].astype(str)
    return noted(
        result,
        [table],
        f"Summed {listing(map(repr, counts + expected))} into {len(spans):,} periods of "
        f"{period}, from {first} to {last}.",
        *notes,
    )


def _expected_columns(table: pd.DataFrame, counts: list[str], absent: str) -> list[str]:
    """Expected counts are for a row's own period, so they must be summed with the counts."""
    made = table.attrs.get(EXPECTED_COLUMNS, [])
    names = [n for n in table if (n in made or str(n).lower() == "expected") and n not in counts]
    if names and absent == "zero":
        raise DataError(
            f"Column {names[0]!r} has no expected counts for the absent rows. Leave it out, and "
            "use expected_counts after sum_periods."
        )
    return names


def _finest_step(times: pd.Series, period: Any) -> Any:
    """The step of a file that lists only times with events, which may be evenly spaced by luck."""
    distinct = parse_times(pd.Index(times.dropna().unique()), str(times.name)).unique()

    def common(ticks: np.ndarray, size: int, days: int = 1) -> int:
        step = int(np.gcd.reduce(ticks - ticks.min()))
        return math.gcd(step, size) if step and _is_no_luck(step * days, len(ticks)) else 0

    if isinstance(distinct, pd.PeriodIndex):
        return common(distinct.asi8, 0) or 1
    if not isinstance(distinct, pd.DatetimeIndex):
        return common(distinct.to_numpy(), 0) or 1 if distinct.dtype.kind == "i" else None
    kind, size = parse_step(period)
    days, months = (distinct.to_numpy().astype(f"M8[{unit}]").astype(np.int64) for unit in "DM")
    if kind == "date":
        return common(days, size // parse_step("day")[1]) or 1
    monthly = distinct.is_month_end.all() or distinct.day.nunique() == 1
    return f"{n} months" if monthly and (n := common(months, size, 30)) else 1


def _is_no_luck(step: int, n_times: int) -> bool:
    """Chance alone would put that many times on so coarse a grid less than once in a hundred."""
    return (n_times - 1) * math.log10(step) > 2


def _losses(
    cells: pd.Series,
    inside: np.ndarray,
    empty: np.ndarray,
    groups: np.ndarray,
    suppressed: Interval | None,
) -> list[str]:
    least = np.nan_to_num(parse_outcome(cells, str(cells.name), suppressed)[0])
    notes = []
    if not inside.all():
        notes.append(
            f"Set aside {(~inside).sum():,} rows outside the whole periods, with "
            f"{least[~inside].sum():,.10g} {cells.name}."
        )
    if empty.any():
        notes.append(
            f"{empty.sum():,} sums are empty because a cell is empty or a row is absent; their "
            f"other rows had {least[inside][empty[groups]].sum():,.10g} {cells.name}."
        )
    return notes


def _with_zeros(
    sums: pd.DataFrame,
    found: np.ndarray,
    table: pd.DataFrame,
    series: np.ndarray,
    by: list[str],
    counts: list[str],
    n_periods: int,
) -> tuple[pd.DataFrame, np.ndarray]:
    """The sums with a row of zeros for each series and period that had no row at all."""
    constants = col.collapsed(table[sums.columns], series, [*by, *counts])[0]
    everything = np.arange(len(constants) * n_periods)
    added = np.setdiff1d(everything, found)
    zeros = constants.iloc[added // n_periods].set_axis(added)
    zeros[counts] = 0
    return pd.concat([sums.set_axis(found), zeros]).sort_index(ignore_index=True), everything


def lag(
    table: pd.DataFrame,
    columns: Names,
    periods: int = 1,
    *,
    time: str,
    by: Names = None,
    fill: float | None = None,
    drop: bool = False,
) -> pd.DataFrame:
    """Add `x_lag1`: the value of `x` one period earlier in the same series, across gaps too.

    Where there is no earlier row the value is empty, or `fill`; `drop=True` removes those rows.
    """
    if not isinstance(periods, int | np.integer) or periods < 1:
        raise DataError(f"periods={periods!r} must be a whole number of 1 or more.")
    time, by = col.column_of(table, time), col.columns_of(table, by)
    timeline = Timeline.from_values(table[time], time)
    positions = timeline.locate(table[time])
    keys = col.group_codes(table, by) * len(timeline) + positions
    col.check_once(table, keys, [*by, time], _STRATA)
    earlier = np.where(positions >= periods, pd.Index(keys).get_indexer(keys - periods), -1)
    result, known = table.copy(), earlier >= 0
    names = {name: f"{name}_lag{periods}" for name in col.columns_of(table, columns)}
    for name, lagged in names.items():
        values = table[name].iloc[earlier].set_axis(table.index)
        result[lagged] = values.where(known) if fill is None else values.where(known, fill)
    fate = "were removed" if drop else "are empty there" if fill is None else f"got {fill}"
    return noted(
        result[known] if drop else result,
        [table],
        f"Added {listing(map(repr, names.values()))}; {(~known).sum():,} rows with no row "
        f"{periods} period(s) earlier {fate}.",
    )
