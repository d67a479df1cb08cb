"""The intercept: one, or one for each state, outcome or area."""

from typing import Any

import numpy as np

from pgmkit.assemble.slopes import Slopes
from pgmkit.errors import ModelError
from pgmkit.ordered import Ascending, accumulated
from pgmkit.priors import POSITIVE, HalfNormal, Normal
from pgmkit.program.fragments import Fragment, Parameter, entry
from pgmkit.program.standardise import stan_standard_normal
from pgmkit.rows.axes import Axis, shape_of
from pgmkit.rows.design import Context, Design
from pgmkit.variables import Draws, Quantity, Values, Variable

_DEFAULT_WIDTH = 2.5  # units of the linear predictor


class Intercepts:
    """Stan samples `level`, the intercept at the mean covariates, and derives `intercept`.

    A user's prior is about the intercept. The default one is about the level, so that the fit does
    not depend on the covariates' origin or unit.
    """

    def __init__(
        self,
        context: Context,
        priors: dict[str, Any],
        groups: tuple[Axis, ...],
        states: tuple[Axis, ...],
        pooled: bool,
    ) -> None:
        self.code = Fragment("Intercept")
        self.groups, self.states, self.pooled = groups, states, pooled
        self.axes = (*groups, *states)
        self.n_states = int(np.prod(shape_of(states)))
        own_axes = states if pooled else self.axes
        n_rows = int(np.prod(shape_of(own_axes))) // self.n_states
        self._outcome = np.arange(n_rows) % len(context.unit)
        self._level, self._unit = context.level[self._outcome], context.unit[self._outcome]
        pairs = zip(self._level, self._unit, strict=True)
        defaults = np.array([Normal(level, _DEFAULT_WIDTH * unit) for level, unit in pairs], object)
        prior = priors.get("intercept")
        name = "intercept_mean" if pooled else "intercept"
        defaults = np.repeat(defaults, self.n_states).reshape(shape_of(own_axes))
        self.quantity = Quantity(name, name, prior, defaults, axes=own_axes)
        self.prior_at_mean = prior is None
        self.ascending = None
        if self.n_states > 1:
            self.ascending = Ascending(self.quantity, every_row=not context.outcome_axes)
        free = ~self.quantity.is_fixed
        # Bounds and fixed values are on the user's scale, which centring would shift.
        self.is_centred = bool(free.all() and np.isinf(self.quantity.ranges).all())
        self.sd = None
        if pooled:
            widths = [HalfNormal(self._unit[0])] + [HalfNormal(0.5)] * (self.n_states - 1)
            prior = priors.get("intercept_sd")
            default = np.array(widths, object)
            self.sd = Quantity("intercept_sd", "intercept_sd", prior, default, POSITIVE, states)
        elif "intercept_sd" in priors:
            raise ModelError("intercept_sd exists only with Regimes(levels='pooled').")

    def declare(self, context: Context, slopes: Slopes) -> None:
        quantity, code = self.quantity, self.code
        shifted = self.is_centred and slopes.beta is not None
        self.sampled = "level" if shifted else quantity.stan
        shape = (quantity.size,) if quantity.axes else ()
        if not self.is_centred:
            quantity.declare_values(code, "intercept", np.repeat(self._level, self.n_states))
        elif self.ascending:
            self.ascending.declare(code, self.sampled, self._typical(context), self._unit)
        else:
            if shape:
                code.add_data(quantity.size, len(self._level))
            note = "intercept" + " at the mean covariates" * shifted
            where = {"centre": self._level, "spread": self._unit / 2}
            code.parameters.append(Parameter(self.sampled, shape, len(self._level), note, **where))  # type: ignore[arg-type]
        self.shift = self.anchor = None
        subject, moved = quantity.stan, ""
        if shifted:
            self.shift = np.repeat(slopes.centre[self._outcome], self.n_states, axis=0)
            self.anchor = self.shift * self.prior_at_mean
            moved = f" - {self._times_beta('X_mean', self.shift, 'the mean covariates')}"
            subject += f" + {self._times_beta('X_anchor', self.anchor, 'where the prior applies')}"
            code.results.append(f"{f'vector[{shape[0]}]' if shape else 'real'} {quantity.stan};")
            code.write(f"{quantity.stan} = level{moved};")
        quantity.declare_priors(code, subject)
        finished = self._declare_pooled(context, shifted) if self.pooled else self.sampled
        self.stan_effect = self._on_rows(context.design, finished)

    def _times_beta(self, name: str, matrix: np.ndarray, note: str) -> str:
        if self.quantity.axes:
            self.code.add_data(name, matrix, self.quantity.size, "beta_count", note=note)
            return f"{name} * beta"
        return f"dot_product({self.code.add_data(name, matrix[0], 'beta_count', note=note)}, beta)"

    def _typical(self, context: Context) -> np.ndarray:
        """Ascending starting values, (row, state), from the quantiles of the rows' own levels."""
        own, outcome = (
            context.location - context.design.offset,
            context.design.level(context.outcome_axes),
        )
        shares = (np.arange(self.n_states) + 0.5) / self.n_states
        each = np.array([np.quantile(own[outcome == i], shares) for i in range(len(context.unit))])
        return each[self._outcome] + np.outer(self._unit, 0.05 * (shares - 0.5))

    def _declare_pooled(self, context: Context, shifted: bool) -> str:
        """Each area's first level, and the logs of its gaps, are normal around the population's."""
        assert self.sd is not None
        code, shape = self.code, (len(self.groups[0]), self.n_states)
        is_gap = np.broadcast_to(np.arange(self.n_states) > 0, shape).ravel()
        units = np.where(is_gap[: shape[1]], 1.0, self._unit[0])
        self.sd.declare(code, "between areas: of the first level, then of each log gap", units / 4)
        by_area = np.bincount(context.design.level(self.groups), context.precision, shape[0])
        information = np.outer(by_area / shape[1], np.square(self._unit[0] / units)).ravel()
        information = information * np.where(is_gap, 0.25, 1.0)
        code.add_data(
            "area_information", information, "n_levels", note="the data's rough precision"
        )
        code.add_data("is_gap", is_gap.astype(float), "n_levels")
        code.add_index("level_state", np.tile(np.arange(shape[1]), shape[0]), "n_levels")
        differences = np.eye(shape[1]) - np.eye(shape[1], k=-1)
        code.add_data("to_steps", differences, "n_states", "n_states")
        code.add_latent("area_z", {"n_levels": len(is_gap)}, "standardised deviations of the areas")
        code.results.append("vector[n_levels] intercept;")
        code.write("vector[n_levels] area_sds = intercept_sd[level_state];")
        code.write(stan_standard_normal("area", "vector[n_levels]", "area_sds", "area_information"))
        code.write(f"""
            vector[n_levels] deviation = area_sds .* area_eps;
            vector[n_levels] area_steps = (1 - is_gap) .* deviation
                + (to_steps * {self.sampled})[level_state] .* exp(is_gap .* deviation);""")
        levels = accumulated(code, "area", "n_levels", shape, "area_steps")
        code.write(f"vector[n_levels] area_level = {levels};")
        code.write(f"intercept = area_level{' - (X_mean * beta)[level_state]' * shifted};")
        return "area_level"

    def _on_rows(self, design: Design, levels: str) -> str:
        """A scalar without groups, and otherwise a vector. It may use the state `k`."""
        if not self.groups:
            return entry(levels, "k" if self.n_states > 1 else "1") if self.states else levels
        first = design.level(self.groups) * self.n_states
        index = self.code.add_index("first_level", first, "n_rows", "each row's, in state 1")
        return f"{levels}{'[k:]' * (self.n_states > 1)}[{index}]"

    @property
    def variables(self) -> list[Variable]:
        own = self.quantity.variable
        own.prior += " at the mean covariates" * (self.prior_at_mean and self.shift is not None)
        if self.sd is None:
            return [own]
        return [
            own,
            self.sd.variable,
            Variable("intercept", "intercept", self.axes, is_effect=True),
        ]

    def contribution(self, draws: Draws, design: Design) -> np.ndarray:
        """Broadcastable to (draw, row, state)."""
        table = draws["intercept"].reshape(len(draws["intercept"]), -1, self.n_states)
        return table[:, design.level(self.groups)] if self.groups else table

    def draw(self, values: Values, rng: np.random.Generator) -> None:
        drawn = (self.ascending or self.quantity).draw(rng)
        if self.anchor is not None:
            drawn = drawn - (self.anchor @ values["beta"]).reshape(drawn.shape)
        values.setdefault(self.quantity.name, drawn)
        if self.sd is not None:
            sd = values.setdefault("intercept_sd", self.sd.draw(rng))
            steps = np.diff(values["intercept_mean"], prepend=0.0)
            deviation = rng.normal(0, sd, shape_of(self.axes))
            gaps = steps[1:] * np.exp(deviation[:, 1:])
            values.setdefault("intercept", np.c_[steps[0] + deviation[:, 0], gaps].cumsum(axis=1))
