"""The record of what was done to a table, kept in `table.attrs["notes"]`."""

import logging
from collections.abc import Iterable

import pandas as pd

log = logging.getLogger("pgmkit")


def noted(table: pd.DataFrame, sources: Iterable[pd.DataFrame], *sentences: str) -> pd.DataFrame:
    """`table`, carrying the notes of its sources and then these sentences, which are logged."""
    earlier = [note for source in sources for note in source.attrs.get("notes", [])]
    for sentence in sentences:
        log.info(sentence)
    table.attrs = {**table.attrs, "notes": [*dict.fromkeys(earlier), *sentences]}
    return table
