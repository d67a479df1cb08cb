"""The national study's models, on SIMULATED counts for the real counties of three states."""

import numpy as np
import pandas as pd
import pytest

import pgmkit as pk
from pgmkit.studies.national import national_model, national_panel, state_model

DATES = ["2021-01-06", "2021-01-20", "2021-02-03"]


@pytest.fixture(scope="module")
def three_states(tmp_path_factory):
    counties = pk.datasets.us_counties().query("state in ['Delaware', 'Hawaii', 'Vermont']")
    cells = pd.MultiIndex.from_product(
        [counties["fips"].astype(int), DATES], names=["fips", "date"]
    )
    rows = cells.to_frame(index=False).assign(population=50_000)
    deaths = pd.Series(np.random.default_rng(0).poisson(5, len(rows)))
    in_delaware = rows["fips"] // 1000 == 10
    is_unknown = (rows["fips"] == 15005) | (in_delaware & (rows["date"] == DATES[1]))
    path = tmp_path_factory.mktemp("national") / "simulated.csv"
    rows.assign(deaths=deaths.mask(is_unknown)).to_csv(path, index=False)
    return national_panel(path)


def test_each_small_component_has_a_level_and_an_island_has_none(three_states):
    model = national_model(*three_states)
    marked = {
        column: set(model.data.loc[model.data[column] == 1, "county"])
        for column in model.bound.panel.coefficients
    }
    assert marked == {
        "component_of_10001": {"Kent, Delaware", "New Castle, Delaware", "Sussex, Delaware"},
        "component_of_15005": {"Kalawao, Hawaii", "Maui, Hawaii"},
    }


def test_a_state_is_compared_with_itself_and_skips_periods_without_reports(three_states):
    rows = state_model(*three_states, "Delaware").data
    totals = rows.groupby("biweek")[["deaths", "expected"]].sum()
    assert len(totals) == 2
    np.testing.assert_allclose(totals["expected"], totals["deaths"])
