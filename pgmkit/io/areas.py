"""Merging areas that are reported together."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.io import columns as col
from pgmkit.io.columns import Names
from pgmkit.io.counts import Interval
from pgmkit.io.ids import as_series, match_ids, regrouped
from pgmkit.io.notes import noted


class _Mergeable(Protocol):
    """What is needed of a Graph, which itself builds on this package."""

    @property
    def nodes(self) -> pd.Index: ...

    def merged(self, groups: Mapping[Any, Iterable[Any]]) -> Self: ...


GraphT = TypeVar("GraphT", bound=_Mergeable)


def merge_areas(
    table: pd.DataFrame,
    graph: GraphT,
    groups: Mapping[Any, Iterable[Any]],
    *,
    id: str,
    sums: Names,
    by: Names = None,
    means: Names = None,
    weight: str | None = None,
    suppressed: Interval | None = None,
) -> tuple[pd.DataFrame, GraphT]:
    """The table and the graph with each group, `{new_id: [ids]}`, as one area.

    `sums` (counts, populations) are added, and `means` averaged by `weight`, within each value of
    `by` (the time and any strata). A sum is empty if a member's cell is empty or its row absent.
    """
    id = col.column_of(table, id)
    sums, by, means = (col.columns_of(table, names) for names in (sums, by, means))
    groups = {name: as_series(members).tolist() for name, members in groups.items()}
    merged = graph.merged(groups)
    codes, ids = regrouped(graph.nodes, groups)
    new_area = match_ids(ids, merged.nodes)[codes]
    old = match_ids(table[id], graph.nodes, id, "the graph")
    within = col.group_codes(table, by)
    span = within.max() + 1
    col.check_once(table, old * span + within, [id, *by], "Name the time and any strata in by=.")
    cells, found = pd.factorize(new_area[old] * span + within, sort=True)
    complete = np.bincount(cells) == np.bincount(new_area)[found // span]

    result = table.iloc[col.first_rows(cells)].reset_index(drop=True)
    result[id] = merged.nodes[found // span]
    for name in sums:
        result[name] = col.summed(table[name], cells, complete, suppressed)
    for name in means:
        result[name] = _weighted_mean(table, name, weight, cells, complete)
    joined = np.bincount(cells) > 1
    for name in table.columns.difference([id, *by, *sums, *means], sort=False):
        differs = col.varies(table[name], cells)
        if differs.any() and pd.api.types.is_numeric_dtype(table[name]):
            raise DataError(f"Column {name!r} differs within a group. Name it in sums= or means=.")
        if differs.any():
            texts = table[name][joined[cells]].map(str).groupby(cells[joined[cells]])
            result[name] = result[name].astype(object)
            result.loc[joined, name] = texts.agg(lambda own: " + ".join(sorted(set(own))))
    notes = [f"Merged {listing(members)} into {name}." for name, members in groups.items()]
    in_group = (np.bincount(new_area) > 1)[found // span]
    if empty := int(result.loc[in_group, sums].isna().any(axis=1).sum()):
        notes.append(f"{empty:,} merged rows have an empty sum: a member's is empty or absent.")
    return noted(result, [table], *notes), merged


def _weighted_mean(
    table: pd.DataFrame, name: str, weight: str | None, cells: np.ndarray, complete: np.ndarray
) -> np.ndarray:
    if weight is None:
        raise DataError("means= needs weight=, such as the column of populations.")
    if not pd.api.types.is_numeric_dtype(table[name]):
        raise DataError(f"Column {name!r} is not numeric, so it has no mean.")
    weights = col.numbers_of(table, col.column_of(table, weight))
    values = table[name].to_numpy(dtype=float, na_value=np.nan)
    weights = np.where(np.bincount(cells, weights)[cells] > 0, weights, 1.0)
    shares = weights / np.bincount(cells, weights)[cells]
    return np.where(complete, np.bincount(cells, shares * values), np.nan)
