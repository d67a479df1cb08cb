"""Quick looks at a posterior. Nothing checks them, so they never count as converged."""

import numpy as np

from pgmkit.assemble.likelihood import NOISE
from pgmkit.errors import LimitError
from pgmkit.sampling import modes
from pgmkit.sampling.curvature import covariance_root, curvature
from pgmkit.sampling.space import Metric
from pgmkit.sampling.target import stan_seed
from pgmkit.sampling.workers import Bench, Workers

MAX_LAPLACE = 5_000
_N_STARTS = 8


def laplace(workers: Workers, n_draws: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A normal distribution at the best mode. Each row's standardised noise stays at the mode."""
    space = workers.target.space
    entries = np.delete(np.arange(len(space.centre)), space.where.get(NOISE, slice(0)))
    if len(entries) > MAX_LAPLACE:
        raise LimitError(
            f"method='laplace' takes up to {MAX_LAPLACE:,} parameters, and this model has "
            f"{len(entries):,}. Use 'pathfinder', or the default."
        )
    best = modes.search(workers, _N_STARTS, rng).modes[0].point
    root = space.spread[entries, None] * covariance_root(
        curvature(workers, best, entries)[:, entries]
    )
    points = np.tile(best, (n_draws, 1))
    points[:, entries] += rng.standard_normal((n_draws, len(entries))) @ root.T
    parts = workers.map(_values_at, [(part,) for part in np.array_split(points, min(n_draws, 4))])
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def pathfinder(workers: Workers, n_draws: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Stan's Pathfinder, in the coordinates that whiten the best mode and started near it."""
    found = modes.search(workers, _N_STARTS, rng)
    return workers.map(_follow_path, [(found.metric, found.modes[0], n_draws, rng)])[0]


def _values_at(bench: Bench, points: np.ndarray) -> dict[str, np.ndarray]:
    space = bench.target.space
    inits = space.inits(space.first_metric.whiten(points))
    return bench.target.read(bench.session(space.first_metric).evaluate(inits))


def _follow_path(
    bench: Bench, metric: Metric, mode: modes.Mode, n_draws: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    init = bench.target.space.init(metric.whiten(modes.starts_near(bench, metric, [mode], rng)[0]))
    stan = bench.session(metric)
    return bench.target.read(stan.pathfinder(init, seed=stan_seed(rng), draws=n_draws).variables)
