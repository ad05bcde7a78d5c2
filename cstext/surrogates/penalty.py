"""The choice of C for ``C="auto"``, in the linear classifiers that carry costs in their loss.

With 0/1 costs and K equally frequent classes, the best constant decision costs N (K - 1) / K, and
C = 1 is the customary penalty. With skewed costs or a rare class it costs some smaller B. No
weights can gain more than C B over it, so at C = 1 the penalty can outweigh a perfect classifier.
C = N (K - 1) / (K B) restores the balance. But the expensive errors are then rare events, which
that C overfits unless the classes are well separated. So cross-validation lowers it as needed.
"""

import numpy as np
import pandas as pd

from cstext._numeric import Array, Indices, Matrix
from cstext.losses.derivatives import WeightedLikelihoodLoss
from cstext.solvers.smooth.quasi_newton import LinearProblem

_FOLD_COUNT = 3
_GRID_RATIO = 4.0
_MIN_RELATIVE_DECREASE = 1e-3  # A smaller decrease in held-out loss could be the solver's error.
_TOL, _MAX_ITER = 1e-4, 200  # Enough to rank the candidates.


def select_loss_weight(
    X: Matrix,
    excess_costs: Array,
    groups: Indices | None,
    feature_units: Array | float,
    min_C: float,
) -> float:
    """Return the C of least held-out weighted likelihood loss, for normalised `excess_costs`.

    Unlike the held-out cost, that loss also counts expensive examples with a small positive margin.
    """
    candidates = _list_candidates(excess_costs, min_C)
    if len(candidates) == 1:
        return candidates[0]
    loss_scale = float(excess_costs.max(axis=1).sum())
    # Stratified by the costs, in a way that does not depend on the order of the classes.
    order = np.lexsort(np.sort(excess_costs, axis=1).T)
    ranks = np.arange(len(order)) if groups is None else pd.factorize(groups[order])[0]
    folds = ranks[np.argsort(order)] % _FOLD_COUNT
    training_losses = [
        WeightedLikelihoodLoss(excess_costs * (folds != fold)[:, None])
        for fold in range(_FOLD_COUNT)
    ]
    full_loss, best_C, best_loss = WeightedLikelihoodLoss(excess_costs), candidates[0], np.inf
    # Downward, since the loss is flat among the small values of C that all give a constant.
    for C in candidates:
        problem = LinearProblem(X, loss_scale, C, feature_units=feature_units)
        start, held_out_loss = problem.make_zero_parameters(excess_costs.shape[1]), 0.0
        for fold, loss in enumerate(training_losses):
            minimum = problem.minimize(
                loss, start, tol=_TOL, max_iter=_MAX_ITER, convex=True, approximate=True
            )
            values = full_loss(problem.features.compute_scores(minimum.theta)).values
            held_out_loss += values[folds == fold].sum()
        if held_out_loss >= (1 - _MIN_RELATIVE_DECREASE) * best_loss:
            break
        best_C, best_loss = C, held_out_loss
    return best_C


def _list_candidates(excess_costs: Array, min_C: float) -> list[float]:
    """Return a geometric grid from N (K - 1) / (K B) to `min_C`, or only 1 if that is below 2."""
    (N, K), constant_cost = excess_costs.shape, excess_costs.sum(axis=0).min()
    max_C = N * (K - 1) / (K * constant_cost) if constant_cost else 1.0
    if max_C < 2:
        return [1.0]
    step_count = max(1, round(np.log(max_C / min_C) / np.log(_GRID_RATIO)))
    return np.geomspace(max_C, min_C, step_count + 1).tolist()
