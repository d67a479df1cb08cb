"""First-order autoregressions: of one series, and of a spatial field."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.fft import dct

from pgmkit.errors import ModelError
from pgmkit.priors import Fixed, Uniform
from pgmkit.rows.axes import shape_of
from pgmkit.rows.design import Context
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, SpatialTerm, TemporalTerm
from pgmkit.terms.car import add_dependence
from pgmkit.terms.structures import Proper, margins
from pgmkit.variables import Draws, Values


@dataclass(frozen=True)
class AR1(TemporalTerm):
    """x[t] = phi x[t-1] + sqrt(1 - phi^2) Normal(0, sd): stationary, with the marginal sd `sd`."""

    kind = "ar1"
    _: KW_ONLY
    sd: Any = None
    phi: Any = None

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        return _Bound(self, context, prefix)


@dataclass(frozen=True)
class SpaceTimeAR(SpatialTerm):
    """x[:, t] = phi x[:, t-1] + sqrt(1 - phi^2) Leroux(sd, rho), stationary from the start."""

    kind = "spacetime_ar"
    time: str
    _: KW_ONLY
    sd: Any = None
    rho: Any = None
    phi: Any = None

    @property
    def times(self) -> tuple[str, ...]:
        return (self.time,)

    def bind(self, context: Context, prefix: str, absorbs: bool) -> BoundTerm:
        return _Bound(self, context, prefix)


class _Bound(BoundTerm):
    """Cosines diagonalise an AR(1)'s precision but for its two ends, which are added exactly."""

    def __init__(self, term: AR1 | SpaceTimeAR, context: Context, prefix: str) -> None:
        super().__init__(term, context, prefix, "Autoregression")
        fields.refuse_long_series(self, len(self.axes[-1]))
        p, code, n_periods = prefix, self.code, len(self.axes[-1])
        if n_periods < 2:
            raise ModelError(f"The term {self.name!r} needs more than 1 period.")
        sd = self.add_sd(term.sd, "marginal scale")
        phi = self.add_parameter("phi", term.phi, Uniform(-1, 1), (-1.0, 1.0), "autocorrelation")
        if {Fixed(-1), Fixed(1)} & set(self.quantities[-1].priors):
            raise ModelError(f"{self.name} needs phi between -1 and 1. At 1, use a random walk.")
        self.declare_effect()
        by_area, by_period = margins(self.information.reshape(-1, n_periods))
        self.field, shocks = None, "Normal(0, 1)"
        across, spread = "ones_vector(1)", f"{p}_paths"
        if isinstance(term, SpaceTimeAR):
            fields.refuse_large_map(self)
            self.field, shocks = Proper(term.graph, np.ones(term.graph.n_nodes)), "Leroux"
            rho = add_dependence(self, term.rho)
            spectrum, basis = np.linalg.eigh(self.field.normalised)
            by_area = np.full(len(basis), np.median(by_area))
            code.add_data(f"{p}_spectrum", np.maximum(spectrum, 0), f"{p}_N")
            code.add_data(f"{p}_maps", basis.T, f"{p}_N", f"{p}_N", note="Laplacian eigenvectors")
            across = f"1 - {rho} + rep_vector({rho}, {p}_N) .* {p}_spectrum"
            spread = f"{p}_paths * {p}_maps"
        self.equation = f"{self.name}_sd * stationary AR(1) of {shocks}, with {self.name}_phi"
        cosines = dct(np.eye(n_periods), norm="ortho", axis=0).T
        frequencies = 2 - 2 * np.cos(np.pi * np.arange(n_periods) / n_periods)
        information = np.outer(np.full(n_periods, np.median(by_period)), by_area)
        code.add_data(f"{p}_cosines", cosines, f"{p}_T", f"{p}_T")
        code.add_data(f"{p}_frequencies", frequencies, f"{p}_T")
        code.add_data(f"{p}_information", information, f"{p}_T", f"{p}_N", note="rough precision")
        code.add_latent(f"{p}_z", {f"{p}_T": n_periods, f"{p}_N": len(by_area)}, "standardised")
        kind = f"matrix[{p}_T, {p}_N]"
        code.write(f"""
            vector[{p}_N] {p}_across = {across};
            vector[{p}_T] {p}_along = (square(1 - {phi})
                + rep_vector({phi}, {p}_T) .* {p}_frequencies) / (1 - square({phi}));
            {kind} {p}_precision = {p}_along * {p}_across';
            {kind} {p}_width = inv_sqrt({p}_precision
                + rep_matrix(square({sd}), {p}_T, {p}_N) .* {p}_information);
            {kind} {p}_waves = {p}_width .* {p}_z;
            {kind} {p}_paths = {p}_cosines * {p}_waves;
            row_vector[{p}_N] {p}_ends = square({p}_paths[1]) + square({p}_paths[{p}_T]);
            log_density += sum(log({p}_width)) - 0.5 * sum({p}_precision .* square({p}_waves))
                - 0.5 * {phi} / (1 + {phi}) * ({p}_ends * {p}_across)
                + 0.5 * {p}_T * sum(log({p}_across))
                - 0.5 * {p}_N * ({p}_T - 1) * log1m(square({phi}));
            {p} = rep_vector({sd}, {self.size}) .* to_vector({spread});""")

    def _shocks(self, values: Values, n: int, rng: np.random.Generator) -> np.ndarray:
        if self.field is None:
            return self.value(values, "sd") * rng.standard_normal(n)
        return self.value(values, "sd") * self.field.draw(float(self.value(values, "rho")), n, rng)

    def _continued(
        self, values: Values, past: np.ndarray, n_periods: int, rng: np.random.Generator
    ) -> np.ndarray:
        phi, known = self.value(values, "phi"), past.shape[-1]
        shocks = np.sqrt(1 - phi**2) * self._shocks(values, n_periods - known, rng)
        path = np.concatenate([past, shocks], axis=-1)
        for t in range(known, n_periods):
            path[..., t] += phi * path[..., t - 1]
        return path

    def extend(self, draws: Draws, n_levels: int, rng: np.random.Generator) -> np.ndarray:
        names = [quantity.name for quantity in self.quantities]
        return np.array(
            [
                self._continued({name: draws[name][i] for name in names}, past, n_levels, rng)
                for i, past in enumerate(self.effect(draws))
            ]
        )

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        first = self._shocks(values, 1, rng)
        return self._continued(values, first, shape_of(self.axes)[-1], rng)
