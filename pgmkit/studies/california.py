"""Fit the county model to California's COVID-19 deaths, and write its results."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pgmkit import datasets
from pgmkit.errors import PgmkitError
from pgmkit.graph import Graph
from pgmkit.model import Model
from pgmkit.priors import Beta, HalfNormal, Normal
from pgmkit.regimes import Regimes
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


def main(argv: Sequence[str] | None = None) -> int:
    from pgmkit.report.outputs import fit_into

    parser = argparse.ArgumentParser(
        prog="python -m pgmkit.studies.california", description=__doc__
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("results", "california"))
    arguments = parser.parse_args(argv)
    try:
        model = county_model(datasets.california(), datasets.california_graph())
        title = "COVID-19 deaths in California's counties, 2020-2022"
        fit = fit_into(model, arguments.output, {"seed": arguments.seed}, title=title)
    except PgmkitError as error:
        print(f"pgmkit: {error}", file=sys.stderr)
        return 2
    return int(not fit.diagnostics.ok)


if __name__ == "__main__":
    sys.exit(main())
