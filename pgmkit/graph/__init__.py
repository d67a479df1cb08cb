"""Which areas border which."""

from pgmkit.graph.core import Graph

__all__ = ["Graph"]
