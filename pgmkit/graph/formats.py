"""Graphs in files: polygons, GAL, INLA, and tables of edges or weights."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.errors import GraphError, listing
from pgmkit.graph import borders
from pgmkit.graph.borders import Borders
from pgmkit.io import cells, layout
from pgmkit.io.columns import columns_of
from pgmkit.io.files import is_parquet, read_grid, read_text
from pgmkit.io.ids import id_key
from pgmkit.io.tables import read_table

_POLYGONS = {".shp", ".zip", ".geojson", ".json", ".topojson", ".gpkg", ".fgb"}
_DENIALS = {"no", "n", "false", "f"}
_INLA = {".graph", ".adj", ".inla", ".dat"}


def holds_polygons(file: Path) -> bool:
    return _kind(file) in _POLYGONS


def read_polygons(file: Path, layer: str | None) -> Any:
    """A GeoDataFrame of the file's one layer of polygons, or of the layer named."""
    import geopandas as gpd
    import pyogrio

    source = f"/vsigzip/{file}" if file.suffix.lower() == ".gz" else file
    try:
        if layer is None and _kind(file) != ".geojson":
            layers = [name for name, shape in pyogrio.list_layers(source) if shape]
            if len(layers) > 1:
                raise GraphError(f"Choose one of its layers with layer=: {listing(layers)}.")
        return gpd.read_file(source, layer=layer)
    except RuntimeError as error:
        hint = " Its .shx and .dbf files must be beside it." if _kind(file) == ".shp" else ""
        raise GraphError(f"It cannot be read as polygons ({error}).{hint}") from error


def read_borders(
    file: Path,
    nodes: Iterable[Any] | None,
    columns: tuple[str, str] | None,
    sheet: str | int | None,
) -> Borders:
    """The ids and borders in a file that has no polygons."""
    if _kind(file) == ".gal":
        return _gal(read_text(file))
    if _kind(file) in _INLA:
        return _inla(read_text(file), nodes)
    if is_parquet(file):
        table = read_table(file)
        table = table[columns_of(table, columns)] if columns else table
        return _neighbour_lists(table) or borders.from_edges(table, nodes)
    rows, separator = read_grid(file, sheet)
    start = layout.find_header(rows)
    if not columns and _lacks_header(rows[start:]):
        names = tuple(f"column {j + 1}" if cell != "" else "" for j, cell in enumerate(rows[start]))
        raw = layout.extract([names, *rows[start:]], 0)[0]
        table = cells.typed(raw.set_axis(raw.index + start - 1), separator)[0]
        if table.shape[1] == 2:
            return _neighbour_lists(raw) or borders.from_edges(table, nodes)
        return borders.from_matrix(table.to_numpy(), nodes)
    raw = layout.extract(rows, start)[0]
    if columns:
        raw = raw[columns_of(raw, columns)]
    elif (matrix := _as_matrix(raw, separator)) is not None:
        return borders.from_matrix(matrix, None)
    table = _as_edges(cells.typed(raw, separator)[0])
    return _neighbour_lists(raw[table.columns]) or borders.from_edges(table, nodes)


def _neighbour_lists(table: pd.DataFrame) -> Borders | None:
    """The borders, if each row has an area and then all its neighbours in one cell."""
    if table.shape[1] != 2 or table.iloc[:, 0].duplicated().any():
        return None
    ids, texts = (table.iloc[:, j].fillna("").map(layout.text_of).tolist() for j in (0, 1))
    known = set(map(id_key, ids))

    def parts(text: str) -> list[str]:
        if id_key(text) in known:
            return [text]
        listed = layout.filled(tuple(re.split(r"[,;|]", text)))
        spaced = all(word.isdecimal() or id_key(word) in known for word in text.split())
        return text.split() if spaced else listed

    lists = [parts(text) for text in texts]
    if not any(len(own) > 1 and known.intersection(map(id_key, own)) for own in lists):
        return None
    return borders.from_neighbours(_numbered(ids), lists)


def _numbered(ids: list[str]) -> list[Any]:
    """Whole numbers, unless that would lose a leading zero."""
    plain = all(name.isdecimal() and name == str(int(name)) for name in ids)
    return [int(name) if plain else name for name in ids]


