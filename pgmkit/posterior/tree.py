"""Draws as a labelled ArviZ DataTree, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from pgmkit import __version__
from pgmkit.assemble import BoundModel

_ARVIZ_NAMES = {"accept_stat": "acceptance_rate"}


def to_tree(
    model: BoundModel,
    draws: Mapping[str, np.ndarray],
    stats: Mapping[str, np.ndarray],
    facts: Mapping[str, Any],
) -> xr.DataTree:
    """`facts`, which say how the draws were made, become the root's attributes."""
    n_chains, n_draws = next(iter(draws.values())).shape[:2]
    sample = {"chain": np.arange(n_chains), "draw": np.arange(n_draws)}
    coords = {axis.name: axis.labels for variable in model.variables for axis in variable.axes}
    posterior = {
        v.name: ((*sample, *(axis.name for axis in v.axes)), draws[v.name]) for v in model.variables
    }
    groups = {
        "/": xr.Dataset(attrs={"pgmkit_version": __version__, **facts}),
        "posterior": xr.Dataset(posterior, sample | coords, {"inference_library": "pgmkit"}),
    }
    if stats:
        named = {
            _ARVIZ_NAMES.get(name, name): (tuple(sample), each) for name, each in stats.items()
        }
        groups["sample_stats"] = xr.Dataset(named, sample)
    return xr.DataTree.from_dict(groups)


def by_chain(model: BoundModel, tree: xr.DataTree) -> dict[str, np.ndarray]:
    """Each variable as (chain, draw, *dims)."""
    return {v.name: tree["posterior"][v.name].to_numpy() for v in model.variables}


def pooled(model: BoundModel, tree: xr.DataTree, most: int | None = None) -> dict[str, np.ndarray]:
    """Each variable as (draw, *dims), chain after chain, thinned evenly to about `most` draws."""
    draws = by_chain(model, tree)
    n_chains, n_draws = next(iter(draws.values())).shape[:2]
    kept: Any = slice(None)
    if most and most < n_chains * n_draws:
        kept = np.linspace(0, n_draws - 1, max(most // n_chains, 1)).round().astype(int)
    return {name: each[:, kept].reshape(-1, *each.shape[2:]) for name, each in draws.items()}
