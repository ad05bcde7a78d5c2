"""Solvers that work on rows of a kernel matrix."""
