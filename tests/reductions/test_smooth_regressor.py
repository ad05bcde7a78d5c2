"""The smooth one-sided loss and its regressor, against closed forms and other solvers."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from cstext import OneSidedReduction, OneSidedSVR, SmoothOneSidedRegressor, bounds, losses

random = np.random.default_rng(0)
X = random.normal(size=(80, 3))
t, z = X @ [1, -2, 0] + random.normal(size=80), random.choice([-1, 1], 80)


def test_loss_equals_formula_and_gradient_equals_finite_differences():
    r = X[:, 0]
    assert_allclose(losses.smooth_one_sided(r, t, z, 2), 2 * np.log1p(np.exp(z * (r - t) / 2)))
    for direction in (z, 0):
        above, below = (losses.smooth_one_sided(r + h, t, direction, 2) for h in (1e-6, -1e-6))
        slope = losses.smooth_one_sided_gradient(r, t, direction, 2)
        assert_allclose(slope, (above - below) / 2e-6, atol=1e-7)
    assert losses.smooth_one_sided([1e300, -1e300], 0, 1).tolist() == [1e300, 0]
    assert losses.smooth_one_sided(3, 3, 1) == pytest.approx(np.log(2))


@pytest.mark.parametrize("width", [0.01, 1, 30])
def test_bound_is_within_K_log_2_widths_of_the_unsmoothed_bound(width):
    r, c = np.random.default_rng(1).integers(0, 4, (2, 5000, 3))
    slack = bounds.smooth_one_sided(r, c, width) - bounds.one_sided(r, c)
    assert slack.min() >= -1e-12
    assert slack.max() == pytest.approx(3 * width * np.log(2))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("C", "width"), [(0.1, 1), (10, 0.1), (1, 20)])
def test_fit_equals_cvxpy(C, width, container):
    w, b = cp.Variable(3), cp.Variable()
    loss = width * cp.sum(cp.logistic(cp.multiply(z, X @ w + b - t) / width))
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss)).solve(cp.CLARABEL)
    model = SmoothOneSidedRegressor(C, width).fit(container(X), t, z)
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert_allclose(model.predict(container(X)), X @ w.value + b.value, atol=2e-3)


def test_equal_targets_give_logistic_regression():
    model = SmoothOneSidedRegressor(1, width=1).fit(X, np.zeros(80), z)
    assert_allclose(model.coef_, LogisticRegression(tol=1e-10).fit(X, -z).coef_[0], atol=1e-6)


def test_small_width_gives_the_linear_svr():
    svr = OneSidedSVR(kernel="linear", tol=1e-7).fit(X, t, z)
    smooth = SmoothOneSidedRegressor(1, width=1e-5).fit(X, t, z)
    assert_allclose(smooth.predict(X), svr.predict(X), atol=1e-3)


def test_reduction_never_predicts_a_decision_that_is_never_cheapest():
    M = {-1: {-1: 0, 1: 1, "refer": 0.01}, 1: {-1: 1, 1: 0, "refer": 0.01}}
    model = OneSidedReduction(SmoothOneSidedRegressor(), cost_matrix=M).fit(X, z)
    assert set(model.predict(X)) == {-1, 1}


def test_invalid_input_raises_and_max_iter_warns():
    for width in (0, -1, np.nan, [1, 2]):
        with pytest.raises(ValueError, match="width must be"):
            losses.smooth_one_sided(t, t, z, width)
        with pytest.raises(ValueError, match="width must be"):
            SmoothOneSidedRegressor(width=width).fit(X, t, z)
    with pytest.raises(ValueError, match="direction has shape"):
        SmoothOneSidedRegressor().fit(X, t, z[1:])
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        SmoothOneSidedRegressor(max_iter=1).fit(X, t, z)
