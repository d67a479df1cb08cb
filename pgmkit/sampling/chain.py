"""Moving one chain on: NUTS, restarted after each jump if the model has jumps."""

from dataclasses import dataclass

import numpy as np

from pgmkit.sampling.space import Metric, shortened
from pgmkit.sampling.target import stan_seed
from pgmkit.sampling.workers import Bench

MAX_DEPTH = 10
SHORTEST_BLOCK = 5


@dataclass(frozen=True, eq=False)
class Tuning:
    metric: Metric
    step_size: float
    target_accept: float
    max_depth: int = MAX_DEPTH
    stride: int = 1  # iterations for each draw that Stan writes
    block: int = SHORTEST_BLOCK  # draws between jumps


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive draws of a chain. In warm-up, also the scatter that the metric is learnt from."""

    last: np.ndarray
    draws: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    mean: np.ndarray | None = None  # of the points
    deviations: np.ndarray | None = None  # of points and gradients: (2, draw, D), in Stan's terms


def advance(
    bench: Bench,
    tuning: Tuning,
    point: np.ndarray,
    n_draws: int,
    rng: np.random.Generator,
    n_adapting: int = 0,
    n_learning: int = 0,
) -> Stretch:
    """Adapt the step size, then draw. Deviations are of the last `n_learning` draws."""
    target, metric, step_size = bench.target, tuning.metric, tuning.step_size
    space, tick = target.space, bench.tick
    block = tuning.block if target.jump else n_draws
    draws, stats, visited, gradients = [], [], [], []
    stan = bench.session(metric)
    for done in range(0, n_draws, block):
        length = min(block, n_draws - done)
        learnt = min(done + length - (n_draws - n_learning), length)
        output = stan.nuts(
            space.init(metric.whiten(point)),
            seed=stan_seed(rng),
            draws=(length - 1) * tuning.stride + 1,
            thin=tuning.stride,
            warmup=0 if done else n_adapting,
            step_size=step_size,
            inv_metric=shortened(np.square(metric.stan_scales)),
            target_accept=tuning.target_accept,
            max_depth=tuning.max_depth,
            gradients=learnt > 1,
            on_iteration=(lambda _: tick(1 / tuning.stride)) if tick else None,
        )
        step_size, stan_points = output.step_size, space.stan_points(output.variables)
        draws.append({name: each.copy() for name, each in target.read(output.variables).items()})
        stats.append({name: each.copy() for name, each in output.stats.items()})
        if output.gradients is not None:
            visited.append(stan_points[-learnt:])
            gradients.append(output.gradients[-learnt:])
        point = metric.unwhiten(stan_points[-1])
        if target.jump:
            point = target.jump(point, {k: v[-1] for k, v in draws[-1].items()}, rng)
    mean = deviations = None
    if visited:
        mean = metric.unwhiten(np.vstack(visited).mean(axis=0))
        deviations = np.array([_scatter(visited), _scatter(gradients)], np.float32)
    return Stretch(point, joined(draws), joined(stats), mean, deviations)


def joined(parts: list[dict[str, np.ndarray]], axis: int = 0) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


def _scatter(blocks: list[np.ndarray]) -> np.ndarray:
    """Deviations within each block, so that jumps between modes do not count as width."""
    return np.vstack([(b - b.mean(axis=0)) * np.sqrt(len(b) / (len(b) - 1)) for b in blocks])
