"""OSR-SVM and one-sided SVR against cvxpy, LIBSVM, closed forms and ill-conditioned input."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR

from cstext import OSRSVM, OSRSVMCV, OneSidedReduction, OneSidedSVR

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

SHAPE = {"gamma": 0.3, "degree": 3, "coef0": 1.0}
KERNELS = {
    "perceptron": lambda A, B: -cdist(A, B),
    "rbf": lambda A, B: np.exp(-0.3 * cdist(A, B, "sqeuclidean")),
    "linear": lambda A, B: A @ B.T,
    "poly": lambda A, B: (0.3 * A @ B.T + 1) ** 3,
}
M = np.array([[0, 1, 4], [7, 0, 2], [1, 3, 0]])


def compute_laplacian_kernel(A, B):
    return np.exp(-cdist(A, B, "cityblock") / 3)


def make_sample(N, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, 4))
    return X, (X[:, :3] + 0.5 * rng.normal(size=(N, 3))).argmax(axis=1)


def make_cost_vectors(kind, y):
    rng = np.random.default_rng(1)
    varied = M[y] * rng.exponential(size=(len(y), 3)) + rng.normal(size=(len(y), 1))
    return {
        "varied": varied,
        "tied": rng.integers(0, 3, (len(y), 3)).astype(float),
        "never cheapest": np.column_stack([varied, varied.max(axis=1) + rng.random(len(y))]),
        "always cheapest": np.column_stack([M[y], np.zeros(len(y))]),
    }[kind]


def make_regression_targets(costs):
    """The targets and directions of each class."""
    regrets = costs - costs.min(axis=1, keepdims=True)
    return (regrets / regrets[regrets > 0].mean()).T, np.where(regrets == 0, 1, -1).T


def solve_primal(G, t, z, C):
    """Solve the primal, which the package never does, on features that reproduce G."""
    centring = np.eye(len(G)) - 1 / len(G)
    values, vectors = np.linalg.eigh(centring @ G @ centring)
    kept = values > 1e-12 * values.max()
    features = vectors[:, kept] * np.sqrt(values[kept])
    w, b = cp.Variable(kept.sum()), cp.Variable()
    loss = cp.sum(cp.pos(cp.multiply(z, features @ w + b - t)))
    unit = min(C, 1)
    return unit * cp.Problem(cp.Minimize((cp.sum_squares(w) / 2 + C * loss) / unit)).solve(
        "CLARABEL"
    )


def compute_objectives(model, G, costs):
    """Each class's primal and dual objective, from the fitted attributes alone."""
    t, z = make_regression_targets(costs)
    beta = np.zeros(t.shape)
    beta[:, model.support_] = model.dual_coef_
    assert (-z * beta >= 0).all()
    assert (-z * beta <= model.C).all()
    assert (abs(beta.sum(axis=1)) <= 1e-9 * abs(beta).sum(axis=1)).all()
    penalty = (beta @ G * beta).sum(axis=1) / 2
    loss = np.maximum(z * (beta @ G + model.intercept_[:, None] - t), 0).sum(axis=1)
    return penalty + model.C * loss, (beta * t).sum(axis=1) - penalty


def assert_solves(model, G, costs):
    best = [
        solve_primal(G, t, z, model.C) for t, z in zip(*make_regression_targets(costs), strict=True)
    ]
    primal, dual = compute_objectives(model, G, costs)
    for value in (primal, dual, model.objective_, model.objective_ - model.duality_gap_):
        assert_allclose(value, best, rtol=1e-4, atol=1e-7 * min(model.C, 1))


@pytest.mark.parametrize("kind", ["varied", "tied", "never cheapest", "always cheapest"])
@pytest.mark.parametrize("C", [1e-3, 1, 1e3])
@pytest.mark.parametrize("kernel", KERNELS)
def test_objective_is_that_of_cvxpy(kernel, C, kind):
    X, y = make_sample(80)
    costs = make_cost_vectors(kind, y)
    model = OSRSVM(C, kernel, tol=1e-9, **SHAPE).fit(X, costs=costs)
    assert_solves(model, KERNELS[kernel](X, X), costs)


