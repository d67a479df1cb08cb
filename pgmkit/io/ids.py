"""Matching ids that are spelt differently: 6037, 6037.0, "06037" and " 06037" are one area."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io.notes import log

_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:\.0*)?")


def tidy_id(value: Any) -> Any:
    """An id as a plain Python value, without padding spaces or a float's ".0"."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def id_key(value: Any) -> str:
    """What the spellings of one id have in common."""
    text = " ".join(unicodedata.normalize("NFKC", str(tidy_id(value))).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def as_series(values: Iterable[Any]) -> pd.Series:
    """Any collection as a Series, so that messages can name its rows. One id is not split up."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return pd.Series([values])
    if isinstance(values, pd.Series):
        return values
    return pd.Series(values if isinstance(values, np.ndarray | pd.Index) else list(values))


def distinct_ids(ids: Iterable[Any], column: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of tidy spellings. No id may be missing."""
    series = as_series(ids)
    try:
        codes, uniques = pd.factorize(series)
    except TypeError as error:
        raise DataError(f"{column!r} must be one plain list of ids ({error}).") from error
    spellings = [tidy_id(value) for value in uniques.tolist()]
    blank = np.array([value == "" for value in spellings] + [True])[codes]
    if blank.any():
        raise DataError(
            f"Column {column!r} has no id in rows {listing(series.index[blank])}. "
            "Fill the ids in, or remove those rows."
        )
    return codes, spellings


def sorted_ids(ids: Iterable[Any]) -> pd.Index:
    """Tidy ids in canonical order: numbers by value, then names. A mix of both becomes text."""
    labels = list(ids)
    if any(isinstance(label, str) for label in labels):
        labels = [str(label) for label in labels]
    return pd.Index(sorted(labels, key=_order), tupleize_cols=False)


def _order(label: Any) -> tuple[int, float, str, str]:
    if isinstance(label, int | float):
        return 0, label, "", ""
    key = id_key(label)
    return (0, int(key), "", str(label)) if key.isdecimal() else (1, 0, key, str(label))


def by_key(spellings: Iterable[Any]) -> dict[str, list[Any]]:
    """The different spellings of each id."""
    groups = defaultdict(list)
    for spelling in dict.fromkeys(spellings):
        groups[id_key(spelling)].append(spelling)
    return groups


def best_spelling(spellings: Sequence[Any]) -> Any:
    """The spelling to show, whatever the order of the rows: "06037" before 6037."""
    return min(
        spellings,
        key=lambda s: (
            not isinstance(s, str),
            "." in str(s),
            str(s).isupper(),
            -len(str(s)),
            str(s),
        ),
    )


def factorize_ids(ids: Iterable[Any], column: str = "id") -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the sorted levels of a grouping, and those levels."""
    codes, spellings = distinct_ids(ids, column)
    groups = by_key(spellings).values()
    if respelt := [" = ".join(map(repr, group)) for group in groups if len(group) > 1]:
        log.warning(f"Column {column!r} spells some ids in several ways: {listing(respelt)}.")
    levels = sorted_ids(best_spelling(group) for group in groups)
    return find_ids(spellings, levels, column)[codes], levels


def find_ids(ids: Iterable[Any], known: Iterable[Any], column: str = "id") -> np.ndarray:
    """Each id's position in `known`, or -1. Where known ids collide, spelling must be exact."""
    codes, spellings = distinct_ids(ids, column)
    labels = [tidy_id(label) for label in as_series(known).tolist()]
    exact = {label: position for position, label in enumerate(labels)}
    positions = np.array([exact.get(spelling, -1) for spelling in spellings], dtype=np.int64)
    inexact = np.flatnonzero(positions < 0)
    groups = by_key(labels) if len(inexact) else {}
    for i in inexact:
        candidates = groups.get(id_key(spellings[i]), [])
        if len(candidates) > 1:
            raise DataError(
                f"The id {spellings[i]!r} in column {column!r} could be any of "
                f"{listing(map(repr, candidates))}. Spell it exactly as one of them."
            )
        if candidates:
            positions[i] = exact[candidates[0]]
    return positions[codes]


def match_ids(
    ids: Iterable[Any], known: Iterable[Any], column: str = "id", among: str = "the known ids"
) -> np.ndarray:
    """Each id's position in `known`; an error shows what is left over on both sides."""
    series, labels = as_series(ids), as_series(known)
    positions = find_ids(series, labels, column)
    if (positions >= 0).all():
        return positions
    unmatched = series[positions < 0].drop_duplicates().tolist()
    unused = labels[~np.isin(np.arange(len(labels)), positions)].tolist()
    shown = [_with_nearest(value, unused or labels.tolist()) for value in unmatched[:12]]
    leftovers = f" Left unused in {among}: {listing(map(repr, unused), 12)}." if unused else ""
    raise DataError(
        f"Column {column!r} has {len(unmatched):,} id(s) not found in {among}: "
        f"{listing(shown + unmatched[12:], 12)}.{leftovers} Correct the ids or remove their rows; "
        "if both sides have leftovers, they may use different codes or years' boundaries."
    )


def regrouped(known: pd.Index, groups: Mapping[Any, Iterable[Any]]) -> tuple[np.ndarray, list[Any]]:
    """Each known id's position among the ids left when each group takes its members' place."""
    labels, taken = known.tolist(), np.zeros(len(known), dtype=bool)
    for name, members in groups.items():
        at = np.unique(match_ids(members, known, f"the group {name}", "the graph"))
        if taken[at].any():
            raise DataError(f"{listing(known[at[taken[at]]])} cannot be in two groups.")
        same = find_ids([name], known)[0]
        if same >= 0 and same not in at:
            raise DataError(f"The group {name!r} has the id of an area outside it. Rename it.")
        taken[at] = True
        for position in at:
            labels[position] = known.tolist()[same] if same >= 0 else tidy_id(name)
    codes, ids = pd.factorize(pd.Series(labels, dtype=object))
    return codes, ids.tolist()


def _with_nearest(value: Any, candidates: Sequence[Any]) -> str:
    keys = {id_key(candidate): candidate for candidate in candidates[:10_000]}
    nearest = difflib.get_close_matches(id_key(value), keys, n=2, cutoff=0.5)
    hint = f" (nearest: {' or '.join(repr(keys[key]) for key in nearest)})" if nearest else ""
    return f"{value!r}{hint}"
