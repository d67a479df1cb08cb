"""The sections of the page, each from what the model has."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pgmkit import explore, plots
from pgmkit.convergence import MAX_RHAT, MIN_ESS
from pgmkit.errors import DataError, ModelError, listing
from pgmkit.plots.checks import FEWEST_FOR_ESS
from pgmkit.plots.estimates import slope_names
from pgmkit.plots.maps import has_parts
from pgmkit.plots.results import Results, texts
from pgmkit.report.blocks import Block, Picture, Table, Text

_MOST_NAMED = 40
_MOST_LOO_ROWS = 50_000
_MOST_EFFECT_LEVELS = 500_000


def modes(results: Results) -> Iterator[Block]:
    table = results.fit.diagnostics.modes
    if len(table):
        effects = tuple(f"{v.name}[" for v in results.model.variables if v.is_effect)
        shown = table[~table.index.str.startswith(effects)].rename_axis("parameter")
        flags = shown["stable"].map({True: "", False: "differs between modes"})
        caption = "Each parameter's mean in each mode, and its sd within them."
        yield Table.of(shown.drop(columns="stable"), caption, flags)


def effects(results: Results) -> Iterator[Block]:
    fit = results.fit
    table = results.whole("summary").drop(columns="approximate", errors="ignore")
    is_fixed = ~table.index.isin(results.fit.diagnostics.table.index)
    table.loc[is_fixed, table.columns != "mean"] = np.nan
    caption = f"Posterior means, with central 95% intervals. {_meaning(results)}"
    yield Table.of(table, caption, _flags(results, table))
    if slope_names(results):
        caption = "Slopes are associations, each for one unit of its covariate."
        yield Picture.of(plots.coefficients, fit, caption=caption)
    for term in results.model.terms:
        if has_parts(term) and results.graph(term.axes[0]):
            caption = "What the covariates leave: shared with neighbours, or an area's own."
            yield Picture.of(plots.effect_parts, fit, term.name, caption=caption)
        elif 1 <= len(term.axes) <= 2 and len(term.information) <= _MOST_EFFECT_LEVELS:
            yield Picture.of(plots.effect, fit, term.name)


def risks(results: Results, names: str | None) -> Iterator[Block]:
    """What stands beside the interactive map, and in its place where scripts are off."""
    fit, outcome = results.fit, results.outcome
    if len(unseen := np.array(results.names(results.areas, names))[results.lacks_data]):
        named = listing(unseen, _MOST_NAMED, "; ")  # a name may hold a comma
        yield Text(
            f"Areas with no data on {outcome}: {named}. Any risk shown for them is the model's "
            "prediction, and they are listed last."
        )
    if results.graph() is None:
        yield Picture.of(plots.area_risks, fit, names=names, outcome=outcome)
    elif results.has_periods and len(results.periods) > 1:
        yield Picture.of(plots.risk_maps, fit, outcome=outcome)
    else:
        yield Picture.of(plots.risk_map, fit, outcome=outcome)
    if results.has_periods and len(results.periods) > 1:
        yield Picture.of(plots.risk_heatmap, fit, names=names, outcome=outcome)


def regimes(results: Results, names: str | None) -> Iterator[Block]:
    fit, chains = results.fit, results.model.chains
    if chains is None:
        return
    yield Text(
        "States are numbered in ascending order. These probabilities are smoothed: each uses later "
        "periods too, so they do not show what could have been known at the time."
    )
    yield Picture.of(plots.regime_timeline, fit)
    if chains.layout.shape[0] > 1:
        is_area = chains.layout.series[0].name == results.spec.area_column
        yield Picture.of(plots.regime_heatmap, fit, names=names if is_area else None)
    if chains.regimes.memory:
        yield Table.of(results.whole("durations"), "The expected number of periods in a row.")


def checks(outcomes: list[Results]) -> Iterator[Block]:
    first = outcomes[0]
    fit = first.fit
    for results in outcomes:
        caption = (
            "The fit has seen these outcomes, so close agreement is no test of it. Totals leave "
            "out missing and suppressed cells."
        )
        yield Picture.of(plots.fitted_vs_observed, fit, outcome=results.outcome, caption=caption)
        caption = "Quantile residuals. Under a good model they follow the line."
        yield Picture.of(plots.residuals, fit, outcome=results.outcome, caption=caption)
        yield from _clustering(results)
    yield _leave_one_out(first)
    if fit.diagnostics.method == "nuts":
        caption = "The parameters with the largest R-hat. Chains that agree overlap throughout."
        yield Picture.of(plots.traces, fit, most=9, caption=caption)
        if fit.idata["posterior"].sizes["draw"] >= FEWEST_FOR_ESS:
            caption = f"It should rise steadily, and end above the line at {MIN_ESS}."
            yield Picture.of(plots.ess, fit, caption=caption)


def sizes(results: Results) -> dict[str, str]:
    panel, spec = results.panel, results.spec
    counts = {
        "Rows": len(panel.rows),
        "Rows in the likelihood": len(results.model.used),
        "Missing outcomes": np.isnan(panel.lower).sum(),
        "Suppressed outcomes, fitted as intervals": (panel.upper > panel.lower).sum(),
    }
    facts = {name: f"{count:,}" for name, count in counts.items() if count}
    if results.model.family.is_count:
        total = panel.lower[panel.lower == panel.upper].sum()
        facts["Sum of the known counts"] = f"{total:,.0f}"
    for column, graph in spec.graphs.items():
        facts[f"Areas ({column})"] = (
            repr(graph).removeprefix("Graph(")[:-1].removesuffix("; with shapes")
        )
    if results.has_periods:
        first, last = texts(results.periods.labels[[0, -1]])
        facts[f"Periods ({spec.time_column})"] = f"{len(results.periods):,}, from {first} to {last}"
    return facts


def _meaning(results: Results) -> str:
    ratios = {"log": "the mean", "logit": "the odds"}
    link = results.model.family.link
    if link not in ratios or not slope_names(results):
        return ""
    return f"One more unit of a covariate multiplies {ratios[link]} by exp(beta)."


def _flags(results: Results, summary: pd.DataFrame) -> pd.Series:
    diagnostics, flags = results.fit.diagnostics, pd.Series("", summary.index)
    if diagnostics.method != "nuts":
        return flags + "approximate"
    table = diagnostics.table
    mixed = (table["r_hat"] <= MAX_RHAT) & (table[["ess_bulk", "ess_tail"]] >= MIN_ESS).all(axis=1)
    flags[flags.index.isin(table.index[~mixed])] = "not converged"
    if diagnostics.multimodal:
        differs = diagnostics.modes.index[~diagnostics.modes["stable"]]
        flags[flags.index.isin(differs)] = "differs between modes"
    return flags


def _clustering(results: Results) -> Iterator[Block]:
    graph = results.spec.graphs.get(str(results.spec.area_column))
    if graph is None:
        return
    rows = results.table("residuals")["residual"].dropna().groupby(level=results.areas.name)
    try:
        moran = explore.morans_i(rows.sum() / np.sqrt(rows.size()), graph)
    except DataError:  # too few neighbours to say
        return
    yield Text(f"Spatial pattern left in the residuals of {results.outcome}: {moran}")


def _leave_one_out(results: Results) -> Block:
    if len(results.panel.rows) > _MOST_LOO_ROWS:
        return Text(f"Past {_MOST_LOO_ROWS:,} rows the report omits leave-one-out; use fit.loo().")
    try:
        return Text(repr(results.whole("loo")).splitlines()[-1].replace(" .", " fit.loo()."))
    except ModelError as error:  # too few draws
        return Text(str(error))
