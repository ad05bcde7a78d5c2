"""Class labels: encoding, sorting, and matching across types and text representations."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d

#: Class labels of any type: numbers, text, dates or intervals.
type Labels = NDArray[Any]

MAX_CLASSES = 1000
_ENCODING_HINT = (
    " An ensemble such as VotingClassifier, or cross_val_predict, may have re-encoded the labels "
    "as 0 to K − 1. Inside those, give the costs as a bare array in sorted class order."
)


def encode_labels(y: ArrayLike, name: str = "y") -> tuple[Labels, NDArray[np.intp]]:
    """Return the sorted distinct labels of `y`, and each row's index into them."""
    codes, uniques = pd.factorize(_convert_to_1d(y))
    unique_labels = np.asarray(uniques)
    if len(codes) == 0:
        raise ValueError(f"{name} is empty.")
    if codes.min() < 0:
        raise ValueError(
            f"Input {name} contains NaN: the label in row {codes.argmin()} is missing. If it is "
            "a word such as 'None' or 'NA' in a file, read that with keep_default_na=False."
        )
    if len(unique_labels) > MAX_CLASSES:
        raise ValueError(
            f"{name} has {len(unique_labels)} distinct values, and the limit is {MAX_CLASSES} "
            "classes. If it is a continuous target, bin it into classes."
        )
    python_labels = unique_labels.tolist()
    labels = sort_labels(python_labels)
    indices = {label: index for index, label in enumerate(labels.tolist())}
    if unique_labels.dtype.kind != "O":
        labels = labels.astype(unique_labels.dtype)
    return labels, np.array([indices[label] for label in python_labels], dtype=np.intp)[codes]


def _convert_to_1d(y: ArrayLike) -> ArrayLike:
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return y  # Its codes are faster to factorize than its labels.
    array = np.asarray(y)
    if array.dtype.kind == "U" and pd.api.types.infer_dtype(y, skipna=False) != "string":
        array = np.asarray(y, dtype=object)  # NumPy would convert 1 and NaN to "1" and "nan".
    # scikit-learn's check is slow, and a one-dimensional array does not need it.
    return array if array.ndim == 1 and array.dtype.kind != "c" else column_or_1d(array, warn=True)


def check_category_order(
    y: object,
    labels: Labels,
    name: str = "y",
    *,
    classes: Iterable[Hashable] = (),
    matrix: NDArray[np.float64] | None = None,
) -> None:
    """Raise if `y` is an ordered categorical whose order is not that of its sorted `labels`.

    The order is irrelevant if the `matrix` of the sorted `classes` is the same in both orders.
    """
    categories, present = _get_ordered_categories(y), set(labels.tolist())
    ordered = [category for category in categories if category in present]
    if not ordered or ordered == labels.tolist():
        return
    indices = {_convert_scalar(label): index for index, label in enumerate(classes)}
    order = [indices[category] for category in categories if category in indices]
    if matrix is None or not np.array_equal(matrix[np.ix_(order, order)], matrix):
        raise ValueError(
            f"The order of the unlabelled costs is ambiguous: {name} is an ordered categorical, "
            f"{format_labels(ordered)}, but a bare array is read in sorted order, "
            f"{format_labels(labels)}. Put the costs in a DataFrame with labelled rows and columns."
        )


def _get_ordered_categories(y: Any) -> list[Hashable]:
    """Return the categories of an ordered Series or one-column DataFrame, or else an empty list."""
    if is_into_dataframe(y):
        y = nw.from_native(y, eager_only=True)[:, 0].to_native()
    if isinstance(dtype := getattr(y, "dtype", None), pd.CategoricalDtype):
        return dtype.categories.tolist() if dtype.ordered else []
    dtype = nw.from_native(y, series_only=True).dtype if is_into_series(y) else None
    return list(dtype.categories) if isinstance(dtype, nw.Enum) else []


def check_discrete_labels(labels: Labels, name: str = "y") -> None:
    """Raise if `labels` has non-integer floats, which indicate a continuous target."""
    if labels.dtype.kind == "f":
        non_integers = labels[~np.isfinite(labels) | (labels != np.round(labels))]
        if len(non_integers):
            raise ValueError(
                f"Unknown label type: continuous. {name} holds values such as {non_integers[0]}; "
                "bin it into classes, or name its values in a labelled cost table."
            )


