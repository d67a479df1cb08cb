"""The page, from its template. Every text that goes in is escaped."""

import json
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from pgmkit import __version__, description
from pgmkit.plots.results import Results
from pgmkit.plots.style import caution
from pgmkit.report import explorer, sections
from pgmkit.report.blocks import Table
from pgmkit.storage import as_fitted

if TYPE_CHECKING:
    from pgmkit.fit import Fit

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pgmkit.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(fit: "Fit", title: str | None, threshold: float | None, names: str | None) -> str:
    outcomes = [Results(fit, outcome) for outcome in fit.model.spec.outcomes]
    results, fitted, attrs = outcomes[0], as_fitted(fit), fit.model.data.attrs
    priors = pd.Series(json.loads(fitted["priors"]), dtype=object).rename_axis("parameter")
    mapped = outcomes if results.has_areas else []
    return _TEMPLATES.get_template("page.html").render(
        title=title or f"A model of {' and '.join(results.spec.outcomes)}",
        formula=results.spec.formula,
        caution=caution(fit),
        diagnostics=fit.diagnostics,
        is_simulated=bool(attrs.get("simulated")),
        explorer=mapped and explorer.packed(mapped, threshold, names),
        lacks_slider=results.has_periods
        and len(results.periods) > 1
        and not explorer.has_slider(results),
        modes=list(sections.modes(results)),
        equation=description.equation(results.model),
        priors=Table.of(priors.to_frame("prior")),
        effects=list(sections.effects(results)),
        risks=[block for each in mapped for block in sections.risks(each, names)],
        regimes=list(sections.regimes(results, names)),
        checks=list(sections.checks(outcomes)),
        sizes=sections.sizes(results),
        notes=attrs.get("notes", []),
        wonder=attrs.get("wonder", []),
        stan_code=fitted["stan_code"],
        facts=fit.idata.attrs,
        shape=fit.idata["posterior"].sizes,
        version=__version__,
    )
