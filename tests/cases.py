"""Small simulated models that together use every part of pgmkit, in few Stan programs."""

from functools import cache
from unittest import mock

import numpy as np
import pandas as pd

import pgmkit as pk

# An island first, a pair, and a component with a triangle and a tail. Area "g" has no rows.
EDGES = [("b", "c"), ("d", "e"), ("e", "f"), ("d", "f"), ("f", "g"), ("g", "h")]
GRAPH = pk.Graph.from_edges(EDGES, nodes=list("abcdefgh"))


def table(n_periods=5, areas="abcdefh", seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame([(a, t) for a in areas for t in range(n_periods)], columns=["area", "t"])
    n = len(rows)
    expected = rng.uniform(1, 12, n)
    return rows.assign(
        x=rng.normal(2, 1, n),
        w=rng.normal(size=n),
        wealth=rows["area"].map(dict(zip(areas, rng.normal(1, 1, len(areas)), strict=True))),
        group=rng.choice(["p", "q", "r"], n),
        expected=expected,
        n=rng.integers(25, 40, n),
        y=rng.poisson(expected),
        u=rng.normal(3, 2, n),
        v=rng.gamma(2, 5, n),
    )


def ragged(rows):
    """A late start, an early end, a gap and a missing outcome."""
    cell = rows["area"] + rows["t"].astype(str)
    return rows.assign(y=rows["y"].where(cell != "d1"))[~cell.isin(["a0", "b4", "c2"])]


def suppressed(rows):
    return rows.assign(y=rows["y"].astype(object).mask(rows["y"].between(1, 4), "Suppressed"))


def county(rows, n_states=2, graph=GRAPH, **more):
    return pk.Model(
        "y ~ x + wealth",
        rows,
        exposure="expected",
        terms=[pk.bym2("area", graph, sd=pk.HalfNormal(0.5)), pk.noise(sd=pk.HalfNormal(0.5))],
        regimes=pk.Regimes(n_states, time="t", by="area"),
        **({"priors": {"intercept": pk.Normal(0, 1), "beta": pk.Normal(0, 0.5)}} | more),
    )


def disease_map(rows, graph=GRAPH, **more):
    terms = [pk.bym2("area", graph)]
    return pk.Model("y ~ x", rows, exposure="expected", terms=terms, **more)


def large_map(rows, graph=GRAPH):
    """The national model's form, with the code that maps of thousands of areas get."""
    with mock.patch("pgmkit.terms.convolution.MAX_SMALL_MAP", 0):
        terms = [pk.bym2("area", graph)]
        return pk.Model(
            "y ~ x", rows, "negative_binomial", exposure="expected", terms=terms, time="t"
        )


def series(rows, n_states=2, **more):
    return pk.Model("y ~ 1", rows, regimes=pk.Regimes(n_states, time="t"), **more)


def crossed(rows, graph=GRAPH):
    """Every effect follows the area or the period, so the likelihood is written for a grid."""
    rows = rows.assign(tide=np.cos(rows["t"]))
    terms = [pk.rw1("t"), pk.bym2("area", graph)]
    return pk.Model(
        "y ~ x + wealth + tide", rows, "negative_binomial", exposure="expected", terms=terms
    )


def _space():
    terms = [
        pk.icar("area", GRAPH, slope="w", sd=pk.PCSd(1, 0.05)),
        pk.bym("area", GRAPH, spatial_sd=pk.GammaPrecision(2, 1), iid_sd=pk.HalfCauchy(1)),
        pk.bym2("area", GRAPH, slope="x", sd=pk.Exponential(2), rho=pk.PCRho(0.5, 0.7)),
        pk.car("area", GRAPH, sd=pk.InverseGamma(3, 2), rho=pk.Uniform(0.1, 0.9)),
        pk.leroux("area", GRAPH, sd=pk.HalfStudentT(4, 1)),
        pk.iid("group", sd=0.4),
    ]
    priors = {"beta": {"x": pk.StudentT(4, 0, 1), "wealth": 0.2}, "intercept": pk.Cauchy(0, 2)}
    rows = suppressed(ragged(table()))
    options = {"exposure": "expected", "suppressed": (1, 4), "time": "t", "priors": priors}
    return pk.Model("y ~ x + wealth + w", rows, family="negative_binomial", terms=terms, **options)


def _time():
    terms = [
        pk.rw1("t"),
        pk.rw1("t", slope="w", start=2, name="late", sd=pk.LogNormal(-1, 0.5)),
        pk.rw2("t"),
        pk.ar1("t"),
        pk.seasonal("t", 3),
        pk.bym2("area", GRAPH, per="t"),
    ]
    return pk.Model("y ~ x", ragged(table()), family="binomial", trials="n", terms=terms)


def _space_time():
    terms = [pk.interaction("area", GRAPH, "t", type=k, name=f"type{k}") for k in (1, 2, 3)]
    terms += [pk.interaction("area", GRAPH, "t", order=2), pk.spacetime_ar("area", GRAPH, "t")]
    options = {"family": "zero_inflated_poisson", "exposure": "expected", "terms": terms}
    rows = table()
    return pk.Model("y ~ 1", rows.assign(y=rows["y"] * (rows["w"] > -1)), **options)


def _pooled():
    regimes = pk.Regimes(
        3,
        time="t",
        by="area",
        switch=("intercept", "scale", "w"),
        levels="pooled",
        transition="pooled",
        initial="pooled",
        covariates="x + w",
    )
    rows = ragged(table()).assign(y=lambda rows: rows["y"] * 1.5)
    priors = {"sigma": [pk.HalfNormal(3), pk.Gamma(2, 1), pk.Fixed(4)]}
    return pk.Model("y ~ x + w", rows, family="student_t", regimes=regimes, priors=priors)


def _separate():
    options = {"levels": "separate", "transition": "separate", "initial": "stationary"}
    regimes = pk.Regimes(2, time="t", by="area", **options)
    rows = pd.concat([table().assign(sex="f"), table(seed=1).assign(sex="m")])
    priors = {"transition": [pk.Dirichlet([4, 2]), pk.Dirichlet([1, 3])]}
    more = {"strata": "sex", "priors": priors, "terms": [pk.noise()], "suppressed": (1, 4)}
    return pk.Model("y ~ x", suppressed(rows), exposure="expected", regimes=regimes, **more)


def _two_outcomes():
    regimes = pk.Regimes(2, time="t", switch=("intercept", "scale"), initial=[0.3, 0.7])
    return pk.Model("u + v ~ x", table(7, "a"), family="gaussian", regimes=regimes)


def _mixture():
    regimes = pk.Regimes(2, by="area", memory=False, switch="w", initial="separate")
    terms = [pk.iid("area")]
    return pk.Model("v ~ w", table(3, "abc"), family="exponential", regimes=regimes, terms=terms)


BUILDERS = {
    "county": lambda: county(ragged(table())),
    "county_3_states": lambda: county(table(4), 3),
    "county_1_state": lambda: county(table(4), 1),
    "map": lambda: disease_map(table(1)),
    "crossed": lambda: crossed(ragged(table())),
    "series": lambda: series(table(11, "a").drop(index=4)),
    "series_3_states": lambda: series(table(4, "ab"), 3),
    "space": _space,
    "time": _time,
    "space_time": _space_time,
    "pooled": _pooled,
    "separate": _separate,
    "two_outcomes": _two_outcomes,
    "mixture": _mixture,
}


@cache
def case(name):
    return BUILDERS[name]()
