"""Hard, soft, logical and row-by-row evidence, turned into observed codes and extra tables."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pgmkit.discrete.errors import ImpossibleEvidenceError
from pgmkit.discrete.events import Event, Gate, Is
from pgmkit.discrete.names import Labels
from pgmkit.discrete.tables import Table
from pgmkit.errors import DataError, listing

Evidence: TypeAlias = Mapping[str, Any] | pd.Series | Event | pd.DataFrame | None

_TRUTH = {"and": [[0, 0], [0, 1]], "or": [[0, 1], [1, 1]], "not": [1, 0]}


class Findings:
    """What is known about a network's variables, for one case or for each row of a table."""

    def __init__(self, variables: Labels, states: Sequence[Labels], evidence: Evidence) -> None:
        self._variables, self._states = variables, states
        self.sizes = [len(labels.labels) for labels in states]  # events append their own
        self.observed: dict[int, np.ndarray] = {}
        self.tables: list[Table] = []
        self.index: pd.Index | None = None
        if isinstance(evidence, pd.DataFrame):
            self._add_rows(evidence)
        elif isinstance(evidence, Event):
            self.observed[self.add_event(evidence)] = np.array([1])
        elif isinstance(evidence, Mapping | pd.Series):
            self._add_case(dict(evidence))
        elif evidence is not None:
            raise DataError(
                "Evidence is a {variable: state} mapping, an event or a DataFrame, "
                f"not {type(evidence).__name__}."
            )

    @property
    def rows(self) -> int:
        return 1 if self.index is None else len(self.index)

    @property
    def involved(self) -> set[int]:
        """The network's variables that the findings touch."""
        touched = set(self.observed).union(*(table.scope for table in self.tables))
        return {variable for variable in touched if variable < len(self._states)}

    def indicator(self, variable: int, codes: np.ndarray) -> np.ndarray:
        """A row of zeros with a one at each code; all ones where the code is -1."""
        column = codes[:, None]
        return ((column == np.arange(self.sizes[variable])) | (column < 0)).astype(float)

    def release(self, variable: int) -> None:
        """Hold an observed variable by a table instead, so that it keeps its axis."""
        if variable in self.observed:
            self._weigh(variable, self.indicator(variable, self.observed.pop(variable)))

    def add_event(self, event: Event) -> int:
        """A new two-state variable that is 1 exactly when `event` holds.

        Each operator gets a variable of its own, so a long event never needs a large table.
        """
        made: dict[int, int] = {}
        pending = [event]
        while pending:
            node = pending.pop()
            if id(node) in made:
                continue
            if isinstance(node, Is):
                inputs = [self._variables.position(node.variable)]
                truth = np.zeros(self.sizes[inputs[0]], dtype=int)
                truth[[self._states[inputs[0]].position(state) for state in node.states]] = 1
            elif isinstance(node, Gate):
                if waiting := [part for part in node.operands if id(part) not in made]:
                    pending += [node, *waiting]
                    continue
                inputs = list(dict.fromkeys(made[id(part)] for part in node.operands))
                truth = np.array(_TRUTH[node.operator])
                truth = truth.diagonal() if truth.ndim > len(inputs) else truth
            else:
                raise DataError(f"{node!r} is not an event. Build one with Is(variable, state).")
            made[id(node)] = len(self.sizes)
            self.tables.append(Table((*inputs, len(self.sizes)), np.eye(2)[truth][None], 0.0))
            self.sizes.append(2)
        return made[id(event)]

    def require_possible(self, log_mass: np.ndarray | float) -> None:
        impossible = np.isneginf(log_mass)
        if not impossible.any():
            return
        if self.index is not None:
            what = f"The evidence in row {listing(self.index[impossible])}"
        elif self.involved:
            names = listing(self._variables.labels[v] for v in sorted(self.involved))
            what = f"The evidence on {names}"
        else:
            what = "Every joint state"
        raise ImpossibleEvidenceError(
            f"{what} has probability zero. Check the observed states and the zeros in the tables."
        )

    def _weigh(self, variable: int, likelihood: np.ndarray) -> None:
        self.tables.append(Table.of([variable], likelihood))

    def _add_case(self, case: Mapping[str, Any]) -> None:
        for variable, value in zip(self._variables.positions(case), case.values(), strict=True):
            if isinstance(value, Mapping | pd.Series):
                self._weigh(variable, self._likelihood(variable, dict(value))[None])
            elif not (pd.api.types.is_scalar(value) and pd.isna(value)):
                self.observed[variable] = np.array([self._states[variable].position(value)])

    def _likelihood(self, variable: int, weights: Mapping[Any, float]) -> np.ndarray:
        states = self._states[variable]
        likelihood = np.full(self.sizes[variable], np.nan)
        numbers = pd.to_numeric(pd.Series(list(weights.values())), errors="coerce")
        likelihood[states.positions(weights)] = numbers
        if not (np.isfinite(likelihood) & (likelihood >= 0)).all():
            raise DataError(
                f"Soft evidence on {self._variables.labels[variable]} needs a finite likelihood "
                f"of zero or more for each of {listing(states.labels)}."
            )
        return likelihood

    def _add_rows(self, frame: pd.DataFrame) -> None:
        if not len(frame):
            raise DataError("The table of evidence has no rows.")
        self.index = frame.index
        for column, variable in enumerate(self._variables.positions(frame.columns)):
            codes = self._states[variable].codes(frame.iloc[:, column])
            if codes.min() >= 0:
                self.observed[variable] = codes
            elif codes.max() >= 0:
                self._weigh(variable, self.indicator(variable, codes))
