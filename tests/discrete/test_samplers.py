import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from pgmkit import discrete
from pgmkit.discrete import Factor, ImpossibleEvidenceError, Is, MarkovNetwork
from pgmkit.discrete.samplers import blocks
from pgmkit.errors import ConvergenceWarning, LimitError, ModelError
from tests.discrete.oracles import (
    YES_NO,
    chest,
    generators,
    grid,
    random_evidence,
    random_network,
    some_variables,
    weights,
)

SYMPTOMS = {"xray": "yes", "dysp": "yes"}
KINDS = ["auto", "thin", "single", "chosen", "metropolis"]


def sampler(kind, network, rng):
    """The options of one kind of sampler, and a context to run it in."""
    options = {
        "single": {"blocks": []},
        "chosen": {"blocks": [some_variables(network, rng) for _ in range(2)]},
        "metropolis": {
            "method": "metropolis",
            "proposal": {v: rng.dirichlet([2] * len(s), len(s)) for v, s in network.states.items()},
        },
    }
    # Thin blocks are what a network too large for one block gets.
    limits = {"_ONCE": 1, "_EVERY_SWEEP": 12, "_BUCKET": 4} if kind == "thin" else {"_BUCKET": 16}
    return options.get(kind, {}), mock.patch.multiple(blocks, **limits)


@settings(max_examples=150)
@given(generators, st.sampled_from(KINDS))
def test_each_kernel_keeps_the_target_and_no_reducible_one_passes(rng, kind):
    network = random_network(rng, zeros=rng.choice([0, 0.3, 0.6]), most=5)
    evidence = random_evidence(network, rng)
    options, limits = sampler(kind, network, rng)
    with limits, warnings.catch_warnings(action="ignore"):
        chain = network.kernel(evidence, **options)
        problems = network.sample(1, evidence, warmup=0, seed=rng, **options).attrs["problems"]
    free = [v for v in network.variables if not isinstance(evidence.get(v), str)]
    target = {tuple(c[v] for v in free): w for c, w in weights(network, evidence)}
    assert list(chain.states) == list(target)
    shares = np.array(list(target.values()))
    np.testing.assert_allclose(shares @ chain.matrix, shares)
    assert chain.is_irreducible or "trap" in problems
    assert kind != "metropolis" or chain.has_detailed_balance()


@pytest.mark.parametrize("kind", KINDS)
def test_the_loops_step_as_their_kernels_say(kind):
    rng = np.random.default_rng(3)
    scopes = ["ab", "bc", "ca"]
    network = MarkovNetwork(
        Factor(dict.fromkeys(s, (0, 1)), rng.uniform(0.3, 2, 4)) for s in scopes
    )
    options, limits = sampler(kind, network, rng)
    with limits:
        exact = network.kernel(**options).matrix
        draws = network.sample(40_000, chains=2, seed=1, **options)["posterior"]
    path = (4 * draws["a"] + 2 * draws["b"] + draws["c"]).values
    counts = np.bincount((8 * path[:, :-1] + path[:, 1:]).ravel(), minlength=64).reshape(8, 8)
    expected = counts.sum(axis=1, keepdims=True) * exact
    assert (np.abs(counts - expected) <= 4.5 * np.sqrt(expected)).all()


def flip_and_repair(case, rng):
    name = rng.choice(["asia", "tub", "smoke", "lung", "bronc", "xray"])
    case[name] = YES_NO[case[name] == "yes"]
    case["either"] = "yes" if "yes" in (case["tub"], case["lung"]) else "no"
    return case, 0.0


@pytest.mark.parametrize(
    ("evidence", "options"),
    [
        ({}, {"method": "forward"}),
        (SYMPTOMS, {"method": "likelihood_weighting"}),
        ({"xray": {"yes": 5, "no": 1}}, {"method": "likelihood_weighting"}),
        (Is("xray", "yes") | ~Is("bronc", "no"), {"method": "likelihood_weighting"}),
        (Is("xray", "yes") | Is("asia", "yes"), {}),
        (SYMPTOMS, {}),
        (SYMPTOMS, {"blocks": [["lung", "tub", "either"]]}),
        (SYMPTOMS, {"method": "metropolis", "proposal": flip_and_repair}),
    ],
)
def test_estimates_lie_within_their_monte_carlo_error(evidence, options):
    network = chest()
    draws = network.sample(5000, evidence, seed=1, **options)
    assert draws.attrs["converged"]
    estimates, ess = discrete.frequencies(draws), draws["diagnostics"]["ess"].to_series()
    for name, exact in network.marginals(evidence).items():
        error = np.nan_to_num(4 * np.sqrt(exact.prod() / ess[name]))
        pd.testing.assert_series_equal(estimates[name], exact, rtol=0, atol=error)


