import operator
import subprocess
import sys
import tracemalloc
from functools import reduce
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgmkit.discrete import BayesianNetwork, Factor, ImpossibleEvidenceError, Is, MarkovNetwork
from pgmkit.discrete.exact import arithmetic, solve
from pgmkit.errors import DataError, LimitError, ModelError
from tests.discrete.oracles import (
    YES_NO,
    chest,
    generators,
    grid,
    posterior,
    random_evidence,
    random_network,
    some_variables,
    weights,
)


@settings(max_examples=200)
@given(generators, st.sampled_from([680.0, 5.0, -1.0]))
def test_every_query_matches_enumeration(rng, widest):
    # A narrow range forces rescaling, and a negative one forces logarithms.
    with mock.patch.multiple(arithmetic, _WIDEST=widest, _SCRATCH=4):
        network = random_network(rng)
        evidence, asked = random_evidence(network, rng), some_variables(network, rng)
        joint, listed = posterior(network, asked, evidence), weights(network, evidence)
        np.testing.assert_allclose(network.query(asked, evidence).values, joint)
        for name, marginal in network.marginals(evidence).items():
            np.testing.assert_allclose(marginal, posterior(network, [name], evidence))
        assert list(network.marginals(evidence, asked)) == asked

        mass, total = sum(w for _, w in listed), sum(w for _, w in weights(network))
        assert network.log_partition(evidence) == pytest.approx(np.log(mass))
        assert network.log_evidence(evidence) == pytest.approx(np.log(mass / total))

        best = network.map(evidence)
        assert next(w for c, w in listed if c == best) == pytest.approx(max(w for _, w in listed))
        codes = [network.states[n].index(s) for n, s in network.map(evidence, asked).items()]
        assert joint[tuple(codes)] == pytest.approx(joint.max())
        case, weight = weights(network)[-1]
        assert network.log_score(case) == pytest.approx(np.log(weight))


def random_event(network, rng, depth=3):
    """An event, and the same statement as a function of a joint state."""
    kind = rng.integers(4) if depth else 0
    if kind == 0:
        name = some_variables(network, rng)[0]
        states = rng.choice(network.states[name], 2).tolist()
        return Is(name, *states), lambda case: case[name] in states
    one, holds = random_event(network, rng, depth - 1)
    if kind == 1:
        return ~one, lambda case: not holds(case)
    other, also = (one, holds) if rng.random() < 0.2 else random_event(network, rng, depth - 1)
    join = operator.and_ if kind == 2 else operator.or_
    return join(one, other), lambda case: join(holds(case), also(case))


@settings(max_examples=100)
@given(generators)
def test_events_match_enumeration(rng):
    network = random_network(rng)
    (event, holds), (condition, met) = random_event(network, rng), random_event(network, rng)
    listed = [(case, weight) for case, weight in weights(network) if met(case)]
    if not listed:
        assert network.probability(condition) == 0
        with pytest.raises(ImpossibleEvidenceError):
            network.probability(event, condition)
        return
    expected = sum(w for case, w in listed if holds(case)) / sum(w for _, w in listed)
    assert network.probability(event, condition) == pytest.approx(expected)
    assert network.log_score(network.map(condition)) == pytest.approx(
        np.log(max(w for _, w in listed))
    )


@given(generators, st.sampled_from([1, 300, 10**6]), st.sampled_from([680.0, 5.0, -1.0]))
def test_a_table_of_cases_matches_one_case_at_a_time(rng, chunk, widest):
    network = random_network(rng)
    possible, asked = weights(network), some_variables(network, rng)
    rows = [possible[i][0] for i in rng.integers(len(possible), size=5)]
    frame = pd.DataFrame(rows, index=list("edcba"))[some_variables(network, rng)]
    frame = frame.mask(rng.random(frame.shape) < 0.15)
    event, _ = random_event(network, rng)
    with (
        mock.patch.object(solve, "_CHUNK_ENTRIES", chunk),
        mock.patch.object(arithmetic, "_WIDEST", widest),
    ):
        marginals, joint = network.marginals(frame), network.query(asked, frame)
        best, logs = network.map(frame), network.log_evidence(frame)
        chances = network.probability(event, frame)
    for label, row in frame.iterrows():
        for name, marginal in network.marginals(row).items():
            np.testing.assert_allclose(marginals[name].loc[label], marginal)
        np.testing.assert_allclose(joint.loc[label], network.query(asked, row).to_series())
        assert logs[label] == pytest.approx(network.log_evidence(row))
        assert chances[label] == pytest.approx(network.probability(event, row))
        assert network.log_score(best)[label] == pytest.approx(network.log_score(network.map(row)))


