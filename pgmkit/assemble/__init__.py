"""Binding a model's parts to a table, and joining them into one Stan program."""

from pgmkit.assemble.bound import BoundModel

__all__ = ["BoundModel"]
