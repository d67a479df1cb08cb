"""Wide files of running totals, one column a day, turned into counts."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io import columns as col
from pgmkit.io.counts import format_outcome
from pgmkit.io.dates import day_comes_first, looks_like_date, parse_times
from pgmkit.io.files import FilePath
from pgmkit.io.ids import factorize_ids, id_key
from pgmkit.io.misleading import refuse_misleading_dates
from pgmkit.io.notes import noted
from pgmkit.io.periods import Timeline, parse_step
from pgmkit.io.series import whole_periods
from pgmkit.io.tables import read_table

_NOT_AN_AREA = re.compile(
    r"\b(unallocated|unassigned|cruise ship)\b|^out of\b|^unknown$|^totals?$", re.IGNORECASE
)
_LONGEST_DIP = 3  # columns
_MOST_WITHDRAWN = 10  # a total that goes from more than this to 0 has stopped being reported
_RULES = {
    "backward": "earlier totals were lowered to the later, corrected one",
    "forward": "each total was held until the count passed it again",
    "missing": "those periods were left empty",
}


def read_cumulative(
    source: FilePath | pd.DataFrame,
    id: str,
    *,
    name: str = "count",
    id_name: str | None = None,
    period: Any = None,
    start: Any = None,
    revisions: Literal["backward", "forward", "missing"] = "backward",
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """New counts by area and date, from one row an area and one column of totals a day.

    The columns are `id` (or `id_name`), "date" and `name`. With `period`, such as "14 days",
    each row is a whole period, named by its first day. Where a total falls, `revisions` decides:
    "backward" lowers the earlier totals, "forward" holds the higher one and so uses nothing from
    the future, and "missing" leaves the period empty. `attrs["totals"]` accounts for every count.
    """
    if revisions not in _RULES:
        raise DataError(f"revisions={revisions!r} must be one of {listing(map(repr, _RULES))}.")
    wide = source if isinstance(source, pd.DataFrame) else read_table(source)
    id = col.column_of(wide, id)
    days, timeline, positions = _date_columns(wide, dayfirst)
    totals = np.full((len(wide), len(timeline)), np.nan)
    totals[:, positions] = np.column_stack([col.numbers_of(wide, day, False) for day in days])
    aside = _unallocated(wide.drop(columns=days), id)
    codes, areas = factorize_ids(wide[id][~aside], id)
    col.check_once(wide[~aside], codes, [id], "Each area must have one row.")
    reported = totals[~aside][np.argsort(codes)]

    spans = _spans(timeline, period, start, from_zero=not (reported[:, 0] > 0).any())
    lapses = _lapses(reported) & (revisions == "backward")
    held = pd.DataFrame(reported).mask(lapses).ffill(axis=1, limit_area="inside")
    reported = np.where(lapses, held, reported)
    corrected = np.pad(_corrected(reported, revisions), ((0, 0), (1, 0)))
    counts = corrected[:, spans[:, 1] + 1] - corrected[:, spans[:, 0]]
    counts[counts < 0] = np.nan

    table = pd.DataFrame(
        {
            id_name or id: areas.repeat(len(spans)),
            "date": np.tile(timeline.labels[spans[:, 0]], len(areas)),
            name: format_outcome(counts.ravel(), counts.ravel()),
        }
    )
    table.attrs["totals"] = account = _account(totals, aside, corrected, spans, counts)
    notes = [
        f"Turned running totals into {name} for {len(areas):,} areas and {len(spans):,} dates."
    ]
    if aside.any():
        labels = wide.drop(columns=days)[aside].iloc[:, :2].map(str).agg(" ".join, axis=1)
        notes.append(f"Set aside rows that are not an area: {listing(map(repr, labels))}.")
    if lapses.any():
        notes.append(
            f"{lapses.sum():,} total(s) of {listing(areas[lapses.any(axis=1)])} drop to 0, or "
            "briefly by over half, and were taken as not reported."
        )
    changes = pd.DataFrame(reported).ffill(axis=1).diff(axis=1).to_numpy()
    if falls := int((changes < 0).sum()):
        area, day = np.unravel_index(np.nanargmin(changes), changes.shape)
        notes.append(
            f"A total fell {falls:,} time(s), at most by {-changes[area, day]:,.10g} "
            f"({areas[area]}, {timeline.labels[day].date()}); {_RULES[revisions]}."
        )
    if empty := int(np.isnan(counts).sum()):
        notes.append(f"{empty:,} counts are empty.")
    parts = ", ".join(f"{n:,.10g} {part}" for part, n in list(account.items())[1:] if n)
    notes.append(f"Of the file's {account['file']:,.10g} {name}: {parts or 'none'}.")
    return noted(table, [wide], *notes)


def _date_columns(
    wide: pd.DataFrame, dayfirst: bool | None
) -> tuple[list[str], Timeline, np.ndarray]:
    days = [name for name in wide if looks_like_date(name)]
    if len(days) < 2:
        raise DataError(
            f"A cumulative file needs a column for each date, but has {listing(wide.columns)}."
        )
    refuse_misleading_dates(days, "the header", dayfirst)
    order = day_comes_first(days, "the header", dayfirst)
    dates = pd.Series(parse_times(pd.Index(days), "the header", order))
    if dates.duplicated().any():
        raise DataError(f"Two columns are for {dates[dates.duplicated()].iloc[0].date()}.")
    timeline = Timeline.from_values(dates, "the header")
    return days, timeline, timeline.locate(dates)


def _spans(timeline: Timeline, period: Any, start: Any, from_zero: bool) -> np.ndarray:
    """Each period's first and last column. Counts in the very first column have no known date."""
    earliest = 0 if from_zero else 1
    if period is None:
        steps = np.arange(0 if start is None else timeline.position_of(start), len(timeline))
        spans = np.column_stack([steps, steps])
    elif start is None and parse_step(period)[0] == "date":
        spans = whole_periods(timeline, period, timeline.labels[earliest])
    else:
        spans = whole_periods(timeline, period, start)
    spans = spans[spans[:, 0] >= earliest]
    if not len(spans):
        raise DataError("The dates do not cover one whole period after the first total.")
    return spans


