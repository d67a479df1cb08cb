import datetime
import decimal
import errno
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.storage import as_fitted, load, save
from pgmkit.storage.values import Decoder, Encoder
from pgmkit.terms.iid import IID
from tests import cases
from tests.invented import in_a_row, invented_fit, mapped_county, quietly

FORMAT_1 = Path(__file__).parent / "fixtures" / "simulated_format_1.nc"


def assert_round_trip(fit, path):
    loaded = load(save(fit, path))
    assert repr(loaded.model.spec) == repr(fit.model.spec)
    pd.testing.assert_frame_equal(loaded.model.data, fit.model.data, check_exact=True)
    assert loaded.model.data.attrs == fit.model.data.attrs
    for name, group in fit.idata.children.items():
        xr.testing.assert_identical(loaded.idata[name].to_dataset(), group.to_dataset())
    assert loaded.idata.attrs == fit.idata.attrs | as_fitted(fit)
    np.testing.assert_equal(loaded.model.stan_data, fit.model.stan_data)
    return loaded


@pytest.mark.parametrize("name", cases.BUILDERS)
def test_every_model_round_trips(name, tmp_path):
    fit = invented_fit(cases.case(name))
    loaded = assert_round_trip(fit, tmp_path / "fit.nc")
    assert loaded.model.spec == fit.model.spec
    pd.testing.assert_frame_equal(quietly(loaded.summary), quietly(fit.summary))


TIMES = {
    "dates": pd.date_range("2021-01-04", periods=5, freq="14D", unit="s"),
    "zoned": pd.date_range("2021-01-04", periods=5, tz="America/Los_Angeles"),
    "date objects": pd.Index(pd.date_range("2021-01-04", periods=5).date),
    "periods": pd.period_range("2021Q1", periods=5, freq="Q"),
    "weeks": pd.period_range("2021-01-04", periods=5, freq="W-SAT"),
    "categories": pd.CategoricalIndex(list("vwxyz"), list("zyxwv"), ordered=True),
    "text": pd.Index([f"2024-W0{week}" for week in range(1, 6)]),
}


@pytest.mark.parametrize("kind", TIMES)
def test_time_labels_round_trip(kind, tmp_path):
    rows = cases.table().assign(t=lambda rows: TIMES[kind][rows["t"]])
    model = pk.Model("y ~ 1", rows, terms=[pk.rw1("t"), pk.iid("area")])
    assert_round_trip(invented_fit(model), tmp_path / "fit.nc")


def test_a_fit_opens_whose_times_a_new_model_refuses(tmp_path, monkeypatch):
    quarters = np.array([2020.2, 2020.3, 2020.4, 2021.1, 2021.2])
    rows = cases.table().assign(t=lambda rows: quarters[rows["t"]])
    with monkeypatch.context() as lenient:
        lenient.setattr("pgmkit.model.refuse_misleading_times", lambda *_: None)
        fit = invented_fit(pk.Model("y ~ 1", rows, terms=[pk.rw1("t")]))
    assert len(quietly(assert_round_trip(fit, tmp_path / "fit.nc").risk)) == len(rows)
    with pytest.raises(pk.DataError, match="joins a year"):
        fit.model.with_data(rows)


def test_names_that_netcdf_refuses_round_trip(tmp_path):
    ids = ["Doña Ana", "a/b", "東京", "007", "$x$", " e", "NA"]
    rows = cases.table(2, ids).rename(columns={"area": "% región ", "x": "m/s"})
    terms = [
        pk.bym2("% región ", in_a_row(ids), name="(año)"),
        pk.iid("group", name="_año)"),
    ]
    model = pk.Model("y ~ `m/s`", rows, terms=terms, time="t")
    loaded = assert_round_trip(invented_fit(model), tmp_path / "ré sumé.nc")
    assert loaded.model.spec.terms[0].graph.shapes.equals(terms[0].graph.shapes)


def test_every_kind_of_column_and_index_round_trips(tmp_path):
    rows = cases.suppressed(cases.table(1))
    rows = rows.assign(
        small=np.arange(7, dtype="int8"),
        nullable=pd.array([1, None, *range(5)], "Int64"),
        flag=pd.array([True, None, *[False] * 5], "boolean"),
        words=pd.array([None, *"abcdef"], "string"),
        binned=pd.cut(rows["x"], 3),
        coded=pd.Categorical([3, 1, None, 3, 1, 1, 1], [3, 2, 1]),
        wait=pd.to_timedelta(range(7), "D"),
        mixed=[1, "1", 1.5, None, pd.NA, datetime.date(2020, 1, 2), decimal.Decimal("1.10")],
        geometry=in_a_row(range(7)).shapes.set_crs(4326).array,
    )
    rows[2020] = np.float32(0.1)
    rows.index = pd.MultiIndex.from_arrays([list("pqrstuv"), TIMES["periods"][[0] * 7]])
    rows.attrs = {"notes": ["<ñ>"], "expected": {"suppressed": (1, 4), "time": None}, 3: np.inf}
    loaded = assert_round_trip(
        invented_fit(cases.disease_map(rows, suppressed=(1, 4))), tmp_path / "fit.nc"
    )
    assert loaded.model.data["geometry"].array.crs == "EPSG:4326"
    assert list(map(type, loaded.model.data["mixed"])) == list(map(type, rows["mixed"]))


PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
PLAIN |= st.dates() | st.datetimes().map(lambda time: time.replace(fold=0))


@given(
    st.recursive(
        PLAIN,
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(PLAIN, inner),
    )
)
def test_values_survive_json(value):
    assert repr(Decoder().decode(json.loads(json.dumps(Encoder().encode(value))))) == repr(value)


def test_an_approximate_fit_and_added_groups_round_trip(tmp_path):
    fit = invented_fit(cases.case("map"), method="laplace")
    cells = pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["area", "t"])
    coords = xr.Coordinates.from_pandas_multiindex(cells, "cell")
    fit.idata["observed_data"] = xr.Dataset({"y": ("cell", [1, 2, 3, 4])}, coords)
    assert "APPROXIMATE" in assert_round_trip(fit, tmp_path / "fit.nc").diagnostics.verdict


def test_it_opens_without_pgmkit(tmp_path):
    fit = mapped_county(12)
    script = (
        "import sys, xarray, arviz_stats\n"
        "table = arviz_stats.summary(xarray.open_datatree(sys.argv[1]), round_to='none')\n"
        "print(table.loc['beta[wealth]', 'mean'], 'pgmkit' in sys.modules)"
    )
    command = [sys.executable, "-c", script, save(fit, tmp_path / "fit.nc")]
    mean, imported = subprocess.check_output(command, text=True).split()
    assert float(mean) == pytest.approx(fit.idata["posterior"]["beta"].sel(coef="wealth").mean())
    assert imported == "False"


def test_the_source_as_fitted_outlives_a_change_of_the_generator(tmp_path, monkeypatch):
    fit = mapped_county(12)
    source, path = fit.model.stan_code, save(fit, tmp_path / "fit.nc")
    monkeypatch.setattr(pk.Model, "stan_code", "a later release's program")
    assert as_fitted(load(save(load(path), path)))["stan_code"] == source


def test_format_1_stays_readable():
    """Never regenerate this file: it stands for those that users have saved."""
    fit = load(FORMAT_1)
    assert fit.model.spec.regimes == pk.Regimes(2, time="t", by="area")
    assert fit.model.spec.terms[0].graph.shapes.area.tolist() == [1, 1, 1]
    assert fit.model.data.attrs["notes"] == ["SIMULATED data and draws."]
    assert "Suppressed" in fit.model.data["y"].tolist()
    with xr.open_datatree(FORMAT_1) as plain:
        means = plain["posterior"]["beta"].mean(["chain", "draw"]).to_numpy()
    np.testing.assert_allclose(quietly(fit.summary, "beta")["mean"], means)
    assert quietly(fit.risk).index[0] == ("a", pd.Timestamp("2021-01-04"))


@pytest.fixture
def saved(tmp_path):
    return save(mapped_county(12), tmp_path / "fit.nc")


def test_a_newer_format_asks_for_an_upgrade(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["pgmkit_format"] = 2
    with pytest.raises(pk.StorageError, match=r"fit\.nc.*format 2.*Upgrade"):
        load(saved)


@pytest.mark.parametrize("variable", ["posterior/beta", "pgmkit/contents"])
def test_one_changed_bit_is_noticed(saved, variable):
    with h5py.File(saved) as file:
        at = file[variable].id.get_offset() + 40
    image = bytearray(saved.read_bytes())
    image[at] ^= 1
    saved.write_bytes(image)
    with pytest.raises(pk.StorageError, match="damaged"):
        load(saved)


@pytest.mark.parametrize("kept", [0, 0.1, 0.99])
def test_a_cut_file_is_refused(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(pk.StorageError, match=r"fit\.nc.*damaged"):
        load(saved)


def test_other_files_are_refused(tmp_path):
    with pytest.raises(pk.StorageError, match="no file"):
        load(tmp_path / "absent.nc")
    xr.Dataset({"x": ("n", [1])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(pk.StorageError, match="did not write"):
        load(tmp_path / "other.nc")


def test_a_full_disk_keeps_the_earlier_file(saved, monkeypatch):
    before = saved.read_bytes()

    def fill(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(pk.StorageError, match="No space left"):
        save(mapped_county(12), saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_what_a_file_cannot_hold_is_said(tmp_path):
    class Tag:
        pass

    @dataclass(frozen=True)
    class Own(IID):
        pass

    rows = cases.table(1)
    with pytest.warns(UserWarning, match="Tag are saved as text"):
        save(invented_fit(cases.disease_map(rows.assign(tag=Tag()))), tmp_path / "fit.nc")
    with pytest.raises(pk.StorageError, match="Own is not one of"):
        save(invented_fit(pk.Model("y ~ 1", rows, terms=[Own("area")])), tmp_path / "fit.nc")
