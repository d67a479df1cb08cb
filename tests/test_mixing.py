import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from pgmkit.mixing import mixing


def autoregressive(rng, shape, memory):
    return lfilter([1], [1, -memory], rng.normal(size=shape), axis=1)


def assert_equals_arviz(draws):
    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        rhat = array_stats.rhat(draws, **axes)
        bulk = array_stats.ess(draws, **axes)
        tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    found = mixing(draws)
    # Chains that never move have an R-hat that is infinite but for rounding.
    np.testing.assert_allclose(found.rhat.clip(max=1e9), rhat.clip(max=1e9), rtol=1e-9)
    np.testing.assert_allclose(found.ess_bulk, bulk, rtol=1e-9)
    np.testing.assert_allclose(found.ess_tail, tail, rtol=1e-9)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10_000),
    chains=st.integers(1, 4),
    length=st.integers(4, 300),
    memory=st.sampled_from([-0.95, -0.5, 0, 0.5, 0.99]),
)
def test_values_equal_arviz(seed, chains, length, memory):
    draws = autoregressive(np.random.default_rng(seed), (chains, length, 7), memory)
    draws[..., 1] = (4 * draws[..., 1]).round()  # ties
    draws[..., 2] = draws[..., 2] > np.median(draws[..., 2])  # nothing but ties
    draws[0, :, 3] += 5  # a chain in another mode
    draws[0, :, 4] *= 10  # a chain with another spread
    draws[0, 1:, 5] = 0.3  # a stuck chain
    draws[..., 6] = np.exp(draws[..., 6]) * 1e-30
    assert_equals_arviz(draws)


def test_many_variables_of_single_precision_equal_arviz():
    draws = autoregressive(np.random.default_rng(1), (4, 1_000, 70), 0.7).astype(np.float32)
    assert_equals_arviz(draws.astype(float))
    np.testing.assert_array_equal(mixing(draws), mixing(draws.astype(float)))


def test_chains_stuck_apart_look_as_bad_as_they_are():
    draws = np.arange(4.0)[:, None, None] * np.ones((4, 100, 1))
    assert_equals_arviz(draws)
    assert mixing(draws).rhat > 100


def test_ess_matches_the_theory_of_an_autoregression():
    found = mixing(autoregressive(np.random.default_rng(2), (4, 5_000, 20), 0.5))
    assert found.ess_bulk.mean() == pytest.approx(20_000 / 3, rel=0.03)


@pytest.mark.filterwarnings("error")
def test_unusable_variables_get_nan_and_spoil_no_other():
    draws = np.random.default_rng(3).normal(size=(2, 50, 4))
    draws[..., 0], draws[1, 7, 1], draws[0, 3, 2] = 2.5, np.nan, np.inf
    found = np.array(mixing(draws))
    assert np.isnan(found[:, :3]).all()
    np.testing.assert_allclose(found[:, 3:], mixing(draws[..., 3:]), equal_nan=False)


@pytest.mark.parametrize("shape", [(4, 3, 2), (4, 0, 2), (0, 10, 2), (4, 10, 0)])
def test_too_few_draws_get_nan(shape):
    found = np.array(mixing(np.random.default_rng(4).normal(size=shape)))
    np.testing.assert_array_equal(found, np.full((3, shape[2]), np.nan), strict=True)
