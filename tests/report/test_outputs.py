import base64
import gzip
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pgmkit as pk
from pgmkit import datasets
from pgmkit.plots.results import Results
from pgmkit.report import explorer
from pgmkit.report.outputs import FILES, fit_into, write_outputs
from pgmkit.storage import load
from pgmkit.studies import demo
from pgmkit.studies.california import county_model
from tests import cases
from tests.invented import invented_fit, mapped_county, tame


def unpacked(fit, names=None):
    return json.loads(
        gzip.decompress(base64.b64decode(explorer.packed([Results(fit)], None, names)))
    )


def test_a_folder_holds_one_fit_only(tmp_path):
    fit = mapped_county()
    (tmp_path / "mine.csv").write_text("kept")
    written = write_outputs(fit, tmp_path)
    assert {path.name for path in written} == set(FILES) - {"modes.csv"}
    assert not plt.get_fignums()
    risk = pd.read_csv(tmp_path / "risk.csv", index_col=["area", "t"])
    np.testing.assert_allclose(risk["mean"], load(tmp_path / "fit.nc").risk()["mean"])
    np.testing.assert_allclose(risk["probability_above_1"], fit.exceedance()["probability"])
    assert "caution" not in risk
    by_area = pd.read_csv(tmp_path / "risk_by_area.csv", index_col="area")
    assert (
        set(by_area.index[by_area["has_data"]]) == set(fit.model.data["area"]) < set(by_area.index)
    )

    written = write_outputs(invented_fit(cases.case("map")), tmp_path)
    assert set(tmp_path.iterdir()) == {*written, tmp_path / "mine.csv"}
    assert not (tmp_path / "regimes.csv").exists()
    for table in (path for path in written if path.suffix == ".csv"):
        assert pd.read_csv(table)["caution"].str.startswith("NOT CONVERGED").all()


def test_a_plain_regression_has_a_report(tmp_path):
    for formula in "u ~ x", "u + v ~ x":
        fit = invented_fit(pk.Model(formula, cases.table(), family="gaussian"))
        write_outputs(fit, tmp_path)
        assert 'id="areas"' not in (tmp_path / "report.html").read_text("utf-8")


def test_what_would_fail_later_fails_before_the_fit(tmp_path, monkeypatch):
    monkeypatch.delattr(pk.Model, "fit")
    model, own = cases.case("map"), tmp_path / "risk.csv"
    own.write_text("the user's data")
    with pytest.raises(pk.StorageError, match="would replace the input"):
        fit_into(model, tmp_path, inputs=[own])
    with pytest.raises(pk.StorageError, match="Cannot write"):
        fit_into(model, own / "below a file")
    with pytest.raises(pk.DataError, match="no column 'label'"):
        fit_into(model, tmp_path, names="label")


def test_the_page_holds_no_count_of_a_suppressed_cell():
    rows = cases.suppressed(cases.table())
    model = cases.county(rows, suppressed=(1, 4))
    (outcome,) = unpacked(invented_fit(model, values=tame(model)))["outcomes"]
    assert set(outcome["values"]) == {"mean", "lower", "upper", "chance", "state", "observed"}
    counts = pd.to_numeric(rows.set_index(["area", "t"])["y"], errors="coerce").unstack()
    counts = counts.reindex(cases.GRAPH.nodes)
    expected = np.c_[counts.sum(axis=1, skipna=False), counts]
    np.testing.assert_equal(np.array(outcome["values"]["observed"], float), expected)


def test_only_a_places_name_is_shown_unasked():
    rows = cases.table(1).assign(doctor=lambda rows: "Dr " + rows["area"])
    private = invented_fit(cases.disease_map(rows))
    assert unpacked(private)["names"] == list("abcdefgh")
    assert unpacked(private, "doctor")["names"][-2:] == ["g", "Dr h"]
    named = invented_fit(cases.disease_map(rows.assign(County=rows["area"].str.upper())))
    assert unpacked(named)["names"] == list("ABCDEFgH")


def test_areas_that_share_a_name_are_told_apart():
    rows = cases.table(1).assign(county=list("ABCDEAH"))
    assert unpacked(invented_fit(cases.disease_map(rows)))["names"] == [
        "A (a)",
        *"BCDE",
        "A (f)",
        *"gH",
    ]


def test_each_outcome_has_its_own_areas_without_data(tmp_path):
    rows = cases.table(3, "abc")
    rows = rows.assign(u=rows["u"].mask(rows["area"] == "c"), v=rows["v"].mask(rows["area"] == "a"))
    model = pk.Model("v + u ~ x", rows, family="gaussian", area="area", time="t")
    write_outputs(invented_fit(model), tmp_path)
    table = pd.read_csv(tmp_path / "risk_by_area.csv")
    assert table.loc[~table["has_data"], ["area", "outcome"]].to_numpy().tolist() == [
        ["a", "v"],
        ["c", "u"],
    ]


def test_too_many_cells_lose_the_slider(monkeypatch):
    monkeypatch.setattr(explorer, "MOST_CELLS", 10)
    contents = unpacked(mapped_county())
    assert contents["periods"] == []
    assert np.shape(contents["outcomes"][0]["values"]["mean"]) == (8, 1)


def test_the_demo_sets_each_truth_beside_its_own_estimate(tmp_path):
    panel, truth = datasets.simulated_california()
    covariates = list(truth["beta"].index[::-1])
    model = county_model(panel[panel["biweek"] < 5], datasets.california_graph(), covariates)
    demo.write_truth(invented_fit(model, values=truth), truth, tmp_path)
    table = pd.read_csv(tmp_path / "truth.csv", index_col="parameter")
    assert table.loc["beta[vaccination_lead]", "truth"] == -3
    np.testing.assert_allclose(table["mean"], table["truth"], atol=0.03)
    assert table["caution"].str.startswith("SIMULATED").all()
