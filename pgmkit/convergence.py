"""The standard that draws must meet, and whether chains sit in different modes."""

from collections.abc import Mapping, Sequence

import numpy as np

from pgmkit.mixing import Mixing, mixing
from pgmkit.variables import Variable

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGING = 0.001  # as a share of iterations
_APART = 2.0  # within-chain sds between the means of two chains in different modes
_SETTLED_ESS = 25  # a chain with fewer effective draws may just be slow


def free_columns(draws: Mapping[str, np.ndarray], variables: Sequence[Variable]) -> np.ndarray:
    """(chain, draw, entry) of everything that is not fixed."""
    blocks = [draws[v.name].reshape(*draws[v.name].shape[:2], -1)[..., v.free] for v in variables]
    return np.concatenate(blocks, axis=2)


def shortfall(found: Mixing, min_ess: float = MIN_ESS) -> float:
    """About how many times as many draws would meet the standard. At most 1 if these do."""
    ratios = [min_ess / found.ess_bulk, min_ess / found.ess_tail]
    ratios.append((np.square(found.rhat) - 1) / (MAX_RHAT**2 - 1))
    return float(np.nan_to_num(ratios, nan=np.inf, posinf=np.inf).max(initial=0))


def chain_modes(columns: np.ndarray, rhat: np.ndarray) -> np.ndarray:
    """A mode label for each chain, from 0.

    Two chains are apart if some quantity mixes well within each, yet has far different means.
    """
    n_chains = len(columns)
    suspects = np.argsort(-np.nan_to_num(rhat))[: min(int((rhat > 1.1).sum()), 200)]
    if not len(suspects):
        return np.zeros(n_chains, np.intp)
    columns = columns[..., suspects]
    settled = np.array([mixing(chain[None]).ess_bulk >= _SETTLED_ESS for chain in columns])
    mean, variance = columns.mean(axis=1), columns.var(axis=1)
    far = np.square(mean[:, None] - mean) > _APART**2 * (variance[:, None] + variance) / 2
    apart = (far & settled[:, None] & settled).any(axis=2)
    labels = np.zeros(n_chains, np.intp)
    for chain in range(1, n_chains):
        taken = labels[:chain][apart[chain, :chain]]
        labels[chain] = min(set(range(chain + 1)) - set(taken))
    return labels
