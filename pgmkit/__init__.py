"""Probabilistic graphical models on Stan."""

from pgmkit.errors import PgmkitError

__all__ = ["PgmkitError"]
