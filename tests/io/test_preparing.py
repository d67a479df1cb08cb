import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from shapely import box

from pgmkit import datasets
from pgmkit.errors import DataError
from pgmkit.graph import Graph
from pgmkit.io import expected_counts, join_covariates, merge_areas, read_cumulative, read_table

PANEL = pd.DataFrame(
    {
        "fips": [2, 1, 2, 1],
        "date": ["2020-12-25", "2020-12-25", "2021-01-01", "2021-01-01"],
        "deaths": [3, 1, 6, 6],
        "people": [300, 100, 300, 100],
    },
    index=[9, 8, 7, 6],
)


def test_constant_covariates_join_by_id_and_notes_carry_on():
    census = pd.DataFrame({"GEOID": ["01", "03", "02"], "pov": [0.1, 0.3, 0.2]})
    census.attrs["notes"] = ["Earlier."]
    joined = join_covariates(PANEL, census, {"fips": "geoid"}, columns={"pov": "poverty"})
    assert joined.poverty.to_dict() == {9: 0.2, 8: 0.1, 7: 0.2, 6: 0.1}
    assert joined.attrs["notes"] == ["Earlier.", "Joined 'poverty' by fips."]
    assert "poverty" not in PANEL and not PANEL.attrs


def test_yearly_and_per_period_covariates():
    long = pd.DataFrame({"fips": [1, 1, 2, 2], "year": [2020, 2021] * 2, "x": [10, 11, 20, 21]})
    spread = pd.DataFrame({"fips": [1, 2], "x_2020": [10, 20], "x_2021": [11, 21]})
    dated = long.drop(columns="year").assign(date=["12/25/2020", "1/1/2021"] * 2)
    for source, options in (long, {"year": "year"}), (spread, {"columns": "x"}), (dated, {}):
        joined = join_covariates(PANEL, source, "fips", time="date", **options)
        assert joined.x.tolist() == [20, 10, 21, 11]
    monthly = pd.DataFrame({"date": ["2020-12", "2021-01"], "x": [1, 2]})
    assert join_covariates(PANEL, monthly, time="date").x.tolist() == [1, 1, 2, 2]


def test_values_are_carried_only_forward_and_on_request():
    census = pd.DataFrame({"fips": [1, 2], "year": 2020, "x": [10, 20]})
    options = {"on": "fips", "time": "date", "year": "year"}
    with pytest.raises(DataError, match=r"2 / 2021-01-01.*carry=True"):
        join_covariates(PANEL, census, **options)
    assert join_covariates(PANEL, census, carry=True, **options).x.tolist() == [20, 10, 20, 10]
    with pytest.raises(DataError, match="2 / 2020-12-25"):
        join_covariates(PANEL, census.assign(year=[2020, 2021]), carry=True, **options)


@pytest.mark.parametrize(
    ("census", "message"),
    [
        ({"fips": [1, 3], "x": 0}, "not found in the covariates: 2"),
        ({"fips": [1, 2, 2], "x": 0}, r"2 \(row 2\)"),
        ({"fips": [1, 2], "people": 0}, "Both tables have 'people'"),
        ({"fip": [1, 2], "x": 0}, "Did you mean 'fip'"),
    ],
)
def test_a_join_never_loses_or_repeats_a_row(census, message):
    with pytest.raises(DataError, match=message):
        join_covariates(PANEL, pd.DataFrame(census), "fips")


def test_merging_joins_counts_population_borders_and_shapes():
    shapes = gpd.GeoSeries([box(x, 0, x + 1, 1) for x in range(4)], index=list("abcd"))
    table = pd.DataFrame(
        {
            "area": list("abcdabd"),
            "name": list("ABCDABD"),
            "t": [1, 1, 1, 1, 2, 2, 2],
            "deaths": [1, 10, "Suppressed", 4, 5, 6, 7],
            "people": [1, 100, 300, 1, 1, 100, 1],
            "poverty": [0.0, 0.1, 0.5, 0.0, 0.0, 0.1, 0.0],
        }
    )
    options = {"id": "area", "by": "t", "sums": ["deaths", "people"], "suppressed": (1, 9)}
    graph, groups = Graph.from_geometry(shapes), {"city": ["b", "C"]}
    with pytest.raises(DataError, match="'poverty' differs"):
        merge_areas(table, graph, groups, **options)
    merged, graph = merge_areas(table, graph, groups, means="poverty", weight="people", **options)
    assert graph == Graph.from_edges([("a", "city"), ("city", "d")])
    assert graph.shapes.area.tolist() == [1, 2, 1]
    city = merged[merged.area == "city"]
    assert city.iloc[0].tolist() == ["city", "B + C", 1, "11-19", 400, pytest.approx(0.4)]
    assert city.iloc[1][["deaths", "people"]].isna().all()
    assert merged[merged.area != "city"].deaths.tolist() == [1, 5, 4, 7]


