"""Blending costs with the error rate."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cstext import OSRSVM
from cstext.costs import cost_vectors, soften
from cstext.datasets import GaussianClasses

M = np.array([[0.0, 1, 4], [9, 0, 2], [3, 7, 0]])
X, y = GaussianClasses.ring().sample(60, random_state=0)


def test_blend_matches_a_worked_example():
    # The non-zero costs of these examples are 2, 2 and 8.
    assert_allclose(soften(0.2, [0, 0, 1], cost_matrix=[[0, 2], [8, 0]]), [[0, 0.6], [1.8, 0]])


def test_alpha_0_and_1_give_the_cost_sensitive_and_the_zero_one_model():
    for alpha, matrix in [(0, M), (1, None)]:
        soft = OSRSVM(cost_matrix=soften(alpha, y, cost_matrix=M)).fit(X, y)
        reference = OSRSVM(cost_matrix=matrix).fit(X, y)
        assert_allclose(soft.decision_function(X), reference.decision_function(X), atol=1e-9)


def test_blend_is_invariant_to_units_and_to_matrix_or_vector_input():
    blend = soften(0.3, y, cost_matrix=M)
    assert_allclose(soften(0.3, y, cost_matrix=1e6 * M + [[-5], [0], [70]]), blend)
    assert_array_equal(soften(0.3, y, costs=M[y]), blend[y])
    assert_array_equal(soften(0.3, costs=M[y]), blend[y])


def test_labels_an_absent_class_and_an_extra_decision_are_kept():
    table = pd.DataFrame(M, index=[7, 3, 5], columns=[7, 3, 5]).assign(refer=0.5)
    labels = pd.Series([7, 3, 3], index=["u", "v", "w"])
    errors = soften(1, labels, cost_matrix=table)
    assert errors.loc[5].to_dict() == {3: 1, 5: 0, 7: 1, "refer": 1}
    by_matrix = cost_vectors(labels, soften(0.4, labels, cost_matrix=table))
    by_vectors = soften(0.4, labels, costs=cost_vectors(labels, table))
    pd.testing.assert_frame_equal(by_vectors, by_matrix, check_names=False)


def test_errors_are_defined_by_y_or_else_by_the_row_minima():
    costs = [[0, 0, 5], [0, 3, 1], [4, 2, 0]]
    assert_array_equal(soften(1, [0, 1, 2], costs=costs), 1 - np.eye(3))
    assert_array_equal(soften(1, costs=costs), [[0, 0, 1], [0, 1, 1], [1, 1, 0]])


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9])
def test_soft_bayes_decision_is_pareto_optimal_in_cost_and_error_rate(alpha):
    p, inputs = np.random.default_rng(0).dirichlet(np.ones(3), 6), np.arange(6)
    all_decisions = np.array(list(itertools.product(range(3), repeat=6)))
    soft_decisions = (p @ soften(alpha, y, cost_matrix=M)).argmin(axis=1)
    has_lower_cost, has_lower_error = (
        table[inputs, all_decisions].sum(axis=1) < table[inputs, soft_decisions].sum() - 1e-12
        for table in (p @ M, 1 - p)
    )
    assert not (has_lower_cost & has_lower_error).any()


@pytest.mark.parametrize("alpha", [-0.1, 1.1, np.nan, "half", M])
def test_invalid_alpha_raises(alpha):
    with pytest.raises(ValueError, match="alpha must lie between"):
        soften(alpha, y, cost_matrix=M)
