"""`python -m benchmarks.samplers FOLDER` runs the job there, and leaves two files for each seed."""

import importlib
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.samplers import MODULES, Job


def main(folder: Path) -> None:
    job = Job(**json.loads((folder / "job.json").read_text()))
    sampler = importlib.import_module(f"benchmarks.samplers.{MODULES[job.sampler]}")
    draw, compile_seconds = sampler.prepare(job, dict(np.load(folder / "arrays.npz")))
    for seed in job.seeds:
        started, cpu = time.time(), sum(os.times()[:4])
        facts = draw(seed)._asdict()
        seconds, cpu = time.time() - started, sum(os.times()[:4]) - cpu
        np.savez(folder / f"seed-{seed}.npz", **facts.pop("draws"))
        facts |= {"seed": seed, "started": started, "seconds": seconds, "cpu_seconds": cpu}
        facts["compile_seconds"] = compile_seconds
        (folder / f"seed-{seed}.json").write_text(json.dumps(facts))
        if seed == job.seeds[0] and seconds * len(job.seeds) > job.cap:
            break


if __name__ == "__main__":
    main(Path(sys.argv[1]))
