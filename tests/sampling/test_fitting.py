"""The stopping rule, seeds, verdicts and approximations."""

import warnings

import numpy as np
import pytest

import pgmkit as pk
from pgmkit.sampling import run, space
from tests.cases import county, disease_map, series, table


@pytest.fixture(scope="module")
def model():
    return disease_map(table(4))


@pytest.fixture(scope="module")
def fit(model):
    return model.fit(seed=3)


def agree(a, b, names=None):
    ours, theirs = a.summary(names), b.summary(names)
    errors = np.hypot(ours["mcse_mean"], theirs["mcse_mean"])
    assert ((ours["mean"] - theirs["mean"]).abs() < 4 * errors).all()
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.2)


def test_a_default_fit_meets_the_standard_by_arviz_too(fit):
    import arviz_stats

    assert fit.diagnostics.ok
    assert repr(fit.diagnostics).startswith("Converged")
    found = arviz_stats.summary(fit.idata, kind="diagnostics", round_to="none")
    assert len(found) == len(fit.diagnostics.table) == 12
    assert found["r_hat"].max() == pytest.approx(fit.diagnostics.max_rhat)
    assert found["r_hat"].max() <= 1.01
    assert found[["ess_bulk", "ess_tail"]].min().min() >= 400


def test_the_seed_alone_sets_the_draws(model, fit):
    assert (
        model.fit(seed=3, cores=1, progress=True).idata["posterior"].equals(fit.idata["posterior"])
    )
    assert not model.fit(seed=4).idata["posterior"].equals(fit.idata["posterior"])


def test_a_fit_without_a_seed_records_the_one_it_drew(model):
    first = model.fit()
    again = model.fit(seed=int(first.idata.attrs["seed"]))
    assert again.idata["posterior"].equals(first.idata["posterior"])


def test_min_ess_is_met(model):
    assert model.fit(seed=1, min_ess=3_000).diagnostics.min_ess >= 3_000


@pytest.mark.parametrize(
    "short", [{"draws": 40}, {"max_iterations": 40}, {"chains": 1, "draws": 900}]
)
def test_a_short_fit_never_looks_converged(model, short):
    with pytest.warns(pk.ConvergenceWarning, match="NOT CONVERGED"):
        fit = model.fit(seed=1, **short)
    assert not fit.diagnostics.ok
    assert "NOT CONVERGED" in repr(fit)
    with pytest.warns(pk.ConvergenceWarning):
        fit.summary()


def test_draws_fixes_the_length(model):
    sizes = model.fit(seed=1, chains=3, draws=1_301).idata["posterior"].sizes
    assert (sizes["chain"], sizes["draw"]) == (3, 1_301)


def test_effects_outside_the_dense_map_have_the_same_posterior(model, fit, monkeypatch):
    monkeypatch.setattr(space, "MAX_DENSE", 5)
    agree(model.fit(seed=1), fit, ["intercept", "beta", "bym2_sd", "bym2_rho", "bym2"])


def test_many_draws_are_thinned(model, fit, monkeypatch):
    monkeypatch.setattr(run, "_MOST_KEPT", 1)
    long = model.fit(seed=1, min_ess=3_800)
    assert long.diagnostics.ok
    assert long.idata["posterior"].sizes["draw"] < long.idata.attrs["iterations"]
    agree(long, fit)


@pytest.mark.parametrize("method", ["laplace", "pathfinder"])
def test_approximations_are_near_and_labelled(model, fit, method):
    with pytest.warns(pk.ConvergenceWarning, match="APPROXIMATE"):
        rough = model.fit(seed=1, method=method)
        found = rough.summary("beta")
    exact = fit.summary("beta")
    assert not rough.diagnostics.ok
    assert list(found["approximate"]) == [method]
    assert abs(found["mean"] - exact["mean"]).max() < 0.5 * exact["sd"].max()
    np.testing.assert_allclose(found["sd"], exact["sd"], rtol=0.35)


def test_jumps_follow_from_the_structure():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pk.ConvergenceWarning)
        assert county(table()).fit(seed=1, draws=10).idata.attrs["jumps"]
        assert not series(table(11, "a")).fit(seed=1, draws=10).idata.attrs["jumps"]


@pytest.mark.parametrize(
    "bad",
    [{"seed": -1}, {"chains": 1}, {"draws": 0}, {"min_ess": 10}, {"method": "vi"}, {"cores": 0.5}],
)
def test_bad_options_are_named(model, bad):
    with pytest.raises(pk.ModelError, match=f"{next(iter(bad))}|chain"):
        model.fit(**bad)
