"""How the reductions to binary classification encode K classes as binary questions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import hadamard

from cstext.costs.alignment import check_sorted_labels, get_class_labels
from cstext.costs.rows import check_row_order


def pairs(n_classes: int) -> NDArray[np.intp]:
    """Return every pair (i, j) of classes with i < j, one to a row.

    Examples
    --------
    >>> pairs(3).tolist()
    [[0, 1], [0, 2], [1, 2]]
    """
    return np.column_stack(np.triu_indices(n_classes, 1))


def all_pairs_values(costs: ArrayLike) -> NDArray[np.float64]:
    """Return the values v whose differences are the weights of weighted all pairs.

    v[k] integrates ``1 / #{j: c[j] <= t}`` over t from the least cost to c[k].

    Examples
    --------
    >>> all_pairs_values([0, 1, 3, 7]).round(2)
    array([0.  , 1.  , 2.  , 3.33])
    """
    c = np.asarray(costs, dtype=float)
    order = c.argsort(axis=-1)
    increments = np.diff(np.take_along_axis(c, order, axis=-1)) / np.arange(1, c.shape[-1])
    values = np.zeros_like(c)
    np.put_along_axis(values, order[..., 1:], increments.cumsum(axis=-1), axis=-1)
    return values


def tournament(n_classes: int) -> NDArray[np.intp]:
    """Return the two children of each node of a balanced single-elimination tree, the root last.

    A child below K is that class; child K + m is the winner of node m, which comes earlier.

    Examples
    --------
    >>> tournament(5).tolist()
    [[0, 1], [2, 3], [4, 5], [6, 7]]
    """
    # Each node compares the first two entries of a FIFO queue and appends its winner.
    return np.arange(2 * (n_classes - 1)).reshape(-1, 2)


def hadamard_subsets(n_classes: int) -> NDArray[np.bool_]:
    """Return the subsets of SECOC, one to a row, as masks over the classes.

    They are the rows of the smallest Sylvester-Hadamard matrix with at least K columns, without
    the first: that contains every class and so separates none.

    Examples
    --------
    >>> hadamard_subsets(4).astype(int).tolist()
    [[1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 1]]
    """
    return hadamard(1 << (int(n_classes) - 1).bit_length(), dtype=np.int8)[1:, :n_classes] > 0


def subset_shares(costs: ArrayLike) -> NDArray[np.float64]:
    """Return the share of each non-negative cost vector's total in each Hadamard subset.

    A vector of zeros has shares of zero.

    Examples
    --------
    >>> subset_shares([0, 1, 2, 7]).tolist()
    [0.2, 0.1, 0.7]
    """
    check_sorted_labels(get_class_labels(costs), "costs", "the subsets")
    c = np.asarray(costs, dtype=float)
    total = c.sum(axis=-1, keepdims=True)
    return c @ hadamard_subsets(c.shape[-1]).T / np.where(total > 0, total, 1)


def class_shares(shares: ArrayLike, n_classes: int) -> NDArray[np.float64]:
    """Return each class's share of the cost, given each subset's: undo :func:`subset_shares`.

    Examples
    --------
    >>> class_shares([0.25, 0.125, 0.625], 4).tolist()
    [0.0, 0.125, 0.25, 0.625]
    """
    signs = np.where(hadamard_subsets(n_classes), 1.0, -1.0)
    # The 1 is the term of the omitted first row, whose share is always 1.
    return (1 + (2 * np.asarray(shares, dtype=float) - 1) @ signs) / (len(signs) + 1)


def thresholds(count: int, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> NDArray[np.float64]:
    """Return SECOC's thresholds: the midpoints of `count` equal parts of [low, high].

    Arrays `low` and `high` give one row of thresholds for each range.

    Examples
    --------
    >>> thresholds(4).tolist()
    [0.125, 0.375, 0.625, 0.875]
    """
    check_row_order(low=low, high=high)
    start, end = (np.asarray(bound, dtype=float)[..., None] for bound in (low, high))
    return start + (end - start) * (np.arange(count) + 0.5) / count
