"""Changes of names and units, on random costs, that must leave the decisions alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.contract.cases import (
    FOLLOW_CLASS_ORDER,
    NAMES,
    NEED_A_MATRIX,
    fit_predict,
    make_labelled_matrix,
    parametrize_classifiers,
    y,
)

pytestmark = pytest.mark.parametrize("seed", range(3))


def make_random_matrix(seed):
    return np.random.default_rng(seed).uniform(1, 10, (3, 3)) * (1 - np.eye(3))


@parametrize_classifiers()
def test_decisions_are_invariant_to_matrix_units(cls, seed):
    M = make_random_matrix(seed)
    expected = fit_predict(cls, y, M)
    for matrix in (1e-9 * M, 1e9 * M, M + np.array([[-50.5], [0.1], [700]]), M - M.max()):
        assert_array_equal(fit_predict(cls, y, matrix), expected)


@parametrize_classifiers()
def test_decisions_are_invariant_to_cost_vector_units(cls, seed):
    random = np.random.default_rng(seed)
    stakes = 1 if cls in NEED_A_MATRIX else random.lognormal(size=(len(y), 1))
    costs = make_random_matrix(seed)[y] * stakes
    expected = fit_predict(cls, y, costs=costs)
    for changed in (1e-9 * costs, 1e9 * costs, costs + random.normal(0, 50, (len(y), 1))):
        assert_array_equal(fit_predict(cls, y, costs=changed), expected)


@parametrize_classifiers(but=FOLLOW_CLASS_ORDER)
def test_decisions_are_invariant_to_class_order(cls, seed):
    M, names = make_random_matrix(seed), NAMES[[[2, 1, 0], [1, 2, 0], [0, 2, 1]][seed]]
    assert_array_equal(
        fit_predict(cls, names[y], make_labelled_matrix(M, names)), names[fit_predict(cls, y, M)]
    )
