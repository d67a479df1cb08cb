import geopandas as gpd
import pandas as pd
import pytest
from shapely import box

from pgmkit.errors import DataError
from pgmkit.graph import Graph

GRAPH = Graph.from_edges([("01", "02"), ("02", "03")], nodes=["04"])
IDS = ["01", "02", "03", "04"]
SHAPES = gpd.GeoDataFrame(
    {"fips": IDS}, geometry=[box(x, 0, x + 1, 1) for x in (0, 1, 2, 5)], crs=4326
)


@pytest.mark.parametrize("name", ["a.shp", "a.geojson", "a.gpkg", "a.shp.zip"])
def test_polygons(tmp_path, name):
    SHAPES.to_file(tmp_path / name)
    graph = Graph.read(tmp_path / name, id="fips")
    assert graph == GRAPH
    assert graph.shapes.crs == SHAPES.crs


def test_a_choice_of_layers_is_the_users(tmp_path):
    SHAPES.to_file(tmp_path / "a.gpkg", layer="counties")
    SHAPES[:1].to_file(tmp_path / "a.gpkg", layer="state")
    with pytest.raises(DataError, match="layer=: counties, state"):
        Graph.read(tmp_path / "a.gpkg", id="fips")
    assert Graph.read(tmp_path / "a.gpkg", id="fips", layer="counties") == GRAPH


@pytest.mark.parametrize(
    ("name", "text", "nodes"),
    [
        ("a.gal", "4\n01 1\n02\n02 2\n01 03\n04 0\n\n03 1\n02\n", None),
        ("a.GAL", "0 4 map fips\r\n01 1\r\n02\r\n02 2\r\n01 03\r\n03 1\r\n02\r\n04 0", None),
        ("a.graph", "4\n1 1 2\n2 2 1 3\n3 1 2\n4 0\n", IDS),
        ("a.adj", "4\n0 0\n3 1 2\n2 2 1 3\n1 1 2\n", IDS[::-1]),
        ("a.csv", "from,to\n01,02\n03,02\n", ["04"]),
        ("a.csv", "01,02\n03,02\n", ["04"]),
        ("a.csv", 'id,neighbours\n01,02\n02,"01,03"\n03,02\n04,\n', None),
        ("a.csv", "id;neighbours\n01;2\n02;1 3\n03;2\n04;\n", None),
        ("a.csv", "from,to\n01,02\n03,02\n", "04"),
        ("a.txt", "01 02\n03 02\n", ["04"]),
        ("a.csv", '"","a","b"\n"1","01","02"\n"2","02","03"\n', ["04"]),
        ("a.csv", "a;b;weight\n01;02;1\n02;01;0,5\n02;03;0,5\n03;02;1\n04;04;0\n01;03;0\n", None),
        ("a.csv", ",01,02,03,04\n02,1,0,1,0\n01,0,1,0,0\n03,0,1,0,0\n04,0,0,0,0\n", None),
        ("a.csv", "id,01,02,03,04\n1,,1,,\n2,1,,1,\n3,,1,,\n4,0,,,\n", None),
        ("a.csv", "01,02,03,04\n0,1,0,0\n1,0,1,0\n0,1,0,0\n0,0,0,0\n", None),
        ("a.csv", "0,1,0,0\n1,0,1,0\n0,1,0,0\n0,0,0,0\n", IDS),
        ("a.csv", ",01,02,03,04\n01,0,1,0,0\n02,1,0,1,0\n03,0,1,0,0\n04,,,,\n", None),
    ],
)
def test_text_formats(tmp_path, name, text, nodes):
    (tmp_path / name).write_text(text)
    assert Graph.read(tmp_path / name, nodes=nodes) == GRAPH


def test_names_with_spaces_and_commas_are_no_lists(tmp_path):
    (tmp_path / "a.csv").write_text('a,b\nVirginia,West Virginia\nOhio,"Adams, PA"\n')
    assert set(Graph.read(tmp_path / "a.csv").nodes) >= {"West Virginia", "Adams, PA"}


def test_nodes_are_never_ignored(tmp_path):
    (tmp_path / "a.gal").write_text("2\n1 1\n2\n2 1\n1\n")
    assert Graph.read(tmp_path / "a.gal", nodes=[1, 2]).n_nodes == 2
    with pytest.raises(DataError, match="cannot add 3"):
        Graph.read(tmp_path / "a.gal", nodes=[3])
    with pytest.raises(DataError, match="plain list of ids"):
        Graph.from_edges([(1, 2)], nodes=[[3, 4]])


def test_a_sheet_can_be_chosen(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, edges in {"old": [("01", "03")], "new": [("01", "02"), ("02", "03")]}.items():
            pd.DataFrame(edges, columns=["a", "b"]).to_excel(book, sheet_name=name, index=False)
    assert Graph.read(tmp_path / "a.xlsx", sheet="new", nodes=IDS) == GRAPH


def test_a_first_edge_is_not_taken_for_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("adams,york\nyork,berks\n")
    assert Graph.read(tmp_path / "a.csv").n_edges == 2
    (tmp_path / "a.csv").write_text("0,1\n2,3\n")
    with pytest.raises(DataError, match="header or a border"):
        Graph.read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gal", "2\n1 1\n2\n2 0\n", "one direction only: 1 -> 2"),
        ("a.gal", "3\n1 1\n2\n2 1\n1\n", "promises 3"),
        ("a.graph", "2\n1 1 2\n2 3 1\n", "area '2'"),
        ("a.graph", "2\n1 1 5\n5 1 1\n", "number its 2 areas"),
        ("a.csv", "a,b,c,d\n1,2,3,4\n", "columns="),
        ("a.csv", "a,b\n1,2\n3,\n", "no id in rows 3"),
        ("a.csv", 'id,next\nkern,"inyo,kings"\ninyo,kern\n', "'kings'"),
        ("a.csv", "a,b,adjacent\nx,y,yes\ny,z,No\n", "rows say 'no'"),
        ("a.geojson", "{", "cannot be read as polygons"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        Graph.read(tmp_path / name)


def test_real_polygons_give_their_published_edges(shared_data):
    tracts = Graph.read(shared_data / "nyc/tracts_2095.gpkg", id="tract")
    assert tracts == Graph.read(shared_data / "nyc/edges_2095_queen.csv", nodes=tracts.nodes)
    assert Graph.read(shared_data / "scotland/inla.graph").scaling_factors == pytest.approx(
        [0.4853177]
    )
    assert Graph.read(shared_data / "nyc/edges_1921.csv", columns=("id_a", "id_b")).n_edges == 5461
