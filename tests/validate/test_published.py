"""Default fits against published posteriors and likelihoods."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import pgmkit as pk
from tests.published import assert_within_monte_carlo_error, assert_within_sds, converged, scotland

pytestmark = pytest.mark.validate

_MOVES = {f"theta{i}[{j}]": f"transition[{i},{j}]" for i in (1, 2) for j in (1, 2)}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_county_model(shared_data, seed):
    model = pk.Model(
        "deaths ~ poverty + income + vaccination_lead + white_share + median_age + sex_ratio",
        pk.datasets.california(),
        exposure="expected",
        terms=[
            pk.bym2("fips", pk.datasets.california_graph(), sd=pk.HalfNormal(1), rho=pk.Beta(2, 2)),
            pk.noise(sd=pk.HalfNormal(1)),
        ],
        regimes=pk.Regimes(2, time="biweek", by="fips"),
        priors={"intercept": pk.Normal(0, 3), "beta": pk.Normal(0, 1)},
    )
    fit = converged(model, seed)
    summary, gap = fit.summary(), np.diff(fit.idata["posterior"]["intercept"])[..., 0]
    error = array_stats.mcse(gap, chain_axis=0, draw_axis=1, method="mean")
    summary.loc["gap", ["mean", "mcse_mean"]] = gap.mean(), float(error)
    reference = pd.read_csv(shared_data / "california/county_reference.csv", index_col=0)
    assert_within_monte_carlo_error(summary, reference)


def test_original_bym_of_scotland(shared_data):
    priors = {"spatial_sd": pk.GammaPrecision(1, 1), "iid_sd": pk.GammaPrecision(3.2761, 1.81)}
    published = {"intercept": (-0.284, 0.163), "beta[x]": (0.419, 0.163)}
    published |= {"bym_spatial_sd": (0.669, 0.135), "bym_iid_sd": (0.478, 0.0672)}
    assert_within_sds(converged(scotland(shared_data, pk.bym, **priors)), published, 0.3)


def new_york(formula, rows, edges, exposure):
    graph = pk.Graph.from_edges(edges[["tract_a", "tract_b"]], nodes=rows["tract"])
    terms = [pk.bym2("tract", graph, sd=pk.HalfNormal(1), rho=pk.Beta(0.5, 0.5))]
    priors = {"intercept": pk.Normal(0, 1), "beta": pk.Normal(0, 1)}
    return converged(pk.Model(formula, rows, exposure=exposure, terms=terms, priors=priors))


def test_new_york_connected(shared_data):
    rows, edges = (pd.read_csv(shared_data / f"nyc/{x}_1921.csv") for x in ("tracts", "edges"))
    published = {"intercept": (-6.61, 0.0232), "bym2_sd": (1.18, 0.0335), "bym2_rho": (0.54, 0.04)}
    assert_within_sds(new_york("injuries ~ 1", rows, edges, "exposure"), published, 0.3)


def test_new_york_with_islands(shared_data):
    """To one sd: the published chains mixed poorly, and their means have two decimals."""
    rows = pd.read_csv(shared_data / "nyc/tracts_2095.csv")
    edges = pd.read_csv(shared_data / "nyc/edges_2095_manhattan_cut.csv")
    covariates = pd.DataFrame(
        {
            "transit": 1 - rows["commute_private_vehicle"],
            "income": np.log(rows["median_income"]),
            "traffic": np.log(rows["traffic"]),
            "fragmentation": rows["fragmentation"],
        }
    )
    rows = rows.assign(**(covariates - covariates.mean()))
    fit = new_york(f"injuries ~ {' + '.join(covariates)}", rows, edges, "population")
    published = {"intercept": (-4.48, 0.02), "bym2_sd": (0.78, 0.02), "bym2_rho": (0.39, 0.05)}
    published |= {"beta[transit]": (0.82, 0.16), "beta[income]": (0.04, 0.05)}
    published |= {"beta[traffic]": (0.03, 0.02), "beta[fragmentation]": (0.03, 0.01)}
    assert_within_sds(fit, published, 1.0)


def gaussian_chain(folder, name, formula, priors, names):
    rows, regimes = pd.read_csv(folder / f"hmm/{name}.csv"), pk.Regimes(2, "t", initial=[0.5, 0.5])
    fit = converged(pk.Model(formula, rows, "gaussian", regimes=regimes, priors=priors))
    reference = pd.read_csv(folder / f"hmm/{name}_reference.csv", index_col=0)
    assert_within_monte_carlo_error(fit.summary(), reference.rename(_MOVES | names))


def test_posteriordb_example(shared_data):
    priors = {"intercept": [pk.Normal(3, 1), pk.Normal(10, 1)], "sigma": 1}
    names = {f"mu[{k}]": f"intercept[{k}]" for k in (1, 2)}
    gaussian_chain(shared_data, "hmm_example", "y ~ 1", priors, names)


def test_posteriordb_basketball_drive(shared_data):
    priors = {"intercept": [pk.Normal(0, 1), pk.Normal(3, 1)], "sigma": 0.1}
    priors["transition"] = pk.Dirichlet([[4, 2], [2, 4]])
    outcomes = {"phi": "u", "lambda": "v"}
    names = {f"{x}[{k}]": f"intercept[{y},{k}]" for x, y in outcomes.items() for k in (1, 2)}
    gaussian_chain(shared_data, "bball_drive_event_1", "u + v ~ 1", priors, names)


def earthquakes(folder, n_states, initial="shared"):
    rows = pd.read_csv(folder / "hmm/earthquakes.csv")
    return pk.Model("count ~ 1", rows, regimes=pk.Regimes(n_states, "year", initial=initial))


@pytest.mark.parametrize(
    ("initial", "rates", "transition", "listed"),
    [
        ("stationary", [15.4723, 26.1254], [[0.93404, 0.06596], [0.12851, 0.87149]], 342.3183),
        ([1, 0], [15.4208, 26.0182], [[0.92837, 0.07163], [0.11903, 0.88097]], 341.8787),
        (
            "stationary",
            [13.14573, 19.72101, 29.71437],
            [
                [0.9546243, 0.0244426, 0.02093313],
                [0.04976679, 0.8993673, 0.05086592],
                [0, 0.1966420, 0.80335799],
            ],
            329.4603,
        ),
        (
            [1, 0, 0],
            [13.13374, 19.71312, 29.70964],
            [
                [0.9392937, 0.03209754, 0.02860881],
                [0.04040106, 0.90643731, 0.05316163],
                [0, 0.19025401, 0.80974599],
            ],
            328.5275,
        ),
    ],
)
def test_earthquake_likelihoods(shared_data, initial, rates, transition, listed):
    values = {"intercept": np.log(rates), "transition": transition}
    found = earthquakes(shared_data, len(rates), initial).log_likelihood(values)
    assert -found == pytest.approx(listed, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_states", [2, 3])
def test_the_earthquakes_are_never_multimodal(shared_data, n_states, seed):
    converged(earthquakes(shared_data, n_states), seed)


@pytest.mark.parametrize("seed", range(5))
def test_scotland_is_never_multimodal(shared_data, seed):
    converged(scotland(shared_data, pk.bym2), seed)
