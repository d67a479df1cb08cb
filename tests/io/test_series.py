import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pgmkit.errors import DataError
from pgmkit.io import expected_counts, lag, read_cumulative, sum_periods


def daily(counts, start="2021-01-01", freq="D"):
    dates = pd.date_range(start, periods=len(counts), freq=freq)
    return pd.DataFrame({"area": "a", "date": dates, "n": counts})


def summed(table, period, **options):
    return sum_periods(table, "n", time="date", by="area", period=period, **options)


def wide(**areas):
    dates = pd.date_range("2021-01-20", periods=len(next(iter(areas.values())))).astype(str)
    return pd.DataFrame(areas, index=dates).T.reset_index(names="area")


def test_part_periods_are_set_aside_and_told():
    days = daily(range(17)).assign(size=5, weekday=range(17)).sample(frac=1, random_state=1)
    weeks = summed(days, "week", start="2021-01-03")
    assert weeks.n.tolist() == [sum(range(2, 9)), sum(range(9, 16))]
    assert weeks.date.astype(str).tolist() == ["2021-01-03", "2021-01-10"]
    assert list(weeks) == ["area", "date", "n", "size"]
    assert "3 rows outside the whole periods, with 17 n" in " ".join(weeks.attrs["notes"])


def test_calendar_periods():
    assert summed(daily([1] * 80, "2020-01-15"), "month").n.tolist() == [29, 31]
    assert summed(daily([1] * 9, "2020-02-01", "ME"), "quarter").n.tolist() == [3, 3]
    assert summed(daily([1] * 5, freq="7D"), "14 days").n.tolist() == [2, 2]
    assert summed(daily([1] * 5).assign(date=range(5)), 2).date.tolist() == [0, 2]
    for period in "month", "10 days":
        with pytest.raises(DataError, match="split"):
            summed(daily([1] * 20, freq="7D"), period)


def test_zero_suppressed_empty_and_absent_stay_four_things():
    days = daily([0, 0, "Suppressed", 10, None, 3, 4, 99, 1, 1]).drop(index=7)
    sums = summed(days, 2, suppressed=(1, 9))
    assert sums.n.fillna("empty").tolist() == [0, "11-19", "empty", "empty", 2]
    with pytest.raises(DataError, match="State the interval"):
        summed(days, 2)


def test_absent_days_are_zero_only_on_request():
    sums = summed(daily([1, 2, 3, 4, 5, 6]).iloc[[0, 5]].assign(size=9), 2, absent="zero")
    assert (sums.n.tolist(), sums["size"].tolist()) == ([1, 0, 6], [9, 9, 9])


@pytest.mark.parametrize(
    ("times", "period", "sums"),
    [
        (pd.date_range("2021-01-01", periods=6, freq="MS").delete(1), "quarter", [2, 3]),
        (pd.date_range("2021-01-31", periods=6, freq="ME").delete(1), "quarter", [2, 3]),
        (pd.date_range("2021-01-04", periods=6, freq="7D").delete(2), "14 days", [2, 1, 2]),
        (pd.to_datetime(["2021-01-04", "2021-01-18"]), "week", [1, 0]),
        ([1, 3, 5], 2, [1, 1]),
        (range(1980, 2020, 5), 4, [4, 4]),
    ],
)
def test_absent_rows_keep_the_files_own_step(times, period, sums):
    table = pd.DataFrame({"area": "a", "date": times, "n": 1})
    assert summed(table, period, absent="zero").n.tolist() == sums


@pytest.mark.parametrize("options", [{}, {"name": "E", "by": "area", "time": "date"}])
def test_expected_counts_are_summed_with_the_counts(options):
    days = expected_counts(daily([2] * 14).assign(people=100), "n", "people", **options)
    weeks = summed(days.drop(index=9), "week")
    assert weeks[options.get("name", "expected")].tolist() == pytest.approx([14, 14])
    assert weeks.people.tolist() == [100, 100]
    with pytest.raises(DataError, match="expected_counts after sum_periods"):
        summed(days, "week", absent="zero")


def test_a_repeat_is_an_error_unless_it_is_a_stratum():
    both = pd.concat([daily([1, 2]).assign(sex="f"), daily([3, 4]).assign(sex="m")])
    with pytest.raises(DataError, match="a / 2021-01-01"):
        summed(both, 2)
    assert sum_periods(both, "n", time="date", by=["area", "sex"], period=2).n.tolist() == [3, 7]


