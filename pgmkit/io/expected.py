"""Expected counts, by population or indirectly standardised."""

from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io import columns as col
from pgmkit.io.columns import Names
from pgmkit.io.counts import Interval, parse_counts
from pgmkit.io.covariates import join_covariates
from pgmkit.io.notes import noted
from pgmkit.io.periods import Timeline

EXPECTED_COLUMNS = "expected_columns"  # the attribute that names them


def expected_counts(
    table: pd.DataFrame,
    count: str,
    population: str,
    *,
    strata: Names = None,
    by: Names = None,
    time: str | None = None,
    per_period: bool = False,
    until: Any = None,
    rates: pd.DataFrame | None = None,
    suppressed: Interval | None = None,
    name: str = "expected",
) -> pd.DataFrame:
    """Add each row's population times the rate of all areas together, in its stratum.

    `per_period=True` takes each period's own rate, so that risks are relative to that period.
    `until` is the last time whose counts are used, for a backtest; with `per_period`, later rows
    take the last rate above zero. `rates` gives outside rates instead: the strata and "rate".
    `by` sums the strata into one row for each area and time. `attrs["expected"]` keeps the
    arguments that repeat the calculation on the result, where it can be repeated.
    """
    count, population = col.column_of(table, count), col.column_of(table, population)
    strata, by = col.columns_of(table, strata), col.columns_of(table, by)
    if time is None and (per_period or until is not None):
        raise DataError("per_period= and until= need time=, the column of periods.")
    time = time and col.column_of(table, time)
    people = col.numbers_of(table, population)
    lower, upper = parse_counts(table[count], count, suppressed)
    if (bad := (people == 0) & (lower > 0)).any():
        raise DataError(
            f"Rows {listing(table.index[bad])} have a positive {count!r} but a {population!r} of "
            "0. Correct them, or merge those strata or areas with others."
        )
    if rates is not None:
        if per_period or until is not None or not strata:
            raise DataError("rates= needs strata=, and cannot go with per_period= or until=.")
        joined = join_covariates(table[strata], rates, strata, columns="rate")
        rate, notes = col.numbers_of(joined, "rate"), [f"{name!r} applies the given rates."]
    else:
        rate, basis = _own_rates(
            table, (lower + upper) / 2, people, strata, time, per_period, until
        )
        notes = [f"{name!r} is {population!r} times the rate of {count!r} in all areas{basis}."]
        if (lower < upper).any():
            notes.append("In those rates, a suppressed count is the middle of its interval.")
    result = table.assign(**{name: people * rate})
    result.attrs.pop("expected", None)
    if by:
        keys = [*by, time] if time and time not in by else by
        result, lost = _summed_strata(result, keys, strata, [count, population, name], suppressed)
        notes += [f"Summed the strata within {listing(map(repr, keys))}.", *lost]
    elif rates is None:
        result.attrs["expected"] = {
            "count": count,
            "population": population,
            "strata": strata,
            "time": time,
            "per_period": per_period,
            "suppressed": suppressed,
            "name": name,
        }
    result.attrs[EXPECTED_COLUMNS] = sorted({*table.attrs.get(EXPECTED_COLUMNS, []), name})
    return noted(result, [table], *notes)


def _own_rates(
    table: pd.DataFrame,
    counts: np.ndarray,
    people: np.ndarray,
    strata: list[str],
    time: str | None,
    per_period: bool,
    until: Any,
) -> tuple[np.ndarray, str]:
    """Each row's rate, from the rows that have a count, and those rows in words."""
    stratum, period = col.group_codes(table, strata), np.zeros(len(table), dtype=np.int64)
    basis = f", by {listing(strata)}" if strata else ""
    past = np.ones(len(table), dtype=bool)
    if time and (per_period or until is not None):
        timeline = Timeline.from_values(table[time], time)
        positions = timeline.locate(table[time])
        if per_period:
            period, basis = positions, f"{basis}, in each period"
        if until is not None:
            past, basis = positions <= timeline.position_of(until), f"{basis}, up to {until}"
    used = past & ~np.isnan(counts)
    shape = stratum.max() + 1, period.max() + 1
    cell = stratum * shape[1] + period
    events, exposed = (
        np.bincount(cell[used], values[used], shape[0] * shape[1]).reshape(shape)
        for values in (counts, people)
    )
    known = pd.DataFrame(events / np.where(exposed > 0, exposed, np.nan))
    # A rate of zero carried into a period without counts would make any event there impossible.
    carried = known.where(known > 0).ffill(axis=1).fillna(known.ffill(axis=1))
    rate = np.where(people > 0, known.fillna(carried).to_numpy()[stratum, period], 0.0)
    if (bad := np.isnan(rate)).any():
        raise DataError(
            f"Rows {listing(table.index[bad])} have no rate: no area has a count for their "
            "stratum and period, or for an earlier one. Remove them, or use a longer window."
        )
    return rate, basis


def _summed_strata(
    table: pd.DataFrame,
    keys: list[str],
    strata: list[str],
    sums: list[str],
    suppressed: Interval | None,
) -> tuple[pd.DataFrame, list[str]]:
    advice = "Name the area in by=, the period in time=, and the rest in strata=."
    col.check_once(table, col.group_codes(table, keys + strata), keys + strata, advice)
    groups = col.group_codes(table, keys)
    result, notes = col.collapsed(table.drop(columns=strata), groups, keys + sums)
    for name in sums:
        result[name] = col.summed(table[name], groups, np.ones(len(result), bool), suppressed)
    if empty := int(result[sums[0]].isna().sum()):
        notes.append(f"{empty:,} sums are empty because one of their strata is.")
    sizes = np.bincount(groups)
    if fewer := int((sizes < sizes.max()).sum()):
        notes.append(f"{fewer:,} sums lack some strata, in both the count and the expected count.")
    return result, notes
