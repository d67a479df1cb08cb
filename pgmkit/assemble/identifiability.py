"""Refusing models whose parts no amount of these data could tell apart."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import linalg

from pgmkit.assemble.observations import Observations
from pgmkit.errors import ModelError, listing
from pgmkit.regimes import Regimes
from pgmkit.rows.design import Context
from pgmkit.terms.base import BoundTerm, is_fixed
from pgmkit.terms.structures import Intrinsic


def check_covariates(context: Context, names: list[str], has_intercept: bool) -> None:
    X = context.design.covariates
    if not names:
        return
    if has_intercept:
        outcome = context.design.level(context.outcome_axes)
        means = np.array([X[outcome == i].mean(axis=0) for i in range(len(context.unit))])
        X = X - means[outcome]
    sizes, centred_sizes = linalg.norm(context.design.covariates, axis=0), linalg.norm(X, axis=0)
    varies = centred_sizes > 1e-12 * sizes
    X = X * varies / np.where(varies, centred_sizes, 1.0)
    triangle, order = linalg.qr(X, mode="r", pivoting=True)
    rank = int((np.abs(np.diag(triangle)) > 1e-9).sum())
    # With fewer rows than coefficients, the priors are plainly meant to settle the rest.
    if rank < min(len(names), len(X) - has_intercept):
        raise ModelError(
            f"The slope of {listing(names[j] for j in sorted(order[rank:]))} cannot be identified: "
            "in the observed rows it is constant, or a combination of the other covariates."
        )


def check_terms(
    terms: Sequence[BoundTerm], context: Context, outcome: Observations, regimes: Regimes | None
) -> None:
    loose = [
        t for t in terms if t.term.unstructured is not False and not is_fixed(t.term.unstructured)
    ]
    for a, b in combinations(terms, 2):
        if a.term.slope != b.term.slope:
            continue
        if a.term.columns == b.term.columns and a.term.areas == b.term.areas:
            if a.equation.replace(f"{a.name}_", "") == b.equation.replace(f"{b.name}_", ""):
                raise ModelError(f"The terms {a.name!r} and {b.name!r} are the same. Remove one.")
            if _holds_one_icar(a) and _holds_one_icar(b):
                raise ModelError(
                    f"The terms {a.name!r} and {b.name!r} hold the same ICAR field, so only the "
                    "sum of its variances can be identified. Remove one."
                )
        if a in loose and b in loose and _same_groups(_groups(a), _groups(b)):
            raise ModelError(
                f"The terms {a.name!r} and {b.name!r} both give the same rows an independent "
                "effect, so only the sum of their variances can be identified. Remove one."
            )
    family = outcome.family
    has_own_noise = family.link == "identity" and not outcome.quantities[0].is_fixed.all()
    is_bernoulli = family.link == "logit" and context.design.trials.max() <= 1
    for term in loose:
        if term.term.slope:
            continue
        groups = _groups(term)
        if (has_own_noise or is_bernoulli) and len(np.unique(groups)) == len(groups):
            raise ModelError(
                f"The term {term.name!r} gives each row an independent effect, which cannot be "
                f"told from the {family.name} family's own scatter. Remove it, use a term with no "
                "such part (icar, leroux), or fix one of the two scales."
            )
        if regimes and regimes.levels != "shared" and term.term.columns == (regimes.by,):
            raise ModelError(
                f"With levels={regimes.levels!r} each {regimes.by} has its own intercepts, which "
                f"cannot be told from the term {term.name!r}. Keep one of the two."
            )


def _holds_one_icar(term: BoundTerm) -> bool:
    return len(term.axes) == 1 and isinstance(getattr(term, "field", None), Intrinsic)


def _groups(term: BoundTerm) -> np.ndarray:
    return np.arange(len(term.level)) if term.term.is_row_noise else term.level


def _same_groups(a: np.ndarray, b: np.ndarray) -> bool:
    return len(np.unique(a)) == len(np.unique(b)) == len(np.unique(a * (b.max() + 1) + b))
