"""Operations whose implementation differs between dense and sparse matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cstext._numeric.types import Array, Matrix, Vector


def compute_column_squares(Z: Matrix) -> Vector:
    """Return the sum of squares of each column of a dense or CSR matrix."""
    if not isinstance(Z, np.ndarray):
        return np.bincount(Z.indices, Z.data**2, minlength=Z.shape[1]).astype(float)
    return np.einsum("nj,nj->j", Z, Z)


def compute_squared_norms(points: Matrix) -> Vector:
    """Return ‖x‖² for each row of a dense or sparse matrix."""
    if isinstance(points, np.ndarray):
        return np.einsum("nd,nd->n", points, points)
    return np.asarray(points.multiply(points).sum(axis=1)).ravel()


def to_dense(matrix: Matrix) -> NDArray[np.float64]:
    """Return a dense or sparse matrix as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def subtract_row(X: Matrix, row: Array) -> Matrix:
    """Subtract `row` from every row. A sparse matrix fills in only where `row` is not zero."""
    if sparse.issparse(X):
        return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(row[None])
    return X - row


def sum_duplicate_entries(X: Any) -> Any:
    """Return `X`, or its canonical copy if it is a sparse matrix that may repeat an entry."""
    if sparse.issparse(X) and not getattr(X, "has_canonical_format", True):
        X = X.copy()
        X.sum_duplicates()
    return X
