"""pgmkit beside plain Stan, PyMC with nutpie, and NumPyro. docs/speed.md gives the method."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path

import numpy as np

import pgmkit as pk
from benchmarks.arrays import peer_arrays
from benchmarks.cases import CASES
from benchmarks.measuring import ROOT, Record, append_records, machine, read_records, watch
from benchmarks.plan import Length, length_of
from benchmarks.samplers import MODULES, Job
from benchmarks.table import ess_rate, tables
from pgmkit.convergence import free_columns
from pgmkit.mixing import mixing
from pgmkit.sampling.workers import usable_cores
from pgmkit.stan_backend import terminate_as_interrupt

_INSTALLED_APART = ("nutpie", "numpyro")
_COMPILE_ALLOWANCE = 300  # seconds
_PATIENCE = 4  # times a run's expected length, after which it is taken to be stuck


def _scored(model: pk.Model, file: Path, reference: Path, sets_reference: bool) -> Record:
    """Mixing, and the largest gap from pgmkit's means in combined Monte Carlo errors."""
    variables = model.bound.variables
    with np.load(file) as draws:
        columns = free_columns(dict(draws), variables)
    found = mixing(columns)
    ess = np.nan_to_num(found.ess_bulk, nan=0.0)  # a quantity that never moved
    rhat = np.nan_to_num(found.rhat, nan=np.inf, posinf=np.inf)
    owners = [variable.name for variable in variables for _ in range(variable.free.sum())]
    scores = {"ess": ess.min(), "slowest": owners[ess.argmin()], "rhat": rhat.max(), "gap": None}
    mean, variance = columns.mean(axis=(0, 1)), columns.var(axis=(0, 1)) / np.maximum(ess, 1)
    if sets_reference:
        np.save(reference, [mean, variance])
    elif reference.exists():
        own_mean, own_variance = np.load(reference)
        gaps = np.abs(mean - own_mean) / np.sqrt(variance + own_variance)
        scores |= {"gap": gaps.max(), "furthest": owners[gaps.argmax()]}
    return scores | {"draws": columns.shape[1]}


def _runs(
    name: str, model: pk.Model, sampler: str, length: Length, options: argparse.Namespace
) -> list[Record]:
    names = [variable.name for variable in model.bound.variables]
    seeds = [1] if options.quick else [1, 2, 3]
    sizes = length.chains, usable_cores(), length.warmup, length.draws
    job = Job(name, sampler, *sizes, seeds, options.cap, names, options.recompile)
    common = {"model": name, "sampler": sampler, "batch": time.time(), **machine()}
    common |= {"chains": length.chains, "warmup": length.warmup, "capped": length.capped}
    python = options.peer_python.absolute() if sampler in _INSTALLED_APART else sys.executable
    reference = options.output.with_name(f"{options.output.stem}-{name}-means.npy")
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = Path(scratch)
        (folder / "job.json").write_text(json.dumps(asdict(job)))
        np.savez(folder / "arrays.npz", **peer_arrays(model))
        limit = _COMPILE_ALLOWANCE + _PATIENCE * max(length.expected_seconds, options.cap)
        cold = {"PYTENSOR_FLAGS": f"base_compiledir={folder}"} if options.recompile else {}
        watched = watch([python, "-m", "benchmarks.samplers", folder], folder, limit, cold)
        records = []
        for file in sorted(folder.glob("seed-*.json")):
            run = common | json.loads(file.read_text())
            run["peak_mb"] = watched.peak_mb(run["started"], run["started"] + run["seconds"])
            is_reference = sampler == "pgmkit" and not records
            records.append(run | _scored(model, file.with_suffix(".npz"), reference, is_reference))
    return records + ([common | {"failure": watched.failure}] if watched.failure else [])


def _progress(run: Record) -> str:
    outcome = run.get("failure") or (
        f"{run['seconds']:.1f} s, {ess_rate(run):.3g} ESS/s ({run['slowest']}), "
        f"R-hat {run['rhat']:.3f}"
    )
    return f"{run['model']}, {run['sampler']}: {outcome}"


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{sorted(unknown)} not among {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    return parse


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sampling", description=__doc__)
    add = parser.add_argument
    add("--models", type=_some_of(CASES), default=list(CASES), help=", ".join(CASES))
    add("--samplers", type=_some_of(MODULES), default=list(MODULES), help=", ".join(MODULES))
    add("--quick", action="store_true", help="one very short run of each, to see that all works")
    add("--cap", type=float, default=25.0, help="seconds for a peer on a model (default 25)")
    add("--recompile", action="store_true", help="time compiling even if a cache has the program")
    add("--peer-python", type=Path, default=ROOT / ".venv-peers" / "bin" / "python")
    add("--output", type=Path, help="the JSON file to add to (default results/sampling.json)")
    add("--table", action="store_true", help="run nothing, and print the tables from that file")
    options = parser.parse_args()
    options.output = options.output or ROOT / "results" / f"sampling{'-quick' * options.quick}.json"
    if options.table:
        options.models = []
    elif set(options.samplers) & set(_INSTALLED_APART) and not options.peer_python.exists():
        parser.error(
            f"There is no {options.peer_python}. Install benchmarks/requirements-peers.txt in a "
            "new environment, and give its Python as --peer-python."
        )
    return options


def main() -> int:
    options, failed = _options(), False
    options.output.parent.mkdir(parents=True, exist_ok=True)
    for name in options.models:
        try:
            model = CASES[name]()
        except pk.DataError as error:
            print(f"{name} is skipped. {error}", file=sys.stderr)
            continue
        for sampler in options.samplers:
            if length := length_of(name, sampler, options.cap, options.quick):
                records = _runs(name, model, sampler, length, options)
                append_records(options.output, records)
                print(*map(_progress, records), sep="\n", file=sys.stderr)
                failed |= any("failure" in record for record in records)
    print(tables(read_records(options.output)))
    return int(failed)


if __name__ == "__main__":
    with terminate_as_interrupt():
        sys.exit(main())
