"""The models in NumPyro, with its NUTS and one XLA device for each chain."""

import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import deterministic, factor, sample
from numpyro import distributions as dist
from numpyro.infer import NUTS, init_to_value

from benchmarks.samplers import Arrays, Drawn, Job, Prepared, forward, shared

# Until the metric is learnt, trees of the default depth would take most of the time.
_WARMUP_DEPTH = {"long_series": 5, "short_series": 5, "county": 8}


def _scan(step: Any, start: jax.Array, sequence: jax.Array, *fixed: jax.Array) -> tuple[Any, Any]:
    return jax.lax.scan(lambda carry, item: step(carry, item, *fixed), start, sequence)


_JAX = forward.Backend(jnp, _scan, jax.lax.stop_gradient)


def _flat(name: str, size: int, support: Any = dist.constraints.real_vector) -> jax.Array:
    return sample(name, dist.ImproperUniform(support, (), (size,)))


def _standard(name: str, *shape: int) -> jax.Array:
    return sample(name, dist.Normal().expand(shape).to_event(len(shape)))


def _sum_to_zero(name: str, size: int) -> jax.Array:
    return _flat(name, size, dist.constraints.zero_sum(1))


def one_map(data: Arrays, centred: bool) -> None:
    y, X, width = data["y"][:, 0], data["X"][:, 0], data["prior_sd"]
    fixed = sample("intercept", dist.Normal(0, width))
    if X.size:
        fixed = fixed + X @ sample("beta", dist.Normal(0, width).expand(X.shape[1:]))
    sd, rho = sample("bym2_sd", dist.HalfNormal(width)), sample("bym2_rho", dist.Beta(0.5, 0.5))
    phi = _sum_to_zero("phi", len(y))
    factor("icar", shared.icar_kernel(phi, data))
    mean, own_sd = fixed + sd * jnp.sqrt(rho / data["scale"]) * phi, sd * jnp.sqrt(1 - rho)
    if centred:
        risk, density = shared.partly_centred(jnp, _flat("raw", len(y)), mean, own_sd, y)
        factor("own", density)
    else:
        risk = mean + own_sd * _standard("theta", len(y))
    deterministic("bym2", risk - fixed)
    factor("y", shared.poisson_kernel(jnp, y, data["log_expected"][:, 0] + risk).sum())


def _small_bym2(mean: Any, data: Arrays) -> jax.Array:
    sd, rho = sample("bym2_sd", dist.HalfNormal(1)), sample("bym2_rho", dist.Beta(2, 2))
    level = _flat("level", len(data["y"]))
    effect = deterministic("bym2", level - mean)
    factor("areas", shared.small_bym2_kernel(jnp, effect, sd, rho, data))
    return level[:, None]


def interaction(data: Arrays) -> None:
    n_areas, n_periods = data["y"].shape
    level = _small_bym2(sample("intercept", dist.Normal()), data)
    walk = _sum_to_zero("rw1", n_periods)
    factor("walk", shared.walk_kernel(jnp, walk, sample("rw1_sd", dist.HalfNormal(1)), n_periods))
    unit = shared.type_four(jnp, _standard("z", n_areas - 1, n_periods - 1), data)
    cells = deterministic("interaction", sample("interaction_sd", dist.HalfNormal(1)) * unit)
    log_rate = data["log_expected"] + level + walk + cells
    factor("y", shared.poisson_kernel(jnp, data["y"], log_rate).sum())


def _chain(n_states: int) -> tuple[jax.Array, jax.Array, jax.Array]:
    levels = _flat("intercept", n_states, dist.constraints.ordered_vector)
    factor("levels", dist.Normal(0, 3).log_prob(levels).sum())
    initial = sample("initial", dist.Dirichlet(np.ones(n_states)))
    return levels, initial, sample("transition", dist.Dirichlet(np.ones((n_states, n_states))))


def long_series(data: Arrays) -> None:
    factor("y", forward.long_series(_JAX, *_chain(3), sample("sigma", dist.HalfNormal(2)), data))


def short_series(data: Arrays) -> None:
    factor("y", forward.short_series(_JAX, *_chain(2), data))


def county(data: Arrays) -> None:
    X = data["X"].swapaxes(0, 1)
    noise = sample("noise_sd", dist.HalfNormal(1)) * _standard("theta", *X.shape[:2])
    eta = data["log_expected"].T + X @ _standard("beta", X.shape[2]) + _small_bym2(0, data).T
    factor("y", forward.county(_JAX, *_chain(2), eta + noise, data))


def _kernel(name: str, data: Arrays) -> NUTS:
    own = {model.__name__: model for model in (long_series, short_series, interaction, county)}
    model = own.get(name) or partial(one_map, centred=name in shared.PARTLY_CENTRED_MAPS)
    start = init_to_value(values=shared.starting_values(name, data))
    return NUTS(
        partial(model, data),
        dense_mass=name.endswith("series"),
        init_strategy=start,
        max_tree_depth=(_WARMUP_DEPTH.get(name, 7), 10),
    )


def prepare(job: Job, data: Arrays) -> Prepared:
    """What `MCMC(chain_method="parallel")` does, but compiled ahead, so that it is not timed."""
    compiling = time.perf_counter()
    numpyro.set_host_device_count(job.chains)
    numpyro.enable_x64()
    kernel = _kernel(job.model, data)

    def start(key: jax.Array) -> Any:
        return kernel.init(key, job.warmup, None, (), {})

    def kept(state: Any) -> dict[str, jax.Array]:
        values = kernel.postprocess_fn((), {})(state.z)
        return {name: values[name] for name in job.names} | {"diverging": state.diverging}

    def advance(state: Any, n: jax.Array) -> tuple[Any, dict[str, jax.Array]]:
        def iterate(i: jax.Array, carried: Any) -> Any:
            state = kernel.sample(carried[0], (), {})
            return state, jax.tree.map(lambda old, new: old.at[i].set(new), carried[1], kept(state))

        length = max(job.warmup, job.draws)
        empty = jax.tree.map(lambda x: jnp.zeros((length, *x.shape), x.dtype), kept(state))
        return jax.lax.fori_loop(0, n, iterate, (state, empty))

    def keys(seed: int) -> jax.Array:
        return jax.random.split(jax.random.PRNGKey(seed), job.chains)

    warmup, draws = np.full(job.chains, job.warmup), np.full(job.chains, job.draws)
    started = jax.pmap(start).lower(keys(0)).compile()
    advanced = jax.pmap(advance).lower(started(keys(0)), warmup).compile()

    def draw(seed: int) -> Drawn:
        began = time.perf_counter()
        state = jax.block_until_ready(advanced(started(keys(seed)), warmup)[0])
        warm = time.perf_counter()
        found = {n: np.asarray(x)[:, : job.draws] for n, x in advanced(state, draws)[1].items()}
        divergences = int(found.pop("diverging").sum())
        return Drawn(found, divergences, (warm - began) / (time.perf_counter() - began))

    return Prepared(draw, time.perf_counter() - compiling)
