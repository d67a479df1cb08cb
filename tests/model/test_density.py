"""Each compiled program has exactly the documented posterior."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit, xlogy

import pgmkit as pk
from tests import cases
from tests.cases import GRAPH, case, table
from tests.model import oracle
from tests.model.exactness import assert_exact


def of(distribution):
    return lambda x, _: distribution.logpdf(x)


def dirichlet(concentration=1.0):
    return lambda x, _: xlogy(np.array(concentration) - 1, x)


def half_normal(sd):
    return of(stats.halfnorm(scale=sd))


def observed(model, outcome="y"):
    return model.data[model.data[outcome].notna()]


def default_intercept(level, means=(), unit=1.0):
    """About the intercept at the mean covariates."""

    def density(intercept, values):
        shift = np.dot(means, values["beta"]) if len(means) else 0
        return stats.norm.logpdf(intercept + shift, level, 2.5 * unit)

    return density


def default_slopes(columns, unit=1.0):
    return of(stats.norm(0, 1.5 * unit / columns.std(ddof=0).to_numpy()))


def crude_rate(rows, exposure="expected"):
    counts = rows["y"].replace("Suppressed", 2.5).astype(float)
    return np.log((counts.sum() + 0.5) / (rows[exposure].sum() if exposure else len(rows)))


def default_regression(model, covariates):
    rows = observed(model)
    intercept = default_intercept(crude_rate(rows), rows[covariates].mean())
    return {"intercept": intercept, "beta": default_slopes(rows[covariates])}


def root_mean_square(values):
    return np.sqrt(np.mean(np.square(values)))


def step_sd(covariance):
    """The default prior of a step's sd: that of the whole effect is about HalfNormal(1)."""
    return half_normal(np.diag(covariance).mean() ** -0.5)


def county_priors(n_states):
    priors = {"intercept": of(stats.norm(0, 1)), "beta": of(stats.norm(0, 0.5))}
    priors |= {"bym2_sd": half_normal(0.5), "bym2_rho": of(stats.beta(2, 2))}
    chains = {"transition": dirichlet(), "initial": dirichlet()} if n_states > 1 else {}
    return priors | chains | {"noise_sd": half_normal(0.5)}


def map_priors(model):
    priors = {"bym2_sd": half_normal(1), "bym2_rho": of(stats.beta(2, 2))}
    return default_regression(model, ["x"]) | priors


def series_priors(model):
    intercept = default_intercept(crude_rate(observed(model), None))
    return {"intercept": intercept, "transition": dirichlet(), "initial": dirichlet()}


def only(rows, cells):
    """The same rows, with an outcome in just a few of them."""
    return rows.assign(y=rows["y"].where(rows.index.isin(cells)))


@pytest.mark.parametrize("name", ["county", "county_3_states", "county_1_state"])
def test_county_layout(name):
    assert_exact(case(name), county_priors(case(name).spec.regimes.n_states), quiet_noise=True)


def test_county_with_series_long_enough_to_rescale():
    assert_exact(cases.county(table(10, "abd")), county_priors(2), quiet_noise=True)


@pytest.mark.parametrize("n_states", [1, 2, 3])
def test_row_noise_integrates_out(n_states):
    graph = pk.Graph.from_edges([("b", "c")], nodes=list("abc"))
    rows = only(table(3, "ab"), [0, 2, 4] if n_states < 3 else [0, 2])
    rows = rows.assign(wealth=rows["w"])
    assert_exact(cases.county(rows, n_states, graph), county_priors(n_states), n_nodes=18)


@pytest.mark.parametrize(
    "edges",
    [cases.EDGES, [], [("a", other) for other in "bcdefgh"], [("a", "h")]],
    ids=["islands", "no borders", "connected", "one border"],
)
def test_bym2(edges):
    model = cases.disease_map(table(1), pk.Graph.from_edges(edges, nodes=list("abcdefgh")))
    assert_exact(model, map_priors(model))


@pytest.mark.parametrize("n_periods", [1, 3])
@pytest.mark.parametrize("edges", [cases.EDGES, [("a", other) for other in "bcdefgh"]])
def test_bym2_on_a_large_map(edges, n_periods):
    rows = table(n_periods, "abcdefgh")
    rows["y"] *= 1 + 30 * (rows["area"] > "d")  # so that there is a field to sketch
    model = cases.large_map(rows, pk.Graph.from_edges(edges, nodes=list("abcdefgh")))
    assert model.stan_data["bym2_sketch"].any()
    assert_exact(model, map_priors(model) | {"shape": of(stats.lognorm(2, scale=np.exp(2)))})


