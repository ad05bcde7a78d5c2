"""The proximal-point method for one linear problem.

Each outer iteration adds ‖β − center‖² / 2σ to the dual. That smooths the kink of each row's loss,
and leaves a differentiable function of θ = (w, b) alone, whose minimum has

    β = clip(center + σ (t − Zθ), lower, upper),    w = Xᵀβ,    Σβ = 0.

Newton's method finds it in a few steps, whatever the scale of the features. Its β is the next
proximal center. The centers converge to the optimum for any σ, and faster for a larger σ.
"""

from dataclasses import dataclass, replace
from threading import Event

import numpy as np
from numpy.typing import NDArray

from cstext._numeric import Vector, jit_compile
from cstext.solvers.linear.design_matrix import DesignMatrix
from cstext.solvers.linear.newton import NewtonSystem
from cstext.solvers.problem import Problem, Solution, certify

_EPSILON = float(np.finfo(float).eps)
_MAX_OUTER_ITERATIONS = 200
_MAX_NEWTON_STEPS = 200  # In one outer iteration.
# σ is multiplied by the factor of the first step count that the outer iteration did not exceed.
_STEP_COUNTS, _SIGMA_FACTORS = (3, 15, 40, np.inf), (10.0, 3.0, 1.5, 0.5)
_INNER_TOL = 0.03  # Bounds the last Newton step's decrease, relative to ‖β − center‖² / σ.


@dataclass
class StepBudget:
    """The step count for one problem and C, its limit, and the cancellation event."""

    max_steps: int
    cancelled: Event
    n_steps: int = 0

    @property
    def is_exhausted(self) -> bool:
        """Whether `max_steps` is reached or the solve is cancelled."""
        return self.n_steps >= self.max_steps or self.cancelled.is_set()


def run_proximal_point(
    features: DesignMatrix,
    problem: Problem,
    theta: Vector,
    center: Vector,
    sigma: float,
    tol: float,
    budget: StepBudget,
) -> Solution:
    """Solve `problem` at C = 1 from any `theta` and `center`.

    Examples
    --------
    >>> features = DesignMatrix.from_features(np.array([[-1.0], [1.0]]))
    >>> problem, start, budget = Problem.binary([-1, +1]), np.zeros(2), StepBudget(50, Event())
    >>> run_proximal_point(features, problem, start, start, 1.0, 1e-6, budget).weights.round(4)
    array([1.])
    """
    system, theta, gap = NewtonSystem(features, budget.cancelled), theta.copy(), np.inf
    subproblem = ProximalSubproblem(features, problem, theta, center, sigma)
    for _ in range(_MAX_OUTER_ITERATIONS):
        first_step, is_exact = budget.n_steps, False
        while not budget.is_exhausted and budget.n_steps < first_step + _MAX_NEWTON_STEPS:
            budget.n_steps += 1
            is_exact, is_small = subproblem.take_newton_step(system)
            if is_exact or is_small:
                break
        subproblem.optimize_intercept()
        solution, kkt_holds = check_optimality(features, problem, theta[:-1], subproblem.beta, tol)
        if solution.converged or budget.is_exhausted:
            break
        stalled, gap = is_exact and not solution.gap < gap / 2, solution.gap
        if not kkt_holds:
            sigma *= _SIGMA_FACTORS[np.searchsorted(_STEP_COUNTS, budget.n_steps - first_step)]
        elif stalled:  # Rounding error, which grows with σ, prevents w = Xᵀβ.
            sigma /= 10
        else:  # The same subproblem needs only a few more steps.
            continue
        subproblem = ProximalSubproblem(features, problem, theta, subproblem.beta, sigma)
    return solution


class ProximalSubproblem:
    """The smooth problem for one proximal center and σ. It updates `theta` in place."""

    def __init__(
        self, features: DesignMatrix, problem: Problem, theta: Vector, center: Vector, sigma: float
    ) -> None:
        self.features, self.theta, self.center, self.sigma = features, theta, center, sigma
        self.box = problem.lower, problem.upper
        # Updating this along with θ keeps digits that recomputing σ (t − Zθ) would lose.
        self.unclipped = center + sigma * (problem.targets - features.Z @ theta)
        self.beta = np.minimum(np.maximum(self.unclipped, problem.lower), problem.upper)
        self.free = (problem.lower < self.unclipped) & (self.unclipped < problem.upper)

    def take_newton_step(self, system: NewtonSystem) -> tuple[bool, bool]:
        """Return whether the step stayed on one quadratic piece, and whether it was small."""
        negative_gradient = self.beta @ self.features.Z - self.features.penalty * self.theta
        direction = system.solve(self.free, self.sigma, negative_gradient)
        descent_rate, w_change = float(negative_gradient @ direction), direction[:-1]
        step, distance_squared, switch_count = self._run_line_search(
            self.features.Z @ direction, descent_rate, float(w_change @ w_change), 1e-3
        )
        self.theta += step * direction
        return switch_count == 0, not descent_rate > _INNER_TOL * distance_squared / self.sigma

    def optimize_intercept(self) -> None:
        """Minimise exactly over the intercept, so that Σβ = 0 even before convergence."""
        beta_sum = self.beta.sum()
        output_change = np.full(len(self.beta), np.sign(beta_sum))
        step, _, _ = self._run_line_search(output_change, abs(beta_sum), 0.0, 1e-13)
        self.theta[-1] += step * np.sign(beta_sum)

    def _run_line_search(
        self, output_change: Vector, descent_rate: float, w_curvature: float, rtol: float
    ) -> tuple[float, float, int]:
        step = _find_step_length(
            self.unclipped, output_change, self.sigma, *self.box, descent_rate, w_curvature, rtol
        )
        return step, *_update_beta(
            self.unclipped,
            output_change,
            self.sigma * step,
            *self.box,
            self.center,
            self.beta,
            self.free,
        )


