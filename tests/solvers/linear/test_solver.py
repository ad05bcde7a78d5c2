"""The linear solver against cvxpy, LIBSVM and its own certificate, recomputed independently."""

import _thread
import threading
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import OneHotEncoder, normalize, scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

import cstext
from cstext.solvers import LinearSolver, Problem
from cstext.solvers.linear import coordinate_descent
from cstext.solvers.linear import solver as linear_solver
from cstext.solvers.linear.design_matrix import DesignMatrix
from cstext.solvers.linear.newton import NewtonSystem


def make_dense_data(N, d, noise=0.7, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, d))
    return X, X @ rng.normal(size=d) / np.sqrt(d) + noise * rng.normal(size=N)


def make_text_data(N, d, tokens_per_row=12):
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(5, d + 5)
    columns = rng.choice(d, size=N * tokens_per_row, p=frequency / frequency.sum())
    entries = np.ones(N * tokens_per_row), (np.repeat(np.arange(N), tokens_per_row), columns)
    X = normalize(sparse.csr_array(entries, shape=(N, d)))
    return X, X @ rng.normal(size=d) + 0.5 * rng.normal(size=N)


def make_problem(kind, score):
    rng = np.random.default_rng(1)
    z = np.where(score > np.quantile(score, 0.7), 1, -1)
    return {
        "binary": Problem.binary(z),
        "weighted": Problem.binary(z * 10 ** rng.uniform(-2, 2, len(z))),
        "skewed": Problem.one_sided((z < 0) * rng.exponential(size=len(z)) ** 3, z),
        "absolute": Problem.one_sided(score, 0 * z),
        "fold": Problem.binary(z * (rng.random(len(z)) < 0.8)),
        "pair": Problem.binary(z * (rng.random(len(z)) < 0.3)),
    }[kind]


KINDS = ["binary", "weighted", "skewed", "absolute", "fold", "pair"]


def solve_once(X, problem, C, **options):
    return LinearSolver(X, **options).solve([problem], [C])[0][0]


def compute_primal_objective(X, problem, C, w, b):
    errors = problem.targets - X @ w - b
    return w @ w / 2 + C * np.maximum(problem.upper * errors, problem.lower * errors).sum()


def solve_with_cvxpy(X, problem, C):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    errors = problem.targets - X @ w - b
    loss = cp.sum(
        cp.maximum(*(cp.multiply(bound, errors) for bound in (problem.lower, problem.upper)))
    )
    cp.Problem(cp.Minimize(cp.sum_squares(w) / (2 * C) + loss)).solve(solver=cp.CLARABEL)
    return compute_primal_objective(X, problem, C, w.value, b.value)


def assert_feasible(X, problem, C, solution):
    beta, w, b = solution.beta, solution.weights, solution.intercept
    assert np.all((C * problem.lower <= beta) & (beta <= C * problem.upper))
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    np.testing.assert_allclose(solution.outputs, X @ w + b, atol=1e-6)
    assert solution.objective == pytest.approx(
        compute_primal_objective(X, problem, C, w, b), rel=1e-6, abs=0
    )


def assert_certified(X, problem, C, solution):
    """Check optimality by weak duality, with both objectives recomputed from the solution."""
    assert solution.converged
    assert_feasible(X, problem, C, solution)
    dual = problem.targets @ solution.beta - np.sum((solution.beta @ X) ** 2) / 2
    assert solution.objective - dual <= 1e-4 * solution.objective
    assert solution.gap == pytest.approx(solution.objective - dual, abs=1e-7 * solution.objective)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(200, 6), (40, 150)])
@pytest.mark.parametrize("C", [0.01, 100])
def test_objective_equals_cvxpy(kind, shape, C):
    X, score = make_dense_data(*shape)
    problem = make_problem(kind, score)
    optimal_objective = solve_with_cvxpy(X, problem, C)
    for tol, relative_error in (1e-3, 1e-4), (1e-7, 1e-7):
        solution = solve_once(X, problem, C, tol=tol)
        assert_certified(X, problem, C, solution)
        assert solution.objective <= optimal_objective * (1 + relative_error)
        assert solution.objective - solution.gap <= optimal_objective * (1 + 1e-9)


