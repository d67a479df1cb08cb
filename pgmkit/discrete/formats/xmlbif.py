"""XMLBIF 0.3."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape

from pgmkit.discrete.bayesian import BayesianNetwork
from pgmkit.discrete.errors import FormatError
from pgmkit.discrete.formats.declarations import Declarations
from pgmkit.discrete.formats.scanner import spelled, words_with_lines
from pgmkit.errors import DataError


@dataclass
class _Element:
    tag: str
    line: int
    kind: str = "nature"
    pieces: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, *tags: str) -> list["_Element"]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> "_Element":
        if len(found := self.all(tag)) != 1:
            raise FormatError(f"Expected one <{tag}> in {self.tag}, not {len(found)}.", self.line)
        return found[0]


def _document(content: bytes) -> _Element:
    """The tree of elements. Expat is used directly because ElementTree forgets lines."""
    parser, path = expat.ParserCreate(), [_Element("the file", 1)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        kind = {key.upper(): value for key, value in attributes.items()}.get("TYPE", "nature")
        element = _Element(tag.upper(), parser.CurrentLineNumber, kind.lower())
        path[-1].children.append(element)
        path.append(element)

    def refuse_entity(*_: object) -> None:
        raise FormatError("XML entities may not be declared.", parser.CurrentLineNumber)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: path.pop()
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except FormatError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: a bad encoding
        reason = str(error).partition(": line")[0]
        raise FormatError(f"The XML is malformed: {reason}.", parser.ErrorLineNumber) from None
    return path[0]


def parse(content: bytes) -> BayesianNetwork:
    network, declared = _document(content).one("BIF").one("NETWORK"), Declarations()
    for variable in network.all("VARIABLE"):
        if variable.kind in ("decision", "utility"):
            raise FormatError(
                f"Only chance variables are read, not {variable.kind}.", variable.line
            )
        states = [outcome.text for outcome in variable.all("OUTCOME", "VALUE")]
        declared.add_variable(variable.one("NAME").text, states, variable.line)
    for definition in network.all("DEFINITION", "PROBABILITY"):
        names = [element.text for element in (*definition.all("GIVEN"), definition.one("FOR"))]
        table = definition.one("TABLE")
        words, lines = words_with_lines("".join(table.pieces), table.line)
        declared.add_listed(names, words, lines, definition.line)
    return declared.network()


def _element(tag: str, label: object) -> str:
    text = str(label)
    if text != text.strip() or re.search(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", text):
        raise DataError(f"XMLBIF cannot hold the name {text!r}. Write a Hugin .net file instead.")
    return f"  <{tag}>{escape(text)}</{tag}>"


def render(network: BayesianNetwork) -> str:
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    lines.append("<NAME>unknown</NAME>")
    for name, states in network.states.items():
        lines += ['<VARIABLE TYPE="nature">', _element("NAME", name)]
        lines += [*(_element("OUTCOME", state) for state in states), "</VARIABLE>"]
    for factor in network.factors:
        lines += ["<DEFINITION>", _element("FOR", factor.variables[-1])]
        lines += [_element("GIVEN", parent) for parent in factor.variables[:-1]]
        lines += ["  <TABLE>", *spelled(factor.values), "  </TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])
