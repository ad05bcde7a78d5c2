"""Newton directions for a linear function with a few rows on its margin.

With Z the features and a column of ones, F the free rows, and P the identity with a zero for the
intercept, a direction solves (P + σ Z_Fᵀ Z_F) direction = −gradient.
"""

from dataclasses import replace
from threading import Event

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.linalg import lapack

from cstext._numeric import Array, Matrix, Vector, compute_column_squares, to_dense
from cstext.solvers.linear.design_matrix import DesignMatrix

MAX_DENSE_FACTOR = 2500  # Larger systems are solved by conjugate gradients.
MAX_SPARSE_FACTOR = 400
_MAX_CG_ITERATIONS = 500
_MAX_CURVATURE = 1e13  # Added to a larger curvature, a penalty of 1 keeps too few digits.
_MIN_ITERATIONS_BEFORE_QR = 50  # QR is more accurate, but slower.
_BLOCK_ENTRIES = 2**20


class NewtonSystem:
    """Solves successive Newton systems, each by the cheapest method for its free rows."""

    def __init__(self, features: DesignMatrix, cancelled: Event) -> None:
        self._features, self._cancelled = features, cancelled
        N, column_count = features.Z.shape
        self._use_full_gram = min(column_count, MAX_DENSE_FACTOR) >= N
        self._max_factor_size = (
            MAX_SPARSE_FACTOR if sparse.issparse(features.Z) else MAX_DENSE_FACTOR
        )
        self._in_moments, self._solve_count = np.zeros(N, bool), 0
        self._moments: Array | float = 0.0  # ZᵀZ over the rows `_in_moments`.

    def solve(self, free: NDArray[np.bool_], sigma: float, rhs: Vector) -> Vector:
        """Return the Newton direction for the negative gradient `rhs`."""
        free_count, column_count = np.count_nonzero(free), len(rhs)
        if free_count == 0:  # The intercept has no curvature, so use that of one row.
            return np.append(rhs[:-1], rhs[-1] / sigma)
        self._solve_count += 1
        qr_allowed = (
            self._solve_count > _MIN_ITERATIONS_BEFORE_QR
            and free_count < 3 * column_count <= 3 * MAX_SPARSE_FACTOR
        )
        if (
            qr_allowed
            and sigma * free_count * self._features.column_rms.max() ** 2 > _MAX_CURVATURE
        ):
            return self._solve_by_qr(free, sigma, rhs)
        if column_count <= min(self._max_factor_size, max(1.5 * free_count, 64)):
            return self._solve_by_cholesky(free, sigma, rhs)
        if max(free_count, np.count_nonzero(self._features.is_dominant)) <= self._max_factor_size:
            return self._solve_by_woodbury(free, sigma, rhs)
        return self._solve_by_conjugate_gradients(self._features.Z[free], sigma, rhs)

    def _solve_by_cholesky(self, free: NDArray[np.bool_], sigma: float, rhs: Vector) -> Vector:
        """Factor the Hessian, updating ZᵀZ incrementally if few entries of `free` changed."""
        changed = free ^ self._in_moments
        if 2 * np.count_nonzero(changed) + 64 < np.count_nonzero(free):
            self._moments += self._sum_moments(changed & free) - self._sum_moments(changed & ~free)
        else:
            self._moments = self._sum_moments(free)
        self._in_moments = free.copy()
        return _solve_regularized(np.multiply(sigma, self._moments), self._features.penalty, rhs)

    def _sum_moments(self, mask: NDArray[np.bool_]) -> Array | float:
        Z, rows = self._features.Z, mask.nonzero()[0]
        total: Array | float = 0.0
        batch_size = max(_BLOCK_ENTRIES // Z.shape[1], 2048)
        for start in range(0, len(rows), batch_size):
            block = Z[rows[start : start + batch_size]]
            total += to_dense(block.T @ block)
            if self._cancelled.is_set():
                break
        return total

    def _solve_by_woodbury(self, free: NDArray[np.bool_], sigma: float, rhs: Vector) -> Vector:
        """Eliminate the other columns by Woodbury's identity, and solve for the dominant ones A."""
        is_dominant, rows = self._features.is_dominant, self._features.Z[free]
        if self._use_full_gram:
            gram = self._features.reduced_gram[free][:, free]
        else:
            gram = replace(self._features, Z=rows).reduced_gram
        A, reduced_rhs = to_dense(rows[:, is_dominant]), rhs * ~is_dominant
        solved = _solve_regularized(gram, 1 / sigma, np.column_stack([A, rows @ reduced_rhs]))
        schur_system = A.T @ solved
        step = _solve_regularized(
            schur_system[:, :-1],
            self._features.penalty[is_dominant],
            rhs[is_dominant] - schur_system[:, -1],
        )
        direction = reduced_rhs - (solved @ np.append(step, 1.0)) @ rows
        direction[is_dominant] = step
        return direction

    def _solve_by_qr(self, free: NDArray[np.bool_], sigma: float, rhs: Vector) -> Vector:
        """Factor the rows by QR, for when forming ZᵀZ would lose the penalty to rounding."""
        rows = np.sqrt(sigma) * to_dense(self._features.Z[free])
        stacked = np.vstack([rows, np.diag(self._features.penalty)])
        R, order = linalg.qr(stacked, mode="r", pivoting=True, check_finite=False)
        direction = np.empty_like(rhs)
        direction[order] = lapack.dpotrs(R[: len(rhs)], rhs[order])[0]
        return direction

    def _solve_by_conjugate_gradients(self, rows: Matrix, sigma: float, rhs: Vector) -> Vector:
        penalty, columns = self._features.penalty, rows.T
        diagonal = penalty + sigma * compute_column_squares(rows)
        direction, residual = np.zeros_like(rhs), rhs.copy()
        conjugate = residual / diagonal
        squared_norm = initial_norm = residual @ conjugate
        for _ in range(_MAX_CG_ITERATIONS):
            if squared_norm <= 1e-2 * initial_norm or self._cancelled.is_set():
                break
            hessian_product = penalty * conjugate + sigma * (columns @ (rows @ conjugate))
            step = squared_norm / (conjugate @ hessian_product)
            direction += step * conjugate
            residual -= step * hessian_product
            preconditioned, previous_norm = residual / diagonal, squared_norm
            squared_norm = residual @ preconditioned
            conjugate = preconditioned + squared_norm / previous_norm * conjugate
        return direction


def _solve_regularized(matrix: Array, ridge: Vector | float, rhs: Array) -> NDArray[np.float64]:
    """Solve (matrix + diag(ridge)) x = rhs by Cholesky's method, overwriting `matrix`."""
    diagonal = np.einsum("jj->j", matrix)
    regularized_diagonal = np.abs(diagonal) + ridge
    # With large duplicate features the ridge is lost to rounding, so the diagonal is inflated.
    for jitter in (1e-14, 1e-11, 1e-8, 1e-4):
        diagonal[:] = regularized_diagonal * (1 + jitter)
        _, solution, failed = lapack.dposv(matrix.T, rhs, lower=True)
        if not failed:
            return solution
    return (rhs.T / regularized_diagonal).T
