"""Rows that the fit has not seen: other covariates, later periods, new groups."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pgmkit import hmm
from pgmkit.assemble import BoundModel
from pgmkit.errors import DataError, LimitError
from pgmkit.posterior.batches import Batch, Posterior
from pgmkit.posterior.predictor import Predictor
from pgmkit.regimes import Chains, Layout
from pgmkit.rows.axes import Axis
from pgmkit.rows.design import Design
from pgmkit.rows.formula import refuse_rows
from pgmkit.specification import ROW

MAX_HORIZON = 10_000


@dataclass(frozen=True, eq=False)
class NewRows:
    """Prepared rows in the order of their keys. `order` is each one's place as it was given."""

    rows: pd.DataFrame
    design: Design
    order: np.ndarray
    chains: Chains | None  # long enough to reach these rows

    @classmethod
    def of(cls, model: BoundModel, table: pd.DataFrame) -> "NewRows":
        if not isinstance(table, pd.DataFrame) or table.empty:
            raise DataError("The rows to predict must be a pandas DataFrame with at least one row.")
        panel = model.panel
        rows = panel.prepared(table)
        design = panel.locate(rows)
        for column in model.spec.times:
            ahead = design.positions[column].max() + 1 - len(panel.axes[column])
            if ahead > MAX_HORIZON and column != ROW:
                raise LimitError(
                    f"{column!r} runs {ahead:,} periods past the data, and the limit is "
                    f"{MAX_HORIZON:,}."
                )
        keys = [np.arange(len(rows)), *(design.positions[key] for key in model.spec.keys[::-1])]
        order = np.lexsort(keys)
        rows, design = rows.iloc[order], design.take(order)
        if model.layout and model.layout.time.name == ROW:
            # In a mixture without periods, a new row is a new draw from the weights.
            later = design.positions[ROW] + len(model.layout.time)
            design = replace(design, positions=design.positions | {ROW: later})
        return cls(rows, design, order, model.chains and _reaching(model, rows, design))

    def predictors(
        self, posterior: Posterior, rng: np.random.Generator
    ) -> Iterator[tuple[Predictor, np.ndarray, np.ndarray]]:
        """Each batch's predictor, its states' probabilities, and one joint draw of the states."""
        model, design = posterior.model, self.design
        for batch in posterior.batches(self._values_per_draw(model)):
            predictor = Predictor.of(model, batch.draws, design, rng)
            if self.chains is None:
                shape = predictor.mean.shape
                yield predictor, np.ones(shape), np.zeros(shape[:2], np.intp)
            else:
                chain, cells = _chain(self.chains, batch), self.chains.layout.cells(design)
                paths = hmm.sample_paths(*chain, rng)
                yield predictor, hmm.smooth(*chain)[:, *cells], paths[:, *cells]

    def _values_per_draw(self, model: BoundModel) -> int:
        sizes = [len(self.design) * model.n_states]
        for term in model.terms:
            reach = zip(term.axes, self.design.at(term.axes), strict=True)
            sizes.append(math.prod(max(len(axis), int(at.max()) + 1) for axis, at in reach))
        if self.chains:
            width = model.n_states ** (2 if self.chains.beta else 1)
            sizes.append(math.prod(self.chains.layout.shape) * width)
        return max(sizes)


def series_of(model: BoundModel, *designs: Design) -> list[np.ndarray]:
    """Each design's rows, numbered alike by all their ids but the period."""
    keys = [key for key in model.spec.keys if key != model.spec.time_column]
    sizes = np.cumsum([len(design) for design in designs])
    ids = [np.concatenate([design.positions[key] for design in designs]) for key in keys]
    series = np.unique([np.zeros(sizes[-1], int), *ids], axis=1, return_inverse=True)[1]
    return np.split(series.ravel(), sizes[:-1])


def _chain(chains: Chains, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Periods without data pass the last filtered state on through the transitions."""
    by_cell = chains.layout.sum_by_cell(batch.log_prob, batch.model.panel.design)
    return chains.initial_of(batch.draws), chains.transition_of(batch.draws), by_cell


def _reaching(model: BoundModel, rows: pd.DataFrame, design: Design) -> Chains:
    """The model's chains, on a layout that holds the new rows too."""
    assert model.chains is not None
    chains, fitted = copy.copy(model.chains), model.panel.design
    old, series = chains.layout, chains.layout.series
    if series:
        at, regimes = design.at(series)[0], chains.regimes
        if {regimes.levels, regimes.transition, regimes.initial} & {"separate", "pooled"}:
            fault = "Each series has its own parameters, and the fit has none for the series"
            remedy = "Fit the model again with those rows, their outcomes left empty."
            refuse_rows(rows, at >= len(series[0]), fault, remedy)
        series = (Axis.of(series[0].name, range(max(len(series[0]), at.max() + 1))),)
    both = _joined(fitted, design)
    time = Axis.of(old.time.name, range(both.positions[old.time.name].max() + 1))
    chains.layout = layout = Layout.of(both, series, time)
    more = (0, layout.shape[0] - old.shape[0])
    which, period = design.level(series), design.positions[old.time.name]
    first, length = np.pad(old.first, more)[which], np.pad(old.length, more)[which]
    if chains.regimes.memory:
        remedy = "A chain starts at its series' first row. Fit again with those rows, left empty."
        refuse_rows(rows, period < first, "The period is before its series starts", remedy)
    if chains.beta:
        # The path through the fitted periods stays that of the fitted covariates.
        later = design.take(np.flatnonzero(period >= first + length))
        chains.covariates = chains.cell_covariates(_joined(fitted, later), layout.shape[1])
    return chains


def _joined(first: Design, second: Design) -> Design:
    return Design(
        {name: np.r_[at, second.positions[name]] for name, at in first.positions.items()},
        np.r_[first.covariates, second.covariates],
        np.r_[first.transition_covariates, second.transition_covariates],
        {name: np.r_[values, second.slopes[name]] for name, values in first.slopes.items()},
        np.r_[first.offset, second.offset],
        np.r_[first.trials, second.trials],
    )
