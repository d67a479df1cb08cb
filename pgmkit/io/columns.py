"""What the table helpers share: finding columns, grouping rows, and summing uncertain cells."""

import difflib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io.counts import Interval, format_outcome, parse_outcome
from pgmkit.io.ids import factorize_ids

Names = str | Sequence[str] | None


def column_of(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of a column's name, which may differ in case."""
    if not len(table):
        raise DataError(f"The table with the column {name!r} has no rows.")
    if name in table.columns:
        return name
    alike = [own for own in table.columns if str(own).casefold() == str(name).casefold()]
    if len(alike) == 1:
        return alike[0]
    nearest = difflib.get_close_matches(str(name), list(map(str, table.columns)), n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise DataError(f"There is no column {name!r} among {listing(table.columns, 20)}.{hint}")


def columns_of(table: pd.DataFrame, names: Names) -> list[str]:
    """No name, one, or several, as a list of the table's columns."""
    return [column_of(table, name) for name in ([names] if isinstance(names, str) else names or [])]


def group_codes(table: pd.DataFrame, by: Iterable[str]) -> np.ndarray:
    """Each row's group, numbered from 0 in the sorted order of the ids in the columns `by`."""
    codes = np.zeros(len(table), dtype=np.int64)
    for name in by:
        own, levels = factorize_ids(table[name], name)
        codes = pd.factorize(codes * len(levels) + own, sort=True)[0]
    return codes


def first_rows(groups: np.ndarray) -> np.ndarray:
    """The position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def check_once(table: pd.DataFrame, keys: np.ndarray, names: Sequence[str], advice: str) -> None:
    """Refuse rows that share a key."""
    repeated = pd.Index(keys).duplicated()
    if repeated.any():
        rows = table.loc[repeated, list(names)].astype(str)
        culprits = (f"{' / '.join(cells)} (row {row})" for row, *cells in rows.head(5).itertuples())
        raise DataError(
            f"{repeated.sum():,} row(s) repeat an earlier {' and '.join(map(repr, names))}: "
            f"{listing(culprits)}. {advice}"
        )


def numbers_of(table: pd.DataFrame, name: str, complete: bool = True) -> np.ndarray:
    """A column of sizes, such as populations: numbers that are finite and not negative."""
    values = pd.to_numeric(table[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    bad = ~(np.isfinite(values) & (values >= 0)) & (complete | table[name].notna().to_numpy())
    if bad.any():
        culprits = (f"{row} ({cell!r})" for row, cell in table[name][bad].items())
        raise DataError(f"Column {name!r} needs a number of 0 or more in rows {listing(culprits)}.")
    return values


def summed(
    cells: pd.Series, groups: np.ndarray, complete: np.ndarray, suppressed: Interval | None
) -> np.ndarray:
    """Each group's total: an interval if a cell is one, empty if a cell is empty or absent."""
    lower, upper = (
        np.where(complete, np.bincount(groups, bound, len(complete)), np.nan)
        for bound in parse_outcome(cells, str(cells.name), suppressed)
    )
    return format_outcome(lower, upper)


def varies(cells: pd.Series, groups: np.ndarray) -> np.ndarray:
    """Whether each group's cells differ."""
    codes = pd.factorize(cells)[0]
    return np.bincount(groups, codes != codes[first_rows(groups)][groups]) > 0


def collapsed(
    table: pd.DataFrame, groups: np.ndarray, keep: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """One row a group, with the columns in `keep` and those that are constant in every group."""
    lost = [name for name in table if name not in keep and varies(table[name], groups).any()]
    rows = table.drop(columns=lost).iloc[first_rows(groups)].reset_index(drop=True)
    return rows, [f"Left out {listing(map(repr, lost))}, which vary within a sum."] if lost else []
