"""Comparisons, batches and backtests. Only the last two tests run Stan."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pgmkit as pk
from pgmkit.backtesting import backtest
from pgmkit.backtesting.folds import fold_at
from pgmkit.backtesting.scores import crps
from pgmkit.batch import fit_many
from pgmkit.comparison import compare
from tests import cases
from tests.cases import table
from tests.posterior.known import fit_at

pytestmark = pytest.mark.filterwarnings("ignore::pgmkit.ConvergenceWarning")


def plain(rows, formula="y ~ 1", **options):
    return pk.Model(
        formula, rows, **{"exposure": "expected", "area": "area", "time": "t"} | options
    )


def at_level(model, level=0.0):
    values = {v.name: np.full(v.shape, 0.1) for v in model.bound.variables}
    return fit_at(model, values | {"intercept": np.array(level)}, repeats=2_000)


@pytest.fixture
def known_fits(monkeypatch):
    """Fitting gives a known posterior, and fails for a table of six periods if asked to."""

    def fit(model, seed=None, cores=None, progress=None):
        if "w" in model.spec.formula and model.data["t"].max() == 5:
            raise pk.SamplingError("Stan stopped.")
        return at_level(model)

    monkeypatch.setattr(pk.Model, "fit", fit)


def test_compare_pairs_the_rows_of_models_with_different_ids():
    rows = table()
    shuffled = plain(rows.sample(frac=1, random_state=1), area=None, strata="area")
    found = compare({"high": at_level(plain(rows), 0.5), "true": at_level(shuffled)})
    high, true = (stats.poisson.logpmf(rows["y"], rows["expected"] * r) for r in np.exp([0.5, 0]))
    assert found.index.tolist() == ["true", "high"]
    np.testing.assert_allclose(found["elpd"], [true.sum(), high.sum()])
    np.testing.assert_allclose(found["difference"], [0, (high - true).sum()])
    np.testing.assert_allclose(found["difference_se"], [0, np.std(high - true) * len(rows) ** 0.5])
    with pytest.warns(pk.ConvergenceWarning, match="true: APPROXIMATE"):
        assert not compare({"true": at_level(shuffled)})["converged"].any()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda rows: plain(rows[1:]), "35 and 34 outcomes"),
        (lambda rows: plain(rows.assign(y=rows["y"] + (rows.index == 7))), r"at \('b', 2\)"),
        (lambda rows: plain(rows.assign(t=rows["t"] + 1)), "different data"),
        (lambda rows: plain(rows, family="gaussian", exposure=None), "not on one scale"),
    ],
)
def test_compare_refuses_other_data(other, message):
    with pytest.raises(pk.PgmkitError, match=message):
        compare({"one": at_level(plain(table())), "two": at_level(other(table()))})


def test_one_failure_does_not_lose_the_batch(known_fits, capsys):
    models = {"bad": plain(table(6), "y ~ w"), "good": plain(table())}
    with pytest.warns(pk.ConvergenceWarning, match="bad: FAILED"):
        fits = fit_many(models)
    assert list(fits) == ["good"]
    assert "fitting good (2 of 2)" in capsys.readouterr().err
    assert isinstance(fits.errors["bad"], pk.SamplingError)
    assert fits.table.index.tolist() == ["bad", "good"]
    with pytest.raises(pk.SamplingError):
        fit_many({"bad": models["bad"]})
    with pytest.raises(pk.ModelError, match="no option sed"):
        fit_many(models, sed=1)


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=30), st.floats(-50, 50))
def test_crps_is_its_definition(draws, y):
    x = np.array(draws)
    exact = np.abs(x - y).mean() - np.abs(x[:, None] - x).mean() / 2
    assert crps(x[:, None], np.array([y]))[0] == pytest.approx(exact, abs=1e-9)


def test_scores_of_a_true_model(known_fits):
    rows = table(60)
    result = backtest(plain(rows), origins=[9], horizon=50, known="expected")
    later, found = rows[rows["t"] > 9], result.rows.loc["model"]
    truth = stats.poisson(later["expected"].to_numpy())
    np.testing.assert_allclose(found["log_score"], truth.logpmf(later["y"]))
    counts = np.arange(60)[:, None]
    exact = np.square(truth.cdf(counts) - (counts >= later["y"].to_numpy())).sum(axis=0)
    np.testing.assert_allclose(found["crps"], exact, atol=0.35)
    assert found["crps"].mean() == pytest.approx(exact.mean(), rel=0.01)
    assert stats.kstest(found["pit"], "uniform").pvalue > 0.01
    assert 0.94 < result.summary().loc["model", "coverage_95"] < 0.995
    np.testing.assert_allclose(result.calibration(4)["model"], 0.25, atol=0.08)
    assert "model, from 9: APPROXIMATE" in repr(result)


def test_the_baseline_is_the_last_value_and_its_past_changes(known_fits):
    rows = pd.DataFrame(
        {"area": "a", "t": range(6), "y": [10, 12, 14, None, 30, 14], "expected": 9}
    )
    found = backtest(plain(rows), [3], horizon=2).rows.loc["last value"]
    exact = [[14, 10, 18, 14], [14, 14, 14, 0]]
    np.testing.assert_allclose(found[["mean", "lower", "upper", "crps"]], exact)


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("per_period", [True, False])
def test_nothing_after_the_origin_reaches_a_forecast(known_fits, per_period, recorded):
    def forecasts(rows):
        rows = pk.io.expected_counts(rows, "y", "n", time="t", per_period=per_period)
        if not recorded:  # as after a round trip through a CSV file
            rows.attrs.clear()
        found = backtest(plain(rows, "y ~ x"), [4], horizon=3).rows
        return found[["mean", "lower", "upper"]]

    rows = table(8)
    later = rows["t"] > 4
    changed = rows.assign(y=rows["y"] + 50 * later, x=rows["x"] + 3 * later)
    # One rate over all periods, unrecorded, cannot be undone. An intercept absorbs it.
    assert forecasts(rows).equals(forecasts(changed)) == (recorded or per_period)


def test_a_covariate_is_held_from_where_it_stops_being_known():
    rows = table(8)
    fold = fold_at(plain(rows, "y ~ x + w + wealth"), 4, 3, {"x": 1})
    given, found = rows[rows["area"] == "b"].set_index("t"), fold.future[fold.future["area"] == "b"]
    assert fold.past["t"].max() == 4
    assert found["x"].tolist() == [given["x"][5]] * 3
    assert found["w"].tolist() == [given["w"][4]] * 3
    assert [note.split()[0] for note in fold.notes] == ["'x'", "'w'", "'expected'"]


def test_suppressed_outcomes_are_scored_as_intervals(known_fits):
    rows = table(8)
    model = plain(cases.suppressed(rows), suppressed=(1, 4))
    found = backtest(model, [3], 4, known="expected").rows.loc["model"]
    later = rows[rows["t"] > 3]
    hidden, truth = later["y"].between(1, 4).to_numpy(), stats.poisson(later["expected"])
    assert found["observed"].isna().tolist() == hidden.tolist()
    exact = np.log(truth.cdf(4) - truth.cdf(0))
    np.testing.assert_allclose(found["log_score"][hidden], exact[hidden])


def test_a_failed_fold_is_shown_and_dropped_for_every_model(known_fits):
    models = {"fails": plain(table(8), "y ~ w"), "works": plain(table(8))}
    with ThreadPoolExecutor(2) as executor:
        result = backtest(models, origins=2, horizon=2, executor=executor)
    assert result.folds.loc[("fails", 5), "verdict"].startswith("FAILED")
    assert result.rows.index.unique("origin").tolist() == [3]
    assert result.summary()["rows"].tolist() == [14, 14, 14]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"origins": 9}, "does not fit"),
        ({"origins": [4]}, "does not fit"),
        ({"origins": [40]}, "from 0 to 4"),
        ({"horizon": 0}, "horizon"),
        ({"known": "z"}, "read only 'expected'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(pk.PgmkitError, match=message):
        backtest(plain(table()), **options)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


def test_a_batch_has_the_same_draws_in_other_processes(processes):
    models, options = {"county": cases.case("county")}, {"seed": 3, "draws": 20, "chains": 2}
    here, there = fit_many(models, **options), fit_many(models, processes, **options)
    assert here["county"].idata["posterior"].equals(there["county"].idata["posterior"])
    assert not there.table["converged"].any()


def test_a_backtest_is_the_same_in_other_processes(processes):
    model = cases.county(cases.ragged(table(7)))
    options = {"origins": 1, "horizon": 2, "seed": 3, "draws": 20, "chains": 2}
    there = backtest(model, executor=processes, **options)
    pd.testing.assert_frame_equal(backtest(model, **options).rows, there.rows)
