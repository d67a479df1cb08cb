"""What all figures share: their look, their colour scales, and the stamp of an unsound fit."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ParamSpec

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import colors, dates, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from pgmkit.plots.results import Results, texts

if TYPE_CHECKING:
    from pgmkit.fit import Fit

P = ParamSpec("P")

INK, MUTED, BLUE, ORANGE, ALARM, ABSENT = (
    "#1d2733", "#66717e", "#2166ac", "#d55e00", "#b3141c", "#c9ccd1",
)  # fmt: skip
_STYLE: Any = {
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "font.size": 9.5,
    "figure.titlesize": 12,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "text.color": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,  # so that an escaped dollar sign is drawn as one
}
_RATIO_LIMITS = np.array([1.1, 1.25, 1.5, 2, 3, 4, 5, 10, 25, 100])


def styled(plot: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw in pgmkit's style, without changing the user's settings."""

    @functools.wraps(plot)
    def draw(*arguments: P.args, **options: P.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            return plot(*arguments, **options)

    return draw


def plain(text: object, most: int = 90) -> str:
    """A user's text, which matplotlib then draws as it is and not as mathematics."""
    words = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    return (words if len(words) <= most else words[: most - 1] + "…").replace("$", r"\$")


def panels(
    n: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, list[Axes]]:
    """`n` axes in rows. `size` is each one's width and height in inches."""
    columns = min(columns, n)
    rows = -(-n // columns)
    inches = size[0] * columns, size[1] * rows + 0.8
    figure, grid = plt.subplots(rows, columns, figsize=inches, squeeze=False, **options)
    for number in range(n, grid.size):
        grid.flat[number].remove()
        grid.flat[number - columns].tick_params(labelbottom=True)
    return figure, list(grid.flat[:n])


def caution(fit: "Fit") -> str:
    """The words that mark whatever comes from draws that cannot be trusted."""
    if fit.diagnostics.ok:
        return ""
    return "NOT CONVERGED" if fit.diagnostics.method == "nuts" else "APPROXIMATE"


def finished(figure: Figure, fit: "Fit", title: str) -> Figure:
    simulated = "SIMULATED DATA: " * bool(fit.model.data.attrs.get("simulated"))
    figure.suptitle(simulated + plain(title), x=0.01, ha="left", fontweight="bold", wrap=True)
    if words := caution(fit):
        size = min(4.6 * figure.get_figwidth(), 16 * figure.get_figheight())
        look: dict[str, Any] = {"color": ALARM, "alpha": 0.4, "fontweight": "bold", "size": size}
        figure.text(0.5, 0.5, words, ha="center", va="center", rotation=12, zorder=10, **look)
    return figure


@dataclass(frozen=True)
class Scale:
    """Colours from `low` to `high`. Each map is safe for colour-blind readers."""

    colours: str
    low: float
    high: float
    is_log: bool = False

    @classmethod
    def of_ratios(cls, values: Any) -> "Scale":
        """Diverging around 1, with a halving as strong as a doubling."""
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.exp(_quantile(np.abs(np.log(np.asarray(values, float))), 0.97))
        limit = float(_RATIO_LIMITS[np.searchsorted(_RATIO_LIMITS[:-1], reach)])
        return cls("RdBu_r", 1 / limit, limit, True)

    @classmethod
    def of_effects(cls, values: Any) -> "Scale":
        limit = _quantile(np.abs(values), 0.99) or 1.0
        return cls("RdBu_r", -limit, limit)

    @classmethod
    def of_amounts(cls, values: Any) -> "Scale":
        low, high = _quantile(values, 0.01), _quantile(values, 0.99)
        return cls("YlGnBu", low, high if high > low else low + (abs(low) or 1.0))

    @classmethod
    def of_risks(cls, results: Results, values: Any) -> "Scale":
        return cls.of_ratios(values) if results.is_relative else cls.of_amounts(values)

    @property
    def mapping(self) -> dict[str, Any]:
        norm = (colors.LogNorm if self.is_log else colors.Normalize)(self.low, self.high)
        # The darkest ends would hide borders, and look alike.
        shades = mpl.colormaps[self.colours](np.linspace(0.08, 0.92, 255))
        return {"cmap": colors.ListedColormap(shades).with_extremes(bad=ABSENT), "norm": norm}

    @property
    def ticks(self) -> list[float]:
        if self.is_log:
            middle = min([1.05, 1.1, 1.25, 1.5, 2, 3, 5, 10], key=lambda t: abs(t * t - self.high))
            return [self.low, round(1 / middle, 2), 1, middle, self.high]
        found = ticker.MaxNLocator(5).tick_values(self.low, self.high)
        return [round(t, 12) for t in map(float, found) if self.low <= t <= self.high]

    def add_bar(self, figure: Figure, axes: list[Axes], label: str, values: Any) -> None:
        """Its ends are pointed where values lie beyond them."""
        beyond = np.any(values < self.low) + 2 * np.any(values > self.high)
        extend, mappable = ("neither", "min", "max", "both")[beyond], ScalarMappable(**self.mapping)
        bar = figure.colorbar(mappable, ax=axes, shrink=0.7, aspect=24, pad=0.02, extend=extend)
        bar.set_ticks(self.ticks, labels=[number(tick) for tick in self.ticks])
        bar.minorticks_off()
        bar.set_label(plain(label, 50))
        bar.ax.spines["outline"].set_visible(False)


EXCEEDANCE, PROBABILITY = Scale("PuOr_r", 0, 1), Scale("Oranges", 0, 1)


def _quantile(values: Any, share: float) -> float:
    finite = np.asarray(values, float)[np.isfinite(np.asarray(values, float))]
    return float(np.quantile(finite, share)) if len(finite) else 0.0


def number(value: float) -> str:
    """Three significant figures, or a large number whole."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"


def state_colours(n_states: int) -> list[Any]:
    """Light to dark, as the states ascend."""
    shades = colors.LinearSegmentedColormap.from_list("states", ["#dbe7f3", "#f5b97a", "#b5470b"])
    return list(shades(np.linspace(0, 1, n_states)))


def time_axis(ax: Axes, labels: pd.Index) -> np.ndarray:
    """Where each period lies on the horizontal axis, which is labelled to suit them."""
    ax.set_xlabel(plain(labels.name))
    times = labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels
    if isinstance(times, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return dates.date2num(times.tz_localize(None).to_numpy())
    if times.dtype.kind in "iuf":
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=times.dtype.kind != "f"))
        ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}"))
        return times.to_numpy(float)
    shown = np.arange(0, len(labels), -(-len(labels) // 8))
    ax.set_xticks(shown, [plain(text, 14) for text in texts(labels[shown])])
    return np.arange(len(labels), dtype=float)


def edges(x: np.ndarray) -> np.ndarray:
    """The bounds of the periods that are centred on `x`."""
    half = np.diff(x) / 2 if len(x) > 1 else np.array([0.5])
    return np.r_[x[0] - half[0], x[:-1] + half[: len(x) - 1], x[-1] + half[-1]]


def ribbon(ax: Axes, x: np.ndarray, table: pd.DataFrame, label: str = "") -> None:
    """The `mean`, and its interval if the table has one."""
    many = len(x) > 2_000
    if "lower" in table:
        ends = table["lower"], table["upper"]
        ax.fill_between(x, *ends, color=BLUE, alpha=0.2, linewidth=0, rasterized=many)
    ax.plot(x, table["mean"], color=BLUE, linewidth=1.4, label=label, rasterized=many)


def dots(ax: Axes, x: Any, y: Any, label: str = "", colour: str = INK) -> None:
    """Smaller and fainter, the more there are."""
    size, alpha = np.interp(np.log10(len(x) + 1), [2, 5], [4, 1]), min(30 / len(x) ** 0.55, 0.85)
    look: dict[str, Any] = {"markersize": size, "alpha": max(alpha, 0.12), "markeredgewidth": 0}
    ax.plot(x, y, "o", color=colour, label=label, rasterized=len(x) > 500, **look)


def evenly(n: int, most: int) -> np.ndarray:
    """At most `most` positions out of `n`, with the first and the last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)
