"""Stan code that several terms share."""

import numpy as np

from pgmkit.graph import Graph
from pgmkit.program.fragments import membership
from pgmkit.program.standardise import posterior_width, stan_eps, stan_standard_normal, stan_width
from pgmkit.rows.design import Context
from pgmkit.terms.base import BoundTerm, GaussianLevels, refuse_over
from pgmkit.terms.structures import Intrinsic

MAX_DENSE_AREAS = 4_000
MAX_DENSE_PERIODS = 3_000
# A map's Laplacian shrinks a field about as much as this share of each area's degree would.
_SMOOTHING = 0.75


def refuse_large_map(term: BoundTerm) -> None:
    refuse_over(MAX_DENSE_AREAS, len(term.axes[0]), f"The term {term.name!r}", "areas")


def refuse_long_series(term: BoundTerm, n_periods: int) -> None:
    what, remedy = f"The term {term.name!r}", "Sum the data into longer periods."
    refuse_over(MAX_DENSE_PERIODS, n_periods, what, "periods", remedy)


def write_in_basis(term: BoundTerm, basis: np.ndarray, information: np.ndarray, sds: str) -> str:
    """Independent normal coefficients with the sds `sds`. Returns the effect that they span."""
    p, code = term.prefix, term.code
    code.add_data(f"{p}_basis", basis, f"{p}_length", f"{p}_rank", note="a root of the covariance")
    code.add_data(f"{p}_information", information, f"{p}_rank", note="the data's rough precision")
    code.add_latent(f"{p}_z", {f"{p}_rank": basis.shape[1]}, "standardised coefficients")
    kind = f"vector[{p}_rank]"
    code.write(f"{kind} {p}_sds = {sds};")
    code.write(stan_standard_normal(p, kind, f"{p}_sds", f"{p}_information"))
    return f"{p}_basis * ({p}_sds .* {p}_eps)"


def levels_in_basis(
    parameter: str, basis: np.ndarray, information: np.ndarray, sds: np.ndarray
) -> GaussianLevels:
    return GaussianLevels(parameter, basis, sds, sds * posterior_width(sds, information))


def declare_unstructured(term: BoundTerm, sd: str) -> str:
    """Begin independent normal levels. Returns the data's precision as they dilute it."""
    own, code, kind = f"{term.prefix}_own", term.code, f"vector[{term.size}]"
    information = declare_information(term)
    sizes = {term.size: len(term.information)}
    code.add_latent(f"{own}_z", sizes, "standardised unstructured part")
    code.write(f"{kind} {own}_sds = rep_vector({sd}, {term.size});")
    code.write(stan_width(own, kind, f"{own}_sds", information))
    return f"{information} .* square({own}_width)"


def declare_information(term: BoundTerm) -> str:
    name, note = f"{term.prefix}_information", "the data's rough precision"
    return term.code.add_data(name, term.information, term.size, note=note)


def declare_residual(term: BoundTerm, context: Context) -> str:
    """What all other terms leave of each level's rough location, times its information."""
    p, code, information = term.prefix, term.code, declare_information(term)
    weights = membership(term.level, len(term.information)) * context.precision
    own = context.location - (context.design.offset if term.is_on_grid else 0)
    location = np.atleast_1d(weights @ own)  # SciPy drops a lone level's axis
    located = code.add_data(f"{p}_location", location, term.size)
    if term.is_on_grid:
        rest = f"{located} - {information} .* eta_first\n    - weighted_rest"
        code.write(f"vector[{term.size}] {p}_residual = {rest};", late=True)
        return f"{p}_residual"
    note = "the rows' rough precisions"
    predicted = code.add_sparse(f"{p}_weights", weights, f"{term.size}, n_rows", "eta", note)
    same = np.array_equal(term.level, np.arange(len(term.information)))
    code.add_data(f"{p}_are_rows", same, note="one row for each level, in order")
    text = f"""\
vector[{term.size}] {p}_residual;
if ({p}_are_rows) {{
  {p}_residual = {located} - {information} .* eta;
}} else {{
  {p}_residual = {located}
      - {predicted};
}}"""
    code.write(text, late=True)
    return f"{p}_residual"


