import json
import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from shapely import Point, box

from pgmkit.errors import DataError, GraphError, LimitError
from pgmkit.graph import Graph, borders

PATH = Graph.from_edges([("a", "b"), ("b", "c")], nodes=["d"])
W = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]], dtype=float)
IDS = list("abcd")


def squares(**boxes):
    return gpd.GeoDataFrame(
        {"id": list(boxes)}, geometry=[box(*b) for b in boxes.values()], crs=3857
    )


SHAPES = squares(c=(2, 1, 3, 2), a=(0, 0, 1, 1), d=(9, 9, 10, 10), b=(1, 0, 2, 1))


def test_structure():
    assert PATH.nodes.tolist() == IDS
    assert PATH.edges.tolist() == [[0, 1], [1, 2]]
    assert PATH.component.tolist() == [0, 0, 0, 1]
    assert PATH.islands.tolist() == ["d"]
    np.testing.assert_array_equal(PATH.laplacian.toarray(), np.diag([1, 2, 1, 0]) - W)
    assert repr(PATH) == "Graph(4 areas; 2 borders; 2 components; islands: d)"


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1), st.randoms())
def test_order_direction_repeats_and_self_loops_change_nothing(edges, random):
    graph = Graph.from_edges(edges)
    assert {frozenset(graph.nodes[e]) for e in graph.edges} == {
        frozenset(e) for e in edges if e[0] != e[1]
    }
    other = [random.choice([e, e[::-1]]) for e in edges + edges[::2]]
    random.shuffle(other)
    assert Graph.from_edges(other) == graph
    order = random.sample(range(graph.n_nodes), graph.n_nodes)
    assert Graph.from_matrix(graph.adjacency[order][:, order], graph.nodes[order]) == graph


@pytest.mark.parametrize(
    "matrix",
    [
        W,
        W > 0,
        W / W.sum(1, keepdims=True).clip(1),
        np.triu(W),
        W + np.eye(4),
        sparse.csr_matrix(W),
    ],
)
def test_weights_that_mean_the_same_graph(matrix):
    assert Graph.from_matrix(matrix, IDS) == PATH


def test_a_labelled_matrix_is_joined_by_id():
    assert Graph.from_matrix(pd.DataFrame(W, IDS, IDS).iloc[[2, 0, 3, 1], ::-1]) == PATH


@pytest.mark.parametrize(
    ("cells", "weight", "message"),
    [
        (([0], [2]), 1, "one direction only: 'a' -> 'c'"),
        (([0], [1]), -1, "negative or missing for 'a' -> 'b'"),
        (([0], [1]), np.nan, "negative or missing for 'a' -> 'b'"),
        (([0, 1], [1, 0]), 0.3, "weights of 'b' -> 'a' differ"),
    ],
)
def test_ambiguous_weights_name_the_pair(cells, weight, message):
    matrix = W.copy()
    matrix[cells] = weight
    with pytest.raises(GraphError, match=message):
        Graph.from_matrix(matrix, IDS)


def test_a_matrix_needs_one_id_a_row():
    for nodes, message in (None, "nodes="), (list("abc"), "shape"), (list("abca"), "repeats a"):
        with pytest.raises(GraphError, match=message):
            Graph.from_matrix(W, nodes)


def test_spellings_of_an_id_are_one_node():
    graph = Graph.from_edges([(6037, "06059"), (" 06037", 6111.0)], nodes=["06111"])
    assert graph.nodes.tolist() == ["06037", "06059", "06111"]


def test_ids_that_differ_only_in_case_need_declaring():
    with pytest.raises(GraphError, match="nodes="):
        Graph.from_edges([("a", "A")])
    assert Graph.from_edges([("a", "A")], nodes=["a", "A"]).n_edges == 1
    with pytest.raises(GraphError, match="read as one id"):
        Graph.from_edges([("01", "2")], nodes=["01", "1"])


def test_an_area_without_data_stays_in_the_graph():
    assert PATH.locate(["C", "a", "a"]).tolist() == [2, 0, 0]


def test_queen_contiguity_counts_corners_and_t_junctions():
    assert Graph.from_geometry(SHAPES, id="id") == PATH
    junction = squares(a=(0, 0, 3, 1), b=(1, 1, 2, 2))
    assert Graph.from_geometry(junction, id="id").n_edges == 1
    sliver = squares(a=(0, 0, 1, 1), b=(1.001, 0, 2, 1))
    assert [Graph.from_geometry(sliver, "id", t).n_edges for t in (0, 0.01)] == [0, 1]


def test_shapes_follow_the_nodes():
    for graph in Graph.from_geometry(SHAPES.set_index("id")), PATH.with_shapes(SHAPES, id="id"):
        assert graph.shapes.bounds.minx.to_dict() == {"a": 0, "b": 1, "c": 2, "d": 9}
    with pytest.raises(DataError, match="not found in the shapes: 'b'"):
        PATH.with_shapes(SHAPES[:3], id="id")


def test_bad_shapes():
    with pytest.raises(GraphError, match="one of: id"):
        Graph.from_geometry(SHAPES)
    with pytest.raises(GraphError, match="repeats c"):
        Graph.from_geometry(pd.concat([SHAPES, SHAPES[:1]]), id="id")
    with pytest.raises(GraphError, match="no polygon: c, a"):
        Graph.from_geometry(SHAPES.set_geometry([None, Point(0, 0), *SHAPES.geometry[2:]]), "id")


@pytest.mark.filterwarnings("ignore")
def test_libpysal():
    from libpysal import graph, weights

    old = weights.Queen.from_dataframe(SHAPES, ids="id")
    old.transform = "r"
    new = graph.Graph.build_contiguity(SHAPES.set_index("id"), rook=False)
    assert Graph.from_libpysal(old) == Graph.from_libpysal(new) == PATH


def test_editing_gives_new_graphs():
    edited = PATH.with_edges(add=[("D", "a")], remove=[("c", "b")])
    assert edited == Graph.from_edges([("a", "b"), ("a", "d")], nodes=["c"]) != PATH
    assert PATH.subgraph(["d", "c", "b"]) == Graph.from_edges([("b", "c")], nodes=["d"])
    with pytest.raises(GraphError, match="a - c"):
        PATH.with_edges(remove=[("a", "c")])


@pytest.mark.parametrize(
    "graph", [Graph.from_geometry(SHAPES, "id"), Graph.from_edges([], [2, 10])]
)
def test_round_trips(graph):
    stored = Graph.from_dict(json.loads(json.dumps(graph.to_dict())))
    for copy in stored, pickle.loads(pickle.dumps(graph)):
        assert (copy, hash(copy), copy.to_dict()) == (graph, hash(graph), graph.to_dict())
        assert copy.nodes.dtype == graph.nodes.dtype
        assert not copy.edges.flags.writeable
        with pytest.raises(AttributeError):
            copy.degree = None


def test_limits(monkeypatch):
    monkeypatch.setattr(borders, "MAX_NODES", 3)
    with pytest.raises(LimitError, match="4 areas"):
        Graph.from_edges([(1, 2), (3, 4)])
