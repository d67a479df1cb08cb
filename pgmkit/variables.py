"""Posterior variables, and parameters that take a prior for each of their entries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from pgmkit.errors import DataError, ModelError
from pgmkit.io.ids import match_ids
from pgmkit.priors import POSITIVE, REAL, Fixed, Prior, Range
from pgmkit.program.fragments import Fragment, Parameter
from pgmkit.rows.axes import Axis, shape_of

Draws = Mapping[str, np.ndarray]  # by public name, each (draw, *dims)
Values = dict[str, np.ndarray]  # one draw


@dataclass(eq=False)
class Variable:
    """A labelled variable of the posterior, and where Stan's output holds it."""

    name: str
    stan: str
    axes: tuple[Axis, ...] = ()
    prior: str = ""  # in words; empty for what is derived
    is_effect: bool = False  # a term's effect, rather than one of its parameters
    index: np.ndarray | None = None  # of each entry in the flattened Stan variable
    fixed: np.ndarray = field(default_factory=lambda: np.array(False))  # entries that never vary
    support: Range = REAL
    is_simplex: bool = False  # along its last axis

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.axes)

    @property
    def free(self) -> np.ndarray:
        """Which entries vary, flattened."""
        return ~np.broadcast_to(self.fixed, self.shape).ravel()

    def entry_labels(self) -> list[str]:
        """Such as "transition[1,2]", flattened."""
        return [f"{self.name}[{at}]" for at in _positions(self.axes)] if self.axes else [self.name]

    def read(self, output: Draws) -> np.ndarray:
        flat = output[self.stan].reshape(len(output[self.stan]), -1)
        return flat.reshape(-1, *self.shape) if self.index is None else flat[:, self.index]


class Quantity:
    """A scalar or array whose entries each have a prior or a fixed value. Stan holds it flat.

    `prior` is one prior for all entries, a list with one for each state, or a dict by the labels
    of the first axis. `default` fills what it leaves open, and may be an array of priors.
    """

    def __init__(
        self,
        name: str,
        stan: str,
        prior: Any,
        default: Any,
        support: Range = REAL,
        axes: tuple[Axis, ...] = (),
    ) -> None:
        self.name, self.stan, self.axes = name, stan, axes
        self.size = f"{stan}_count"
        table = np.full(shape_of(axes), None, dtype=object)
        table[...] = default
        _fill(table, prior, axes, name)
        self.priors: list[Prior | Fixed] = list(table.ravel())
        self.is_fixed = np.array([isinstance(p, Fixed) for p in self.priors], bool)
        ranges = {p: _range(p, support, name) for p in set(self.priors)}
        self.ranges = np.array([ranges[p] for p in self.priors]).reshape(-1, 2)
        self.support = support

    @property
    def variable(self) -> Variable:
        fixed = self.is_fixed.reshape(shape_of(self.axes))
        words = self.describe()
        return Variable(self.name, self.stan, self.axes, words, fixed=fixed, support=self.support)

    def declare(
        self, code: Fragment, note: str, typical: Any = None, unit: Any = None, spread: float = 1.0
    ) -> None:
        """Add the parameter and its priors. Starts lie within about `spread` units of `typical`."""
        self.declare_values(code, note, typical, unit, spread)
        self.declare_priors(code, self.stan)

    def declare_values(
        self, code: Fragment, note: str, typical: Any = None, unit: Any = None, spread: float = 1.0
    ) -> None:
        free = ~self.is_fixed
        shape = (self.size,) if self.axes else ()
        name = self.stan
        if self.axes:
            code.add_data(self.size, len(free))
        if not free.all():
            values = np.array([p.value if isinstance(p, Fixed) else 0.0 for p in self.priors])
            given = code.add_data(f"{name}_fixed", values if shape else values[0], *shape)
            code.results.append(f"{f'vector[{self.size}]' if shape else 'real'} {name};  // {note}")
            code.write(f"{name} = {given};")
            if not free.any():
                return
            shape, name = (f"{name}_n_free",), f"{name}_free"
            index = code.add_index(f"{name}_index", np.flatnonzero(free), *shape)
            code.write(f"{self.stan}[{index}] = {name};")
        lower, upper = self.ranges[free].T
        bounded = np.isfinite(self.ranges[free]).any()
        units = np.broadcast_to(1.0 if unit is None else unit, free.shape)[free]
        multiplier = None
        if unit is not None and not bounded:
            multiplier = code.add_data(f"{name}_unit", units if shape else units[0], *shape)
        centre = np.zeros(free.sum())
        if typical is not None:
            typical = np.broadcast_to(typical, free.shape)[free]
            with np.errstate(divide="ignore", invalid="ignore"):
                above = np.where(np.isinf(upper), np.log(typical - lower), 0.0)
            centre = np.nan_to_num(above if bounded else typical / units, neginf=0, posinf=0)
        bounds = (
            _bound(code, f"{name}_min", lower, shape),
            _bound(code, f"{name}_max", upper, shape),
        )
        low = bounds[0] or (bounds[1] and "negative_infinity()")
        code.parameters.append(
            Parameter(
                name, shape, len(centre), note, "free", low, bounds[1], multiplier, centre, spread
            )
        )

    def declare_priors(self, code: Fragment, subject: str) -> None:
        """State the priors about the Stan expression `subject`, one statement for each kind."""
        kinds = dict.fromkeys(type(p) for p in self.priors if isinstance(p, Prior))
        for number, kind in enumerate(kinds, 1):
            members = [i for i, p in enumerate(self.priors) if type(p) is kind]
            prefix = f"{self.stan}_prior{number if len(kinds) > 1 else ''}"
            size, target = self.size, subject
            if len(members) < len(self.priors):
                size = f"{prefix}_size"
                target = (
                    f"({subject})[{code.add_index(f'{prefix}_index', np.array(members), size)}]"
                )
            each = [p.arguments() for p in self.priors if isinstance(p, Prior) and type(p) is kind]
            names = []
            for argument in each[0]:
                value = np.array([arguments[argument] for arguments in each])
                value = value if self.axes else value[0]
                sizes = [size if self.axes else f"{prefix}_size"] * value.ndim
                names.append(code.add_data(f"{prefix}_{argument}", value, *sizes))
            code.functions += kind.functions
            code.priors.append(kind.stan.format(*names, x=target))

    def draw(self, rng: np.random.Generator, size: int | None = None) -> np.ndarray:
        """One draw from the priors, or `size` of them."""
        values = np.empty((size or 1, len(self.priors)))
        for prior in dict.fromkeys(self.priors):
            members = np.array([p == prior for p in self.priors])
            count = len(values) * int(members.sum())
            if isinstance(prior, Fixed):
                values[:, members] = prior.value
            else:
                drawn = prior.draw(self.ranges[members.argmax()], rng, count)
                values[:, members] = drawn.reshape(len(values), -1)
        shaped = values.reshape(-1, *shape_of(self.axes))
        return shaped if size else shaped[0]

    def describe(self) -> str:
        words = [str(p) for p in self.priors]
        if len(set(words)) == 1:
            return words[0]
        entries = zip(_positions(self.axes), words, strict=True)
        return ", ".join(f"[{at}] {text}" for at, text in entries)


