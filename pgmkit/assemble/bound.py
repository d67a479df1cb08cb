"""A specification and a table become bound parts, and those one Stan program."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pgmkit.assemble import identifiability
from pgmkit.assemble.crossed import crossed_likelihood, grid_for
from pgmkit.assemble.intercepts import Intercepts
from pgmkit.assemble.likelihood import Sum, likelihood
from pgmkit.assemble.observations import Observations
from pgmkit.assemble.panel import Panel
from pgmkit.assemble.rough import rough_context
from pgmkit.assemble.slopes import Slopes
from pgmkit.errors import ModelError, listing
from pgmkit.families import family_named
from pgmkit.program.fragments import Fragment
from pgmkit.regimes import Chains, Layout
from pgmkit.rows.axes import state_axis
from pgmkit.rows.design import Design
from pgmkit.specification import ROW, Specification
from pgmkit.terms import BoundTerm, Term
from pgmkit.variables import Draws, Variable

_TYPICAL_NOISE = 0.3  # in units of the linear predictor; it only steers the parameterisation


class BoundModel:
    """Everything about a model that does not need a compiler.

    `used` lists the panel's rows that the likelihood holds, in Stan's order.
    """

    def __init__(self, spec: Specification, table: pd.DataFrame) -> None:
        self.spec, self.family = spec, family_named(spec.family)
        self.panel = Panel(spec, table, self.family)
        self.n_states = spec.regimes.n_states if spec.regimes else 1
        self.layout, self.chains = self._bind_regimes()
        self.used = self._stan_order()
        context = rough_context(self.panel, self.used, self.chains is not None)
        absorber = self._absorber()
        self.context = replace(context, grid=grid_for(self.panel, self.used, absorber))
        self._bind_coefficients()
        self.terms = self._bind_terms(absorber)
        identifiability.check_terms(self.terms, self.context, self.observations, spec.regimes)
        parts = [self.slopes, self.intercepts, *self.terms, self.chains, self.observations]
        sizes = Fragment("Sizes")
        note = "that have an outcome" + ", repeats left out" * (self._kinds is not None)
        note = "cells of the grid, its first column fastest" if self.context.grid else note
        sizes.add_data("n_rows", len(self._scored), note=note)
        if self.chains:
            sizes.add_data("n_states", self.n_states)
        self.fragments = [sizes, *(part.code for part in parts if part), self._likelihood()]
        listed = [parts[1], parts[0], *parts[2:]]
        self.variables: list[Variable] = [v for part in listed if part for v in part.variables]
        self._check_names()

    def predictor(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray:
        """(draw, row, state), without exposure or row noise. `rng` is for new levels."""
        n_draws = len(next(iter(draws.values())))
        shared = np.zeros((n_draws, len(design)))
        for term in self.terms:
            shared += term.contribution(draws, design, rng)
        total = shared[..., None] + self.slopes.contribution(draws, design)
        if self.intercepts:
            total = total + self.intercepts.contribution(draws, design)
        return np.broadcast_to(total, (n_draws, len(design), self.n_states))

    def noise_sd(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray | None:
        """The sd of each row's own noise, broadcastable to (draw, row, 1), or None without any."""
        sds = [sd for term in self.terms if (sd := term.noise_sd(draws, design, rng)) is not None]
        return np.sqrt(sum(np.square(sd) for sd in sds))[..., None] if sds else None

    def _bind_regimes(self) -> tuple[Layout | None, Chains | None]:
        regimes, panel = self.spec.regimes, self.panel
        if regimes is None:
            return None, None
        series = (panel.axes[regimes.by],) if regimes.by else ()
        layout = Layout.of(panel.design, series, panel.axes[regimes.time or ROW])
        if regimes.n_states == 1:
            return layout, None
        if regimes.memory and layout.shape[1] < 2:
            raise ModelError("No series has two periods, so no transition can be identified.")
        priors = dict(self.spec.priors)
        return layout, Chains(regimes, layout, panel.design, panel.drivers.names, priors)

    def _stan_order(self) -> np.ndarray:
        """One order for any shuffle of the same rows, so that the draws are the same too."""
        panel = self.panel
        used = np.flatnonzero(panel.informative)
        design = panel.design.take(used)
        keys = [self.chains.stan_cells(design)] if self.chains else []
        keys += [*design.positions.values(), panel.lower[used], panel.upper[used], design.offset]
        keys += [design.trials, *design.covariates.T, *design.slopes.values()]
        return used[np.lexsort(keys[::-1])]

    def _bind_coefficients(self) -> None:
        spec, panel, context = self.spec, self.panel, self.context
        regimes, priors, states = spec.regimes, dict(spec.priors), state_axis(self.n_states)
        switch = set(regimes.switch) if regimes else set()
        has_intercept = panel.covariates.has_intercept
        switches = np.tile(self._switching_columns(switch), len(spec.outcomes)) & bool(self.chains)
        identifiability.check_covariates(context, panel.coefficients, has_intercept)
        self.intercepts = None
        if has_intercept:
            levels, groups = regimes.levels if regimes else "shared", context.outcome_axes
            if levels != "shared" and groups:
                raise ModelError("With several outcomes, the states' levels must be shared.")
            groups = self.layout.series if levels != "shared" and self.layout else groups
            by_state = (states,) * ("intercept" in switch)
            self.intercepts = Intercepts(context, priors, groups, by_state, levels == "pooled")
        # States are ordered by the first of these that switches: intercept, scale, a slope.
        centred, prior = bool(self.intercepts and self.intercepts.is_centred), priors.get("beta")
        by_slope, by_scale = not switch & {"intercept", "scale"}, "intercept" not in switch
        self.slopes = Slopes(
            context, panel.coefficients, prior, centred, switches, states, by_slope
        )
        if self.intercepts:
            self.intercepts.declare(context, self.slopes)
        self._scored, self._kinds = self._distinct_rows()
        scored = self.used[self._scored]
        bounds = panel.lower[scored], panel.upper[scored]
        if grid := context.grid:  # an empty cell stands as the first row with the count 0
            self._scored, bounds = grid.cells(self._scored), (grid.cells(bounds[0]),) * 2
        rows = context.design.take(self._scored), *bounds
        scales = (states,) * ("scale" in switch and self.n_states > 1)
        self.observations = Observations(self.family, context, *rows, priors, scales, by_scale)

    def _distinct_rows(self) -> tuple[np.ndarray, np.ndarray | None]:
        """A plain HMM of counts scores each count once: those of `used`, and each row's kind."""
        spec, panel, design = self.spec, self.panel, self.context.design
        rows_differ = spec.terms or spec.exposure or panel.coefficients or len(spec.outcomes) > 1
        is_plain = self.chains and self.intercepts and not (rows_differ or self.intercepts.groups)
        if not (is_plain and self.family.is_count):
            return np.arange(len(self.used)), None
        keys = np.c_[panel.lower[self.used], panel.upper[self.used], design.trials]
        _, first, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return first, kinds.ravel()

    def _switching_columns(self, switch: set[str]) -> np.ndarray:
        covariates = self.panel.covariates
        known = {"intercept"} if covariates.has_intercept else set()
        known |= {"scale"} if self.family.extras(1.0) else set()
        known |= {*covariates.names, *covariates.sources}
        if unknown := switch - known:
            raise ModelError(
                f"{listing(map(repr, sorted(unknown)))} cannot switch in this model, which has "
                f"{listing(map(repr, sorted(known)), 30)}."
            )
        pairs = zip(covariates.names, covariates.sources, strict=True)
        return np.array([bool(switch & set(pair)) for pair in pairs], bool)

    def _absorber(self) -> Term | None:
        """Of the terms that can absorb, the one with the most levels."""
        able = [
            term
            for term in self.spec.terms
            if term.unstructured is not False
            and not (term.is_row_noise or term.slope or self.chains)
        ]
        axes = self.panel.axes
        return max(able, key=lambda t: np.prod([len(axes[c]) for c in t.columns]), default=None)

    def _bind_terms(self, absorber: Term | None) -> list[BoundTerm]:
        terms, context = self.spec.terms, self.context
        if any(term.is_row_noise for term in terms):
            variance = np.square(_TYPICAL_NOISE * context.unit.max())
            context = replace(
                context, precision=context.precision / (1 + variance * context.precision)
            )
        kinds = [term.kind for term in terms]
        # A user's name for a term never reaches Stan.
        repeats = [kinds[:i].count(kind) for i, kind in enumerate(kinds)]
        return [
            term.bind(context, term.kind + (f"_{n + 1}" if n else ""), term is absorber)
            for term, n in zip(terms, repeats, strict=True)
        ]

    def _likelihood(self) -> Fragment:
        if self.context.grid:
            parts = self.terms, self.slopes, self.intercepts, self.observations
            return crossed_likelihood(self.context, self.panel.lower[self.used], *parts)
        effects = [self.slopes.stan_shared, *(term.stan_effect for term in self.terms)]
        shared = Sum([effect for effect in effects if effect])
        switching = Sum([self.slopes.stan_switching] if self.slopes.stan_switching else [])
        if intercepts := self.intercepts:
            total = switching if intercepts.n_states > 1 else shared
            (total.vectors if intercepts.groups else total.scalars).append(intercepts.stan_effect)
        noise = [term.stan_noise_sd for term in self.terms if term.stan_noise_sd]
        scoring = self.observations, self.chains, self._kinds
        return likelihood(
            self.context, bool(self.spec.exposure), shared, switching, noise, *scoring
        )

    def _check_names(self) -> None:
        names = [variable.name for variable in self.variables]
        axes = [axis for variable in self.variables for axis in variable.axes]
        dims = {(axis.name, axis is self.panel.axes.get(axis.name)) for axis in axes}
        taken = [*names, *(name for name, _ in dims), "chain", "draw"]
        if clashes := {name for name in taken if taken.count(name) > 1}:
            raise ModelError(
                f"The posterior needs the name {listing(map(repr, sorted(clashes)))} for itself. "
                "Rename that column, or give that term another name=."
            )
        if slashed := [name for name in taken if not isinstance(name, str) or "/" in name]:
            raise ModelError(
                f"{listing(map(repr, slashed))} cannot name a variable or a dimension of the "
                "posterior, which takes text without '/'. Rename that column or term."
            )
        of_terms = {variable.name for term in self.terms for variable in term.variables}
        settable = {v.name for v in self.variables if v.prior not in ("", "stationary")} - of_terms
        settable = {name.removesuffix("_mean").removesuffix("_by_state") for name in settable}
        unused = {"beta"} | (
            {"transition", "initial"} if self.n_states == 1 and self.layout else set()
        )
        if unknown := set(self.spec.priors) - settable - unused:
            raise ModelError(
                f"priors= has {listing(map(repr, sorted(unknown)))}, but this model takes "
                f"{listing(map(repr, sorted(settable)))}. A term's priors are its own arguments, "
                "as in pk.bym2(..., sd=pk.HalfNormal(1))."
            )
