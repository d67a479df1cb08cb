"""Errors particular to discrete networks, and the limit on the size of a table."""

from pgmkit.errors import DataError, LimitError

MAX_ENTRIES = 100_000_000
MAX_AXES = 60  # NumPy allows 64, and inference adds a few


class ImpossibleEvidenceError(DataError):
    """The evidence has probability zero, so nothing can be conditioned on it."""


class FormatError(DataError):
    """A network or evidence file is malformed."""

    def __init__(self, problem: str, line: int = 1, file: str = "") -> None:
        super().__init__(f"{file}{', ' if file else ''}line {line}: {problem}")
        self.problem, self.line = problem, line


def check_size(entries: int, what: str, axes: int = 0) -> None:
    if axes > MAX_AXES:
        raise LimitError(f"{what} would span {axes:,} variables; the limit is {MAX_AXES}.")
    if entries > MAX_ENTRIES:
        raise LimitError(f"{what} would hold {entries:,} entries; the limit is {MAX_ENTRIES:,}.")
