"""The ICAR part of BYM and BYM2, sampled relative to its rough posterior given both sds.

Without that, strong data would tie the whole field to the sds. Both forms need `<prefix>_diluted`,
the data's precision with the unstructured part integrated out, and declare `<prefix>_spatial`.
"""

import numpy as np

from pgmkit.program.standardise import stan_eps, stan_width
from pgmkit.terms import fields
from pgmkit.terms.base import BoundTerm
from pgmkit.terms.sketch import Guess
from pgmkit.terms.structures import Intrinsic, diagonalised


def write_small_field(
    term: BoundTerm, field: Intrinsic, sd: str, guess: Guess, residual: str | None
) -> None:
    """In a dense basis that makes both the prior and the data's typical precision diagonal."""
    p, n, code, kind = term.prefix, term.size, term.code, f"vector[{term.prefix}_rank]"
    basis = diagonalised(field.root, guess.diluted)[0]
    code.add_data(f"{p}_basis", basis, n, f"{p}_rank", note="a root of the ICAR's covariance")
    code.add_data(f"{p}_squares", np.square(basis).T, f"{p}_rank", n)
    code.add_latent(f"{p}_z", {f"{p}_rank": basis.shape[1]}, "standardised spatial field")
    located = residual or code.add_data(f"{p}_residual", term.information * guess.residual, n)
    pull = f"{p}_sds .* (({located} .* square({p}_own_width))' * {p}_basis)'"
    code.write(
        f"{kind} {p}_sds = rep_vector({sd}, {p}_rank);\n"
        + stan_width(p, kind, f"{p}_sds", f"({p}_squares * {p}_diluted)")
        + f"{kind} {p}_pull = {pull};\n"
        + stan_eps(p, kind, f"{p}_pull")
        + f"vector[{n}] {p}_spatial = {p}_basis * ({p}_sds .* {p}_eps);",
        late=bool(residual),
    )


def write_large_field(term: BoundTerm, field: Intrinsic, sd: str, guess: Guess) -> None:
    """Sparse, around the multiple of a sketch that fits best, improved by one Jacobi step."""
    p, n, code = term.prefix, term.size, term.code
    shape, scale = guess.sketch(field.graph), field.node_scale
    resistance = field.precision @ shape
    code.add_data(f"{p}_sketch", shape / scale, n, note="a guess at the field")
    code.add_data(f"{p}_sketch_squares", np.square(shape), n)
    code.add_data(f"{p}_sketch_products", shape * guess.residual, n, note="with the residuals")
    code.add_data(f"{p}_sketch_energy", max(shape @ resistance, 1e-100))
    columns = np.c_[guess.residual, -shape] * scale[:, None]
    code.add_data(f"{p}_misfit", columns, n, "2", note="the residuals, and minus the sketch")
    code.add_data(f"{p}_resistance", resistance * scale, n, note="the prior's, to the sketch")
    code.write(f"""
        real {p}_multiple = {sd} * dot_product({p}_diluted, {p}_sketch_products)
            / ({p}_sketch_energy
               + square({sd}) * dot_product({p}_diluted, {p}_sketch_squares));
        vector[{n}] {p}_multiples = rep_vector({p}_multiple, {n});
        vector[{n}] {p}_force = {p}_diluted .* (rep_vector({sd}, {n}) .* {p}_misfit[:, 1]
            + rep_vector(square({sd}) * {p}_multiple, {n}) .* {p}_misfit[:, 2])
            - {p}_multiples .* {p}_resistance;""")
    centre = f"{p}_multiples .* {p}_sketch + square({p}_width) .* {p}_force"
    structured = fields.write_icar(term, field, sd, f"{p}_diluted", centre)
    code.write(f"vector[{n}] {p}_spatial = {structured};")
