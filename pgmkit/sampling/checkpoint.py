"""Keeping a long fit's finished rounds, so that the same call resumes after an interruption."""

import hashlib
import time
import zipfile
from contextlib import suppress
from dataclasses import fields, replace

import numpy as np

from pgmkit import __version__
from pgmkit.errors import StorageError
from pgmkit.paths import cache_dir, replacing
from pgmkit.sampling.chain import Tuning
from pgmkit.sampling.mixture import Mixture
from pgmkit.sampling.run import Settings, State
from pgmkit.sampling.space import Metric
from pgmkit.sampling.target import Target

SECONDS_BETWEEN_SAVES = 3.0
_SECONDS_KEPT = 30 * 86_400
_SETTINGS = [f.name for f in fields(Tuning) if f.type in (int, float)]
_COUNTERS = [f.name for f in fields(State) if f.type is int]


class Checkpoint:
    """Keyed on the program, its data and the settings. A fit without a seed resumes any other."""

    def __init__(self, target: Target, settings: Settings, is_seeded: bool) -> None:
        named = settings if is_seeded else replace(settings, seed=-1)
        names = [variable.name for variable in target.variables]
        digest = hashlib.sha256(repr((__version__, target.code, named, names)).encode())
        for value in target.data.values():
            digest.update(np.ascontiguousarray(value).tobytes())
        self.path = cache_dir() / "unfinished" / f"{digest.hexdigest()[:32]}.npz"
        self._saved_at = time.monotonic()

    def load(self) -> tuple[State, int] | None:
        """The state and its seed, if a usable one was left."""
        try:
            with np.load(self.path) as file:
                stored = dict(file)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        metric = Metric(*(stored[part.name] for part in fields(Metric)))
        tuning = Tuning(metric, *(stored[name].item() for name in _SETTINGS))
        if "weights" in stored:
            proposal = Mixture(*(stored[part.name] for part in fields(Mixture)))
            tuning = replace(tuning, proposal=proposal)
        state = State(tuning, list(stored["points"]), stored["search_drops"])
        for name in _COUNTERS:
            setattr(state, name, int(stored[name]))
        for group in ("draws", "stats"):
            names = enumerate(stored[f"{group}_names"].tolist())
            setattr(state, group, {name: stored[f"{group}_{i}"] for i, name in names})
        return state, int(stored["seed"])

    def save(self, state: State, seed: int) -> None:
        if time.monotonic() - self._saved_at < SECONDS_BETWEEN_SAVES:
            return
        stored = {name: getattr(state, name) for name in (*_COUNTERS, "points", "search_drops")}
        stored |= vars(state.tuning.metric) | {"seed": str(seed)}
        stored |= vars(state.tuning.proposal) if state.tuning.proposal else {}
        stored |= {name: getattr(state.tuning, name) for name in _SETTINGS}
        for group, arrays in (("draws", state.draws), ("stats", state.stats)):
            stored[f"{group}_names"] = np.array(list(arrays), str)
            stored |= {f"{group}_{i}": array for i, array in enumerate(arrays.values())}
        # The fit itself does not need the file, so a full cache must not end it.
        with suppress(StorageError, OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for old in self.path.parent.iterdir():
                if time.time() - old.stat().st_mtime > _SECONDS_KEPT:
                    old.unlink()
            with replacing(self.path) as scratch:
                np.savez(scratch, **stored)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()
