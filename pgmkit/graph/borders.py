"""Edge lists, matrices and polygons, each reduced to ids and pairs of positions among them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pgmkit.errors import GraphError, LimitError, listing
from pgmkit.io.ids import best_spelling, by_key, distinct_ids, match_ids, sorted_ids, tidy_id

MAX_NODES = 500_000
MAX_EDGES = 5_000_000

Borders = tuple[list[Any], np.ndarray]


def check_size(n_nodes: int = 0, n_edges: int = 0) -> None:
    """Refuse a graph past the limits before any work is done on it."""
    for count, limit, what in (n_nodes, MAX_NODES, "areas"), (n_edges, MAX_EDGES, "borders"):
        if count > limit:
            raise LimitError(f"The graph has {count:,} {what}, and the limit is {limit:,}.")


def unique_ids(ids: Iterable[Any], what: str) -> list[Any]:
    """Tidy ids in their own order, none of them repeated."""
    codes, spellings = distinct_ids(ids, what)
    labels = [spellings[code] for code in codes]
    text = pd.Index([str(label) for label in labels])
    if text.has_duplicates:
        raise GraphError(
            f"{what!r} repeats {listing(text[text.duplicated()].unique())}. Each area needs an id "
            "of its own; if the rows are pieces of one area, join them with GeoDataFrame.dissolve."
        )
    return labels


def edge_table(edges: Any) -> pd.DataFrame:
    """Pairs of ids as a table of two columns, and a third if it is named "weight"."""
    if not isinstance(edges, pd.DataFrame):
        edges = pd.DataFrame(edges if isinstance(edges, np.ndarray) else list(edges), dtype=object)
    if not len(edges):
        return pd.DataFrame({"from": [], "to": []})
    weighted = edges.shape[1] == 3 and str(edges.columns[2]).lower() in ("weight", "weights")
    if edges.shape[1] != 2 and not weighted:
        raise GraphError(
            f"Edges must be pairs of ids, but there are {edges.shape[1]} columns "
            f"({listing(edges.columns)}). Keep the two that hold the ids, or name them in "
            "Graph.read(columns=)."
        )
    check_size(n_edges=len(edges) // 2)
    return edges


def from_edges(edges: Any, nodes: Iterable[Any] | None) -> Borders:
    """A pair is one border, whichever way round and however often it is listed."""
    table = edge_table(edges)
    ends = [distinct_ids(table.iloc[:, side], str(table.columns[side])) for side in (0, 1)]
    used = by_key(ends[0][1] + ends[1][1])
    declared = by_key([] if nodes is None else distinct_ids(nodes, "nodes")[1])
    labels = [best_spelling(group) for key, group in used.items() if key not in declared]
    for key, group in declared.items():
        if len(group) > 1 and not set(group) <= set(used.get(key, [])):
            raise GraphError(
                f"nodes= lists {listing(map(repr, group))}, which read as one id. Spell it one "
                "way, or give different areas different ids."
            )
        labels += group
    check_size(n_nodes=len(labels))
    pairs = np.column_stack([match_ids(ids, labels, "edges")[codes] for codes, ids in ends])
    for row in np.flatnonzero(pairs[:, 0] == pairs[:, 1]):
        a, b = (ids[codes[row]] for codes, ids in ends)
        if isinstance(a, str) and isinstance(b, str) and a != b and a.lower() == b.lower():
            raise GraphError(
                f"The edge {a!r} - {b!r} joins two spellings of one id. If they are different "
                "areas, list both in nodes=."
            )
    if table.shape[1] == 3:
        weights = pd.to_numeric(table.iloc[:, 2], errors="coerce").to_numpy(dtype=float)
        pairs = _unweighted(pairs, weights, labels)
    return labels, pairs


def from_matrix(matrix: Any, nodes: Iterable[Any] | None) -> Borders:
    """A symmetric or triangular matrix of weights that are binary or row-standardised."""
    if isinstance(matrix, pd.DataFrame) and nodes is None:
        nodes = matrix.columns
        if not matrix.index.equals(pd.RangeIndex(len(matrix))):
            rows = match_ids(unique_ids(matrix.index, "rows"), nodes, "rows", "the columns")
            matrix = matrix.iloc[np.argsort(rows)]
    elif isinstance(matrix, pd.DataFrame) and not isinstance(matrix.index, pd.RangeIndex):
        raise GraphError("The matrix has its own labels, which nodes= would hide. Leave it out.")
    if nodes is None:
        raise GraphError("A matrix has no ids of its own: give nodes=, in the order of its rows.")
    labels = unique_ids(nodes, "nodes")
    check_size(n_nodes=len(labels))
    try:
        cells = sparse.coo_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float))
    except (TypeError, ValueError) as error:
        raise GraphError(f"The matrix must hold only numbers ({error}).") from error
    if cells.shape != (len(labels), len(labels)):
        raise GraphError(
            f"The matrix has shape {cells.shape}, but {len(labels)} ids need a square of that size."
        )
    check_size(n_edges=cells.nnz // 2)
    pairs = _unweighted(np.column_stack(cells.coords), cells.data.astype(float), labels)
    forward = pairs[:, 0] < pairs[:, 1]
    if forward.any() and not forward.all():
        check_mutual(pairs, labels)
    return labels, pairs


def from_neighbours(ids: Iterable[Any], neighbours: Iterable[Iterable[Any]]) -> Borders:
    """Each area's list of neighbours, in which a border must appear on both sides."""
    labels = unique_ids(ids, "ids")
    lists = [list(others) for others in neighbours]
    sources = np.repeat(np.arange(len(labels)), [len(others) for others in lists])
    targets = match_ids([o for others in lists for o in others], labels, "neighbours", "the areas")
    pairs = np.column_stack([sources, targets])
    check_mutual(pairs, labels)
    return labels, pairs


