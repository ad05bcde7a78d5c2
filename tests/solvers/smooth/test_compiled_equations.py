"""The smooth solver's compiled functions against their equations in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from cstext._numeric import standardized
from cstext._numeric.deviations import compute_mean_deviations
from cstext.solvers.smooth import lbfgs, quasi_newton

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_step_and_loss_sums_equal_numpy(rng, dtype):
    gradient, change = rng.random((2, 3, 600), dtype)  # Two full sets of lanes and a partial one.
    stepped = quasi_newton._add_step(gradient, 0.3, change)
    assert stepped.dtype == dtype
    assert_allclose(stepped, gradient + 0.3 * change, rtol=1e-6)
    sums = quasi_newton._sum_loss_and_slope(stepped[0], gradient, change)
    assert_allclose(sums, [stepped[0].sum(), np.vdot(gradient, change)], rtol=1e-5)


def test_penalty_and_slope_equal_numpy(rng):
    penalty, theta, direction = rng.random((3, 7))
    expected = penalty @ theta**2 / 2, (penalty * theta) @ direction
    assert_allclose(quasi_newton._sum_penalty_and_slope(penalty, theta, direction), expected)


def test_systematic_sample_equals_searchsorted(rng):
    importances = rng.exponential(size=200) ** 3
    spacing = importances.sum() / 50
    indices, weights = quasi_newton._sample_systematically(importances, spacing, 50)
    assert_array_equal(indices, importances.cumsum().searchsorted(spacing * np.arange(0.5, 50)))
    assert_allclose(weights, spacing / importances[indices])


def test_dot_and_substitutions_equal_numpy(rng):
    L, (a, b) = np.tril(rng.random((7, 7))) + np.eye(7), rng.normal(size=(2, 7))
    assert lbfgs._compute_dot(a, b) == pytest.approx(a @ b)
    for substitute, matrix in (lbfgs._substitute_forward, L), (lbfgs._substitute_backward, L.T):
        substitute(L, solution := b.copy())
        assert_allclose(matrix @ solution, b)


def test_column_sums_and_mean_deviations_equal_numpy(rng):
    X = rng.normal(size=(11, 3)) * (rng.random((11, 3)) < 0.6)
    assert_allclose(standardized._sum_values_and_squares(X), [X.sum(axis=0), (X**2).sum(axis=0)])
    expected = np.abs(X - X.mean(axis=0)).mean(axis=0)
    for stored in X, sparse.csr_array(X):
        assert_allclose(compute_mean_deviations(stored, X.mean(axis=0)), expected)


def test_written_csr_equals_dense_difference(rng):
    X, medians = rng.integers(3, size=(11, 3)).astype(float), np.array([0.0, 1, 2])
    values, columns, indptr = np.zeros(36), np.zeros(36, np.int32), np.zeros(12, np.int32)
    assert standardized._write_csr(X, medians, values, columns, indptr)
    assert indptr[-1] == np.count_nonzero(X - medians)
    assert_array_equal(sparse.csr_array((values, columns, indptr), X.shape).toarray(), X - medians)
    assert not standardized._write_csr(X, medians, values[:10], columns[:10], indptr)
