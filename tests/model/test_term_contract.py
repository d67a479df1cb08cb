"""What every term must do. A new kind of term fails here until it has an example."""

import pickle

import numpy as np
import pytest

import pgmkit as pk
from pgmkit.terms import TERMS
from tests.cases import GRAPH, ragged, table
from tests.model.oracle import Oracle, effect_distribution

EXAMPLES = [
    *(kind("area", GRAPH) for kind in (pk.icar, pk.bym, pk.bym2, pk.car, pk.leroux)),
    pk.icar("area", GRAPH, scaled=False, slope="x"),
    pk.bym2("area", GRAPH, per="t"),
    *(kind("t") for kind in (pk.rw1, pk.rw2, pk.ar1)),
    pk.rw1("t", start=2, slope="w"),
    pk.seasonal("t", 2),
    pk.seasonal("t", 4),
    pk.iid("group"),
    pk.iid("t"),
    pk.noise(),
    *(pk.interaction("area", GRAPH, "t", type=k) for k in (1, 2, 3, 4)),
    pk.interaction("area", GRAPH, "t", order=2),
    pk.spacetime_ar("area", GRAPH, "t"),
]
SETTINGS = {"sd": 0.7, "spatial_sd": 0.8, "iid_sd": 0.3, "rho": 0.8, "phi": -0.6, "trend": 0.4}
N_DRAWS, KNOWN, AHEAD = 1_000, 5, 2


def each(terms):
    return pytest.mark.parametrize("term", terms, ids=lambda term: term.kind)


def bound(term, n_periods=KNOWN):
    model = pk.Model("y ~ 1", ragged(table(n_periods)), terms=[term], area="area", time="t")
    return model, model.bound.terms[0]


def settings(term):
    return {
        q.name: np.array(SETTINGS[q.name.removeprefix(f"{term.name}_")]) for q in term.quantities
    }


def repeated(values, n):
    return {name: np.broadcast_to(value, (n, *value.shape)) for name, value in values.items()}


def assert_gaussian(draws, mean, covariance):
    """Draws obey the constraints exactly, and are standard normal once whitened."""
    variances, basis = np.linalg.eigh(covariance)
    free, rotated = variances > 1e-9, (draws.reshape(len(draws), -1) - mean) @ basis
    np.testing.assert_allclose(rotated[:, ~free], 0, atol=1e-7)
    if free.any():
        white, error = rotated[:, free] / np.sqrt(variances[free]), len(draws) ** -0.5
        assert np.abs(white.mean(axis=0)).max() < 4.5 * error
        assert np.abs(white.T @ white / len(white) - np.eye(free.sum())).max() < 6 * error
        assert abs(np.square(white).mean() - 1) < 4 * np.sqrt(2 / white.size)


def test_every_kind_has_an_example():
    assert {term.kind for term in EXAMPLES} == set(TERMS)


@each([term for term in EXAMPLES if term.columns])
def test_prior_draws_have_the_documented_covariance(term):
    _, own = bound(term)
    values, rng = settings(own), np.random.default_rng(1)
    draws = np.array([own.draw_effect(values, rng) for _ in range(N_DRAWS)])
    assert draws.shape[1:] == own.variables[-1].shape
    assert_gaussian(draws, *effect_distribution(term, values, draws.shape[-1]))


@each(EXAMPLES)
def test_each_row_gets_its_own_level(term):
    model, own = bound(term)
    draws, design = repeated(model.simulate(seed=1).values, 1), model.bound.panel.design
    eta, noise = Oracle(model).predictor(draws)
    np.testing.assert_allclose(model.bound.predictor(draws, design, None), eta, atol=1e-12)
    sd = own.noise_sd(draws, design, None)
    np.testing.assert_allclose(noise, np.broadcast_to(0 if sd is None else sd**2, noise.shape))


@each([term for term in EXAMPLES if "t" in term.columns and not term.is_row_noise])
def test_new_periods_continue_the_process(term):
    """They follow the longer process, given its past. Sums over time no longer constrain it."""
    _, own = bound(term)
    values, rng = settings(own), np.random.default_rng(1)
    past = own.draw_effect(values, rng)
    longer = own.extend(repeated(values | {own.name: past}, N_DRAWS), KNOWN + AHEAD, rng)
    np.testing.assert_array_equal(longer[0, ..., :KNOWN], past)
    order = {"rw1": 1, "rw2": 2}.get(term.kind, 0)
    if term.kind == "interaction" and term.type in (2, 4):
        order = term.order
    steps = np.kron(np.eye(past.size // KNOWN), np.diff(np.eye(KNOWN + AHEAD), order, axis=0))
    covariance = steps @ effect_distribution(term, values, KNOWN + AHEAD)[1] @ steps.T
    drawn = longer.reshape(N_DRAWS, -1) @ steps.T
    new = np.arange(len(steps)) % (KNOWN + AHEAD - order) >= KNOWN - order
    gain = covariance[new][:, ~new] @ np.linalg.pinv(covariance[~new][:, ~new], 1e-10)
    left = covariance[new][:, new] - gain @ covariance[~new][:, new]
    assert_gaussian(drawn[:, new], gain @ drawn[0, ~new], left)


@each(EXAMPLES)
def test_rows_of_later_periods_get_a_finite_predictor(term):
    model, _ = bound(term)
    panel, draws = model.bound.panel, repeated(model.simulate(seed=1).values, 3)
    design = panel.locate(panel.prepared(table(KNOWN + AHEAD)))
    eta = model.bound.predictor(draws, design, np.random.default_rng(1))
    assert eta.shape == (3, len(design), 1)
    assert np.isfinite(eta).all()


@each(EXAMPLES)
def test_a_term_is_a_value_that_prints_its_priors(term):
    model, own = bound(term)
    assert pickle.loads(pickle.dumps(term)) == term
    assert all(f"  {quantity.name}" in repr(model) for quantity in own.quantities)
