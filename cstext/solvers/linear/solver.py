"""The linear solver, whose memory and time per step are proportional to the data.

Only rows near the margin can change sides. Given an estimate of w, from a sample or from the
previous C, the others are merged into two rows, one for each side. The merged problem has the same
optimum unless a merged row ends on the other side; any such row is unmerged, and the solve repeats.

:mod:`~cstext.solvers.linear.proximal_point` optimises, on the arrays of
:mod:`~cstext.solvers.linear.design_matrix` and with the directions of
:mod:`~cstext.solvers.linear.newton`. Two cheaper methods run first where they often converge:
:mod:`~cstext.solvers.linear.coordinate_descent` on large sparse problems, and
:mod:`~cstext.solvers.kernel.smo` on few rows. `check_optimality` certifies all three.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cstext._numeric import Matrix, Vector, limit_blas_threads, run_in_threads, to_dense
from cstext.solvers.kernel import smo
from cstext.solvers.linear.coordinate_descent import run_coordinate_descent
from cstext.solvers.linear.design_matrix import DesignMatrix
from cstext.solvers.linear.newton import MAX_DENSE_FACTOR, MAX_SPARSE_FACTOR
from cstext.solvers.linear.proximal_point import StepBudget, check_optimality, run_proximal_point
from cstext.solvers.problem import Problem, Solution

_MAX_SMO_ROWS = 400  # Up to here, the Gram matrix costs less than a few Newton steps.
_WARM_START_TOL = 0.1  # The tolerance of a solution that serves only as a warm start.
_TRIAL_STEPS = 40  # Newton's method is slow if too few rows are unmerged, so check after these.
_MAX_MERGED_ENTRIES = 300_000  # Above this, a step costs more than merging rows again.


class LinearSolver:
    """Solve :class:`Problem` instances on the rows of `X` for the linear kernel.

    Solutions carry `weights`, the w itself: Xᵀβ is a sum that may cancel. Results do not depend
    on `n_threads`.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (N, d)
        The inputs, as float64.
    tol : float, default=1e-3
        The largest violation of the optimality conditions, in the units of the targets. The
        duality gap must also fall below a tenth of this fraction of the objective.
    max_steps : int, optional
        The step limit for one problem and C; by default 2,000. A step is a Newton step, the
        coordinate descent between two optimality checks, or N of SMO.
    n_threads : int, default=1
        Problems to solve at once.

    Examples
    --------
    >>> solver = LinearSolver(np.array([[0.0], [1.0]]), tol=1e-9)
    >>> [[solution]] = solver.solve([Problem.binary([-1, +1])], Cs=[10])
    >>> solution.weights.round(6), round(solution.intercept, 6), solution.beta.round(6)
    (array([2.]), -1.0, array([-2.,  2.]))
    """

    def __init__(
        self, X: Matrix, tol: float = 1e-3, max_steps: int | None = None, n_threads: int = 1
    ) -> None:
        self.tol, self.max_steps, self.n_threads = tol, max_steps or 2000, n_threads
        with limit_blas_threads():  # The number of BLAS threads would change the rounding.
            self.features = DesignMatrix.from_features(X)

    def solve(
        self,
        problems: Sequence[Problem],
        Cs: Sequence[float],
        keep: Callable[[Solution], Any] = lambda solution: solution,
    ) -> list[list[Any]]:
        """Return ``keep(solution)`` for each problem and each of the increasing `Cs`.

        Each C starts from the solution of the one before. `keep` saves memory, and `problems`
        may build each problem only when it is indexed.
        """

        def solve_path(index: int, cancelled: Event) -> list[Any]:
            problem, features, results = problems[index], self.features, []
            tol, size = problem.tolerance(self.tol), len(problem.targets)
            rows = np.flatnonzero(problem.lower < problem.upper)
            mostly_inactive = 0 < len(rows) < size / 2
            if mostly_inactive:
                problem, features = problem.among(rows), features.select_rows(rows)
            warm_start = None
            for previous_C, C in pairwise([0.0, *Cs]):
                if cancelled.is_set():
                    break
                scaled, budget = problem.scaled(C), StepBudget(self.max_steps, cancelled)
                if warm_start is not None:
                    warm_start = _rescale_warm_start(warm_start, scaled, C / previous_C)
                warm_start = _solve_with_screening(features, scaled, warm_start, tol, budget)
                solution = _round_to_bounds(features, scaled, warm_start, tol)
                if mostly_inactive:
                    solution = replace(
                        solution.placed(rows, size), outputs=self.features.Z @ _get_theta(solution)
                    )
                w, b = features.to_original_coefficients(_get_theta(solution))
                results.append(
                    keep(replace(solution, weights=w, intercept=b, n_steps=budget.n_steps))
                )
            return results

        with limit_blas_threads():
            return run_in_threads(solve_path, range(len(problems)), self.n_threads)


def _solve_with_screening(
    features: DesignMatrix,
    problem: Problem,
    warm_start: Solution | None,
    tol: float,
    budget: StepBudget,
) -> Solution:
    """Solve `problem` at C = 1, merging the rows that are far from the margin if N is large."""
    N, width = features.Z.shape
    min_constant = np.where(problem.upper > 0, problem.targets, -np.inf).max()
    max_constant = np.where(problem.lower < 0, problem.targets, np.inf).min()
    if min_constant <= max_constant:  # A constant has no loss.
        return check_optimality(features, problem, np.zeros(width - 1), np.zeros(N), tol)[0]
    # A sample of n rows puts about N √(d / n) rows on the wrong side. This n balances the two,
    # within limits: it must determine w, and exclude most rows.
    near_count = max(1000, 20 * width, min(int(2 * (N * N * width) ** (1 / 3)), N // 4))
    if 3 * near_count > N:
        return _solve_all_rows(features, problem, warm_start, tol, budget)

    if warm_start is None:
        rows = np.sort(np.random.default_rng(0).choice(N, near_count, replace=False))
        sample = problem.among(rows).scaled(N / near_count)
        sample_solution = _solve_with_screening(
            features.select_rows(rows), sample, None, max(tol, _WARM_START_TOL), budget
        )
        outputs = features.Z @ _get_theta(sample_solution)
        beta = np.where(problem.targets > outputs, problem.upper, problem.lower)
        max_beta = np.abs(sample_solution.beta).max()
        warm_start = replace(sample_solution, beta=beta.clip(-max_beta, max_beta), outputs=outputs)

    residuals = problem.targets - warm_start.outputs
    distances = np.where(
        problem.lower < problem.upper, np.abs(residuals) / features.leverage, np.inf
    )
    is_near, trial_steps = np.zeros(N, bool), _TRIAL_STEPS
    while True:
        is_near[np.argpartition(distances, near_count)[:near_count]] = True
        if np.count_nonzero(is_near) > N / 2:
            return _solve_all_rows(features, problem, warm_start, tol, budget)
        trial = replace(budget, max_steps=min(budget.max_steps, budget.n_steps + trial_steps))
        solution = _solve_merged(features, problem, warm_start, is_near, residuals > 0, tol, trial)
        budget.n_steps = trial.n_steps
        if solution.converged or budget.is_exhausted:
            return solution
        changed_sign = (problem.targets - solution.outputs) * residuals <= 0
        crossed = ~is_near & changed_sign & (distances < np.inf)
        if (crossed.any() or trial.is_exhausted) and crossed.sum() < near_count / 4:
            warm_start, is_near, trial_steps = solution, is_near | crossed, budget.max_steps
        else:  # The warm start is too inaccurate for so few unmerged rows.
            near_count = min(2 * near_count, N - 1)


def _solve_merged(
    features: DesignMatrix,
    problem: Problem,
    warm_start: Solution,
    is_near: NDArray[np.bool_],
    is_under: NDArray[np.bool_],
    tol: float,
    budget: StepBudget,
) -> Solution:
    """Solve with the far rows replaced by two weighted means, by whether r is under the target."""
    rows, N = np.flatnonzero(is_near), len(is_near)
    bounds, side = np.where(is_under, problem.upper, problem.lower), is_under.astype(np.int32)
    # One row for each side. Being sparse, it reads the features only once.
    far = sparse.csc_array((bounds * ~is_near, side, np.arange(N + 1, dtype=np.int32)), (2, N))
    sums = to_dense(far.tocsr() @ features.Z) if sparse.issparse(features.Z) else far @ features.Z
    totals = sums[:, -1]
    divisors = np.where(totals == 0, 1, totals)
    means = sums / divisors[:, None]
    means[:, -1] = 1
    merged = Problem(
        np.append(problem.targets[rows], far @ problem.targets / divisors),
        np.append(problem.lower[rows], np.minimum(totals, 0)),
        np.append(problem.upper[rows], np.maximum(totals, 0)),
    )
    start = replace(
        warm_start,
        beta=np.append(warm_start.beta[rows], totals),
        outputs=np.append(warm_start.outputs[rows], means @ _get_theta(warm_start)),
    )
    subset = features.select_rows(rows, means)
    if tol < _WARM_START_TOL / 2 and subset.Z.size > _MAX_MERGED_ENTRIES:
        start = _solve_all_rows(subset, merged, start, _WARM_START_TOL, budget)
        solution = _solve_with_screening(subset, merged, start, tol / 2, budget)
    else:
        solution = _solve_all_rows(subset, merged, start, tol / 2, budget)
    beta = bounds * (solution.beta[-2:] / divisors).take(side)
    beta[rows] = solution.beta[:-2]
    return check_optimality(
        features, problem, _get_theta(solution)[:-1], beta, tol, solution.beta @ subset.Z
    )[0]


def _solve_all_rows(
    features: DesignMatrix,
    problem: Problem,
    warm_start: Solution | None,
    tol: float,
    budget: StepBudget,
) -> Solution:
    """Try a cheaper method, then the proximal-point one with σ = typical β / typical residual."""
    box_widths = problem.upper - problem.lower
    targets = problem.targets[box_widths > 0]
    target_mean = targets.mean()
    spread = float(np.abs(targets - target_mean).mean()) or 1.0
    theta, beta = np.append(np.zeros(len(features.center)), target_mean), np.zeros(len(box_widths))
    (N, width), initial = features.Z.shape, None
    theta_0, beta_0 = (_get_theta(warm_start), warm_start.beta) if warm_start else (theta, beta)
    if sparse.issparse(features.Z) and min(N, width) > MAX_SPARSE_FACTOR:
        initial = run_coordinate_descent(features, problem, theta_0, beta_0, tol, budget)
    elif (
        max(_MAX_SMO_ROWS, min(width, MAX_DENSE_FACTOR)) >= N
        and not features.is_dominant[:-1].any()
    ):
        initial = _run_smo(features, problem, beta_0, tol, budget)
    if initial and (initial.converged or budget.is_exhausted):
        return initial
    if initial and initial.gap < 0.1 * initial.objective:
        warm_start = initial
    if warm_start is None or not warm_start.beta.any():
        # If the rows can be separated, β stays near 1 / ‖x‖² however large its box.
        rms = features.column_rms[~features.is_dominant]
        sigma = 1 / float(np.maximum(spread * len(targets) / box_widths.sum(), rms @ rms / 30))
    else:
        theta, beta = _get_theta(warm_start), warm_start.beta
        residuals = np.abs(problem.targets - warm_start.outputs)[box_widths > 0]
        typical_residual = np.partition(residuals, len(targets) // 10)[len(targets) // 10]
        sigma = np.median(np.abs(beta[beta != 0])) / max(typical_residual, spread / 100)
    return run_proximal_point(features, problem, theta, beta, float(sigma), tol, budget)


def _run_smo(
    features: DesignMatrix, problem: Problem, beta: Vector, tol: float, budget: StepBudget
) -> Solution:
    """Run a limited number of SMO steps, which suffices only for well-conditioned problems."""
    G, (N, width) = features.reduced_gram, features.Z.shape
    state = np.array([beta, problem.targets - G @ beta, problem.lower, problem.upper])
    max_steps = N * min(max(width // 2, 20), 100, budget.max_steps - budget.n_steps)
    max_set_size, row_lookup = smo.get_max_set_size(N), (np.arange(N), np.ones(N, bool))
    start = smo.select_working_set(state, np.empty(0, np.intp), 0, max_set_size)
    _, _, _, step_count, _ = smo.run_rounds(
        G, *row_lookup, state, *start, tol / 100, max_set_size, max_steps, max_steps
    )
    budget.n_steps += -(-step_count // N)
    row_sum = state[smo.BETA] @ features.Z
    return check_optimality(features, problem, row_sum[:-1], state[smo.BETA], tol, row_sum)[0]


def _round_to_bounds(
    features: DesignMatrix, problem: Problem, solution: Solution, tol: float
) -> Solution:
    """Move β to its bounds if it is within rounding error, so that no row fixes the intercept."""
    beta = solution.beta
    bound = np.where(2 * beta > problem.lower + problem.upper, problem.upper, problem.lower)
    if 0 < np.abs(beta - bound).max() <= 4 * np.finfo(float).eps * np.abs(beta).max():
        return check_optimality(features, problem, _get_theta(solution)[:-1], bound, tol)[0]
    return solution


def _rescale_warm_start(solution: Solution, problem: Problem, ratio: float) -> Solution:
    """Return `solution` with β times `ratio`, or unchanged if no β is within 0.1% of a bound."""
    beta = ratio * solution.beta
    at_bound = (beta > 0.999 * problem.upper) | (beta < 0.999 * problem.lower)
    return replace(solution, beta=beta) if at_bound.any() else solution


def _get_theta(solution: Solution) -> Vector:
    assert solution.weights is not None
    return np.append(solution.weights, solution.intercept)
