"""The linear models' default penalties: independent of units, and suited to the data and costs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from cstext import (
    OneSidedReduction,
    RegressionReduction,
    SigmoidRiskClassifier,
    SmoothOneSidedRegressor,
    WeightedLikelihoodClassifier,
)
from cstext._numeric.deviations import compute_median_deviations
from cstext.metrics import normalized_cost
from cstext.reductions.least_squares import LeastSquares
from cstext.solvers.linear import ridge

pytestmark = pytest.mark.filterwarnings("error")
SURROGATES = [WeightedLikelihoodClassifier, SigmoidRiskClassifier]
each_surrogate = pytest.mark.parametrize("cls", SURROGATES)
each_container = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])


def make_smooth_reduction(cost_matrix):
    return OneSidedReduction(SmoothOneSidedRegressor(), cost_matrix=cost_matrix)


each_model = pytest.mark.parametrize(
    "make_model", [*SURROGATES, RegressionReduction, make_smooth_reduction]
)


def make_data(row_count, seed, feature_count=3, separation=2.0, priors=(0.5, 0.5)):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(priors), row_count, p=priors)
    X = rng.normal(size=(row_count, feature_count))
    return X + separation * np.eye(len(priors), feature_count, k=-1)[y], y


def make_cost_matrix(ratio, class_count=2):
    M = 1 - np.eye(class_count)
    M[-1] *= ratio
    return M


def compute_test_cost(model, X, y, row_count):
    decisions = model.fit(X[:row_count], y[:row_count]).predict(X[row_count:])
    return normalized_cost(y[row_count:], decisions, cost_matrix=model.cost_matrix)


def compute_expected_deviations(X):
    deviations = np.abs(X - np.median(X, axis=0))
    return np.array([np.median(column[column > 0]) for column in deviations.T])


@each_container
@pytest.mark.parametrize("row_count", [20, 21])
def test_median_deviations_equal_numpy(container, row_count):
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, 200)).round(1) * (
        rng.random((row_count, 200)) < rng.random(200)
    )
    X[:, ::3] = X[:, ::3].round()
    X[0] = 9
    assert_allclose(compute_median_deviations(container(X)), compute_expected_deviations(X))


@each_model
@each_container
@pytest.mark.parametrize("priors", [(0.8, 0.2), (0.4, 0.3, 0.3)])
@pytest.mark.parametrize("feature_count", [6, 250])
def test_decisions_do_not_depend_on_feature_units(make_model, container, priors, feature_count):
    X, y = make_data(700, 10, feature_count, separation=3, priors=priors)
    X[:, 3:5] = X[:, 3:5] > 1.5
    rng = np.random.default_rng(11)
    factors = rng.choice([-1, 1], feature_count) * 10 ** rng.uniform(-8, 8, feature_count)
    converted = container((X + rng.choice([0, 3, 1e4], feature_count)) * factors)
    M = make_cost_matrix(20, len(priors))
    expected = make_model(cost_matrix=M).fit(X[:200], y[:200]).predict(X)
    assert len(set(expected)) == len(priors)
    model = make_model(cost_matrix=M).fit(converted[:200], y[:200])
    assert_array_equal(model.predict(converted), expected)


@each_model
def test_rounding_in_a_constant_column_is_not_a_feature(make_model):
    X, y = make_data(200, 12)
    padded = np.column_stack([X, np.where(y, 0.1 + 0.2, 0.3)])
    model = make_model(cost_matrix=None)
    assert_array_equal(model.fit(padded, y).predict(padded), model.fit(X, y).predict(X))


def test_auto_equals_logistic_regression_on_rescaled_features():
    X, y = make_data(300, 13, separation=4)
    X *= [1e-4, 1, 1e4]
    model = WeightedLikelihoodClassifier(cost_matrix=make_cost_matrix(100)).fit(X, y)
    weights = np.where(y, 100, 1) / np.where(y, 100, 1).mean()
    assert pytest.approx(len(y) / (2 * weights[y == 0].sum())) == model.C_
    units = compute_expected_deviations(X)
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    reference.fit(X / units, y, sample_weight=model.C_ * weights)
    assert_allclose(model.coef_ * units, reference.coef_, atol=1e-4)


@pytest.mark.parametrize("make_model", [*SURROGATES, RegressionReduction])
def test_rare_uninformative_flags_add_little_cost(make_model):
    X, y = make_data(5500, 14)
    flags = np.random.default_rng(15).random((len(y), 200)) < 0.01
    model = make_model(cost_matrix=make_cost_matrix(3))
    padded = sparse.csr_array(np.column_stack([X, flags]))
    assert compute_test_cost(model, padded, y, 500) < 1.25 * compute_test_cost(model, X, y, 500)


def test_an_outlier_does_not_inflate_the_penalty():
    X, y = make_data(3300, 16)
    model = SigmoidRiskClassifier(cost_matrix=make_cost_matrix(1))
    expected = compute_test_cost(model, X, y, 300)
    X[y.argmin(), 0] = 99_999
    assert compute_test_cost(model, X, y, 300) == pytest.approx(expected, abs=0.02)


@each_surrogate
@pytest.mark.parametrize("priors", [(0.5, 0.5), (0.9, 0.1), (0.3, 0.3, 0.4)])
@pytest.mark.parametrize("ratio", [1, 100, 10_000])
def test_separable_classes_beat_the_constant_at_any_cost_ratio(cls, priors, ratio):
    X, y = make_data(2300, 17, separation=8, priors=priors)
    assert compute_test_cost(cls(cost_matrix=make_cost_matrix(ratio, len(priors))), X, y, 300) < 0.2


@each_surrogate
def test_skewed_costs_do_not_remove_the_penalty_from_uninformative_features(cls):
    X, y = make_data(2200, 18, feature_count=50, separation=0)
    assert compute_test_cost(cls(cost_matrix=make_cost_matrix(1000)), X, y, 200) < 1.05


def test_the_likelihood_strengthens_the_penalty_on_many_weak_features():
    models = [
        WeightedLikelihoodClassifier(C, cost_matrix=make_cost_matrix(100)) for C in (1, "auto")
    ]
    costs = []
    for seed in range(5):
        X, y = make_data(3300, seed, feature_count=150, separation=3)
        X /= compute_expected_deviations(X[:300])
        costs.append([compute_test_cost(model, X, y, 300) for model in models])
    fixed_cost, auto_cost = np.mean(costs, axis=0)
    assert auto_cost < 1.1 < 1.5 < fixed_cost


@pytest.mark.parametrize("feature_count", [100, 198, 199, 200, 400])
def test_regression_beats_the_constant_with_as_many_features_as_rows(feature_count):
    X, y = make_data(2200, 19, feature_count, separation=4)
    assert compute_test_cost(RegressionReduction(cost_matrix=make_cost_matrix(2)), X, y, 200) < 0.7


@each_container
@pytest.mark.parametrize("feature_count", [30, 150])
@pytest.mark.parametrize("is_iterative", [False, True])
def test_ridge_equals_scikit_learn_at_the_alpha_of_least_gcv(
    container, feature_count, is_iterative, monkeypatch
):
    if is_iterative:
        monkeypatch.setattr(ridge, "_MAX_GRAM_FEATURES", 0)
        monkeypatch.setattr(ridge, "_MAX_GRAM_ROWS", 0)
    rng = np.random.default_rng(20)
    X = rng.exponential(size=(100, feature_count)) * (rng.random((100, feature_count)) < 0.4)
    Y = X[:, :10].sum(axis=1, keepdims=True) + rng.normal(size=(100, 2)) * [2, 6]
    centered = X - X.mean(axis=0)
    Z = centered * np.abs(centered).mean(axis=0) / X.var(axis=0)

    def compute_gcv(alpha, target):
        hat = Z @ np.linalg.solve(Z.T @ Z + alpha * np.eye(feature_count), Z.T) + 1 / len(Z)
        return np.sum((target - hat @ target) ** 2) / (len(Z) - 1 - np.trace(hat)) ** 2

    model = LeastSquares("auto").fit(container(X), Y)
    for target, alpha, estimates in zip(Y.T, model.alpha_, model.predict(X).T, strict=True):
        assert_allclose(estimates, Ridge(alpha).fit(Z, target).predict(Z), atol=1e-6)
        min_gcv = min(compute_gcv(each, target) for each in np.logspace(0, 5, 30))
        assert compute_gcv(alpha, target) < (1.05 if is_iterative else 1.01) * min_gcv
    for alpha in (0, 5):
        expected = Ridge(alpha + 1e-8, solver="svd").fit(Z, Y).predict(Z)
        assert_allclose(LeastSquares(alpha).fit(container(X), Y).predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("alpha", [-1, np.nan, "gcv", None])
def test_error_names_invalid_alpha(alpha):
    with pytest.raises(ValueError, match=r"^alpha"):
        LeastSquares(alpha).fit([[0], [1]], [0, 1])
