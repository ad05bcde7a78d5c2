"""The inputs of the linear solver, centered and rotated to avoid cancellation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cstext._numeric import (
    Array,
    Indices,
    Matrix,
    Vector,
    compute_column_squares,
    jit_compile,
    subtract_row,
    to_dense,
)

_LARGE_COLUMN_RMS = 1e3  # Absolute, or relative to the median column.
_MAX_ROTATED_COLUMNS = 32


@dataclass(frozen=True)
class DesignMatrix:
    """The features and a column of ones, so that r = Zθ with θ = (w, b).

    Columns are centered, which the unpenalised intercept compensates. Large ones are also rotated
    to their principal axes, which preserves ‖w‖: the difference of a start time and an end time
    would otherwise be lost to rounding in their squares.

    Attributes
    ----------
    Z : ndarray or CSR array of shape (N, d + 1)
        The transformed rows.
    column_rms : ndarray of shape (d + 1,)
        The root mean square of each column.
    is_dominant : ndarray of shape (d + 1,)
        True for the intercept, and for columns that would dominate the inner product of two rows.
    center : ndarray of shape (d,)
        The vector that was subtracted from each row.
    rotated_columns, rotation : ndarray
        The indices of the large columns, and the orthogonal matrix that was applied to them.

    Examples
    --------
    >>> DesignMatrix.from_features(np.array([[1e9], [1e9 + 1], [1e9 + 3]])).Z
    array([[-1.,  1.],
           [ 0.,  1.],
           [ 2.,  1.]])
    """

    Z: Matrix
    column_rms: Vector
    is_dominant: NDArray[np.bool_]
    center: Vector
    rotated_columns: Indices
    rotation: Array

    @classmethod
    def from_features(cls, X: Matrix) -> DesignMatrix:
        """Transform a dense or sparse `X`. This is the only full copy that is made of it."""
        Z, center, squares, is_dense = _center_columns(X)
        rms = np.sqrt(squares / Z.shape[0])
        if not rms.max() < 1e100:
            raise ValueError(
                f"X has values too large to square, in column {rms.argmax()}. Scale it."
            )
        large = np.flatnonzero(is_dense & (rms[:-1] > _LARGE_COLUMN_RMS))
        rotated, rotation = large[np.argsort(-rms[large])[:_MAX_ROTATED_COLUMNS]], np.eye(0)
        if len(rotated):
            Z, rotation, rms[rotated] = _rotate_columns(Z, rotated, rms[rotated])
        if not isinstance(Z, np.ndarray):
            Z.sum_duplicates()  # SciPy would otherwise do it in place while threads read Z.
        is_dominant = rms > _LARGE_COLUMN_RMS * np.median(rms[rms > 0])
        is_dominant[-1] = True
        return cls(Z, rms, is_dominant, center, rotated, rotation)

    def to_original_coefficients(self, theta: Vector) -> tuple[Vector, float]:
        """Return the w and b for which ``X @ w + b`` equals ``Z @ theta``."""
        w = theta[:-1].copy()
        w[self.rotated_columns] = self.rotation @ w[self.rotated_columns]
        return w, float(theta[-1] - w @ self.center)

    def select_rows(self, rows: Indices, extra_rows: Array | None = None) -> DesignMatrix:
        """Return the design matrix of the indexed `rows`, followed by `extra_rows`."""
        if extra_rows is None:
            Z = self.Z[rows]
        elif sparse.issparse(self.Z):
            Z = sparse.vstack([self.Z[rows], extra_rows], "csr")
        else:  # One copy, where stacking would make two.
            Z = self.Z.take(np.append(rows, np.zeros(len(extra_rows), int)), axis=0)
            Z[len(rows) :] = extra_rows
        return replace(self, Z=Z)

    @cached_property
    def penalty(self) -> Vector:
        """The diagonal of the penalty's Hessian: 1 for each weight and 0 for the intercept."""
        return np.append(np.ones(len(self.center)), 0.0)

    @cached_property
    def reduced_gram(self) -> Array:
        """The Gram matrix of the rows, without the dominant columns."""
        reduced = self.Z * ~self.is_dominant
        return to_dense(reduced @ reduced.T)

    @cached_property
    def leverage(self) -> Vector:
        """The approximate sensitivity of each row's output to θ, highest for rare features."""
        scales = np.divide(
            1, self.column_rms**2, out=np.zeros_like(self.column_rms), where=self.column_rms > 0
        )
        if not isinstance(self.Z, np.ndarray):
            return np.sqrt(self.Z.power(2) @ scales)
        return np.sqrt(_sum_row_squares(self.Z, scales))


