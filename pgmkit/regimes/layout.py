"""Where rows lie in their series. A cell is one series in one period, and has one state."""

import math
from dataclasses import dataclass

import numpy as np

from pgmkit.errors import LimitError
from pgmkit.program.fragments import membership
from pgmkit.rows.axes import Axis
from pgmkit.rows.design import Design

MAX_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Layout:
    """Each series starts afresh at its own first row, and is padded at its end with empty cells."""

    series: tuple[Axis, ...]  # empty if all rows share one chain
    time: Axis
    first: np.ndarray  # period of each series
    length: np.ndarray  # in periods, gaps included; 0 for an area without rows

    @classmethod
    def of(cls, design: Design, series: tuple[Axis, ...], time: Axis) -> "Layout":
        which, period = design.level(series), design.positions[time.name]
        n_series = len(series[0]) if series else 1
        first, last = np.full(n_series, len(time)), np.full(n_series, -1)
        np.minimum.at(first, which, period)
        np.maximum.at(last, which, period)
        length = np.maximum(last - first + 1, 0)
        if n_series * length.max() > MAX_CELLS:
            raise LimitError(
                f"{n_series:,} series of up to {length.max():,} periods are more than "
                f"{MAX_CELLS:,} cells. Use longer periods, or fit the series in batches."
            )
        return cls(series, time, np.where(length > 0, first, 0), length)

    @property
    def shape(self) -> tuple[int, int]:
        """(series, step)."""
        return len(self.first), int(self.length.max())

    def cells(self, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """Each row's series, and its step within that series."""
        which = design.level(self.series)
        return which, design.positions[self.time.name] - self.first[which]

    def sum_by_cell(self, by_row: np.ndarray, design: Design) -> np.ndarray:
        """(draw, row, state) to (draw, series, step, state). A cell without rows gets 0."""
        n_draws, n_rows, n_states = by_row.shape
        cell = np.ravel_multi_index(self.cells(design), self.shape)
        n_cells = math.prod(self.shape)
        if np.bincount(cell).max(initial=0) <= 1:
            totals = np.zeros((n_draws, n_cells, n_states))
            totals[:, cell] = by_row
        else:
            members = membership(cell, n_cells)
            totals = (members @ by_row.swapaxes(0, 1).reshape(n_rows, -1)).reshape(
                n_cells, n_draws, -1
            )
            totals = totals.swapaxes(0, 1)
        return totals.reshape(n_draws, *self.shape, n_states)
