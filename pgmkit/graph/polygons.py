"""Areas' shapes: checking them, finding their borders, and storing them as text."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from pgmkit.errors import GraphError, listing
from pgmkit.graph.borders import check_size, unique_ids


def labelled(shapes: Any, id: str | None) -> gpd.GeoSeries:
    """The polygons, indexed by the ids in column `id`, or by their own index without one."""
    if not isinstance(shapes, gpd.GeoDataFrame | gpd.GeoSeries):
        raise GraphError("Shapes must be a GeoDataFrame. For a file, use Graph.read(path, id=...).")
    check_size(n_nodes=len(shapes))
    is_table = isinstance(shapes, gpd.GeoDataFrame)
    columns = [name for name in shapes.columns if name != shapes.geometry.name] if is_table else []
    if id in columns:
        ids = shapes[id]
    elif id == shapes.index.name if id else (not columns or shapes.index.name):
        ids = shapes.index
    else:
        raise GraphError(
            f"id={id!r} must name the shapes' column of ids, one of: {listing(columns, 30)}."
        )
    index = pd.Index(unique_ids(ids, id or "index"))
    polygons = gpd.GeoSeries(shapes.geometry.to_numpy(), index=index, crs=shapes.crs)
    flat = shapely.get_dimensions(polygons.to_numpy()) < 2
    if (bad := flat | polygons.is_empty.to_numpy()).any():
        raise GraphError(f"These areas have no polygon: {listing(index[bad])}. Remove their rows.")
    return polygons


def touching(polygons: gpd.GeoSeries, tolerance: float) -> np.ndarray:
    """Pairs that share a point, whether or not it is a vertex of both."""
    shapes = polygons.to_numpy().copy()
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid])
    tree = shapely.STRtree(shapes)
    if tolerance:
        return tree.query(shapes, predicate="dwithin", distance=tolerance).T
    return tree.query(shapes, predicate="intersects").T


def dissolved(polygons: gpd.GeoSeries, groups: np.ndarray, ids: list[Any]) -> gpd.GeoSeries:
    """One polygon for each group."""
    shapes = polygons.to_numpy()
    joined = shapes[np.unique(groups, return_index=True)[1]]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        joined[group] = shapely.union_all(shapely.make_valid(shapes[groups == group]))
    return gpd.GeoSeries(joined, index=ids, crs=polygons.crs)


def to_text(polygons: gpd.GeoSeries) -> dict[str, Any]:
    """Exact, JSON-able shapes."""
    crs = polygons.crs.to_string() if polygons.crs else None
    return {"crs": crs, "wkb": polygons.to_wkb(hex=True).tolist()}


def from_text(stored: dict[str, Any], nodes: list[Any]) -> gpd.GeoSeries:
    """The inverse of `to_text`."""
    return gpd.GeoSeries(shapely.from_wkb(stored["wkb"]), index=nodes, crs=stored["crs"])
