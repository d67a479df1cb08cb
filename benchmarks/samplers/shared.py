"""Algebra that both peers use. `xp` is jax.numpy or pytensor.tensor."""

from typing import Any

import numpy as np

from benchmarks.samplers import Arrays

# Counts run from 0 to over 20,000 there, so no one form of BYM2 suits every county.
PARTLY_CENTRED_MAPS = ("us_counties",)
_HALF_CENTRED_COUNT = 50  # about 1 / variance of the unstructured part


def icar_kernel(phi: Any, data: Arrays) -> Any:
    return -0.5 * ((phi[data["first"]] - phi[data["second"]]) ** 2).sum()


def poisson_kernel(xp: Any, y: np.ndarray, log_rate: Any) -> Any:
    return y * log_rate - xp.exp(log_rate)


def partly_centred(xp: Any, raw: Any, mean: Any, sd: Any, y: np.ndarray) -> tuple[Any, Any]:
    """Normal(mean, sd) values, the more centred the larger the count, and their log density."""
    weight = y / (y + _HALF_CENTRED_COUNT)
    standard = (raw - weight * mean) * xp.exp(-weight * xp.log(sd))
    return mean + sd * standard, -0.5 * (standard**2).sum() - weight.sum() * xp.log(sd)


def spectrum(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A connected unit ICAR's variances, the constraint's 0 first, and their eigenvectors."""
    laplacian = np.zeros((max(first.max(), second.max()) + 1,) * 2)
    laplacian[first, second] = laplacian[second, first] = -1
    precisions, vectors = np.linalg.eigh(laplacian - np.diag(laplacian.sum(axis=1)))
    return np.r_[0, 1 / precisions[1:]], vectors


def small_bym2_kernel(xp: Any, effect: Any, sd: Any, rho: Any, data: Arrays) -> Any:
    """Centred, with the ICAR part integrated out, which suits few areas with much data."""
    variances, vectors = spectrum(data["first"], data["second"])
    total = sd**2 * (1 - rho + rho * (variances / data["scale"]))
    return -0.5 * (xp.dot(effect, vectors) ** 2 / total + xp.log(total)).sum()


def walk_kernel(xp: Any, walk: Any, sd: Any, n_periods: int) -> Any:
    return -0.5 * ((walk[1:] - walk[:-1]) ** 2).sum() / sd**2 - (n_periods - 1) * xp.log(sd)


def type_four(xp: Any, z: Any, data: Arrays) -> Any:
    """A unit interaction from standard normals, in the Kronecker eigenbasis: no constraints."""
    steps = np.arange(data["y"].shape[1] - 1)
    maps, paths = (
        (vectors * np.sqrt(variances))[:, 1:]
        for variances, vectors in (
            spectrum(data["first"], data["second"]),
            spectrum(steps, steps + 1),
        )
    )
    return xp.dot(xp.dot(maps / np.sqrt(data["scale"]), z), paths.T)


def starting_values(model: str, data: Arrays) -> Arrays:
    """The states' levels start at quantiles, away from the modes where two states merge."""
    if model == "long_series":
        levels = np.quantile(data["y"], [1 / 6, 1 / 2, 5 / 6])
        sticky = 0.7 * np.eye(3) + 0.1
        return {"intercept": levels, "sigma": data["y"].std() / 2, "transition": sticky}
    if model == "short_series":
        return {"intercept": np.quantile(np.log(data["y"] + 0.5), [1 / 4, 3 / 4])}
    return {"intercept": np.array([-0.5, 0.5])} if model == "county" else {}
