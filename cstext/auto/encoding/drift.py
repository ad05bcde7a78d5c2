"""Checks that a column in `predict` holds what it held in `fit`."""

from cstext.auto.encoding.cells import Column
from cstext.auto.encoding.inference import MAX_DENSE_LEVELS
from cstext.auto.encoding.shapes import has_digit, mask_digits
from cstext.costs.labels import format_labels

MIN_CHECKED_ROW_COUNT = 10  # In a smaller batch, all categories may be new by chance.
_MIN_SERIAL_LEVEL_COUNT = 10
_SIGNIFICANCE_LEVEL = 1e-6
_TYPE_NAMES = {
    "number": "numbers",
    "date": "dates",
    "duration": "durations",
    "time": "times of day",
    "text": "text",
}


def check_value_type(column: Column, value_type: str, fitted_type: str) -> None:
    """Raise if `column`, which holds `value_type`, held another type in `fit`."""
    if value_type not in ("missing", fitted_type):
        raise ValueError(
            f"Column {column.name!r} of X holds {_TYPE_NAMES[value_type]}, such as "
            f"{str(column.series.dropna().iloc[0])!r}, but held {_TYPE_NAMES[fitted_type]} in "
            "fit. Convert it to the dtype that it had in fit."
        )


def check_time_zone(column: Column, had_time_zone: bool) -> None:
    """Raise if a date in `column` has a time zone and those in `fit` had none, or the reverse."""
    examples = column.time_zone_examples
    if (example := examples.get(not had_time_zone)) is None:
        return
    if len(examples) == 2:
        problem = (
            f"mixes dates with and without a time zone ({format_labels([*examples.values()])})"
        )
    elif had_time_zone:
        problem = f"has no time zone ({example!r}), but had one in fit"
    else:
        problem = f"has a time zone ({example!r}), but had none in fit"
    raise ValueError(
        f"Column {column.name!r} of X {problem}, so its hours are ambiguous. Give all dates a "
        "time zone or none, for example with pd.to_datetime and dt.tz_localize."
    )


def check_unseen_column(column: Column, levels: list[str], unseen_rate: float) -> None:
    """Raise for a `column` with none of the `levels`, unless chance or identifiers explain it.

    `unseen_rate` is the probability that a row distributed as in `fit` has none of them.
    """
    is_present = column.distinct.texts != ""
    texts = column.distinct.texts[is_present].tolist()
    row_count = column.distinct.counts[is_present].sum()
    levels = [level for level in levels if level]
    is_significant = (
        row_count >= MIN_CHECKED_ROW_COUNT and unseen_rate**row_count <= _SIGNIFICANCE_LEVEL
    )
    if not levels or not is_significant or _are_new_identifiers(texts, levels, unseen_rate):
        return
    raise ValueError(
        f"Column {column.name!r} of X has only values that were unseen in fit: "
        f"{format_labels(texts, 5)}. Its categories in fit were {format_labels(levels, 5)}. If the "
        "values are other spellings of those, use the spellings of fit. If they are new "
        "categories, such as a later month, the model has no information on them: set "
        f"X[{column.name!r}] = None before predict to treat them as missing, or fit again without "
        "the column or with it converted to numbers or dates."
    )


def _are_new_identifiers(texts: list[str], levels: list[str], unseen_rate: float) -> bool:
    """Return whether `texts` are further values of the form of `levels`, and not respellings."""
    stripped_levels = set(map(_strip_formatting, levels))
    if 2 * sum(_strip_formatting(text) in stripped_levels for text in texts) > len(texts):
        return False
    if len(levels) > MAX_DENSE_LEVELS or unseen_rate > 0.5:
        return not set(map(_get_character_classes, levels)).isdisjoint(
            map(_get_character_classes, texts)
        )
    patterns = set(map(mask_digits, levels))
    return len(levels) >= _MIN_SERIAL_LEVEL_COUNT and patterns.issuperset(map(mask_digits, texts))


def _strip_formatting(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _get_character_classes(text: str) -> tuple[bool, bool]:
    return any(map(str.isalpha, text)), has_digit(text)
