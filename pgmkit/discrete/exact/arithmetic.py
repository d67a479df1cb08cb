"""Two ways to multiply stacks of matrices, neither of which overflows or underflows.

`Linear` uses BLAS and carries a bound on each table's range, rescaling only when a product
might leave the range of a double. If rescaling cannot help it gives up, and `Logarithmic`,
which is slower, starts again.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from pgmkit.discrete.tables import Table, logarithm

_WIDEST = 680.0  # exp(±680) is a normal double, with room to add up 1e12 of them
_SCRATCH = 1 << 18


class OutOfRange(ArithmeticError):
    """The values of one table span more than a double can."""


@dataclass(slots=True)
class Block:
    """An array whose first axis is the evidence rows, and a bound as in `Table.spread`."""

    values: np.ndarray
    spread: float


def _generalised_product(
    first: np.ndarray, second: np.ndarray, times: np.ufunc, plus: np.ufunc
) -> np.ndarray:
    """A matrix product under other operations, in slices of the inner axis to bound memory."""
    inner = first.shape[-1]
    outer = max(len(first), len(second)) * first[0, ..., 0].size * second.shape[-1]
    width = max(1, _SCRATCH // outer)
    columns = np.moveaxis(first, -1, 0)[..., None]
    rows = np.moveaxis(second, -2, 0)[..., None, :]
    total = None
    for start in range(0, inner, width):
        terms = times(columns[start : start + width], rows[start : start + width], order="C")
        part = terms[0] if len(terms) == 1 else plus.reduce(terms)
        total = part if total is None else plus(total, part, out=total)
    assert total is not None
    return total


class Linear:
    times: np.ufunc = np.multiply

    def __init__(self) -> None:
        self.log_scale: np.ndarray | float = 0.0  # taken out of the tables so far, by row

    def load(self, table: Table) -> Block:
        return Block(table.values, table.spread)

    def product(self, first: Block, second: Block, maximise: bool = False) -> Block:
        inner = first.values.shape[-1]
        spread = self._make_room(first, second, log(inner))
        if inner == 1:
            return Block(first.values * second.values, spread)
        if maximise:
            values = _generalised_product(first.values, second.values, np.multiply, np.maximum)
            return Block(values, spread)
        return Block(first.values @ second.values, spread)

    def belief(self, first: Block, second: Block) -> np.ndarray:
        """The entry-by-entry product, up to a factor for each row."""
        self._make_room(first, second, 0.0)
        return first.values * second.values

    def logs(self, block: Block) -> np.ndarray:
        return (logarithm(block.values).T + self.log_scale).T

    def _make_room(self, first: Block, second: Block, growth: float) -> float:
        if first.spread + second.spread + growth > _WIDEST:
            for block in sorted((first, second), key=lambda block: -block.spread):
                self._centre(block)
                if first.spread + second.spread + growth <= _WIDEST:
                    break
            else:
                raise OutOfRange
        return first.spread + second.spread + growth

    def _centre(self, block: Block) -> None:
        values = block.values
        axes = tuple(range(1, values.ndim))
        high = values.max(axis=axes, keepdims=True)
        high[high == 0] = 1
        low = np.where(values > 0, values, high).min(axis=axes, keepdims=True)
        high, low = np.log(high), np.log(low)
        block.spread = float((high - low).max()) / 2
        middle = (high + low) / 2
        if max(block.spread, np.abs(middle).max()) > _WIDEST:
            raise OutOfRange
        block.values = values * np.exp(-middle)
        self.log_scale = self.log_scale + middle.ravel()


class Logarithmic:
    times: np.ufunc = np.add

    def load(self, table: Table) -> Block:
        return Block(logarithm(table.values), 0.0)

    def product(self, first: Block, second: Block, maximise: bool = False) -> Block:
        plus = np.maximum if maximise else np.logaddexp
        return Block(_generalised_product(first.values, second.values, np.add, plus), 0.0)

    def belief(self, first: Block, second: Block) -> np.ndarray:
        return relative(first.values + second.values)

    def logs(self, block: Block) -> np.ndarray:
        return block.values


def relative(logs: np.ndarray) -> np.ndarray:
    """The exponential, divided by each row's largest."""
    top = logs.max(axis=tuple(range(1, logs.ndim)), keepdims=True)
    return np.exp(logs - np.where(np.isneginf(top), 0, top))


Arithmetic = Linear | Logarithmic
