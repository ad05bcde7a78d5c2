"""The cost of decisions, in the user's units and relative to the best constant decision."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext.costs import Costs, CostTable, read_costs, tables
from cstext.costs.labels import (
    check_category_order,
    check_discrete_labels,
    encode_labels,
    find_label_indices,
    format_labels,
)
from cstext.costs.rows import check_index, check_row_order
from cstext.costs.units import compute_excess_costs


def paid_costs(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    cost_matrix: CostTable | None = None,
    costs: CostTable | None = None,
    labels: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Return the cost of each decision. The parameters are those of :func:`mean_cost`.

    Examples
    --------
    >>> paid_costs(["fraud", "ok"], ["ok", "ok"], cost_matrix=[[0, 10], [1, 0]])
    array([10.,  0.])
    """
    checked, decisions = _read_decisions(y_true, y_pred, cost_matrix, costs, labels)
    return checked.paid(decisions)


def mean_cost(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    cost_matrix: CostTable | None = None,
    costs: CostTable | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the average cost of the decisions `y_pred`; with no costs, the error rate.

    Parameters
    ----------
    y_true : array-like of shape (N,) or None
        True classes. May be None with `costs`.
    y_pred : array-like of shape (N,)
        Decisions.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision. A bare array is in sorted class order.
    costs : DataFrame or array-like of shape (N, K), optional
        One cost vector for each example, instead of a matrix.
    labels : array-like, optional
        All the classes, sorted. Needed only for a bare array, when some class occurs in neither
        `y_true` nor `y_pred`.
    sample_weight : array-like of shape (N,), optional
        Weights for the average.

    Examples
    --------
    >>> mean_cost(["fraud", "ok"], ["ok", "ok"], cost_matrix=[[0, 10], [1, 0]])
    5.0
    """
    paid = paid_costs(y_true, y_pred, cost_matrix=cost_matrix, costs=costs, labels=labels)
    check_row_order(y_true=y_true, y_pred=y_pred, costs=costs, sample_weight=sample_weight)
    weights = None if sample_weight is None else _read_sample_weight(sample_weight, len(paid))
    return float(np.average(paid, weights=weights))


def normalized_cost(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    cost_matrix: CostTable | None = None,
    costs: CostTable | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the cost on a scale where perfect decisions get 0 and the best constant gets 1.

    It is a ratio of mean excess costs, so units and profits do not matter. If a
    constant is itself perfect, the result is 1 for decisions that match it and infinite otherwise.
    The parameters are those of :func:`mean_cost`.

    Examples
    --------
    >>> y = ["fraud", "ok", "ok", "ok", "ok"]
    >>> normalized_cost(y, ["fraud", "fraud", "ok", "ok", "ok"], cost_matrix=[[0, 10], [1, 0]])
    0.25
    """
    checked, decisions = _read_decisions(y_true, y_pred, cost_matrix, costs, labels)
    check_row_order(y_true=y_true, y_pred=y_pred, costs=costs, sample_weight=sample_weight)
    weights = _read_sample_weight(sample_weight, len(decisions))
    excess_costs = compute_excess_costs(checked.table)
    total_excess = weights @ excess_costs[checked.rows, decisions]
    trivial_excess = (np.bincount(checked.rows, weights, len(excess_costs)) @ excess_costs).min()
    if trivial_excess == 0:
        return 1.0 if total_excess == 0 else np.inf
    return float(total_excess / trivial_excess)


def _read_decisions(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    cost_matrix: CostTable | None,
    costs: CostTable | None,
    labels: ArrayLike | None,
) -> tuple[Costs, NDArray[np.intp]]:
    predicted_labels, codes = encode_labels(y_pred, "y_pred")
    table = cost_matrix if costs is None else costs
    check_index(costs, y_pred=y_pred)
    check_row_order(y_true=y_true, y_pred=y_pred)
    is_array = table is not None and not tables.is_labelled(table)
    if labels is None and not tables.is_labelled(table):
        check_discrete_labels(predicted_labels, "y_pred")
        labels = predicted_labels
    elif labels is not None and is_array:
        _check_labels_sorted(labels)
    checked = read_costs(y_true, cost_matrix, costs, classes=labels)
    if is_array:
        matrix = checked.table if costs is None else None
        check_category_order(
            y_pred, predicted_labels, "y_pred", classes=checked.classes, matrix=matrix
        )
    if len(checked.rows) != len(codes):
        raise ValueError(
            f"y_pred has {len(codes)} rows, but there are {len(checked.rows)} examples."
        )
    columns = find_label_indices(
        predicted_labels, checked.classes, "The cost table has no column for these decisions"
    )
    return checked, columns[codes]


def _check_labels_sorted(labels: ArrayLike) -> None:
    """Raise if `labels` is unsorted: in scikit-learn it would set the order of the matrix."""
    classes, codes = encode_labels(labels, "labels")
    if len(classes) == len(codes) and (np.diff(codes) < 0).any():
        raise ValueError(
            "labels is not sorted, but a bare array is read in sorted order: "
            f"{format_labels(classes)}. For any other order, put the costs in a labelled DataFrame."
        )


def _read_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64]:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite, non-negative and not all zero.")
    return weights
