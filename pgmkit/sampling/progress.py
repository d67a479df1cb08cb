"""One progress bar for a whole fit, in a terminal or in Jupyter."""

import sys
import threading
from typing import Self

import numpy as np
from tqdm import tqdm

from pgmkit.mixing import Mixing

_BAR = "{desc}{percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class Progress:
    """`show=None` means a bar where someone watches, and a line for each round in a log."""

    def __init__(self, show: bool | None) -> None:
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.has_bar = watched if show is None else show
        self._logs = show is None and not watched
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._bar = tqdm(disable=not self.has_bar, bar_format=_BAR, dynamic_ncols=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        if self.has_bar:
            self._bar.total, self._bar.n = total, done
            self._bar.set_description(name)

    def tick(self, n_iterations: float) -> None:
        with self._lock:
            self._bar.update(min(n_iterations, (self._bar.total or 0) - self._bar.n))

    def report(self, found: Mixing) -> None:
        ess = np.minimum(found.ess_bulk, found.ess_tail).min(initial=np.inf)
        text = f"R-hat {found.rhat.max(initial=1):.3f}, ESS {ess:,.0f}"
        self._bar.set_postfix_str(text) if self.has_bar else self.say(f"sampling: {text}")

    def say(self, text: str) -> None:
        if self.has_bar or self._logs:
            tqdm.write(f"pgmkit: {text}", file=sys.stderr)