def _center_columns(X: Matrix) -> tuple[Matrix, Vector, Vector, NDArray[np.bool_]]:
    """Return Z, the center, each column's sum of squares, and the mask of mostly dense columns."""
    N, d = X.shape
    # A median makes a constant column exactly 0. A large sample would dominate a wide fit's time.
    sample = slice(None, None, 1 + N // (256 if d < 1000 else 32))
    if isinstance(X, np.ndarray):
        Z, center = np.empty((N, d + 1)), np.median(X[sample], axis=0)
        return Z, center, _fill_centered(Z, X, center), np.ones(d, bool)
    csr, center = sparse.csr_array(X), np.zeros(d)
    is_dense = np.bincount(csr.indices, minlength=d) > N / 2
    block = csr[sample][:, is_dense].toarray()
    medians = np.median(block, axis=0)
    center[is_dense] = medians * (np.abs(medians) > 3 * np.abs(block - medians).mean(axis=0))
    if center.any():  # Only an offset far above the spread justifies a second copy.
        csr = subtract_row(csr, center)
    data, indices = (
        np.insert(csr.data, csr.indptr[1:], 1),
        np.insert(csr.indices, csr.indptr[1:], d),
    )
    # Unlike csr_array, csr_matrix narrows the indices to 32 bits.
    Z = sparse.csr_matrix((data, indices, csr.indptr + np.arange(N + 1)), (N, d + 1))
    return sparse.csr_array(Z), center, compute_column_squares(Z), is_dense


@jit_compile
def _fill_centered(Z: Array, X: Array, center: Vector) -> Vector:
    """Write ``Z = [X - center, 1]`` and return ``(Z**2).sum(axis=0)``, in one pass over memory."""
    N, d = X.shape
    squares = np.zeros(d + 1)
    for n in range(N):
        for j in range(d):
            Z[n, j] = value = X[n, j] - center[j]
            squares[j] += value * value
        Z[n, d] = 1
    squares[d] = N
    return squares


@jit_compile
def _sum_row_squares(Z: Array, scales: Vector) -> Vector:
    """Return ``Z**2 @ scales`` without a temporary matrix."""
    sums = np.empty(len(Z))
    for n in range(len(Z)):
        total = 0.0
        for j in range(len(scales)):
            total += Z[n, j] ** 2 * scales[j]
        sums[n] = total
    return sums


def _rotate_columns(
    Z: Matrix, columns: Indices, column_rms: Vector
) -> tuple[Matrix, NDArray[np.float64], Vector]:
    """Return Z with `columns` on their principal axes, the rotation, and their new RMS."""
    block = to_dense(Z[:, columns])
    rotation = np.linalg.svd(np.linalg.qr(block, mode="r"))[2].T
    block = block @ rotation
    rotated_rms = np.sqrt(compute_column_squares(block) / len(block))
    is_significant = rotated_rms > 1e-14 * (column_rms @ np.abs(rotation))  # Else rounding error.
    block *= is_significant
    if sparse.issparse(Z):
        others = np.setdiff1d(np.arange(Z.shape[1]), columns)
        Z = sparse.hstack([sparse.csr_array(block), Z[:, others]], "csr")
        Z = Z[:, np.argsort(np.append(columns, others))]
    else:
        Z[:, columns] = block
    return Z, rotation, rotated_rms * is_significant
