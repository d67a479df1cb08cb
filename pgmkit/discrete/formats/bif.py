"""The Bayesian Interchange Format, as bnlearn, pgmpy, pyAgrum and JavaBayes write it."""

import re
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from pgmkit.discrete.bayesian import BayesianNetwork, row_name
from pgmkit.discrete.errors import FormatError
from pgmkit.discrete.formats.declarations import Declarations, at_line
from pgmkit.discrete.formats.scanner import Scanner, numbers, spelled
from pgmkit.discrete.names import Labels, State, state_labels
from pgmkit.errors import DataError

_COMMENTS = r'"[^"\n]*"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)'
_LIST = r'((?:"[^"\n]*+"|[^"(){};])*+)'
_NAME = r'"[^"\n]*+"|[^\s"(){};,|]++'
_PROPERTY = r'property\b(?:"[^"\n]*+"|[^;{}])*+;'
_ROW = rf"(?:\({_LIST}\)|(table|default)\b)([^;(){{}}]*+);"


class _Row(NamedTuple):
    labels: str | None
    keyword: str
    words: list[str]
    line: int


def parse(text: str) -> BayesianNetwork:
    scanner, declared, tables = Scanner(text, _COMMENTS), Declarations(), []
    while not scanner.finished:
        line = scanner.line
        if scanner.accept(r"network\b[^{};]*+\{"):
            while not scanner.accept(r"\}"):
                scanner.expect(_PROPERTY, "a property or '}'")
        elif scanner.accept(r"variable\b"):
            name = scanner.expect(_NAME, "a variable's name")[0].strip('"')
            declared.add_variable(name, _states(scanner), line)
        elif scanner.accept(r"probability\b"):
            names = re.findall(_NAME, scanner.expect(rf"\({_LIST}\)", "(child | parents)")[1])
            if not names:
                raise FormatError("The table names no variable.", line)
            tables.append(
                ([name.strip('"') for name in names[1:] + names[:1]], _rows(scanner), line)
            )
        elif not scanner.accept(";"):
            raise scanner.unexpected("network, variable or probability")
    for names, rows, line in tables:
        states = declared.scope(names, line)
        declared.add_table(states, *_table(states, rows, line), line)
    return declared.network()


def _labels(text: str, count: int) -> list[str]:
    """Labels are set apart by commas, or else by spaces; `count` says which."""
    if '"' in text:
        return [label.strip('"') for label in re.findall(r'"[^"]*"|[^\s,"]+', text)]
    labels = [label.strip() for label in text.split(",")]
    return labels if len(labels) == count and all(labels) else text.replace(",", " ").split()


def _states(scanner: Scanner) -> list[str]:
    scanner.expect(r"\{", "'{'")
    states: list[str] = []
    while not scanner.accept(r"\}"):
        if scanner.accept(_PROPERTY):
            continue
        if states:
            raise scanner.unexpected("a property or '}'")
        line = scanner.line
        count = int(
            scanner.expect(r"type\s+discrete\s*\[\s*(\d{1,9})\s*\]", "type discrete [n]")[1]
        )
        states = _labels(scanner.expect(rf"\{{{_LIST}\}}\s*+;?", "{ states };")[1], count)
        if len(states) != count:
            raise FormatError(f"{count} states are declared, but {len(states)} are listed.", line)
    return states


def _rows(scanner: Scanner) -> list[_Row]:
    scanner.expect(r"\{", "'{'")
    rows = []
    while True:
        line = scanner.line
        if row := scanner.accept(_ROW):
            rows.append(
                _Row(row[1], (row[2] or "").lower(), row[3].replace(",", " ").split(), line)
            )
        elif not scanner.accept(_PROPERTY):
            scanner.expect(r"\}", "a row of probabilities that ends in ';', or '}'")
            return rows


def _table(
    states: dict[str, Sequence[State]], rows: list[_Row], line: int
) -> tuple[np.ndarray, np.ndarray]:
    """The table with its rows placed by label, and the line of each row."""
    *parents, child = states
    count, width = prod(len(states[parent]) for parent in parents), len(states[child])
    lookups = [state_labels(parent, states[parent]) for parent in parents]
    for row in rows:
        size = count * width if row.keyword == "table" else width
        if len(row.words) != size:
            problem = f"{child} needs {size:,} probabilities here, not {len(row.words):,}."
            raise FormatError(problem, row.line)
    lines = np.repeat([row.line for row in rows], [len(row.words) for row in rows])
    listed = numbers([word for row in rows for word in row.words], lines)
    values, row_lines = np.zeros((count, width)), np.zeros(count, dtype=int)
    default, end = None, 0
    for row in rows:
        part = listed[end : (end := end + len(row.words))]
        if row.keyword == "default":
            if default is not None:
                raise FormatError(f"{child} has a second default row.", row.line)
            default = part, row.line
            continue
        if row.labels is None:  # in a whole `table`, the child changes slowest
            where: int | slice = slice(None)
            part, earlier = part.reshape(width, count).T, row_lines.max()
        else:
            where = _position(row.labels, lookups, row.line)
            earlier = row_lines[where]
        if earlier:
            raise FormatError(f"This repeats the row of {child} on line {earlier}.", row.line)
        values[where], row_lines[where] = part, row.line
    if (absent := row_lines == 0).any():
        if default is None:
            raise FormatError(
                f"There is no row for {row_name(states, int(absent.argmax()))}.", line
            )
        values[absent], row_lines[absent] = default
    return values, row_lines


def _position(text: str, lookups: list[Labels], line: int) -> int:
    labels = _labels(text, len(lookups))
    if len(labels) != len(lookups):
        problem = f"The row needs {len(lookups)} parents' states, not {len(labels)}."
        raise FormatError(problem, line)
    position = 0
    with at_line(line):
        for lookup, label in zip(lookups, labels, strict=True):
            position = position * len(lookup.labels) + lookup.position(label)
    return position


def _quoted(label: object) -> str:
    text = str(label)
    if re.search(r'["\n\r]', text):
        raise DataError(f"BIF cannot hold the name {text!r}. Write a Hugin .net file instead.")
    return text if re.fullmatch(r'(?!.*/[/*])[^\s"(){};,|]+', text) else f'"{text}"'


def render(network: BayesianNetwork) -> str:
    states = {name: [_quoted(s) for s in labels] for name, labels in network.states.items()}
    lines = ["network unknown {", "}"]
    for name, labels in states.items():
        kind = f"  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};"
        lines += [f"variable {_quoted(name)} {{", kind, "}"]
    for factor in network.factors:
        *parents, child = factor.variables
        given = f" | {', '.join(map(_quoted, parents))}" if parents else ""
        lines.append(f"probability ( {_quoted(child)}{given} ) {{")
        combinations = product(*(states[parent] for parent in parents))
        for labels_, row in zip(combinations, spelled(factor.values, ", "), strict=True):
            lines.append(f"  ({', '.join(labels_)}) {row};" if parents else f"  table {row};")
        lines.append("}")
    return "\n".join(lines) + "\n"
