"""Fit COVID-19 deaths in all US counties, and then the county regime model to each state."""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

from pgmkit import datasets, io
from pgmkit.batch import fit_many
from pgmkit.errors import DataError, listing
from pgmkit.graph import Graph
from pgmkit.io.ids import match_ids
from pgmkit.model import Model
from pgmkit.priors import Normal
from pgmkit.rows.formula import require_columns
from pgmkit.studies import run_study
from pgmkit.studies.california import county_model
from pgmkit.terms import bym2, rw1

_PANEL = Path("us_covid", "jhu_deaths_14d.csv.gz")


def national_panel(path: Path) -> tuple[pd.DataFrame, Graph]:
    """The file's `fips`, `date`, `deaths` and `population`, with places' names, and the map."""
    if not path.is_file():
        raise DataError(
            f"There is no file {path}. Build the panel as docs/studies.md shows, and name it with "
            "--panel."
        )
    panel, counties = io.read_table(path), datasets.us_counties()
    require_columns(panel, ["fips", "date", "deaths", "population"], "the national panel")
    county = match_ids(panel["fips"], counties["fips"], "fips", "the US counties of 2017")
    panel["state"] = counties["state"].to_numpy()[county]
    panel["county"] = (counties["county"] + ", " + counties["state"]).to_numpy()[county]
    mapped = counties[counties["state"].isin(panel["state"])]
    return panel, Graph.from_geometry(mapped, id="fips")


def national_model(panel: pd.DataFrame, graph: Graph) -> Model:
    """Negative binomial deaths, with BYM2 and a time trend that all counties share.

    The spatial effects of a component sum to zero. So each but the largest gets its own level, or
    a low one would push up its counties without data. An island's effect is free already.
    """
    sizes, component = np.bincount(graph.component), graph.component[graph.locate(panel["fips"])]
    observed = np.unique(component[panel["deaths"].notna()])
    levels = {
        f"component_of_{graph.nodes[graph.component == c][0]}": 1.0 * (component == c)
        for c in observed
        if sizes[c] > 1 and c != sizes.argmax()
    }
    return Model(
        f"deaths ~ {' + '.join(levels) or 1}",
        io.expected_counts(panel, "deaths", "population", time="date").assign(**levels),
        family="negative_binomial",
        exposure="expected",
        terms=[bym2("fips", graph), rw1("date")],
        priors={"beta": Normal(0, 1)},
    )


def state_model(panel: pd.DataFrame, graph: Graph, state: str) -> Model:
    """The county model without covariates, each county relative to its state in that period."""
    rows = panel[panel["state"] == state].rename(columns={"date": "biweek"})
    # A period in which no county reported has no statewide rate. It becomes a gap.
    rows = rows[rows.groupby("biweek")["deaths"].transform("count") > 0]
    rows = io.expected_counts(rows, "deaths", "population", time="biweek", per_period=True)
    return county_model(rows, graph.subgraph(rows["fips"]), covariates=())


def _configure(parser: argparse.ArgumentParser) -> None:
    default = Path(os.environ.get("PGMKIT_DATA", ".")) / _PANEL
    parser.add_argument("--panel", type=Path, default=default, help=f"by default {default}")
    parser.add_argument("--states", nargs="+", metavar="NAME", help="by default, all")
    parser.add_argument("--only", choices=["nation", "states"])


def _run(arguments: argparse.Namespace) -> bool:
    from pgmkit.report.outputs import fit_into

    panel, graph = national_panel(arguments.panel)
    # A state of one county would be compared with itself.
    known = panel.groupby("state")["fips"].nunique().loc[lambda n: n > 1].index
    if unknown := set(arguments.states or ()) - set(known):
        raise DataError(f"The panel has no state {listing(unknown)}. It has {listing(known, 60)}.")
    converged = True
    if arguments.only != "states":
        model, title = national_model(panel, graph), "COVID-19 deaths in US counties"
        fit = fit_into(model, arguments.output, {"seed": arguments.seed}, title=title)
        converged = fit.diagnostics.ok
    if arguments.only != "nation":
        models = {state: state_model(panel, graph, state) for state in arguments.states or known}
        fits = fit_many(models, seed=arguments.seed)
        table = fits.table.rename_axis("state")
        io.write_csv(table, arguments.output / "states.csv")
        print(fits)
        print(f"{table['converged'].sum()} of {len(table)} states converged.")
    return converged


if __name__ == "__main__":
    run_study("national", __doc__, _run, _configure)
