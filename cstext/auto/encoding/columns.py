"""Encoders from one raw column to numbers. Each is fitted by its constructor.

They store only built-in types and NumPy arrays, so that a pickle is independent of the versions
of scikit-learn and pandas.
"""

import re

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from cstext._numeric import Array, Indices, Matrix, Vector
from cstext.auto.encoding import cells, drift, inference
from cstext.auto.encoding.cells import Column

MAX_WORDS = 20_000
_LINEAR_RANGE = 3  # Multiples of `spread` around the median that are not compressed.
_TOKEN = re.compile(r"\w+|[^\w\s]")


class RobustStandardizer:
    """Standardised values with compressed tails, and an indicator if some were missing."""

    def __init__(self, values: Vector) -> None:
        observed = values[~np.isnan(values)]
        self.has_missing_indicator = 0 < len(observed) < len(values)
        self.is_nonconstant = len(observed) > 0 and observed.min() < observed.max()
        if self.is_nonconstant:
            low, self.median, high = np.quantile(observed, [0.05, 0.5, 0.95])
            is_binary = ((observed == observed.min()) | (observed == observed.max())).all()
            # For a normal variable, 90% of the values span 3.3 standard deviations.
            self.spread = np.ptp(observed) if is_binary or low == high else (high - low) / 3.3
            compressed = self._compress_tails(observed)
            # Standardising a rare indicator would give it a larger norm than any other column.
            self.mean, self.scale = compressed.mean(), 0.5 if is_binary else compressed.std()

    def transform(self, values: Vector) -> Array:
        """Encode `values` as up to two features."""
        features: list[Array] = [np.empty((len(values), 0))]
        if self.is_nonconstant:
            features.append(
                (self._compress_tails(self.fill_missing(values)) - self.mean) / self.scale
            )
        if self.has_missing_indicator:
            features.append(2.0 * np.isnan(values))
        return np.column_stack(features)

    def fill_missing(self, values: Vector) -> Vector:
        """Replace NaN by the training median. Requires `is_nonconstant`."""
        return np.where(np.isnan(values), self.median, values)

    def _compress_tails(self, values: Vector) -> Vector:
        z = (values - self.median) / self.spread
        clipped = z.clip(-_LINEAR_RANGE, _LINEAR_RANGE)
        return clipped + np.arcsinh(z - clipped)


class BaseCategoryEncoder:
    """Base of the encoders that look values up among the `levels` of training."""

    levels: list[str]
    normalizes_text: bool
    has_string_levels: bool
    unseen_rate: float | None  # None disables the check for a column of unseen values.

    def _find_level_indices(self, column: Column) -> Indices:
        """Match each row by its text or, unless both sides are strings, its value; else -1.

        A single cell decides whether pandas reads "01" and "True" as text, or as 1 and True.
        """
        codes, texts, _, is_string = column.get_distinct_values(self.normalizes_text)
        levels = np.array(self.levels, object)
        indices = pd.Index(levels, dtype=object).get_indexer(pd.Index(texts, dtype=object))
        is_present = texts != ""
        for parse in (cells.parse_numbers, cells.parse_dates):
            unseen = np.flatnonzero(
                (indices < 0) & is_present & ~(is_string & self.has_string_levels)
            )
            if len(unseen):
                values = parse(levels).dropna().drop_duplicates(keep=False)
                matches = pd.Index(values).get_indexer(parse(texts[unseen]))
                indices[unseen] = np.append(values.index, -1)[matches]
        if self.unseen_rate is not None and (indices[is_present] < 0).all():
            drift.check_unseen_column(column, self.levels, self.unseen_rate)
        return indices[codes]


class NumericColumnEncoder(BaseCategoryEncoder):
    """A column of numbers, booleans, durations, times of day or ordered categories."""

    def __init__(self, column: Column) -> None:
        self.kind, self.levels, self.has_string_levels = "number", [], False
        self.normalizes_text, self.unseen_rate = True, 0.0
        # None accepts durations and numbers alike.
        self.value_type: str | None = "number" if column.value_type == "text" else column.value_type
        self.missing_tokens: list[str] | None = []
        if isinstance(column.series.dtype, pd.CategoricalDtype):
            self.kind, self.has_string_levels = (
                "ordered category",
                bool(column.distinct.is_string.any()),
            )
            self.levels = cells.factorize_values(
                pd.Series(column.series.cat.categories)
            ).texts.tolist()
        elif column.value_type == "text":
            self.missing_tokens = column.get_unparsed_texts(column.numbers)
        self.standardizer = RobustStandardizer(self.read_values(column))

    def read_values(self, column: Column) -> Vector:
        """Return the number or rank of each row, or NaN."""
        if self.kind == "ordered category":
            ranks = self._find_level_indices(column)
            return np.where(ranks < 0, np.nan, ranks)
        value_type = column.value_type
        if value_type == "text":
            _check_parsed(column, column.numbers, "numbers", self.missing_tokens)
            value_type = "missing" if np.isnan(column.numbers).all() else "number"
        drift.check_value_type(
            column,
            value_type,
            self.value_type or ("duration" if value_type == "duration" else "number"),
        )
        values = column.read_numbers()
        if np.isinf(values).any():
            raise ValueError(
                f"Column {column.name!r} of X is infinite in row {np.isinf(values).argmax()}. "
                "Use NaN for a missing value."
            )
        return values