@pytest.mark.parametrize("options", [{"blocks": []}, {"method": "metropolis"}])
@pytest.mark.parametrize("seed", range(4))
def test_a_logical_or_traps_single_updates_and_is_reported(options, seed):
    with pytest.warns(ConvergenceWarning, match="trap.*tub, lung, either"):
        draws = chest().sample(500, SYMPTOMS, seed=seed, **options)
    assert not draws.attrs["converged"]
    assert draws["diagnostics"]["r_hat"].sel(variable="either") > 1.1


@pytest.mark.parametrize("seed", range(20))
def test_dispersed_starts_expose_a_trap_without_zeros(seed):
    twins = MarkovNetwork([Factor({"a": YES_NO, "b": YES_NO}, [1, 1e-12, 1e-12, 1])])
    with pytest.warns(ConvergenceWarning, match="disagree"):
        twins.sample(300, blocks=[], chains=2, seed=seed)


def test_a_proposal_that_never_reaches_a_state_is_reported():
    network = MarkovNetwork([Factor({"a": [0, 1, 2]}, [1, 1, 1])])
    proposal = {"a": [[0.5, 0.5, 0], [0.5, 0.5, 0], [1, 0, 0]]}
    with pytest.warns(ConvergenceWarning, match="trap"):
        network.sample(method="metropolis", proposal=proposal, seed=1)


def test_uneven_weights_are_reported():
    with pytest.warns(ConvergenceWarning, match="worth only"):
        chest().sample(1000, {"either": "yes"}, method="likelihood_weighting", seed=1)


@pytest.mark.filterwarnings("ignore::pgmkit.errors.ConvergenceWarning")
def test_a_network_too_large_for_exact_inference_can_be_sampled():
    draws = grid(30, 0.3).sample(300, {"0,0": 1}, warmup=20, chains=4, seed=1)
    assert not draws.attrs["independent"]
    corner = grid(4, 0.3).marginals({"0,0": 1})["0,1"][1]  # distant cells barely matter
    assert discrete.frequencies(draws)["0,1"][1] == pytest.approx(corner, abs=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"blocks": []}, {"method": "metropolis"}, {"method": "likelihood_weighting"}]
)
def test_impossible_evidence(options):
    with pytest.raises(ImpossibleEvidenceError):
        chest().sample(10, Is("tub", "yes") & Is("either", "no"), **options)


def test_a_seed_repeats_and_the_draws_survive_netcdf(tmp_path):
    first, second = (chest().sample(50, SYMPTOMS, seed=7) for _ in range(2))
    first.to_netcdf(tmp_path / "draws.nc")
    with xr.open_datatree(tmp_path / "draws.nc") as stored:
        pd.testing.assert_frame_equal(discrete.to_frame(stored), discrete.to_frame(second))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "hmc"}, ModelError, "one of gibbs"),
        ({"method": "forward", "evidence": SYMPTOMS}, ModelError, "no evidence"),
        ({"proposal": {}}, ModelError, "needs method"),
        ({"blocks": "lung"}, ModelError, "list of lists"),
        ({"method": "metropolis", "proposal": {"tub": [[1, 1], [1, 0]]}}, ModelError, "for tub"),
        ({"draws": 0}, ModelError, "draws"),
        ({"draws": 10**10}, LimitError, "fewer draws"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        chest().sample(**options)


def test_an_asymmetric_proposal_on_a_gamma_density():
    def scale(x, rng):
        step = rng.normal()
        return x * np.exp(step), step

    draws = discrete.metropolis(lambda x: 2 * np.log(x) - x, scale, [1, 2, 5, 9], 5000, seed=1)
    assert draws.attrs["converged"]
    assert float(draws["posterior"]["x"].mean()) == pytest.approx(3, abs=0.12)


def test_the_compiled_loop_gives_the_same_draws():
    def normal(x):
        return -0.5 * (x**2).sum()

    walk, starts = discrete.random_walk(1.7), [[-3, 3], [3, -3]]
    plain, quick = (
        discrete.metropolis(density, walk, starts, 4000, seed=1)["posterior"]["x"]
        for density in (normal, njit(normal))
    )
    np.testing.assert_allclose(plain, quick)
    np.testing.assert_allclose(plain.std(["chain", "draw"]), 1, atol=0.08)


def test_chains_that_miss_a_mode_or_never_move_are_reported():
    def mixture(x):
        return np.logaddexp(-0.5 * (x - 8) ** 2, -0.5 * (x + 8) ** 2)

    def step(x, rng):
        return x + rng.normal(), 0.0

    for proposal, starts, message in [
        (step, [-8, 8], "disagree"),
        (step, [8, 8], "one start"),
        (lambda x, rng: (x, 0.0), [7, 8], "disagree"),
    ]:
        with pytest.warns(ConvergenceWarning, match=message):
            discrete.metropolis(mixture, proposal, starts, seed=1)
    with pytest.raises(ModelError, match="NaN"):
        discrete.metropolis(lambda x: 0.0 if x > 0 else np.nan, step, [1, 2], seed=1)
