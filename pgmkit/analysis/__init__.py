"""An analysis file: TOML whose keys are the arguments of pgmkit's own functions."""

import dataclasses
import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from pgmkit import io
from pgmkit.analysis.options import Section, checked, one_of, prior, table, tables, take
from pgmkit.errors import DataError, ModelError
from pgmkit.graph import Graph
from pgmkit.io.files import FilePath, read_text, reading
from pgmkit.model import Model
from pgmkit.regimes import Regimes
from pgmkit.report import write_report
from pgmkit.rows.formula import require_columns
from pgmkit.sampling.run import Settings
from pgmkit.sampling.sample import check_settings
from pgmkit.terms import TERMS, Term

_SECTIONS = ("output", "data", "graph", "prepare", "model", "fit", "report")
_READERS: dict[str, Callable[..., pd.DataFrame]] = {
    "table": io.read_table,
    "wonder": io.read_wonder,
    "cumulative": io.read_cumulative,
}
_STEPS: dict[str, Callable[..., Any]] = {
    step.__name__: step
    for step in (io.sum_periods, io.join_covariates, io.lag, io.merge_areas, io.expected_counts)
}
_STEP_FILES = {"join_covariates": "covariates", "expected_counts": "rates"}


class Analysis:
    """Reading it checks every key, before any data are read. Paths start from the file's folder."""

    def __init__(self, path: FilePath) -> None:
        self.inputs: list[Path] = []
        with reading(path) as self.file:
            try:
                sections = tomllib.loads(read_text(self.file))
            except tomllib.TOMLDecodeError as error:
                raise DataError(
                    f"It is not valid TOML: {error}. Text needs quotes, and a path with "
                    "backslashes needs single ones."
                ) from None
            for name in sections:
                one_of(name, _SECTIONS, "The file", "section")
            self._parse({"output": f"{self.file.stem}_results"} | sections)

    def model(self) -> Model:
        """Read and prepare the files, and bind the model to them."""
        rows, graph = self._read_rows(), self._read_graph()
        for name, options in self._steps:
            if key := _STEP_FILES.get(name):
                options = options | ({key: _read_table(options[key])} if key in options else {})
            if name == "merge_areas":
                rows, graph = _STEPS[name](rows, graph, **options)
            else:
                rows = _STEPS[name](rows, **options)
        if names := self.report.get("names"):
            require_columns(rows, [names], "names=")
        spatial: Section = {"graph": graph}
        terms = [
            kind(**options, **(spatial if _is_spatial(kind) else {}))
            for kind, options in self._terms
        ]
        return Model(data=rows, terms=terms, **self._model)

    def _parse(self, sections: Section) -> None:
        self.output = self.file.parent / Path(take(sections, "output", "The file")).expanduser()
        data, graph, model, fit, report = (
            table(sections.get(name, {}), f"[{name}]")
            for name in ("data", "graph", "model", "fit", "report")
        )
        self._parse_data(data)
        self._graph, self._shapes = None, None
        if graph:
            if "shapes" in graph:
                self._shapes = self._path(take(graph, "shapes", "[graph]"))
            graph["path"] = self._path(take(graph, "file", "[graph]"))
            self._graph = checked(graph, Graph.read, "[graph]")
        self._steps = [self._step(s) for s in tables(sections.get("prepare", []), "[[prepare]]")]
        self._terms = [self._term(t) for t in tables(model.pop("terms", []), "[[model.terms]]")]
        if "regimes" in model:
            where = "[model.regimes]"
            model["regimes"] = Regimes(**checked(table(model["regimes"], where), Regimes, where))
        model["priors"] = prior(table(model.get("priors", {}), "[model.priors]"), "model.priors")
        checked(model, Model, "[model]", ["data"])
        if "suppressed" in model:
            model["suppressed"] = tuple(model["suppressed"])
        self._model = model
        self.fit = checked(fit, Model.fit, "[fit]", ["self", "executor"])
        given = (Model.fit.__kwdefaults__ or {}) | self.fit
        settings = Settings(**{f.name: given[f.name] for f in dataclasses.fields(Settings)})
        check_settings(given["method"], given["seed"], settings, given["cores"])
        self.report = checked(report, write_report, "[report]", ["fit", "path"])

    def _parse_data(self, data: Section) -> None:
        """`read_table`'s options go with every format."""
        self._data_file = self._path(take(data, "file", "[data]"))
        self._format = one_of(data.pop("format", "table"), _READERS, "[data]", "format")
        general = list(inspect.signature(io.read_table).parameters)[1:]
        own = list(inspect.signature(io.read_cumulative).parameters)[1:]
        own *= self._format == "cumulative"
        for key in data:
            one_of(key, dict.fromkeys(["file", "format", *own, *general]), "[data]")
        self._reading = {key: data[key] for key in data if key in general}
        self._totals = {key: data[key] for key in data if key in own}
        checked(self._reading, io.read_table, "[data]", ["path"])
        if own:
            checked(self._totals, io.read_cumulative, "[data]", ["source"])

    def _step(self, options: Section) -> tuple[str, Section]:
        name = one_of(take(options, "step", "[[prepare]]"), _STEPS, "[[prepare]]", "step")
        where, key = f"The step {name}", _STEP_FILES.get(name, "")
        if name == "merge_areas" and self._graph is None:
            raise ModelError(f"{where} needs a [graph] section.")
        files = {key: self._table_file(options.pop(key), key)} if key in options else {}
        return name, checked(options, _STEPS[name], where, ["table", "graph", *files]) | files

    def _table_file(self, given: Any, key: str) -> Section:
        """A path, or a path with `read_table`'s options."""
        options = dict(given) if isinstance(given, dict) else {"file": given}
        path = self._path(take(options, "file", key))
        return checked(options, io.read_table, key, ["path"]) | {"path": path}

    def _term(self, options: Section) -> tuple[type[Term], Section]:
        where = "[[model.terms]]"
        kind = TERMS[one_of(take(options, "kind", where), TERMS, where, "kind")]
        where = f"The term {kind.kind}"
        if _is_spatial(kind) and self._graph is None:
            raise ModelError(f"{where} needs a [graph] section.")
        checked(options, kind, where, ["graph"])
        takes_prior = {field.name for field in dataclasses.fields(kind) if _is_prior(field.name)}
        return kind, options | {
            key: prior(options[key], f"{kind.kind}.{key}") for key in takes_prior & set(options)
        }

    def _path(self, name: str) -> Path:
        self.inputs.append(self.file.parent / Path(name).expanduser())
        return self.inputs[-1]

    def _read_rows(self) -> pd.DataFrame:
        if self._format == "cumulative":
            return io.read_cumulative(
                io.read_table(self._data_file, **self._reading), **self._totals
            )
        return _READERS[self._format](self._data_file, **self._reading)

    def _read_graph(self) -> Graph | None:
        if self._graph is None:
            return None
        graph = Graph.read(**self._graph)
        if self._shapes is None:
            return graph
        return graph.with_shapes(Graph.read(self._shapes, self._graph.get("id")).shapes)


def _read_table(options: Section) -> pd.DataFrame:
    return io.read_table(**options)


def _is_spatial(kind: type[Term]) -> bool:
    return any(field.name == "graph" for field in dataclasses.fields(kind))


def _is_prior(name: str) -> bool:
    return name.endswith(("sd", "rho", "phi"))