@pytest.mark.parametrize("C", [1e-3, 1e3])
@pytest.mark.parametrize("kernel", ["precomputed", compute_laplacian_kernel])
def test_custom_kernels_reach_optimum_and_predict_consistently(kernel, C):
    (X, y), (new, _) = make_sample(80), make_sample(20, seed=1)
    G, G_new, costs = (
        compute_laplacian_kernel(X, X),
        compute_laplacian_kernel(new, X),
        make_cost_vectors("varied", y),
    )
    train, test = (G, G_new) if kernel == "precomputed" else (X, new)
    model = OSRSVM(C, kernel, tol=1e-9).fit(train, costs=costs)
    assert_solves(model, G, costs)
    r = G_new[:, model.support_] @ model.dual_coef_.T + model.intercept_
    assert_allclose(model.predict_cost(test), model.cost_offset_ + model.cost_scale_ * r)


@pytest.mark.parametrize("C", [1e-3, 1e3])
@pytest.mark.parametrize("kernel", KERNELS)
def test_sparse_features_reach_optimum_and_predict_consistently(kernel, C):
    X, y = make_sample(80)
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((80, 5000))], format="csr")
    G, costs = KERNELS[kernel](X, X), make_cost_vectors("varied", y)
    model = OSRSVM(C, kernel, tol=1e-9, **SHAPE).fit(wide, costs=costs)
    assert kernel == "linear" or sparse.issparse(model.support_vectors_)
    assert_solves(model, G, costs)
    r = G[:, model.support_] @ model.dual_coef_.T + model.intercept_
    for rows in (wide, wide[:3], wide.toarray()):
        assert_allclose(-model.decision_function(rows), r[: rows.shape[0]], atol=1e-6)


@pytest.mark.parametrize("C", [1e-2, 1, 1e2])
@pytest.mark.parametrize("kernel", KERNELS)
def test_gap_brackets_the_optimum_at_the_default_tolerance(kernel, C):
    X, y = make_sample(80)
    G, costs = KERNELS[kernel](X, X), make_cost_vectors("varied", y)
    model = OSRSVM(C, kernel, **SHAPE).fit(X, costs=costs)
    best = np.array(
        [solve_primal(G, t, z, C) for t, z in zip(*make_regression_targets(costs), strict=True)]
    )
    assert (model.objective_ - model.duality_gap_ <= best * (1 + 1e-4)).all()
    assert (best <= model.objective_ * (1 + 1e-4)).all()
    assert (model.duality_gap_ <= C * len(X) * model.tol).all()


def test_classes_never_and_always_cheapest_are_constants_on_their_tightest_target():
    X, y = make_sample(60)
    never = np.linspace(3, 5, 60)
    model = OSRSVM().fit(X, costs=np.column_stack([M[y], never, np.zeros(60)]))
    assert not model.dual_coef_[3:].any()
    assert_allclose(model.predict_cost(X)[:, 3:], [[5, 0]] * 60, atol=1e-8)


