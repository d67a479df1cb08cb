"""Whether the model fits the data, and whether the chains have mixed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.figure import Figure
from scipy.special import ndtri

from pgmkit.convergence import MIN_ESS
from pgmkit.errors import ModelError, listing
from pgmkit.plots import style
from pgmkit.plots.results import Results
from pgmkit.plots.style import finished, plain, styled
from pgmkit.plots.timelines import draw_fitted

if TYPE_CHECKING:
    from pgmkit.fit import Fit

_CHAIN_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]  # Okabe-Ito
_TRACED_DRAWS = 1_000
FEWEST_FOR_ESS = 50


@styled
def fitted_vs_observed(fit: "Fit", *, outcome: str | None = None) -> Figure:
    """Each known outcome against its fitted mean, and both over time."""
    results = Results(fit, outcome)
    rows = results.table("fitted")
    known, widths = rows.dropna(), [1, 1.7][: 1 + results.has_periods]
    figure, (ax, *more) = style.panels(len(widths), 2, (5, 3.1), width_ratios=widths)
    if len(known):
        style.dots(ax, known["mean"], known["observed"], colour=style.BLUE)
        low, high = np.quantile(known[["mean", "observed"]], [0, 1])
        if results.model.family.is_count and high > 100:
            log_like = (
                lambda x: np.sign(x) * np.log1p(np.abs(x)),
                lambda x: np.sign(x) * np.expm1(np.abs(x)),
            )
            ax.set_xscale("function", functions=log_like)
            ax.set_yscale("function", functions=log_like)
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_locator(ticker.FixedLocator([0, *10 ** np.arange(10)]))
                axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
        ax.plot([low, high], [low, high], color=style.MUTED, linewidth=0.8, zorder=1)
    ax.set(xlabel="Fitted mean", ylabel="Observed")
    for timeline in more:
        draw_fitted(timeline, results, rows)
    return finished(figure, fit, f"Fitted and observed {results.outcome}")


@styled
def residuals(fit: "Fit", *, outcome: str | None = None) -> Figure:
    """Quantile residuals against the normal distribution that they should have, and over time."""
    results = Results(fit, outcome)
    values = results.table("residuals")["residual"].dropna()
    widths = [1, 1.7][: 1 + results.has_periods]
    figure, (ax, *more) = style.panels(len(widths), 2, (5, 3.1), width_ratios=widths)
    ranks = style.evenly(len(values), 20_000)
    normal = ndtri((ranks + 0.5) / len(values))
    ax.axline((0, 0), slope=1, color=style.MUTED, linewidth=0.8)
    ax.plot(normal, np.sort(values)[ranks], ".", color=style.BLUE, markersize=3, rasterized=True)
    ax.set(xlabel="Normal quantile", ylabel="Residual")
    for timeline in more:
        periods = values.groupby(level=results.periods.name)
        scores = (periods.sum() / np.sqrt(periods.size())).reindex(results.periods.labels)
        timeline.axhspan(-1.96, 1.96, color="#eef0f3", label="95% belong here")
        style.dots(timeline, style.time_axis(timeline, scores.index), scores, colour=style.BLUE)
        timeline.set_ylabel("Standardised residual of the period")
        timeline.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return finished(figure, fit, f"Residuals of {results.outcome}")


@styled
def traces(fit: "Fit", names: str | Sequence[str] | None = None, most: int = 12) -> Figure:
    """ArviZ's traces, of the `most` entries with the largest R-hat among the variables `names`."""
    from arviz_plots import plot_trace

    tree = _worst_entries(fit, names, most)
    n_chains, n_draws = (tree["posterior"].sizes[dim] for dim in ("chain", "draw"))
    collection = plot_trace(
        tree.isel(draw=style.evenly(n_draws, _TRACED_DRAWS)),
        color=[_CHAIN_COLOURS[chain % len(_CHAIN_COLOURS)] for chain in range(n_chains)],
        visuals={"trace": {"linewidth": 0.45, "alpha": 0.8, "rasterized": True}},
        **_layout(tree),
    )
    return finished(_figure_of(collection), fit, "Traces, a colour for each chain")


@styled
def ess(fit: "Fit", names: str | Sequence[str] | None = None, most: int = 6) -> Figure:
    """ArviZ's bulk and tail ESS as draws accumulate, for entries chosen as in `traces`."""
    from arviz_plots import plot_ess_evolution

    tree = _worst_entries(fit, names, most)
    if tree["posterior"].sizes["draw"] < FEWEST_FOR_ESS:
        raise ModelError(f"A plot of ESS needs at least {FEWEST_FOR_ESS} draws in each chain.")
    visuals: Any = {
        f"ess_{kind}{line}": {"color": colour}
        for kind, colour in (("bulk", style.BLUE), ("tail", style.ORANGE))
        for line in ("", "_line")
    }
    collection = plot_ess_evolution(
        tree, n_points=10, min_ess=MIN_ESS, visuals=visuals, **_layout(tree)
    )
    return finished(
        _figure_of(collection), fit, "Effective sample size: bulk in blue, tail in orange"
    )


def _worst_entries(fit: "Fit", names: str | Sequence[str] | None, most: int) -> xr.DataTree:
    """A variable for each entry, named by its label as plain text."""
    if fit.diagnostics.method != "nuts":
        raise ModelError("An approximate fit has no chains to look at.")
    known = {variable.name: variable for variable in fit.model.bound.variables}
    chosen = [names] if isinstance(names, str) else list(names or known)
    if unknown := [name for name in chosen if name not in known]:
        raise ModelError(
            f"There is no variable {listing(unknown)}. There are {listing(known, 30)}."
        )
    rhat = fit.diagnostics.table["r_hat"]
    places: dict[str, tuple[str, int]] = {}
    has_parameters = any(v.free.any() and not v.is_effect for v in known.values())
    shows_effects = names or not (fit.diagnostics.ok and has_parameters)
    for name in chosen:
        if shows_effects or not known[name].is_effect:
            places |= {label: (name, at) for at, label in enumerate(known[name].entry_labels())}
    candidates = rhat[rhat.index.isin(list(places))].fillna(np.inf)
    worst = set(candidates.nlargest(most).index)
    posterior, entries = fit.idata["posterior"], {}
    for label in (label for label in places if label in worst):
        name, at = places[label]
        draws = posterior[name].to_numpy()
        title = plain(label, 200).replace("/", "\N{DIVISION SLASH}")
        entries[title] = ("chain", "draw"), draws.reshape(*draws.shape[:2], -1)[..., at]
    if not entries:
        raise ModelError("None of those parameters varies. Give names= of some that do.")
    coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    groups = {"posterior": xr.Dataset(entries, coords)}
    groups["sample_stats"] = fit.idata["sample_stats"].to_dataset()[["diverging"]]
    return xr.DataTree.from_dict(groups)


def _layout(tree: xr.DataTree) -> dict[str, Any]:
    rows = -(-len(tree["posterior"].data_vars) // 3)
    size = {"figsize": (10, 0.6 + 1.7 * rows), "figsize_units": "inches", "layout": "constrained"}
    return {"backend": "matplotlib", "col_wrap": 3, "figure_kwargs": size}


def _figure_of(collection: Any) -> Figure:
    figure = collection.viz["figure"].item()
    for ax in figure.axes:
        if not ax.get_subplotspec().is_last_row():
            ax.set_xlabel("")
    return figure
