"""Detection of numbers and dates in text that does not parse, by structure alone.

No unit, currency, month or locale is listed. The evidence is the position of the digits, the
Unicode categories of the characters around them, and what the column's values have in common.
Each function takes distinct, normalized values.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

# Matches of _AFFIXED_NUMBER by their prefix and their suffix, whose digits are masked.
type _AffixGroups = dict[tuple[str, str], list[re.Match[str]]]

_MAX_UNIT_COUNT = 8  # A column has few units; streets and the letters of codes are many.
_MAX_UNIT_WORD_COUNT = 3
_MAX_DATE_WORD_COUNT = 5
_MAX_DATE_VOCABULARY_SIZE = 40  # Months, weekdays and connecting words.

_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]+")
# Digits with optional grouping, then an optional fraction, whichever separators they use.
_AFFIXED_NUMBER = re.compile(
    r"(?P<prefix>\D*)"
    r"(?P<integer>\d{1,3}(?:,\d\d)*(?P<separator>[.,'’٬ ])\d{3}(?:(?P=separator)\d{3})*(?!\d)|\d+)"
    r"(?P<fraction>(?!(?P=separator))[.,٫]\d+)?(?P<suffix>.*)"
)
# Three letters, as currency codes have; a shorter word and a space; or a word and punctuation.
_ABBREVIATION = re.compile(r"[^\W\d_]{3} ?|\w?[a-z] |.*[.:=(] ?")
_RATIO = re.compile(r"(?:\d+ )?\d{1,3}(?:[.,]\d+)? ?/ ?\d{1,3}(?: ?[^\W\d_]+)?")
_RANGE = re.compile(r"\D?(\d+)[\d.,]*\D{0,3}? ?(?:[-–~]| \w\w ) ?\D?(\d+)[\d.,]*\D*")
_DAY, _MONTH = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])"
_YEAR = r"(?:1[3-9]|2[0-5])\d\d"  # Hijri to Buddhist calendars.
_NUMERIC_DATE = re.compile(
    r"(?<![\d./-])(?:{})(?!\d|[./-]\d)".format(
        "|".join(
            separator.join(fields)
            for separator, last_field in [
                (r"/ ?", rf"(?:{_YEAR}|\d\d)"),
                (r"- ?", rf"(?:{_YEAR}|\d\d)"),
                # With a two-digit year, only padding distinguishes 01.02.24 from version 1.2.24.
                (r"\. ?", rf"(?:{_YEAR}|(?<=\d\d\.\d\d\.)\d\d)"),
                (" ", _YEAR),
            ]
            for pair in [(_DAY, _MONTH), (_MONTH, _DAY)]
            for fields in [(_YEAR, *pair), (*pair, last_field)]
        )
    )
)
_NAMED_MONTH_DATE = re.compile(
    r"[0-3]?\d([ ./-]?)[^\W\d_]{3,}\.?\1\d\d|[^\W\d_]{3,}\.? \d\d?, \d\d"
)
_CLOCK_TIME = re.compile(r"(?<![\d:])\d{1,3}:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?![\d:])")
_IP_ADDRESS = re.compile(r"[12]?\d?\d(?:\.[12]?\d?\d){3}")
_SEASON = re.compile(r"\d\d(\d\d)[/-](\d\d)")


def has_digit(text: str) -> bool:
    """Return whether `text` has a decimal digit of any script."""
    return _DIGITS.search(text) is not None


def mask_digits(text: str) -> str:
    """Replace each run of digits by 0."""
    return _DIGITS.sub("0", text)


def is_range(text: str) -> bool:
    """Return whether `text` is two increasing numbers, such as 18-25."""
    match = _RANGE.fullmatch(text)
    return match is not None and float(match[1]) < float(match[2])


def is_season(text: str) -> bool:
    """Return whether `text` is two consecutive years, such as 2011-12."""
    match = _SEASON.fullmatch(text)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def are_zero_padded_codes(texts: Sequence[str]) -> bool:
    """Return whether the integers in `texts` have one width and a leading zero, as 02134 does."""
    integers = [text for text in texts if text.isdecimal()]
    is_padded = [int(text[0]) == 0 for text in integers]
    if not any(is_padded) or get_fixed_width(integers) < 3 or 2 * len(integers) <= len(texts):
        return False
    return not (all(is_padded) and _are_skewed(integers))  # A fixed-width export of amounts.


def get_fixed_width(texts: Iterable[str]) -> int:
    """Return the number of characters before a point if all `texts` have the same, or else 0."""
    widths = {len(text.partition(".")[0]) for text in texts}
    return min(widths) if len(widths) == 1 else 0


def find_quantities(texts: Sequence[str]) -> set[str]:
    """Return the `texts` that hold one number, alone or with a unit.

    Examples
    --------
    >>> sorted(find_quantities(["5 kg", "12 kg", "SEK 1,200.50", "<50", "W12", "12 High Street"]))
    ['12 kg', '5 kg', '<50', 'SEK 1,200.50']
    """
    quantities = {text for text in texts if _RATIO.fullmatch(text)}
    groups: _AffixGroups = defaultdict(list)
    # A pattern is a range only if all its values increase, which "5 ft 2 in" does not.
    patterns = {mask_digits(text) for text in texts if not is_range(text)}
    for text in texts:
        if mask_digits(text) in patterns and (match := _match_number(text)):
            if _is_unambiguous_quantity(match):
                quantities.add(text)
            else:
                groups[match["prefix"], mask_digits(match["suffix"])].append(match)
    code_suffixes = _find_code_suffixes(groups)
    for rank, ((prefix, suffix), group) in enumerate(
        sorted(groups.items(), key=lambda item: -len(item[1]))
    ):
        is_common = rank < _MAX_UNIT_COUNT or len(group) >= max(5, len(texts) / 50)
        if (
            is_common
            and suffix not in code_suffixes
            and _is_unit(prefix, suffix, group, len(texts))
        ):
            quantities.update(match.string for match in group)
    return quantities


def _match_number(text: str) -> re.Match[str] | None:
    """Split `text` around its first number, unless it is prose or a segmented code."""
    match = _AFFIXED_NUMBER.fullmatch(text)
    if not match or _IP_ADDRESS.fullmatch(text) or len(_find_words(text)) > _MAX_UNIT_WORD_COUNT:
        return None
    prefix, suffix = match["prefix"], mask_digits(match["suffix"])
    # A-12, #12, 12-b, or 123xx, whose last digits are masked.
    is_joined = re.search(r"\w[-_/#]$|#", prefix) or re.match(r"[-_]\w|(?i:xx)", suffix)
    # A further number must follow a unit, as in 1h 30m or 54 m2, and not a separator.
    is_segmented = "0" in suffix and (_WORD.search(prefix) or re.match(r"[^\w'’′°±×]*0", suffix))
    return None if is_joined or is_segmented else match


def _is_unambiguous_quantity(match: re.Match[str]) -> bool:
    """Return whether `match` is a quantity whatever the column's other values are."""
    affixes = match["prefix"] + match["suffix"]
    if not _WORD.search(affixes) or "Sc" in map(unicodedata.category, affixes):  # A currency sign.
        return True
    # After a fused letter, a point may belong to a code, as in E11.9.
    return bool(match["separator"] or match["fraction"]) and not match["prefix"][-1:].isalpha()


