"""The standardised features and a column of ones, as an implicit matrix."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cstext._numeric.deviations import RELATIVE_ROUNDING, compute_mean_deviations
from cstext._numeric.jit import jit_compile
from cstext._numeric.matrices import subtract_row, sum_duplicate_entries, to_dense
from cstext._numeric.tiled import TiledMatrix
from cstext._numeric.types import Array, Indices, Matrix

_MAX_FLOAT64_ENTRIES = 2**13  # Up to here, the call overhead dominates a pass.
_MIN_SPARSIFY_ENTRIES = 2**21  # Larger than the CPU caches.
_MAX_SPARSE_DENSITY = 0.2  # Below this, a sparse pass is faster than an uncached dense one.
_MIN_CSC_ASPECT_RATIO = 20  # Rows per feature.
_FLOAT32_RANGE = 1e12  # Scales within this factor of 1 have squares that fit in float32.
_MAX_MEAN_TO_STD = 100.0  # Above this ratio, implicit centering would lose digits.


class StandardizedMatrix:
    """The (N, d + 1) matrix ``Z = [(X - center) / scale, 1]``, for dense or CSR features.

    `floor` is added to each variance; without one, a constant feature has a scale of 1. Non-finite
    features raise ValueError here, since their sums reveal them without another pass.

    Examples
    --------
    >>> Z = StandardizedMatrix(np.array([[1e9], [1e9 + 4]]), floor=0.0)
    >>> Z.select_rows(np.arange(2))
    array([[-1.,  1.],
           [ 1.,  1.]])
    """

    def __init__(self, X: Matrix, floor: float | Array) -> None:
        self._X, self._offset = _sparsify_if_faster(X)
        self.n_rows, self.n_entries, self.dtype = X.shape[0], self._X.size, self._X.dtype
        self._center, variance = self._compute_moments()
        has_large_mean = self._center**2 > _MAX_MEAN_TO_STD**2 * variance
        # Subtracting an actual row makes a constant feature exactly zero. A column with a large
        # mean has few zeros to fill in, so a sparse matrix stays sparse.
        if has_large_mean.any():
            row = np.where(has_large_mean, to_dense(self._X[:1])[0], 0.0)
            self._X, self._offset = subtract_row(self._X, row), self._offset + row
            self._center, variance = self._compute_moments()
        self.scale = np.sqrt(variance + floor)
        self._multi_score_operands = self._single_score_operands = self._X, self._X.T  # X and Xᵀ.
        self._is_constant = variance**0.5 <= RELATIVE_ROUNDING * np.abs(self._offset + self._center)
        if not np.any(floor):
            self.scale[self._is_constant] = 1

    def rescale_by_mean_deviation(self) -> None:
        """Set each scale to the variance over the mean absolute deviation. Call it first.

        That is 1.25 standard deviations for a normal feature, and 1/2 for any 0/1 flag.
        """
        deviations = compute_mean_deviations(self._X, self._center)
        np.divide(self.scale**2, deviations, out=self.scale, where=~self._is_constant)

    @cached_property
    def low_precision(self) -> Self | TiledMatrix:
        """A copy that is faster to read: in float32, unless it is small or would overflow."""
        is_small = self.n_entries <= _MAX_FLOAT64_ENTRIES
        if isinstance(self._X, np.ndarray):
            return TiledMatrix(
                self._X, self._center, self.scale, np.float64 if is_small else np.float32
            )
        if (
            is_small
            or not ((self.scale > 1 / _FLOAT32_RANGE) & (self.scale < _FLOAT32_RANGE)).all()
        ):
            return self
        converted, X = copy(self), self._X
        converted._X = sparse.csr_array((X.data.astype(np.float32), X.indices, X.indptr), X.shape)
        converted.dtype = converted._X.dtype
        converted._multi_score_operands = converted._single_score_operands = (
            converted._X,
            converted._X.T,
        )
        # The end of each row of uneven length is a branch misprediction. There are fewer columns.
        if X.shape[0] > _MIN_CSC_ASPECT_RATIO * X.shape[1] and np.ptp(np.diff(X.indptr)):
            columns = converted._X.tocsc()
            converted._single_score_operands = columns, columns.T
        return converted

    def compute_scores(self, theta: Array) -> Array:
        """Return ``theta @ Z.T``, of shape (J, N)."""
        W = theta[:, :-1] / self.scale
        intercepts = self._cast_array(theta[:, -1] - W @ self._center)[:, None]
        X, transposed = self._single_score_operands if len(W) == 1 else self._multi_score_operands
        if sparse.issparse(X):
            return np.add((X @ self._cast_array(W.T)).T, intercepts, order="C")
        return W @ transposed + intercepts

    def compute_weighted_sums(self, weights: Array) -> Array:
        """Return ``weights @ Z`` for (J, N) weights."""
        totals = weights.sum(axis=1, keepdims=True)
        _, transposed = (
            self._single_score_operands if len(weights) == 1 else self._multi_score_operands
        )
        products = (transposed @ self._cast_array(weights.T)).T
        return np.concatenate([(products - totals * self._center) / self.scale, totals], axis=1)

    def compute_column_gram(self) -> Array:
        """Return ``Z.T @ Z`` without the column of ones, which is orthogonal to the rest."""
        products = to_dense(self._X.T @ self._X) - self.n_rows * np.outer(
            self._center, self._center
        )
        return products / np.outer(self.scale, self.scale)

    def compute_row_gram(self) -> Array:
        """Return ``Z @ Z.T`` without the column of ones."""
        if not sparse.issparse(self._X):
            rows = (self._X - self._center) / self.scale
            return rows @ rows.T
        rows = self._X @ sparse.diags_array(1 / self.scale)
        products = to_dense(rows @ rows.T)
        products -= products.mean(axis=0)
        return products - products.mean(axis=1, keepdims=True)

    def select_rows(self, indices: Indices) -> Array:
        """Return ``Z[indices]``."""
        rows = to_dense(self._X[indices])
        rows -= self._cast_array(self._center)
        rows *= self._cast_array(1 / self.scale)
        return np.concatenate([rows, np.ones_like(rows[:, :1])], axis=1)

    @cached_property
    def squared_norms(self) -> Array:
        """The squared norm of each row of Z."""
        inverse = self.scale**-2
        squares = _square_entries(self._X) @ self._cast_array(inverse)
        squares -= self._X @ self._cast_array(2 * self._center * inverse)
        return np.maximum(squares + float(self._center**2 @ inverse), 0) + 1

    def to_original_coefficients(self, theta: Array) -> tuple[Array, Array]:
        """Return the (J, d) weights and J intercepts that give the same scores from X itself."""
        # A random start can leave a weight on a constant feature, with a negligible gradient.
        W = np.where(self._is_constant, 0.0, theta[:, :-1] / self.scale)
        return W, theta[:, -1] - W @ (self._offset + self._center)

    def _compute_moments(self) -> tuple[Array, Array]:
        X = self._X
        with np.errstate(over="ignore"):
            sums = (
                (X.sum(0), _square_entries(X).sum(0))
                if sparse.issparse(X)
                else _sum_values_and_squares(X)
            )
        mean, mean_square = np.divide(sums, self.n_rows)
        if not np.isfinite(mean_square).all():
            feature = np.isfinite(mean_square).argmin()
            column = to_dense(X[:, [feature]])
            if np.isfinite(column).all():
                raise ValueError(
                    f"Feature {feature} is too large to square in float64. Rescale it."
                )
            invalid_value = "NaN" if np.isnan(column).any() else "infinity"
            raise ValueError(f"Input X contains {invalid_value}, in feature {feature}.")
        return mean, np.maximum(mean_square - mean**2, 0)

    def _cast_array(self, array: Array) -> Array:
        return array.astype(self.dtype, copy=False)


def _square_entries(X: Matrix) -> Matrix:
    if not isinstance(X, np.ndarray):
        return sparse.csr_array((X.data**2, X.indices, X.indptr), X.shape)
    return X**2


def _sparsify_if_faster(X: Matrix) -> tuple[Matrix, Array]:
    """Return ``X - offset`` and the offset, in the format that is fastest to read.

    A scaled one-hot feature mostly repeats one value, so subtracting its median makes it sparse.
    """
    N, d = X.shape
    if sparse.issparse(X):
        # Repeated entries must be added before they are squared.
        return sum_duplicate_entries(sparse.csr_array(X)), np.zeros(d)
    if X.size >= _MIN_SPARSIFY_ENTRIES:
        sample = X[:: 1 + N // 100]
        medians = np.nan_to_num(np.sort(sample, axis=0)[len(sample) // 2], posinf=0, neginf=0)
        if np.mean(sample != medians) < _MAX_SPARSE_DENSITY:
            # Pages that are never written are not allocated.
            values, columns = np.empty(X.size // 2 + d), np.empty(X.size // 2 + d, np.int32)
            indptr = np.zeros(N + 1, np.int32 if X.size < 2**31 else np.intp)
            if _write_csr(X, medians, values, columns, indptr):
                end = indptr[-1]
                return sparse.csr_array((values[:end], columns[:end], indptr), X.shape), medians
    return X, np.zeros(d)


@jit_compile
def _write_csr(
    X: Array,
    medians: Array,
    values: Array,
    columns: NDArray[np.integer],
    indptr: NDArray[np.integer],
) -> bool:
    """Write ``X - medians`` in CSR format. Return False if `values` is too short."""
    (N, d), count = X.shape, np.uint64(0)
    for n in range(N):
        if indptr[n] + d > len(values):
            return False
        for j in range(d):
            # Writing every entry, and counting only the non-zero ones, avoids a branch.
            values[count], columns[count] = X[n, j] - medians[j], j
            count += np.uint64(X[n, j] != medians[j])
        indptr[n + 1] = count
    return True


@jit_compile
def _sum_values_and_squares(X: Array) -> tuple[Array, Array]:
    """Return ``X.sum(axis=0)`` and ``(X**2).sum(axis=0)``, in one pass."""
    N, d = X.shape
    sums, squares = np.zeros(d), np.zeros(d)
    for quarter in range(N // 4):  # Four rows at once need a quarter of the writes.
        n = 4 * quarter
        for j in range(d):
            w, x, y, z = X[n, j], X[n + 1, j], X[n + 2, j], X[n + 3, j]
            sums[j] += w + x + y + z
            squares[j] += w * w + x * x + y * y + z * z
    for n in range(N // 4 * 4, N):
        for j in range(d):
            sums[j] += X[n, j]
            squares[j] += X[n, j] ** 2
    return sums, squares
