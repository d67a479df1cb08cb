"""The models of published fits, on the reference data, and how a fit is held to them."""

import numpy as np
import pandas as pd

import pgmkit as pk


def converged(model, seed=1):
    fit = model.fit(seed=seed, progress=False)
    print(f"{model.spec.formula}: {fit.diagnostics.verdict}")
    assert fit.diagnostics.ok, fit.diagnostics
    assert not fit.diagnostics.multimodal
    return fit


def assert_within_sds(fit, published, most):
    """`published` has each parameter's posterior mean and sd."""
    mean, sd = np.array(list(published.values())).T
    distance = (fit.summary().loc[list(published), "mean"] - mean).abs() / sd
    print(f"furthest: {distance.idxmax()}, {distance.max():.2f} sds")
    assert distance.max() < most, distance


def assert_within_monte_carlo_error(summary, reference):
    ours = summary.loc[reference.index]
    errors = (ours["mean"] - reference["mean"]).abs()
    errors /= np.hypot(ours["mcse_mean"], reference["mcse_mean"])
    print(f"furthest: {errors.idxmax()}, {errors.max():.2f} Monte Carlo errors")
    assert errors.max(skipna=False) < 4, errors


def scotland(folder, kind, **priors):
    rows = pd.read_csv(folder / "scotland/lip_cancer.csv").assign(x=lambda rows: rows["aff"] / 10)
    graph = pk.Graph.from_edges(pd.read_csv(folder / "scotland/edges_connected.csv"))
    wide = {"intercept": pk.Normal(0, 5), "beta": pk.Normal(0, 5)}
    terms = [kind("id", graph, **priors)]
    return pk.Model("observed ~ x", rows, exposure="expected", terms=terms, priors=wide)
