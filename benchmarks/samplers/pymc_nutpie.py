"""The models in PyMC, sampled by nutpie."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform, ordered

from benchmarks.samplers import Arrays, Drawn, Job, Prepared, forward, shared

_ON_JAX = ("long_series", "short_series", "county")  # Numba is the faster backend for the rest


def _scan(step: Callable[..., Any], start: Any, sequence: Any, *fixed: Any) -> tuple[Any, Any]:
    carried, collected = pytensor.scan(
        lambda item, carry, *rest: step(carry, item, *rest),
        sequence,
        [start, None],
        list(fixed),
        return_updates=False,
    )
    return carried[-1], collected


_PYTENSOR = forward.Backend(pt, _scan, lambda value: value)


def _sum_to_zero(name: str, size: int) -> Any:
    return pm.Flat(name, shape=size, default_transform=ZeroSumTransform([-1]))


def one_map(data: Arrays, centred: bool) -> None:
    y, X, width = data["y"][:, 0], data["X"][:, 0], data["prior_sd"]
    fixed = pm.Normal("intercept", 0, width)
    if X.size:
        fixed = fixed + pt.dot(X, pm.Normal("beta", 0, width, shape=X.shape[1]))
    sd, rho = pm.HalfNormal("bym2_sd", width), pm.Beta("bym2_rho", 0.5, 0.5)
    phi = _sum_to_zero("phi", len(y))
    pm.Potential("icar", shared.icar_kernel(phi, data))
    mean, own_sd = fixed + sd * pt.sqrt(rho / data["scale"]) * phi, sd * pt.sqrt(1 - rho)
    if centred:
        risk, density = shared.partly_centred(pt, pm.Flat("raw", shape=len(y)), mean, own_sd, y)
        pm.Potential("own", density)
    else:
        risk = mean + own_sd * pm.Normal("theta", shape=len(y))
    pm.Deterministic("bym2", risk - fixed)
    pm.Potential("y", shared.poisson_kernel(pt, y, data["log_expected"][:, 0] + risk).sum())


def _small_bym2(mean: Any, data: Arrays) -> Any:
    sd, rho = pm.HalfNormal("bym2_sd", 1), pm.Beta("bym2_rho", 2, 2)
    level = pm.Flat("level", shape=len(data["y"]))
    effect = pm.Deterministic("bym2", level - mean)
    pm.Potential("areas", shared.small_bym2_kernel(pt, effect, sd, rho, data))
    return level[:, None]


def interaction(data: Arrays) -> None:
    n_areas, n_periods = data["y"].shape
    level = _small_bym2(pm.Normal("intercept"), data)
    walk = _sum_to_zero("rw1", n_periods)
    pm.Potential("walk", shared.walk_kernel(pt, walk, pm.HalfNormal("rw1_sd", 1), n_periods))
    unit = shared.type_four(pt, pm.Normal("z", shape=(n_areas - 1, n_periods - 1)), data)
    cells = pm.Deterministic("interaction", pm.HalfNormal("interaction_sd", 1) * unit)
    log_rate = data["log_expected"] + level + walk + cells
    pm.Potential("y", shared.poisson_kernel(pt, data["y"], log_rate).sum())


def _chain(n_states: int) -> tuple[Any, Any, Any]:
    levels = pm.Normal("intercept", 0, 3, shape=n_states, transform=ordered)
    initial = pm.Dirichlet("initial", np.ones(n_states))
    return levels, initial, pm.Dirichlet("transition", np.ones((n_states, n_states)))


def long_series(data: Arrays) -> None:
    pm.Potential("y", forward.long_series(_PYTENSOR, *_chain(3), pm.HalfNormal("sigma", 2), data))


def short_series(data: Arrays) -> None:
    pm.Potential("y", forward.short_series(_PYTENSOR, *_chain(2), data))


def county(data: Arrays) -> None:
    n_areas, n_periods, n_slopes = data["X"].shape
    X = data["X"].swapaxes(0, 1).reshape(-1, n_slopes)
    fixed = pt.dot(X, pm.Normal("beta", shape=n_slopes)).reshape((n_periods, n_areas))
    noise = pm.HalfNormal("noise_sd", 1) * pm.Normal("theta", shape=(n_periods, n_areas))
    eta = data["log_expected"].T + fixed + _small_bym2(0, data).T + noise
    pm.Potential("y", forward.county(_PYTENSOR, *_chain(2), eta, data))


def prepare(job: Job, data: Arrays) -> Prepared:
    compiling = time.perf_counter()
    own = {model.__name__: model for model in (long_series, short_series, interaction, county)}
    with pm.Model() as model:
        if job.model in own:
            own[job.model](data)
        else:
            one_map(data, centred=job.model in shared.PARTLY_CENTRED_MAPS)
    backend = {"backend": "jax", "gradient_backend": "jax"} if job.model in _ON_JAX else {}
    compiled = nutpie.compile_pymc_model(
        model,
        var_names=job.names,
        initial_points=shared.starting_values(job.model, data),
        freeze_model=True,
        **backend,
    )
    # Whatever is compiled on first use is compiled here.
    nutpie.sample(compiled, tune=10, draws=2, chains=1, maxdepth=2, seed=1, progress_bar=False)

    def draw(seed: int) -> Drawn:
        lengths = {"tune": job.warmup, "draws": job.draws, "chains": job.chains}
        trace = nutpie.sample(compiled, **lengths, cores=job.cores, seed=seed, progress_bar=False)
        stats = trace["sample_stats"]
        early, late = (
            int(trace["warmup_sample_stats"]["n_steps"].sum()),
            int(stats["n_steps"].sum()),
        )
        draws = {name: trace["posterior"][name].to_numpy() for name in job.names}
        return Drawn(draws, int(stats["diverging"].sum()), early / (early + late))

    return Prepared(draw, time.perf_counter() - compiling)
