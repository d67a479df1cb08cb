"""The regular grid of periods behind a time column."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pgmkit.errors import DataError, LimitError, listing
from pgmkit.io.dates import day_comes_first, parse_times
from pgmkit.io.ids import as_series, match_ids
from pgmkit.io.misleading import refuse_misleading_times

MAX_PERIODS = 2_000_000
_DAY = 86_400_000_000  # microseconds
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
_UNITS = {"d": "day", "w": "week", "m": "month", "q": "quarter", "y": "year"}
_SLACK = 0.02  # of a step, for fractions written with few decimals, such as 2020.083

Kind = Literal["number", "date", "month", "period", "category"]


@dataclass(frozen=True)
class Timeline:
    """Period i lies at `origin + i * step` on an axis of numbers, microseconds or months."""

    kind: Kind
    origin: Any
    step: Any
    n_periods: int
    column: str = "time"
    # The day of the month (31 for its last), a Period's frequency, or the categories.
    anchor: Any = None
    dayfirst: bool | None = field(default=None, compare=False)

    @classmethod
    def from_values(cls, series: Any, column: str = "time", step: Any = None) -> "Timeline":
        """As `through`, but refusing times that most likely mean something else."""
        refuse_misleading_times(as_series(series), column)
        return cls.through(series, column, step)

    @classmethod
    def through(cls, series: Any, column: str, step: Any = None) -> "Timeline":
        """The coarsest regular grid through every value. Gaps become periods of the grid.

        `step` is a number for numbers and Periods, and for dates a Timedelta, a number of days,
        or text such as "14 days", "week", "month", "quarter" or "year".
        """
        series = as_series(series)
        codes, values = _distinct_times(series, column)
        if not len(codes):
            raise DataError(f"Column {column!r} has no rows.")
        if isinstance(series.dtype, pd.CategoricalDtype) and series.cat.ordered:
            first, last = int(series.cat.codes.min()), int(series.cat.codes.max())
            categories = tuple(series.cat.categories[first:])
            return cls("category", 0, 1, last - first + 1, column, categories)
        dayfirst = day_comes_first(values, column) if values.dtype.kind == "O" else None
        times = parse_times(values, column, dayfirst).unique().sort_values()
        kind, anchor, size = _axis(times, step, column)
        ticks = _ticks(times, kind)
        size = size or _usual_step(ticks, kind)
        n_periods = round((ticks[-1] - ticks[0]) / size) + 1
        timeline = cls(kind, ticks[0].item(), size, n_periods, column, anchor, dayfirst)
        timeline._positions(times)
        if step is None:
            _check_plausible(times, n_periods, column)
        return timeline.extended(0)

    def __len__(self) -> int:
        return self.n_periods

    @property
    def labels(self) -> pd.Index:
        """Every period of the grid, gaps included."""
        return self.labels_at(np.arange(self.n_periods)).rename(self.column)

    def extended(self, n_periods: int) -> "Timeline":
        """The same grid with `n_periods` more periods at its end."""
        total = self.n_periods + int(n_periods)
        if n_periods < 0:
            raise DataError(f"A timeline cannot be extended by {n_periods} periods.")
        if total > MAX_PERIODS:
            raise LimitError(
                f"Column {self.column!r} spans {total:,} periods, and the limit is "
                f"{MAX_PERIODS:,}. Sum the data into longer periods."
            )
        if self.kind == "category" and total > len(self.anchor):
            raise DataError(
                f"Column {self.column!r} has no category after {self.anchor[-1]!r}. Add the "
                "future periods to its categories, or use numbers or dates."
            )
        return replace(self, n_periods=total)

    def locate(self, values: Any, beyond: bool = False) -> np.ndarray:
        """Each value's period, from 0. `beyond` allows periods after the last, for forecasts."""
        codes, times = _distinct_times(as_series(values), self.column)
        if not len(codes):
            return codes
        if self.kind == "category":
            positions = match_ids(times, self.anchor, self.column, "the periods")
        else:
            positions = self._positions(parse_times(times, self.column, self.dayfirst))
        outside = (positions < 0) | ((positions >= self.n_periods) & (not beyond))
        if outside.any():
            first, last = _shown(self.labels_at(np.array([0, self.n_periods - 1])))
            raise DataError(
                f"Column {self.column!r} has {listing(_shown(times[outside]))}, outside the "
                f"periods from {first} to {last}."
            )
        return positions[codes]

    def position_of(self, time: Any) -> int:
        """One time's period, which may lie before the first or after the last."""
        if self.kind == "category":
            return int(self.locate([time], beyond=True)[0])
        return int(self._positions(parse_times(pd.Index([time]), self.column, self.dayfirst))[0])

    def labels_at(self, positions: np.ndarray) -> pd.Index:
        """The periods at these positions, which may lie outside the timeline."""
        ticks = self.origin + self.step * positions
        if self.kind == "category":
            return pd.Index(self.anchor)[positions]
        if self.kind == "period":
            return pd.PeriodIndex.from_ordinals(ticks, freq=self.anchor)
        if self.kind == "date":
            return pd.DatetimeIndex(ticks.astype("datetime64[us]"))
        if self.kind == "month":
            months = ticks.astype("datetime64[M]")
            last_days = (months + 1).astype("datetime64[D]") - 1
            days = np.minimum(months.astype("datetime64[D]") + (self.anchor - 1), last_days)
            return pd.DatetimeIndex(days.astype("datetime64[us]"))
        return pd.Index(ticks.round(10) if ticks.dtype.kind == "f" else ticks)

    def _positions(self, times: pd.Index) -> np.ndarray:
        example = self.labels_at(np.array([0]))
        if self.kind == "period" and isinstance(times, pd.DatetimeIndex):
            times = times.to_period(self.anchor)
        if _family(times) != _family(example):
            raise DataError(
                f"Column {self.column!r} has {_shown(times)[0]}, but its periods are written "
                f"like {_shown(example)[0]}."
            )
        steps = (_ticks(times, self.kind) - self.origin) / self.step
        positions = np.rint(steps).astype(np.int64)
        if isinstance(self.step, float):
            astray = ~(np.abs(steps - positions) <= _SLACK)
        else:
            astray = self.labels_at(positions) != times
        if astray.any():
            grid = ", ".join(_shown(self.labels_at(np.arange(3))))
            raise DataError(
                f"Column {self.column!r} is not regular: {listing(_shown(times[astray]))} "
                f"falls between the periods {grid}, ... Correct those times, sum the rows into "
                "periods with sum_periods, or number the periods 1, 2, 3, ..."
            )
        return positions


