"""Fit the California study's models, and set their results beside the published ones."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from pgmkit import datasets
from pgmkit.fit import Fit
from pgmkit.graph import Graph
from pgmkit.model import Model
from pgmkit.priors import Beta, HalfNormal, Normal
from pgmkit.regimes import Regimes
from pgmkit.studies import run_study
from pgmkit.terms import Term, bym2, iid, rw1

_COVARIATES = "poverty + income + density + gini + white_share + median_age + sex_ratio"
_PRIORS = {"intercept": Normal(0, 3), "beta": Normal(0, 1)}

# Rasim M. Musal's results: means and 95% intervals of the study, and the talk's preliminary means.
_STUDY: dict[str, tuple[float, ...]] = {
    "beta[poverty]": (0.089, 0.017, 0.162),
    "beta[income]": (-0.162, -0.248, -0.075),
    "beta[density]": (0.112, 0.074, 0.149),
    "beta[gini]": (-0.042, -0.097, 0.013),
    "beta[white_share]": (0.984, 0.677, 1.289),
    "beta[median_age]": (0.122, 0.044, 0.201),
    "beta[sex_ratio]": (-0.114, -0.181, -0.049),
}
_TALK: dict[str, tuple[float, ...]] = {
    "intercept[1]": (-0.737,),
    "intercept[2]": (0.148,),
    "gap": (0.885,),
    "transition[1,1]": (0.933,),
    "transition[2,2]": (0.934,),
}


def _study_terms(graph: Graph) -> list[Term]:
    return [
        bym2("fips", graph, per="biweek", sd=HalfNormal(1), rho=Beta(2, 2)),
        rw1("biweek", slope="vaccinated", start=25, sd=1, name="vaccination"),
    ]


def spatial_model(panel: pd.DataFrame, graph: Graph) -> Model:
    """The study's model: BYM2 scaled anew in each period, and a drifting vaccination slope."""
    return Model(
        f"deaths ~ 0 + {_COVARIATES}",
        panel,
        exposure="expected",
        terms=[*_study_terms(graph), iid("biweek", sd=1, name="baseline")],
        priors={"beta": Normal(0, 1)},
    )


def combined_model(panel: pd.DataFrame, graph: Graph) -> Model:
    """The talk's model: the study's, with two regimes in place of the periods' baselines."""
    return Model(
        f"deaths ~ {_COVARIATES}",
        panel,
        exposure="expected",
        terms=_study_terms(graph),
        regimes=Regimes(2, time="biweek", by="fips"),
        priors=_PRIORS,
    )


def separate_model(panel: pd.DataFrame, graph: Graph) -> Model:
    """The talk's variant, in which each county has its own levels, start and transitions."""
    own = "separate"
    return Model(
        f"deaths ~ {_COVARIATES}",
        panel,
        exposure="expected",
        terms=_study_terms(graph),
        regimes=Regimes(2, time="biweek", by="fips", levels=own, transition=own, initial=own),
        priors=_PRIORS,
    )


_MODELS = {
    "spatial": (spatial_model, _STUDY),
    "combined": (combined_model, _TALK),
    "separate": (separate_model, _TALK),
}


def beside_published(fit: Fit, published: dict[str, tuple[float, ...]]) -> pd.DataFrame:
    """A parameter that each county has for itself is averaged over the counties."""
    posterior = fit.idata["posterior"].dataset
    draws = {f"beta[{c}]": posterior["beta"].sel(coef=c) for c in posterior["coef"].to_numpy()}
    if "transition" in posterior:
        for k in (1, 2):
            draws[f"intercept[{k}]"] = posterior["intercept"].sel(state=k)
            draws[f"transition[{k},{k}]"] = posterior["transition"].sel(from_state=k, to_state=k)
        draws["gap"] = draws["intercept[2]"] - draws["intercept[1]"]
    rows = {}
    for name, theirs in published.items():
        ours = draws[name].mean([dim for dim in draws[name].dims if dim not in ("chain", "draw")])
        mean, (lower, upper) = float(ours.mean()), np.quantile(ours, [0.025, 0.975])
        rows[name] = {"mean": mean, "lower": lower, "upper": upper}
        rows[name] |= zip(("published", "published_lower", "published_upper"), theirs, strict=False)
        rows[name]["difference"] = mean - theirs[0]
    return pd.DataFrame(rows).T.rename_axis("parameter")


def _configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", nargs="+", choices=list(_MODELS), default=list(_MODELS))


def _run(arguments: argparse.Namespace) -> bool:
    from pgmkit.report.outputs import fit_into, write_table

    panel, graph, settled = datasets.california(), datasets.california_graph(), True
    for name in arguments.models:
        (build, published), folder = _MODELS[name], Path(arguments.output, name)
        print(f"\n{build.__doc__}", flush=True)
        title = f"COVID-19 deaths in California: the {name} model"
        settings = {"seed": arguments.seed}
        if name == "separate":  # its chains are no closer after thousands of iterations
            settings["max_iterations"] = 1_000
        fit = fit_into(build(panel, graph), folder, settings, title=title)
        table = beside_published(fit, published)
        write_table(fit, table, folder / "published.csv")
        print(table.round(3).to_string(), flush=True)
        # That the regime models do not converge is a finding of the study, and their files say so.
        settled &= fit.diagnostics.ok or name != "spatial"
    return settled


if __name__ == "__main__":
    run_study("study", __doc__, _run, _configure)