class DateEncoder:
    """A column of dates: the timestamp, its month, its weekday and its hour, in UTC."""

    kind = "date"

    def __init__(self, column: Column) -> None:
        self.has_time_zone: bool | None = True in column.time_zone_examples  # None: not checked.
        self.missing_tokens: list[str] | None = (
            column.get_unparsed_texts(column.dates) if column.value_type == "text" else []
        )
        self.standardizers = [RobustStandardizer(field) for field in self._extract_fields(column)]

    def transform(self, column: Column) -> Array:
        """Encode `column` as up to eight features."""
        pairs = zip(self.standardizers, self._extract_fields(column), strict=True)
        return np.hstack([standardizer.transform(field) for standardizer, field in pairs])

    def _extract_fields(self, column: Column) -> list[Vector]:
        if column.value_type == "text":
            _check_parsed(column, column.dates, "dates", self.missing_tokens)
        else:
            drift.check_value_type(column, column.value_type, "date")
        if self.has_time_zone is not None:
            drift.check_time_zone(column, self.has_time_zone)
        dates = column.read_dates()
        seconds = (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
        fields = seconds, dates.dt.month, dates.dt.day_of_week, dates.dt.hour
        return [field.to_numpy(float, na_value=np.nan) for field in fields]


class CategoryEncoder(BaseCategoryEncoder):
    """An indicator for each level that occurs twice, missing included. Others encode as zeros."""

    kind = "category"

    def __init__(self, column: Column) -> None:
        codes, texts, counts, is_string = column.distinct
        self.levels = texts[(counts > 1) & (counts < len(codes))].tolist()
        self.has_string_levels, self.normalizes_text = bool(is_string.any()), True
        present_counts = counts[texts != ""]
        # The Good–Turing estimate.
        self.unseen_rate = float((present_counts == 1).sum() / max(present_counts.sum(), 1))

    def transform(self, column: Column) -> Matrix:
        """Encode `column`; the result is sparse if there are many levels."""
        codes = self._find_level_indices(column)
        rows = np.flatnonzero(codes >= 0)
        shape = len(codes), len(self.levels)
        # Two levels then lie 2 apart, like the values of a binary number.
        indicators = sparse.csr_array((np.full(len(rows), np.sqrt(2)), (rows, codes[rows])), shape)
        return (
            indicators.toarray() if len(self.levels) <= inference.MAX_DENSE_LEVELS else indicators
        )


class TextEncoder:
    """The tf-idf weights of a column's words, with sublinear term frequencies."""

    kind = "text"

    def __init__(self, column: Column) -> None:
        vectorizer = TfidfVectorizer(token_pattern=_TOKEN.pattern, max_features=MAX_WORDS)
        vectorizer.fit(column.distinct.texts[column.distinct.codes])
        self.vocabulary = {word: int(index) for word, index in vectorizer.vocabulary_.items()}
        self.idf, self.normalizes_text = np.asarray(vectorizer.idf_), True

    def transform(self, column: Column) -> sparse.csr_array:
        """Encode `column` as a sparse matrix."""
        if column.series.count() >= drift.MIN_CHECKED_ROW_COUNT:  # One comment may be a number.
            drift.check_value_type(column, column.value_type, "text")
        codes, texts, *_ = column.get_distinct_values(self.normalizes_text)
        vocabulary, indices, indptr = self.vocabulary, [], [0]
        for text in texts:
            indices += [
                vocabulary[word] for word in _TOKEN.findall(text.lower()) if word in vocabulary
            ]
            indptr.append(len(indices))
        structure = np.array(indices, np.int32), np.array(indptr, np.int32)
        weights = sparse.csr_array((np.ones(len(indices)), *structure), (len(texts), len(self.idf)))
        weights.sum_duplicates()
        weights.data = (np.log(weights.data) + 1) * self.idf[weights.indices]
        # A norm of 4 gives a text the weight of several numbers.
        return 4 * normalize(weights, copy=False)[codes]


type Encoder = NumericColumnEncoder | DateEncoder | CategoryEncoder | TextEncoder


def fit_encoder(column: Column) -> Encoder:
    """Fit the encoder for the dtype of `column` or, for text and objects, for its values."""
    dtype, kind = column.series.dtype, column.value_type
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r} of X.")
    if kind == "missing" or (kind == "text" and not any(column.distinct.texts)):
        return CategoryEncoder(column)  # It has no levels, so later values of any type are ignored.
    if isinstance(dtype, pd.CategoricalDtype):
        return NumericColumnEncoder(column) if dtype.ordered else CategoryEncoder(column)
    encoders: dict[str, type[Encoder]] = {
        "date": DateEncoder,
        "category": CategoryEncoder,
        "text": TextEncoder,
    }
    return encoders.get(
        inference.infer_kind(column) if kind == "text" else kind, NumericColumnEncoder
    )(column)


def _check_parsed(
    column: Column, parsed: Vector | pd.Series, expected: str, missing_tokens: list[str] | None
) -> None:
    """Raise unless each unparsed value is one of `missing_tokens` or a missing-value marker.

    The result for a row is then independent of its batch. If `missing_tokens` is None, up to
    `MAX_MISSING_VALUE_TOKENS` other values are accepted.
    """
    known_tokens = set(missing_tokens or ())
    unparsed = [
        text
        for text in column.get_unparsed_texts(parsed)
        if text not in known_tokens and not cells.MISSING_VALUE_MARKER.fullmatch(text)
    ]
    if len(unparsed) > (inference.MAX_MISSING_VALUE_TOKENS if missing_tokens is None else 0):
        raise inference.make_parse_error(column, expected, unparsed)
