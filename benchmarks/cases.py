"""The benchmark's models, as a pgmkit user writes them. Every prior is explicit.

Real data are read from the folder that PGMKIT_DATA names. The rest are SIMULATED here, with NumPy
alone, so that they do not change when pgmkit does.
"""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import pgmkit as pk

_ALASKA_AND_HAWAII = ("02", "15")


def _read(name: str, **options: object) -> pd.DataFrame:
    folder = os.environ.get("PGMKIT_DATA")
    if not folder or not Path(folder, name).is_file():
        raise pk.DataError(f"This model needs {name} in the folder that PGMKIT_DATA names.")
    return pd.read_csv(Path(folder, name), **options)


def _map_model(formula: str, table: pd.DataFrame, edges: pd.DataFrame, width: float) -> pk.Model:
    effect = pk.bym2(
        "id", pk.Graph.from_edges(edges), sd=pk.HalfNormal(width), rho=pk.Beta(0.5, 0.5)
    )
    priors = {"intercept": pk.Normal(0, width)}
    if not formula.endswith("~ 1"):
        priors["beta"] = pk.Normal(0, width)
    return pk.Model(formula, table, exposure="expected", terms=[effect], priors=priors)


def scotland() -> pk.Model:
    """Lip cancer in 56 districts: BYM2 and one covariate."""
    table = _read("scotland/lip_cancer.csv").assign(x=lambda rows: rows["aff"] / 10)
    return _map_model("observed ~ x", table, _read("scotland/edges_connected.csv"), 5)


def new_york() -> pk.Model:
    """Pedestrian injuries in 1,921 tracts: BYM2."""
    table = _read("nyc/tracts_1921.csv").rename(columns={"exposure": "expected"})
    return _map_model("injuries ~ 1", table, _read("nyc/edges_1921.csv")[["id_a", "id_b"]], 1)


def us_counties() -> pk.Model:
    """COVID-19 deaths to April 2021 in the 3,108 contiguous counties: BYM2."""
    panel = _read("us_covid/usafacts_deaths_14d.csv.gz", dtype={"fips": str})
    panel = panel[~panel["fips"].str.startswith(_ALASKA_AND_HAWAII)]
    totals = panel.groupby(panel["fips"].rename("id")).agg(
        deaths=("deaths_raw", "sum"), population=("population", "first")
    )
    totals["expected"] = totals["population"] * totals["deaths"].sum() / totals["population"].sum()
    edges = _read("us_counties/us_adjacency.csv", dtype=str)
    edges = edges[edges.isin(set(totals.index)).all(axis=1)]
    return _map_model("deaths ~ 1", totals.reset_index(), edges, 1)


def _states(
    transition: np.ndarray, n_series: int, n_steps: int, rng: np.random.Generator
) -> np.ndarray:
    states = np.empty((n_series, n_steps), int)
    states[:, 0] = rng.integers(len(transition), size=n_series)
    thresholds = transition.cumsum(axis=1)[:, :-1]
    for step in range(1, n_steps):
        states[:, step] = (rng.random((n_series, 1)) > thresholds[states[:, step - 1]]).sum(axis=1)
    return states


def _long(**columns: np.ndarray) -> pd.DataFrame:
    """One row for each cell of (id, period) arrays."""
    ids, periods = np.indices(np.broadcast_shapes(*(c.shape for c in columns.values())))
    cells = {name: np.broadcast_to(column, ids.shape).ravel() for name, column in columns.items()}
    return pd.DataFrame({"id": ids.ravel(), "period": periods.ravel() + 1, **cells})


_FLAT_CHAIN = {"transition": pk.Dirichlet(1), "initial": pk.Dirichlet(1)}


def long_series(n_steps: int = 10_000) -> pk.Model:
    """SIMULATED: one Gaussian series of 10,000 steps, with 3 states."""
    rng = np.random.default_rng(1)
    transition = np.array([[0.95, 0.04, 0.01], [0.03, 0.94, 0.03], [0.02, 0.06, 0.92]])
    y = rng.normal(np.array([-2.0, 0.0, 2.5])[_states(transition, 1, n_steps, rng)], 1.0)
    priors = {"intercept": pk.Normal(0, 3), "sigma": pk.HalfNormal(2), **_FLAT_CHAIN}
    regimes = pk.Regimes(3, time="period")
    return pk.Model("y ~ 1", _long(y=y), "gaussian", regimes=regimes, priors=priors)


def short_series(n_series: int = 500, n_steps: int = 20) -> pk.Model:
    """SIMULATED: 500 Poisson series of 20 steps, which share 2 states."""
    rng = np.random.default_rng(2)
    states = _states(np.array([[0.9, 0.1], [0.2, 0.8]]), n_series, n_steps, rng)
    table = _long(y=rng.poisson(np.array([2.0, 6.0])[states]))
    priors = {"intercept": pk.Normal(0, 3), **_FLAT_CHAIN}
    return pk.Model("y ~ 1", table, regimes=pk.Regimes(2, time="period", by="id"), priors=priors)


def interaction(n_periods: int = 20) -> pk.Model:
    """SIMULATED: California's 58 counties by 20 periods, with BYM2, RW1 and type IV."""
    rng = np.random.default_rng(3)
    graph = pk.datasets.california_graph()
    n_areas = graph.n_nodes
    root = np.linalg.cholesky(graph.laplacian.toarray() + 1 / n_areas)
    maps = np.linalg.solve(root.T, rng.standard_normal((n_areas, n_periods + 1)))
    maps = (maps - maps.mean(axis=0)) / np.sqrt(graph.scaling_factors[0])
    area = 0.25 * maps[:, :1] + 0.15 * rng.standard_normal((n_areas, 1))
    walks = (0.08 * maps[:, 1:] + 0.1 * rng.standard_normal(n_periods)).cumsum(axis=1)
    expected = np.exp(rng.normal(3, 1, (n_areas, 1)))
    y = rng.poisson(expected * np.exp(area + walks - walks.mean(axis=1, keepdims=True)))
    table = _long(y=y, expected=expected).assign(id=lambda rows: graph.nodes[rows["id"]])
    terms = [
        pk.bym2("id", graph, sd=pk.HalfNormal(1), rho=pk.Beta(2, 2)),
        pk.rw1("period", sd=pk.HalfNormal(1)),
        pk.interaction("id", graph, "period", type=4, sd=pk.HalfNormal(1)),
    ]
    priors = {"intercept": pk.Normal(0, 1)}
    return pk.Model("y ~ 1", table, exposure="expected", terms=terms, priors=priors)


def county_form(table: pd.DataFrame, graph: pk.Graph) -> pk.Model:
    """Two regimes in each county, BYM2, six slopes and noise for each row."""
    return pk.Model(
        "deaths ~ poverty + income + vaccination_lead + white_share + median_age + sex_ratio",
        table,
        exposure="expected",
        terms=[
            pk.bym2("fips", graph, sd=pk.HalfNormal(1), rho=pk.Beta(2, 2)),
            pk.noise(sd=pk.HalfNormal(1)),
        ],
        regimes=pk.Regimes(2, time="biweek", by="fips"),
        priors={"intercept": pk.Normal(0, 3), "beta": pk.Normal(0, 1), **_FLAT_CHAIN},
    )


def county() -> pk.Model:
    """COVID-19 deaths in California's 58 counties by 77 periods: the county model."""
    table = _read("california/panel.csv", dtype={"fips": str})
    return county_form(table, pk.datasets.california_graph())


CASES: dict[str, Callable[[], pk.Model]] = {
    case.__name__: case
    for case in (scotland, new_york, us_counties, long_series, short_series, interaction, county)
}