def _positions(axes: tuple[Axis, ...]) -> list[str]:
    return [",".join(at) for at in product(*(axis.labels.astype(str).tolist() for axis in axes))]


def _fill(table: np.ndarray, prior: Any, axes: tuple[Axis, ...], name: str) -> None:
    if prior is None:
        return
    if isinstance(prior, Fixed) and np.ndim(prior.value):
        prior = prior.value
    if isinstance(prior, Mapping) and axes:
        try:
            rows = match_ids(list(prior), axes[0].labels, f"the prior of {name}", "the model")
        except DataError as error:
            raise ModelError(str(error)) from None
        for row, each in zip(rows, prior.values(), strict=True):
            _fill(table[row, ...], each, axes[1:], name)
    elif isinstance(prior, list | tuple | np.ndarray) and axes:
        along = next((i for i, axis in enumerate(axes) if axis.name == "state"), 0)
        if len(prior) != len(axes[along]):
            raise ModelError(
                f"{name} has {len(axes[along])} entries along {axes[along].name!r}, but its prior "
                f"lists {len(prior)}."
            )
        for i, each in enumerate(prior):
            _fill(
                np.moveaxis(table, along, 0)[i, ...], each, axes[:along] + axes[along + 1 :], name
            )
    elif isinstance(prior, Prior | Fixed | Real):
        table[...] = Fixed(prior) if isinstance(prior, Real) else prior
    else:
        raise ModelError(
            f"The prior of {name} must be a value such as pk.Normal(0, 1), or a number to fix it "
            f"at, not {prior!r}."
        )


def _range(prior: Prior | Fixed, support: Range, name: str) -> Range:
    if isinstance(prior, Fixed):
        if not support[0] <= prior.value <= support[1] or (support == POSITIVE and not prior.value):
            raise ModelError(f"{name} lies between {support[0]} and {support[1]}: not {prior}.")
        return support
    lower, upper = max(prior.support[0], support[0]), min(prior.support[1], support[1])
    if lower >= upper:
        raise ModelError(f"{prior} leaves no room for {name}, which lies in {support}.")
    return lower, upper


def _bound(code: Fragment, name: str, values: np.ndarray, shape: tuple[str, ...]) -> str | None:
    if np.isinf(values).all():
        return None
    if len(set(values)) == 1 and values[0] in (-1, 0, 1):
        return str(math.floor(values[0]))
    return code.add_data(name, values if shape else values[0], *shape)
