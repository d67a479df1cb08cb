"""Inference in hidden Markov chains, batched over any leading dimensions.

With K states and T periods, the arguments are

    initial[..., K]                   P(state at the first period)
    transition[..., T-1 or 1, K, K]   P(next state is the column | this state is the row)
    log_lik[..., T, K]                log p(that period's data | state); zero where there are none

and their leading dimensions broadcast. States are numbered from 0. Data that no path can produce
have a log likelihood of -inf and probabilities of NaN, and their paths mean nothing.

Inside, arrays are laid out as [period, state, chain], so each step works on long contiguous rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pgmkit.errors import ModelError

# Carries log weights [K, chain], whose largest is 0, across one step.
_Step = Callable[[np.ndarray, int], np.ndarray]

_LOWEST = np.finfo(float).min
_SAFE_PROBABILITY = 1e-250


def log_likelihood(initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray) -> np.ndarray:
    """log p(all data), with the states summed out: [...]."""
    chains = _Chains.of(initial, transition, log_lik)
    ahead, shifts = _forward(chains, _summing)
    return (shifts.sum(0) + _log_sum(ahead[-1] + chains.log_lik[-1])).reshape(chains.batch)


def predicted(initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray) -> np.ndarray:
    """P(state at t | data before t): [..., T, K]."""
    chains = _Chains.of(initial, transition, log_lik)
    return chains.probabilities(_forward(chains, _summing)[0])


def filtered(initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray) -> np.ndarray:
    """P(state at t | data up to and including t): [..., T, K]."""
    chains = _Chains.of(initial, transition, log_lik)
    return chains.probabilities(_log_filtered(chains, _summing))


def smooth(initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray) -> np.ndarray:
    """P(state at t | all data): [..., T, K]."""
    chains = _Chains.of(initial, transition, log_lik)
    return chains.probabilities(_log_filtered(chains, _summing) + _backward(chains))


def leave_one_out(initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray) -> np.ndarray:
    """P(state at t | data of every period but t): [..., T, K]."""
    chains = _Chains.of(initial, transition, log_lik)
    return chains.probabilities(_forward(chains, _summing)[0] + _backward(chains))


def viterbi(initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray) -> np.ndarray:
    """The most probable path: [..., T]."""
    chains = _Chains.of(initial, transition, log_lik)
    return _trace_back(chains, _log_filtered(chains, _maximising))


def sample_paths(
    initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One path from P(path | all data) for each chain: [..., T]."""
    chains = _Chains.of(initial, transition, log_lik)
    scores = _log_filtered(chains, _summing)
    # The largest of log weights plus Gumbel noise is a draw from those weights.
    scores -= np.log(rng.standard_exponential(scores.shape))
    return _trace_back(chains, scores)


def simulate(
    initial: np.ndarray, transition: np.ndarray, n_periods: int, rng: np.random.Generator
) -> np.ndarray:
    """One path from the prior for each chain, its first state drawn from `initial`: [..., T]."""
    return sample_paths(initial, transition, np.zeros((n_periods, np.shape(initial)[-1])), rng)


def stationary(transition: np.ndarray) -> np.ndarray:
    """The distribution [..., K] that `transition[..., K, K]` leaves unchanged."""
    transition = np.asarray(transition, float)
    same = np.eye(transition.shape[-1], dtype=bool)
    reaches = np.linalg.matrix_power((transition > 0) | same, len(same))
    if not reaches.all(-2).any(-1).all():
        raise ModelError(
            "The chain has no single stationary distribution, as no state can be reached from "
            "all the others."
        )
    # Leaving rates come from the moves, since 1 - P(stay) rounds to zero for a lasting state.
    moves = np.where(same, 0, transition)
    balance = np.swapaxes(moves, -1, -2) - same * moves.sum(-1, keepdims=True)
    balance[..., -1, :] = 1
    return np.linalg.solve(balance, same[-1].astype(float)).clip(min=0)


