"""The kernel solver against cvxpy and the optimality conditions, and its cache and threads."""

import signal
import threading
import tracemalloc
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from cstext.kernels import Gram, Kernel
from cstext.solvers import KernelSolver, Problem, certify, solve_with_cvxpy
from cstext.solvers.kernel import decomposition, smo
from cstext.solvers.kernel.row_cache import RowCache


def make_problems(N, noise=0.3, d=4, seed=0):
    """Inputs, and one one-sided regression for each of three overlapping classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, d))
    y = (X[:, :3] + noise * rng.normal(size=(N, 3))).argmax(axis=1)
    costs = rng.uniform(0.5, 2, (N, 3)) * (y[:, None] != np.arange(3))
    return X, [Problem.one_sided(t, np.where(t == 0, 1, -1)) for t in costs.T]


def compute_objectives(G, problem, C, beta, intercept):
    errors = problem.targets - G @ beta - intercept
    loss = problem.upper @ np.maximum(errors, 0) - problem.lower @ np.maximum(-errors, 0)
    penalty = beta @ G @ beta / 2
    return penalty + C * loss, problem.targets @ beta - penalty


def assert_optimal(G, problem, C, solution, tol):
    """Check feasibility, the stopping rule and every reported number, from `G` only."""
    beta, lower, upper = solution.beta, C * problem.lower, C * problem.upper
    assert solution.converged
    assert ((lower <= beta) & (beta <= upper)).all()
    assert abs(beta.sum()) <= 1e-11 * abs(beta).sum()
    residual = problem.targets - G @ beta
    # The solver allows the rounding of its kernel rows to add as much again.
    assert residual[beta < upper].max() - residual[beta > lower].min() <= 2 * tol
    assert_allclose(solution.outputs, G @ beta + solution.intercept, rtol=0, atol=tol)
    primal, dual = compute_objectives(G, problem, C, beta, solution.intercept)
    tolerance = tol * abs(beta).sum()
    assert solution.objective == pytest.approx(primal, abs=tolerance)
    assert solution.gap == pytest.approx(primal - dual, abs=tolerance)


@pytest.fixture
def submatrix_sizes(monkeypatch):
    """The sizes of the submatrices requested: one each time a problem shrinks."""
    sizes, among = [], Gram.among
    monkeypatch.setattr(Gram, "among", lambda G, rows: sizes.append(len(rows)) or among(G, rows))
    return sizes


def test_reference_solver_matches_libsvm():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(50, 2)), rng.uniform(0.1, 3, 50)
    y, G = np.sign(X[:, 0] + rng.normal(size=50)), -cdist(X, X)
    svc = SVC(kernel="precomputed", C=0.7, tol=1e-8).fit(G, y, sample_weight=weights)
    beta, _ = solve_with_cvxpy(G, Problem.binary(y * weights), 0.7)
    assert_allclose(beta[svc.support_], svc.dual_coef_[0], atol=1e-3)


@pytest.mark.parametrize("seed", range(25))
def test_objective_matches_cvxpy_for_random_bounds(seed):
    rng = np.random.default_rng(seed)
    N, C = rng.integers(8, 140), 10 ** rng.uniform(-3, 3)
    X, weights = rng.normal(size=(N, 2)).round(1), rng.exponential(size=N) * (rng.random(N) < 0.8)
    problem = Problem.one_sided(rng.integers(-3, 4, N), rng.integers(-1, 2, N), weights)
    G = -cdist(X, X)
    [[solution]] = KernelSolver(Kernel(), X, tol=1e-8).solve([problem], [C])
    assert_optimal(G, problem, C, solution, 1e-8)
    assert solution.objective == pytest.approx(solve_with_cvxpy(G, problem, C)[1], rel=1e-5)


@pytest.mark.parametrize("max_steps", [1, 300, None])
@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_duality_gap_bounds_optimum_for_any_max_steps(max_steps, C):
    X, (problem, *_) = make_problems(150)
    _, optimum = solve_with_cvxpy(-cdist(X, X), problem, C)
    [[actual]] = KernelSolver(Kernel(), X, tol=0.05, max_steps=max_steps).solve([problem], [C])
    assert actual.objective - actual.gap <= optimum * (1 + 1e-5)
    assert optimum <= actual.objective * (1 + 1e-5)
    if actual.converged:
        assert actual.gap <= C * len(X) * 0.05


def test_certify_computes_duality_gap_of_any_feasible_point():
    X, (problem, *_) = make_problems(30)
    G, rng = -cdist(X, X), np.random.default_rng(0)
    for _ in range(20):
        up, down = problem.upper * rng.random(30), problem.lower * rng.random(30)
        beta = 2 * (up / up.sum() - down / down.sum())
        actual = certify(problem, 2, beta, G @ beta, n_steps=0, converged=False)
        primal, dual = compute_objectives(G, problem, 2, beta, actual.intercept)
        assert_allclose([actual.objective, actual.gap], [primal, primal - dual])


def test_inactive_rows_have_zero_beta_and_correct_outputs():
    X, _ = make_problems(200)
    rows = np.flatnonzero(X[:, 1] > 0)
    problem = Problem.binary(X[rows, 0])
    [[separate]] = KernelSolver(Kernel(), X[rows], tol=1e-9).solve([problem], [3])
    [[embedded]] = KernelSolver(Kernel(), X, tol=1e-9).solve([problem.placed(rows, 200)], [3])
    assert not np.delete(embedded.beta, rows).any()
    assert_allclose(
        embedded.outputs, separate.intercept - cdist(X, X[rows]) @ separate.beta, atol=1e-7
    )


@pytest.mark.parametrize(
    ("kernel", "Cs", "tol"),
    [
        (Kernel("perceptron"), [1, 30], 1e-3),
        (Kernel("rbf", gamma=0.25), [1, 30, 3e3], 1e-3),
        (Kernel("poly", gamma=0.25, coef0=1), [3], 1e-6),
    ],
    ids=["float32", "float32 then float64", "float64"],
)
def test_solution_is_bitwise_independent_of_cache_size_and_threads(
    kernel, Cs, tol, submatrix_sizes
):
    X, problems = make_problems(1500, noise=0.1)
    G, large_cache = kernel(X, X), KernelSolver(kernel, X, tol=tol)
    expected = large_cache.solve(problems, Cs)
    assert submatrix_sizes, "the problems should be large enough to shrink"
    for problem, path in zip(problems, expected, strict=True):
        for C, solution in zip(Cs, path, strict=True):
            assert_optimal(G, problem, C, solution, tol)

    for cache_size, n_threads in [(1e-6, 1), (1.5, 1), (1e-6, 3), (1.5, 2), (200, 3)]:
        solver = KernelSolver(kernel, X, tol=tol, cache_size=cache_size, n_threads=n_threads)
        actual = solver.solve(problems, Cs)
        if cache_size < 200:
            assert solver.cache.n_computed > large_cache.cache.n_computed, "rows should be evicted"
        for solution, reference in zip(np.ravel(actual), np.ravel(expected), strict=True):
            assert_array_equal(solution.beta, reference.beta)
            assert_array_equal(solution.outputs, reference.outputs)
            assert (solution.gap, solution.n_steps) == (reference.gap, reference.n_steps)


def test_solution_is_independent_of_other_problems():
    X, problems = make_problems(900)
    solver = KernelSolver(Kernel("rbf"), X)
    solver.solve(problems[:1], [1e5])
    joint = solver.solve(problems, [1])
    [[separate]] = KernelSolver(Kernel("rbf"), X).solve(problems[2:], [1])
    assert_array_equal(separate.beta, joint[2][0].beta)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_peak_memory_is_bounded_by_cache_size(n_threads):
    X, problems = make_problems(4000)  # The Gram matrix would take 61 MB in float32.
    KernelSolver(Kernel(), X).solve(problems[:1], [0.1])  # Loading the compiled code takes memory.
    solver = KernelSolver(Kernel(), X, cache_size=4, n_threads=n_threads)
    tracemalloc.start()
    try:
        solver.solve(problems, [10])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert solver.cache.store.nbytes <= 4 * 2**20
    working_sets = n_threads * 8 * 2**20
    assert solver.cache.store.nbytes < peak < 4 * 2**20 + working_sets + 60 * 8 * len(X)


def test_step_count_on_hard_problem_is_near_libsvm():
    X, problems = make_problems(1500, noise=0.5)
    labels, kernel = problems[0].upper > 0, Kernel("rbf", gamma=0.5)
    problem = Problem.binary(np.where(labels, 1.0, -1.0))
    [[actual]] = KernelSolver(kernel, X).solve([problem], [300])
    assert_optimal(kernel(X, X), problem, 300, actual, 1e-3)
    assert actual.n_steps < 2.5 * SVC(C=300, gamma=0.5).fit(X, labels).n_iter_[0]


def test_working_set_larger_than_cache_gives_bitwise_equal_solution(monkeypatch):
    X, problems = make_problems(1500, noise=0.5)
    # Compiled code calls the original, so only a round on copied rows calls the mock.
    run_smo = Mock(wraps=smo.run_smo)
    monkeypatch.setattr(decomposition, "smo", SimpleNamespace(**vars(smo) | {"run_smo": run_smo}))
    [[large_cache]] = KernelSolver(Kernel("rbf"), X).solve(problems[:1], [30])
    assert not run_smo.called
    [[small_cache]] = KernelSolver(Kernel("rbf"), X, cache_size=0.1).solve(problems[:1], [30])
    assert run_smo.called
    assert_array_equal(small_cache.beta, large_cache.beta)
    assert_array_equal(small_cache.outputs, large_cache.outputs)


@pytest.mark.parametrize("scale", [2.0**-200, 2.0**-60, 2.0**60, 2.0**200])
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_outputs_are_invariant_to_scaling_kernel_and_C_inversely(scale, tol):
    X, [problem, *_] = make_problems(300)
    G, kernel = Kernel("rbf")(X, X), Kernel("precomputed")
    [[unscaled]] = KernelSolver(kernel, G, tol=tol).solve([problem], [10])
    [[scaled]] = KernelSolver(kernel, scale * G, tol=tol).solve([problem], [10 / scale])
    assert scaled.converged
    assert_allclose(scaled.outputs, unscaled.outputs, atol=30 * tol)


def test_classes_and_values_of_C_share_rows():
    X, problems = make_problems(1500)
    computed = Counter()

    def count_kernel_rows(A, B):
        if len(B) == len(X):
            computed.update(map(bytes, A))
        return -cdist(A, B)

    KernelSolver(Kernel(count_kernel_rows), X).solve(problems, [0.1, 1, 10])
    assert set(computed.values()) == {1}
    shared = computed.total()
    computed.clear()
    for problem in problems:
        KernelSolver(Kernel(count_kernel_rows), X).solve([problem], [0.1, 1, 10])
    assert shared < len(X)
    assert shared < 0.7 * computed.total()


def test_pinned_rows_are_never_evicted():
    X, _ = make_problems(200)
    G, rng = -cdist(X, X), np.random.default_rng(0)
    cache = RowCache(Gram.of(Kernel(), X), np.float64, n_bytes=68 * G[0].nbytes)
    assert len(cache.store) == 68
    batches = []
    for _ in range(500):
        batches.append(rng.choice(160, rng.integers(1, 21), replace=False))
        assert cache.pin_rows(batches[-1])[batches[-1]].all()
        pinned = np.concatenate(batches)
        assert_allclose(cache.store[cache.row_slots[pinned]], G[pinned], atol=1e-12)
        if len(batches) == 3:
            cache.unpin_rows(batches.pop(rng.integers(3)))
    assert cache.n_computed > 160, "rows should be evicted"


@pytest.mark.parametrize("kernel", [Kernel("perceptron"), Kernel("rbf", gamma=0.5)])
def test_warm_starts_reach_the_cold_optimum_in_fewer_steps(kernel):
    X, problems = make_problems(400)
    G, Cs = kernel(X, X), 2.0 ** np.arange(-7, 10)
    solver = KernelSolver(kernel, X, tol=1e-4)
    warm = solver.solve(problems, Cs)
    cold = np.hstack([solver.solve(problems, [C]) for C in Cs])
    for problem, warm_path, cold_path in zip(problems, warm, cold, strict=True):
        for C, solution, reference in zip(Cs, warm_path, cold_path, strict=True):
            assert_optimal(G, problem, C, solution, 1e-4)
            duals = [each.objective - each.gap for each in (solution, reference)]
            assert duals[0] == pytest.approx(duals[1], rel=1e-4)
    warm_steps, cold_steps = (sum(s.n_steps for s in np.ravel(paths)) for paths in (warm, cold))
    assert warm_steps < 0.9 * cold_steps


@pytest.mark.parametrize("Cs", [[10, 0.1], [0], [-1], [np.nan], [np.inf]])
def test_values_of_C_must_be_positive_and_increasing(Cs):
    X, problems = make_problems(30)
    with pytest.raises(ValueError, match="increasing"):
        KernelSolver(Kernel(), X).solve(problems, Cs)


def test_problem_with_wrong_row_count_raises():
    X, problems = make_problems(30)
    with pytest.raises(ValueError, match=r"30 rows.* 20"):
        KernelSolver(Kernel(), X[:20]).solve(problems, [1])


@pytest.mark.parametrize("n_threads", [1, 2])
def test_kernel_exception_propagates_and_solver_remains_usable(n_threads):
    X, problems = make_problems(1000)
    calls = iter(range(10**9))

    def fail_on_sixth_call(A, B):
        if next(calls) == 5:
            raise ZeroDivisionError
        return -cdist(A, B)

    solver = KernelSolver(Kernel(fail_on_sixth_call), X, n_threads=n_threads)
    with pytest.raises(ZeroDivisionError):
        solver.solve(problems, [1])
    for problem, [solution] in zip(problems, solver.solve(problems, [1]), strict=True):
        assert_optimal(-cdist(X, X), problem, 1, solution, 1e-3)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("n_threads", [1, 2])
def test_keyboard_interrupt_cancels_all_threads(n_threads, ctrl_c):
    X, problems = make_problems(2000, noise=1)
    calls, interrupt_at = [], None

    def kernel(A, B):
        with lock:
            calls.append(len(A))
            if len(calls) == interrupt_at:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return -cdist(A, B)

    lock, threads_before = threading.Lock(), set(threading.enumerate())
    KernelSolver(Kernel(kernel), X, cache_size=1).solve(problems[:1], [100])
    calls_per_problem, interrupt_at = len(calls), 10
    calls.clear()
    with pytest.raises(KeyboardInterrupt):
        KernelSolver(Kernel(kernel), X, cache_size=1, n_threads=n_threads).solve(problems, [100])
    for thread in set(threading.enumerate()) - threads_before:
        if thread.is_alive():  # The solver does not wait for one that was just being started.
            thread.join()
    assert len(calls) < calls_per_problem


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_embedded_problem_computes_outputs_of_watched_rows(tol):
    X, problems = make_problems(2500)
    rows, watched = np.arange(0, 2500, 7), np.array([3, 1000, 2498])
    small = problems[0].among(rows)
    embedded = replace(small.placed(rows, 2500), watched=watched)
    [[actual]] = KernelSolver(Kernel(), X, tol=tol).solve([embedded], [2])
    assert not np.delete(actual.beta, rows).any()
    restricted = replace(actual, beta=actual.beta[rows], outputs=actual.outputs[rows])
    assert_optimal(-cdist(X[rows], X[rows]), small, 2, restricted, tol)
    expected = actual.intercept - cdist(X[watched], X) @ actual.beta
    assert_allclose(actual.outputs[watched], expected, rtol=0, atol=tol)
