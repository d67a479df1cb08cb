"""Draws as a DataTree, with a verdict on convergence."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from pgmkit.errors import ConvergenceWarning, DataError, LimitError, ModelError, listing

MAX_RHAT = 1.01
MIN_ESS = 400
_MOST_VALUES = 500_000_000
_DIMS = ("chain", "draw")


def check_run(draws: int, chains: int, warmup: int, width: int) -> None:
    for name, value, least in (("draws", draws, 1), ("chains", chains, 1), ("warmup", warmup, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise ModelError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    if (values := (int(draws) + int(warmup)) * int(chains) * width) > _MOST_VALUES:
        raise LimitError(
            f"The chains would hold {values:,} values; the limit is {_MOST_VALUES:,}. "
            "Ask for fewer draws."
        )


def check_names(names: Sequence[str]) -> None:
    if bad := [name for name in names if name in _DIMS or "/" in name]:
        raise DataError(
            f"A DataTree cannot hold a variable named {listing(map(repr, bad))}. Rename it."
        )


def rhat_and_ess(series: np.ndarray, ranked: bool) -> tuple[float, float]:
    """ArviZ's split R-hat and effective sample size of a (chain, draw) array; NaN if constant."""
    from arviz_stats.base import array_stats

    if series.shape[1] < 4 or series.min() == series.max():
        return np.nan, np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        ess = float(array_stats.ess(series, method="bulk" if ranked else "mean"))
        if len(series) == 1:
            return np.nan, ess
        rhat = float(array_stats.rhat(series, method="rank" if ranked else "split"))
    return (np.inf if np.isnan(rhat) and not np.ptp(series, axis=1).any() else rhat), ess


def categorical_diagnostics(codes: np.ndarray, size: int) -> tuple[float, float]:
    """The worse of two indicators: the commonest state, and the one the chains dispute most.

    Codes have no order, so their own R-hat could miss a disagreement.
    """
    halves = [half for chain in codes for half in np.array_split(chain, 2) if len(half)]
    shares = np.array([np.bincount(half, minlength=size) / len(half) for half in halves])
    mean = shares.mean(axis=0)
    dispute = shares.var(axis=0) / np.maximum(mean * (1 - mean), 1e-300)
    watched = {mean.argmax(), dispute.argmax()} if (mean > 0).sum() > 2 else {mean.argmax()}
    rhat, ess = zip(
        *(rhat_and_ess((codes == s).astype(float), False) for s in watched), strict=True
    )
    return np.fmax.reduce(rhat), np.fmin.reduce(ess)


def mixing_problems(diagnostics: xr.Dataset, shape: tuple[int, ...]) -> list[str]:
    if shape[0] < 2 or shape[1] < 4:
        return ["Convergence cannot be judged from one chain or from so few draws."]
    names, problems = diagnostics["variable"].values, []
    if (apart := diagnostics["r_hat"].values > MAX_RHAT).any():
        problems.append(f"The chains disagree on {listing(names[apart])} (R-hat over {MAX_RHAT}).")
    if (few := diagnostics["ess"].values < MIN_ESS).any():
        problems.append(f"The effective sample size of {listing(names[few])} is under {MIN_ESS}.")
    return problems


def diagnostics_table(names: Sequence[str], pairs: Sequence[tuple[float, float]]) -> xr.Dataset:
    rhat, ess = np.array(pairs).T
    return xr.Dataset(
        {"r_hat": ("variable", rhat), "ess": ("variable", ess)}, {"variable": list(names)}
    )


def draws_dataset(arrays: Mapping[str, Any]) -> xr.Dataset:
    """Each value is a (chain, draw, ...) array and its attributes."""
    variables = {
        name: ((*_DIMS, f"{name}_dim")[: values.ndim], values, attributes)
        for name, (values, attributes) in arrays.items()
    }
    dataset = xr.Dataset(variables)
    return dataset.assign_coords({dim: np.arange(dataset.sizes[dim]) for dim in _DIMS})


def judged(
    groups: Mapping[str, xr.Dataset],
    problems: Sequence[str],
    attributes: Mapping[str, Any],
    depth: int,
) -> xr.DataTree:
    """The tree, with its verdict as an integer, since NetCDF stores no truth values.

    `depth` counts pgmkit's frames above this one, so that the warning names the user's line.
    """
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {**attributes, "converged": int(not problems), "problems": " ".join(problems)}
    if problems:
        message = f"Do not rely on these draws. {tree.attrs['problems']}"
        warnings.warn(message, ConvergenceWarning, stacklevel=depth + 2)
    return tree
