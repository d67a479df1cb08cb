"""Whether draws can be trusted, and what to do if not."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
import xarray as xr

from pgmkit.assemble import BoundModel
from pgmkit.convergence import MAX_DIVERGING, MAX_RHAT, MIN_ESS, chain_modes, free_columns
from pgmkit.errors import listing
from pgmkit.mixing import Mixing, mixing
from pgmkit.posterior.tree import by_chain
from pgmkit.priors import POSITIVE, UNIT

_LOW_ENERGY = 0.3
_SLIGHT_PROBABILITY = 0.05
_SLIGHT_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Prints as advice. `table` has R-hat and ESS for every parameter and effect.

    `modes` has a row for each parameter: its mean in each mode that the chains found, and whether
    it is `stable` between them. It is empty if the chains agree.
    """

    method: str
    table: pd.DataFrame
    iterations: int  # that were written out after warm-up, over all chains
    divergences: int
    max_depth_hits: int
    min_bfmi: float
    n_modes: int
    modes: pd.DataFrame
    search_drops: tuple[float, ...]  # how far each mode of the search lay below the best

    @property
    def max_rhat(self) -> float:
        return float(self.table["r_hat"].max(skipna=False))

    @property
    def min_ess(self) -> float:
        """The smallest bulk or tail effective sample size."""
        return float(self.table[["ess_bulk", "ess_tail"]].to_numpy().min())

    @property
    def multimodal(self) -> bool:
        return self.n_modes > 1

    @property
    def ok(self) -> bool:
        mixed = self.max_rhat <= MAX_RHAT and self.min_ess >= MIN_ESS
        return self.method == "nuts" and mixed and not self._diverges

    @property
    def _diverges(self) -> bool:
        return self.divergences > MAX_DIVERGING * self.iterations

    @property
    def verdict(self) -> str:
        if self.method != "nuts":
            return f"APPROXIMATE ({self.method}): nothing checks these draws."
        return (
            f"{'Converged' if self.ok else 'NOT CONVERGED'}: largest R-hat {self.max_rhat:.3f}, "
            f"smallest ESS {self.min_ess:,.0f}, {self.divergences:,} divergences in "
            f"{self.iterations:,} draws."
        )

    @property
    def advice(self) -> list[str]:
        if self.method != "nuts":
            return ["Use them for a first look, and report only a fit with the default method."]
        return [*self._on_modes(), *self._on_mixing(), *self._on_geometry()]

    def _on_modes(self) -> list[str]:
        if self.multimodal:
            stable = self.modes["stable"]
            return [
                f"The chains found {self.n_modes} different modes and do not move between them, so "
                "the modes' weights are unknown and more draws will not help.",
                f"These differ between the modes; do not report them: {_grouped(stable, False)}.",
                f"These are about the same in every mode: {_grouped(stable, True)}.",
                "See diagnostics.modes. A simpler model or firmer priors may leave one mode.",
            ]
        if len(self.search_drops) < 2:
            return []
        drops = listing((f"{drop:,.1f}" for drop in self.search_drops[1:]), 4)
        return [
            f"The search from dispersed starts ended at {len(self.search_drops)} points, the "
            f"lesser ones {drops} log units below the best. No chain stayed apart from the others."
        ]

    def _on_mixing(self) -> list[str]:
        table, found = self.table, []
        if self.multimodal:
            return []
        high = table["r_hat"][~(table["r_hat"] <= MAX_RHAT)].sort_values(ascending=False)
        if len(high):
            found.append(
                f"R-hat is above {MAX_RHAT}, or unknown, for {listing(high.index, 5)}: the chains "
                "have not been shown to agree. Do not report this fit."
            )
        ess = table[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False)
        if len(low := ess[~(ess >= MIN_ESS)].sort_values()):
            found.append(f"There are under {MIN_ESS} effective draws of {listing(low.index, 5)}.")
        remedy = "Leave out draws=, or raise max_iterations=. If that fails, simplify the model."
        return [*found, remedy] if found else []

    def _on_geometry(self) -> list[str]:
        found = []
        if self._diverges:
            found.append(
                "The divergences mean that part of the posterior may be missed. Raise "
                "target_accept=, tighten the priors of the sds, or drop a term that the data "
                "cannot inform."
            )
        elif self.divergences:
            found.append(f"The divergences are under {MAX_DIVERGING:.1%}, too few to fail the fit.")
        if self.max_depth_hits:
            found.append(
                f"{self.max_depth_hits:,} draws reached the deepest tree. That costs time, not "
                "accuracy; it suggests terms that explain the same thing."
            )
        if self.min_bfmi < _LOW_ENERGY:
            found.append(
                f"The energy mixes slowly (E-BFMI {self.min_bfmi:.2f}), so the tails may be "
                "under-explored. Look at the traces of the sds."
            )
        return found

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *(f"- {sentence}" for sentence in self.advice)])


