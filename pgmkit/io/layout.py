"""Finding the table in a grid of cells: below its title, above its total and footnotes."""

import re
from collections import Counter
from collections.abc import Set
from itertools import pairwise
from typing import Any

import pandas as pd

from pgmkit.errors import DataError, listing

Row = tuple[Any, ...]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMERIC = re.compile(r"[-+<]?[\d.,]*\d[\d.,]*")
_FOOTNOTE = re.compile(r"[#*`\u2020\u00a9]|(data )?(sources?|notes?|footnotes?)\b", re.IGNORECASE)
_CREDIT = re.compile(r"(data )?(sources?|notes?|footnotes?) ?:", re.IGNORECASE)
_UNIT = re.compile(r"[(\[][^\d].*[)\]]|%|-+")
_TOTAL = re.compile(r"(grand |overall )?totals?:?|sum", re.IGNORECASE)
_MAY_BE_TOTAL = re.compile(
    r"\btotals?\b|^statewide$|^all (areas|counties|districts|regions|states)$", re.IGNORECASE
)


def text_of(cell: Any) -> str:
    """A cell's text, without spaces of any kind around it."""
    return str(cell).strip().strip("\ufeff\u200b")


def unescaped(text: str) -> str:
    """Without the apostrophe that keeps a formula or a code as text in a spreadsheet."""
    escaped = text[:1] == "'" and (text[1:].startswith(FORMULA_STARTS) or text[1:].isdecimal())
    return text[1:] if escaped else text


def filled(row: Row) -> list[str]:
    """The cells of a row that hold something."""
    return [text for cell in row if (text := text_of(cell))]


def is_number(cell: Any) -> bool:
    return bool(_NUMERIC.fullmatch(text_of(cell)))


def find_header(rows: list[Row]) -> int:
    """The position of the first row that spans the table and is not part of a title."""
    sample = {i: row for i, row in enumerate(rows[:200]) if filled(row)}
    if not sample:
        raise DataError("It is empty.")
    reaches = Counter(_reach(row) for row in sample.values() if len(filled(row)) > 1)
    width = max(reaches, key=lambda reach: (reaches[reach], reach), default=0)
    span = max((len(filled(row)) for row in sample.values() if _reach(row) == width), default=1)
    wide = [i for i, row in sample.items() if _reach(row) >= width and len(filled(row)) > span / 2]
    for i, following in pairwise(wide):
        first = filled(rows[i])[0]
        titled = first.startswith("#") or first.endswith(":") or following > i + 1
        if not (titled and _could_be_header(rows[following], rows[following + 1 : following + 20])):
            return _short_header(rows, i)
    return _short_header(rows, wide[-1])


def extract(
    rows: list[Row], header: int, labels: Set[str] = frozenset()
) -> tuple[pd.DataFrame, list[str]]:
    """The cells under the header, indexed by their row in the file, and what was set aside.

    A row that starts with one of the lower-case `labels` is data, whatever it looks like.
    """
    names = [" ".join(unescaped(text_of(cell)).split()) for cell in rows[header]]
    notes = []
    if above := [" ".join(filled(row)) for row in rows[:header] if filled(row)]:
        notes.append(f"Set aside above the header: {listing(map(repr, above), 3)}.")
    body = {i + 1: row for i, row in enumerate(rows) if i > header and _any(row)}
    if below := _pop_footer(body, names, labels):
        notes.append(f"Set aside below the table: {listing(map(repr, below), 3)}.")
    if repeats := [i for i, row in body.items() if row == rows[header]]:
        notes.append(f"Set aside repeats of the header in rows {listing(repeats)}.")
    for i in repeats:
        del body[i]
    first = next(iter(body), 0)
    units = filled(body[first]) if len(body) > 1 else []
    if units and all(map(_UNIT.fullmatch, units)) and units[0].casefold() not in labels:
        notes.append(f"Set aside the units in row {first}: {listing(filled(body.pop(first)))}.")
    for end in next(iter(body), 0), next(reversed(body), 0):
        if end in body and _is_total(end, body, labels):
            notes.append(f"Set aside the total in row {end}: {' '.join(filled(body.pop(end)))!r}.")
    width = len(names)
    for i in [i for i, row in body.items() if len(row) != width]:
        if filled(body[i][width:]):
            raise DataError(
                f"Row {i} has {_reach(body[i])} cells, but the header in row {header + 1} has "
                f"{width}. Put quotation marks around a value that holds the separator, or give "
                "header_row= if that is not the header."
            )
    if short := [i for i, row in body.items() if len(row) < _reach(tuple(names))]:
        notes.append(f"Rows {listing(short)} are short, and their last cells were read as empty.")
    even = [row if len(row) == width else (*row, *[""] * width)[:width] for row in body.values()]
    cells = pd.DataFrame(even, index=list(body), columns=range(width), dtype=object)
    kept = [j for j in range(width) if names[j] or filled(tuple(cells[j].unique()))]
    columns = pd.Index([names[j] or f"column_{j + 1}" for j in kept])
    if columns.has_duplicates:
        raise DataError(
            f"The header in row {header + 1} repeats {listing(columns[columns.duplicated()])}. "
            "Give each column its own name, or give header_row= if that is not the header."
        )
    return cells[kept].set_axis(columns, axis=1), notes


