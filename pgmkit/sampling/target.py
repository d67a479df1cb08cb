"""A posterior, as much of it as a worker needs to sample it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmkit.sampling.leaps import Leaps
from pgmkit.sampling.space import Space
from pgmkit.variables import Values, Variable

# An exact move of a point, given the model's values there.
Move = Callable[[np.ndarray, Values, np.random.Generator], np.ndarray]


@dataclass(frozen=True, eq=False)
class Target:
    code: str  # the preconditioned program
    data: dict[str, Any]
    space: Space
    variables: list[Variable]
    jump: Move | None
    leap: Leaps | None
    n_scores: int  # rows times states: with the parameters, what a gradient costs

    def read(self, output: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Stan's output as the posterior's variables, each (draw, *dims)."""
        return {variable.name: variable.read(output) for variable in self.variables}


def stan_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1, 2**31))
