"""Measures of what decisions cost."""

from cstext.metrics.cost import mean_cost, normalized_cost, paid_costs
from cstext.metrics.curves import CostCurve, cost_curve, cost_line, lower_envelope
from cstext.metrics.intervals import savings, standard_error
from cstext.metrics.scorer import cost_scorer
from cstext.metrics.stakes import probability_cost, trivial_risk
from cstext.metrics.thresholds import CostLines, cost_lines

__all__ = [
    "CostCurve",
    "CostLines",
    "cost_curve",
    "cost_line",
    "cost_lines",
    "cost_scorer",
    "lower_envelope",
    "mean_cost",
    "normalized_cost",
    "paid_costs",
    "probability_cost",
    "savings",
    "standard_error",
    "trivial_risk",
]
