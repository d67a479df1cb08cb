"""What a family must give, in NumPy and in Stan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from pgmkit.priors import Prior, Range
from pgmkit.program.fragments import Fragment

Array = np.ndarray
Extras = Mapping[str, Array]  # the family's own parameters, and "trials"; each broadcasts with eta


@dataclass(frozen=True)
class Extra:
    """A parameter of the family. The first is its scale, which may switch between regimes."""

    name: str
    support: Range
    default: Prior
    typical: float
    note: str


@dataclass(frozen=True)
class StanRows:
    """Helps a family write Stan whose parameters are scalars, or vectors by outcome."""

    code: Fragment
    size: str
    y: Array
    trials: Array
    outcome: Array | None  # of each row, where there are several

    def declare_y(self) -> str:
        return self.code.add_data("y", self.y, self.size)

    def each(self, expression: str) -> str:
        """An expression of the family's parameters, for each row."""
        if self.outcome is None:
            return f"rep_vector({expression}, {self.size})"
        return f"({expression})[outcome]"

    @property
    def times(self) -> str:
        return "*" if self.outcome is None else ".*"


class Family:
    name: ClassVar[str]
    link: ClassVar[Literal["log", "logit", "identity"]] = "log"
    is_count: ClassVar[bool] = False
    has_total: ClassVar[bool] = False  # whether it gives `stan_total`
    lowest: ClassVar[float] = 0.0
    equation: ClassVar[str]

    def extras(self, unit: float) -> list[Extra]:
        """Its parameters, for an outcome whose linear predictor varies by about `unit`."""
        return []

    def kernel(self, y: Array, eta: Array, extras: Extras) -> Array:
        """The log probability less `constant`. `eta` includes the log exposure."""
        raise NotImplementedError

    def constant(self, y: Array, trials: Array) -> Array:
        """The part of the log probability that no parameter changes."""
        return np.zeros_like(y)

    def log_prob(self, y: Array, eta: Array, extras: Extras) -> Array:
        return self.kernel(y, eta, extras) + self.constant(y, extras["trials"])

    def derivatives(self, y: Array, eta: Array, extras: Extras) -> tuple[Array, Array]:
        """The slope of a concave `kernel` in eta, and minus its curvature."""
        raise NotImplementedError

    def stan_kernel(self, rows: StanRows, eta: str, target: str) -> str:
        """Statements that declare the vector `target` as `kernel`. Parameters are `family_*`."""
        raise NotImplementedError

    def stan_total(self, rows: StanRows, risk: str, exposure: str | None) -> str:
        """Statements that add to `log_density` the kernel's sum, less that of y * eta.

        The rows' means are `risk`, times the data `exposure` if given. There is one outcome.
        """
        raise NotImplementedError

    def sample(self, eta: Array, extras: Extras, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def mean(self, eta: Array, extras: Extras) -> Array:
        return np.exp(eta)

    def crude_level(self, y: Array, offset: Array, trials: Array) -> float:
        """The intercept of a model with nothing else."""
        return float(np.log((y.sum() + (0.5 if self.is_count else 1e-300)) / np.exp(offset).sum()))

    def pseudo_data(self, y: Array, crude: Array, trials: Array) -> tuple[Array, Array]:
        """A rough precision and location of each row's eta, given its value in a crude model.

        They steer the parameterisation only: the posterior is the same for any values.
        """
        raise NotImplementedError
