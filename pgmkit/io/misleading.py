"""Times that can be read, but most likely not as they were meant."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError
from pgmkit.io.dates import DAY_AND_MONTH
from pgmkit.io.numbers import are_section_codes

_DATE_CELL = re.compile(r"\d{4}-(\d\d)-(\d\d) 00:00:00")
# What a number is divided by to leave the year, the digits after it, and the most they count to.
_YEAR_AND_PART = [(100, 100, 53), (10, 10, 4), (1, 100, 53)]


def refuse_misleading_times(times: pd.Series, column: str) -> None:
    if isinstance(times.dtype, pd.CategoricalDtype) and times.cat.ordered:
        return
    values = pd.Index(np.asarray(times.dropna().unique()))
    if values.dtype.kind not in "Oif":
        return
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)
    if np.isnan(numbers).any():
        refuse_misleading_dates(values, column)
    elif _are_years_and_parts(numbers) or (
        values.dtype.kind == "O" and are_section_codes(values.map(str))
    ):
        raise DataError(
            f"Column {column!r} joins a year to a week, month or quarter, as in {values[0]}, "
            "which as a number is not evenly spaced. Write 2020-01 for a month, 2020Q1 for a "
            "quarter, 2020-W01 for an ISO week, or use dates."
        )


def refuse_misleading_dates(
    values: Collection[Any], column: str, dayfirst: bool | None = None
) -> None:
    texts = [str(value).strip() for value in values]
    written = [found for text in texts if (found := DAY_AND_MONTH.fullmatch(text))]
    if not written:
        return
    converted = [found for text in texts if (found := _DATE_CELL.fullmatch(text))]
    if _is_half_converted(written, converted):
        raise DataError(
            f"Column {column!r} has dates beside text such as {written[0][0]!r}. A spreadsheet "
            "that expects the other order converts only the days up to 12, and swaps them with "
            "the month. Import the original column again, as text."
        )
    if dayfirst is None and _could_start_with_year(written):
        raise DataError(
            f"Column {column!r}: {written[0][0]!r} could start with the year or with the day. "
            "Write the year with four digits, or give dayfirst=True to read_table."
        )


def _are_years_and_parts(numbers: np.ndarray) -> bool:
    if not len(numbers):
        return False
    for divisor, base, most in _YEAR_AND_PART:
        if numbers.min() < 1800 * divisor or numbers.max() >= 2201 * divisor:
            continue
        digits = (numbers * (base // divisor)).round(6)
        years, parts = np.divmod(digits, base)
        # One part in each year is evenly spaced, as with the mid-years 2020.5 and 2021.5.
        uneven = np.ptp(years) > 0 and np.ptp(parts) > 0
        return bool(uneven and np.isin(parts, np.arange(1, most + 1)).all())
    return False


def _is_half_converted(written: list[re.Match[str]], converted: list[re.Match[str]]) -> bool:
    return (
        any(date[1] != date[2] for date in converted)
        and all(int(date[2]) <= 12 for date in converted)
        and all(max(int(date[1]), int(date[2])) > 12 for date in written)
    )


def _could_start_with_year(written: list[re.Match[str]]) -> bool:
    """As in 21-03-01 to 21-03-28, where the last part changes more often than the first."""
    first, middle, last = ({int(date[part]) for date in written} for part in (1, 2, 3))
    fits = min(first) > 12 and max(first) < 30 and max(middle) <= 12 and max(last) <= 31
    return fits and len(last) > len(first)
