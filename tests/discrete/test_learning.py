import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from pgmkit.discrete import BayesianNetwork, MarkovNetwork
from pgmkit.errors import DataError, ModelError
from tests.discrete.oracles import generators, posterior

CASES = pd.DataFrame({"a": list("xxxyy"), "b": [0, 0, 1, 1, 1], "set": [None, None, "b", "", "a"]})
ARC = [("a", "b")]


def test_counts_and_a_dirichlet_prior():
    counted, smoothed = (BayesianNetwork.learn(ARC, CASES, prior=prior) for prior in (0, 1))
    np.testing.assert_allclose(counted.table("b").values, [[2 / 3, 1 / 3], [0, 1]])
    np.testing.assert_allclose(smoothed.table("b").values, [[3 / 5, 2 / 5], [1 / 4, 3 / 4]])


@pytest.mark.parametrize(
    "interventions", ["set", CASES["set"], pd.DataFrame({v: CASES["set"] == v for v in "ab"})]
)
def test_an_intervened_row_is_left_out_of_that_table_alone(interventions):
    network = BayesianNetwork.learn(ARC, CASES, interventions=interventions)
    np.testing.assert_allclose(network.table("a").values, [3 / 4, 1 / 4])
    np.testing.assert_allclose(network.table("b").values, [[1, 0], [0, 1]])


def test_parent_states_without_cases_are_reported():
    with pytest.warns(UserWarning, match="tables of b"):
        network = BayesianNetwork.learn(ARC, CASES, states={"a": ["z", "y", "x"]})
    assert network.table("b").values[0].tolist() == [0.5, 0.5]


def test_bad_data():
    with pytest.raises(DataError, match="b is empty in row 3"):
        BayesianNetwork.learn(ARC, CASES.assign(b=[0, 0, 1, None, 1]))
    with pytest.raises(DataError, match="more than one way"):
        BayesianNetwork.learn(ARC, CASES.assign(a=["x", "X ", "x", "y", "y"]))
    with pytest.raises(DataError, match="'c' is not a column"):
        MarkovNetwork.learn([["a", "c"]], CASES)
    with pytest.raises(DataError, match="same index"):
        BayesianNetwork.learn(ARC, CASES, interventions=CASES["set"][::-1])
    with pytest.raises(ModelError, match="prior"):
        BayesianNetwork.learn(ARC, CASES, prior=-1)


@settings(max_examples=15)
@given(generators)
@pytest.mark.filterwarnings("error")
def test_maximum_likelihood_matches_the_datas_clique_margins(rng):
    """This characterises the estimate. The loop has no closed form, and one cell is empty."""
    counts = rng.integers(1, 12, (2, 3, 2, 2))
    counts[0, 0] = 0
    rows = np.repeat(list(np.ndindex(counts.shape)), counts.ravel(), axis=0)
    cliques = [list(pair) for pair in ("ab", "bc", "cd", "da")]
    network = MarkovNetwork.learn(cliques, pd.DataFrame(rows, columns=list("abcd")))
    for clique in cliques:
        observed = np.einsum(f"abcd->{''.join(clique)}", counts) / counts.sum()
        np.testing.assert_allclose(posterior(network, clique), observed, atol=1e-6)


def test_a_markov_prior_is_spread_evenly():
    network = MarkovNetwork.learn([["a", "b"]], CASES, prior=4)
    np.testing.assert_allclose(network.joint().values * 9, [[3, 2], [1, 3]], atol=1e-5)
