"""The documented model, written again from the maths: dense algebra, scipy.stats and enumeration.

It reads a model's options and its table, and nothing that pgmkit computes from them. Values have
the posterior's names, and a leading axis of draws.
"""

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, logsumexp, softmax

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(240)


def laplacian(graph):
    W = graph.adjacency.toarray().astype(float)
    return np.diag(W.sum(axis=1)) - W


def icar(graph, scaled=True):
    Q = laplacian(graph)
    covariance, component = np.eye(len(Q)), connected_components(Q != 0)[1]
    for number in np.unique(component):
        block = np.ix_(*[component == number] * 2)
        if len(Q[block]) > 1:
            own = linalg.pinvh(Q[block], atol=1e-10)
            covariance[block] = own / (stats.gmean(np.diag(own)) if scaled else 1)
    return covariance


def proper(graph, precision):
    """Islands have unit variance."""
    islands = np.flatnonzero(np.diag(laplacian(graph)) == 0)
    precision[islands, islands] = 1
    return linalg.inv(precision)


def leroux(graph, rho):
    return proper(graph, rho * laplacian(graph) + (1 - rho) * np.eye(graph.n_nodes))


def walk(n, order):
    differences = np.diff(np.eye(n), order, axis=0)
    return linalg.pinvh(differences.T @ differences, atol=1e-10)


def ar1(n, phi):
    return linalg.toeplitz(phi ** np.arange(n))


def effect_distribution(term, values, n):
    """The mean and covariance of a term's flattened effect, for `n` periods or groups."""
    prefix = f"{term.label}_"
    own = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
    graph, rho = getattr(term, "graph", None), own.get("rho")
    mean, variance = 0.0, own.get("sd", 1.0) ** 2
    match term.kind:
        case "icar":
            unit = icar(graph, term.scaled)
        case "bym":
            unit = own["spatial_sd"] ** 2 * icar(graph, False)
            unit += own["iid_sd"] ** 2 * np.eye(len(unit))
        case "bym2" if term.per:
            unit, variance = icar(graph), 1.0
        case "bym2":
            unit = rho * icar(graph) + (1 - rho) * np.eye(graph.n_nodes)
        case "car":
            D = np.diag(np.diag(laplacian(graph)))
            unit = proper(graph, D - rho * graph.adjacency.toarray())
        case "leroux":
            unit = leroux(graph, rho)
        case "iid":
            unit = np.eye(n)
        case "rw1" if term.start is not None:
            steps = np.maximum(np.arange(n) - term.start + 1, 0)
            unit = np.minimum.outer(steps, steps)
        case "rw1":
            unit = walk(n, 1)
        case "rw2":
            unit, mean = walk(n, 2), own["trend"] * (np.arange(n) - (n - 1) / 2)
        case "ar1":
            unit = ar1(n, own["phi"])
        case "seasonal":
            steps = np.eye(term.period) - np.roll(np.eye(term.period), 1, axis=1)
            if term.period == 2:
                steps = steps[:1]  # both ways round are one step
            phase = np.arange(n) % term.period
            unit = linalg.pinvh(steps.T @ steps, atol=1e-10)[np.ix_(phase, phase)]
        case "interaction":
            space = icar(graph) if term.type in (3, 4) else np.eye(graph.n_nodes)
            unit = np.kron(space, walk(n, term.order) if term.type in (2, 4) else np.eye(n))
        case "spacetime_ar":
            unit = np.kron(leroux(graph, rho), ar1(n, own["phi"]))
    return np.broadcast_to(mean, len(unit)), variance * unit


def pc_rho(graph, threshold, probability):
    """The log density of rho: truncated exponential in sqrt(2 KL) from the unstructured model."""
    variances, basis = linalg.eigh(icar(graph))
    kept = basis[:, variances > 1e-9]
    spatial = kept.T @ icar(graph) @ kept

    def distance(rho):
        mixed = rho * spatial + (1 - rho) * np.eye(len(spatial))
        return np.sqrt(np.trace(mixed) - len(mixed) - np.linalg.slogdet(mixed)[1])

    def cdf(rho, rate):
        return np.expm1(-rate * distance(rho)) / np.expm1(-rate * distance(1))

    rate = brentq(lambda rate: cdf(threshold, rate) - probability, 1e-6, 1e3)
    return lambda rho: np.log((cdf(rho + 1e-5, rate) - cdf(rho - 1e-5, rate)) / 2e-5)


