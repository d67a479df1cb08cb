"""The manual's script and analysis file, run on real files as their producers publish them."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pgmkit.analysis import Analysis
from pgmkit.cli import main
from pgmkit.storage import load

pytestmark = pytest.mark.validate
MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text("utf-8")
FILES = {
    "deaths.csv": "us_covid/usafacts_california_cumulative_raw.csv",
    "county_population.csv": "us_covid/county_population.csv",
    "counties.geojson": "california/counties.geojson",
}


def block(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def own_files(shared_data, tmp_path, monkeypatch):
    for name, source in FILES.items():
        shutil.copy(shared_data / source, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    Path("analysis.toml").write_text(block("toml"))


def assert_converged_and_reconciled(fit, report):
    assert fit.diagnostics.ok
    raw, data = pd.read_csv("deaths.csv"), fit.model.data
    totals = data.attrs["totals"]
    assert totals["in the table"] == data["deaths"].sum()
    assert totals["file"] == raw.iloc[:, -1].sum() == sum(totals.values()) - totals["file"]
    page = Path(report).read_text("utf-8")
    assert '<p class="verdict">Converged' in page
    assert f"{raw.iloc[:, -1].sum():,} deaths" in page


def test_one_command():
    assert main(["fit", "analysis.toml"]) == 0
    assert_converged_and_reconciled(load("analysis_results/fit.nc"), "analysis_results/report.html")


def test_fifteen_lines_of_python():
    script, names = block("py"), {}
    assert len(script.splitlines()) <= 15
    exec(script, names)
    assert_converged_and_reconciled(names["fit"], "report.html")
    assert names["model"].spec == Analysis("analysis.toml").model().spec