@pytest.mark.parametrize("C", [0.3, 10])
@pytest.mark.parametrize("kernel", KERNELS)
def test_zero_one_costs_give_one_versus_all_with_twice_the_penalty(kernel, C):
    (X, y), (new, _) = make_sample(300), make_sample(300, seed=1)
    theirs = KERNELS[kernel] if kernel == "perceptron" else kernel
    ova = OneVsRestClassifier(SVC(C=2 * C, kernel=theirs, tol=1e-7, **SHAPE)).fit(X, y)
    osr = OSRSVM(C, kernel, tol=1e-7, **SHAPE).fit(X, y)
    assert_array_equal(osr.predict(new), ova.predict(new))
    # LIBSVM keeps its kernel rows in float32 whatever the tolerance.
    assert_allclose(osr.predict_cost(new), (1 - ova.decision_function(new)) / 2, atol=5e-3)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_gamma_and_defaults_match_scikit_learn(kernel, gamma):
    X, y = make_sample(100)
    X = 1.5 * X + [0, 1, 0, -1]
    f = OneVsRestClassifier(SVC(C=2, kernel=kernel, gamma=gamma, tol=1e-7)).fit(X, y)
    r = OSRSVM(1, kernel, gamma=gamma, tol=1e-7).fit(X, y)
    assert_allclose(r.predict_cost(X), (1 - f.decision_function(X)) / 2, atol=5e-3)


def make_ill_conditioned_cases(kind):
    X, y = make_sample(90)
    jitter = 1e-6 * np.random.default_rng(2).normal(size=X.shape)
    return {
        "plain": X,
        "timestamps": X + 1.7e9,
        "far clusters": X + 1e6 * (np.arange(90) % 2)[:, None],
        "near-duplicates": np.tile(X[:30], (3, 1)) + jitter,
        "duplicates": np.tile(X[:30], (3, 1)),
        "identical": np.ones_like(X),
        "tiny": 1e-20 * X,
        "huge": 1e20 * X,
    }[kind], y


ILL_CONDITIONED = [
    "plain",
    "timestamps",
    "far clusters",
    "near-duplicates",
    "duplicates",
    "identical",
]


@pytest.mark.parametrize("C", [1e-8, 1, 1e3, 1e8])
@pytest.mark.parametrize("kind", [*ILL_CONDITIONED, "tiny", "huge"])
@pytest.mark.parametrize("kernel", ["perceptron", "rbf"])
def test_ill_conditioned_input_has_valid_duality_gap_or_warns(kernel, kind, C):
    X, y = make_ill_conditioned_cases(kind)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = OSRSVM(C, kernel, max_iter=200_000, cost_matrix=M, **SHAPE).fit(X, y)
    assert np.isfinite(model.predict_cost(X)).all()
    if caught:
        assert C >= 1e3 or kind == "huge"
        assert [warning.category for warning in caught] == [ConvergenceWarning]
        assert "duality gap" in str(caught[0].message)
    else:
        primal, dual = compute_objectives(model, KERNELS[kernel](X, X), M[y])
        assert (primal - dual <= C * len(X) * model.tol).all()
        assert_allclose(model.objective_ - model.duality_gap_, dual, rtol=1e-3, atol=1e-12 * C)


@pytest.mark.parametrize("kernel", ["perceptron", "rbf"])
def test_large_offset_changes_no_estimate(kernel):
    X, y = make_sample(200)
    near, far = (OSRSVM(10, kernel, cost_matrix=M, **SHAPE).fit(X + a, y) for a in (0, 1.7e9))
    assert_allclose(far.predict_cost(X + 1.7e9), near.predict_cost(X), atol=0.03)


@pytest.mark.parametrize("C", [1e-2, 1, 1e4])
@pytest.mark.parametrize("kind", ["distances", "noise", "tanh"])
def test_indefinite_kernel_warns(kind, C):
    X, y = make_sample(100)
    noise = np.random.default_rng(0).normal(size=(100, 100))
    G = {"distances": cdist(X, X), "noise": noise + noise.T, "tanh": np.tanh(X @ X.T)}[kind]
    with pytest.warns(UserWarning, match="not positive semi-definite"):
        model = OSRSVM(C, "precomputed").fit(G, y)
    assert np.isfinite(model.predict_cost(G)).all()


