"""Immutable tables over named variables."""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgmkit.discrete.errors import ImpossibleEvidenceError, check_size
from pgmkit.discrete.names import Labels, Names, State, as_list, repeated, state_labels
from pgmkit.errors import DataError, ModelError, listing

States = Mapping[str, tuple[State, ...]]


class Factor:
    """Non-negative numbers with one axis for each variable, in the order of `states`.

    `Factor({"rain": ["yes", "no"], "wet": ["yes", "no"]}, [[0.9, 0.1], [0.2, 0.8]])`.
    A flat list of values is read with the last variable changing fastest.
    """

    __slots__ = ("_states", "_values")

    def __init__(self, states: Mapping[str, Iterable[State]], values: ArrayLike) -> None:
        self._states = {name: _checked_states(name, labels) for name, labels in states.items()}
        shape = tuple(len(labels) for labels in self._states.values())
        what = f"The factor over ({listing(self._states)})"
        check_size(prod(shape), what, len(shape))
        try:
            array = np.array(values, dtype=float, order="C")
        except (TypeError, ValueError) as error:
            raise ModelError(f"{what} needs a rectangular table of numbers.") from error
        if array.shape not in (shape, (prod(shape),)):
            raise ModelError(f"{what} needs values of shape {shape}, not {array.shape}.")
        if not (array.min() >= 0 and array.max() < np.inf):
            raise ModelError(f"{what} has a negative, missing or infinite value.")
        array.flags.writeable = False
        self._values = array.reshape(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Factor, (self._states, self._values)

    @property
    def states(self) -> States:
        return MappingProxyType(self._states)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self._states)

    @property
    def values(self) -> np.ndarray:
        return self._values

    def __mul__(self, other: "Factor") -> "Factor":
        if not isinstance(other, Factor):
            return NotImplemented
        states = merged_states([self, other])
        check_size(prod(map(len, states.values())), "The product", len(states))
        return Factor(states, self.aligned(states) * other.aligned(states))

    def __truediv__(self, other: "Factor") -> "Factor":
        """Entry by entry, with 0 / 0 = 0."""
        if not isinstance(other, Factor):
            return NotImplemented
        states = merged_states([self, other])
        check_size(prod(map(len, states.values())), "The quotient", len(states))
        above, below = self.aligned(states), other.aligned(states)
        if ((above > 0) & (below == 0)).any():
            raise ModelError(f"The factor over ({listing(other.variables)}) divides by zero.")
        return Factor(states, above / np.where(below > 0, below, 1))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Factor)
            and list(self._states.items()) == list(other._states.items())
            and np.array_equal(self._values, other._values)
        )

    def __hash__(self) -> int:
        return hash(tuple(self._states.items()))

    def sum_out(self, variables: Names) -> "Factor":
        """Marginalise `variables` away."""
        return self._without(variables, np.sum)

    def max_out(self, variables: Names) -> "Factor":
        """Maximise `variables` away."""
        return self._without(variables, np.max)

    def marginal(self, variables: Names) -> "Factor":
        """Keep `variables`, in that order, and sum the others out."""
        kept = self._named(variables)
        total = self.sum_out([name for name in self._states if name not in kept])
        return Factor(kept, total.aligned(kept))

    def reduce(self, evidence: Mapping[str, State]) -> "Factor":
        """The slice that agrees with `evidence`, without the observed variables."""
        seen = dict(zip(self._named(evidence), evidence.values(), strict=True))
        index = tuple(
            state_labels(name, labels).position(seen[name]) if name in seen else slice(None)
            for name, labels in self._states.items()
        )
        return Factor(self._rest(seen), self._values[index])

    def normalise(self) -> "Factor":
        """Scaled to sum to one."""
        if not self._values.any():
            raise ImpossibleEvidenceError("The factor is zero everywhere: it cannot sum to one.")
        scaled = self._values / self._values.max()
        return Factor(self._states, scaled / scaled.sum())

    def __getitem__(self, assignment: Mapping[str, State]) -> float:
        """The value at a state of every variable."""
        rest = self.reduce(assignment)
        if rest.variables:
            raise DataError(f"Give a state for {listing(rest.variables)} too.")
        return float(rest.values)

    def independent(
        self, first: Names, second: Names, given: Names = (), *, tolerance: float = 1e-9
    ) -> bool:
        """Whether P(first, second | given) is the product of its margins, within `tolerance`."""
        groups = [as_list(given), as_list(first), as_list(second)]
        joint = self.marginal([name for group in groups for name in group]).normalise()
        shape = [prod(map(len, self._named(group).values())) for group in groups]
        table = joint.values.reshape(shape)
        table = table[table.any(axis=(1, 2))]
        table = table / table.sum(axis=(1, 2), keepdims=True)
        margins = table.sum(axis=2, keepdims=True) * table.sum(axis=1, keepdims=True)
        return bool(np.abs(table - margins).max() <= tolerance)

    def aligned(self, states: States) -> np.ndarray:
        """The values with the axes and state order of `states`; absent variables have length 1."""
        array = self._values
        for axis, (name, labels) in enumerate(self._states.items()):
            if labels != states[name]:
                array = array.take(state_labels(name, labels).positions(states[name]), axis)
        own = self.variables
        array = array.transpose([own.index(name) for name in states if name in own])
        return array.reshape([len(states[name]) if name in own else 1 for name in states])

    def to_series(self) -> pd.Series:
        """The values indexed by states, with one level for each variable."""
        return pd.Series(self._values.ravel(), index=state_index(self._states), name="value")

    def __repr__(self) -> str:
        table = self.to_series().to_frame()
        return table.to_string(max_rows=64, sparsify=False, index=bool(self._states))

    def _repr_html_(self) -> str:
        return self.to_series().to_frame().to_html(max_rows=64)

    def _named(self, variables: Names) -> dict[str, tuple[State, ...]]:
        own = self.variables
        positions = Labels(own, "a variable of the factor").positions(variables)
        return {own[position]: self._states[own[position]] for position in positions}

    def _rest(self, gone: Mapping[str, Any]) -> States:
        return {name: labels for name, labels in self._states.items() if name not in gone}

    def _without(self, variables: Names, combine: Callable[..., Any]) -> "Factor":
        gone = self._named(variables)
        axes = tuple(self.variables.index(name) for name in gone)
        return Factor(self._rest(gone), combine(self._values, axis=axes))


def state_index(states: States) -> pd.Index:
    """Every combination of states, the last variable changing fastest."""
    if not states:
        return pd.RangeIndex(1)
    levels = [pd.Index(labels, name=name, tupleize_cols=False) for name, labels in states.items()]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)


def merged_states(factors: Iterable[Factor]) -> dict[str, tuple[State, ...]]:
    """Every variable's states, in the order of the first factor that holds it."""
    states: dict[str, tuple[State, ...]] = {}
    for factor in factors:
        for name, labels in factor.states.items():
            known = states.setdefault(name, labels)
            if known != labels and set(known) != set(labels):
                raise ModelError(
                    f"{name} has the states ({listing(known)}) in one factor and "
                    f"({listing(labels)}) in another. Give it the same states everywhere."
                )
    return states


def _checked_states(name: str, labels: Iterable[State]) -> tuple[State, ...]:
    if not isinstance(name, str) or not name:
        raise ModelError(f"A variable's name must be text, not {name!r}.")
    if isinstance(labels, str) or not isinstance(labels, Iterable) or not (states := tuple(labels)):
        raise ModelError(f"{name} needs a list of one or more states, not {labels!r}.")
    if len(set(states)) < len(states):
        raise ModelError(f"{name} has the state {repeated(states)[0]!r} twice.")
    return states
