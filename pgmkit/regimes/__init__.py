"""Hidden states that switch over time."""

from pgmkit.regimes.chains import Chains
from pgmkit.regimes.layout import Layout
from pgmkit.regimes.options import Regimes

__all__ = ["Chains", "Layout", "Regimes"]
