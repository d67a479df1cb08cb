"""The likelihood of counts whose effects each follow one of two columns, such as area and period.

The means are then an outer product, and the sum of y * eta needs only the table's margins. Stan
keeps three vectors as long as the rows in place of eight, and indexes none of them.
"""

import numpy as np

from pgmkit.assemble.intercepts import Intercepts
from pgmkit.assemble.likelihood import Sum
from pgmkit.assemble.observations import Observations
from pgmkit.assemble.panel import Panel
from pgmkit.assemble.slopes import Slopes
from pgmkit.program.fragments import Fragment
from pgmkit.rows.design import Context
from pgmkit.rows.grid import Grid
from pgmkit.terms import BoundTerm, Term

_MOST_CELLS_A_ROW = 3  # an empty cell costs about a third of a row that is scored on its own
_SIDES = ("first", "second")


def grid_for(panel: Panel, used: np.ndarray, absorber: Term | None) -> Grid | None:
    """The grid of a model that can be written this way. The absorber's column comes first."""
    spec = panel.spec
    if (spec.regimes and spec.regimes.n_states > 1) or len(spec.outcomes) > 1:
        return None
    if not panel.family.has_total or (panel.lower[used] < panel.upper[used]).any():
        return None
    if any(len(term.columns) != 1 or term.slope for term in spec.terms):
        return None
    columns = dict.fromkeys(term.columns[0] for term in (absorber, *spec.terms) if term)
    if len(columns) != len(_SIDES):
        return None
    axes, design = tuple(panel.axes[column] for column in columns), panel.design.take(used)
    grid = Grid(axes, design.at(axes))
    is_full = grid.n_cells <= _MOST_CELLS_A_ROW * len(used)
    return grid if is_full and np.bincount(design.level(axes)).max() == 1 else None


def crossed_likelihood(
    context: Context,
    counts: np.ndarray,
    terms: list[BoundTerm],
    slopes: Slopes,
    intercepts: Intercepts | None,
    observations: Observations,
) -> Fragment:
    """An empty cell has the count 0 and the exposure 0, so it adds nothing."""
    code, grid = Fragment("Likelihood"), context.grid
    assert grid is not None
    *covariates, varying = grid.split(slopes.centred)
    for number, side in enumerate(_SIDES):
        size, own = f"n_{side}", (grid.axes[number],)
        margin = grid.table(counts).sum(axis=1 - number)
        code.add_data(f"y_{side}", margin, size, note=f"the counts' sums by the {side} column")
        total = Sum([t.stan_effect for t in terms if t.axes == own and t.stan_effect])
        if slopes.beta:
            X = code.add_data(f"X_{side}", covariates[number], size, slopes.beta.size)
            total.vectors.append(f"{X} * beta")
        if intercepts and not number:
            total.scalars.append(intercepts.stan_effect)
        code.write(f"vector[{size}] eta_{side} = {total.expression(size=size)};")
    if any(term.stan_effect is None for term in terms):
        _write_weighted(code, grid, context.precision, varying, slopes)
    exposure = grid.cells(np.exp(context.design.offset))
    code.add_data("exposure", exposure, "n_rows", note="0 in an empty cell")
    text = """
        log_density += dot_product(y_first, eta_first) + dot_product(y_second, eta_second);
        vector[n_rows] risk = to_vector(exp(eta_first) * exp(eta_second)');"""
    code.write(text, late=True)
    if slopes.beta:
        by_cell = grid.cells(varying) if varying.any() else varying[:0]
        note = "covariates that vary with both columns, if any do"
        code.add_data("X", by_cell, "X_rows", slopes.beta.size, note=note)
        code.add_data("y_X", counts @ varying, slopes.beta.size)
        text = """
            if (X_rows) {
              log_density += dot_product(y_X, beta);
              risk = risk .* exp(X * beta);
            }"""
        code.write(text, late=True)
    code.late_body += observations.write_given_risks("risk", "exposure")
    return code


def _write_weighted(
    code: Fragment, grid: Grid, precision: np.ndarray, varying: np.ndarray, slopes: Slopes
) -> None:
    """What the absorber needs: the rest of eta, weighted and summed by the first column."""
    note = "the rows' rough precisions"
    weights = code.add_data("weights", grid.table(precision), "n_first", "n_second", note=note)
    total = f"{weights} * eta_second"
    if slopes.beta:
        summed = grid.table(precision[:, None] * varying).sum(axis=1)
        total += f" + {code.add_data('weighted_X', summed, 'n_first', slopes.beta.size)} * beta"
    code.write(f"vector[n_first] weighted_rest = {total};")
