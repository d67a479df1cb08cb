"""Columns of cells as typed, turned into numbers, dates or text."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io.counts import MISSING_WORDS, is_censored
from pgmkit.io.dates import day_comes_first, looks_like_date, parse_times
from pgmkit.io.layout import text_of, unescaped
from pgmkit.io.misleading import refuse_misleading_dates
from pgmkit.io.notes import log
from pgmkit.io.numbers import are_section_codes, parse_bare, parse_number

_CODE = re.compile(r"0\d+|\d{16,}")
_MONTH = re.compile(r"(0[1-9]|1[0-2])\.((?:19|20)\d\d)")
_YEAR_AND_PART = re.compile(r"(19|20)\d\d\.\d\d?")
_NO_NUMBER = MISSING_WORDS | {"-", "--", "\u2013", "\u2014", "..", "none", "#div/0!", "#value!"}


class _Column:
    """A column's distinct cells, which are all that needs to be read."""

    def __init__(self, cells: pd.Series):
        self.name, self.rows = str(cells.name), cells.index
        self.codes, uniques = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
        self.values = [_tidy(value) for value in uniques]
        self.texts = [v for v in self.values if isinstance(v, str) and v.lower() not in _NO_NUMBER]
        self.words = [t for t in self.texts if parse_number(t, ".") is None and not is_censored(t)]
        self.marks = [] if self.words else ["."]
        if all(parse_number(text, ",") is not None or is_censored(text) for text in self.texts):
            self.marks.append(",")

    def first_row(self, value: Any) -> Any:
        return self.rows[np.argmax(self.codes == self.values.index(value))]

    def expanded(self, values: Any, dtype: Any = None) -> pd.Series:
        return pd.Series(values, dtype=dtype).take(self.codes).set_axis(self.rows)


def typed(
    cells: pd.DataFrame,
    separator: str | None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """The table with each column in its own type, and what is worth telling about that."""
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal={decimal!r} must be '.' or ','.")
    table, marks = _bare_numbers(cells) if separator else ({}, {})
    columns = [_Column(cells[name]) for name in cells if name not in table]
    evidence = {*marks.values()} | {
        column.marks[0] for column in columns if len(column.marks) == 1 and _holds_numbers(column)
    }
    if decimal is None and separator != "," and len(evidence) == 1:
        decimal = evidence.pop()
    notes = []
    for column in columns:
        if column.marks and _holds_numbers(column):
            table[column.name] = _numbers(
                column, _decimal_mark(column, decimal, separator, evidence)
            )
            notes += _number_notes(column)
        elif _are_months(column.texts):
            table[column.name] = _words(column).str.replace(_MONTH, r"\2-\1", regex=True)
        elif (dates := _dates(column, dayfirst)) is not None:
            table[column.name] = dates
        else:
            table[column.name] = _words(column)
            if 0 < len(column.words) < len(column.values) / 2 and _holds_numbers(column):
                strays = (f"{word!r} in row {column.first_row(word)}" for word in column.words[:8])
                notes.append(f"Column {column.name!r} was left as text: it has {listing(strays)}.")
                log.warning(notes[-1])
            elif are_section_codes(column.texts):
                notes.append(f"Column {column.name!r} was left as text: it has both .1 and .10.")
                log.warning(notes[-1])
    return pd.DataFrame({name: table[name] for name in cells}), notes


def _bare_numbers(cells: pd.DataFrame) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The columns that can be read at once, and the decimal mark of those that have one."""
    columns, marks = {}, {}
    for name, column in cells.items():
        codes, uniques = pd.factorize(column.to_numpy(), use_na_sentinel=False)
        texts = uniques.tolist()
        if not any(texts) or _only_look_like_numbers([text for text in texts if text]):
            continue
        if found := parse_bare(texts):
            columns[name] = pd.Series(found[0][codes], cells.index)
            if found[1] and not all(_YEAR_AND_PART.fullmatch(text) for text in texts if text):
                marks[name] = found[1]
    return columns, marks


def _only_look_like_numbers(texts: list[str]) -> bool:
    return _are_months(texts) or are_section_codes(texts)


def _are_months(texts: list[str]) -> bool:
    return bool(texts) and all(map(_MONTH.fullmatch, texts))


def _number_notes(column: _Column) -> list[str]:
    notes = []
    if any(text.endswith("%") for text in column.texts):
        notes.append(f"Percentages in {column.name!r} were read as shares: 12% is 0.12.")
    if signs := [v for v in column.values if isinstance(v, str) and v and v.lower() in _NO_NUMBER]:
        notes.append(f"In {column.name!r}, {listing(map(repr, signs))} was read as empty.")
    return notes


def _tidy(value: Any) -> Any:
    return unescaped(text_of(value).replace("\u00a0", " ")) if isinstance(value, str) else value


def _holds_numbers(column: _Column) -> bool:
    """Codes with leading zeros are not numbers, and nor are a workbook's dates."""
    if any(isinstance(value, datetime.date | datetime.time | bool) for value in column.values):
        return False
    return not (any(map(_CODE.fullmatch, column.texts)) or _only_look_like_numbers(column.texts))


def _decimal_mark(
    column: _Column, decimal: str | None, separator: str | None, evidence: set[str]
) -> str:
    """The mark that alone reads the column, or else the file's, or else its separator's."""
    if len(column.marks) == 1:
        return column.marks[0]
    if decimal:
        return decimal
    unclear = next((t for t in column.texts if parse_number(t, ".") != parse_number(t, ",")), None)
    if unclear is None or (separator == "," and "," not in evidence):
        return "."
    # Decimals that all have three places do not stand beside 987, but thousands do.
    beside_whole = any(len(text) > 1 and text.isdecimal() for text in column.texts)
    if separator != ";" and "," not in unclear and not beside_whole:
        return "."
    raise DataError(
        f"In row {column.first_row(unclear)} of column {column.name!r}, {unclear!r} could be "
        f"{parse_number(unclear, '.')} or {parse_number(unclear, ',')}. "
        "Give decimal='.' or decimal=','."
    )


def _numbers(column: _Column, mark: str) -> pd.Series:
    def read(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.lower() in _NO_NUMBER:
            return np.nan
        number = parse_number(value, mark)
        return value.replace("\u2013", "-").capitalize() if number is None else number

    values = [read(value) for value in column.values]
    return column.expanded(values, object if any(isinstance(v, str) for v in values) else None)


def _dates(column: _Column, dayfirst: bool | None) -> pd.Series | None:
    """Dates whose order is unclear stay text, and are refused only if they are used as times."""
    present = [v for v in column.values if not (isinstance(v, str) and v.lower() in _NO_NUMBER)]
    if not all(isinstance(v, datetime.date) or looks_like_date(v) for v in present):
        return None
    try:
        refuse_misleading_dates(present, column.name, dayfirst)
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
