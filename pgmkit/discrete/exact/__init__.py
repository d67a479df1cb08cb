"""Exact inference: an elimination order, a tree of matrix products, and passes over it."""
