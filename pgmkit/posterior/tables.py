"""Draws of rows, or of groups of rows, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pgmkit.assemble.panel import Panel
from pgmkit.errors import ModelError, listing
from pgmkit.posterior.summary import interval_ends
from pgmkit.program.fragments import membership
from pgmkit.rows.axes import Axis
from pgmkit.rows.formula import require_columns
from pgmkit.specification import OUTCOME

By = str | Sequence[str] | None
_BLOCK_VALUES = 2_000_000


def describe(
    draws: np.ndarray, index: pd.Index, probability: float, whole: bool = False
) -> pd.DataFrame:
    """The mean, sd and central interval of each column. `whole` keeps a count's ends whole."""
    ends, table = interval_ends(probability), np.empty((draws.shape[1], 4))
    size = max(_BLOCK_VALUES // len(draws), 1)
    for start in range(0, len(table), size):
        block = np.sort(np.array(draws[:, start : start + size].T, float, order="C"))
        lower, upper = np.quantile(block, ends, 1, method="inverted_cdf" if whole else "linear")
        spread = block.std(axis=1, ddof=min(len(draws) - 1, 1))
        table[start : start + size] = np.c_[block.mean(axis=1), spread, lower, upper]
    return pd.DataFrame(table, index, ["mean", "sd", "lower", "upper"])


def index_of(axes: Sequence[Axis]) -> pd.Index:
    """The entries of a flattened array over `axes`."""
    labels = [axis.labels.rename(axis.name) for axis in axes]
    return pd.MultiIndex.from_product(labels) if len(labels) > 1 else labels[0]


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ModelError(f"{option}= is one of {listing(map(repr, choices))}, not {value!r}.")


def grouping_columns(panel: Panel, by: By) -> list[str]:
    """The columns that `by` means. Outcomes are never added to each other."""
    spec, columns = panel.spec, []
    roles = {"area": spec.area_column, "time": spec.time_column}
    for name in [by] if isinstance(by, str) else by or ():
        if name in roles and not roles[name] and name not in panel.rows:
            raise ModelError(f"by={name!r} needs a model with {name}s. Give pk.Model {name}=.")
        columns.append(roles.get(name) or name)
    return list(dict.fromkeys(columns + [OUTCOME] * (bool(columns) and len(spec.outcomes) > 1)))


@dataclass(frozen=True, eq=False)
class Groups:
    index: pd.Index
    of_row: np.ndarray | None  # None where each row stands alone

    @classmethod
    def of(cls, panel: Panel, rows: pd.DataFrame, by: By) -> "Groups":
        if not (columns := grouping_columns(panel, by)):
            return cls(panel.index(rows), None)
        require_columns(rows, columns, "by=")
        axes = {c: panel.axes.get(c) or Axis.of_groups(rows[c], c) for c in columns}
        positions = np.array([axis.locate(rows[column]) for column, axis in axes.items()])
        _, first, group = np.unique(positions, axis=1, return_index=True, return_inverse=True)
        labels = [axis.relabelled(rows[c].iloc[first]).rename(c) for c, axis in axes.items()]
        index = pd.MultiIndex.from_arrays(labels) if len(labels) > 1 else labels[0]
        return cls(index, group.ravel())

    def __len__(self) -> int:
        return len(self.index)

    def total(self, values: np.ndarray) -> np.ndarray:
        """(..., row) to (..., group)."""
        return values if self.of_row is None else values @ membership(self.of_row, len(self)).T

    def average(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A group without any weight counts its rows equally."""
        if self.of_row is None:
            return values
        weights = np.where(self.total(weights)[self.of_row] > 0, weights, 1.0)
        return self.total(values * weights) / self.total(weights)
