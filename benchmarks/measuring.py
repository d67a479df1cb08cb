"""Running a measurement in a process of its own, and keeping its result."""

import contextlib
import json
import os
import platform
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from pgmkit.paths import replacing
from pgmkit.sampling.workers import usable_cores

ROOT = Path(__file__).parents[1]
Record = dict[str, Any]

_SECONDS_BETWEEN_LOOKS = 0.1
# Chains fill the cores, and BLAS threads would fight them.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Look(NamedTuple):
    time: float
    own_mb: float
    children_mb: float


class Watched(NamedTuple):
    looks: list[Look]
    failure: str | None

    def during(self, start: float, end: float) -> list[Look]:
        """With the first look after the end, so that a short run has one."""
        later = [look for look in self.looks if look.time >= start] or self.looks[-1:]
        return later[: 1 + sum(look.time < end for look in later)]

    def peak_mb(self, start: float, end: float) -> float:
        return max(look.own_mb + look.children_mb for look in self.during(start, end))


def _family(process: psutil.Process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return [process]


def _megabytes(process: psutil.Process) -> float:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.memory_info().rss / 1e6
    return 0.0


def watch(
    command: Sequence[str | Path], folder: Path, limit: float, environment: Mapping[str, str] = {}
) -> Watched:
    """Follow the memory of a command's process tree, which is killed after `limit` seconds."""
    log, looks, deadline = folder / "log.txt", [], time.time() + limit
    variables = {**os.environ, **_ONE_THREAD, "TMPDIR": str(folder), **environment}
    with log.open("w") as output:
        process = psutil.Popen(command, cwd=ROOT, env=variables, stdout=output, stderr=output)
    try:
        while process.poll() is None:
            if time.time() > deadline:
                return Watched(looks, f"stopped after {limit:.0f} s")
            own, *children = map(_megabytes, _family(process))
            looks.append(Look(time.time(), own, sum(children)))
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    finally:
        for each in _family(process) if process.poll() is None else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
    last_words = log.read_text(errors="replace").strip()[-2_000:]
    failure = f"{last_words}\nfailed with code {process.returncode}"
    return Watched(looks, failure if process.returncode else None)


def machine() -> Record:
    """What a figure depends on. A load near the number of cores means that they were shared."""
    return {
        "platform": platform.platform(),
        "cores": usable_cores(),
        "load": round(psutil.getloadavg()[0], 2),
    }


def read_records(path: Path) -> list[Record]:
    return json.loads(path.read_text()) if path.exists() else []


def append_records(path: Path, records: list[Record]) -> None:
    text = json.dumps([*read_records(path), *records], indent=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_text(text)


def markdown(rows: list[dict[str, str]]) -> str:
    if not rows:
        return "No results yet."
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
