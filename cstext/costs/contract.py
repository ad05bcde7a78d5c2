"""The cost contract: the functions through which estimators and metrics read labels and costs."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs import tables
from cstext.costs.labels import (
    MAX_CLASSES,
    Labels,
    check_category_order,
    check_discrete_labels,
    check_label_types,
    encode_labels,
    find_label_indices,
    format_labels,
    merge_labels,
    normalize_labels,
    sort_labels,
)
from cstext.costs.rows import check_index, check_row_order

type CostTable = ArrayLike | pd.DataFrame | Mapping[Any, Mapping[Any, float]]


@dataclass(frozen=True)
class CostMatrix:
    """A checked matrix: `values[i, k]` is the cost of deciding `classes[k]` for `truths[i]`.

    Examples
    --------
    >>> matrix = read_matrix([[0, 10], [1, 0]], np.array(["fraud", "ok"]))
    >>> matrix.values[matrix.rows_of(np.array(["ok"]))]
    array([[1., 0.]])
    """

    truths: Labels
    classes: Labels
    values: NDArray[np.float64]

    def rows_of(self, labels: Labels) -> NDArray[np.intp]:
        """Return the row of each true class in `labels`."""
        return find_label_indices(
            labels, self.truths, "cost_matrix has no row for these labels in y"
        )


@dataclass(frozen=True)
class Costs:
    """The checked costs of N examples: deciding `classes[k]` costs `table[rows[n], k]`.

    `truth[n]` is the index of example n's label in `classes`; without labels it is the
    example's cheapest class. `groups[n]`, if there are groups, is the index of the example's group.

    Examples
    --------
    >>> costs = read_costs(["ok", "fraud"], [[0, 10], [1, 0]])
    >>> costs.paid(np.array([1, 1]))
    array([ 0., 10.])
    """

    classes: Labels
    table: NDArray[np.float64]
    rows: NDArray[np.intp]
    truth: NDArray[np.intp]
    groups: NDArray[np.intp] | None = None

    @property
    def vectors(self) -> NDArray[np.float64]:
        """The (N, K) cost vectors, in the user's units."""
        return self.table.take(self.rows, axis=0)

    @property
    def least(self) -> NDArray[np.float64]:
        """The minimum cost of each example."""
        return self.table.min(axis=1)[self.rows]

    def paid(self, decisions: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return each example's cost, given `decisions` as indices into `classes`."""
        return self.table[self.rows, decisions]

    def take(self, examples: NDArray[np.intp]) -> Costs:
        """Return the costs of the examples at the indices `examples`."""
        groups = None if self.groups is None else self.groups[examples]
        return replace(self, rows=self.rows[examples], truth=self.truth[examples], groups=groups)


def read_costs(
    y: ArrayLike | None,
    cost_matrix: CostTable | None = None,
    costs: CostTable | None = None,
    *,
    classes: ArrayLike | None = None,
    X: object = None,
) -> Costs:
    """Check labels and costs against each other and put them in sorted class order.

    Parameters
    ----------
    y : array-like of shape (N,) or None
        True classes. Optional with `costs`.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.
    costs : DataFrame or array-like of shape (N, K), optional
        One cost vector for each example. With neither table, costs are 0/1.
    classes : array-like, optional
        Classes that exist although `y` may lack them, such as those of a fitted model.
        They label the rows and columns of a table without labels.
    X : optional
        The features. If they carry a pandas index, that of `costs` must agree.

    Examples
    --------
    >>> read_costs(["ok", "fraud"], [[0, 10], [1, 0]]).vectors
    array([[ 1.,  0.],
           [ 0., 10.]])
    """
    if cost_matrix is not None and costs is not None:
        raise ValueError("Both cost_matrix and costs were given. Pass one of them.")
    check_row_order(X=X, y=y)
    known_classes = None if classes is None else encode_labels(classes, "classes")[0]
    if costs is not None:
        return _read_vectors(y, costs, known_classes, X)
    if y is None:
        raise ValueError(
            "This call requires y to be passed, but the target y is None. "
            "Only costs=, one vector for each row, can replace it."
        )
    labels, codes = encode_labels(y)
    if not tables.is_labelled(cost_matrix):
        _check_labels_for_array(labels, known_classes)
    matrix = read_matrix(cost_matrix, merge_labels(labels, known_classes))
    if cost_matrix is not None and not tables.is_labelled(cost_matrix):
        check_category_order(y, labels, classes=matrix.classes, matrix=matrix.values)
    truth = find_label_indices(
        labels, matrix.classes, "cost_matrix has no column for these labels in y"
    )
    return Costs(matrix.classes, matrix.values, matrix.rows_of(labels)[codes], truth[codes])


def read_matrix(cost_matrix: CostTable | None, labels: Labels) -> CostMatrix:
    """Check a cost matrix for the sorted class `labels`; None means 0/1 costs.

    Examples
    --------
    >>> table = {1: {1: 0, 0: 5, "refer": 1}, 0: {1: 2, 0: 0, "refer": 1}}
    >>> matrix = read_matrix(table, np.array([0, 1]))
    >>> matrix.classes.tolist(), matrix.values.tolist()
    ([0, 1, 'refer'], [[0.0, 2.0, 1.0], [5.0, 0.0, 1.0]])
    """
    if cost_matrix is None:
        return CostMatrix(labels, labels, 1 - np.eye(len(labels)))
    tables.check_not_long_form(cost_matrix, labels.tolist())
    if not tables.is_labelled(cost_matrix):
        values = tables.read_cells(cost_matrix, "cost_matrix")
        if values.shape != (len(labels), len(labels)):
            raise ValueError(
                f"cost_matrix has shape {values.shape}, but there are {len(labels)} classes: "
                f"{format_labels(labels)}. A bare array must be square, in sorted class order. "
                "Use a labelled DataFrame or dict if a class may be absent or a decision is extra."
            )
        return CostMatrix(labels, labels, values.copy())

    frame = tables.convert_to_frame(cost_matrix, "cost_matrix")
    tables.check_orientation(frame)
    tables.check_no_label_column(frame)
    tables.check_row_labels(frame, labels.tolist())
    tables.check_headings(frame.index.tolist(), "cost_matrix", "row")
    classes, values = _read_sorted_columns(frame, labels.tolist(), "cost_matrix")
    rows = find_label_indices(frame.index, classes, "cost_matrix has no column for these rows")
    truths = classes[rows].tolist()
    tables.check_headings(truths, "cost_matrix", "row")
    tables.check_duplicate_columns(frame, truths)
    return CostMatrix(sort_labels(truths), classes, values[rows.argsort()])


def _check_labels_for_array(labels: Labels, known_classes: Labels | None) -> None:
    """Check `labels` when the cost table has no labels to match them to."""
    if known_classes is None:
        check_discrete_labels(labels)
    else:
        check_label_types(labels, known_classes)
        check_discrete_labels(sort_labels(set(labels.tolist()) - set(known_classes.tolist())))


def _read_vectors(
    y: ArrayLike | None, costs: CostTable, known_classes: Labels | None, X: object
) -> Costs:
    labels, codes = (np.array([]), None) if y is None else encode_labels(y)
    if isinstance(costs, Mapping):
        raise ValueError("costs must be a DataFrame or an array. Pass a dict as cost_matrix.")
    if tables.is_labelled(costs):
        frame = tables.convert_to_frame(costs, "costs")
        check_index(frame, X=X, y=y)
        classes, vectors = _read_sorted_columns(
            frame, merge_labels(labels, known_classes).tolist(), "costs"
        )
    else:
        vectors = tables.read_cells(costs, "costs")
        if codes is not None:
            _check_labels_for_array(labels, known_classes)
            check_category_order(y, labels)
        classes = _infer_column_classes(
            vectors, merge_labels(labels, known_classes), None if y is None else labels[codes]
        )
    if codes is None:
        truth = vectors.argmin(axis=1)
    elif len(codes) != len(vectors):
        raise ValueError(f"costs has {len(vectors)} rows, but y has {len(codes)}.")
    else:
        error_prefix = "costs has no column for these labels in y"
        truth = find_label_indices(labels, classes, error_prefix)[codes]
        _check_no_target_column(vectors, classes, labels, codes)
    return Costs(classes, vectors, np.arange(len(vectors)), truth)


def _check_no_target_column(
    vectors: NDArray[np.float64], classes: Labels, labels: Labels, codes: NDArray[np.intp]
) -> None:
    """Raise if a column of `vectors` equals the numeric labels, so that it is not a decision."""
    if labels.dtype.kind in "biuf" and len(labels) > 1:
        for heading, column in zip(classes.tolist(), vectors.T, strict=True):
            if isinstance(heading, str) and np.array_equal(column, labels[codes]):
                raise ValueError(f"Column {heading!r} of costs holds the labels y. Drop it.")


def _infer_column_classes(vectors: NDArray[np.float64], labels: Labels, y: Labels | None) -> Labels:
    """Return the class of each column of the unlabelled `vectors`."""
    indices = np.arange(vectors.shape[1])
    if not 0 < len(indices) <= MAX_CLASSES:
        raise ValueError(f"costs has {len(indices)} columns; the limit is {MAX_CLASSES} classes.")
    if len(labels) == len(indices):
        return labels
    # Labels that index each row's cheapest column are taken to be column indices.
    are_indices = labels.dtype.kind in "iuf" and bool(np.isin(labels, indices).all())
    if are_indices and y is not None:
        are_indices = len(y) == len(vectors) and np.array_equal(
            vectors[np.arange(len(y)), y.astype(np.intp)], vectors.min(axis=1)
        )
    if are_indices:
        return indices
    raise ValueError(
        f"costs has {len(indices)} columns, but there are {len(labels)} classes: "
        f"{format_labels(labels)}. Use a DataFrame with labelled columns if a class may be "
        "absent."
    )


def _read_sorted_columns(
    frame: pd.DataFrame, labels: list[Hashable], name: str
) -> tuple[Labels, NDArray[np.float64]]:
    tables.check_headings(frame.columns.tolist(), name, "column")
    columns = normalize_labels(frame.columns, labels)
    tables.check_headings(columns, name, "column")
    values = tables.read_cells(frame, name)
    tables.check_no_totals(values, columns, labels, name)
    tables.check_no_identifiers(values, columns, labels, name)
    classes = sort_labels(columns)
    order = [columns.index(label) for label in classes.tolist()]
    return classes, np.ascontiguousarray(values[:, order])
