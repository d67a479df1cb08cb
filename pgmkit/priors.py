"""Priors as values. A prior is restricted to its parameter's range: a Normal on an sd is halved."""

import math
from dataclasses import astuple, dataclass, field, fields
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from pgmkit.errors import ModelError

Range = tuple[float, float]
REAL: Range = (-math.inf, math.inf)
POSITIVE: Range = (0.0, math.inf)
UNIT: Range = (0.0, 1.0)


@dataclass(frozen=True)
class Prior:
    """A distribution of one number."""

    stan: ClassVar[str]  # a statement about {x}, with {0}, {1}, ... for the arguments
    functions: ClassVar[tuple[str, ...]] = ()
    signed: ClassVar[tuple[str, ...]] = ("mean", "location", "log_mean", "lower", "upper")

    def __post_init__(self) -> None:
        for name in (f.name for f in fields(self) if f.compare):
            value = getattr(self, name)
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ModelError(f"{type(self).__name__}'s {name} must be a number, not {value!r}.")
            if value <= 0 and name not in self.signed:
                raise ModelError(f"{type(self).__name__}'s {name} must be positive, not {value}.")
            object.__setattr__(self, name, float(value))

    @property
    def support(self) -> Range:
        return REAL

    def arguments(self) -> dict[str, Any]:
        """What fills the Stan statement, in order."""
        return {f.name: getattr(self, f.name) for f in fields(self)}

    def draw(self, within: Range, rng: np.random.Generator, size: int) -> np.ndarray:
        from scipy import stats

        distribution = self._distribution(stats)
        if distribution.cdf(within[0]) > 0.5:  # in the upper tail, the cdf rounds to 1
            high, low = distribution.sf(within)
            return distribution.isf(rng.uniform(low, high, size))
        low, high = distribution.cdf(within)
        return distribution.ppf(rng.uniform(low, high, size))

    def _distribution(self, stats: Any) -> Any:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{value:.3g}' for value in astuple(self))})"


@dataclass(frozen=True)
class _Positive(Prior):
    @property
    def support(self) -> Range:
        return POSITIVE


@dataclass(frozen=True)
class Normal(Prior):
    mean: float = 0.0
    sd: float = 1.0
    stan = "{x} ~ normal({0}, {1});"

    def _distribution(self, stats: Any) -> Any:
        return stats.norm(self.mean, self.sd)


@dataclass(frozen=True)
class StudentT(Prior):
    df: float = 3.0
    location: float = 0.0
    scale: float = 1.0
    stan = "{x} ~ student_t({0}, {1}, {2});"

    def _distribution(self, stats: Any) -> Any:
        return stats.t(self.df, self.location, self.scale)


@dataclass(frozen=True)
class Cauchy(Prior):
    location: float = 0.0
    scale: float = 1.0
    stan = "{x} ~ cauchy({0}, {1});"

    def _distribution(self, stats: Any) -> Any:
        return stats.cauchy(self.location, self.scale)


@dataclass(frozen=True)
class HalfNormal(_Positive):
    sd: float = 1.0
    stan = "{x} ~ normal(0, {0});"

    def _distribution(self, stats: Any) -> Any:
        return stats.halfnorm(scale=self.sd)


@dataclass(frozen=True)
class HalfStudentT(_Positive):
    df: float = 3.0
    scale: float = 1.0
    stan = "{x} ~ student_t({0}, 0, {1});"

    def _distribution(self, stats: Any) -> Any:
        return stats.t(self.df, 0, self.scale)


@dataclass(frozen=True)
class HalfCauchy(_Positive):
    scale: float = 1.0
    stan = "{x} ~ cauchy(0, {0});"

    def _distribution(self, stats: Any) -> Any:
        return stats.halfcauchy(scale=self.scale)


@dataclass(frozen=True)
class Exponential(_Positive):
    rate: float = 1.0
    stan = "{x} ~ exponential({0});"

    def _distribution(self, stats: Any) -> Any:
        return stats.expon(scale=1 / self.rate)


@dataclass(frozen=True)
class Gamma(_Positive):
    shape: float
    rate: float
    stan = "{x} ~ gamma({0}, {1});"

    def _distribution(self, stats: Any) -> Any:
        return stats.gamma(self.shape, scale=1 / self.rate)


@dataclass(frozen=True)
class InverseGamma(_Positive):
    shape: float
    scale: float
    stan = "{x} ~ inv_gamma({0}, {1});"

    def _distribution(self, stats: Any) -> Any:
        return stats.invgamma(self.shape, scale=self.scale)


@dataclass(frozen=True)
class LogNormal(_Positive):
    log_mean: float = 0.0
    log_sd: float = 1.0
    stan = "{x} ~ lognormal({0}, {1});"

    def _distribution(self, stats: Any) -> Any:
        return stats.lognorm(self.log_sd, scale=math.exp(self.log_mean))


