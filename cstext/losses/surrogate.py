"""Surrogates of the cost of deciding for the largest score: a hinge loss, and two smooth losses.

With ``q = softmax(scores)`` and a cost vector c, the smooth losses are::

    weighted likelihood    sum_k (max c - c[k]) * -log q[k]
    sigmoid                sum_k c[k] * q[k]

Two classes may share one score f, which stands for ``(0, f)``. If the wrong class costs c and the
right class y costs nothing, the losses are then ``-c log sig(y f)`` and ``c sig(-y f)``.

Labelled scores and costs are matched by label, and a gradient follows the order of the scores.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext._numeric import Array
from cstext.losses._checks import read_class_arrays, read_scores_and_costs
from cstext.losses.derivatives import SigmoidLoss, SurrogateLoss, WeightedLikelihoodLoss


def weighted_likelihood(scores: ArrayLike, costs: ArrayLike) -> Array:
    """Return ``sum_k (max c - c[k]) * -log softmax(scores)[k]`` for each row.

    Parameters
    ----------
    scores : array-like of shape (..., K), or (...) for two classes
        The largest score wins. A single score is positive for the second class.
    costs : array-like of shape (..., K)
        The cost vectors c.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import losses
    >>> losses.weighted_likelihood([0, -1000], [[10, 0], [10, 0]]).round(2)
    array([6.93e+00, 1.00e+04])
    """
    return _evaluate_loss(WeightedLikelihoodLoss, scores, costs)[0]


def weighted_likelihood_gradient(scores: ArrayLike, costs: ArrayLike) -> Array:
    """Return the gradient of `weighted_likelihood` in the scores, in their shape.

    Examples
    --------
    >>> from cstext import losses
    >>> losses.weighted_likelihood_gradient([0, -1000], [[10, 0], [10, 0]])
    array([ -5., -10.])
    """
    return _evaluate_loss(WeightedLikelihoodLoss, scores, costs)[1]


def sigmoid(scores: ArrayLike, costs: ArrayLike) -> Array:
    """Return ``sum_k c[k] * softmax(scores)[k]`` for each row.

    Parameters
    ----------
    scores : array-like of shape (..., K), or (...) for two classes
        The largest score wins. A single score is positive for the second class.
    costs : array-like of shape (..., K)
        The cost vectors c.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import losses
    >>> losses.sigmoid([0, -1000], [[10, 0], [10, 0]])
    array([ 5., 10.])
    >>> losses.sigmoid([[0, 0, 0]], [[0, 3, 9]])
    array([4.])
    """
    f, c = read_scores_and_costs(scores, costs)
    return _evaluate_loss(SigmoidLoss, f, c)[0] + c.min(axis=-1)


def sigmoid_gradient(scores: ArrayLike, costs: ArrayLike) -> Array:
    """Return the gradient of `sigmoid` in the scores, in their shape.

    Examples
    --------
    >>> from cstext import losses
    >>> losses.sigmoid_gradient([0, -1000], [[10, 0], [10, 0]]).round(6)
    array([-2.5, -0. ])
    """
    return _evaluate_loss(SigmoidLoss, scores, costs)[1]


def _evaluate_loss(
    loss: type[SurrogateLoss], scores: ArrayLike, costs: ArrayLike
) -> tuple[Array, Array]:
    f, c = read_scores_and_costs(scores, costs)
    is_single_score = (*f.shape, 2) == c.shape
    if not is_single_score and f.shape != c.shape:
        raise ValueError(
            f"costs has shape {c.shape}, but scores has shape {f.shape}. Give one score for "
            "each cost or, for two classes, one score for each pair of costs."
        )
    K = c.shape[-1]
    by_class = np.array(f.reshape(-1, 1 if is_single_score else K).T, order="C")
    values, gradient, *_ = loss(c.reshape(-1, K))(by_class)
    return values.reshape(c.shape[:-1]), gradient.T.reshape(f.shape)


def lee_lin_wahba(scores: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Return ``sum_k (c[k] - min c) * max(f[k] + 1 / (K - 1), 0)`` for each row.

    The loss needs scores that sum to zero, so each row's mean is subtracted first.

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
    >>> from cstext import losses
    >>> losses.lee_lin_wahba([[1, -0.5, -0.5], [0, 0, 0]], [[0, 5, 100], [0, 5, 100]])
    array([ 0. , 52.5])
    """
    f, c = read_class_arrays(scores=scores, costs=costs)
    hinges = np.maximum(f - f.mean(axis=-1, keepdims=True) + compute_margin(c.shape[-1]), 0)
    return ((c - c.min(axis=-1, keepdims=True)) * hinges).sum(axis=-1)


def compute_margin(K: int) -> float:
    """Return the margin 1 / (K - 1): a score at or below its negative has zero loss."""
    if K < 2:
        raise ValueError(f"Lee, Lin and Wahba's loss needs at least two classes, not {K}.")
    return 1 / (K - 1)
