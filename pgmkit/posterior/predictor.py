"""What some draws say of some rows, before those rows' outcomes are seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pgmkit.assemble import BoundModel
from pgmkit.posterior import noise
from pgmkit.rows.design import Design
from pgmkit.variables import Draws


@dataclass(frozen=True, eq=False)
class Predictor:
    """Each row's eta is Normal(mean, sd) in each state. Arrays broadcast to (draw, row, state)."""

    model: BoundModel
    offset: np.ndarray  # (row,), and not part of `mean`
    mean: np.ndarray
    sd: np.ndarray | None
    extras: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls, model: BoundModel, draws: Draws, design: Design, rng: np.random.Generator
    ) -> "Predictor":
        mean, sd = model.predictor(draws, design, rng), model.noise_sd(draws, design, rng)
        return cls(model, design.offset, mean, sd, model.observations.extras(draws, design))

    def take(self, rows: np.ndarray) -> "Predictor":
        def theirs(array: np.ndarray) -> np.ndarray:
            return array[:, rows] if array.shape[1] == len(self.offset) else array

        sd = None if self.sd is None else theirs(self.sd)
        extras = {name: theirs(array) for name, array in self.extras.items()}
        return Predictor(self.model, self.offset[rows], theirs(self.mean), sd, extras)

    def in_state(self, state: np.ndarray) -> "Predictor":
        """With only the given state (draw, row) left."""

        def chosen(array: np.ndarray) -> np.ndarray:
            return np.take_along_axis(array, state[..., None], 2) if array.shape[2] > 1 else array

        extras = {name: chosen(array) for name, array in self.extras.items()}
        return Predictor(self.model, self.offset, chosen(self.mean), self.sd, extras)

    def log_prob(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """(draw, row, state), with the noise integrated out. A row that says nothing gets 0."""
        rows = self._informative(lower)
        seen, lower, upper = self.take(rows), lower[rows], upper[rows]
        total = np.zeros(self.mean.shape)
        if seen.sd is None:
            eta = seen.mean + seen.offset[:, None]
            total[:, rows] = self.model.observations.log_prob(lower, upper, eta, seen.extras)
        else:
            total[:, rows] = noise.log_marginal(self.model.family, seen._noisy(lower, upper))
        return total

    def draw_eta(self, rng: np.random.Generator) -> np.ndarray:
        """With new noise."""
        if self.sd is None:
            return self.mean
        return self.mean + self.sd * rng.standard_normal(self.mean.shape)

    def draw_eta_given(
        self, lower: np.ndarray, upper: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """With the noise drawn given the rows' outcomes."""
        eta = self.draw_eta(rng)
        if self.sd is not None:
            seen = self.take(rows := self._informative(lower))
            drawn = noise.draw_eta(self.model.family, seen._noisy(lower[rows], upper[rows]), rng)
            eta[:, rows] = drawn - seen.offset[:, None]
        return eta

    def outcome_mean(self, eta: np.ndarray) -> np.ndarray:
        return self.model.family.mean(eta + self.offset[:, None], self.extras)

    def draw_outcome(self, rng: np.random.Generator) -> np.ndarray:
        eta = self.draw_eta(rng) + self.offset[:, None]
        return self.model.family.sample(eta, self.extras, rng)

    def _informative(self, lower: np.ndarray) -> np.ndarray:
        has_trials = self.extras["trials"][0, :, 0] > 0
        return np.flatnonzero(~np.isnan(lower) & np.isfinite(self.offset) & has_trials)

    def _noisy(self, lower: np.ndarray, upper: np.ndarray) -> noise.Noisy:
        assert self.sd is not None
        mean = self.mean + self.offset[:, None]
        return noise.Noisy(lower[:, None], upper[:, None], mean, self.sd, self.extras)
