import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pgmkit.errors import SamplingError
from pgmkit.stan_backend.files import read_table, write_json


@given(
    arrays(
        st.sampled_from([float, np.float32, np.int32, np.uint8, bool]),
        array_shapes(min_dims=0, min_side=0),
    )
)
def test_json_keeps_every_value_and_whether_it_is_whole(tmp_path_factory, array):
    path = tmp_path_factory.mktemp("json") / "data.json"
    write_json(path, {"a": array.T})
    found = np.array(json.loads(path.read_text())["a"])
    np.testing.assert_array_equal(found.ravel(), array.T.ravel())
    if array.size:
        assert (found.shape, found.dtype.kind) == (array.T.shape, "if"[array.dtype.kind == "f"])


def test_text_is_refused_by_name(tmp_path):
    with pytest.raises(SamplingError, match="`county`"):
        write_json(tmp_path / "data.json", {"county": ["Alameda"]})


@given(arrays(float, array_shapes(min_dims=2, max_dims=2)), st.integers(0, 200))
def test_a_csv_is_read_exactly_up_to_its_last_whole_row(tmp_path_factory, rows, lost):
    path = tmp_path_factory.mktemp("csv") / "output.csv"
    header = ",".join(f"x.{column + 1}" for column in range(rows.shape[1]))
    body = "".join(",".join(f"{value:.17g}" for value in row) + "\n" for row in rows)
    body = body[: max(0, len(body) - lost)]
    path.write_text(f"# settings\n{header}\n# adaptation\n\n{body}")
    np.testing.assert_array_equal(read_table(path).rows, rows[: body.count("\n")], strict=True)
