"""One HTML page about a fit, which works offline."""

from pathlib import Path
from typing import TYPE_CHECKING

from pgmkit.io.files import FilePath
from pgmkit.paths import replacing

if TYPE_CHECKING:
    from pgmkit.fit import Fit

__all__ = ["write_report"]


def write_report(
    fit: "Fit",
    path: FilePath,
    *,
    title: str | None = None,
    threshold: float | None = None,
    names: str | None = None,
) -> Path:
    """Write the whole page or none of it.

    `threshold` is the risk whose exceedance is mapped: by default 1, or the overall level if the
    risk is not relative. `names` is the column of the areas' names.
    """
    from pgmkit.report.page import render

    page, target = render(fit, title, threshold, names), Path(path).expanduser()
    with replacing(target) as scratch:
        scratch.write_text(page, "utf-8")
    return target
