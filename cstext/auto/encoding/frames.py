"""Conversion of a frame from any library to pandas, with the same dtypes for the same data."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe

#: A frame of any library, an array-like or a sparse matrix. They have no common type.
type Table = Any


def convert_to_pandas(X: Table) -> Table:
    """Return a frame as a DataFrame without Arrow dtypes, and any other `X` unchanged.

    Unlike ``to_pandas``, this needs no pyarrow for polars, and keeps integers with nulls exact.

    Examples
    --------
    >>> convert_to_pandas([[1, 2]])
    [[1, 2]]
    """
    if isinstance(X, pd.DataFrame):
        return _replace_arrow_columns(X)
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError(f"X is a lazy frame ({type(X).__name__}). Collect it first.")
    if is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
    elif hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):  # A RecordBatch, for one.
        frame = nw.from_arrow(X, backend="pyarrow")
    else:
        return X
    return pd.DataFrame({column.name: _convert_series(column) for column in frame.iter_columns()})


def _replace_arrow_columns(X: pd.DataFrame) -> pd.DataFrame:
    indices = [index for index, dtype in enumerate(X.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    if indices:
        X = X.copy(deep=False)
    for index in indices:
        series = nw.from_native(X.iloc[:, index].array.__arrow_array__(), series_only=True)
        X.isetitem(index, _convert_series(series).set_axis(X.index))
    return X


def _convert_series(series: nw.Series[Any]) -> pd.Series:
    dtype = series.dtype
    if dtype == nw.Enum or dtype == nw.Categorical:
        return _convert_categorical(series)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return pd.Series(in_utc.to_numpy()).dt.tz_localize("UTC")
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        values, is_null = series.fill_null(0).to_numpy(), series.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(values, is_null) if is_null.any() else values)
    if dtype.is_float() or dtype in (nw.Boolean, nw.Date, nw.Datetime, nw.Duration, nw.String):
        return pd.Series(series.to_numpy())
    return pd.Series(series.to_list(), dtype=object)


def _convert_categorical(series: nw.Series[Any]) -> pd.Series:
    values = np.array(series.to_list(), dtype=object)
    if isinstance(series.dtype, nw.Enum):
        categories = list(series.dtype.categories)
    elif series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
        categories = series.to_native().combine_chunks().dictionary.to_pylist()
    else:
        return pd.Series(pd.Categorical(values))
    return pd.Series(pd.Categorical(values, categories, ordered=True))
