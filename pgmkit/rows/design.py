"""Rows as numbers: where each lies on the model's axes, and its covariates."""

from dataclasses import dataclass

import numpy as np

from pgmkit.rows.axes import Axis, shape_of
from pgmkit.rows.grid import Grid


@dataclass(frozen=True, eq=False)
class Design:
    positions: dict[str, np.ndarray]  # by axis; later periods and new groups lie past its end
    covariates: np.ndarray  # (row, coefficient)
    transition_covariates: np.ndarray
    slopes: dict[str, np.ndarray]  # the columns whose slopes vary
    offset: np.ndarray  # log exposure, -inf where there is none
    trials: np.ndarray

    def __len__(self) -> int:
        return len(self.offset)

    def take(self, rows: np.ndarray | slice) -> "Design":
        return Design(
            {name: values[rows] for name, values in self.positions.items()},
            self.covariates[rows],
            self.transition_covariates[rows],
            {name: values[rows] for name, values in self.slopes.items()},
            self.offset[rows],
            self.trials[rows],
        )

    def at(self, axes: tuple[Axis, ...]) -> tuple[np.ndarray, ...]:
        return tuple(self.positions[axis.name] for axis in axes)

    def level(self, axes: tuple[Axis, ...]) -> np.ndarray:
        """Each row's entry in a flattened array over `axes`."""
        if not axes:
            return np.zeros(len(self), np.intp)
        return np.asarray(np.ravel_multi_index(self.at(axes), shape_of(axes)))


@dataclass(frozen=True, eq=False)
class Context:
    """What a part of the model may know of the data when it binds."""

    axes: dict[str, Axis]
    design: Design  # of the rows that Stan sees, in its order
    precision: np.ndarray  # roughly, of each row's linear predictor
    location: np.ndarray  # and where the row alone would put it, log exposure included
    level: np.ndarray  # the intercept of a model with nothing else, for each outcome
    unit: np.ndarray  # how far the linear predictor may vary, for each outcome
    has_regimes: bool
    grid: Grid | None = None  # if the likelihood is written for one: see `assemble.crossed`

    @property
    def outcome_axes(self) -> tuple[Axis, ...]:
        return (self.axes["outcome"],) if len(self.unit) > 1 else ()
