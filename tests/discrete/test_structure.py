from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given

from pgmkit.discrete import BayesianNetwork, Factor, MarkovNetwork
from pgmkit.errors import DataError, LimitError, ModelError
from tests.discrete.oracles import (
    YES_NO,
    chest,
    generators,
    grid,
    posterior,
    random_evidence,
    random_network,
)


def descendants(network, name):
    return {name}.union(*(descendants(network, child) for child in network.children(name)))


def is_active(network, trail, seen):
    arcs = set(network.edges)
    if not all((a, b) in arcs or (b, a) in arcs for a, b in pairwise(trail)):
        return False
    for before, node, after in zip(trail, trail[1:], trail[2:], strict=False):
        collider = isinstance(network, BayesianNetwork) and {(before, node), (after, node)} <= arcs
        if not (descendants(network, node) & set(seen) if collider else node not in seen):
            return False
    return True


@given(generators)
def test_separation_matches_every_trail_and_the_numbers(rng):
    network = random_network(rng, zeros=0, most=5, least_states=2)
    joint = Factor(network.states, posterior(network, network.variables))
    implied = set(network.independencies())
    for first, second in combinations(network.variables, 2):
        rest = [name for name in network.variables if name not in (first, second)]
        seen = tuple(name for name in rest if rng.random() < 0.4)
        trails = [(first, *m, second) for n in range(len(rest) + 1) for m in permutations(rest, n)]
        active = [trail for trail in trails if is_active(network, trail, seen)]
        assert network.separated(first, second, seen) == (not active)
        assert (((first,), (second,), seen) in implied) == (not active)
        assert joint.independent(first, second, seen, tolerance=1e-13) == (not active)
        if active and isinstance(network, BayesianNetwork):
            assert network.active_trail(first, second, seen) in active
    assert network.is_imap(joint)
    for statement in network.local_independencies():
        assert network.separated(*statement)


def test_the_chest_clinic():
    network = chest()
    assert network.parameter_count == 18
    assert network.markov_blanket("lung") == {"smoke", "either", "tub"}
    assert network.d_separated("tub", "smoke")
    assert repr(network.active_trail("tub", "smoke", "xray")) == "tub -> either <- lung <- smoke"
    assert not network.is_imap(network.query(network.variables, {"xray": {"yes": 9, "no": 1}}))
    with pytest.raises(DataError, match="twice"):
        network.d_separated("tub", "lung", given="tub")


@given(generators)
def test_the_markov_form_reduction_and_cliques(rng):
    network = random_network(rng, directed=True)
    markov, evidence = network.to_markov(), random_evidence(network, rng)
    evidence.pop(network.variables[0], None)
    reduced = markov.reduce(evidence)
    expected = posterior(network, reduced.variables, evidence)
    np.testing.assert_allclose(reduced.joint().values, expected)
    assert reduced.log_partition() == pytest.approx(network.log_evidence(evidence))
    complete = [
        set(group)
        for count in range(1, 7)
        for group in combinations(markov.variables, count)
        if set(combinations(group, 2)) <= set(markov.edges)
    ]
    maximal = [sorted(group) for group in complete if not any(group < g for g in complete)]
    assert sorted(map(sorted, markov.cliques())) == sorted(maximal)


def test_with_zeros_local_independence_does_not_make_an_imap():
    bits = dict.fromkeys("abcd", (0, 1))
    all_equal = Factor(bits, [1] + [0] * 14 + [1])
    pairs = MarkovNetwork(Factor(dict.fromkeys(p, (0, 1)), np.ones(4)) for p in ("ab", "cd"))
    assert all(all_equal.independent(*statement) for statement in pairs.local_independencies())
    assert not pairs.is_imap(all_equal)


def test_setting_a_variable_says_nothing_of_its_causes():
    marginals = chest().intervene({"lung": "yes"}).marginals()
    assert marginals["smoke"]["yes"] == pytest.approx(0.5)
    assert marginals["xray"]["yes"] == pytest.approx(0.98)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a": [0.5, 0.5], "ab": [0.5, 0.5, 0.5, 0.4]}, "b given a=no sum to 0.9"),
        ({"ab": [0.5] * 4}, "no table for a"),
        ({"ab": [0.5] * 4, "ba": [0.5] * 4}, "cycle"),
        ({"a": [0.5] * 2, "b": [0.5] * 2, "ab": [0.5] * 4}, "b has two tables"),
        ({}, "at least one"),
    ],
)
def test_invalid_bayesian_networks(tables, message):
    with pytest.raises(ModelError, match=message):
        BayesianNetwork(Factor(dict.fromkeys(s, YES_NO), values) for s, values in tables.items())


def test_listing_too_many_independencies_is_refused():
    with pytest.raises(LimitError, match="most_given"):
        grid(5, 1).independencies()