def parse_step(step: Any) -> tuple[Literal["date", "month"], int]:
    """The length of a period, in microseconds or in calendar months."""
    text = str(step).strip().lower().replace("daily", "day")
    words = re.fullmatch(r"(\d*)[ -]*(day|week|fortnight|month|quarter|year|[dwmqy])(s|ly)?", text)
    kind: Literal["date", "month"] = "date"
    if words:
        count, unit = int(words[1] or 1), _UNITS.get(words[2], words[2])
        kind = "month" if unit in _MONTHS_IN else "date"
        size = count * (_MONTHS_IN.get(unit) or _DAYS_IN[unit] * _DAY)
    elif text.isdecimal():
        size = int(text) * _DAY
    else:
        length = pd.to_timedelta(step, errors="coerce")
        size = 0 if pd.isna(length) else length // pd.Timedelta(microseconds=1)
    if size <= 0:
        raise DataError(
            f"{step!r} is not the length of a period. Give a number of days, or text such as "
            "'14 days', 'week', 'month', 'quarter' or 'year'."
        )
    return kind, size


def _distinct_times(series: pd.Series, column: str) -> tuple[np.ndarray, pd.Index]:
    codes, values = pd.factorize(series)
    absent = (codes < 0) | series.isin([v for v in (np.inf, -np.inf) if series.dtype.kind == "f"])
    if absent.any():
        raise DataError(
            f"Column {column!r} has no time in rows {listing(series.index[absent])}. "
            "Fill the times in, or remove those rows."
        )
    return codes, values


def _family(times: pd.Index) -> str:
    return times.freqstr if isinstance(times, pd.PeriodIndex) else str(times.dtype.kind == "M")


def _shown(times: pd.Index) -> list[str]:
    return times.astype(str).tolist()


def _ticks(times: pd.Index, kind: Kind) -> np.ndarray:
    if kind == "period":
        return times.asi8
    if kind == "number":
        return times.to_numpy()
    unit = "M" if kind == "month" else "us"
    return times.to_numpy().astype(f"datetime64[{unit}]").astype(np.int64)


def _axis(times: pd.Index, step: Any, column: str) -> tuple[Kind, Any, Any]:
    """The kind of axis, its anchor, and the step in its units if the user gave one."""
    if not isinstance(times, pd.DatetimeIndex):
        if step is not None and not (isinstance(step, int | float | np.number) and step > 0):
            raise DataError(f"The step of column {column!r} must be a positive number.")
        if isinstance(times, pd.PeriodIndex):
            return "period", times.freqstr, step and int(step)
        return "number", None, float(step) if step and times.dtype.kind == "f" else step
    day = 31 if times.is_month_end.all() else int(times.day.max())
    if step is not None:
        kind, size = parse_step(step)
        return kind, day if kind == "month" else None, size
    monthly = (times.day == np.minimum(day, times.days_in_month)).all() and times.is_normalized
    return ("month", day, None) if monthly and len(times) > 1 else ("date", None, None)


def _usual_step(ticks: np.ndarray, kind: Kind) -> Any:
    gaps = np.diff(ticks)
    if ticks.dtype.kind == "f":
        gaps = gaps[gaps > 1e-12 * np.abs(ticks).max()]
        return float(gaps.sum() / np.rint(gaps / gaps.min()).sum()) if len(gaps) else 1.0
    if not len(gaps):
        return _DAY if kind == "date" else 1
    common = int(np.gcd.reduce(gaps))
    usual = int(pd.Series(gaps).mode()[0])
    # One mistyped date must not turn weekly data into days that are nearly all gaps.
    natural = common % (7 * _DAY) == 0 or (common in gaps and usual <= 3 * common)
    return common if kind != "date" or natural else usual


def _check_plausible(times: pd.Index, n_periods: int, column: str) -> None:
    if n_periods > max(20 * len(times), 200):
        raise DataError(
            f"Column {column!r} has {len(times):,} different times from {_shown(times)[0]} to "
            f"{_shown(times)[-1]}, but a regular grid through them has {n_periods:,} periods. "
            "Look for a mistyped time, sum the rows into periods, or number the periods."
        )
