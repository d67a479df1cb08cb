"""Every term converges with default settings, on real data that the sampler was not tuned on."""

import pandas as pd
import pytest

import pgmkit as pk
from pgmkit.terms import TERMS
from tests.published import converged

pytestmark = pytest.mark.validate

MODELS = {
    "icar, rw2, type I": lambda graph: [
        pk.icar("fips", graph),
        pk.rw2("date"),
        pk.interaction("fips", graph, "date", type=1),
    ],
    "car, ar1, type II": lambda graph: [
        pk.car("fips", graph),
        pk.ar1("date"),
        pk.interaction("fips", graph, "date", type=2),
    ],
    "leroux, seasonal, type III": lambda graph: [
        pk.leroux("fips", graph),
        pk.seasonal("date", 26),
        pk.interaction("fips", graph, "date", type=3),
    ],
    "bym, rw1, type IV, noise": lambda graph: [
        pk.bym("fips", graph),
        pk.rw1("date"),
        pk.interaction("fips", graph, "date", type=4),
        pk.noise(),
    ],
    "iid, spacetime_ar": lambda graph: [pk.iid("date"), pk.spacetime_ar("fips", graph, "date")],
    "bym2 for each period": lambda graph: [pk.rw1("date"), pk.bym2("fips", graph, per="date")],
}


@pytest.fixture(scope="module")
def maryland(shared_data):
    """COVID-19 deaths in 24 counties over 30 fortnights, and the counties' borders."""
    rows = pd.read_csv(shared_data / "us_covid/jhu_deaths_14d.csv.gz", dtype={"fips": str})
    rows = rows[rows["fips"].str.startswith("24") & (rows["date"] < "2021-05-20")]
    borders = pd.read_csv(shared_data / "us_counties/us_adjacency.csv", dtype=str)
    return rows, pk.Graph.from_edges(borders[borders.isin(set(rows["fips"])).all(axis=1)])


def test_every_term_is_fitted(maryland):
    assert {term.kind for terms in MODELS.values() for term in terms(maryland[1])} == set(TERMS)


@pytest.mark.parametrize("name", MODELS)
def test_terms_converge(maryland, name):
    rows, graph = maryland
    converged(pk.Model("deaths ~ 1", rows, exposure="population", terms=MODELS[name](graph)))
