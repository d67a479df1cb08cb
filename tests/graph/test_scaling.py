import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmkit.graph import Graph


def dense_factors(graph):
    laplacian, factors = graph.laplacian.toarray(), []
    for k in range(graph.n_components):
        own = np.flatnonzero(graph.component == k)
        covariance = np.linalg.inv(laplacian[np.ix_(own, own)] + 1 / len(own)) - 1 / len(own)
        factors.append(np.exp(np.log(covariance.diagonal()).mean()) if len(own) > 1 else 1)
    return factors


@given(st.integers(0, 10**6), st.integers(0, 150))
def test_against_a_dense_inverse_with_an_island_first(seed, n_edges):
    edges = np.random.default_rng(seed).integers(1, 50, (n_edges, 2))
    graph = Graph.from_edges(edges, nodes=[0])
    assert graph.scaling_factors[0] == 1
    np.testing.assert_allclose(graph.scaling_factors, dense_factors(graph), rtol=1e-9)


def test_a_torus_against_its_spectrum():
    ids = np.arange(60 * 60).reshape(60, 60)
    edges = np.vstack([np.c_[ids.ravel(), np.roll(ids, 1, axis).ravel()] for axis in (0, 1)])
    ring = 2 - 2 * np.cos(2 * np.pi * np.arange(60) / 60)
    variance = (1 / np.add.outer(ring, ring).ravel()[1:]).sum() / ids.size
    assert Graph.from_edges(edges).scaling_factors == pytest.approx([variance], rel=1e-9)


def test_a_wheel_whose_factor_underflows():
    rim = np.arange(1, 1501)
    graph = Graph.from_edges(np.vstack([np.c_[rim, np.roll(rim, 1)], np.c_[rim, 0 * rim]]))
    np.testing.assert_allclose(graph.scaling_factors, dense_factors(graph), rtol=1e-8)


@pytest.mark.parametrize(
    ("file", "factors"),
    [
        ("scotland/edges_connected.csv", [0.4853177]),
        ("scotland/edges_three_components.csv", [0.25, 0.4504357]),
        ("nyc/edges_1921.csv", [0.7136768]),
        ("nyc/edges_2095_manhattan_cut.csv", [0.25, 0.35747, 0.56716, 0.70666, 0.79758, 1.19041]),
    ],
)
def test_reference_factors(shared_data, file, factors):
    graph = Graph.from_edges(pd.read_csv(shared_data / file).iloc[:, :2])
    assert sorted(graph.scaling_factors) == pytest.approx(factors, abs=5e-6)
