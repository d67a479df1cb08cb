"""Specifications and tables as JSON, in which each value that is not plain is [tag, contents].

Decoding builds only the classes named here. Columns travel in Arrow's file format.
"""

import base64
import dataclasses
import datetime
import decimal
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from pgmkit import priors
from pgmkit.errors import StorageError
from pgmkit.graph import Graph
from pgmkit.regimes import Regimes
from pgmkit.specification import Specification
from pgmkit.terms import TERMS, Term

_RECORDS: dict[str, type] = {
    **TERMS,
    **{
        name: found
        for name, found in vars(priors).items()
        if isinstance(found, type) and dataclasses.is_dataclass(found)
    },
    "Regimes": Regimes,
    "Specification": Specification,
}
_RECORD_NAMES = {record: name for name, record in _RECORDS.items()}

# tag: (class, its arguments, the value from them). A subclass stands before its base.
_TAGGED: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "NA": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "Timestamp": (pd.Timestamp, lambda v: [v.isoformat()], pd.Timestamp),
    "datetime": (datetime.datetime, lambda v: [v.isoformat()], datetime.datetime.fromisoformat),
    "date": (datetime.date, lambda v: [v.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda v: [v.isoformat()], datetime.time.fromisoformat),
    "Timedelta": (datetime.timedelta, lambda v: [pd.Timedelta(v).isoformat()], pd.Timedelta),
    "Period": (
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "Interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "Decimal": (decimal.Decimal, lambda v: [str(v)], decimal.Decimal),
    "range": (range, lambda v: [v.start, v.stop, v.step], range),
    "list": (list, list, lambda *items: list(items)),
    "tuple": (tuple, list, lambda *items: items),
    "set": (set, list, lambda *items: set(items)),
    "dict": (Mapping, lambda v: list(v.items()), lambda *pairs: dict(pairs)),
    "ndarray": (np.ndarray, lambda v: [v.tolist()], np.array),
    "MultiIndex": (
        pd.MultiIndex,
        lambda v: [v.get_level_values(level) for level in range(v.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "RangeIndex": (
        pd.RangeIndex,
        lambda v: [range(v.start, v.stop, v.step), v.name],
        pd.RangeIndex.from_range,
    ),
    "Index": (
        pd.Index,
        lambda v: [_Column(pd.Series(v)), v.name],
        lambda column, name: pd.Index(column, dtype=column.dtype).rename(name),
    ),
    "Series": (
        pd.Series,
        lambda v: [_Column(v), v.index, v.name],
        lambda column, index, name: column.set_axis(index).rename(name),
    ),
    "DataFrame": (
        pd.DataFrame,
        lambda v: [[_Column(column) for _, column in v.items()], v.index, v.columns, v.attrs],
        lambda *parts: _frame(*parts),
    ),
}


@dataclasses.dataclass
class _Column:
    """The values of a Series, without its labels."""

    values: pd.Series


class Encoder:
    """`as_text` collects the names of the classes that could be kept only as their text."""

    def __init__(self) -> None:
        self.as_text: set[str] = set()
        self._graphs: dict[int, int] = {}  # several terms share one graph, with all its shapes

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, _Column):
            return self._column(value.values)
        if isinstance(value, Graph):
            if id(value) in self._graphs:
                return ["same graph", self._graphs[id(value)]]
            self._graphs[id(value)] = len(self._graphs)
            stored = value.to_dict()
            return ["graph", stored | {"nodes": self.encode(stored["nodes"])}]
        if name := _RECORD_NAMES.get(type(value)):
            given = (field.name for field in dataclasses.fields(value) if field.compare)
            return ["record", [name, {key: self.encode(getattr(value, key)) for key in given}]]
        if isinstance(value, Term | priors.Prior):
            raise StorageError(
                f"{type(value).__name__} is not one of pgmkit's own terms or priors, so a file "
                "cannot hold it. Save the draws alone, with fit.idata.to_netcdf(path)."
            )
        for tag, (kind, arguments, _) in _TAGGED.items():
            if isinstance(value, kind):
                return [tag, [self.encode(argument) for argument in arguments(value)]]
        self.as_text.add(type(value).__name__)
        return str(value)

    def _column(self, column: pd.Series) -> list[Any]:
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            parts = _Column(column.cat.codes), dtype.categories, dtype.ordered
            return ["categories", self.encode(parts)]
        if dtype.name == "geometry":
            from shapely import to_wkb

            crs, shapes = column.array.crs, to_wkb(column.to_numpy(), hex=True).tolist()
            return ["shapes", [shapes, crs and crs.to_string()]]
        if pd.api.types.is_object_dtype(dtype):
            return ["cells", [self.encode(cell) for cell in column]]
        dense = column.sparse.to_dense() if isinstance(dtype, pd.SparseDtype) else column
        pd.DataFrame({"values": dense.array}).to_feather(buffer := BytesIO(), compression="zstd")
        return ["arrow", base64.b64encode(buffer.getvalue()).decode()]


class Decoder:
    def __init__(self) -> None:
        self._graphs: list[Graph] = []

    def decode(self, stored: Any) -> Any:
        match stored:
            case ["graph", graph]:
                self._graphs.append(Graph.from_dict(graph | {"nodes": self.decode(graph["nodes"])}))
                return self._graphs[-1]
            case ["same graph", number]:
                return self._graphs[number]
            case ["record", [name, fields]]:
                if name not in _RECORDS:
                    raise StorageError(f"this pgmkit has no term or prior {name!r}. Upgrade it.")
                return _RECORDS[name](**{key: self.decode(each) for key, each in fields.items()})
            case ["categories", parts]:
                return pd.Series(pd.Categorical.from_codes(*self.decode(parts)))
            case ["shapes", [shapes, crs]]:
                from geopandas import GeoSeries

                return pd.Series(GeoSeries.from_wkb(shapes, crs=crs).array)
            case ["cells", cells]:
                return pd.Series([self.decode(cell) for cell in cells], dtype=object)
            case ["arrow", text]:
                return pd.read_feather(BytesIO(base64.b64decode(text)))["values"]
            case [tag, arguments]:
                return _TAGGED[tag][2](*map(self.decode, arguments))
        return stored


def _frame(
    columns: list[pd.Series], index: pd.Index, names: pd.Index, attrs: dict[Any, Any]
) -> pd.DataFrame:
    table = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index)))
    table.index, table.columns, table.attrs = index, names, attrs
    return table