def sort_labels(labels: Iterable[Hashable]) -> Labels:
    """Sort labels, numbers before text, into an array that keeps each label's type."""
    ordered: list[Any] = sorted(labels, key=lambda label: (isinstance(label, str), label))
    numeric = all(isinstance(label, Real | np.bool_) for label in ordered)
    return np.array(ordered, dtype=None if numeric else object)


def normalize_labels(labels: Iterable[Hashable], like: Iterable[Hashable]) -> list[Hashable]:
    """Convert `labels` to their representation in `like`, so that " 1", "1" and 1 match.

    A label with no counterpart takes the type of `like` where it can: a class that one fold
    lacks then has the same type as in the other folds. Matching is case-sensitive.
    """
    known = {label: label for label in map(_convert_scalar, like)}
    python_labels = [_convert_scalar(label) for label in labels]
    if all(label in known for label in python_labels):
        return [known[label] for label in python_labels]
    by_match_key: dict[Hashable, list[Hashable]] = {}
    for label in known:
        by_match_key.setdefault(_get_match_key(label), []).append(label)
    is_all_text = all(isinstance(label, str) for label in known)

    def normalize_label(label: Hashable) -> Hashable:
        label = label.strip() if isinstance(label, str) and label not in known else label
        if label in known:
            return known[label]
        matches = by_match_key.get(_get_match_key(label), [])
        # Two texts such as "01" and "1", or "1.1" and "1.10", may well be different classes.
        if len(matches) == 1 and not _are_distinct_texts(label, matches[0]):
            return matches[0]
        if not known:
            return label
        return str(label) if is_all_text else _parse_label(label)

    return [normalize_label(label) for label in python_labels]


def merge_labels(labels: Labels, known: Labels | None) -> Labels:
    """Return the sorted union of `labels` and `known`, represented as in `known`."""
    if known is None:
        return labels
    return sort_labels({*known.tolist(), *normalize_labels(labels, known)})


def check_label_types(labels: Labels, known: Labels) -> None:
    """Raise if one of `labels` and `known` is all numbers and the other all text."""
    is_text = [{isinstance(label, str) for label in array.tolist()} for array in (labels, known)]
    if is_text[0].isdisjoint(is_text[1]):
        raise ValueError(
            f"The labels {format_labels(labels)} and the decisions {format_labels(known)} "
            "mix text and numbers. Convert both to the same type."
        )


def find_label_indices(
    labels: Iterable[Hashable], among: Iterable[Hashable], error_prefix: str
) -> NDArray[np.intp]:
    """Return the index of each label in `among`; raise with `error_prefix` if one is missing."""
    indices = {_convert_scalar(label): index for index, label in enumerate(among)}
    labels = [_convert_scalar(label) for label in labels]
    normalized = normalize_labels(labels, indices)
    missing = [label for label, key in zip(labels, normalized, strict=True) if key not in indices]
    if missing:
        available = format_labels(list(indices)) or "none"
        hint = _ENCODING_HINT if labels == list(range(len(labels))) and 0 in missing else ""
        raise ValueError(f"{error_prefix}: {format_labels(missing)}. It has {available}.{hint}")
    return np.array([indices[label] for label in normalized], dtype=np.intp)


def format_labels(labels: Sequence[Hashable] | Labels, max_count: int = 8) -> str:
    """Format the first `max_count` labels for an error message."""
    quoted = ", ".join(repr(_convert_scalar(label)) for label in labels[:max_count])
    return quoted + (f" and {len(labels) - max_count} more" if len(labels) > max_count else "")


def _convert_scalar(label: Hashable) -> Hashable:
    return label.item() if isinstance(label, np.generic) else label


def normalize_text(text: str) -> str:
    """Collapse whitespace and apply Unicode NFC normalisation."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _are_distinct_texts(first: Hashable, second: Hashable) -> bool:
    return (
        isinstance(first, str)
        and isinstance(second, str)
        and normalize_text(first) != normalize_text(second)
    )


def _get_match_key(label: Hashable) -> Hashable:
    """Return a key shared by equivalent labels. A CSV file stores pd.cut's intervals as text."""
    return str(label) if isinstance(label, pd.Interval) else _parse_label(label)


def _parse_label(label: Hashable) -> Hashable:
    """Parse a text label as a number or a boolean if possible; otherwise normalise it."""
    if not isinstance(label, str):
        return label
    text = normalize_text(label)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    number = pd.to_numeric(text, errors="coerce")
    return _convert_scalar(number) if np.isfinite(number) else text
