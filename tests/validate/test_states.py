"""The county model on states whose modes only leaps can join."""

import pytest

from pgmkit.studies.national import national_panel, state_model

pytestmark = pytest.mark.validate


@pytest.mark.parametrize("state", ["Maryland", "Hawaii"])
def test_chains_that_start_in_different_modes_converge(shared_data, state):
    panel, graph = national_panel(shared_data / "us_covid/jhu_deaths_14d.csv.gz")
    fit = state_model(panel, graph, state).fit(seed=1)
    assert fit.diagnostics.ok
    assert fit.idata.attrs["leaps"] == 1
