"""Parameters that ascend with the state, which is what keeps states from swapping labels."""

import numpy as np
from scipy import sparse

from pgmkit.errors import ModelError
from pgmkit.priors import POSITIVE, REAL, Fixed
from pgmkit.program.fragments import Fragment, Parameter
from pgmkit.variables import Quantity

_MOST_REJECTIONS = 200


class Ascending:
    """A quantity whose last axis is the state. It ascends in every row, or in the first alone."""

    def __init__(self, quantity: Quantity, every_row: bool) -> None:
        self.quantity, self.n_states = quantity, len(quantity.axes[-1])
        self.rows = np.arange(len(quantity.priors) // self.n_states)[: None if every_row else 1]
        name = quantity.name
        if quantity.is_fixed.all():
            values = [p.value for p in quantity.priors if isinstance(p, Fixed)]
            if (np.diff(np.reshape(values, (-1, self.n_states))[self.rows]) <= 0).any():
                raise ModelError(f"The states are ordered by {name}, so its values must ascend.")
        elif quantity.is_fixed.any() or (quantity.ranges != quantity.support).any():
            raise ModelError(
                f"The states are ordered by {name}, so its priors cannot bound it, and it must be "
                "fixed in every state or in none."
            )
        elif quantity.support != REAL and (quantity.support != POSITIVE or len(quantity.axes) > 1):
            raise ModelError(f"States cannot be ordered by {name}. Let the intercept switch too.")

    def declare(self, code: Fragment, name: str, typical: np.ndarray, unit: np.ndarray) -> None:
        """Declare the vector `name`. `typical` is (row, state) and ascends; `unit` is (row,)."""
        quantity, note = self.quantity, "ascending with the state"
        size = code.add_data(quantity.size, len(quantity.priors))
        steps = np.diff(typical, prepend=0.0)
        is_gap = np.zeros(steps.shape, bool)
        is_gap[self.rows, 1:] = True
        is_gap |= quantity.support == POSITIVE
        centre = np.where(is_gap, np.log(np.where(is_gap, steps, 1.0)), steps).ravel()
        spread = 0.5 * np.where(is_gap, 1.0, unit[:, None]).ravel()
        where = {"centre": centre, "spread": spread}
        if len(steps) == 1:
            kind = "ordered" if quantity.support == REAL else "positive_ordered"
            code.parameters.append(Parameter(name, (size,), len(centre), note, kind, **where))  # type: ignore[arg-type]
            return
        floor = code.add_data(f"{name}_floor", np.where(is_gap, 0, -np.inf).ravel(), size)
        note = "the first state's value, then the gaps"
        steps_name = f"{name}_steps"
        code.parameters.append(
            Parameter(steps_name, (size,), len(centre), note, lower=floor, **where)  # type: ignore[arg-type]
        )
        code.results.append(f"vector[{size}] {name};")
        code.write(f"{name} = {accumulated(code, name, size, steps.shape, steps_name)};")

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """From the priors, restricted to ascending values."""
        values = self.quantity.draw(rng)
        table = values.reshape(-1, self.n_states)
        priors = np.array(self.quantity.priors, object).reshape(table.shape)[self.rows]
        if (priors == priors[:, :1]).all():
            table[self.rows] = np.sort(table[self.rows])
        for _ in range(_MOST_REJECTIONS):
            wrong = self.rows[(np.diff(table[self.rows]) <= 0).any(axis=1)]
            if not len(wrong):
                return values
            tries = self.quantity.draw(rng, 50).reshape(50, *table.shape)[:, wrong]
            first_right = (np.diff(tries) > 0).all(axis=2).argmax(axis=0)
            table[wrong] = tries[first_right, np.arange(len(wrong))]
        raise ModelError(f"The priors of {self.quantity.name} hardly ever give ascending states.")


def accumulated(code: Fragment, name: str, size: str, shape: tuple[int, ...], steps: str) -> str:
    """The expression for running totals along each row of the flattened table `steps`."""
    totals = sparse.kron(sparse.eye_array(shape[0]), np.tri(shape[1]), format="csr")
    return code.add_sparse(f"{name}_totals", totals, f"{size}, {size}", steps, "running totals")
