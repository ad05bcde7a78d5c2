"""Inference of what a column of text or objects holds: numbers, dates, categories or free text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice
from typing import Literal

import numpy as np

from cstext.auto.encoding import shapes
from cstext.auto.encoding.cells import MISSING_VALUE_MARKER, Column
from cstext.costs.labels import format_labels

MAX_MISSING_VALUE_TOKENS = 3  # Distinct words, such as "pending", that count as missing values.
MAX_DENSE_LEVELS = 50
# Repeated numbers are categories up to a count that is higher for the forms that codes have.
_MAX_BAND_COUNT = 12  # 36 months
_MAX_FUSED_COUNT = 32  # 7C, 8th, 2018Q1, 20:00-21:00
_MIN_ROWS_PER_LABEL = 30  # SKU 25 and iOS 9.0, if there are more than MAX_DENSE_LEVELS.
_FUSED_NUMBER = re.compile(r"\d+[^\W\d_].*|\d\d?:\d\d\D+\d\d?:\d\d\D*")
_LABELLED_NUMBER = re.compile(r"[^\W\d_]+ ?[\d.]+")
_NON_CODE = re.compile(r"[A-Z]{4}|^\d+[A-Z]\d+$")  # BELOW 300, or a typing error such as 7O5.
_SAMPLE_SIZE = 1000  # Distinct values whose structure is examined.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?")
_CONVERSION_HINTS = {
    "numbers": "Convert it to numbers in one unit, with NaN for missing values: use "
    "pd.read_csv(path, thousands=..., decimal=..., na_values=...), or remove the units and use "
    "pd.to_numeric.",
    "dates": "Convert it with pd.to_datetime(column, format=...), with NaT for missing values.",
}


def infer_kind(column: Column) -> Literal["number", "date", "category", "text"]:
    """Return the kind of `column`, or raise if most values are numbers or dates that do not parse.

    Examples
    --------
    >>> import pandas as pd
    >>> infer_kind(Column(pd.Series(["W12", "N7", "E3"])))
    'category'
    >>> infer_kind(Column(pd.Series(["5 kg", "12 kg", "3.5 kg"], name="weight")))
    Traceback (most recent call last):
    ValueError: Column 'weight' of X should hold numbers, but has values such as '5 kg', ...
    """
    is_present = column.distinct.texts != ""
    texts, counts = column.distinct.texts[is_present], column.distinct.counts[is_present]
    indices = np.random.default_rng(0).choice(
        len(texts), min(len(texts), _SAMPLE_SIZE), replace=False
    )
    sample = texts[np.sort(indices)].tolist()
    if shapes.are_zero_padded_codes(sample) or all(map(shapes.is_season, sample)):
        return "category"
    non_numbers = column.get_unparsed_texts(column.numbers)
    number_counts = counts[~np.isnan(column.numbers[is_present])].tolist()
    if not non_numbers or (
        _are_missing_value_tokens(non_numbers) and not _are_repeated(number_counts)
    ):
        return "number"
    non_dates = column.get_unparsed_texts(column.dates)
    # A date that does not exist, such as 2023-02-30, is missing too.
    tokens = ["invalid" if _ISO_DATE.fullmatch(text) else text for text in non_dates[:100]]
    if not non_dates or (
        len(texts) - len(non_dates) > MAX_MISSING_VALUE_TOKENS
        and not number_counts
        and _are_missing_value_tokens(tokens)
    ):
        return "date"
    _check_unambiguous(column, sample, non_numbers, non_dates)
    if len(texts) <= min(MAX_DENSE_LEVELS, counts.sum() / 2):
        return "category"
    space_counts = [text.count(" ") for text in texts]
    return "text" if np.average(space_counts, weights=counts) >= 1 else "category"


def make_parse_error(column: Column, expected: str, texts: Sequence[str]) -> ValueError:
    """Return the error for `texts`, which should be the `expected` "numbers" or "dates"."""
    examples = list(filterfalse(MISSING_VALUE_MARKER.fullmatch, texts)) or texts
    return ValueError(
        f"Column {column.name!r} of X should hold {expected}, but has values such as "
        f"{format_labels(examples, 5)}, which cannot be parsed without guessing. "
        f"{_CONVERSION_HINTS[expected]} If the values are codes, give the column the category "
        "dtype in fit."
    )


def _check_unambiguous(
    column: Column, sample: list[str], non_numbers: list[str], non_dates: list[str]
) -> None:
    """Raise if most of `sample` hold a date or a number, unless they are few levels or codes."""
    row_counts = dict(zip(column.distinct.texts, column.distinct.counts.tolist(), strict=True))
    sample = list(filterfalse(MISSING_VALUE_MARKER.fullmatch, sample))

    def are_majority(texts: set[str]) -> bool:
        row_margin = sum(row_counts[text] * (1 if text in texts else -1) for text in sample)
        return 2 * len(texts) > len(sample) or row_margin > 0

    field_counts = shapes.count_date_fields(sample)
    dates = {text for text, count in field_counts.items() if count >= 2}
    if are_majority(dates):
        # Complete dates are never levels, because later rows have other dates.
        is_ambiguous = any(map(shapes.has_digit, non_dates)) or len(dates) > 3
        is_complete = is_ambiguous and are_majority(
            {text for text in dates if field_counts[text] > 2}
        )
        if is_complete or not _are_levels(dates, row_counts, allow_labels=False):
            raise make_parse_error(column, "dates", non_dates)
        return
    numbers = set(sample).difference(non_numbers) | shapes.find_quantities(sample)
    if are_majority(numbers) and not (
        _are_levels(numbers, row_counts) or _are_codes(sample, numbers)
    ):
        raise make_parse_error(column, "numbers", non_numbers)


def _are_codes(sample: list[str], numbers: set[str]) -> bool:
    """Return whether `numbers` belong to a system of codes, as tickets and ICD-9 codes do."""
    code_count = sum(
        shapes.has_digit(text) and text == text.upper() and not _NON_CODE.search(text)
        for text in sample
        if text not in numbers and not shapes.is_range(text)
    )
    if code_count < 2 or not all(text.replace(".", "", 1).isalnum() for text in numbers):
        return False
    if shapes.get_fixed_width(numbers) >= 3:
        return 100 * code_count > len(sample)
    return 10 * code_count > len(sample) and 2 * sum(map(str.isdecimal, numbers)) > len(numbers)


def _are_missing_value_tokens(texts: Sequence[str]) -> bool:
    """Return whether `texts` are markers of missing values, and a few words without a number."""
    words = list(
        islice(filterfalse(MISSING_VALUE_MARKER.fullmatch, texts), MAX_MISSING_VALUE_TOKENS + 1)
    )
    return len(words) <= MAX_MISSING_VALUE_TOKENS and not any(map(str.isnumeric, "".join(words)))


def _are_levels(texts: set[str], row_counts: dict[str, int], allow_labels: bool = True) -> bool:
    """Return whether `texts` hold so few distinct numbers that categories lose little."""
    if allow_labels and 2 * len(list(filter(_LABELLED_NUMBER.fullmatch, texts))) > len(texts):
        max_count = max(
            MAX_DENSE_LEVELS, sum(row_counts[text] for text in texts) // _MIN_ROWS_PER_LABEL
        )
    elif 2 * len(list(filter(_FUSED_NUMBER.fullmatch, texts))) > len(texts):
        max_count = _MAX_FUSED_COUNT
    else:
        return _are_repeated([row_counts[text] for text in texts])
    number_counts: Counter[tuple[str, ...]] = Counter()  # 7A and 7B hold the same number.
    for text in texts:
        number_counts[tuple(re.findall(r"\d+", text))] += row_counts[text]
    return _are_repeated(list(number_counts.values()), max_count)


def _are_repeated(counts: list[int], max_count: int = _MAX_BAND_COUNT) -> bool:
    """Return whether there are at most `max_count` values, of which few occur only once."""
    return len(counts) <= max_count and counts.count(1) <= max(2, sum(counts) / 10)