def _kind(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _lacks_header(rows: list[layout.Row]) -> bool:
    """The first row is data if it is all weights, or a pair with a number or a later row's id."""
    first = layout.filled(rows[0])
    if len(first) != 2:
        return all(map(layout.is_number, first)) and len(set(first)) < len(first)
    if first == ["0", "1"]:  # also what pandas calls unnamed columns
        raise GraphError("Its first row, 0 and 1, could be a header or a border. Name the columns.")
    later = {id_key(cell) for row in rows[1:] for cell in set(row)}
    labelled_matrix = len(rows[0]) == 3 and len(layout.filled(rows[1])) == 3 if rows[1:] else False
    return not labelled_matrix and any(layout.is_number(c) or id_key(c) in later for c in first)


def _as_matrix(raw: pd.DataFrame, separator: str | None) -> pd.DataFrame | None:
    """The weights, if a column holds the header's ids or the table is a square of numbers."""
    header = {id_key(name) for name in raw}
    if len(raw) > len(header) or len(header) < 3:
        return None
    for name in dict.fromkeys([raw.columns[0], raw.columns[-1]]):
        ids = raw[name].map(layout.text_of)
        keys = set(ids.map(id_key))
        if len(keys) == len(raw) and len(keys & header) > len(raw) / 2:
            weights = cells.typed(raw.drop(columns=name), separator)[0].fillna(0)
            remarks = [c for c in weights if id_key(c) not in keys and weights[c].dtype.kind == "O"]
            return weights.drop(columns=remarks).set_axis(pd.Index(ids))
    weights = cells.typed(raw, separator)[0]
    square = len(raw) == len(header) and all(kind.kind in "if" for kind in weights.dtypes)
    return weights.fillna(0).set_axis(raw.columns) if square and weights.max().max() <= 1 else None


def _as_edges(table: pd.DataFrame) -> pd.DataFrame:
    """Without the row numbers that R and pandas write, or remarks after two columns of ids."""
    if table.shape[1] > 2 and table.columns[0] == "column_1":
        table = table.iloc[:, 1:]
    if table.shape[1] > 2 and all(kind.kind == "O" for kind in table.dtypes.iloc[2:]):
        first, second, *rest = (set(table[name].dropna().map(id_key)) for name in table)
        if first & second and not (first | second) & set().union(*rest):
            if denials := _DENIALS & set().union(*rest):
                raise GraphError(
                    f"Some of its rows say {min(denials)!r}. If those pairs are not borders, "
                    "remove them; if they are, name the two columns of ids with columns=."
                )
            return table.iloc[:, :2]
    return table


def _gal(text: str) -> Borders:
    """A line with the number of areas (second, if it has four fields), and then their records."""
    head, _, body = "\n".join(text.splitlines()).strip().partition("\n")
    fields = head.split() or [""]
    ids, neighbours = _records(fields[min(1, len(fields) - 1)], body.split())
    return borders.from_neighbours(_numbered(ids), neighbours)


def _inla(text: str, nodes: Iterable[Any] | None) -> Borders:
    """The number of areas, and then their records, numbered from 0 or 1."""
    count, *tokens = [t for line in text.splitlines() for t in line.split("#")[0].split()] or [""]
    ids, neighbours = _records(count, tokens)
    numbers = np.array([int(name) if name.isdecimal() else -2 for name in ids])
    first = 0 if 0 in numbers else 1
    if not np.array_equal(np.sort(numbers), np.arange(len(ids)) + first):
        raise GraphError(f"An INLA graph must number its {len(ids)} areas from 1, each once.")
    labels, pairs = borders.from_neighbours(numbers.tolist(), neighbours)
    if nodes is None:
        return labels, pairs
    names = borders.unique_ids(nodes, "nodes")
    if len(names) != len(labels):
        raise GraphError(f"It has {len(labels)} areas, but nodes= has {len(names)}.")
    return [names[number - first] for number in labels], pairs


def _records(count: str, tokens: list[str]) -> tuple[list[str], list[list[str]]]:
    """Each record is an id, a number of neighbours, and that many ids."""
    if not count.isdecimal():
        raise GraphError(f"It must begin with the number of areas, not {count!r}.")
    borders.check_size(n_nodes=int(count))
    ids, neighbours, at = [], [], 0
    while at < len(tokens):
        size = "".join(tokens[at + 1 : at + 2])
        if not size.isdecimal() or (end := at + 2 + int(size)) > len(tokens):
            raise GraphError(
                f"The record of area {tokens[at]!r}, or one before it, does not list as many "
                "neighbours as it says."
            )
        ids.append(tokens[at])
        neighbours.append(tokens[at + 2 : end])
        at = end
    if len(ids) != int(count):
        raise GraphError(f"It promises {count} areas, but has {len(ids)} records.")
    return ids, neighbours
