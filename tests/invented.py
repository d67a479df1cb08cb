"""Fits made without Stan, for testing what is done with a fit. Their draws are not a posterior."""

import warnings
from functools import cache

import geopandas as gpd
import numpy as np
import shapely

import pgmkit as pk
from pgmkit.posterior.tree import to_tree
from tests import cases


def invented_fit(model, draws=12, method="nuts", apart=0.0, values=None):
    """Independent jitter about one simulation. `apart` moves two of the chains to another mode."""
    rng = np.random.default_rng(0)
    centre = model.simulate(values, seed=1).values
    made = {}
    for variable in model.bound.variables:
        jitter = 0.03 * rng.standard_normal((4, draws, *variable.shape))
        jitter *= variable.free.reshape(variable.shape)
        value = centre[variable.name]
        low, high = variable.support
        if variable.is_simplex:
            value = value * np.exp(jitter)
            made[variable.name] = value / value.sum(axis=-1, keepdims=True)
        elif np.isfinite(low):
            made[variable.name] = (value * np.exp(-np.abs(jitter))).clip(low, high)
        else:
            made[variable.name] = value + jitter
    if apart:
        made["intercept"][:2] += apart
    if method != "nuts":
        made = {name: each[:1] for name, each in made.items()}
        return pk.Fit(model, to_tree(model.bound, made, {}, {"method": method, "seed": "1"}))
    stats = {
        "energy": rng.standard_normal((4, draws)),
        "tree_depth": np.full((4, draws), 3),
        "diverging": np.zeros((4, draws), bool),
    }
    facts = {"method": method, "seed": "1", "warmup": 0, "iterations": draws, "divergences": 0}
    facts |= {"max_depth": 10, "search_drops": [0.0]}
    return pk.Fit(model, to_tree(model.bound, made, stats, facts))


def tame(model):
    """Values that keep a simulation's numbers in a plausible range."""
    small = {"beta": 0.1} | {v.name: 0.3 for v in model.bound.variables if v.name.endswith("_sd")}
    return {
        v.name: small[v.name] for v in model.bound.variables if v.name in small and v.free.all()
    }


def in_a_row(ids):
    """Squares side by side, with their shapes."""
    squares = [shapely.box(x, 0, x + 1, 1) for x in range(len(ids))]
    return pk.Graph.from_geometry(gpd.GeoSeries(squares, index=list(ids)))


@cache
def mapped_county(draws=600, **more):
    """The county model on a map with shapes. Its default length counts as converged."""
    model = cases.county(cases.ragged(cases.table(6)), graph=in_a_row("abcdefgh"))
    values = tame(model) | {"intercept": [-0.5, 0.4], "transition": [[0.8, 0.2], [0.3, 0.7]]}
    return invented_fit(model, draws, values=values, **more)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pk.ConvergenceWarning)
        return function(*arguments, **options)
