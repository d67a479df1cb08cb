import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from pgmkit import datasets
from pgmkit.datasets import covid
from pgmkit.errors import DataError
from pgmkit.graph import Graph


def test_california_is_the_reference_panel(shared_data):
    reference = pd.read_csv(shared_data / "california/panel.csv", dtype={"fips": str})
    pd.testing.assert_frame_equal(datasets.california(), reference, rtol=1e-7, atol=1e-9)


def test_california_graph_is_the_studys(shared_data):
    edges = pd.read_csv(shared_data / "california/adjacency.csv", dtype=str)
    assert datasets.california_graph() == Graph.from_edges(edges)


def test_california_graph_needs_no_outside_data():
    graph = datasets.california_graph()
    assert (graph.n_nodes, graph.n_edges, len(graph.shapes)) == (58, 144, 58)
    assert graph.scaling_factors == pytest.approx([0.464166], abs=1e-6)
    assert list(datasets.california_counties()) == ["fips", "county", "geometry"]


def test_every_us_county_has_a_valid_polygon():
    counties = datasets.us_counties().set_index("fips")
    assert len(counties) == 3231
    assert counties.is_valid.all() and not counties.is_empty.any()
    assert counties.geometry["51610"].intersects(counties.geometry["51059"])


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server, an empty cache, and the path of the file that is served."""
    served = tmp_path / "served"
    served.mkdir()
    httpd = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    thread = threading.Thread(target=httpd.serve_forever, args=(0.01,))
    thread.start()
    monkeypatch.setattr(covid, "URL", f"http://127.0.0.1:{httpd.server_port}/study.csv")
    monkeypatch.setattr(covid, "SHA256", hashlib.sha256(b"right").hexdigest())
    monkeypatch.setenv("PGMKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("PGMKIT_DATA", raising=False)
    yield served / "study.csv"
    httpd.shutdown()
    thread.join()
    httpd.server_close()


def test_the_file_is_downloaded_once(server):
    server.write_bytes(b"right")
    assert covid._study_file().read_bytes() == b"right"
    server.unlink()
    assert covid._study_file().read_bytes() == b"right"


def test_a_wrong_download_is_not_kept(server, tmp_path):
    server.write_bytes(b"wrong")
    with pytest.raises(DataError, match="checksum"):
        datasets.california()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_failed_download_says_where_to_put_the_file(server):
    with pytest.raises(DataError, match=r"save it as .*data_for_spatial\.csv.*PGMKIT_DATA"):
        datasets.california()


def test_the_users_folder_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PGMKIT_DATA", str(tmp_path))
    own = tmp_path / covid.FILE
    own.parent.mkdir()
    own.write_bytes(b"right")
    assert covid._study_file() == own
    own.write_bytes(b"edited")
    with pytest.raises(DataError, match="checksum"):
        datasets.california()


def test_north_carolina():
    counties = datasets.north_carolina()
    assert (len(counties), counties.deaths.sum(), counties.births.sum()) == (100, 667, 329_962)
    assert counties.expected.sum() == pytest.approx(667)
    assert Graph.from_geometry(counties, id="fips").n_edges == 245


def test_heavy_libraries_load_only_when_needed():
    script = (
        "import sys, pgmkit.io, pgmkit.explore; from pgmkit import datasets\n"
        "assert not {'geopandas', 'shapely', 'pooch'} & set(sys.modules)\n"
        "datasets.north_carolina(); assert 'libpysal' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_simulation_is_labelled_and_repeatable():
    panel, _ = datasets.simulated_california(seed=3)
    assert len(panel) == 58 * 77
    assert "SIMULATED" in panel.attrs["notes"][0]
    assert panel.equals(datasets.simulated_california(seed=3).panel)
    assert not panel.equals(datasets.simulated_california(seed=4).panel)


def test_the_simulation_follows_its_stated_truth():
    panel, truth = datasets.simulated_california(seed=1)
    noise = (
        np.log(panel.true_risk)
        - truth["intercept"][panel.true_state - 1]
        - panel[truth["beta"].index] @ truth["beta"]
        - panel.fips.map(truth["bym2"])
    )
    assert (noise.mean(), noise.std()) == pytest.approx((0, truth["noise_sd"]), abs=0.015)
    states = panel.true_state.to_numpy().reshape(58, 77)
    moves = pd.crosstab(states[:, :-1].ravel(), states[:, 1:].ravel(), normalize="index")
    np.testing.assert_allclose(moves, truth["transition"], atol=0.02)
    mean = panel.expected * panel.true_risk
    assert ((panel.deaths - mean) ** 2 / mean).mean() == pytest.approx(1, abs=0.15)


def test_simulated_area_effects_have_the_bym2_variance():
    graph = datasets.california_graph()
    draws = np.array([datasets.simulated_california(seed).truth["bym2"] for seed in range(60)])
    icar = np.linalg.inv(graph.laplacian.toarray() + 1 / 58) - 1 / 58
    covariance = 0.4**2 * 0.5 * (icar / 0.464166 + np.eye(58))
    distances = np.einsum("ij,ji->i", draws, np.linalg.solve(covariance, draws.T))
    assert distances.mean() / 58 == pytest.approx(1, abs=0.08)
