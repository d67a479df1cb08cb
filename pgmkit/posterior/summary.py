"""A table of the posterior."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError, listing
from pgmkit.posterior.diagnostics import Diagnostics
from pgmkit.posterior.tree import by_chain


def interval_ends(probability: float) -> list[float]:
    if not 0 < probability < 1:
        raise ModelError(f"An interval's probability lies between 0 and 1, not {probability!r}.")
    return [(1 - probability) / 2, (1 + probability) / 2]


def summarise(
    model: BoundModel,
    tree: xr.DataTree,
    diagnostics: Diagnostics,
    names: str | Sequence[str] | None,
    probability: float,
) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    known = {variable.name: variable for variable in model.variables}
    if names is None:
        names = [name for name, variable in known.items() if not variable.is_effect]
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names if name not in known]:
        raise ModelError(
            f"There is no variable {listing(unknown)}. There are {listing(known, 30)}."
        )
    draws = by_chain(model, tree)
    entries = np.concatenate([draws[n].reshape(*draws[n].shape[:2], -1) for n in names], axis=2)
    flat = entries.reshape(-1, entries.shape[2])
    lower, upper = np.quantile(flat, interval_ends(probability), axis=0)
    labels = pd.Index([label for n in names for label in known[n].entry_labels()], name="parameter")
    columns = {"mean": flat.mean(axis=0), "sd": flat.std(axis=0, ddof=1)}
    table = pd.DataFrame(columns | {"lower": lower, "upper": upper}, labels)
    if diagnostics.method != "nuts":
        return table.assign(approximate=diagnostics.method)
    table["mcse_mean"] = array_stats.mcse(entries, chain_axis=0, draw_axis=1, method="mean")
    return table.join(diagnostics.table[["ess_bulk", "ess_tail", "r_hat"]])
