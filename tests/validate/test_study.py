"""The California study's models, from dispersed starts with default settings."""

import pytest

import pgmkit as pk
from pgmkit.studies.study import combined_model, spatial_model

pytestmark = [pytest.mark.validate, pytest.mark.usefixtures("shared_data")]

# A prototype's means and sds, from another program and sampler.
PROTOTYPE = {
    "poverty": (0.174, 0.041),
    "income": (-0.078, 0.045),
    "density": (0.097, 0.018),
    "gini": (-0.052, 0.029),
    "white_share": (1.011, 0.156),
    "median_age": (0.143, 0.042),
    "sex_ratio": (-0.129, 0.033),
}


def fitted(build):
    return build(pk.datasets.california(), pk.datasets.california_graph()).fit(seed=1)


def test_the_spatial_model_converges():
    fit = fitted(spatial_model)
    assert fit.diagnostics.ok
    means = fit.summary("beta")["mean"]
    for name, (mean, sd) in PROTOTYPE.items():
        assert abs(means[f"beta[{name}]"] - mean) < 0.3 * sd


def test_the_combined_model_is_multimodal_in_its_slopes_but_not_its_regimes():
    with pytest.warns(pk.ConvergenceWarning, match="different modes"):
        stable = fitted(combined_model).diagnostics.modes["stable"]
    assert stable.filter(regex=r"^(gap|transition)\[").tolist() == [True] * 5
    assert stable.filter(like="beta[").mean() < 0.5
