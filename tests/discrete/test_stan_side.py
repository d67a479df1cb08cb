"""The hidden Markov and spatial models, written as factor graphs."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given

from pgmkit import hmm
from pgmkit.discrete import Factor, MarkovNetwork
from pgmkit.graph import Graph
from tests.discrete.oracles import generators


@given(generators)
def test_a_hidden_markov_model_is_a_chain_of_factors(rng):
    size, periods = rng.integers(2, 4), rng.integers(2, 6)
    initial = rng.dirichlet(np.ones(size))
    transition = rng.dirichlet(np.ones(size), (periods - 1, size))
    log_lik, states = rng.normal(0, 3, (periods, size)), range(size)
    network = MarkovNetwork(
        [Factor({"0": states}, initial)]
        + [Factor({f"{t}": states, f"{t + 1}": states}, p) for t, p in enumerate(transition)]
    )
    data = {f"{t}": dict(enumerate(np.exp(row))) for t, row in enumerate(log_lik)}
    model = initial, transition, log_lik
    assert network.log_evidence(data) == pytest.approx(hmm.log_likelihood(*model))
    np.testing.assert_allclose(list(network.marginals(data).values()), hmm.smooth(*model))
    assert list(network.map(data).values()) == hmm.viterbi(*model).tolist()


def test_icar_conditionals_give_the_pairwise_joint_by_brooks_lemma():
    graph = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")])
    names, levels = list(graph.nodes), np.array([0, -0.7, 1.1])
    pair = np.exp(-0.5 * np.subtract.outer(levels, levels) ** 2)
    network = MarkovNetwork(
        (Factor({names[i]: range(3), names[j]: range(3)}, pair) for i, j in graph.edges),
        order=names,
    )
    borders, joint = graph.adjacency.toarray(), network.joint().values

    def conditional(area, effects):
        """Normal around the neighbours' mean, with their number as the precision."""
        centre = borders[area] @ effects / graph.degree[area]
        density = np.exp(-0.5 * graph.degree[area] * (levels - centre) ** 2)
        return density / density.sum()

    for codes in product(range(3), repeat=4):
        effects, ratio = levels[list(codes)], 1.0
        for area, name in enumerate(names):
            others = {n: code for n, code in zip(names, codes, strict=True) if n != name}
            np.testing.assert_allclose(
                network.query(name, others).values, conditional(area, effects)
            )
            chances = conditional(area, effects * (np.arange(4) < area))
            ratio *= chances[codes[area]] / chances[0]
        assert ratio == pytest.approx(joint[codes] / joint[0, 0, 0, 0])
        assert np.log(ratio) == pytest.approx(-0.5 * effects @ graph.laplacian @ effects)
