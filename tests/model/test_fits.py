"""Whole fits that are quick, and need no Stan program beyond those of the shared cases."""

import numpy as np
import pandas as pd
import pytest

import pgmkit as pk
from tests import cases
from tests.published import assert_within_sds, converged, scotland


def test_bym2_matches_the_published_fit_of_scotland(shared_data):
    model = scotland(shared_data, pk.bym2, sd=pk.HalfNormal(5), rho=pk.Beta(0.5, 0.5))
    published = {"intercept": (-0.217, 0.129), "beta[x]": (0.365, 0.134)}
    published |= {"bym2_sd": (0.514, 0.0885), "bym2_rho": (0.878, 0.144)}
    assert_within_sds(converged(model), published, 0.3)


def test_default_priors_give_one_fit_in_dollars_and_in_thousands():
    rows = cases.table(1).assign(x=lambda rows: 50 + 10 * rows["x"])
    thousands = converged(cases.disease_map(rows)).summary()
    dollars = converged(cases.disease_map(rows.assign(x=1_000 * rows["x"])), seed=2).summary()
    dollars.loc["beta[x]", ["mean", "sd", "mcse_mean"]] *= 1_000
    error = np.hypot(dollars["mcse_mean"], thousands["mcse_mean"])
    assert ((dollars["mean"] - thousands["mean"]).abs() < 4 * error).all()
    np.testing.assert_allclose(dollars["sd"], thousands["sd"], rtol=0.2)


def test_shuffled_rows_give_the_same_draws():
    rows = cases.table(1)
    fits = [converged(cases.disease_map(each)) for each in (rows, rows[::-1])]
    pd.testing.assert_frame_equal(*(fit.summary("bym2") for fit in fits))


def test_one_area_without_borders_can_be_fitted():
    model = cases.disease_map(cases.table(6, "a"), pk.Graph.from_edges([], nodes=["a"]), time="t")
    rho = converged(model).summary().loc["bym2_rho"]
    assert rho["mean"] == pytest.approx(0.5, abs=4 * rho["mcse_mean"])  # no data bear on it
