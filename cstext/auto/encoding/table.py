"""Unsupervised conversion of a raw table to the feature matrices of the base learners."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA, TruncatedSVD

from cstext._numeric import Array, Indices, Matrix
from cstext.auto.encoding.cells import Column
from cstext.auto.encoding.columns import Encoder, NumericColumnEncoder, fit_encoder
from cstext.auto.encoding.frames import Table, convert_to_pandas

MAX_DENSE_COLUMNS = 500  # Sparse input with more columns stays sparse.
_SVD_COMPONENT_COUNT = 64
_PCA_COMPONENT_COUNT = 200

# The dense features, the sparse ones if there are any, and `FeatureViews.raw`.
type _Blocks = tuple[Array, sparse.csr_array | None, Array]


class FeatureViews(NamedTuple):
    """Four versions of the same rows.

    `full` has every encoded column, and is sparse if some are words or rare levels. In `dense`
    those are replaced by their leading singular vectors. `compact` is `dense`, reduced to its
    principal components if a covariance matrix would be too large. `raw` has the non-constant
    numeric columns in their own units, with the training median for missing values; of wide
    sparse input, it has the columns that are nonzero in most training rows.
    """

    full: Matrix
    dense: Array
    compact: Array
    raw: Array

    def take(self, rows: Indices) -> FeatureViews:
        """Return the views of `rows`."""
        return FeatureViews(*(view[rows] for view in self))


class TableEncoder:
    """The encoding of a table, an array or a sparse matrix.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 30, None, 50], "job": ["cook", "vet", "cook", "vet"]})
    >>> encoder = TableEncoder()
    >>> views = encoder.fit_transform(table)
    >>> views.dense.shape, encoder.kinds
    ((4, 4), {'age': 'number', 'job': 'category'})
    >>> views.raw.ravel().tolist()
    [20.0, 30.0, 30.0, 50.0]
    """

    def __init__(self) -> None:
        self.encoders: list[Encoder] = []
        self.kinds: dict[Hashable, str] = {}
        # For wide sparse input. `column_scales` and `raw_columns` refer to the used columns.
        self.used_columns: Indices | None = None
        self.column_scales: Array = np.empty(0)
        self.raw_columns: Indices = np.empty(0, np.intp)
        self.svd_components: Array | None = None
        self.pca_components: Array | None = None
        self.pca_mean: Array = np.empty(0)

    def fit_transform(self, X: Table) -> FeatureViews:
        """Fit the encoding to `X`, and return its views."""
        TableEncoder.__init__(self)
        if sparse.issparse(X) and X.shape[1] > MAX_DENSE_COLUMNS:
            # This needs memory of order X.nnz, whatever the number of columns.
            X = _convert_to_csr(X)
            self.used_columns, indices, counts = np.unique(
                X.indices, return_inverse=True, return_counts=True
            )
            self.column_scales = np.zeros(len(counts))
            np.maximum.at(self.column_scales, indices, np.abs(X.data))
            self.raw_columns = np.flatnonzero(2 * counts > X.shape[0])
            dense_block, sparse_block, raw = self._encode_sparse(X, self.used_columns)
        else:
            columns = _split_columns(X)
            self.encoders = [fit_encoder(column) for column in columns]
            self.kinds = {
                column.name: encoder.kind
                for column, encoder in zip(columns, self.encoders, strict=True)
            }
            dense_block, sparse_block, raw = self._encode_columns(columns)
        if (
            sparse_block is not None
            and sparse_block.shape[1] > _SVD_COMPONENT_COUNT
            and sparse_block.nnz
        ):
            svd = TruncatedSVD(_SVD_COMPONENT_COUNT, random_state=0).fit(sparse_block)
            # In Fortran order, a product with the transpose needs no copy.
            self.svd_components = np.asfortranarray(svd.components_)
        views = self._build_views(dense_block, sparse_block, raw)
        if views.dense.shape[1] > _PCA_COMPONENT_COUNT:
            pca = PCA(min(_PCA_COMPONENT_COUNT, len(views.dense)), random_state=0).fit(views.dense)
            self.pca_components, self.pca_mean = pca.components_, pca.mean_
        return views._replace(compact=self._apply_pca(views.dense))

    def transform(self, X: Table) -> FeatureViews:
        """Return the views of `X` under the fitted encoding."""
        if self.used_columns is None:
            return self._build_views(*self._encode_columns(_split_columns(X)))
        return self._build_views(*self._encode_sparse(_convert_to_csr(X), self.used_columns))

    def _encode_sparse(self, X: sparse.csr_array, used_columns: Indices) -> _Blocks:
        sparse_block = _select_columns(X, used_columns)
        raw = sparse_block[:, self.raw_columns].toarray()
        sparse_block.data *= 1 / self.column_scales[sparse_block.indices]
        return np.empty((sparse_block.shape[0], 0)), sparse_block, raw

    def _encode_columns(self, columns: list[Column]) -> _Blocks:
        empty = np.empty((len(columns[0].series), 0))
        dense_block: list[Array] = [empty]
        sparse_block: list[sparse.csr_array] = []
        raw = [empty]
        for encoder, column in zip(self.encoders, columns, strict=True):
            if isinstance(encoder, NumericColumnEncoder):
                values = encoder.read_values(column)
                dense_block.append(encoder.standardizer.transform(values))
                if encoder.kind == "number" and encoder.standardizer.is_nonconstant:
                    raw.append(encoder.standardizer.fill_missing(values))
            else:
                block = encoder.transform(column)
                (sparse_block if sparse.issparse(block) else dense_block).append(block)
        stacked = sparse.hstack(sparse_block, format="csr") if sparse_block else None
        return np.hstack(dense_block), stacked, np.column_stack(raw)

    def _build_views(
        self, dense_block: Array, sparse_block: sparse.csr_array | None, raw: Array
    ) -> FeatureViews:
        full = dense = dense_block
        if sparse_block is not None:
            full = sparse.hstack([sparse.csr_array(dense_block), sparse_block], format="csr")
            if self.svd_components is None:
                reduced = sparse_block[:, :_SVD_COMPONENT_COUNT].toarray()
            else:
                reduced = sparse_block @ self.svd_components.T
            dense = np.hstack([dense_block, reduced])
        return FeatureViews(full, dense, self._apply_pca(dense), raw)

    def _apply_pca(self, dense: Array) -> Array:
        if self.pca_components is None:
            return dense
        return dense @ self.pca_components.T - self.pca_mean[None] @ self.pca_components.T


def _split_columns(X: Table) -> list[Column]:
    table = pd.DataFrame(X.toarray() if sparse.issparse(X) else convert_to_pandas(X))
    return [Column(series) for _, series in table.reset_index(drop=True).infer_objects().items()]


def _convert_to_csr(X: Table) -> sparse.csr_array:
    """Return a canonical copy of `X` that stores no zeros. A missing value counts as 0."""
    X = sparse.csr_array(convert_to_pandas(X), dtype=np.float64, copy=True)
    X.sum_duplicates()
    if np.isinf(X.data).any():
        raise ValueError(
            f"Column {X.indices[np.isinf(X.data).argmax()]} of X has an infinite value. "
            "Use NaN for a missing value."
        )
    X.data[np.isnan(X.data)] = 0
    X.eliminate_zeros()
    return X


def _select_columns(X: sparse.csr_array, columns: Indices) -> sparse.csr_array:
    """Return ``X[:, columns]`` for sorted `columns`. SciPy would allocate the full width."""
    indices = np.searchsorted(columns, X.indices).astype(X.indices.dtype)
    is_kept = np.append(columns, -1)[indices] == X.indices
    indptr = np.append(0, is_kept.cumsum())[X.indptr].astype(X.indptr.dtype)
    return sparse.csr_array((X.data[is_kept], indices[is_kept], indptr), (X.shape[0], len(columns)))
