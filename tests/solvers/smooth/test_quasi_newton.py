"""The parts of the smooth solver, and scoring in one pass, against plain NumPy and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from cstext import MinimumRiskClassifier, WeightedLikelihoodClassifier
from cstext._numeric.standardized import StandardizedMatrix
from cstext.base.linear import argmax_over_classes
from cstext.calibration.logistic import StandardizedLogisticRegression
from cstext.solvers.smooth.lbfgs import DEFAULT_CURVATURE, LBFGSInverseHessian

pytestmark = pytest.mark.filterwarnings("error")


def assert_products_equal_numpy(stored, X):
    rng, exact = np.random.default_rng(0), StandardizedMatrix(stored, floor=0)
    Z = np.column_stack([scale(X), np.ones(len(X))])
    for features, error in (exact, 1e-9), (exact.low_precision, 1e-3):
        for J in 1, 3:
            theta, weights = rng.normal(size=(J, Z.shape[1])), rng.normal(size=(J, len(X)))
            assert_allclose(features.compute_scores(theta), theta @ Z.T, atol=error)
            assert_allclose(features.compute_weighted_sums(weights), weights @ Z, atol=10 * error)
        examples = np.array([len(X) - 1, 0, len(X) // 2])
        assert_allclose(features.select_rows(examples), Z[examples], atol=error)
        assert_allclose(features.squared_norms, (Z**2).sum(axis=1), rtol=error)
    return exact


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("N", "d"), [(1, 2), (1008, 3), (1009, 9), (3024, 9), (203, 65)])
def test_products_equal_explicit_standardised_matrix_in_every_layout(container, N, d):
    X = np.random.default_rng(0).normal(1, 3, (N, d))
    assert_products_equal_numpy(container(X), X)


def test_duplicate_sparse_entries_are_summed_without_mutating_input():
    X = sparse.csr_array(([1.0, 2, 5, 4], [1, 1, 0, 1], [0, 3, 4, 4]))
    assert_products_equal_numpy(X, np.array([[5.0, 3], [0, 4], [0, 0]]))
    assert X.indices.tolist() == [1, 1, 0, 1]


def test_dense_matrix_with_sparse_sampled_rows_is_not_converted():
    X = np.random.default_rng(0).normal(size=(21_000, 100))
    X[::211] = 0
    assert assert_products_equal_numpy(X, X).n_entries == X.size


@pytest.mark.parametrize("n_steps", [0, 3, 14])
@pytest.mark.parametrize("factored", [False, True])
def test_two_loop_recursion_equals_bfgs_update_of_last_ten_pairs(n_steps, factored):
    rng, approximation, identity = np.random.default_rng(0), LBFGSInverseHessian(7), np.eye(7)
    hessian, initial_hessian = (np.cov(rng.normal(size=(7, 20))) for _ in range(2))
    inverse = np.linalg.inv(initial_hessian) if factored else identity / DEFAULT_CURVATURE
    if factored:
        approximation.cholesky_factor = np.linalg.cholesky(initial_hessian)
    pairs = [(step, hessian @ step) for step in rng.normal(size=(n_steps, 7))]
    for step, change in pairs:
        approximation.add_correction_pair(step, change)
        approximation.add_correction_pair(
            step, -change
        )  # A pair with negative curvature is skipped.
    for step, change in pairs[-1:]:
        inverse *= step @ change / (change @ inverse @ change)
    for step, change in pairs[-10:]:
        V = identity - np.outer(step, change) / (step @ change)
        inverse = V @ inverse @ V.T + np.outer(step, step) / (step @ change)
    gradient = rng.normal(size=7)
    assert_allclose(approximation.compute_search_direction(gradient), -inverse @ gradient)


def test_converges_along_low_curvature_direction_with_many_features():
    rng = np.random.default_rng(0)
    y, X = rng.choice([-1, 1], 2000), rng.normal(size=(2000, 200))
    X[:, 0] *= 1e5
    X[:, 1] = X[:, 0] + rng.normal(y)
    assert WeightedLikelihoodClassifier(1).fit(X, y).coef_[0, 1] > 1.5


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("N", "d", "K"), [(200, 5, 2), (3000, 10, 4), (1500, 200, 2)])
@pytest.mark.parametrize("C", [0.01, 10])
def test_standardised_logistic_regression_equals_scikit_learn(container, N, d, K, C):
    X, y = make_classification(N, d, n_informative=3, n_classes=K, flip_y=0.1, random_state=0)
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    reference.fit(scale(X), y, sample_weight=np.full(N, C))
    rounding = np.where(y == 0, 0.1 + 0.2, 0.3)  # Standardising must not amplify this.
    transformed = container(np.column_stack([X * np.logspace(-6, 6, d), rounding, np.zeros(N)]))
    model = StandardizedLogisticRegression(C).fit(transformed, y)
    assert_allclose(model.predict_proba(transformed), reference.predict_proba(scale(X)), atol=2e-5)


@pytest.mark.parametrize("cls", [WeightedLikelihoodClassifier, MinimumRiskClassifier])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("invalid_value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize(("K", "constant"), [(2, False), (2, True), (3, False)])
def test_non_finite_features_raise(cls, container, invalid_value, message, K, constant):
    X, y = np.random.default_rng(0).normal(size=(30, 2)) * [1, not constant], np.arange(30) % K
    model = cls().fit(X, y)
    X[-1, 1] = invalid_value
    with pytest.raises(ValueError, match=f"X contains {message}"):
        model.predict(container(X))
    with pytest.raises(ValueError, match=f"X contains {message}"):
        model.fit(container(X), y)


@pytest.mark.parametrize("K", [2, 5])
def test_argmax_over_classes_returns_first_maximum(K):
    scores = np.random.default_rng(0).choice([-np.inf, -1, 0, 1, np.inf], (K, 2500))
    assert_array_equal(argmax_over_classes(scores), scores.argmax(axis=0))
    assert_array_equal(argmax_over_classes(scores[:1]), scores[0] > 0)
