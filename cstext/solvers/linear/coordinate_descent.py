"""Accelerated coordinate descent, for large sparse problems.

Rows that share few features are nearly orthogonal, so updating one β at a time converges quickly.
An epoch updates each active row once. Three techniques keep the work proportional to the data:

- Only the rows that are free or nearly so are active, and there are about d of them at most.
- Between optimality checks, Nesterov's momentum accelerates the directions of low curvature. The
  iterate is stored as base + momentum / time², so that updating one row writes to no other.
- Columns that many rows share would make every step short. Their weights get a proximal term,
  whose center is updated after each epoch. The intercept is such a column without a penalty, and
  is stationary where Σβ = 0.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cstext._numeric import Array, Indices, Vector, jit_compile, prefetch
from cstext.solvers.linear.design_matrix import DesignMatrix
from cstext.solvers.linear.proximal_point import ProximalSubproblem, StepBudget, check_optimality
from cstext.solvers.problem import Problem, Solution

_TIME_PER_EPOCH = 0.5  # With a larger value, the momentum can diverge.
_MAX_EPOCHS = 2000  # Between two checks. A problem that needs more is left to Newton's method.
_MAX_SHARED_COLUMNS = 100  # The largest columns get a proximal term.
_MIN_ACTIVE_ROWS = 400
_MIN_GAP_RATIO = 8  # The epoch count grows until the gap falls by this factor between checks.

# The fields of each row's and each column's record. Adjacent fields share a cache line.
_ROW_FIELD_COUNT = 6
_TARGET, _LOWER, _UPPER, _CURVATURE, _BETA, _BETA_MOMENTUM = range(_ROW_FIELD_COUNT)
_BASE, _MOMENTUM = range(2)


def run_coordinate_descent(
    features: DesignMatrix,
    problem: Problem,
    theta: Vector,
    beta: Vector,
    tol: float,
    budget: StepBudget,
) -> Solution | None:
    """Iterate from `theta` and `beta` to `tol` or a limit. Return None if no step was taken."""
    squares, rng = features.column_rms**2, np.random.default_rng(0)
    ranked = np.sort(squares[:-1][squares[:-1] > 0])
    unshared = ranked[: len(ranked) - min(_MAX_SHARED_COLUMNS, len(ranked) // 4)]
    squared_norm = float(unshared.sum()) or 1.0  # Of a row, without the shared columns.
    max_square = min_square = max(unshared.max(initial=0), squared_norm / (5 * _MAX_SHARED_COLUMNS))
    iterate, solution = _AcceleratedIterate(features, problem, theta, beta, max_square, rng), None
    active, epoch_count, gap = np.flatnonzero(problem.lower < problem.upper), 1, np.inf
    while epoch_count < _MAX_EPOCHS and not budget.is_exhausted:
        budget.n_steps += 1
        iterate.run_epochs(active, epoch_count, _TIME_PER_EPOCH, budget)
        iterate.run_epochs(active, 1, 0.0, budget)  # Momentum leaves β just off its bounds.
        beta, theta = iterate.rows[:, _BETA].copy(), iterate.get_theta()
        can_rise, can_fall, beta_sum = beta < problem.upper, beta > problem.lower, beta.sum()
        adjustable_beta = beta * (can_rise & can_fall & (beta * beta_sum > 0))
        is_unbalanced = bool(abs(adjustable_beta.sum()) < abs(beta_sum))
        if is_unbalanced:  # The free rows cannot make Σβ = 0 at this intercept.
            subproblem = ProximalSubproblem(features, problem, theta, beta, 1 / squared_norm)
            subproblem.optimize_intercept()
            feasible_beta = subproblem.beta
        else:
            feasible_beta = beta - adjustable_beta * (beta_sum / (adjustable_beta.sum() or 1.0))
        solution = check_optimality(features, problem, theta[:-1], feasible_beta, tol)[0]
        if solution.converged:
            break

        residuals = problem.targets - solution.outputs + solution.intercept - theta[-1]
        violations = np.maximum(*np.where([can_rise, can_fall], [residuals, -residuals], -np.inf))
        rms = np.linalg.norm(violations.clip(0)) / np.sqrt(1 + np.count_nonzero(violations > 0))
        near_count = int(np.count_nonzero(violations >= -rms))
        # Too few rows may be unable to make Σβ = 0, and the intercept would then diverge.
        active_count = max(near_count, _MIN_ACTIVE_ROWS, 2 * len(active) * is_unbalanced)
        active = np.flatnonzero(problem.lower < problem.upper)
        if active_count < len(active):
            active = np.sort(np.argpartition(-violations, active_count)[:active_count])
        if not solution.gap < gap / _MIN_GAP_RATIO:
            epoch_count += (epoch_count + 1) // 2
        # The epochs should take at least as long as the optimality check.
        epoch_count, gap = max(epoch_count, min(2 * len(beta) // len(active), 30)), solution.gap
        # With few rows, a strong proximal term would slow the convergence of its center.
        target_square = max(min_square, 10 * squared_norm / (10 + near_count))
        if is_unbalanced or not max_square / 2 < target_square < 2 * max_square:
            max_square = target_square
            iterate = _AcceleratedIterate(features, problem, theta, beta, max_square, rng)
    return solution


class _AcceleratedIterate:
    """β and θ, each as a base and a momentum term, laid out so that a step reads little memory.

    A weight changes by `step_sizes` times the change in Xᵀβ, which limits its column's
    effective mean square to `max_square`.
    """

    def __init__(
        self,
        features: DesignMatrix,
        problem: Problem,
        theta: Vector,
        beta: Vector,
        max_square: float,
        rng: np.random.Generator,
    ) -> None:
        self.Z: sparse.csr_array = features.Z
        self.rng, zeros = rng, np.zeros_like(beta)
        self.step_sizes = 1 / np.maximum(features.penalty, features.column_rms**2 / max_square)
        self.rows = np.column_stack(
            [problem.targets, problem.lower, problem.upper, zeros, beta, zeros]
        )
        weights = 1 - self.step_sizes * features.penalty
        base = weights * theta + self.step_sizes * (beta @ self.Z)
        self.columns = np.column_stack([base, np.zeros_like(base)])
        self.shared = np.flatnonzero(weights)
        self.center, self.proximal_weight = theta[self.shared], weights[self.shared]

    def run_epochs(
        self, active: Indices, epoch_count: int, time_increment: float, budget: StepBudget
    ) -> None:
        """Run `epoch_count` epochs over the `active` rows, then add the momentum to the base."""
        matrix, time = (self.Z.indptr, self.Z.indices, self.Z.data, self.step_sizes), 1.0
        for _ in range(epoch_count):
            self.rng.shuffle(active)
            time = _run_epoch(
                *matrix, active, self.rows, self.columns, time, time_increment / len(active)
            )
            base, momentum = self.columns[self.shared].T
            previous, self.center = self.center, base + momentum / time**2
            self.columns[self.shared, _BASE] += self.proximal_weight * (self.center - previous)
            if budget.cancelled.is_set():
                break
        for pair in (self.rows[:, _BETA:], self.columns) if time_increment else ():
            pair[:, _BASE] += pair[:, _MOMENTUM] / time**2
            pair[:, _MOMENTUM] = 0

    def get_theta(self) -> Vector:
        """Return the θ for which the last epoch optimised β."""
        theta = self.columns[:, _BASE].copy()
        theta[self.shared] = self.center
        return theta


@jit_compile
def _run_epoch(
    indptr: NDArray[np.integer],
    indices: NDArray[np.integer],
    values: Vector,
    step_sizes: Vector,
    order: Indices,
    rows: Array,
    columns: Array,
    time: float,
    time_increment: float,
) -> float:
    """Update each β in `order`, and θ with it, and return the new time.

    With s = `step_sizes`, θ = base + momentum / time² and z the row, the update is

        β ← clip(β + time (t − z · θ) / Σ s z², lower, upper).

    The curvature Σ s z² in `rows` is 0 until the row's first update computes it.
    """
    for position, n in enumerate(order):
        if position + 16 < len(order):  # Random order would cause a cache miss for each row.
            far_row, near_row = order[position + 16], order[position + 6]
            prefetch(indptr, far_row)  # type: ignore[call-arg]
            prefetch(rows, _ROW_FIELD_COUNT * far_row)
            prefetch(rows, _ROW_FIELD_COUNT * far_row + _BETA_MOMENTUM)
            for offset in range(indptr[near_row], indptr[near_row + 1] + 7, 8):
                prefetch(values, offset)
                prefetch(indices, offset)
        time += time_increment
        entries = range(np.uint64(indptr[n]), np.uint64(indptr[n + 1]))  # Unsigned is faster.
        if rows[n, _CURVATURE] == 0:
            for entry in entries:
                rows[n, _CURVATURE] += values[entry] ** 2 * step_sizes[np.uint64(indices[entry])]
        base = momentum = 0.0
        for entry in entries:
            j = np.uint64(indices[entry])
            base += values[entry] * columns[j, _BASE]
            momentum += values[entry] * columns[j, _MOMENTUM]
        residual, beta = rows[n, _TARGET] - base - momentum / time**2, rows[n, _BETA]
        unclipped = beta + residual * time / rows[n, _CURVATURE]
        new_beta = min(max(unclipped, rows[n, _LOWER]), rows[n, _UPPER])
        if new_beta != beta:
            base, momentum = new_beta - beta, (beta - new_beta) * time * (time - 1)
            rows[n, _BETA] = new_beta
            rows[n, _BETA_MOMENTUM] += momentum
            for entry in entries:
                j = np.uint64(indices[entry])
                value = values[entry] * step_sizes[j]
                columns[j, _BASE] += base * value
                columns[j, _MOMENTUM] += momentum * value
    return time
