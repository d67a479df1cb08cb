"""The posterior that a compiled program implies, whatever its parameterisation.

Given the parameters, the effects are affine in the latent variables. So Stan's log density, with
the row noise integrated out and less the oracle's likelihood, must be a quadratic in them. That
Gaussian implies each effect's mean and covariance, and its mass is the parameters' prior density.
"""

from itertools import product

import numpy as np
from scipy import linalg
from scipy.special import logsumexp, softmax

from tests.model.oracle import Oracle
from tests.model.probe import one_draw, probing, steps_from

_STEP = 1e-4


def assert_exact(model, priors, oracle=None, quiet_noise=False, n_nodes=24):
    """`priors` gives each parameter's log density, as a function of it and of all the values.

    With `quiet_noise` its sd is held near 0, which lets tables too large for quadrature be checked.
    """
    oracle, rng, constants = oracle or Oracle(model), np.random.default_rng(1), []
    with probing(model) as probe:
        for _ in range(3):
            point = probe.point(rng)
            if quiet_noise:
                point[probe.target.space.where["noise_sd"]] = -20
            values = one_draw(probe.values(point))
            mass = _latent_mass(probe, oracle, point, 1 if quiet_noise else n_nodes)
            prior = sum(np.sum(density(values[name], values)) for name, density in priors.items())
            constants.append(mass - prior - _log_jacobian(probe, point, priors))
    assert np.ptp(constants) < 1e-4, f"the normaliser varies with the parameters: {constants}"


def _latent_mass(probe, oracle, point, n_nodes):
    """Check the effects' distribution, and return the log of its total mass."""
    n = len(probe.latent)
    points = np.vstack([point, steps_from(point, probe.latent, 0.5)])
    values = probe.values(points)
    effects = oracle.gaussian_scale(values)
    slopes = {name: (each[1:] - each[0]) / 0.5 for name, each in effects.items()}

    def log_likelihood(moves):
        held = {k: np.broadcast_to(v[0], (len(moves), *v.shape[1:])) for k, v in values.items()}
        moved = {k: effects[k][0] + np.tensordot(moves, slopes[k], 1) for k in effects}
        return oracle.log_likelihood(held | oracle.from_gaussian_scale(moved))

    moves = (points - point)[:, probe.latent]
    density, gradient = _without_noise(probe, points, n_nodes, oracle.n_states > 1)
    density = density - oracle.log_likelihood(values)
    if not n:
        return density[0]
    nudges = _STEP * np.vstack([np.eye(n), -np.eye(n)])
    nudged = log_likelihood((moves[:, None] + nudges).reshape(-1, n)).reshape(-1, 2, n)
    gradient = gradient[:, probe.latent] - (nudged[:, 0] - nudged[:, 1]) / (2 * _STEP)
    precision = (gradient[0] - gradient[1:]) / 0.5
    np.testing.assert_allclose(precision, precision.T, atol=1e-4, err_msg="not a quadratic")
    quadratic = density[0] + 0.5 * gradient[0] - 0.125 * np.diag(precision)
    np.testing.assert_allclose(density[1:], quadratic, 0, 1e-4, err_msg="not a quadratic")
    covariance = linalg.inv(precision)
    mean = covariance @ gradient[0]
    flat = np.hstack([each.reshape(n, -1) for each in slopes.values()])
    means, covariances = zip(
        *(oracle.distribution(k, one_draw(values)) for k in effects), strict=True
    )
    here = np.concatenate([each[0].ravel() for each in effects.values()])
    np.testing.assert_allclose(here + mean @ flat, np.concatenate(means), 0, 1e-4, err_msg="mean")
    np.testing.assert_allclose(
        flat.T @ covariance @ flat,
        linalg.block_diag(*covariances),
        1e-4,
        1e-5,
        err_msg="covariance",
    )
    return density[0] + 0.5 * gradient[0] @ mean - 0.5 * np.linalg.slogdet(precision)[1]


def _without_noise(probe, points, n_nodes, coupled):
    """Stan's log density and gradient, with the row noise integrated out by quadrature.

    Regimes couple the rows, which then need a full grid. Otherwise each is integrated alone.
    """
    points = points.copy()
    points[:, probe.noise] = 0
    base, base_gradient = probe.stan.log_prob(points)
    if not len(probe.noise) or n_nodes == 1:
        return base, base_gradient
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    density, gradient = base.copy(), base_gradient.copy()
    for group in [probe.noise] if coupled else probe.noise[:, None]:
        grid = np.array(list(product(range(n_nodes), repeat=len(group))))
        spread = np.repeat(points[:, None], len(grid), axis=1)
        spread[..., group] = nodes[grid]
        lp, slope = probe.stan.log_prob(spread.reshape(-1, points.shape[1]))
        lp = lp.reshape(len(points), -1) + (np.log(weights) + nodes**2 / 2)[grid].sum(axis=1)
        density += logsumexp(lp, axis=1) - base
        gradient += np.einsum("pg,pgd->pd", softmax(lp, axis=1), slope.reshape(spread.shape))
        gradient -= base_gradient
    return density, gradient


def _log_jacobian(probe, point, names):
    """Of the parameters that users see, by the unconstrained ones."""
    ends = [steps_from(point, probe.parameters, size) for size in (_STEP, -_STEP)]
    values, columns = probe.values(np.vstack(ends)), []
    for variable in probe.target.variables:
        if variable.name in names:
            own = values[variable.name]
            own = (
                own[..., :-1]
                if variable.is_simplex
                else own.reshape(len(own), -1)[:, variable.free]
            )
            columns.append(own.reshape(len(own), -1))
    up, down = np.split(np.hstack(columns), 2)
    assert up.shape[0] == up.shape[1], "the oracle lacks a parameter's prior"
    return np.linalg.slogdet((up - down) / (2 * _STEP))[1]
