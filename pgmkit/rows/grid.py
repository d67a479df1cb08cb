"""Rows as the cells of a table over two axes, such as areas by periods."""

from dataclasses import dataclass

import numpy as np

from pgmkit.rows.axes import Axis, shape_of


@dataclass(frozen=True, eq=False)
class Grid:
    """A cell holds one row at most. Stan lists the cells with the first axis fastest."""

    axes: tuple[Axis, ...]
    at: tuple[np.ndarray, ...]  # each row's place on each axis

    @property
    def n_cells(self) -> int:
        return len(self.axes[0]) * len(self.axes[1])

    def table(self, by_row: np.ndarray) -> np.ndarray:
        """(row, ...) as (first, second, ...), with 0 in the empty cells."""
        table = np.zeros((*shape_of(self.axes), *by_row.shape[1:]), by_row.dtype)
        table[self.at] = by_row
        return table

    def cells(self, by_row: np.ndarray) -> np.ndarray:
        """(row, ...) as (cell, ...), with 0 in the empty cells."""
        return self.table(by_row).swapaxes(0, 1).reshape(self.n_cells, *by_row.shape[1:])

    def split(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(row, column) as a sum of three: by the first axis, by the second, and by row.

        Each column goes whole into the first of them that can hold it.
        """
        parts = []
        for axis, at in zip(self.axes, self.at, strict=True):
            by_level = np.zeros((len(axis), columns.shape[1]))
            by_level[at] = columns
            fits = (by_level[at] == columns).all(axis=0)
            parts.append(by_level * fits)
            columns = columns * ~fits
        return parts[0], parts[1], columns
