"""Stan code that several terms share."""

import numpy as np

from pgmkit.design import Context
from pgmkit.graph import Graph
from pgmkit.program import membership
from pgmkit.standardise import posterior_width, stan_standard_normal
from pgmkit.terms.base import BoundTerm, GaussianLevels, refuse_over
from pgmkit.terms.structures import Intrinsic

MAX_DENSE_AREAS = 4_000
MAX_DENSE_PERIODS = 3_000
_QUANTILES = (np.arange(12) + 0.5) / 12
# A lattice's Laplacian shrinks a field about as much as this share of its mean degree would.
SMOOTHING = 0.75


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


def write_unstructured(
    term: BoundTerm, context: Context, sd: str, absorbs: bool, plus: str | None = None
) -> None:
    """Finish the effect as independent normal levels, `plus` a structured part if there is one."""
    p, own, code = term.prefix, f"{term.prefix}_own", term.code
    kind, information = f"vector[{term.size}]", f"{own}_information"
    code.add_data(information, term.information, term.size, note="the data's rough precision")
    sizes = {term.size: len(term.information)}
    code.add_latent(f"{own}_z", sizes, "standardised unstructured part")
    text = f"{kind} {own}_sds = rep_vector({sd}, {term.size});\n"
    residual = f"{own}_residual" if absorbs else None
    if absorbs:
        weights = membership(term.level, len(term.information)) * context.precision
        location = np.atleast_1d(weights @ context.location)  # SciPy drops a lone level's axis
        located = code.add_data(f"{own}_location", location, term.size)
        note = "the rows' rough precisions"
        predicted = code.add_sparse(f"{own}_weights", weights, f"{term.size}, n_rows", "eta", note)
        same = np.array_equal(term.level, np.arange(len(term.information)))
        text += f"""{kind} {residual};
if ({code.add_data(f"{p}_are_rows", same, note="one row for each level, in order")}) {{
  {residual} = {located} - {information} .* {f"(eta + {plus})" if plus else "eta"};
}} else {{
  {residual} = {located}{f" - {information} .* {plus}" if plus else ""}
      - {predicted};
}}
"""
    text += stan_standard_normal(own, kind, f"{own}_sds", information, residual)
    text += f"{p} = {f'{plus} + ' if plus else ''}{own}_sds .* {own}_eps;\n"
    if absorbs:
        text += f"if ({p}_are_rows) {{\n  eta = eta + {p};\n}} else {{\n"
        text += f"  eta = eta + {term.stan_effect};\n}}"
        term.stan_effect = None
    code.write(text, late=absorbs)


def declare_borders(term: BoundTerm, graph: Graph) -> str:
    """Declare the edges, the field `<prefix>_z` and its information. Returns its roughness."""
    p, code = term.prefix, term.code
    code.functions.append("field_scale")
    # Gradients add up faster when consecutive borders do not share an area.
    edges = graph.edges[np.argsort(np.arange(graph.n_edges) % 16, kind="stable")]
    code.add_index(f"{p}_from", edges[:, 0], f"{p}_n_borders", "the two sides of each border")
    code.add_index(f"{p}_to", edges[:, 1], f"{p}_n_borders")
    quantiles = np.quantile(term.information, _QUANTILES)
    code.add_data(f"{p}_information", quantiles, f"{p}_n_quantiles", note="of the data's precision")
    code.add_latent(f"{p}_z", {term.size: graph.n_nodes}, "standardised spatial field")
    return f"dot_self({p}_z[{p}_from] - {p}_z[{p}_to])"


def write_icar(term: BoundTerm, field: Intrinsic, sd: str, unstructured_sd: str = "0.0") -> str:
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
    code.add_data(f"{p}_smoothing", max(SMOOTHING * graph.degree.mean(), 1.0))
    members, note = membership(graph.component, len(sizes)), "each component's areas"
    totals = code.add_sparse(f"{p}_members", members, f"{count}, {n}", f"{p}_z", note)
    code.write(f"""\
real {p}_step = field_scale({p}_smoothing, {sd} * {p}_mean_scale, {unstructured_sd},
    {p}_information);
vector[{count}] {p}_totals;
vector[{n}] {p}_field;
if ({count} == 1) {{
  {p}_totals = rep_vector(sum({p}_z), 1);
  {p}_field = {p}_z - rep_vector(dot_product({p}_share, {p}_totals), {n});
}} else {{
  {p}_totals = {totals};
  {p}_field = {p}_z - ({p}_share .* {p}_totals)[{p}_component];
}}
log_density += {n} * log({p}_step) - 0.5 * square({p}_step)
    * ({roughness} + dot_self({p}_totals ./ {p}_root_size));""")
    return f"rep_vector({sd} * {p}_step, {n}) .* {p}_scale .* {p}_field"
