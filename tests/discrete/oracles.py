"""Random small networks, and answers by enumeration that share no code with the package."""

import gzip
from itertools import product

import numpy as np
from hypothesis import strategies as st

from pgmkit import discrete
from pgmkit.discrete import BayesianNetwork, Factor, MarkovNetwork

YES_NO = ["yes", "no"]
generators = st.integers(0, 2**32).map(np.random.default_rng)


def chest():
    """Lauritzen and Spiegelhalter's chest clinic, in which `either` is a logical or."""
    chances = {
        ("asia",): [0.01],
        ("asia", "tub"): [0.05, 0.01],
        ("smoke",): [0.5],
        ("smoke", "lung"): [0.1, 0.01],
        ("smoke", "bronc"): [0.6, 0.3],
        ("lung", "tub", "either"): [1, 1, 1, 0],
        ("either", "xray"): [0.98, 0.05],
        ("bronc", "either", "dysp"): [0.9, 0.8, 0.7, 0.1],
    }
    return BayesianNetwork(
        Factor(dict.fromkeys(scope, YES_NO), np.c_[yes, 1 - np.array(yes)].ravel())
        for scope, yes in chances.items()
    )


def grid(side, coupling):
    pair = np.exp(coupling * np.eye(2))
    cells = list(product(range(side), repeat=2))
    return MarkovNetwork(
        Factor({f"{r},{c}": [0, 1], f"{r + dr},{c + dc}": [0, 1]}, pair)
        for (r, c), (dr, dc) in product(cells, [(0, 1), (1, 0)])
        if r + dr < side and c + dc < side
    )


def random_network(rng, directed=None, zeros=0.2, most=6, least_states=1):
    """Every network has a possible state: the first state of each variable."""
    directed = rng.random() < 0.5 if directed is None else directed
    names = [f"v{i}" for i in rng.permutation(rng.integers(2, most + 1))]
    sizes = {name: max(least_states, rng.choice([1, 2, 2, 2, 3, 3])) for name in names}
    scopes = [[*(p for p in names[:i] if rng.random() < 0.5), n] for i, n in enumerate(names)]
    if not directed:
        scopes = [scope[-2:] for scope in scopes]
        scopes += [rng.permutation(names)[: rng.integers(4)].tolist() for _ in range(3)]
    factors = []
    for scope in scopes:
        shape = [sizes[name] for name in scope]
        values = np.array(rng.uniform(0.1, 2, shape) * (rng.random(shape) >= zeros))
        values.flat[0] += 0.3
        if directed:
            values += ~values.any(axis=-1, keepdims=True)
            values /= values.sum(axis=-1, keepdims=True)
        factors.append(Factor({n: list("abc"[: sizes[n]]) for n in scope}, values))
    shuffled = [factors[i] for i in rng.permutation(len(factors))]
    return BayesianNetwork(shuffled) if directed else MarkovNetwork(shuffled)


def weights(network, evidence=None):
    """Each joint state that has weight under the evidence, as (assignment, weight)."""
    found = []
    for labels in product(*network.states.values()):
        case, weight = dict(zip(network.variables, labels, strict=True)), 1.0
        for factor in network.factors:
            weight *= factor.values[tuple(s.index(case[v]) for v, s in factor.states.items())]
        for name, seen in (evidence or {}).items():
            weight *= seen[case[name]] if isinstance(seen, dict) else seen == case[name]
        if weight:
            found.append((case, weight))
    return found


def posterior(network, variables, evidence=None):
    table = np.zeros([len(network.states[name]) for name in variables])
    for case, weight in weights(network, evidence):
        table[tuple(network.states[name].index(case[name]) for name in variables)] += weight
    return table / table.sum()


def random_evidence(network, rng, soft=True):
    possible = weights(network)
    case, evidence = possible[rng.integers(len(possible))][0], {}
    for name, states in network.states.items():
        kind = rng.random()
        if kind < 0.3:
            evidence[name] = case[name]
        elif kind < 0.45 and soft:
            evidence[name] = {state: rng.uniform(0.1, 3) for state in states[::-1]}
    return evidence


def some_variables(network, rng):
    return rng.permutation(network.variables)[: rng.integers(1, 4)].tolist()


def simulated_evidence(network, seed=1):
    """A forward draw, seen on a tenth of the variables."""
    draw = discrete.to_frame(network.sample(1, method="forward", chains=1, seed=seed)).iloc[0]
    return draw.sample(max(1, len(draw) // 10), random_state=seed).to_dict()


def assert_matches_pyagrum(path, observed, scratch):
    """pyAgrum reads the file for itself."""
    import pyagrum as gum

    network = discrete.read(path)
    evidence = simulated_evidence(network) if observed else {}
    (scratch / "plain.bif").write_bytes(gzip.decompress(path.read_bytes()))
    engine = gum.LazyPropagation(gum.loadBN(str(scratch / "plain.bif")))
    engine.setNumberOfThreads(1)
    engine.setEvidence(evidence)
    for name, marginal in network.marginals(evidence).items():
        np.testing.assert_allclose(marginal, engine.posterior(name).toarray(), rtol=0, atol=1e-6)
