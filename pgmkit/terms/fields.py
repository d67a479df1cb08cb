"""Stan code that several terms share."""

import numpy as np
from scipy import sparse

from pgmkit.design import Context
from pgmkit.graph import Graph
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
    kind = f"vector[{term.size}]"
    code.add_data(f"{own}_information", term.information, term.size, note="rough precision")
    code.add_latent(
        f"{own}_z", {term.size: len(term.information)}, "standardised unstructured part"
    )
    text, residual = f"{kind} {own}_sds = rep_vector({sd}, {term.size});\n", None
    if absorbs:
        shape = (len(term.information), len(term.level))
        weights = sparse.csr_array((context.precision, (term.level, np.arange(shape[1]))), shape)
        located = code.add_data(f"{own}_location", weights @ context.location, term.size)
        note = "the rows' rough precisions"
        predicted = code.add_sparse(f"{own}_weights", weights, f"{term.size}, n_rows", "eta", note)
        residual = f"{own}_residual"
        text += f"{kind} {residual} = {located} - {predicted};\n"
    text += stan_standard_normal(own, kind, f"{own}_sds", f"{own}_information", residual)
    text += f"{kind} {own} = {sd} * {own}_eps;\n{p} = {f'{plus} + ' if plus else ''}{own};\n"
    if absorbs:
        text += f"eta = eta + {term.on_rows(own)};"
        term.stan_effect = plus and term.on_rows(plus)
    code.write(text, late=absorbs)


def declare_borders(term: BoundTerm, graph: Graph) -> str:
    """Declare the edges, the field `<prefix>_z` and its information. Returns its roughness."""
    p, code = term.prefix, term.code
    code.functions.append("field_scale")
    code.add_index(f"{p}_from", graph.edges[:, 0], f"{p}_n_borders", "the two sides of each border")
    code.add_index(f"{p}_to", graph.edges[:, 1], f"{p}_n_borders")
    quantiles = np.quantile(term.information, _QUANTILES)
    code.add_data(f"{p}_information", quantiles, f"{p}_n_quantiles", note="of the data's precision")
    code.add_latent(f"{p}_z", {term.size: graph.n_nodes}, "standardised spatial field")
    return f"dot_self({p}_z[{p}_from] - {p}_z[{p}_to])"


def write_icar(term: BoundTerm, field: Intrinsic, sd: str, unstructured_sd: str = "0.0") -> str:
    """A sparse ICAR. Returns the expression for the field times `sd`.

    Each component's mean is sampled as a spare normal variable and subtracted. That gives the
    constraint exactly and, unlike a sum-to-zero transform, keeps one parameter for each area.
    """
    p, code, graph = term.prefix, term.code, field.graph
    roughness = declare_borders(term, graph)
    sizes = field.component_sizes
    code.add_index(f"{p}_component", graph.component, term.size)
    code.add_data(
        f"{p}_share", (sizes > 1) / sizes, f"{p}_n_components", note="1 / size; islands 0"
    )
    code.add_data(f"{p}_root_size", np.sqrt(sizes), f"{p}_n_components")
    code.add_data(f"{p}_scale", field.node_scale, term.size, note="1 / sqrt(scaling factor)")
    code.add_data(f"{p}_mean_scale", field.node_scale.mean())
    code.add_data(f"{p}_smoothing", max(SMOOTHING * graph.degree.mean(), 1.0))
    members = sparse.csr_array(
        (np.ones(graph.n_nodes), (graph.component, np.arange(graph.n_nodes)))
    )
    shape = f"{p}_n_components, {term.size}"
    totals = code.add_sparse(f"{p}_members", members, shape, f"{p}_z", "each component's areas")
    code.write(
        f"real {p}_step = field_scale({p}_smoothing, {sd} * {p}_mean_scale, {unstructured_sd},\n"
        f"    {p}_information);\n"
        f"vector[{p}_n_components] {p}_totals = {totals};\n"
        f"log_density += {term.size} * log({p}_step) - 0.5 * square({p}_step)\n"
        f"    * ({roughness} + dot_self({p}_totals ./ {p}_root_size));"
    )
    return (
        f"{sd} * {p}_step\n    * ({p}_scale .* ({p}_z - ({p}_share .* {p}_totals)[{p}_component]))"
    )
