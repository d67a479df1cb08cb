"""A benchmark model as the plain arrays that the peers read."""

import numpy as np

import pgmkit as pk


def peer_arrays(model: pk.Model) -> dict[str, np.ndarray]:
    """`y` and `log_expected` are (area, period), and `X` is (area, period, slope)."""
    spec, panel = model.spec, model.bound.panel
    area = next((name for name in ("id", "fips") if name in panel.axes), None)
    period = next((name for name in ("period", "biweek") if name in panel.axes), None)
    table = model.data
    cells = tuple(
        panel.axes[name].labels.get_indexer(table[name]) if name else np.zeros(len(table), int)
        for name in (area, period)
    )

    def gridded(columns: str | list[str]) -> np.ndarray:
        values = table[columns].to_numpy(float)
        grid = np.full((*(each.max() + 1 for each in cells), *values.shape[1:]), np.nan)
        grid[cells] = values
        return grid

    arrays = {"y": gridded(spec.outcomes[0]), "X": gridded(list(panel.coefficients))}
    if spec.exposure:
        arrays["log_expected"] = np.log(gridded(spec.exposure))
    if spec.terms:
        bym2 = spec.terms[0]
        first, second = bym2.graph.edges.T
        arrays |= {"first": first, "second": second, "scale": bym2.graph.scaling_factors[0]}
        arrays["prior_sd"] = np.array(bym2.sd.sd)
    return arrays