def test_a_long_event_needs_no_large_table():
    coins = BayesianNetwork(Factor({f"c{i}": YES_NO}, [0.001, 0.999]) for i in range(1200))
    any_yes = reduce(operator.or_, (Is(name, "yes") for name in coins.variables))
    assert coins.probability(any_yes) == pytest.approx(1 - 0.999**1200)


@pytest.mark.parametrize("question", ["marginals", "map", "log_evidence"])
def test_impossible_evidence_is_a_typed_error(question):
    ask = getattr(chest(), question)
    with pytest.raises(ImpossibleEvidenceError, match="tub, either"):
        ask({"tub": "yes", "either": "no"})
    with pytest.raises(ImpossibleEvidenceError, match="row bob"):
        ask(pd.DataFrame({"tub": ["no", "yes"], "either": "no"}, index=["ann", "bob"]))


def test_impossible_evidence_is_noticed_far_from_the_query():
    with pytest.raises(ImpossibleEvidenceError):
        chest().query("smoke", {"tub": "yes", "either": "no", "lung": "no"})


@pytest.mark.parametrize("scale", [1e300, 1e-300, 1e-320])
def test_a_partition_function_beyond_a_double(scale):
    pair = scale * np.array([[3, 1], [1, 3]])
    chain = MarkovNetwork(Factor({f"{i}": YES_NO, f"{i + 1}": YES_NO}, pair) for i in range(50))
    assert chain.log_partition() == pytest.approx(np.log(2) + 50 * np.log(4 * scale))
    assert chain.marginals({"0": "yes"})["1"]["yes"] == pytest.approx(0.75)


def test_a_state_far_below_underflow_can_come_back():
    """600 signs favour one cause by 999 to 1 each, and then 601 favour the other."""
    signs = [
        Factor({"cause": YES_NO, f"s{i}": YES_NO}, [0.999, 0.001, 0.001, 0.999])
        for i in range(1201)
    ]
    network = BayesianNetwork([Factor({"cause": YES_NO}, [0.5, 0.5]), *signs])
    evidence = {f"s{i}": YES_NO[i >= 600] for i in range(1201)}
    assert network.marginals(evidence)["cause"]["no"] == pytest.approx(0.999)
    assert network.log_evidence(evidence) == pytest.approx(600 * np.log(0.000999) + np.log(0.5))


def test_a_query_too_large_is_refused_before_it_allocates():
    network = grid(18, 0.3)
    tracemalloc.start()
    with pytest.raises(LimitError, match=r"about [\d.]+ GB.*sample"):
        network.marginals(memory=1e5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e7
    with pytest.raises(LimitError, match=r"over 1e\+16 entries.*sample"):
        grid(50, 0.3).marginals()


def test_the_memory_limit_covers_what_is_allocated():
    network = grid(14, 0.3)  # large enough that its tables outweigh the plan
    tracemalloc.start()
    network.marginals()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    with pytest.raises(LimitError):
        network.marginals(memory=0.8 * peak)
    with pytest.raises(LimitError):
        network.joint()


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"smoker": "yes"}, "'smoker' is not a variable.*smoke"),
        ({"smoke": "maybe"}, "not a state of smoke. Choose from yes, no"),
        ({"smoke": ["yes", "no"]}, "not a state of smoke"),
        ({"smoke": "yes", "Smoke": "no"}, "twice"),
        ({"smoke": {"yes": 0.7}}, "each of yes, no"),
        ({"smoke": {"yes": -1, "no": 1}}, "zero or more"),
        (["smoke"], "mapping"),
        (pd.DataFrame({"smoke": ["yes", "?"]}), r"Row 1: '\?'"),
        (pd.DataFrame({"smoke": []}), "no rows"),
    ],
)
def test_bad_evidence(evidence, message):
    with pytest.raises(DataError, match=message):
        chest().marginals(evidence)


def test_pythons_own_and_is_refused():
    with pytest.raises(ModelError, match="&"):
        _ = Is("smoke", "yes") and Is("lung", "yes")


def test_exact_inference_loads_no_compiler_or_plotting_library():
    script = (
        "import sys; from pgmkit import discrete as d;"
        "d.BayesianNetwork([d.Factor({'a': [0, 1]}, [.5, .5])]).marginals();"
        "sys.exit(bool({'numba', 'matplotlib', 'cmdstanpy'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
