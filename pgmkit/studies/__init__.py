"""Whole analyses that run from the command line, as `python -m pgmkit.studies.<name>`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from pgmkit.errors import PgmkitError


def run_study(
    name: str,
    description: str,
    run: Callable[[argparse.Namespace], bool],
    configure: Callable[[argparse.ArgumentParser], None] | None = None,
) -> None:
    """Exit with 0 if `run` reports success, 1 if it does not, and 2 on an error."""
    parser = argparse.ArgumentParser(f"python -m pgmkit.studies.{name}", description=description)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("results", name))
    if configure:
        configure(parser)
    try:
        sys.exit(int(not run(parser.parse_args())))
    except PgmkitError as error:
        parser.exit(2, f"pgmkit: {error}\n")
