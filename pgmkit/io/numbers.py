"""Numbers as people write them, and codes that only look like numbers."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np

_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?|[-+]?[Ii]nf"
    )
    for mark, other in [(".", ","), (",", ".")]
}
_PLAIN = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}
_DECORATION = re.compile(r"[$\u20ac\u00a3]\s*|\s*[%$\u20ac\u00a3]$")
_ACCOUNTING = re.compile(r"\((.+)\)|(.+)-")
_BARE_CELLS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]+(?:e[-+]?[0-9]+)?)?)?\0)*+")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_SECTION = re.compile(r"(\d+)\.([1-9]\d?)")


def parse_number(text: str, mark: str) -> int | float | None:
    """The cell's value with this decimal mark, or None if it is no number."""
    if text.isascii() and text.isdecimal() and len(text) < 19:
        return int(text)
    if mark == "." and "." in text and text.removeprefix("-").replace(".", "", 1).isdecimal():
        return float(text)
    bare = _DECORATION.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
    if negative := _ACCOUNTING.fullmatch(bare):
        bare = f"-{negative[1] or negative[2]}"
    if not _NUMBER[mark].fullmatch(bare):
        return None
    plain = bare.translate(_PLAIN[mark])
    if text.endswith("%"):
        return float(plain) / 100 if "e" in plain.lower() or "f" in plain else float(f"{plain}e-2")
    return int(plain) if plain.lstrip("+-").isdecimal() and len(plain) < 19 else float(plain)


def parse_bare(texts: list[str]) -> tuple[np.ndarray, str] | None:
    """Undecorated numbers that have one reading, all at once, and their decimal mark if any."""
    joined = "\0".join(texts)
    marks = [mark for mark in ".," if mark in joined]
    if len(marks) > 1 or not _BARE_CELLS.fullmatch(f"{joined}\0"):
        return None
    if marks and all(_GROUPED.fullmatch(text) for text in texts if marks[0] in text):
        return None
    values = np.array([text or "nan" for text in joined.replace(",", ".").split("\0")], float)
    return values if marks or "" in texts else values.astype(np.int64), "".join(marks)


def are_section_codes(texts: Collection[str]) -> bool:
    """Whether the cells count 1.1, 1.2, ... 1.10, so that as numbers two would become one."""
    if not all(map(_SECTION.fullmatch, texts)):
        return False
    known = set(texts)
    parts = [text.split(".") for text in known]
    counted = all(f"{whole}.{int(part) - 1}" in known for whole, part in parts if int(part) > 10)
    return counted and any(part == "10" and f"{whole}.1" in known for whole, part in parts)