@pytest.mark.parametrize("kernel", KERNELS)
def test_max_iter_warns_and_still_brackets_the_optimum(kernel):
    X, y = make_sample(300)
    with pytest.warns(ConvergenceWarning, match="3 of 3 subproblems.*duality gap.*max_iter"):
        early = OSRSVM(10, kernel, max_iter=2, cost_matrix=M, **SHAPE).fit(X, y)
    done = OSRSVM(10, kernel, tol=1e-6, cost_matrix=M, **SHAPE).fit(X, y)
    assert (early.objective_ - early.duality_gap_ < done.objective_).all()
    assert (done.objective_ < early.objective_).all()
    assert (early.n_iter_ <= 3).all()


@pytest.mark.parametrize("model", [OSRSVM(), OSRSVM(n_jobs=2), OSRSVMCV(3), OneSidedSVR()], ids=str)
def test_interrupted_refit_clears_fitted_state(model):
    def raise_interrupt(A, B):
        raise KeyboardInterrupt

    X, y = make_sample(60)
    model.fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(kernel=raise_interrupt).fit(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_solution_is_bitwise_independent_of_cache_size_and_n_jobs():
    X, y = make_sample(1200)
    first = OSRSVMCV([0.1, 10], cv=2, cost_matrix=M).fit(X, y)
    second = OSRSVMCV([0.1, 10], cv=2, cost_matrix=M, cache_size=0.1, n_jobs=2).fit(X, y)
    assert_array_equal(first.cv_costs_, second.cv_costs_)
    assert_array_equal(first.dual_coef_, second.dual_coef_)
    assert_array_equal(first.predict_cost(X), second.predict_cost(X))


@pytest.mark.parametrize("cv", [3, KFold(4, shuffle=True, random_state=0)], ids=["3", "KFold"])
@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
def test_cross_validation_equals_a_grid_search(kernel, cv):
    X, y = make_sample(150)
    X = compute_laplacian_kernel(X, X) if kernel == "precomputed" else X
    Cs, common = [0.03, 0.3, 3, 30], {"kernel": kernel, "tol": 1e-8, "cost_matrix": M, **SHAPE}
    ours = OSRSVMCV(Cs[::-1], cv, **common).fit(X, y)
    theirs = GridSearchCV(OSRSVM(**common), {"C": Cs}, cv=cv).fit(X, y)
    scores = [theirs.cv_results_[f"split{fold}_test_score"] for fold in range(theirs.n_splits_)]
    assert_allclose(ours.cv_costs_, 1 - np.transpose(scores))
    assert theirs.best_params_ == {"C": ours.C_}
    assert_array_equal(ours.predict_cost(X), theirs.best_estimator_.predict_cost(X))


def test_cross_validation_splits_cost_vectors_with_their_rows():
    X, y = make_sample(120)
    costs, Cs, folds = make_cost_vectors("varied", y), [0.1, 1, 10], list(KFold(3).split(X))

    def compute_held_out_cost(C, train, test):
        decided = OSRSVM(C, tol=1e-8).fit(X[train], costs=costs[train]).predict(X[test])
        return costs[test, decided].mean()

    model = OSRSVMCV(Cs, folds, tol=1e-8).fit(X, costs=costs)
    assert_allclose(
        model.cv_costs_, [[compute_held_out_cost(C, *fold) for fold in folds] for C in Cs]
    )


@pytest.mark.parametrize("kind", ["varied", "tied", "never cheapest", "always cheapest"])
def test_general_reduction_is_osr_svm_by_default(kind):
    (X, y), (new, _) = make_sample(150), make_sample(50, seed=1)
    costs = make_cost_vectors(kind, y)
    general, fast = OneSidedReduction().fit(X, costs=costs), OSRSVM().fit(X, costs=costs)
    assert_allclose(general.predict_cost(new), fast.predict_cost(new), rtol=0, atol=1e-10)
    assert_array_equal(general.predict(new), fast.predict(new))


@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_upper_and_lower_bound_rows_equal_standard_svr(kernel, epsilon):
    (X, y), (new, _) = make_sample(101), make_sample(50, seed=1)
    t = 5 * np.sin(X[:, 0]) + y
    expected = SVR(C=2, kernel=kernel, epsilon=epsilon, tol=1e-7, **SHAPE).fit(X, t).predict(new)
    model = OneSidedSVR(2, kernel, tol=1e-7, **SHAPE)
    model.fit(np.vstack([X, X]), np.append(t + epsilon, t - epsilon), np.repeat([1, -1], 101))
    assert_allclose(model.predict(new), expected, atol=1e-3)
    if epsilon == 0:
        assert_allclose(model.fit(X, t).predict(new), expected, atol=1e-3)


@pytest.mark.parametrize("C", [1e-8, 0.25, 1, 1e8])
def test_two_examples_have_a_closed_form(C):
    model, alpha = OneSidedSVR(C).fit([[0], [1]], [0, 2], direction=[+1, -1]), min(C, 1)
    assert_allclose(model.dual_coef_, [-alpha, alpha])
    assert_allclose(model.predict([[-5], [0.5], [7]]), [1 - alpha, 1, 1 + alpha], atol=1e-12)
    assert model.objective_ == pytest.approx(2 * alpha - alpha**2)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("direction", "constant"), [(1, np.min), (-1, np.max), (0, np.median)])