@pytest.mark.parametrize("x_varies_with_both", [True, False])
def test_a_grid_of_areas_and_periods(x_varies_with_both):
    rows = cases.ragged(table())
    model = cases.crossed(rows if x_varies_with_both else rows.assign(x=rows["wealth"] ** 2))
    assert model.stan_data["n_rows"] == 8 * 5
    assert bool(model.stan_data["X_rows"]) == x_varies_with_both
    priors = map_priors(model) | default_regression(model, ["x", "wealth", "tide"])
    priors |= {"rw1_sd": step_sd(oracle.walk(5, 1))}
    assert_exact(model, priors | {"shape": of(stats.lognorm(2, scale=np.exp(2)))})


def test_a_poisson_grid_without_exposure():
    terms = [pk.icar("area", GRAPH), pk.iid("t"), pk.rw1("t")]
    model = pk.Model("y ~ 1", cases.ragged(table()), terms=terms)
    assert model.stan_data["n_first"] == 5
    priors = {"intercept": default_intercept(crude_rate(observed(model), None))}
    priors |= {"icar_sd": half_normal(1), "iid_sd": half_normal(1)}
    assert_exact(model, priors | {"rw1_sd": step_sd(oracle.walk(5, 1))})


@pytest.mark.parametrize("name", ["series", "series_3_states"])
def test_one_chain(name):
    assert_exact(case(name), series_priors(case(name)))


@pytest.mark.parametrize("n_periods", [2, 3, 9, 10])
def test_one_chain_of_any_length(n_periods):
    model = cases.series(table(n_periods, "a"))
    assert_exact(model, series_priors(model))


def test_repeated_counts_are_scored_once():
    rows = table(9, "a").assign(y=[3, 3, 7, np.nan, 3, 7, 7, 0, 3])
    model = cases.series(rows)
    assert model.stan_data["n_rows"] == 3
    assert_exact(model, series_priors(model))


def test_spatial_terms_priors_and_suppressed_negative_binomial():
    model = case("space")
    w = observed(model)["w"]
    pc_rho = oracle.pc_rho(GRAPH, 0.5, 0.7)
    priors = {
        "intercept": of(stats.cauchy(0, 2)),
        "beta": lambda b, _: (
            stats.t.logpdf(b[0], 4) + stats.norm.logpdf(b[2], 0, 1.5 / w.std(ddof=0))
        ),
        "icar_sd": of(stats.expon(scale=-1 / np.log(0.05))),
        "bym_spatial_sd": lambda sd, _: stats.gamma.logpdf(sd**-2, 2) + np.log(2 / sd**3),
        "bym_iid_sd": of(stats.halfcauchy()),
        "bym2_sd": of(stats.expon(scale=0.5)),
        "bym2_rho": lambda rho, _: pc_rho(rho),
        "car_sd": of(stats.invgamma(3, scale=2)),
        "car_rho": of(stats.uniform(0.1, 0.8)),
        "leroux_sd": of(stats.t(4)),
        "leroux_rho": of(stats.uniform()),
        "shape": of(stats.lognorm(2, scale=np.exp(2))),
    }
    assert_exact(model, priors)


def test_temporal_terms_and_binomial():
    model = case("time")
    rows = observed(model)
    level = logit((rows["y"].sum() + 0.5) / (rows["n"].sum() + 1))
    priors = {
        "intercept": default_intercept(level, rows[["x"]].mean()),
        "beta": default_slopes(rows[["x"]]),
        "rw1_sd": step_sd(oracle.walk(5, 1)),
        "late_sd": of(stats.lognorm(0.5, scale=np.exp(-1))),
        "rw2_sd": step_sd(oracle.walk(5, 2)),
        "rw2_trend": of(stats.norm(0, 1 / np.arange(5).std())),
        "ar1_sd": half_normal(1),
        "ar1_phi": of(stats.uniform(-1, 2)),
        "seasonal_sd": half_normal((2 / 9) ** -0.5),
        "bym2_sd": half_normal(1),
        "bym2_rho": of(stats.beta(2, 2)),
    }
    assert_exact(model, priors, n_nodes=16)


