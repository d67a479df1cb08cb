"""A sampler's exact transition matrix, computed with the same routines that it runs."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from pgmkit.discrete.chain import MAX_STATES, MarkovChain
from pgmkit.discrete.exact.arithmetic import relative
from pgmkit.discrete.names import Names
from pgmkit.discrete.samplers import loops
from pgmkit.discrete.samplers.blocks import schedule
from pgmkit.discrete.samplers.program import Program, assemble
from pgmkit.discrete.samplers.proposals import proposal_matrices
from pgmkit.discrete.samplers.run import check_method
from pgmkit.discrete.samplers.target import Target, log_score
from pgmkit.errors import LimitError


def kernel(
    target: Target, method: str, blocks: str | Sequence[Names], proposal: Any
) -> MarkovChain:
    """A chain on the possible joint states of the unobserved variables."""
    check_method(method, blocks, proposal, ("gibbs", "metropolis"))
    if prod(target.sizes[v] for v in target.free) > MAX_STATES:
        raise LimitError(
            f"The {len(target.free):,} unobserved variables have over {MAX_STATES:,} joint "
            "states, the limit for a kernel. Observe more of them."
        )
    combinations = list(product(*(range(target.sizes[v]) for v in target.free)))
    states = np.tile(target.blank(), (len(combinations), 1))
    states[:, target.free] = combinations
    scores = log_score(target.tables, states)
    target.findings.require_possible(scores.max())
    possible = scores > -np.inf
    plan = schedule(target, blocks if method == "gibbs" else [])
    program = assemble(target.tables, target.sizes, plan.updates)
    if method == "gibbs":
        steps = [_block_step(program, block, states) for block in range(len(plan.updates))]
    else:
        matrices = list(enumerate(proposal_matrices(target, proposal)))
        moves = [_metropolis_step(program, b, matrix, states) for b, matrix in matrices]
        steps = [sum(moves) / len(moves)] * len(moves) if moves else []
    transitions = np.eye(len(states))[possible]
    for step in steps:
        transitions = transitions @ step
    shown = [v for v in target.free if v < len(target.states)]
    labels = [tuple(target.states[v].labels[row[v]] for v in shown) for row in states[possible]]
    return MarkovChain(transitions[:, possible], labels)


def _same_outside(states: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Rows of state numbers that differ only within `block`."""
    outside = states.copy()
    outside[:, block] = 0
    _, group = np.unique(outside, axis=0, return_inverse=True)
    return np.argsort(group.ravel(), kind="stable").reshape(group.max() + 1, -1)


def _logs(program: Program, bucket: int, state: np.ndarray) -> np.ndarray:
    logs = np.empty(program.sizes[program.bucket_variable[bucket]])
    loops.conditional(program, bucket, state, logs)
    return logs


def _scattered(groups: np.ndarray, matrices: Any) -> sparse.csr_array:
    """The matrix that moves within each row of `groups` by the matching one of `matrices`."""
    values, rows, columns = np.broadcast_arrays(matrices, groups[:, :, None], groups[:, None, :])
    return sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())))


def _block_step(program: Program, block: int, states: np.ndarray) -> sparse.csr_array:
    buckets = range(*program.block_start[block : block + 2])
    groups = _same_outside(states, program.bucket_variable[buckets])
    chance, scratch = np.ones(len(states)), np.empty(program.sizes.max())
    for group in groups:
        loops.send_messages(program, block, states[group[0]].copy(), scratch, True)
        for number, bucket in product(group, buckets):
            weights = relative(_logs(program, bucket, states[number])[None])[0]
            code = states[number, program.bucket_variable[bucket]]
            chance[number] *= weights[code] / max(weights.sum(), 1)
    return _scattered(groups, chance[groups][:, None, :])


def _metropolis_step(
    program: Program, bucket: int, proposal: np.ndarray, states: np.ndarray
) -> sparse.csr_array:
    groups, size = _same_outside(states, program.bucket_variable[[bucket]]), len(proposal)
    matrices, flat = np.zeros((len(groups), size, size)), proposal.flatten()
    for group, matrix in zip(groups, matrices, strict=True):
        logs = _logs(program, bucket, states[group[0]])
        for old, new in product(range(size), repeat=2):
            accepted = loops.acceptance(logs, flat, size, old, new)
            matrix[old, new] += proposal[old, new] * accepted
            matrix[old, old] += proposal[old, new] * (1 - accepted)
    return _scattered(groups, matrices)
