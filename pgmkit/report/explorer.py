"""The data behind the page's interactive map. It holds no fitted or expected count."""

import base64
import gzip
from typing import Any

import numpy as np
import orjson
import pandas as pd
from matplotlib.colors import to_hex

from pgmkit.plots import style
from pgmkit.plots.outlines import Outlines
from pgmkit.plots.results import Results, grid, texts
from pgmkit.plots.style import Scale, number

MOST_CELLS = 500_000


def has_slider(results: Results) -> bool:
    if not (results.has_areas and results.has_periods and len(results.periods) > 1):
        return False
    return len(results.areas) * len(results.periods) * len(results.spec.outcomes) <= MOST_CELLS


def packed(outcomes: list[Results], threshold: float | None, names: str | None) -> str:
    """Base 64 of gzipped JSON, so that no user's text can end the element that holds it."""
    first = outcomes[0]
    graph = first.graph()
    contents = {
        "ids": texts(first.areas.labels),
        "names": first.names(first.areas, names),
        "timeName": first.spec.time_column if first.has_periods else None,
        "periods": texts(first.periods.labels) if has_slider(first) else [],
        "map": graph and _drawing(Outlines.of(graph.shapes)),
        "nStates": first.model.n_states,
        "absent": style.ABSENT,
        "outcomes": [_outcome(results, results.threshold(threshold)) for results in outcomes],
    }
    text = orjson.dumps(contents, option=orjson.OPT_SERIALIZE_NUMPY)
    return base64.b64encode(gzip.compress(text, 6, mtime=0)).decode()


def _outcome(results: Results, threshold: float) -> dict[str, Any]:
    """Each array is (area, step). Step 0 is all periods together, and the periods follow."""
    groupings = [[results.areas]]
    if has_slider(results):
        groupings.append([results.areas, results.periods])

    def steps(tables: list[pd.Series]) -> np.ndarray:
        overall = tables[0].reindex(results.areas.labels).to_numpy(float)[:, None]
        return np.hstack([overall, *(grid(each, *groupings[1]) for each in tables[1:])])

    def result(method: str, column: str, **options: Any) -> np.ndarray:
        return steps([results.table(method, *axes, **options)[column] for axes in groupings])

    def grouped(values: pd.Series, how: str) -> np.ndarray:
        levels = ([axis.name for axis in axes] for axes in groupings)
        return steps([values.groupby(level=each).agg(how) for each in levels])

    mean, lower, upper = (result("risk", column) for column in ("mean", "lower", "upper"))
    chance = result("exceedance", "probability", threshold=threshold)
    overall, by_period = mean[:, 0], mean[:, -max(mean.shape[1] - 1, 1) :]
    width = upper - lower
    layers = [
        _layer(
            "mean", results.measure, *(Scale.of_risks(results, v) for v in (overall, by_period))
        ),
        _layer("chance", f"Probability above {number(threshold)}", style.EXCEEDANCE),
        _layer("width", "Width of 95% interval", *map(Scale.of_amounts, (width[:, 0], width))),
    ]
    unit = np.nanstd(mean) if results.model.family.link == "identity" else None
    values = {"mean": mean, "lower": lower, "upper": upper}
    values = {name: _rounded(each, unit) for name, each in values.items()}
    values["chance"] = chance.round(2)
    if results.model.chains:
        state = results.model.n_states
        values["state"] = grouped(
            results.table("state_probs", kind="smoothed")[state], "mean"
        ).round(2)
        layers.append(
            _layer("state", f"Probability of state {state} (smoothed)", style.PROBABILITY)
        )
    rows, is_count = results.data(), results.model.family.is_count
    known = rows["lower"].where(rows["lower"] == rows["upper"])
    observed = np.where(
        grouped(known, "count") > 0, grouped(known, "sum" if is_count else "mean"), np.nan
    )
    suppressed = grouped(rows["upper"] > rows["lower"], "sum") > 0
    values["observed"] = np.where(
        suppressed, np.nan, observed if is_count else _rounded(observed, unit)
    )
    return {
        "name": results.outcome,
        "reference": threshold,
        "isRatio": results.is_relative,
        "layers": layers,
        "values": {name: np.ascontiguousarray(each) for name, each in values.items()},
        "suppressed": np.flatnonzero(suppressed),
        "lacksData": results.lacks_data,
    }


def _layer(key: str, label: str, *scales: Scale) -> dict[str, Any]:
    """The first scale is for all periods together, and the last for single ones."""
    described = [
        {"low": s.low, "high": s.high, "isLog": s.is_log, "ticks": s.ticks}
        | {"colours": [to_hex(colour) for colour in s.mapping["cmap"](np.linspace(0, 1, 65))]}
        for s in scales
    ]
    return {"key": key, "label": label, "scales": described}


def _rounded(values: np.ndarray, unit: float | None) -> np.ndarray:
    """To three figures: of each value, or of `unit` where their differences are what matters."""
    size = np.abs(values) if not unit else np.full(values.shape, unit)
    with np.errstate(divide="ignore", invalid="ignore"):
        places = np.nan_to_num(2 - np.floor(np.log10(size)), posinf=0, neginf=0).clip(0, 22)
    return (values * 10**places).round() / 10**places


def _drawing(outlines: Outlines) -> dict[str, Any]:
    def path(ring: np.ndarray) -> str:
        points = (ring[:-1] * [1, -1] + [0, outlines.height]).round().astype(int)
        moves = " ".join(map(str, np.diff(points, axis=0).ravel()))
        return f"M{points[0, 0]} {points[0, 1]}l{moves}z"

    paths = ["".join(map(path, rings)) for rings in outlines.rings]
    return {"width": float(outlines.width), "height": float(outlines.height), "paths": paths}
