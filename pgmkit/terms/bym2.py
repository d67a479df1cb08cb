"""BYM2: a scaled ICAR and independent effects, under one sd and a mixing share."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from pgmkit.errors import ModelError
from pgmkit.priors import UNIT, Beta, PCRho
from pgmkit.rows.design import Context, Design
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, SpatialTerm, is_fixed
from pgmkit.terms.convolution import Convolution
from pgmkit.terms.structures import Intrinsic
from pgmkit.variables import Draws, Values, Variable

_DEFAULT_RHO = Beta(2, 2)
_RHO_NOTE = "spatial share of the variance"


@dataclass(frozen=True)
class BYM2(SpatialTerm):
    """sd * (sqrt(rho / s) * phi + sqrt(1 - rho) * theta).

    phi is a unit ICAR, s its component's scaling factor and theta standard normal. With `per`, a
    time column, every period shares phi but has its own sd, rho and theta.
    """

    kind = "bym2"
    _: KW_ONLY
    sd: Any = None
    rho: Any = None
    per: str | None = None

    @property
    def times(self) -> tuple[str, ...]:
        return (self.per,) if self.per else ()

    @property
    def unstructured(self) -> Any:
        return self.rho if is_fixed(self.rho) else self.sd

    @property
    def is_row_noise(self) -> bool:
        return bool(self.per)

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        if self.per:
            return _ByPeriod(self, context, prefix)
        return _Bound(self, context, prefix, absorbs)


def _equation(name: str, at: str = "") -> str:
    rho = f"{name}_rho{at}"
    return f"{name}_sd{at} * (sqrt({rho}) * scaled ICAR + sqrt(1 - {rho}) * Normal(0, 1))"


def _split(sd: np.ndarray, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sd * np.sqrt(rho), sd * np.sqrt(1 - rho)


class _Bound(Convolution):
    def __init__(self, term: BYM2, context: Context, prefix: str, absorbs: bool) -> None:
        super().__init__(term, context, prefix, "BYM2")
        self.equation = _equation(self.name)
        self.field = Intrinsic(term.graph)
        prior = term.rho
        if isinstance(prior, PCRho):
            fields.refuse_large_map(self)
            prior = replace(prior, variances=self.field.spectrum[0][self.field.n_constraints :])
        sd = self.add_sd(term.sd, "marginal sd of the effect")
        rho = self.add_parameter("rho", prior, _DEFAULT_RHO, UNIT, _RHO_NOTE)
        _refuse_pure(self)
        self.code.write(f"""
            real {prefix}_spatial_sd = {sd} * sqrt({rho});
            real {prefix}_own_sd = {sd} * sqrt(1 - {rho});""")
        self.write(context, f"{prefix}_spatial_sd", f"{prefix}_own_sd", absorbs)

    def sds(self, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        return _split(self.value(draws, "sd"), self.value(draws, "rho"))


class _ByPeriod(BoundTerm):
    """The posterior holds the scaled phi. Theta is each row's own noise."""

    def __init__(self, term: BYM2, context: Context, prefix: str) -> None:
        super().__init__(term, context, prefix, "BYM2 with a scale for each period")
        if term.slope or len(np.unique(self.level)) < len(self.level):
            raise ModelError("bym2 with per= takes one row for each area and period, and no slope.")
        fields.refuse_large_map(self)
        self.equation = _equation(self.name, f"[{term.per}]")
        self.field = Intrinsic(term.graph)
        p, code, periods = prefix, self.code, self.axes[1:]
        sd = self.add_sd(term.sd, "marginal sd in each period", axes=periods)
        rho = self.add_parameter("rho", term.rho, _DEFAULT_RHO, UNIT, _RHO_NOTE, axes=periods)
        _refuse_pure(self)
        area, period = context.design.at(self.axes)
        code.add_index(f"{p}_area", area, "n_rows")
        code.add_index(f"{p}_period", period, "n_rows")
        code.add_data(
            f"{p}_basis", self.field.root, self.size, f"{p}_rank", note="of a scaled ICAR"
        )
        code.add_latent(f"{p}_z", {f"{p}_rank": self.field.root.shape[1]}, "phi's coefficients")
        code.results.append(f"vector[{self.size}] {p};  // phi / sqrt(s)")
        code.write(f"{p} = {p}_basis * {p}_z;\nlog_density += -0.5 * dot_self({p}_z);")
        self.stan_effect = f"({sd} .* sqrt({rho}))[{p}_period] .* {p}[{p}_area]"
        self.stan_noise_sd = f"({sd} .* sqrt(1 - {rho}))[{p}_period]"

    @property
    def variables(self) -> list[Variable]:
        *parameters, effect = super().variables
        return [*parameters, replace(effect, axes=self.axes[:1])]

    def _sds(self, draws: Draws, n_periods: int) -> tuple[np.ndarray, np.ndarray]:
        """A later period borrows the sd and rho of a past one, a different one in each draw."""
        sd, rho = self.value(draws, "sd"), self.value(draws, "rho")
        known, each = sd.shape[1], np.arange(len(sd))[:, None]
        period = np.arange(max(n_periods, known))
        period = np.where(period < known, period, (period + each) % known)
        return _split(sd[each, period], rho[each, period])

    def effect(self, draws: Draws) -> np.ndarray:
        return draws[self.name][:, :, None] * self._sds(draws, 0)[0][:, None, :]

    def contribution(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray:
        area, period = design.at(self.axes)
        return draws[self.name][:, area] * self._sds(draws, period.max(initial=0) + 1)[0][:, period]

    def noise_sd(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray:
        period = design.at(self.axes)[1]
        return self._sds(draws, period.max(initial=0) + 1)[1][:, period]

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        return self.field.draw(1, rng)[:, 0]


def _refuse_pure(term: BoundTerm) -> None:
    if any(getattr(prior, "value", None) in (0, 1) for prior in term.quantities[-1].priors):
        raise ModelError("With rho fixed at 1, bym2 is pk.icar, and at 0 it is pk.iid: use those.")
