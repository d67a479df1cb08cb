"""CDC WONDER's exports: a Notes column that marks totals, and footnotes after a row of dashes."""

import re
from typing import Any

import pandas as pd

from pgmkit.io.layout import Row, filled, text_of
from pgmkit.io.notes import log

_HIDDEN = re.compile(r"Show (Zero Values|Suppressed)[^:]*: (False|Disabled)", re.IGNORECASE)


def without_notes(rows: list[Row]) -> tuple[list[Row], list[str], list[str]]:
    """An export's data in their own rows, what was set aside, and the footnotes.

    Any other file passes unchanged.
    """
    header = next((i for i, row in enumerate(rows[:20]) if _is_header(row)), None)
    if header is None:
        return rows, [], []
    at = [text_of(cell).lower() for cell in rows[header]].index("notes")
    rows = [(row[at], *row[:at], *row[at + 1 :]) if len(row) > at else row for row in rows]
    end = next((i for i, row in enumerate(rows) if filled(row) == ["---"]), len(rows))
    footnotes = [text for row in rows[end:] if (text := " ".join(filled(row))) not in ("", "---")]
    totals = {i for i, row in enumerate(rows[:end]) if row and text_of(row[0]).lower() == "total"}
    data = [() if i in totals else tuple(map(_rate, row)) for i, row in enumerate(rows[:end])]
    if not any(filled(row[:1]) for row in data[header + 1 :]):
        data[header:] = [row[1:] for row in data[header:]]
    notes = [f"Set aside {len(totals):,} WONDER total row(s)."] if totals else []
    notes += [f"WONDER {text}." for text in footnotes if text.startswith("Dataset:")]
    if any(cell == "Unreliable" for row in rows[:end] for cell in row):
        notes.append("Rates that WONDER gives only as 'Unreliable' were read as empty.")
    if hidden := [found[1] for text in footnotes if (found := _HIDDEN.match(text))]:
        notes.append(
            f"This export hides rows ({', '.join(hidden)}). Absent rows count as missing, and "
            "as they are the lowest counts, risks will be too high. Export again with Show Zero "
            "Values and Show Suppressed Values ticked."
        )
        log.warning(notes[-1])
    return data, notes, footnotes


def week_ending(codes: pd.Series) -> pd.Series:
    """The Saturday of each MMWR week, as in "2020/53". Week 1 is the one that holds 4 January."""
    parts = codes.astype(str).str.extract(r"^(\d{4})/([0-5]\d)$")
    fourth = pd.to_datetime(parts[0] + "-01-04", format="%Y-%m-%d")
    days = (5 - fourth.dt.day_of_week) % 7 + 7 * (parts[1].astype(float) - 1)
    return fourth + pd.to_timedelta(days, unit="D")


def _is_header(row: Row) -> bool:
    names = [name.lower() for name in filled(row)]
    return "notes" in names and any(f"{name} code" in names for name in names)


def _rate(cell: Any) -> Any:
    if isinstance(cell, str) and "Unreliable" in cell:
        return cell.replace("(Unreliable)", "").replace("Unreliable", "")
    return cell
