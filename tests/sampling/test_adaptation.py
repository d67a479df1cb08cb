from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pgmkit.sampling.adaptation import refitted, widened
from pgmkit.sampling.curvature import _conjugate_gradients
from pgmkit.sampling.space import Metric, shortened


def random_metric(rng, n_dense, n_loose, n_leads):
    factor = np.eye(n_dense) + 0.2 * rng.normal(size=(n_dense, n_dense))
    leads = rng.normal(size=(n_leads, n_dense)), rng.normal(size=(n_loose, n_leads))
    return Metric(rng.normal(size=n_dense), factor, rng.uniform(0.5, 2, n_loose), *leads)


@given(st.integers(0, 999), st.integers(1, 5), st.integers(0, 5), st.integers(0, 2))
def test_whitening_is_undone_and_stretching_keeps_the_leads(seed, n_dense, n_loose, n_leads):
    rng = np.random.default_rng(seed)
    metric = random_metric(rng, n_dense, n_loose, n_leads)
    points = rng.normal(size=(3, n_dense + n_loose))
    np.testing.assert_allclose(metric.unwhiten(metric.whiten(points)), points, atol=1e-9)
    with mock.patch("pgmkit.sampling.space.shortened", np.asarray):
        other = metric.stretched(random_metric(rng, n_dense, 0, 0).factor, metric.scales)
    loose = [each.whiten(points)[:, n_dense:] for each in (metric, other)]
    np.testing.assert_allclose(*loose, atol=1e-8)


@given(st.integers(0, 999))
def test_shortening_keeps_eight_figures(seed):
    rng = np.random.default_rng(seed)
    values = np.r_[0, rng.normal(size=20) * 10.0 ** rng.integers(-12, 12, 20)]
    np.testing.assert_allclose(shortened(values), values, rtol=5.1e-8)


@given(st.integers(0, 999))
def test_a_normal_posterior_teaches_its_covariance(seed):
    rng = np.random.default_rng(seed)
    root = random_metric(rng, 4, 0, 0).factor * rng.uniform(0.5, 2, 4)[:, None]
    covariance = np.diag([0, 0, 0, 0, 100.0, 0.01])
    covariance[:4, :4] = root @ root.T + 0.1 * np.eye(4)
    points = rng.multivariate_normal(np.zeros(6), covariance, 5_000)
    start = Metric(np.zeros(4), np.eye(4), np.ones(2))
    learnt = refitted(start, points, -points @ np.linalg.inv(covariance))
    np.testing.assert_allclose(learnt.scales, [10, 0.1])
    np.testing.assert_allclose(learnt.factor @ learnt.factor.T, covariance[:4, :4], atol=0.05)


@given(st.integers(0, 999))
def test_only_a_parameter_that_outgrows_its_metric_is_widened(seed):
    metric = random_metric(np.random.default_rng(seed), 3, 0, 0)
    sds = np.linalg.norm(metric.factor, axis=1)
    for ratio, expected in (1.05, 1), (1.25, 1.25), (3, 1.4):
        found = widened(metric, np.outer([1, -1], ratio * sds), np.array([1]))
        np.testing.assert_allclose(np.linalg.norm(found.factor[1]), expected * sds[1], rtol=1e-6)


@given(st.integers(0, 999))
def test_conjugate_gradients_solve_each_row(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(30, 30)) / 5
    matrix, targets = np.eye(30) + root @ root.T, rng.normal(size=(3, 30))
    solved = _conjugate_gradients(lambda rows: rows @ matrix, targets)
    errors = np.linalg.norm(solved @ matrix - targets, axis=1)
    assert (errors < 0.06 * np.linalg.norm(targets, axis=1)).all()
