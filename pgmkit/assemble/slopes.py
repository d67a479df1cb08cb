"""The slopes of the formula's covariates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgmkit.errors import ModelError, listing
from pgmkit.ordered import Ascending
from pgmkit.priors import Normal
from pgmkit.program.fragments import Fragment
from pgmkit.rows.axes import Axis
from pgmkit.rows.design import Context, Design
from pgmkit.variables import Draws, Quantity, Values, Variable

_DEFAULT_WIDTH = 1.5  # units of the linear predictor, for one sd of a covariate


class Slopes:
    """`beta` for the covariates that all states share, and `beta_by_state` for the rest."""

    def __init__(
        self,
        context: Context,
        names: list[str],
        prior: Any,
        centred: bool,
        switches: np.ndarray,
        states: Axis,
        orders_states: bool,
    ) -> None:
        self.code = Fragment("Covariates")
        self.shared, self.switching = np.flatnonzero(~switches), np.flatnonzero(switches)
        X, outcome = context.design.covariates, context.design.level(context.outcome_axes)
        n_outcomes = len(context.unit)
        # With several outcomes, each has its own block of columns, which are 0 for the others.
        owner = np.arange(len(names)) * n_outcomes // max(len(names), 1)
        self.centre = np.zeros((n_outcomes, len(names)))
        spread = np.ones(len(names))
        for j in range(len(names)):
            values = X[outcome == owner[j], j]
            self.centre[owner[j], j] = values.mean() if centred and not switches[j] else 0.0
            spread[j] = np.sqrt(np.mean(np.square(values - self.centre[owner[j], j])))
        unit = context.unit[owner] / np.where(spread > 0, spread, 1.0)
        defaults = np.array([Normal(0, _DEFAULT_WIDTH * each) for each in unit], object)
        if isinstance(prior, Mapping) and (unknown := set(prior) - set(names)):
            raise ModelError(
                f"There is a prior for the slope of {listing(sorted(map(str, unknown)))}, but the "
                f"coefficients are {listing(names, 30)}."
            )

        def quantity(name: str, axis: str, columns: np.ndarray, *more: Axis) -> Quantity:
            labels = [names[j] for j in columns]
            mine = prior
            if isinstance(prior, Mapping):
                mine = {label: prior[label] for label in labels if label in prior} or None
            default = defaults[columns].reshape(-1, *(1 for _ in more))
            return Quantity(name, name, mine, default, axes=(Axis.of(axis, labels), *more))

        self.beta = self.by_state = self.stan_shared = None
        self.ascending: Ascending | None = None
        self.stan_switching: str | None = None
        self.centred = X[:, self.shared] - self.centre[:, self.shared][outcome]
        if len(self.shared):
            self.beta = quantity("beta", "coef", self.shared)
            self.beta.declare(self.code, "slopes", unit=unit[self.shared], spread=0.3)
            self.centre = self.centre[:, self.shared]
        if self.beta and not context.grid:
            note = "centred" * centred
            self.code.add_data("X", self.centred, "n_rows", self.beta.size, note=note)
            self.stan_shared = "X * beta"
        if len(self.switching):
            self.by_state = quantity("beta_by_state", "switching_coef", self.switching, states)
            self._declare_switching(self.by_state, X, unit[self.switching], orders_states)

    def _declare_switching(
        self, quantity: Quantity, X: np.ndarray, unit: np.ndarray, orders_states: bool
    ) -> None:
        n_slopes, n_states = len(unit), len(quantity.axes[-1])
        self.ascending = Ascending(quantity, every_row=False) if orders_states else None
        if self.ascending and not quantity.is_fixed.all():
            typical = np.outer(unit, np.linspace(-0.3, 0.3, n_states))
            self.ascending.declare(self.code, quantity.stan, typical, unit)
            quantity.declare_priors(self.code, quantity.stan)
        else:
            note = "slopes, states fastest"
            quantity.declare(self.code, note, unit=np.repeat(unit, n_states), spread=0.3)
        self.code.add_data("X_switching", X[:, self.switching], "n_rows", "n_switching")
        first = self.code.add_index("first_state", np.arange(n_slopes) * n_states, "n_switching")
        self.stan_switching = f"X_switching * beta_by_state[k:][{first}]"

    @property
    def variables(self) -> list[Variable]:
        return [quantity.variable for quantity in (self.beta, self.by_state) if quantity]

    def contribution(self, draws: Draws, design: Design) -> np.ndarray:
        """Broadcastable to (draw, row, state)."""
        total = np.zeros((1, 1, 1))
        if self.beta:
            total = (draws["beta"] @ design.covariates[:, self.shared].T)[..., None]
        if self.by_state:
            total = total + design.covariates[:, self.switching] @ draws["beta_by_state"]
        return total

    def draw(self, values: Values, rng: np.random.Generator) -> None:
        if self.beta:
            values.setdefault("beta", self.beta.draw(rng))
        if self.by_state:
            values.setdefault("beta_by_state", (self.ascending or self.by_state).draw(rng))
