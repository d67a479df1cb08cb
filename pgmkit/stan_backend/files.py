"""The JSON that CmdStan reads and the CSV that it writes."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import stanio

from pgmkit.errors import SamplingError

_STAT_NAMES = {
    "stepsize": "step_size",
    "treedepth": "tree_depth",
    "n_leapfrog": "n_steps",
    "divergent": "diverging",
}
_STAT_TYPES = {"tree_depth": int, "n_steps": int, "diverging": bool}


@dataclass(frozen=True)
class Output:
    """What one process gave. Every array has the draws first, then Stan's shape.

    `variables` holds parameters, transformed parameters and generated quantities, all as floats,
    and none whose size is zero.
    """

    variables: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    gradients: np.ndarray | None = None  # of the log density, in the unconstrained parameters

    @property
    def step_size(self) -> float:
        """The step size of NUTS after any warm-up."""
        return float(self.stats["step_size"][-1])


@dataclass(frozen=True)
class Table:
    """The whole rows of a CSV file. The header is empty if Stan never wrote one."""

    header: bytes
    rows: np.ndarray

    def output(self) -> Output:
        variables: dict[str, np.ndarray] = {}
        stats: dict[str, np.ndarray] = {}
        for name, variable in _layout(self.header).items():
            columns = self.rows[:, variable.start_idx : variable.end_idx]
            values = columns.reshape(len(columns), *variable.dimensions, order="F")
            if name.endswith("__"):
                stat = _STAT_NAMES.get(name[:-2], name[:-2])
                stats[stat] = values.astype(_STAT_TYPES.get(stat, float))
            else:
                variables[name] = values.copy()  # so that keeping one does not keep them all
        return Output(variables, stats)


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    arrays = {name: _numbers(name, value) for name, value in values.items()}
    if all(np.isfinite(array).all() for array in arrays.values()):
        path.write_bytes(orjson.dumps(arrays, option=orjson.OPT_SERIALIZE_NUMPY))
    else:  # orjson, though far quicker, would write infinities as null
        path.write_text(json.dumps({name: array.tolist() for name, array in arrays.items()}))


def read_table(path: Path) -> Table:
    """Read up to the last whole line. The caller knows how many rows there should be."""
    if not path.exists():
        return Table(b"", np.empty((0, 0)))
    with path.open("rb", buffering=1 << 18) as file:
        lines = (line for line in file if line.endswith(b"\n") and line[0] not in b"#\r\n")
        header = next(lines, b"").strip()
        row = np.dtype((float, (header.count(b",") + 1,)))
        return Table(header, np.fromiter(map(_parse_row, lines), row))


def _parse_row(line: bytes) -> list[float]:
    try:
        return orjson.loads(b"[%b]" % line)
    except orjson.JSONDecodeError:  # JSON has no inf or nan
        return [float(cell) for cell in line.split(b",")]


def _numbers(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise SamplingError(f"Stan takes only numbers, but `{name}` holds {array.dtype}.")
    return np.asarray(array, float if array.dtype.kind == "f" else np.int64, order="C")[()]


@functools.lru_cache(maxsize=16)
def _layout(header: bytes) -> dict[str, stanio.Variable]:
    return stanio.parse_header(header.decode())
