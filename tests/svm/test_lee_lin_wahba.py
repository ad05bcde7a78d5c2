"""Lee, Lin and Wahba's machine, against its primal in cvxpy and against LIBSVM."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from cstext import LeeLinWahbaSVM, losses
from cstext.costs import normalize
from cstext.datasets import GaussianClasses

X, y = GaussianClasses.ring(4).sample(40, random_state=0)
costs = np.random.default_rng(0).lognormal(size=(40, 4)) * (1 - np.eye(4))[y]


def compute_feature_map(kernel):
    if kernel == "linear":
        return X
    distances, norms = cdist(X, X), np.linalg.norm(X, axis=1)
    G = np.exp(-(distances**2)) if kernel == "rbf" else norms + norms[:, None] - distances
    values, vectors = np.linalg.eigh(G)
    return vectors * np.sqrt(values.clip(0))


@pytest.mark.parametrize("kernel", ["perceptron", "rbf", "linear"])
@pytest.mark.parametrize("C", [1e-3, 1, 30])
@pytest.mark.parametrize("K", [2, 4])
def test_fit_is_the_primal_optimum(kernel, C, K):
    phi, regrets = compute_feature_map(kernel), normalize(costs[:, :K])[0]
    W, b = cp.Variable((phi.shape[1], K)), cp.Variable((1, K))
    f = phi @ W + np.ones((40, 1)) @ b
    objective = cp.sum_squares(W) / 2 + C * cp.sum(cp.multiply(regrets, cp.pos(f + 1 / (K - 1))))
    zero_sum = [cp.sum(W, axis=1) == 0, cp.sum(b) == 0]
    optimum = cp.Problem(cp.Minimize(objective), zero_sum).solve(cp.CLARABEL)

    model = LeeLinWahbaSVM(C, kernel, gamma=1.0, tol=1e-5).fit(X, costs=costs[:, :K])
    expected = f.value if K > 2 else f.value[:, 1] - f.value[:, 0]
    assert_allclose(model.decision_function(X), expected, atol=2e-3)
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)
    assert model.objective_ - model.duality_gap_ <= optimum * (1 + 1e-7)
    assert model.duality_gap_ < 1e-3 * optimum
    paid = np.sum(W.value**2) / 2 + C * losses.lee_lin_wahba(f.value, regrets).sum()
    assert paid == pytest.approx(optimum, rel=1e-6)


def test_two_classes_give_a_weighted_svm():
    labels, M = y % 2, np.array([[0, 1], [4, 0]])
    weights = M[labels].sum(axis=1)
    svc = SVC(C=0.5, gamma=1.0, tol=1e-8).fit(X, labels, weights / weights.mean())
    model = LeeLinWahbaSVM(1, "rbf", gamma=1.0, tol=1e-5, cost_matrix=M).fit(X, labels)
    assert_allclose(model.decision_function(X) / 2, svc.decision_function(X), atol=1e-3)


def test_precomputed_kernel_gives_the_same_model_and_is_not_changed():
    G = -cdist(X, X)
    scores = LeeLinWahbaSVM(kernel="precomputed").fit(G, y).decision_function(G)
    assert_allclose(scores, LeeLinWahbaSVM().fit(X, y).decision_function(X), atol=1e-4)
    assert (-cdist(X, X) == G).all()


def test_linear_kernel_ignores_an_offset():
    near, far = (LeeLinWahbaSVM(kernel="linear").fit(X + shift, y) for shift in (0, 1e9))
    assert_allclose(far.decision_function(X + 1e9), near.decision_function(X), atol=1e-4)


def test_invalid_input_raises_and_max_iter_warns():
    with pytest.raises(ValueError, match="at most 10,000 rows"):
        LeeLinWahbaSVM().fit(np.zeros((10_001, 1)), np.arange(10_001) % 2)
    with pytest.raises(ValueError, match="not positive semidefinite"):
        LeeLinWahbaSVM(kernel=cdist).fit(X, y)
    with pytest.raises(ValueError, match="C must be"):
        LeeLinWahbaSVM(C=0).fit(X, y)
    with pytest.raises(ValueError, match="at least two classes"):
        losses.lee_lin_wahba([0], [1])
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        LeeLinWahbaSVM(max_iter=1).fit(X, y)
