"""Validation of the arguments of losses and bounds: arrays, posteriors and cost matrices."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext.costs import CostTable, tables
from cstext.costs.alignment import (
    align_classes,
    check_sorted_labels,
    get_class_labels,
    read_labelled_matrix,
    select_classes,
)
from cstext.costs.labels import Labels


def check_finite(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """Return `values` as floats, or raise with the index of the first NaN or infinity."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        location = f"{name}{index}" if index else name
        raise ValueError(f"{name} must be finite, but {location} is {array[tuple(index)]}.")
    return array


def check_finite_rows(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """As `check_finite`, for an array whose last axis runs over the classes."""
    array = check_finite(values, name)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(
            f"{name} must have one entry for each class on its last axis, "
            f"but its shape is {array.shape}."
        )
    return array


def check_same_shape(
    reference: NDArray[np.float64],
    values: NDArray[np.float64],
    name: str,
    reference_name: str = "estimates",
) -> None:
    """Raise unless the shapes are equal: (N,) and (N, 1) would broadcast to (N, N)."""
    if values.shape != reference.shape:
        raise ValueError(
            f"{name} has shape {values.shape}, but {reference_name} has shape {reference.shape}."
        )


def read_class_arrays(**arguments: ArrayLike) -> list[NDArray[np.float64]]:
    """Return two arguments as finite arrays of one shape (..., K), with their classes aligned."""
    first, second = map(check_finite_rows, align_classes(**arguments), arguments, strict=True)
    first_name, second_name = arguments
    check_same_shape(first, second, second_name, first_name)
    return [first, second]


def read_scores_and_costs(
    scores: ArrayLike, costs: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return both as finite arrays with their classes aligned. `scores` may lack the class axis."""
    scores, costs = align_classes(scores=scores, costs=costs)
    return check_finite(scores, "scores"), check_finite_rows(costs, "costs")


def read_posteriors(
    posteriors: ArrayLike, **matrices: CostTable
) -> tuple[NDArray[np.float64], list[NDArray[np.float64]], Labels | None]:
    """Return the posteriors, the matrices, and the labels of the decisions if a matrix has any.

    Labelled matrices are sorted on both axes, and labelled posteriors are matched to their rows.
    """
    labelled = {
        name: read_labelled_matrix(table, name)
        for name, table in matrices.items()
        if tables.is_labelled(table)
    }
    if len({(tuple(matrix.truths), tuple(matrix.classes)) for matrix in labelled.values()}) > 1:
        raise ValueError(f"{' and '.join(labelled)} have different labels.")
    for bare_name in matrices.keys() - labelled.keys():
        for name in labelled:
            for axis in tables.convert_to_frame(matrices[name], name).axes:
                check_sorted_labels(axis.tolist(), name, bare_name)
    values = [
        labelled[name].values if name in labelled else tables.read_cells(table, name)
        for name, table in matrices.items()
    ]
    first_name, decisions = next(iter(matrices)), None
    for name, matrix in zip(matrices, values, strict=True):
        check_same_shape(values[0], matrix, name, first_name)
    if labelled:
        reference = next(iter(labelled.values()))
        posteriors = select_classes(posteriors, reference.truths.tolist(), "posteriors")
        decisions = reference.classes
    elif (labels := get_class_labels(posteriors)) is not None:
        check_sorted_labels(labels, "posteriors", first_name)
        posteriors = select_classes(posteriors, labels, "posteriors")
    p = check_finite_rows(posteriors, "posteriors")
    if len(values[0]) != p.shape[-1]:
        raise ValueError(
            f"{first_name} must have a row for each of the {p.shape[-1]} columns of posteriors, "
            f"but its shape is {values[0].shape}."
        )
    if p.min(initial=0) < 0 or not np.allclose(p.sum(axis=-1), 1):
        raise ValueError("posteriors must be non-negative and sum to 1 along the last axis.")
    return p, values, decisions
