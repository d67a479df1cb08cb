"""Fit the county model to a simulation, and BYM2 to North Carolina's infant deaths.

It needs no data from outside. The first run compiles two Stan programs.
"""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=Path("results", "demo"))
    parser.add_argument("--seed", type=int, default=1, help="of the sampler")


def run(arguments: argparse.Namespace) -> int:
    from pgmkit.studies import demo

    parts = {"simulated_california": demo.simulation, "north_carolina": demo.north_carolina}
    fits = [part(arguments.output / name, arguments.seed) for name, part in parts.items()]
    return int(not all(fit.diagnostics.ok for fit in fits))
