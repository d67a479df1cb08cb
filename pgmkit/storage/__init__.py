"""A fit as one NetCDF file, which holds no code and which plain ArviZ opens too."""

import json
import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pgmkit import description
from pgmkit.errors import PgmkitError, StorageError, listing
from pgmkit.io.files import FilePath
from pgmkit.paths import replacing
from pgmkit.storage import groups
from pgmkit.storage.values import Decoder, Encoder

if TYPE_CHECKING:
    from pgmkit.fit import Fit

FORMAT = 1
_VERSION, _OWN_GROUP = "pgmkit_format", "pgmkit"

__all__ = ["FORMAT", "as_fitted", "load", "save"]


def save(fit: "Fit", path: FilePath) -> Path:
    """Write the draws, the model and its whole table of data: all of the file, or none of it."""
    datasets, layouts = {}, {}
    for node in fit.idata.subtree:
        dataset = node.to_dataset(inherit=False)
        if node.is_root:
            dataset = dataset.assign_attrs(as_fitted(fit))
        datasets[node.path], layouts[node.path] = groups.to_netcdf_form(dataset)
    encoder = Encoder()
    contents = encoder.encode({"spec": fit.model.spec, "data": fit.model.data, "groups": layouts})
    if encoder.as_text:
        kinds = listing(sorted(encoder.as_text))
        warnings.warn(f"The table's values of the type {kinds} are saved as text.", stacklevel=2)
    packed = np.frombuffer(zlib.compress(json.dumps(contents).encode(), 1), np.uint8)
    datasets[_OWN_GROUP] = xr.Dataset({"contents": ("byte", packed, {"coding": "zlib of JSON"})})
    datasets["/"].attrs[_VERSION] = FORMAT
    # HDF5 does not recover from a full disk, so it only ever writes to memory.
    image = xr.DataTree.from_dict(datasets).to_netcdf(engine="h5netcdf")
    target = Path(path).expanduser()
    with replacing(target) as scratch:
        scratch.write_bytes(image)
    return target


def load(path: FilePath) -> "Fit":
    """A saved fit, ready for every result, plot and report. It needs no CmdStan."""
    from pgmkit.fit import Fit
    from pgmkit.model import Model

    file = Path(path).expanduser()
    if not file.is_file():
        raise StorageError(f"There is no file {file} (the working folder is {Path.cwd()}).")
    try:
        contents, idata = _read(file)
        fit = Fit(Model._restored(contents["spec"], contents["data"]), idata)
    except PgmkitError as error:
        raise StorageError(f"Cannot load {file}: {error}") from error
    for variable in fit.model.bound.variables:
        saved: Any = idata["posterior"].get(variable.name)
        found = None if saved is None else [saved.indexes[d].tolist() for d in saved.dims[2:]]
        if found != [axis.labels.tolist() for axis in variable.axes]:
            raise StorageError(
                f"Cannot load {file}: its draws of {variable.name!r} do not match its model. It "
                f"was saved by pgmkit {idata.attrs['pgmkit_version']}; ArviZ can still open it."
            )
    return fit


def as_fitted(fit: "Fit") -> dict[str, str]:
    """The Stan source, and the priors as JSON. A loaded fit keeps those that made its draws."""
    attrs, model = fit.idata.attrs, fit.model
    return {
        "stan_code": attrs.get("stan_code") or model.stan_code,
        "priors": attrs.get("priors") or json.dumps(description.priors(model.bound)),
    }


def _read(file: Path) -> tuple[dict[str, Any], xr.DataTree]:
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
            _check_version(tree.attrs.get(_VERSION))
            packed = tree[_OWN_GROUP]["contents"].to_numpy().tobytes()
            contents = Decoder().decode(json.loads(zlib.decompress(packed)))
            stored = {node.path: node.to_dataset(inherit=False) for node in tree.subtree}
            datasets = {
                name: groups.from_netcdf_form(stored[name].load(), layout)
                for name, layout in contents["groups"].items()
            }
        return contents, xr.DataTree.from_dict(datasets)
    except (PgmkitError, MemoryError):
        raise
    except Exception as error:  # HDF5, zlib and Arrow each raise several unrelated kinds
        raise StorageError(
            f"it is damaged, unreadable or not a saved fit ({error}). Copy it again, or refit."
        ) from error


def _check_version(version: Any) -> None:
    if version is None:
        raise StorageError("it is a NetCDF file that fit.save() did not write. ArviZ may open it.")
    if version > FORMAT:
        raise StorageError(
            f"it has format {version}, and this pgmkit reads up to {FORMAT}. Upgrade pgmkit."
        )
