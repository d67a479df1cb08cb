"""Simulation-based calibration of whole default fits, jumps and the stopping rule included.

Data are simulated from the prior, so the rank of each true value among its draws must be uniform.
"""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmkit as pk
from pgmkit.posterior.tree import pooled
from tests import cases

pytestmark = pytest.mark.validate

REPLICATES = 200
FALSE_ALARMS = 0.01  # over all models, quantities and tests together
KEPT = 100  # of at least 400 effective draws, so nearly independent


def _bym2():
    priors = {"intercept": pk.Normal(0, 0.5), "beta": pk.Normal(0, 0.3)}
    return cases.disease_map(cases.table(1), priors=priors)


def _hmm():
    priors = {"intercept": [pk.Normal(1, 0.5), pk.Normal(2, 0.5)]}
    priors["transition"] = pk.Dirichlet([[6, 1], [2, 3]])
    return cases.series(cases.table(40, "a"), priors=priors)


def _county():
    # Distinct, lasting regimes, as in California: that is where an area's level has two modes.
    priors = {"intercept": [pk.Normal(0, 0.2), pk.Normal(1, 0.2)], "beta": pk.Normal(0, 0.2)}
    priors["transition"] = pk.Dirichlet([[12, 2], [2, 12]])
    graph = cases.GRAPH.subgraph(list("abcdef"))
    return cases.county(cases.table(6, "abcde"), graph=graph, priors=priors)


MODELS = {"bym2": _bym2, "hmm": _hmm, "county": _county}


def quantities(model, draws):
    """Every entry of every variable, the regimes' gap, and a measure that depends on the data."""
    table = {}
    for variable in model.bound.variables:
        flat = draws[variable.name].reshape(len(draws[variable.name]), -1)
        step = 2 if variable.is_simplex else 1
        table |= dict(zip(variable.entry_labels()[::step], flat.T[::step], strict=True))
    bound = model.bound
    if bound.chains:
        table["gap"] = np.diff(draws["intercept"])[:, 0]
    eta = bound.predictor(draws, bound.panel.design, None) + bound.panel.design.offset[:, None]
    by_state = stats.poisson.logpmf(bound.panel.lower[:, None], np.exp(eta))
    table["closeness to the data"] = by_state.max(axis=2).sum(axis=1)
    return pd.DataFrame(table)


def replicate(name, seed):
    """Each true value's rank, spread evenly over (0, 1), and the fit's diagnostics."""
    rng = np.random.default_rng([seed, list(MODELS).index(name)])
    template = MODELS[name]()
    simulated = template.simulate(seed=int(rng.integers(2**31)))
    model = template.with_data(simulated.data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pk.ConvergenceWarning)  # no replicate is left out
        fit = model.fit(seed=seed, cores=1, progress=False)
    drawn = quantities(model, pooled(model.bound, fit.idata, KEPT))
    truth = quantities(model, {key: value[None] for key, value in simulated.values.items()})
    ranks = (drawn < truth.iloc[0]).sum()
    return (ranks + rng.random(len(ranks))) / (len(drawn) + 1), fit.diagnostics


def p_values(ranks):
    """Of uniformity, adjusted for their number. Folded ranks show a wrong width."""
    both = pd.concat([ranks, (2 * ranks - 1).abs().add_suffix(", folded")], axis=1)
    return both.apply(lambda u: stats.kstest(u, "uniform").pvalue) * both.shape[1] * len(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_ranks_are_uniform(name):
    ranks, diagnostics = zip(*(replicate(name, seed) for seed in range(REPLICATES)), strict=True)
    adjusted = p_values(pd.DataFrame(ranks))
    counted = len(adjusted) * len(MODELS)
    print(f"{name}: smallest p {adjusted.min() / counted:.3f}, limit {FALSE_ALARMS / counted:.5f}")
    print(f"{sum(each.ok for each in diagnostics)} of {REPLICATES} converged")
    assert adjusted.min() > FALSE_ALARMS, adjusted.nsmallest(5)
    assert np.mean([each.ok for each in diagnostics]) >= 0.95


@pytest.mark.parametrize(("bias", "width"), [(0.6, 1), (0, 0.5), (0, 2)])
def test_the_check_catches_a_wrong_posterior(bias, width):
    truths = np.random.default_rng(0).standard_normal((REPLICATES, 20))
    ranks = stats.norm.cdf(truths)
    assert p_values(pd.DataFrame(ranks).add_prefix("x")).min() > FALSE_ALARMS
    ranks[:, 0] = stats.norm.cdf(truths[:, 0], bias, width)
    assert p_values(pd.DataFrame(ranks).add_prefix("x")).min() < FALSE_ALARMS
