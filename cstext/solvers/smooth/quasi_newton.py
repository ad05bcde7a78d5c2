"""Linear scores under a smooth loss, convex or not.

    minimise  1/2 |W|^2 + C sum_n loss_n(W x_n + b)

The solver runs on standardised features, with the penalty rescaled to match, so the features' units
affect the result only through the objective. It is L-BFGS with a Wolfe line search. The initial
Hessian approximation is computed from a sample of the examples, and rebuilt whenever the iterations
since have cost a few times as much as building it. With few parameters that is every few
iterations, nearly Newton's method; with very many it is never.

Reading the features takes most of the time, so the precision increases in three stages. The solver
works in float32 while that resolves the decrease. Then it evaluates the loss in float64, and last
it verifies convergence on the float64 features.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from cstext._numeric import Array, Indices, Matrix, StandardizedMatrix, TiledMatrix, jit_compile
from cstext.losses.derivatives import Derivatives
from cstext.solvers.smooth.lbfgs import DEFAULT_CURVATURE, LBFGSInverseHessian

type Loss = Callable[[Array], Derivatives]

_MAX_HESSIAN_SIZE = 1024
_LONG_PERIOD = 20  # Iterations between Hessians above which a few more are cheaper than one.
_CONVEX_DAMPING = 0.03  # A convex loss has no plateau on which a long step could end.
# Stop a run if `objective - objective_to_beat` exceeds this many times its last decrease.
_PRUNING_HORIZON_ITERATIONS = 30
# The constants of the sufficient decrease condition and the curvature condition. The usual
# c2 = 0.9 accepts far too short a step while a sigmoid's weights keep growing. With few examples
# for each weight, however, long steps saturate the sigmoid on early errors.
_WOLFE_C1, _WOLFE_C2, _WOLFE_C2_IF_WIDE = 1e-4, 0.4, 0.9
_FLOAT32_TOL = 1e-6  # The smallest relative decrease that float32 resolves reliably.
_OBJECTIVE_FLOOR = 1e-10  # Relative to `loss_scale`.
_LANE_COUNT = 256


class Minimum(NamedTuple):
    """The result of a minimisation. `theta` is (J, d + 1), for the standardised features."""

    theta: Array
    objective: float
    n_iter: int
    converged: bool


class LinearProblem:
    """Features and a penalty, prepared once for any number of losses and starts.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (N, d)
        Features.
    loss_scale : float
        Roughly how much the sum of the losses can vary. It does not affect the minimiser.
    C : float
        The weight of the loss against the penalty.
    standardize_penalty : bool, default=False
        Whether the penalty is on the weights of the standardised features instead.
    feature_units : ndarray of shape (d,) or float, default=1
        Otherwise the penalty is on the weights of ``X / feature_units``.

    Examples
    --------
    >>> from cstext.losses.derivatives import WeightedLikelihoodLoss
    >>> loss = WeightedLikelihoodLoss(np.array([[0.0, 1.0], [1.0, 0.0]]))
    >>> problem = LinearProblem(np.array([[0.0], [2.0]]), loss_scale=2.0, C=1.0)
    >>> solution = problem.minimize(loss, problem.make_zero_parameters(K=2), tol=1e-9, max_iter=100)
    >>> W, b = problem.features.to_original_coefficients(solution.theta)
    >>> W.round(3), b.round(3)
    (array([[0.675]]), array([-0.675]))
    """

    def __init__(
        self,
        X: Matrix,
        loss_scale: float,
        C: float,
        *,
        standardize_penalty: bool = False,
        feature_units: Array | float = 1.0,
    ) -> None:
        self.loss_scale = float(loss_scale) or 1.0
        self.objective_scale = C * self.loss_scale  # The solver divides the objective by this.
        # This floor equalises the curvature of the loss plus the penalty across features.
        floor = (
            0.0
            if standardize_penalty
            else feature_units**2 / (DEFAULT_CURVATURE * self.objective_scale)
        )
        self.features = StandardizedMatrix(X, floor)
        scale = np.ones(X.shape[1]) if standardize_penalty else self.features.scale / feature_units
        self.penalty = np.append(1 / (self.objective_scale * scale**2), 0.0)

    def make_zero_parameters(self, K: int) -> Array:
        """Return parameters of zero for K classes. Two classes share one score."""
        return np.zeros((1 if K == 2 else K, len(self.penalty)))

    def minimize(
        self,
        loss: Loss,
        start: Array,
        *,
        tol: float,
        max_iter: int,
        convex: bool = False,
        approximate: bool = False,
        objective_to_beat: float = np.inf,
    ) -> Minimum:
        """Iterate from `start` until the objective's relative decrease is below `tol`.

        Unless `approximate` is true, that must also hold for an undamped step in float64. An
        approximate run also stops once its rate of decrease shows that it will not get below
        `objective_to_beat`. A `convex` loss gets less damping.
        """
        run = _LBFGSRun(self, loss, start, max_iter, convex)
        is_float32 = self.features.low_precision.dtype == np.float32
        converged = run.run_iterations(
            max(tol, _FLOAT32_TOL) if is_float32 else tol, objective_to_beat / self.objective_scale
        )
        if converged and not approximate:
            if is_float32:
                run.refine_in_float64(tol)
            converged = run.verify_convergence(tol)
        return Minimum(
            run.current.theta.reshape(start.shape),
            self.objective_scale * run.current.value,
            run.n_iter,
            converged,
        )


def center_parameters(theta: Array) -> Array:
    """Subtract the mean over the K scores from their parameters, which preserves the softmax."""
    return theta if len(theta) == 1 else theta - theta.mean(axis=0)


class _Iterate(NamedTuple):
    theta: Array
    scores: Array
    loss: Derivatives
    value: float
    slope: float  # The directional derivative along the last search direction.


class _LBFGSRun:
    """The state of one minimisation, in which the parameters of all J scores are a flat vector."""

    current: _Iterate
    _previous: _Iterate  # The iterate of `_gradient`.
    _gradient: Array

    def __init__(
        self, problem: LinearProblem, loss: Loss, start: Array, max_iter: int, convex: bool
    ) -> None:
        self._features, self._scale = problem.features, problem.loss_scale
        self._loss, self._J, self._max_iter = loss, len(start), max_iter
        self._penalty = np.concatenate([problem.penalty] * self._J)
        self._min_penalty = float(problem.penalty[:-1].min())
        self._sample_size = min(self._features.n_rows, max(500, 6 * start.size))
        self._inverse_hessian = LBFGSInverseHessian(start.size)
        self._period = self._estimate_hessian_period()
        self._damping, self.n_iter = _CONVEX_DAMPING if convex else 1.0, 0
        is_wide = self._period > _LONG_PERIOD and 10 * start.size > self._features.n_rows
        self._wolfe_c2 = _WOLFE_C2_IF_WIDE if is_wide and not convex else _WOLFE_C2
        self._Z: StandardizedMatrix | TiledMatrix = self._features.low_precision
        shape, dtype = (self._J, self._Z.n_rows), self._Z.dtype
        self._restart_at(
            start.flatten(),
            self._Z.compute_scores(start) if start.any() else np.zeros(shape, dtype),
        )

    def run_iterations(self, tol: float, objective_to_beat: float = np.inf) -> bool:
        """Iterate until the relative decrease is below `tol`. Return False at `max_iter`."""
        while self.n_iter < self._max_iter:
            self.n_iter += 1
            self._update_gradient()
            if self.n_iter % self._period == 0:
                self._rebuild_hessian()
            min_decrease = tol * (self.current.value + _OBJECTIVE_FLOOR)
            accepted = self._run_line_search(
                self._inverse_hessian.compute_search_direction(self._gradient), min_decrease
            )
            decrease = self.current.value - accepted.value
            self._previous, self.current = self.current, accepted
            if decrease <= max(
                min_decrease, (accepted.value - objective_to_beat) / _PRUNING_HORIZON_ITERATIONS
            ):
                return True
        return False

    def refine_in_float64(self, tol: float) -> None:
        """Continue with the loss in float64, then switch to the float64 features."""
        self._restart_at(self.current.theta, self.current.scores.astype(np.float64))
        margin = min(1, self._min_penalty / DEFAULT_CURVATURE)
        # With this smaller tolerance, `verify_convergence` needs no Hessian.
        self.run_iterations(
            tol * margin if _LONG_PERIOD < self._period < np.inf and margin > 1e-5 else tol
        )
        self._Z = self._features
        self._restart_at(
            self.current.theta, self._Z.compute_scores(self.current.theta.reshape(self._J, -1))
        )

    def verify_convergence(self, tol: float) -> bool:
        """Return whether the run has converged to `tol`.

        If the gradient norm does not prove it, set the damping to 0, rebuild the Hessian and
        continue: damping and the limited memory can hide a direction of low curvature.
        """
        self._update_gradient()
        # A weight's curvature is at least its penalty, and an intercept's is about the objective.
        min_curvature = min(self._min_penalty, self.current.value / 10)
        if _compute_norm(self._gradient) ** 2 / 2 <= min_curvature * tol * self.current.value:
            return True
        self._damping = 0.0
        if self._period < np.inf:
            self._rebuild_hessian()
        return self.run_iterations(tol)

    def _restart_at(self, theta: Array, scores: Array) -> None:
        self.current = self._previous = self._evaluate_objective(theta, scores, theta, scores)
        self._gradient = self._compute_gradient()

    def _update_gradient(self) -> None:
        """Compute the gradient and add a correction pair, if the iterate has changed."""
        if self._previous is not self.current:
            previous_gradient, self._gradient = self._gradient, self._compute_gradient()
            self._inverse_hessian.add_correction_pair(
                self.current.theta - self._previous.theta, self._gradient - previous_gradient
            )
            self._previous = self.current

    def _compute_gradient(self) -> Array:
        loss_gradient = (
            self._Z.compute_weighted_sums(self.current.loss.gradient).ravel() / self._scale
        )
        return loss_gradient + self._penalty * self.current.theta

    def _evaluate_objective(
        self, theta: Array, scores: Array, direction: Array, score_change: Array
    ) -> _Iterate:
        derivatives = self._loss(scores)
        loss, loss_slope = _sum_loss_and_slope(
            derivatives.values, derivatives.gradient, score_change
        )
        penalty, penalty_slope = _sum_penalty_and_slope(self._penalty, theta, direction)
        value, slope = loss / self._scale + penalty, loss_slope / self._scale + penalty_slope
        return _Iterate(theta, scores, derivatives, value, slope)

    def _run_line_search(self, direction: Array, min_decrease: float) -> _Iterate:
        """Return an iterate along `direction` that meets the Wolfe conditions, or the best one."""
        current, slope = self.current, float(self._gradient.dot(direction))
        if slope >= 0:
            return current
        # With this, no trial step reads the features.
        score_change = self._Z.compute_scores(direction.reshape(self._J, -1)).astype(
            current.scores.dtype, copy=False
        )
        best, step_low, slope_low, step_high = current, 0.0, slope, np.inf
        # A saturated loss has almost no curvature, so the unit step can be far too long.
        t = min(1.0, (2 + _compute_norm(current.theta)) / _compute_norm(direction))
        for _ in range(50):
            theta = _add_step(current.theta, t, direction)
            scores = _add_step(current.scores, t, score_change)
            trial = self._evaluate_objective(theta, scores, direction, score_change)
            # A linear slope would be 0 at step_low + secant * (t - step_low).
            secant = slope_low / (slope_low - trial.slope) if trial.slope > slope_low else np.inf
            if trial.value < min(best.value, current.value + _WOLFE_C1 * t * slope):
                best = trial
                if trial.slope >= self._wolfe_c2 * slope:
                    break
                next_step = min(step_low + min(secant, 4) * (t - step_low), (t + step_high) / 2)
                step_low, slope_low, t = t, trial.slope, next_step
            elif step_low or -slope * t <= min_decrease:
                break
            else:
                step_high, t = t, t * (max(secant, 0.1) if secant < 0.6 else 1 / 3)
        return best

    def _estimate_hessian_period(self) -> float:
        """Return how many iterations cost as much as three Hessians, by timings in nanoseconds."""
        size, N = len(self._penalty), self._features.n_rows
        if size > _MAX_HESSIAN_SIZE:
            return np.inf
        hessian_time = (
            self._sample_size * size * (size + 400) / 100 + size**3 / 100 + 8 * N + 60_000
        )
        step_time = self._features.n_entries / 4 + 6 * self._J * N + 40_000 * min(self._J, 2)
        return 3 + 3 * hessian_time // step_time

    def _rebuild_hessian(self) -> None:
        """Set the initial approximation of L-BFGS to a positive definite Hessian estimate."""
        examples, weights = self._sample_examples()
        rows = self._Z.select_rows(examples)
        rows *= np.sqrt(weights).astype(rows.dtype)[:, None]
        hessian = self.current.loss.compute_hessian(examples, rows).astype(np.float64) / self._scale
        # Duplicate features, and the shift that all K scores share, would leave it singular.
        floor = np.finfo(rows.dtype).eps ** (2 / 3) * (hessian.diagonal() + _OBJECTIVE_FLOOR)
        # Far from a minimum, where the gradient is large, low curvature gives excessive steps.
        damping = self._damping * _compute_norm(self._gradient)
        hessian.flat[:: len(hessian) + 1] += self._penalty + floor + damping
        self._inverse_hessian.cholesky_factor = lapack.dpotrf(hessian.T, overwrite_a=True)[0].T

    def _sample_examples(self) -> tuple[Indices, Array]:
        """Return an importance sample of the examples for the Hessian, and its weights."""
        N, size = self._features.n_rows, self._sample_size
        if size == N:
            return np.arange(N), np.ones(N)
        importances = (
            self.current.loss.compute_curvatures() * self._features.low_precision.squared_norms
        )
        importances = np.add(importances, 1e-200, dtype=np.float64)
        return _sample_systematically(importances, importances.sum() / size, size)


def _compute_norm(vector: Array) -> float:
    return float(vector.dot(vector)) ** 0.5


@jit_compile
def _add_step(start: Array, t: float, direction: Array) -> Array:
    """Return ``start + t * direction``, in one pass."""
    end, length = np.empty(start.shape, start.dtype), start.dtype.type(t)
    for i in range(start.size):
        end.flat[i] = start.flat[i] + length * direction.flat[i]
    return end


@jit_compile
def _sum_loss_and_slope(values: Array, gradient: Array, score_change: Array) -> tuple[float, float]:
    """Return ``values.sum()`` and ``vdot(gradient, score_change)``, in float64 SIMD lanes."""
    sums, products = np.zeros(_LANE_COUNT), np.zeros(_LANE_COUNT)
    for start in range(0, len(values), _LANE_COUNT):
        a, end = values[start : start + _LANE_COUNT], start + _LANE_COUNT
        for i in range(len(a)):
            sums[i] += a[i]
        for j in range(len(score_change)):
            a, b = gradient[j, start:end], score_change[j, start:end]
            for i in range(len(a)):
                products[i] += a[i] * b[i]
    return sums.sum(), products.sum()


@jit_compile
def _sum_penalty_and_slope(penalty: Array, theta: Array, direction: Array) -> tuple[float, float]:
    """Return ``penalty @ theta**2 / 2`` and its derivative along `direction`."""
    value = slope = 0.0
    for i in range(len(theta)):
        value += penalty[i] * theta[i] * theta[i] / 2
        slope += penalty[i] * theta[i] * direction[i]
    return value, slope


@jit_compile
def _sample_systematically(importances: Array, spacing: float, size: int) -> tuple[Indices, Array]:
    """Return the indices at which ``cumsum(importances)`` reaches ``spacing * (i + 1/2)``.

    Also return their weights, ``spacing / importances[indices]``.
    """
    indices, weights = np.empty(size, np.intp), np.empty(size)
    n, cumulative = 0, importances[0]
    for i in range(size):
        while cumulative < spacing * (i + 0.5) and n < len(importances) - 1:
            n += 1
            cumulative += importances[n]
        indices[i], weights[i] = n, spacing / importances[n]
    return indices, weights
