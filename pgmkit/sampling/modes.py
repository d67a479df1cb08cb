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


def scattered(stan: Session, centre: np.ndarray, step: np.ndarray, slack: float) -> np.ndarray:
    """`centre + step`, the step halved until the log density falls by no more than `slack`."""
    points = centre + np.outer([1, 0.5, 0.25, 0.06, 0], step)
    log_density, gradient = stan.log_prob(points)
    usable = np.isfinite(gradient).all(axis=1) & (log_density >= log_density[-1] - slack)
    return points[usable.argmax() if usable.any() else -1]


def start_near(bench: Bench, metric: Metric, mode: Mode, rng: np.random.Generator) -> np.ndarray:
    """A point that is more dispersed than the posterior, but not absurdly unlikely."""
    step = metric.stan_scales * rng.standard_normal(len(mode.point))
    step[~bench.target.space.is_latent] *= _OVERDISPERSION
    with bench.session(metric) as stan:
        return metric.unwhiten(scattered(stan, metric.whiten(mode.point), step, 50 + 3 * len(step)))


def _climb(bench: Bench, rng: np.random.Generator) -> Mode | SamplingError:
    space = bench.target.space
    metric = space.first_metric
    step = metric.stan_scales * rng.standard_normal(len(space.centre))
    with bench.session(metric) as stan:
        start = scattered(stan, metric.whiten(space.centre), step, np.inf)
        try:
            end = stan.optimize(
                space.init(start), seed=stan_seed(rng), max_iterations=1_000, history_size=20
            )
        except SamplingError as error:
            return error
    point = metric.unwhiten(space.stan_points(end.variables)[0])
    return Mode(point, float(np.nan_to_num(end.stats["lp"][0], nan=-np.inf)))