def diagnose(model: BoundModel, tree: xr.DataTree, known: Mixing | None = None) -> Diagnostics:
    """`known` saves measuring again what the stopping rule just did."""
    facts, draws = tree.attrs, by_chain(model, tree)
    labels = _free_labels(model)
    columns = ["r_hat", "ess_bulk", "ess_tail"]
    if facts["method"] != "nuts":
        unknown = pd.DataFrame(np.nan, labels, columns)
        return Diagnostics(facts["method"], unknown, 0, 0, 0, np.nan, 1, pd.DataFrame(), ())
    entries, stats = free_columns(draws, model.variables), tree["sample_stats"]
    found = known or mixing(entries)
    mode_of_chain = chain_modes(entries, found.rhat)
    energy = stats["energy"].to_numpy()
    with np.errstate(all="ignore"):
        bfmi = np.square(np.diff(energy)).sum(axis=1) / (energy.var(axis=1) * energy.shape[1])
    return Diagnostics(
        "nuts",
        pd.DataFrame(dict(zip(columns, found, strict=True)), labels),
        int(facts["iterations"]) * len(energy),
        int(facts["divergences"]),
        int((stats["tree_depth"] >= facts["max_depth"]).sum()),
        float(bfmi.min()),
        int(mode_of_chain.max()) + 1,
        _compare_modes(model, draws, mode_of_chain) if mode_of_chain.any() else pd.DataFrame(),
        tuple(np.atleast_1d(facts["search_drops"]).tolist()),
    )


def _compare_modes(
    model: BoundModel, draws: dict[str, np.ndarray], mode_of_chain: np.ndarray
) -> pd.DataFrame:
    entries = free_columns(draws, model.variables)
    labels = _free_labels(model)
    supports = [v.support for v in model.variables for _ in range(v.free.sum())]
    if model.intercepts and model.intercepts.n_states > 1 and not model.intercepts.groups:
        labels += [f"gap[{k},{k + 1}]" for k in range(1, model.n_states)]
        supports += [POSITIVE] * (model.n_states - 1)
        entries = np.concatenate([entries, np.diff(draws["intercept"])], axis=2)
    chain_means, sd = entries.mean(axis=1), np.sqrt(entries.var(axis=1).mean(axis=0))
    # Only probabilities and sizes have a scale of their own on which a change can be slight.
    slight = np.select(
        [[support == UNIT for support in supports], [support == POSITIVE for support in supports]],
        [_SLIGHT_PROBABILITY, _SLIGHT_SHARE * chain_means.mean(axis=0)],
    )
    modes = range(mode_of_chain.max() + 1)
    means = {f"mode {mode + 1}": chain_means[mode_of_chain == mode].mean(axis=0) for mode in modes}
    stable = np.ptp(chain_means, axis=0) <= np.maximum(sd, slight)
    return pd.DataFrame(means | {"sd": sd, "stable": stable}, labels)


def _free_labels(model: BoundModel) -> list[str]:
    return [label for v in model.variables for label in compress(v.entry_labels(), v.free)]


def _grouped(stable: pd.Series, wanted: bool) -> str:
    """Entries by variable: its name alone if that covers it, or else the first few entries."""
    variables = stable.index.str.partition("[").get_level_values(0)
    words = []
    for name, own in stable.groupby(variables, sort=False):
        entries = own.index[own == wanted]
        if len(entries) == len(own):
            words.append(name)
        elif len(own) > 12 and len(entries):
            words.append(f"{len(entries):,} of the {len(own):,} entries of {name}")
        else:
            words += list(entries)
    return listing(words, 30) or "none"