@pytest.mark.parametrize(
    ("groups", "message"), [({9: [1, 2], 8: [2, 3]}, "two groups"), ({3: [1, 2]}, "outside it")]
)
def test_groups_must_not_overlap(groups, message):
    with pytest.raises(DataError, match=message):
        Graph.from_edges([(1, 2), (2, 3)]).merged(groups)


def expected(table=PANEL, **options):
    return expected_counts(table, "deaths", "people", time="date", **options).expected.tolist()


def test_expected_counts_overall_and_by_period():
    assert expected() == pytest.approx([6, 2, 6, 2])
    assert expected(per_period=True) == pytest.approx([3, 1, 9, 3])


@pytest.mark.parametrize("per_period", [False, True])
def test_nothing_after_the_training_window_leaks(per_period):
    for future in [6, 6], [900, 0], [np.nan, np.nan]:
        table = PANEL.assign(deaths=[3, 1, *future])
        assert expected(table, per_period=per_period, until="2020-12-25") == pytest.approx(
            [3, 1] * 2
        )


def test_empty_counts_are_left_out_of_the_rate_and_suppressed_ones_are_not():
    assert expected(PANEL.assign(deaths=[3, 1, None, None])) == pytest.approx([3, 1, 3, 1])
    hidden = PANEL.assign(deaths=[3, "Suppressed", 6, 2])
    assert expected(hidden, suppressed=(1, 9)) == pytest.approx([6, 2, 6, 2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"people": [300, 0, 300, 100]}, "Rows 8 have a positive 'deaths'"),
        ({"people": [300, np.nan, 300, 100]}, "'people' needs a number of 0 or more in rows 8"),
        ({"deaths": [3, -1, 0.5, 1]}, "'deaths' is negative or fractional in rows 8, 7"),
    ],
)
def test_bad_counts_and_populations_name_their_rows(change, message):
    with pytest.raises(DataError, match=message):
        expected(PANEL.assign(**change))


def test_outside_rates():
    rates = pd.DataFrame({"age": ["old", "young"], "rate": [0.1, 0.01]})
    table = PANEL.assign(age=["young", "Old", "old", "young"])
    assert expected(table, strata="age", rates=rates) == pytest.approx([3, 10, 30, 1])


def test_pennsylvania_is_standardised_with_its_empty_stratum(shared_data):
    table = read_table(shared_data / "pennsylvania/lung_cancer_strata.csv")
    strata = ["race", "gender", "age"]
    counties = expected_counts(table, "cases", "population", strata=strata, by="county")
    people = table.pivot(index="county", columns=strata, values="population")
    rates = table.pivot(index="county", columns=strata, values="cases").sum() / people.sum()
    np.testing.assert_allclose(counties.expected, people @ rates)
    assert list(counties) == ["county", "cases", "population", "smoking", "expected"]
    assert counties.cases.sum() == 10_279


def test_california_carries_the_recipe_of_its_expected_counts(shared_data):
    panel = datasets.california()
    again = expected_counts(panel, **panel.attrs["expected"], until=60)
    past = panel.biweek <= 60
    np.testing.assert_allclose(again.expected[past], panel.expected[past])
    assert (again[panel.biweek >= 60].groupby("fips").expected.nunique() == 1).all()


def test_raw_files_become_a_panel(shared_data):
    raw = shared_data / "us_covid/usafacts_california_cumulative_raw.csv"
    population = shared_data / "us_covid/county_population.csv"
    panel = read_cumulative(raw, "countyFIPS", id_name="fips", name="deaths", period="14 days")
    panel = join_covariates(panel, population, "fips", columns="population", time="date")
    panel = expected_counts(panel, "deaths", "population", time="date", per_period=True)
    graph = Graph.read(shared_data / "california/counties.geojson", id="fips")
    assert np.bincount(graph.locate(panel.fips)).tolist() == [31] * 58
    total = panel.expected.sum() + panel.attrs["totals"]["after the last period"]
    assert total == pytest.approx(pd.read_csv(raw).iloc[:, -1].sum())