def _unallocated(labels: pd.DataFrame, id: str) -> np.ndarray:
    """Rows with no id, or with a name that says that they are not a place."""
    named = labels.map(lambda cell: isinstance(cell, str) and bool(_NOT_AN_AREA.search(cell)))
    # A code of 0 marks the remainder too, unless the areas are simply numbered from 0.
    keys = labels[id].map(id_key)
    zero = (keys == "0") & (not (keys == "1").any())
    return (named.any(axis=1) | labels[id].isna() | zero).to_numpy()


def _lapses(totals: np.ndarray) -> np.ndarray:
    """Totals that are a slip in reporting. As corrections they would erase all that came before."""
    # A total that stood for one column only may itself be the slip.
    confirmed = np.minimum(totals, np.pad(totals, ((0, 0), (1, 0)))[:, :-1])
    before = np.fmax.accumulate(confirmed, axis=1)
    soon = np.full_like(totals, np.nan)
    for ahead in range(1, _LONGEST_DIP + 1):
        soon[:, :-ahead] = np.fmax(soon[:, :-ahead], totals[:, ahead:])
    return ((totals < before / 2) & (soon >= before)) | ((totals == 0) & (before > _MOST_WITHDRAWN))


def _corrected(totals: np.ndarray, revisions: str) -> np.ndarray:
    if revisions == "backward":
        rising = np.fmin.accumulate(totals[:, ::-1], axis=1)[:, ::-1]
    else:
        rising = np.fmax.accumulate(totals, axis=1) if revisions == "forward" else totals
    return np.where(np.isnan(totals), np.nan, rising)


def _account(
    totals: np.ndarray,
    aside: np.ndarray,
    corrected: np.ndarray,
    spans: np.ndarray,
    counts: np.ndarray,
) -> dict[str, float]:
    """The file's last totals, and the parts that add up to them."""
    last = pd.DataFrame(totals).ffill(axis=1).iloc[:, -1].fillna(0).to_numpy()
    running = pd.DataFrame(corrected).ffill(axis=1).sum().to_numpy()
    before, through = running[spans[0, 0]], running[spans[-1, 1] + 1]
    parts = {
        "file": last.sum(),
        "in the table": np.nansum(counts),
        "unallocated": last[aside].sum(),
        "before the first period": before,
        "after the last period": running[-1] - through,
        "in empty cells": through - before - np.nansum(counts),
        "withdrawn but kept": last[~aside].sum() - running[-1],
    }
    return {part: float(count) for part, count in parts.items()}
