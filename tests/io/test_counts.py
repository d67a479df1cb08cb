import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmkit.errors import DataError
from pgmkit.io.counts import format_outcome, parse_outcome


def test_zero_suppressed_and_empty_differ():
    cells = pd.Series([0, " SUPPRESSED", "", None, "7", "2-18", "<5", "<=3", -1.5])
    lower, upper = parse_outcome(cells, suppressed=(1, 9))
    np.testing.assert_array_equal(lower, [0, 1, np.nan, np.nan, 7, 2, 0, 0, -1.5])
    np.testing.assert_array_equal(upper, [0, 9, np.nan, np.nan, 7, 18, 4, 3, -1.5])


def test_the_stated_interval_gives_less_than_its_lower_end():
    assert [parse_outcome(["<10"], suppressed=s)[0][0] for s in (None, (1, 9))] == [0, 1]


def test_suppression_must_be_stated():
    with pytest.raises(DataError, match=r"'deaths' is 'Suppressed' in rows 1\. State the interval"):
        parse_outcome(pd.Series([3, "Suppressed"]), "deaths")
    with pytest.raises(DataError, match="least and the most"):
        parse_outcome([1], suppressed=(9, 1))


@pytest.mark.parametrize("cell", [np.inf, "many", "9-1", "1,234", "<0", "9-Jan"])
def test_unreadable_cells_name_row_and_column(cell):
    with pytest.raises(DataError, match=r"'deaths' cannot be read in rows 1 \("):
        parse_outcome(pd.Series([3, cell]), "deaths")


@given(st.lists(st.tuples(st.integers(0, 10**9) | st.just(np.nan), st.integers(0, 2)), min_size=1))
def test_bounds_survive_being_written(cells):
    lower, width = np.array(cells, dtype=float).T
    again = parse_outcome(format_outcome(lower, lower + width))
    np.testing.assert_array_equal(again, [lower, lower + width])
