"""Drawing all areas' levels at once from nearly their posterior, with a known density.

The levels have a joint normal prior, and each its own likelihood, which may have several peaks.
Areas are drawn in turn from their own likelihood. Those still to come enter through normal
stand-ins, which expectation propagation fits.
"""

import numpy as np
from scipy.special import softmax

_PASSES = 2


class LevelProposal:
    """`log_likelihood` is (area, cell), at the evenly spaced `centres` of each area's cells."""

    def __init__(
        self, centres: np.ndarray, log_likelihood: np.ndarray, prior_precision: np.ndarray
    ) -> None:
        self.centres, self.widths = centres, centres[:, 1] - centres[:, 0]
        squares = 0.5 * np.square(centres)
        site_precision, site_pull = np.zeros((2, len(centres)))
        for _ in range(_PASSES):
            covariance = np.linalg.inv(prior_precision + np.diag(site_precision))
            precision = 1 / covariance.diagonal() - site_precision
            pull = covariance @ site_pull / covariance.diagonal() - site_pull
            tilted = softmax(
                log_likelihood + pull[:, None] * centres - precision[:, None] * squares, axis=1
            )
            mean = np.vecdot(tilted, centres)
            variance = np.vecdot(tilted, np.square(centres - mean[:, None])) + self.widths**2 / 12
            site_precision = np.maximum(1 / variance - precision, 0)
            site_pull = mean * (precision + site_precision) - pull
        # Areas are drawn from the last to the first. Row i of `_upper` ties i to those after it.
        joint = prior_precision + np.diag(site_precision)
        lower = np.linalg.cholesky(joint)
        self._upper = lower.T * lower.diagonal()[:, None]
        self._mean = np.linalg.solve(joint, site_pull)
        own = self._upper.diagonal()
        self._scores = log_likelihood + (own * self._mean - site_pull)[:, None] * centres
        self._scores -= (own - site_precision)[:, None] * squares

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        scores = self._scores + rng.gumbel(size=self._scores.shape)
        options = self.centres + (self.widths * rng.uniform(-0.5, 0.5, len(scores)))[:, None]
        deviations = np.zeros(len(scores))
        for area in reversed(range(len(scores))):
            cell = np.argmax(scores[area] - (self._upper[area] @ deviations) * self.centres[area])
            deviations[area] = options[area, cell] - self._mean[area]
        return self._mean + deviations

    def log_density(self, levels: np.ndarray) -> float:
        cells = np.rint((levels - self.centres[:, 0]) / self.widths).astype(np.intp)
        if cells.min() < 0 or cells.max() >= self.centres.shape[1]:
            return -np.inf
        ties = np.triu(self._upper, 1) @ (levels - self._mean)
        scores = self._scores - ties[:, None] * self.centres
        scores -= scores.max(axis=1, keepdims=True)
        totals = np.exp(scores).sum(axis=1) * self.widths
        return float((scores[np.arange(len(cells)), cells] - np.log(totals)).sum())
