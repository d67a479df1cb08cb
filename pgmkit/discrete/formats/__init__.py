"""Network files. The name's ending gives the format, and `.gz` after it means gzip."""

import gzip
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from pgmkit.discrete.bayesian import BayesianNetwork
from pgmkit.discrete.errors import FormatError
from pgmkit.discrete.formats import bif, hugin, uai, xmlbif
from pgmkit.discrete.names import State, repeated
from pgmkit.discrete.network import Network
from pgmkit.errors import DataError, LimitError, listing
from pgmkit.paths import replacing

MAX_BYTES = 200_000_000
_FORMATS = {
    ".bif": bif,
    ".xmlbif": xmlbif,
    ".bifxml": xmlbif,
    ".xml": xmlbif,
    ".net": hugin,
    ".uai": uai,
}

File = str | os.PathLike[str]


def read(path: File) -> Any:
    """The `BayesianNetwork` or `MarkovNetwork` in a BIF, XMLBIF, Hugin NET or UAI file."""
    module = _format(Path(path))
    with _content(Path(path)) as content:
        return module.parse(content if module is xmlbif else content.decode("utf-8-sig"))


def read_evidence(path: File, network: Network) -> dict[str, State]:
    """A UAI evidence file, whose numbers are positions, in the names of `network`."""
    with _content(Path(path)) as content:
        return uai.parse_evidence(content.decode("utf-8-sig"), network)


def write(network: Network, path: File) -> None:
    """Save a network. A Markov network needs UAI, which keeps positions but no names."""
    module = _format(Path(path))
    if module is not uai:
        if not isinstance(network, BayesianNetwork):
            raise DataError(f"{path}: only a .uai file can hold a Markov network.")
        for name, states in network.states.items():
            if twice := repeated(map(str, states)):
                raise DataError(f"Two states of {name} would both be written as {twice[0]}.")
    _save(module.render(network), Path(path))


def write_evidence(evidence: Mapping[str, State], path: File, network: Network) -> None:
    """Save {variable: state} as a UAI evidence file for `network`."""
    _save(uai.render_evidence(network, evidence), Path(path))


def _zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _format(path: Path) -> ModuleType:
    ending = Path(path.stem if _zipped(path) else path.name).suffix.lower()
    if ending not in _FORMATS:
        raise DataError(f"{path}: the name must end in {listing(_FORMATS)}, with or without .gz.")
    return _FORMATS[ending]


@contextmanager
def _content(path: Path) -> Iterator[bytes]:
    """The file's bytes. Faults found while they are parsed get the file's name."""
    try:
        with gzip.open(path) if _zipped(path) else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Could not read {path}: {reason}.") from error
    if len(content) > MAX_BYTES:
        raise LimitError(f"{path} holds over {MAX_BYTES // 10**6} MB of text, which is the limit.")
    try:
        yield content
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FormatError("This is not UTF-8 text. Save it as UTF-8.", line, str(path)) from None
    except FormatError as error:
        raise FormatError(error.problem, error.line, str(path)) from None
    except LimitError as error:
        raise LimitError(f"{path}, {error}") from None


def _save(text: str, path: Path) -> None:
    content = text.encode()
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(content, 6, mtime=0) if _zipped(path) else content)
