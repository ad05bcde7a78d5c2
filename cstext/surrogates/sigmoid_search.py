"""A deterministic multistart search over the local minima of the sigmoid loss.

Each start avoids one kind of poor local minimum. Only if they end in different minima does the
search continue, by basin hopping from the best.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from cstext._numeric import Array, Indices
from cstext.losses.derivatives import Derivatives, SigmoidLoss, WeightedLikelihoodLoss
from cstext.solvers.smooth.quasi_newton import LinearProblem, Loss, Minimum

_CONTINUATION_TOL = 1e-3  # An intermediate solution only needs to be in the right basin.
_SEARCH_TOL = 1e-6  # Enough to rank the local minima.
_EQUAL_OBJECTIVE_TOL = 1e-4  # Relative.
_SATURATING_SCORE = 40.0  # A score difference at which the softmax rounds to 1.
_INLIER_FRACTION = 0.95
_CLASSES_TO_VARY = 3
_MIN_HOPS, _MAX_HOPS = 8, 96
_HOP_BUDGET_ENTRIES = 8_000_000  # Hops times the problem size, so small problems get more hops.
_MAX_INTERCEPT_GAP = 8.0  # A class whose intercept is much lower has a vanishing gradient.


def select_best_minimum(minima: Iterable[Minimum]) -> Minimum:
    """Return the solution of least objective, the first if they tie."""
    return min(minima, key=lambda minimum: minimum.objective)


def run_multistart_search(
    problem: LinearProblem, excess_costs: Array, convex_theta: Array, max_iter: int
) -> Array:
    """Return a point near the lowest minimum found, given the likelihood's minimiser."""
    sigmoid, K = SigmoidLoss(excess_costs), excess_costs.shape[1]

    def minimize_from(start: Array, loss: Loss = sigmoid, tol: float = _SEARCH_TOL) -> Minimum:
        return problem.minimize(loss, start, tol=tol, max_iter=max_iter, approximate=True)

    def run_continuation(theta: Array, losses: Iterable[Loss]) -> Array:
        for loss in losses:
            theta = minimize_from(theta, loss, _CONTINUATION_TOL).theta
        return theta

    origin = problem.make_zero_parameters(K)
    is_best_constant = np.arange(K) == excess_costs.sum(axis=0).argmin()
    constant = minimize_from(_shift_intercepts(origin, _SATURATING_SCORE * is_best_constant))
    # With small weights the loss misses a small region of lower cost, so these are scaled up.
    thresholded = _optimize_intercepts(problem, excess_costs, convex_theta)
    # One outlier can reverse the likelihood's solution, whereas its sigmoid loss is bounded.
    distances = problem.features.low_precision.squared_norms
    is_inlier = distances <= np.quantile(distances, _INLIER_FRACTION)
    likelihood = WeightedLikelihoodLoss(excess_costs * is_inlier[:, None])
    trimmed = problem.minimize(likelihood, origin, tol=_SEARCH_TOL, max_iter=max_iter, convex=True)
    starts = (
        run_continuation(convex_theta, _make_blended_losses(excess_costs)),
        run_continuation(origin, _make_rebalanced_losses(excess_costs)),
        4 * thresholded,
        16 * thresholded,
        2 * trimmed.theta,
        origin,
    )
    minima = [minimize_from(start) for start in starts]
    nonconstant = [each for each in minima if not _have_equal_objectives(each, constant)]
    minima = nonconstant or [select_best_minimum(minima)]
    best = select_best_minimum(minima)
    if K > 2:
        decision_counts = np.bincount(
            problem.features.compute_scores(best.theta).argmax(axis=0), minlength=K
        )
        from_discounted = [
            run_continuation(2 * convex_theta, [loss])
            for loss in _make_discounted_losses(excess_costs, decision_counts)
        ]
        others = _vary_predicted_classes(problem, excess_costs, best.theta, decision_counts)
        best = select_best_minimum([best, *map(minimize_from, [*others, *from_discounted])])
    if not all(_have_equal_objectives(minimum, best) for minimum in minima):
        best = _run_basin_hopping(problem, sigmoid, best, max_iter)
    return select_best_minimum([constant, best]).theta


