"""Searching for modes from dispersed starts."""

from dataclasses import dataclass

import numpy as np

from pgmkit.errors import SamplingError
from pgmkit.sampling.curvature import metric_at
from pgmkit.sampling.space import Metric
from pgmkit.sampling.target import stan_seed
from pgmkit.sampling.workers import Bench, Workers
from pgmkit.stan_backend import Session

_SAME_MODE = 3.0  # posterior sds between two optima
_OVERDISPERSION = 1.5
_SHARES = np.array([1, 0.5, 0.25, 0.06, 0])  # of a random step, tried in turn


@dataclass(frozen=True, eq=False)
class Mode:
    point: np.ndarray
    log_density: float


@dataclass(frozen=True, eq=False)
class Search:
    """Distinct modes, best first, and a metric that suits the best."""

    modes: list[Mode]
    metric: Metric

    def within(self, drop: float) -> list[Mode]:
        floor = self.modes[0].log_density - drop
        return [mode for mode in self.modes if mode.log_density >= floor]


def search(workers: Workers, n_starts: int, rng: np.random.Generator) -> Search:
    found = workers.map(_climb, [(each,) for each in rng.spawn(n_starts)])
    optima = sorted((m for m in found if isinstance(m, Mode)), key=lambda m: -m.log_density)
    if not optima:
        raise SamplingError(f"No start had a finite density. Check the priors' scales.\n{found[0]}")
    metric = metric_at(workers, optima[0].point)
    modes: list[Mode] = []
    for optimum in optima:
        gaps = (metric.whiten(optimum.point) - metric.whiten(mode.point) for mode in modes)
        if all(np.abs(gap / metric.stan_scales).max() > _SAME_MODE for gap in gaps):
            modes.append(optimum)
    return Search(modes, metric)


def starts_near(
    bench: Bench, metric: Metric, homes: list[Mode], rng: np.random.Generator
) -> list[np.ndarray]:
    """A point for each that is more dispersed than the posterior, but not absurdly unlikely."""
    centres = metric.whiten(np.array([mode.point for mode in homes]))
    steps = metric.stan_scales * rng.standard_normal(centres.shape)
    steps[:, ~bench.target.space.is_latent] *= _OVERDISPERSION
    slack = 50 + 3 * centres.shape[1]
    return list(metric.unwhiten(_scattered(bench.session(metric), centres, steps, slack)))


def _scattered(stan: Session, centres: np.ndarray, steps: np.ndarray, slack: float) -> np.ndarray:
    """`centres + steps`, each step halved until the log density falls by no more than `slack`."""
    points = centres[:, None] + _SHARES[:, None] * steps[:, None]
    log_density, gradient = stan.log_prob(points.reshape(-1, centres.shape[1]))
    log_density = log_density.reshape(points.shape[:2])
    usable = np.isfinite(gradient).all(axis=1).reshape(points.shape[:2])
    usable &= log_density >= log_density[:, -1:] - slack
    usable[:, -1] = True
    return points[np.arange(len(points)), usable.argmax(axis=1)]


def _climb(bench: Bench, rng: np.random.Generator) -> Mode | SamplingError:
    space = bench.target.space
    metric = space.first_metric
    step = metric.stan_scales * rng.standard_normal(len(space.centre))
    for share in _SHARES:  # Stan refuses a start whose density is not finite
        start = space.init(metric.whiten(space.centre) + share * step)
        try:
            end = bench.session(metric).optimize(
                start, seed=stan_seed(rng), max_iterations=1_000, history_size=20
            )
        except SamplingError as error:
            failure = error
            continue
        point = metric.unwhiten(space.stan_points(end.variables)[0])
        return Mode(point, float(np.nan_to_num(end.stats["lp"][0], nan=-np.inf)))
    return failure
