"""Metropolis-Hastings proposals on a network."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pgmkit.discrete.chain import MarkovChain
from pgmkit.discrete.errors import check_size
from pgmkit.discrete.samplers.target import Target
from pgmkit.errors import ModelError


def proposal_matrices(target: Target, proposal: Mapping[str, Any] | None) -> list[np.ndarray]:
    """For each free variable, the probability of proposing each state from each; else uniform."""
    if proposal is not None and not isinstance(proposal, Mapping):
        raise ModelError("Here a proposal is {variable: matrix of proposal probabilities}.")
    given = dict(
        zip(target.variables.positions(proposal or {}), (proposal or {}).values(), strict=True)
    )
    check_size(sum(target.sizes[v] ** 2 for v in target.free), "The proposals")
    matrices = {v: np.full((target.sizes[v],) * 2, 1 / target.sizes[v]) for v in target.free}
    for variable, matrix in given.items():
        try:
            chain = MarkovChain(matrix, target.states[variable].labels)
        except ModelError as error:
            raise ModelError(f"The proposal for {target.names([variable])[0]}: {error}") from None
        matrices[variable] = chain.matrix
    return [matrices[variable] for variable in target.free]


def hampered(target: Target, matrices: list[np.ndarray]) -> list[int]:
    """The variables whose proposals may not connect all their possible states."""
    ruled = {v for table in target.tables if not table.values.all() for v in table.scope}
    found = []
    for variable, matrix in zip(target.free, matrices, strict=True):
        moves = ((matrix > 0) & (matrix.T > 0)) | np.eye(len(matrix), dtype=bool)
        if moves.all():
            continue
        if variable in ruled or not MarkovChain(moves / moves.sum(axis=1)[:, None]).is_irreducible:
            found.append(variable)
    return found


def on_codes(target: Target, proposal: Callable[..., Any]) -> Callable[..., Any]:
    """A function of {variable: state}, as a function of the array of codes."""
    names, states = target.variables, target.states
    if len(target.sizes) > len(states):
        raise ModelError("A proposal function cannot be used with an event as evidence.")

    def propose(codes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        case = {name: states[v].labels[codes[v]] for v, name in enumerate(names.labels)}
        result = proposal(case, rng)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Mapping)):
            raise ModelError("A proposal must return ({variable: state}, log ratio).")
        changes, log_ratio = result
        for variable, state in zip(names.positions(changes), changes.values(), strict=True):
            code = states[variable].position(state)
            if variable in target.findings.observed and code != codes[variable]:
                log_ratio = -np.inf  # a move away from the evidence is always rejected
            codes[variable] = code
        return codes, log_ratio

    return propose
