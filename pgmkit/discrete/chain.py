"""Finite Markov chains."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgmkit.discrete.bayesian import first_bad_row
from pgmkit.discrete.names import Labels, State, repeated
from pgmkit.errors import DataError, LimitError, ModelError, listing

MAX_STATES = 4096
_MOST_FOR_CUTS = 24


class MarkovChain:
    """`matrix[i, j]` is the probability of a step from state i to state j.

    A DataFrame is read by its labels. Otherwise `states` defaults to 0, 1, ...
    """

    def __init__(self, matrix: ArrayLike, states: Sequence[State] | None = None) -> None:
        if isinstance(matrix, pd.DataFrame):
            states = list(matrix.index) if states is None else states
            rows = Labels(list(matrix.index), "a row of the matrix").positions(states)
            columns = Labels(list(matrix.columns), "a column of the matrix").positions(states)
            if matrix.shape != (len(states), len(states)):
                raise ModelError(
                    f"The matrix needs a row and a column for each of {listing(states)}."
                )
            matrix = matrix.iloc[rows, columns]
        try:
            values = np.array(matrix, dtype=float)
        except (TypeError, ValueError) as error:
            raise ModelError("A transition matrix must be a square table of numbers.") from error
        if values.ndim != 2 or not 0 < values.shape[0] == values.shape[1]:
            raise ModelError(f"A transition matrix must be square, not of shape {values.shape}.")
        if len(values) > MAX_STATES:
            raise LimitError(f"The chain has {len(values):,} states; the limit is {MAX_STATES:,}.")
        self.states = tuple(range(len(values)) if states is None else states)
        if len(self.states) != len(values) or repeated(self.states):
            raise ModelError(f"The matrix needs {len(values)} distinct states, one for each row.")
        if not (values >= 0).all():
            raise ModelError("The transition matrix has a negative or missing value.")
        if (row := first_bad_row(values)) is not None:
            raise ModelError(
                f"The row of {self.states[row]} sums to {values[row].sum():.6g}, not 1."
            )
        self.matrix = values / values.sum(axis=1, keepdims=True)
        self.matrix.flags.writeable = False
        self._labels = Labels(self.states, "a state of the chain")
        self._index = pd.Index(self.states, name="state", tupleize_cols=False)

    @classmethod
    def from_fit(cls, fit: Any, area: Any = None) -> "MarkovChain":
        """The posterior mean transitions of a regime model; of `area`, if each has its own."""
        posterior = getattr(fit, "idata", fit)["posterior"]
        if "transition" not in posterior:
            raise ModelError("The fit has no transitions. Fit a model with regimes=.")
        mean = posterior["transition"].mean(["chain", "draw"])
        extra = [dim for dim in mean.dims if dim not in ("from_state", "to_state")]
        if extra:
            areas = mean[extra[0]].values.tolist()
            if area is None:
                raise ModelError(
                    f"Each {extra[0]} has its own transitions. Give area=: {listing(areas)}."
                )
            mean = mean.isel({extra[0]: Labels(areas, f"a {extra[0]} of the fit").position(area)})
        elif area is not None:
            raise ModelError("All areas share these transitions. Leave area= out.")
        return cls(mean.transpose("from_state", "to_state").to_pandas())

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.matrix, self._index.rename("from"), self._index.rename("to"))

    def __repr__(self) -> str:
        return repr(self.to_frame())

    def classes(self) -> list[tuple[State, ...]]:
        """The groups of states that can reach each other."""
        return [tuple(self.states[i] for i in members) for members in self._classes()]

    @property
    def is_irreducible(self) -> bool:
        return len(self._classes()) == 1

    @property
    def period(self) -> int:
        """The length of the cycle that the distribution settles into; 1 if it converges.

        For a reducible chain, the least common multiple over the classes that it cannot leave.
        """
        from scipy.sparse.csgraph import shortest_path

        periods = []
        for members in self._closed_classes():
            steps = self.matrix[np.ix_(members, members)] > 0
            depth = shortest_path(steps, unweighted=True, indices=0).astype(int)
            origin, end = np.nonzero(steps)
            periods.append(np.gcd.reduce(depth[origin] + 1 - depth[end]))
        return int(np.lcm.reduce(periods))

    def stationary_distributions(self) -> list[pd.Series]:
        """One for each class that cannot be left. Every other one is a mixture of these."""
        found = []
        for members in self._closed_classes():
            shares = np.zeros(len(self.states))
            shares[members] = _stationary(self.matrix[np.ix_(members, members)])
            found.append(pd.Series(shares, self._index.view(), name="probability"))
        return found

    def stationary(self) -> pd.Series:
        first, *others = self.stationary_distributions()
        if others:
            raise ModelError(
                f"The chain has {len(others) + 1} classes that it cannot leave, so no single "
                "stationary distribution. See stationary_distributions()."
            )
        return first

    def distribution(self, steps: int, start: Any) -> pd.Series:
        """The distribution after `steps`, from a state or from {state: probability}."""
        if not isinstance(steps, int | np.integer) or steps < 0:
            raise ModelError(f"steps must be a whole number of 0 or more, not {steps!r}.")
        shares, power = self._shares(start), self.matrix
        while steps > len(power):  # squaring pays only over many steps
            shares = shares @ power if steps % 2 else shares
            power, steps = power @ power, steps // 2
            power /= power.sum(axis=1, keepdims=True)
        for _ in range(steps):
            shares = shares @ power
        return pd.Series(shares, self._index.view(), name="probability")

    def has_detailed_balance(self, distribution: Any = None, *, tolerance: float = 1e-9) -> bool:
        """Whether each flow equals its reverse, within a relative `tolerance`.

        The flows are those under `distribution`, or else under the stationary distributions.
        """
        if distribution is None:
            shares = np.sum(self.stationary_distributions(), axis=0)
        else:
            shares = self._shares(distribution)
        flow = shares[:, None] * self.matrix
        return bool(np.allclose(flow, flow.T, rtol=tolerance, atol=1e-300))

    def conductance(self, subset: Sequence[State] | None = None) -> float:
        """The stationary flow out of `subset`, over the mass of the lighter side of that cut.

        Without `subset`, the least over all cuts: 0 if there are several closed classes.
        """
        if subset is None and len(self._closed_classes()) > 1:
            return 0.0
        shares = np.mean(self.stationary_distributions(), axis=0)
        if subset is None:
            held = shares > 0
            return _least_conductance(shares[held], self.matrix[np.ix_(held, held)])
        inside = np.isin(np.arange(len(shares)), self._labels.positions(subset))
        lighter = min(shares[inside].sum(), shares[~inside].sum())
        if not lighter:
            raise DataError("The subset and the rest must each have stationary probability.")
        return float(shares[inside] @ self.matrix[np.ix_(inside, ~inside)].sum(axis=1) / lighter)

    def spectral_gap(self) -> float:
        """One minus the second largest modulus of an eigenvalue. 0 if the start persists."""
        if len(self._closed_classes()) > 1 or self.period > 1:
            return 0.0
        moduli = np.sort(np.abs(np.append(np.linalg.eigvals(self.matrix), 0)))
        return max(0.0, float(1 - moduli[-2]))

    def _shares(self, start: Any) -> np.ndarray:
        given = dict(start.items()) if isinstance(start, Mapping | pd.Series) else {start: 1}
        shares = np.zeros(len(self.states))
        shares[self._labels.positions(given)] = list(given.values())
        if not (shares >= 0).all() or first_bad_row(shares) is not None:
            raise DataError("A distribution's probabilities must be 0 or more and sum to 1.")
        return shares / shares.sum()

    def _classes(self) -> list[np.ndarray]:
        from scipy.sparse.csgraph import connected_components

        _, label = connected_components(self.matrix > 0, connection="strong")
        return [np.flatnonzero(label == number) for number in pd.unique(label)]

    def _closed_classes(self) -> list[np.ndarray]:
        return [c for c in self._classes() if not np.delete(self.matrix[c], c, axis=1).any()]


def _stationary(matrix: np.ndarray) -> np.ndarray:
    """Grassmann, Taksar and Heyman's elimination, exact even where a chain almost splits.

    It never subtracts. Each row and column is brought up to date only when it is eliminated.
    """
    work = matrix.copy()
    for last in range(len(work) - 1, 0, -1):
        done = slice(last + 1, None)
        work[last, :last] += work[last, done] @ work[done, :last]
        work[:last, last] += work[:last, done] @ work[done, last]
        work[:last, last] /= work[last, :last].sum()
    shares = np.ones(len(work))
    for state in range(1, len(work)):
        shares[state] = shares[:state] @ work[:state, state]
        shares[: state + 1] /= shares[: state + 1].sum()
    return shares


def _least_conductance(shares: np.ndarray, matrix: np.ndarray) -> float:
    count = len(shares)
    if count > _MOST_FOR_CUTS:
        raise LimitError(
            f"Searching every cut of {count:,} states is past the limit of {_MOST_FOR_CUTS}. "
            "Give a subset, or use spectral_gap()."
        )
    flow, least, cuts = shares[:, None] * matrix, 1.0, 1 << (count - 1)
    for start in range(1, cuts, 1 << 16):
        numbers = np.arange(start, min(start + (1 << 16), cuts))
        inside = (numbers[:, None] >> np.arange(count) & 1).astype(float)
        leaving = ((inside @ flow) * (1 - inside)).sum(axis=1)
        least = min(least, (leaving / np.minimum(inside @ shares, (1 - inside) @ shares)).min())
    return float(least)
