"""Metropolis-Hastings on any log density."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pgmkit.errors import ModelError

if TYPE_CHECKING:
    import xarray as xr

Function = Callable[..., Any]


def _walk(
    log_density: Function, proposal: Function, path: np.ndarray, warmup: int, rng: Any
) -> int:
    """Fill `path` from its first row. Returns the moves accepted after warm-up, or -1 on a NaN."""
    current, accepted = log_density(path[0]), 0
    for step in range(1, len(path)):
        path[step] = path[step - 1]  # a copy, which the proposal may change in place
        candidate, log_ratio = proposal(path[step], rng)
        path[step] = candidate
        proposed = log_density(path[step])
        if not proposed < np.inf or np.isnan(log_ratio):
            return -1
        if proposed > -np.inf and proposed - current + log_ratio > -rng.standard_exponential():
            current = proposed
            accepted += step > warmup
        else:
            path[step] = path[step - 1]
    return accepted


@cache
def _compiled_walk() -> Function:
    from numba import njit

    return njit(_walk)  # not cached on disk: it is specialised to the user's functions


def run_chain(
    log_density: Function,
    proposal: Function,
    start: np.ndarray,
    draws: int,
    warmup: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """One chain's draws and the share of its proposals that it accepted."""
    from numba.extending import is_jitted

    if not np.isfinite(log_density(start)):
        raise ModelError(f"The log density is not finite at the start {start}. Start elsewhere.")
    path = np.empty((1 + warmup + draws, *start.shape), start.dtype)
    path[0] = start
    walk = _compiled_walk() if is_jitted(log_density) and is_jitted(proposal) else _walk
    accepted = walk(log_density, proposal, path, warmup, rng)
    if accepted < 0:
        raise ModelError(
            "The log density or the proposal's log ratio was NaN or +inf. "
            "Return -inf for an impossible point."
        )
    return path[1 + warmup :], accepted / draws


def random_walk(width: float) -> Function:
    """A compiled proposal that adds normal noise of standard deviation `width`."""
    from numba import njit

    if not 0 < width < np.inf:
        raise ModelError(f"The width of a random walk must be positive, not {width!r}.")

    def propose(point: Any, rng: np.random.Generator) -> tuple[Any, float]:
        if isinstance(point, (int, float)):
            return point + width * rng.standard_normal(), 0.0
        return point + width * rng.standard_normal(point.shape), 0.0

    return njit(propose)


def metropolis(
    log_density: Function,
    proposal: Function,
    starts: ArrayLike,
    draws: int = 1000,
    *,
    warmup: int = 500,
    seed: int | np.random.Generator | None = None,
) -> "xr.DataTree":
    """A chain from each of `starts` (numbers or vectors), as the variable `x` of a DataTree.

    `proposal(x, rng)` returns a candidate y and log q(x | y) - log q(y | x), which is 0 when
    it is symmetric. If both functions are compiled with `numba.njit`, so is the loop.
    """
    from pgmkit.discrete.samplers import results

    rng, points = np.random.default_rng(seed), np.array(starts)
    if points.ndim not in (1, 2) or points.dtype.kind not in "iuf" or not points.size:
        raise ModelError("starts must hold a number or a vector for each chain.")
    results.check_run(draws, len(points), warmup, points[0].size)
    trial = proposal(points[0].copy(), rng)
    if not (
        isinstance(trial, tuple) and len(trial) == 2 and np.shape(trial[0]) == points.shape[1:]
    ):
        raise ModelError("A proposal must return (a point shaped like a start, log ratio).")
    whole = points.dtype.kind != "f" and np.asarray(trial[0]).dtype.kind != "f"
    points = points.astype(np.int64 if whole else float)
    runs = [run_chain(log_density, proposal, point, draws, warmup, rng) for point in points]
    chains = np.array([chain for chain, _ in runs])
    columns = np.moveaxis(chains.reshape(len(points), draws, -1), 2, 0).astype(float)
    names = ["x"] if points.ndim == 1 else [f"x[{i}]" for i in range(len(columns))]
    table = results.diagnostics_table(names, [results.rhat_and_ess(c, True) for c in columns])
    problems = results.mixing_problems(table, chains.shape)
    if not problems and table["r_hat"].isnull().any():
        problems.append("Some coordinates never moved.")
    if len(points) > 1 and (points == points[0]).all():
        problems.append("All chains had one start, so they cannot reveal a missed mode.")
    groups = {"posterior": results.draws_dataset({"x": (chains, {})}), "diagnostics": table}
    attributes = {"method": "metropolis", "acceptance": np.mean([share for _, share in runs])}
    return results.judged(groups, problems, attributes, depth=1)
