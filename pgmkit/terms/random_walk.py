"""Random walks of the first and second order."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from pgmkit.errors import ModelError
from pgmkit.priors import REAL, Normal
from pgmkit.rows.design import Context
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, TemporalTerm
from pgmkit.terms.structures import diagonalised, typical_size, walk_root, walked_on
from pgmkit.variables import Draws, Values, Variable


@dataclass(frozen=True)
class RW1(TemporalTerm):
    """x[t] - x[t-1] ~ Normal(0, sd). It sums to zero or, given `start`, is 0 before that period."""

    kind = "rw1"
    _: KW_ONLY
    sd: Any = None
    start: Any = None

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        axis = context.axes[self.time]
        assert axis.timeline is not None
        if self.start is None:
            return _Walk(self, self.sd, 1, context, prefix)
        return _Walk(self, self.sd, 1, context, prefix, int(axis.timeline.locate([self.start])[0]))


@dataclass(frozen=True)
class RW2(TemporalTerm):
    """x[t] - 2 x[t-1] + x[t-2] ~ Normal(0, sd). It sums to zero; `trend` is its linear slope."""

    kind = "rw2"
    _: KW_ONLY
    sd: Any = None
    trend: Any = None

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        return _Walk(self, self.sd, 2, context, prefix, trend=self.trend)


def root_of_walk(term: BoundTerm, order: int) -> np.ndarray:
    fields.refuse_long_series(term, len(term.axes[-1]))
    if len(term.axes[-1]) <= order:
        raise ModelError(f"The term {term.name!r} needs more than {order} period(s).")
    return walk_root(len(term.axes[-1]), order)


class _Walk(BoundTerm):
    def __init__(
        self,
        term: TemporalTerm,
        sd: Any,
        order: int,
        context: Context,
        prefix: str,
        start: int | None = None,
        trend: Any = None,
    ) -> None:
        super().__init__(term, context, prefix, f"Random walk of order {order}")
        self.equation = f"random walk of order {order} with Normal(0, {self.name}_sd) steps"
        self.order, self.root = order, root_of_walk(self, order)
        n_periods = len(self.root)
        if start is not None:
            self.equation += f", 0 before {self.axes[0].labels[start]}"
            self.root = np.tri(n_periods)[:, start:]
        stan_sd = self.add_sd(sd, "of a step", gain=typical_size(self.root))
        self.declare_effect()
        sds = f"rep_vector({stan_sd}, {prefix}_rank)"
        effect = fields.write_in_basis(self, *diagonalised(self.root, self.information), sds)
        self.line = np.arange(n_periods) - (n_periods - 1) / 2
        if order == 2:
            scale = self.unit / self.line.std()
            note = "change in one period"
            slope = self.add_parameter("trend", trend, Normal(0, scale), REAL, note, unit=scale)
            if not term.slope and not self.quantities[-1].is_fixed.all():
                self._refuse_second_trend(context.design.covariates)
            line = self.code.add_data(f"{prefix}_line", self.line, self.size)
            effect += f" + rep_vector({slope}, {self.size}) .* {line}"
            self.equation += f", plus {self.name}_trend each period"
        self.code.write(f"{prefix} = {effect};")

    @property
    def variables(self) -> list[Variable]:
        *parameters, effect = super().variables
        return [*parameters, replace(effect, fixed=np.asarray(~self.root.any(axis=1)))]

    def _refuse_second_trend(self, covariates: np.ndarray) -> None:
        line = self.line[self.level] - self.line[self.level].mean()
        centred = covariates - covariates.mean(axis=0)
        sizes = np.linalg.norm(centred, axis=0) * np.linalg.norm(line)
        if (np.abs(line @ centred) > (1 - 1e-12) * sizes).any():
            raise ModelError(
                f"The term {self.name!r} has its own linear trend, which cannot be told from the "
                "formula's. Remove that covariate, or give the term trend=0."
            )

    def extend(self, draws: Draws, n_levels: int, rng: np.random.Generator) -> np.ndarray:
        effect, sd = self.effect(draws), self.value(draws, "sd")[:, None]
        steps = sd * rng.standard_normal((len(effect), n_levels - effect.shape[1]))
        return walked_on(effect, steps, self.order)

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        walk = self.value(values, "sd") * (self.root @ rng.standard_normal(self.root.shape[1]))
        return walk + self.value(values, "trend") * self.line if self.order == 2 else walk
