"""Validation of the cells and headings of a cost table from an array or a spreadsheet."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cstext.costs.labels import MAX_CLASSES, format_labels, normalize_labels

_TOTAL_PATTERN = re.compile(r"\b((sub)?totals?|sums?|all)\b", re.IGNORECASE)
_IDENTIFIER_PATTERN = re.compile(r"(?i:(.*[\W_])?(id|index|key|row|number)|#)|.*[a-z]I[dD]")
_TRUE_AXIS_PATTERN = re.compile(r"true|truth|actual|observed|reference", re.IGNORECASE)
_DECISION_AXIS_PATTERN = re.compile(r"pred|deci[sd]|action|assigned", re.IGNORECASE)


def is_labelled(table: object) -> bool:
    """Return whether `table` has class labels."""
    return isinstance(table, pd.DataFrame | Mapping)


def convert_to_frame(table: pd.DataFrame | Mapping[Hashable, Mapping], name: str) -> pd.DataFrame:
    """Return a labelled table as a DataFrame, without empty unlabelled rows and columns."""
    if isinstance(table, Mapping):
        if not all(isinstance(row, Mapping | pd.Series) for row in table.values()):
            raise ValueError(
                f"A dict given as {name} must be nested: {{true: {{decision: cost}}}}."
            )
        table = pd.DataFrame([dict(row) for row in table.values()], index=list(table))
    frame: pd.DataFrame = table
    if isinstance(frame.columns, pd.MultiIndex):
        raise ValueError(f"{name} has {frame.columns.nlevels} levels of column labels. Keep one.")
    if pd.isna(np.asarray(frame.index)).any():
        frame = frame[pd.notna(np.asarray(frame.index)) | frame.notna().any(axis=1).to_numpy()]
    for heading in [key for key in frame.columns.tolist() if str(key).startswith("Unnamed: ")]:
        if frame[heading].notna().any(axis=None):
            raise ValueError(
                f"Column {heading!r} of {name} has no heading. If it holds the row labels, read "
                "the file with pd.read_csv(path, index_col=0); if a title stands above the "
                "headings, add skiprows=."
            )
        frame = frame.drop(columns=heading)
    if frame.shape[1] < 2:
        raise ValueError(
            f"{name} needs a column for each of at least two decisions, but has {frame.shape[1]}. "
            "If it came from a file, check the separator: pd.read_csv(path, sep=..., index_col=0)."
        )
    if frame.shape[1] > MAX_CLASSES:
        raise ValueError(
            f"{name} has {frame.shape[1]} columns; the limit is {MAX_CLASSES} classes."
        )
    return frame


def check_headings(headings: Sequence[Hashable], name: str, axis: str) -> None:
    """Raise if one of `headings` is missing or duplicated."""
    if any(map(pd.isna, headings)):
        raise ValueError(
            f"A {axis} of {name} has no label. If it came from a file, check index_col=, and "
            "pass keep_default_na=False for labels such as 'NA' and 'None'."
        )
    if duplicates := [label for label, count in Counter(headings).items() if count > 1]:
        raise ValueError(f"{name} has more than one {axis} for {format_labels(duplicates)}.")


def check_no_totals(
    values: NDArray[np.float64], columns: Sequence[Hashable], labels: Sequence[Hashable], name: str
) -> None:
    """Raise if a column that is not in `labels` is named like a total and sums the others."""
    for k, label in enumerate(columns):
        if _TOTAL_PATTERN.search(str(label)) and label not in labels:
            total = values[:, k]
            # A spreadsheet may have rounded what it saved.
            if np.allclose(values.sum(axis=1) - total, total, atol=0.01 * np.abs(total).max()):
                raise ValueError(f"{name} has totals under the label {label!r}. Drop them.")


def check_no_identifiers(
    values: NDArray[np.float64], columns: Sequence[Hashable], labels: Sequence[Hashable], name: str
) -> None:
    """Raise if a column that is not in `labels` holds row identifiers instead of costs.

    Either it is named like an identifier and holds mostly distinct integers, or `labels` is not
    empty and the column holds at least 10 consecutive integers.
    """
    for label, column in zip(columns, values.T, strict=True):
        if not isinstance(label, str) or label in labels:
            continue
        is_identifier = _IDENTIFIER_PATTERN.fullmatch(label) and len(np.unique(column)) > max(
            1, len(column) / 2
        )
        is_counter = len(labels) > 0 and len(column) >= 10 and (np.diff(column) == 1).all()
        if (is_identifier or is_counter) and not (column % 1).any():
            raise ValueError(
                f"Column {label!r} of {name} holds identifiers, not costs. Drop it, or call "
                f"set_index({label!r})."
            )


def check_not_long_form(table: object, labels: Sequence[Hashable]) -> None:
    """Raise if a cost matrix has a row for each pair of outcome and decision."""
    if isinstance(table, Mapping):
        is_long = any(isinstance(key, tuple) for key in table)
    elif not isinstance(table, pd.DataFrame | pd.Series):
        return
    elif table.index.nlevels > 1 or table.ndim == 1:
        is_long = table.index.nlevels > 1
    elif set(normalize_labels(table.columns, labels)).isdisjoint(labels):
        # No heading is a class, so look for two label columns, one of which holds the classes.
        columns = [table.index, *(column for _, column in table.items())]
        values = [column.dropna().unique() for column in columns[table.index.name is None :]]
        has_labels = [
            len(uniques) > 1 and set(normalize_labels(uniques, labels)) <= set(labels)
            for uniques in values
        ]
        has_words = [not any(map(str.isdigit, "".join(map(str, uniques)))) for uniques in values]
        is_long = any(has_labels) and sum(map(max, has_labels, has_words, strict=True)) > 1
    else:
        return
    if is_long:
        raise ValueError(
            "cost_matrix is in long form, with a row for each pair of true class and decision. "
            "Pivot it: table.pivot(index=<true class>, columns=<decision>, values=<cost>), or "
            "pd.Series(table).unstack() if the pairs are its keys. Add .fillna(0) if the free "
            "decisions are left out."
        )


def check_orientation(frame: pd.DataFrame) -> None:
    """Raise if the axis names of `frame` indicate that its rows are the decisions."""
    rows, columns = _infer_axis_role(frame.index.name), _infer_axis_role(frame.columns.name)
    if rows != columns and (rows == "decided" or columns == "true"):
        raise ValueError(
            f"cost_matrix looks transposed: its rows are named {frame.index.name!r} and its "
            f"columns {frame.columns.name!r}, but rows must be the true class and columns the "
            'decision. Pass its .T or, if it is right, .rename_axis(index="true", columns=None).'
        )


def _infer_axis_role(axis_name: Hashable) -> str | None:
    """Return "true", "decided" or None. In a name such as "true/predicted", the first counts."""
    matches = {
        "true": _TRUE_AXIS_PATTERN.search(str(axis_name)),
        "decided": _DECISION_AXIS_PATTERN.search(str(axis_name)),
    }
    return min(
        ((match.start(), role) for role, match in matches.items() if match), default=(0, None)
    )[1]


def check_no_label_column(frame: pd.DataFrame) -> None:
    """Raise if the row labels of `frame` were read as its first column."""
    if not isinstance(frame.index, pd.RangeIndex):
        return
    first, *decisions = frame.columns.tolist()
    if pd.isna(pd.to_numeric(str(first), errors="coerce")):
        first_column_labels = set(normalize_labels(frame.iloc[:, 0], decisions))
        if 2 <= len(frame) == len(first_column_labels) and first_column_labels <= set(decisions):
            raise ValueError(
                f"Column {first!r} of cost_matrix holds row labels, not costs. "
                "Read the file with pd.read_csv(path, index_col=0), or call set_index."
            )


def check_row_labels(frame: pd.DataFrame, labels: Sequence[Hashable]) -> None:
    """Raise if the index of `frame` is numeric and contains none of the classes."""
    if frame.index.dtype.kind in "iuf" and len(frame) and not frame.index.hasnans:
        classes = normalize_labels(frame.columns, labels)
        if set(classes).isdisjoint(normalize_labels(frame.index, classes)):
            raise ValueError(
                f"The rows of cost_matrix are labelled {format_labels(frame.index)}, not with "
                "classes. If it came from a file, set index_col= to the column of true classes."
            )


def check_duplicate_columns(frame: pd.DataFrame, rows: Sequence[Hashable]) -> None:
    """Raise if pandas renamed a duplicate heading to "a.1", which would be an extra decision."""
    for heading in (headings := frame.columns.tolist()):
        match = re.fullmatch(r"(.+)\.[1-9]", heading) if isinstance(heading, str) else None
        if match and match[1] in headings and normalize_labels([heading], rows)[0] not in rows:
            raise ValueError(
                f"cost_matrix has more than one column for {match[1]!r}: "
                f"pandas renamed the second {heading!r}."
            )


def read_cells(table: Any, name: str) -> NDArray[np.float64]:
    """Return `table` as finite floats, possibly a view; raise at the first invalid cell."""
    array = table.to_numpy() if isinstance(table, pd.DataFrame) else _convert_to_2d(table, name)
    if array.dtype.kind in "biuf":
        values = array.astype(np.float64, copy=False)
    elif isinstance(table, pd.DataFrame) and all(dtype.kind in "biuf" for dtype in table.dtypes):
        values = table.to_numpy(np.float64, na_value=np.nan)
    else:
        text = pd.Series(array.ravel()).astype(str).str.strip()
        values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64).reshape(array.shape)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        frame, cell = pd.DataFrame(table), array[row, column]
        location = (
            f"row {format_labels([frame.index[row]])}, "
            f"column {format_labels([frame.columns[column]])}"
        )
        if pd.isna(cell):
            raise ValueError(f"{name} has a missing cost (NaN) at {location}.")
        if np.isinf(values[row, column]):
            raise ValueError(f"{name} has an infinite cost at {location}. Use a large finite one.")
        raise ValueError(
            f"{name} has {format_labels([cell])}, which is not a plain number, at {location}."
        )
    return values


def _convert_to_2d(table: object, name: str) -> np.ndarray:
    rows = table[:1] if isinstance(table, list | tuple) else []
    if hasattr(table, "columns") or any(isinstance(row, pd.Series) for row in rows):
        raise ValueError(f"{name} has labels that would be lost. Make it a pandas DataFrame.")
    try:
        array = np.asarray(table)
    except ValueError:
        raise ValueError(f"The rows of {name} differ in length.") from None
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be two-dimensional, with a column for each class; "
            f"its shape is {array.shape}."
        )
    return array
