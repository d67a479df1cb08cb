"""Distributions of the outcome, given its linear predictor."""

from pgmkit.errors import ModelError
from pgmkit.families.base import Family
from pgmkit.families.continuous import Exponential, Gaussian, StudentT
from pgmkit.families.counts import Binomial, NegativeBinomial, Poisson, ZeroInflatedPoisson

FAMILIES: dict[str, Family] = {
    kind.name: kind()
    for kind in (
        Poisson,
        NegativeBinomial,
        ZeroInflatedPoisson,
        Binomial,
        Gaussian,
        StudentT,
        Exponential,
    )
}


def family_named(name: str) -> Family:
    key = str(name).strip().lower().replace(" ", "_").replace("-", "_")
    if key not in FAMILIES:
        raise ModelError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[key]


__all__ = ["FAMILIES", "Family", "family_named"]
