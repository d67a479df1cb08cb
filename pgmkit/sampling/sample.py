"""The sampler's entry point."""

import secrets
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from pgmkit.assemble import BoundModel
from pgmkit.convergence import MIN_ESS
from pgmkit.errors import ModelError
from pgmkit.mixing import Mixing
from pgmkit.program.source import preconditioned_code, stan_data
from pgmkit.sampling import approximate
from pgmkit.sampling.checkpoint import Checkpoint
from pgmkit.sampling.jumps import jumps_for
from pgmkit.sampling.leaps import leaps_for
from pgmkit.sampling.progress import Progress
from pgmkit.sampling.run import Run, Settings
from pgmkit.sampling.space import Space
from pgmkit.sampling.target import Target
from pgmkit.sampling.workers import Workers

_APPROXIMATIONS = {"laplace": approximate.laplace, "pathfinder": approximate.pathfinder}


@dataclass(frozen=True, eq=False)
class Sample:
    """`draws` and `stats` are (chain, draw, ...). `facts` say how they were made."""

    draws: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    facts: dict[str, Any]
    mixing: Mixing | None = None


def target_of(model: BoundModel) -> Target:
    parameters = [parameter for part in model.fragments for parameter in part.parameters]
    if not parameters:
        raise ModelError("Every parameter is fixed, so there is nothing to fit.")
    data = stan_data(model.fragments)
    space = Space(parameters, data)
    code = preconditioned_code(model.fragments)
    n_scores = len(model.used) * model.n_states
    jumps = jumps_for(model, space)
    return Target(code, data, space, model.variables, jumps, leaps_for(jumps, space), n_scores)


def sample(
    model: BoundModel,
    method: str,
    seed: int | None,
    settings: Settings,
    executor: Executor | None,
    cores: int | None,
    show_progress: bool | None,
) -> Sample:
    check_settings(method, seed, settings, cores)
    settings = replace(settings, seed=secrets.randbits(31) if seed is None else int(seed))
    target, progress = target_of(model), Progress(show_progress)
    tick = progress.tick if progress.has_bar else None
    with Workers(target, executor, cores, tick) as workers, progress:
        if method == "nuts":
            return _nuts(workers, settings, progress, seed is not None)
        progress.stage(method)
        rng = np.random.default_rng(settings.seed)
        draws = _APPROXIMATIONS[method](workers, settings.draws or 1_000, rng)
        facts = {"method": method, "seed": str(settings.seed)}
        return Sample({name: each[None] for name, each in draws.items()}, {}, facts)


def _nuts(workers: Workers, settings: Settings, progress: Progress, is_seeded: bool) -> Sample:
    checkpoint, state = Checkpoint(workers.target, settings, is_seeded), None
    if left := checkpoint.load():
        state, settings = left[0], replace(settings, seed=left[1])
        progress.say(f"resuming an interrupted fit after {state.iterations:,} iterations a chain")
    run = Run(workers, settings, progress)
    state = state or run.warmed_up()
    while state.planned:
        checkpoint.save(state, settings.seed)
        run.next_round(state)
    checkpoint.discard()
    facts = {
        "method": "nuts",
        "seed": str(settings.seed),
        "warmup": state.warmup,
        "iterations": state.iterations,
        "stride": state.tuning.stride,
        "divergences": state.divergences,
        "max_depth": state.tuning.max_depth,
        "jumps": int(workers.target.jump is not None),
        "leaps": int(state.tuning.proposal is not None),
        "search_drops": state.search_drops,
    }
    return Sample(state.draws, state.stats, facts, run.mixing)


def check_settings(method: str, seed: int | None, settings: Settings, cores: int | None) -> None:
    if method != "nuts" and method not in _APPROXIMATIONS:
        raise ModelError(f"method= is 'nuts', 'laplace' or 'pathfinder', not {method!r}.")
    least = {"seed": 0, "chains": 1, "draws": 1, "max_iterations": 10, "cores": 1}
    least["min_ess"] = MIN_ESS
    given = vars(settings) | {"seed": seed, "cores": cores}
    for name, smallest in least.items():
        value = given[name]
        if value is not None and not (isinstance(value, Integral) and int(value) >= smallest):
            raise ModelError(
                f"{name}= must be a whole number of at least {smallest}, not {value!r}."
            )
    if method == "nuts" and settings.chains == 1 and not settings.draws:
        raise ModelError("One chain cannot show convergence. Run several, or give draws=.")
    if not 0.5 <= settings.target_accept < 1:
        raise ModelError(f"target_accept= lies from 0.5 up to 1, not {settings.target_accept}.")
