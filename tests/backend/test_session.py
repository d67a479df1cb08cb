"""The program's posterior is known: normals, s ~ Gamma(3, 1) and p ~ Dirichlet(2, 2, 2)."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pgmkit.errors import ModelError, SamplingError
from pgmkit.mixing import mixing

START = {"x": [0.5, 0.25], "s": 2.0, "p": [0.2, 0.3, 0.5], "z": [1.0, -1.0, 0.5, -0.5]}


def assert_is_the_posterior(outputs):
    draws = np.stack([np.column_stack([o.variables[name] for name in "xsp"]) for o in outputs])
    mean, sd = np.array([1, -2, 3, *[1 / 3] * 3]), np.sqrt([1, 9, 3, *[2 / 63] * 3])
    assert np.all(np.abs(draws.mean((0, 1)) - mean) < 4 * sd / np.sqrt(mixing(draws).ess_bulk))
    np.testing.assert_allclose(draws.std((0, 1)), sd, rtol=0.12)


def test_nuts_samples_the_posterior(stan):
    assert_is_the_posterior([stan.nuts(START, seed=1, warmup=200, draws=4_000)])


@pytest.mark.parametrize("metric", ["diag_e", "dense_e"])
def test_default_nuts_samples_the_posterior(stan, metric):
    chains = stan.default_nuts(3, 300, 1_000, seed=1, metric=metric)
    assert len({chain.variables["s"][0] for chain in chains}) == 3
    assert_is_the_posterior(chains)


def test_large_matrices_pass_safely_between_the_model_and_cmdstan(open_session):
    """Eigen's allocator depends on the processor flags; a mismatch crashes these."""
    location = np.linspace(-1, 1, 101)
    with open_session(N=101, location=location, scale=np.ones(101)) as stan:
        (dense,) = stan.default_nuts(1, 200, 200, seed=1, metric="dense_e")
        mode = stan.optimize({}, seed=1)
    np.testing.assert_allclose(dense.variables["x"].mean(0), location, atol=0.5)
    np.testing.assert_allclose(mode.variables["x"][0], location, atol=1e-3)


def test_nuts_starts_where_it_is_told_and_restarts_from_its_last_draw(stan):
    still = {"seed": 1, "draws": 1, "step_size": 1e-14, "max_depth": 1}
    moved = stan.nuts(START, seed=2, draws=5, step_size=0.3).variables
    for start in (START, {name: moved[name][-1] for name in START}):
        found = stan.nuts(start, **still).variables
        for name, value in start.items():
            np.testing.assert_allclose(found[name][0], value, atol=1e-10)


def test_output_has_stans_shapes_and_named_statistics(stan):
    output = stan.nuts(START, seed=1, draws=7, step_size=0.25)
    found = output.variables
    grid = np.einsum("i,d,dj->dij", [1, 10], found["s"], found["p"])
    np.testing.assert_allclose(found["grid"], grid, rtol=1e-10)
    np.testing.assert_allclose(found["rows_of_grid"], grid, rtol=1e-10)
    assert np.all(found["limit"] == np.inf)
    assert set(output.stats) == {
        *("lp", "accept_stat", "step_size", "tree_depth", "n_steps", "diverging", "energy")
    }
    assert output.stats["step_size"].tolist() == [0.25] * 7
    assert stan.nuts(START, seed=1, draws=1, step_size=50).stats["diverging"].tolist() == [True]


@pytest.mark.parametrize("warmup", [5, 19, 20, 21, 150, 400])
def test_warm_up_adapts_the_step_size_and_never_the_metric(stan, warmup, monkeypatch):
    from pgmkit.stan_backend import session

    files, read = [], session.read_table
    monkeypatch.setattr(session, "read_table", lambda p: files.append(p.read_text()) or read(p))
    metric = np.arange(1, 9) / 4
    output = stan.nuts(START, seed=1, warmup=warmup, draws=2, step_size=0.01, inv_metric=metric)
    reported = files[0].partition("inverse mass matrix:\n# ")[2].partition("\n")[0]
    assert [float(value) for value in reported.split(",")] == metric.tolist()
    assert 0.02 < output.step_size < 2


def test_a_higher_target_gives_smaller_steps(stan):
    low, high = (
        stan.nuts(START, seed=1, warmup=200, draws=1, target_accept=t).step_size
        for t in (0.6, 0.99)
    )
    assert high < low / 2


def test_thinning_saved_warm_up_and_progress(stan):
    seen, options = [], {"seed": 1, "warmup": 6, "draws": 7, "save_warmup": True}
    every = stan.nuts(START, **options).variables["s"]
    assert len(every) == 13
    thinned = stan.nuts(START, **options, thin=3, on_iteration=seen.append).variables["s"]
    assert (len(thinned), thinned[0]) == (5, every[0])
    assert seen == list(range(1, 14))


def test_threads_get_the_draws_of_their_own_seeds_and_leave_nothing(open_session, capfd):
    before = dict(os.environ)
    with open_session() as stan, ThreadPoolExecutor(4) as pool:

        def last(seed):
            return stan.nuts(START, seed=seed, draws=5, step_size=0.3).variables["s"][-1]

        seeds = [*range(20), 2**32 - 1]
        assert list(pool.map(last, seeds)) == list(map(last, seeds))
        assert [file.name for file in stan.folder.iterdir()] == ["data.json"]
    assert not stan.folder.exists()
    assert dict(os.environ) == before
    assert capfd.readouterr() == ("", "")


