"""The outcome's distribution, bound to data: its parameters, and each row's log probability."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgmkit.families import Family
from pgmkit.families.base import StanRows
from pgmkit.ordered import Ascending
from pgmkit.program.fragments import Fragment, entry, lines, membership
from pgmkit.rows.axes import Axis, shape_of
from pgmkit.rows.design import Context, Design
from pgmkit.variables import Draws, Quantity, Values, Variable


class Observations:
    """`design`, `lower` and `upper` are those of Stan's rows. `states` is for the scale."""

    def __init__(
        self,
        family: Family,
        context: Context,
        design: Design,
        lower: np.ndarray,
        upper: np.ndarray,
        priors: Mapping[str, Any],
        states: tuple[Axis, ...],
        orders_states: bool,
    ) -> None:
        self.family, self.outcomes = family, context.outcome_axes
        self.code = Fragment("Outcome")
        self.quantities: list[Quantity] = []
        self.ascending: Ascending | None = None
        self._per_state: list[str] = []
        by_outcome = [family.extras(unit) for unit in context.unit]
        for number, versions in enumerate(zip(*by_outcome, strict=True)):
            extra, switching = versions[0], states if number == 0 else ()
            axes, n_states = (*self.outcomes, *switching), int(np.prod(shape_of(switching)))
            defaults = np.array([version.default for version in versions], object).repeat(n_states)
            stan = f"family_{extra.name}" + "_by_state" * bool(switching)
            prior = priors.get(extra.name)
            default = defaults.reshape(shape_of(axes))
            quantity = Quantity(extra.name, stan, prior, default, extra.support, axes)
            typical = np.array([version.typical for version in versions])
            self._declare(quantity, extra.note, typical, n_states, orders_states)
        self._widths = (upper - lower + 1).astype(np.intp)
        self._rows = self._declare_rows(design, lower)

    def _declare(
        self, quantity: Quantity, note: str, typical: np.ndarray, n_states: int, orders: bool
    ) -> None:
        self.quantities.append(quantity)
        if n_states > 1 and orders:
            self.ascending = Ascending(quantity, every_row=False)
        if n_states > 1 and orders and self.ascending and not quantity.is_fixed.all():
            spread_out = np.outer(typical, np.geomspace(0.7, 3, n_states))
            self.ascending.declare(self.code, quantity.stan, spread_out, typical)
            quantity.declare_priors(self.code, quantity.stan)
        else:
            quantity.declare(self.code, note, typical.repeat(n_states), spread=0.5)
        if n_states > 1 and self.outcomes:
            first = self.code.add_index(
                "first_scale", np.arange(len(typical)) * n_states, "n_outcomes"
            )
            value = f"{quantity.stan}[k:][{first}]"
            self._per_state.append(f"vector[n_outcomes] family_{quantity.name} = {value};")
        elif n_states > 1:
            self._per_state.append(f"real family_{quantity.name} = {entry(quantity.stan, 'k')};")

    def _declare_rows(self, design: Design, lower: np.ndarray) -> StanRows:
        """A row that is an interval becomes one value for each count in it."""
        has_intervals = self._widths.max() > 1
        size = "n_values" if has_intervals else "n_rows"
        row, starts = self._value_rows()
        y = lower[row] + (np.arange(len(row)) - starts[row])
        outcome = design.level(self.outcomes)[row] if self.outcomes else None
        if outcome is not None:
            self.code.add_index("outcome", outcome, size)
        return StanRows(self.code, size, y, design.trials[row], outcome)

    def _value_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each value's row, and each row's first value."""
        widths = self._widths
        return np.arange(len(widths)).repeat(widths), np.cumsum(widths) - widths

    def write_total(self) -> list[str]:
        """Statements that add to `log_density` all rows' scores, given the vector `mu`."""
        if not self.family.has_total or self.outcomes or self._widths.max() > 1:
            return [*self.write_rows(), "log_density += sum(row_lp);"]
        linear = f"log_density += dot_product({self._rows.declare_y()}, mu);"
        return [linear, *self.write_given_risks("exp(mu)", None)]

    def write_given_risks(self, risk: str, exposure: str | None) -> list[str]:
        """Statements that add to `log_density` all rows' scores, less the sum of y * eta."""
        return lines(self.family.stan_total(self._rows, risk, exposure))

    def write_rows(self) -> list[str]:
        """Statements that turn the vector `mu`, the linear predictor, into `row_lp`."""
        code, rows, widths, size = self.code, self._rows, self._widths, self._rows.size
        rows.declare_y()
        if widths.max() == 1:
            return self._per_state + lines(self.family.stan_kernel(rows, "mu", "row_lp"))
        row, starts = self._value_rows()
        code.add_data("value_constant", self.family.constant(rows.y, rows.trials), size)
        code.add_index("value_row", row, size, "a row has one value for each count that it allows")
        code.add_index("least_value", starts, "n_rows")
        code.add_index("most_value", starts + widths - 1, "n_rows")
        # No count is e^700 times as likely as both ends of its interval, so this cannot overflow.
        likelier_end = "least_lp + 0.5 * (rise + sqrt(square(rise) + 1))"
        ratios = "exp(value_lp - end_lp[value_row])"
        members = membership(row, len(widths))
        total = code.add_sparse("values", members, f"n_rows, {size}", ratios, "each row's counts")
        return [
            *self._per_state,
            f"vector[{size}] value_mu = mu[value_row];",
            *lines(self.family.stan_kernel(rows, "value_mu", "value_kernel")),
            f"vector[{size}] value_lp = value_kernel + value_constant;",
            "vector[n_rows] least_lp = value_lp[least_value];",
            "vector[n_rows] rise = value_lp[most_value] - least_lp;",
            f"vector[n_rows] end_lp = {likelier_end};",
            f"vector[n_rows] row_lp = end_lp + log({total});",
        ]

    @property
    def variables(self) -> list[Variable]:
        return [quantity.variable for quantity in self.quantities]

    def extras(self, draws: Draws, design: Design) -> dict[str, np.ndarray]:
        """The family's parameters and the trials, each broadcastable to (draw, row, state)."""
        extras = {"trials": design.trials[None, :, None]}
        for quantity in self.quantities:
            values = draws[quantity.name]
            table = values.reshape(len(values), int(np.prod(shape_of(self.outcomes))), -1)
            extras[quantity.name] = (
                table[:, design.level(self.outcomes)] if self.outcomes else table
            )
        return extras

    def log_prob(
        self, lower: np.ndarray, upper: np.ndarray, eta: np.ndarray, extras: Draws
    ) -> np.ndarray:
        """log P(lower <= y <= upper). `eta` is (..., row, state) and includes the log exposure."""
        total = self.family.log_prob(lower[:, None], eta, extras)
        for step in range(1, int(np.max(upper - lower, initial=0)) + 1):
            rows = np.flatnonzero(upper - lower >= step)
            theirs = {k: v[..., rows, :] if v.shape[-2] > 1 else v for k, v in extras.items()}
            more = self.family.log_prob(lower[rows, None] + step, eta[..., rows, :], theirs)
            total[..., rows, :] = np.logaddexp(total[..., rows, :], more)
        return total

    def draw(self, values: Values, rng: np.random.Generator) -> None:
        for quantity in self.quantities:
            ordered = self.ascending and self.ascending.quantity is quantity
            values.setdefault(quantity.name, ((ordered and self.ascending) or quantity).draw(rng))
