"""How time and memory grow with the areas and the periods, on SIMULATED lattices."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pgmkit as pk
from benchmarks.cases import county_form
from benchmarks.measuring import ROOT, Record, append_records, machine, markdown, watch
from pgmkit.sampling.sample import target_of
from pgmkit.stan_backend import Session, compile_program, terminate_as_interrupt

# Each size: its multiples of the areas and the periods, and the size that is a tenth of it.
_GROWTH = {
    "1x": (1, 1, None),
    "10x areas": (10, 1, "1x"),
    "100x areas": (100, 1, "10x areas"),
    "10x periods": (1, 10, "1x"),
    "100x periods": (1, 100, "10x periods"),
}
_OVER_A_LIMIT = {("county", "100x areas"), ("national", "100x periods")}
_COVARIATES = "poverty income vaccination_lead white_share median_age sex_ratio"
_ROW_GRADIENTS = 3_000_000  # in each timed iteration, so that all sizes take about as long
_ITERATIONS = 8
_GRAPH_NODES = 80_000
_TIME_LIMIT = 1_800


def _lattice_edges(n_nodes: int) -> np.ndarray:
    """Six neighbours to a node, as on a map of counties."""
    width, node = round(n_nodes**0.5), np.arange(n_nodes)
    inner = node[node % width < width - 1]
    pairs = np.r_[
        np.c_[inner, inner + 1], np.c_[node, node + width], np.c_[inner, inner + width + 1]
    ]
    return pairs[pairs[:, 1] < n_nodes]


def _model(form: str, n_areas: int, n_periods: int) -> pk.Model:
    rng, graph = np.random.default_rng(1), pk.Graph.from_edges(_lattice_edges(n_areas))
    area, period = np.divmod(np.arange(n_areas * n_periods), n_periods)
    expected = rng.lognormal(1, 1.3, n_areas)[area]
    deaths = rng.poisson(expected * rng.gamma(4, 1 / 4, len(area)))
    table = pd.DataFrame({"fips": area, "biweek": period, "expected": expected, "deaths": deaths})
    if form == "county":
        covariates = {name: rng.standard_normal(len(table)) for name in _COVARIATES.split()}
        return county_form(table.assign(**covariates), graph)
    terms = [pk.bym2("fips", graph), pk.rw1("biweek")]
    table["apart"] = 1.0 * (area < n_areas / 100)  # as the national model marks Alaska
    options = {"exposure": "expected", "terms": terms, "priors": {"beta": pk.Normal(0, 1)}}
    return pk.Model("deaths ~ apart", table, "negative_binomial", **options)


def _time_gradient(form: str, n_areas: int, n_periods: int) -> Record:
    """NUTS with a tiny step never turns, so each iteration is a known number of gradients."""
    target = target_of(_model(form, n_areas, n_periods).bound)
    executable, space = compile_program(target.code), target.space
    metric, started, ticks = space.first_metric, time.time(), []
    depth = int(np.clip(np.log2(_ROW_GRADIENTS / (n_areas * n_periods)), 3, 10))
    with Session(executable, target.data | space.data(metric)) as stan:
        output = stan.nuts(
            space.init(metric.whiten(space.centre)),
            seed=1,
            draws=_ITERATIONS,
            thin=_ITERATIONS,
            step_size=1e-8,
            max_depth=depth,
            on_iteration=lambda _: ticks.append(time.perf_counter()),
        )
    # The first iteration also writes its draw. The quickest of the rest was least disturbed.
    seconds = np.diff(ticks)[1:].min() / output.stats["n_steps"][0]
    return {"gradient_ms": 1e3 * seconds, "started": started, "ended": time.time()}


def _measure(form: str, n_areas: int, n_periods: int) -> Record:
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = Path(scratch)
        command = [sys.executable, "-m", "benchmarks.scaling", "--child", form]
        watched = watch([*command, str(n_areas), str(n_periods), scratch], folder, _TIME_LIMIT)
        if watched.failure:
            raise SystemExit(f"{form}, {n_areas} by {n_periods}: {watched.failure}")
        found = json.loads((folder / "result.json").read_text())
    looks = watched.during(found["started"], found["ended"])
    building = max(look.own_mb for look in watched.looks)
    return {
        "gradient_ms": found["gradient_ms"],
        "stan_mb": max(look.children_mb for look in looks),
        "peak_mb": max(building, watched.peak_mb(found["started"], found["ended"])),
    }


def _row(record: Record, base: Record) -> dict[str, str]:
    columns = {"gradient_ms": "ms a gradient", "stan_mb": "Stan's MB", "peak_mb": "all MB"}
    row = {"model": record["model"], "size": record["size"]}
    row["areas x periods"] = f"{record['areas']:,} x {record['periods']:,}"
    for field, heading in columns.items():
        figure = f"{record[field]:,.{3 if field == 'gradient_ms' else 0}f}"
        row[heading] = figure + f" ({record[field] / base[field]:.1f}x)" * (record is not base)
    return row


def _graph_seconds() -> float:
    edges, started = _lattice_edges(_GRAPH_NODES), time.perf_counter()
    _ = pk.Graph.from_edges(edges).scaling_factors
    return time.perf_counter() - started


def _import_seconds(statement: str) -> float:
    """The median of five new interpreters."""
    code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    runs = [subprocess.check_output([sys.executable, "-c", code], cwd=ROOT) for _ in range(5)]
    return float(np.median([float(printed) for printed in runs]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    add = parser.add_argument
    add("--national-areas", type=int, default=314, help="at 1x (default 314, a tenth of the US)")
    add("--output", type=Path, default=ROOT / "results" / "scaling.json")
    add("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        form, n_areas, n_periods, folder = options.child
        found = _time_gradient(form, int(n_areas), int(n_periods))
        Path(folder, "result.json").write_text(json.dumps(found))
        return

    def kept(record: Record) -> Record:
        append_records(options.output, [record | machine() | {"ended": time.time()}])
        return record

    rows = []
    for form, base in {"county": (58, 77), "national": (options.national_areas, 52)}.items():
        records: dict[str | None, Record] = {}
        for size, (*growth, tenth) in _GROWTH.items():
            if (form, size) in _OVER_A_LIMIT:
                continue
            n_areas, n_periods = np.multiply(base, growth).tolist()
            named = {"model": form, "size": size, "areas": n_areas, "periods": n_periods}
            records[size] = kept(named | _measure(form, n_areas, n_periods))
            rows.append(_row(records[size], records.get(tenth, records[size])))
    print(markdown(rows), end="\n\n", flush=True)
    tasks = {f"build and scale a graph of {_GRAPH_NODES:,} nodes": _graph_seconds()}
    for statement in ("import pgmkit", "from pgmkit import Model"):
        tasks[f"`{statement}`"] = _import_seconds(statement)
    kept(dict(tasks))
    print(markdown([{"task": task, "s": f"{seconds:.3f}"} for task, seconds in tasks.items()]))


if __name__ == "__main__":
    with terminate_as_interrupt():
        main()
