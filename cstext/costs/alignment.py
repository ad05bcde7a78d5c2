"""Alignment of the class axes of the arguments of losses, bounds and minimisers.

Labelled arguments are matched by label. A bare array can be paired with a labelled argument only
if the labels are sorted, since the array might follow either them or a model's ``classes_``.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import narwhals as nw
import pandas as pd
from numpy.typing import ArrayLike

from cstext.costs import tables
from cstext.costs.contract import CostMatrix, CostTable, read_matrix
from cstext.costs.labels import encode_labels, find_label_indices, format_labels, sort_labels
from cstext.costs.rows import check_row_order


def align_classes(**arguments: object) -> list[ArrayLike]:
    """Return arguments whose last axis is the classes, all in the order of the first labelled one.

    The index of a Series holds classes, unless another argument is a DataFrame.

    Examples
    --------
    >>> align_classes(scores={"ok": 2, "fraud": 1}, costs={"fraud": 0, "ok": 9})[1].tolist()
    [9, 0]
    """
    converted = {name: _convert_to_pandas(value) for name, value in arguments.items()}
    has_rows = any(isinstance(value, pd.DataFrame) for value in converted.values())
    return _align_arguments(converted, pd.DataFrame if has_rows else pd.Series)


def align_entries(**arguments: object) -> list[ArrayLike]:
    """As `align_classes`, for an elementwise function: a Series holds rows, a scalar broadcasts."""
    converted = {name: _convert_to_pandas(value) for name, value in arguments.items()}
    arrays = {name: value for name, value in converted.items() if not _is_scalar(value)}
    aligned = dict(zip(arrays, _align_arguments(arrays, pd.DataFrame), strict=True))
    return list((converted | aligned).values())


def get_class_labels(values: object) -> list[Hashable] | None:
    """Return the labels of the last axis of `values`, or None for a bare array."""
    table = _convert_to_pandas(values)
    return table.axes[-1].tolist() if isinstance(table, pd.DataFrame | pd.Series) else None


def select_classes(values: Any, classes: Iterable[Hashable], name: str) -> Any:
    """Return labelled `values` with their last axis in the order of `classes`; others unchanged."""
    values, classes = _convert_to_pandas(values), list(classes)
    labels = get_class_labels(values)
    if labels is None or labels == classes:
        return values
    indices = find_label_indices(classes, labels, f"{name} lacks these classes")
    if sorted(indices.tolist()) != list(range(len(labels))):
        raise ValueError(
            f"{name} has the labels {format_labels(labels)}, but must have each of "
            f"{format_labels(classes)} once."
        )
    return values.take(indices, axis=values.ndim - 1)


def check_sorted_labels(labels: list[Hashable] | None, name: str, bare_name: str) -> None:
    """Raise if the `labels` of argument `name` are unsorted, although `bare_name` has no labels."""
    if labels is not None and sort_labels(labels).tolist() != labels:
        raise ValueError(
            f"The labels of {name} are not sorted ({format_labels(labels)}), so the class order of "
            f"{bare_name} is ambiguous. For sorted order, that of classes_, apply sort_index to "
            f"{name}. For the order of {name}, pass {name}.to_numpy()."
        )


def read_labelled_matrix(cost_matrix: CostTable, name: str = "cost_matrix") -> CostMatrix:
    """Check a labelled matrix whose rows name all the true classes, and sort both of its axes."""
    return read_matrix(
        cost_matrix, encode_labels(tables.convert_to_frame(cost_matrix, name).index, name)[0]
    )


def _align_arguments(arguments: dict[str, Any], labelled_type: type) -> list[ArrayLike]:
    labelled = [name for name, value in arguments.items() if isinstance(value, labelled_type)]
    if labelled_type is pd.DataFrame:
        check_row_order(**arguments)
    for bare_name in arguments.keys() - labelled:
        for name in labelled:
            check_sorted_labels(get_class_labels(arguments[name]), name, bare_name)
    classes = arguments[labelled[0]].axes[-1] if labelled else []
    return [
        select_classes(value, classes, name) if name in labelled else value
        for name, value in arguments.items()
    ]


def _convert_to_pandas(values: Any) -> Any:
    if isinstance(values, Mapping):
        return pd.Series(values)
    if isinstance(values, pd.DataFrame) or not nw.dependencies.is_into_dataframe(values):
        return values
    frame = nw.from_native(values, eager_only=True)
    return pd.DataFrame(frame.to_numpy(), columns=frame.columns)


def _is_scalar(value: object) -> bool:
    return pd.api.types.is_scalar(value) or getattr(value, "ndim", None) == 0
