"""Learning one metric and one step size from all chains at once."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from pgmkit.convergence import free_columns
from pgmkit.sampling.chain import SHORTEST_BLOCK, Stretch, Tuning
from pgmkit.sampling.space import Metric, Space
from pgmkit.sampling.target import Target

_STRIDES = np.arange(1, 5)
_LONGEST_BLOCK = 50
_WORTH_WIDENING, _MOST_WIDENING = 1.1, 1.4
_OVERHEAD = 5_000  # a draw's share of a small fit's search and warm-up
_RESTART = 700_000  # in the units of `_costs`, each about 20 ns


def retuned(tuning: Tuning, stretches: list[Stretch], space: Space) -> Tuning:
    metric, learnt = tuning.metric, [s.deviations for s in stretches if s.deviations is not None]
    if learnt:
        points, gradients = np.concatenate(learnt, axis=1)
        moves = points[:, : space.n_dense] @ metric.factor.T
        metric = refitted(metric, points, gradients)
        metric = widened(metric, moves, np.flatnonzero(~space.is_latent[: space.n_dense]))
    return replace(tuning, metric=metric, step_size=step_size_for(tuning.target_accept, stretches))


def widened(metric: Metric, moves: np.ndarray, entries: np.ndarray) -> Metric:
    """Stretch those dense entries whose `moves`, (draw, entry), are far wider than the metric.

    A parameter that shapes many effects has noisy gradients, so `refitted` leaves it too narrow,
    and it would be the last to converge.
    """
    for entry in entries:
        row = metric.factor[entry]
        ratio = np.sqrt(np.square(moves[:, entry]).mean() / (row @ row))
        if ratio > _WORTH_WIDENING:
            along = (min(ratio, _MOST_WIDENING) - 1) * np.outer(row, row) / (row @ row)
            metric = metric.stretched(np.eye(len(row)) + along, metric.scales)
    return metric


def step_size_for(target_accept: float, stretches: list[Stretch]) -> float:
    """Leapfrog accepts about 2 Phi(-c step^2) of its proposals: fit c, and solve for the step."""
    step = np.exp(np.mean([np.log(s.stats["step_size"][-1]) for s in stretches]))
    accepted = np.clip(np.mean([s.stats["accept_stat"].mean() for s in stretches]), 0.02, 0.995)
    ratio = np.sqrt(ndtri(target_accept / 2) / ndtri(accepted / 2))
    return float(step * np.clip(ratio, 0.25, 1.5))


def stride_for(target: Target, stretches: list[Stretch]) -> int:
    """How many iterations to take for each draw written, given the slowest parameter."""
    parameters = [variable for variable in target.variables if not variable.is_effect]
    if target.jump or not parameters:
        return 1
    draws = {v.name: np.stack([s.draws[v.name] for s in stretches]) for v in parameters}
    columns = free_columns(draws, parameters)
    with np.errstate(all="ignore"):
        moves = np.square(np.diff(columns, axis=1)).mean((0, 1))
        memory = 1 - moves / (2 * columns.var(axis=1).mean(axis=0))
    lagged = np.clip(np.nan_to_num(memory).max(initial=0), 0, 0.95) ** _STRIDES
    iterating, writing = _costs(target, stretches)
    writing += _OVERHEAD
    speed = (1 - lagged) / (1 + lagged) / (_STRIDES * iterating + writing)
    return int(_STRIDES[np.argmax(speed >= 0.9 * speed.max())])


def block_for(target: Target, stretches: list[Stretch]) -> int:
    """Draws between jumps: enough that a small model does not spend its time restarting Stan."""
    return int(np.clip(_RESTART / sum(_costs(target, stretches)), SHORTEST_BLOCK, _LONGEST_BLOCK))


def _costs(target: Target, stretches: list[Stretch]) -> tuple[float, float]:
    """Of an iteration and of writing a draw. Not timings, so that a seed gives the same draws."""
    n_parameters = len(target.space.centre)
    n_steps = float(np.mean([s.stats["n_steps"].mean() for s in stretches]))
    n_written = n_parameters + sum(variable.free.size for variable in target.variables)
    return n_steps * (300 + n_parameters + target.n_scores), 25 * n_written


def refitted(metric: Metric, points: np.ndarray, gradients: np.ndarray) -> Metric:
    """The metric under which draws and gradients scatter alike.

    For a normal posterior that is its covariance, from very few draws. `points` and `gradients`
    are (draw, D) deviations in Stan's terms.
    """
    usable = np.isfinite(gradients).all(axis=1) & points.any(axis=1)
    if usable.sum() < 10:
        return metric
    points, gradients, n = points[usable], gradients[usable], len(metric.shift)
    with np.errstate(all="ignore"):
        ratio = np.square(points).sum(0, float) / np.square(gradients).sum(0, float)
        scales = np.where(np.isfinite(ratio) & (ratio > 0), ratio**0.25, metric.stan_scales)
    moves, pulls = points[:, :n] / scales[:n], gradients[:, :n] * scales[:n]
    # Imagined draws that agree with the present metric keep unseen directions as they are.
    imagined = (10 + n / 2) * np.square(moves).mean() * np.eye(n) if n else np.eye(0)
    spread, stiffness = moves.T @ moves + imagined, pulls.T @ pulls + imagined
    root = _power(stiffness, 0.5)
    correction = np.linalg.solve(root, _power(root @ spread @ root, 0.25))
    return metric.stretched(scales[:n, None] * correction, scales[n:])


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-14 * values.max(initial=0)) ** exponent) @ vectors.T
