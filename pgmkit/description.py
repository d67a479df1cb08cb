"""A model in words: its equation and every prior."""

from pgmkit.assemble import BoundModel
from pgmkit.errors import listing


def equation(model: BoundModel) -> list[str]:
    spec, slopes = model.spec, model.slopes
    exposure = f"{spec.exposure} * " if spec.exposure else ""
    family = model.family.equation.format(exposure=exposure, trials=spec.trials or 1)
    parts = [_indexed("intercept", model.intercepts.axes)] if model.intercepts else []
    if slopes.beta:
        parts.append(f"beta . ({listing(slopes.beta.axes[0].labels, 20)})")
    if slopes.by_state:
        parts.append(f"beta_by_state[state] . ({listing(slopes.by_state.axes[0].labels, 20)})")
    for term in model.terms:
        parts.append(
            _indexed(term.name, term.axes) + f" * {term.term.slope}" * bool(term.term.slope)
        )
    text = [f"{', '.join(spec.outcomes)} ~ {family}", f"eta = {' + '.join(parts) or 0}"]
    text += [f"{term.name} ~ {term.equation}" for term in model.terms]
    if model.chains and (regimes := spec.regimes):
        kind = f"Markov chain over {regimes.time}" if regimes.memory else "mixture"
        each = f", for each {regimes.by}" if regimes.by else ""
        drivers = f"; log odds of moving ~ {regimes.covariates}" if regimes.covariates else ""
        text.append(f"state ~ {kind} with {regimes.n_states} states{each}{drivers}")
    return text


def priors(model: BoundModel) -> dict[str, str]:
    return {_indexed(v.name, v.axes): v.prior for v in model.variables if v.prior}


def describe(model: BoundModel) -> str:
    panel = model.panel
    sizes = [f"{len(panel.rows):,} rows, {len(model.used):,} of them in the likelihood"]
    sizes += [f"{name}: {len(axis):,}" for name, axis in panel.axes.items()]
    listed = [f"{name} ~ {prior}" for name, prior in priors(model).items()]
    sections = {"Model": equation(model), "Priors": listed, "Data": ["; ".join(sizes)]}
    return "\n".join(
        line for title, text in sections.items() for line in (title, *(f"  {t}" for t in text))
    )


def _indexed(name: str, axes: tuple) -> str:
    return f"{name}[{', '.join(axis.name for axis in axes)}]" if axes else name
