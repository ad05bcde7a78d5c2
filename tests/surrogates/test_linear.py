"""The two linear surrogates against scikit-learn, cvxpy, SciPy and random restarts."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from cstext import SigmoidRiskClassifier, WeightedLikelihoodClassifier, datasets, losses
from cstext._numeric.standardized import StandardizedMatrix
from cstext.costs import cost_vectors, from_pcf, normalize, randomized_proportional

pytestmark = pytest.mark.filterwarnings("error")
LOSSES = {
    WeightedLikelihoodClassifier: losses.weighted_likelihood,
    SigmoidRiskClassifier: losses.sigmoid,
}
each_surrogate = pytest.mark.parametrize("cls", LOSSES)


def make_data(K=2, N=300, d=5):
    X, y = make_classification(
        N, d, n_informative=4, n_redundant=0, n_classes=K, flip_y=0.1, random_state=0
    )
    return X, y, (1 - np.eye(K))[y] * np.random.default_rng(0).uniform(1, 9, (N, K))


def compute_objective(model, X, costs):
    loss = LOSSES[type(model)](model.decision_function(X), normalize(costs)[0])
    return np.sum(model.coef_**2) / 2 + model.C * loss.sum()


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize(("N", "d"), [(300, 5), (5000, 30)])
def test_two_classes_equal_weighted_logistic_regression(C, N, d):
    X, y, costs = make_data(N=N, d=d)
    model = WeightedLikelihoodClassifier(C).fit(X, y, costs=costs)
    weights = costs.max(axis=1)
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    reference.fit(X, y, sample_weight=C * weights / weights.mean())
    assert_allclose(model.coef_, reference.coef_, atol=2e-5)
    assert_allclose(model.intercept_, reference.intercept_, atol=2e-5)


def test_wide_sparse_features_give_scikit_learn_coefficients():
    X = sparse.random_array((400, 3000), density=0.01, random_state=0, format="csr")
    y = np.arange(400) % 2
    model = WeightedLikelihoodClassifier(10).fit(X, y)
    reference = LogisticRegression(tol=1e-9).fit(X, y, sample_weight=np.full(len(y), 10.0))
    assert_allclose(model.coef_, reference.coef_, atol=2e-3)


def test_k_classes_equal_cvxpy():
    X, _, costs = make_data(K=3, N=100)
    excess_costs = normalize(costs)[0]
    savings = excess_costs.max(axis=1, keepdims=True) - excess_costs
    W, b = cp.Variable((3, 5)), cp.Variable((1, 3))
    f = X @ W.T + np.ones((100, 1)) @ b
    loss = savings.sum(axis=1) @ cp.log_sum_exp(f, axis=1) - cp.sum(cp.multiply(savings, f))
    minimum = cp.Problem(cp.Minimize(cp.sum_squares(W) / 2 + 2 * loss)).solve(solver="CLARABEL")
    model = WeightedLikelihoodClassifier(2).fit(X, costs=costs)
    assert model.objective_ == pytest.approx(minimum, rel=1e-7)
    assert_allclose(model.coef_, W.value, atol=1e-3)


@each_surrogate
@pytest.mark.parametrize("K", [2, 4])
def test_reported_objective_equals_formula_and_is_a_local_minimum(cls, K):
    X, _, costs = make_data(K)
    model = cls(C=0.5).fit(X, costs=costs)
    assert model.objective_ == pytest.approx(compute_objective(model, X, costs), rel=1e-10)
    theta = np.column_stack([model.coef_, model.intercept_])

    def compute_objective_at(point):
        model.coef_, model.intercept_ = np.split(point.reshape(theta.shape), [5], axis=1)
        model.intercept_ = model.intercept_.ravel()
        return compute_objective(model, X, costs)

    assert optimize.minimize(compute_objective_at, theta.ravel()).fun == pytest.approx(
        model.objective_, rel=1e-7
    )


@each_surrogate
@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sparse.csr_matrix])
def test_fit_is_invariant_to_offsets_and_constant_features(cls, K, container):
    X, _, costs = make_data(K)
    X[X < 0] = 0
    shifted = container(np.column_stack([X + 1.7e9 * (np.arange(5) == 0), [[0, 1e18]] * len(X)]))
    reference, model = cls().fit(X, costs=costs), cls().fit(shifted, costs=costs)
    assert model.objective_ == pytest.approx(reference.objective_, rel=1e-6)
    assert_array_equal(model.coef_[:, 5:], 0)
    assert_array_equal(model.predict(shifted), reference.predict(X))


@each_surrogate
def test_features_of_any_scale_converge_in_few_steps(cls):
    X, _, costs = make_data()
    # In both fits the penalty on the last two features is negligible.
    moderate = cls(1).fit(X * [1e-9, 1, 1, 1e5, 1e5], costs=costs)
    large = X * [1e-9, 1, 1, 1e9, 1e15]
    large = np.column_stack([large, large[:, -1]])
    model = cls(1, max_iter=60).fit(large, costs=costs)
    assert compute_objective(model, large, costs) == pytest.approx(moderate.objective_, rel=1e-6)


@each_surrogate
@pytest.mark.parametrize("C", [1e-8, 1e8])
def test_extreme_penalties_on_separable_data(cls, C):
    X, y = np.arange(10.0)[:, None], np.arange(10) > 3
    expected = y if C > 1 else np.ones(10, bool)
    assert_array_equal(cls(C).fit(X, y).predict(X), expected)


@each_surrogate
@pytest.mark.parametrize("K", [2, 3])
def test_degenerate_costs_give_the_optimal_decision(cls, K):
    X, y, costs = make_data(K)
    assert cls().fit(X, costs=0 * costs).objective_ == 0
    assert cls().fit(X[:1], costs=costs[:1]).predict(X[:1]) == y[0]
    one_expensive_row = np.vstack([1e6 * costs[:1], costs[1:]])
    assert cls().fit(X, costs=one_expensive_row).predict(X[:1]) == y[0]
    one_negative_column = -costs.max(axis=1, keepdims=True) * (np.arange(K) == 1)
    assert_array_equal(cls().fit(X, costs=one_negative_column).predict(X), 1)


def test_sigmoid_always_takes_a_decision_that_is_always_cheapest():
    """The likelihood of K > 2 classes may not: it also rewards the second cheapest decision."""
    X, _, costs = make_data(K=3)
    costs[:, 1] = -1
    assert_array_equal(SigmoidRiskClassifier().fit(X, costs=costs).predict(X), 1)


@each_surrogate
def test_an_extra_decision_is_taken_where_the_classes_overlap(cls):
    rng = np.random.default_rng(0)
    y = rng.choice(["ill", "well"], 2000)
    X = rng.normal(np.where(y == "ill", 1, -1))[:, None]
    M = pd.DataFrame([[0, 10, 2], [10, 0, 2]], ["ill", "well"], ["ill", "well", "refer"])
    model = cls(cost_matrix=M).fit(X, y)
    assert model.predict([[-3], [0], [3]]).tolist() == ["well", "refer", "ill"]
    assert_array_equal(cls().fit(X, costs=cost_vectors(y, M)).coef_, model.coef_)
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("N", [200, 20_000])
@pytest.mark.parametrize("outlier", [1e2, 1e3, 1e4, 1e6])
def test_outlier_adds_at_most_its_cost_to_sigmoid_objective(outlier, N):
    y = np.repeat([-1, 1], N // 2)
    X = np.random.default_rng(0).normal(y)[:, None]
    without_outlier = SigmoidRiskClassifier(1).fit(X, y)
    with_outlier = SigmoidRiskClassifier(1).fit(np.vstack([X, [outlier]]), np.append(y, -1))
    assert with_outlier.objective_ == pytest.approx(without_outlier.objective_ + 1)


@pytest.mark.parametrize("N", [200, 20_000])
@pytest.mark.parametrize("outlier", [1e3, 1e6])
def test_correctly_classified_outlier_does_not_change_likelihood_objective(outlier, N):
    y = np.repeat([-1, 1], N // 2)
    X = np.random.default_rng(0).normal(y)[:, None]
    with_outlier = WeightedLikelihoodClassifier(1).fit(np.vstack([X, [outlier]]), np.append(y, 1))
    assert with_outlier.objective_ == pytest.approx(
        WeightedLikelihoodClassifier(1).fit(X, y).objective_
    )


@each_surrogate
@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize("units", [1e-9, 1, 1e9, 1e30])
def test_float32_stage_does_not_change_the_objective(cls, K, units, monkeypatch):
    X, _, costs = make_data(K, N=4000)
    X = X * [units, 1, 1, 1, 1] + [0, 50, 1e6, 0, 0]
    model = cls(1).fit(X, costs=costs)
    assert model.objective_ == pytest.approx(compute_objective(model, X, costs), rel=1e-9)
    monkeypatch.setattr(StandardizedMatrix, "low_precision", property(lambda self: self))
    assert model.objective_ == pytest.approx(cls(1).fit(X, costs=costs).objective_, rel=1e-8)


@each_surrogate
def test_a_signal_in_the_small_difference_of_two_features_is_found(cls):
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], 10_000)
    common, signal = 1e4 * rng.normal(size=len(y)), rng.normal(y)
    assert cls(1).fit(X := np.column_stack([common, common + signal]), y).score(X, y) > 0.83


def test_scaled_one_hot_features_equal_logistic_regression():
    rng = np.random.default_rng(0)
    levels = rng.integers(40, size=(2, 27_000))
    X = scale(np.column_stack([*np.eye(40)[levels], rng.normal(size=27_000)]))
    y = X @ rng.normal(size=81) + 5 * rng.logistic(size=27_000) > 0
    assert StandardizedMatrix(X, floor=0).n_entries < X.size / 10  # They are read as sparse.
    model = WeightedLikelihoodClassifier(0.01).fit(X, y)
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    reference.fit(X, y, sample_weight=np.full(len(y), 0.01))
    assert_allclose(model.coef_, reference.coef_, atol=1e-4)
    assert_allclose(model.intercept_, reference.intercept_, atol=1e-4)


@each_surrogate
def test_max_iter_warns(cls):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        cls(max_iter=1).fit(*make_data()[:2])


@pytest.mark.parametrize(
    "parameters",
    [
        {"C": 0},
        {"C": "scale"},
        {"C": np.inf},
        {"tol": -1},
        {"max_iter": 1.5},
        {"n_random_starts": -1},
    ],
)
def test_error_names_the_invalid_parameter(parameters):
    with pytest.raises(ValueError, match=f"^{next(iter(parameters))} must"):
        SigmoidRiskClassifier(**parameters).fit(*make_data()[:2])


def test_error_names_the_overflowing_feature():
    with pytest.raises(ValueError, match="Feature 1 is too large"):
        WeightedLikelihoodClassifier().fit([[0, 1e200], [1, 0]], [0, 1])


@pytest.mark.parametrize(
    ("name", "pcf"), [("haberman", 0.3), ("heart", 0.1), ("german", 0.05), ("iris", None)]
)
def test_default_matches_a_hundred_random_starts(name, pcf):
    data = datasets.load(name)
    X, y = scale(pd.get_dummies(data.data).astype(float)), data.target
    M = randomized_proportional(y, 0) if pcf is None else from_pcf(pcf, y)
    default = SigmoidRiskClassifier(1, cost_matrix=M).fit(X, y)
    restarts = SigmoidRiskClassifier(1, cost_matrix=M, n_random_starts=100).fit(X, y)
    assert default.objective_ <= 1.0001 * restarts.random_objectives_.min()
    assert default.objective_ < 0.99 * restarts.random_objectives_.max()  # Some are local minima.
    other_seed = SigmoidRiskClassifier(1, cost_matrix=M, random_state=None).fit(X, y)
    assert_array_equal(other_seed.coef_, default.coef_)


@pytest.mark.parametrize("cls", [WeightedLikelihoodClassifier, SigmoidRiskClassifier])
def test_predict_before_fit_raises_not_fitted_error(cls):
    with pytest.raises(NotFittedError):
        cls().predict([[0.0]])
