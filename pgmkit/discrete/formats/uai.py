"""The UAI competitions' formats. Variables are named "0", "1", ... and states are 0, 1, ..."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from pgmkit.discrete.bayesian import BayesianNetwork
from pgmkit.discrete.errors import FormatError
from pgmkit.discrete.factor import Factor
from pgmkit.discrete.formats.declarations import Declarations
from pgmkit.discrete.formats.scanner import numbers, spelled, words_with_lines
from pgmkit.discrete.markov import MarkovNetwork
from pgmkit.discrete.names import Labels, State, state_labels
from pgmkit.discrete.network import Network
from pgmkit.errors import LimitError

_MOST_STATES = 2_000_000  # in all: a few digits can declare any number of them


class _Words:
    def __init__(self, text: str) -> None:
        self._words, self._lines = words_with_lines(re.sub(r"#[^\n]*", "", text))
        self._next = 0

    def __len__(self) -> int:
        return len(self._words) - self._next

    @property
    def line(self) -> int:
        """The line of the word last taken."""
        return int(self._lines[self._next - 1]) if self._next else 1

    def take(self, count: int, what: str) -> tuple[list[str], np.ndarray]:
        start, self._next = self._next, min(self._next + count, len(self._words))
        if self._next - start < count:
            raise FormatError(f"Expected {what}, but found the end of the file.", self.line)
        return self._words[start : self._next], self._lines[start : self._next]

    def integer(self, what: str) -> int:
        word = self.take(1, what)[0][0]
        if not re.fullmatch(r"[0-9]{1,12}", word):
            raise FormatError(f"Expected {what}, but found {word[:40]!r}.", self.line)
        return int(word)

    def choice(self, options: Sequence[Any], what: str) -> Any:
        if (position := self.integer(what)) >= len(options):
            problem = f"{position} is not {what}: they run from 0 to {len(options) - 1}."
            raise FormatError(problem, self.line)
        return options[position]

    def finish(self) -> None:
        if len(self):
            word = self.take(1, "")[0][0]
            raise FormatError(f"Expected the end of the file, but found {word[:40]!r}.", self.line)


def parse(text: str) -> Network:
    words, declared = _Words(text), Declarations()
    kind = words.take(1, "MARKOV or BAYES")[0][0].upper()
    if kind not in ("MARKOV", "BAYES"):
        raise FormatError(f"Expected MARKOV or BAYES, but found {kind[:40]!r}.", words.line)
    sizes, total = {}, 0
    for variable in range(words.integer("the number of variables")):
        size = sizes[str(variable)] = words.integer("a number of states")
        if (total := total + size) > _MOST_STATES:
            raise LimitError(f"line {words.line}: The limit is {_MOST_STATES:,} states in all.")
        declared.add_variable(str(variable), range(size), words.line)
    if not sizes:
        raise FormatError("The file declares no variables.", words.line)
    scopes = []
    for _ in range(words.integer("the number of factors")):
        count = words.integer("the number of a factor's variables")
        if kind == "BAYES" and not count:
            raise FormatError("The table names no variable.", words.line)
        scopes.append(
            declared.scope([str(words.integer("a variable")) for _ in range(count)], words.line)
        )
    factors = []
    for states in scopes:
        size = prod(map(len, states.values()))
        if (found := words.integer("the size of a table")) != size:
            raise FormatError(f"This table needs {size:,} numbers, not {found:,}.", words.line)
        line = words.line
        listed, lines = words.take(size, f"{size:,} numbers")
        values = numbers(listed, lines)
        if kind == "BAYES":
            width = sizes[list(states)[-1]]
            declared.add_table(states, values.reshape(-1, width), lines[::width], line)
        else:
            factors.append(Factor(states, values))
    words.finish()
    if kind == "BAYES":
        return declared.network()
    held = set().union(*scopes)
    factors += [
        Factor({v: range(size)}, np.ones(size)) for v, size in sizes.items() if v not in held
    ]
    return MarkovNetwork(factors, order=list(sizes))


def parse_evidence(text: str, network: Network) -> dict[str, State]:
    words = _Words(text)
    # Files from before 2014 start with the number of cases, which makes their length even.
    if len(words) % 2 == 0 and words.integer("a count") != 1:
        problem = "Expected one case: a count, then that many pairs of variable and state."
        raise FormatError(problem, words.line)
    evidence = {}
    for _ in range(words.integer("the number of observed variables")):
        name = words.choice(network.variables, "a variable")
        if name in evidence:
            raise FormatError(f"Variable {name} is observed twice.", words.line)
        evidence[name] = words.choice(network.states[name], f"a state of variable {name}")
    words.finish()
    return evidence


def render(network: Network) -> str:
    number = {name: position for position, name in enumerate(network.variables)}
    lines = ["BAYES" if isinstance(network, BayesianNetwork) else "MARKOV", str(len(number))]
    lines += [" ".join(str(len(s)) for s in network.states.values()), str(len(network.factors))]
    for factor in network.factors:
        scope = [number[name] for name in factor.variables]
        lines.append(" ".join(map(str, [len(scope), *scope])))
    for factor in network.factors:
        lines += ["", str(factor.values.size), *spelled(factor.values)]
    return "\n".join(lines) + "\n"


def render_evidence(network: Network, evidence: Mapping[str, State]) -> str:
    variables = Labels(network.variables, "a variable of the network").positions(evidence)
    words = [len(evidence)]
    for variable, state in zip(variables, evidence.values(), strict=True):
        name = network.variables[variable]
        words += [variable, state_labels(name, network.states[name]).position(state)]
    return " ".join(map(str, words)) + "\n"
