"""Plots in matplotlib. Each returns its figure, stamped if the fit has not converged."""

from pgmkit.plots.checks import ess, fitted_vs_observed, residuals, traces
from pgmkit.plots.estimates import area_risks, coefficients, effect
from pgmkit.plots.maps import (
    choropleth,
    effect_parts,
    exceedance_map,
    graph_map,
    risk_map,
    risk_maps,
    uncertainty_map,
)
from pgmkit.plots.timelines import forecast_fan, regime_heatmap, regime_timeline, risk_heatmap

__all__ = [
    "area_risks",
    "choropleth",
    "coefficients",
    "effect",
    "effect_parts",
    "ess",
    "exceedance_map",
    "fitted_vs_observed",
    "forecast_fan",
    "graph_map",
    "regime_heatmap",
    "regime_timeline",
    "residuals",
    "risk_heatmap",
    "risk_map",
    "risk_maps",
    "traces",
    "uncertainty_map",
]
