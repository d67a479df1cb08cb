"""Integrating a row's noise out, and drawing it, against a dense grid and SciPy's densities."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

from pgmkit.families import FAMILIES
from pgmkit.posterior.noise import Noisy, draw_eta, log_marginal
from tests.posterior.known import log_prob

pytestmark = pytest.mark.filterwarnings("error")
COUNTS = [(0, 0), (1, 1), (7, 7), (300, 300), (5000, 5000), (0, 9), (1, 9)]
CASES = {
    "poisson": ({}, COUNTS),
    "negative_binomial": ({"shape": 2.5}, COUNTS),
    "zero_inflated_poisson": ({"zero_prob": 0.2}, COUNTS),
    "binomial": ({"trials": 5000.0}, COUNTS),
    "exponential": ({}, [(0.01, 0.01), (40.0, 40.0)]),
    "gaussian": ({"sigma": 0.3}, [(-2.0, -2.0), (9.0, 9.0)]),
    "student_t": ({"sigma": 0.1, "nu": 3.0}, [(-2.0, -2.0), (9.0, 9.0)]),
}


def noisy(lower, upper, mean, sd, extras, n=1):
    extras = {name: np.array(value, float) for name, value in ({"trials": 1} | extras).items()}
    bounds = np.array(lower, float), np.array(upper, float)
    return Noisy(*bounds, np.full(n, mean, float), np.array(sd), extras)


def on_grid(family, lower, upper, mean, sd, extras):
    eta = np.linspace(min(mean - 9 * sd, -14), max(mean + 9 * sd, 14), 8_001)
    joint = log_prob(family, lower, upper, eta, extras) + stats.norm.logpdf(eta, mean, sd)
    return eta, joint + np.log(eta[1] - eta[0])


@pytest.mark.parametrize("family", CASES)
def test_marginal_from_zero_to_thousands(family):
    extras, outcomes = CASES[family]
    for bounds, mean, sd in itertools.product(outcomes, (-4, 0.5, 7), (0.05, 0.33, 0.9, 2, 3)):
        found = log_marginal(FAMILIES[family], noisy(*bounds, mean, sd, extras))[0]
        exact = logsumexp(on_grid(family, *bounds, mean, sd, extras)[1])
        assert found == pytest.approx(exact, abs=1e-4), (bounds, mean, sd)


@given(st.floats(0.5, 300), st.floats(0.03, 5), st.floats(0.05, 2), st.floats(-10, 10))
def test_student_t_of_any_shape(nu, sigma, sd, y):
    arguments = y, y, 0, sd, {"nu": nu, "sigma": sigma}
    exact = logsumexp(on_grid("student_t", *arguments)[1])
    found = log_marginal(FAMILIES["student_t"], noisy(*arguments))[0]
    assert found == pytest.approx(exact, abs=1e-3)


@given(st.floats(-3, 3), st.floats(0, 3), st.integers(1, 40))
def test_probabilities_sum_to_one(mean, sd, trials):
    total = log_marginal(FAMILIES["binomial"], noisy(0, trials, mean, sd, {"trials": trials}))
    assert total[0] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("family", CASES)
def test_draws_follow_the_conditional(family):
    (extras, outcomes), rng = CASES[family], np.random.default_rng(0)
    for bounds, sd in itertools.product(outcomes, (0.3, 2)):
        drawn = draw_eta(FAMILIES[family], noisy(*bounds, 2, sd, extras, 10_000), rng)
        eta, joint = on_grid(family, *bounds, 2, sd, extras)
        below = np.interp(drawn, eta, softmax(joint).cumsum() - softmax(joint) / 2)
        assert stats.kstest(below, "uniform").pvalue > 1e-4, (bounds, sd)
