"""Matrices for the Bayes decision: one for each example, or one inferred from cost vectors."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs import tables
from cstext.costs.contract import CostMatrix, Costs, read_matrix
from cstext.costs.labels import format_labels, sort_labels
from cstext.costs.rows import check_index
from cstext.costs.units import normalize


def infer_cost_matrix(costs: Costs) -> CostMatrix:
    """Return the matrix whose rows are the examples' cost vectors, or raise if there is none.

    Vectors of one class may differ by a constant, which changes no decision. It is averaged.

    Examples
    --------
    >>> from cstext.costs import read_costs
    >>> infer_cost_matrix(read_costs([1, 0, 1], costs=[[5, 0], [0, 1], [7, 2]])).values
    array([[0., 1.],
           [6., 1.]])
    """
    present, first, row = np.unique(costs.truth, return_index=True, return_inverse=True)
    vectors = costs.vectors
    excess_costs, scale = normalize(vectors)
    rounding_error = 8 * np.finfo(float).eps * np.abs(vectors).max(axis=1, keepdims=True) / scale
    tolerance = 1e-6 * excess_costs + rounding_error + rounding_error[first[row]]
    differs = (np.abs(excess_costs - excess_costs[first[row]]) > tolerance).any(axis=1)
    if differs.any():
        n = differs.argmax()
        raise ValueError(
            f"A cost matrix is needed, but rows {first[row[n]]} and {n} of costs differ although "
            f"both are of class {format_labels([costs.classes[costs.truth[n]]])}. Fit on y "
            "alone and pass predict one matrix for each row (cost_matrix= of shape (N, K, K)), or "
            "learn from these costs with WeightedLikelihoodClassifier or RegressionReduction."
        )
    row_minima = vectors.min(axis=1)
    offsets = np.bincount(row, row_minima - row_minima[first[row]]) / np.bincount(row)
    truths = sort_labels(costs.classes[present].tolist())
    return CostMatrix(truths, costs.classes, vectors[first] + offsets[:, None])


def read_prediction_costs(cost_matrix: Any, fitted: CostMatrix, X: Any) -> CostMatrix:
    """Check the costs that replace a `fitted` matrix for the rows of `X`.

    They are one matrix, or one for each row: an (N, K, K) array, a list of matrices, or a
    DataFrame whose two column levels are the true class and the decision. In that case `values`
    has a leading axis of length N. A bare table has the columns of `fitted`, and either the
    rows of `fitted` or a row for each column.

    Examples
    --------
    >>> fitted = read_matrix(None, np.array(["fraud", "ok"]))
    >>> amounts = pd.DataFrame({("fraud", "ok"): [40, 900], ("fraud", "fraud"): 0})
    >>> amounts["ok", "ok"], amounts["ok", "fraud"] = 0, 5
    >>> read_prediction_costs(amounts, fitted, np.zeros((2, 1))).values[1]
    array([[  0., 900.],
           [  5.,   0.]])
    """
    if isinstance(cost_matrix, pd.DataFrame) and cost_matrix.columns.nlevels == 2:
        check_index(cost_matrix, "cost_matrix", X=X)
        matrices = _read_paired_columns(cost_matrix, fitted)
    elif tables.is_labelled(cost_matrix):
        return read_matrix(cost_matrix, fitted.truths)
    elif isinstance(cost_matrix, list | tuple) and any(map(tables.is_labelled, cost_matrix)):
        matrices = _stack_matrices(
            [read_prediction_costs(matrix, fitted, X) for matrix in cost_matrix]
        )
    else:
        matrices = _read_unlabelled_matrices(cost_matrix, fitted)
    if matrices.values.ndim == 3 and len(matrices.values) != X.shape[0]:
        raise ValueError(
            f"cost_matrix holds {len(matrices.values)} matrices, but X has {X.shape[0]} rows."
        )
    return matrices


def _read_paired_columns(frame: pd.DataFrame, fitted: CostMatrix) -> CostMatrix:
    if frame.columns.has_duplicates:
        duplicates = format_labels(frame.columns[frame.columns.duplicated()].tolist())
        raise ValueError(f"cost_matrix has more than one column for {duplicates}.")
    # Reading a matrix of column indices matches the labels once for all examples.
    column_indices: dict[object, dict[object, float]] = {}
    for index, (truth, decision) in enumerate(frame.columns):
        column_indices.setdefault(truth, {})[decision] = index
    layout = read_matrix(column_indices, fitted.truths)
    values = tables.read_cells(frame, "cost_matrix")[:, layout.values.astype(np.intp)]
    return replace(layout, values=values)


def _stack_matrices(matrices: list[CostMatrix]) -> CostMatrix:
    labels = [(matrix.truths.tolist(), matrix.classes.tolist()) for matrix in matrices]
    for n, pair in enumerate(labels):
        if pair != labels[0]:
            raise ValueError(f"Matrices 0 and {n} of cost_matrix have different labels.")
    return replace(matrices[0], values=np.stack([matrix.values for matrix in matrices]))


def _read_unlabelled_matrices(table: ArrayLike, fitted: CostMatrix) -> CostMatrix:
    try:
        array = np.asarray(table)
    except ValueError:
        raise ValueError("The rows of cost_matrix differ in length.") from None
    K = len(fitted.classes)
    if array.ndim not in (2, 3) or array.shape[-2:] not in [(K, K), fitted.values.shape]:
        rows = len(fitted.truths)
        raise ValueError(
            f"cost_matrix has shape {array.shape}, but must have ({rows}, {K}), or "
            f"(N, {rows}, {K}) for one matrix per row. Its columns are "
            f"{format_labels(fitted.classes)}. Use a labelled DataFrame or dict for other "
            "decisions."
        )
    truths = fitted.classes if array.shape[-2] == K else fitted.truths
    return CostMatrix(truths, fitted.classes, _read_finite_cells(array))


def _read_finite_cells(array: np.ndarray) -> NDArray[np.float64]:
    if array.ndim == 2:
        return tables.read_cells(array, "cost_matrix")
    if array.dtype.kind in "biuf" and np.isfinite(array).all():
        return array.astype(np.float64)
    return np.stack(
        [tables.read_cells(matrix, f"cost_matrix[{n}]") for n, matrix in enumerate(array)]
    )
