"""Reading and writing tables."""

import gzip
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pgmkit.errors import DataError
from pgmkit.io import cells, layout, wonder
from pgmkit.io.files import WORKBOOKS, FilePath, is_parquet, read_grid, reading
from pgmkit.io.notes import log, noted
from pgmkit.paths import replacing


def read_table(
    path: FilePath,
    *,
    sheet: str | int | None = None,
    header_row: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A CSV, TSV, workbook or Parquet file as a DataFrame.

    Titles, empty rows, a closing total and footnotes are set aside and listed in
    `attrs["notes"]`. Codes keep their leading zeros, and "Suppressed" stays text. The options
    settle what a file leaves ambiguous; `header_row` counts from 1.
    """
    with reading(path) as file:
        if is_parquet(file):
            table = _read_parquet(file)
            return noted(table, [table])
        rows, separator = read_grid(file, sheet, sep, encoding)
        rows, notes, query = wonder.without_notes(rows)
        if header_row is not None and not 1 <= header_row <= len(rows):
            raise DataError(f"header_row={header_row} must be between 1 and {len(rows)}.")
        header = header_row - 1 if header_row else layout.find_header(rows)
        names = layout.filled(rows[header])
        if not header_row and layout.is_number(rows[header][0]):
            raise DataError(
                f"Row {header + 1} starts with {names[0]}, which looks like data. Add a row of "
                f"column names, or give header_row={header + 1} if these are the names."
            )
        raw, set_aside = layout.extract(rows, header)
        if not len(raw):
            raise DataError(f"It has no data under the header in row {header + 1}.")
        table, remarks = cells.typed(raw, separator, decimal, dayfirst)
    for caution in layout.kept_totals(raw.loc[:, [kind.kind == "O" for kind in table.dtypes]]):
        log.warning(caution)
        remarks.append(caution)
    table = table.reset_index(drop=True)
    if query:
        table.attrs["wonder"] = query
    return noted(table, [], *(f"{file.name}: {note}" for note in notes + set_aside + remarks))


def read_wonder(path: FilePath, **options: Any) -> pd.DataFrame:
    """A CDC WONDER export, with names fit for a formula: "County Code" becomes `county_code`.

    Totals are set aside, and the query's footnotes are kept in `attrs["wonder"]`. An export by
    MMWR week gets a column of dates, `week_ending`.
    """
    table = read_table(path, **options)
    table.columns = table.columns.str.lower().str.replace(r"\W+", "_", regex=True).str.strip("_")
    if "mmwr_week_code" in table:
        table["week_ending"] = wonder.week_ending(table["mmwr_week_code"])
    return table


def read_labels(path: FilePath, labels: Mapping[str, Iterable[Any]]) -> pd.DataFrame:
    """As `read_table`, but a cell that is one of its column's labels, even "NA" or "-", stays."""
    own = {name.casefold(): {str(s).casefold() for s in some} for name, some in labels.items()}
    with reading(path) as file:
        if is_parquet(file):
            return read_table(file)
        rows, separator = read_grid(file)
        header = layout.find_header(rows)
        raw, notes = layout.extract(rows, header, set().union(*own.values()))
        texts = raw.map(layout.text_of)
        known = texts.apply(lambda c: c.str.casefold().isin(own.get(c.name.casefold(), ())))
        rest, remarks = cells.typed(raw.mask(known, ""), separator)
    table = rest.astype(object).mask(known, texts).reset_index(drop=True)
    return noted(table, [], *(f"{file.name}: {note}" for note in notes + remarks))


def write_csv(table: pd.DataFrame | pd.Series, path: FilePath) -> None:
    """Write the whole file or none of it. A named index is written too.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    removes again.
    """
    file = Path(path)
    if file.suffix.lower() in WORKBOOKS or is_parquet(file):
        raise DataError(f"{file} would hold CSV text. End its name with .csv or .csv.gz.")
    frame = pd.DataFrame(table)
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.apply(lambda c: c.map(_inert, na_action="ignore") if c.dtype.kind == "O" else c)
    # With this line ending, csv quotes a cell that holds either half of it.
    text = frame.rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")
    # Without the mark, Excel reads accents in the system's own encoding.
    data = text.encode("ascii" if text.isascii() else "utf-8-sig")
    with replacing(file) as scratch:
        scratch.write_bytes(gzip.compress(data, 6) if file.suffix.lower() == ".gz" else data)


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and (cell.lstrip(" ").startswith(layout.FORMULA_STARTS))
    return f"'{cell}" if risky else cell


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(file)
    except ValueError as error:
        raise DataError(f"It cannot be read as Parquet ({error}).") from error
    return table.reset_index(drop=not any(table.index.names))
