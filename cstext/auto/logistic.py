"""Logistic regression with at most 60 iterations, which suffice since the pool recalibrates it."""

import numpy as np
from scipy import optimize, special

from cstext._numeric import Array, Indices, Matrix

_LBFGS_OPTIONS = {"maxiter": 60, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}


def fit_logistic_regression(X: Matrix, truth: Indices, C: float) -> Array:
    """Return a row of weights for each feature, then one of intercepts; for two classes one column.

    The objective and the iterations are those of scikit-learn's ``LogisticRegression`` with
    ``max_iter=60``. That one warns at the limit, and a warning cannot be silenced for one thread.
    """
    N, K = len(truth), int(truth.max()) + 1
    targets = truth[:, None] == (np.arange(K) if K > 2 else 1)
    shape, penalty = (X.shape[1] + 1, targets.shape[1]), 1 / (C * N)

    def compute_objective(theta: Array) -> tuple[float, Array]:
        weights = theta.reshape(shape)[:-1]
        logits = compute_logits(X, theta.reshape(shape))
        if K == 2:
            log_normalizers = np.logaddexp(0, logits)
        else:
            max_logits = logits.max(axis=1, keepdims=True)
            log_normalizers = max_logits + np.log(
                np.exp(logits - max_logits).sum(axis=1, keepdims=True)
            )
        residuals = (np.exp(logits - log_normalizers) - targets) / N
        loss = (log_normalizers.sum() - logits[targets].sum()) / N
        gradient = np.append(X.T @ residuals + penalty * weights, residuals.sum(axis=0))
        return loss + penalty * np.vdot(weights, weights) / 2, gradient

    start = np.zeros(shape).ravel()
    result = optimize.minimize(
        compute_objective, start, jac=True, method="L-BFGS-B", options=_LBFGS_OPTIONS
    )
    return result.x.reshape(shape)


def compute_logits(X: Matrix, coefficients: Array) -> Array:
    """Apply the `coefficients` of :func:`fit_logistic_regression`."""
    return X @ coefficients[:-1] + coefficients[-1]


def compute_probabilities(logits: Array) -> Array:
    """Return (N, K) probabilities. A single column of `logits` is the log-odds of two classes."""
    if logits.shape[1] == 1:
        return special.expit(logits * [-1, 1])
    return special.softmax(logits, axis=1)
