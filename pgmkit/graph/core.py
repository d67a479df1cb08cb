"""An undirected graph of areas, matched to data by id only."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from pgmkit.errors import GraphError, listing
from pgmkit.graph import borders
from pgmkit.io.files import FilePath, reading
from pgmkit.io.ids import as_series, find_ids, match_ids, regrouped

if TYPE_CHECKING:
    from geopandas import GeoSeries


class Graph:
    """Areas and their borders. Immutable, and the same whatever the order of its input."""

    _nodes: pd.Index
    _edges: np.ndarray
    _shapes: "GeoSeries | None"

    def __init__(self, ids: list[Any], pairs: np.ndarray, shapes: "GeoSeries | None" = None):
        """Use a `from_` method or `read`. Here `pairs` are positions in `ids`."""
        nodes, edges = borders.canonical(ids, pairs)
        if shapes is not None:
            shapes = shapes.iloc[match_ids(nodes, shapes.index, "nodes", "the shapes")]
            shapes = shapes.set_axis(nodes)
        self.__dict__.update(_nodes=nodes, _edges=_frozen(edges), _shapes=shapes)

    @classmethod
    def from_edges(cls, edges: Any, nodes: Iterable[Any] | None = None) -> "Graph":
        """From a two-column table or pairs of ids. `nodes` adds areas that have no border."""
        return cls(*borders.from_edges(edges, nodes))

    @classmethod
    def from_matrix(cls, W: Any, nodes: Iterable[Any] | None = None) -> "Graph":
        """From a dense or sparse matrix whose rows are `nodes`, or a labelled DataFrame."""
        return cls(*borders.from_matrix(W, nodes))

    @classmethod
    def from_geometry(cls, shapes: Any, id: str | None = None, tolerance: float = 0) -> "Graph":
        """Queen contiguity: areas that share a point, or lie within `tolerance` map units."""
        from pgmkit.graph import polygons

        labelled = polygons.labelled(shapes, id)
        return cls(labelled.index.tolist(), polygons.touching(labelled, tolerance), labelled)

    @classmethod
    def from_libpysal(cls, w: Any) -> "Graph":
        """From a `libpysal.weights.W` or a `libpysal.graph.Graph`."""
        ids = w.id_order if hasattr(w, "id_order") else w.unique_ids
        return cls.from_matrix(w.sparse, nodes=ids)

    @classmethod
    def read(
        cls,
        path: FilePath,
        id: str | None = None,
        *,
        nodes: Iterable[Any] | None = None,
        columns: tuple[str, str] | None = None,
        layer: str | None = None,
        sheet: str | int | None = None,
        tolerance: float = 0,
    ) -> "Graph":
        """From polygons, a GAL or INLA file, or a table of edges, neighbours or weights.

        `id` names the polygons' column of ids, and `columns` the two of an edge list. `nodes`
        adds islands to an edge list, and names an INLA graph's or a bare matrix's rows in order.
        """
        from pgmkit.graph import formats

        nodes = None if nodes is None else as_series(nodes)
        with reading(path) as file:
            if formats.holds_polygons(file):
                graph = cls.from_geometry(formats.read_polygons(file, layer), id, tolerance)
            else:
                graph = cls(*formats.read_borders(file, nodes, columns, sheet))
            if nodes is not None and (lost := find_ids(nodes, graph.nodes, "nodes") < 0).any():
                raise GraphError(
                    f"It lists its own areas, so nodes= cannot add {listing(nodes[lost])}. Add "
                    "them to the file, or leave nodes= out."
                )
        return graph

    @property
    def nodes(self) -> pd.Index:
        """The ids, sorted."""
        return self._nodes.copy()

    @property
    def edges(self) -> np.ndarray:
        """Sorted pairs i < j of positions in `nodes`, with shape (n_edges, 2)."""
        return self._edges

    @property
    def shapes(self) -> "GeoSeries | None":
        """The polygons in the order of `nodes`, if the graph has any."""
        return None if self._shapes is None else self._shapes.copy()

    @property
    def n_nodes(self) -> int:
        return len(self._nodes)

    @property
    def n_edges(self) -> int:
        return len(self._edges)

    @property
    def adjacency(self) -> sparse.csr_array:
        """Symmetric, with 1 for each border."""
        rows, columns = np.concatenate([self._edges, self._edges[:, ::-1]]).astype(np.int32).T
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(self.n_nodes,) * 2)

    @property
    def laplacian(self) -> sparse.csr_array:
        """Degree minus adjacency: the precision of a unit ICAR."""
        return sparse.csr_array(sparse.diags_array(self.degree.astype(float)) - self.adjacency)

    @cached_property
    def degree(self) -> np.ndarray:
        return _frozen(np.bincount(self._edges.ravel(), minlength=self.n_nodes))

    @cached_property
    def component(self) -> np.ndarray:
        """Each node's connected component, numbered from 0 in the order of their first nodes."""
        from scipy.sparse.csgraph import connected_components

        return _frozen(pd.factorize(connected_components(self.adjacency, directed=False)[1])[0])

    @property
    def n_components(self) -> int:
        return int(self.component.max()) + 1

    @property
    def islands(self) -> pd.Index:
        """The ids that have no neighbour."""
        return self._nodes[self.degree == 0]

    @cached_property
    def scaling_factors(self) -> np.ndarray:
        """For each component, the geometric mean of its ICAR variances; 1 for an island."""
        from pgmkit.graph.scaling import scaling_factors

        return _frozen(scaling_factors(self.laplacian, self.component))

    def locate(self, ids: Iterable[Any], column: str = "id") -> np.ndarray:
        """Each id's position in `nodes`."""
        return match_ids(ids, self._nodes, column, "the graph")

    def with_shapes(self, shapes: Any, id: str | None = None) -> "Graph":
        """The same borders with polygons to draw. Polygons of other areas are left out."""
        from pgmkit.graph import polygons

        return Graph(self._nodes.tolist(), self._edges, polygons.labelled(shapes, id))

    def with_edges(self, add: Any = (), remove: Any = ()) -> "Graph":
        """The same areas with some borders added or removed, each given as a pair of ids."""
        added, removed = self._pairs(add, "add"), self._pairs(remove, "remove")
        flat = np.array([self.n_nodes, 1])
        if len(absent := removed[~np.isin(removed @ flat, self._edges @ flat)]):
            names = (f"{self._nodes[a]} - {self._nodes[b]}" for a, b in absent)
            raise GraphError(f"There is no border to remove between {listing(names)}.")
        kept = self._edges[~np.isin(self._edges @ flat, removed @ flat)]
        return Graph(self._nodes.tolist(), np.concatenate([kept, added]), self._shapes)

    def merged(self, groups: Mapping[Any, Iterable[Any]]) -> "Graph":
        """The graph in which each list of areas is one area, with their borders and shapes."""
        codes, ids = regrouped(self._nodes, groups)
        shapes = None
        if self._shapes is not None:
            from pgmkit.graph import polygons

            shapes = polygons.dissolved(self._shapes, codes, ids)
        return Graph(ids, codes[self._edges], shapes)

    def subgraph(self, ids: Iterable[Any]) -> "Graph":
        """Only these areas, and the borders among them."""
        kept = np.unique(self.locate(ids))
        edges = self._edges[np.isin(self._edges, kept).all(axis=1)]
        return Graph(self._nodes[kept].tolist(), np.searchsorted(kept, edges), self._shapes)

    def _pairs(self, edges: Any, name: str) -> np.ndarray:
        table = borders.edge_table(edges)
        return np.sort(np.column_stack([self.locate(table.iloc[:, i], name) for i in (0, 1)]))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, which `from_dict` turns back into an equal graph."""
        stored: dict[str, Any] = {"nodes": self._nodes.tolist(), "edges": self._edges.tolist()}
        if self._shapes is not None:
            from pgmkit.graph import polygons

            stored["shapes"] = polygons.to_text(self._shapes)
        return stored

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Graph":
        shapes = None
        if "shapes" in stored:
            from pgmkit.graph import polygons

            shapes = polygons.from_text(stored["shapes"], stored["nodes"])
        return cls(stored["nodes"], np.array(stored["edges"]), shapes)

    def __eq__(self, other: object) -> bool:
        """Equal ids and borders. Shapes are only for drawing, and are not compared."""
        if not isinstance(other, Graph):
            return NotImplemented
        return self._nodes.equals(other._nodes) and np.array_equal(self._edges, other._edges)

    def __hash__(self) -> int:
        return hash((self.n_nodes, self._edges.tobytes()))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Graph cannot be changed: with_edges and with_shapes give new ones.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(
            {k: _frozen(v) if isinstance(v, np.ndarray) else v for k, v in state.items()}
        )

    def __repr__(self) -> str:
        parts = [f"{self.n_nodes:,} areas", f"{self.n_edges:,} borders"]
        parts.append("connected" if self.n_components == 1 else f"{self.n_components:,} components")
        if len(self.islands):
            parts.append(f"islands: {listing(self.islands, 5)}")
        if self._shapes is not None:
            parts.append("with shapes")
        return f"Graph({'; '.join(parts)})"


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
