"""Letting a whole chain leap between the modes of a regime model.

The regimes may be "usual, with lulls" or "usual, with spikes", and passing from one to the other
changes the parameters and every area's level together. This is a Metropolis-Hastings step that
does so. It proposes the parameters from a mixture fitted to earlier draws of all chains, then the
levels from nearly their posterior given those, and scores both with the row noise integrated out.
After a leap, the noise is drawn from its exact conditional distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BarycentricInterpolator, CubicSpline

from pgmkit import hmm
from pgmkit.assemble import BoundModel
from pgmkit.assemble.likelihood import NOISE
from pgmkit.posterior.batches import Batch
from pgmkit.program.standardise import posterior_pull, posterior_width
from pgmkit.sampling.jumps import Jumps
from pgmkit.sampling.levels import LevelProposal
from pgmkit.sampling.space import Space
from pgmkit.terms.base import BoundTerm
from pgmkit.variables import Values

_MOST_PARAMETERS = 30  # beyond these, hardly any proposal is accepted
_MOST_AREAS = 500
_MARGIN = 4.5  # rough posterior sds, around the levels that would put an area in each state

# Across each area's window, from -1 to 1: where rows are scored, series summed and levels drawn.
_KNOTS = np.cos(np.pi * (np.arange(7) + 0.5) / 7)
_NODES, _CELLS = np.linspace(-1, 1, 28), np.linspace(-1, 1, 256)
_TO_NODES = BarycentricInterpolator(_KNOTS, np.eye(len(_KNOTS)))(_NODES)
_TO_CELLS = CubicSpline(_NODES, np.eye(len(_NODES)))(_CELLS)


@dataclass(frozen=True, eq=False)
class Candidate:
    """Unconstrained parameters, the model's values, and log(prior / proposal) of the former."""

    parameters: np.ndarray
    values: Values
    log_ratio: float


def leaps_for(jumps: Jumps | None, space: Space) -> "Leaps | None":
    """Leaps need jumps, few parameters, and no latent effect beside the levels and the noise."""
    if jumps is None or len(set(space.latent_names) - {NOISE}) > 1:
        return None
    is_small = len(jumps.term.axes[0]) <= _MOST_AREAS
    if is_small and np.count_nonzero(~space.is_latent) <= _MOST_PARAMETERS:
        return Leaps(jumps.model, space, jumps.term)
    return None


class Leaps:
    def __init__(self, model: BoundModel, space: Space, term: BoundTerm) -> None:
        self.model, self.space, self.term = model, space, term

    def __call__(
        self,
        point: np.ndarray,
        present: Candidate,
        others: list[Candidate],
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, Values]:
        """Try each of `others` in turn. Returns the point and the model's values there."""
        chosen, (_, weight) = present, self._weighed(present, None)
        for candidate in others:
            proposed, proposed_weight = self._weighed(candidate, rng)
            if proposed_weight - weight > -rng.standard_exponential():
                chosen, weight = proposed, proposed_weight
        return point if chosen is present else self._point_at(chosen, rng), chosen.values

    def _weighed(
        self, candidate: Candidate, rng: np.random.Generator | None
    ) -> tuple[Candidate, float]:
        """With `rng`, new levels are drawn. The weight is log(posterior / proposal), or NaN."""
        values, prior = candidate.values, self.term.gaussian_levels(candidate.values)
        try:
            with np.errstate(all="ignore"):
                precision = (prior.basis / prior.sd**2) @ prior.basis.T
                variances = np.square(prior.basis) @ prior.sd**2
                centres, table = self._table(values, variances)
                if not np.isfinite(table).all():
                    return candidate, np.nan
                proposal = LevelProposal(centres, table, precision)
                levels = proposal.draw(rng) if rng else values[self.term.name]
                weight = candidate.log_ratio - proposal.log_density(levels)
                weight -= 0.5 * levels @ precision @ levels + np.log(prior.sd).sum()
                weight += hmm.log_likelihood(*self._batch(values, levels[None]).chain()).sum()
        except np.linalg.LinAlgError:  # an sd so extreme that the chain neither enters nor leaves
            return candidate, np.nan
        finished = values | {self.term.name: levels}
        weight = weight if np.isfinite(weight) else np.nan
        return Candidate(candidate.parameters, finished, candidate.log_ratio), weight

    def _batch(self, values: Values, levels: np.ndarray) -> Batch:
        draws = {name: value[None] for name, value in values.items()}
        del draws[self.term.name]  # the first entry gives the number of draws
        return Batch(self.model, {self.term.name: levels} | draws)

    def _table(self, values: Values, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Levels for each area, and nearly their log likelihoods: both (area, cell)."""
        middle, reach = self._windows(values, variances)
        initial, transition, by_cell = self._batch(values, middle + np.outer(_KNOTS, reach)).chain()
        by_node = hmm.log_likelihood(initial, transition, np.tensordot(_TO_NODES, by_cell, 1))
        return middle[:, None] + np.outer(reach, _CELLS), (_TO_CELLS @ by_node).T

    def _windows(self, values: Values, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The middle and the half width of the range that holds each area's level."""
        context, n_areas = self.model.context, len(variances)
        predictor = self._batch(values, np.zeros((1, n_areas))).predictor.take(self.model.used)
        area, weights = context.design.level(self.term.axes), context.precision
        if predictor.sd is not None:
            weights = weights * np.square(posterior_width(predictor.sd[0, :, 0], weights))
        residuals = context.location - predictor.offset - predictor.mean[0].T
        precision = np.bincount(area, weights, n_areas) + 1 / variances
        by_state = (
            np.array([np.bincount(area, weights * r, n_areas) for r in residuals]) / precision
        )
        low, high = by_state.min(axis=0), by_state.max(axis=0)
        return (low + high) / 2, 0.6 * (high - low) + _MARGIN * precision**-0.5

    def _point_at(self, candidate: Candidate, rng: np.random.Generator) -> np.ndarray:
        space, levels = self.space, candidate.values[self.term.name]
        point, prior = np.empty(len(space.centre)), self.term.gaussian_levels(candidate.values)
        point[~space.is_latent] = candidate.parameters
        point[space.where[prior.parameter]] = levels @ prior.basis / prior.per_unit
        if NOISE in space.where:
            point[space.where[NOISE]] = self._noise(
                self._batch(candidate.values, levels[None]), rng
            )
        return point

    def _noise(self, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        """Each row's standardised noise, by way of its state and its eta."""
        used, panel, context = self.model.used, self.model.panel, self.model.context
        predictor = batch.predictor.in_state(batch.draw_states(rng)).take(used)
        assert predictor.sd is not None
        eta = predictor.draw_eta_given(panel.lower[used], panel.upper[used], rng)[0, :, 0]
        mean, sd = predictor.mean[0, :, 0], predictor.sd[0, :, 0]
        pull = posterior_pull(sd, context.precision) * (context.location - predictor.offset - mean)
        return ((eta - mean) / sd - pull) / posterior_width(sd, context.precision)