def _run_basin_hopping(problem: LinearProblem, loss: Loss, best: Minimum, max_iter: int) -> Minimum:
    """Minimise from a fixed sequence of perturbations of `best`, from small ones to restarts."""
    size = problem.features.n_entries + 10 * len(best.theta) * problem.features.n_rows
    hop_count = np.clip(_HOP_BUDGET_ENTRIES // size, _MIN_HOPS, _MAX_HOPS)
    rng = np.random.default_rng(0)
    for hop in range(hop_count):
        # A steep sigmoid has large weights, for which a perturbation of 1 is negligible.
        weight_rms = np.sqrt(np.mean(best.theta[:, :-1] ** 2))
        shrinkage, noise_scale = [(1, 1), (1, 1 + weight_rms), (0.5, 1), (0, 3)][hop % 4]
        start = shrinkage * best.theta + noise_scale * rng.standard_normal(best.theta.shape)
        start[:, -1] = np.maximum(start[:, -1], start[:, -1].max() - _MAX_INTERCEPT_GAP)
        objective_to_beat = (1 - _EQUAL_OBJECTIVE_TOL) * best.objective
        minimum = problem.minimize(
            loss,
            start,
            tol=_SEARCH_TOL,
            max_iter=max_iter,
            approximate=True,
            objective_to_beat=objective_to_beat,
        )
        best = select_best_minimum([best, minimum])
    return best


def _have_equal_objectives(first: Minimum, second: Minimum) -> bool:
    return abs(first.objective - second.objective) <= _EQUAL_OBJECTIVE_TOL * second.objective


def _vary_predicted_classes(
    problem: LinearProblem, excess_costs: Array, theta: Array, decision_counts: Indices
) -> Iterator[Array]:
    """Yield starts that restore the unpredicted classes, or remove a rarely predicted one."""
    yield 2 * _optimize_intercepts(problem, excess_costs, theta)
    rarest_classes = [k for k in np.argsort(decision_counts, kind="stable") if decision_counts[k]]
    for k in rarest_classes[:_CLASSES_TO_VARY]:
        yield _shift_intercepts(theta, -_SATURATING_SCORE * (np.arange(len(decision_counts)) == k))


def _make_discounted_losses(excess_costs: Array, decision_counts: Indices) -> Iterator[Loss]:
    """Yield losses that halve the cost of one unpredicted class, so that it can gain a region."""
    unpredicted_classes = [
        k for k in np.argsort(excess_costs.sum(axis=0), kind="stable") if not decision_counts[k]
    ]
    for k in unpredicted_classes[:_CLASSES_TO_VARY]:
        yield SigmoidLoss(excess_costs * np.where(np.arange(len(decision_counts)) == k, 0.5, 1))


def _make_blended_losses(excess_costs: Array) -> Iterator[Loss]:
    """Return blends with a decreasing weight on the likelihood, whose gradient never vanishes."""
    likelihood, sigmoid = WeightedLikelihoodLoss(excess_costs), SigmoidLoss(excess_costs)

    def evaluate_blend(weight: float, scores: Array) -> Derivatives:
        a, b = likelihood(scores), sigmoid(scores)
        return a._replace(
            values=weight * a.values + (1 - weight) * b.values,
            gradient=weight * a.gradient + (1 - weight) * b.gradient,
        )

    return (partial(evaluate_blend, weight) for weight in (0.3, 0.1, 0.03))


def _make_rebalanced_losses(excess_costs: Array) -> Iterator[Loss]:
    """Return losses whose costs go from equal totals for all decisions towards the true ones."""
    totals = excess_costs.sum(axis=0)
    balancing_factors = np.divide(totals.mean(), totals, out=np.ones_like(totals), where=totals > 0)
    return (SigmoidLoss(excess_costs * balancing_factors**power) for power in (1, 0.5, 0.25, 0.1))


def _optimize_intercepts(problem: LinearProblem, excess_costs: Array, theta: Array) -> Array:
    """Set each intercept in turn to minimise the training cost, keeping its class predicted."""
    N, K = excess_costs.shape
    if N == 1:
        return theta
    scores = np.zeros((K, N))
    scores[-len(theta) :] = problem.features.compute_scores(theta)
    shifts = np.zeros(K)
    for k in range(K - len(theta), K):
        others = scores + shifts[:, None]
        others[k] = -np.inf
        score_gaps = others.max(axis=0) - scores[k]
        extra_cost = excess_costs[:, k] - excess_costs[np.arange(N), others.argmax(axis=0)]
        order = np.argsort(score_gaps)
        last = np.cumsum(extra_cost[order])[:-1].argmin()
        shifts[k] = score_gaps[order[last : last + 2]].mean()
    return _shift_intercepts(theta, shifts)


def _shift_intercepts(theta: Array, shifts: Array) -> Array:
    """Add to the score of each of K classes; two classes share one score, their difference."""
    shifted = theta.copy()
    shifted[:, -1] += np.diff(shifts) if len(theta) == 1 else shifts
    return shifted
