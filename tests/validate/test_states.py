"""The national panel: states whose modes only leaps can join, and counties without data."""

import pytest

from pgmkit.studies.national import national_model, national_panel, state_model

pytestmark = pytest.mark.validate


@pytest.mark.parametrize("state", ["Maryland", "Hawaii"])
def test_chains_that_start_in_different_modes_converge(shared_data, state):
    panel, graph = national_panel(shared_data / "us_covid/jhu_deaths_14d.csv.gz")
    fit = state_model(panel, graph, state).fit(seed=1)
    assert fit.diagnostics.ok
    assert fit.idata.attrs["leaps"] == 1


def test_a_low_component_does_not_push_up_its_counties_without_data(shared_data):
    panel, graph = national_panel(shared_data / "us_covid/jhu_deaths_14d.csv.gz")
    panel = panel[panel["state"].isin(["Alaska", "Hawaii", "Texas"])]
    fit = national_model(panel, graph.subgraph(panel["fips"])).fit(seed=1)
    assert fit.diagnostics.ok
    bristol_bay, kalawao = fit.risk(by="area").loc[["02060", "15005"], "mean"]
    assert max(bristol_bay, kalawao) < 1
