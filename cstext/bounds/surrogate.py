"""Bounds on the excess cost from the sigmoid, likelihood, smooth one-sided and hinge losses.

For all scores and every cost vector c of K classes::

    losses.sigmoid <= sigmoid_by_likelihood <= min c + losses.weighted_likelihood
    c[argmax scores] - min c <= sigmoid <= weighted_likelihood

Those three bounds take `scores` and `costs` as `cstext.losses.sigmoid` does. Every function returns
one number for each cost vector.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext import losses
from cstext.costs.alignment import align_classes
from cstext.losses._checks import read_scores_and_costs


def sigmoid(scores: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Bound the excess cost by K times the sigmoid loss of the excess costs.

    The loss alone is no bound, and no smaller factor will do: equal scores attain it.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.sigmoid([0], [[10, 0]])
    array([10.])
    """
    scores, c = read_scores_and_costs(scores, costs)
    return c.shape[-1] * losses.sigmoid(scores, c - c.min(axis=-1, keepdims=True))


def sigmoid_by_likelihood(scores: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Bound the sigmoid loss by the weighted likelihood plus ``max c - sum_k (max c - c[k])``.

    The constant is at most the least cost. For two classes, the cheaper of which is free, it is
    zero: the bound is the weighted likelihood itself.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.sigmoid_by_likelihood([0], [[10, 0]]).round(2)
    array([6.93])
    """
    scores, c = read_scores_and_costs(scores, costs)
    savings = c.max(axis=-1, keepdims=True) - c
    return losses.weighted_likelihood(scores, c) + (c.max(axis=-1) - savings.sum(axis=-1))


def weighted_likelihood(scores: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Bound the excess cost by a convex function: the other two bounds, chained.

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.weighted_likelihood([0], [[10, 0]]).round(2)
    array([13.86])
    """
    scores, c = read_scores_and_costs(scores, costs)
    return c.shape[-1] * sigmoid_by_likelihood(scores, c - c.min(axis=-1, keepdims=True))


def smooth_one_sided(
    estimates: ArrayLike, costs: ArrayLike, width: float = 1.0
) -> NDArray[np.float64]:
    """Return the sum over the classes of the smooth one-sided loss, for each row.

    It lies between :func:`one_sided` and that bound plus ``K * width * log(2)``.

    Parameters
    ----------
    estimates : array-like of shape (..., K)
        The estimated costs r. The least wins.
    costs : array-like of the same shape
        The cost vectors c.
    width : float, default=1
        As in :func:`cstext.losses.smooth_one_sided`.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.smooth_one_sided([[4, 3, 90]], [[0, 5, 100]]).round(2)
    array([16.15])
    """
    estimates, costs = align_classes(estimates=estimates, costs=costs)
    return losses.smooth_one_sided(estimates, costs, losses.directions(costs), width).sum(axis=-1)


def lee_lin_wahba(scores: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Return K - 1 times Lee, Lin and Wahba's loss, for each row.

    With expected costs in place of `costs`, it bounds the regret against the Bayes decision.

    Parameters
    ----------
    scores : array-like of shape (..., K)
        The scores f. The largest wins.
    costs : array-like of the same shape
        The cost vectors c.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.lee_lin_wahba([[0, 0, 0]], [[5, 0, 0]])
    array([5.])
    """
    scores, costs = align_classes(scores=scores, costs=costs)
    return losses.lee_lin_wahba(scores, costs) * (np.shape(costs)[-1] - 1)
