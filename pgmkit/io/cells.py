"""Columns of cells as typed, turned into numbers, dates or text."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io.counts import MISSING_WORDS, is_censored
from pgmkit.io.dates import day_comes_first, looks_like_date, parse_times
from pgmkit.io.layout import text_of

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_GROUPS = " \u00a0\u202f\u2009'\u2019"
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPS}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?|[-+]?[Ii]nf"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(mark, ".", other + _GROUPS) for mark, other in (".,", ",.")}
_DECORATION = re.compile(r"[$\u20ac\u00a3]\s*|\s*[%$\u20ac\u00a3]$")
_CODE = re.compile(r"0\d+|\d{16,}")
_NO_NUMBER = MISSING_WORDS | {"-", "--", "\u2013", "\u2014", "..", "none", "#div/0!", "#value!"}


class _Column:
    """A column's distinct cells, which are all that needs to be read."""

    def __init__(self, cells: pd.Series):
        self.name, self.rows = str(cells.name), cells.index
        self.codes, uniques = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
        self.values = [_tidy(value) for value in uniques]
        self.texts = [v for v in self.values if isinstance(v, str) and v.lower() not in _NO_NUMBER]
        self.numbers = {".": {t: x for t in self.texts if (x := _number(t, ".")) is not None}}
        self.numbers[","] = self.numbers["."]
        if any("," in text or "." in text for text in self.texts):
            plain = all(text in self.numbers["."] and "," not in text for text in self.texts)
            if plain and any(_number(text, ",") is None for text in self.texts):
                self.numbers[","] = {}
            else:
                self.numbers[","] = {t: x for t in self.texts if (x := _number(t, ",")) is not None}
        words = [text for text in self.texts if text not in self.numbers["."]]
        words = [text for text in words if not is_censored(text)]
        comma = all(text in self.numbers[","] or is_censored(text) for text in self.texts)
        self.marks = {".": not words, ",": comma}
        self.words = words

    def decisive_mark(self) -> str | None:
        """The decimal mark, if only one of the two reads the whole column."""
        fits = [mark for mark, fit in self.marks.items() if fit]
        return fits[0] if len(fits) == 1 else None

    def first_row(self, value: Any) -> Any:
        return self.rows[np.argmax(self.codes == self.values.index(value))]

    def expanded(self, values: Any, dtype: Any = None) -> pd.Series:
        return pd.Series(values, dtype=dtype).take(self.codes).reset_index(drop=True)


def typed(
    cells: pd.DataFrame, separator: str | None, decimal: str | None, dayfirst: bool | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table with each column in its own type, and what is worth telling about that."""
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal={decimal!r} must be '.' or ','.")
    columns = [_Column(cells[name]) for name in cells]
    evidence = {mark for column in columns if (mark := column.decisive_mark())}
    usual = decimal or (evidence.pop() if len(evidence) == 1 else None)
    table, notes = {}, []
    for column in columns:
        if any(column.marks.values()) and _holds_numbers(column):
            table[column.name] = _numbers(column, _decimal_mark(column, usual, separator))
            if any(text.endswith("%") for text in column.texts):
                notes.append(f"Percentages in {column.name!r} were read as shares: 12% is 0.12.")
        elif (dates := _dates(column, dayfirst)) is not None:
            table[column.name] = dates
        else:
            table[column.name] = _words(column)
            if 0 < len(column.words) < len(column.values) / 2 and _holds_numbers(column):
                strays = (f"{word!r} in row {column.first_row(word)}" for word in column.words[:8])
                notes.append(f"Column {column.name!r} was left as text: it has {listing(strays)}.")
    return pd.DataFrame(table), notes


def _tidy(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = text_of(value).replace("\u00a0", " ")
    escaped = text.startswith("'") and (text[1:].startswith(FORMULA_STARTS) or text[1:].isdecimal())
    return text[1:] if escaped else text


def _number(text: str, mark: str) -> int | float | None:
    if text.isascii() and text.isdecimal() and len(text) < 19:
        return int(text)
    bare = _DECORATION.sub("", text).replace("\u2212", "-")
    if not _NUMBER[mark].fullmatch(bare):
        return None
    plain = bare.translate(_PLAIN[mark])
    if text.endswith("%"):
        return float(plain) / 100 if "e" in plain.lower() or "f" in plain else float(f"{plain}e-2")
    return int(plain) if plain.lstrip("+-").isdecimal() and len(plain) < 19 else float(plain)


def _holds_numbers(column: _Column) -> bool:
    """Codes with leading zeros are not numbers, and nor are a workbook's dates."""
    if any(isinstance(value, datetime.date | datetime.time | bool) for value in column.values):
        return False
    return not any(_CODE.fullmatch(text) for text in column.texts)


def _decimal_mark(column: _Column, usual: str | None, separator: str | None) -> str:
    if mark := column.decisive_mark() or usual:
        return mark
    point, comma = column.numbers["."], column.numbers[","]
    unclear = next((text for text in point if point[text] != comma[text]), None)
    if unclear is None or separator == "," or (separator != ";" and "," not in unclear):
        return "."
    raise DataError(
        f"In row {column.first_row(unclear)} of column {column.name!r}, {unclear!r} could be "
        f"{point[unclear]} or {comma[unclear]}. Give decimal='.' or decimal=','."
    )


def _numbers(column: _Column, mark: str) -> pd.Series:
    def read(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.lower() in _NO_NUMBER:
            return np.nan
        return column.numbers[mark].get(value, value.replace("\u2013", "-").capitalize())

    values = [read(value) for value in column.values]
    return column.expanded(values, object if any(isinstance(v, str) for v in values) else None)


def _dates(column: _Column, dayfirst: bool | None) -> pd.Series | None:
    """Dates whose order is unclear stay text, and are refused only if they are used as times."""
    present = [v for v in column.values if not (isinstance(v, str) and v.lower() in _NO_NUMBER)]
    if not all(isinstance(v, datetime.date) or looks_like_date(v) for v in present):
        return None
    try:
        order = day_comes_first(present, column.name, dayfirst)
        dates = parse_times(pd.Index(present, dtype=object), column.name, order)
    except DataError:
        return None
    by_value = dict(zip(present, dates, strict=True))
    return column.expanded([by_value.get(value) for value in column.values], "datetime64[us]")


def _words(column: _Column) -> pd.Series:
    texts = [str(value) for value in column.values]
    if {text.lower() for text in texts} <= {"true", "false"}:
        return column.expanded([text.lower() == "true" for text in texts])
    # Among two-letter codes, NA is Namibia or North America.
    codes = all(len(text) == 2 and text.isupper() for text in texts if text)
    absent = {""} if codes else {"", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan"}
    return column.expanded([np.nan if text in absent else text for text in texts])
