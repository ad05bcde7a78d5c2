"""Validation of the features: the schema that `fit` records and `predict` checks."""

from collections.abc import Hashable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from cstext._numeric import sum_duplicate_entries
from cstext.costs.labels import format_labels
from cstext.costs.rows import check_row_order

#: Features as the user passes them: an array, a list, a sparse matrix or any library's frame.
type Features = Any
#: The name of each column, and "naive", "aware" or "duration" if it holds times.
type Schema = list[tuple[Hashable, str | None]]


class SparseInputMixin:
    """Mixin that tells scikit-learn that the estimator accepts sparse features."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags


def validate_features(estimator: BaseEstimator, X: Features, *, reset: bool, **checks: Any) -> Any:
    """Run scikit-learn's ``validate_data`` with `checks`, and check what it does not.

    A frame must have the columns of `fit`, whatever the type of their names, with time zones in
    the same columns. A column that cannot be converted to numbers is named. A sparse matrix is
    returned without duplicate entries.

    Examples
    --------
    >>> model, X = BaseEstimator(), pd.DataFrame({30: [1.0], 60: [2.0]})
    >>> validate_features(model, X, reset=True)
    array([[1., 2.]])
    >>> validate_features(model, X[[60, 30]], reset=False)
    Traceback (most recent call last):
    ValueError: Column 0 of X is named 60, but was named 30 in fit...
    """
    if _is_valid_array(X, **checks):
        # scikit-learn's checks take longer than a small prediction.
        has_names = hasattr(estimator, "feature_names_in_")
        if not reset and not has_names and X.shape[1] == estimator.n_features_in_:
            return X
        checks = {"skip_check_array": True}
    schema = _read_schema(X)
    requires_numbers = schema is not None and not checks.get("skip_check_array")
    if requires_numbers:
        _check_numeric_columns(estimator, X)
    validated = validate_data(estimator, X, reset=reset, **checks)
    if reset:
        estimator.schema_ = schema
    elif schema is not None and (fitted := estimator.schema_) is not None:
        _check_same_schema(schema, fitted)
    return sum_duplicate_entries(validated)


def validate_passthrough_features(
    estimator: BaseEstimator, X: Features, *, reset: bool
) -> Features:
    """Check only the names and number of the features, for an inner estimator to read the rest."""
    if not hasattr(X, "shape"):
        array = np.asarray(X)
        # NumPy would convert the numbers among text to text.
        X = np.asarray(X, dtype=object) if array.dtype.kind == "U" else array
    if len(X.shape) == 1 and getattr(estimator, "n_features_in_", None) is not None:
        raise ValueError("Expected a 2D array, got 1D. Reshape your data to one row an example.")
    return validate_features(
        estimator, X, reset=reset, skip_check_array=True, ensure_all_finite=False
    )


def count_rows(X: Features) -> int:
    """Count the rows of an array, a frame or a sparse matrix."""
    return int(X.shape[0])


def validate_regression_data(
    estimator: BaseEstimator, X: Features, y: Any, **checks: Any
) -> tuple[Any, Any]:
    """Return the training features as floats, dense or CSR, and the numeric targets."""
    check_row_order(X=X, y=y)
    checks |= {"accept_sparse": "csr", "dtype": np.float64, "y_numeric": True}
    X, y = validate_features(estimator, X, y=y, reset=True, **checks)
    return sum_duplicate_entries(X), y


def _is_valid_array(X: Features, *, ensure_all_finite: bool = True, **checks: Any) -> bool:
    """Return whether `X` is a float64 matrix that ``check_array`` would return unchanged."""
    if "y" in checks or type(X) is not np.ndarray:
        return False
    if X.dtype != np.float64 or X.ndim != 2 or X.size == 0:
        return False
    # A finite sum of squares implies finite entries, and BLAS computes it fastest.
    return not ensure_all_finite or (X.flags.c_contiguous and bool(np.isfinite(np.vdot(X, X))))


def _read_schema(X: Features) -> Schema | None:
    if isinstance(X, pd.DataFrame):  # narwhals would refuse repeated names.
        return [(name, _get_pandas_time_kind(dtype)) for name, dtype in X.dtypes.items()]
    if isinstance(X, np.ndarray) or not is_into_dataframe(X):
        return None
    return [(name, _get_time_kind(dtype)) for name, dtype in nw.from_native(X).schema.items()]


def _get_pandas_time_kind(dtype: Any) -> str | None:
    if dtype.kind == "M":
        time_zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
        return "naive" if time_zone is None else "aware"
    return "duration" if dtype.kind == "m" else None


def _get_time_kind(dtype: Any) -> str | None:
    if dtype == nw.Datetime or dtype == nw.Date:
        return "naive" if getattr(dtype, "time_zone", None) is None else "aware"
    return "duration" if dtype == nw.Duration else None


def _check_same_schema(schema: Schema, fitted: Schema) -> None:
    for index, ((name, kind), (fitted_name, fitted_kind)) in enumerate(
        zip(schema, fitted, strict=False)  # scikit-learn has compared the lengths.
    ):
        if name != fitted_name and not (pd.isna(name) and pd.isna(fitted_name)):
            raise ValueError(
                f"Column {index} of X is named {name!r}, but was named {fitted_name!r} in fit. "
                "Pass the columns with the same names and in the same order: "
                f"{format_labels([each for each, _ in fitted])}."
            )
        if {kind, fitted_kind} == {"naive", "aware"}:
            raise ValueError(
                f"Column {name!r} of X has {'a' if kind == 'aware' else 'no'} time zone, but had "
                f"{'none' if kind == 'aware' else 'one'} in fit, so its hours are ambiguous. Use "
                "dt.tz_localize (polars: dt.replace_time_zone) to make both sides agree."
            )


def _check_numeric_columns(estimator: BaseEstimator, X: Features) -> None:
    """Name the first column of text or times. A time would be converted in an arbitrary unit."""
    if isinstance(X, pd.DataFrame):
        indices = [index for index, dtype in enumerate(X.dtypes) if dtype.kind not in "biufc"]
        columns = ((X.columns[index], X.iloc[:, index].to_numpy()) for index in indices)
    else:
        frame = nw.from_native(X)
        names = [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]
        columns = ((name, frame[name].to_numpy()) for name in names)
    for name, column in columns:
        values = column[pd.notna(column)]
        if len(values) and not _is_convertible_to_float(values):
            example = next(each for each in values if not _is_convertible_to_float([each]))
            raise ValueError(
                f"{type(estimator).__name__} requires numeric features, but column {name!r} of X "
                f"holds values such as {str(example)!r}. Encode it in a pipeline, for example with "
                "sklearn.compose.ColumnTransformer, or use AutoCostClassifier."
            )


def _is_convertible_to_float(values: Any) -> bool:
    array = np.asarray(values)
    try:
        array.astype(np.float64)
    except TypeError, ValueError:
        return False
    return array.dtype.kind not in "mM"
