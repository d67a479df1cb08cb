"""Child processes that never outlive the work they belong to."""

import contextlib
import queue
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from pgmkit.errors import SamplingError

_CONSOLE_LINES = 2_000
_SECONDS_ASLEEP = 0.1


@dataclass(frozen=True)
class Exit:
    """How a process ended, and the last lines that it printed."""

    code: int
    console: str

    @property
    def signal_name(self) -> str | None:
        return f"signal {-self.code} ({signal.strsignal(-self.code)})" if self.code < 0 else None


class Processes:
    """A group of processes that any thread can add to, or stop for good."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[str]] = set()
        self.stopped = False

    def run(
        self,
        command: Sequence[str | Path],
        folder: Path,
        on_line: Callable[[str], None] | None = None,
    ) -> Exit:
        """Run a command in `folder` to its end. Any exception on the way kills it."""
        with self._lock:
            self.refuse_if_stopped()
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            self._running.add(process)
        console: deque[str] = deque(maxlen=_CONSOLE_LINES)
        with process:
            try:
                for line in process.stdout or ():
                    console.append(line)
                    if on_line:
                        on_line(line)
                process.wait()
            finally:
                _kill_tree(process)
                with self._lock:
                    self._running.discard(process)
        self.refuse_if_stopped()
        return Exit(process.returncode, "".join(console))

    def stop(self) -> None:
        """Kill what is running, wait until it is gone, and refuse anything new."""
        with self._lock:
            self.stopped = True
            running = list(self._running)
        for process in running:
            _kill_tree(process)

    def refuse_if_stopped(self) -> None:
        if self.stopped:
            raise SamplingError("Stan was stopped before it finished.")


def _kill_tree(process: subprocess.Popen[str]) -> None:
    """A compiler's driver does its work in children, which killing it alone would orphan."""
    if process.poll() is not None:
        return
    children = []
    with contextlib.suppress(psutil.NoSuchProcess):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    process.wait()


def as_finished(futures: Collection[Future[Any]]) -> Iterator[Future[Any]]:
    """Like `as_completed`, but Ctrl-C and SIGTERM always get through.

    A signal that lands on another thread does not wake this one, so it never sleeps for long.
    Nor does it hold the futures' locks while an interrupt may be raised, as `wait` would.
    """
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        try:
            future = finished.get(timeout=_SECONDS_ASLEEP)
        except queue.Empty:
            continue
        left -= 1
        yield future


@contextlib.contextmanager
def terminate_as_interrupt() -> Iterator[None]:
    """Make SIGTERM raise KeyboardInterrupt, so that it cleans up as Ctrl-C does.

    Only the main thread can handle signals. Elsewhere, or if the application has a handler of
    its own, this does nothing.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
