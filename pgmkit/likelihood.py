"""The Stan code that sums the parts into a linear predictor and scores the data."""

from dataclasses import dataclass, field

import numpy as np

from pgmkit.design import Context
from pgmkit.program import Fragment, indented, lines, membership
from pgmkit.regimes import Chains
from pgmkit.standardise import stan_width

NOISE = "row_z"


@dataclass
class Sum:
    """Stan expressions to add up for each row."""

    vectors: list[str] = field(default_factory=list)
    scalars: list[str] = field(default_factory=list)

    def expression(self, *data: str) -> str:
        repeated = [f"rep_vector({' + '.join(self.scalars)}, n_rows)"] * bool(self.scalars)
        return "\n    + ".join([*self.vectors, *repeated, *data]) or "zeros_vector(n_rows)"


def likelihood(
    context: Context,
    has_exposure: bool,
    shared: Sum,
    switching: Sum,
    noise_sds: list[str],
    score_rows: list[str],
    chains: Chains | None,
) -> Fragment:
    """`shared` holds in every state, and `switching` in the state `k`."""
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
    score = "row_lp"
    if noise_sds:
        per_state += _noise(code, context, noise_sds)
        score = "row_lp - 0.5 * square(row_eps)"
    per_state += score_rows
    if chains is None:
        code.late_body += [*per_state, f"log_density += sum({score});"]
    else:
        code.late_body += _sum_out_states(code, context, chains, per_state, score)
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
    code: Fragment, context: Context, chains: Chains, per_state: list[str], score: str
) -> list[str]:
    code.functions.append("emission")
    cells = chains.stan_cells(context.design)
    code.add_data("rows_are_cells", np.array_equal(cells, np.arange(chains.n_cells)))
    members = membership(cells, chains.n_cells)
    summed = code.add_sparse("cell_rows", members, "n_cells, n_rows", "score", "each cell's rows")
    loop = [*per_state, f"vector[n_rows] score = {score};", "if (rows_are_cells) {"]
    loop += ["  log_emission[:, k] = score;", "} else {"]
    loop += [*indented([f"log_emission[:, k] = {summed};"]), "}"]
    shift = """
    vector[n_cells] ceiling = row_ceiling(log_emission);
    matrix[n_cells, n_states] emission = exp(log_emission - ceiling * ones_row_vector(n_states));
    log_density += sum(ceiling);"""
    head = ["matrix[n_cells, n_states] log_emission;", "for (k in 1:n_states) {"]
    return [*head, *indented(loop), "}", *lines(shift), *lines(chains.stan_forward)]
