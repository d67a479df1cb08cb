"""Boundaries that need no download. Their sources are credited in data/README.md."""

import gzip
import importlib.util
import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgmkit.errors import DataError
from pgmkit.graph import Graph
from pgmkit.paths import bundled

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_ACROSS_THE_BAY = [
    ("06001", "06075"),
    ("06001", "06081"),
    ("06013", "06041"),
    ("06013", "06075"),
    ("06013", "06097"),
    ("06041", "06075"),
    ("06041", "06095"),
]
# Merced - Tuolumne and San Joaquin - Santa Clara, which meet only on the simplified map.
_NOT_BORDERS = [("06047", "06109"), ("06077", "06085")]


def california_counties() -> "GeoDataFrame":
    """California's 58 counties: `fips`, `county` and polygons in longitude and latitude."""
    return _shapes("california")


def us_counties() -> "GeoDataFrame":
    """The 3,231 counties of 2017, territories included: `fips`, `county`, `state` and polygons."""
    return _shapes("us")


@cache
def california_graph() -> Graph:
    """The 144 borders of the California study, with shapes."""
    queen = Graph.from_geometry(california_counties(), id="fips")
    return queen.with_edges(add=_ACROSS_THE_BAY, remove=_NOT_BORDERS)


def california_names() -> dict[str, str]:
    """Each county's name by its code, without loading a GIS library."""
    return {f["properties"]["fips"]: f["properties"]["county"] for f in _features("california")}


def north_carolina() -> "GeoDataFrame":
    """Sudden infant deaths in North Carolina's 100 counties, 1974-78, as shipped with libpysal.

    From Cressie (1993), Statistics for Spatial Data. `expected` applies the state's rate to each
    county's births, and `nonwhite_share` is a share of those births.
    """
    import geopandas as gpd

    # Found without importing libpysal, some versions of which go online when imported.
    package = importlib.util.find_spec("libpysal")
    if package is None or package.origin is None:
        raise DataError("The North Carolina data come with libpysal: pip install libpysal.")
    sids = gpd.read_file(Path(package.origin).parent / "examples" / "sids2" / "sids2.shp")
    columns = {
        "fips": sids["FIPS"],
        "county": sids["NAME"],
        "deaths": sids["SID74"].astype(int),
        "births": sids["BIR74"].astype(int),
        "nonwhite_share": sids["NWBIR74"] / sids["BIR74"],
        "expected": sids["BIR74"] * sids["SID74"].sum() / sids["BIR74"].sum(),
    }
    counties = gpd.GeoDataFrame(columns, geometry=sids.geometry, crs="EPSG:4267")
    return counties.sort_values("fips", ignore_index=True)


def _features(region: str) -> list[dict[str, Any]]:
    packed = bundled("data", f"{region}_counties.geojson.gz").read_bytes()
    return json.loads(gzip.decompress(packed))["features"]


def _shapes(region: str) -> "GeoDataFrame":
    import geopandas as gpd

    features = _features(region)
    columns = [*features[0]["properties"], "geometry"]
    return gpd.GeoDataFrame.from_features(features, crs="EPSG:4269", columns=columns)
