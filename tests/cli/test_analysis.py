from itertools import pairwise

import pandas as pd
import pytest

import pgmkit as pk
from pgmkit import io
from pgmkit.analysis import Analysis
from pgmkit.cli import main
from tests import cases
from tests.invented import in_a_row, invented_fit, tame

MAP = """
[data]
file = "counts.csv"

[graph]
file = "areas.geojson"
id = "area"

[model]
formula = "y ~ x"
exposure = "expected"

[[model.terms]]
kind = "bym2"
area = "area"
"""
AREAS = "abcdefghijkl"


@pytest.fixture
def analysis(tmp_path):
    """Writes an analysis file beside its inputs, away from the working folder."""
    cases.table(1, AREAS).to_csv(tmp_path / "counts.csv", index=False)
    shapes = in_a_row(AREAS).shapes.set_crs(3857).rename_axis("area")
    shapes.to_file(tmp_path / "areas.geojson")

    def write(text, encoding="utf-8"):
        (tmp_path / "analysis.toml").write_bytes(text.encode(encoding))
        return str(tmp_path / "analysis.toml")

    return write


def test_files_become_a_converged_report(analysis, tmp_path):
    assert main(["fit", analysis(MAP + '[fit]\nseed = 1\n[report]\ntitle = "Mine"')]) == 0
    folder = tmp_path / "analysis_results"
    assert pd.read_csv(folder / "risk_by_area.csv")["area"].tolist() == list(AREAS)
    page = (folder / "report.html").read_text("utf-8")
    assert "<h1>Mine</h1>" in page
    (folder / "report.html").unlink()
    assert main(["report", str(folder / "fit.nc")]) == 0
    assert (folder / "report.html").read_text("utf-8") == page


def test_an_unconverged_fit_fails_but_is_written(analysis, tmp_path, capsys):
    path = analysis(MAP + "[fit]\nseed = 1\ndraws = 20")
    assert main(["fit", path, "--output", str(tmp_path / "short")]) == 1
    assert "NOT CONVERGED" in capsys.readouterr().err
    assert "<title>NOT CONVERGED" in (tmp_path / "short" / "report.html").read_text("utf-8")


def test_a_report_needs_no_stan_and_spares_its_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("subprocess.Popen.__init__", lambda *_, **__: pytest.fail("a process ran"))
    model = cases.case("series")
    saved = str(invented_fit(model, values=tame(model)).save(tmp_path / "quakes.nc"))
    assert main(["report", saved, "--title", "Quakes"]) == 1
    assert "<h1>Quakes</h1>" in (tmp_path / "quakes.html").read_text("utf-8")
    assert main(["report", saved, "--output", saved]) == 2
    assert main(["report", str(tmp_path / "quakes.html")]) == 2
    assert "not a saved fit" in capsys.readouterr().err


