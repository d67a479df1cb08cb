"""The labelled dimensions of a model: areas, periods, groups, states, coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.graph import Graph
from pgmkit.io.ids import factorize_ids, find_ids
from pgmkit.io.periods import Timeline


@dataclass(frozen=True, eq=False)
class Axis:
    """Frozen levels, named after their column. Areas carry a graph, and periods a timeline."""

    name: str
    labels: pd.Index
    graph: Graph | None = None
    timeline: Timeline | None = None

    @classmethod
    def of(cls, name: str, labels: Any) -> "Axis":
        return cls(name, pd.Index(labels, name=name))

    @classmethod
    def of_graph(cls, column: str, graph: Graph) -> "Axis":
        return cls(column, graph.nodes.rename(column), graph=graph)

    @classmethod
    def of_time(cls, values: pd.Series, column: str) -> "Axis":
        timeline = Timeline.through(values, column)
        return cls(column, timeline.labels, timeline=timeline)

    @classmethod
    def of_groups(cls, values: pd.Series, column: str) -> "Axis":
        return cls.of(column, factorize_ids(values, column=column)[1])

    def __len__(self) -> int:
        return len(self.labels)

    def locate(self, values: pd.Series) -> np.ndarray:
        """Each value's position. Later periods and new groups lie past the end."""
        if self.graph is not None:
            return self.graph.locate(values, column=self.name)
        if self.timeline is not None:
            return self.timeline.locate(values, beyond=True)
        positions = find_ids(values, self.labels, self.name)
        if (new := positions < 0).any():
            positions[new] = len(self) + factorize_ids(values[new], column=self.name)[0]
        return positions

    def relabelled(self, values: pd.Series) -> pd.Index:
        """The values as this axis spells them. New groups keep their own spelling."""
        positions, labels = self.locate(values), self.labels
        beyond = positions.max(initial=0) + 1 - len(self)
        if beyond > 0 and self.timeline is None:
            return pd.Index(values, name=self.name)
        if beyond > 0 and self.timeline is not None:
            labels = self.timeline.extended(beyond).labels
        return labels[positions]


def state_axis(n_states: int, name: str = "state") -> Axis:
    return Axis.of(name, np.arange(1, n_states + 1))


def shape_of(axes: tuple[Axis, ...]) -> tuple[int, ...]:
    return tuple(len(axis) for axis in axes)
