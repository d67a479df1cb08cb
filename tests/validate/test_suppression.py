"""Intervals for area risk keep their coverage when most cells are suppressed."""

import numpy as np
import pandas as pd
import pytest

import pgmkit as pk
from tests.published import converged

pytestmark = pytest.mark.validate

SIDE, N_PERIODS, N_PANELS = 16, 3, 8
TRUTH = {"intercept": 0.0, "bym2_sd": 0.5, "bym2_rho": 0.6}


def lattice():
    cells = np.arange(SIDE**2).reshape(SIDE, SIDE)
    ends = [np.c_[side[:-1].ravel(), side[1:].ravel()] for side in (cells, cells.T)]
    return pk.Graph.from_edges(pd.DataFrame(np.vstack(ends)))


def test_coverage_with_most_cells_suppressed():
    rows = pd.DataFrame(np.ndindex(SIDE**2, N_PERIODS), columns=["area", "t"])
    sizes = np.random.default_rng(0).lognormal(1.7, 0.9, SIDE**2)
    options = {"exposure": "expected", "time": "t", "suppressed": (1, 9)}
    rows = rows.assign(y=0, expected=sizes[rows["area"]])
    model = pk.Model("y ~ 1", rows, terms=[pk.bym2("area", lattice())], **options)
    covered, hidden = [], []
    for seed in range(N_PANELS):
        simulated = model.simulate(TRUTH, seed)
        y = simulated.data["y"]
        hidden.append(y.between(1, 9))
        data = simulated.data.assign(y=y.astype(object).mask(hidden[-1], "Suppressed"))
        risk = converged(model.with_data(data), seed).risk(0.9, by="area")
        truth = np.exp(simulated.rows["eta"].groupby("area").mean())
        covered.append(truth.between(risk["lower"], risk["upper"]))
    print(f"{np.mean(hidden):.1%} suppressed; {np.mean(covered):.1%} of {np.size(covered)} covered")
    assert np.mean(hidden) >= 0.6
    assert np.size(covered) >= 2_000
    assert 0.86 <= np.mean(covered) <= 0.94
