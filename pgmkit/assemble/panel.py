"""The user's table, checked and put in one order, whatever order it came in."""

import re
from copy import deepcopy

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, LimitError, ModelError, listing
from pgmkit.families import Family
from pgmkit.io.counts import parse_outcome
from pgmkit.rows.axes import Axis
from pgmkit.rows.design import Design
from pgmkit.rows.formula import (
    Covariates,
    numeric_column,
    refuse_rows,
    require_columns,
    split_formula,
)
from pgmkit.specification import OUTCOME, ROW, Specification

MAX_ROWS = 5_000_000
MAX_INTERVAL = 1_000


class Panel:
    """Rows sorted by their keys. Several outcomes are stacked, one row for each.

    `lower` and `upper` bound each row's outcome: equal if it is known, NaN if it is missing.
    """

    def __init__(self, spec: Specification, table: pd.DataFrame, family: Family) -> None:
        if not isinstance(table, pd.DataFrame):
            raise DataError("The data must be a pandas DataFrame. pk.read_table reads a file.")
        if table.empty:
            raise DataError("The data has no rows.")
        if len(table) > MAX_ROWS:
            raise LimitError(f"The data has {len(table):,} rows, and the limit is {MAX_ROWS:,}.")
        if table.columns.has_duplicates:
            raise DataError(
                f"Columns repeat: {listing(table.columns[table.columns.duplicated()])}."
            )
        table = _with_index_as_columns(table, spec)
        require_columns(table, spec.outcomes, "the outcome")
        self.spec, self.family, self.table = spec, family, pd.DataFrame(table).copy()
        self.table.attrs = deepcopy(table.attrs)  # its notes, and how expected counts were made
        rows = self.prepared(table)
        self.axes = {column: self._axis(rows, column) for column in spec.axis_columns}
        keys = [self.axes[key].locate(rows[key]) for key in spec.keys]
        self.order = np.lexsort(keys[::-1]) if keys else np.arange(len(rows))
        self.rows = rows.iloc[self.order]
        self.covariates = Covariates.bind(split_formula(spec.formula)[1], self.rows)
        drivers = spec.regimes and spec.regimes.covariates
        self.drivers = Covariates.bind(drivers or "1", self.rows)
        self._refuse_clashes()
        self.design = self.locate(self.rows)
        self._refuse_repeats()
        self.lower, self.upper = self.outcome_of(self.rows, self.design)
        if not self.informative.any():
            raise DataError(f"Column {listing(map(repr, spec.outcomes))} has no values to fit.")

    @property
    def informative(self) -> np.ndarray:
        """Which rows the likelihood holds: not those without an outcome, exposure or trials."""
        design = self.design
        return ~np.isnan(self.lower) & np.isfinite(design.offset) & (design.trials > 0)

    @property
    def coefficients(self) -> list[str]:
        outcomes, names = self.spec.outcomes, self.covariates.names
        return names if len(outcomes) == 1 else [f"{y}:{x}" for y in outcomes for x in names]

    def index(self, rows: pd.DataFrame | None = None) -> pd.Index:
        """The keys of the panel's rows, or of other prepared ones, spelt as the axes spell them."""
        rows = self.rows if rows is None else rows
        labels = [self.axes[key].relabelled(rows[key]) for key in self.spec.keys]
        if len(labels) > 1:
            return pd.MultiIndex.from_arrays(labels)
        return labels[0] if labels else rows.index

    def prepared(self, table: pd.DataFrame) -> pd.DataFrame:
        """A copy with the columns that pgmkit adds, and a row for each outcome."""
        spec = self.spec
        rows = pd.DataFrame(_with_index_as_columns(table, spec)).copy()
        if spec.regimes and not spec.regimes.time:
            series = rows[spec.regimes.by] if spec.regimes.by in rows else np.zeros(len(rows))
            rows[ROW] = rows.groupby(np.asarray(series), dropna=False).cumcount().to_numpy()
        if len(spec.outcomes) > 1:
            rows = pd.concat([rows.assign(**{OUTCOME: name}) for name in spec.outcomes])
        rows.attrs = {"keys": spec.keys}
        require_columns(rows, spec.axis_columns, "the terms, regimes or strata")
        return rows

    def locate(self, rows: pd.DataFrame) -> Design:
        """Prepared rows as numbers. They may be new: later periods, other covariates."""
        positions = {name: axis.locate(rows[name]) for name, axis in self.axes.items()}
        covariates, n_outcomes = self.covariates.matrix(rows), len(self.spec.outcomes)
        if n_outcomes > 1:
            owner = np.eye(n_outcomes)[positions[OUTCOME]]
            covariates = (owner[:, :, None] * covariates[:, None, :]).reshape(len(rows), -1)
        slopes = {
            term.slope: numeric_column(rows, term.slope, f"the slope of {term.label!r}")
            for term in self.spec.terms
            if term.slope
        }
        drivers = self.drivers.matrix(rows)
        return Design(
            positions, covariates, drivers, slopes, self._offset(rows), self._trials(rows)
        )

    def outcome_of(self, rows: pd.DataFrame, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """The bounds of each prepared row's outcome."""
        lower, upper = np.empty(len(rows)), np.empty(len(rows))
        which = design.positions[OUTCOME] if len(self.spec.outcomes) > 1 else np.zeros(len(rows))
        for number, column in enumerate(self.spec.outcomes):
            mine = which == number
            cells = rows[column][mine]
            lower[mine], upper[mine] = parse_outcome(cells, column, self.spec.suppressed)
        name, family = f"Column {listing(map(repr, self.spec.outcomes))}", self.family
        refuse_rows(rows, lower < family.lowest, f"{name} is negative")
        if not family.is_count:
            refuse_rows(rows, upper > lower, f"{name} holds an interval, which only counts may,")
            refuse_rows(rows, np.isinf(design.offset) & (lower >= 0), "The exposure is 0")
            return lower, upper
        refuse_rows(rows, lower % 1 > 0, f"{name} is not a whole number")
        fault = f"{name} is above 0, but the exposure {self.spec.exposure!r} is 0,"
        refuse_rows(rows, np.isinf(design.offset) & (lower > 0), fault)
        if family.link == "logit":
            refuse_rows(rows, lower > design.trials, f"{name} is above the number of trials")
            upper = np.minimum(upper, design.trials)
        if (upper - lower > MAX_INTERVAL).any():
            raise LimitError(
                f"{name} has intervals wider than {MAX_INTERVAL:,}. Leave those empty."
            )
        return lower, upper

    def _axis(self, rows: pd.DataFrame, column: str) -> Axis:
        if column in self.spec.graphs:
            return Axis.of_graph(column, self.spec.graphs[column])
        if column in self.spec.times:
            return Axis.of_time(rows[column], column)
        if column == OUTCOME and len(self.spec.outcomes) > 1:
            return Axis.of(column, self.spec.outcomes)
        return Axis.of_groups(rows[column], column)

    def _offset(self, rows: pd.DataFrame) -> np.ndarray:
        if self.spec.exposure is None:
            return np.zeros(len(rows))
        if self.family.link != "log":
            raise ModelError(
                f"The {self.family.name} family takes no exposure; binomial has trials=."
            )
        exposure = numeric_column(rows, self.spec.exposure, "the exposure")
        refuse_rows(rows, exposure < 0, f"The exposure {self.spec.exposure!r} is negative")
        with np.errstate(divide="ignore"):
            return np.log(exposure)

    def _trials(self, rows: pd.DataFrame) -> np.ndarray:
        if self.spec.trials is None:
            return np.ones(len(rows))
        if self.family.link != "logit":
            raise ModelError("trials= is for the binomial family. The others take exposure=.")
        trials = numeric_column(rows, self.spec.trials, "the trials")
        refuse_rows(rows, (trials < 0) | (trials % 1 > 0), f"{self.spec.trials!r} is not a count")
        return trials

    def _refuse_clashes(self) -> None:
        spec = self.spec
        if both := set(spec.outcomes) & set(self.covariates.columns):
            raise ModelError(f"{listing(map(repr, both))} is on both sides of the formula.")
        added = {ROW} if spec.regimes and not spec.regimes.time else set()
        added |= {OUTCOME} if len(spec.outcomes) > 1 else set()
        used = {*spec.outcomes, *self.covariates.columns, spec.exposure, spec.trials, *spec.strata}
        used |= {column for term in spec.terms for column in (*term.columns, term.slope)}
        if taken := added & used & set(self.table.columns):
            raise ModelError(
                f"This model needs the name {listing(map(repr, taken))} for itself. "
                "Rename that column."
            )

    def _refuse_repeats(self) -> None:
        spec = self.spec
        if spec.area_column is None:
            return  # rows of one period may be anything: areas, strata, replicates
        # Without periods, a grouping may be what tells an area's rows apart.
        columns = spec.keys if spec.time_column else spec.axis_columns
        cells = pd.DataFrame({column: self.design.positions[column] for column in columns})
        repeated = cells.duplicated(keep=False).to_numpy()
        is_unnamed_panel = not spec.time_column and len(cells[~repeated]) < len(
            cells[repeated].drop_duplicates()
        )
        if not is_unnamed_panel:
            remedy = (
                "Sum or remove those rows or, if they are strata, name their columns in strata=."
            )
            refuse_rows(
                self.rows, repeated, f"The same {' and '.join(columns)} is repeated", remedy
            )


def _with_index_as_columns(table: pd.DataFrame, spec: Specification) -> pd.DataFrame:
    """The model may name levels of the index, as after a `groupby` or `set_index`."""
    named = {*spec.axis_columns, *re.findall(r"(?<=`)[^`]+(?=`)|[\w.]+", spec.formula)}
    levels = [name for name in table.index.names if name in named and name not in table]
    return table.reset_index(levels) if levels else table
