"""An ICAR plus independent effects: what BYM and BYM2 have in common."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from pgmkit.rows.design import Context
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm, GaussianLevels
from pgmkit.terms.sketch import Guess
from pgmkit.terms.spatial_part import write_large_field, write_small_field
from pgmkit.terms.structures import Intrinsic
from pgmkit.variables import Draws, Values

MAX_SMALL_MAP = 200  # areas; beyond that, dense products cost more than they save
_MAX_CONDITIONED_AREAS = 5_000  # it takes a dense eigendecomposition


class Convolution(BoundTerm):
    field: Intrinsic

    def sds(self, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        """Of the spatial part and of the unstructured part."""
        raise NotImplementedError

    def write(self, context: Context, spatial_sd: str, own_sd: str, absorbs: bool) -> None:
        p = self.prefix
        self.declare_effect()
        if context.has_regimes and not self.term.slope:
            self._write_sum(spatial_sd, own_sd)
            return
        diluted = fields.declare_unstructured(self, own_sd)
        self.code.write(f"vector[{self.size}] {p}_diluted = {diluted};")
        residual = fields.declare_residual(self, context) if absorbs else None
        guess = Guess.of(self, self.field, context)
        if len(self.information) <= MAX_SMALL_MAP:
            write_small_field(self, self.field, spatial_sd, guess, residual)
        else:
            write_large_field(self, self.field, spatial_sd, guess)
        fields.write_unstructured(self, residual, plus=f"{p}_spatial")

    def _write_sum(self, spatial_sd: str, own_sd: str) -> None:
        """An area's level has several modes under regimes, so its parts have no one centre.

        Their sum is sampled instead: it is diagonal in the ICAR's eigenbasis.
        """
        p = self.prefix
        fields.refuse_large_map(self)
        self.has_gaussian_levels = True
        variances, basis = self.field.spectrum
        self._typical_information = np.full(len(variances), np.median(self.information))
        self.code.add_data(
            f"{p}_variances", variances, f"{p}_rank", note="the ICAR's, by component"
        )
        spatial = f"rep_vector(square({spatial_sd}), {p}_rank) .* {p}_variances"
        sds = f"sqrt(square({own_sd})\n    + {spatial})"
        effect = fields.write_in_basis(self, basis, self._typical_information, sds)
        self.code.write(f"{p} = {effect};")

    def draw_effect(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        spatial_sd, own_sd = self.sds(values)
        field = self.field.draw(1, rng)[:, 0]
        return spatial_sd * field + own_sd * rng.standard_normal(len(field))

    def gaussian_levels(self, values: Values) -> GaussianLevels:
        (spatial_sd, own_sd), (variances, basis) = self.sds(values), self.field.spectrum
        sds = np.sqrt(own_sd**2 + spatial_sd**2 * variances)
        return fields.levels_in_basis(f"{self.prefix}_z", basis, self._typical_information, sds)

    def conditionals(self, draws: Draws) -> tuple[np.ndarray, np.ndarray] | None:
        if len(self.axes[0]) > _MAX_CONDITIONED_AREAS:
            return None
        totals, (spatial_sd, own_sd) = self.effect(draws), self.sds(draws)
        variances, basis = self.field.spectrum
        precisions = 1 / (own_sd[:, None] ** 2 + np.outer(spatial_sd**2, variances))
        diagonal = precisions @ np.square(basis).T
        return totals - (totals @ basis * precisions) @ basis.T / diagonal, diagonal**-0.5

    def parts(self, draws: Draws) -> dict[str, np.ndarray]:
        totals, identity = self.effect(draws), sparse.eye_array(len(self.axes[0]), format="csc")
        smoothed = [
            spsolve(spatial**2 * identity + own**2 * self.field.precision, spatial**2 * total)
            for total, spatial, own in zip(totals, *self.sds(draws), strict=True)
        ]
        spatial_part = self.field.centred(np.array(smoothed).T).T
        return {"spatial": spatial_part, "unstructured": totals - spatial_part}
