"""Solvers for linear functions under a piecewise linear or squared loss."""
