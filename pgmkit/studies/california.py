"""Fit the county model to California's COVID-19 deaths, and write its results."""

import argparse
from collections.abc import Sequence

import pandas as pd

from pgmkit import datasets
from pgmkit.graph import Graph
from pgmkit.model import Model
from pgmkit.priors import Beta, HalfNormal, Normal
from pgmkit.regimes import Regimes
from pgmkit.studies import run_study
from pgmkit.terms import bym2, noise

COVARIATES = ("poverty", "income", "vaccination_lead", "white_share", "median_age", "sex_ratio")


def county_model(
    panel: pd.DataFrame, graph: Graph, covariates: Sequence[str] = COVARIATES
) -> Model:
    """Poisson deaths with BYM2, noise for each row, and a two-state chain in each county."""
    return Model(
        f"deaths ~ {' + '.join(covariates) or 1}",
        panel,
        family="poisson",
        exposure="expected",
        terms=[bym2("fips", graph, sd=HalfNormal(1), rho=Beta(2, 2)), noise(sd=HalfNormal(1))],
        regimes=Regimes(2, time="biweek", by="fips"),
        priors={"intercept": Normal(0, 3), "beta": Normal(0, 1)},
    )


def _run(arguments: argparse.Namespace) -> bool:
    from pgmkit.report.outputs import fit_into

    model = county_model(datasets.california(), datasets.california_graph())
    title = "COVID-19 deaths in California's counties, 2020-2022"
    return fit_into(model, arguments.output, {"seed": arguments.seed}, title=title).diagnostics.ok


if __name__ == "__main__":
    run_study("california", __doc__, _run)
