"""Factors as the algorithms see them: arrays over numbered variables."""

from collections.abc import Iterable, Mapping
from math import log
from typing import NamedTuple

import numpy as np

Scope = tuple[int, ...]


class Table(NamedTuple):
    """`values` has a leading axis of evidence rows (length 1 if shared), then the scope's axes."""

    scope: Scope
    values: np.ndarray
    spread: float  # every positive value lies between exp(-spread) and exp(spread)

    @classmethod
    def of(cls, scope: Iterable[int], values: np.ndarray) -> "Table":
        positive = values[values > 0]
        spread = max(log(positive.max()), -log(positive.min())) if positive.size else 0.0
        return cls(tuple(scope), values, spread)

    def reduced(self, observed: Mapping[int, np.ndarray], rows: slice = slice(None)) -> "Table":
        """The slice at each row's observed states. Codes of length 1 hold for every row."""
        values = take_rows(self.values, rows)
        seen = [axis for axis, v in enumerate(self.scope, 1) if v in observed]
        if not seen:
            return Table(self.scope, values, self.spread)
        free = [axis for axis, v in enumerate(self.scope, 1) if v not in observed]
        codes = [take_rows(observed[self.scope[axis - 1]], rows) for axis in seen]
        values = values.transpose(0, *seen, *free)[(np.arange(len(values)), *codes)]
        return Table(tuple(self.scope[axis - 1] for axis in free), values, self.spread)


def take_rows(values: np.ndarray, rows: slice) -> np.ndarray:
    return values if len(values) == 1 else values[rows]


def logarithm(values: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(values)


def adjacency(scopes: Iterable[Iterable[int]]) -> dict[int, set[int]]:
    """Each variable's neighbours: those that share a scope with it."""
    neighbours: dict[int, set[int]] = {}
    for scope in scopes:
        for variable in scope:
            neighbours.setdefault(variable, set()).update(scope)
    for variable, others in neighbours.items():
        others.discard(variable)
    return neighbours
