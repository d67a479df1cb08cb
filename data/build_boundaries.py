"""Rebuild the boundary files in this folder from the npm package us-atlas.

npm pack us-atlas@3.0.1 && tar xzf us-atlas-3.0.1.tgz
python data/build_boundaries.py package/counties-10m.json
"""

import gzip
import json
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

HERE = Path(__file__).parent
DECIMALS = 4
MARKER_RADIUS = 0.015  # degrees: about 1.5 km


def read_counties(atlas: Path) -> gpd.GeoDataFrame:
    counties = gpd.read_file(atlas, layer="counties").rename(
        columns={"id": "fips", "name": "county"}
    )
    states = gpd.read_file(atlas, layer="states").set_index("id")["name"]
    counties.insert(2, "state", counties["fips"].str[:2].map(states))
    rounded = shapely.transform(counties.geometry.to_numpy(), lambda xy: xy.round(DECIMALS))
    counties.geometry = shapely.make_valid(rounded, method="structure", keep_collapsed=False)
    topology = json.loads(atlas.read_text(encoding="utf-8"))
    for row in counties.index[counties.is_empty]:
        counties.loc[row, "geometry"] = marker(topology, counties.loc[row, "fips"])
    return counties.sort_values("fips", ignore_index=True)


def marker(topology: dict, fips: str) -> shapely.Polygon:
    """A small diamond where simplification has collapsed a county to a line."""
    county = next(g for g in topology["objects"]["counties"]["geometries"] if g["id"] == fips)
    arcs = [topology["arcs"][max(i, ~i)] for i in np.ravel(county["arcs"])]
    middle = np.concatenate([np.cumsum(arc, axis=0) for arc in arcs]).mean(axis=0)
    centre = middle * topology["transform"]["scale"] + topology["transform"]["translate"]
    corners = centre + MARKER_RADIUS * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
    return shapely.Polygon(corners.round(DECIMALS))


def write(counties: gpd.GeoDataFrame, name: str) -> None:
    text = counties.to_json(drop_id=True, separators=(",", ":"))
    (HERE / name).write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    counties = read_counties(Path(sys.argv[1]))
    write(counties, "us_counties.geojson.gz")
    california = counties[counties["state"] == "California"].drop(columns="state")
    write(california, "california_counties.geojson.gz")
