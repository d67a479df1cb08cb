"""Whole analyses that run from the command line."""
