"""Draw the report of a saved fit. It needs no CmdStan.

The exit status is 0 if that fit converged, 1 if it did not, and 2 for an error.
"""

import argparse
import json
from pathlib import Path

from pgmkit.errors import StorageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", type=Path, help="a file written by `pgmkit fit` or fit.save()")
    parser.add_argument(
        "--output", type=Path, help="by default report.html for fit.nc, x.html for x.nc"
    )
    parser.add_argument("--title")
    parser.add_argument("--threshold", type=float, help="the risk whose exceedance is mapped")
    parser.add_argument("--names", metavar="COLUMN", help="the column of the areas' names")


def run(arguments: argparse.Namespace) -> int:
    from pgmkit.report.outputs import OPTIONS, REPORT, SAVED
    from pgmkit.storage import load

    saved, fit = arguments.fit, load(arguments.fit)
    beside = saved.with_name(REPORT) if saved.name == SAVED else saved.with_suffix(".html")
    page = arguments.output or beside
    if page.exists() and page.samefile(saved):
        raise StorageError(f"The page would replace the fit {page}. Choose another --output.")
    options = json.loads(fit.idata.attrs.get(OPTIONS, "{}"))
    for name in ("title", "threshold", "names"):
        if (given := getattr(arguments, name)) is not None:
            options[name] = given
    fit.report(page, **options)
    print(f"{fit.diagnostics.verdict}\nThe report is {page}.")
    return int(not fit.diagnostics.ok)
