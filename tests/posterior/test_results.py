"""Aggregates, effects, predictions and forecasts whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import pgmkit as pk
from tests import cases
from tests.cases import GRAPH, case, table
from tests.posterior.known import fit_at, mild_values

pytestmark = pytest.mark.filterwarnings("error", "ignore::pgmkit.ConvergenceWarning")
N = 4_000
MOVES = np.array([[0.9, 0.1], [0.25, 0.75]])


def repeated(model, **values):
    values = mild_values(model) | {name: np.array(v, float) for name, v in values.items()}
    return fit_at(model, values, repeats=N), values


def chains(rows=None, **options):
    rows = cases.ragged(table()) if rows is None else rows
    regimes = pk.Regimes(2, time="t", by="area", **options)
    return pk.Model("y ~ 1", rows, exposure="expected", regimes=regimes)


def test_groups_are_weighted_within_each_draw():
    model = pk.Model("y ~ x", table(), exposure="expected", area="area", time="t")
    slopes = np.linspace(-0.5, 0.5, 9)
    fit = fit_at(model, *({"intercept": np.array(0.2), "beta": np.array([b])} for b in slopes))
    rows = model.data
    counts = pd.DataFrame(np.exp(0.2 + np.outer(rows["x"], slopes))).mul(rows["expected"], axis=0)
    for by, column in {"area": "area", "time": "t", "group": "group"}.items():
        totals, sums = counts.groupby(rows[column]).sum(), rows.groupby(column)[["expected", "n"]]
        draws = totals.div(sums.sum()["expected"], axis=0)
        found = fit.risk(0.5, by=by)
        assert found.index.tolist() == draws.index.tolist()
        exact = [
            draws.mean(axis=1),
            draws.std(axis=1),
            *draws.quantile([0.25, 0.75], axis=1).values,
        ]
        np.testing.assert_allclose(found.T, exact)
        np.testing.assert_allclose(
            fit.exceedance(1.5, by)["probability"], (draws > 1.5).mean(axis=1)
        )
        rates = 1000 * totals.mean(axis=1) / sums.sum()["n"]
        np.testing.assert_allclose(fit.rate(1000, "n", by=by)["mean"], rates)
        np.testing.assert_allclose(fit.fitted(by=by)["mean"], totals.mean(axis=1))
    assert fit.risk(by=["group", "time"]).index.names == ["group", "t"]


def test_outcomes_are_never_added_together():
    fit, _ = repeated(case("two_outcomes"))
    assert fit.risk(by="time").index.names == ["t", "outcome"]


def test_an_area_without_rows_is_predicted_where_it_can_be():
    rows = table().assign(wave=lambda rows: rows["t"] % 2)
    terms = [pk.bym2("area", GRAPH), pk.rw1("t")]
    fit, values = repeated(pk.Model("y ~ wave", rows, exposure="expected", terms=terms))
    eta = (
        values["intercept"]
        + values["bym2"][6]
        + values["rw1"]
        + values["beta"] * (np.arange(5) % 2)
    )
    exact = np.average(np.exp(eta), weights=rows.groupby("t")["expected"].sum())
    assert fit.risk(by="area").loc["g", "mean"] == pytest.approx(exact)
    unknown, _ = repeated(case("county"))  # its covariates are not known for "g"
    assert unknown.risk(by="area")["mean"].isna().tolist() == [a == "g" for a in "abcdefgh"]
    assert np.isnan(unknown.exceedance(by="area").loc["g", "probability"])


def test_an_area_without_rows_has_each_outcome():
    model = pk.Model("u + v ~ 1", table(), "gaussian", terms=[pk.icar("area", GRAPH)], time="t")
    fit, values = repeated(model)
    found = fit.risk(by="area")["mean"].unstack()
    np.testing.assert_allclose(found, values["icar"][:, None] + values["intercept"])


def test_an_area_without_rows_starts_its_own_chain():
    regimes, terms = pk.Regimes(2, time="t", by="area"), [pk.bym2("area", GRAPH)]
    model = pk.Model("y ~ 1", table(2), regimes=regimes, terms=terms)
    fit, _ = repeated(model, intercept=[0, 1], transition=MOVES, initial=[0, 1], bym2=np.zeros(8))
    exact = (np.e + MOVES[1] @ [1, np.e]) / 2
    assert fit.risk(by="area").loc["g", "mean"] == pytest.approx(exact, abs=0.03)


def test_parts_have_their_whole_conditional_distribution():
    fit, values = repeated(case("map"), bym2_sd=0.8, bym2_rho=0.6)
    spatial = 0.64 * 0.6 * np.linalg.pinv(fit.model.bound.terms[0].field.precision.toarray())
    gain = spatial @ np.linalg.inv(spatial + 0.64 * 0.4 * np.eye(8))
    found, rest = (fit.effect("bym2", part, draws=N) for part in ("spatial", "unstructured"))
    np.testing.assert_allclose(found["mean"], gain @ values["bym2"], atol=0.025)
    np.testing.assert_allclose(found["sd"], np.sqrt(np.diag(spatial - gain @ spatial)), rtol=0.05)
    np.testing.assert_allclose(found["mean"] + rest["mean"], fit.effect("bym2")["mean"])
    assert found.index.tolist() == list("abcdefgh")


def test_durations():
    fit, _ = repeated(chains(), transition=MOVES)
    np.testing.assert_allclose(fit.durations()["mean"], [10, 4])
    fit, values = repeated(case("separate"))
    assert fit.durations().loc[("b", 2), "mean"] == pytest.approx(1 / values["transition"][1, 1, 0])


def test_viterbi_is_the_path_of_the_larger_mode():
    model = cases.series(pd.DataFrame({"t": range(4), "y": [9, 10, 11, 10]}))
    common = {"transition": MOVES, "initial": np.array([0.5, 0.5])}
    low, high = (common | {"intercept": np.log(means)} for means in ([10, 90], [0.1, 10]))
    assert fit_at(model, low, high, high).viterbi()["state"].tolist() == [2] * 4
    assert fit_at(model, high, low, low).viterbi()["state"].tolist() == [1] * 4


def test_forecast_carries_each_series_from_its_own_last_state():
    fit, _ = repeated(chains(), intercept=[-0.3, 0.3], transition=MOVES, initial=[0.4, 0.6])
    future = pd.DataFrame({"area": ["b", "a", "a", "new"], "t": [5, 7, 5, 6], "expected": 20.0})
    last, power = fit.state_probs("filtered"), np.linalg.matrix_power
    shares = [last.loc[("b", 3)] @ power(MOVES, 2), last.loc[("a", 4)] @ power(MOVES, 3)]
    shares += [last.loc[("a", 4)] @ MOVES, [0.4, 0.6]]
    exact = np.array(shares) @ np.exp([-0.3, 0.3])
    risk = fit.forecast(future.drop(columns="expected"), kind="risk")
    assert risk.index.tolist() == list(zip(future["area"], future["t"], strict=True))
    np.testing.assert_allclose(risk["mean"], exact, atol=0.02)
    np.testing.assert_allclose(fit.forecast(future)["mean"], 20 * exact, atol=0.5)
    pd.testing.assert_frame_equal(fit.forecast(future[::-1])[::-1], fit.forecast(future))


def test_future_covariates_drive_the_transitions():
    model = chains(table(), covariates="w")
    fit, _ = repeated(
        model, intercept=[0, 1], transition=MOVES, transition_beta=[[[0, 1], [-1, 0]]]
    )
    future = pd.DataFrame({"area": "a", "t": [5, 6], "w": [2.0, -1.0]})
    shares, exact = fit.state_probs().loc[("a", 4)].to_numpy(), []
    for w in future["w"] - model.data["w"].mean():
        odds = MOVES * np.exp([[0, w], [-w, 0]])
        shares = shares @ (odds / odds.sum(axis=1, keepdims=True))
        exact.append(shares @ [1, np.e])
    np.testing.assert_allclose(fit.forecast(future, kind="risk")["mean"], exact, atol=0.05)


def test_rows_of_a_forecast_share_their_time_term():
    model = pk.Model("u ~ 1", table(), "gaussian", terms=[pk.rw1("t")], area="area")
    fit, values = repeated(model, rw1_sd=2, sigma=1)
    future = pd.DataFrame({"area": list("abcd"), "t": 7})
    one, total = fit.forecast(future).iloc[0], fit.forecast(future, by="time").loc[7]
    assert one["mean"] == pytest.approx(values["intercept"] + values["rw1"][-1], abs=0.2)
    assert one["sd"] == pytest.approx(np.sqrt(3 * 4 + 1), rel=0.04)
    assert total["sd"] == pytest.approx(np.sqrt(4**2 * 3 * 4 + 4), rel=0.04)


def test_new_covariates_and_new_groups():
    model = pk.Model("u ~ x", table(), "gaussian", terms=[pk.iid("group")])
    fit, _ = repeated(model, intercept=1, beta=[2], iid=[0.5, 0, 0], iid_sd=2, sigma=1)
    found = fit.predict(pd.DataFrame({"x": [10, 0], "group": ["p", "other"]}, ["one", "two"]))
    assert found.index.tolist() == ["one", "two"]
    np.testing.assert_allclose(found[["mean", "sd"]], [[21.5, 1], [1, np.sqrt(5)]], atol=0.12)


def test_a_mixtures_new_rows_do_not_inherit_old_states():
    rows = pd.DataFrame({"y": [100, 0, 1, 90]})
    model = pk.Model("y ~ 1", rows, regimes=pk.Regimes(2, memory=False))
    fit, _ = repeated(model, intercept=np.log([1, 100]), weights=[0.8, 0.2])
    np.testing.assert_allclose(fit.predict(rows)["mean"], 20.8, atol=2.5)
    np.testing.assert_allclose(fit.predict()["mean"], [100, 1, 1, 100], atol=0.6)


def test_suppressed_counts_are_estimated_only_if_asked():
    rows = pd.DataFrame({"y": [12, "Suppressed", None, 0]})
    fit, _ = repeated(pk.Model("y ~ 1", rows, suppressed=(1, 9)), intercept=np.log(8))
    for result in (fit.predict(), fit.fitted()):
        assert result["mean"].isna().tolist() == [False, True, False, False]
        assert result["observed"].isna().tolist() == [False, True, True, False]
    imputed = fit.predict(impute=True)
    exact = stats.poisson(8).expect(lb=1, ub=9, conditional=True)
    np.testing.assert_allclose(imputed["mean"], [8, exact, 8, 8], atol=0.15)
    assert imputed.loc[1, "upper"] == 9


@pytest.mark.parametrize("kind", ["quantile", "pearson"])
def test_residuals_are_standard_under_the_truth_and_show_a_fault(kind):
    model = cases.county(table(150))
    given = {"intercept": [0, 0.7], "beta": 0.1, "noise_sd": 0.4, "transition": MOVES}
    truth = model.simulate(given, seed=1)
    fit = fit_at(model.with_data(truth.data), truth.values, repeats=400)
    found = fit.residuals(kind)["residual"]
    assert abs(found.mean()) < 0.1
    assert found.std() == pytest.approx(1, abs=0.1)
    if kind == "quantile":
        assert stats.kstest(found, "norm").pvalue > 0.01
    wrong = truth.values | {"bym2": truth.values["bym2"] - np.eye(8)[3]}
    by_area = fit_at(fit.model, wrong, repeats=400).residuals(kind, by="area")["residual"]
    assert by_area["d"] > 5 > by_area.drop("d").abs().max()
    assert pk.explore.morans_i(by_area, GRAPH).n_areas == 5


@pytest.mark.parametrize("kind", ["bym2", "bym", "car", "leroux", "iid"])
def test_a_level_of_one_row_is_integrated_out_of_leave_one_out(kind):
    term = pk.iid("area") if kind == "iid" else getattr(pk, kind)("area", GRAPH)
    rows = table(1, "abcdefgh")
    model = pk.Model("y ~ 1", rows, exposure="expected", terms=[term])
    sds = {v.name: 0.6 for v in model.bound.variables if v.name.endswith(("_sd", "_rho"))}
    fit, values = repeated(model, **sds)
    adjacency, eye = GRAPH.adjacency.toarray(), np.eye(8)
    degree = np.diag(np.maximum(adjacency.sum(axis=1), 1))
    icar = np.linalg.pinv(degree - adjacency)
    scale = GRAPH.scaling_factors[GRAPH.component][:, None]
    shape = {
        "bym2": 0.6 * icar / scale + 0.4 * eye,
        "bym": icar + eye,
        "car": np.linalg.inv(degree - 0.6 * adjacency),
        "leroux": np.linalg.inv(0.6 * (degree - adjacency) + 0.4 * eye),
        "iid": eye,
    }[kind]
    precision, level, exact = np.linalg.inv(0.36 * shape), np.linspace(-6, 6, 2001), []
    for i, row in rows.iterrows():
        effects = np.where(eye[i], level[:, None], values[kind])
        prior = -0.5 * np.einsum("gi,ij,gj->g", effects, precision, effects)
        mean = row["expected"] * np.exp(values["intercept"] + level)
        exact.append(logsumexp(prior + stats.poisson.logpmf(row["y"], mean)) - logsumexp(prior))
    np.testing.assert_allclose(fit.loo(draws=100).pointwise["elpd"], exact, atol=1e-4)


def test_leave_one_out_of_a_conjugate_model():
    y = np.array([3, 9, 4, 6, 5, 12, 2, 7])
    means = stats.gamma(1 + y.sum(), scale=1 / (1 + len(y))).rvs(N, random_state=1)
    model = pk.Model("y ~ 1", pd.DataFrame({"y": y}))
    found = fit_at(model, *({"intercept": np.log(mean)} for mean in means)).loo()
    exact = stats.nbinom.logpmf(y, 1 + y.sum() - y, len(y) / (1 + len(y)))
    np.testing.assert_allclose(found.pointwise["elpd"], exact, atol=0.06)
    assert found.se == pytest.approx(np.sqrt(len(y)) * exact.std(), rel=0.05)
    assert found.unreliable.empty
    assert repr(found).startswith("APPROXIMATE")


def test_log_likelihood_needs_only_what_is_free():
    rows = pd.DataFrame({"t": range(3), "y": [0, 4, 9], "x": [0, 1.0, 3], "w": [1.0, 0, 0]})
    model = pk.Model("y ~ x + w", rows, priors={"intercept": 0.5, "beta": {"w": 2}})
    exact = stats.poisson.logpmf(rows["y"], np.exp(0.5 + 0.3 * rows["x"] + 2 * rows["w"])).sum()
    assert model.log_likelihood({"beta": {"x": 0.3}}) == pytest.approx(exact)
    model = pk.Model("y ~ 1", rows, regimes=pk.Regimes(2, time="t", initial="stationary"))
    values = {"intercept": np.log([1, 6]), "transition": [[0, 1], [1, 0]]}
    paths = stats.poisson.pmf(rows["y"], [[1, 6, 1], [6, 1, 6]]).prod(axis=1)
    assert model.log_likelihood(values) == pytest.approx(np.log(paths.mean()))
    with pytest.raises(pk.ModelError, match="needs a value for 'intercept'"):
        model.log_likelihood({"transition": MOVES})


def test_every_result_of_an_unconverged_fit_warns():
    fit, _ = repeated(case("county"))
    for call in (fit.risk, fit.state_probs, fit.loo, fit.predict):
        with pytest.warns(pk.ConvergenceWarning, match="APPROXIMATE"):
            call(draws=100)


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("map", lambda fit: fit.state_probs(), "no regimes"),
        ("map", lambda fit: fit.risk(by="time"), "time="),
        ("map", lambda fit: fit.risk(by="nowhere"), "no column 'nowhere'"),
        ("map", lambda fit: fit.risk(95), "between 0 and 1"),
        ("map", lambda fit: fit.risk(draws=0), "whole number"),
        ("map", lambda fit: fit.rate(), "population="),
        ("map", lambda fit: fit.effect("icar"), "'bym2'"),
        ("map", lambda fit: fit.effect("bym2", "both"), "'spatial'"),
        ("map", lambda fit: fit.forecast(table(1)), "needs periods"),
        ("map", lambda fit: fit.predict(table(1).drop(columns="x")), "no column 'x'"),
        ("map", lambda fit: fit.predict(table(1, "az")), "z"),
        ("map", lambda fit: fit.loo(draws=10), "at least 100"),
        ("time", lambda fit: fit.exceedance(), "is a probability"),
        ("county", lambda fit: fit.state_probs("viterbi"), "'filtered'"),
        ("county", lambda fit: fit.effect("noise"), "each row"),
        ("county", lambda fit: fit.forecast(table(6)[lambda r: r["t"] > 3]), "already seen"),
        ("county", lambda fit: fit.predict(table(1)), "before its series starts"),
        ("county", lambda fit: fit.forecast(table(1).assign(t=50_000)), "limit"),
        ("county", lambda fit: fit.forecast(table(0)), "at least one row"),
        ("pooled", lambda fit: fit.forecast(table(1, "z").assign(t=9)), "own parameters"),
    ],
)
def test_mistakes_are_named(name, call, message):
    with pytest.raises(pk.PgmkitError, match=message):
        call(fit_at(case(name), mild_values(case(name)), repeats=100))
