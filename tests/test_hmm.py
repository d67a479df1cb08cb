import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from pgmkit import hmm
from pgmkit.errors import ModelError

PROBABILITIES = [hmm.predicted, hmm.filtered, hmm.smooth, hmm.leave_one_out]


def distributions(rng, shape, zeros):
    weights = rng.gamma(1, size=shape)
    weights[(rng.random(shape) < zeros) & (weights < weights.max(-1, keepdims=True))] = 0
    return weights / weights.sum(-1, keepdims=True)


@st.composite
def small_chains(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    states, periods = draw(st.integers(1, 3)), draw(st.integers(1, 5))
    steps, zeros = draw(st.sampled_from([1, periods - 1])), draw(st.sampled_from([0, 0.6]))
    return (
        distributions(rng, (states,), zeros),
        distributions(rng, (steps, states, states), zeros),
        rng.normal(size=(periods, states)) * draw(st.sampled_from([1, 1e3, 1e5])),
    )


def enumerate_paths(initial, transition, log_lik):
    """Every path, and the log of its joint probability with the data."""
    periods, states = log_lik.shape
    paths = np.array(list(itertools.product(range(states), repeat=periods)))
    moves = np.broadcast_to(transition, (periods - 1, states, states))
    with np.errstate(divide="ignore"):
        prior = np.log(moves[np.arange(periods - 1), paths[:, :-1], paths[:, 1:]]).sum(1)
        prior += np.log(initial[paths[:, 0]])
    return paths, prior + log_lik[np.arange(periods), paths].sum(1)


@pytest.mark.parametrize(
    ("function", "sees"),
    list(
        zip(PROBABILITIES, [np.less, np.less_equal, lambda s, t: s >= 0, np.not_equal], strict=True)
    ),
)
@given(small_chains())
def test_state_probabilities_equal_enumeration(function, sees, chain):
    initial, transition, log_lik = chain
    periods, states = log_lik.shape
    for t, found in enumerate(function(*chain)):
        seen = np.where(sees(np.arange(periods), t)[:, None], log_lik, 0)
        paths, joint = enumerate_paths(initial, transition, seen)
        expected = np.bincount(paths[:, t], softmax(joint), states)
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-300)


@given(small_chains())
def test_likelihood_and_best_path_equal_enumeration(chain):
    paths, joint = enumerate_paths(*chain)
    assert hmm.log_likelihood(*chain) == pytest.approx(logsumexp(joint), rel=1e-12)
    assert hmm.viterbi(*chain).tolist() == paths[joint.argmax()].tolist()


@given(small_chains(), st.booleans())
def test_paths_are_drawn_as_often_as_they_are_probable(chain, from_prior):
    initial, transition, log_lik = chain
    count, rng = 20_000, np.random.default_rng(1)
    many = np.tile(initial, (count, 1))
    if from_prior:
        log_lik = np.zeros_like(log_lik)
        drawn = hmm.simulate(many, transition, len(log_lik), rng)
    else:
        drawn = hmm.sample_paths(many, transition, log_lik, rng)
    expected = count * softmax(enumerate_paths(initial, transition, log_lik)[1])
    codes = np.ravel_multi_index(drawn.T, [len(initial)] * len(log_lik))
    found = np.bincount(codes, minlength=len(expected))
    assert not found[expected == 0].any()
    assert np.all(np.abs(found - expected) < 5 * np.sqrt(expected) + 3)


@pytest.mark.parametrize("function", [*PROBABILITIES, hmm.log_likelihood, hmm.viterbi])
def test_leading_dimensions_broadcast_and_inputs_are_untouched(function):
    rng = np.random.default_rng(2)
    chain = (
        distributions(rng, (4, 1, 3), 0),
        distributions(rng, (2, 5, 3, 3), 0),
        rng.normal(size=(4, 2, 6, 3)),
    )
    for array in chain:
        array.flags.writeable = False
    together = function(*chain)
    for draw, series in np.ndindex(4, 2):
        alone = function(chain[0][draw, 0], chain[1][series], chain[2][draw, series])
        np.testing.assert_allclose(together[draw, series], alone)


def test_a_state_ruled_out_for_thousands_of_steps_can_still_win():
    log_lik = np.tile([0.0, -1e5], (10_000, 1))
    log_lik[-1] = [-2e9, 0]
    chain = np.array([0.5, 0.5]), np.eye(2)[None], log_lik
    assert hmm.log_likelihood(*chain) == pytest.approx(np.log(0.5) - 9_999e5, abs=1e-4)
    assert np.all(hmm.smooth(*chain)[:, 1] == 1)
    assert np.all(hmm.filtered(*chain)[:-1, 0] == 1)
    assert np.all(hmm.viterbi(*chain) == 1)


def test_a_long_memoryless_chain_is_a_mixture():
    weights = np.array([0.2, 0.8])
    log_lik = np.random.default_rng(3).normal(-5_000, 3, (10_000, 2))
    chain = weights, np.tile(weights, (1, 2, 1)), log_lik
    assert hmm.log_likelihood(*chain) == pytest.approx(logsumexp(log_lik, 1, weights).sum(), 1e-12)
    np.testing.assert_allclose(hmm.smooth(*chain), softmax(log_lik + np.log(weights), 1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("transition", [np.eye(2), np.full((2, 2), 0.5)])
def test_impossible_data_spoil_only_their_own_chain(transition):
    log_lik = np.zeros((2, 4, 2))
    log_lik[0, 1] = -np.inf
    chain = np.array([0.5, 0.5]), transition[None], log_lik
    np.testing.assert_allclose(hmm.log_likelihood(*chain), [-np.inf, 0], atol=1e-12)
    assert np.isnan(hmm.smooth(*chain)[0]).all()
    np.testing.assert_allclose(hmm.smooth(*chain)[1], 0.5)
    np.testing.assert_allclose(hmm.leave_one_out(*chain)[0, 1], 0.5)


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 2), (1, 3, 3)])
def test_a_transition_of_the_wrong_shape_is_refused(shape):
    with pytest.raises(ModelError, match="shapes are"):
        hmm.smooth(np.full(2, 0.5), np.full(shape, 0.5), np.zeros((5, 2)))


@given(st.integers(0, 1_000), st.integers(1, 5))
def test_the_stationary_distribution_is_the_long_run(seed, states):
    transition = distributions(np.random.default_rng(seed), (3, states, states), 0)
    long_run = np.linalg.matrix_power(transition, 4_096)[:, 0]
    np.testing.assert_allclose(hmm.stationary(transition), long_run)


def test_stationary_distributions_of_awkward_chains():
    np.testing.assert_allclose(hmm.stationary([[1, 1e-20], [3e-20, 1]]), [0.75, 0.25])
    np.testing.assert_allclose(hmm.stationary([[0, 1], [1, 0]]), [0.5, 0.5])
    np.testing.assert_allclose(hmm.stationary([[0.9, 0.1], [0, 1]]), [0, 1])
    with pytest.raises(ModelError, match="no single stationary"):
        hmm.stationary(np.eye(2))
