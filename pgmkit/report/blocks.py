"""What a section of the page is made of: paragraphs, tables and pictures."""

import base64
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from pgmkit.plots.results import texts
from pgmkit.plots.style import number

MOST_ROWS = 400
_LARGE_PNG = re.compile(rb'"data:image/png;base64,([^"]{40000,})"')
_HEADINGS = {"lower": "2.5%", "upper": "97.5%", "r_hat": "R-hat", "mcse_mean": "MC error"}
_HEADINGS |= {"ess_bulk": "bulk ESS", "ess_tail": "tail ESS"}
_FORMATS = {"r_hat": "{:.3f}", "ess_bulk": "{:,.0f}", "ess_tail": "{:,.0f}", "mcse_mean": "{:.2g}"}


@dataclass(frozen=True)
class Text:
    words: str
    kind = "text"


@dataclass(frozen=True)
class Table:
    """`n_keys` columns name each row. `flags` holds a warning for each row, or nothing."""

    headings: list[str]
    rows: list[list[str]]
    n_keys: int
    flags: list[str]
    caption: str
    kind = "table"

    @classmethod
    def of(cls, table: pd.DataFrame, caption: str = "", flags: pd.Series | None = None) -> "Table":
        if len(table) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(table):,} rows."
        table, index = table.head(MOST_ROWS), table.index[:MOST_ROWS]
        keys = [texts(index.get_level_values(level)) for level in range(index.nlevels)]
        cells = [[_cell(value, name) for value in column] for name, column in table.items()]
        headings = [str(name or "") for name in index.names]
        headings += [_HEADINGS.get(name, str(name)) for name in table]
        marks = [""] * len(table) if flags is None else flags.iloc[:MOST_ROWS].tolist()
        rows = [list(row) for row in zip(*keys, *cells, strict=True)]
        return cls(headings, rows, len(keys), marks, caption.strip())


@dataclass(frozen=True)
class Picture:
    """An SVG, as an image's address. The browser sets its text, so every alphabet shows."""

    source: str
    title: str
    width: int
    caption: str
    kind = "picture"

    @classmethod
    def of(
        cls, plot: Callable[..., Figure], *given: Any, caption: str = "", **more: Any
    ) -> "Picture":
        settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "pgmkit", "svg.image_inline": True}
        with plt.ioff(), mpl.rc_context(settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = plot(*given, **more)
            try:
                figure.savefig(svg := BytesIO(), format="svg", dpi=150, metadata={"Date": None})
            finally:
                plt.close(figure)
        lighter = _LARGE_PNG.sub(_as_webp, svg.getvalue())
        source = "data:image/svg+xml;base64," + base64.b64encode(lighter).decode()
        title = figure.get_suptitle().replace(r"\$", "$")
        return cls(source, title, round(figure.get_figwidth() * 104), caption)


Block = Text | Table | Picture


def _as_webp(png: re.Match[bytes]) -> bytes:
    """Maps of thousands of areas, and traces, take several times the space as PNG."""
    image = Image.open(BytesIO(base64.b64decode(png[1])))
    image.save(webp := BytesIO(), "webp", quality=85, method=2)
    return b'"data:image/webp;base64,%b"' % base64.b64encode(webp.getvalue())


def _cell(value: Any, column: Any) -> str:
    if isinstance(value, float):
        if pd.isna(value):
            return ""
        return _FORMATS[column].format(value) if column in _FORMATS else _figures(value)
    return str(value)


def _figures(value: float) -> str:
    if 0.01 <= abs(value) < 1_000:
        return f"{value:.{3 if abs(value) < 10 else 2}f}"
    return f"{value:.2g}" if abs(value) < 1 else number(value)
