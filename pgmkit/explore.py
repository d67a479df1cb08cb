"""A first look at counts on a map: standardised ratios, residuals and Moran's I."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, listing
from pgmkit.graph import Graph
from pgmkit.io import columns as col
from pgmkit.io.columns import Names
from pgmkit.io.counts import Interval, format_outcome, parse_counts


def smr(
    table: pd.DataFrame,
    count: str,
    expected: str = "expected",
    *,
    by: Names = None,
    level: float = 0.95,
    suppressed: Interval | None = None,
) -> pd.DataFrame:
    """Observed over expected counts for each value of `by`, or overall.

    The columns are `observed`, `expected`, `smr`, its exact Poisson interval `lower` to `upper`,
    and the Pearson `residual`. Rows with an empty count are left out of both sums. Where a sum
    holds a suppressed cell, `smr` is empty and the interval covers every count it could be.
    `expected` may be a model's fitted counts.
    """
    from scipy.special import gammaincinv

    if not 0 < level < 1:
        raise DataError(f"level={level} must be between 0 and 1, such as 0.95.")
    count, by = col.column_of(table, count), col.columns_of(table, by)
    lower, upper = parse_counts(table[count], count, suppressed)
    exposure = col.numbers_of(table, col.column_of(table, expected))
    if (bad := (exposure == 0) & (lower > 0)).any():
        raise DataError(f"Rows {listing(table.index[bad])} have a count, but {expected!r} is 0.")
    groups, seen = col.group_codes(table, by), ~np.isnan(lower)
    least, most, mean = (
        np.bincount(groups, np.where(seen, v, 0)) for v in (lower, upper, exposure)
    )
    unseen = np.bincount(groups, seen) == 0
    least[unseen] = most[unseen] = np.nan
    scale, tail = np.where(mean > 0, mean, np.nan), (1 - level) / 2
    exact = np.where(least == most, least, np.nan)
    ratios = pd.DataFrame(
        {
            "observed": format_outcome(least, most),
            "expected": mean,
            "smr": exact / scale,
            "lower": np.where(least == 0, 0, gammaincinv(least, tail)) / scale,
            "upper": gammaincinv(most + 1, 1 - tail) / scale,
            "residual": (exact - mean) / np.sqrt(scale),
        }
    )
    return ratios.set_axis(table.iloc[col.first_rows(groups)].set_index(by).index) if by else ratios


@dataclass(frozen=True)
class Moran:
    """Moran's I, its mean without spatial pattern, and a one-sided p-value for clustering."""

    statistic: float
    expected: float
    p_value: float
    n_areas: int
    left_out: tuple[object, ...]

    def __str__(self) -> str:
        rest = f" Left out (no value or no neighbour): {listing(self.left_out)}."
        return (
            f"Moran's I is {self.statistic:.3f} over {self.n_areas:,} areas, against "
            f"{self.expected:.3f} by chance (p = {self.p_value:.3g} for clustering)."
            + (rest if self.left_out else "")
        )


def morans_i(values: pd.Series, graph: Graph, *, permutations: int = 999, seed: int = 1) -> Moran:
    """How alike neighbours' values are, with row-standardised weights and a permutation test.

    `values` is indexed by area, like a column of `smr(..., by="fips")`. Areas without a value,
    or without a neighbour that has one, are left out.
    """
    if not isinstance(values, pd.Series) or not pd.api.types.is_numeric_dtype(values):
        raise DataError("Moran's I needs a Series of numbers that is indexed by the areas' ids.")
    if permutations < 1:
        raise DataError(f"permutations={permutations} must be 1 or more.")
    positions = graph.locate(values.index, str(values.index.name or "index"))
    if (repeated := pd.Index(positions).duplicated()).any():
        raise DataError(
            f"Give one value an area: {listing(values.index[repeated].unique())} repeat."
        )
    if (infinite := values.isin([np.inf, -np.inf])).any():
        raise DataError(f"The values of {listing(values.index[infinite])} are infinite.")
    x = np.full(graph.n_nodes, np.nan)
    x[positions] = values.to_numpy(dtype=float, na_value=np.nan)
    kept = ~np.isnan(x) & (graph.adjacency @ ~np.isnan(x) > 0)
    if kept.sum() < 3 or np.ptp(x[kept]) == 0:
        raise DataError("Moran's I needs at least three neighbouring areas whose values differ.")
    adjacency = graph.adjacency[kept][:, kept]
    degree, z = adjacency.sum(axis=1), x[kept] - x[kept].mean()

    def statistic(z: np.ndarray) -> float:
        return float((z / degree) @ (adjacency @ z) / (z @ z))

    rng, observed = np.random.default_rng(seed), statistic(z)
    as_high = sum(statistic(rng.permutation(z)) >= observed - 1e-12 for _ in range(permutations))
    p_value = (as_high + 1) / (permutations + 1)
    return Moran(observed, -1 / (len(z) - 1), p_value, len(z), tuple(graph.nodes[~kept]))
