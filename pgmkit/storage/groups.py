"""A group of draws in the names and types that NetCDF allows, and back exactly."""

import re
import unicodedata
import zlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pgmkit.errors import StorageError

Layout = dict[str, Any]  # what NetCDF would change or cannot hold


def to_netcdf_form(dataset: xr.Dataset) -> tuple[xr.Dataset, Layout]:
    """Labels other than numbers and dates become text, and a forbidden character "_"."""
    labels = {dim: dataset.indexes[dim] for dim in dataset.dims if dim in dataset.indexes}
    shown = {dim: _storable(index) for dim, index in labels.items()}
    plain = dataset.drop_vars(list(dataset.indexes)).assign_coords(shown).drop_encoding()
    names = _allowed_names([*plain.variables, *plain.dims])
    layout = {
        "labels": labels,
        "names": {allowed: name for name, allowed in names.items()},
        "attrs": dict(dataset.attrs),
        "checksums": _checksums(dataset),
    }
    plain = plain.rename(names)
    plain.attrs = {
        name: value
        for name, value in dataset.attrs.items()
        if np.asarray(value).dtype.kind in "iufU" and np.size(value)
    }
    return plain, layout


def from_netcdf_form(plain: xr.Dataset, layout: Layout) -> xr.Dataset:
    dataset = plain.rename(layout["names"]).drop_vars(layout["labels"]).drop_encoding()
    for dim, index in layout["labels"].items():
        several = isinstance(index, pd.MultiIndex)
        coords = xr.Coordinates.from_pandas_multiindex(index, dim) if several else {dim: index}
        dataset = dataset.assign_coords(coords)
    if _checksums(dataset) != layout["checksums"]:
        raise StorageError("it is damaged: its draws have changed. Copy it again, or refit.")
    dataset.attrs = layout["attrs"]
    return dataset


def _storable(index: pd.Index) -> np.ndarray:
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iufM":
        return index.to_numpy()
    return np.array([str(label) for label in index], object)


def _allowed_names(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """A new, unused name for each that NetCDF refuses."""
    taken, changed = dict.fromkeys(names), {}
    for name in list(taken):
        allowed = re.sub(
            r"[/\x00-\x1f\x7f]|^\W|\s$|^$", "_", unicodedata.normalize("NFC", str(name))
        )
        if allowed != name:
            while allowed in taken:
                allowed += "_"
            changed[name], taken[allowed] = allowed, None
    return changed


def _checksums(dataset: xr.Dataset) -> dict[Hashable, int]:
    return {
        name: zlib.crc32(np.ascontiguousarray(variable, "<f8").data)
        for name, variable in dataset.data_vars.items()
        if variable.dtype.kind in "biuf"
    }
