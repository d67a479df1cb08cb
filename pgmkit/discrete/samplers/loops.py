"""The compiled inner loops. Each changes `state`, a code for every variable, in place."""

import numpy as np
from numba import njit

from pgmkit.discrete.samplers.program import Program


@njit(cache=True)
def conditional(program: Program, bucket: int, state: np.ndarray, logs: np.ndarray) -> None:
    """Fill `logs` with the bucket's log weight for each state of its variable."""
    variable = program.bucket_variable[bucket]
    size = program.sizes[variable]
    for code in range(size):
        logs[code] = 0.0
    for entry in range(program.bucket_start[bucket], program.bucket_start[bucket + 1]):
        table, stride = program.input_table[entry], program.input_stride[entry]
        index = program.table_offset[table] - state[variable] * stride
        for axis in range(program.table_start[table], program.table_start[table + 1]):
            index += state[program.axis_variable[axis]] * program.axis_stride[axis]
        for code in range(size):
            logs[code] += program.logs[index + code * stride]


@njit(cache=True)
def _exponentiate(logs: np.ndarray, size: int) -> tuple[float, float]:
    """Turn logs into weights relative to the largest; return that log and the weights' sum."""
    top, total = -np.inf, 0.0
    for code in range(size):
        top = max(top, logs[code])
    for code in range(size):
        gap = logs[code] - top
        logs[code] = 0.0 if logs[code] == -np.inf else 1.0 if gap == 0 else np.exp(gap)
        total += logs[code]
    return top, total


@njit(cache=True)
def _choose(weights: np.ndarray, size: int, threshold: float) -> int:
    chosen = 0
    for code in range(size):
        if weights[code] > 0:  # rounding must never pick an impossible state
            chosen = code
            threshold -= weights[code]
            if threshold < 0:
                break
    return chosen


@njit(cache=True)
def send_messages(
    program: Program, block: int, state: np.ndarray, scratch: np.ndarray, everything: bool
) -> None:
    """Eliminate a block's variables. Messages that cannot change are skipped unless asked for."""
    for bucket in range(program.block_start[block], program.block_start[block + 1]):
        table = program.bucket_message[bucket]
        if table < 0 or not (everything or program.bucket_varies[bucket]):
            continue
        size = program.sizes[program.bucket_variable[bucket]]
        first, end = program.table_start[table], program.table_start[table + 1]
        for axis in range(first, end):
            state[program.axis_variable[axis]] = 0
        for index in range(program.table_offset[table], program.table_offset[table + 1]):
            conditional(program, bucket, state, scratch)
            top, total = _exponentiate(scratch, size)
            program.logs[index] = top + np.log(total) if total > 0 else -np.inf
            for axis in range(end - 1, first - 1, -1):
                variable = program.axis_variable[axis]
                state[variable] += 1
                if state[variable] < program.sizes[variable]:
                    break
                state[variable] = 0


@njit(cache=True)
def gibbs(
    program: Program,
    state: np.ndarray,
    draws: np.ndarray,
    warmup: int,
    fresh: bool,
    rng: np.random.Generator,
) -> bool:
    """Fill `draws`, one sweep each. False if some block has no possible state.

    `fresh` says that the program's messages have not been computed yet.
    """
    scratch = np.empty(program.sizes.max())
    for sweep in range(-warmup, len(draws)):
        for block in range(len(program.block_start) - 1):
            first, end = program.block_start[block], program.block_start[block + 1]
            if end - first > 1:
                send_messages(program, block, state, scratch, fresh)
            for bucket in range(end - 1, first - 1, -1):
                variable = program.bucket_variable[bucket]
                conditional(program, bucket, state, scratch)
                _, total = _exponentiate(scratch, program.sizes[variable])
                if total == 0:
                    return False
                state[variable] = _choose(scratch, program.sizes[variable], rng.random() * total)
        fresh = False
        if sweep >= 0:
            for variable in range(len(state)):
                draws[sweep, variable] = state[variable]
    return True


@njit(cache=True)
def acceptance(logs: np.ndarray, proposal: np.ndarray, size: int, old: int, new: int) -> float:
    """The Metropolis-Hastings probability of a move; `proposal` is a flat square matrix."""
    back, forth = proposal[new * size + old], proposal[old * size + new]
    if back == 0 or forth == 0 or logs[new] == -np.inf:
        return 0.0
    return np.exp(min(0.0, logs[new] - logs[old] + np.log(back) - np.log(forth)))


@njit(cache=True)
def metropolis(
    program: Program,
    proposals: np.ndarray,
    proposal_start: np.ndarray,
    state: np.ndarray,
    draws: np.ndarray,
    warmup: int,
    rng: np.random.Generator,
) -> float:
    """Between draws, propose as many changes as there are variables, each to a random one.

    A fixed scan could cycle for ever. Returns the share of proposals accepted.
    """
    logs, count, accepted = np.empty(program.sizes.max()), len(program.bucket_variable), 0
    for sweep in range(-warmup, len(draws)):
        for _ in range(count):
            bucket = int(rng.random() * count)
            variable = program.bucket_variable[bucket]
            size, old = program.sizes[variable], state[variable]
            proposal = proposals[proposal_start[bucket] :]
            new = _choose(proposal[old * size :], size, rng.random())
            conditional(program, bucket, state, logs)
            if rng.random() < acceptance(logs, proposal, size, old, new):
                state[variable] = new
                accepted += sweep >= 0
        if sweep >= 0:
            for variable in range(len(state)):
                draws[sweep, variable] = state[variable]
    return accepted / max(1, count * len(draws))
