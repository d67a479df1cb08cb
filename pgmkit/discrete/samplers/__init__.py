"""Samplers. Only these modules load numba, and only when a network is sampled."""