def write_unstructured(term: BoundTerm, residual: str | None, plus: str | None = None) -> None:
    """Finish the effect as independent normal levels, `plus` a structured part if there is one.

    With a `residual`, the term absorbs: it comes after all others, and adds itself to `eta`.
    """
    p, own = term.prefix, f"{term.prefix}_own"
    if residual and plus:
        residual = f"({residual} - {declare_information(term)} .* {plus})"
    text = stan_eps(own, f"vector[{term.size}]", residual and f"{own}_sds .* {residual}")
    text += f"{p} = {f'{plus} + ' if plus else ''}{own}_sds .* {own}_eps;\n"
    if residual and term.is_on_grid:
        text += f"eta_first = eta_first + {p};"
    elif residual:
        text += f"if ({p}_are_rows) {{\n  eta = eta + {p};\n}} else {{\n"
        text += f"  eta = eta + {term.stan_effect};\n}}"
    term.stan_effect = None if residual else term.stan_effect
    term.code.write(text, late=bool(residual))


def declare_borders(term: BoundTerm, graph: Graph) -> str:
    """Declare the edges and the field's parameter. Returns the roughness of `<prefix>_free`."""
    p, code = term.prefix, term.code
    # Gradients add up faster when consecutive borders do not share an area.
    edges = graph.edges[np.argsort(np.arange(graph.n_edges) % 16, kind="stable")]
    code.add_index(f"{p}_from", edges[:, 0], f"{p}_n_borders", "the two sides of each border")
    code.add_index(f"{p}_to", edges[:, 1], f"{p}_n_borders")
    smoothing = np.where(graph.degree > 0, _SMOOTHING * graph.degree, 1.0)
    code.add_data(f"{p}_smoothing", smoothing, term.size, note="the field's rough precision")
    code.add_latent(f"{p}_z", {term.size: graph.n_nodes}, "standardised spatial field")
    return f"dot_self({p}_free[{p}_from] - {p}_free[{p}_to])"


def write_free(term: BoundTerm, prior: str, sd: str, information: str, centre: str = "") -> None:
    """Declare `<prefix>_free`, a field with the sd 1, sampled in units of its rough posterior."""
    p, n = term.prefix, term.size
    term.code.write(f"""\
vector[{n}] {p}_width = inv_sqrt({prior}
    + rep_vector(square({sd}), {n}) .* {information});
vector[{n}] {p}_free = {p}_width .* {p}_z{centre and f" + {centre}"};
log_density += sum(log({p}_width));""")


def write_icar(
    term: BoundTerm, field: Intrinsic, sd: str, information: str, centre: str = ""
) -> str:
    """A sparse ICAR. Returns the expression for the field times `sd`.

    Each component's mean is sampled as a spare normal variable and subtracted. That gives the
    constraint exactly and, unlike a sum-to-zero transform, keeps one parameter for each area.
    """
    p, n, code, graph = term.prefix, term.size, term.code, field.graph
    roughness = declare_borders(term, graph)
    sizes, count = field.component_sizes, f"{p}_n_components"
    code.add_index(f"{p}_component", graph.component, n)
    code.add_data(f"{p}_share", (sizes > 1) / sizes, count, note="1 / size, or 0 for an island")
    code.add_data(f"{p}_root_size", np.sqrt(sizes), count)
    code.add_data(f"{p}_scale", field.node_scale, n, note="1 / sqrt(scaling factor)")
    code.add_data(f"{p}_mean_scale", field.node_scale.mean())
    members, note = membership(graph.component, len(sizes)), "each component's areas"
    totals = code.add_sparse(f"{p}_members", members, f"{count}, {n}", f"{p}_free", note)
    write_free(term, f"{p}_smoothing", f"{sd} * {p}_mean_scale", information, centre)
    code.write(f"""\
vector[{count}] {p}_totals;
vector[{n}] {p}_field;
if ({count} == 1) {{
  {p}_totals = rep_vector(sum({p}_free), 1);
  {p}_field = {p}_free - rep_vector(dot_product({p}_share, {p}_totals), {n});
}} else {{
  {p}_totals = {totals};
  {p}_field = {p}_free - ({p}_share .* {p}_totals)[{p}_component];
}}
log_density += -0.5 * ({roughness}
    + dot_self({p}_totals ./ {p}_root_size));""")
    return f"rep_vector({sd}, {n}) .* {p}_scale .* {p}_field"
