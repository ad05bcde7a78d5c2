"""Bounds on the excess cost of a reduction to binary classification.

Each function takes `answers` of shape (..., P), one for each of the method's P questions and
positive for yes, and `costs` of shape (..., K). It bounds ``c[decision] - min c`` for each row,
however ties are broken, by the weights of the questions that were answered wrongly. A fitted
reduction gives its answers by ``model.answers(X)``.
"""

import numpy as np
from numpy.typing import ArrayLike

from cstext import codes
from cstext._numeric import Array
from cstext.costs.alignment import check_sorted_labels, get_class_labels
from cstext.costs.rows import check_row_order
from cstext.losses._checks import check_finite, check_finite_rows


def filter_tree(answers: ArrayLike, costs: ArrayLike) -> Array:
    """Return the sum of the cost gaps at the nodes that select the costlier class.

    Answer m is yes if node m of :func:`cstext.codes.tournament` picks its second child.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.filter_tree([[1, -1, -1], [1, -1, 1]], [[0, 1, 3, 7], [0, 1, 3, 7]])
    array([1., 3.])
    """
    a, c = _read_answers_and_costs(answers, costs)
    tree = codes.tournament(c.shape[-1])
    _check_answers_shape(a, c, len(tree))
    winner_costs = list(np.moveaxis(c, -1, 0))
    gaps = np.empty_like(a)
    for node, (left, right) in enumerate(tree):
        gaps[..., node] = winner_costs[left] - winner_costs[right]
        winner_costs.append(np.where(a[..., node] > 0, winner_costs[right], winner_costs[left]))
    return _sum_weighted_errors(a, gaps)


def cost_sensitive_one_versus_one(answers: ArrayLike, costs: ArrayLike) -> Array:
    """Return the sum of the cost gaps of the pairs in which the costlier class won.

    Answer m is yes if the second class of row m of :func:`cstext.codes.pairs` wins.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.cost_sensitive_one_versus_one([[-1, 1, -1]], [[0, 0, 6]])
    array([6.])
    """
    return _sum_pairwise_errors(*_read_answers_and_costs(answers, costs))


def weighted_all_pairs(answers: ArrayLike, costs: ArrayLike) -> Array:
    """Return twice the sum of the gaps in value of the pairs in which the costlier class won.

    The values are :func:`cstext.codes.all_pairs_values`, and the answers are those of
    :func:`cost_sensitive_one_versus_one`.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.weighted_all_pairs([[-1, 1, -1]], [[0, 0, 6]])
    array([6.])
    """
    a, c = _read_answers_and_costs(answers, costs)
    return 2 * _sum_pairwise_errors(a, codes.all_pairs_values(c))


def one_versus_one(answers: ArrayLike, costs: ArrayLike) -> Array:
    """Return the number of pairs that the label loses, times ``max c - min c``.

    The label is the first cheapest class, and the answers are those of
    :func:`cost_sensitive_one_versus_one`.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.one_versus_one([[1, -1, -1]], [[0, 1, 100]])
    array([100.])
    """
    a, c = _read_answers_and_costs(answers, costs)
    return np.ptp(c, axis=-1) * _sum_pairwise_errors(a, 1 - _encode_cheapest_class(c))


def one_versus_all(answers: ArrayLike, costs: ArrayLike) -> Array:
    """Return the number of wrong answers, times ``max c - min c``.

    Answer k is yes if k is taken for the label, which is the first cheapest class. The decision
    is the class of the largest answer.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.one_versus_all([[0.2, 0.7, -1]], [[0, 1, 100]])
    array([100.])
    """
    a, c = _read_answers_and_costs(answers, costs)
    _check_answers_shape(a, c, c.shape[-1])
    return np.ptp(c, axis=-1) * _sum_weighted_errors(a, 2 * _encode_cheapest_class(c) - 1)


def secoc(answers: ArrayLike, costs: ArrayLike, share_range: ArrayLike = (0, 1)) -> Array:
    """Return ``sqrt(16 w S L + (w S / T) ** 2)``, the bound of SECOC with T thresholds.

    S is the sum of the excess costs, and w the widest range of thresholds. L is the
    mean weighted error over the T questions of every Hadamard row, counting the first row, which
    is never wrong. If a share lies further than ``w / 2T`` outside its range, twice that distance
    replaces ``w / T``.

    Parameters
    ----------
    answers : array-like of shape (..., number of subsets * T)
        Whether the share of a subset exceeds a threshold: for each of
        :func:`cstext.codes.hadamard_subsets` in turn, its T thresholds in increasing order.
    costs : array-like of shape (..., K)
        The cost vectors c.
    share_range : array-like of shape (2,) or (2, number of subsets), default=(0, 1)
        The ends between which the thresholds are spread: a fitted model's `share_range_`.

    Examples
    --------
    Even ten right answers leave a bound of a tenth of the total:

    >>> from cstext import bounds
    >>> bounds.secoc([[-1] * 10], [[0, 20]])
    array([2.])
    """
    a, c = _read_answers_and_costs(answers, costs)
    c = c - c.min(axis=-1, keepdims=True)
    total, shares = c.sum(axis=-1), codes.subset_shares(c)
    n_subsets = shares.shape[-1]
    T = max(1, a.shape[-1] // n_subsets)
    _check_answers_shape(a, c, n_subsets * T)
    limits = check_finite(share_range, "share_range")
    if limits.shape not in ((2,), (2, n_subsets)) or np.any(limits[0] > limits[1]):
        raise ValueError(
            f"share_range must be (low, high) with low <= high, of shape (2,) or (2, {n_subsets})."
        )
    low, high = limits
    differences = (shares[..., None] - codes.thresholds(T, low, high)).reshape(a.shape)
    loss = _sum_weighted_errors(a, differences) / ((n_subsets + 1) * T)
    width, overshoot = np.max(high - low), np.maximum(low - shares, shares - high).max(axis=-1)
    return total * np.sqrt(16 * width * loss + np.maximum(width / T, 2 * overshoot) ** 2)


def _sum_weighted_errors(answers: Array, signed_weights: Array) -> Array:
    return np.maximum(np.where(answers > 0, -signed_weights, signed_weights), 0).sum(axis=-1)


def _sum_pairwise_errors(answers: Array, values: Array) -> Array:
    first, second = codes.pairs(values.shape[-1]).T
    _check_answers_shape(answers, values, len(first))
    return _sum_weighted_errors(answers, values[..., first] - values[..., second])


def _encode_cheapest_class(costs: Array) -> Array:
    return (costs.argmin(axis=-1, keepdims=True) == np.arange(costs.shape[-1])).astype(float)


def _read_answers_and_costs(answers: ArrayLike, costs: ArrayLike) -> tuple[Array, Array]:
    check_sorted_labels(get_class_labels(costs), "costs", "answers")
    check_row_order(answers=answers, costs=costs)
    c = check_finite_rows(costs, "costs")
    if c.shape[-1] < 2:
        raise ValueError(f"costs must have at least two classes, but its shape is {c.shape}.")
    return np.atleast_1d(check_finite(answers, "answers")), c


def _check_answers_shape(answers: Array, costs: Array, count: int) -> None:
    if answers.shape != (shape := (*costs.shape[:-1], count)):
        raise ValueError(
            f"answers has shape {answers.shape}, but costs of shape {costs.shape} need {shape}: "
            "one answer to each question."
        )
