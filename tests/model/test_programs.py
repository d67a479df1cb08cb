"""The generated programs: their source, their gradients, and their agreement with NumPy."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit, logsumexp

import pgmkit as pk
from pgmkit import hmm
from pgmkit.program.source import preconditioned_code
from pgmkit.sampling.sample import target_of
from pgmkit.sampling.space import Metric
from pgmkit.stan_backend import Session, compile_program, find_toolchain
from tests import cases
from tests.cases import BUILDERS, GRAPH, case, table
from tests.model.oracle import Oracle
from tests.model.probe import Probe, one_draw, probing, steps_from

# Some cases differ from another in their data alone.
DISTINCT = [name for name in BUILDERS if not name.endswith("_3_states")]


def assert_fast_layout(model, folder):
    for code in model.stan_code, preconditioned_code(model.bound.fragments):
        (folder / "model.stan").write_text(code)
        command = [find_toolchain().stanc, "--O1", "--debug-mem-patterns", "model.stan"]
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        assert "Warning" not in ran.stderr
        report = [line for line in (ran.stdout + ran.stderr).splitlines() if "hazard" not in line]
        assert any(line.endswith(": SoA") for line in report)
        assert not [line for line in report if line.endswith(": AoS")]


@pytest.mark.parametrize("name", DISTINCT)
def test_stanc_accepts_both_programs_and_keeps_the_fast_layout(name, tmp_path):
    assert_fast_layout(case(name), tmp_path)


def test_a_large_map_keeps_the_fast_layout(tmp_path):
    assert_fast_layout(cases.large_map(table(1)), tmp_path)


@pytest.mark.parametrize("formula", ["y ~ 0", "y ~ 1", "y ~ 0 + x"])
def test_a_grid_keeps_the_fast_layout(formula, tmp_path):
    terms = [pk.bym2("area", GRAPH), pk.ar1("t")]
    assert_fast_layout(pk.Model(formula, table(), terms=terms), tmp_path)


def named(column, level="p"):
    """A model with a user's text in every place that takes some."""
    y, x, area, t, group, size, w = (f"{column}{place}" for place in ("", *"123456"))
    rows = table().replace({"group": {"p": level}})[["y", "x", "area", "t", "group", "n", "w"]]
    return pk.Model(
        f"`{y}` ~ `{x}` + `{group}`",
        rows.set_axis([y, x, area, t, group, size, w], axis=1),
        exposure=size,
        terms=[pk.bym2(area, GRAPH, name=f"{column}7"), pk.rw1(t, slope=w, name=f"{column}8")],
        regimes=pk.Regimes(2, t, area, switch=["intercept", x], covariates=f"`{w}`"),
    )


@pytest.mark.parametrize("text", ["target", "real", "n_rows", "deaths per 100k; // é */ }"])
def test_a_users_text_never_reaches_the_code(text):
    model, ordinary = named(text.replace("/", "|"), level=text), named("column")
    assert model.stan_code == ordinary.stan_code
    assert model.stan_data.keys() == ordinary.stan_data.keys()


def test_new_data_and_prior_constants_need_no_new_program():
    priors = {"intercept": pk.Normal(2, 7), "beta": pk.Normal(1, 3), "transition": pk.Dirichlet(4)}
    graph = pk.Graph.from_edges([("u", "v"), ("v", "w")])
    other = cases.county(table(9, "uvw", seed=5), 4, graph, priors=priors)
    assert other.stan_code == case("county").stan_code


@pytest.mark.parametrize("name", DISTINCT)
def test_every_case_keeps_its_program_with_other_rows(name):
    model = case(name)
    other = model.with_data(model.data.iloc[1:].assign(x=lambda rows: 1_000 * rows["x"]))
    assert other.stan_code == model.stan_code


