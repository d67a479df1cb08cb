"""Reading a network's draws by the names of their states."""

from typing import TYPE_CHECKING

import pandas as pd

from pgmkit.discrete.names import as_list

if TYPE_CHECKING:
    import xarray as xr


def to_frame(draws: "xr.DataTree") -> pd.DataFrame:
    """A categorical column for each variable, and a row for each chain and draw."""
    posterior = draws["posterior"].to_dataset()
    columns = {
        name: pd.Categorical.from_codes(codes.values.ravel(), as_list(codes.attrs["states"]))
        for name, codes in posterior.variables.items()  # a DataArray for each is far slower
        if name not in posterior.dims
    }
    index = pd.MultiIndex.from_product([posterior.indexes["chain"], posterior.indexes["draw"]])
    return pd.DataFrame(columns, index)


def frequencies(draws: "xr.DataTree") -> dict[str, pd.Series]:
    """Estimated marginals, in the form that `net.marginals` gives."""
    return {
        str(name): column.value_counts(normalize=True, sort=False)
        .set_axis(column.cat.categories.rename(name))
        .rename("probability")
        for name, column in to_frame(draws).items()
    }
