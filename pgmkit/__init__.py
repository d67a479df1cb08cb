"""Probabilistic graphical models on Stan."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that `import pgmkit` and `pgmkit --help` are instant.
_EXPORTS = {
    "errors": """PgmkitError DataError GraphError ModelError LimitError ToolchainError
        SamplingError StorageError ConvergenceWarning""",
    "graph": "Graph",
    "io": "read_table",
    "model": "Model",
    "fit": "Fit",
    "storage": "load",
    "comparison": "compare",
    "backtesting": "backtest",
    "batch": "fit_many",
    "regimes": "Regimes",
    "terms": "icar bym bym2 car leroux rw1 rw2 ar1 seasonal iid noise interaction spacetime_ar",
    "priors": """Normal StudentT Cauchy HalfNormal HalfStudentT HalfCauchy Exponential Gamma
        InverseGamma LogNormal GammaPrecision Beta Uniform PCSd PCRho Dirichlet Fixed""",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
_PACKAGES = ("datasets", "discrete", "explore", "io", "plots", "studies")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"pgmkit.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"pgmkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pgmkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
