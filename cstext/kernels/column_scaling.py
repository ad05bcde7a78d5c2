"""Standardisation for kernel methods, by one rule for measurements, indicators and word counts."""

import numpy as np
from scipy import sparse

from cstext._numeric import (
    RELATIVE_ROUNDING,
    Matrix,
    Vector,
    compute_median_deviations,
    subtract_row,
    to_dense,
)

_MAX_DEVIATION = 30  # In median deviations. A lower limit overweights heavy-tailed columns.


def compute_column_scaling(X: Matrix) -> tuple[Vector, Vector]:
    """Return each column's median, and the root mean square of its non-zero deviations from that.

    That scale is near the standard deviation of a continuous column. For an indicator it is the
    difference between the two values, where the standard deviation would let rare categories and
    words dominate every distance. A constant column has an infinite scale, which removes it.

    The deviations are winsorised at 30 times their median. Otherwise one outlier, such as a code of
    −9999, would set the scale and shrink the rest of its column to a constant.

    Any scale that is free of units cancels the weights of tf-idf. So the columns that are mostly at
    their median are weighted by inverse document frequency, divided by its mean over their entries.

    Examples
    --------
    >>> compute_column_scaling(np.array([[10.0, 0, 7], [30, 0, 7], [50, 1, 7]]))
    (array([30.,  0.,  7.]), array([20.,  1., inf]))
    """
    row_count, column_count = X.shape
    center = np.zeros(column_count)
    # Any other column has a median of 0, so a sparse matrix at most doubles its entries.
    half_full = np.flatnonzero(2 * np.ravel((X != 0).sum(axis=0)) >= row_count)
    center[half_full] = np.quantile(to_dense(X[:, half_full]), 0.5, axis=0, method="lower")
    deviations = sparse.csr_array(subtract_row(X, center))
    deviations.data[abs(deviations.data) <= RELATIVE_ROUNDING * abs(center[deviations.indices])] = 0
    deviations.eliminate_zeros()
    columns, largest = deviations.indices, np.zeros(column_count)
    np.maximum.at(largest, columns, abs(deviations.data))
    deviations.data /= largest[columns]  # This keeps the squares within float64's range.
    limits = _MAX_DEVIATION * compute_median_deviations(deviations)
    sizes = np.minimum(abs(deviations.data), limits[columns])
    counts = np.bincount(columns, minlength=column_count)
    squares = np.bincount(columns, sizes**2, minlength=column_count)
    scale = np.where(counts > 0, largest * np.sqrt(squares / np.maximum(counts, 1)), np.inf)
    infrequent = (counts > 0) & (2 * counts < row_count)
    if infrequent.any():
        idf = 1 + np.log(row_count / counts[infrequent])
        scale[infrequent] *= np.average(idf, weights=counts[infrequent]) / idf
    return center, scale


def scale_columns(X: Matrix, center: Vector, scale: Vector) -> Matrix:
    """Return ``(X - center) / scale`` as a new array or CSR matrix."""
    scaled = subtract_row(X, center)
    if isinstance(scaled, np.ndarray):
        return np.divide(scaled, scale, out=scaled)
    scaled.data /= scale[scaled.indices]
    return scaled
