"""A simulation of the county model over California's real borders. Every number is invented."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.datasets.covid import long_panel
from pgmkit.datasets.maps import california_graph, california_names
from pgmkit.graph import Graph
from pgmkit.io.notes import noted

_N_PERIODS = 77
# Each wave's peak period, width in periods, and deaths a person a period at the peak.
_WAVES = [(13, 4.0, 4e-5), (25, 2.5, 2e-4), (43, 4.0, 4e-5), (53, 2.0, 8e-5), (67, 4.0, 1e-5)]
_BACKGROUND_RATE = 6e-6


class Simulation(NamedTuple):
    """A simulated panel, and the values that made it under the posterior's names."""

    panel: pd.DataFrame
    truth: dict[str, Any]


def simulated_california(seed: int = 1) -> Simulation:
    """SIMULATED deaths for 58 counties by 77 periods, with parameters near the real fit's.

    deaths ~ Poisson(expected * true_risk), where log true_risk is the intercept of `true_state`,
    plus the slopes on poverty, income and vaccination_lead, a BYM2 effect, and noise for the row.
    """
    rng = np.random.Generator(np.random.PCG64(seed))
    graph = california_graph()
    shape = graph.n_nodes, _N_PERIODS
    truth: dict[str, Any] = {
        "intercept": np.array([-0.8, 0.2]),
        "beta": pd.Series({"poverty": 0.1, "income": -0.1, "vaccination_lead": -3.0}),
        "transition": np.array([[0.94, 0.06], [0.05, 0.95]]),
        "initial": np.array([0.9, 0.1]),
        "bym2_sd": 0.4,
        "bym2_rho": 0.5,
        "noise_sd": 0.3,
    }
    area_effect = truth["bym2_sd"] * _unit_bym2(graph, truth["bym2_rho"], rng)
    truth["bym2"] = pd.Series(area_effect, graph.nodes.rename("fips"))
    population = np.exp(rng.normal(12.2, 1.6, (graph.n_nodes, 1))).clip(1e3, 1e7).astype(np.int64)
    covariates = _covariates(population, rng)
    states = _chains(truth["initial"], truth["transition"], shape, rng)
    risk = np.exp(
        truth["intercept"][states]
        + sum(slope * covariates[name] for name, slope in truth["beta"].items())
        + area_effect[:, None]
        + rng.normal(0, truth["noise_sd"], shape)
    )
    periods = np.arange(1, _N_PERIODS + 1)
    waves = sum(top * np.exp(-0.5 * ((periods - at) / width) ** 2) for at, width, top in _WAVES)
    expected = population * (_BACKGROUND_RATE + waves)
    columns = {
        "fips": graph.nodes.to_numpy()[:, None],
        "county": graph.nodes.map(california_names()).to_numpy()[:, None],
        "biweek": periods,
        "deaths": rng.poisson(expected * risk),
        "population": population,
        "expected": expected,
        **covariates,
        "true_state": states + 1,
        "true_risk": risk,
    }
    panel = long_panel(columns, shape)
    panel.attrs["simulated"] = True
    label = (
        f"SIMULATED DATA (seed {seed}): only the counties' names and borders are real. "
        "Populations, covariates and deaths are invented."
    )
    return Simulation(noted(panel, [], label), truth)


def _unit_bym2(graph: Graph, rho: float, rng: np.random.Generator) -> np.ndarray:
    # A Cholesky factor is unique, whereas eigenvectors' signs differ between machines.
    root = np.linalg.cholesky(graph.laplacian.toarray() + 1 / graph.n_nodes)
    spatial, unstructured = rng.standard_normal((2, graph.n_nodes))
    icar = np.linalg.solve(root.T, spatial)
    icar -= icar.mean()
    return np.sqrt(rho / graph.scaling_factors[0]) * icar + np.sqrt(1 - rho) * unstructured


def _covariates(population: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    poverty, other, uptake = rng.standard_normal((3, *population.shape))
    rollout = 1 / (1 + np.exp((34 - np.arange(1, _N_PERIODS + 1)) / 2.5))
    vaccinated = (0.65 + 0.1 * uptake).clip(0.3, 0.95) * rollout
    return {
        "poverty": poverty,
        "income": -0.6 * poverty + 0.8 * other,
        "vaccination_lead": vaccinated - (population * vaccinated).sum(axis=0) / population.sum(),
    }


def _chains(
    initial: np.ndarray, transition: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    uniforms = rng.random(shape)
    states = np.empty(shape, dtype=np.int64)
    states[:, 0] = uniforms[:, 0] < initial[1]
    for t in range(1, shape[1]):
        states[:, t] = uniforms[:, t] < transition[states[:, t - 1], 1]
    return states
