"""Running tasks side by side: on local threads, or on any Executor."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from pgmkit.errors import SamplingError
from pgmkit.sampling.space import Metric
from pgmkit.sampling.target import Target
from pgmkit.stan_backend import Session, as_finished, compile_program, terminate_as_interrupt

Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Bench:
    """What a task works with: the target, and Stan sessions on whichever machine it runs.

    Tasks with the same metric share a session. Closing the bench stops them all.
    """

    def __init__(self, target: Target, tick: Callable[[float], object] | None = None) -> None:
        self.target, self.tick = target, tick
        self._executable = compile_program(target.code)
        self._sessions: dict[Metric, Session] = {}
        self._lock, self._closing, self._is_closed = threading.Lock(), ExitStack(), False

    def session(self, metric: Metric) -> Session:
        with self._lock:
            if self._is_closed:
                raise SamplingError("The fit was stopped.")
            if metric not in self._sessions:
                stan = Session(self._executable, self.target.data | self.target.space.data(metric))
                self._sessions[metric] = self._closing.enter_context(stan)
            return self._sessions[metric]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._closing.close()


class Workers:
    """Leaving the `with` block, for any reason, leaves no local process running."""

    def __init__(
        self,
        target: Target,
        executor: Executor | None,
        cores: int | None,
        tick: Callable[[float], object] | None,
    ) -> None:
        self.target, self._remote, self._cores = target, executor, cores or usable_cores()
        self._tick = tick

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(terminate_as_interrupt())
            # BLAS threads would fight the chains for cores, and change the last digits.
            stack.enter_context(threadpool_limits(1))
            if self._remote is None:
                self._pool = stack.enter_context(ThreadPoolExecutor(self._cores))
                self._bench = stack.enter_context(closing(Bench(self.target, self._tick)))
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def map(self, task: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> list[Result]:
        """`task(bench, *arguments)` for each call. The first failure is raised at once."""
        futures: list[Future[Result]] = [
            self._remote.submit(_elsewhere, task, self.target, *arguments)
            if self._remote
            else self._pool.submit(task, self._bench, *arguments)
            for arguments in calls
        ]
        try:
            for future in as_finished(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()


def _elsewhere(task: Callable[..., Result], target: Target, *arguments: Any) -> Result:
    with threadpool_limits(1), closing(Bench(target)) as bench:
        return task(bench, *arguments)
