"""Run an analysis file: from your files to a saved fit, CSV tables and a report.

The exit status is 0 if the fit converged, 1 if it did not (everything is still written, and
marked), and 2 for an error.
"""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("analysis", type=Path, help="a TOML file")
    parser.add_argument(
        "--output", type=Path, help="the folder for results, in place of the file's"
    )
    parser.add_argument("--check", action="store_true", help="show the model, and do not fit it")


def run(arguments: argparse.Namespace) -> int:
    from pgmkit.analysis import Analysis
    from pgmkit.report.outputs import fit_into

    analysis = Analysis(arguments.analysis)
    model = analysis.model()
    graphs = [axis.graph for axis in model.bound.panel.axes.values() if axis.graph]
    print(*model.data.attrs.get("notes", []), *graphs, model, sep="\n", flush=True)
    if arguments.check:
        return 0
    folder = arguments.output or analysis.output
    fit = fit_into(model, folder, analysis.fit, inputs=analysis.inputs, **analysis.report)
    return int(not fit.diagnostics.ok)
