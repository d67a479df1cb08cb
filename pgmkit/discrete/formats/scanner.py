"""Reading text piece by piece while knowing the line."""

import re
from collections.abc import Sequence

import numpy as np

from pgmkit.discrete.errors import FormatError

_SPACE = re.compile(r"\s*")


class Scanner:
    """A cursor over `text`. Matches of `comments` are skipped, unless they start with a quote."""

    def __init__(self, text: str, comments: str) -> None:
        self._text = re.sub(comments, _blank, text)
        self._position, self.line = 0, 1
        self._move(0)

    @property
    def finished(self) -> bool:
        return self._position == len(self._text)

    def accept(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern, re.IGNORECASE).match(self._text, self._position)
        if found:
            self._move(found.end())
        return found

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        if found := self.accept(pattern):
            return found
        raise self.unexpected(what)

    def unexpected(self, what: str) -> FormatError:
        ahead = self._text[self._position : self._position + 40].partition("\n")[0]
        found = repr(ahead) if ahead else "the end of the file"
        return FormatError(f"Expected {what}, but found {found}.", self.line)

    def _move(self, position: int) -> None:
        space = _SPACE.match(self._text, position)
        assert space is not None
        self.line += self._text.count("\n", self._position, space.end())
        self._position = space.end()


def _blank(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith('"') else " " + "\n" * found[0].count("\n")


def numbers(words: Sequence[str], lines: Sequence[int] | np.ndarray) -> np.ndarray:
    """Finite, non-negative numbers. `lines` gives the line of each word."""
    try:
        values = np.array(words, dtype=float)
    except ValueError:
        values = np.array([_number_or_nan(word) for word in words])
    bad = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
    if bad.size:
        problem = f"{words[bad[0]][:40]!r} is not a finite number of zero or more."
        raise FormatError(problem, int(lines[bad[0]]))
    return values


def _number_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def words_with_lines(text: str, first_line: int = 1) -> tuple[list[str], np.ndarray]:
    rows = [row.split() for row in text.split("\n")]
    lines = np.repeat(np.arange(len(rows)) + first_line, [len(row) for row in rows])
    return [word for row in rows for word in row], lines


def spelled(values: np.ndarray, separator: str = " ") -> list[str]:
    """Each row of a table, with enough digits to read back the same doubles."""
    rows = values.reshape(-1, values.shape[-1] if values.ndim else 1)
    return [separator.join(map(repr, row)) for row in rows.tolist()]
