"""Running the folds of a backtest, and what comes of them."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.backtesting.folds import Fold, fold_at, known_periods, origin_labels
from pgmkit.backtesting.scores import last_value_scores, model_scores
from pgmkit.batch import check_named, fit_options, run_all, status, warn_unless_converged
from pgmkit.comparison import shared_rows
from pgmkit.errors import ModelError
from pgmkit.model import Model
from pgmkit.specification import Specification

BASELINE = "last value"
_SCORES = ["crps", "log_score", "coverage_50", "coverage_95"]


@dataclass(frozen=True, eq=False)
class Backtest:
    """`rows` scores each forecast, and `folds` says which fits converged.

    `notes` say what was kept from the forecasts. Only rows that every forecaster scored are kept.
    """

    rows: pd.DataFrame
    folds: pd.DataFrame
    notes: list[str]

    def summary(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Mean scores of each model, and within `by`: "ahead", "origin" or a column of ids."""
        rows, by = self.rows.reset_index(), [by] if isinstance(by, str) else list(by)
        if not set(by) <= set(choices := ["ahead", *self.rows.index.names[1:]]):
            raise ModelError(f"by= takes {', '.join(map(repr, choices))}, not {by}.")
        groups = rows.groupby(["model", *by], sort=False)
        table = groups[_SCORES].mean().assign(rows=groups.size())
        converged = self.folds["converged"].groupby(level="model").agg(["sum", "size"])
        counts = converged["sum"].astype(str) + " of " + converged["size"].astype(str)
        return table.assign(converged=table.index.get_level_values("model").map(counts).fillna(""))

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """The share of outcomes in each equal slice of their forecasts. Ideally all are equal."""
        edges = np.linspace(0, 1, bins + 1)
        shares = {
            name: np.histogram(pit, edges)[0] / len(pit)
            for name, pit in self.rows["pit"].groupby(level="model", sort=False)
        }
        return pd.DataFrame(shares, pd.IntervalIndex.from_breaks(edges.round(4), name="pit"))

    def __repr__(self) -> str:
        bad = self.folds.loc[~self.folds["converged"], "verdict"]
        problems = [f"{name}, from {origin}: {verdict}" for (name, origin), verdict in bad.items()]
        return "\n".join([*problems, self.summary().round(3).to_string(), *self.notes])


def backtest(
    model: Model | Mapping[str, Model],
    origins: int | Iterable[Any] = 3,
    horizon: int = 1,
    executor: Executor | None = None,
    seed: int | None = None,
    *,
    known: str | Sequence[str] | Mapping[str, int] = (),
    **options: Any,
) -> Backtest:
    """Fit the data up to each origin, and score forecasts of the next `horizon` periods.

    Args:
        model: a model, or a dict of models of the same data.
        origins: a list of the last periods that the fits see, or how many to take from the end.
        executor: runs each fit and its forecast as one task.
        known: columns whose future is known in advance, or a dict of how many periods ahead it
            is. Every other covariate and exposure is held at its value at the origin.
        options: for `Model.fit`.
    """
    models = {"model": model} if isinstance(model, Model) else model
    check_named(models, Model, "backtest")
    first = next(iter(models.values()))
    if BASELINE in models or any(each.spec.keys != first.spec.keys for each in models.values()):
        raise ModelError(
            f"The models need the same area=, time= and strata=, and no name may be {BASELINE!r}."
        )
    shared_rows({name: each.bound.panel for name, each in models.items()})
    labels, reach = origin_labels(first, origins, horizon), known_periods(known, models.values())
    options = fit_options(options | {"seed": seed}, executor)
    folds = {(n, at): fold_at(m, at, horizon, reach) for n, m in models.items() for at in labels}
    calls = {(n, at): (models[n].spec, fold, at, options) for (n, at), fold in folds.items()}
    scores, statuses = {}, {}
    for key, found in run_all(_run_fold, calls, executor).items():
        if isinstance(found, Exception):
            statuses[key] = status(found)
        else:
            statuses[key], scores[key] = found
    for origin in labels:
        future = folds[next(iter(models)), origin].future
        scores[BASELINE, origin] = last_value_scores(first.bound, future, origin)
    table = pd.DataFrame(statuses.values(), pd.MultiIndex.from_tuples(statuses))
    warn_unless_converged(table := table.rename_axis(["model", "origin"]))
    notes = list(dict.fromkeys(note for fold in folds.values() for note in fold.notes))
    return Backtest(_in_common(pd.concat(scores, names=["model", "origin"])), table, notes)


def _run_fold(
    spec: Specification, fold: Fold, origin: Any, options: Mapping[str, Any]
) -> tuple[dict[str, Any], pd.DataFrame]:
    fit = Model(data=fold.past, **vars(spec)).fit(**options)
    return status(fit), model_scores(fit._posterior(None, fold.future), fold.future, origin)


def _in_common(rows: pd.DataFrame) -> pd.DataFrame:
    """A model that failed at a hard origin must not look the better for it."""
    forecasters = rows.groupby(level=list(range(1, rows.index.nlevels)))["crps"].transform("size")
    return rows[forecasters == len(rows.index.unique("model"))]
