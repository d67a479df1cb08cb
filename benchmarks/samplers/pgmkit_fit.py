"""pgmkit, from `Model(...)` to a `Fit` with its diagnostics."""

import importlib
import warnings

import pgmkit as pk
from benchmarks.cases import CASES
from benchmarks.samplers import Arrays, Drawn, Job, Prepared
from benchmarks.samplers.stan_programs import compile_seconds
from pgmkit.sampling.sample import target_of


def prepare(job: Job, _: Arrays) -> Prepared:
    model = CASES[job.model]()
    seconds = compile_seconds(target_of(model.bound).code, optimize=True, again=job.recompile)
    for lazy in ("pgmkit.fit", "pgmkit.stan_backend.driver"):  # no sampler's imports are timed
        importlib.import_module(lazy)
    warnings.simplefilter("ignore", pk.ConvergenceWarning)  # the table marks such runs

    def draw(seed: int) -> Drawn:
        # Building is timed, since it chooses the parameterisation.
        fit = model.with_data(model.data).fit(seed=seed, draws=job.draws or None, progress=False)
        draws = {name: fit.idata["posterior"][name].to_numpy() for name in job.names}
        return Drawn(draws, int(fit.idata.attrs["divergences"]), approved=bool(fit.diagnostics.ok))

    return Prepared(draw, seconds)
