"""Drawing parameters and data from a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmkit import hmm
from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError, listing
from pgmkit.io.ids import match_ids
from pgmkit.variables import Values, Variable


@dataclass(frozen=True)
class Simulated:
    """Simulated data, and the values that produced it under the posterior's names.

    `rows` holds each row's `eta`, its noise included, and under regimes its `state`.
    """

    data: pd.DataFrame
    values: Values
    rows: pd.DataFrame


def checked_values(model: BoundModel, given: Mapping[str, Any]) -> Values:
    """A user's values as arrays of the posterior's shapes."""
    variables = {variable.name: variable for variable in model.variables}
    if not isinstance(given, Mapping):
        raise ModelError(f"The values are a dict, such as {{'intercept': 0.5}}, not {given!r}.")
    if unknown := [name for name in given if name not in variables]:
        raise ModelError(
            f"The model has no {listing(map(repr, unknown))}. It has {listing(variables, 30)}."
        )
    return {name: _as_array(variables[name], value) for name, value in given.items()}


def _as_array(variable: Variable, value: Any) -> np.ndarray:
    try:
        if isinstance(value, Mapping | pd.Series):
            labelled = pd.Series(value)
            order = match_ids(variable.axes[0].labels, labelled.index, variable.name, "its values")
            if len(labelled) > len(order):
                raise ValueError(f"it has no {listing(labelled.index.delete(order))}")
            value = labelled.iloc[order].tolist()
        array = np.array(np.broadcast_to(np.asarray(value, float), variable.shape))
    except (TypeError, ValueError, IndexError) as error:
        dims = ", ".join(f"{axis.name}: {len(axis)}" for axis in variable.axes)
        raise ModelError(f"{variable.name} takes numbers of the shape ({dims}): {error}") from None
    low, high = variable.support
    if not (np.isfinite(array) & (array >= low) & (array <= high)).all():
        raise ModelError(f"{variable.name} must be finite and lie between {low} and {high}.")
    if variable.is_simplex and not np.allclose(array.sum(axis=-1), 1, atol=1e-4):
        raise ModelError(f"Each row of {variable.name} must sum to 1.")
    return array


def draw_values(model: BoundModel, given: Values, rng: np.random.Generator) -> Values:
    """Every variable: as given, or else from its prior given those that it depends on."""
    values = dict(given)
    for part in (model.slopes, model.intercepts, model.chains, model.observations):
        if part:
            part.draw(values, rng)
    for term in model.terms:
        for quantity in term.quantities:
            values.setdefault(quantity.name, quantity.draw(rng))
        if term.axes and term.name not in values:
            values[term.name] = term.draw_effect(values, rng)
    return {variable.name: np.asarray(values[variable.name]) for variable in model.variables}


def simulate(model: BoundModel, given: Mapping[str, Any], rng: np.random.Generator) -> Simulated:
    values = draw_values(model, checked_values(model, given), rng)
    draws, panel = {name: value[None] for name, value in values.items()}, model.panel
    design, state = panel.design, np.zeros(len(panel.design), np.intp)
    if chains := model.chains:
        start = np.broadcast_to(
            chains.initial_of(draws)[0], (chains.layout.shape[0], model.n_states)
        )
        paths = hmm.simulate(start, chains.transition_of(draws)[0], chains.layout.shape[1], rng)
        state = paths[chains.layout.cells(design)]

    def in_state(by_state: np.ndarray) -> np.ndarray:
        full = np.broadcast_to(by_state[0], (len(design), model.n_states))
        return full[np.arange(len(design)), state]

    eta = in_state(model.predictor(draws, design, rng))
    if (sd := model.noise_sd(draws, design, rng)) is not None:
        eta = rng.normal(eta, in_state(sd))
    extras = {name: in_state(v) for name, v in model.observations.extras(draws, design).items()}
    y = model.family.sample(eta + design.offset, extras, rng)
    rows = pd.DataFrame({"eta": eta} | ({"state": state + 1} if chains else {}), panel.index())
    return Simulated(_with_outcomes(model, y), values, rows)


def _with_outcomes(model: BoundModel, y: np.ndarray) -> pd.DataFrame:
    panel, outcomes = model.panel, model.spec.outcomes
    in_given_order = np.empty(len(y), np.int64 if model.family.is_count else float)
    in_given_order[panel.order] = y
    data = panel.table.assign(
        **dict(zip(outcomes, in_given_order.reshape(len(outcomes), -1), strict=True))
    )
    data.attrs = {"notes": [f"{listing(outcomes)}: simulated from the model, not observed."]}
    return data
