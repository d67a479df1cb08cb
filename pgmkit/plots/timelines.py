"""Regimes, risks and forecasts over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgmkit.errors import ModelError
from pgmkit.plots import style
from pgmkit.plots.results import Results, grid, only, position
from pgmkit.plots.style import Scale, finished, plain, styled
from pgmkit.rows.axes import Axis

if TYPE_CHECKING:
    from pgmkit.fit import Fit

_GIVEN = {"smoothed": "smoothed: given all periods", "filtered": "filtered: given the past alone"}
_MOST_NAMED = 70
_FAN = (0.95, 0.8, 0.5)


@styled
def regime_timeline(
    fit: "Fit", area: Any = None, kind: str = "smoothed", *, outcome: str | None = None
) -> Figure:
    """The outcome above each state's probability: of one area, or averaged over all."""
    results = Results(fit, outcome)
    probs, rows, title = _chain_probs(results, kind), results.table("fitted"), "Regimes"
    series = _series(results)
    if area is not None:
        axis = series or results.areas
        probs, rows = only(probs, axis, area) if series else probs, only(rows, axis, area)
        title += f" in {results.names(axis)[position(axis, area)]}"
    periods = _regime_periods(results)
    shares = probs.groupby(level=periods.name).mean().reindex(periods.labels)
    figure, (top, bottom) = style.panels(2, 1, (9.5, 2.0))
    draw_fitted(top, results, rows)
    bounds = style.edges(style.time_axis(bottom, periods.labels))
    heights = np.vstack([shares, shares.iloc[-1:]]).T[::-1]
    look: dict[str, Any] = {"step": "post", "linewidth": 0, "rasterized": len(bounds) > 2_000}
    names = [f"State {state}" for state in shares.columns[::-1]]
    bottom.stackplot(
        bounds, heights, labels=names, colors=style.state_colours(len(names))[::-1], **look
    )
    bottom.legend(
        loc="center left", bbox_to_anchor=(1, 0.5), reverse=True, ncols=1 + len(names) // 9
    )
    is_average = series is not None and len(series) > 1 and area is None
    label = "Share of series" if is_average else "Probability"
    bottom.set(xlim=bounds[[0, -1]], ylim=(0, 1), ylabel=label)
    if periods is results.periods:
        top.set(xlim=bounds[[0, -1]], xlabel="")
    return finished(figure, fit, f"{title} ({_GIVEN[kind]})")


@styled
def regime_heatmap(
    fit: "Fit", state: int | None = None, kind: str = "smoothed", *, names: str | None = None
) -> Figure:
    """A state's probability, the highest one's by default, for each series and period."""
    results = Results(fit)
    probs, series = _chain_probs(results, kind), _series(results)
    if series is None:
        raise ModelError("All rows share one chain, which plots.regime_timeline(fit) shows.")
    state = probs.columns[-1] if state is None else state
    if state not in probs.columns:
        raise ModelError(f"state= is a number from 1 to {probs.shape[1]}, not {state!r}.")
    periods, label = _regime_periods(results), f"Probability of state {state}"
    cells = grid(probs[state], series, periods)
    figure = draw_heatmap(cells, results.names(series, names), periods, style.PROBABILITY, label)
    return finished(figure, fit, f"{label} ({_GIVEN[kind]})")


@styled
def risk_heatmap(fit: "Fit", *, names: str | None = None, outcome: str | None = None) -> Figure:
    """The mean risk of each area in each period."""
    results = Results(fit, outcome)
    areas, periods, measure = results.areas, results.periods, results.measure
    cells = grid(results.table("risk", areas, periods)["mean"], areas, periods)
    scale = Scale.of_risks(results, cells)
    figure = draw_heatmap(cells, results.names(areas, names), periods, scale, measure)
    return finished(figure, fit, f"{measure} by {areas.name} and {periods.name}")


@styled
def forecast_fan(
    fit: "Fit",
    future_rows: pd.DataFrame,
    areas: Sequence[Any] | None = None,
    *,
    history: int = 52,
    outcome: str | None = None,
) -> Figure:
    """50%, 80% and 95% intervals after the last `history` periods: of the total, or of `areas`.

    Where `future_rows` holds the outcome, as in a backtest, that is drawn too.
    """
    results = Results(fit, outcome)
    periods, panel = results.periods, results.panel
    by = [periods.name] if areas is None else [results.areas.name, periods.name]
    fans = [results.of_outcome(results.quietly("forecast", future_rows, p, by)) for p in _FAN]
    known = results.data()
    if set(results.spec.outcomes) <= set(future_rows):
        rows = panel.prepared(future_rows)
        lower, upper = panel.outcome_of(rows, panel.locate(rows))
        later = pd.DataFrame({"lower": lower, "upper": upper}, panel.index(rows))
        known = pd.concat([known, results.of_outcome(later)])
    exact = known[["lower"]].where(known["lower"] == known["upper"])
    chosen = [areas] if np.isscalar(areas) or areas is None else list(areas)
    across = min(len(chosen), 2 if len(chosen) == 4 else 3)
    figure, axes = style.panels(len(chosen), across, (9.5 / across, 3.2 if across == 1 else 2.5))
    for ax, area in zip(axes, chosen, strict=True):
        if area is None:
            # The total is of the areas that are forecast.
            _draw_fan(ax, _same_areas(results, exact, future_rows), fans, periods, history)
        else:
            own = [only(fan, results.areas, area) for fan in fans]
            if own[0].empty:
                raise ModelError(f"future_rows has no row for {results.areas.name} {area!r}.")
            _draw_fan(ax, only(exact, results.areas, area), own, periods, history)
            ax.set_title(plain(results.names(results.areas)[position(results.areas, area)], 35))
        ax.set_ylabel(plain(results.outcome))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower left", ncols=5)
    return finished(figure, fit, f"Forecast of {results.outcome}")


