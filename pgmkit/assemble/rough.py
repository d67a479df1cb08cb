"""What each row alone says about its linear predictor. It sets default priors and coordinates."""

import numpy as np

from pgmkit.assemble.panel import Panel
from pgmkit.errors import DataError
from pgmkit.rows.design import Context
from pgmkit.specification import OUTCOME


def rough_context(panel: Panel, used: np.ndarray, has_regimes: bool) -> Context:
    family, design, outcomes = panel.family, panel.design.take(used), panel.spec.outcomes
    lower, upper = panel.lower[used], panel.upper[used]
    outcome = design.positions[OUTCOME] if len(outcomes) > 1 else np.zeros(len(used))
    precision, location = np.empty(len(used)), np.empty(len(used))
    level, unit = np.empty(len(outcomes)), np.ones(len(outcomes))
    for number, column in enumerate(outcomes):
        mine = outcome == number
        if not mine.any():
            raise DataError(f"Column {column!r} has no values to fit.")
        low, high, offset, trials = (
            lower[mine],
            upper[mine],
            design.offset[mine],
            design.trials[mine],
        )
        level[number] = family.crude_level((low + high) / 2, offset, trials)
        crude = level[number] + offset
        expected = family.mean(crude, {"trials": trials, "zero_prob": np.zeros(1)})
        y = np.clip(expected, low, high)
        exact, location[mine] = family.pseudo_data(y, crude, trials)
        # An interval says less than a count: add the variance of a uniform over it.
        precision[mine] = exact / (1 + np.square(high - low) / 12 / np.maximum(y, 1))
        if family.link == "identity":
            unit[number] = y.std() or abs(y[0]) or 1.0
    return Context(panel.axes, design, precision, location, level, unit, has_regimes)