def test_identical_rows_give_the_best_constant(kernel, direction, constant):
    t = np.random.default_rng(0).normal(size=101)
    model = OneSidedSVR(kernel=kernel).fit(np.ones((101, 2)), t, np.full(101, direction))
    assert_allclose(model.predict([[1, 1]]), constant(t), atol=1e-3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6), (1e-4, 1e3)])
def test_regressor_is_equivariant_to_affine_targets(scale, shift):
    X, y = make_sample(100)
    t, z = M[y, 0], np.where(y == 0, 1, -1)
    expected = OneSidedSVR(tol=1e-8).fit(X, t, z).predict(X)
    moved = OneSidedSVR(C=scale).fit(X, scale * t + shift, z)
    assert_allclose((moved.predict(X) - shift) / scale, expected, atol=0.02)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": 0}, "C must be a positive"),
        ({"C": np.inf}, "C must be a positive"),
        ({"tol": -1}, "tol must be a positive"),
        ({"cache_size": 0}, "cache_size must be a positive"),
        ({"max_iter": 2.5}, "max_iter must be a positive whole"),
        ({"kernel": "sigmoid"}, "kernel must be"),
        ({"kernel": "rbf", "gamma": -1}, "gamma"),
        ({"kernel": "poly", "degree": 0}, "degree"),
        ({"kernel": "poly", "degree": 1000, "gamma": 10}, "too large"),
        ({"kernel": "precomputed"}, "square"),
    ],
)
@pytest.mark.parametrize("estimator", [OSRSVM, OneSidedSVR])
def test_invalid_parameters_raise(estimator, parameters, message):
    with pytest.raises(ValueError, match=message):
        estimator(**parameters).fit(*make_sample(20))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("matrix", [[[0, 1], [1, 0]], [[0, 1], [6, 0]]])
def test_two_classes_reach_optimum(kernel, matrix):
    X, y = make_sample(80)
    model = OSRSVM(2, kernel, tol=1e-9, cost_matrix=matrix, **SHAPE).fit(X, y % 2)
    assert_solves(model, KERNELS[kernel](X, X), np.array(matrix)[y % 2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kernel", KERNELS)
def test_float32_kernel_does_not_warn_indefinite(kernel):
    X, y = make_sample(200)
    G = KERNELS[kernel](X, X).astype(np.float32)
    assert OSRSVM(kernel="precomputed").fit(G, y).score(G, y) > 0.7


@pytest.mark.parametrize("C", [1e-8, 1, 1e8])
def test_kernel_rounding_error_above_tolerance_warns(C):
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        OSRSVM(C, "poly", max_iter=200_000, cost_matrix=M, **SHAPE).fit(
            *make_ill_conditioned_cases("timestamps")
        )
