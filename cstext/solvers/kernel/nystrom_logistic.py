"""Low-rank kernel logistic regression: ridge-penalised softmax scores in a few kernel rows.

The scores are ``g(x) = Σ_m coef[:, m] κ(x_m, x) + intercept``, over a sample of landmark rows x_m.
The penalty is on `coef`, so it shrinks the kernel's rough directions more than the usual norm.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from cstext._numeric import Array, Indices, Vector
from cstext.kernels.kernel import center_gram
from cstext.losses.derivatives import WeightedLikelihoodLoss
from cstext.solvers.smooth.quasi_newton import LinearProblem, center_parameters

_LANDMARK_COUNT = 128
_MAX_RANK = 32
_RANK_TOLERANCE = 1e-9  # Relative to the largest kernel value.
_BATCH_SIZE = 1024
_CS = (0.5, 3.0, 18.0)  # For features whose variances sum to 1.
_MAX_LOSS_RATIO = 2
_VALIDATION_TOL, _FINAL_TOL, _MAX_ITER = 1e-5, 1e-8, 1000


class WeightedFold(NamedTuple):
    """The indices of a split, and the weight of each training row."""

    train: Indices
    test: Indices
    weights: Vector


class KernelLogisticFit(NamedTuple):
    """The (K, M) coefficients of the M landmarks, and the scores of the folds' test rows."""

    coef: Array
    intercept: Array
    held_out_scores: Array


def compute_log_loss(logits: Array, truth: Indices) -> float:
    """Return the mean log loss of the softmax of (N, K) `logits`."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    return float(
        np.mean(np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(truth)), truth])
    )


def select_landmarks(row_count: int) -> Indices:
    """Return a reproducible random sample of row indices."""
    return np.random.default_rng(0).permutation(row_count)[:_LANDMARK_COUNT]


def fit_kernel_logistic(
    compute_kernel: Callable[[Indices | slice], Array],
    landmarks: Indices,
    truth: Indices,
    folds: Sequence[WeightedFold],
    loss_to_beat: float,
) -> KernelLogisticFit:
    """Choose the penalty by held-out log loss, and refit on all rows.

    ``compute_kernel(rows)`` returns the kernel values of those rows against the `landmarks`. The
    search for C stops once the loss rises, or exceeds twice `loss_to_beat`.
    """
    costs = 1 - np.eye(truth.max() + 1)[truth]  # Their weighted likelihood is the ordinary one.
    held_out_truth = np.concatenate([truth[fold.test] for fold in folds])
    if truth.max() == 0:  # The softmax of a single class is 1 for any score.
        scores = np.zeros((len(held_out_truth), 1))
        return KernelLogisticFit(np.zeros((1, len(landmarks))), np.zeros(1), scores)
    Z, projection = _compute_features(compute_kernel, landmarks, len(truth))
    paths = [
        _fit_path(Z[train], weights[:, None] * costs[train], _CS, _VALIDATION_TOL)
        for train, _, weights in folds
    ]
    best_loss, best_C, best_scores = np.inf, _CS[0], np.empty((0, 0))
    for C, *fits in zip(_CS, *paths, strict=True):
        scores = np.vstack(
            [Z[fold.test] @ W.T + b for fold, (W, b) in zip(folds, fits, strict=True)]
        )
        loss = compute_log_loss(scores, held_out_truth)
        if loss >= best_loss:
            break
        best_loss, best_C, best_scores = loss, C, scores
        if loss > _MAX_LOSS_RATIO * loss_to_beat:
            break
    [(W, intercept)] = _fit_path(Z, costs, [best_C], _FINAL_TOL)
    return KernelLogisticFit(W @ projection.T, intercept, best_scores)


def _compute_features(
    compute_kernel: Callable[[Indices | slice], Array], landmarks: Indices, row_count: int
) -> tuple[Array, Array]:
    """Project all rows' kernel values on the leading eigenvectors of the landmarks' Gram matrix."""
    G = compute_kernel(landmarks)
    # Centring makes each eigenvector sum to zero, as an SVM's dual coefficients do.
    values, vectors = np.linalg.eigh(center_gram(G))
    projection = vectors[:, values > _RANK_TOLERANCE * np.abs(G).max()][:, -_MAX_RANK:]
    if projection.size == 0:  # The landmarks are identical: only the intercept can be fitted.
        return np.zeros((row_count, 1)), np.zeros((len(landmarks), 1))
    projection = projection / values[-1]
    Z = np.vstack(
        [compute_kernel(rows) @ projection for rows in gen_batches(row_count, _BATCH_SIZE)]
    )
    scale = np.sqrt(Z.var(axis=0).sum())
    return Z / scale, projection / scale


def _fit_path(
    Z: Array, costs: Array, Cs: Sequence[float], tol: float
) -> Iterator[tuple[Array, Array]]:
    """Yield the (K, d) weights and K intercepts for each C, warm-started from the previous one."""
    loss, previous = WeightedLikelihoodLoss(costs), None
    for C in Cs:
        problem = LinearProblem(Z, len(Z), C)
        features, start = problem.features, problem.make_zero_parameters(costs.shape[1])
        if previous is not None:
            theta, scale = previous
            start = theta * np.append(features.scale / scale, 1)
        minimum = problem.minimize(
            loss,
            start,
            tol=tol,
            max_iter=_MAX_ITER,
            convex=True,
            approximate=tol >= _VALIDATION_TOL,
        )
        previous = minimum.theta, features.scale
        W, b = features.to_original_coefficients(center_parameters(minimum.theta))
        # Two classes share one score, which is the log odds of the second.
        yield (np.vstack([-W, W]) / 2, np.append(-b, b) / 2) if len(W) == 1 else (W, b)
