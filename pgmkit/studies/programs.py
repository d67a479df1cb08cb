"""Write the Stan programs of the bundled analyses into a folder, for people to read."""

import sys
from pathlib import Path

import pandas as pd

from pgmkit import datasets
from pgmkit.graph import Graph
from pgmkit.model import Model
from pgmkit.regimes import Regimes
from pgmkit.studies.california import county_model
from pgmkit.studies.national import national_model
from pgmkit.studies.study import combined_model, spatial_model
from pgmkit.terms import bym2


def programs() -> dict[str, str]:
    """By file name. A program depends on its model's structure alone, so simulated data serve."""
    panel, graph = datasets.simulated_california().panel, datasets.california_graph()
    more = ("density", "gini", "white_share", "median_age", "sex_ratio", "vaccinated")
    panel = panel.assign(**{name: panel["poverty"] ** (2 + i) for i, name in enumerate(more)})
    disease_map = [bym2("fips", graph)]
    models = {
        "county": county_model(panel, graph),
        "study_spatial": spatial_model(panel, graph),
        "study_combined": combined_model(panel, graph),
        "national": _national(),
        "bym2": Model("deaths ~ poverty", panel, exposure="expected", terms=disease_map),
        "poisson_hmm": Model("deaths ~ 1", panel, regimes=Regimes(2, time="biweek")),
    }
    return {f"{name}.stan": model.stan_code for name, model in models.items()}


def _national() -> Model:
    """Its program depends on the map's size and components too."""
    graph = Graph.from_geometry(datasets.us_counties(), id="fips")
    rows = pd.MultiIndex.from_product([graph.nodes, [1, 2]], names=["fips", "date"])
    return national_model(rows.to_frame(index=False).assign(deaths=1, population=1), graph)


if __name__ == "__main__":
    for name, code in programs().items():
        Path(sys.argv[1], name).write_text(code, encoding="utf-8")
