"""An outcome cell: a number, empty, the word "Suppressed", or an interval such as "1-9"."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io.ids import as_series

Interval = tuple[float, float]

MISSING_WORDS = frozenset(
    {"", ".", "na", "n/a", "#n/a", "nan", "null", "missing", "not available", "not applicable"}
)
_RANGE = re.compile(r"(\d+)\s*(?:-|\u2013|to)\s*(\d+)")
_BELOW = re.compile(r"(<=|\u2264|<)\s*(\d+)")


def parse_outcome(
    series: Any, column: str = "outcome", suppressed: Interval | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each cell can be: equal for a number, NaN for an empty cell.

    "<10" is 0 to 9, unless `suppressed` ends at 9 too and so gives the lower end.
    """
    series = as_series(series)
    suppressed = _checked(suppressed)
    if pd.api.types.is_numeric_dtype(series):
        lower = series.to_numpy(dtype=float, na_value=np.nan, copy=True)
        upper = lower.copy()
    else:
        if suppressed is None and (hidden := is_suppressed(series)).any():
            raise DataError(
                f"Column {column!r} is 'Suppressed' in rows {listing(series.index[hidden])}. "
                "State the interval that the word stands for: suppressed=(1, 9) if the source "
                "shows zeros, or suppressed=(0, 9) if it hides them too."
            )
        codes, cells = pd.factorize(series)
        bounds = np.array([*(_bounds(cell, suppressed) for cell in cells), (np.nan, np.nan)])
        lower, upper = bounds[codes, 0], bounds[codes, 1]
    if (bad := np.isinf(lower) | (lower > upper)).any():
        culprits = (f"{row} ({cell!r})" for row, cell in series[bad].items())
        raise DataError(
            f"Column {column!r} cannot be read in rows {listing(culprits)}. A cell must be a "
            "finite number, empty, 'Suppressed', or an interval such as '1-9' or '<10'."
        )
    return lower, upper


def parse_counts(
    series: pd.Series, column: str, suppressed: Interval | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """As `parse_outcome`, for cells that must be counts."""
    lower, upper = parse_outcome(series, column, suppressed)
    if (bad := (lower < 0) | (lower % 1 > 0)).any():
        raise DataError(
            f"Column {column!r} is negative or fractional in rows {listing(series.index[bad])}. "
            "Correct those counts, or leave them empty."
        )
    return lower, upper


def is_suppressed(series: pd.Series) -> np.ndarray:
    """Which cells hold the word "Suppressed", in any case."""
    codes, cells = pd.factorize(series)
    return np.array([*(_text(cell) == "suppressed" for cell in cells), False])[codes]


def is_censored(text: str) -> bool:
    """Whether a cell's text stands for an interval."""
    return text.casefold() == "suppressed" or bool(_RANGE.fullmatch(text) or _BELOW.fullmatch(text))


def format_outcome(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The cells that `parse_outcome` reads back as these bounds; numbers where all are exact."""
    whole = lower == np.round(lower)
    ranged = lower < upper
    if not ranged.any():
        return lower.astype(np.int64) if whole.all() else lower
    cells = lower.astype(object)
    cells[whole] = lower[whole].astype(np.int64)
    cells[ranged] = [f"{a:.0f}-{b:.0f}" for a, b in zip(lower[ranged], upper[ranged], strict=True)]
    return cells


def _text(cell: Any) -> str:
    return str(cell).strip().casefold()


def _checked(suppressed: Any) -> Interval | None:
    if suppressed is None:
        return None
    try:
        low, high = map(float, suppressed)
        if 0 <= low <= high and low.is_integer() and high.is_integer():
            return low, high
    except (TypeError, ValueError):
        pass
    raise DataError(
        f"suppressed={suppressed!r} must be the least and the most that a hidden count can be, "
        "such as (1, 9)."
    )


def _bounds(cell: Any, suppressed: Interval | None) -> Interval:
    """One cell's bounds; infinite where it cannot be read."""
    text = _text(cell)
    if text in MISSING_WORDS:
        return math.nan, math.nan
    if text == "suppressed" and suppressed:
        return suppressed
    if ends := _RANGE.fullmatch(text):
        return float(ends[1]), float(ends[2])
    if below := _BELOW.fullmatch(text):
        most = float(below[2]) - (below[1] == "<")
        return suppressed if suppressed and suppressed[1] == most else (0.0, most)
    try:
        return float(cell), float(cell)
    except (TypeError, ValueError):
        return math.inf, math.inf
