"""Families for counts."""

import numpy as np
from scipy.special import expit, gammaln, logit

from pgmkit.families.base import Array, Extra, Extras, Family, StanRows
from pgmkit.priors import POSITIVE, UNIT, Beta, LogNormal

_PRIOR_COUNT = 3.0  # pulls a small count's rough rate towards the crude one
_TYPICAL_SHAPE = 3.0
_LARGEST_MEAN = 1e15  # NumPy refuses Poisson means near the largest integer


def _poisson(mean: Array, rng: np.random.Generator) -> Array:
    return rng.poisson(np.minimum(mean, _LARGEST_MEAN)).astype(float)


class Poisson(Family):
    name = "poisson"
    is_count = True
    has_total = True
    equation = "Poisson({exposure}exp(eta))"

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        return y * eta - np.exp(eta)

    def constant(self, y: Array, trials: Array) -> Array:
        return -gammaln(y + 1)

    def derivatives(self, y: Array, eta: Array, extras: Extras) -> tuple[Array, Array]:
        mean = np.exp(eta)
        return y - mean, mean

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        return f"vector[{rows.size}] {target} = y .* {eta} - exp({eta});"

    def stan_total(self, rows: StanRows, risk: str, exposure: str | None) -> str:
        total = f"dot_product({exposure}, {risk})" if exposure else f"sum({risk})"
        return f"log_density -= {total};"

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        return _poisson(np.exp(eta), rng)

    def pseudo_data(self, y: Array, crude: Array, trials: Array) -> tuple[Array, Array]:
        expected = np.exp(crude)
        precision = expected * (y + _PRIOR_COUNT) / (expected + _PRIOR_COUNT)
        return precision, np.log(precision) + (y - precision) / precision


class NegativeBinomial(Poisson):
    name = "negative_binomial"
    equation = "NegativeBinomial(mean = {exposure}exp(eta), shape)"

    def extras(self, unit: float) -> list[Extra]:
        note = "variance = mean + mean^2 / shape"
        return [Extra("shape", POSITIVE, LogNormal(2, 2), _TYPICAL_SHAPE, note)]

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        shape = extras["shape"]
        by_count = gammaln(y + shape) - gammaln(shape) - y * np.log(shape)
        return by_count + y * eta - (y + shape) * np.log1p(np.exp(eta) / shape)

    def derivatives(self, y: Array, eta: Array, extras: Extras) -> tuple[Array, Array]:
        share, total = expit(eta - np.log(extras["shape"])), y + extras["shape"]
        return y - total * share, total * share * (1 - share)

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        by_count, position = self._by_count(rows)
        rows.code.add_index("count_of", position, rows.size)
        return f"""{by_count}
            vector[{rows.size}] shapes = {rows.each("family_shape")};
            vector[{rows.size}] log_total = log(exp({eta}) + shapes);
            vector[{rows.size}] {target} = by_count[count_of] + y .* ({eta} - log_total)
                - shapes .* log_total;"""

    def stan_total(self, rows: StanRows, risk: str, exposure: str | None) -> str:
        by_count, position = self._by_count(rows)
        rows.code.add_data("count_repeats", np.bincount(position).astype(float), "n_counts")
        return f"""{by_count}
            vector[{rows.size}] log_total = log(fma({risk}, {exposure or 1.0}, family_shape));
            log_density += dot_product(count_repeats, by_count)
                - dot_product({rows.declare_y()}, log_total) - family_shape * sum(log_total);"""

    def _by_count(self, rows: StanRows) -> tuple[str, np.ndarray]:
        """lgamma is slow, so it runs once for each distinct count. Also gives each row's place."""
        group = np.zeros(len(rows.y)) if rows.outcome is None else rows.outcome
        distinct, position = np.unique(np.c_[rows.y, group], axis=0, return_inverse=True)
        rows.code.add_data("count", distinct[:, 0], "n_counts", note="the distinct counts")
        shapes = "rep_vector(family_shape, n_counts)"
        if rows.outcome is not None:
            index = rows.code.add_index("count_outcome", distinct[:, 1], "n_counts")
            shapes = f"family_shape[{index}]"
        statements = f"""
            vector[n_counts] count_shape = {shapes};
            vector[n_counts] by_count = lgamma(count + count_shape) - lgamma(count_shape)
                + count_shape .* log(count_shape);"""
        return statements, position.ravel()

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        return _poisson(rng.gamma(extras["shape"], np.exp(eta) / extras["shape"]), rng)

    def pseudo_data(self, y: Array, crude: Array, trials: Array) -> tuple[Array, Array]:
        precision, location = super().pseudo_data(y, crude, trials)
        return precision / (1 + precision / _TYPICAL_SHAPE), location


class ZeroInflatedPoisson(Poisson):
    name = "zero_inflated_poisson"
    has_total = False
    equation = "0 with probability zero_prob, else Poisson({exposure}exp(eta))"

    def extras(self, unit: float) -> list[Extra]:
        return [Extra("zero_prob", UNIT, Beta(1, 1), 0.5, "share of structural zeros")]

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        with np.errstate(divide="ignore"):
            counted = np.log1p(-extras["zero_prob"]) + super().kernel(y, eta, extras)
            return np.where(y == 0, np.logaddexp(np.log(extras["zero_prob"]), counted), counted)

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        rows.code.add_data("is_zero", (rows.y == 0).astype(float), rows.size)
        return f"""
            vector[{rows.size}] counted = y .* {eta} - exp({eta})
                + {rows.each("log1m(family_zero_prob)")};
            vector[{rows.size}] {target} = (1 - is_zero) .* counted
                + is_zero .* log(exp(is_zero .* counted) + {rows.each("family_zero_prob")});"""

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        return super().sample(eta, extras, rng) * (rng.random(eta.shape) >= extras["zero_prob"])

    def mean(self, eta: Array, extras: Extras) -> Array:
        return (1 - extras["zero_prob"]) * np.exp(eta)

    def pseudo_data(self, y: Array, crude: Array, trials: Array) -> tuple[Array, Array]:
        precision, location = super().pseudo_data(y, crude, trials)
        return np.where(y == 0, precision * np.exp(-np.exp(crude)), precision), location


class Binomial(Family):
    name = "binomial"
    link = "logit"
    is_count = True
    equation = "Binomial({trials}, inverse_logit(eta))"

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        return y * eta - extras["trials"] * np.logaddexp(0, eta)

    def constant(self, y: Array, trials: Array) -> Array:
        return gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)

    def derivatives(self, y: Array, eta: Array, extras: Extras) -> tuple[Array, Array]:
        share = expit(eta)
        return y - extras["trials"] * share, extras["trials"] * share * (1 - share)

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        rows.code.add_data("trials", rows.trials, rows.size)
        return f"vector[{rows.size}] {target} = y .* {eta} - trials .* log(1 + exp({eta}));"

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        return rng.binomial(extras["trials"].astype(np.int64), expit(eta)).astype(float)

    def mean(self, eta: Array, extras: Extras) -> Array:
        return extras["trials"] * expit(eta)

    def crude_level(self, y: Array, offset: Array, trials: Array) -> float:
        return float(logit((y.sum() + 0.5) / (trials.sum() + 1)))

    def pseudo_data(self, y: Array, crude: Array, trials: Array) -> tuple[Array, Array]:
        prior_trials = _PRIOR_COUNT / expit(-np.abs(crude))
        share = (y + prior_trials * expit(crude)) / (trials + prior_trials)
        precision = trials * share * (1 - share)
        return precision, logit(share) + (y - trials * share) / precision
