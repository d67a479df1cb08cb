"""Every result of every kind of model, against enumeration of paths and a dense grid of noise."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, softmax

import pgmkit as pk
from pgmkit.posterior import batches
from tests.cases import BUILDERS, case
from tests.posterior.known import enumerated, fit_at, mild_values, row_grids

pytestmark = pytest.mark.filterwarnings("error", "ignore::pgmkit.ConvergenceWarning")
N_DRAWS = 4_000
WITH_REGIMES = [name for name in BUILDERS if case(name).spec.regimes]
WITH_TIME = [name for name in BUILDERS if name not in ("map", "mixture")]


@cache
def known(name):
    model = case(name)
    values = mild_values(model)
    return model, values, fit_at(model, values, repeats=N_DRAWS), list(enumerated(model, values))


def smoothed(name):
    model, _, _, series = known(name)
    found = np.zeros((len(model.bound.panel.rows), model.bound.n_states))
    for rows, states, prior, density in series:
        weights = softmax(prior + density.sum(axis=1))
        found[rows] = np.einsum("p,prk->rk", weights, np.eye(model.bound.n_states)[states])
    return found


@pytest.mark.parametrize("name", BUILDERS)
def test_log_likelihood(name):
    model, values, _, series = known(name)
    total = sum(logsumexp(prior + density.sum(axis=1)) for _, _, prior, density in series)
    assert model.log_likelihood(values) == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize("name", WITH_REGIMES)
def test_smoothed_states(name):
    model, _, fit, _ = known(name)
    table = fit.state_probs(draws=2)
    assert table.index.equals(model.bound.panel.index())
    assert list(table) == list(range(1, model.bound.n_states + 1))
    np.testing.assert_allclose(table, smoothed(name), atol=1e-4)


@pytest.mark.parametrize("name", WITH_REGIMES)
def test_filtered_states_use_only_the_past(name):
    model, _, fit, series = known(name)
    table = fit.state_probs("filtered", draws=2).to_numpy()
    period = model.bound.panel.design.positions[model.spec.time_column]
    for rows, states, prior, density in series:
        for i, row in enumerate(rows):
            weights = softmax(prior + density[:, period[rows] <= period[row]].sum(axis=1))
            np.testing.assert_allclose(table[row], np.bincount(states[:, i], weights), atol=1e-4)


@pytest.mark.parametrize("name", WITH_REGIMES)
def test_best_and_sampled_paths(name):
    _, _, fit, series = known(name)
    best, paths = fit.viterbi(draws=2)["state"].to_numpy(), fit.sample_paths(N_DRAWS).to_numpy()
    for rows, states, prior, density in series:
        joint = prior + density.sum(axis=1)
        assert (best[rows] == states[joint.argmax()] + 1).all()
        share = softmax(joint)[(states + 1 == best[rows]).all(axis=1)].sum()
        assert (best[rows] == paths[rows].T).all(axis=1).mean() == pytest.approx(share, abs=0.035)


@pytest.mark.parametrize("name", BUILDERS)
def test_risk_and_exceedance(name):
    model, values, fit, _ = known(name)
    eta, joint = row_grids(model, values)
    weights = smoothed(name)[..., None] * softmax(joint, axis=2)
    risks = {"log": np.exp, "logit": expit, "identity": np.array}[model.bound.family.link](eta)
    mean = (weights * risks).sum(axis=(1, 2))
    sd = np.sqrt((weights * np.square(risks - mean[:, None, None])).sum(axis=(1, 2)))
    slack = 0.003 * np.ptp(risks[..., risks.shape[2] // 2], axis=1) + 1e-9  # for a rare state
    assert (abs(fit.risk()["mean"] - mean) <= 4.5 * sd / np.sqrt(N_DRAWS) + slack).all()
    threshold = float(np.mean(mean)) * 1.01
    above = (weights * (risks > threshold)).sum(axis=(1, 2))
    np.testing.assert_allclose(fit.exceedance(threshold)["probability"], above, atol=0.04)


@pytest.mark.parametrize("name", sorted(set(BUILDERS) - {"map", "space_time"}))
def test_leave_one_out_conditions_on_the_rest_of_the_series(name):
    model, _, fit, series = known(name)
    elpd = np.empty(len(model.bound.panel.rows))
    for rows, _, prior, density in series:
        joint = prior + density.sum(axis=1)
        elpd[rows] = logsumexp(joint) - logsumexp(joint[:, None] - density, axis=0)
    elpd[~model.bound.panel.informative] = np.nan
    np.testing.assert_allclose(fit.loo(draws=100).pointwise["elpd"], elpd, atol=1e-3)


def later_rows(model, ahead=(1, 3)):
    last = model.data[model.data["t"] == model.data["t"].max()].drop(columns=model.spec.outcomes)
    return pd.concat([last.assign(t=last["t"] + step) for step in ahead])


@pytest.mark.parametrize("name", BUILDERS)
def test_results_are_finite_repeatable_and_labelled(name, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_VALUES", 2_000)
    model = case(name)
    draws = [mild_values(model, seed) for seed in range(4)]
    calls = [pk.Fit.risk, pk.Fit.fitted, pk.Fit.predict, pk.Fit.residuals]
    calls += [lambda fit: fit.residuals("pearson"), lambda fit: fit.predict(model.data)]
    calls += [lambda fit: fit.predict(impute=True), lambda fit: fit.risk(by="group")]
    calls += [lambda fit, t=term: fit.effect(t.name) for term in model.bound.terms if term.axes]
    calls += [pk.Fit.durations] * (model.bound.n_states > 1)
    if name in WITH_TIME:
        calls += [lambda fit: fit.forecast(later_rows(model)), lambda fit: fit.risk(by="time")]
        calls += [lambda fit: fit.forecast(later_rows(model), kind="risk", by="time")]
    first, second = fit_at(model, *draws, repeats=25), fit_at(model, *draws, repeats=25)
    backwards = [call(second) for call in calls[::-1]][::-1]
    for call, again in zip(calls, backwards, strict=True):
        table = call(first)
        pd.testing.assert_frame_equal(table, again)
        assert table.attrs["verdict"].startswith("APPROXIMATE")
        assert np.isfinite(table.dropna()).all(axis=None)
        assert table.notna().all(axis=1).mean() > 0.5
    for table in (first.fitted(impute=True), first.predict(impute=True)):
        assert table["mean"].notna().all()
