"""The two analyses of `pgmkit demo`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgmkit import datasets, plots
from pgmkit.fit import Fit
from pgmkit.graph import Graph
from pgmkit.io.notes import noted
from pgmkit.model import Model
from pgmkit.plots.results import Results
from pgmkit.plots.style import finished, styled
from pgmkit.report.outputs import fit_into, write_figure, write_table
from pgmkit.studies.california import county_model
from pgmkit.terms import bym2


def simulation(folder: Path, seed: int) -> Fit:
    """The county model on SIMULATED deaths, with the truth beside its estimates."""
    print("1. The county model, on SIMULATED deaths over California's real borders", flush=True)
    panel, truth = datasets.simulated_california()
    model = county_model(panel, datasets.california_graph(), list(truth["beta"].index))
    fit = fit_into(model, folder, {"seed": seed}, title="Simulated deaths in California's counties")
    write_truth(fit, truth, folder)
    return fit


def write_truth(fit: Fit, truth: dict[str, Any], folder: Path) -> None:
    results, graph = Results(fit), datasets.california_graph()
    table = beside_truth(fit, truth)
    write_table(fit, table, folder / "truth.csv")
    names = [v.name for v in fit.model.bound.variables if not v.is_effect]
    write_figure(plots.coefficients(fit, names, table["truth"]), folder / "truth.png")

    rows = fit.model.data.set_index(["fips", "biweek"])
    totals = rows.assign(mean=rows["true_risk"] * rows["expected"]).groupby("fips")
    risks = {
        "Truth": totals["mean"].sum() / totals["expected"].sum(),
        "Estimate": results.by_area("risk")["mean"],
    }
    maps = plots.choropleth(pd.DataFrame(risks), graph, "ratio", results.measure)
    titled = styled(finished)(maps, fit, "relative risk, all periods together")
    write_figure(titled, folder / "truth_map.png")

    states = results.whole("viterbi")["state"]
    right = (states == rows["true_state"].reindex(states.index)).mean()
    print(table.round(3).to_string())
    print(
        f"{table['covered'].sum()} of {len(table)} 95% intervals hold the truth, and the best path "
        f"has the true state in {right:.0%} of the simulated county-periods.\n"
    )


def beside_truth(fit: Fit, truth: dict[str, Any]) -> pd.DataFrame:
    """Each parameter's true value, its estimate, and whether its 95% interval covers it."""
    values: dict[str, float] = {}
    for variable in fit.model.bound.variables:
        true = truth[variable.name]
        ordered = true.loc[variable.axes[0].labels] if isinstance(true, pd.Series) else true
        values |= zip(variable.entry_labels(), np.ravel(ordered), strict=True)
    table = Results(fit).whole("summary")[["mean", "lower", "upper"]].copy()
    table.insert(0, "truth", pd.Series(values))
    return table.assign(covered=table["truth"].between(table["lower"], table["upper"]))


def north_carolina(folder: Path, seed: int) -> Fit:
    """BYM2 on real data."""
    print("2. BYM2, on real sudden infant deaths in North Carolina, 1974-78", flush=True)
    counties = datasets.north_carolina()
    table = noted(
        pd.DataFrame(counties.drop(columns="geometry")),
        [],
        "The data are from Cressie (1993), Statistics for Spatial Data, as shipped with libpysal.",
        "Expected deaths are each county's births times the state's rate.",
    )
    terms = [bym2("fips", Graph.from_geometry(counties, id="fips"))]
    model = Model("deaths ~ nonwhite_share", table, exposure="expected", terms=terms)
    title = "Sudden infant deaths in North Carolina, 1974-78"
    fit = fit_into(model, folder, {"seed": seed}, title=title)
    print(Results(fit).whole("summary")[["mean", "lower", "upper"]].round(3).to_string())
    return fit
