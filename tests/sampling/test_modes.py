"""Chains in different modes are found out, and slow chains are not mistaken for them."""

import numpy as np
import pandas as pd
import pytest

import pgmkit as pk
from pgmkit.convergence import chain_modes
from pgmkit.mixing import mixing
from tests.cases import series


def modes_of(columns):
    return chain_modes(columns, mixing(columns).rhat).tolist()


def test_chains_are_grouped_by_mode():
    columns = np.random.default_rng(0).normal(size=(4, 500, 3))
    assert modes_of(columns) == [0, 0, 0, 0]
    columns[[1, 3], :, 0] += 5
    assert modes_of(columns) == [0, 1, 0, 1]
    columns[3, :, 2] -= 5
    assert modes_of(columns) == [0, 1, 0, 2]


def test_slow_chains_are_not_modes():
    walks = np.random.default_rng(0).normal(size=(4, 500, 30)).cumsum(axis=1)
    assert mixing(walks).rhat.max() > 2
    assert modes_of(walks) == [0, 0, 0, 0]


def test_two_states_for_three_equal_levels_have_two_modes():
    # The middle level can join either of the others. These counts make both fit about as well.
    levels = np.repeat([100, 170, 259], 20)
    rows = pd.DataFrame({"t": np.arange(60), "y": levels})
    with pytest.warns(pk.ConvergenceWarning, match="2 different modes"):
        found = series(rows).fit(seed=1).diagnostics
    assert not found.ok
    assert found.n_modes == 2
    assert not found.modes.loc["intercept[1]", "stable"]
    assert found.modes.loc["initial[1]", "stable"]
    rates = np.exp(found.modes.loc["intercept[1]", ["mode 1", "mode 2"]].astype(float))
    np.testing.assert_allclose(np.sort(rates), [100, 135], rtol=0.01)
