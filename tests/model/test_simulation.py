"""`Model.simulate` draws from the documented priors and families."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import pgmkit as pk
from pgmkit.families import FAMILIES
from tests import cases
from tests.cases import GRAPH, case, table
from tests.model import oracle

ROWS = table(4_000, "a").assign(expected=3.0, n=12)
MEAN = 3 * np.exp(0.4)
OUTCOMES = {
    "poisson": ({}, stats.poisson(MEAN).cdf),
    "negative_binomial": ({"shape": 2}, stats.nbinom(2, 2 / (2 + MEAN)).cdf),
    "zero_inflated_poisson": ({"zero_prob": 0.3}, lambda y: 0.3 + 0.7 * stats.poisson.cdf(y, MEAN)),
    "binomial": ({}, stats.binom(12, expit(0.4)).cdf),
    "gaussian": ({"sigma": 2}, stats.norm(0.4, 2).cdf),
    "student_t": ({"sigma": 2, "nu": 2}, stats.t(2, 0.4, 2).cdf),
    "exponential": ({}, stats.expon(scale=MEAN).cdf),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_outcomes_follow_the_family(family):
    extras, cdf = OUTCOMES[family]
    sizes = {"log": {"exposure": "expected"}, "logit": {"trials": "n"}, "identity": {}}
    model = pk.Model("y ~ 1", ROWS.assign(y=1), family, **sizes[FAMILIES[family].link])
    y = np.sort(model.simulate({"intercept": 0.4} | extras, seed=1).data["y"])
    assert np.abs(np.searchsorted(y, y, "right") / len(y) - cdf(y)).max() < 0.03


@pytest.mark.parametrize(
    ("prior", "cdf"),
    [
        (pk.Normal(1, 2), stats.truncnorm(-0.5, np.inf, 1, 2).cdf),
        (pk.Normal(-10, 1), stats.truncnorm(10, np.inf, -10).cdf),
        (pk.StudentT(3, 0, 2), lambda x: 2 * stats.t.cdf(x / 2, 3) - 1),
        (pk.HalfStudentT(3, 2), lambda x: 2 * stats.t.cdf(x / 2, 3) - 1),
        (pk.Cauchy(0, 2), stats.halfcauchy(0, 2).cdf),
        (pk.HalfCauchy(2), stats.halfcauchy(0, 2).cdf),
        (pk.HalfNormal(2), stats.halfnorm(0, 2).cdf),
        (pk.Exponential(2), lambda x: 1 - np.exp(-2 * x)),
        (pk.PCSd(2, 0.1), lambda x: 1 - 0.1 ** (x / 2)),
        (pk.Gamma(3, 2), lambda x: stats.gamma.cdf(2 * x, 3)),
        (pk.InverseGamma(3, 2), lambda x: stats.gamma.sf(2 / x, 3)),
        (pk.GammaPrecision(3, 2), lambda x: stats.gamma.sf(2 / x**2, 3)),
        (pk.LogNormal(1, 2), lambda x: stats.norm.cdf(np.log(x), 1, 2)),
        (pk.Beta(2, 5), stats.beta(2, 5).cdf),
        (pk.Uniform(-1, 3), stats.uniform(0, 3).cdf),
    ],
    ids=lambda value: str(value) if isinstance(value, pk.priors.Prior) else "",
)
def test_draws_of_an_sd_follow_its_prior(prior, cdf):
    drawn = prior.draw((0, np.inf), np.random.default_rng(1), 4_000)
    assert stats.kstest(drawn, cdf).statistic < 0.03


def test_draws_of_rho_follow_the_penalised_complexity_prior():
    term = pk.bym2("area", GRAPH, rho=pk.PCRho(0.5, 0.7))
    rho = pk.Model("y ~ 1", table(1), terms=[term]).bound.terms[0].quantities[1]
    drawn, density = rho.draw(np.random.default_rng(1), 8_000), oracle.pc_rho(GRAPH, 0.5, 0.7)
    assert np.mean(drawn < 0.5) == pytest.approx(0.7, abs=0.02)
    above = integrate.quad(lambda value: np.exp(density(value)), 0.15, 0.9999, epsabs=1e-5)[0]
    assert np.mean(drawn > 0.15) == pytest.approx(above, abs=0.02)


def test_states_follow_the_chain_and_set_the_level():
    transition = [[0.9, 0.1], [0.3, 0.7]]
    given = {"intercept": [0, 2], "transition": transition}
    simulated = cases.series(ROWS).simulate(given, seed=1)
    state = simulated.rows["state"].to_numpy()
    moves = pd.crosstab(state[:-1], state[1:], normalize="index")
    np.testing.assert_allclose(moves, transition, atol=0.04)
    np.testing.assert_allclose(simulated.data["y"].groupby(state).mean(), np.exp([0, 2]), 0.06)


def test_outcomes_return_to_their_own_rows():
    rows = table().sample(frac=1, random_state=0)
    model = pk.Model("u + v ~ x", rows, "gaussian", area="area", time="t")
    given = {"intercept": [0, 5], "beta": {"v:x": -1, "u:x": 2}, "sigma": 1e-9}
    data = model.simulate(given, seed=1).data
    np.testing.assert_allclose(data[["u", "v"]], np.c_[2 * rows["x"], 5 - rows["x"]], atol=1e-6)
    assert "simulated" in data.attrs["notes"][0]


@pytest.mark.parametrize("name", cases.BUILDERS)
def test_a_seed_fixes_the_draw_and_the_values_are_the_posteriors(name):
    model = case(name)
    first, again, other = (model.simulate(seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.data, again.data)
    assert not first.data.equals(other.data)
    shapes = {variable.name: variable.shape for variable in model.bound.variables}
    assert {key: value.shape for key, value in first.values.items()} == shapes
    if "intercept" in (model.spec.regimes.switch if model.bound.chains else ()):
        assert (np.diff(np.atleast_2d(first.values["intercept"])[0]) > 0).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (3, "are a dict"),
        ({"tau": 1}, "no 'tau'"),
        ({"beta": [1, 2, 3]}, r"shape \(coef: 2\)"),
        ({"beta": {"x": 1}}, "wealth"),
        ({"beta": {"x": 1, "wealth": 1, "age": 1}}, "no age"),
        ({"bym2_rho": 2}, "between 0.0 and 1.0"),
        ({"transition": [[0.5, 0.6], [0.5, 0.5]]}, "sum to 1"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(pk.ModelError, match=message):
        case("county").simulate(values)
