"""The sampling methods of a network."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from pgmkit.discrete.exact.arithmetic import relative
from pgmkit.discrete.exact.solve import Problem
from pgmkit.discrete.names import Names
from pgmkit.discrete.samplers import loops, results
from pgmkit.discrete.samplers.blocks import Schedule, forward_updates, schedule
from pgmkit.discrete.samplers.density import run_chain
from pgmkit.discrete.samplers.program import Update, assemble
from pgmkit.discrete.samplers.proposals import hampered, on_codes, proposal_matrices
from pgmkit.discrete.samplers.starts import Starts
from pgmkit.discrete.samplers.target import Target, log_score
from pgmkit.errors import LimitError, ModelError, listing

_METHODS = ("gibbs", "metropolis", "likelihood_weighting", "forward")


@dataclass
class _Run:
    """Chains being filled, and what the method knows about them."""

    target: Target
    codes: np.ndarray  # (chain, draw, variable)
    warmup: int
    rng: np.random.Generator
    independent: bool = False
    most_ess: float = np.inf
    problems: list[str] = field(default_factory=list)
    groups: dict[str, xr.Dataset] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


def check_method(method: str, blocks: object, proposal: object, known: Sequence[str]) -> None:
    if method not in known:
        raise ModelError(f"method must be one of {listing(known)}, not {method!r}.")
    if proposal is not None and method != "metropolis":
        raise ModelError('proposal= needs method="metropolis".')
    if not (isinstance(blocks, str) and blocks == "auto") and method != "gibbs":
        raise ModelError('blocks= needs method="gibbs".')


def sample(
    target: Target,
    method: str,
    draws: int,
    chains: int,
    warmup: int,
    blocks: str | Sequence[Names],
    proposal: Any,
    seed: int | np.random.Generator | None,
) -> xr.DataTree:
    check_method(method, blocks, proposal, _METHODS)
    results.check_run(draws, chains, warmup, len(target.sizes))
    results.check_names(target.variables.labels)
    codes = np.empty((chains, draws, len(target.sizes)), np.int32)
    run = _Run(target, codes, int(warmup), np.random.default_rng(seed))
    if method == "gibbs":
        _gibbs(run, schedule(target, blocks))
    elif method == "metropolis":
        _metropolis(run, proposal)
    elif not target.directed:
        raise ModelError(f'{method} needs a Bayesian network. Use method="gibbs".')
    elif method == "forward" and target.findings.involved:
        raise ModelError(
            'Forward sampling takes no evidence. Use "gibbs" or "likelihood_weighting".'
        )
    else:
        _independent(run, forward_updates(target, target.conditionals))
        if target.findings.involved:
            _resample(run)
    posterior = _dataset(target, run.codes)
    pairs = [
        results.categorical_diagnostics(posterior.variables[name].values, target.sizes[variable])
        for variable, name in enumerate(target.variables.labels)
    ]
    table = results.diagnostics_table(target.variables.labels, pairs)
    table["ess"] = np.minimum(table["ess"], run.most_ess)
    if not run.independent:
        run.problems += results.mixing_problems(table, codes.shape)
    groups = {"posterior": posterior, "diagnostics": table, **run.groups}
    attributes = {"method": method, "independent": int(run.independent), **run.attributes}
    return results.judged(groups, run.problems, attributes, depth=2)


def _dataset(target: Target, codes: np.ndarray) -> xr.Dataset:
    columns = codes.astype(np.min_scalar_type(-max(target.sizes))).transpose(2, 0, 1).copy()
    return results.draws_dataset(
        {
            name: (columns[variable], {"states": list(target.states[variable].labels)})
            for variable, name in enumerate(target.variables.labels)
        }
    )


def _independent(run: _Run, updates: Sequence[Update]) -> None:
    target, run.independent = run.target, True
    program = assemble(target.tables, target.sizes, updates)
    draws = run.codes.reshape(-1, len(target.sizes))
    if not loops.gibbs(program, target.blank(), draws, 0, True, run.rng):
        target.findings.require_possible(-np.inf)


def _chains(run: _Run, plan: Schedule, fill: Callable[[np.ndarray, np.ndarray], Any]) -> list[Any]:
    starts, outcomes = Starts(run.target, plan.tables), []
    for chain in run.codes:
        outcomes.append(fill(starts.next(run.rng), chain))
        starts.record(chain)
    return outcomes


def _gibbs(run: _Run, plan: Schedule) -> None:
    if plan.independent:
        _independent(run, plan.updates)
        return
    program = assemble(run.target.tables, run.target.sizes, plan.updates)

    def fill(start: np.ndarray, chain: np.ndarray) -> None:
        loops.gibbs(program, start, chain, run.warmup, True, run.rng)

    _chains(run, plan, fill)
    _note_traps(run, plan.tied, "Put them in one block, or use exact inference.")


def _metropolis(run: _Run, proposal: Any) -> None:
    target, plan = run.target, schedule(run.target, [])
    if callable(proposal):
        propose = on_codes(target, proposal)

        def fill(start: np.ndarray, chain: np.ndarray) -> float:
            chain[:], share = run_chain(
                lambda codes: log_score(target.tables, codes),
                propose,
                start,
                len(chain),
                run.warmup,
                run.rng,
            )
            return share

    else:
        matrices = proposal_matrices(target, proposal)
        program = assemble(target.tables, target.sizes, plan.updates)
        flat = np.concatenate([np.empty(0), *(matrix.ravel() for matrix in matrices)])
        offsets = np.cumsum([0, *(matrix.size for matrix in matrices)])
        doubtful = sorted({*plan.tied, *hampered(target, matrices)})
        _note_traps(run, doubtful, 'Use method="gibbs", or a proposal that moves them together.')

        def fill(start: np.ndarray, chain: np.ndarray) -> float:
            return loops.metropolis(program, flat, offsets, start, chain, run.warmup, run.rng)

    run.attributes["acceptance"] = np.mean(_chains(run, plan, fill))


def _note_traps(run: _Run, variables: Sequence[int], advice: str) -> None:
    if variables:
        names = listing(run.target.names(variables))
        run.problems.append(f"Zeros may trap the chains in some states of {names}. {advice}")


def _resample(run: _Run) -> None:
    """Weigh forward draws by the evidence, then resample so that a plain average is right."""
    target, own = run.target, set(run.target.conditionals.values())
    logs = log_score([t for i, t in enumerate(target.tables) if i not in own], run.codes)
    weights = relative(logs)
    if not weights.any(axis=1).all():
        with suppress(LimitError):
            target.findings.require_possible(Problem(target.tables, target.findings).log_total())
        raise ModelError(
            "A chain had no draw that agrees with the evidence: it is too rare for likelihood "
            'weighting. Use method="gibbs".'
        )
    run.groups["weighted"] = _dataset(target, run.codes)
    run.groups["sample_stats"] = results.draws_dataset({"log_weight": (logs, {})})
    for chain, weight in zip(run.codes, weights, strict=True):
        chain[:] = chain[run.rng.choice(len(chain), len(chain), p=weight / weight.sum())]
    # Shuffled copies look independent to ArviZ, so the weights must cap the sample size.
    kish = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
    run.most_ess = len(kish) ** 2 / (1 / kish + 1 / weights.shape[1]).sum()
    run.independent = False
    if run.most_ess < results.MIN_ESS:
        run.problems.append(f"The weighted draws are worth only {run.most_ess:.0f} in all.")
