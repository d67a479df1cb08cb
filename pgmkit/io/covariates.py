"""Joining covariates that are constant, yearly or given for each period."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io import columns as col
from pgmkit.io.dates import parse_times
from pgmkit.io.files import FilePath
from pgmkit.io.ids import factorize_ids, match_ids
from pgmkit.io.notes import noted
from pgmkit.io.tables import read_table

Pairs = str | Sequence[str] | Mapping[str, str] | None


def join_covariates(
    table: pd.DataFrame,
    covariates: pd.DataFrame | FilePath,
    on: Pairs = None,
    *,
    columns: Pairs = None,
    time: str | None = None,
    year: str | None = None,
    carry: bool = False,
) -> pd.DataFrame:
    """Add columns of `covariates` to every row of `table`. No row is lost or repeated.

    `on` names the id columns: `{"fips": "GEOID"}` where the two tables differ. `columns` chooses
    what to add, and `{"pop": "population"}` renames it. Without `time` the values are constant.
    With it they are matched by period, or by year if `year` names the covariates' column of
    years or `columns="pop"` stands for pop_2020, pop_2021, ... `carry=True` lets a row take the
    latest earlier value.
    """
    source = covariates if isinstance(covariates, pd.DataFrame) else read_table(covariates)
    keys = {col.column_of(table, a): col.column_of(source, b) for a, b in _pairs(on).items()}
    if not (keys or time) or (year and not time):
        raise DataError("Give on= for the ids, and time= for values that change over time.")
    other, wanted = source, _pairs(columns)
    if time and not year and (spread := _by_year(source, list(wanted))) is not None:
        other, year = spread, "_year"
    when = [col.column_of(other, year or time)] if time else []
    wanted = {col.column_of(other, a): b for a, b in wanted.items()} or {
        name: name for name in other if name not in [*keys.values(), *when, "geometry"]
    }
    if clashes := [name for name in wanted.values() if name in table]:
        raise DataError(
            f"Both tables have {listing(map(repr, clashes))}. Choose or rename with columns=."
        )
    ours, theirs = _shared_ids(table, other, keys)
    own_times, their_times = np.zeros_like(ours), np.zeros_like(theirs)
    if time:
        time = col.column_of(table, time)
        own_times, their_times = _shared_times(table[time], other[when[0]], yearly=bool(year))
    span = max(own_times.max(), their_times.max()) + 1
    sought, offered = ours * span + own_times, theirs * span + their_times
    needed = np.isin(theirs, ours)
    advice = "Keep one row for each, or give time= and year= for values that change over time."
    col.check_once(other[needed], offered[needed], [*keys.values(), *when], advice)

    order = np.argsort(offered)
    rows = order[np.searchsorted(offered[order], sought, side="right") - 1]
    exact = offered[rows] == sought
    found = exact | (carry & (theirs[rows] == ours) & (offered[rows] < sought))
    if not found.all():
        lacking = (
            table.loc[~found, [*keys, *([time] if time else [])]].drop_duplicates().astype(str)
        )
        hint = " carry=True uses the latest earlier value." if time and not carry else ""
        raise DataError(
            f"The covariates have no row for {listing(map(' / '.join, lacking.to_numpy()))}. "
            f"Add those rows, or remove them from the table.{hint}"
        )
    result = table.copy()
    for name, new_name in wanted.items():
        result[new_name] = other[name].array.take(rows)
    how = [*keys, *(["year" if year else time] if time else [])]
    notes = [f"Joined {listing(map(repr, wanted.values()))} by {' and '.join(how)}."]
    if not exact.all():
        notes.append(f"{(~exact).sum():,} rows took the latest earlier value.")
    if holes := [f"{n!r} in {k:,} rows" for n in wanted.values() if (k := result[n].isna().sum())]:
        notes.append(f"The joined values are empty for {listing(holes)}.")
    return noted(result, [table, source], *notes)


def _pairs(names: Pairs) -> dict[str, str]:
    if isinstance(names, Mapping):
        return dict(names)
    return {name: name for name in ([names] if isinstance(names, str) else names or [])}


def _by_year(wide: pd.DataFrame, stems: list[str]) -> pd.DataFrame | None:
    """One row for each year, if every stem stands for columns such as pop_2020 and pop_2021."""
    years = []
    for stem in stems:
        pattern = re.compile(rf"{re.escape(stem)}[ _.]?(\d{{4}})", re.IGNORECASE)
        years.append({int(m[1]): name for name in wide if (m := pattern.fullmatch(str(name)))})
    if not stems or not all(years) or any(stem in wide for stem in stems):
        return None
    if any(set(own) != set(years[0]) for own in years):
        raise DataError(f"{listing(stems)} cover different years. Join them one at a time.")
    return pd.concat(
        wide.assign(_year=year, **{s: wide[own[year]] for s, own in zip(stems, years, strict=True)})
        for year in years[0]
    )


def _shared_ids(
    table: pd.DataFrame, other: pd.DataFrame, keys: dict[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Both tables' ids under one numbering."""
    codes = np.zeros(len(table) + len(other), dtype=np.int64)
    for ours, theirs in keys.items():
        known, levels = factorize_ids(other[theirs], theirs)
        own = match_ids(table[ours], levels, ours, "the covariates")
        codes = pd.factorize(codes * len(levels) + np.concatenate([own, known]))[0]
    return codes[: len(table)], codes[len(table) :]


def _shared_times(
    ours: pd.Series, theirs: pd.Series, yearly: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Both tables' times as ranks in one order."""
    sides = []
    for side in ours, theirs:
        if side.isna().any():
            raise DataError(
                f"Column {side.name!r} has no time in rows {listing(side.index[side.isna()])}."
            )
        codes, values = pd.factorize(side)
        if isinstance(ours.dtype, pd.CategoricalDtype) and ours.cat.ordered and not yearly:
            sides.append(
                pd.Index(match_ids(side, ours.cat.categories, str(side.name), "the periods"))
            )
            continue
        times = parse_times(values, str(side.name))[codes]
        sides.append(pd.Index(getattr(times, "year", times)) if yearly else times)
    own, other = sides
    if isinstance(other, pd.PeriodIndex) and isinstance(own, pd.DatetimeIndex):
        own = own.to_period(other.freq)
    both = own.append(other)
    if both.dtype == object:
        raise DataError(
            f"The table's times are like {own[0]}, but the covariates' are like {other[0]}. "
            "For yearly values, give year=."
        )
    ranks = pd.factorize(both, sort=True)[0]
    return ranks[: len(own)], ranks[len(own) :]
