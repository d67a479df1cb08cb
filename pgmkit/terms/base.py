"""The contract of a term. A new term is one module with a subclass of each class here."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from pgmkit.errors import LimitError, ModelError
from pgmkit.graph import Graph
from pgmkit.priors import POSITIVE, Fixed, HalfNormal, Prior, Range
from pgmkit.program.fragments import Fragment
from pgmkit.rows.axes import Axis, shape_of
from pgmkit.rows.design import Context, Design
from pgmkit.variables import Draws, Quantity, Values, Variable

MAX_LEVELS = 2_000_000


@dataclass(frozen=True)
class Term:
    """What the user asks for. `slope` names a covariate whose slope varies, in place of a level."""

    kind: ClassVar[str]
    _: KW_ONLY
    name: str | None = None
    slope: str | None = None

    @property
    def label(self) -> str:
        return self.name or self.kind

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that index the effect."""
        return ()

    @property
    def areas(self) -> dict[str, Graph]:
        """The column that holds areas, if any, and their graph."""
        return {}

    @property
    def times(self) -> tuple[str, ...]:
        """The column that holds periods, if any."""
        return ()

    @property
    def unstructured(self) -> Any:
        """The sd prior of a part that is independent between levels, or False if it has none."""
        return False

    @property
    def is_row_noise(self) -> bool:
        """Whether that part has a value for each row, which results integrate out."""
        return False

    def bind(self, context: Context, prefix: str, absorbs: bool) -> "BoundTerm":
        """Freeze the levels. Stan names start with `prefix`.

        One term at most `absorbs`: it samples its unstructured part relative to what the data
        say given all other terms, which removes the ridges between them.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class SpatialTerm(Term):
    area: str
    graph: Graph

    def __post_init__(self) -> None:
        if not isinstance(self.graph, Graph):
            raise ModelError(
                f"{self.kind} needs a pk.Graph, not a {type(self.graph).__name__}. "
                "Build one with pk.Graph.from_edges, from_geometry or read."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.area, *self.times)

    @property
    def areas(self) -> dict[str, Graph]:
        return {self.area: self.graph}


@dataclass(frozen=True)
class TemporalTerm(Term):
    time: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.time,)

    @property
    def times(self) -> tuple[str, ...]:
        return (self.time,)


@dataclass(frozen=True)
class GaussianLevels:
    """Area levels that are `basis @ c`, with independent normal c, given the other parameters."""

    parameter: str  # in Stan; c is `per_unit` times its unconstrained value
    basis: np.ndarray
    sd: np.ndarray
    per_unit: np.ndarray


class BoundTerm:
    """A term bound to data: its Stan code, and its effect in NumPy."""

    equation: str  # the effect's distribution, in words
    has_gaussian_levels = False  # whether the effect can move in one area alone

    def __init__(self, term: Term, context: Context, prefix: str, title: str) -> None:
        self.term, self.name, self.prefix = term, term.label, prefix
        self.axes: tuple[Axis, ...] = tuple(context.axes[column] for column in term.columns)
        self.code = Fragment(title)
        self.quantities: list[Quantity] = []
        self.is_on_grid = context.grid is not None
        self.stan_effect: str | None = None  # what `eta` gains, by row or, on a grid, by level
        self.stan_noise_sd: str | None = None  # the sd of each row's own noise
        self.size = f"{prefix}_n"
        n_levels = int(np.prod(shape_of(self.axes)))
        refuse_over(MAX_LEVELS, n_levels, f"The term {self.name!r}", "levels")
        self.level = context.design.level(self.axes)
        self.weights = context.design.slopes[term.slope] if term.slope else None
        squares = 1.0 if self.weights is None else np.square(self.weights)
        self.information = np.bincount(self.level, context.precision * squares, n_levels)
        self.unit = float(context.unit.max() / (np.sqrt(np.mean(squares)) or 1.0))

    # ---- building the Stan code

    def declare_effect(self) -> None:
        """Declare the finished effect, under the term's prefix, and add it to each row."""
        self.code.add_data(self.size, len(self.information))
        self.code.results.append(f"vector[{self.size}] {self.prefix};")
        self.stan_effect = self.prefix if self.is_on_grid else self._on_rows(self.prefix)

    def _on_rows(self, effect: str) -> str:
        index = self.code.add_index(f"{self.prefix}_level", self.level, "n_rows", "each row's")
        if self.weights is None:
            return f"{effect}[{index}]"
        covariate = self.code.add_data(f"{self.prefix}_covariate", self.weights, "n_rows")
        return f"{covariate} .* {effect}[{index}]"

    def add_parameter(
        self,
        suffix: str,
        prior: Any,
        default: Prior,
        support: Range,
        note: str,
        typical: float | None = None,
        axes: tuple[Axis, ...] = (),
        unit: float | None = None,
    ) -> str:
        """Declare a parameter that the posterior calls `<name>_<suffix>`. Returns Stan's name."""
        names = f"{self.name}_{suffix}", f"{self.prefix}_{suffix}"
        self.quantities.append(Quantity(*names, prior, default, support, axes))
        self.quantities[-1].declare(self.code, note, typical, unit)
        return names[1]

    def add_sd(
        self,
        prior: Any,
        note: str,
        suffix: str = "sd",
        gain: float = 1.0,
        axes: tuple[Axis, ...] = (),
    ) -> str:
        """Declare an sd, which gives an effect about `gain` times as large."""
        scale = self.unit / gain
        return self.add_parameter(suffix, prior, HalfNormal(scale), POSITIVE, note, scale / 3, axes)

    # ---- what the rest of pgmkit reads

    @property
    def variables(self) -> list[Variable]:
        effect = Variable(self.name, self.prefix, self.axes, is_effect=True)
        return [quantity.variable for quantity in self.quantities] + [effect]

    def value(self, draws: Draws, suffix: str) -> np.ndarray:
        return draws[f"{self.name}_{suffix}"]

    def effect(self, draws: Draws) -> np.ndarray:
        """(draw, *axes)."""
        return draws[self.name]

    def extend(self, draws: Draws, n_levels: int, rng: np.random.Generator) -> np.ndarray:
        """The effect, carried on until its last axis has `n_levels`."""
        raise ModelError(f"The term {self.name!r} cannot be carried on to new periods or groups.")

    def contribution(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray:
        """What the term adds to each row's linear predictor, (draw, row), its row noise apart."""
        at = design.at(self.axes)
        needed = int(at[-1].max(initial=0)) + 1
        beyond = needed > len(self.axes[-1])
        effect = self.extend(draws, needed, rng) if beyond else self.effect(draws)
        rows = effect.reshape(len(effect), -1)[:, np.ravel_multi_index(at, effect.shape[1:])]
        return rows * design.slopes[self.term.slope] if self.term.slope else rows

    def noise_sd(self, draws: Draws, design: Design, rng: np.random.Generator) -> np.ndarray | None:
        """The sd of each row's own noise, broadcastable to (draw, row)."""
        return None

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        """A draw of the effect from its prior, given the term's parameters."""
        raise NotImplementedError

    def gaussian_levels(self, values: Values) -> GaussianLevels:
        """What the regime jumps need of an effect that `has_gaussian_levels`."""
        raise NotImplementedError

    def conditionals(self, draws: Draws) -> tuple[np.ndarray, np.ndarray] | None:
        """Each level's prior mean and sd given the other levels, if it can move alone."""
        return None

    def parts(self, draws: Draws) -> dict[str, np.ndarray]:
        """The conditional means of the effect's components, if it is a sum: each (draw, *axes)."""
        return {}


def refuse_over(limit: int, count: int, what: str, of: str, remedy: str = "") -> None:
    if count > limit:
        raise LimitError(f"{what} has {count:,} {of}, and the limit is {limit:,}. {remedy}".strip())


def is_fixed(prior: Any) -> bool:
    return isinstance(prior, Fixed | int | float)
