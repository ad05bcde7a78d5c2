"""The column scales are robust to outliers, and are the root mean square without any."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from cstext.kernels.column_scaling import compute_column_scaling
from cstext.svm import CalibratedSVC


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
@pytest.mark.parametrize("outlier", [-9999, 1e30])
def test_outlier_less_than_doubles_the_scale(container, unit, outlier):
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[150:, 1] = 0
    _, expected = compute_column_scaling(X)
    X[0, 0] = outlier
    _, scale = compute_column_scaling(container(unit * X))
    assert_allclose(scale / unit, expected, rtol=0.7)


def test_scale_without_outliers_is_root_mean_square_of_nonzero_deviations():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(5, 3, 301), rng.poisson(4, 301), rng.random(301) < 0.1])
    deviations = X - np.median(X, axis=0)
    expected = np.sqrt((deviations**2).sum(axis=0) / np.count_nonzero(deviations, axis=0))
    assert_allclose(compute_column_scaling(X), [np.median(X, axis=0), expected])


def test_one_outlier_does_not_make_calibrated_svc_constant():
    rng = np.random.default_rng(0)
    y = rng.random(2300) < 0.2
    X = rng.normal(size=(2300, 2)) + np.outer(y, [2.5, 0])
    X[0, 0] = -9999
    # The Bayes accuracy is 0.92, and that of a constant 0.8.
    assert CalibratedSVC().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.89
