"""A first metric, from the Hessian at a mode. All Hessians are in units of the starts' spread."""

from collections.abc import Callable

import numpy as np

from pgmkit.sampling.space import Metric, Space
from pgmkit.sampling.workers import Bench, Workers
from pgmkit.stan_backend import Session

_DIFFERENCE = 1e-5
_LEAST_CURVATURE = 0.1  # so that no direction is taken to be much wider than the starts
_NUMBERS_A_TASK = 500_000
_MOST_LEADS = 6
_WORTH_LEADING = 0.15  # squared correlation with the loose effects, were they independent
_LEAST_LEFT = 0.02  # of a lead's precision, once the effects follow it
_SOLVER_STEPS = 25


def metric_at(workers: Workers, mode: np.ndarray) -> Metric:
    """Whiten the dense entries, and let large effects follow the directions tied to them.

    A field of thousands of areas pins its own sd far more tightly than the data do. Moving the
    field along with the sd, by its conditional mean, removes that ridge.
    """
    space, n = workers.target.space, workers.target.space.n_dense
    rows = curvature(workers, mode, np.arange(n))
    root = covariance_root(rows[:, :n])
    metric = Metric(mode[:n], space.first_metric.factor @ root, space.first_metric.scales)
    ties = (rows[:, n:] * space.is_latent[n:]).T @ root
    strengths, directions = np.linalg.eigh(ties.T @ ties)
    leads = directions[:, strengths > _WORTH_LEADING][:, -_MOST_LEADS:]
    if not leads.size:
        return metric
    following, explained = workers.map(_conditional_means, [(mode, ties @ leads)])[0]
    left, rotation = np.linalg.eigh(np.eye(len(explained)) - explained)
    widened = leads @ rotation
    stretch = np.eye(n) + widened * (np.maximum(left, _LEAST_LEFT) ** -0.5 - 1) @ widened.T
    led = Metric(metric.shift, metric.factor, metric.scales, leads.T, following)
    return led.stretched(stretch, metric.scales)


def curvature(workers: Workers, point: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Those rows of minus the Hessian."""
    n_tasks = min(1 + len(entries) * len(point) // _NUMBERS_A_TASK, max(len(entries), 1))
    return np.vstack(workers.map(_rows, [(point, e) for e in np.array_split(entries, n_tasks)]))


def covariance_root(precision: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh((precision + precision.T) / 2)
    return vectors / np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE))


def _rows(bench: Bench, point: np.ndarray, entries: np.ndarray) -> np.ndarray:
    directions = np.zeros((len(entries), len(point)))
    directions[np.arange(len(entries)), entries] = 1
    stan = bench.session(bench.target.space.first_metric)
    return _times_hessian(stan, bench.target.space, point, directions)


def _times_hessian(stan: Session, space: Space, point: np.ndarray, rows: np.ndarray) -> np.ndarray:
    metric = space.first_metric
    steps = _DIFFERENCE * metric.stan_scales * np.vstack([np.zeros(len(point)), rows])
    gradients = stan.log_prob(metric.whiten(point) + steps)[1] * metric.stan_scales
    return np.nan_to_num((gradients[0] - gradients[1:]) / _DIFFERENCE, posinf=0, neginf=0)


def _conditional_means(
    bench: Bench, mode: np.ndarray, ties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How the loose effects move with each lead, and how much of its precision that takes."""
    space, n = bench.target.space, bench.target.space.n_dense
    stan = bench.session(space.first_metric)

    def product(loose: np.ndarray) -> np.ndarray:
        padded = np.hstack([np.zeros((len(loose), n)), loose])
        return _times_hessian(stan, space, mode, padded)[:, n:] * space.is_latent[n:]

    solved = _conjugate_gradients(product, ties.T)
    for name in space.latent_names:
        at = space.where[name]
        own = solved[:, max(at.start - n, 0) : max(at.stop - n, 0)]
        if np.square(own).sum() < 0.01:  # following costs time in every gradient
            own[:] = 0
    explained = solved @ ties + ties.T @ solved.T - solved @ product(solved).T
    return -solved.T, (explained + explained.T) / 2


def _conjugate_gradients(
    product: Callable[[np.ndarray], np.ndarray], targets: np.ndarray
) -> np.ndarray:
    """Solve for all rows at once, as SciPy's cannot: each product costs a process."""
    solved, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    size = first = np.square(targets).sum(axis=1, keepdims=True)
    for _ in range(_SOLVER_STEPS):
        pushed = product(direction)
        bend = (direction * pushed).sum(axis=1, keepdims=True)
        step = np.divide(size, bend, out=np.zeros_like(size), where=bend > 0)
        solved += step * direction
        residual -= step * pushed
        size, before = np.square(residual).sum(axis=1, keepdims=True), size
        if (size < 0.003 * first).all():
            break
        direction = residual + size / np.maximum(before, 1e-300) * direction
    return solved