def _find_code_suffixes(groups: _AffixGroups) -> set[str]:
    """Return the suffixes of one or two capitals if they enumerate, as in 12A or 7325 CD."""
    keys = [key for key in groups if re.fullmatch(r" ?[A-Z]{1,2}", key[1])]
    suffixes = {suffix for _, suffix in keys}
    width = get_fixed_width(match["integer"] for key in keys for match in groups[key])
    # Multipliers, such as K, M, B and T, are few, and follow numbers of any width.
    is_enumeration = len(suffixes) > (1 if width >= 4 else 4) or suffixes >= {"A", "B"}
    return suffixes if is_enumeration else set()


def _is_unit(prefix: str, suffix: str, group: list[re.Match[str]], text_count: int) -> bool:
    """Return whether the `prefix` and `suffix` that `group` has in common are a unit."""
    integers = [re.sub(r"\D", "", match["integer"]) for match in group]
    width, is_majority = get_fixed_width(integers), 2 * len(group) > max(text_count, 2)
    if prefix[-1:].isalpha() and _WORD.search(suffix) and prefix.lower() != prefix.upper():
        # The digits are inside a word: PT90M is a duration, unlike SW1A and img12.png.
        return is_majority and (prefix + suffix).isupper() and not width
    if "0" in suffix:  # 1h 30m and 54 m2, unlike 1AB23 and 12 N 5th St.
        return len(integers) > 1 and not any(map(str.isupper, _find_words(suffix)))
    if sum(bool(_WORD.search(part)) for part in f"{prefix} {suffix}".split()) > 1:
        # A phrase is a street if it is one of several, or its numbers are uniform from about 1.
        values = list(map(float, integers))
        is_serial = 20 * min(values) < max(values) and not _are_skewed(integers)
        return is_majority and (suffix.islower() or not is_serial)
    if not _WORD.search(prefix):
        return len(integers) > 1 or (suffix.startswith(" ") and suffix.islower())
    if not width and any(match["separator"] or match["fraction"] for match in group):
        return True  # R12.50 and R1,200, whereas codes such as E11.9 have a fixed width.
    # A word before an integer is a label, as in W12 and Store 7, unless there is other evidence.
    if re.fullmatch(r"[A-Za-z]", prefix) or any(re.match(r"0\d", text) for text in integers):
        return False
    is_identifier = not suffix and width >= (4 if prefix.isalpha() else 5)
    is_abbreviation = _ABBREVIATION.fullmatch(prefix) and len(integers) > 1 and not is_identifier
    return bool(is_abbreviation) or (is_majority and _are_skewed(integers))


