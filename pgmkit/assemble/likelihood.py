"""The Stan code that sums the parts into a linear predictor and scores the data."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from pgmkit.assemble.observations import Observations
from pgmkit.program.fragments import Fragment, indented, lines, membership
from pgmkit.program.standardise import stan_width
from pgmkit.regimes import Chains
from pgmkit.rows.design import Context

NOISE = "row_z"


@dataclass
class Sum:
    """Stan expressions to add up for each row."""

    vectors: list[str] = field(default_factory=list)
    scalars: list[str] = field(default_factory=list)

    def expression(self, *data: str, size: str = "n_rows") -> str:
        scalar = " + ".join(self.scalars)
        if self.vectors and scalar:  # one pass over the rows, where `+` would take two
            return "\n    + ".join([f"fma({' + '.join(self.vectors)}, 1.0, {scalar})", *data])
        repeated = [f"rep_vector({scalar}, {size})"] * bool(scalar)
        return "\n    + ".join([*self.vectors, *repeated, *data]) or f"zeros_vector({size})"


def likelihood(
    context: Context,
    has_exposure: bool,
    shared: Sum,
    switching: Sum,
    noise_sds: list[str],
    observations: Observations,
    chains: Chains | None,
    kinds: np.ndarray | None,
) -> Fragment:
    """`shared` holds in every state, and `switching` in the state `k`.

    With `kinds`, Stan's rows are only the distinct ones, and that says which each row is.
    """
    code = Fragment("Likelihood")
    offset = []
    if has_exposure:
        offset = [code.add_data("log_exposure", context.design.offset, "n_rows")]
    if shared.vectors or not chains:
        code.write(f"vector[n_rows] eta = {shared.expression(*offset)};")
        total = Sum(["eta", *switching.vectors], switching.scalars).expression()
    else:
        total = Sum(switching.vectors, shared.scalars + switching.scalars).expression(*offset)
    per_state = [f"vector[n_rows] mu = {total};"]
    if noise_sds:
        per_state += _noise(code, context, noise_sds)
    if chains is None:
        code.late_body += [*per_state, *observations.write_total()]
        code.late_body += ["log_density += -0.5 * dot_self(row_eps);"] * bool(noise_sds)
    else:
        score = "fma(-0.5, square(row_eps), row_lp)" if noise_sds else "row_lp"
        per_state += [*observations.write_rows(), f"vector[n_rows] score = {score};"]
        is_density = observations.family.link == "identity"
        code.late_body += _sum_out_states(code, context, chains, per_state, kinds, is_density)
    return code


def _noise(code: Fragment, context: Context, sds: list[str]) -> list[str]:
    """Each row has one z, which every state turns into its own noise."""
    code.add_data("row_precision", context.precision, "n_rows", note="rough, from the data alone")
    code.add_data("row_location", context.location, "n_rows")
    code.add_latent(NOISE, {"n_rows": len(context.design)}, "each row's standardised noise")
    sd = sds[0] if len(sds) == 1 else f"sqrt({' + '.join(f'square({sd})' for sd in sds)})"
    code.write(
        f"vector[n_rows] row_sd = {sd};\n"
        + stan_width("row", "vector[n_rows]", "row_sd", "row_precision")
        + "vector[n_rows] row_pull = row_precision .* row_sd .* square(row_width);\n"
        + f"vector[n_rows] row_own = row_width .* {NOISE};",
        late=True,
    )
    return [
        "vector[n_rows] row_eps = row_own + row_pull .* (row_location - mu);",
        "mu = mu + row_sd .* row_eps;",
    ]


def _sum_out_states(
    code: Fragment,
    context: Context,
    chains: Chains,
    per_state: list[str],
    kinds: np.ndarray | None,
    is_density: bool,
) -> list[str]:
    code.functions.append("emission")
    cells = chains.stan_cells(context.design)
    members = membership(cells, chains.n_cells)
    size, of_cells, total = "n_cells", "", "sum(ceiling)"
    if kinds is not None:
        members, pattern = _patterns(members @ membership(kinds, kinds.max() + 1).T)
        size, of_cells = "n_patterns", f"[{code.add_index('cell_pattern', pattern, 'n_cells')}]"
        repeats = np.bincount(pattern).astype(float)
        code.add_data("pattern_repeats", repeats, size, note="cells with the same counts")
        total = "dot_product(pattern_repeats, ceiling)"
    code.add_data("rows_are_cells", _is_identity(members))
    summed = code.add_sparse("cell_rows", members, f"{size}, n_rows", "score", "each cell's rows")
    loop = [*per_state, "if (rows_are_cells) {", "  log_emission[:, k] = score;", "} else {"]
    loop += [*indented([f"log_emission[:, k] = {summed};"]), "}"]
    shift = f"""
    vector[{size}] ceiling = row_ceiling(log_emission);
    matrix[n_cells, n_states] emission
        = exp(log_emission - ceiling * ones_row_vector(n_states)){of_cells};
    log_density += {total};"""
    if is_density:
        shift = _shift_if_needed(code, int(members.sum(axis=1).max()))
    head = [f"matrix[{size}, n_states] log_emission;", "for (k in 1:n_states) {"]
    return [*head, *indented(loop), "}", *lines(shift), *lines(chains.stan_forward)]


def _shift_if_needed(code: Fragment, most_rows: int) -> str:
    """One row's density cannot overflow, and is seldom small enough to need the costly ceiling."""
    code.add_data("cells_are_single", most_rows == 1, note="no cell has several rows")
    return """
    matrix[n_cells, n_states] emission = log_emission;
    int is_moderate = cells_are_single;
    if (is_moderate) {
      emission = exp(log_emission);
      vector[n_cells] mass = emission * ones_vector(n_states);
      is_moderate = sum(mass) < 1e20 && sum(inv(mass + 1e-100)) < 1e20;
    }
    if (!is_moderate) {
      vector[n_cells] ceiling = row_ceiling(log_emission);
      emission = exp(log_emission - ceiling * ones_row_vector(n_states));
      log_density += sum(ceiling);
    }"""


def _patterns(counts: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Fewer rows of (cell, kind) counts, and each cell's. Cells of several rows keep their own."""
    n_cells, n_kinds = counts.shape
    sole_kind = counts @ np.arange(1, n_kinds + 1)
    key = np.where(counts.sum(axis=1) <= 1, sole_kind, n_kinds + 1 + np.arange(n_cells))
    _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
    return counts[first], pattern


def _is_identity(matrix: sparse.csr_array) -> bool:
    n_rows, n_columns = matrix.shape
    return n_rows == n_columns and not (matrix != sparse.eye_array(n_rows)).nnz
