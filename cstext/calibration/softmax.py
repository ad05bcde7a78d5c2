"""Softmax calibration of held-out class scores."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from cstext._numeric import Array, Indices, Vector
from cstext.solvers.kernel.nystrom_logistic import compute_log_loss


class Calibration(NamedTuple):
    """The map ``softmax(slopes * scores + offsets)``, and its mean log loss where it was fitted."""

    slopes: Vector
    offsets: Vector
    log_loss: float


def fit_softmax_calibration(scores: Array, truth: Indices) -> Calibration:
    """Fit a slope and an offset for each class to (N, K) scores of the order of 1.

    A unit Gaussian prior shrinks each class towards a common slope and its base rate, which
    regularises classes with few rows. The labels are smoothed with a total weight of one row,
    which keeps the slopes finite when the scores separate the classes.

    Examples
    --------
    >>> scores, truth = np.array([[1.0, -1], [-1, 1], [1, -1], [-1, 1]]), np.array([0, 1, 0, 1])
    >>> fitted = fit_softmax_calibration(scores, truth)
    >>> special.softmax(fitted.slopes * [1, -1] + fitted.offsets).round(2)
    array([0.9, 0.1])
    """
    N, K = scores.shape
    base_rates = (np.bincount(truth, minlength=K) + 1) / (N + K)
    center = scores.mean(axis=0)
    centered = np.ascontiguousarray((scores - center).T)
    targets = (N * (truth == np.arange(K)[:, None]) + base_rates[:, None]) / (N + 1)
    target_moment, target_count = (targets * centered).sum(axis=1), targets.sum(axis=1)
    # The common slope is informed by all rows and the others by a class each: scale them alike.
    scale = np.append(1 / np.sqrt(N), np.tile(1 / np.sqrt(1 + N * base_rates / 4), 2))

    def unpack_parameters(theta: Vector) -> tuple[Vector, Vector]:
        return theta[0] + theta[1 : K + 1], np.log(base_rates) + theta[K + 1 :]

    def compute_objective(scaled: Vector) -> tuple[float, Vector]:
        theta = scale * scaled
        slopes, offsets = unpack_parameters(theta)
        logits = slopes[:, None] * centered + offsets[:, None]
        max_logit = logits.max(axis=0)
        p = np.exp(logits - max_logit)
        total = p.sum(axis=0)
        p /= total
        loss = (max_logit + np.log(total)).sum() - slopes @ target_moment - offsets @ target_count
        slope_gradient = np.einsum("kn,kn->k", p, centered) - target_moment
        gradient = np.concatenate(
            [[slope_gradient.sum()], slope_gradient, p.sum(axis=1) - target_count]
        )
        gradient[1:] += theta[1:]
        return loss + theta[1:] @ theta[1:] / 2, scale * gradient

    start = np.zeros(2 * K + 1)
    # Holding rows out lowers their own class's score. A negative slope would learn that bias.
    bounds = [(0, None)] + [(None, None)] * (2 * K)
    result = optimize.minimize(
        compute_objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7
    )
    slopes, offsets = unpack_parameters(scale * result.x)
    offsets -= slopes * center
    return Calibration(slopes, offsets, compute_log_loss(slopes * scores + offsets, truth))


def fit_mixing_weight(first: Array, second: Array, truth: Indices) -> float:
    """Return the w in [0, 1] whose logits ``(1 - w) * first + w * second`` have least log loss.

    Examples
    --------
    >>> truth = np.arange(100) % 2
    >>> fit_mixing_weight(np.zeros((100, 2)), np.eye(2)[truth], truth)
    1.0
    """
    difference = second - first
    observed = difference[np.arange(len(truth)), truth].sum()

    def compute_derivative(weight: float) -> float:
        p = special.softmax(first + weight * difference, axis=1)
        return float((p * difference).sum() - observed)

    if compute_derivative(0) >= 0:
        return 0.0
    if compute_derivative(1) <= 0:
        return 1.0
    return float(optimize.brentq(compute_derivative, 0, 1, xtol=1e-6))
