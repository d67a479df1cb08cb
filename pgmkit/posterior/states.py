"""Which regime each row is in, and how long regimes last."""

import numpy as np
import pandas as pd

from pgmkit import hmm
from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError
from pgmkit.posterior.batches import Batch, Posterior
from pgmkit.posterior.tables import check_choice, describe, index_of
from pgmkit.program.fragments import membership
from pgmkit.regimes.layout import Layout
from pgmkit.rows.axes import state_axis

_KINDS = {"smoothed": hmm.smooth, "filtered": hmm.filtered}


def state_probs(posterior: Posterior, kind: str) -> pd.DataFrame:
    model = _with_regimes(posterior)
    check_choice("kind", kind, list(_KINDS))
    mean = np.ones((len(model.panel.design), 1))
    if model.chains:
        sums = (b.on_rows(_KINDS[kind](*b.chain())).sum(axis=0) for b in posterior.batches())
        mean = sum(sums, np.zeros(1)) / posterior.n_draws
    return pd.DataFrame(mean, model.panel.index(), state_axis(model.n_states).labels)


def viterbi(posterior: Posterior) -> pd.DataFrame:
    """For each series, the draw's best path that agrees most with the other draws' best paths."""
    model = _with_regimes(posterior)
    design, state = model.panel.design, np.zeros(len(model.panel.design), np.int64)
    if chains := model.chains:
        found = [_best_paths(batch, chains.layout) for batch in posterior.batches()]
        paths, rows = np.concatenate(found), np.arange(len(design))
        votes = np.array([(paths == k).sum(axis=0) for k in range(model.n_states)])
        series = chains.layout.cells(design)[0]
        members = membership(series, chains.layout.shape[0])
        agreement = np.array([members @ votes[path, rows] for path in paths])
        state += paths[agreement.argmax(axis=0)[series], rows]
    return pd.DataFrame({"state": state + 1}, model.panel.index())


def _best_paths(batch: Batch, layout: Layout) -> np.ndarray:
    """Moves past the end of a short series are free, or they would favour its stickiest state."""
    initial, transition, by_cell = batch.chain()
    past_end = np.arange(1, layout.shape[1]) >= layout.length[:, None]
    if past_end.any():
        transition = np.where(past_end[..., None, None], 1.0, transition)
    return batch.on_rows(hmm.viterbi(initial, transition, by_cell)).astype(np.int8)


def sample_paths(posterior: Posterior, n_paths: int) -> pd.DataFrame:
    """Draws are used again, with new paths, if there are too few."""
    model, rng = _with_regimes(posterior), posterior.rng("paths")
    rounds = range(-(-n_paths // posterior.n_draws))
    paths = [b.draw_states(rng).astype(np.int8) for _ in rounds for b in posterior.batches()]
    columns = pd.RangeIndex(1, n_paths + 1, name="path")
    return pd.DataFrame(np.concatenate(paths)[:n_paths].T + 1, model.panel.index(), columns)


def durations(posterior: Posterior, probability: float) -> pd.DataFrame:
    model = _with_regimes(posterior)
    if (chains := model.chains) is None:
        raise ModelError("A model with one state never leaves it, so it has no durations.")
    at_mean = np.zeros((1, 2, len(chains.covariate_mean)))
    moves = chains.transition_of(posterior.draws, at_mean)[:, :, 0]
    periods = 1 / (moves * (1 - np.eye(model.n_states))).sum(axis=-1).reshape(len(moves), -1)
    series = chains.layout.series if moves.shape[1] > 1 else ()
    table = describe(periods, index_of([*series, state_axis(model.n_states)]), probability)
    return table.assign(median=np.median(periods, axis=0))


def _with_regimes(posterior: Posterior) -> BoundModel:
    if posterior.model.spec.regimes is None:
        raise ModelError("This model has no regimes. Give pk.Model regimes=pk.Regimes(...).")
    return posterior.model
