"""Measures of each column's spread, in which a penalty is independent of the features' units.

The standard deviation is a poor unit for a penalty. That of a rare flag or word is near 0, so
its weight would be almost unpenalised although few rows inform it. These measures do not depend
on how rare a flag is.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from cstext._numeric.jit import jit_compile
from cstext._numeric.types import Array, Matrix, Vector

RELATIVE_ROUNDING = 1e-14  # Values that differ by this fraction of their size are equal.
_UNIT_RANGE = 1e-100, 1e150  # The square of a unit must not underflow or overflow.
_BLOCK_COLUMNS = 16  # Dense columns that are copied and sorted at once.


def compute_median_deviations(X: Matrix) -> Vector:
    """Return each column's median absolute deviation from its median, over the non-zero ones.

    It is 1 for any 0/1 flag, and an outlier does not affect it. A constant column gets its
    absolute value, or 1 if that is 0. `X` is dense, or sparse without duplicate entries.

    Examples
    --------
    >>> compute_median_deviations(np.array([[0.0, 10], [0, 20], [0, 30], [0, 40], [1, 1e9]]))
    array([ 1., 15.])
    """
    N, d = X.shape
    if not isinstance(X, np.ndarray):
        columns = X.tocsc(copy=True)
        _sort_segments(columns.data, columns.indptr)
        return _compute_segment_deviations(columns.data, columns.indptr, N).clip(*_UNIT_RANGE)
    deviations = np.empty(d)
    for batch in gen_batches(d, _BLOCK_COLUMNS):
        block = np.array(X[:, batch].T, order="C")
        block.sort()
        boundaries = N * np.arange(len(block) + 1)
        deviations[batch] = _compute_segment_deviations(block.ravel(), boundaries, N)
    return deviations.clip(*_UNIT_RANGE)


def compute_mean_deviations(X: Matrix, means: Array) -> Vector:
    """Return each column's mean absolute deviation from `means`, for a dense or CSR matrix.

    Examples
    --------
    >>> compute_mean_deviations(np.array([[0.0], [0], [0], [4]]), np.array([1.0]))
    array([1.5])
    """
    N, d = X.shape
    if isinstance(X, np.ndarray):
        return _sum_absolute_deviations(X, means) / N
    # Start as if all entries were 0, and correct for the stored ones.
    entry_means = means[X.indices]
    corrections = np.bincount(
        X.indices, np.abs(X.data - entry_means) - np.abs(entry_means), minlength=d
    )
    return np.abs(means) + corrections / N


@jit_compile
def _sum_absolute_deviations(X: Array, means: Vector) -> Vector:
    """Return ``abs(X - means).sum(axis=0)`` without a temporary matrix."""
    sums = np.zeros(X.shape[1])
    for n in range(len(X)):
        for j in range(len(sums)):
            sums[j] += abs(X[n, j] - means[j])
    return sums


@jit_compile
def _sort_segments(values: Vector, boundaries: NDArray[np.integer]) -> None:
    for j in range(len(boundaries) - 1):
        values[boundaries[j] : boundaries[j + 1]].sort()


@jit_compile
def _compute_segment_deviations(
    values: Vector, boundaries: NDArray[np.integer], row_count: int
) -> Vector:
    """Return the median of the non-zero ``abs(column - median(column))`` for each column.

    Each segment of `values` is a sorted column, without the zeros that pad it to `row_count`.
    """
    deviations = np.empty(len(boundaries) - 1)
    for j in range(len(deviations)):
        stored = values[boundaries[j] : boundaries[j + 1]]
        if 2 * len(stored) < row_count:  # The median is 0, so the omitted zeros do not count.
            deviations[j] = _compute_sorted_deviation(stored, 0.0)
            continue
        column, split = np.zeros(row_count), np.searchsorted(stored, 0.0)
        column[:split], column[row_count - len(stored) + split :] = stored[:split], stored[split:]
        median = (column[(row_count - 1) // 2] + column[row_count // 2]) / 2
        deviations[j] = _compute_sorted_deviation(column, median)
    return deviations


@jit_compile
def _compute_sorted_deviation(column: Vector, median: float) -> float:
    """Return the median of the non-zero ``abs(column - median)``, by merging its sorted halves."""
    tolerance = RELATIVE_ROUNDING * abs(median)
    left = np.searchsorted(column, median - tolerance) - 1
    right = np.searchsorted(column, median + tolerance, side="right")
    count = left + 1 + len(column) - right
    if count == 0:
        return abs(median) if median else 1.0
    previous = current = 0.0
    for _ in range(count // 2 + 1):
        below = median - column[left] if left >= 0 else np.inf
        above = column[right] - median if right < len(column) else np.inf
        previous, current = current, min(below, above)
        left, right = left - (below <= above), right + (below > above)
    return current if count % 2 else (previous + current) / 2
