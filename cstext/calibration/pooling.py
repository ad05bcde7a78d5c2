"""The log-linear pool: probabilities from a weighted sum of several models' scores."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from cstext._numeric import Array, Indices

_WEIGHT_PRECISION = 40.0  # Of the Gaussian prior on the weights' deviations from their mean.
_RIDGE_PENALTY = 2e-3
_LABEL_SMOOTHING_COUNT = 0.3  # The pseudo-count that is divided equally among the classes.


class LogLinearPool(NamedTuple):
    """The logits ``Σ_m weights[m] · scores[m] + offsets``, and the minimised objective."""

    weights: Array
    offsets: Array
    loss: float

    def compute_logits(self, scores: Array) -> Array:
        """Pool scores that are indexed by model, row and class."""
        return np.tensordot(self.weights, scores, 1) + self.offsets


def fit_pool(scores: Array, truth: Indices, class_weights: Array) -> LogLinearPool:
    """Minimise the log loss, with the rows of class k counted ``class_weights[k]`` times.

    The weights are non-negative and shrunk towards their mean. The labels are smoothed, so that
    scores which separate the classes do not give probabilities of 0 and 1. `class_weights`
    multiplies the odds: subtract its log from the logits to get unweighted probabilities.

    Examples
    --------
    >>> truth = np.arange(200) % 2
    >>> correct, inverted = np.eye(2)[truth], np.eye(2)[1 - truth]
    >>> pool = fit_pool(np.array([correct, inverted]), truth, np.ones(2))
    >>> bool(pool.weights[0] > pool.weights[1])
    True
    """
    M, N, K = scores.shape
    row_weights = class_weights[truth] / class_weights[truth].mean()
    targets = (
        row_weights
        * (N * (truth == np.arange(K)[:, None]) + _LABEL_SMOOTHING_COUNT / K)
        / (N + _LABEL_SMOOTHING_COUNT)
    )
    flat_scores = scores.transpose(0, 2, 1).reshape(M, K * N)
    moments, totals = flat_scores @ targets.ravel(), targets.sum(axis=1)

    def compute_objective(theta: Array) -> tuple[float, Array]:
        weights, offsets = theta[:M], theta[M:]
        logits = (weights @ flat_scores).reshape(K, N) + offsets[:, None]
        max_logits = logits.max(axis=0)
        p = np.exp(logits - max_logits)
        normalizers = p.sum(axis=0)
        p *= row_weights / normalizers
        loss = (
            row_weights @ (max_logits + np.log(normalizers)) - weights @ moments - offsets @ totals
        )
        penalty_gradient = np.append(
            _WEIGHT_PRECISION * (weights - weights.mean()) + _RIDGE_PENALTY * weights, offsets
        )
        gradient = np.append(flat_scores @ p.ravel() - moments, p.sum(axis=1) - totals)
        return loss + theta @ penalty_gradient / 2, gradient + penalty_gradient

    start = np.append(np.full(M, 1 / M), np.zeros(K))
    bounds = [(0, None)] * M + [(None, None)] * K
    result = optimize.minimize(
        compute_objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-8
    )
    return LogLinearPool(result.x[:M], result.x[M:], float(result.fun))
