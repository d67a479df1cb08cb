"""The log likelihood of given parameters."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from pgmkit import hmm
from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError
from pgmkit.posterior.batches import Batch
from pgmkit.simulation import checked_values, draw_values


class _Given(dict[str, np.ndarray]):
    """Asks only for what the likelihood reads: an effect, say, but not that effect's sd."""

    def __missing__(self, name: str) -> NoReturn:
        raise ModelError(f"The log likelihood needs a value for {name!r}.")


def log_likelihood(model: BoundModel, given: Mapping[str, Any]) -> float:
    fixed = _fixed_values(model)
    complete = dict(given)
    for variable in model.variables:
        if isinstance(entries := given.get(variable.name), Mapping) and len(variable.axes) == 1:
            labels, held = variable.axes[0].labels, ~variable.free
            if held.any():
                known = zip(labels[held], fixed[variable.name][held], strict=True)
                complete[variable.name] = {**dict(known), **entries}
    values = _Given({v.name: fixed[v.name] for v in model.variables if not v.free.any()})
    values.update(checked_values(model, complete))
    if model.chains and model.chains.initial is None:
        values["initial"] = hmm.stationary(values["transition"])
    draws = _Given({name: value[None] for name, value in values.items()} or {"": np.zeros(1)})
    batch = Batch(model, draws)
    return float((hmm.log_likelihood(*batch.chain()) if model.chains else batch.log_prob).sum())


def _fixed_values(model: BoundModel) -> Mapping[str, np.ndarray]:
    """A draw from the prior holds every fixed value."""
    if all(variable.free.all() for variable in model.variables):
        return {}
    return draw_values(model, {}, np.random.default_rng(0))
