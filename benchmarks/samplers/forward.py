"""Vectorised forward passes, written once for JAX and PyTensor."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.samplers import Arrays, shared


class Backend(NamedTuple):
    xp: Any
    scan: Callable[..., tuple[Any, Any]]  # as jax.lax.scan, plus what every step needs
    constant: Callable[[Any], Any]  # hides a rescaling, which cancels, from the gradient


def _through(on: Backend, start: Any, transition: Any, logs: list[Any]) -> tuple[Any, Any]:
    """Carry (row, state, series) weights through each state's (step, series) log emissions.

    Returns the weights of the next states, rescaled, and the log of the scale.
    """
    xp, stacked = on.xp, on.xp.stack(logs, axis=1)
    top = on.constant(stacked.max(axis=1, keepdims=True))

    def step(predicted: Any, likelihood: Any, moves: Any) -> tuple[Any, Any]:
        joint = predicted * likelihood
        moved = sum(joint[:, k, None] * moves[k, :, None] for k in range(len(logs)))
        total = on.constant(moved.sum(axis=(0, 1)))
        return moved / total, total

    end, totals = on.scan(step, start, xp.exp(stacked - top), transition)
    return end, top.sum() + xp.log(totals).sum()


def _many(on: Backend, initial: Any, transition: Any, logs: list[Any], n_series: int) -> Any:
    start = initial[None, :, None] * np.ones((1, len(logs), n_series))
    end, scale = _through(on, start, transition, logs)
    return scale + on.xp.log(end.sum(axis=(0, 1))).sum()


def short_series(on: Backend, levels: Any, initial: Any, transition: Any, data: Arrays) -> Any:
    logs = [shared.poisson_kernel(on.xp, data["y"].T, levels[k]) for k in range(2)]
    return _many(on, initial, transition, logs, len(data["y"]))


def county(on: Backend, levels: Any, initial: Any, transition: Any, eta: Any, data: Arrays) -> Any:
    """`eta` is (period, county)."""
    y, rate = data["y"].T, on.xp.exp(eta)
    logs = [y * levels[k] - on.xp.exp(levels[k]) * rate for k in range(2)]
    return (y * eta).sum() + _many(on, initial, transition, logs, len(data["y"]))


def long_series(
    on: Backend, levels: Any, initial: Any, transition: Any, sigma: Any, data: Arrays
) -> Any:
    """The series is cut into chunks that advance side by side, and their matrices are chained."""
    xp, n_steps = on.xp, data["y"].size
    y = data["y"].reshape(math.isqrt(n_steps), -1).T
    logs = [-0.5 * ((y - levels[k]) / sigma) ** 2 for k in range(3)]
    identities = np.repeat(np.eye(3)[:, :, None], y.shape[1], axis=2)
    chunks, scale = _through(on, xp.ones_like(sigma) * identities, transition, logs)

    def step(weights: Any, chunk: Any) -> tuple[Any, Any]:
        moved = (weights[:, None] * chunk).sum(axis=0)
        return moved / moved.sum(), moved.sum()

    totals = on.scan(step, initial, chunks.transpose(2, 0, 1))[1]
    return scale + xp.log(totals).sum() - n_steps * xp.log(sigma)
