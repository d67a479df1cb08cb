"""A row's own normal noise: integrated out of its likelihood, or drawn given its outcome.

A likelihood is split into pieces that are each log-concave in eta: the counts of an interval, a
structural zero and a Poisson one, or the normals that make up a Student t. Each piece is integrated
around its own peak, so a count in the thousands is as accurate as a zero.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import gammaln

from pgmkit.families import FAMILIES, Family

_BLOCK = 4096  # values at a time, which keeps the nodes in the processor's cache
_NODES = ((0.15, 5), (0.35, 7), (0.6, 11), (1.0, 21), (1.5, 41), (np.inf, 81))  # by a peak's width
_SCALE_NODES = 64
_MAX_STEPS = 500
_HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Noisy:
    """Outcomes between `lower` and `upper`, whose eta, log exposure included, is Normal(mean, sd).

    The arrays broadcast together.
    """

    lower: np.ndarray
    upper: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    extras: Mapping[str, np.ndarray]

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [self.lower, self.upper, self.mean, self.sd, *self.extras.values()]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(array.shape for array in self._arrays))

    def _holding(self, arrays: list[np.ndarray]) -> "Noisy":
        lower, upper, mean, sd, *extras = arrays
        return Noisy(lower, upper, mean, sd, dict(zip(self.extras, extras, strict=True)))

    def take(self, at: np.ndarray | slice) -> "Noisy":
        return self._holding([array[at] for array in self._arrays])

    def blocks(self) -> Iterator["Noisy"]:
        """The values in order, as short flat arrays."""
        flat = self._holding([array.ravel() for array in np.broadcast_arrays(*self._arrays)])
        flat = replace(flat, sd=np.maximum(flat.sd, 1e-8))
        for start in range(0, len(flat.mean), _BLOCK):
            yield flat.take(slice(start, start + _BLOCK))


def log_marginal(family: Family, rows: Noisy) -> np.ndarray:
    """log P(lower <= y <= upper), with eta integrated out."""
    found = [np.empty(0)]
    for block in rows.blocks():
        pieces = _pieces(family, block)
        found.append(total := next(pieces)[1].log_mass())
        for at, piece in pieces:
            total[at] = np.logaddexp(total[at], piece.log_mass())
    return np.concatenate(found).reshape(rows.shape)


def draw_eta(family: Family, rows: Noisy, rng: np.random.Generator) -> np.ndarray:
    """A draw of eta given the outcome: a piece by its mass, and then a value from that piece."""
    found = [np.empty(0)]
    for block in rows.blocks():
        (_, first), *others = _pieces(family, block)
        found.append(eta := first.draw(rng))
        total = first.log_mass() if others else np.empty(0)
        for at, piece in others:
            mass = piece.log_mass()
            total[at] = np.logaddexp(total[at], mass)
            replaces = mass > total[at] - rng.standard_exponential(len(at))
            eta[at] = np.where(replaces, piece.draw(rng), eta[at])
    return np.concatenate(found).reshape(rows.shape)


@dataclass(frozen=True, eq=False)
class _Concave:
    """The value `rows.lower` of a family whose kernel is concave in eta."""

    family: Family
    rows: Noisy
    log_weight: np.ndarray | float = 0.0

    def _height(self, eta: np.ndarray) -> np.ndarray:
        rows = self.rows
        with np.errstate(over="ignore"):
            height = self.family.kernel(rows.lower, eta, rows.extras)
        return height - np.square(eta - rows.mean) * (0.5 * self._precision)

    @cached_property
    def _precision(self) -> np.ndarray:
        return 1 / np.square(self.rows.sd)

    def _derivatives(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope, bend = self.family.derivatives(self.rows.lower, eta, self.rows.extras)
        return slope - (eta - self.rows.mean) * self._precision, bend + self._precision

    @cached_property
    def _peak(self) -> tuple[np.ndarray, np.ndarray]:
        """Its place and width. Newton's steps cannot cycle if they are at most 1 long."""
        eta = self.rows.mean.clip(-100, 100)
        for _ in range(_MAX_STEPS):
            slope, bend = self._derivatives(eta)
            step = slope / bend
            eta += step.clip(-1, 1)
            if (slope * step).max() < 1e-3:
                break
        return eta, 1 / np.sqrt(bend)

    def log_mass(self) -> np.ndarray:
        """By adaptive Gauss-Hermite quadrature. Wide peaks are skewed, and get more nodes."""
        (peak, width), rows = self._peak, self.rows
        nodes, weights = _hermite(next(n for widest, n in _NODES if width.max() <= widest))
        heights = self._height(peak + nodes[:, None] * width)
        top = heights[len(nodes) // 2].copy()
        heights -= top
        area = weights @ np.exp(heights, out=heights) * width / rows.sd
        constant = self.family.constant(rows.lower, rows.extras["trials"])
        return top + np.log(area) + constant + self.log_weight

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Exact, by rejection under the tangents on each side of the peak."""
        peak, width = self._peak
        sides = np.array([peak - width, peak + width])
        (left, right), (rise, fall) = self._height(sides), self._derivatives(sides)[0]
        apex = peak + (right - left - (rise + fall) * width) / (rise - fall)
        top = left + rise * (apex - sides[0])
        eta, todo = np.empty(len(peak)), np.arange(len(peak))
        while len(todo):
            up, down = rise[todo], fall[todo]
            slope = np.where(rng.random(len(todo)) * (up - down) < up, down, up)
            drop, slack = rng.standard_exponential((2, len(todo)))
            eta[todo] = apex[todo] - drop / slope
            height = _Concave(self.family, self.rows.take(todo))._height(eta[todo])
            todo = todo[height < top[todo] - drop - slack]
        return eta


@dataclass(frozen=True, eq=False)
class _Normal:
    rows: Noisy
    variance: np.ndarray  # of the outcome given eta
    log_weight: np.ndarray | float = 0.0

    def log_mass(self) -> np.ndarray:
        rows = self.rows
        total = self.variance + np.square(rows.sd)
        exponent = np.square(rows.lower - rows.mean) / total + np.log(total)
        return self.log_weight - 0.5 * exponent - _HALF_LOG_TWO_PI

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        rows = self.rows
        share = 1 / (1 + self.variance / np.square(rows.sd))
        centre = rows.mean + share * (rows.lower - rows.mean)
        return rng.normal(centre, np.sqrt(share * self.variance))


@dataclass(frozen=True, eq=False)
class _Flat:
    """A probability that does not depend on eta."""

    rows: Noisy
    log_weight: np.ndarray

    def log_mass(self) -> np.ndarray:
        return self.log_weight

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.rows.mean, self.rows.sd)


_Pieces = Iterator[tuple[np.ndarray, _Concave | _Normal | _Flat]]


def _pieces(family: Family, rows: Noisy) -> _Pieces:
    """Each piece, and the rows that have it. All have the first."""
    if family.name == "gaussian":
        yield np.arange(len(rows.mean)), _Normal(rows, np.square(rows.extras["sigma"]))
    elif family.name == "student_t":
        yield from _normal_scales(rows)
    elif family.name == "zero_inflated_poisson":
        with np.errstate(divide="ignore"):
            zero, counted = np.log(rows.extras["zero_prob"]), np.log1p(-rows.extras["zero_prob"])
        yield from _values(FAMILIES["poisson"], rows, counted)
        at = np.flatnonzero(rows.lower == 0)
        yield at, _Flat(rows.take(at), zero[at])
    else:
        yield from _values(family, rows, np.zeros(len(rows.mean)))


def _values(family: Family, rows: Noisy, log_weight: np.ndarray) -> _Pieces:
    yield np.arange(len(rows.mean)), _Concave(family, rows, log_weight)
    widths = rows.upper - rows.lower
    for step in range(1, int(widths.max()) + 1):
        wide = rows.take(at := np.flatnonzero(widths >= step))
        yield at, _Concave(family, replace(wide, lower=wide.lower + step), log_weight[at])


def _normal_scales(rows: Noisy) -> _Pieces:
    """A Student t is a normal with a gamma precision, here on an even grid of its logarithm."""
    nu, variance = rows.extras["nu"], np.square(rows.extras["sigma"])
    distance = (np.square(rows.lower - rows.mean) + np.square(rows.sd)) / variance
    lowest = -np.log1p(distance / nu) - 24 / (nu + 1) - 7 / np.sqrt(nu)
    grid, step = np.linspace(
        lowest, np.log1p(30 / nu + 7 / np.sqrt(nu)), _SCALE_NODES, retstep=True
    )
    constant, everywhere = nu / 2 * np.log(nu / 2) - gammaln(nu / 2), np.arange(len(nu))
    for log_precision in grid:
        precision = np.exp(log_precision)
        log_weight = constant + np.log(step) + nu / 2 * (log_precision - precision)
        yield everywhere, _Normal(rows, variance / precision, log_weight)


@cache
def _hermite(n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the integral of f(z) / sqrt(2 pi), where f is nearly a normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    return nodes, weights * np.exp(np.square(nodes) / 2 - _HALF_LOG_TWO_PI)
