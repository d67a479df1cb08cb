"""Moving one chain on: NUTS, restarted after each jump if the model has jumps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pgmkit.sampling.leaps import Candidate
from pgmkit.sampling.mixture import Mixture
from pgmkit.sampling.space import Metric, shortened
from pgmkit.sampling.target import stan_seed
from pgmkit.sampling.workers import Bench

MAX_DEPTH = 10
SHORTEST_BLOCK = 5
_TRIES = 2  # in each leap
_LEAPS_AT_A_TIME, _NUMBERS_AT_A_TIME = 50, 1_000_000


@dataclass(frozen=True, eq=False)
class Tuning:
    metric: Metric
    step_size: float
    target_accept: float
    max_depth: int = MAX_DEPTH
    stride: int = 1  # iterations for each draw that Stan writes
    block: int = SHORTEST_BLOCK  # draws between jumps
    proposal: Mixture | None = None  # of leaps, once they are needed


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive draws of a chain. In warm-up, also the scatter that the metric is learnt from."""

    last: np.ndarray
    draws: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    parameters: np.ndarray  # unconstrained, (draw, entry), if the model can leap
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
    draws, stats, parameters, visited, gradients = [], [], [], [], []
    candidates = _candidates(bench, tuning.proposal, rng, -(-n_draws // block))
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
        values = {name: each[-1] for name, each in draws[-1].items()}
        if target.leap:
            parameters.append(metric.unwhiten(stan_points)[:, ~space.is_latent])
        if target.leap and tuning.proposal:
            prior = output.stats["lp"][-1] - output.variables["log_density"][-1]
            log_ratio = prior - tuning.proposal.log_density(parameters[-1][-1:])[0]
            present = Candidate(parameters[-1][-1], values, log_ratio)
            point, values = target.leap(point, present, next(candidates), rng)
        if target.jump:
            point = target.jump(point, values, rng)
    mean = deviations = None
    if visited:
        mean = metric.unwhiten(np.vstack(visited).mean(axis=0))
        deviations = np.array([_scatter(visited), _scatter(gradients)], np.float32)
    seen = np.vstack(parameters or [np.empty((0, 0))])
    return Stretch(point, joined(draws), joined(stats), seen, mean, deviations)


def _candidates(
    bench: Bench, proposal: Mixture | None, rng: np.random.Generator, n_leaps: int
) -> Iterator[list[Candidate]]:
    """What each leap tries. Only Stan knows the values and the priors, so many go at a time."""
    assert proposal is not None
    space = bench.target.space
    stan = bench.session(space.first_metric)
    at_a_time = int(np.clip(_NUMBERS_AT_A_TIME // len(space.centre), 1, _LEAPS_AT_A_TIME))
    for start in range(0, n_leaps, at_a_time):
        count = min(at_a_time, n_leaps - start)
        parameters = proposal.draw(count * _TRIES, rng)
        points = np.tile(space.centre, (len(parameters), 1))
        points[:, ~space.is_latent] = parameters
        points = space.first_metric.whiten(points)
        log_density, gradients = stan.log_prob(points)
        usable = np.flatnonzero(np.isfinite(log_density + gradients.sum(axis=1)))
        tries: list[list[Candidate]] = [[] for _ in range(count)]
        if len(usable):
            output = stan.evaluate(space.inits(points[usable]))
            log_ratios = (log_density - proposal.log_density(parameters))[usable]
            log_ratios -= output["log_density"]
            draws = bench.target.read(output)
            for at, number in enumerate(usable):
                values = {name: each[at] for name, each in draws.items()}
                tries[number // _TRIES].append(
                    Candidate(parameters[number], values, log_ratios[at])
                )
        yield from tries


def joined(parts: list[dict[str, np.ndarray]], axis: int = 0) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


def _scatter(blocks: list[np.ndarray]) -> np.ndarray:
    """Deviations within each block, so that jumps between modes do not count as width."""
    return np.vstack([(b - b.mean(axis=0)) * np.sqrt(len(b) / (len(b) - 1)) for b in blocks])
