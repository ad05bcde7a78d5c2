"""Losses of a cost estimate r against its target t, entry by entry.

The columns of DataFrames are matched by label, and the result follows those of the estimates.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs.alignment import align_entries, get_class_labels
from cstext.losses._checks import check_finite, check_finite_rows, check_same_shape


def absolute(estimates: ArrayLike, targets: ArrayLike) -> NDArray[np.float64]:
    """Return the absolute loss ``|r - t|`` of each estimate.

    Parameters
    ----------
    estimates : array-like of any shape
        The estimates r.
    targets : float or array-like of the same shape
        The targets t.

    Returns
    -------
    ndarray of the same shape

    Examples
    --------
    >>> from cstext import losses
    >>> losses.absolute([1, 5, 8], [3, 5, 5])
    array([2., 0., 3.])
    """
    return np.abs(_compute_residuals(*align_entries(estimates=estimates, targets=targets)))


def squared(estimates: ArrayLike, targets: ArrayLike) -> NDArray[np.float64]:
    """Return the squared loss ``(r - t) ** 2`` of each estimate.

    Parameters
    ----------
    estimates : array-like of any shape
        The estimates r.
    targets : float or array-like of the same shape
        The targets t.

    Returns
    -------
    ndarray of the same shape

    Examples
    --------
    >>> from cstext import losses
    >>> losses.squared([1, 5, 8], [3, 5, 5])
    array([4., 0., 9.])
    """
    return np.square(_compute_residuals(*align_entries(estimates=estimates, targets=targets)))


def one_sided(
    estimates: ArrayLike, targets: ArrayLike, direction: ArrayLike
) -> NDArray[np.float64]:
    """Return the one-sided loss ``max(z * (r - t), 0)`` of each estimate.

    Parameters
    ----------
    estimates : array-like of any shape
        The estimates r.
    targets : float or array-like of the same shape
        The targets t.
    direction : int or array-like of the same shape
        The direction z: +1 penalises over-estimates and -1 under-estimates. 0 penalises both,
        which is the absolute loss.

    Returns
    -------
    ndarray of the same shape

    Examples
    --------
    >>> from cstext import losses
    >>> losses.one_sided([3, 5, 8], 5, direction=+1)
    array([0., 0., 3.])
    >>> losses.one_sided([3, 3, 3], 5, direction=[+1, -1, 0])
    array([0., 2., 2.])
    """
    residuals, z = read_one_sided(estimates, targets, direction)
    return np.where(z * residuals >= 0, np.abs(residuals), 0.0)


def directions(costs: ArrayLike) -> NDArray[np.int64]:
    """Return +1 for the cheapest classes of each row and -1 for the others.

    Every class that ties for the least cost gets +1. Ties are exact: there is no tolerance.

    Parameters
    ----------
    costs : array-like of shape (..., K)
        Cost vectors.

    Returns
    -------
    ndarray of int, of shape (..., K)

    Examples
    --------
    >>> from cstext import losses
    >>> losses.directions([[0, 5, 100], [2, 7, 2]])
    array([[ 1, -1, -1],
           [ 1, -1,  1]])
    """
    c = check_finite_rows(costs, "costs")
    return np.where(c == c.min(axis=-1, keepdims=True), 1, -1)


def read_direction(direction: ArrayLike, targets: NDArray[np.float64]) -> NDArray[np.float64]:
    """Check that `direction` is +1, -1 or 0: one value, or one for each target."""
    z = check_finite(direction, "direction")
    if z.ndim:
        check_same_shape(targets, z, "direction", "the target")
    # A boolean mask would be read as +1 and 0 instead of +1 and -1.
    if np.asarray(direction).dtype == bool:
        raise ValueError("direction must hold +1, -1 or 0, not booleans.")
    if (invalid := z[~np.isin(z, (-1, 0, 1))]).size:
        raise ValueError(f"direction must hold +1, -1 or 0, but it holds {invalid[0]:g}.")
    return z


def read_one_sided(
    estimates: ArrayLike, targets: ArrayLike, direction: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the residuals and their directions, with labelled columns matched by label."""
    arguments = {"estimates": estimates, "targets": targets, "direction": direction}
    if not isinstance(direction, pd.DataFrame | pd.Series) and (
        get_class_labels(estimates) == get_class_labels(targets)
    ):
        del arguments["direction"]  # It follows their common order, as from directions(targets).
    estimates, targets, *aligned = align_entries(**arguments)
    residuals = _compute_residuals(estimates, targets)
    return residuals, read_direction(aligned[0] if aligned else direction, residuals)


def _compute_residuals(estimates: ArrayLike, targets: ArrayLike) -> NDArray[np.float64]:
    r, t = check_finite(estimates, "estimates"), check_finite(targets, "targets")
    if t.ndim:
        check_same_shape(r, t, "targets")
    return r - t
