"""Functions of a bound model and its draws."""
