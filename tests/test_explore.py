from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pgmkit.errors import DataError
from pgmkit.explore import morans_i, smr
from pgmkit.graph import Graph

TABLE = pd.DataFrame(
    {"area": list("baabcd"), "n": [0, 4, 6, None, "Suppressed", 0], "expected": [2, 3, 2, 9, 5, 0]}
)


def test_smr_and_its_exact_interval():
    ratios = smr(TABLE, "n", by="area", suppressed=(1, 9))
    a, b = ratios.loc["a"], ratios.loc["b"]
    assert (a.smr, a.residual) == pytest.approx((2, 5 / 5**0.5))
    assert stats.poisson.sf(9, 5 * a.lower) == pytest.approx(0.025)
    assert stats.poisson.cdf(10, 5 * a.upper) == pytest.approx(0.025)
    assert (b.expected, b.smr, b.lower, b.upper) == pytest.approx((2, 0, 0, -np.log(0.025) / 2))
    assert np.isnan(ratios.smr["d"])


def test_a_suppressed_count_is_not_imputed():
    c = smr(TABLE, "n", by="area", suppressed=(1, 9)).loc["c"]
    assert c.observed == "1-9" and np.isnan(c.smr)
    assert stats.poisson.sf(0, 5 * c.lower) == pytest.approx(0.025)
    assert stats.poisson.cdf(9, 5 * c.upper) == pytest.approx(0.025)


def test_a_count_without_exposure():
    with pytest.raises(DataError, match="Rows 0 have a count"):
        smr(pd.DataFrame({"n": [1], "expected": [0]}), "n")


def test_morans_i_against_enumeration():
    graph = Graph.from_edges([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 2)])
    weights = graph.adjacency.toarray() / graph.degree[:, None]
    x = np.array([1.0, 4, 2, 7, 3, 9])
    z = np.array(list(permutations(x - x.mean())))
    every = np.einsum("pi,ij,pj->p", z, weights, z) / (z**2).sum(axis=1)
    moran = morans_i(pd.Series(x)[::-1], graph, permutations=5000)
    assert (moran.statistic, moran.expected) == pytest.approx((every[0], every.mean()))
    assert moran.p_value == pytest.approx((every >= every[0]).mean(), abs=0.025)


def test_islands_and_empty_values_are_left_out_and_named():
    values = pd.Series({1: 1.0, 2: 2.0, 3: 5.0, 4: np.nan, 5: 9.0})
    moran = morans_i(values, Graph.from_edges([(1, 2), (2, 3), (3, 4), (4, 5)], nodes=[6]))
    assert (
        moran.statistic == morans_i(values.iloc[:3], Graph.from_edges([(1, 2), (2, 3)])).statistic
    )
    assert "no neighbour): 4, 5, 6" in str(moran)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.Series([1, 1, 1]), "differ"),
        (pd.Series([1, 2], [0, 0]), "one value"),
        ([1, 2], "Series"),
    ],
)
def test_values_that_have_no_morans_i(values, message):
    with pytest.raises(DataError, match=message):
        morans_i(values, Graph.from_edges([(0, 1), (1, 2)]))
