"""Bounds on the excess cost of the class of least estimated cost.

For all estimates r and every cost vector c::

    regret <= one_sided <= absolute        and        regret <= squared

Where the least cost is zero, the regret is the cost that is paid. The last axis runs over the
classes. Labelled arguments are matched by label. Beside a bare array, such as a model's estimates,
the labels must be sorted: give a frame of costs as ``costs[model.classes_]``.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext import losses
from cstext.losses._checks import read_class_arrays


def regret(estimates: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Return ``c[argmin r] - min c`` for each row: the quantity that the bounds bound.

    Among tied estimates the first class is chosen. The bounds hold for any of them.

    Parameters
    ----------
    estimates : array-like of shape (..., K)
        The estimated costs r.
    costs : array-like of the same shape
        The cost vectors c. With an example's own costs the result is the excess cost; with
        the expected costs ``E[c | x]`` it is the regret against the Bayes decision.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.regret([[4, 3, 90], [1, 6, 9]], [[0, 5, 100], [2, 7, 3]])
    array([5., 0.])
    """
    r, c = read_class_arrays(estimates=estimates, costs=costs)
    chosen_costs = np.take_along_axis(c, r.argmin(axis=-1, keepdims=True), axis=-1)
    return chosen_costs[..., 0] - c.min(axis=-1)


def absolute(estimates: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Return the absolute loss bound ``sum_k |r[k] - c[k]|`` for each row.

    Parameters
    ----------
    estimates : array-like of shape (..., K)
        The estimated costs r.
    costs : array-like of the same shape
        The cost vectors c.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.absolute([[4, 3, 90], [1, 6, 9]], [[0, 5, 100], [2, 7, 3]])
    array([16.,  8.])
    """
    return losses.absolute(*read_class_arrays(estimates=estimates, costs=costs)).sum(axis=-1)


def squared(estimates: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Return the squared loss bound ``sqrt(2 * sum_k (r[k] - c[k]) ** 2)`` for each row.

    Parameters
    ----------
    estimates : array-like of shape (..., K)
        The estimated costs r.
    costs : array-like of the same shape
        The cost vectors c.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.squared([[4, 3, 90], [1, 6, 9]], [[0, 5, 100], [2, 7, 3]]).round(2)
    array([15.49,  8.72])
    """
    return np.sqrt(
        2 * losses.squared(*read_class_arrays(estimates=estimates, costs=costs)).sum(axis=-1)
    )


def one_sided(estimates: ArrayLike, costs: ArrayLike) -> NDArray[np.float64]:
    """Return the one-sided loss bound ``sum_k max(z[k] * (r[k] - c[k]), 0)`` for each row.

    The direction ``z[k]`` is +1 where class k is cheapest, ties included, and -1 elsewhere.

    Parameters
    ----------
    estimates : array-like of shape (..., K)
        The estimated costs r.
    costs : array-like of the same shape
        The cost vectors c.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import bounds
    >>> bounds.one_sided([[4, 3, 90], [1, 8, 9]], [[0, 5, 100], [2, 7, 3]])
    array([16.,  0.])
    """
    r, c = read_class_arrays(estimates=estimates, costs=costs)
    return losses.one_sided(r, c, losses.directions(c)).sum(axis=-1)


def excess_risk_bound(estimates: ArrayLike, expected_costs: ArrayLike) -> NDArray[np.float64]:
    """Bound the risk above the Bayes risk by the squared error against the expected costs.

    The bound is ``sqrt(2 * mean_n sum_k (r[n, k] - E[c[k] | x_n]) ** 2)``, and it is at least
    ``regret(estimates, expected_costs).mean(axis=-1)``.

    Parameters
    ----------
    estimates : array-like of shape (..., N, K)
        The estimated costs at N inputs.
    expected_costs : array-like of the same shape
        ``E[c | x]`` at those inputs; for a cost matrix, ``posteriors @ M``.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> from cstext import bounds
    >>> estimates, expected_costs = [[2, 2], [5, 5]], [[3, 1], [6, 4]]
    >>> print(bounds.regret(estimates, expected_costs).mean())
    2.0
    >>> print(bounds.excess_risk_bound(estimates, expected_costs))
    2.0
    """
    r, c = read_class_arrays(estimates=estimates, expected_costs=expected_costs)
    if c.ndim < 2 or c.shape[-2] == 0:
        raise ValueError(
            f"expected_costs must have shape (..., N, K) with N >= 1, but its shape is {c.shape}."
        )
    return np.sqrt(np.mean(squared(r, c) ** 2, axis=-1))
