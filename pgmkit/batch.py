"""Fitting many models, here or on any Executor."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from pgmkit.errors import ConvergenceWarning, ModelError, listing
from pgmkit.fit import Fit
from pgmkit.model import Model
from pgmkit.sampling.progress import Progress
from pgmkit.stan_backend import as_finished

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Fits(Mapping[Any, Fit]):
    """The finished fits by name. `table` says which converged, and `errors` why any is missing."""

    fits: dict[Any, Fit]
    errors: dict[Any, Exception]
    table: pd.DataFrame

    def __getitem__(self, name: Any) -> Fit:
        if name in self.errors:
            raise KeyError(f"{name!r} failed: {self.errors[name]}")
        return self.fits[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {verdict}" for name, verdict in self.table["verdict"].items())


def fit_many(
    models: Mapping[Any, Model],
    executor: Executor | None = None,
    seed: int | None = None,
    **options: Any,
) -> Fits:
    """`model.fit(seed=seed, **options)` for each model. One that fails does not stop the others.

    On an `executor`, each fit is one task, which uses one core unless `cores=` says otherwise.
    """
    check_named(models, Model, "fit_many")
    options = fit_options(options | {"seed": seed}, executor)
    calls = {
        name: (model, options, f"fitting {name} ({number} of {len(models)})")
        for number, (name, model) in enumerate(models.items(), 1)
    }
    found = run_all(_fit, calls, executor)
    fits = {name: each for name, each in found.items() if isinstance(each, Fit)}
    errors = {name: each for name, each in found.items() if isinstance(each, Exception)}
    table = pd.DataFrame([status(each) for each in found.values()], list(found))
    warn_unless_converged(table)
    return Fits(fits, errors, table)


def _fit(model: Model, options: Mapping[str, Any], news: str) -> Fit:
    Progress(options.get("progress")).say(news)
    return model.fit(**options)


def check_named(named: object, kind: type, caller: str) -> None:
    is_filled = isinstance(named, Mapping) and len(named) > 0
    if not is_filled or not all(isinstance(each, kind) for each in named.values()):  # type: ignore[attr-defined]
        raise ModelError(f"{caller} takes a dict of names and pk.{kind.__name__} values.")


def fit_options(options: dict[str, Any], executor: Executor | None) -> dict[str, Any]:
    known = set(inspect.signature(Model.fit).parameters) - {"self"}
    if unknown := set(options) - known:
        raise ModelError(
            f"fit() has no option {listing(unknown)}. It has {listing(sorted(known), 20)}."
        )
    return options if executor is None else {"cores": 1, "progress": False} | options


def run_all(
    task: Callable[..., Result], calls: Mapping[Key, tuple[Any, ...]], executor: Executor | None
) -> dict[Key, Result | Exception]:
    """Each call's result or its error. If every call fails, the first error is raised."""
    if executor is None:
        found = {key: _attempt(task, *arguments) for key, arguments in calls.items()}
    else:
        futures = {key: executor.submit(task, *arguments) for key, arguments in calls.items()}
        try:
            results = {future: _attempt(future.result) for future in as_finished(futures.values())}
            found = {key: results[future] for key, future in futures.items()}
        finally:
            for future in futures.values():
                future.cancel()
    errors = [each for each in found.values() if isinstance(each, Exception)]
    if len(errors) == len(found):
        raise errors[0]
    return found


def _attempt(task: Callable[..., Result], *arguments: Any) -> Result | Exception:
    try:
        return task(*arguments)
    except Exception as error:  # whatever it is, hours of other fits must not go with it
        return error


def status(result: Fit | Exception) -> dict[str, Any]:
    """One row of a table of which fits converged."""
    if isinstance(result, Exception):
        return {"converged": False, "verdict": f"FAILED: {type(result).__name__}: {result}"}
    found = result.diagnostics
    mixing = {"max_rhat": found.max_rhat, "min_ess": found.min_ess}
    return {"converged": found.ok, "verdict": found.verdict} | mixing


def warn_unless_converged(table: pd.DataFrame) -> None:
    if len(bad := table[~table["converged"]]):
        reasons = listing((f"{name}: {verdict}" for name, verdict in bad["verdict"].items()), 4)
        message = f"{len(bad):,} of {len(table):,} fits failed or did not converge. {reasons}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
