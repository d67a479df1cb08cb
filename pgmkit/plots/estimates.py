"""Parameters, effects and areas' risks with their intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgmkit.errors import ModelError
from pgmkit.plots import style
from pgmkit.plots.maps import draw_maps, effect_label
from pgmkit.plots.results import Results, grid
from pgmkit.plots.style import Scale, finished, plain, styled
from pgmkit.plots.timelines import draw_heatmap

if TYPE_CHECKING:
    from pgmkit.fit import Fit

_MOST_NAMED = 60


@styled
def coefficients(
    fit: "Fit", names: str | Sequence[str] | None = None, truth: pd.Series | None = None
) -> Figure:
    """Means and 95% intervals, of the slopes by default. `truth` is indexed like a summary."""
    results = Results(fit)
    if names is None:
        names = slope_names(results) or [v.name for v in results.model.variables if v.prior]
    table = results.whole("summary", names=(names,) if isinstance(names, str) else tuple(names))
    figure, ax = _intervals(table, list(table.index), 0.0)
    if truth is not None:
        values = truth.reindex(table.index)
        ax.plot(values, range(len(table)), "x", color=style.ORANGE, mew=1.6, label="True value")
        figure.legend(loc="outside lower left")
    return finished(figure, fit, "Posterior means and 95% intervals")


@styled
def area_risks(fit: "Fit", *, names: str | None = None, outcome: str | None = None) -> Figure:
    """Each area's risk over all periods, in order, with areas without data last. Needs no map."""
    results = Results(fit, outcome)
    table = results.by_area("risk").assign(name=results.names(results.areas, names))
    table.loc[results.lacks_data, "name"] += " (no data)"
    table = table.assign(lacks_data=results.lacks_data).dropna()
    table = table.sort_values(["lacks_data", "mean"], ascending=[True, False])
    figure, ax = _intervals(table, list(table["name"]), 1.0 if results.is_relative else None)
    if results.is_relative:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    ax.set_xlabel(plain(results.measure))
    return finished(figure, fit, f"{results.measure} by {results.areas.name}, with 95% intervals")


@styled
def effect(fit: "Fit", name: str) -> Figure:
    """A term's effect: a map, a line over time, intervals by group, or a heat map."""
    results = Results(fit)
    table = results.whole("effect", name=name, part=None)
    term = next(term for term in results.model.terms if term.name == name)
    first, mean, label = term.axes[0], table["mean"], effect_label(term)
    if len(term.axes) == 2:
        cells, scale = grid(mean, *term.axes), Scale.of_effects(mean)
        figure = draw_heatmap(cells, results.names(first), term.axes[1], scale, label)
    elif len(term.axes) > 2:
        raise ModelError(f"{name!r} has more than two dimensions. Use fit.effect({name!r}).")
    elif graph := results.graph(first):
        figure = draw_maps(graph, {"": mean}, Scale.of_effects(mean), label)
    elif first.timeline is not None:
        figure, (ax,) = style.panels(1, 1, (9.5, 2.3))
        ax.axhline(0, color=style.MUTED, linewidth=0.8)
        style.ribbon(ax, style.time_axis(ax, first.labels), table)
        ax.set_ylabel(plain(label, 34))
    else:
        table = table.assign(name=results.names(first)).sort_values("mean", ascending=False)
        figure, ax = _intervals(table, list(table["name"]), 0.0)
        ax.set_xlabel(plain(label))
    return finished(figure, fit, f"The effect {name}")


def slope_names(results: Results) -> list[str]:
    return [v.name for v in results.model.variables if v.name in ("beta", "beta_by_state")]


def _intervals(table: pd.DataFrame, names: list[str], mark: float | None) -> tuple[Figure, Axes]:
    n, is_named = len(table), len(table) <= _MOST_NAMED
    step = 0.28 if n < 20 else 0.14
    figure, (ax,) = style.panels(1, 1, (8, 0.4 + step * n if is_named else 4.5))
    if mark is not None:
        ax.axvline(mark, color=style.MUTED, linewidth=0.8)
    look: Any = {"linewidth": 1.6 if is_named else 0.6, "rasterized": n > 500}
    ax.hlines(range(n), table["lower"], table["upper"], "#7fadd6", **look)
    ax.plot(
        table["mean"],
        np.arange(n),
        "o",
        color=style.BLUE,
        ms=4 if is_named else 1.5,
        rasterized=n > 500,
    )
    ax.set_ylim(n - 0.4, -0.6)
    if is_named:
        ax.set_yticks(
            range(n), [plain(name, 40) for name in names], fontsize=9.5 if n < 20 else 7.5
        )
    else:
        ax.set(yticks=[], ylabel=f"All {n:,}")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return figure, ax
