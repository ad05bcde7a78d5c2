"""Finding training rows that are copies of one record, so that they can share a fold.

A copy in the training folds gives away the label of a held-out row. But rows of discrete features
also recur by chance, and will recur among new rows, so holding those out together would overstate
the cost. Equal rows count as copies if all of these hold:

- There are more distinct rows than there are rows for each of them.
- Equal rows mostly have the same label.
- The typical repeated row is improbable: with independent columns, it would seldom occur by
  chance among the distinct rows.
- Its class has another distinct row, from which a fold can learn the class.

A column of identifiers, which differ even between copies, is ignored.
"""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray
from scipy import sparse

_MAX_DISAGREEMENT = 0.4  # Of the rate at which the labels of unrelated rows differ.
_MAX_CHANCE_OCCURRENCES = 0.3
_MAX_DISCRETE_VALUES = 20  # A column with more distinct fractions or sentences is continuous.
_MIN_SENTENCE_WORDS = 4


def find_duplicate_groups(X: Any, truth: NDArray[np.intp]) -> NDArray[np.intp] | None:
    """Return a group number for each row, shared by its copies, or None if there are no copies.

    Examples
    --------
    >>> X, truth = np.random.default_rng(0).normal(size=(6, 3)), np.arange(6) % 2
    >>> find_duplicate_groups(X[[0, 1, 2, 3, 4, 5, 1]], truth[[0, 1, 2, 3, 4, 5, 1]])
    array([0, 1, 2, 3, 4, 5, 1])
    >>> print(find_duplicate_groups(X[:, :2] > 0, truth))
    None
    """
    row_count = len(truth)
    is_float_matrix = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == np.float64
    if 0 in X.shape or (is_float_matrix and len(pd.unique(X[:, 0])) == row_count):
        return None
    table = _convert_to_sparse(X)
    # Sums of unsigned integers wrap around, so the difference of two is exact.
    sums = np.cumulative_sum(_hash_entries(table), include_initial=True)
    row_codes = pd.factorize(np.diff(sums[table.indptr]))[0]
    first_rows = np.unique(row_codes, return_index=True)[1]
    distinct_count, originals = len(first_rows), first_rows[row_codes]
    if distinct_count == row_count or distinct_count**2 <= row_count:
        return None
    disagreement = np.count_nonzero(truth != truth[originals]) / (row_count - distinct_count)
    if disagreement > _MAX_DISAGREEMENT * (1 - np.sum((np.bincount(truth) / row_count) ** 2)):
        return None
    occurrences = distinct_count * _estimate_row_probabilities(table[first_rows])
    if np.median(occurrences[np.bincount(row_codes) > 1]) >= _MAX_CHANCE_OCCURRENCES:
        return None
    learnable = np.bincount(truth[first_rows], minlength=truth.max() + 1) > 1
    is_copy = learnable[truth]
    groups = pd.factorize(np.where(is_copy, originals, np.arange(row_count)))[0]
    return groups if groups.max() + 1 < row_count else None


def _convert_to_sparse(X: Any) -> sparse.csr_array:
    """Return a matrix of floats whose rows are equal where those of `X` are."""
    if not (sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")):
        if is_into_dataframe(X) and not isinstance(X, pd.DataFrame):
            X = {column.name: column.to_numpy() for column in nw.from_native(X).iter_columns()}
        columns = pd.DataFrame(X).infer_objects().items()
        X = np.column_stack([_convert_to_floats(column) for _, column in columns])
    table = sparse.csr_array(X.reshape(X.shape[0], -1), dtype=np.float64, copy=True)
    table.eliminate_zeros()
    return table


def _convert_to_floats(column: pd.Series) -> NDArray[np.float64]:
    codes, values = pd.factorize(column.astype(str) if column.dtype == object else column)
    if column.dtype.kind != "f" and len(values) == len(column):
        return np.zeros(len(column))  # Identifiers.
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    word_counts = [len(str(value).split()) for value in values[:100]]
    has_sentences = sum(word_counts) >= _MIN_SENTENCE_WORDS * len(word_counts)
    return codes + (0.5 if has_sentences else 0.0)  # Fractions mark a column as continuous.


def _hash_entries(table: sparse.csr_array) -> NDArray[np.uint64]:
    return pd.util.hash_array(pd.util.hash_array(table.data) + table.indices.astype(np.uint64))


def _estimate_row_probabilities(table: sparse.csr_array) -> NDArray[np.float64]:
    """Multiply the frequencies of each row's values in their columns, zeros included."""
    row_count = table.shape[0]
    rows = np.repeat(np.arange(row_count), np.diff(table.indptr))
    columns, entries = pd.factorize(table.indices)[0], pd.factorize(_hash_entries(table))[0]
    value_counts, is_fraction = np.bincount(entries)[entries], np.modf(table.data)[0] ** 2 > 0
    log_zero_shares = np.log(np.maximum(row_count - np.bincount(columns), 1) / row_count)
    log_shares = np.log(value_counts / row_count) - log_zero_shares[columns]
    is_continuous = np.bincount(columns, is_fraction / value_counts) > _MAX_DISCRETE_VALUES
    log_shares[is_continuous[columns] & is_fraction] = -np.inf
    return np.exp(log_zero_shares.sum() + np.bincount(rows, log_shares, row_count))