def test_a_lag_follows_time_and_each_series_starts_afresh():
    table = pd.DataFrame({"area": list("abbaa"), "t": [4, 2, 1, 1, 2], "x": [14, 22, 21, 11, 12]})
    np.testing.assert_array_equal(
        lag(table, "x", time="t", by="area").x_lag1, [np.nan, 21, np.nan, np.nan, 11]
    )
    assert lag(table, "x", 2, time="t", by="area", fill=0).x_lag2.tolist() == [12, 0, 0, 0, 0]
    dropped = lag(table, "x", time="t", by="area", drop=True)
    assert dropped.x_lag1.tolist() == [21, 11]
    assert "3 rows" in dropped.attrs["notes"][0]


@pytest.mark.parametrize(
    ("rule", "counts"),
    [("backward", [0, 3, 0, 4]), ("forward", [0, 5, 0, 2]), ("missing", [0, 5, np.nan, 4])],
)
def test_rules_for_a_falling_total(rule, counts):
    table = read_cumulative(wide(a=[0, 5, 3, 7]), "area", revisions=rule)
    np.testing.assert_array_equal(table["count"], counts)
    assert "fell 1 time" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    ("totals", "counts"),
    [
        ([0, 5, 8, 0, 9, 12], [0, 5, 3, 0, 1, 3]),
        ([0, 400, 500, 51, 520], [0, 400, 100, 0, 20]),
        ([0, 20, 30, 0, 0, 0, 0, 0, 31], [0, 20, 10, 0, 0, 0, 0, 0, 1]),
        ([0, 20, 30, 0, 0], [0, 20, 10, np.nan, np.nan]),
    ],
)
def test_a_lapse_in_reporting_erases_no_history(totals, counts):
    table = read_cumulative(wide(a=totals), "area")
    np.testing.assert_array_equal(table["count"], counts)
    assert "taken as not reported" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize("totals", [[0, 50, 0, 0, 0], [0, 1, 1, 0, 0]])
def test_a_mistaken_count_can_still_be_withdrawn(totals):
    assert read_cumulative(wide(a=totals), "area")["count"].tolist() == [0] * 5


def test_unallocated_and_undated_counts_are_set_aside():
    source = wide(a=[10, 11, 13, 16, 20, 25], Unallocated=[0, 1, 1, 1, 1, 2])
    table = read_cumulative(source, "area", period="2 days")
    assert table["count"].tolist() == [3, 7]
    assert table.attrs["notes"][-1] == (
        "Of the file's 27 count: 10 in the table, 2 unallocated, 10 before the first period, "
        "5 after the last period."
    )


def test_an_absent_day_matters_only_at_the_end_of_a_period():
    source = wide(a=[0, 1, 3, 6, 10, 15]).drop(columns="2021-01-22")
    np.testing.assert_array_equal(
        read_cumulative(source, "area")["count"], [0, 1, np.nan, np.nan, 4, 5]
    )
    assert read_cumulative(source, "area", period=2)["count"].tolist() == [1, 5, 9]


@given(st.lists(st.integers(0, 30), min_size=7, max_size=12), st.sampled_from([None, 2, 3]))
def test_totals_reconcile(totals, period):
    assume(totals[-1] > 0 or max(totals) <= 10)  # a series that stops has its own test
    table = read_cumulative(wide(a=totals), "area", period=period)
    account = table.attrs["totals"]
    outside = account["before the first period"] + account["after the last period"]
    assert table["count"].min() >= 0
    assert table["count"].sum() + outside == totals[-1]


def test_the_raw_california_file(shared_data):
    path = shared_data / "us_covid/usafacts_california_cumulative_raw.csv"
    days = read_cumulative(path, "countyFIPS", name="deaths", id_name="fips")
    last = pd.read_csv(path, index_col=0).iloc[1:, -1]
    assert days.groupby("fips").deaths.sum().to_dict() == last.to_dict()
    options = {"period": "14 days", "start": "2020-02-27"}
    direct = read_cumulative(path, "countyFIPS", name="deaths", id_name="fips", **options)
    assert direct.equals(sum_periods(days, "deaths", time="date", by="fips", **options))
    plain = read_cumulative(path, "countyFIPS", revisions="missing", **options)
    reference = pd.read_csv(shared_data / "us_covid/usafacts_deaths_14d.csv.gz")
    np.testing.assert_array_equal(plain["count"], reference.deaths[reference.fips // 1000 == 6])
