"""The `pgmkit` command. Each module of this package is one subcommand.

A module's docstring is its help; it defines `configure(parser)` and `run(arguments) -> int`,
and imports what is slow inside `run`.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from pgmkit.errors import PgmkitError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pgmkit", description="Graphical models on Stan.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(found.name, help=summary, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    words = list(sys.argv[1:] if argv is None else argv)
    # Only a command's own parser can take its names after its options.
    chosen = commands.choices.get(words[0]) if words else None
    arguments = chosen.parse_intermixed_args(words[1:]) if chosen else parser.parse_args(words)
    try:
        return arguments.run(arguments)
    except PgmkitError as error:
        print(f"pgmkit: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("pgmkit: interrupted", file=sys.stderr)
        return 130
