import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmkit.errors import DataError
from pgmkit.io.ids import factorize_ids, match_ids


def test_spellings_match():
    ids = [6037, 6037.0, "06037", " 06037", "6037.0", "DOÑA  ANA", "Don\u0303a Ana"]
    assert match_ids(ids, ["Doña Ana", "06037"]).tolist() == [1, 1, 1, 1, 1, 0, 0]


def test_colliding_ids_need_their_exact_spelling():
    assert match_ids(["1", "01"], ["01", "1"]).tolist() == [1, 0]
    with pytest.raises(DataError, match="could be any of '01', '1'"):
        match_ids(["001"], ["01", "1"])


def test_unmatched_ids_come_with_candidates():
    with pytest.raises(DataError, match=r"'county'.*'Alamda' \(nearest: 'Alameda'\)"):
        match_ids(["Alamda", "Kern"], ["Kern", "Alameda"], column="county")


def test_another_vintage_shows_both_sides():
    with pytest.raises(DataError, match=r"'09110'.*'09120'.*Left unused.*'09001', '09003'\."):
        match_ids(["09110", "09120", "44001"], ["09001", "09003", "44001"])


@pytest.mark.parametrize("blank", [None, np.nan, " "])
def test_a_missing_id_names_its_row(blank):
    with pytest.raises(DataError, match="'fips' has no id in rows 8"):
        factorize_ids(pd.Series(["a", blank], index=[7, 8]), column="fips")


@given(st.permutations([10, "9", "09", 9.0, "b", "A", "a "]))
def test_levels_do_not_depend_on_order(ids):
    codes, levels = factorize_ids(ids)
    assert levels.tolist() == ["09", "10", "a", "b"]
    assert codes.tolist() == match_ids(ids, levels).tolist()