def stationary(transition):
    n = transition.shape[-1]
    system = (np.eye(n) - transition + 1).swapaxes(-1, -2)
    return np.linalg.solve(system, np.ones((*transition.shape[:-1], 1)))[..., 0]


class Oracle:
    """For formulas that list columns, periods 0, 1, ... in "t", and series in "area"."""

    def __init__(self, model):
        self.spec, self.table = model.spec, model.data.reset_index(drop=True)
        left, right = self.spec.formula.split("~")
        self.outcomes = [name.strip() for name in left.split("+")]
        self.covariates = [name.strip() for name in right.split("+") if name.strip() != "1"]
        self.regimes = self.spec.regimes
        self.n_states = self.regimes.n_states if self.regimes else 1
        self.switch = self.regimes.switch if self.regimes else ()
        graphs = [term.graph for term in self.spec.terms if hasattr(term, "graph")]
        self.areas = list(graphs[0].nodes) if graphs else sorted(set(self.table["area"]))

    def levels(self, column):
        if column == "t":
            return list(range(self.table["t"].max() + 1))
        return self.areas if column == "area" else sorted(set(self.table[column]))

    def at(self, column):
        return pd.Index(self.levels(column)).get_indexer(self.table[column])

    def predictor(self, values, outcome=0):
        """(draw, row, state), and the variance of each row's own noise."""
        table, n_draws = self.table, len(values["intercept"])
        eta, noise = np.zeros((n_draws, len(table), self.n_states)), np.zeros((n_draws, len(table)))
        if self.regimes and self.regimes.levels != "shared":
            eta += values["intercept"][:, self.at("area")]
        else:
            eta += values["intercept"].reshape(n_draws, len(self.outcomes), -1)[:, [outcome]]
        shared = [name for name in self.covariates if name not in self.switch]
        switching = [name for name in self.covariates if name in self.switch]
        for variable, names in ("beta", shared), ("beta_by_state", switching):
            if names:
                slopes = values[variable].reshape(n_draws, len(self.outcomes), len(names), -1)
                eta += table[names].to_numpy() @ slopes[:, outcome]
        for term in self.spec.terms:
            if term.kind == "noise":
                noise += values["noise_sd"][:, None] ** 2
                continue
            if getattr(term, "per", None):
                sd, rho = (values[f"{term.label}_{x}"][:, self.at("t")] for x in ("sd", "rho"))
                effect = sd * np.sqrt(rho) * values[term.label][:, self.at("area")]
                noise += sd**2 * (1 - rho)
            else:
                effect = values[term.label][:, *map(self.at, term.columns)]
            eta += (effect * (table[term.slope].to_numpy() if term.slope else 1))[..., None]
        return eta, noise

    def log_prob(self, y, eta, values, outcome):
        def own(name):
            return values[name].reshape(len(values[name]), len(self.outcomes), -1)[:, [outcome]]

        exposure = self.table[[self.spec.exposure]].to_numpy() if self.spec.exposure else 1.0
        match self.spec.family:
            case "gaussian":
                return stats.norm.logpdf(y, eta, own("sigma"))
            case "student_t":
                return stats.t.logpdf(y, own("nu"), eta, own("sigma"))
            case "binomial":
                return stats.binom.logpmf(y, self.table[[self.spec.trials]].to_numpy(), expit(eta))
        mean = exposure * np.exp(eta)
        match self.spec.family:
            case "poisson":
                return stats.poisson.logpmf(y, mean)
            case "negative_binomial":
                return stats.nbinom.logpmf(y, own("shape"), own("shape") / (own("shape") + mean))
            case "zero_inflated_poisson":
                counted = np.log1p(-own("zero_prob")) + stats.poisson.logpmf(y, mean)
                return np.where(y == 0, np.logaddexp(np.log(own("zero_prob")), counted), counted)
            case "exponential":
                return stats.expon.logpdf(y, scale=mean)

    def by_row(self, values, outcome):
        """(draw, row, state), with intervals summed and the noise integrated out."""
        eta, noise = self.predictor(values, outcome)
        cells = self.table[self.outcomes[outcome]]
        y = pd.to_numeric(cells, errors="coerce").to_numpy(float)[:, None]
        hidden = (cells.astype(str) == "Suppressed").to_numpy()[:, None]
        low, high = self.spec.suppressed or (0, 0)
        nodes, weights = (_NODES, _WEIGHTS) if noise.max() > 1e-12 else (np.zeros(1), np.ones(1))
        eta = eta + np.multiply.outer(nodes, np.sqrt(noise))[..., None]
        found = self.log_prob(np.nan_to_num(y), eta, values, outcome)
        if hidden.any():
            each = [self.log_prob(count, eta, values, outcome) for count in range(low, high + 1)]
            found = np.where(hidden, logsumexp(each, axis=0), found)
        found = logsumexp(found.T + np.log(weights / weights.sum()), axis=-1).T
        return np.where(np.isnan(y) & ~hidden, 0.0, found)

    def log_likelihood(self, values):
        by_row = sum(self.by_row(values, outcome) for outcome in range(len(self.outcomes)))
        if self.n_states == 1:
            return by_row.sum(axis=(1, 2))
        series = self.at("area") if self.regimes.by else np.zeros(len(self.table), int)
        return sum(self._paths(values, by_row, s, series == s) for s in np.unique(series))

    def _paths(self, values, by_row, series, rows):
        """The sum over every path of one series. `paths` gains an axis at each step."""
        regimes, t = self.regimes, self.table["t"].to_numpy()

        def own(name, n_axes):
            return values[name][:, series] if values[name].ndim > n_axes + 1 else values[name]

        if not regimes.memory:
            mixed = by_row[:, rows] + np.log(own("weights", 1))[:, None]
            return logsumexp(mixed, axis=2).sum(axis=1)
        transition, first = own("transition", 2), t[rows].min()
        if regimes.initial == "stationary":
            start = stationary(transition)
        else:
            start = own("initial", 1) if isinstance(regimes.initial, str) else regimes.initial.value
        paths = (np.log(start) + by_row[:, rows & (t == first)].sum(axis=1))[:, None]
        for now in range(first + 1, t[rows].max() + 1):
            moves = np.log(transition)
            if regimes.covariates:
                drivers = self.table[regimes.covariates.split(" + ")]
                latest = rows & (t == t[rows & (t <= now)].max())
                centred = (drivers[latest].mean() - drivers.mean()).to_numpy()
                shift = np.einsum("c,dcij->dij", centred, values["transition_beta"])
                moves = np.log(softmax(moves + shift, axis=-1))
            step = moves + by_row[:, rows & (t == now)].sum(axis=1)[:, None]
            paths = (paths[..., None] + step[:, None]).reshape(len(paths), -1, self.n_states)
        return logsumexp(paths, axis=(1, 2))

    # ---- effects, on the scales on which they are Gaussian

    def gaussian_scale(self, values):
        """Each effect, flattened."""
        found = {t.label: values[t.label] for t in self.spec.terms if t.kind != "noise"}
        if "intercept_sd" in values:
            found["intercept"] = _level_and_log_gaps(values["intercept"])
        for name in ("transition", "initial", "weights"):
            if f"{name}_sd" in values:
                found[name] = _log_ratios(values[name])
        return found

    def from_gaussian_scale(self, effects):
        found = dict(effects)
        if "intercept" in effects:
            steps = effects["intercept"]
            found["intercept"] = np.concatenate([steps[..., :1], np.exp(steps[..., 1:])], -1)
            found["intercept"] = found["intercept"].cumsum(axis=-1)
        for name in {"transition", "initial", "weights"} & set(effects):
            found[name] = softmax(effects[name], axis=-1)
        return found

    def distribution(self, name, values):
        """The mean and covariance of a flattened effect, given one draw of the parameters."""
        n = len(self.areas)
        if name == "intercept":
            mean = _level_and_log_gaps(values["intercept_mean"])
            return np.tile(mean, n), np.diag(np.tile(values["intercept_sd"] ** 2, n))
        if name in ("transition", "initial", "weights"):
            mean = np.tile(_log_ratios(values[f"{name}_mean"]).ravel(), n)
            centring = np.eye(self.n_states) - 1 / self.n_states
            rows = np.eye(len(mean) // self.n_states)
            return mean, values[f"{name}_sd"] ** 2 * np.kron(rows, centring)
        term = next(term for term in self.spec.terms if term.label == name)
        return effect_distribution(term, values, len(self.levels(term.columns[-1])))


def _level_and_log_gaps(levels):
    return np.concatenate([levels[..., :1], np.log(np.diff(levels))], axis=-1)


def _log_ratios(probabilities):
    return np.log(probabilities) - np.log(probabilities).mean(axis=-1, keepdims=True)
