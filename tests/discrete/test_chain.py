from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given

from pgmkit.discrete import MarkovChain
from pgmkit.errors import LimitError, ModelError
from tests.discrete.oracles import generators, grid


@given(generators)
def test_a_random_chain_against_dense_algebra(rng):
    size = rng.integers(2, 7)
    matrix = rng.dirichlet(np.ones(size), size)
    chain, shares = MarkovChain(matrix), np.linalg.matrix_power(matrix, 2**14)[0]
    np.testing.assert_allclose(chain.stationary(), shares)
    for steps in (0, 1, 3, 21):
        expected = np.linalg.matrix_power(matrix, steps)[1]
        np.testing.assert_allclose(chain.distribution(steps, 1), expected)
    assert chain.has_detailed_balance() == (size == 2)
    cuts = [list(cut) for count in range(1, size) for cut in combinations(range(size), count)]
    exits = [
        shares[cut] @ (1 - matrix[np.ix_(cut, cut)].sum(axis=1)) / shares[cut].sum()
        for cut in cuts
        if shares[cut].sum() <= 0.5
    ]
    assert chain.conductance() == pytest.approx(min(exits))
    assert chain.conductance() == pytest.approx(min(map(chain.conductance, cuts)))


@given(generators)
def test_a_lazy_reversible_chain_obeys_cheegers_inequality(rng):
    links = rng.random((6, 6)) ** 6
    links += links.T
    chain = MarkovChain((np.eye(6) + links / links.sum(axis=1, keepdims=True)) / 2)
    assert chain.has_detailed_balance()
    assert chain.conductance() ** 2 / 2 <= chain.spectral_gap() <= 2 * chain.conductance()


def test_two_states_in_closed_form():
    frame = pd.DataFrame({"wet": [0.1, 0.7], "dry": [0.9, 0.3]}, index=["dry", "wet"])
    chain = MarkovChain(frame)
    assert chain.stationary().to_dict() == pytest.approx({"dry": 0.75, "wet": 0.25})
    assert chain.spectral_gap() == pytest.approx(0.4)
    assert chain.distribution(10**18, {"wet": 0.5, "dry": 0.5})["dry"] == pytest.approx(0.75)
    assert not chain.has_detailed_balance({"wet": 0.5, "dry": 0.5})


def test_a_chain_that_almost_splits():
    chain = MarkovChain([[1, 1e-30], [3e-30, 1]])
    np.testing.assert_allclose(chain.stationary(), [0.75, 0.25])


def test_periodic_and_reducible_chains():
    cycle = MarkovChain(np.roll(np.eye(3), 1, axis=1))
    assert (cycle.period, cycle.is_irreducible, cycle.spectral_gap()) == (3, True, 0)
    ruin = MarkovChain([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]], ["lost", "playing", "won"])
    assert ruin.classes() == [("lost",), ("playing",), ("won",)]
    assert (ruin.period, ruin.is_irreducible, ruin.conductance()) == (1, False, 0)
    assert [s.idxmax() for s in ruin.stationary_distributions()] == ["lost", "won"]
    with pytest.raises(ModelError, match="no single"):
        ruin.stationary()


def test_a_regime_models_transitions():
    draws = np.random.default_rng(1).dirichlet([1, 1], (2, 5, 2, 2))
    coords = {"fips": ["06001", "06003"], "from_state": [1, 2], "to_state": [1, 2]}
    transition = xr.DataArray(draws, coords, ("chain", "draw", *coords))
    by_area, shared = (
        SimpleNamespace(idata=xr.DataTree.from_dict({"posterior": t.to_dataset(name="transition")}))
        for t in (transition, transition.isel(fips=1, drop=True))
    )
    for chain in (MarkovChain.from_fit(by_area, "06003"), MarkovChain.from_fit(shared)):
        assert chain.states == (1, 2)
        np.testing.assert_allclose(chain.matrix, draws[:, :, 1].mean(axis=(0, 1)))
    with pytest.raises(ModelError, match="area="):
        MarkovChain.from_fit(by_area)


@pytest.mark.parametrize("matrix", [[[0.5, 0.4], [0, 1]], [[1, 0]], [[2, -1], [0, 1]], [[np.nan]]])
def test_invalid_matrices(matrix):
    with pytest.raises(ModelError):
        MarkovChain(matrix)


def test_limits():
    with pytest.raises(LimitError, match="subset"):
        MarkovChain(np.full((30, 30), 1 / 30)).conductance()
    with pytest.raises(LimitError, match="Observe more"):
        grid(4, 1).kernel()
