"""Draw the report of a saved fit. It needs no CmdStan.

The exit status is 0 if that fit converged, 1 if it did not, and 2 for an error.
"""

import argparse
from pathlib import Path

from pgmkit.errors import StorageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", type=Path, help="a file written by `pgmkit fit` or fit.save()")
    parser.add_argument("--output", type=Path, help="the page; by default fit.html for fit.nc")
    parser.add_argument("--title")
    parser.add_argument("--threshold", type=float, help="the risk whose exceedance is mapped")
    parser.add_argument("--names", metavar="COLUMN", help="the column of the areas' names")


def run(arguments: argparse.Namespace) -> int:
    from pgmkit.storage import load

    fit, page = load(arguments.fit), arguments.output or arguments.fit.with_suffix(".html")
    if page.exists() and page.samefile(arguments.fit):
        raise StorageError(f"The page would replace the fit {page}. Choose another --output.")
    fit.report(page, title=arguments.title, threshold=arguments.threshold, names=arguments.names)
    print(f"{fit.diagnostics.verdict}\nThe report is {page}.")
    return int(not fit.diagnostics.ok)
