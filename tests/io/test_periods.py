import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmkit.errors import DataError, LimitError
from pgmkit.io.periods import Timeline


@pytest.mark.parametrize(
    "values",
    [
        [11, 8, 9],
        ["11", "8", "9"],
        [2015, 2000, 2005],
        [0.4, 0.1, 0.2],
        [2020.25, 2020.0, 2020.083],
        ["1/14/2021", "12/24/2020", "12/31/2020"],
        ["14.01.21", "24.12.20", "31.12.20"],
        ["Apr 1, 2020", "1 January 2020", "01-Feb-2020"],
        [20210102, 20201230, 20201231],
        ["2021-W02", "2020-W52", "2020-W53"],
        ["2021/01", "2020/10", "2020/11"],
        ["Apr., 2020", "Jan., 2020", "Feb., 2020"],
        ["Q1 2021", "2020Q2", "2020-Q3"],
        [datetime.date(2020, 4, 30), datetime.date(2020, 1, 31), datetime.date(2020, 2, 29)],
        pd.date_range("2021-03-13", periods=4, tz="America/Los_Angeles")[[3, 0, 1]],
        pd.period_range("2020-01-01", periods=4, freq="W")[[3, 0, 1]],
        pd.Categorical(["z", "one", "b"], ["unused", "one", "b", "gap", "z"], ordered=True),
    ],
)
def test_sorted_by_time_with_the_gap_kept(values):
    timeline = Timeline.from_values(pd.Series(values))
    assert (len(timeline), timeline.locate(values).tolist()) == (4, [3, 0, 1])
    assert timeline.locate(timeline.labels).tolist() == [0, 1, 2, 3]


@given(
    st.sampled_from(["D", "7D", "14D", "MS", "ME", "QS", "QE", "YS", "YE", "h"]),
    st.dates(datetime.date(1990, 1, 1), datetime.date(2030, 1, 1)),
    st.sets(st.integers(8, 11)),
)
def test_the_grid_and_its_future_are_the_calendars(freq, start, gaps):
    grid = pd.date_range(start, periods=20, freq=freq)
    timeline = Timeline.from_values(grid[:14].delete(list(gaps))[::-1])
    assert timeline.extended(6).labels.tolist() == grid.tolist()
    assert timeline.locate(grid, beyond=True).tolist() == list(range(20))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "01/03/2024"], "'01/02/2024' could be day/month or month/day"),
        (["13/02/2024", "02/14/2024"], "day first in '13/02/2024'"),
        (
            ["2024-01-01", "2024-01-08", "2024-01-15", "2024-01-22", "2024-01-23"],
            "2024-01-23 falls",
        ),
        (["2024-02-30"], "'2024-02-30' is not a time"),
        (["May", "June"], "ordered pandas Categorical"),
        ([2019, 2020, 20210], "18,192 periods"),
        ([202051, 202052, 202101], "joins a year to a week"),
        ([2020.51, 2020.52, 2021.01], "joins a year"),
        ([2020.3, 2020.4, 2021.1], "joins a year"),
        ([20203, 20204, 20211], "joins a year"),
        (["2020.1", "2020.2", "2020.10"], "joins a year"),
        (["21-03-01", "21-03-02", "21-03-28"], "start with the year"),
        ([0.0, 1.0, 2.37], "not regular"),
        ([1, np.nan], "no time in rows 1"),
        ([1, np.inf], "no time in rows 1"),
    ],
)
def test_unclear_times_are_refused(values, message):
    with pytest.raises(DataError, match=f"'week'.*{message}"):
        Timeline.from_values(pd.Series(values), column="week")


@pytest.mark.parametrize(
    "values", [[2020.5, 2021.5, 2022.5], [2020.25, 2020.5, 2020.75, 2021], [21909, 21910, 21911]]
)
def test_plain_numbers_near_a_year_are_times(values):
    assert Timeline.from_values(values).labels.tolist() == values


def test_step_overrides():
    assert len(Timeline.from_values([1, 3, 5], step=1)) == 5
    assert len(Timeline.from_values(["2024-01-01", "2024-01-15"], step="week")) == 3
    assert len(Timeline.from_values(["2024-01-01", "2024-04-01"], step="month")) == 4
    with pytest.raises(LimitError):
        Timeline.from_values([0, 10**9], step=1)


def test_times_off_the_timeline():
    timeline = Timeline.from_values([2, 4])
    for values, beyond, message in [
        ([6], False, "outside"),
        ([0], True, "outside"),
        ([5], True, "not regular"),
        (["2020-01-01"], True, "written like 2"),
    ]:
        with pytest.raises(DataError, match=message):
            timeline.locate(values, beyond=beyond)


def test_the_order_of_day_and_month_is_remembered():
    timeline = Timeline.from_values(["25/01/2024", "01/02/2024"])
    assert timeline.locate(["08/02/2024"], beyond=True).tolist() == [2]
