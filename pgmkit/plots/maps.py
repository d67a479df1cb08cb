"""Maps of risks, effects and borders."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pgmkit.errors import DataError, ModelError, listing
from pgmkit.graph import Graph
from pgmkit.plots import style
from pgmkit.plots.outlines import Outlines
from pgmkit.plots.results import Results, position, texts
from pgmkit.plots.style import Scale, finished, number, plain, styled

if TYPE_CHECKING:
    from pgmkit.fit import Fit

_SCALES = {"ratio": Scale.of_ratios, "effect": Scale.of_effects, "amount": Scale.of_amounts}
MOST_MAPS = 60


@styled
def choropleth(
    values: pd.Series | pd.DataFrame, graph: Graph, scale: str = "amount", label: str = ""
) -> Figure:
    """A map of each column, indexed by area. A "ratio" diverges around 1, an "effect" around 0."""
    if scale not in _SCALES:
        raise ModelError(f"scale= is one of {listing(map(repr, _SCALES))}, not {scale!r}.")
    table = pd.DataFrame(values).astype(float)
    at = pd.Index(graph.locate(table.index, str(table.index.name or "index")))
    if at.has_duplicates:
        raise DataError(f"Give one value an area: {listing(table.index[at.duplicated()])} repeat.")
    table = table.set_axis(at).reindex(range(graph.n_nodes))
    if isinstance(values, pd.Series):
        table, label = table.set_axis([""], axis=1), label or str(values.name or "")
    return draw_maps(graph, dict(table.items()), _SCALES[scale](table), label)


@styled
def risk_map(fit: "Fit", time: Any = None, *, outcome: str | None = None) -> Figure:
    """Each area's mean risk, in one period or over all."""
    results = Results(fit, outcome)
    risk = results.by_area("risk", time)["mean"]
    figure = draw_maps(results.graph(), {"": risk}, Scale.of_risks(results, risk), results.measure)
    return finished(figure, fit, results.measure + _when(results, time))


@styled
def uncertainty_map(fit: "Fit", time: Any = None, *, outcome: str | None = None) -> Figure:
    """The width of each area's 95% interval of risk."""
    results = Results(fit, outcome)
    risk = results.by_area("risk", time)
    width = risk["upper"] - risk["lower"]
    figure = draw_maps(
        results.graph(), {"": width}, Scale.of_amounts(width), "Width of 95% interval"
    )
    return finished(figure, fit, f"{results.measure}: uncertainty{_when(results, time)}")


@styled
def exceedance_map(
    fit: "Fit", threshold: float | None = None, time: Any = None, *, outcome: str | None = None
) -> Figure:
    """The probability that the risk is above `threshold`: by default 1, or the overall level."""
    results = Results(fit, outcome)
    threshold = results.threshold(threshold)
    chance = results.by_area("exceedance", time, threshold=threshold)["probability"]
    figure = draw_maps(results.graph(), {"": chance}, style.EXCEEDANCE, "Probability")
    title = f"{results.measure} above {number(threshold)}{_when(results, time)}"
    return finished(figure, fit, title)


@styled
def risk_maps(fit: "Fit", times: int | Sequence[Any] = 12, *, outcome: str | None = None) -> Figure:
    """Small maps on one scale: of these periods, or of that many, evenly spaced."""
    results = Results(fit, outcome)
    labels = results.periods.labels
    if isinstance(times, int):
        shown = labels[style.evenly(len(labels), max(times, 0))]
    else:
        shown = labels[[position(results.periods, time) for time in times]]
    risks = {
        f"{labels.name} {text}" if labels.dtype.kind in "iuf" else text: results.by_area(
            "risk", time
        )["mean"]
        for text, time in zip(texts(shown), shown, strict=True)
    }
    scale = Scale.of_risks(results, list(risks.values()))
    figure = draw_maps(results.graph(), risks, scale, results.measure)
    return finished(figure, fit, f"{results.measure} over time")


