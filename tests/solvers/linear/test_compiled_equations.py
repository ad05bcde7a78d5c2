"""The linear solver's compiled functions against their equations in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

from cstext.solvers.linear import coordinate_descent, design_matrix, proximal_point

pytestmark = pytest.mark.filterwarnings("error")
N = 40


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def box(rng):
    return -rng.random(N), rng.random(N)


def test_centering_and_row_squares_equal_numpy(rng):
    X, center, scales, Z = rng.normal(size=(N, 3)), rng.random(3), rng.random(4), np.empty((N, 4))
    squares = design_matrix._fill_centered(Z, X, center)
    assert_array_equal(Z, np.column_stack([X - center, np.ones(N)]))
    assert_allclose(squares, (Z**2).sum(axis=0))
    assert_allclose(design_matrix._sum_row_squares(Z, scales), Z**2 @ scales)


def test_violation_equals_numpy(rng, box):
    (lower, upper), beta = box, rng.normal(size=N).clip(*box)
    # The largest residuals belong to rows at a bound, which must not count.
    residuals = rng.normal(size=N) + 5 * (beta == upper) - 5 * (beta == lower)
    violation = residuals[beta < upper].max() - residuals[beta > lower].min()
    width = (upper - lower) @ ((lower < beta) & (beta < upper))
    assert_allclose(proximal_point._compute_violation(residuals, beta, *box), [violation, width])


def test_beta_update_equals_numpy(rng, box):
    (lower, upper), (unclipped, change, center) = box, rng.normal(size=(3, N))
    beta, expected = unclipped.clip(*box), (unclipped - 0.7 * change).clip(*box)
    old_side, new_side = (1 * (each == upper) - (each == lower) for each in (beta, expected))
    free = old_side == 0
    distance, count = proximal_point._update_beta(unclipped, change, 0.7, *box, center, beta, free)
    assert_allclose([beta, unclipped.clip(*box)], [expected, expected])
    assert_array_equal(free, new_side == 0)
    assert distance == pytest.approx(np.sum((expected - center) ** 2))
    assert count == np.count_nonzero(old_side != new_side)


@pytest.mark.parametrize("curvature", [0.0, 2.0])
@pytest.mark.parametrize("sigma", [0.1, 1e3])
def test_step_length_is_the_zero_of_the_derivative(rng, box, sigma, curvature):
    unclipped, change = 3 * rng.normal(size=(2, N))

    def compute_descent_rate(t):
        beta_change = (unclipped - sigma * t * change).clip(*box) - unclipped.clip(*box)
        return 5.0 - t * curvature + beta_change @ change

    step = proximal_point._find_step_length(unclipped, change, sigma, *box, 5.0, curvature, 1e-12)
    assert step == pytest.approx(optimize.brentq(compute_descent_rate, 0, 1e3, xtol=1e-15))


@pytest.mark.parametrize("time_increment", [0.0, 0.01])
def test_epoch_equals_numpy(rng, box, time_increment):
    Z = rng.normal(size=(N, 9)) * (rng.random((N, 9)) < 0.5) + np.eye(9)[-1]
    targets, step_sizes, order = rng.normal(size=N), rng.random(9), rng.permutation(N)
    rows, columns = np.column_stack([targets, *box, np.zeros((N, 3))]), np.zeros((9, 2))
    csr = sparse.csr_array(Z)
    final_time = coordinate_descent._run_epoch(
        csr.indptr, csr.indices, csr.data, step_sizes, order, rows, columns, 1.0, time_increment
    )
    (beta, momentum), time = np.zeros((2, N)), 1.0
    for n in order:
        time += time_increment
        residual = targets[n] - Z[n] @ (step_sizes * ((beta + momentum / time**2) @ Z))
        beta[n] = np.clip(time * residual / (Z[n] ** 2 @ step_sizes), box[0][n], box[1][n])
        momentum[n] = -beta[n] * time * (time - 1)
    assert final_time == pytest.approx(time)
    assert_allclose(rows[:, coordinate_descent._BETA :].T, [beta, momentum])
    assert_allclose(columns.T, step_sizes * ([beta, momentum] @ Z))
