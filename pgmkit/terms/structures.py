"""The Gaussian structures behind the terms, as NumPy: square roots, spectra and draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pgmkit.graph import Graph


def incidence(graph: Graph) -> sparse.csr_array:
    """D with D'D the Laplacian, plus 1 on each island's diagonal, which gives it unit variance."""
    edges, islands = np.arange(graph.n_edges), np.flatnonzero(graph.degree == 0)
    rows = np.r_[edges, edges, graph.n_edges + np.arange(len(islands))]
    values = np.r_[np.ones(len(edges)), -np.ones(len(edges)), np.ones(len(islands))]
    shape = (len(edges) + len(islands), graph.n_nodes)
    return sparse.csr_array((values, (rows, np.r_[*graph.edges.T, islands])), shape=shape)


@dataclass(frozen=True, eq=False)
class Intrinsic:
    """The unit ICAR: it sums to zero on each component, and an island is standard normal.

    Scaled, the geometric mean of each component's marginal variances is 1.
    """

    graph: Graph
    scaled: bool = True

    @cached_property
    def node_scale(self) -> np.ndarray:
        if not self.scaled:
            return np.ones(self.graph.n_nodes)
        return 1 / np.sqrt(self.graph.scaling_factors[self.graph.component])

    @cached_property
    def component_sizes(self) -> np.ndarray:
        return np.bincount(self.graph.component)

    @property
    def n_constraints(self) -> int:
        return int((self.component_sizes > 1).sum())

    @cached_property
    def precision(self) -> sparse.csc_array:
        differences = incidence(self.graph) @ sparse.diags_array(1 / self.node_scale)
        return sparse.csc_array(differences.T @ differences)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The covariance's eigenvalues, the constraints' zeros first, and its eigenvectors."""
        precisions, vectors = np.linalg.eigh(self.precision.toarray())
        precisions[: self.n_constraints] = np.inf
        return 1 / precisions, vectors

    @property
    def root(self) -> np.ndarray:
        """R with R R' the covariance."""
        variances, vectors = self.spectrum
        return (vectors * np.sqrt(variances))[:, self.n_constraints :]

    def centred(self, fields: np.ndarray) -> np.ndarray:
        """(area, n) fields, less each component's mean. Islands stay as they are."""
        totals = np.zeros((len(self.component_sizes), fields.shape[1]))
        np.add.at(totals, self.graph.component, fields)
        sizes = self.component_sizes[:, None]
        return fields - (totals * (sizes > 1) / sizes)[self.graph.component]

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """(area, n) independent fields, by a sparse solve with one node of each component held."""
        differences = incidence(self.graph)
        held = np.zeros(self.graph.n_nodes)
        held[np.unique(self.graph.component, return_index=True)[1]] = self.component_sizes > 1
        solver = splu(sparse.csc_array(differences.T @ differences + sparse.diags_array(held)))
        fields = solver.solve(differences.T @ rng.standard_normal((differences.shape[0], n)))
        return self.node_scale[:, None] * self.centred(fields)


@dataclass(frozen=True, eq=False)
class Proper:
    """The precision (1 - rho) diag(base) + rho Laplacian, with unit variance for islands."""

    graph: Graph
    base: np.ndarray

    @cached_property
    def normalised(self) -> np.ndarray:
        differences = incidence(self.graph) @ sparse.diags_array(self.base**-0.5)
        return (differences.T @ differences).toarray()

    def draw(self, rho: float, n: int, rng: np.random.Generator) -> np.ndarray:
        """(area, n) independent fields."""
        own = sparse.diags_array(np.sqrt((1 - rho) * self.base))
        stacked = sparse.vstack([np.sqrt(rho) * incidence(self.graph), own])
        solver = splu(sparse.csc_array(stacked.T @ stacked))
        return solver.solve(stacked.T @ rng.standard_normal((stacked.shape[0], n)))


def walk_root(n_periods: int, order: int) -> np.ndarray:
    """R such that R @ steps is a random walk with no mean and, for order 2, no linear trend."""
    walk = np.eye(n_periods)[:, order:]
    for _ in range(order):
        walk = walk.cumsum(axis=0)
    trends = np.linalg.qr(np.vander(np.linspace(-1, 1, n_periods), order))[0]
    return walk - trends @ (trends.T @ walk)


def walked_on(effect: np.ndarray, steps: np.ndarray, order: int) -> np.ndarray:
    """A walk along the last axis, continued by `steps`."""
    if order == 2:
        steps = np.diff(effect[..., -2:]) + steps.cumsum(axis=-1)
    return np.concatenate([effect, effect[..., -1:] + steps.cumsum(axis=-1)], axis=-1)


def typical_size(root: np.ndarray) -> float:
    """The root-mean-square marginal sd of `root @ z`."""
    return float(np.sqrt(np.square(root).sum(axis=1).mean()))


def diagonalised(root: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Another root of the same covariance, in which the data's precision is diagonal too."""
    precisions, rotation = np.linalg.eigh(root.T @ (information[:, None] * root))
    return root @ rotation, np.maximum(precisions, 0)


def margins(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two vectors whose outer product has the row and column sums of (area, period) precisions."""
    return information.sum(axis=1), information.sum(axis=0) / (information.sum() or 1.0)
