"""Finding a variable or a state by the name that the user typed."""

from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing

State = Hashable
Names = str | Iterable[str]


def as_list(names: Any) -> list[Any]:
    """One name or several, as a list."""
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _plain(label: object) -> str:
    if isinstance(label, float | np.floating) and float(label).is_integer():
        label = int(label)
    return str(label).strip().casefold()


class Labels:
    """Positions of distinct labels. `1`, `1.0` and `" 1"` match, as do cases, unless ambiguous."""

    def __init__(self, labels: Sequence[Any], kind: str) -> None:
        self.labels, self.kind = tuple(labels), kind
        self._exact = {label: position for position, label in enumerate(self.labels)}
        self._loose: dict[str, list[int]] = {}

    def position(self, label: Any) -> int:
        if isinstance(label, Hashable) and label in self._exact:
            return self._exact[label]
        if not self._loose:
            for position, known in enumerate(self.labels):
                self._loose.setdefault(_plain(known), []).append(position)
        found = self._loose.get(_plain(label), [])
        if len(found) == 1:
            return found[0]
        known = [str(known) for known in self.labels]
        near = get_close_matches(str(label), known) if len(known) > 8 else []
        advice = f"Did you mean {listing(near)}?" if near else f"Choose from {listing(known)}."
        raise DataError(f"{label!r} is not {self.kind}. {advice}")

    def positions(self, labels: Any) -> list[int]:
        found = [self.position(label) for label in as_list(labels)]
        if twice := repeated(found):
            raise DataError(f"{self.labels[twice[0]]!r} is named twice; name it once.")
        return found

    def codes(self, column: pd.Series) -> np.ndarray:
        """The position of each cell's label, or -1 where the cell is empty."""
        codes, values = pd.factorize(column)
        positions = np.full(len(values) + 1, -1)
        for code, value in enumerate(values):
            if _plain(value) or value in self._exact:
                try:
                    positions[code] = self.position(value)
                except DataError as error:
                    raise DataError(f"Row {column.index[codes == code][0]}: {error}") from None
        return positions[codes]


def state_labels(variable: str, states: Sequence[State]) -> Labels:
    return Labels(states, f"a state of {variable}")


def repeated(items: Iterable[Any]) -> list[Any]:
    seen, twice = set(), []
    for item in items:
        if item in seen:
            twice.append(item)
        seen.add(item)
    return twice
