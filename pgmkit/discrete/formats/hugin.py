"""Hugin's NET language, for discrete chance nodes."""

import re

from pgmkit.discrete.bayesian import BayesianNetwork
from pgmkit.discrete.errors import FormatError
from pgmkit.discrete.formats.declarations import Declarations
from pgmkit.discrete.formats.scanner import Scanner, spelled, words_with_lines

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENTS = rf"{_STRING}?|%[^\n]*"
_NAME = r"[\w.-]++"
_TRUE_NAME = "pgmkit_name"  # holds a name that is not a NET identifier

Attributes = dict[str, tuple[str, int]]


def parse(text: str) -> BayesianNetwork:
    scanner, declared = Scanner(text, _COMMENTS), Declarations()
    names, potentials = {}, []
    while not scanner.finished:
        line = scanner.line
        if scanner.accept(r"net\b"):
            _attributes(scanner)
        elif scanner.accept(r"(?:discrete\s++)?node\b"):
            node = scanner.expect(_NAME, "a node's name")[0]
            attributes = _attributes(scanner)
            if node in names:
                raise FormatError(f"The node {node} is declared twice.", line)
            names[node] = "".join(_strings(attributes, _TRUE_NAME)) or node
            declared.add_variable(names[node], _strings(attributes, "states"), line)
        elif scanner.accept(r"potential\b"):
            head = rf"\(\s*+({_NAME})\s*+(?:\|([\w.\s-]*+))?\)"
            child, parents = scanner.expect(head, "(child | parents)").groups("")
            potentials.append(([*parents.split(), child], _attributes(scanner), line))
        else:
            raise scanner.unexpected("net, potential or a discrete chance node")
    for nodes, attributes, line in potentials:
        if "data" not in attributes:
            raise FormatError(f"The potential of {nodes[-1]} has no data. Save its table.", line)
        data, start = attributes["data"]
        words, lines = words_with_lines(data.replace("(", " ").replace(")", " "), start)
        declared.add_listed([names.get(node, node) for node in nodes], words, lines, line)
    return declared.network()


def _attributes(scanner: Scanner) -> Attributes:
    scanner.expect(r"\{", "'{'")
    attributes: Attributes = {}
    while not scanner.accept(r"\}"):
        name = scanner.expect(rf"({_NAME})\s*+=", "name = value; or '}'")[1].lower()
        line = scanner.line
        if name in attributes and name in ("data", "states"):
            raise FormatError(f"{name} is given twice.", line)
        value = scanner.expect(rf'((?:{_STRING}|[^";{{}}]++)*+);', "a value that ends in ';'")[1]
        attributes[name] = value, line
    return attributes


def _strings(attributes: Attributes, name: str) -> list[str]:
    value, line = attributes.get(name, ("", 1))
    if "=" in re.sub(_STRING, "", value):
        raise FormatError(f"The value of {name} must end in ';'.", line)
    words = re.findall(rf'{_STRING}|[^\s(),"]+', value)  # pyAgrum leaves the quotes out
    return [_unescaped(word[1:-1]) if word.startswith('"') else word for word in words]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: {"n": "\n", "r": "\r"}.get(found[1], found[1]), text)


def _quoted(label: object) -> str:
    escapes = {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"}
    return '"' + str(label).translate(str.maketrans(escapes)) + '"'  # type: ignore[arg-type]


def _identifiers(names: tuple[str, ...]) -> dict[str, str]:
    taken, nodes = set(names), {}
    for name in names:
        node = re.sub(r"\W|^(?=\d|$)", "_", name, flags=re.ASCII)
        while node != name and node in taken:
            node += "_"
        taken.add(node)
        nodes[name] = node
    return nodes


def render(network: BayesianNetwork) -> str:
    nodes = _identifiers(network.variables)
    lines = ["net", "{", "}"]
    for name, states in network.states.items():
        lines += [f"node {nodes[name]}", "{", f"  label = {_quoted(name)};"]
        if nodes[name] != name:
            lines.append(f"  {_TRUE_NAME} = {_quoted(name)};")
        lines += [f"  states = ({' '.join(map(_quoted, states))});", "}"]
    for factor in network.factors:
        *parents, child = (nodes[name] for name in factor.variables)
        rows = [f"({row})" for row in spelled(factor.values)]
        for size in reversed(factor.values.shape[:-1]):
            rows = [
                "(" + "\n    ".join(rows[i : i + size]) + ")" for i in range(0, len(rows), size)
            ]
        given = f" | {' '.join(parents)}" if parents else ""
        lines += [f"potential ({child}{given})", "{", f"  data = {rows[0]};", "}"]
    return "\n".join(lines) + "\n"
