"""A mixture of Student t distributions, fitted to draws and used to propose new ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp, softmax

_DEGREES = 10
_DRAWS_A_COMPONENT = 12  # for each dimension
_MOST_COMPONENTS = 6
_STEPS = 40
_EVEN_SHARE = 0.25  # so that a mode which the draws underrate is still proposed


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    roots: np.ndarray  # lower triangular, of each component's scale matrix

    @classmethod
    def fitted(cls, points: np.ndarray, rng: np.random.Generator) -> Self:
        """By expectation-maximisation, each covariance shrunk towards the components' average."""
        n_points, size = points.shape
        count = int(np.clip(n_points // (_DRAWS_A_COMPONENT * size), 1, _MOST_COMPONENTS))
        shares = np.eye(count)[_nearest_seeds(points, count, rng)]
        floor = 1e-4 * np.diag(points.var(axis=0) + 1e-12)
        for _ in range(_STEPS):
            masses = shares.sum(axis=0) + 1e-9
            means = shares.T @ points / masses[:, None]
            gaps = points - means[:, None]
            scatter = (gaps * shares.T[..., None]).mT @ gaps
            shrunk = scatter + size * scatter.sum(axis=0) / n_points
            roots = np.linalg.cholesky(shrunk / (masses + size)[:, None, None] + floor)
            found = cls(masses / masses.sum(), means, roots)
            shares = softmax(found._by_component(points), axis=1)
        return cls((1 - _EVEN_SHARE) * found.weights + _EVEN_SHARE / count, means, roots)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        steps = self.roots[chosen] @ rng.standard_normal((n, self.means.shape[1], 1))
        widths = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (n, 1)))
        return self.means[chosen] + widths * steps[..., 0]

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        return logsumexp(self._by_component(points), axis=1)

    def _by_component(self, points: np.ndarray) -> np.ndarray:
        standard = np.linalg.solve(self.roots, (points - self.means[:, None]).mT)
        distances = np.square(standard).sum(axis=1).T
        log_sizes = np.log(self.roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        power = (_DEGREES + self.means.shape[1]) / 2
        return np.log(self.weights) - log_sizes - power * np.log1p(distances / _DEGREES)


def _nearest_seeds(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's nearest among `count` of them, which are picked to lie far apart."""
    scaled = points / (points.std(axis=0) + 1e-12)
    distances = [np.square(scaled - rng.choice(scaled)).sum(axis=1)]
    for _ in range(count - 1):
        nearest = np.min(distances, axis=0) + 1e-12
        seed = rng.choice(scaled, p=nearest / nearest.sum())
        distances.append(np.square(scaled - seed).sum(axis=1))
    return np.argmin(distances, axis=0)