def test_agrees_with_libsvm():
    X, score = make_dense_data(300, 5)
    solution = solve_once(X, Problem.binary(np.sign(score)), 2.0, tol=1e-8)
    libsvm = SVC(C=2.0, kernel="linear", tol=1e-8).fit(X, np.sign(score))
    np.testing.assert_allclose(solution.weights, libsvm.coef_[0], atol=1e-4)
    assert solution.intercept == pytest.approx(libsvm.intercept_[0], abs=1e-4)
    assert set(np.flatnonzero(solution.beta)) == set(libsvm.support_)


@pytest.mark.parametrize("kind", ["binary", "skewed", "fold"])
@pytest.mark.parametrize("N", [300, 12_000])
def test_every_C_converges_from_cold_and_warm_starts(kind, N):
    X, score = make_dense_data(N, 4)
    problem, Cs = make_problem(kind, score), 10.0 ** np.arange(-8, 9, 2)
    [warm] = LinearSolver(X).solve([problem], Cs)
    cold = [solve_once(X, problem, C) for C in Cs]
    for C, one, other in zip(Cs, warm, cold, strict=True):
        assert_certified(X, problem, C, one)
        assert_certified(X, problem, C, other)
    assert sum(each.n_steps for each in warm) < sum(each.n_steps for each in cold)


@pytest.mark.parametrize("shape", [(300, 4), (40, 150)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_separable_rows_give_maximum_margin_at_large_C(shape, container):
    X, score = make_dense_data(*shape, noise=0)
    z = np.sign(score)
    w, b = cp.Variable(shape[1]), cp.Variable()
    cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(z, X @ w + b) >= 1]).solve(cp.CLARABEL)
    for solution in LinearSolver(container(X)).solve([Problem.binary(z)], [1e5, 1e8])[0]:
        assert solution.converged
        np.testing.assert_allclose(solution.weights, w.value, atol=1e-4 * np.abs(w.value).max())


