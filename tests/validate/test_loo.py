"""Leave-one-out against fitting the model again without each row."""

import numpy as np
import pytest
from scipy.special import logsumexp

import pgmkit as pk
from pgmkit import hmm
from pgmkit.posterior.batches import Batch
from pgmkit.posterior.tree import pooled
from tests import cases

pytestmark = pytest.mark.validate
TRUTH = {"intercept": [-0.5, 0.7], "beta": [0.2, -0.1], "noise_sd": 0.3, "bym2_sd": 0.3}
TRUTH |= {"transition": [[0.85, 0.15], [0.2, 0.8]]}
PRIORS = {"intercept": [pk.Normal(-0.5, 0.3), pk.Normal(0.5, 0.3)], "beta": pk.Normal(0, 0.3)}
PRIORS |= {"transition": pk.Dirichlet([[8, 2], [2, 8]])}


def refitted_density(model, row):
    """log p(y[row] | the rest), as a refit's mean of the likelihood ratio, and its error."""
    without = model.with_data(model.data.assign(y=model.data["y"].drop(row)))
    fit = without.fit(seed=row, progress=False)
    assert fit.diagnostics.ok
    draws = pooled(without.bound, fit.idata, 1_000)
    whole, rest = (hmm.log_likelihood(*Batch(m.bound, draws).chain()) for m in (model, without))
    ratios = (whole - rest).sum(axis=1)
    relative_sd = np.exp(ratios).std() / np.exp(ratios).mean()
    error = relative_sd / np.sqrt(min(fit.diagnostics.min_ess, len(ratios)))
    return logsumexp(ratios) - np.log(len(ratios)), error


def test_leave_one_out_agrees_with_refits():
    layout = cases.ragged(cases.table(6, "abcde"))
    simulated = cases.county(layout).simulate(TRUTH, seed=1).data
    model = cases.county(
        simulated.assign(y=simulated["y"].where(layout["y"].notna())), priors=PRIORS
    )
    found = model.fit(seed=1, min_ess=2_000, progress=False).loo()
    rows = model.bound.panel.rows.index[model.bound.panel.informative]
    exact, error = np.array([refitted_density(model, row) for row in rows]).T
    elpd, k = found.pointwise[["elpd", "pareto_k"]].dropna().to_numpy().T
    print(
        f"{len(rows)} rows: elpd {found.elpd:.2f}, refits {exact.sum():.2f}, largest gap "
        f"{abs(elpd - exact).max():.3f}, largest k {k.max():.2f}, p {found.p:.1f}"
    )
    # The importance sampler's own error is taken to be as large as a refit's.
    assert (abs(elpd - exact) < 4 * np.sqrt(2) * error)[k <= found.good_k].all()
    assert abs(found.elpd - exact.sum()) < 4 * np.sqrt(2 * np.square(error).sum())
