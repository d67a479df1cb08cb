"""A file as a grid of cells, whatever its separator or kind of workbook."""

import csv
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pgmkit.errors import DataError, LimitError, PgmkitError, listing

MAX_BYTES = 250_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'\A"?sep=(.)"?(?=[\r\n])')

FilePath = str | os.PathLike[str]


class Grid(NamedTuple):
    """Rows of cells as they stand in the file. A workbook has no separator."""

    rows: list[tuple[Any, ...]]
    separator: str | None


@contextmanager
def reading(path: FilePath) -> Iterator[Path]:
    """Yield the path of a file that exists, and put its name on whatever goes wrong."""
    file = Path(path).expanduser()
    if not file.exists():
        raise DataError(f"There is no file {file} (the working folder is {Path.cwd()}).")
    try:
        yield file
    except PgmkitError as error:
        if str(error).startswith(f"{file}: "):
            raise
        raise type(error)(f"{file}: {error}") from error.__cause__
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{file}: It cannot be read ({error}).") from error


def is_parquet(file: Path) -> bool:
    return file.suffix.lower() in (".parquet", ".pq")


def read_text(file: Path, encoding: str | None = None) -> str:
    """The text of a plain or gzipped file in UTF-8, UTF-16 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    _check_bytes(file.stat().st_size)
    with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    _check_bytes(len(data))
    if not data:
        raise DataError("It is empty.")
    chosen = [encoding] if encoding else []
    decoded = UnicodeDammit(data, chosen, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or "\0" in text:
        raise DataError("It holds bytes that are not text. Save it as UTF-8, or give encoding=.")
    return text


def read_grid(
    file: Path, sheet: str | int | None = None, sep: str | None = None, encoding: str | None = None
) -> Grid:
    """Every row of a text file or of one sheet. Row i is the spreadsheet's row i + 1."""
    # Many sites name their tab-separated text ".xls".
    if file.suffix.lower() in WORKBOOKS and not _is_text(file):
        return Grid(_sheet_rows(file, sheet), None)
    text = read_text(file, encoding)
    if declared := _SEPARATOR_LINE.match(text):
        text, sep = text[declared.end() :], sep or declared[1]
    sep = sep or _separator(text[:2_000_000])
    if len(sep) != 1:
        raise DataError(f"sep={sep!r} must be one character.")
    rows = []
    try:
        # Interning keeps one copy of each id and date, which is most of a long panel.
        for row in _split(text, sep, strict=True):
            rows.append(tuple(map(sys.intern, row)))
    except csv.Error as error:
        raise DataError(
            f"Row {len(rows) + 1} has a quotation mark that is stray or never closed ({error})."
        ) from error
    return Grid(rows, sep)


def _is_text(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.suffix.lower() == ".xls" and b"\0" not in stream.read(512)


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"It holds over {MAX_BYTES // 10**6} MB. Save it as Parquet, or split it.")


def _split(text: str, sep: str, strict: bool = False) -> Iterator[list[str]]:
    # Spaces that pad a closing quotation mark are harmless, but csv's strict mode refuses them.
    if strict and sep != " " and '" ' in text:
        text = re.sub(rf'(?<!")" +(?={re.escape(sep)}|\r|$)', '"', text, flags=re.MULTILINE)
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str:
    """The separator that cuts the most rows into the same number of cells."""

    def agreement(sep: str) -> int:
        try:
            widths = Counter(len(row) for row in islice(_split(text, sep), 200) if len(row) > 1)
        except csv.Error:
            return 0
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    lines = text[:100_000].strip().splitlines()[:200]
    spaced = not agreement(best) and len({len(line.split()) for line in lines if line}) == 1
    return best if agreement(best) else " " if spaced and " " in "".join(lines) else ","


def _sheet_rows(file: Path, sheet: str | int | None) -> list[tuple[Any, ...]]:
    from python_calamine import CalamineError

    _check_bytes(file.stat().st_size)
    try:
        found = pd.read_excel(
            file, sheet_name=sheet, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except (CalamineError, ValueError) as error:
        raise DataError(f"It cannot be read as a workbook ({error}).") from error
    if sheet is None:
        filled = {name: cells for name, cells in found.items() if cells.size}
        tables = {
            n: c for n, c in filled.items() if ((c != "").sum(axis=1) > 1).sum() > 1
        } or filled
        if len(tables) > 1:
            raise DataError(f"Choose one of its sheets with sheet=: {listing(map(repr, tables))}.")
        found = next(iter(tables.values()), pd.DataFrame())
    return list(found.itertuples(index=False, name=None))
