"""The jumps between regimes leave the posterior as it is."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import pgmkit as pk
from tests import cases
from tests.model.oracle import Oracle
from tests.model.probe import one_draw, probing, steps_from

PAIR = pk.Graph.from_edges([("a", "b")])
N_POINTS, N_SWEEPS, N_PROPOSALS = 1_500, 2, 200_000


@pytest.mark.parametrize("name", ["county", "county_3_states"])
def test_the_table_holds_stans_differences(name):
    model, rng = cases.case(name), np.random.default_rng(1)
    with probing(model) as probe:
        point = probe.point(rng)
        draws = probe.values(np.vstack([point, steps_from(point, probe.latent)]))
        values, slopes = one_draw(draws), draws["bym2"][1:] - draws["bym2"][0]
        shifts = np.c_[np.zeros(len(slopes)), rng.normal(size=len(slopes))]
        moved = np.tile(point, (len(slopes), 1))
        moved[:, probe.latent] += np.diag(shifts[:, 1]) @ np.linalg.inv(slopes)
        rise = probe.stan.log_prob(moved)[0] - probe.stan.log_prob(point)[0]
        table = probe.target.jump.log_likelihood(point, values, shifts, rng)
    prior = stats.multivariate_normal(*Oracle(model).distribution("bym2", values))
    rise -= prior.logpdf(values["bym2"] + np.diag(shifts[:, 1])) - prior.logpdf(values["bym2"])
    np.testing.assert_allclose(table[:, 1] - table[:, 0], rise, atol=1e-7)


class Slice:
    """The two areas' effects and the slope of wealth, with all else held still.

    Those three and the intercept are affine in the entries of a point that a jump may change.
    """

    def __init__(self, probe, gap, anchor):
        where, self.anchor = probe.target.space.where, anchor
        self.point = probe.target.space.centre.copy()
        self.point[where["noise_sd"]], self.point[where["bym2_sd"]] = -20, np.log(0.5)
        self.point[where["level"]], self.point[where["transition"]] = (
            (-gap / 2, np.log(gap)),
            (2, -2),
        )
        self.entries = np.r_[where["level"].start, where["beta"].start + 1, probe.latent]
        draws = probe.values(np.vstack([self.point, steps_from(self.point, self.entries)]))
        self.held = one_draw(draws)
        level = draws["intercept"][:, 0] + anchor * draws["beta"][:, 1]
        found = np.c_[level, draws["beta"][:, 1], draws["bym2"]]
        self.origin, self.slopes = found[0], found[1:] - found[0]

    def coordinates(self, points):
        return self.origin + (points - self.point)[:, self.entries] @ self.slopes

    def points(self, coordinates):
        points = np.tile(self.point, (len(coordinates), 1))
        points[:, self.entries] += (coordinates - self.origin) @ np.linalg.inv(self.slopes)
        return points

    def values(self, coordinates):
        level, slope = coordinates.T[:2]
        draws = {k: np.broadcast_to(v, (len(slope), *v.shape)) for k, v in self.held.items()}
        first = level - self.anchor * slope
        intercept = draws["intercept"] + (first - self.held["intercept"][0])[:, None]
        beta = np.c_[draws["beta"][:, 0], slope]
        return draws | {"intercept": intercept, "beta": beta, "bym2": coordinates[:, 2:]}


@pytest.mark.parametrize(
    ("gap", "expected", "own_intercept_prior"),
    [(0.5, 40, True), (1.5, 20, True), (1.5, 20, False), (0.5, 0.3, True)],
    ids=["close modes", "far modes", "far modes, default intercept prior", "wide and flat"],
)
def test_a_known_posterior_is_kept(gap, expected, own_intercept_prior):
    """Exact draws, by importance resampling under the oracle, stay exact and do change mode."""
    rng, wealth = np.random.default_rng(2), np.array([1.5, -0.5])
    rows = cases.table(3, "ab").assign(expected=expected, wealth=wealth.repeat(3))
    rows["y"] = np.repeat(np.round(expected * np.array([1.2, 0.9])), 3)
    priors = {"beta": pk.Normal(0.1, 0.4)} | (
        {"intercept": pk.Normal()} if own_intercept_prior else {}
    )
    model = cases.county(rows, graph=PAIR, priors=priors)
    with probing(model) as probe:
        held = Slice(probe, gap, anchor=0.0 if own_intercept_prior else wealth.mean())
    oracle = Oracle(model)
    effects = rng.multivariate_normal(*oracle.distribution("bym2", held.held), N_PROPOSALS)
    proposed = np.c_[
        np.full(N_PROPOSALS, held.origin[0]), rng.normal(0.1, 0.4, N_PROPOSALS), effects
    ]
    weights = softmax(oracle.log_likelihood(held.values(proposed)))
    start = proposed[rng.choice(N_PROPOSALS, N_POINTS, p=weights)]
    points = held.points(start)
    for _ in range(N_SWEEPS):
        draws = held.values(held.coordinates(points))
        points = np.array(
            [probe.target.jump(x, one_draw(draws, i), rng) for i, x in enumerate(points)]
        )
    end = held.coordinates(points)
    np.testing.assert_allclose(end[:, 0], start[:, 0], atol=1e-8)

    def features(coordinates):
        slope, own = coordinates[:, 1:2], coordinates[:, 2:]
        levels = own + slope * (wealth - held.anchor)
        return np.c_[levels > 0, levels, levels**2, levels.prod(axis=1), slope, slope**2, own]

    exact = weights @ features(proposed)
    variance = weights @ features(proposed) ** 2 - exact**2
    error = np.sqrt(variance * (1 / N_POINTS + np.square(weights).sum()))
    assert np.abs((features(end).mean(axis=0) - exact) / error).max() < 4
    assert (features(end) != features(start))[:, :2].mean() > 0.05
    assert np.corrcoef(start[:, 1], end[:, 1])[0, 1] < 0.95
