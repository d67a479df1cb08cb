"""A fit's draws, thinned, and handed out in batches that bound the memory of every result."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
import xarray as xr

from pgmkit import hmm
from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError
from pgmkit.posterior.predictor import Predictor
from pgmkit.posterior.tree import pooled
from pgmkit.variables import Draws

FEWEST_DRAWS, MOST_DRAWS = 400, 4_000
_DEFAULT_VALUES = 4_500_000  # draws times rows
_BATCH_VALUES = 2_000_000
_KEPT_VALUES = 15_000_000


def draw_count(draws: int | None, n_rows: int, option: str = "draws") -> int:
    """How many draws a result uses: as asked, or fewer the more rows it has."""
    if draws is None:
        return min(max(_DEFAULT_VALUES // n_rows, FEWEST_DRAWS), MOST_DRAWS)
    if not isinstance(draws, Integral) or draws < 1:
        raise ModelError(f"{option}= must be a whole number of at least 1, not {draws!r}.")
    return int(draws)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some draws, and what they say of the panel's rows."""

    model: BoundModel
    draws: Draws

    def __len__(self) -> int:
        return len(next(iter(self.draws.values())))

    @property
    def predictor(self) -> Predictor:
        unused = np.random.default_rng(0)  # the panel has no new periods or groups
        return Predictor.of(self.model, self.draws, self.model.panel.design, unused)

    @cached_property
    def log_prob(self) -> np.ndarray:
        """log p(a row's outcome | its state): (draw, row, state)."""
        return self.predictor.log_prob(self.model.panel.lower, self.model.panel.upper)

    def chain(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The arguments of the functions in `hmm`, batched by draw and series."""
        chains = self.model.chains
        assert chains is not None
        by_cell = chains.layout.sum_by_cell(self.log_prob, self.model.panel.design)
        return chains.initial_of(self.draws), chains.transition_of(self.draws), by_cell

    def on_rows(self, by_cell: np.ndarray) -> np.ndarray:
        """(draw, series, step, ...) to (draw, row, ...)."""
        assert self.model.layout is not None
        return by_cell[:, *self.model.layout.cells(self.model.panel.design)]

    def draw_states(self, rng: np.random.Generator) -> np.ndarray:
        """A path given all the data, from 0: (draw, row)."""
        if self.model.chains is None:
            return np.zeros((len(self), len(self.model.panel.design)), np.intp)
        return self.on_rows(hmm.sample_paths(*self.chain(), rng))


class Posterior:
    """At most `n_draws` draws, spread evenly along each chain."""

    def __init__(self, model: BoundModel, tree: xr.DataTree, n_draws: int) -> None:
        self.model, self.draws = model, pooled(model, tree, n_draws)
        self.n_chains = tree["posterior"].sizes["chain"]
        self.n_draws = len(next(iter(self.draws.values())))
        self._seed = zlib.crc32(str(tree.attrs.get("seed")).encode())
        self._kept: dict[tuple[int, int], Batch] = {}

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each result, so that none depends on what was called before."""
        return np.random.default_rng([self._seed, zlib.crc32(purpose.encode())])

    def batches(self, more_values: int = 0) -> Iterator[Batch]:
        """`more_values` is what the caller adds to each draw. Small fits keep their quadrature."""
        model = self.model
        per_draw = len(model.panel.design) * model.n_states
        if chains := model.chains:
            cells = math.prod(chains.layout.shape) * model.n_states
            per_draw = max(per_draw, cells * (model.n_states if chains.beta else 1))
        size = max(_BATCH_VALUES // max(per_draw, more_values), 1)
        keeps = per_draw * self.n_draws <= _KEPT_VALUES and more_values <= per_draw
        for start in range(0, self.n_draws, size):
            draws = {name: each[start : start + size] for name, each in self.draws.items()}
            batch = Batch(model, draws)
            yield self._kept.setdefault((start, size), batch) if keeps else batch

    def stacked(self, parts: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
        """The batches' (draw, row) arrays as one. A large one is held in single precision."""
        is_large = self.n_draws * n_rows > _KEPT_VALUES and self.model.family.link != "identity"
        whole, start = np.empty((self.n_draws, n_rows), np.float32 if is_large else float), 0
        for part in parts:
            whole[start : start + len(part)] = part
            start += len(part)
        return whole

    def fitted_rows(self) -> Iterator[tuple[Predictor, np.ndarray]]:
        """Each batch's predictor in a drawn state, and eta, both given all the data."""
        panel, rng = self.model.panel, self.rng("rows")
        for batch in self.batches():
            predictor = batch.predictor.in_state(batch.draw_states(rng))
            yield predictor, predictor.draw_eta_given(panel.lower, panel.upper, rng)
