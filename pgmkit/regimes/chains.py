"""Regimes bound to data: the chains' parameters, and the forward pass that sums states out."""

import math
from typing import Any

import numpy as np

from pgmkit import hmm
from pgmkit.errors import ModelError
from pgmkit.priors import Fixed, Normal
from pgmkit.program.fragments import Fragment, lines
from pgmkit.regimes.layout import Layout
from pgmkit.regimes.options import Regimes
from pgmkit.regimes.probabilities import Probabilities, simplex_variable
from pgmkit.rows.axes import Axis, state_axis
from pgmkit.rows.design import Design
from pgmkit.variables import Draws, Quantity, Values, Variable

_FEW_CHUNKS = 50


class Chains:
    """`design` holds every row, observed or not. `covariates` names its transition covariates."""

    def __init__(
        self,
        regimes: Regimes,
        layout: Layout,
        design: Design,
        covariates: list[str],
        priors: dict[str, Any],
    ) -> None:
        self.regimes, self.layout, self.n_states = regimes, layout, regimes.n_states
        self.code = code = Fragment("Regimes")
        n_series, n_steps = layout.shape
        code.add_data("n_states", self.n_states)
        code.add_data("n_series", n_series)
        self.is_chunked = regimes.memory and not layout.series and not covariates
        # Long chunks have more steps left once they have forgotten their start.
        root = math.isqrt(n_steps)
        self.n_chunks = max(min(root, _FEW_CHUNKS), root // 2) if self.is_chunked else 1
        self.chunk_length = -(-n_steps // self.n_chunks)
        self.n_cells = n_series * self.n_chunks * self.chunk_length
        code.add_data("n_cells", self.n_cells, note="series by steps, padded; series fastest")
        moves = (state_axis(self.n_states, "from_state"), state_axis(self.n_states, "to_state"))
        self.transition = self.initial = None
        self.beta: Quantity | None = None
        if regimes.memory:
            self.transition = Probabilities(
                code, "transition", moves, layout.series, regimes.transition, priors
            )
        self.start_name = "initial" if regimes.memory else "weights"
        if regimes.initial != "stationary":
            given = isinstance(regimes.initial, Fixed)
            if given and self.start_name in priors:
                raise ModelError(f"initial= fixes {self.start_name!r}, so it takes no prior.")
            self.initial = Probabilities(
                code,
                self.start_name,
                (state_axis(self.n_states),),
                layout.series,
                "shared" if given else regimes.initial,
                priors | {self.start_name: regimes.initial} if given else priors,
            )
        else:
            self._declare_stationary()
        self.covariates = np.zeros((n_series, n_steps, 0))
        self.covariate_mean = design.transition_covariates.mean(axis=0)
        if covariates:
            self.covariates = self.cell_covariates(design, n_steps)
            self._declare_slopes(design, covariates, moves, priors.get("transition_beta"))
        self.stan_forward = self._forward()

    # ---- Stan

    def stan_cells(self, design: Design) -> np.ndarray:
        """Each row's place among Stan's cells."""
        series, step = self.layout.cells(design)
        if self.is_chunked:
            return step % self.chunk_length * self.n_chunks + step // self.chunk_length
        return step * self.layout.shape[0] + series

    def _declare_stationary(self) -> None:
        assert self.transition is not None
        self.code.functions.append("stationary")
        self.code.add_data("initial_rows", self.transition.n_series)
        self.code.results.append("matrix[initial_rows, n_states] initial;")
        self.code.write("""
            for (s in 1:initial_rows) {
              matrix[n_states, n_states] own = transition[
                  linspaced_int_array(n_states, s, transition_rows - initial_rows + s)];
              initial[s] = stationary(own);
            }""")

    def _declare_slopes(
        self, design: Design, names: list[str], moves: tuple[Axis, Axis], prior: Any
    ) -> None:
        varies = np.ptp(design.transition_covariates, axis=0) > 0
        if not varies.all():
            raise ModelError(f"The transition covariate {names[varies.argmin()]!r} never varies.")
        spread = design.transition_covariates.std(axis=0)
        axes = (Axis.of("transition_coef", names), *moves)
        default = np.array([Normal(0, 1.5 / sd) for sd in spread], object)[:, None, None]
        table = Quantity("transition_beta", "", prior, default, axes=axes).priors
        priors = np.array(table, object).reshape(len(names), self.n_states, self.n_states)
        priors[:, np.eye(self.n_states, dtype=bool)] = Fixed(0)  # staying is the baseline
        self.beta = Quantity("transition_beta", "transition_beta", None, priors, axes=axes)
        unit = np.repeat(1 / spread, self.n_states**2)
        self.beta.declare(self.code, "slopes of the log odds of moving", unit=unit, spread=0.3)
        by_cell = self.covariates.swapaxes(0, 1).reshape(self.n_cells, -1)
        self.code.add_data("W", by_cell, "n_cells", "n_drivers", note="centred covariates")
        self.code.add_index("first_move", np.arange(len(names)) * self.n_states**2, "n_drivers")

    def _forward(self) -> str:
        """Statements that add the log likelihood of the matrix `emission` to `log_density`."""
        code, (n_series, n_steps), name = self.code, self.layout.shape, self.start_name
        if self.is_chunked:
            code.functions += ["emission", "forward", "forward_chunked"]
            code.add_data("n_chunks", self.n_chunks)
            return "log_density += forward_chunked(initial, emission, transition, n_chunks);"
        separate = (self.initial or self.transition).series  # type: ignore[union-attr]
        own = np.arange(n_series) * bool(separate)
        if self.transition is None:
            code.add_index("cell_weights", np.tile(own, n_steps), "n_cells")
            mixed = f"(emission .* {name}[cell_weights]) * ones_vector(n_states)"
            return f"log_density += sum(log({mixed}));"
        code.add_index("series_initial", own, "n_series")
        text = "matrix[n_series, n_states] start = initial[series_initial];\n"
        if self.beta or self.transition.series:
            return text + self._forward_varying(self.transition)
        code.functions.append("forward")
        return text + (
            "matrix[n_series, n_states + 1] ends = forward(start, emission, transition);\n"
            "log_density += sum(ends[:, n_states + 1]);"
        )

    def _forward_varying(self, transition: Probabilities) -> str:
        code, (n_series, n_steps), identity = self.code, self.layout.shape, np.eye(self.n_states)
        code.functions.append("forward_varying")
        own = np.tile(np.arange(n_series) * bool(transition.series), n_steps if self.beta else 1)
        code.add_index("move_source", own, "n_moves", "each flattened matrix's first row")
        code.add_data("from", identity.repeat(self.n_states, axis=1), "n_states", "n_pairs")
        code.add_data("to", np.tile(identity, (self.n_states, 1)), "n_pairs", "n_states")
        text = """
            matrix[n_moves, n_pairs] moves;
            for (k in 1:n_states) {
              moves[:, (k - 1) * n_states + 1:k * n_states]
                  = transition[(k - 1) * transition_rows %/% n_states + 1:][move_source];
            }"""
        if self.beta:
            text += """
            matrix[n_drivers, n_pairs] move_slopes;
            for (m in 1:n_pairs) {
              move_slopes[:, m] = transition_beta[m:][first_move];
            }
            moves = moves .* exp(W * move_slopes);
            moves = moves ./ (moves * from' * from);"""
        total = "log_density += forward_varying(start, emission, moves, from, to);"
        return "\n".join([*lines(text), total])

    # ---- NumPy

    @property
    def variables(self) -> list[Variable]:
        found = self.transition.variables if self.transition else []
        if self.initial:
            found += self.initial.variables
        elif self.transition:
            axes = (*self.transition.series, state_axis(self.n_states))
            fixed = np.array(isinstance(self.transition.prior, Fixed))
            found.append(simplex_variable("initial", axes, "stationary", fixed=fixed))
        return found + ([self.beta.variable] if self.beta else [])

    def cell_covariates(self, design: Design, n_steps: int) -> np.ndarray:
        """(series, step, covariate), centred: the mean of a cell's rows, carried over gaps."""
        shape = (self.layout.shape[0], n_steps)
        cells, totals = self.layout.cells(design), np.zeros((*shape, len(self.covariate_mean)))
        counts = np.zeros(shape)
        np.add.at(totals, cells, design.transition_covariates - self.covariate_mean)
        np.add.at(counts, cells, 1)
        latest = np.maximum.accumulate(np.where(counts > 0, np.arange(n_steps), 0), axis=1)
        means = totals / np.maximum(counts, 1)[..., None]
        return np.take_along_axis(means, latest[..., None], axis=1)

    def initial_of(self, draws: Draws) -> np.ndarray:
        """(draw, series or 1, state)."""
        start = draws[self.start_name]
        return start.reshape(len(start), -1, self.n_states)

    def transition_of(self, draws: Draws, covariates: np.ndarray | None = None) -> np.ndarray:
        """(draw, series or 1, step - 1 or 1, from, to). `covariates` replace the cells' own."""
        if self.transition is None:
            return np.repeat(self.initial_of(draws)[:, :, None, None, :], self.n_states, axis=3)
        base = draws["transition"]
        base = base.reshape(len(base), -1, 1, self.n_states, self.n_states)
        if self.beta is None:
            return base
        covariates = self.covariates if covariates is None else covariates
        shifts = np.einsum("stc,dcij->dstij", covariates[:, 1:], draws["transition_beta"])
        weights = base * np.exp(shifts - shifts.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    def draw(self, values: Values, rng: np.random.Generator) -> None:
        for part in (self.transition, self.initial):
            if part:
                part.draw(values, rng)
        if self.initial is None:
            values.setdefault("initial", hmm.stationary(values["transition"]))
        if self.beta:
            values.setdefault("transition_beta", self.beta.draw(rng))
