"""Families for measurements."""

import math

import numpy as np
from scipy.special import gammaln

from pgmkit.families.base import Array, Extra, Extras, Family, StanRows
from pgmkit.priors import POSITIVE, Gamma


class Gaussian(Family):
    name = "gaussian"
    link = "identity"
    lowest = -math.inf
    equation = "Normal(eta, sigma)"

    def extras(self, unit: float) -> list[Extra]:
        # The prior vanishes at 0, or a state could collapse onto a single observation.
        return [Extra("sigma", POSITIVE, Gamma(2, 2 / unit), unit / 2, "residual scale")]

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        return -0.5 * np.square((y - eta) / extras["sigma"]) - np.log(extras["sigma"])

    def constant(self, y: Array, trials: Array) -> Array:
        return np.full_like(y, -0.5 * math.log(2 * math.pi))

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        weight, height = "-0.5 * inv_square(family_sigma)", "-log(family_sigma)"
        if rows.outcome is not None:
            weight, height = rows.each(weight), rows.each(height)
        return f"""
            vector[{rows.size}] {target} = fma(square(y - {eta}),
                {weight}, {height});"""

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        return rng.normal(eta, extras["sigma"])

    def mean(self, eta: Array, extras: Extras) -> Array:
        return eta

    def crude_level(self, y: Array, offset: Array, trials: Array) -> float:
        return float(y.mean())

    def pseudo_data(self, y: Array, crude: Array, trials: Array) -> tuple[Array, Array]:
        return np.full_like(y, 4 / (np.var(y - crude) or 1.0)), y


class StudentT(Gaussian):
    name = "student_t"
    equation = "StudentT(nu, eta, sigma)"

    def extras(self, unit: float) -> list[Extra]:
        tails = Extra("nu", POSITIVE, Gamma(2, 0.1), 10.0, "degrees of freedom")
        return [*super().extras(unit), tails]

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        nu, sigma = extras["nu"], extras["sigma"]
        height = gammaln((nu + 1) / 2) - gammaln(nu / 2) - 0.5 * np.log(nu) - np.log(sigma)
        return height - (nu + 1) / 2 * np.log1p(np.square((y - eta) / sigma) / nu)

    def constant(self, y: Array, trials: Array) -> Array:
        return np.full_like(y, -0.5 * math.log(math.pi))

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        height = "lgamma(0.5 * (family_nu + 1)) - lgamma(0.5 * family_nu)"
        height += " - 0.5 * log(family_nu) - log(family_sigma)"
        weight = rows.each(f"inv(family_nu {rows.times} square(family_sigma))")
        return f"""
            vector[{rows.size}] distance = {weight} .* square(y - {eta});
            vector[{rows.size}] {target} =
                {rows.each(height)}
                - {rows.each("0.5 * (family_nu + 1)")} .* log(1 + distance);"""

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        return eta + extras["sigma"] * rng.standard_t(extras["nu"], eta.shape)


class Exponential(Family):
    name = "exponential"
    equation = "Exponential(mean = {exposure}exp(eta))"

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        return -eta - y * np.exp(-eta)

    def derivatives(self, y: Array, eta: Array, extras: Extras) -> tuple[Array, Array]:
        ratio = y * np.exp(-eta)
        return ratio - 1, ratio

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        return f"vector[{rows.size}] {target} = -({eta} + y .* exp(-{eta}));"

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        return rng.exponential(np.exp(eta))

    def pseudo_data(self, y: Array, crude: Array, trials: Array) -> tuple[Array, Array]:
        mean = (y + np.exp(crude)) / 2
        return np.ones_like(y), np.log(mean) + (y - mean) / mean
