"""A Bayesian network put together from a file's declarations, with a line for every fault."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod

import numpy as np

from pgmkit.discrete.bayesian import BayesianNetwork, conditional, first_bad_row
from pgmkit.discrete.errors import FormatError, check_size
from pgmkit.discrete.factor import Factor
from pgmkit.discrete.formats.scanner import numbers
from pgmkit.discrete.graphs import CyclicError
from pgmkit.discrete.names import State, repeated
from pgmkit.errors import DataError, LimitError, ModelError


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except (DataError, ModelError) as error:
        raise FormatError(str(error), line) from None
    except LimitError as error:
        raise LimitError(f"line {line}: {error}") from None


class Declarations:
    def __init__(self) -> None:
        self._states: dict[str, Sequence[State]] = {}
        self._tables: dict[str, Factor] = {}
        self._lines: dict[str, int] = {}
        self._entries = 0

    def add_variable(self, name: str, states: Sequence[State], line: int) -> None:
        if name in self._states:
            raise FormatError(f"{name} is already declared on line {self._lines[name]}.", line)
        with at_line(line):
            Factor({name: states}, np.ones(len(states)))
        self._states[name], self._lines[name] = states, line

    def scope(self, names: Sequence[str], line: int) -> dict[str, Sequence[State]]:
        """The states of a table's variables, once the table is known to fit in memory."""
        if unknown := [name for name in names if name not in self._states]:
            raise FormatError(f"The variable {unknown[0]!r} is not declared.", line)
        if twice := repeated(names):
            raise FormatError(f"{twice[0]} appears twice in one table.", line)
        states = {name: self._states[name] for name in names}
        self._entries += prod(map(len, states.values()))
        with at_line(line):
            check_size(self._entries, "The tables", len(names))
        return states

    def add_table(
        self,
        states: dict[str, Sequence[State]],
        values: np.ndarray,
        row_lines: np.ndarray,
        line: int,
    ) -> None:
        """`values` has a row for each combination of the parents' states."""
        child = list(states)[-1]
        if child in self._tables:
            raise FormatError(f"{child} already has a table, on line {self._lines[child]}.", line)
        bad = first_bad_row(values)
        with at_line(line if bad is None else int(row_lines[bad])):
            self._tables[child] = conditional(Factor(states, values.ravel()))
        self._lines[child] = line

    def add_listed(
        self, names: Sequence[str], words: Sequence[str], lines: np.ndarray, line: int
    ) -> None:
        """A table given as one list in which the child, named last, changes fastest."""
        states = self.scope(names, line)
        size, width = prod(map(len, states.values())), len(states[names[-1]])
        values = numbers(words, lines)
        if len(values) != size:
            problem = f"The table of {names[-1]} needs {size:,} numbers, not {len(values):,}."
            raise FormatError(problem, line)
        self.add_table(states, values.reshape(-1, width), lines[::width], line)

    def network(self) -> BayesianNetwork:
        if not self._states:
            raise FormatError("The file declares no variables.")
        for name in self._states:
            if name not in self._tables:
                raise FormatError(f"{name} has no table of probabilities.", self._lines[name])
        try:
            return BayesianNetwork(self._tables[name] for name in self._states)
        except CyclicError as error:
            raise FormatError(str(error), self._lines[error.member]) from None
