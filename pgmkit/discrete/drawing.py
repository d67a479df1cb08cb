"""A network's graph, with a bar chart in each node."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.path import Path

from pgmkit.discrete import graphs
from pgmkit.discrete.factor import States
from pgmkit.errors import LimitError

MAX_VARIABLES = 250
_MOST_BARS = 8
_WIDTH, _LINE, _GAP, _LANE = 1.6, 0.19, 0.5, 0.12  # inches
_INK, _BAR, _OBSERVED = "#333333", "#a6c8e4", "#f6c177"

Edges = Sequence[tuple[str, str]]


def check_drawable(states: States) -> None:
    if len(states) > MAX_VARIABLES:
        raise LimitError(f"A picture holds up to {MAX_VARIABLES} variables, not {len(states):,}.")


def _depths(variables: Sequence[str], edges: Edges, directed: bool) -> dict[str, int]:
    """Each variable's row: below its parents, or by distance from the first variable."""
    before: dict[str, list[str]] = {name: [] for name in variables}
    after: dict[str, list[str]] = {name: [] for name in variables}
    for one, other in edges:
        before[other].append(one)
        after[one].append(other)
    depth: dict[str, int] = {}
    if directed:
        order = graphs.topological_order(before)
        for name in order:
            depth[name] = max((depth[parent] + 1 for parent in before[name]), default=0)
        for name in reversed(order):  # then down to just above its first child, for short arcs
            depth[name] = min((depth[child] - 1 for child in after[name]), default=depth[name])
        return depth
    for root in variables:
        row, level = {root} - depth.keys(), 0
        while row:
            depth.update(dict.fromkeys(row, level))
            row = {other for name in row for other in before[name] + after[name]} - depth.keys()
            level += 1
    return {name: depth[name] for name in variables}


def _across(rows: list[list[Any]], routes: Sequence[Sequence[Any]]) -> dict[Any, float]:
    """Horizontal positions: each item moves towards its neighbours, keeping clear of its row."""
    from scipy.optimize import isotonic_regression

    linked: dict[Any, list[Any]] = {item: [] for row in rows for item in row}
    for route in routes:
        for one, other in pairwise(route):
            linked[one].append(other)
            linked[other].append(one)
    x = dict.fromkeys(linked, 0.0)
    for row in (rows + rows[::-1]) * 15:
        wish = {item: np.mean([x[other] for other in linked[item] or [item]]) for item in row}
        row.sort(key=wish.__getitem__)
        widths = np.array([_WIDTH + 0.25 if isinstance(item, str) else _LANE for item in row])
        packed = widths.cumsum() - widths / 2
        shift = isotonic_regression([wish[item] for item in row] - packed).x
        x.update(zip(row, packed + shift, strict=True))
    return x


def _text(axes: Axes, x: float, y: float, text: object, most: int, **style: Any) -> None:
    shown = str(text) if len(str(text)) <= most else f"{str(text)[: most - 1]}…"
    axes.text(x, y, shown, va="center", color=_INK, parse_math=False, zorder=4, **style)


def _bars(marginal: pd.Series) -> list[tuple[object, float]]:
    """The states in order; of many, the likeliest, and the rest as one."""
    if len(marginal) <= _MOST_BARS:
        return list(marginal.items())
    kept = marginal.rank(ascending=False, method="first") < _MOST_BARS
    return [*marginal[kept].items(), (f"{(~kept).sum()} others", marginal[~kept].sum())]


def _node(axes: Axes, name: str, x: float, y: float, bars: Sequence[Any], seen: bool) -> None:
    left, height = x - _WIDTH / 2, _LINE * (len(bars) + 1.4)
    top, colour = y + height / 2, _OBSERVED if seen else _BAR
    face = colour if seen and not bars else "white"
    axes.add_patch(Rectangle((left, top), _WIDTH, -height, fc=face, ec=_INK, lw=0.8, zorder=2))
    _text(axes, x, top - 0.7 * _LINE, name, 18, ha="center", size=8.5, weight="bold")
    for row, (state, share) in enumerate(bars):
        middle = top - _LINE * (row + 1.7)
        corner = (left + 0.04, middle - 0.42 * _LINE)
        axes.add_patch(
            Rectangle(corner, share * (_WIDTH - 0.08), 0.84 * _LINE, fc=colour, zorder=3)
        )
        _text(axes, left + 0.07, middle, state, 14, size=8)
        _text(axes, left + _WIDTH - 0.07, middle, f"{share:.1%}", 6, ha="right", size=8)


def draw(
    variables: Sequence[str],
    edges: Edges,
    directed: bool,
    marginals: Mapping[str, pd.Series],
    observed: Collection[str],
) -> Figure:
    depth: dict[Any, int] = dict(_depths(variables, edges, directed))
    routes = []
    for edge in edges:  # a long edge gets a lane of its own in each row that it passes
        upper, lower = sorted(edge, key=depth.__getitem__)
        lanes = {(edge, level): level for level in range(depth[upper] + 1, depth[lower])}
        depth.update(lanes)
        routes.append([upper, *lanes, lower])
    rows = [[i for i in depth if depth[i] == level] for level in range(max(depth.values()) + 1)]
    bars = {name: _bars(marginal) for name, marginal in marginals.items()}
    half = {item: _LINE * (len(bars.get(item, ())) + 1.4) / 2 for item in depth}
    reach = np.array([max(half[item] for item in row) for row in rows])
    x, y = _across(rows, routes), reach - (2 * reach + _GAP).cumsum()
    left, right = min(x.values()) - _WIDTH / 2 - 0.1, max(x.values()) + _WIDTH / 2 + 0.1
    bottom, top = y[-1] - reach[-1] - _GAP / 2, y[0] + reach[0] + 0.1
    figure = plt.figure(figsize=(right - left, top - bottom))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    for route in routes:
        points = []
        for item, following in pairwise(route):
            start, end = depth[item], depth[following]
            lean = np.clip((x[following] - x[item]) / 6, -0.4 * _WIDTH, 0.4 * _WIDTH)
            out = x[item] + (lean if isinstance(item, str) else 0)
            into = x[following] - (lean if isinstance(following, str) else 0)
            if start == end:
                dip = y[start] - reach[start] - 0.4 * _GAP
                points += [(out, y[start]), (out, dip), (into, dip), (into, y[end])]
                continue
            points += [(out, y[start]), (out, y[start] - reach[start]), (into, y[end] + reach[end])]
            if isinstance(following, str) and reach[end] > half[following]:
                points.append((into, y[end] + half[following]))
        style = "-|>" if directed else "-"
        axes.add_patch(
            FancyArrowPatch(
                path=Path(points), arrowstyle=style, mutation_scale=10, fc="#666", ec="#666", lw=0.8
            )
        )
    for name in variables:
        _node(axes, name, x[name], y[depth[name]], bars.get(name, ()), name in observed)
    plt.close(figure)  # a notebook then shows the returned figure once
    return figure