@pytest.mark.parametrize("name", BUILDERS)
def test_gradients_match_finite_differences(name):
    with probing(case(name)) as probe:
        point = probe.point(np.random.default_rng(2))
        every = np.arange(len(point))
        up, down = (probe.stan.log_prob(steps_from(point, every, h))[0] for h in (1e-4, -1e-4))
        gradient = probe.stan.log_prob(point)[1][0]
    np.testing.assert_allclose(gradient, (up - down) / 2e-4, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("most_dense", [0, 12, 400])
@pytest.mark.parametrize("name", ["map", "county", "pooled", "space_time"])
def test_preconditioning_leaves_the_density_as_it_is(name, most_dense, monkeypatch):
    """Whichever parameters pass through the dense map, as few of a large model do."""
    model, rng = case(name), np.random.default_rng(3)
    with probing(model) as probe:
        points, where = np.array([probe.point(rng) for _ in range(3)]), probe.target.space.where
        density, values = probe.stan.log_prob(points)[0], probe.values(points)
    monkeypatch.setattr("pgmkit.sampling.space.MAX_DENSE", most_dense)
    target = target_of(model.bound)
    space, n = target.space, target.space.n_dense
    following = rng.normal(size=(len(space.centre) - n, 2)) * space.is_latent[n:, None]
    factor = np.eye(n) + 0.05 * rng.normal(size=(n, n))
    metric = Metric(
        rng.normal(size=n), factor, space.spread[n:], rng.normal(size=(2, n)), following
    )
    whitened = metric.whiten(points[:, np.r_[*(where[each] for each in space.where)]])
    with Session(probe.stan.executable, target.data | space.data(metric)) as stan:
        np.testing.assert_allclose(stan.log_prob(whitened)[0], density, atol=1e-8)
        for variable, found in Probe(target, stan).values(whitened).items():
            np.testing.assert_allclose(found, values[variable], atol=1e-8)


@pytest.mark.parametrize("name", ["county", pytest.param("pooled", marks=pytest.mark.validate)])
def test_the_stand_alone_program_is_the_same_density(name):
    """Built with CmdStan's own flags, which also check every index."""
    model, rng = case(name), np.random.default_rng(3)
    with probing(model) as probe:
        points, where = np.array([probe.point(rng) for _ in range(5)]), probe.target.space.where
        density, gradient = probe.stan.log_prob(points)
    executable = compile_program(model.stan_code, optimize=False)
    order = np.r_[*(where[parameter] for parameter in executable.parameters)]
    # The sampler's probits are logits in Stan's own constraints.
    parameters = [p for part in model.bound.fragments for p in part.parameters]
    at = [where[p.name].start for p in parameters if p.is_probit]
    probits, share = points[:, at], stats.norm.cdf(points[:, at])
    stretch = stats.norm.pdf(probits) / (share * (1 - share))
    points[:, at] = logit(share)
    with Session(executable, model.stan_data) as stan:
        own_density, own_gradient = stan.log_prob(points[:, order])
    own_density += np.log(stretch).sum(axis=1)
    gradient[:, at] = (gradient[:, at] + probits) / stretch + 1 - 2 * share
    assert np.ptp(own_density - density) < 1e-8
    np.testing.assert_allclose(own_gradient, gradient[:, order], atol=1e-8)


def test_a_grid_has_the_density_and_the_coordinates_of_its_rows(monkeypatch):
    grid, rng = case("crossed"), np.random.default_rng(3)
    monkeypatch.setattr("pgmkit.assemble.crossed._MOST_CELLS_A_ROW", 0)
    by_row = grid.with_data(grid.data)
    assert by_row.stan_code != grid.stan_code
    with probing(grid) as one, probing(by_row) as other:
        points = np.array([one.point(rng) for _ in range(5)])
        (density, gradient), theirs = one.stan.log_prob(points), other.stan.log_prob(points)
    assert np.ptp(density - theirs[0]) < 1e-8
    np.testing.assert_allclose(gradient, theirs[1], atol=1e-8)


@pytest.mark.parametrize(
    ("changed", "more"),
    [
        (lambda rows: pd.concat([rows, rows]).assign(sex=np.repeat([1, 2], 35)), {"strata": "sex"}),
        (lambda rows: rows.iloc[::3], {}),
        (cases.suppressed, {"suppressed": (1, 4)}),
        (lambda rows: rows, {"family": "zero_inflated_poisson"}),
    ],
    ids=["two rows in a cell", "mostly empty", "intervals", "another family"],
)
def test_rows_that_are_no_grid_are_scored_one_by_one(changed, more):
    terms = [pk.bym2("area", GRAPH), pk.rw1("t")]
    assert pk.Model("y ~ x", table(), terms=terms).bound.context.grid
    assert pk.Model("y ~ x", changed(table()), terms=terms, **more).bound.context.grid is None


def numpy_log_likelihood(bound, draws):
    design, panel = bound.context.design, bound.panel
    eta = bound.predictor(draws, design, None) + design.offset[:, None]
    bounds = panel.lower[bound.used], panel.upper[bound.used]
    by_row = bound.observations.log_prob(*bounds, eta, bound.observations.extras(draws, design))
    if not (chains := bound.chains):
        return by_row.sum(axis=(1, 2))
    by_cell = chains.layout.sum_by_cell(by_row, design)
    return hmm.log_likelihood(chains.initial_of(draws), chains.transition_of(draws), by_cell).sum(1)


@pytest.mark.parametrize("name", BUILDERS)
def test_numpy_has_the_likelihood_that_stan_is_held_to(name):
    """At Stan's own values. The density tests tie Stan to the same oracle."""
    model, rng = case(name), np.random.default_rng(4)
    with probing(model) as probe:
        draws = probe.values([probe.point(rng) for _ in range(3)])
    expected = Oracle(model).log_likelihood(draws)
    if not any(term.is_row_noise for term in model.spec.terms):
        np.testing.assert_allclose(numpy_log_likelihood(model.bound, draws), expected, atol=1e-8)
    found = [model.log_likelihood(one_draw(draws, number)) for number in range(3)]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def log_forward(values, by_step):
    alpha = np.log(values["initial"]) + by_step[0]
    for emission in by_step[1:]:
        alpha = np.logaddexp.reduce(alpha[:, None] + np.log(values["transition"])) + emission
    return logsumexp(alpha)


def test_no_underflow_with_large_counts_over_many_steps():
    rng = np.random.default_rng(5)
    y = rng.poisson(np.repeat(rng.choice([2_000, 9_000], 2_000), 5))
    model = cases.series(table(10_000, "a").assign(y=y))
    with probing(model) as probe:
        points = [probe.point(rng) for _ in range(3)]
        output, gradient = probe.output(points), probe.stan.log_prob(points)[1]
        draws = probe.target.read(output)
    by_step = stats.poisson.logpmf(y[:, None], np.exp(draws["intercept"])[:, None])
    expected = np.array([log_forward(one_draw(draws, i), by_step[i]) for i in range(3)])
    assert np.ptp(output["log_density"] - expected) < 1e-3
    assert np.isfinite(gradient).all()
    np.testing.assert_allclose(numpy_log_likelihood(model.bound, draws), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("gap", "stickiness", "outlier", "unit"),
    [(4, 2, 0, 1), (0.01, 6, 0, 1), (4, 2, 500, 1), (4, 2, 0, 1e-30), (4, 2, 0, 1e30)],
    ids=["forgets its start", "never forgets it", "outlier", "tiny unit", "huge unit"],
)
def test_a_long_gaussian_series(gap, stickiness, outlier, unit):
    rng = np.random.default_rng(7)
    y = rng.normal(gap * np.repeat(rng.integers(2, size=301), 10))
    y[1234] += outlier
    y[[5, 2000, 2001]] = np.nan
    rows = pd.DataFrame({"t": np.arange(len(y)), "y": y * unit})
    with probing(pk.Model("y ~ 1", rows, "gaussian", regimes=pk.Regimes(2, "t"))) as probe:
        where, point = probe.target.space.where, probe.point(rng)
        point[where["transition"]] = stickiness, -stickiness
        if gap < 1:
            point[where["intercept"].stop - 1] -= 6
        entries = np.r_[where["transition"], where["initial"], where["family_sigma"]]
        points = np.vstack([point, *(steps_from(point, entries, s) for s in (1e-4, -1e-4))])
        output, (density, gradient) = probe.output(points[:1]), probe.stan.log_prob(points)
        values = one_draw(probe.target.read(output))
    by_step = stats.norm.logpdf(y[:, None] * unit, values["intercept"], values["sigma"])
    expected = log_forward(values, np.nan_to_num(by_step + np.log(2 * np.pi) / 2))
    assert output["log_density"][0] == pytest.approx(expected, rel=1e-9)
    up, down = density[1:].reshape(2, -1)
    np.testing.assert_allclose(gradient[0, entries], (up - down) / 2e-4, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("name", ["county", "separate"])
def test_no_underflow_in_many_series_with_rare_transitions(name):
    rows = table(2_000, "ab").assign(sex="f", wealth=lambda rows: rows["w"])
    rows["y"] = np.where(rows["t"] % 2, 9_000, 50).astype(object)
    rows.loc[0, "y"] = "1-4" if name == "separate" else 4
    with probing(case(name).with_data(rows)) as probe:
        point, where = probe.point(np.random.default_rng(6)), probe.target.space.where
        point[where["noise_sd"]] = -8
        point[where["transition"]] = np.repeat([15, -15], len(point[where["transition"]]) // 2)
        density, gradient = probe.stan.log_prob(point)
    assert np.isfinite(density).all()
    assert np.isfinite(gradient).all()


def test_a_wide_interval_far_from_the_mean_does_not_overflow():
    rows = case("separate").data
    model = case("separate").with_data(rows.assign(y=["0-1000", *rows["y"].iloc[1:]]))
    with probing(model) as probe:
        density, gradient = probe.stan.log_prob(probe.target.space.centre)
    assert np.isfinite(density).all()
    assert np.isfinite(gradient).all()