@styled
def effect_parts(fit: "Fit", name: str | None = None) -> Figure:
    """A BYM or BYM2 effect beside its spatial and unstructured parts, on one scale."""
    results = Results(fit)
    term = next((t for t in results.model.terms if name in (None, t.name) and has_parts(t)), None)
    if term is None:
        raise ModelError(f"There is no bym or bym2 term {name or ''} with two parts to show.")
    whole, spatial = (
        results.whole("effect", name=term.name, part=part)["mean"] for part in (None, "spatial")
    )
    means = {"Whole effect": whole, "Spatial part": spatial, "Unstructured part": whole - spatial}
    scale, graph = Scale.of_effects(list(means.values())), results.graph(term.axes[0])
    figure = draw_maps(graph, means, scale, effect_label(term))
    return finished(figure, fit, f"{term.name} and its parts")


@styled
def graph_map(graph: Graph) -> Figure:
    """The borders as lines between areas, with islands marked."""
    outlines = _outlines(graph)
    figure, (ax,) = style.panels(1, 1, outlines.size(6.5))
    _fill(ax, outlines, facecolors="#dfe3e8", edgecolors="white")
    centres, weight = outlines.centres, min(12 / np.sqrt(graph.n_nodes), 1)
    ax.add_collection(LineCollection(list(centres[graph.edges]), colors=style.BLUE, lw=weight))
    ax.plot(*centres.T, "o", color=style.INK, markersize=3 * weight, markeredgewidth=0)
    if len(graph.islands):
        alone = centres[graph.degree == 0].T
        ax.plot(*alone, "D", color=style.ORANGE, markersize=5, label="Without a neighbour")
        figure.legend(loc="outside lower left")
    title = f"{graph.n_nodes:,} areas and {graph.n_edges:,} borders"
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    return figure


def draw_maps(graph: Graph | None, columns: Mapping[Any, Any], scale: Scale, label: str) -> Figure:
    """A titled map for each array, in the order of the graph's nodes."""
    outlines, n = _outlines(graph), len(columns)
    if not 1 <= n <= MOST_MAPS:
        raise ModelError(f"A figure holds from 1 to {MOST_MAPS} maps, not {n}.")
    wide = outlines.width / outlines.height
    across = min(n, 2 if wide > 2.2 else 3 if wide > 1.3 or n < 8 else 4 if wide > 0.95 else 6)
    across = 1 if (n, across) == (3, 2) else across
    width, height = outlines.size(5.2)
    shrink = min(9.5 / (across * width), 1)
    figure, axes = style.panels(n, across, (width * shrink + 1 / across, height * shrink))
    values = np.array(list(columns.values()), float)
    for ax, title, own in zip(axes, columns, values, strict=True):
        areas = _fill(ax, outlines, edgecolors="#59626d", linewidth=0.3 * shrink, **scale.mapping)
        # A log scale would take a ratio of 0 for a missing one.
        areas.set_array(np.ma.masked_invalid(np.where(scale.is_log & (own == 0), scale.low, own)))
        ax.set_title(plain(title, 40))
    scale.add_bar(figure, axes, label, values)
    if not np.isfinite(values).all():
        figure.legend(
            handles=[Patch(color=style.ABSENT, label="No value")], loc="outside lower left"
        )
    return figure


def has_parts(term: Any) -> bool:
    return term.term.kind in ("bym", "bym2") and len(term.axes) == 1


def effect_label(term: Any) -> str:
    slope = term.term.slope
    return f"Added to the slope of {slope}" if slope else "Added to the linear predictor"


def _fill(ax: Axes, outlines: Outlines, linewidth: float = 0.6, **look: Any) -> PathCollection:
    thinner = min(np.sqrt(150 / len(outlines.paths)), 1) ** 1.3
    areas = PathCollection(outlines.paths, linewidths=linewidth * thinner, rasterized=True, **look)
    ax.add_collection(areas, autolim=False)
    ax.set(xlim=(-10, outlines.width + 10), ylim=(-10, outlines.height + 10), aspect="equal")
    ax.set_axis_off()
    return areas


def _outlines(graph: Graph | None) -> Outlines:
    if graph is None or (shapes := graph.shapes) is None:
        raise ModelError(
            "A map needs a graph with shapes. Read it from polygons, or use graph.with_shapes(). "
            "For a fit without any, plots.choropleth(fit.risk(by='area')['mean'], graph) draws one."
        )
    return Outlines.of(shapes)


def _when(results: Results, time: Any) -> str:
    if time is None:
        return ", all periods together" * results.has_periods
    periods = results.periods
    return f", {periods.name} {texts(periods.labels)[position(periods, time)]}"
