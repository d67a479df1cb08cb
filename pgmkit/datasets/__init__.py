"""Example data: California's COVID-19 deaths, a simulation of them, and county boundaries."""

from pgmkit.datasets.covid import california
from pgmkit.datasets.maps import california_counties, california_graph, north_carolina, us_counties
from pgmkit.datasets.simulation import Simulation, simulated_california

__all__ = [
    "Simulation",
    "california",
    "california_counties",
    "california_graph",
    "north_carolina",
    "simulated_california",
    "us_counties",
]