def test_a_file_means_what_the_same_python_means(analysis, tmp_path):
    rows = cases.suppressed(cases.table(8, AREAS))[["area", "t", "y"]]
    rows.to_csv(tmp_path / "long.csv", sep=";", index=False)
    people = pd.DataFrame({"area": list(AREAS), "people": range(100, 112), "x": range(12)})
    people.to_excel(tmp_path / "people.xlsx", sheet_name="2020", index=False)
    edges = pd.DataFrame(pairwise(AREAS), columns=["from", "to"])
    edges.to_csv(tmp_path / "edges.csv", index=False)
    text = """
        data = {file = "long.csv", sep = ";"}
        graph = {file = "edges.csv", shapes = "areas.geojson", id = "area"}
        [[prepare]]
        step = "join_covariates"
        covariates = {file = "people.xlsx", sheet = "2020"}
        on = "area"
        [[prepare]]
        step = "merge_areas"
        groups = {ab = ["a", "b"]}
        id = "area"
        sums = ["y", "people", "x"]
        by = "t"
        suppressed = [1, 4]
        [[prepare]]
        step = "expected_counts"
        count = "y"
        population = "people"
        suppressed = [1, 4]
        [model]
        formula = "y ~ x"
        exposure = "expected"
        suppressed = [1, 4]
        terms = [{kind = "bym2", area = "area", sd = "HalfNormal(sd=2)", rho = 0.5},
                 {kind = "noise"}]
        regimes = {n_states = 2, time = "t", by = "area"}
        priors = {intercept = ["Normal(-1, 1)", "Normal(1, 1)"], beta = {x = "pk.Normal(0, 3)"}}
    """
    found = Analysis(analysis(text.replace("\n", "\r\n"), "utf-8-sig")).model()

    options = {"id": "area", "sums": ["y", "people", "x"], "by": "t", "suppressed": (1, 4)}
    rows = io.join_covariates(rows, people, "area")
    rows, graph = io.merge_areas(rows, in_a_row(AREAS), {"ab": ["a", "b"]}, **options)
    expected = pk.Model(
        "y ~ x",
        io.expected_counts(rows, "y", "people", suppressed=(1, 4)),
        exposure="expected",
        suppressed=(1, 4),
        terms=[pk.bym2("area", graph, sd=pk.HalfNormal(2), rho=0.5), pk.noise()],
        regimes=pk.Regimes(2, "t", "area"),
        priors={"intercept": [pk.Normal(-1, 1), pk.Normal(1, 1)], "beta": {"x": pk.Normal(0, 3)}},
    )
    assert repr(found.spec) == repr(expected.spec)
    assert repr(found.stan_data) == repr(expected.stan_data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            MAP.replace("exposure", "exposur"),
            "[model] has no key 'exposur'. Did you mean 'exposure'?",
        ),
        (MAP.replace("[graph]", "[Graph]"), "no section 'Graph'. Did you mean 'graph'?"),
        (MAP.replace("bym2", "bym3"), "no kind 'bym3'"),
        (MAP.replace("[[model.terms]]", "[model.terms]"), "double brackets"),
        (
            MAP.replace('file = "counts', 'fiel = "counts'),
            '[data] needs file = "...". It has fiel.',
        ),
        (MAP.replace('area = "area"', ""), "bym2 needs the key 'area'"),
        (MAP.replace('"y ~ x"', "y ~ x"), "line 10"),
        (MAP.replace("counts.csv", "count.csv"), "no file"),
        (MAP.replace('counts.csv"', 'counts.csv"\nperiod = "week"'), "[data] has no key 'period'"),
        (MAP[MAP.index("[model]") :] + '[data]\nfile = "counts.csv"', "needs a [graph] section"),
        (MAP + 'sd = "HalfNormel(1)"', "Did you mean 'HalfNormal'?"),
        (MAP + 'sd = "HalfNormal(print(1))"', "is not a prior such as"),
        (MAP + 'sd = "HalfNormal(-1)"', "must be positive"),
        (MAP + "[fit]\nsead = 1", "Did you mean 'seed'?"),
        (MAP + '[fit]\nprogress = "false"', "progress cannot be 'false'"),
        (MAP + '[report]\ntitel = "x"', "Did you mean 'title'?"),
        (MAP + '[[prepare]]\nstep = "lags"', "Did you mean 'lag'?"),
        (MAP + "[model.regimes]\nstates = 2", "Did you mean 'n_states'?"),
    ],
)
def test_a_mistake_is_named(analysis, tmp_path, capsys, text, message):
    assert main(["fit", analysis(text)]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "analysis_results").exists()


@pytest.mark.parametrize("fault", ["[fit]\nchains = 0", '[report]\nnames = "absent"'])
def test_a_check_fails_where_the_fit_would(analysis, fault):
    assert main(["fit", analysis(MAP + fault), "--check"]) == 2


def test_a_check_shows_the_model_and_writes_nothing(analysis, tmp_path, capsys):
    assert main(["fit", analysis(MAP), "--check"]) == 0
    printed = capsys.readouterr().out
    assert "bym2_rho ~ Beta(2, 2)" in printed and "borders" in printed
    assert not (tmp_path / "analysis_results").exists()
