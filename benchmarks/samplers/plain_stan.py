"""The hand-written programs in baselines/, with CmdStan's own flags, starts and adaptation."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.samplers import Arrays, Drawn, Job, Prepared
from benchmarks.samplers.stan_programs import compile_seconds
from pgmkit.stan_backend import Session, compile_program

_BASELINES = Path(__file__).parents[1] / "baselines"
_COUNTY_NAMES = {
    "intercept": "mu",
    "beta": "beta",
    "bym2_sd": "sigma",
    "bym2_rho": "rho",
    "bym2": "lev",
    "noise_sd": "tau",
    "transition": "A",
    "initial": "pi1",
}


def _stan_data(data: Arrays, is_county: bool) -> dict[str, Any]:
    n_areas, n_periods, n_slopes = data["X"].shape
    y, log_expected = data["y"].astype(int), data["log_expected"]
    graph = {"n1": data["first"] + 1, "n2": data["second"] + 1, "s": float(data["scale"])}
    graph |= {"N": n_areas, "M": len(data["first"])}
    if not is_county:
        return graph | {"y": y[:, 0], "logE": log_expected[:, 0]}
    X = data["X"].swapaxes(0, 1).reshape(-1, n_slopes)
    return graph | {"T": n_periods, "P": n_slopes, "y": y, "logE": log_expected, "X": X}


def _quantities(found: Arrays, data: Arrays, is_county: bool) -> Arrays:
    if is_county:
        return {name: found[own] for name, own in _COUNTY_NAMES.items()}
    sd, rho = found["sigma"], found["rho"]
    spatial = (sd * np.sqrt(rho / data["scale"]))[:, None] * found["phi"]
    effect = spatial + (sd * np.sqrt(1 - rho))[:, None] * found["theta"]
    return {"intercept": found["b0"], "bym2_sd": sd, "bym2_rho": rho, "bym2": effect}


def prepare(job: Job, data: Arrays) -> Prepared:
    is_county = job.model == "county"
    code = (_BASELINES / f"{'county' if is_county else 'bym2'}_plain.stan").read_text()
    seconds = compile_seconds(code, optimize=False, again=job.recompile)
    executable = compile_program(code, optimize=False)

    def draw(seed: int) -> Drawn:
        began, clock = time.perf_counter(), Counter[int]()

        def note(iteration: int) -> None:
            clock[iteration] += time.perf_counter() - began  # summed over the chains

        with Session(executable, _stan_data(data, is_county)) as stan:
            outputs = stan.default_nuts(job.chains, job.warmup, job.draws, seed, on_iteration=note)
        chains = [_quantities(output.variables, data, is_county) for output in outputs]
        draws = {name: np.stack([chain[name] for chain in chains]) for name in job.names}
        share = (clock[job.warmup + 1] - clock[1]) / (clock[job.warmup + job.draws] - clock[1])
        return Drawn(draws, int(sum(output.stats["diverging"].sum() for output in outputs)), share)

    return Prepared(draw, seconds)