def test_the_mode_includes_the_jacobian(stan):
    mode = stan.optimize(START, seed=1, tol_rel_grad=1, tol_rel_obj=1)
    np.testing.assert_allclose(mode.variables["s"], [3], rtol=1e-5)
    np.testing.assert_allclose(mode.variables["x"], [[1, -2]], rtol=1e-5)
    assert stan.optimize(START, seed=1, max_iterations=1).stats["lp"] < mode.stats["lp"]


def test_a_failed_line_search_still_gives_its_last_point(open_session):
    with open_session(ceiling=0.6) as stan:
        tolerances = dict.fromkeys(["tol_obj", "tol_rel_obj", "tol_rel_grad", "tol_param"], 1e-300)
        last = stan.optimize(START, seed=1, **tolerances)
    assert last.stats["converged"] < 0
    assert 0.5 < last.variables["x"][0, 0] <= 0.6


def test_pathfinder_approximates_the_posterior(stan):
    found = stan.pathfinder(START, seed=1, draws=1_500).variables["x"]
    assert found.shape == (1_500, 2)
    np.testing.assert_allclose(found.mean(0), [1, -2], atol=0.6)


@pytest.mark.parametrize("jacobian", [True, False])
def test_log_prob_is_exact_and_survives_rejections(open_session, jacobian):
    points = np.zeros((60, 8))
    points[:, :3] = np.random.default_rng(1).normal(size=(60, 3))
    points[[0, 1, 30, 59], 0] = 7
    with open_session(ceiling=5) as stan:
        lp, gradient = stan.log_prob(points, jacobian)
        at_zero = stan.log_prob(np.zeros((1, 8)), jacobian)[0]

    def exact(u):
        normals = -0.5 * (((u[..., :2] - [1, -2]) / [1, 3]) ** 2).sum(-1)
        return normals + (2 + jacobian) * u[..., 2] - np.exp(u[..., 2])

    good = points[:, 0] < 5
    kept = points[good]
    assert np.all(lp[~good] == -np.inf) and np.isnan(gradient[~good]).all()
    np.testing.assert_allclose(lp[good] - at_zero, exact(kept) - exact(np.zeros(3)), atol=1e-13)
    np.testing.assert_allclose(gradient[good, :2], ([1, -2] - kept[:, :2]) / [1, 9], atol=1e-14)
    np.testing.assert_allclose(gradient[good, 2], 2 + jacobian - np.exp(kept[:, 2]), atol=1e-14)


@pytest.mark.parametrize("count", [1, 2, 201, 403])
def test_evaluate_gives_what_follows_from_each_point(stan, count):
    points = {name: np.repeat([value], count, axis=0) for name, value in START.items()}
    points["s"] = np.arange(1.0, count + 1)
    found = stan.evaluate(points)
    assert set(found) == {"grid", "rows_of_grid", "limit", "noise"}
    np.testing.assert_allclose(found["grid"][:, 1], 10 * np.outer(points["s"], START["p"]), 1e-13)
    assert len(set(found["noise"])) == count


def test_evaluate_never_invents_a_parameter(stan):
    with pytest.raises(ModelError, match="given for p, z"):
        stan.evaluate({"x": [[0.0, 0.0]], "s": [1.0]})


@pytest.mark.parametrize("name", ["a, b", "v1.2 é", "7"])
def test_awkward_temporary_folders_work(open_session, tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    with open_session() as stan:
        assert stan.folder.parent.name == name
        drawn = stan.nuts(START, seed=1, draws=3, step_size=0.3, inv_metric=np.ones(8)).variables
        np.testing.assert_allclose(stan.evaluate(drawn)["grid"], drawn["grid"], 1e-9)
        assert np.isfinite(stan.log_prob(np.zeros((2, 8)))[0]).all()


@pytest.mark.parametrize(
    ("changes", "call", "message"),
    [
        ({"scale": [1, -1]}, lambda s: s.nuts(START, seed=1, draws=1), r"scale\[2\] is -1"),
        ({"scale": [1, -1]}, lambda s: s.log_prob(np.zeros((1, 8))), r"scale\[2\] is -1"),
        ({"ceiling": -9}, lambda s: s.nuts({}, seed=1, draws=1), "above the ceiling"),
        ({"ceiling": -9}, lambda s: s.optimize(START, seed=1), "above the ceiling"),
        ({}, lambda s: s.log_prob(np.zeros((1, 5))), "8 parameters but 5"),
        ({}, lambda s: s.nuts(START, seed=1, draws=1, inv_metric=np.ones(3)), "metric"),
        ({}, lambda s: s.optimize(START, seed=1, tolerance=1), "tolerance"),
    ],
)
def test_failures_carry_stans_message(open_session, changes, call, message):
    with open_session(**changes) as stan, pytest.raises(SamplingError, match=message):
        call(stan)


@pytest.mark.parametrize("options", [{"draws": 0}, {"draws": 1, "step_size": -1}])
def test_bad_settings_are_refused(stan, options):
    with pytest.raises(ModelError, match="NUTS"):
        stan.nuts(START, seed=1, **options)
