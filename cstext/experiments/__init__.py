"""Cross-validated cost curves and repeated comparisons of methods."""

from cstext.experiments.comparison import compare
from cstext.experiments.curves import CrossValidatedCurve, cross_validated_curve
from cstext.experiments.draws import Draw, draw
from cstext.experiments.problems import Problem
from cstext.experiments.statistics import paired_tests, summarize
from cstext.experiments.store import read_store

__all__ = [
    "CrossValidatedCurve",
    "Draw",
    "Problem",
    "compare",
    "cross_validated_curve",
    "draw",
    "paired_tests",
    "read_store",
    "summarize",
]
