"""Ranking fits of the same data by leave-one-out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.assemble.panel import Panel
from pgmkit.batch import check_named, status, warn_unless_converged
from pgmkit.errors import DataError, ModelError
from pgmkit.fit import Fit
from pgmkit.posterior.loo import leave_one_out, standard_error
from pgmkit.rows.formula import require_columns
from pgmkit.specification import ROW


def compare(fits: Mapping[Any, Fit], *, draws: int | None = None) -> pd.DataFrame:
    """The fits from best to worst `elpd`, each with its `difference` from the best.

    `unreliable` counts the rows whose Pareto k is too high, and `converged` is the fit's verdict.
    """
    check_named(fits, Fit, "compare")
    rows = shared_rows({name: fit.model.bound.panel for name, fit in fits.items()})
    found = {name: leave_one_out(fit._posterior(draws)) for name, fit in fits.items()}
    names = sorted(found, key=lambda name: -found[name].elpd)
    elpd = {name: found[name].pointwise["elpd"].to_numpy()[rows[name]] for name in names}
    table = pd.DataFrame(
        [
            {
                "elpd": found[name].elpd,
                "se": found[name].se,
                "difference": found[name].elpd - found[names[0]].elpd,
                "difference_se": standard_error(pd.Series(elpd[name] - elpd[names[0]])),
                "p": found[name].p,
                "unreliable": len(found[name].unreliable),
                **status(fits[name]),
            }
            for name in names
        ],
        names,
    )
    warn_unless_converged(table)
    return table.drop(columns="verdict")


def shared_rows(panels: Mapping[Any, Panel]) -> dict[Any, np.ndarray]:
    """Each panel's rows with an outcome, in one order: by ids, and without ids as given."""
    axes = {k: p.axes[k] for p in panels.values() for k in p.spec.keys if k != ROW}
    rows, contents, (first, reference) = {}, {}, next(iter(panels.items()))
    for name, panel in panels.items():
        fault = f"{first!r} and {name!r} were fitted to different data, so they cannot be compared"
        used = np.flatnonzero(panel.informative)
        try:
            require_columns(panel.rows, axes, "matching its rows")
            ids = [axis.locate(panel.rows[key].iloc[used]) for key, axis in axes.items()]
        except DataError as error:
            raise DataError(f"{fault}. {error}") from None
        order = np.lexsort([panel.order[used], *ids])
        rows[name] = used[order]
        contents[name] = np.array([*ids, panel.lower[used], panel.upper[used]])[:, order]
        if len(used) != len(rows[first]):
            raise DataError(f"{fault}: they have {len(rows[first]):,} and {len(used):,} outcomes.")
        if (differs := (contents[name] != contents[first]).any(axis=0)).any():
            where = panel.index().take(rows[name][differs][:1]).tolist()[0]
            raise DataError(f"{fault}: their rows or outcomes differ, first at {where}.")
        if panel.family.is_count != reference.family.is_count:
            raise ModelError(
                f"Of {first!r} and {name!r}, one gives the probability of a count and the other a "
                "density, which are not on one scale. Compare them with pk.backtest's CRPS."
            )
    return rows
