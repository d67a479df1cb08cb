"""Rank-normalised split R-hat and effective sample sizes, for thousands of variables at once.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and the values
equal ArviZ's, which takes one variable at a time and is too slow for a stopping rule.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

_CHUNK_VALUES = 1 << 16  # keeps the working arrays in the processor's cache
_FEWEST_DRAWS = 4
_TAILS = (0.05, 0.95)


class Mixing(NamedTuple):
    """One value for each variable."""

    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def mixing(draws: np.ndarray) -> Mixing:
    """R-hat, bulk ESS and tail ESS of `draws[chain, draw, variable]`.

    All three are NaN for a variable that is constant or not finite, and with fewer than 4 draws.
    R-hat is also NaN for one chain.
    """
    chains, length, variables = draws.shape
    results = np.full((3, variables), np.nan)
    if chains and length >= _FEWEST_DRAWS:
        scores = _score_table(chains * 2 * (length // 2))
        width = max(1, _CHUNK_VALUES // (chains * length))
        for start in range(0, variables, width):
            chunk = np.ascontiguousarray(
                draws[..., start : start + width].transpose(2, 0, 1), float
            )
            spread = chunk.max((1, 2)) > chunk.min((1, 2))
            usable = np.flatnonzero(spread & np.isfinite(chunk).all((1, 2)))
            if len(usable):
                with np.errstate(divide="ignore", invalid="ignore"):
                    results[:, start + usable] = _diagnose(chunk[usable], scores)
    if chains < 2:
        results[0] = np.nan
    return Mixing(*results)


def _diagnose(draws: np.ndarray, scores: np.ndarray) -> Mixing:
    """From here on, arrays are [variable, chain, draw], or flat as [variable, value]."""
    halves = _split(draws)
    order, ascending = _sorted(halves.reshape(len(draws), -1), "quicksort")
    bulk = _normal_scores(order, ascending, scores).reshape(halves.shape)

    # Distances from the median fall and then rise, two runs that a stable sort merges in one pass.
    middle = ascending.shape[1] // 2
    median = ascending[:, middle - 1 : middle + 1].mean(1, keepdims=True)
    refolded, distances = _sorted(np.abs(ascending - median), "stable")
    folded = _normal_scores(order.take(refolded), distances, scores).reshape(halves.shape)

    if halves.size < draws.size:  # quantiles count the middle draw that splitting leaves out
        ascending = np.sort(draws.reshape(len(draws), -1))
    tails = [_ess(halves <= _quantile(ascending, tail)[:, None, None]) for tail in _TAILS]
    return Mixing(np.fmax(_rhat(bulk), _rhat(folded)), _ess(bulk), np.minimum(*tails))


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[2] // 2
    whole = np.delete(draws, half, axis=2) if draws.shape[2] % 2 else draws
    return whole.reshape(len(draws), -1, half)


def _sorted(values: np.ndarray, kind: "np._SortKind") -> tuple[np.ndarray, np.ndarray]:
    """Each row's order, as positions in the flattened array, and its values in that order."""
    order = values.argsort(kind=kind)
    order += np.arange(0, values.size, values.shape[1])[:, None]
    return order, values.take(order)


def _score_table(count: int) -> np.ndarray:
    """Normal scores of ranks 1, 1.5, 2, ..., count: tied values share the mean of their ranks."""
    ranks = np.arange(2, 2 * count + 1) / 2
    return special.ndtri((ranks - 3 / 8) / (count + 1 / 4))


def _normal_scores(order: np.ndarray, ascending: np.ndarray, table: np.ndarray) -> np.ndarray:
    count = ascending.shape[1]
    by_rank = np.tile(table[::2], len(ascending))
    repeats = np.zeros(ascending.shape, bool)
    np.equal(ascending[:, 1:], ascending[:, :-1], out=repeats[:, 1:])
    tied = np.flatnonzero(repeats)
    if len(tied):
        starts = np.flatnonzero(np.diff(tied, prepend=-2) > 1)
        lengths = np.diff(starts, append=len(tied))
        first = tied[starts] - 1
        by_rank[first] = table[2 * (first % count) + lengths]
        by_rank[tied] = by_rank[first].repeat(lengths)
    scores = np.empty(ascending.size)
    scores[order.ravel()] = by_rank
    return scores


def _quantile(ascending: np.ndarray, probability: float) -> np.ndarray:
    below, fraction = divmod((ascending.shape[1] - 1) * probability, 1)
    lower, upper = ascending[:, int(below)], ascending[:, int(below) + 1]
    return lower + (upper - lower) * fraction


def _rhat(chains: np.ndarray) -> np.ndarray:
    length = chains.shape[2]
    means = chains.mean(2)
    centred = (chains - means[..., None]).reshape(len(chains), -1)
    within = np.vecdot(centred, centred) / (chains.shape[1] * (length - 1))
    return np.sqrt(means.var(1, ddof=1) / within + (length - 1) / length)


def _ess(chains: np.ndarray) -> np.ndarray:
    _, count, length = chains.shape
    means = chains.mean(2)
    covariance = _autocovariance(chains, means)
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + means.var(1, ddof=1, keepdims=True)
    correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1
    size = count * length
    time = np.maximum(_autocorrelation_time(correlation), 1 / np.log10(size))
    return np.where(total[:, 0] > 0, size / time, size)


def _autocovariance(chains: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The mean over chains, [variable, lag], so that one inverse transform serves them all."""
    variables, count, length = chains.shape
    padded = np.zeros((variables, count, 2 * fft.next_fast_len(length, real=True)))
    np.subtract(chains, means[..., None], out=padded[..., :length])
    parts = fft.rfft(padded, overwrite_x=True).view(float)
    squares = np.einsum("vcf,vcf->vf", parts, parts)
    return fft.irfft(squares[:, ::2] + squares[:, 1::2])[:, :length] / (count * length)


def _autocorrelation_time(correlation: np.ndarray) -> np.ndarray:
    """Geyer's estimate: sum lags in pairs, forced to fall, until a pair is not positive."""
    lags = 2 * max((correlation.shape[1] - 1) // 2, 1)
    even = correlation[:, :lags:2]
    pairs = even + correlation[:, 1:lags:2]
    falling = np.minimum.accumulate(pairs, 1)
    counted = falling > 0
    counted[:, -1] = False
    stop = np.arange(len(pairs)), counted.sum(1)
    last = np.where((even[stop] > 0) | (pairs[stop] >= 0), even[stop], 0)
    return 2 * falling.sum(1, where=counted) - 1 + last