def check_optimality(
    features: DesignMatrix,
    problem: Problem,
    w: Vector,
    beta: Vector,
    tol: float,
    weighted_row_sum: Vector | None = None,
) -> tuple[Solution, bool]:
    """Certify `w` by a feasible `beta`, and return whether all conditions but w = Xᵀβ hold.

    The duality gap is the rows' complementary slackness plus ½ ‖w − Xᵀβ‖². Passing Zᵀβ as
    `weighted_row_sum` saves a pass over Z.
    """
    weighted_row_sum = beta @ features.Z if weighted_row_sum is None else weighted_row_sum
    fitted, column_rms = features.Z @ np.append(w, 0.0), features.column_rms[:-1]
    certificate = certify(problem, 1.0, beta, fitted, n_steps=0, converged=False)
    objective = certificate.objective + (w @ w - beta @ fitted) / 2
    # Ignore the mismatch that rounding the features in their last digits would explain.
    rounding_error = 8 * _EPSILON * column_rms * np.abs(beta).sum()
    mismatch = np.maximum(np.abs(weighted_row_sum[:-1] - w) - rounding_error, 0)
    stationarity_gap = mismatch @ mismatch / 2

    output_rounding = 4 * _EPSILON * (np.linalg.norm(w * column_rms) + abs(certificate.intercept))
    violation, free_box_width = _compute_violation(
        problem.targets - certificate.outputs, beta, problem.lower, problem.upper
    )
    max_gap = tol / 20 * max(objective - certificate.gap, 0)
    kkt_holds = bool(
        violation <= tol + output_rounding
        and certificate.gap <= max_gap + output_rounding * free_box_width
    )
    solution = replace(
        certificate,
        objective=float(objective),
        gap=float(certificate.gap + stationarity_gap),
        converged=kkt_holds and bool(stationarity_gap <= max_gap),
        weights=w.copy(),
    )
    return solution, kkt_holds


@jit_compile
def _compute_violation(
    residuals: Vector, beta: Vector, lower: Vector, upper: Vector
) -> tuple[float, float]:
    """Return the KKT violation, and the sum of ``upper - lower`` over the free rows.

    The violation is that of eq-07-violation with the intercept fixed: the largest positive residual
    among the β that can rise, plus the largest negative one among those that can fall.
    """
    max_up = max_low = free_box_width = 0.0
    for n in range(len(beta)):
        can_rise, can_fall = beta[n] < upper[n], beta[n] > lower[n]
        max_up = max(max_up, residuals[n] * can_rise)
        max_low = max(max_low, -residuals[n] * can_fall)
        free_box_width += (upper[n] - lower[n]) * (can_rise & can_fall)
    return max_up + max_low, free_box_width


@jit_compile
def _update_beta(
    unclipped: Vector,
    output_change: Vector,
    step: float,
    lower: Vector,
    upper: Vector,
    center: Vector,
    beta: Vector,
    free: NDArray[np.bool_],
) -> tuple[float, int]:
    """Set ``unclipped -= step * output_change``, and clip it into `beta`, in place.

    Return ‖β − center‖², and the number of rows that reached or left a bound.
    """
    distance_squared, switch_count = 0.0, 0
    for n in range(len(unclipped)):
        unclipped[n] -= step * output_change[n]
        clipped = min(max(unclipped[n], lower[n]), upper[n])
        is_free = (lower[n] < clipped) & (clipped < upper[n])
        switch_count += (clipped != beta[n]) & ~(is_free & free[n])
        beta[n], free[n] = clipped, is_free
        distance_squared += (clipped - center[n]) ** 2
    return distance_squared, switch_count


@jit_compile
def _find_step_length(
    unclipped: Vector,
    output_change: Vector,
    sigma: float,
    lower: Vector,
    upper: Vector,
    descent_rate: float,
    w_curvature: float,
    rtol: float,
) -> float:
    """Return the step length t that minimises the subproblem along a direction: exact line search.

    With u the `unclipped` β and p = Z @ direction the `output_change`, the negative derivative is

        descent_rate − t w_curvature + (clip(u − σ t p) − clip(u)) · p.

    It is piecewise linear, so Newton's method finds its zero. The bracket from `step_low` to
    `step_high` prevents cycling.
    """
    if not descent_rate > 0:
        return 0.0
    step_low, step_high = 0.0, np.inf
    step = 1.0 if w_curvature > 0 else descent_rate / sigma / len(unclipped)
    for _ in range(200):
        decrease, curvature = descent_rate - step * w_curvature, w_curvature
        for n in range(len(unclipped)):
            trial = unclipped[n] - sigma * step * output_change[n]
            trial_beta = min(max(trial, lower[n]), upper[n])
            decrease += (trial_beta - min(max(unclipped[n], lower[n]), upper[n])) * output_change[n]
            curvature += sigma * output_change[n] ** 2 * (trial_beta == trial)
        if abs(decrease) <= rtol * descent_rate:
            break
        step_low, step_high = (step, step_high) if decrease > 0 else (step_low, step)
        next_step = step + decrease / curvature if curvature else np.inf
        if not step_low < next_step < step_high:
            bisected = (step_low + step_high) / 2 if step_low > 0 else step_high / 8
            next_step = 4 * step if step_high == np.inf else bisected
        if abs(next_step - step) <= 1e-13 * step:
            break
        step = next_step
    return step
