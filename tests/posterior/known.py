"""Fits whose draws are given values, and brute-force answers to compare them with."""

import itertools

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp

import pgmkit as pk
from pgmkit.posterior.tree import to_tree

GRID = np.linspace(-9, 9, 3001)


def fit_at(model, *values, repeats=1):
    """A fit whose draws are `values`, each `repeats` times. Its verdict is "approximate"."""
    draws = {
        name: np.tile(np.array([each[name] for each in values]).T, repeats).T[None]
        for name in values[0]
    }
    return pk.Fit(model, to_tree(model.bound, draws, {}, {"method": "laplace", "seed": "1"}))


def mild_values(model, seed=0):
    """A draw from the prior, its effects and slopes shrunk so that the data are not absurd."""
    values = model.simulate(seed=seed).values
    shrunk = {v.name for v in model.bound.variables if v.is_effect and not v.is_simplex}
    shrunk = shrunk - {"intercept"} | {"beta", "beta_by_state"}
    values |= {name: 0.3 * np.tanh(values[name]) for name in shrunk & set(values)}
    if model.bound.family.link != "identity":
        values["intercept"] = np.tanh(values["intercept"])
    return values


def distribution(family, eta, extras):
    """SciPy's own version of each family."""
    mean = np.exp(np.minimum(eta, 700))
    if family in ("poisson", "zero_inflated_poisson"):
        return stats.poisson(mean)
    if family == "negative_binomial":
        return stats.nbinom(extras["shape"], extras["shape"] / (extras["shape"] + mean))
    if family == "binomial":
        return stats.binom(extras["trials"], expit(eta))
    if family == "gaussian":
        return stats.norm(eta, extras["sigma"])
    if family == "student_t":
        return stats.t(extras["nu"], eta, extras["sigma"])
    return stats.expon(scale=mean)


def log_prob(family, lower, upper, eta, extras):
    given = distribution(family, eta, extras)
    if not hasattr(given.dist, "pmf"):
        return given.logpdf(lower)
    total = logsumexp([given.logpmf(y) for y in np.arange(lower, upper + 1)], axis=0)
    if family != "zero_inflated_poisson":
        return total
    total = total + np.log1p(-extras["zero_prob"])
    return np.logaddexp(total, np.log(extras["zero_prob"])) if lower == 0 else total


def row_grids(model, values):
    """Each row's eta on a grid of its noise, and the joint log density: (row, state, node)."""
    bound, draws = model.bound, {name: value[None] for name, value in values.items()}
    panel, shape = bound.panel, (len(bound.panel.rows), bound.n_states)
    mean, sd = bound.predictor(draws, panel.design, None), bound.noise_sd(draws, panel.design, None)
    nodes = np.zeros(1) if sd is None else GRID
    eta = mean[0, ..., None] + (0 if sd is None else sd[0, ..., None]) * nodes
    joint = np.zeros(eta.shape) + stats.norm.logpdf(nodes) - logsumexp(stats.norm.logpdf(nodes))
    extras = bound.observations.extras(draws, panel.design)
    for row in np.flatnonzero(panel.informative):
        own = {k: np.broadcast_to(v[0], shape)[row, :, None] for k, v in extras.items()}
        at = eta[row] + panel.design.offset[row]
        joint[row] += log_prob(bound.family.name, panel.lower[row], panel.upper[row], at, own)
    return eta, joint


def enumerated(model, values):
    """For each series: its rows, every path as their states, its log prior, their log densities."""
    bound, by_state = model.bound, logsumexp(row_grids(model, values)[1], axis=2)
    if bound.chains is None:
        yield np.arange(len(by_state)), np.zeros((1, len(by_state)), int), np.zeros(1), by_state.T
        return
    draws, k = {name: value[None] for name, value in values.items()}, bound.n_states
    n_series, n_steps = bound.layout.shape
    initial = np.broadcast_to(bound.chains.initial_of(draws)[0], (n_series, k))
    moves = np.broadcast_to(bound.chains.transition_of(draws)[0], (n_series, n_steps - 1, k, k))
    series, step = bound.layout.cells(bound.panel.design)
    for s in np.unique(series):
        rows, length = np.flatnonzero(series == s), bound.layout.length[s]
        paths = np.array(list(itertools.product(range(k), repeat=length)))
        steps = moves[s, np.arange(length - 1), paths[:, :-1], paths[:, 1:]]
        with np.errstate(divide="ignore"):
            prior = np.log(initial[s, paths[:, 0]]) + np.log(steps).sum(axis=1)
        states = paths[:, step[rows]]
        yield rows, states, prior, by_state[rows, states]
