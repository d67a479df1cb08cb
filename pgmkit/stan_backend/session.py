"""Run a compiled program on one data set, many times and from many threads."""

import contextlib
import itertools
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pgmkit.errors import ModelError, SamplingError, listing
from pgmkit.stan_backend.compiling import Executable
from pgmkit.stan_backend.files import Output, Table, read_table, write_json
from pgmkit.stan_backend.processes import Exit, Processes

Values = Mapping[str, Any]

_RESTART_FIGURES = 12  # fewer, and a constrained draw is refused as a starting point
_EXACT_FIGURES = 17
_POINTS_A_PROCESS = 200  # each holds a file open, and macOS allows 256
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # a tenth off a large model's gradient
_ITERATION = re.compile(r"Iteration: +(\d+) /")


class Session:
    """`with Session(executable, data) as stan:` writes the data once, in a private folder.

    Every method is safe to call from any thread. Leaving the block, for any reason, kills what
    is still running and deletes the folder. Where a method takes `init`, a parameter left out of
    it starts at random.
    """

    def __init__(self, executable: Executable, data: Values) -> None:
        self.executable = executable
        self._data = data
        self._processes = Processes({**_HUGE_PAGES, **os.environ, "STAN_NUM_THREADS": "1"})
        self._calls = itertools.count()

    def __enter__(self) -> Self:
        from pgmkit.stan_backend.driver import preserved_environment

        with contextlib.ExitStack() as stack, self._explaining_failures():
            stack.enter_context(preserved_environment())
            self.folder = Path(tempfile.mkdtemp(prefix="pgmkit-")).resolve()
            stack.callback(self.stop)
            write_json(self.folder / "data.json", self._data)
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def stop(self) -> None:
        """Kill the running processes and delete the folder. Every call then fails."""
        self._processes.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def nuts(
        self,
        init: Values,
        *,
        seed: int,
        draws: int,
        warmup: int = 0,
        step_size: float = 1.0,
        inv_metric: np.ndarray | None = None,
        target_accept: float = 0.8,
        max_depth: int = 10,
        thin: int = 1,
        save_warmup: bool = False,
        gradients: bool = False,
        on_iteration: Callable[[int], object] | None = None,
    ) -> Output:
        """`draws` iterations of NUTS with a fixed diagonal metric, by default the identity.

        Warm-up adapts the step size alone; without it the step size is fixed. Thinning keeps
        iterations 1, 1 + thin, and so on. `on_iteration` is called, on another thread, with the
        number of each iteration as it starts, from 1 and counting warm-up.
        """
        options: dict[str, Any] = {"step_size": float(step_size), "max_treedepth": max_depth}
        options["save_diagnostics"] = gradients
        if warmup:
            # Stan updates the metric at iteration `init_phase + metric_window - 1`: here, never.
            options |= {
                "adapt_init_phase": 0,
                "adapt_metric_window": 0,
                "adapt_step_size": warmup,
                "adapt_delta": target_accept,
            }
        with self._call() as folder:
            if init:
                options["inits"] = _written(folder / "init.json", init)
            if inv_metric is not None:
                options["metric"] = "diag_e"
                options["inv_metric"] = _written(folder / "metric.json", {"inv_metric": inv_metric})
            return self._sample(
                folder, seed, warmup, draws, thin, save_warmup, on_iteration, **options
            )

    def default_nuts(
        self, chains: int, warmup: int, draws: int, seed: int, **options: Any
    ) -> list[Output]:
        """Chains with CmdStan's own starts and adaptation, as many at once as there are cores.

        `options` go to cmdstanpy's `sample`: `metric="dense_e"`, `adapt_delta=0.95`.
        """

        def chain(number: int) -> Output:
            with self._call() as folder:
                return self._sample(folder, seed, warmup, draws, chain_ids=number, **options)

        with ThreadPoolExecutor(os.cpu_count()) as pool, self._explaining_failures():
            return list(pool.map(chain, range(1, chains + 1)))

    def optimize(
        self, init: Values, *, seed: int, max_iterations: int = 2_000, **tolerances: float
    ) -> Output:
        """L-BFGS with the Jacobian. Its one draw is the last point, converged or not.

        `stats["lp"]` drops the constants of `~` statements. `tolerances` have CmdStan's names:
        `tol_obj`, `tol_rel_obj`, `tol_grad`, `tol_rel_grad`, `tol_param`, `history_size`.
        """
        method = ["optimize", "jacobian=1", f"iter={max_iterations}", "algorithm=lbfgs"]
        method += [f"{name}={value}" for name, value in tolerances.items()]
        with self._call() as folder:
            ended = self._run(folder, method, seed, _written(folder / "init.json", init))
            table = read_table(folder / "output.csv")
            if ended.code < 0 or len(table.rows) != 1:
                self._check(ended, table, 1)
            return table.output()

    def pathfinder(self, init: Values, *, seed: int, draws: int) -> Output:
        """Draws from one Pathfinder approximation, with stats `lp` and `lp_approx`."""
        method = ["pathfinder", "num_paths=1", f"num_draws={draws}", f"num_psis_draws={draws}"]
        with self._call() as folder:
            ended = self._run(folder, method, seed, _written(folder / "init.json", init))
            return self._check(ended, read_table(folder / "output.csv"), draws).output()

    def log_prob(self, points: np.ndarray, jacobian: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The log density (n,) and its gradient (n, D) at unconstrained points (n, D).

        As in sampling, `~` statements drop their constants. A point that the program rejects
        gets -inf and a gradient of NaN; it ends the process, and another takes up the rest.
        """
        points = np.atleast_2d(np.asarray(points, float))
        results = np.full((len(points), 1 + points.shape[1]), np.nan)
        done, batch = 0, len(points)
        while done < len(points):
            asked = points[done : done + batch]
            rows = self._log_prob_until_rejected(asked, jacobian)
            results[done : done + len(rows)] = rows
            done += len(rows)
            if len(rows) < len(asked):
                results[done, 0] = -np.inf
                done += 1
            batch = 2 * len(rows) + 16  # so that many rejections do not rewrite every point each
        return results[:, 0], results[:, 1:]

    def evaluate(self, points: Values, *, seed: int = 1) -> dict[str, np.ndarray]:
        """Transformed parameters and generated quantities at parameter values (n, ...).

        Any program will do, but `points` must hold every parameter, and the density and its
        gradient must be finite at each. One process takes 200 points, each as a chain of the
        fixed-parameter sampler, since CmdStan's `generate_quantities` omits transformed parameters.
        """
        given = {name: points[name] for name in self.executable.parameters if name in points}
        lengths = {len(values) for values in given.values()}
        if len(lengths) != 1 or 0 in lengths:
            raise ModelError("Give the same number of values, at least one, for each parameter.")
        numbers = range(lengths.pop())
        tables = [
            table
            for start in numbers[::_POINTS_A_PROCESS]
            for table in self._held_fixed(given, numbers[start : start + _POINTS_A_PROCESS], seed)
        ]
        found = Table(tables[0].header, np.vstack([t.rows for t in tables])).output().variables
        if missing := [n for n in self.executable.parameters if n in found and n not in given]:
            raise ModelError(f"No values were given for {listing(missing)}.")
        return {name: values for name, values in found.items() if name not in given}

    def _held_fixed(self, points: Values, numbers: range, seed: int) -> list[Table]:
        method = ["sample", "algorithm=fixed_param", "num_warmup=0", "num_samples=1"]
        method += [f"num_chains={len(numbers)}", f"id={numbers[0] + 1}"]
        suffixes = [f"_{number + 1}" for number in numbers] if len(numbers) > 1 else [""]
        with self._call() as folder:
            for number, suffix in zip(numbers, suffixes, strict=True):
                point = {name: values[number] for name, values in points.items()}
                write_json(folder / f"init{suffix}.json", point)
            ended = self._run(folder, method, seed, str(folder / "init.json"))
            return [self._check(ended, read_table(folder / f"output{s}.csv"), 1) for s in suffixes]

    def _log_prob_until_rejected(self, points: np.ndarray, jacobian: bool) -> np.ndarray:
        with self._call() as folder:
            file = _written(folder / "points.json", {"params_r": points})
            method = ["log_prob", f"unconstrained_params={file}", f"jacobian={int(jacobian)}"]
            ended = self._run(folder, method, seed=1)
            table = read_table(folder / "output.csv")
            rejected = ended.code > 0 and table.header
            return table.rows if rejected else self._check(ended, table, len(points)).rows

    def _sample(
        self,
        folder: Path,
        seed: int,
        warmup: int,
        draws: int,
        thin: int = 1,
        save_warmup: bool = False,
        on_iteration: Callable[[int], object] | None = None,
        **options: Any,
    ) -> Output:
        from pgmkit.stan_backend.driver import sample

        def on_line(line: str) -> None:
            if on_iteration and (found := _ITERATION.match(line)):
                on_iteration(int(found[1]))

        if draws < 1:
            raise ModelError(f"NUTS needs at least one draw, not {draws}.")
        ended, files = sample(
            self.executable.path,
            lambda command: self._launch(command, on_line),
            data=str(self.folder / "data.json"),
            output_dir=folder,
            seed=int(seed),
            iter_warmup=warmup,
            iter_sampling=draws,
            adapt_engaged=warmup > 0,
            thin=thin,
            save_warmup=save_warmup,
            sig_figs=_RESTART_FIGURES,
            refresh=1 if on_iteration else int(warmup + draws),
            **options,
        )
        expected = math.ceil(draws / thin) + save_warmup * math.ceil(warmup / thin)
        table, *dynamics = (self._check(ended, read_table(file), expected) for file in files)
        output = table.output()
        if dynamics:  # the stats, then positions, momenta and the potential's gradients
            forces = np.split(dynamics[0].rows[:, len(output.stats) :], 3, axis=1)[2]
            return replace(output, gradients=-forces)
        return output

    def _run(self, folder: Path, method: list[str], seed: int, init: str = "2") -> Exit:
        inputs = ["data", "file=data.json", f"init={init}", "random", f"seed={seed}"]
        output = ["output", f"file={folder / 'output.csv'}", f"sig_figs={_EXACT_FIGURES}"]
        return self._launch([str(self.executable.path), *method, *inputs, *output, "refresh=0"])

    def _launch(self, command: list[str], on_line: Callable[[str], None] | None = None) -> Exit:
        # CmdStan splits file names at commas, so it is never shown the folder's own path.
        relative = [word.replace(f"={self.folder}{os.sep}", "=") for word in command]
        return self._processes.run(relative, self.folder, on_line)

    def _check(self, ended: Exit, table: Table, expected: int) -> Table:
        self._processes.refuse_if_stopped()
        if ended.signal_name:
            raise SamplingError(
                f"Stan was killed by {ended.signal_name}. If nobody stopped it, it may have run "
                f"out of memory or disk space.\n{_messages(ended.console)}".strip()
            )
        if ended.code:
            raise SamplingError(f"Stan failed:\n{_messages(ended.console)}")
        if len(table.rows) != expected:
            raise SamplingError(
                f"Stan's output is cut short, at {len(table.rows):,} of {expected:,} rows. The "
                f"disk under {self.folder.parent} may be full: free some space, or set TMPDIR."
            )
        return table

    @contextlib.contextmanager
    def _call(self) -> Iterator[Path]:
        """A folder for one process's files."""
        # Not a bare number: CmdStan would read `init=7/init.json` as a radius of 7.
        folder = self.folder / f"call-{next(self._calls)}"
        with self._explaining_failures():
            try:
                folder.mkdir()
                yield folder
            finally:
                # A call that was under way at a stop may have made the session's folder again.
                left = self.folder if self._processes.stopped else folder
                shutil.rmtree(left, ignore_errors=True)

    @contextlib.contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._processes.stop()  # the thread that waits on the process was not interrupted
            raise
        except ModelError:
            self._processes.refuse_if_stopped()  # a stop deletes the files that cmdstanpy checks
            raise
        except OSError as error:
            self._processes.refuse_if_stopped()
            raise SamplingError(
                f"Could not run Stan in {tempfile.gettempdir()}: {error}. "
                "TMPDIR chooses another folder."
            ) from error


def _written(path: Path, values: Values) -> str:
    write_json(path, values)
    return str(path)


def _messages(console: str) -> str:
    """Stan's last words, without its progress, its repeats and the echo of its settings."""
    lines = [line.strip() for line in re.split(r"(?m)^num_threads = .*$", console)[-1].splitlines()]
    distinct = dict.fromkeys(line for line in lines if line and not _ITERATION.match(line))
    return "\n".join(list(distinct)[-12:])