def test_interactions_and_zero_inflation():
    model = case("space_time")
    priors = {
        "intercept": default_intercept(crude_rate(model.data)),
        "type1_sd": half_normal(1),
        "type2_sd": step_sd(oracle.walk(5, 1)),
        "type3_sd": half_normal(1),
        "interaction_sd": step_sd(oracle.walk(5, 2)),
        "spacetime_ar_sd": half_normal(1),
        "spacetime_ar_rho": of(stats.uniform()),
        "spacetime_ar_phi": of(stats.uniform(-1, 2)),
        "zero_prob": of(stats.uniform()),
    }
    assert_exact(model, priors)


def test_pooled_regimes_with_covariates_and_student_t():
    model = case("pooled")
    rows = observed(model)
    unit, drivers = rows["y"].std(ddof=0), model.data[["x", "w"]]
    moving = ~np.eye(3, dtype=bool)
    priors = {
        "intercept_mean": default_intercept(rows["y"].mean(), rows[["x"]].mean(), unit),
        "intercept_sd": half_normal([unit, 0.5, 0.5]),
        "beta": default_slopes(rows[["x"]], unit),
        "beta_by_state": of(stats.norm(0, 1.5 * unit / root_mean_square(rows["w"]))),
        "transition_mean": dirichlet(),
        "transition_sd": half_normal(1),
        "initial_mean": dirichlet(),
        "initial_sd": half_normal(1),
        "transition_beta": lambda b, _: default_slopes(drivers)(b[:, moving].T, _),
        "sigma": lambda s, _: stats.halfnorm.logpdf(s[0], scale=3) + stats.gamma.logpdf(s[1], 2),
        "nu": of(stats.gamma(2, scale=10)),
    }
    assert_exact(model, priors)


def separate_priors(model):
    own = {"noise_sd": half_normal(1), "transition": dirichlet([[4, 2], [1, 3]])}
    return default_regression(model, ["x"]) | own


def test_separate_regimes_with_strata():
    assert_exact(case("separate"), separate_priors(case("separate")), quiet_noise=True)


def test_noise_of_suppressed_strata_integrates_out():
    rows = case("separate").data.query("area < 'c' and t < 2").reset_index(drop=True)
    model = case("separate").with_data(only(rows.assign(y=["Suppressed", 7] * 4), [0, 1, 4]))
    assert_exact(model, separate_priors(model), n_nodes=18)


def test_two_outcomes_with_switching_scales():
    model = case("two_outcomes")
    x, outcomes = model.data["x"], model.data[["u", "v"]].to_numpy()
    level, unit = outcomes.mean(axis=0)[:, None], outcomes.std(axis=0)[:, None]
    priors = {
        "intercept": lambda a, v: stats.norm.logpdf(
            a + x.mean() * v["beta"][:, None], level, 2.5 * unit
        ),
        "beta": of(stats.norm(0, 1.5 * unit[:, 0] / x.std(ddof=0))),
        "sigma": of(stats.gamma(2, scale=unit / 2)),
        "transition": dirichlet(),
    }
    assert_exact(model, priors)


def test_mixture_of_exponentials_ordered_by_a_slope():
    model = case("mixture")
    priors = {
        "intercept": default_intercept(np.log(model.data["v"].mean())),
        "beta_by_state": of(stats.norm(0, 1.5 / root_mean_square(model.data["w"]))),
        "iid_sd": half_normal(1),
        "weights": dirichlet(),
    }
    assert_exact(model, priors)


def test_a_wrong_scaling_factor_is_caught(monkeypatch):
    graph = pk.Graph.from_edges(cases.EDGES, nodes=list("abcdefgh"))
    wrong = 1.02 * graph.scaling_factors ** (np.bincount(graph.component) > 1)
    monkeypatch.setitem(graph.__dict__, "scaling_factors", wrong)
    model = cases.disease_map(table(1), graph)
    with pytest.raises(AssertionError, match="covariance"):
        assert_exact(model, map_priors(model))


def test_a_transposed_transition_matrix_is_caught():
    class Transposed(oracle.Oracle):
        def log_likelihood(self, values):
            return super().log_likelihood(values | {"transition": values["transition"].mT})

    model = case("series")
    with pytest.raises(AssertionError, match="normaliser"):
        assert_exact(model, series_priors(model), Transposed(model))
