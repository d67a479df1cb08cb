"""One module for each sampler. Each has `prepare(job, arrays)`, which compiles the model.

This file and the peers' modules run in the peers' environment, and so must not import pgmkit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]

MODULES = {
    "pgmkit": "pgmkit_fit",
    "pgmkit_default": "pgmkit_fit",
    "nutpie": "pymc_nutpie",
    "numpyro": "numpyro_nuts",
    "stan": "plain_stan",
}


@dataclass(frozen=True)
class Job:
    """One sampler on one model. Later seeds are run only if all of them fit in `cap` seconds."""

    model: str
    sampler: str
    chains: int
    cores: int
    warmup: int
    draws: int  # 0 leaves the length to pgmkit
    seeds: list[int]
    cap: float
    names: list[str]  # of the quantities to return
    recompile: bool


class Drawn(NamedTuple):
    draws: Arrays  # (chain, draw, ...)
    divergences: int
    warmup_share: float | None = None  # of the time
    approved: bool = True  # by the sampler's own verdict, if it gives one


class Prepared(NamedTuple):
    draw: Callable[[int], Drawn]  # from a seed
    compile_seconds: float | None  # None if the program was in the cache
