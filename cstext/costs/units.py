"""Normalisation of cost vectors, so that a penalty has the same effect in any units."""

import numpy as np
from numpy.typing import NDArray

# Changing units perturbs the low-order bits of a cost. Rounding to this many mantissa bits gives
# an iterative solver a bitwise identical problem, and so an identical solution.
_MANTISSA_BITS = 34


def normalize(vectors: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Subtract each row's minimum and divide by the mean non-zero cost.

    Returns
    -------
    excess_costs : ndarray of shape (N, K)
        The normalised costs. Each row's cheapest classes are exactly zero.
    scale : float
        The divisor, in the user's units; 1 if all costs are tied.

    Examples
    --------
    >>> normalize(np.array([[-10.0, 0.0], [30.0, 0.0]]))
    (array([[0. , 0.5],
           [1.5, 0. ]]), 20.0)
    """
    excess_costs = compute_excess_costs(np.asarray(vectors, dtype=np.float64))
    count = np.count_nonzero(excess_costs)
    scale = float(excess_costs.sum() / count) if count else 1.0
    if not np.isfinite(scale):
        raise ValueError(
            f"The sum of the excess costs overflows float64 (maximum {excess_costs.max():g}). "
            "Divide cost_matrix or costs by a constant."
        )
    excess_costs /= scale
    bits, dropped_bits = excess_costs.view(np.int64), 52 - _MANTISSA_BITS
    bits += 1 << (dropped_bits - 1)
    bits &= -1 << dropped_bits
    return excess_costs, scale


def compute_excess_costs(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Subtract each row's minimum, and set differences within rounding error to 0."""
    row_minima = vectors.min(axis=1, keepdims=True)
    excess_costs = vectors - row_minima
    excess_costs[excess_costs <= 4 * np.finfo(float).eps * np.abs(row_minima)] = 0
    return excess_costs


def preserve_argmin(
    estimates: NDArray[np.float64], chosen: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Restore `chosen` as the argmin of `estimates`, in place, where rounding changed it."""
    changed_rows = np.flatnonzero(estimates.argmin(axis=1) != chosen)
    estimates[changed_rows, chosen[changed_rows]] = np.nextafter(
        estimates[changed_rows].min(axis=1), -np.inf
    )
    return estimates
