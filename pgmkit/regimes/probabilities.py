"""Rows of probabilities, shared by the series, separate or pooled."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from pgmkit.errors import ModelError
from pgmkit.priors import POSITIVE, UNIT, Dirichlet, Fixed, HalfNormal
from pgmkit.program.fragments import Fragment, Parameter
from pgmkit.rows.axes import Axis, shape_of
from pgmkit.variables import Quantity, Values, Variable


class Probabilities:
    """Over `axes`, whose last sums to 1. Stan holds a matrix, with the series fastest down it."""

    def __init__(
        self,
        code: Fragment,
        name: str,
        axes: tuple[Axis, ...],
        series: tuple[Axis, ...],
        sharing: str,
        priors: dict[str, Any],
    ) -> None:
        self.name, self.row_axes = name, axes
        self.prior, self.table = _checked(name, priors.get(name), shape_of(axes))
        if isinstance(self.prior, Fixed) and sharing != "shared":
            raise ModelError(f"{name} is fixed, so it cannot be {sharing}.")
        self.series = () if sharing == "shared" else series
        self.n_series = int(np.prod(shape_of(self.series)))
        rows = self.table.reshape(-1, len(axes[-1]))
        self.size = f"{name}_rows"
        code.add_data(self.size, self.n_series * len(rows))
        self.sd: Quantity | None = None
        if isinstance(self.prior, Fixed):
            code.results.append(f"matrix[{self.size}, n_states] {name};")
            code.write(f"{name} = {code.add_data(f'{name}_fixed', rows, self.size, 'n_states')};")
        elif sharing == "pooled":
            self._declare_pooled(code, rows, priors.get(f"{name}_sd"))
        else:
            _declare_rows(code, name, self.size, np.repeat(rows, self.n_series, axis=0))

    def _declare_pooled(self, code: Fragment, rows: np.ndarray, sd_prior: Any) -> None:
        name, kind = self.name, f"matrix[{self.size}, n_states]"
        _declare_rows(code, f"{name}_mean", f"{name}_mean_rows", rows)
        self.sd = Quantity(f"{name}_sd", f"{name}_sd", sd_prior, HalfNormal(1), POSITIVE)
        self.sd.declare(code, "of the log probabilities, between series", 0.3)
        sizes = {self.size: self.n_series * len(rows), "n_states": rows.shape[1]}
        code.add_latent(f"{name}_z", sizes, "standardised deviations of the series")
        code.add_index(f"{name}_source", np.arange(len(rows)).repeat(self.n_series), self.size)
        code.results.append(f"{kind} {name};")
        code.write(f"""
            {kind} {name}_weights = {name}_mean[{name}_source] .* exp({name}_sd * {name}_z);
            {name} = {name}_weights
                ./ ({name}_weights * ones_vector(n_states) * ones_row_vector(n_states));
            log_density += -0.5 * dot_self(to_vector({name}_z));""")

    @property
    def variables(self) -> list[Variable]:
        n_states = len(self.row_axes[-1])
        stan_order = np.arange(self.n_series * self.table.size).reshape(-1, self.n_series, n_states)
        axes = (*self.series, *self.row_axes)
        index = stan_order.swapaxes(0, 1).reshape(shape_of(axes))
        fixed = np.array(isinstance(self.prior, Fixed))
        own = simplex_variable(self.name, axes, str(self.prior), index=index, fixed=fixed)
        if self.sd is None:
            return [own]
        mean = simplex_variable(f"{self.name}_mean", self.row_axes, own.prior)
        return [mean, self.sd.variable, replace(own, prior="", is_effect=True)]

    def draw(self, values: Values, rng: np.random.Generator) -> None:
        shape = shape_of((*self.series, *self.row_axes))
        if isinstance(self.prior, Fixed):
            drawn = self.table
        elif self.sd is None:
            drawn = _dirichlet(np.broadcast_to(self.table, shape), rng)
        else:
            mean = values.setdefault(f"{self.name}_mean", _dirichlet(self.table, rng))
            sd = values.setdefault(self.sd.name, self.sd.draw(rng))
            drawn = softmax(np.log(mean) + rng.normal(0, sd, shape), axis=-1)
        values.setdefault(self.name, drawn)


def simplex_variable(name: str, axes: tuple[Axis, ...], prior: str, **more: Any) -> Variable:
    return Variable(name, name, axes, prior, support=UNIT, is_simplex=True, **more)


def _dirichlet(concentration: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = concentration.reshape(-1, concentration.shape[-1])
    return np.array([rng.dirichlet(row) for row in rows]).reshape(concentration.shape)


def _declare_rows(code: Fragment, name: str, size: str, concentration: np.ndarray) -> None:
    prior = code.add_data(f"{name}_prior", concentration, size, "n_states", note="Dirichlet rows")
    n_free = concentration.size - len(concentration)
    shape, note = (size, "n_states"), "each row sums to 1"
    code.parameters.append(Parameter(name, shape, n_free, note, "row_stochastic"))
    code.priors.append(f"target += sum(({prior} - 1) .* log({name}));")


def _checked(name: str, prior: Any, shape: tuple[int, ...]) -> tuple[Dirichlet | Fixed, np.ndarray]:
    """The prior, and its concentrations or fixed values as a full table."""
    if prior is None:
        prior = Dirichlet(1.0)
    elif isinstance(prior, list | tuple) and all(isinstance(row, Dirichlet) for row in prior):
        prior = Dirichlet([_checked(name, row, shape[-1:])[1] for row in prior])
    elif isinstance(prior, list | tuple | np.ndarray):
        prior = Fixed(prior)
    if not isinstance(prior, Dirichlet | Fixed):
        raise ModelError(f"The prior of {name} is pk.Dirichlet or pk.Fixed, not {prior!r}.")
    numbers = prior.value if isinstance(prior, Fixed) else prior.concentration
    try:
        table = np.broadcast_to(np.array(numbers), shape)
    except ValueError:
        raise ModelError(f"{name} has the shape {shape}, which {prior} does not fill.") from None
    if isinstance(prior, Dirichlet):
        return prior, table
    if table.min() < 0 or not np.allclose(table.sum(axis=-1), 1, atol=1e-4):
        raise ModelError(f"Each row of {name} must be probabilities that sum to 1, not {prior}.")
    if len(shape) > 1 and table.min() < 1e-30:
        raise ModelError("A fixed transition probability must be above 0. Use, say, 1e-12.")
    return prior, table / table.sum(axis=-1, keepdims=True)
