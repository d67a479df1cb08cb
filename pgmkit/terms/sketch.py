"""A quick estimate of a spatial field from the data alone, for the sampler to centre on."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from pgmkit.graph import Graph
from pgmkit.rows.design import Context
from pgmkit.terms.base import BoundTerm
from pgmkit.terms.structures import Intrinsic

_LEAST_SHARE = 0.02  # of the variance, for either part of the effect


class Guess(NamedTuple):
    """What the data say of each area, and how precisely given the unstructured part."""

    residual: np.ndarray
    diluted: np.ndarray
    variance: float  # of the spatial part

    @classmethod
    def of(cls, term: BoundTerm, field: Intrinsic, context: Context) -> Self:
        information, scaled = term.information, Intrinsic(field.graph)
        residual = _residuals_by_level(context, term.level, information) * (not term.term.slope)
        spatial, own = _variances(scaled, residual, information, term.unit)
        return cls(residual, information / (1 + information * own), spatial)

    def sketch(self, graph: Graph) -> np.ndarray:
        """The spatial part's mean."""
        if not self.variance:
            return np.zeros(graph.n_nodes)
        field, weights = Intrinsic(graph), self.variance * self.diluted
        # The ridge keeps a component without data solvable.
        system = field.precision + sparse.diags_array(weights + 1e-6)
        smoothed = spsolve(sparse.csc_array(system), weights * self.residual)
        return field.centred(smoothed[:, None])[:, 0]


def _residuals_by_level(context: Context, level: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Each level's mean residual from a regression of the rows' rough locations."""
    design, weights = context.design, np.sqrt(_tempered(context.precision, context.unit.max()))
    X, own = np.c_[np.ones(len(design)), design.covariates], context.location - design.offset
    X /= np.maximum(np.abs(X).max(axis=0), 1e-300)
    residual = own - X @ np.linalg.lstsq(X * weights[:, None], own * weights)[0]
    totals = np.bincount(level, context.precision * residual, len(information))
    return np.divide(totals, information, out=np.zeros(len(totals)), where=information > 0)


def _variances(
    field: Intrinsic, residual: np.ndarray, information: np.ndarray, unit: float
) -> tuple[float, float]:
    """Of the spatial and the unstructured part of `residual`, by moments."""
    graph, weights = field.graph, np.square(_tempered(information, unit))
    noise = np.divide(1, information, out=np.zeros(len(weights)), where=information > 0)
    a, b = graph.edges.T
    pairs = np.minimum(weights[a], weights[b])
    total = np.average(np.square(residual) - noise, weights=weights) if pairs.any() else 0
    if total <= 0:
        return 0.0, 0.0
    gaps = np.square(residual[a] - residual[b]) - noise[a] - noise[b]
    # Half the mean squared difference across a border, in the scaled ICAR.
    roughness = np.mean(np.square(field.node_scale)) * graph.n_nodes / (2 * graph.n_edges)
    share = (1 - np.average(gaps, weights=pairs) / (2 * total)) / max(1 - roughness, 0.3)
    share = np.clip(share, _LEAST_SHARE, 1 - _LEAST_SHARE)
    return share * total, (1 - share) * total


def _tempered(precision: np.ndarray, unit: float) -> np.ndarray:
    """Weights under which no large area outweighs all the others."""
    return precision * unit**2 / (1 + 0.1 * precision * unit**2)
