"""From a Stan program to converged draws. Nothing here knows a term by name."""