@pytest.mark.parametrize("C", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_unscaled_constant_and_duplicate_features_reach_the_optimum(C, container):
    X, score = make_dense_data(300, 5)
    problem, units = make_problem("skewed", score), np.array([1e-3, 1, 1e2, 1e5, 1e9])
    unscaled = np.column_stack([X * units, X[:, 4] * 1e9, np.full(300, 7.7)]) + 1e3
    solution = solve_once(container(unscaled), problem, C)
    assert solution.converged
    assert_feasible(unscaled, problem, C, solution)
    assert solution.weights[6] == 0
    assert solution.weights[4] == pytest.approx(solution.weights[5], rel=1e-6, abs=0)

    # cvxpy needs the units moved into the penalty. Two equal columns share their weight.
    v, b = cp.Variable(5), cp.Variable()
    errors = problem.targets - X @ v - b
    loss = problem.upper @ cp.pos(errors) - problem.lower @ cp.neg(errors)
    penalty = cp.sum_squares(cp.multiply(v, 1 / (units * [1, 1, 1, 1, np.sqrt(2)]) / np.sqrt(C)))
    optimal_objective = C * cp.Problem(cp.Minimize(penalty / 2 + loss)).solve(solver=cp.CLARABEL)
    assert solution.objective == pytest.approx(optimal_objective, rel=1e-4, abs=0)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_finds_a_duration_between_two_timestamps(container):
    rng = np.random.default_rng(0)
    start, duration = rng.integers(16e11, 17e11, 400), rng.integers(0, 20, 400)
    X = np.column_stack([start, start + duration]).astype(float)
    solution = solve_once(container(X), Problem.binary(np.where(duration >= 10, 1, -1)), 100.0)
    assert solution.converged
    np.testing.assert_allclose(solution.weights, [-2, 2], rtol=1e-3)


@pytest.mark.parametrize("shape", [(300, 4), (40, 150)])
def test_predictions_are_invariant_to_feature_offset(shape):
    X, score = make_dense_data(*shape)
    y, shifted = np.digitize(score, [-0.5, 0.5]), X + np.eye(shape[1])[0] * 1.7e9
    reference, shifted_model = (
        cstext.OSRSVM(kernel="linear", tol=1e-6).fit(each, y) for each in (X, shifted)
    )
    np.testing.assert_allclose(
        shifted_model.predict_cost(shifted), reference.predict_cost(X), atol=1e-4
    )


@pytest.mark.parametrize("N", [500, 20_000])
@pytest.mark.parametrize("C", [1e-3, 1e3])
def test_solution_is_constant_if_no_hyperplane_reduces_the_loss(N, C):
    X, score = make_dense_data(N, 3, noise=0)
    z = np.where(np.abs(score) < 0.1, 1, -1)  # All the other rows end up exactly on the margin.
    solution = solve_once(X, Problem.binary(z), C)
    assert_certified(X, Problem.binary(z), C, solution)
    assert solution.objective == pytest.approx(2 * C * (z > 0).sum(), rel=1e-4)
    np.testing.assert_allclose(solution.outputs, -1, atol=2e-3)


@pytest.mark.parametrize(
    ("targets", "direction", "weight"),
    [
        ([1, 2, 3], [1, 1, 1], 1),
        ([1, 2, 3], [-1, -1, 1], 1),
        ([0.1] * 3, [0] * 3, 1),
        ([1, 2, 3], [0] * 3, 0),
    ],
)
def test_zero_loss_constant_is_found_exactly(targets, direction, weight):
    solution = solve_once(np.eye(3), Problem.one_sided(targets, direction, weight), 1.0)
    assert solution.converged
    assert not solution.beta.any()
    assert not solution.weights.any()
    assert solution.objective == solution.gap == pytest.approx(0, abs=1e-15)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_merging_far_rows_preserves_the_optimum(kind, container, monkeypatch):
    X, score = make_dense_data(30_000, 4)
    rare = np.arange(30_000) % 3000 == 0  # A sample has almost no row with this feature.
    X, sizes, run_proximal_point = (
        container(np.column_stack([X, rare])),
        [],
        linear_solver.run_proximal_point,
    )
    monkeypatch.setattr(
        linear_solver,
        "run_proximal_point",
        lambda f, *a: sizes.append(f.Z.shape[0]) or run_proximal_point(f, *a),
    )
    problem = make_problem(kind, score + 3 * rare)
    [[solution]] = linear_solver.LinearSolver(X).solve([problem], [1.0])
    assert_certified(X, problem, 1.0, solution)
    assert min(sizes) < 5000


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trial_steps", [1, 5])
def test_small_trial_step_limit_preserves_the_optimum(kind, trial_steps, monkeypatch):
    monkeypatch.setattr(linear_solver, "_TRIAL_STEPS", trial_steps)
    X, score = make_dense_data(30_000, 12)
    X, problem = np.exp(X), make_problem(kind, score)
    assert_certified(X, problem, 1.0, solve_once(X, problem, 1.0))


@pytest.mark.parametrize("C", [1e-6, 1.0, 1e4])
@pytest.mark.parametrize("shape", [(1500, 100_000), (2000, 500)])
def test_sparse_text_features_converge(shape, C):
    X, score = make_text_data(*shape)
    problem = make_problem("skewed", score)
    assert_certified(X, problem, C, solve_once(X, problem, C))


def make_one_hot_data(N):
    """One-hot columns, which are collinear, beside an unscaled amount."""
    rng = np.random.default_rng(0)
    levels = np.column_stack([size ** rng.random(N) for size in (3, 10, 100, 3000)]).astype(int)
    X = sparse.hstack([OneHotEncoder().fit_transform(levels), rng.lognormal(3, 1, (N, 1))], "csr")
    return X, X[:, :-1] @ rng.normal(size=X.shape[1] - 1) + rng.normal(size=N)


@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize(
    "data", [make_text_data(3000, 2000), make_one_hot_data(3000)], ids=["words", "one-hot"]
)
def test_coordinate_descent_alone_solves_wide_sparse_problems(kind, data, monkeypatch):
    monkeypatch.delattr(linear_solver, "run_proximal_point")
    X, problem, Cs = data[0], make_problem(kind, data[1]), [0.01, 0.3]
    for C, solution in zip(Cs, LinearSolver(X).solve([problem], Cs)[0], strict=True):
        assert_certified(X, problem, C, solution)


def test_newton_converges_after_coordinate_descent_epoch_limit(monkeypatch):
    monkeypatch.setattr(coordinate_descent, "_MAX_EPOCHS", 5)
    X, score = make_one_hot_data(3000)
    problem = make_problem("skewed", score)
    assert_certified(X, problem, 1.0, solve_once(X, problem, 1.0))


def test_coordinate_descent_is_feasible_at_max_steps():
    X, score = make_one_hot_data(3000)
    problem = make_problem("skewed", score)
    truncated = solve_once(X, problem, 1.0, max_steps=1)
    assert not truncated.converged
    assert_feasible(X, problem, 1.0, truncated)


def test_duplicate_sparse_entries_are_summed_without_mutating_input():
    X, score = make_text_data(1000, 2000)
    csr_parts = np.repeat(X.data, 2) / 2, np.repeat(X.indices, 2), 2 * X.indptr
    repeated, problem = sparse.csr_array(csr_parts, X.shape), make_problem("binary", score)
    assert_certified(X, problem, 1.0, solve_once(repeated, problem, 1.0))
    assert repeated.nnz == 2 * X.nnz


@pytest.mark.parametrize("shape", [(150, 4), (500, 1500)])
def test_smo_alone_solves_small_well_conditioned_problems(shape, monkeypatch):
    monkeypatch.delattr(linear_solver, "run_proximal_point")
    X, score = make_dense_data(*shape)
    problem = make_problem("binary", score)
    assert_certified(X, problem, 0.01, solve_once(X, problem, 0.01))


@pytest.mark.parametrize("seed", range(3))
def test_converges_with_more_large_duplicate_columns_than_free_rows(seed):
    X, score = make_dense_data(100, 120, seed=seed)
    X = X * 10 ** np.random.default_rng(seed).uniform(-6, 9, 120)
    X, problem = np.column_stack([X, X[:, :60]]), make_problem("absolute", score)
    solution = solve_once(X, problem, 1e8)
    assert solution.converged

    # So large a C leaves the shortest w that fits every row, which is a least-squares problem.
    w = np.linalg.lstsq(X[1:] - X[0], score[1:] - score[0], rcond=1e-17)[0]
    assert solution.weights @ solution.weights == pytest.approx(w @ w, rel=1e-2)


def test_nystroem_features_converge():
    X, score = make_dense_data(1000, 3)
    features = Nystroem(n_components=300, random_state=0).fit_transform(X)
    problem, Cs = make_problem("binary", np.abs(score)), [1.0, 1e4]
    for C, solution in zip(Cs, LinearSolver(features).solve([problem], Cs)[0], strict=True):
        assert_certified(features, problem, C, solution)


@pytest.mark.parametrize(("N", "d"), [(400, 20), (50, 200), (300, 200)])
def test_newton_directions_solve_their_system(N, d):
    rng = np.random.default_rng(0)
    features = DesignMatrix.from_features(make_dense_data(N, d)[0])
    system, free = NewtonSystem(features, threading.Event()), np.arange(N) % 3 == 0
    for _ in range(3):
        free, negative_gradient = free ^ (rng.random(N) < 0.02), rng.normal(size=d + 1)
        hessian = np.diag(features.penalty) + 5 * features.Z[free].T @ features.Z[free]
        np.testing.assert_allclose(
            hessian @ system.solve(free, 5.0, negative_gradient), negative_gradient, atol=1e-7
        )


@pytest.mark.parametrize("N", [300, 12_000])
def test_max_iter_warns_and_duality_gap_bounds_optimum(N):
    X, score = make_dense_data(N, 4)
    problem = make_problem("skewed", score)
    truncated, converged_solution = (
        solve_once(X, problem, 10.0, max_steps=2),
        solve_once(X, problem, 10.0),
    )
    assert not truncated.converged
    assert truncated.n_steps == 2
    assert_feasible(X, problem, 10.0, truncated)
    assert truncated.objective - truncated.gap < converged_solution.objective < truncated.objective
    with pytest.warns(ConvergenceWarning, match="stopped early"):
        cstext.OSRSVM(kernel="linear", max_iter=1).fit(X, score > 0)


def test_solutions_are_independent_of_n_threads():
    X, score = make_dense_data(15_000, 12)
    problems = [make_problem(kind, score) for kind in KINDS]
    serial = LinearSolver(X).solve(problems, [1.0], lambda each: each.beta)
    with threadpool_limits(2):
        before = threadpool_info()
        threaded = LinearSolver(X, n_threads=3).solve(problems, [1.0], lambda each: each.beta)
        assert threadpool_info() == before
    np.testing.assert_array_equal(serial, threaded)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_keyboard_interrupt_cancels_remaining_problems(n_threads, ctrl_c):
    X, score = make_dense_data(3000, 10)
    solved = []

    def record_solution(solution):
        solved.append(solution.n_steps)
        if len(solved) == 20:  # By now the pool has finished starting its threads.
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        LinearSolver(X, n_threads=n_threads).solve(
            [make_problem("binary", score)] * 2000, [1.0], record_solution
        )
    assert len(solved) < 1000


def test_peak_memory_is_below_two_copies_of_read_only_input():
    X, score = make_dense_data(60_000, 50)
    X.setflags(write=False)
    problems = [make_problem("binary", score), make_problem("fold", score)]
    solve_once(X[:50], make_problem("binary", score[:50]), 1.0)  # Compile first.
    tracemalloc.start()
    LinearSolver(X).solve(problems, [1.0], lambda each: each.gap)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


def test_features_that_overflow_when_squared_raise():
    with pytest.raises(ValueError, match="too large"):
        LinearSolver(np.array([[0.0], [1e200]]))


@pytest.mark.parametrize(
    "name", ["OSRSVM", "OneVersusAll", "OneVersusOne", "FilterTree", "WeightedAllPairs", "SECOC"]
)
def test_estimators_agree_with_the_kernel_solver(name):
    X, y = load_wine(return_X_y=True)
    X, options = scale(X), {"C": 0.1, "tol": 1e-7, "cost_matrix": [[0, 1, 4], [2, 0, 1], [7, 1, 0]]}
    linear_model = getattr(cstext, name)(kernel="linear", **options).fit(X, y)
    other = getattr(cstext, name)(kernel="precomputed", **options).fit(X @ X.T, y)
    np.testing.assert_allclose(linear_model.objective_, other.objective_, rtol=1e-5)
    np.testing.assert_allclose(linear_model.coef_, other.dual_coef_ @ X[other.support_], atol=1e-4)
    np.testing.assert_array_equal(linear_model.predict(X), other.predict(X @ X.T))


def test_cross_validation_agrees_with_the_kernel_solver():
    X, y = load_iris(return_X_y=True)
    linear_model = cstext.OSRSVMCV([0.1, 1, 10], kernel="linear", tol=1e-7).fit(X, y)
    other = cstext.OSRSVMCV([0.1, 1, 10], kernel="precomputed", tol=1e-7).fit(X @ X.T, y)
    np.testing.assert_allclose(linear_model.cv_costs_, other.cv_costs_)
