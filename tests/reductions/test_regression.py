"""The reduction to regression against least squares by NumPy, and over other regressors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cstext import RegressionReduction
from cstext.reductions.least_squares import LeastSquares

random = np.random.default_rng(0)
X = random.normal(size=(80, 3))
COSTS = X @ random.normal(size=(3, 4)) + random.normal(size=(80, 4))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_estimates_are_least_squares_in_any_units_of_the_features(container):
    design = np.column_stack([X, np.ones(len(X))])
    expected = design @ np.linalg.lstsq(design, COSTS, rcond=None)[0]
    features = container(X * [1e7, 1, 1e-6] + [1.7e9, 0, 0])
    model = RegressionReduction(LeastSquares()).fit(features, costs=COSTS)
    assert_allclose(model.predict_cost(features), expected, atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("max_duration", [0.1, 15, 60, 1e4])
def test_a_duration_between_two_timestamps_is_found_among_one_hot_features(container, max_duration):
    rng = np.random.default_rng(0)
    start, fraction = 1.7e9 + rng.uniform(0, 3e7, 2000), rng.random(2000)
    others = np.column_stack([np.eye(40)[rng.integers(40, size=2000)], rng.normal(size=(2000, 9))])
    costs = np.column_stack([fraction > 0.5, fraction <= 0.5]).astype(float)
    design = np.column_stack([start / 3e7, fraction, others])
    expected = design @ np.linalg.lstsq(design, costs, rcond=None)[0]
    features = container(np.column_stack([start, start + max_duration * fraction, others]))
    model = RegressionReduction(LeastSquares()).fit(features, costs=costs)
    assert_allclose(model.predict_cost(features), expected, atol=1e-4)
    default = RegressionReduction().fit(features, costs=costs)
    assert_allclose(default.predict_cost(features), expected, atol=0.02)


def test_duration_is_fitted_next_to_a_dominant_feature():
    start, (main, minor, _) = 1.7e9 + 1e7 * X[:, 2], X.T
    costs = np.column_stack([100 + 10 * main + minor, 0 * main])
    features = np.column_stack([start, start + 5 * minor, main])
    assert_allclose(
        RegressionReduction().fit(features, costs=costs).predict_cost(features), costs, atol=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
def test_ill_conditioned_polynomial_features_reach_least_squares_error(seed):
    year = np.random.default_rng(seed).uniform(2000, 2020, 5000)
    costs = np.column_stack([2 + np.sin(year / 3), 0 * year])
    expected = np.polynomial.Polynomial.fit(year, costs[:, 0], 4)(year)
    powers = np.vander(year, 5)[:, :-1]
    estimates = RegressionReduction().fit(powers, costs=costs).predict_cost(powers)
    assert np.mean((estimates - costs) ** 2, axis=0)[0] < 1.01 * np.var(expected - costs[:, 0])


def test_rounded_sum_of_features_is_treated_as_collinear():
    exact = np.column_stack([X, X.sum(axis=1)])
    model = RegressionReduction().fit(exact.round(7), costs=COSTS)
    assert_allclose(model.predict_cost(exact.round(3)), model.predict_cost(exact), atol=0.01)


@pytest.mark.parametrize(
    "extra",
    [
        np.column_stack([X[:, 0] + X[:, 1], np.eye(4)[np.arange(80) % 4]]),
        X[:, :1] + 1e-5 * COSTS[:, :1],
        random.normal(size=(80, 200)),
    ],
    ids=["redundant", "nearly redundant", "wide"],
)
def test_collinear_features_get_minimum_norm_standardised_weights(extra):
    features = np.column_stack([X, extra])
    center = features.mean(axis=0)
    scale = features.var(axis=0) / np.abs(features - center).mean(axis=0)
    excess_costs = COSTS - COSTS.min(axis=1, keepdims=True)
    W = np.linalg.pinv((features - center) / scale, 1e-9) @ (
        excess_costs - excess_costs.mean(axis=0)
    )
    model = RegressionReduction(LeastSquares()).fit(features, costs=excess_costs)
    new = features[::-1] + 1
    expected = (new - center) / scale @ W + excess_costs.mean(axis=0)
    assert_allclose(model.predict_cost(new), expected, atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "regressor",
    [Ridge(30), Ridge(fit_intercept=False), Ridge(positive=True), LinearRegression()],
    ids=str,
)
def test_multioutput_fit_equals_separate_fits(regressor, container):
    joint = RegressionReduction(regressor).fit(container(X), costs=COSTS)
    separate = RegressionReduction(make_pipeline(regressor)).fit(container(X), costs=COSTS)
    assert_allclose(
        joint.predict_cost(container(X)), separate.predict_cost(container(X)), atol=1e-9
    )


def test_regressor_that_requires_non_negative_targets_is_supported():
    model = RegressionReduction(PoissonRegressor(tol=1e-9)).fit(X, costs=COSTS)
    assert_allclose(model.predict_cost(X).mean(axis=0), COSTS.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("container", [list, pd.DataFrame])
def test_regressor_receives_unconverted_features(container):
    rows = container([["red", 1], ["blue", 2], ["red", 3], ["blue", 4]])
    encoder = make_column_transformer((OneHotEncoder(), [0]), remainder="passthrough")
    costs = np.array([[1, 3], [4, 2], [3, 5], [6, 4]])
    model = RegressionReduction(make_pipeline(encoder, LinearRegression())).fit(rows, costs=costs)
    assert_allclose(model.predict_cost(rows), costs)


def test_nan_estimates_raise_in_predict():
    model = RegressionReduction().fit(X, costs=COSTS)
    model.estimators_[1].intercept_ = np.nan
    with pytest.raises(ValueError, match="row 0 of X are NaN"):
        model.predict(X)
