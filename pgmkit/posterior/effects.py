"""Each term's effect, by its own levels."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from pgmkit.assemble import BoundModel
from pgmkit.errors import ModelError, listing
from pgmkit.posterior.batches import Posterior, draw_count
from pgmkit.posterior.tables import check_choice, describe, index_of
from pgmkit.rows.axes import shape_of
from pgmkit.terms import BoundTerm
from pgmkit.terms.convolution import Convolution
from pgmkit.variables import Draws

_PART_DRAWS = 1_000  # each costs a sparse solve


def effect(
    model: BoundModel,
    tree: xr.DataTree,
    name: str,
    part: str | None,
    probability: float,
    draws: int | None,
) -> pd.DataFrame:
    terms = {term.name: term for term in model.terms}
    if name not in terms:
        known = listing(map(repr, terms)) or "none"
        raise ModelError(f"There is no term {name!r}. The terms are: {known}.")
    term = terms[name]
    if not term.axes:
        raise ModelError(f"{name!r} has a value for each row, which risk() includes.")
    n_draws = draw_count(draws, math.prod(shape_of(term.axes)))
    posterior = Posterior(model, tree, min(n_draws, draws or _PART_DRAWS) if part else n_draws)
    if part is None or (part == "spatial" and term.term.is_row_noise):
        values = term.effect(posterior.draws)
    else:
        check_choice("part", part, ["spatial", "unstructured"])
        values = _drawn_parts(term, posterior.draws, posterior.rng("parts"))[part]
    return describe(values.reshape(len(values), -1), index_of(term.axes), probability)


def _drawn_parts(term: BoundTerm, draws: Draws, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The parts' conditional means alone would leave out the doubt about how the sum splits.

    So a pair of parts is drawn from the prior, and moved by the split of what their sum lacks.
    """
    if not isinstance(term, Convolution):
        raise ModelError(f"Only bym, and bym2 without per=, have two parts; {term.name!r} has not.")
    total, (spatial_sd, own_sd) = term.effect(draws), term.sds(draws)
    spatial = spatial_sd[:, None] * term.field.draw(len(total), rng).T
    lacking = total - spatial - own_sd[:, None] * rng.standard_normal(total.shape)
    spatial += term.parts({**draws, term.name: lacking})["spatial"]
    return {"spatial": spatial, "unstructured": total - spatial}
