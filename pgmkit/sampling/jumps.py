"""Letting each area jump between regimes.

A large area fits about as well as "high level, mostly in the low regime" as the other way round,
and NUTS never crosses between the two. This is an exact Gibbs sweep that does. Each area's level
is redrawn from a lattice through its present value, with the present value at a random place in
the window, which makes the move reversible. The normal coefficients behind the levels, slopes of
area-wide covariates included, follow by their conditional mean.
"""

import numpy as np

from pgmkit import hmm
from pgmkit.assemble import BoundModel
from pgmkit.assemble.likelihood import NOISE
from pgmkit.priors import Normal
from pgmkit.program.standardise import posterior_pull, posterior_width
from pgmkit.sampling.space import Space
from pgmkit.terms.base import BoundTerm, GaussianLevels
from pgmkit.variables import Values

_POINTS_A_GAP = 10
_WINDOW = 30  # lattice points


def jumps_for(model: BoundModel, space: Space) -> "Jumps | None":
    """Jumps need a chain for each area, shared switching intercepts and an area effect."""
    intercepts = model.intercepts
    if not (model.chains and intercepts and intercepts.n_states > 1) or intercepts.pooled:
        return None
    series = model.chains.layout.series
    for term in model.terms:
        if series and term.axes == series != intercepts.groups and term.has_gaussian_levels:
            return Jumps(model, space, term)
    return None


class Jumps:
    def __init__(self, model: BoundModel, space: Space, term: BoundTerm) -> None:
        self.model, self.where, self.term = model, space.where, term
        self.design = model.context.design
        self.area = self.design.level(term.axes)
        self.bounds = model.panel.lower[model.used], model.panel.upper[model.used]
        self._find_area_wide_slopes(len(term.axes[0]))

    def _find_area_wide_slopes(self, n_areas: int) -> None:
        """The normal, unbounded slopes whose covariates are constant within each area."""
        slopes, intercepts = self.model.slopes, self.model.intercepts
        self.columns = np.zeros(0, np.intp)
        if not slopes.beta or "beta" not in self.where or np.isfinite(slopes.beta.ranges).any():
            return
        if not intercepts or intercepts.anchor is None or intercepts.groups:
            return
        X = self.design.covariates[:, slopes.shared] - intercepts.anchor[0]
        by_area = np.zeros((n_areas, X.shape[1]))
        by_area[self.area] = X
        priors = slopes.beta.priors
        normal = np.array([isinstance(prior, Normal) for prior in priors])
        self.columns = np.flatnonzero(normal & (by_area[self.area] == X).all(axis=0))
        self.slope_basis = by_area[:, self.columns]
        chosen = [priors[j].arguments() for j in self.columns]  # type: ignore[union-attr]
        self.slope_mean, self.slope_sd = (np.array([p[k] for p in chosen]) for k in ("mean", "sd"))
        self.slope_unit = slopes.code.data["beta_unit"].value[self.columns]
        # The intercept's prior is about its value at the anchor, so that value is held still.
        self.level_drift = (slopes.centre - intercepts.anchor)[0, self.columns]

    def __call__(self, point: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
        levels = self.term.gaussian_levels(values)
        gaps = np.diff(values["intercept"]).ravel()
        spacing = abs(rng.choice(gaps)) / _POINTS_A_GAP
        present = rng.integers(_WINDOW, size=len(levels.basis))
        shifts = spacing * (np.arange(_WINDOW) - present[:, None])
        basis, sd, deviation = self._coefficients(levels, point)
        precision = np.linalg.inv((basis * sd**2) @ basis.T)
        table = self.log_likelihood(point, values, shifts, rng)
        moved = _sweep(table, shifts, precision, basis @ deviation, rng)
        change = sd**2 * (basis.T @ (precision @ moved))
        point, n_own = point.copy(), len(levels.sd)
        point[self.where[levels.parameter]] += change[:n_own] / levels.per_unit
        if len(self.columns):
            point[self.where["beta"].start + self.columns] += change[n_own:] / self.slope_unit
            point[self.where["level"].start] += self.level_drift @ change[n_own:]
        return point

    def _coefficients(
        self, levels: GaussianLevels, point: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The basis, prior sds and deviations from the prior means of all that sets levels."""
        own = levels.per_unit * point[self.where[levels.parameter]]
        if not len(self.columns):
            return levels.basis, levels.sd, own
        slopes = self.slope_unit * point[self.where["beta"]][self.columns] - self.slope_mean
        return (
            np.c_[levels.basis, self.slope_basis],
            np.r_[levels.sd, self.slope_sd],
            np.r_[own, slopes],
        )

    def log_likelihood(
        self, point: np.ndarray, values: Values, shifts: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Stan's density of each area's rows if its level moved by `shifts`: (area, lattice)."""
        model, design, chains = self.model, self.design, self.model.chains
        assert chains is not None
        draws = {name: value[None] for name, value in values.items()}
        # Rows lie fastest in memory, as NumPy is slow along a short last axis.
        by_state = model.predictor(draws, design, rng)[0].T + design.offset
        eta, penalty = np.ascontiguousarray(by_state) + shifts.T[:, None, self.area], 0.0
        if (noise_sd := model.noise_sd(draws, design, rng)) is not None:
            sd, context = noise_sd[0, :, 0], model.context
            eps = posterior_pull(sd, context.precision) * (context.location - eta)
            eps += posterior_width(sd, context.precision) * point[self.where[NOISE]]
            eta, penalty = eta + sd * eps, 0.5 * np.square(eps).swapaxes(1, 2)
        extras = model.observations.extras(draws, design)
        by_row = model.observations.log_prob(*self.bounds, eta.swapaxes(1, 2), extras) - penalty
        by_cell = chains.layout.sum_by_cell(by_row, design)
        return hmm.log_likelihood(chains.initial_of(draws), chains.transition_of(draws), by_cell).T


def _sweep(
    log_likelihood: np.ndarray,
    shifts: np.ndarray,
    precision: np.ndarray,
    deviation: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each area's chosen shift. They are drawn in turn, as their priors are coupled."""
    scores = np.nan_to_num(log_likelihood, nan=-np.inf) + rng.gumbel(size=shifts.shape)
    scores -= 0.5 * precision.diagonal()[:, None] * shifts**2
    pull, chosen = precision @ deviation, np.zeros(len(shifts))
    for area, options in enumerate(shifts):
        chosen[area] = options[np.argmax(scores[area] - pull[area] * options)]
        pull += precision[area] * chosen[area]
    return chosen
