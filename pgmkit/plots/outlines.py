"""Areas' shapes, projected and simplified for drawing."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import shapely
from matplotlib.path import Path

if TYPE_CHECKING:
    from geopandas import GeoSeries

SIZE = 4_000  # of the map's longer side
_TOLERANCE = 1.5

# Boxes are (west, south, east, north), with longitudes from -360 so that none crosses 180.
_CONTIGUOUS_STATES = (-125.5, 24, -66, 49.6)
# Each inset's box, its scale, and its centre as a share of the contiguous states' extent.
_INSETS = {
    "Alaska": ((-190, 50, -129, 72), 0.35, (0.11, 0.06)),
    "Hawaii": ((-180, 18, -154, 29), 1.0, (0.31, 0.02)),
    "Puerto Rico and the Virgin Islands": ((-68.5, 17, -64, 19), 1.5, (0.93, -0.02)),
    "Guam and the Northern Marianas": ((-217, 12, -213, 21), 0.8, (1.0, 0.2)),
    "American Samoa": ((-172, -15, -168, -10), 1.0, (0.62, 0.0)),
}


@dataclass(frozen=True, eq=False)
class Outlines:
    """Polygons on a page that starts at (0, 0), in the order that they were given."""

    shapes: np.ndarray
    width: float
    height: float

    @classmethod
    def of(cls, shapes: "GeoSeries") -> "Outlines":
        flat = _projected(shapes) if shapes.crs and shapes.crs.is_geographic else shapes.to_numpy()
        low, high = shapely.total_bounds(flat).reshape(2, 2)
        scale = SIZE / (high - low).max()
        placed = shapely.transform(flat, lambda xy: (xy - low) * scale)
        simple = shapely.orient_polygons(shapely.simplify(placed, _TOLERANCE))
        return cls(simple, *((high - low) * scale))

    @cached_property
    def rings(self) -> list[list[np.ndarray]]:
        """Each area's closed rings, holes included."""
        parts, owner = shapely.get_parts(self.shapes, return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        points = shapely.get_coordinates(rings)
        found: list[list[np.ndarray]] = [[] for _ in self.shapes]
        ends = np.cumsum(shapely.get_num_coordinates(rings))[:-1]
        for area, ring in zip(owner[part], np.split(points, ends), strict=True):
            found[area].append(ring)
        return found

    @cached_property
    def paths(self) -> list[Path]:
        return [
            Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
            for rings in self.rings
        ]

    @property
    def centres(self) -> np.ndarray:
        return shapely.get_coordinates(shapely.point_on_surface(self.shapes))

    def size(self, inches: float) -> tuple[float, float]:
        """The width and height of a panel whose area is about `inches` squared."""
        ratio = np.sqrt(np.clip(self.width / self.height, 0.6, 3))
        return inches * ratio, inches / ratio


def _projected(shapes: "GeoSeries") -> np.ndarray:
    """Equal-area. A map of the United States gets its far parts as insets."""
    lon, lat = shapely.get_coordinates(shapely.centroid(shapes.to_numpy())).T
    if (wraps := (shapes.bounds["maxx"] - shapes.bounds["minx"]).to_numpy() > 180).any():
        lon[wraps] = 180.0

    def inside(box: tuple[float, ...]) -> np.ndarray:
        west = lon % 360 - 360
        return (west >= box[0]) & (lat >= box[1]) & (west <= box[2]) & (lat <= box[3])

    def flattened(chosen: np.ndarray) -> np.ndarray:
        angles = np.exp(1j * np.radians(lon[chosen]))
        middle = np.degrees(np.angle(angles.mean()))
        if np.abs(np.degrees(np.angle(angles / angles.mean()))).max() > 90:
            return shapes[chosen].to_crs("+proj=eqearth +datum=WGS84").to_numpy()
        centre = f"+lon_0={middle} +lat_0={lat[chosen].mean()}"
        return shapes[chosen].to_crs(f"+proj=laea {centre} +datum=WGS84").to_numpy()

    main = inside(_CONTIGUOUS_STATES)
    insets = [(inside(box), scale, place) for box, scale, place in _INSETS.values()]
    is_national = main.any() and np.ptp(lon[main]) > 40
    if not (is_national and np.any([main, *(chosen for chosen, *_ in insets)], axis=0).all()):
        return flattened(np.ones(len(shapes), bool))
    flat = np.empty(len(shapes), object)
    flat[main] = flattened(main)
    low, high = shapely.total_bounds(flat[main]).reshape(2, 2)
    for chosen, scale, place in insets:
        if chosen.any():
            flat[chosen] = _moved(flattened(chosen), scale, low + (high - low) * place)
    return flat


def _moved(shapes: np.ndarray, scale: float, to: np.ndarray) -> np.ndarray:
    centre = shapely.total_bounds(shapes).reshape(2, 2).mean(axis=0)
    return shapely.transform(shapes, lambda xy: (xy - centre) * scale + to)
