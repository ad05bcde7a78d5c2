"""What each loss converges to: the outputs of least expected loss where the posteriors are known.

Every function takes `posteriors` of shape (..., Y) and a `cost_matrix` of shape (Y, K), and returns
shape (..., K). The regression losses give estimated costs, of which the least wins. The others give
scores or softmax probabilities, of which the largest wins. The matrix is taken as it is, whereas
the estimators first normalise it.

Labelled posteriors are matched to a labelled matrix by label; if only one of them has labels, those
must be sorted. A labelled matrix gives its decisions in the order of its columns: as a Series for
one input, a DataFrame for a table of inputs, and an array for more axes. Bare posteriors also give
an array if the columns are the positions 0 to K - 1.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs import CostTable, tables
from cstext.costs.alignment import check_sorted_labels, get_class_labels
from cstext.costs.labels import find_label_indices
from cstext.losses._checks import read_posteriors
from cstext.losses.regression import directions
from cstext.losses.smooth import read_width
from cstext.losses.surrogate import compute_margin

__all__ = [
    "absolute",
    "lee_lin_wahba",
    "one_sided",
    "sigmoid",
    "smooth_one_sided",
    "squared",
    "weighted_likelihood",
]

type Outputs = NDArray[np.float64] | pd.Series | pd.DataFrame


def squared(posteriors: ArrayLike, cost_matrix: CostTable) -> Outputs:
    """Return each decision's mean cost.

    Examples
    --------
    >>> squared([0.6, 0.4], [[0, 1], [10, 0]])
    array([4. , 0.6])
    """
    p, M, add_labels = _read_arguments(posteriors, cost_matrix)
    return add_labels(p @ M)


def absolute(posteriors: ArrayLike, cost_matrix: CostTable) -> Outputs:
    """Return each decision's median cost; the least, if there are several.

    Examples
    --------
    >>> absolute([0.6, 0.4], [[0, 1], [10, 0]])
    array([0., 1.])
    """
    p, M, add_labels = _read_arguments(posteriors, cost_matrix)
    return add_labels(_compute_quantiles(p, M, np.full_like(M, 0.5)))


def one_sided(posteriors: ArrayLike, cost_matrix: CostTable) -> Outputs:
    """Return the (1 - q)-quantile of each decision's cost, where q = P(it is cheapest).

    Of several minimisers it gives the least that is a possible cost.

    Examples
    --------
    >>> one_sided([0.6, 0.4], [[0, 1, 0.2], [10, 0, 0.2]])
    array([0. , 1. , 0.2])
    """
    p, M, add_labels = _read_arguments(posteriors, cost_matrix)
    return add_labels(_compute_quantiles(p, M, directions(M) < 0))


def smooth_one_sided(posteriors: ArrayLike, cost_matrix: CostTable, width: float = 1.0) -> Outputs:
    """Return the estimates at which the expected smooth one-sided loss has derivative 0.

    That is infinity for a decision that is never the cheapest, and minus infinity for one that
    always is. The derivative increases with the estimate, so bisection finds the others.

    Examples
    --------
    >>> smooth_one_sided([0.6, 0.4], [[0, 1, 0.2], [10, 0, 0.2]]).round(2)
    array([0.69, 1.03,  inf])
    """
    p, M, add_labels = _read_arguments(posteriors, cost_matrix)
    z, t = directions(M), M / read_width(width)
    p_cheapest, p_not_cheapest = p @ (z > 0), p @ (z < 0)
    # Even the least positive float as a probability moves the root by less than this.
    low, high = (np.broadcast_to(end, p_cheapest.shape) for end in (t.min() - 800, t.max() + 800))
    with np.errstate(divide="ignore"):
        log_p = np.log(p)[..., None]
    for _ in range(64):
        middle = (low + high) / 2
        log_terms = log_p - np.logaddexp(0, z * (t - middle[..., None, :]))
        log_positive, log_negative = (
            np.logaddexp.reduce(np.where(z == s, log_terms, -np.inf), -2) for s in (1, -1)
        )
        low, high = (
            np.where(log_positive < log_negative, middle, low),
            np.where(log_positive < log_negative, high, middle),
        )
    return add_labels(
        np.select([p_cheapest == 0, p_not_cheapest == 0], [np.inf, -np.inf], width * high)
    )


def weighted_likelihood(posteriors: ArrayLike, cost_matrix: CostTable) -> Outputs:
    """Return the softmax probabilities: each decision's share of the expected savings.

    They are equal where nothing can be saved.

    Examples
    --------
    >>> weighted_likelihood([0.6, 0.4], [[0, 1], [10, 0]]).round(2)
    array([0.13, 0.87])
    """
    p, M, add_labels = _read_arguments(posteriors, cost_matrix)
    savings = p @ (M.max(axis=1, keepdims=True) - M)
    savings = np.where(savings.any(axis=-1, keepdims=True), savings, 1.0)
    return add_labels(savings / savings.sum(axis=-1, keepdims=True))


def sigmoid(posteriors: ArrayLike, cost_matrix: CostTable) -> Outputs:
    """Return the limit of the softmax probabilities: 1 for the first Bayes decision, else 0.

    Examples
    --------
    >>> sigmoid([0.6, 0.4], [[0, 1], [10, 0]])
    array([0., 1.])
    """
    p, M, add_labels = _read_arguments(posteriors, cost_matrix)
    return add_labels(np.eye(M.shape[1])[(p @ M).argmin(axis=-1)].copy())


def lee_lin_wahba(posteriors: ArrayLike, cost_matrix: CostTable) -> Outputs:
    """Return the scores: 1 for the first Bayes decision, and -1 / (K - 1) for the others.

    Examples
    --------
    >>> lee_lin_wahba([0.6, 0.4], [[0, 1, 0.2], [10, 0, 0.2]])
    array([-0.5, -0.5,  1. ])
    """
    p, M, add_labels = _read_arguments(posteriors, cost_matrix)
    return add_labels(np.where(sigmoid(p, M) == 1, 1.0, -compute_margin(M.shape[1])))


def _compute_quantiles(
    p: NDArray[np.float64], M: NDArray[np.float64], level: NDArray
) -> NDArray[np.float64]:
    """Return each column's least possible cost at which its CDF reaches ``p @ level``."""
    quantiles = np.empty((*p.shape[:-1], M.shape[1]))
    for k, (column, column_level) in enumerate(zip(M.T, level.T, strict=True)):
        at_most = (column[:, None] <= column).astype(float)
        # Subtracting before the sum keeps a level of 1 exact, however small the probabilities.
        reached = (p @ (at_most - column_level[:, None]) >= 0) & (p > 0)
        quantiles[..., k] = np.where(reached, column, np.inf).min(axis=-1)
    return quantiles


def _read_arguments(
    posteriors: ArrayLike, cost_matrix: CostTable
) -> tuple[NDArray[np.float64], NDArray[np.float64], Callable[[NDArray[np.float64]], Outputs]]:
    """Return the two arrays, and a function that gives a result the labels of the arguments."""
    p, (M,), decisions = read_posteriors(posteriors, cost_matrix=cost_matrix)
    if decisions is None:
        return p, M, lambda result: result
    frame = tables.convert_to_frame(cost_matrix, "cost_matrix")
    if is_unlabelled := get_class_labels(posteriors) is None:
        check_sorted_labels(frame.index.tolist(), "cost_matrix", "posteriors")
    order = find_label_indices(
        frame.columns, decisions, "cost_matrix has no column for these decisions"
    )

    def add_labels(result: NDArray[np.float64]) -> Outputs:
        result = result[..., order]
        if is_unlabelled and frame.columns.tolist() == list(range(len(order))):
            return result
        if result.ndim == 1:
            return pd.Series(result, frame.columns)
        index = posteriors.index if isinstance(posteriors, pd.DataFrame) else None
        return pd.DataFrame(result, index, frame.columns) if result.ndim == 2 else result

    return p, M, add_labels