@dataclass(frozen=True)
class _Chains:
    log_initial: np.ndarray  # [K, chain]
    transition: np.ndarray  # [T-1 or 1, K, K, chain]
    log_lik: np.ndarray  # [T, K, chain]
    batch: tuple[int, ...]

    @classmethod
    def of(cls, initial: np.ndarray, transition: np.ndarray, log_lik: np.ndarray) -> "_Chains":
        first, steps, data = np.shape(initial), np.shape(transition), np.shape(log_lik)
        periods, states = data[-2:] if len(data) > 1 else (0, 0)
        allowed = [(1, states, states), (periods - 1, states, states)]
        if not periods or first[-1:] != (states,) or steps[-3:] not in allowed:
            raise ModelError(
                "Expected initial[..., K], transition[..., T-1 or 1, K, K] and log_lik[..., T, K] "
                f"with T > 0, but the shapes are {first}, {steps} and {data}."
            )
        batch = np.broadcast_shapes(first[:-1], steps[:-3], data[:-2])

        def chains_last(array: np.ndarray, own: tuple[int, ...]) -> np.ndarray:
            flat = np.broadcast_to(array, batch + own).reshape(math.prod(batch), *own)
            return np.ascontiguousarray(np.moveaxis(flat, 0, -1), float)

        return cls(
            _log(chains_last(initial, first[-1:])),
            chains_last(transition, steps[-3:]),
            chains_last(log_lik, data[-2:]),
            batch,
        )

    def restored(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array, -1, 0).reshape(self.batch + array.shape[:-1])

    def probabilities(self, log_weights: np.ndarray) -> np.ndarray:
        """Normalises in place."""
        with np.errstate(invalid="ignore"):
            log_weights -= log_weights.max(1, keepdims=True)
        weights = np.exp(log_weights, out=log_weights)
        weights /= weights.sum(1, keepdims=True)
        return self.restored(weights)


def _forward(chains: _Chains, rule: Callable[[np.ndarray], _Step]) -> tuple[np.ndarray, np.ndarray]:
    return _recurse(chains.log_initial, rule(chains.transition), chains.log_lik)


def _log_filtered(chains: _Chains, rule: Callable[[np.ndarray], _Step]) -> np.ndarray:
    ahead, _ = _forward(chains, rule)
    ahead += chains.log_lik
    return ahead


def _backward(chains: _Chains) -> np.ndarray:
    """log p(data after t | state at t), up to a constant for each t."""
    step = _summing(chains.transition[::-1].swapaxes(1, 2))
    return _recurse(np.zeros_like(chains.log_initial), step, chains.log_lik[::-1])[0][::-1]


def _recurse(start: np.ndarray, step: _Step, log_lik: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each period's log message from the periods before it, and the shifts taken out of them."""
    messages = np.empty(log_lik.shape)
    shifts = np.empty((len(log_lik) - 1, log_lik.shape[-1]))
    messages[0] = start
    with np.errstate(divide="ignore", over="ignore"):
        for t, shift in enumerate(shifts):
            weights = messages[t] + log_lik[t]
            weights -= np.maximum.reduce(weights, 0, out=shift, initial=_LOWEST)
            messages[t + 1] = step(weights, t)
    shifts[shifts == _LOWEST] = -np.inf
    return messages, shifts


def _summing(transition: np.ndarray) -> _Step:
    """A weight too small for a float matters only where the larger ones are barred from a state."""
    steps = len(transition)
    if transition.min(initial=1) > _SAFE_PROBABILITY:
        return lambda log_w, t: np.log(
            np.einsum("ic,ijc->jc", np.exp(log_w), transition[t % steps])
        )
    log_transition = _log(transition)
    return lambda log_w, t: _log_sum(log_w[:, None] + log_transition[t % steps])


def _maximising(transition: np.ndarray) -> _Step:
    log_transition = _log(transition)
    return lambda log_w, t: (log_w[:, None] + log_transition[t % len(transition)]).max(0)


def _trace_back(chains: _Chains, scores: np.ndarray) -> np.ndarray:
    """From the end, each state is the best by its score and the move to the state after it."""
    log_transition = _log(chains.transition)
    each = np.arange(scores.shape[-1])
    path = np.empty((len(scores), len(each)), int)
    path[-1] = scores[-1].argmax(0)
    for t in reversed(range(len(scores) - 1)):
        into_next = log_transition[t % len(log_transition)][:, path[t + 1], each]
        path[t] = (scores[t] + into_next).argmax(0)
    return chains.restored(path)


def _log_sum(terms: np.ndarray) -> np.ndarray:
    """Log of the sum of exponentials over the first axis; SciPy's costs too much a call."""
    largest = terms.max(0, initial=_LOWEST)
    return largest + _log(np.exp(terms - largest).sum(0))


def _log(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)
