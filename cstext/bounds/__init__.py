"""The bounds of the book's theorems, as vectorised functions."""

from cstext.bounds.binary import (
    cost_sensitive_one_versus_one,
    filter_tree,
    one_versus_all,
    one_versus_one,
    secoc,
    weighted_all_pairs,
)
from cstext.bounds.regression import absolute, excess_risk_bound, one_sided, regret, squared
from cstext.bounds.sampling import effective_sample_size, scarcity_bound, selection_bound
from cstext.bounds.surrogate import (
    lee_lin_wahba,
    sigmoid,
    sigmoid_by_likelihood,
    smooth_one_sided,
    weighted_likelihood,
)
from cstext.bounds.wrong_costs import cost_range, wrong_matrix, wrong_ranking

__all__ = [
    "absolute",
    "cost_range",
    "cost_sensitive_one_versus_one",
    "effective_sample_size",
    "excess_risk_bound",
    "filter_tree",
    "lee_lin_wahba",
    "one_sided",
    "one_versus_all",
    "one_versus_one",
    "regret",
    "scarcity_bound",
    "secoc",
    "selection_bound",
    "sigmoid",
    "sigmoid_by_likelihood",
    "smooth_one_sided",
    "squared",
    "weighted_all_pairs",
    "weighted_likelihood",
    "wrong_matrix",
    "wrong_ranking",
]