def draw_fitted(ax: Axes, results: Results, rows: pd.DataFrame) -> None:
    """Observed and fitted outcomes over time."""
    table = results.over_time(rows)
    x = style.time_axis(ax, table.index)
    style.ribbon(ax, x, table, "Fitted")
    style.dots(ax, x, table["observed"], "Observed")
    summed = "Total" if results.model.family.is_count else "Mean"
    ax.set_ylabel(plain(results.outcome if "lower" in table else f"{summed} {results.outcome}", 30))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def draw_heatmap(
    cells: np.ndarray, names: list[str], periods: Axis, scale: Scale, label: str
) -> Figure:
    """Rows descend by their means."""
    order = np.argsort(-pd.DataFrame(cells).mean(axis=1).to_numpy(), kind="stable")
    is_named = len(names) <= _MOST_NAMED
    figure, (ax,) = style.panels(1, 1, (9.5, max(0.125 * len(names), 2.2) if is_named else 6))
    bounds = style.edges(style.time_axis(ax, periods.labels))
    extent = (bounds[0], bounds[-1], len(names) - 0.5, -0.5)
    smoothing = "nearest" if is_named and len(periods) < 1_000 else "antialiased"
    ax.imshow(cells[order], extent=extent, aspect="auto", interpolation=smoothing, **scale.mapping)
    if is_named:
        ax.set_yticks(range(len(names)), [plain(names[i], 24) for i in order], fontsize=7.5)
    else:
        ax.set(yticks=[], ylabel=f"{len(names):,} series, from the lowest mean to the highest")
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    scale.add_bar(figure, [ax], label, cells)
    return figure


def _draw_fan(
    ax: Axes, exact: pd.DataFrame, fans: list[pd.DataFrame], periods: Axis, history: int
) -> None:
    totals = exact["lower"].groupby(level=periods.name).sum(skipna=False)
    assert periods.timeline is not None
    ahead, seen = (periods.locate(each.index.to_series()) for each in (fans[0], totals))
    first = max(ahead.min() - history, 0)
    span = periods.timeline.labels_at(np.arange(first, ahead.max() + 1)).rename(periods.name)
    x, shown = style.time_axis(ax, span), (seen >= first) & (seen <= ahead.max())
    at = x[ahead - first]
    for probability, fan, colour in zip(_FAN, fans, ("#d5e4f3", "#a6c6e4", "#6ea3d2"), strict=True):
        if len(at) > 1:
            ax.fill_between(
                at, fan["lower"], fan["upper"], color=colour, label=f"{probability:.0%}"
            )
        else:
            ax.vlines(at, fan["lower"], fan["upper"], colour, lw=9, label=f"{probability:.0%}")
    ax.plot(at, fans[0]["mean"], ".-", color=style.BLUE, markersize=3, label="Mean")
    if shown.any():
        ax.plot(x[seen[shown] - first], totals[shown], color=style.ABSENT, linewidth=1, zorder=1.5)
        style.dots(ax, x[seen[shown] - first], totals[shown], "Observed")


def _same_areas(results: Results, table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    if not results.has_areas:
        return table
    areas = results.areas
    return table[table.index.get_level_values(areas.name).isin(areas.relabelled(rows[areas.name]))]


def _chain_probs(results: Results, kind: str) -> pd.DataFrame:
    """One row for each step of each chain, however many rows of data share it."""
    probs, at = results.whole("state_probs", kind=kind), results.panel.design.positions
    axes = [axis for axis in (_series(results), _regime_periods(results)) if axis is not None]
    steps = pd.MultiIndex.from_arrays([axis.labels[at[axis.name]] for axis in axes])
    return probs.set_axis(steps)[~steps.duplicated()]


def _series(results: Results) -> Axis | None:
    layout = results.model.layout
    return layout.series[0] if layout and layout.series else None


def _regime_periods(results: Results) -> Axis:
    assert results.model.layout is not None
    return results.model.layout.time