def check_mutual(pairs: np.ndarray, labels: list[Any]) -> None:
    """Refuse one-way neighbours: they could be a border too many or one too few."""
    a, b = pairs.astype(np.int64).T
    one_way = ~np.isin(b * len(labels) + a, a * len(labels) + b)
    if one_way.any():
        raise GraphError(
            f"These neighbours are listed in one direction only: {_named(pairs[one_way], labels)}. "
            "Add or remove each, or give the pairs to Graph.from_edges, which takes any pair as "
            "a border."
        )


def _unweighted(pairs: np.ndarray, weights: np.ndarray, labels: list[Any]) -> np.ndarray:
    """The pairs that are borders, provided that their weights say nothing more than that."""
    kept = (pairs[:, 0] != pairs[:, 1]) & (weights != 0)
    pairs, weights = pairs[kept], weights[kept]
    if (bad := ~(np.isfinite(weights) & (weights > 0))).any():
        raise GraphError(f"The weight is negative or missing for {_named(pairs[bad], labels)}.")
    by_row, by_column = (
        weights < 0.999 * pd.Series(weights).groupby(side).transform("max").to_numpy()
        for side in pairs.T
    )
    if by_row.any() and by_column.any():
        raise GraphError(
            f"The weights of {_named(pairs[by_row], labels)} differ from those of the same area's "
            "other neighbours, and a Graph has no weights. To count each as a border, pass W > 0."
        )
    return pairs


def _named(pairs: np.ndarray, labels: list[Any]) -> str:
    return listing(f"{labels[a]!r} -> {labels[b]!r}" for a, b in pairs)


def canonical(labels: list[Any], pairs: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Sorted ids, and sorted pairs i < j without repeats or self-loops."""
    if not labels:
        raise GraphError("A graph needs at least one area.")
    plain = [label if type(label) in (int, float) else str(label) for label in map(tidy_id, labels)]
    nodes = sorted_ids(plain)
    ends = np.sort(match_ids(plain, nodes)[pairs.astype(np.int64).reshape(-1, 2)], axis=1)
    ends = ends[ends[:, 0] != ends[:, 1]]
    flat = np.unique(ends[:, 0] * len(nodes) + ends[:, 1])
    return nodes, np.column_stack(np.divmod(flat, len(nodes)))
