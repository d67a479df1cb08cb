"""A fit's files in one folder: the saved fit, tables, figures and the report."""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pgmkit import plots
from pgmkit.errors import ConvergenceWarning, StorageError
from pgmkit.io import write_csv
from pgmkit.io.files import FilePath
from pgmkit.paths import refuse_to_replace, replacing
from pgmkit.plots.results import Results
from pgmkit.report import write_report
from pgmkit.rows.formula import require_columns

if TYPE_CHECKING:
    from pgmkit.fit import Fit
    from pgmkit.model import Model

SAVED, REPORT = "fit.nc", "report.html"
OPTIONS = "report_options"  # the attribute from which `pgmkit report` draws the same page
FILES = (
    *(SAVED, REPORT, "diagnostics.txt", "summary.csv", "risk.csv", "risk_by_area.csv"),
    *("regimes.csv", "modes.csv", "risk_map.png", "regime_timeline.png", "regime_heatmap.png"),
)


def fit_into(
    model: "Model",
    folder: FilePath,
    settings: Mapping[str, Any] | None = None,
    *,
    inputs: Iterable[Path] = (),
    **report: Any,
) -> "Fit":
    """Fit with `settings`, write the outputs and print the verdict, converged or not.

    The folder is tried first, so that no long fit is lost to it, and none of `inputs` replaced.
    """
    folder = Path(folder).expanduser()
    if names := report.get("names"):
        require_columns(model.data, [names], "names=")
    _check_folder(folder, inputs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = model.fit(**settings or {})
    write_outputs(fit, folder, **report)
    print(fit.diagnostics, file=sys.stdout if fit.diagnostics.ok else sys.stderr)
    print(f"The report is {folder / REPORT}, beside the saved fit and its tables.")
    return fit


def write_outputs(fit: "Fit", folder: FilePath, **report: Any) -> list[Path]:
    """Write what the model has of `FILES`. `report` takes `write_report`'s options."""
    folder, results = Path(folder).expanduser(), Results(fit)
    earlier = [folder / name for name in FILES[1:] if (folder / SAVED).is_file()]
    fit.idata.attrs[OPTIONS] = json.dumps(report)
    written = [fit.save(folder / SAVED)]
    # No table of an earlier fit may stay beside this one.
    for path in earlier:
        path.unlink(missing_ok=True)
    written.append(folder / "diagnostics.txt")
    with replacing(written[-1]) as scratch:
        scratch.write_text(f"{fit.diagnostics}\n", "utf-8")
    for name, table in _tables(results, results.threshold(report.get("threshold"))):
        written.append(write_table(fit, table, folder / name))
    with plt.ioff():
        for name, figure in _figures(results, report.get("names")):
            written.append(write_figure(figure, folder / name))
    return [*written, write_report(fit, folder / REPORT, **report)]


def write_table(fit: "Fit", table: pd.DataFrame, path: Path) -> Path:
    """Every row says so if the data are simulated, or the draws cannot be trusted."""
    labels = ["SIMULATED DATA."] * bool(fit.model.data.attrs.get("simulated"))
    labels += [fit.diagnostics.verdict] * (not fit.diagnostics.ok)
    write_csv(table.assign(caution=" ".join(labels)) if labels else table, path)
    return path


def write_figure(figure: Figure, path: Path) -> Path:
    try:
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=150)
    finally:
        plt.close(figure)
    return path


def _tables(results: Results, threshold: float) -> Iterator[tuple[str, pd.DataFrame]]:
    def risk(**by: Any) -> pd.DataFrame:
        table = results.whole("risk", **by)
        if len(results.spec.outcomes) > 1:  # one threshold would not suit them all
            return table
        chance = results.whole("exceedance", threshold=threshold, **by)["probability"]
        return table.assign(**{f"probability_above_{threshold:g}": chance.to_numpy()})

    yield "summary.csv", results.whole("summary")
    yield "risk.csv", risk()
    if results.has_areas:
        yield "risk_by_area.csv", _with_has_data(results, risk(by=(results.areas.name,)))
    if results.model.chains:
        probs = results.whole("state_probs", kind="smoothed")
        table = probs.rename(columns="smoothed_probability_{}".format)
        yield "regimes.csv", table.assign(best_path=results.whole("viterbi")["state"].to_numpy())
    if results.fit.diagnostics.multimodal:
        yield "modes.csv", results.fit.diagnostics.modes.rename_axis("parameter")


def _with_has_data(results: Results, by_area: pd.DataFrame) -> pd.DataFrame:
    """Its rows are each area's outcomes in turn."""
    lacks = [Results(results.fit, outcome).lacks_data for outcome in results.spec.outcomes]
    return by_area.assign(has_data=~np.column_stack(lacks).ravel())


def _figures(results: Results, names: str | None) -> Iterator[tuple[str, Figure]]:
    fit, chains = results.fit, results.model.chains
    if results.graph():
        yield "risk_map.png", plots.risk_map(fit)
    if chains:
        yield "regime_timeline.png", plots.regime_timeline(fit)
    if chains and chains.layout.shape[0] > 1:
        yield "regime_heatmap.png", plots.regime_heatmap(fit, names=names)


def _check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    refuse_to_replace(inputs, [folder / name for name in FILES])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StorageError(f"Cannot write in {folder}: {error.strerror}.") from error
