"""The smoothed one-sided loss, for gradient-based learners."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from cstext._numeric import Array
from cstext.losses._checks import check_finite
from cstext.losses.derivatives import Derivatives
from cstext.losses.regression import read_one_sided


class SmoothOneSidedLoss:
    """The loss of width 1 for N targets, for the smooth solver. It does not validate its input."""

    def __init__(self, targets: ArrayLike, direction: Array) -> None:
        self._targets, self._penalize_over, self._penalize_under = (
            targets,
            direction >= 0,
            direction <= 0,
        )

    def __call__(self, scores: Array) -> Derivatives:
        """Evaluate at (1, N) estimates, in their precision."""
        residuals = (scores[0] - self._targets).astype(scores.dtype)
        over, under = special.expit(residuals), special.expit(-residuals)
        values = self._penalize_over * np.logaddexp(
            0, residuals
        ) + self._penalize_under * np.logaddexp(0, -residuals)
        curvatures = over * under * self._penalize_over + over * under * self._penalize_under
        return Derivatives(
            values,
            (self._penalize_over * over - self._penalize_under * under)[None],
            lambda: curvatures,
            lambda examples, Z: (Z.T * curvatures[examples]) @ Z,
        )


def smooth_one_sided(
    estimates: ArrayLike, targets: ArrayLike, direction: ArrayLike, width: float = 1.0
) -> NDArray[np.float64]:
    """Return ``width * log(1 + exp(z * (r - t) / width))`` for each estimate.

    It exceeds :func:`one_sided` by at most ``width * log(2)`` for each side that is penalised.
    With a width of 1 it is the loss of Chung, Lin and Yang (2016).

    Parameters
    ----------
    estimates : array-like of any shape
        The estimates r.
    targets : float or array-like of the same shape
        The targets t.
    direction : int or array-like of the same shape
        The direction z: +1 penalises over-estimates and -1 under-estimates. 0 adds the two.
    width : float, default=1
        The width of the smoothed region, in the units of the targets.

    Returns
    -------
    ndarray of the same shape

    Examples
    --------
    >>> from cstext import losses
    >>> losses.smooth_one_sided([-95, 5, 105], 5, direction=+1).round(2).tolist()
    [0.0, 0.69, 100.0]
    """
    return _evaluate_loss(estimates, targets, direction, width).values * np.float64(width)


def smooth_one_sided_gradient(
    estimates: ArrayLike, targets: ArrayLike, direction: ArrayLike, width: float = 1.0
) -> NDArray[np.float64]:
    """Return the slope ``z * sig(z * (r - t) / width)`` of `smooth_one_sided` in each estimate.

    Examples
    --------
    >>> from cstext import losses
    >>> losses.smooth_one_sided_gradient([-95, 5], 5, direction=-1)
    array([-1. , -0.5])
    """
    return _evaluate_loss(estimates, targets, direction, width).gradient[0]


def read_width(width: float) -> float:
    """Return `width` as a float, or raise ValueError unless it is one finite positive number."""
    value = check_finite(width, "width")
    if value.ndim or value <= 0:
        raise ValueError(f"width must be a positive finite number, but is {width!r}.")
    return float(value)


def _evaluate_loss(
    estimates: ArrayLike, targets: ArrayLike, direction: ArrayLike, width: float
) -> Derivatives:
    residuals, z = read_one_sided(estimates, targets, direction)
    return SmoothOneSidedLoss(0.0, z)((residuals / read_width(width))[None])
