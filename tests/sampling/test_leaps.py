"""Leaps between modes leave the posterior as it is. All data are simulated."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

import pgmkit as pk
from pgmkit.mixing import mixing
from pgmkit.sampling.chain import Tuning, advance
from pgmkit.sampling.leaps import Candidate
from pgmkit.sampling.levels import LevelProposal
from pgmkit.sampling.mixture import Mixture
from pgmkit.sampling.sample import target_of
from pgmkit.sampling.workers import Bench
from tests import cases
from tests.model.oracle import Oracle
from tests.model.probe import one_draw, probing

PAIR = pk.Graph.from_edges([("a", "b")])


@given(st.integers(0, 999))
@settings(max_examples=10)
def test_a_mixture_finds_two_clouds_and_draws_from_its_own_density(seed):
    rng = np.random.default_rng(seed)
    points = np.r_[rng.normal(0, 1, (450, 2)), rng.normal(12, 0.5, (150, 2))]
    found = Mixture.fitted(points, rng)
    drawn = found.draw(20_000, rng)
    assert 0.15 < (drawn[:, 0] > 6).mean() < 0.45
    parts = zip(found.weights, found.means, found.roots, strict=True)
    exact = logsumexp(
        [np.log(w) + stats.multivariate_t(m, r @ r.T, df=10).logpdf(drawn) for w, m, r in parts], 0
    )
    assert np.ptp(found.log_density(drawn) - exact) < 1e-9
    ratios = np.exp(stats.norm(0, 0.7).logpdf(drawn).sum(axis=1) - exact)
    assert ratios.mean() == pytest.approx(1, abs=0.05)


@given(st.integers(0, 999))
@settings(max_examples=10)
def test_levels_with_two_peaks_are_weighed_to_the_exact_evidence(seed):
    rng = np.random.default_rng(seed)
    root, peaks = rng.normal(size=(3, 3)), rng.normal(0, 0.7, (2, 3, 1))
    prior = stats.multivariate_normal(cov=0.3 * (np.eye(3) + root @ root.T / 3))
    centres = np.tile(np.linspace(-3, 3, 300), (3, 1))
    table = logsumexp(stats.norm(peaks, 0.2).logpdf(centres), axis=0)
    proposal = LevelProposal(centres, table, np.linalg.inv(prior.cov))
    drawn = np.array([proposal.draw(rng) for _ in range(1_000)])
    likelihood = logsumexp(stats.norm(peaks, 0.2).logpdf(drawn.T), axis=0).sum(axis=0)
    weights = np.exp(likelihood + prior.logpdf(drawn) - [proposal.log_density(x) for x in drawn])
    corners = np.stack(np.meshgrid(*peaks[..., 0].T), axis=-1)
    exact = stats.multivariate_normal(cov=prior.cov + 0.04 * np.eye(3)).pdf(corners).sum()
    assert weights.std() < 0.5 * weights.mean()
    assert weights.mean() == pytest.approx(exact, rel=0.05)
    assert proposal.log_density(np.array([0, 3.1, 0])) == -np.inf


def test_a_leap_lands_on_its_values_with_the_noise_that_stan_implies():
    """For exact draws of z, the gradient averages 0, and its product with z averages -1."""
    rows = cases.ragged(cases.table()).assign(y=lambda rows: rows["y"] ** 2 // 8)
    model, rng = cases.county(rows), np.random.default_rng(1)
    with probing(model) as probe:
        leap, start = probe.target.leap, probe.point(rng)
        values = one_draw(probe.values(start))
        candidate = Candidate(start[probe.parameters], values, 0.0)
        points = np.array([leap._point_at(candidate, rng) for _ in range(1_500)])
        gradients = probe.stan.log_prob(points)[1][:, probe.noise]
    np.testing.assert_allclose(points[0, probe.latent], start[probe.latent], atol=1e-8)
    for checked in gradients, 1 + gradients * points[:, probe.noise]:
        assert np.abs(stats.ttest_1samp(checked, 0).statistic).max() < 4.5


def test_absurd_proposals_are_turned_down():
    rng = np.random.default_rng(3)
    with probing(cases.case("county")) as probe:
        centre, leap = probe.target.space.centre, probe.target.leap
        points = np.tile(centre, (300, 1))
        points[1:, probe.parameters] += rng.normal(0, 4, (299, len(probe.parameters)))
        density, gradient = probe.stan.log_prob(points)
        points = points[np.isfinite(density + gradient.sum(axis=1))]
        draws = probe.values(points)
    present, *others = (
        Candidate(point[probe.parameters], one_draw(draws, number), -1e3 * bool(number))
        for number, point in enumerate(points)
    )
    assert len(others) > 100
    assert leap(centre, present, others, rng)[0] is centre


def from_the_prior(n, rng):
    sd, rho = np.abs(rng.normal(0, 0.5, n)), rng.beta(2, 2, n)
    spatial = np.outer(np.sqrt(rho) * rng.normal(size=n), [1, -1])
    return {
        "intercept": np.sort(rng.normal(size=(n, 2))),
        "beta": rng.normal(0, 0.5, (n, 2)),
        "bym2_sd": sd,
        "bym2_rho": rho,
        "bym2": sd[:, None] * (spatial + np.sqrt(1 - rho)[:, None] * rng.normal(size=(n, 2))),
        "noise_sd": np.abs(rng.normal(0, 0.5, n)),
        "transition": rng.dirichlet([1, 1], (n, 2)),
        "initial": rng.dirichlet([1, 1], n),
    }


def features(draws):
    sds = [draws[name][:, None] for name in ("bym2_sd", "bym2_rho", "noise_sd")]
    levels = [draws["intercept"], draws["beta"], draws["bym2"], np.abs(draws["bym2"])]
    return np.hstack([*sds, *levels, draws["transition"][..., 0], draws["initial"][:, :1]])


def test_leaps_alone_sample_the_posterior():
    """NUTS stands still, and the proposal is off centre. The oracle weighs draws of the prior."""
    rows = cases.table(3, "ab").assign(expected=2.0, y=[0, 1, 7, 6, 9, 2], x=[0, 1, -1] * 2)
    model, rng = cases.county(rows, graph=PAIR), np.random.default_rng(2)
    prior = from_the_prior(10_000, rng)
    weights = softmax(Oracle(model).log_likelihood(prior))
    exact = weights @ features(prior)
    variance = weights @ np.square(features(prior) - exact)

    target = replace(target_of(model.bound), jump=lambda point, *_: point)
    metric = target.space.first_metric
    with closing(Bench(target)) as bench:
        usual = Tuning(metric, 0.1, 0.8, block=3_000)
        seen = advance(bench, usual, target.space.centre, 3_000, rng)
        # Wide too, as nothing else would move the chain out of a tail.
        middle, spread = seen.parameters.mean(axis=0), seen.parameters.std(axis=0)
        shifted = middle + 1.25 * (seen.parameters[::3] - middle) + 0.15 * spread
        still = Tuning(metric, 1e-9, 0.8, 1, block=1, proposal=Mixture.fitted(shifted, rng))
        found = features(advance(bench, still, seen.last, 1_500, rng).draws)
    ess = mixing(found[None]).ess_bulk
    assert ess.min() > 100
    errors = np.sqrt(variance * (1 / ess + np.square(weights).sum()))
    assert np.abs((found.mean(axis=0) - exact) / errors).max() < 4


def test_one_chain_is_no_reason_to_leap():
    with pytest.warns(pk.ConvergenceWarning):
        fit = cases.case("county").fit(seed=1, chains=1, draws=300)
    assert fit.idata.attrs["leaps"] == 0


@pytest.mark.parametrize(("name", "leaps"), [("county", True), ("map", False), ("series", False)])
def test_only_models_with_jumps_leap(name, leaps):
    assert (target_of(cases.case(name).bound).leap is not None) == leaps
