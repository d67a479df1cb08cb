"""cmdstanpy's `sample`, made fit to be called a thousand times a minute from several threads.

cmdstanpy checks the arguments and composes the command. Three of its habits are changed: it asks
the executable for its version on every call, it starts a process that nobody else can stop or
follow, and it parses the output several times before anyone asks for it.
"""

import contextlib
import copy
import functools
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from cmdstanpy import CmdStanModel

from pgmkit.errors import ModelError, ToolchainError
from pgmkit.stan_backend.processes import Exit

Launch = Callable[[list[str]], Exit]

logging.getLogger("cmdstanpy").setLevel(logging.WARNING)


class _Finished(Exception):
    """Leaves `sample` once the process has ended."""


class _Model(CmdStanModel):
    launch: Launch
    ended: Future[tuple[Exit, list[Path]]]

    def exe_info(self) -> dict[str, str]:
        if "_info" not in vars(self):
            self._info = super().exe_info()
        return self._info

    def _run_cmdstan(self, runset: Any, idx: int, *_: Any, **__: Any) -> None:
        runset.raise_for_timeouts = _finish  # the first thing that `sample` does afterwards
        try:
            files = [Path(name) for name in (*runset.csv_files, *runset.diagnostic_files)]
            self.ended.set_result((self.launch(runset.cmd(idx)), files))
        except BaseException as error:  # `sample` would drop it with its worker thread
            self.ended.set_exception(error)


def _finish() -> None:
    raise _Finished


@functools.cache
def _model(executable: Path) -> _Model:
    try:
        model = _Model(exe_file=executable)
        model.exe_info()
    except (RuntimeError, ValueError) as error:
        raise ToolchainError(
            f"{executable} does not run. Delete its folder to have it compiled again.\n{error}"
        ) from error
    return model


def sample(executable: Path, launch: Launch, **options: Any) -> tuple[Exit, list[Path]]:
    """Run one chain through `launch`. Returns how it ended, and its CSV files, draws first."""
    model = copy.copy(_model(executable))
    model.launch, model.ended = launch, Future()
    try:
        with contextlib.suppress(_Finished):
            model.sample(chains=1, show_progress=False, **options)
    except ValueError as error:
        if isinstance(error.__cause__, OSError):  # its trial write in the output folder
            raise error.__cause__ from None
        raise ModelError(f"NUTS cannot run with these settings: {error}") from error
    return model.ended.result(timeout=0)


class _ThreadsVariable:
    """`sample` sets STAN_NUM_THREADS for good. The last session to close puts it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._original: str | None = None

    @contextlib.contextmanager
    def preserved(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._original = os.environ.get("STAN_NUM_THREADS")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    os.environ.pop("STAN_NUM_THREADS", None)
                    if self._original is not None:
                        os.environ["STAN_NUM_THREADS"] = self._original


preserved_environment = _ThreadsVariable().preserved
