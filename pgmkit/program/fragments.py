"""Pieces of a Stan program, as plain data.

stanc keeps a vector in its fast struct-of-arrays layout only if every vector it is computed from
or into keeps it too, so one wrong expression slows a whole program several times over. Code
written here must not index single entries in a loop (use `entry`), multiply data by a scalar
parameter (use `rep_vector`), or pass parameters to `?:`, `to_matrix`, `append_row`, `mean`,
`fmax` or `pow`. A test holds every program to this. A long vector is also combined with a scalar
parameter through `rep_vector`, as Stan's gradient for the direct form is not vectorised.
"""

import textwrap
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import sparse

Kind = Literal["free", "ordered", "positive_ordered", "row_stochastic"]


@dataclass(frozen=True)
class Datum:
    declaration: str
    value: Any
    note: str


@dataclass(frozen=True)
class Parameter:
    """A declaration, and where on the unconstrained scale its values are likely to be."""

    name: str
    shape: tuple[str, ...]
    size: int  # of the unconstrained vector
    note: str
    kind: Kind = "free"
    lower: str | None = None
    upper: str | None = None
    multiplier: str | None = None
    centre: float | np.ndarray = 0.0
    spread: float | np.ndarray = 1.0
    latent: bool = False  # a standardised effect, of no interest in itself

    @property
    def is_probit(self) -> bool:
        """A share such as rho often piles up at a bound, where its logit has a long, slow tail."""
        return bool(not self.shape and self.lower and self.upper and "infinity" not in self.lower)


@dataclass
class Fragment:
    """What one part of a model adds to each block of the program."""

    title: str
    functions: list[str] = field(default_factory=list)  # files in stan/functions
    data: dict[str, Datum] = field(default_factory=dict)
    parameters: list[Parameter] = field(default_factory=list)
    results: list[str] = field(default_factory=list)  # declarations of transformed parameters
    body: list[str] = field(default_factory=list)
    late_body: list[str] = field(default_factory=list)  # runs once `eta` holds all other terms
    priors: list[str] = field(default_factory=list)

    def add_data(self, name: str, value: Any, *shape: str, note: str = "") -> str:
        """Declare data of the value's type, and any sizes that `shape` names. Returns `name`."""
        array = np.asarray(value)
        for size, length in zip(shape, array.shape, strict=True):
            if size.isidentifier():
                self.data.setdefault(size, Datum("int", length, ""))
        if array.dtype.kind in "iub":
            kind = f"array[{', '.join(shape)}] int" if shape else "int"
            array = array.astype(np.int64)
        else:
            kind = stan_type(shape)
        self.data[name] = Datum(kind, array if shape else array.item(), note)
        return name

    def add_index(self, name: str, positions: np.ndarray, size: str, note: str = "") -> str:
        """Declare positions that count from 0 here and from 1 in Stan."""
        return self.add_data(name, np.asarray(positions, np.int64) + 1, size, note=note)

    def add_sparse(self, name: str, matrix: Any, shape: str, vector: str, note: str) -> str:
        """Declare a sparse matrix. Returns the expression for its product with `vector`."""
        rows = sparse.csr_array(matrix, dtype=float)
        self.add_data(f"{name}_values", rows.data, f"{name}_size", note=f"{note}, by sparse rows")
        self.add_index(f"{name}_columns", rows.indices, f"{name}_size")
        self.add_index(f"{name}_starts", rows.indptr, shape.partition(",")[0] + " + 1")
        parts = f"{name}_values, {name}_columns, {name}_starts"
        return f"csr_matrix_times_vector({shape},\n    {parts}, {vector})"

    def add_latent(self, name: str, sizes: dict[str, int], note: str) -> str:
        """Declare a vector or matrix parameter that is about standard normal."""
        for size, length in sizes.items():
            self.add_data(size, length)
        count = int(np.prod(list(sizes.values())))
        self.parameters.append(Parameter(name, tuple(sizes), count, note, latent=True))
        return name

    def write(self, code: str, late: bool = False) -> None:
        (self.late_body if late else self.body).extend(lines(code))


def lines(code: str) -> list[str]:
    return textwrap.dedent(code).strip("\n").rstrip().splitlines()


def stan_type(shape: tuple[str, ...], constraint: str = "") -> str:
    if not shape:
        return f"real{constraint}"
    return f"{'vector' if len(shape) == 1 else 'matrix'}{constraint}[{', '.join(shape)}]"


def entry(vector: str, position: str) -> str:
    """One entry of a vector, read in a way that keeps the vector's fast layout inside a loop."""
    return f"sum({vector}[{position}:{position}])"


def indented(code: list[str], levels: int = 1) -> list[str]:
    return [f"{'  ' * levels}{line}" if line else "" for text in code for line in text.split("\n")]


def membership(group: np.ndarray, n_groups: int) -> sparse.csr_array:
    """The matrix that sums rows into their groups."""
    rows = np.arange(len(group))
    return sparse.csr_array((np.ones(len(group)), (group, rows)), (n_groups, len(group)))
