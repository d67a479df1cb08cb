"""Time pgmkit.discrete against pyAgrum and pgmpy, in CPU seconds on one thread.

Needs PGMKIT_DATA, and an interpreter that has benchmarks/requirements-networks.txt installed.
Prints Markdown tables, writes them to results/networks.md, and exits with 1 if a target is missed.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from pgmkit import discrete
from pgmkit.errors import ConvergenceWarning
from pgmkit.paths import replacing

LARGE = "alarm andes barley diabetes hepar2 munin munin1 pathfinder pigs water"
EXACT = LARGE.split()
BY_ROW = [name for name in EXACT if name != "munin1"]  # pyAgrum can take seconds for one row
SAMPLED = ["survey", "alarm", "hepar2", "andes", "pigs"]
CASES, ROWS, SEEDS = 3, 1000, range(1, 9)
CAPS = {"pyagrum_marginals": 4, "pgmpy_marginals": 1.5, "pyagrum_gibbs": 5, "pgmpy_gibbs": 1}


class Subject:
    """A network and simulated evidence: forward draws, seen on a random tenth of the variables."""

    def __init__(self, path):
        self.reading, self.network = timed(discrete.read, path)
        names, rng = self.network.variables, np.random.default_rng(1)
        draws = discrete.to_frame(self.network.sample(ROWS, method="forward", chains=1, seed=1))
        seen = [rng.choice(names, round(len(names) / 10), False).tolist() for _ in range(CASES)]
        self.cases = [draws[columns].iloc[row].to_dict() for row, columns in enumerate(seen)]
        self.rows = draws[seen[0]].reset_index(drop=True)

    def coded(self, case):
        return {name: self.network.states[name].index(state) for name, state in case.items()}

    def peer_jobs(self, name):
        """Its tables, and (task, arguments, cap, repeats) for each job."""
        jobs, cases = [], [self.coded(case) for case in self.cases]
        for task, cap in CAPS.items():
            if task.endswith("marginals") and name in EXACT:
                jobs += [(task, (case,), cap, 5) for case in cases]
            if task.endswith("gibbs") and name in SAMPLED:
                jobs += [(task, (cases[0], seed), cap, 1) for seed in SEEDS]
        if name in BY_ROW:
            rows = [self.coded(row) for row in self.rows.to_dict("records")]
            jobs.append(("pyagrum_rows", (rows, 1.5), 20, 1))
        factors = self.network.factors
        return [(f.variables, f.values.shape, f.values.ravel().tolist()) for f in factors], jobs


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def quickest(function, *arguments):
    seconds = [timed(function, *arguments)[0]]
    while len(seconds) < 5 and seconds[-1] <= 0.3:
        seconds.append(timed(function, *arguments)[0])
    return min(seconds)


def ask_peers(python, subjects):
    with tempfile.TemporaryDirectory() as folder:
        jobs, answers = Path(folder, "jobs"), Path(folder, "answers")
        jobs.write_bytes(pickle.dumps({n: s.peer_jobs(n) for n, s in subjects.items()}))
        script = Path(__file__).with_name("network_peers.py")
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
        command = [python, "-W", "ignore", script, jobs, answers]
        subprocess.run(command, check=True, env=os.environ | threads)
        return pickle.loads(answers.read_bytes())


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(rows):
    lines = [rows[0].keys(), ["---", *["---:"] * (len(rows[0]) - 1)], *(r.values() for r in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def marginals_table(subjects, peers):
    rows, ratios = [], {"pyAgrum": [], "pgmpy": []}
    for name in EXACT:
        subject = subjects[name]
        ours = np.array([quickest(subject.network.marginals, case) for case in subject.cases])
        row = {"network": name, "nodes": f"{len(subject.network.variables):,}"}
        row |= {"read, s": f"{subject.reading:.2f}", "pgmkit, ms": figure(1e3 * gmean(ours))}
        for peer in ratios:
            task = f"{peer.lower()}_marginals"
            theirs = np.array([run[0] if run else CAPS[task] for run in peers[name, task]])
            over = "" if all(peers[name, task]) else "> "
            ratios[peer] += list(theirs / ours)
            row[f"{peer}, ms"] = over + figure(1e3 * gmean(theirs))
            row[f"times {peer}"] = over + figure(gmean(theirs / ours))
        rows.append(row)
    return markdown(rows), gmean(ratios["pyAgrum"]), min(ratios["pgmpy"])


def rows_table(subjects, peers):
    rows, ratios = [], []
    for name in BY_ROW:
        ours = quickest(subjects[name].network.marginals, subjects[name].rows)
        seconds, done = peers[name, "pyagrum_rows"][0]
        ratios.append(seconds * ROWS / done / ours)
        rows.append(
            {
                "network": name,
                "pgmkit, s": figure(ours),
                "pyAgrum, s": figure(seconds * ROWS / done),
                "rows that pyAgrum ran": f"{done:,}",
                "times pyAgrum": figure(ratios[-1]),
            }
        )
    return markdown(rows), ratios


def ess_per_second(runs, exact):
    """The number of independent draws that would err as much, over the mean time of a run."""
    if not all(runs):
        return 0.0
    variance = sum((p * (1 - p)).sum() for p in exact.values())
    errors = [sum(((np.array(got[v]) - p) ** 2).sum() for v, p in exact.items()) for _, got in runs]
    return variance / np.mean(errors) / np.mean([seconds for seconds, _ in runs])


def gibbs_table(subjects, peers):
    rows, ratios = [], []
    for name in SAMPLED:
        network, case = subjects[name].network, subjects[name].cases[0]
        exact = {v: p.to_numpy() for v, p in network.marginals(case).items() if v not in case}
        rates = {}
        for label, blocks in (("pgmkit", "auto"), ("pgmkit, single-site", [])):
            network.sample(10, case, blocks=blocks, seed=1)  # loads the compiled loops
            runs = [timed(network.sample, 2500, case, blocks=blocks, seed=seed) for seed in SEEDS]
            rates[label] = ess_per_second([(s, discrete.frequencies(d)) for s, d in runs], exact)
        for peer in ("pyAgrum", "pgmpy"):
            rates[peer] = ess_per_second(peers[name, f"{peer.lower()}_gibbs"], exact)
        ratios.append(rates["pgmkit"] / max(rates["pyAgrum"], rates["pgmpy"]))
        cells = {label: figure(rate) if rate else "no result" for label, rate in rates.items()}
        rows.append({"network": name, **cells, "times the faster peer": figure(ratios[-1])})
    return markdown(rows), min(ratios)


def report(subjects, peers):
    """The Markdown, and whether every target is met."""
    marginals, over_pyagrum, over_pgmpy = marginals_table(subjects, peers)
    by_row, row_ratios = rows_table(subjects, peers)
    gibbs, over_gibbs = gibbs_table(subjects, peers)
    targets = pd.DataFrame(
        [
            ("all marginals, times pyAgrum (geometric mean)", over_pyagrum, 2),
            ("all marginals, times pgmpy (worst case)", over_pgmpy, 1),
            ("1,000 rows, times pyAgrum (worst network)", min(row_ratios), 10),
            ("Gibbs ESS a second, times the faster peer (worst network)", over_gibbs, 10),
            ("readings of munin a second", 1 / subjects["munin"].reading, 1),
        ],
        columns=["measure", "result", "target"],
    )
    met = targets["result"] >= targets["target"]
    targets[["result", "target"]] = targets[["result", "target"]].map(figure)
    targets["met"] = met.map({True: "yes", False: "NO"})
    sections = {
        f"Against {peers['versions']}": markdown(targets.to_dict("records")),
        "All marginals": marginals,
        "All marginals for 1,000 rows": by_row,
        "Gibbs: effective draws a second": gibbs,
    }
    return "\n".join(f"### {title}\n\n{table}\n" for title, table in sections.items()), met.all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers",
        default=os.environ.get("PGMKIT_PEERS", sys.executable),
        help="the peers' Python interpreter (default: PGMKIT_PEERS, or this one)",
    )
    python = parser.parse_args().peers
    if not os.environ.get("PGMKIT_DATA"):
        sys.exit("Set PGMKIT_DATA to the folder that holds networks/bif/.")
    if subprocess.run([python, "-c", "import pgmpy, psutil, pyagrum"], check=False).returncode:
        sys.exit("Install benchmarks/requirements-networks.txt, and give its Python as --peers.")
    folder = Path(os.environ["PGMKIT_DATA"], "networks", "bif")
    warnings.simplefilter("ignore", ConvergenceWarning)  # errors are measured against exact answers
    with threadpool_limits(1):
        subjects = {name: Subject(folder / f"{name}.bif.gz") for name in {*EXACT, *SAMPLED}}
        text, met = report(subjects, ask_peers(python, subjects))
    print(text)
    with replacing("results/networks.md") as scratch:
        scratch.write_text(text)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