def _any(row: Row) -> bool:
    return bool(row) and bool(text_of(row[0]) or filled(row))


def _reach(row: Row) -> int:
    return next((j + 1 for j in reversed(range(len(row))) if text_of(row[j])), 0)


def _could_be_header(row: Row, later: list[Row]) -> bool:
    """Words where the rows beneath have numbers."""
    words = not any(is_number(c) or c.lower() in ("suppressed", "na") for c in filled(row))
    return words and any(is_number(cell) for below in later for cell in below)


def _short_header(rows: list[Row], found: int) -> int:
    """A header with fewer cells than its data is still the header, so that the fault shows."""
    before = rows[found - 1] if found else ()
    is_data = any(map(is_number, rows[found])) and not any(map(is_number, before))
    return found - 1 if is_data and len(filled(before)) >= max(2, len(rows[found]) - 1) else found


def _apart(row: int, body: dict[int, Row], text: str) -> bool:
    """After an empty row, and too long to be an area's name."""
    return row - 1 not in body and len(text.split()) > 3


def _pop_footer(body: dict[int, Row], names: list[str], labels: Set[str]) -> list[str]:
    """Remove closing remarks. An area whose values are empty stays."""
    column = next((j for j, name in enumerate(names) if name), 0)
    numbered = any(is_number(row[column]) for row in list(body.values())[:1] if len(row) > column)
    tail: list[int] = []
    for i in reversed(body):
        cells = filled(body[i])
        lone = len(cells) == 1 and len(filled(tuple(names))) > 1 and not is_number(cells[0])
        marked = _FOOTNOTE.match(cells[0]) and not any(map(is_number, cells))
        cut_at_comma = len(body[i]) < len(names) and _apart(i, body, cells[0])
        is_remark = lone or marked or cut_at_comma or _CREDIT.match(cells[0])
        if not is_remark or cells[0].casefold() in labels:
            break
        tail.insert(0, i)
    removed: list[int] = []
    for k, i in enumerate(tail):
        text = filled(body[i])[0]
        sentence = len(text.split()) > 1 and (
            numbered or len(body[i]) == 1 or _apart(i, body, text)
        )
        if sentence or _FOOTNOTE.match(text):
            removed = tail[k:]
            break
    return [" ".join(filled(body.pop(i))) for i in removed]


def _is_total(i: int, body: dict[int, Row], labels: Set[str]) -> bool:
    """A closing "Total", or a row with a like label and a cell that is its column's sum."""
    label = filled(body[i])[0]
    if label.casefold() in labels or not (_TOTAL.fullmatch(label) or _MAY_BE_TOTAL.search(label)):
        return False
    at = [text_of(cell) for cell in body[i]].index(label)
    others = [row for j, row in body.items() if j != i]
    # A label that other rows share is a category of the data.
    if any(row[at : at + 1] == body[i][at : at + 1] for row in others):
        return False
    if _TOTAL.fullmatch(label) and i == next(reversed(body)):
        return True
    return len(others) > 1 and any(
        0 < digits == sum(_digits(row[j]) for row in others if j < len(row))
        for j, digits in enumerate(map(_digits, body[i]))
    )


def _digits(cell: Any) -> int:
    """Counts add up the same whichever mark groups their thousands."""
    return int(re.sub(r"\D", "", text_of(cell))[:18]) if is_number(cell) else 0


def kept_totals(cells: pd.DataFrame) -> list[str]:
    """A caution about totals within the table, which could be a category or a double count."""
    totals = [
        row
        for name in cells.columns[:3]
        if (found := [c for c in cells[name].unique() if _TOTAL.fullmatch(text_of(c))])
        for row in cells.index[cells[name].isin(found)]
    ]
    advice = "They were kept: remove them, or keep only them, so that nothing is counted twice."
    return [f"Rows {listing(sorted(set(totals)))} are labelled as totals. {advice}"] * bool(totals)