@dataclass(frozen=True)
class GammaPrecision(_Positive):
    """The prior on an sd under which 1 / sd^2 is Gamma(shape, rate)."""

    shape: float
    rate: float
    stan = "inv_square({x}) ~ gamma({0}, {1});\ntarget += -3 * log({x});"

    def _distribution(self, stats: Any) -> Any:
        return stats.gengamma(self.shape, -2, scale=math.sqrt(self.rate))


@dataclass(frozen=True)
class Beta(Prior):
    a: float
    b: float
    stan = "{x} ~ beta({0}, {1});"

    @property
    def support(self) -> Range:
        return UNIT

    def _distribution(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)


@dataclass(frozen=True)
class Uniform(Prior):
    lower: float = 0.0
    upper: float = 1.0
    stan = "{x} ~ uniform({0}, {1});"

    @property
    def support(self) -> Range:
        return self.lower, self.upper

    def _distribution(self, stats: Any) -> Any:
        return stats.uniform(self.lower, self.upper - self.lower)


@dataclass(frozen=True)
class PCSd(_Positive):
    """The penalised-complexity prior on an sd, with P(sd > threshold) = probability."""

    threshold: float = 1.0
    probability: float = 0.01
    stan = Exponential.stan

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.probability >= 1:
            raise ModelError(f"{self}'s probability must be below 1.")

    def arguments(self) -> dict[str, Any]:
        return {"rate": -math.log(self.probability) / self.threshold}

    def _distribution(self, stats: Any) -> Any:
        return stats.expon(scale=1 / self.arguments()["rate"])


@dataclass(frozen=True)
class PCRho(Prior):
    """The penalised-complexity prior on BYM2's rho, with P(rho < threshold) = probability.

    It is exponential in the distance sqrt(2 KL) from the unstructured model, cut off at rho = 1.
    The distance depends on the graph, through the non-zero eigenvalues of the ICAR's covariance.
    """

    threshold: float = 0.5
    probability: float = 2 / 3
    variances: np.ndarray | None = field(default=None, compare=False, repr=False)
    stan = "{x} ~ pc_rho({0}, {1});"
    functions = ("pc_rho",)

    @property
    def support(self) -> Range:
        return UNIT

    def arguments(self) -> dict[str, Any]:
        from scipy.optimize import brentq

        whole = float(self._distance(np.array(1.0)))
        if self.threshold >= 1 or self.probability >= 1 or whole == 0:
            raise ModelError(f"{self} needs two numbers below 1, and a graph with borders.")
        share = float(self._distance(np.array(self.threshold))) / whole
        if self.probability <= share:
            raise ModelError(f"On this graph, {self} needs a probability above {share:.3f}.")
        rate = brentq(lambda r: np.expm1(-r * share) / np.expm1(-r) - self.probability, 1e-9, 1e9)
        return {"rate": rate / whole, "excess": self._excess()}

    def draw(self, within: Range, rng: np.random.Generator, size: int) -> np.ndarray:
        grid = np.linspace(0, 1, 2001)
        mass = -np.expm1(-self.arguments()["rate"] * self._distance(grid))
        return np.interp(rng.uniform(0, mass[-1], size), mass, grid)

    def _excess(self) -> np.ndarray:
        if self.variances is None:
            raise ModelError("PCRho is a prior for the one rho of a bym2 term, and for no other.")
        return self.variances - 1

    def _distance(self, rho: np.ndarray) -> np.ndarray:
        scaled = rho[..., None] * self._excess()
        return np.sqrt(np.sum(scaled - np.log1p(scaled), axis=-1))

    def __str__(self) -> str:
        return f"PCRho({self.threshold:.3g}, {self.probability:.3g})"


def _as_numbers(value: Any, owner: str) -> Any:
    """A number or nested tuples of them, so that the prior stays a value."""
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise ModelError(f"{owner} takes a number or a table of numbers, not {value!r}.")
    return tuple(_as_numbers(row, owner) for row in array) if array.ndim else float(array)


@dataclass(frozen=True)
class Fixed:
    """A parameter held at a value. A bare number in place of a prior means the same."""

    value: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", _as_numbers(self.value, "Fixed"))

    def __str__(self) -> str:
        return f"Fixed({np.array(self.value).tolist()})"


@dataclass(frozen=True)
class Dirichlet:
    """A prior on rows of probabilities: one number for all, one row for all, or a table."""

    concentration: Any = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "concentration", _as_numbers(self.concentration, "Dirichlet"))
        if np.min(self.concentration) <= 0:
            raise ModelError(f"The numbers in {self} must be positive.")

    def __str__(self) -> str:
        return f"Dirichlet({np.array(self.concentration).tolist()})"
