"""Each compiled loop of the kernel solvers against its equation in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from cstext.solvers.kernel import smo
from cstext.solvers.kernel.augmented_lagrangian import _run_coordinate_pass


def make_state(N, seed):
    """Return G and a state with variables at each bound and in the interior of the box."""
    rng = np.random.default_rng(seed)
    X, upper = rng.normal(size=(N, 3)), rng.uniform(0.1, 1, N)
    beta = upper * rng.choice([-1, 0, 0.5, 1], N)
    return -cdist(X, X), np.array([beta, rng.normal(size=N), -upper, upper])


def find_maximal_violating_pair(state):
    beta, residual, lower, upper = state
    i = np.where(beta < upper, residual, -np.inf).argmax()
    j = np.where(beta > lower, residual, np.inf).argmin()
    return i, j, residual[i] - residual[j]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
def test_smo_steps_follow_the_second_order_rule(dtype, seed):
    (G, state), rows = make_state(40, seed), np.arange(40)
    beta, residual, lower, upper = expected = state.copy()
    for _ in range(5):
        i, *_ = find_maximal_violating_pair(expected)
        slope, curvature = residual[i] - residual, np.maximum(-2 * G[i], 1e-20)  # G[n, n] is 0.
        j = np.where((beta > lower) & (slope > 0), slope**2 / curvature, 0).argmax()
        step = min(slope[j] / curvature[j], upper[i] - beta[i], beta[j] - lower[j])
        beta[i] = upper[i] if step == upper[i] - beta[i] else beta[i] + step
        beta[j] = lower[j] if step == beta[j] - lower[j] else beta[j] - step
        residual -= step * (G[i] - G[j])
    *_, violation = find_maximal_violating_pair(state)
    assert smo.run_smo(G.astype(dtype), rows, state, rows, violation, 1e-9, 5) == 5
    assert_allclose(state[smo.BETA], beta, atol=1e-5)


@pytest.mark.parametrize("N", [10, 64, 1001])
def test_working_set_contains_maximal_violating_pair_and_previous_free_variables(N):
    (_, state), previous_set = make_state(N, seed=0), np.arange(8)
    working_set, violation = smo.select_working_set(state, previous_set, 0, 1024)
    i, j, expected_violation = find_maximal_violating_pair(state)
    free = np.flatnonzero(abs(state[smo.BETA, :8]) < state[smo.UPPER, :8])
    assert violation == expected_violation
    assert {i, j, *free} <= set(working_set)
    assert len(set(working_set)) == len(working_set) <= smo.BLOCK_SIZE


def test_rounds_update_every_residual():
    (G, state), rows = make_state(200, seed=0), np.arange(200)
    targets = state[smo.RESIDUAL] + G @ state[smo.BETA]
    start = smo.select_working_set(state, rows[:0], 0, 1024)
    _, violation, round_count, *_ = smo.run_rounds(
        G, rows, rows >= 0, state, *start, 0.0, 1024, 3, 999
    )
    assert round_count == 3
    assert_allclose(state[smo.RESIDUAL], targets - G @ state[smo.BETA], atol=1e-11)
    assert violation == find_maximal_violating_pair(state)[-1]


@pytest.mark.parametrize("count", range(1, 10))
def test_subtract_rows_matches_matrix_product(count):
    rng = np.random.default_rng(count)
    store, residual = rng.normal(size=(12, 30)), rng.normal(size=30)
    slots, change = rng.permutation(12)[:count], rng.normal(size=count) * (np.arange(count) != 2)
    expected = residual - change @ store[slots]
    assert smo.subtract_rows(residual, store, slots, change) == np.count_nonzero(change)
    assert_allclose(residual, expected)


def test_argsort_by_violation_matches_stable_argsort():
    values = np.append(np.random.default_rng(0).integers(-20, 20, 62), [-np.inf, -np.inf])
    order = smo._argsort_by_violation(values, values.max(), 3.0)
    assert_array_equal(order, np.argsort(-values, kind="stable"))


def test_coordinate_pass_matches_projected_newton_steps():
    rng, K, N, margin, penalty = np.random.default_rng(0), 3, 12, 0.5, 0.3
    X, box, b = rng.normal(size=(N, 5)), rng.uniform(0, 0.5, (K, N)), rng.normal(size=K)
    G, alpha, order = X @ X.T, box * rng.random((K, N)), rng.permutation(N)
    expected, alpha_G = alpha.copy(), alpha @ G
    for n in order:
        for k in range(K):
            f, sums = (expected.mean(axis=0) - expected[k]) @ G[n] + b[k], expected.sum(axis=1)
            slope = f + margin + penalty * (sums.mean() - sums[k])
            step = slope / ((G[n, n] + penalty) * (1 - 1 / K))
            expected[k, n] = np.clip(expected[k, n] + step, 0, box[k, n])
    _run_coordinate_pass(G, box, margin, penalty, order, alpha, alpha_G, b)
    assert_allclose(alpha, expected, atol=1e-12)
    assert_allclose(alpha_G, expected @ G, atol=1e-12)
