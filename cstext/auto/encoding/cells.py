"""Parsing of the cells of a raw column as numbers, dates or text."""

import re
from datetime import time
from functools import cached_property
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cstext._numeric import Indices, Vector
from cstext.costs.labels import normalize_text

type Texts = NDArray[np.object_]

_BOOLEANS = {"True": "1", "TRUE": "1", "true": "1", "False": "0", "FALSE": "0", "false": "0"}
_UTC_OFFSET = re.compile(r"[T ]\d[\d:.,]* ?[Z+-]")
# Punctuation alone, a spreadsheet's error value, or the name of a null.
MISSING_VALUE_MARKER = re.compile(
    r"\W+|#\D.*|n[./]?a\.?|nan|nat|nil|none|null|missing|unknown|0000-00-00.*", re.IGNORECASE
)


class DistinctValues(NamedTuple):
    """A factorized column: row i is ``texts[codes[i]]``, and "" is a missing value."""

    codes: Indices
    texts: Texts
    counts: Indices
    is_string: NDArray[np.bool_]


class Column:
    """A raw column. Each distinct value is formatted and parsed once, on demand."""

    def __init__(self, series: pd.Series) -> None:
        self.series, self.name = series, series.name

    @cached_property
    def value_type(self) -> str:
        """One of "missing" (in all rows), "number", "date", "duration", "time" and "text"."""
        if self.series.isna().all():
            return "missing"
        if self.series.dtype == object:
            inferred = pd.api.types.infer_dtype(self.series.dropna())
            return {"time": "time", "timedelta": "duration"}.get(inferred, "text")
        kind = self.series.dtype.kind
        return "number" if kind in "biuf" else {"M": "date", "m": "duration"}.get(kind, "text")

    @cached_property
    def distinct(self) -> DistinctValues:
        """The distinct values as normalized text."""
        return factorize_values(self.series)

    @cached_property
    def numbers(self) -> Vector:
        """The distinct values as numbers, or NaN."""
        return parse_numbers(self.distinct.texts).to_numpy(float, na_value=np.nan)

    @cached_property
    def dates(self) -> pd.Series:
        """The distinct values as dates in UTC, or NaT."""
        return parse_dates(self.distinct.texts)

    def get_distinct_values(self, normalize: bool) -> DistinctValues:
        """Return `distinct`, or its unnormalized form for an encoder from an earlier release."""
        return self.distinct if normalize else factorize_values(self.series, normalize=False)

    def get_unparsed_texts(self, parsed: Vector | pd.Series) -> list[str]:
        """Return the distinct values that are present, but null in `numbers` or `dates`."""
        return [text for text in self.distinct.texts[np.asarray(pd.isna(parsed))] if text]

    def read_numbers(self) -> Vector:
        """Return a number or NaN for each row. Durations and times of day are in seconds."""
        if self.value_type in ("text", "missing"):
            return self.numbers[self.distinct.codes]
        values = self.series
        if self.value_type == "duration":
            values = pd.to_timedelta(values).dt.total_seconds()
        elif self.value_type == "time":
            values = values.map(_convert_to_seconds, na_action="ignore")
        return values.to_numpy(float, na_value=np.nan)

    def read_dates(self) -> pd.Series:
        """Return a date in UTC or NaT for each row."""
        if self.value_type == "date":
            return pd.to_datetime(self.series, utc=True, cache=False)
        return self.dates.take(self.distinct.codes)

    @cached_property
    def time_zone_examples(self) -> dict[bool, str]:
        """A date with a time zone (key True) and one without (key False), if there is one."""
        if self.value_type == "date":
            return {self.series.dt.tz is not None: str(self.series.dropna().iloc[0])}
        texts = self.distinct.texts[self.dates.notna().to_numpy()]
        return {_UTC_OFFSET.search(text) is not None: text for text in texts[::-1]}


def factorize_values(series: pd.Series, *, normalize: bool = True) -> DistinctValues:
    """Format values as text, in order of appearance, so that 1 equals 1.0 and None equals NaN."""
    if series.dtype == object and pd.api.types.infer_dtype(series) != "string":
        codes, values = np.arange(len(series)), series.to_numpy()  # Some may be unhashable.
    else:
        codes, uniques = pd.factorize(series, use_na_sentinel=False)
        values = uniques.astype(object).to_numpy()
    format_string = normalize_text if normalize else str.strip
    formatted = [
        "" if is_missing else format_string(value if type(value) is str else _format_value(value))
        for value, is_missing in zip(values, pd.isna(values).tolist(), strict=True)
    ]
    merged_codes, texts = pd.factorize(np.array(formatted, object))
    is_string = np.zeros(len(texts), bool)
    is_string[merged_codes[[isinstance(value, str) for value in values]]] = True
    codes = merged_codes[codes]
    return DistinctValues(codes, texts, np.bincount(codes), is_string & (texts != ""))


def parse_numbers(texts: Texts) -> pd.Series:
    """Parse numbers and booleans; anything else becomes NaN."""
    literals = pd.Series([_BOOLEANS.get(text, text) for text in texts], dtype=object)
    return pd.to_numeric(literals, errors="coerce")


def parse_dates(texts: Texts) -> pd.Series:
    """Parse ISO 8601 dates, in UTC; anything else becomes NaT."""
    # pandas would parse "now" and "today" as the current time.
    literals = pd.Series([text if text[:1].isdigit() else None for text in texts], dtype=object)
    return pd.to_datetime(literals, errors="coerce", format="ISO8601", utc=True, cache=False)


def _format_value(value: object) -> str:
    if isinstance(value, Integral):  # A float would merge long identifiers.
        return str(int(value))
    if isinstance(value, Real | np.bool_):
        return repr(float(value)).removesuffix(".0")
    return str(value)


def _convert_to_seconds(value: time) -> float:
    return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
