"""Errors that a user can cause. Each message names the culprit and what to do."""

from collections.abc import Iterable


class PgmkitError(Exception):
    """Base class of every error that pgmkit raises on purpose."""


class DataError(PgmkitError, ValueError):
    """A table, file or id cannot be used as it is."""


class GraphError(DataError):
    """Edges, a matrix or polygons do not describe one undirected graph."""


class ModelError(PgmkitError, ValueError):
    """A model, prior or option is invalid, or cannot be identified."""


class LimitError(PgmkitError):
    """An input is past a documented size limit."""


class ToolchainError(PgmkitError):
    """CmdStan or its compiler is missing or broken."""


class SamplingError(PgmkitError):
    """A Stan process failed."""


class StorageError(PgmkitError):
    """A file cannot be written, or is not a saved fit."""


class ConvergenceWarning(UserWarning):
    """The draws do not represent the posterior and must not be reported."""


def listing(items: Iterable[object], most: int = 8, between: str = ", ") -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return between.join(names[:most]) + rest
