"""The BYM2 scaling factor, exactly and without a dense inverse."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu


def scaling_factors(laplacian: sparse.csr_array, component: np.ndarray) -> np.ndarray:
    """The geometric mean of the ICAR variances in each component; 1 for an island."""
    variances = icar_variances(laplacian, component)
    return np.exp(np.bincount(component, np.log(variances)) / np.bincount(component))


def icar_variances(laplacian: sparse.csr_array, component: np.ndarray) -> np.ndarray:
    """Each node's variance under a unit ICAR that sums to zero in each component.

    Pinning one node of each component at zero leaves a proper covariance G. Centring it in a
    component of n nodes gives G[i,i] - 2 (G1)[i] / n + 1'G1 / n^2.
    """
    free = np.ones(len(component), dtype=bool)
    free[np.unique(component, return_index=True)[1]] = False
    diagonal, row_sums = np.zeros((2, len(component)))
    if free.any():
        factor = splu(
            sparse.csc_matrix(laplacian[free][:, free], dtype=float),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        diagonal[free] = _inverse_diagonal(factor)[factor.perm_c]
        row_sums[free] = factor.solve(np.ones(free.sum()))
    n = np.bincount(component)[component]
    centred = diagonal - 2 * row_sums / n + np.bincount(component, row_sums)[component] / n**2
    return np.where(n > 1, centred, 1.0)


def _inverse_diagonal(factor: SuperLU) -> np.ndarray:
    """The diagonal of Z = (L D L')^-1, by Takahashi's recursion on blocks of columns.

    A block J, whose columns reach the later rows S, needs only Z[S,S], and that lies within the
    dense piece of Z (the front) already found for the block that holds the first row of S.
    """
    lower, pivots = factor.L, factor.U.diagonal()
    lower.sort_indices()
    starts = _block_starts(lower)
    block_of = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    blocks = [_dense_block(lower, *ends) for ends in pairwise(starts)]
    parents = [block_of[rows[b.shape[1]]] if len(rows) > b.shape[1] else -1 for rows, b in blocks]
    last_child = {parent: k for k, parent in reversed(list(enumerate(parents)))}
    fronts: dict[int, np.ndarray] = {}
    diagonal = np.empty(len(pivots))
    for k in reversed(range(len(blocks))):
        (rows, block), parent = blocks[k], parents[k]
        width = block.shape[1]
        inverse = np.linalg.inv(block[:width]) if width > 1 else block[:1]
        front = np.empty((len(rows), len(rows)))
        front[:width, :width] = (inverse.T / pivots[rows[:width]]) @ inverse
        if parent >= 0:
            # A row is absent from the parent only where its weight underflowed to zero.
            at = np.searchsorted(blocks[parent][0][:-1], rows[width:])
            later = fronts[parent][at[:, None], at]
            weights = block[width:] @ inverse
            cross = later @ -weights
            front[width:, width:], front[width:, :width] = later, cross
            front[:width, width:] = cross.T
            front[:width, :width] -= weights.T @ cross
            if last_child[parent] == k:
                del fronts[parent]
        if k in last_child:
            fronts[k] = front
        diagonal[rows[:width]] = front.diagonal()[:width]
    return diagonal


def _block_starts(lower: sparse.csc_matrix) -> np.ndarray:
    """Where each run of columns with the same later rows begins, and where the last ends."""
    counts, n = np.diff(lower.indptr), lower.shape[0]
    next_row = lower.indices[lower.indptr[:-2] + 1]
    continues = (counts[:-1] == counts[1:] + 1) & (next_row == np.arange(1, n))
    return np.concatenate([[0], np.flatnonzero(~continues) + 1, [n]])


def _dense_block(lower: sparse.csc_matrix, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    entries = slice(lower.indptr[start], lower.indptr[stop])
    indices, values = lower.indices[entries], lower.data[entries]
    if stop - start == 1:
        return indices, values[:, None]
    rows = np.unique(indices)
    block = np.zeros((len(rows), stop - start))
    columns = np.repeat(np.arange(stop - start), np.diff(lower.indptr[start : stop + 1]))
    block[np.searchsorted(rows, indices), columns] = values
    return rows, block
