"""Finite-sample bounds for examples with unequal weights."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext.costs.rows import check_row_order


def effective_sample_size(weights: ArrayLike) -> NDArray[np.float64]:
    """Return the squared sum of the weights over the sum of their squares, along the last axis.

    A weighted mean of independent, equally variable terms is as precise as a plain mean of that
    many. For costs, an example's weight is what a mistake on it costs.

    Examples
    --------
    >>> float(effective_sample_size([1, 1, 1, 1])), float(effective_sample_size([4, 1, 1, 0]))
    (4.0, 2.0)
    """
    scaled = np.array(weights, dtype=float, ndmin=1)
    if not (np.isfinite(scaled).all() and (scaled >= 0).all() and scaled.any(axis=-1).all()):
        raise ValueError("weights must be finite, non-negative and not all zero.")
    scaled /= scaled.max(axis=-1, keepdims=True)  # So that no square overflows.
    return scaled.sum(axis=-1) ** 2 / (scaled**2).sum(axis=-1)


def selection_bound(
    n_effective: ArrayLike, n_classifiers: ArrayLike, delta: float = 0.05
) -> NDArray[np.float64]:
    """Bound the excess risk of the classifier that is cheapest on a sample.

    With probability at least ``1 - delta``, its risk exceeds the least among `n_classifiers`
    fixed ones by no more than this share of the cost at stake.

    Examples
    --------
    >>> print(selection_bound([100, 10_000], 400).round(3))
    [0.44  0.044]
    """
    check_row_order(n_effective=n_effective, n_classifiers=n_classifiers)
    size, count = np.asarray(n_effective, dtype=float), np.asarray(n_classifiers, dtype=float)
    if not ((size > 0).all() and (count >= 1).all() and 0 < delta < 1):
        raise ValueError("The bound needs n_effective > 0, n_classifiers >= 1 and 0 < delta < 1.")
    return np.sqrt(2 * np.log(2 * count / delta) / size)


def scarcity_bound(n_positive: ArrayLike, pcf: ArrayLike) -> NDArray[np.float64]:
    """Return an excess over the Bayes risk that every learner suffers on some problem.

    It is in units of the trivial risk, holds for any number of negatives, and needs a pcf of at
    least 2/3.

    Examples
    --------
    >>> print(scarcity_bound([10, 100], 0.99).round(3))
    [0.449 0.115]
    """
    check_row_order(n_positive=n_positive, pcf=pcf)
    count, t = np.asarray(n_positive, dtype=float), np.asarray(pcf, dtype=float)
    if not ((count >= 0).all() and ((t >= 2 / 3) & (t < 1)).all()):
        raise ValueError("The bound needs n_positive >= 0 and 2/3 <= pcf < 1.")
    p_unobserved = np.maximum(1 - 2 * (1 - t) / t, 0) ** count
    return p_unobserved / (1 + p_unobserved)
