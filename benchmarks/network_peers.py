"""The peers' side of `benchmarks.networks`, run by an interpreter that has pyAgrum and pgmpy.

Usage: python network_peers.py JOBS ANSWERS. Both files are pickles of plain Python data.
Each job runs in a process of its own, which is stopped at its cap of CPU time.
"""

import logging
import multiprocessing
import pickle
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pgmpy
import psutil
import pyagrum as gum
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork
from pgmpy.sampling import GibbsSampling

MEMORY = 8 << 30


def pyagrum_network(tables):
    network = gum.BayesNet()
    for scope, values in tables:
        network.add(gum.LabelizedVariable(scope[-1], "", len(values[(0,) * (len(scope) - 1)])))
    for scope, values in tables:
        for parent in reversed(scope[:-1]):
            network.addArc(parent, scope[-1])
        network.cpt(scope[-1]).fillWith(values.ravel().tolist())
    return network


def pgmpy_network(tables):
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(scope[-1] for scope, _ in tables)
    for (*parents, child), values in tables:
        network.add_edges_from((parent, child) for parent in parents)
        columns = values.reshape(-1, values.shape[-1]).T
        network.add_cpds(TabularCPD(child, len(columns), columns, parents, values.shape[:-1]))
    return network


def pyagrum_posteriors(network, engine):
    engine.makeInference()
    return [engine.posterior(name) for name in network.names()]


def pyagrum_marginals(network, evidence):
    engine = gum.LazyPropagation(network)
    engine.setEvidence(evidence)
    pyagrum_posteriors(network, engine)


def pgmpy_marginals(network, evidence):
    engine = VariableElimination(network)
    for name in network.nodes() - evidence.keys():
        engine.query([name], evidence, show_progress=False)


def pyagrum_rows(network, rows, seconds):
    """How many rows one reused engine answers before `seconds` have passed."""
    engine, start, done = gum.LazyPropagation(network), time.process_time(), 0
    while done < len(rows) and time.process_time() - start < seconds:
        engine.updateEvidence(rows[done])
        pyagrum_posteriors(network, engine)
        done += 1
    return done


def pyagrum_gibbs(network, evidence, seed):
    gum.initRandom(seed)
    engine = gum.GibbsSampling(network)
    engine.setEvidence(evidence)
    engine.setEpsilon(0)
    engine.setMinEpsilonRate(0)
    engine.setMaxTime(0.3)
    engine.makeInference()
    return {name: engine.posterior(name).tolist() for name in network.names()}


def pgmpy_gibbs(network, evidence, seed):
    """Its sampler takes no evidence, so it gets the network reduced by the evidence."""
    reduced = DiscreteMarkovNetwork(network.moralize().subgraph(network.nodes() - evidence).edges)
    for table in network.get_cpds():
        seen = [(name, evidence[name]) for name in table.variables if name in evidence]
        if len(seen) < len(table.variables):
            reduced.add_nodes_from(set(table.variables) - evidence.keys())
            reduced.add_factors(table.to_factor().reduce(seen, inplace=False))
    draws = GibbsSampling(reduced).sample(size=1000, seed=seed)
    sizes = network.get_cardinality()
    return {v: (np.bincount(draws[v], minlength=sizes[v]) / len(draws)).tolist() for v in draws}


def work(task, network, arguments, repeats, pipe):
    """Sends the seconds and the result of each run."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for _ in range(repeats):
        start = time.process_time()
        try:
            result = globals()[task](network, *arguments)
        except MemoryError:
            return
        pipe.send((seconds := time.process_time() - start, result))
        if seconds > 0.3:
            return


def capped(task, network, arguments, cap, repeats):
    """The quickest run as (seconds, result), or None if none finished.

    The cap is enforced from outside, since a CPU timer makes a process's own clock coarse.
    """
    receiver, sender = multiprocessing.Pipe(duplex=False)
    job = (task, network, arguments, repeats, sender)
    process = multiprocessing.get_context("fork").Process(target=work, args=job)
    process.start()
    sender.close()
    runs, watched = [], psutil.Process(process.pid)
    try:
        while sum(watched.cpu_times()[:2]) < cap:
            if receiver.poll(0.05):
                runs.append(receiver.recv())
        process.kill()
        process.join()
    except EOFError:
        process.join()
        if process.exitcode:
            raise RuntimeError(f"{task} failed with exit code {process.exitcode}.") from None
    return min(runs, key=lambda run: run[0], default=None)


def main(source, destination):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    pgmpy.config.set_show_progress(False)
    gum.setNumberOfThreads(1)
    answers = {"versions": f"pyAgrum {gum.__version__}, pgmpy {pgmpy.__version__}"}
    for name, (listed, jobs) in pickle.loads(Path(source).read_bytes()).items():
        tables = [(scope, np.reshape(values, shape)) for scope, shape, values in listed]
        networks = {"pyagrum": pyagrum_network(tables), "pgmpy": pgmpy_network(tables)}
        for task, *job in jobs:
            runs = answers.setdefault((name, task), [])
            if all(runs) or not task.endswith("gibbs"):  # another seed would not finish either
                runs.append(capped(task, networks[task.partition("_")[0]], *job))
    Path(destination).write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