def _are_skewed(integers: Sequence[str]) -> bool:
    """Return whether `integers` have a long right tail. Serial numbers are dense or uniform."""
    values = np.unique([float(text) for text in integers])
    if len(values) < 20 or values[9] - values[0] < 12:
        return False
    return bool(np.median(values) - values[0] < np.ptp(values) / 4)


def count_date_fields(texts: Sequence[str]) -> dict[str, int]:
    """Count the fields of a date in each text, in any order and language. A time counts as two.

    Examples
    --------
    >>> counts = count_date_fields(["31/01/24", "5 mars 2024", "09:30", "12-34-56", "2011-12"])
    >>> list(counts.values())
    [3, 3, 2, 0, 0]
    """
    words = {text: _find_words(text) for text in texts if has_digit(text)}
    vocabulary = Counter(word.casefold() for text in words for word in words[text])
    common_words = {word for word, _ in vocabulary.most_common(_MAX_DATE_VOCABULARY_SIZE)}
    # With no year, as in "Jan 5", only the number of distinct words shows that they are months.
    has_month_vocabulary = 10 <= len(vocabulary) <= 12 and min(map(len, vocabulary)) >= 3
    return {
        text: _count_fields(text, words[text], has_month_vocabulary)
        for text in words
        if len(words[text]) <= _MAX_DATE_WORD_COUNT
        and common_words.issuperset(map(str.casefold, words[text]))
    }


def _count_fields(text: str, words: list[str], has_month_vocabulary: bool) -> int:
    text = re.sub(r"(?![0-9])\d", lambda match: str(int(match[0])), text)  # To ASCII digits.
    if _NUMERIC_DATE.search(text):
        return 3
    date_text, *after_time = _CLOCK_TIME.split(text)
    date_text = date_text.strip(" ,")
    if _NAMED_MONTH_DATE.fullmatch(date_text) and len(set(words)) <= 3:
        return 3 if has_month_vocabulary or re.search("[ ./-]", date_text) else 0
    fields = _DIGITS.findall(date_text)
    year_count = sum(bool(re.fullmatch(_YEAR, field)) for field in fields)
    day_count = sum(bool(re.fullmatch(_DAY, field)) for field in fields)
    if year_count + day_count != len(fields) or year_count > 1 or day_count > 2 or is_season(text):
        return 2 if after_time else 0
    has_month_name = any(len(word) >= 3 and not word.isupper() for word in words)
    if year_count and day_count == 1 and not has_month_name:
        # INV-2024-17 and 17/2024 are serial numbers.
        is_serial = (
            (text[0].isalpha() and len(fields[0]) == 4) if words else min(map(int, fields)) > 12
        )
        return 0 if is_serial else 2
    if year_count and day_count:
        return 1 + day_count + has_month_name
    is_month_and_field = len(words) == 1 and (
        has_month_vocabulary or (year_count and has_month_name)
    )
    return 2 if after_time or is_month_and_field else 0


def _find_words(text: str) -> list[str]:
    if not text.isascii():  # In Indic scripts, vowel signs would split a word.
        text = "".join(char for char in text if not unicodedata.category(char).startswith("M"))
    return _WORD.findall(text)
