import pickle

import numpy as np
import pytest

from pgmkit.discrete import Factor, ImpossibleEvidenceError
from pgmkit.errors import DataError, LimitError, ModelError

AB = Factor({"A": ["x", "y"], "B": [1, 2, 3]}, [[1, 2, 3], [4, 5, 0]])


def test_a_product_aligns_axes_and_states_by_label():
    other = Factor({"C": ["c", "d"], "B": [3, 1, 2]}, [[30, 10, 20], [3, 1, 2]])
    expected = np.einsum("ab,cb->abc", AB.values, [[10, 20, 30], [1, 2, 3]])
    assert AB * other == Factor({**AB.states, "C": ["c", "d"]}, expected)


def test_division_takes_zero_over_zero_as_zero_and_refuses_other_zeros():
    assert (AB / AB).values.tolist() == [[1, 1, 1], [1, 1, 0]]
    with pytest.raises(ModelError, match="divides by zero"):
        AB.sum_out("A") / AB


def test_removing_variables():
    assert AB.sum_out("A").to_series().to_dict() == {1: 5, 2: 7, 3: 3}
    assert AB.max_out(["B"]).values.tolist() == [3, 5]
    assert AB.marginal(["B", "A"]).values.tolist() == [[1, 4], [2, 5], [3, 0]]
    assert AB.reduce({"B": 2}) == Factor({"A": ["x", "y"]}, [2, 5])
    assert AB.normalise()[{"B": " 1", "a": "Y"}] == pytest.approx(4 / 15)


def test_a_factor_cannot_be_changed():
    source = np.ones(2)
    factor = Factor({"A": [0, 1]}, source)
    source[0] = 9
    for copy in (factor, pickle.loads(pickle.dumps(factor))):
        with pytest.raises(ValueError, match="read-only"):
            copy.values[0] = 5
        with pytest.raises(TypeError):
            copy.states["A"] = (2, 3)
        assert copy.values.tolist() == [1, 1]


def test_it_prints_as_a_table():
    assert repr(AB).splitlines()[-2].split() == ["y", "2", "5.0"]
    assert "15" in repr(AB.sum_out(["A", "B"]))
    assert "<b>" not in Factor({"<b>": ["<b>"]}, [1])._repr_html_()


def test_normalising_survives_huge_values_and_refuses_zeros():
    assert Factor({"A": [0, 1]}, [1e308, 1e308]).normalise().values.tolist() == [0.5, 0.5]
    with pytest.raises(ImpossibleEvidenceError):
        Factor({"A": [0, 1]}, [0, 0]).normalise()


@pytest.mark.parametrize(
    ("states", "values", "message"),
    [
        ({"A": [0, 1]}, [1, 2, 3], "shape"),
        ({"A": [0, 1], "B": [0, 1, 2]}, np.ones((3, 2)), "shape"),
        ({"A": [0, 1]}, [1, -1], "negative"),
        ({"A": [0, 1]}, [1, np.nan], "missing"),
        ({"A": [0, 1]}, ["one", 2], "numbers"),
        ({"A": [0, 0]}, [1, 1], "twice"),
        ({"A": "no"}, [1, 1], "list"),
        ({1: [0, 1]}, [1, 1], "text"),
    ],
)
def test_bad_factors(states, values, message):
    with pytest.raises(ModelError, match=message):
        Factor(states, values)


def test_bad_operations():
    with pytest.raises(ModelError, match="same states"):
        AB * Factor({"A": ["x", "z"]}, [1, 1])
    with pytest.raises(DataError, match="Choose from 1, 2, 3"):
        AB.reduce({"B": 4})
    with pytest.raises(DataError, match="not a state"):
        Factor({"A": ["ab", "AB"]}, [1, 2]).reduce({"A": "Ab"})
    wide = [Factor({name: range(20_000)}, np.ones(20_000)) for name in "AB"]
    with pytest.raises(LimitError, match="400,000,000"):
        wide[0] * wide[1]
