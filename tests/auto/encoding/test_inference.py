"""Which text columns are numbers, dates, categories or text, and which raise an error."""

import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cstext.auto.encoding.table import TableEncoder

ROW_COUNT = 300
RNG = np.random.default_rng(0)
AMOUNTS = RNG.lognormal(7, 0.7, ROW_COUNT).round(2).tolist()
DATES = pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(10**8, size=ROW_COUNT), unit="s")
STREETS = ["High Street", "Oak Ave", "Mill Lane", "rue de la Paix", "Broadway"]
RUSSIAN_MONTHS = "янв февр мар апр мая июн июл авг сент окт нояб дек".split()  # noqa: SIM905


def format_values(template):
    """Fill in an amount `a`, its integer part `n`, a date `d`, the row `i` and random fields."""
    rng = np.random.default_rng(1)
    templates = template.split("|")
    return [
        templates[index % len(templates)].format(
            a=amount,
            n=int(amount),
            d=date,
            i=index,
            k=amount / 1000,
            small=rng.integers(1, 60),
            digit=rng.integers(1, 10),
            serial=rng.integers(1, 100_000),
            fixed=rng.integers(10_000, 100_000),
            three=100 + index * 367 % 900,
            year=1950 + index * 7 % 74,
            age=18 + index * 7 % 72,
            A="ABCDEFGHJKLMNPRSTW"[rng.integers(18)],
            B="ABCDEF"[rng.integers(6)],
            street=STREETS[rng.integers(len(STREETS))],
            month=RUSSIAN_MONTHS[date.month - 1],
            uuid=uuid.UUID(bytes=rng.bytes(16)),
            hex=rng.bytes(3).hex(),
        )
        for index, (amount, date) in enumerate(zip(AMOUNTS, DATES, strict=True))
    ]


def fit_table_encoder(values, dtype=None):
    encoder = TableEncoder()
    encoder.fit_transform(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}))
    return encoder


def format_and_translate(template, old, new):
    return [text.translate(str.maketrans(old, new)) for text in format_values(template)]


# fmt: off
NUMBER_TEMPLATES = [
    "{a} kg", "{n} kg", "{n}kg", "{a}kg", "{small} years", "{small} Years", "{small} years old",
    "{n} sq ft", "{n} sq. ft.", "{n} m2", "{n} m²", "{k:.1f} l/100km", "{n} km/h", "{small}°C",
    "-{small} °C", "{small}%", "{a} %", "{k:.1f}k", "{small}K", "{small}K|{digit}M", "{k:.1f}M",
    "{n} kg|{n} lb|{n} g", "{n}MB|{small}GB|{digit}TB|{n}KB", "{a}|{a} kg", "{n}|{n}|{n}kg",
    "{a:,.2f} SEK", "{n} SEK", "SEK {a:,.2f}", "SEK {n}", "SEK{a:.2f}", "USD{n}", "kr {n}",
    "Rs. {n}", "Rs.{n}", "R$ {n}", "US${n}", "${a:,.2f}", "{a} €", "₦{n}", "{n} zł", "{n}:-",
    "{n},-", "{n} Euro", "EUR {n}|USD {n}|GBP {n}", "{n} SEK per month", "${n}/mo", "({a})",
    "{a}-", "{a} CR|{a} DR", "−{a}", "{a:,}", "{n:,}", "'{a}", "~{n}", "approx {n}",
    "approx. {a}", "ca. {n} kg", "about {small} kg", "{n}円", "{n}公斤", "約{n}円", "{n} руб.",
    "{n} किलो", "{n} ريال", "{digit}h {small}m", "{digit} ft {small} in", "{digit}'{small}\"",
    "{small}/100", "1{digit}0/{small}", "{k:.1f}/5", "{a} ± {digit}", "{small}.{digit}x",
    "{k:.1f} out of 5", "{k:.2f}e3 Pa", "{small}½",
    "{a}|" * 20 + "<50", "{n}|" * 20 + ">1000", "{small}|" * 9 + "65+", "{a}|≤{small}",
    "{a}|" * 40 + "pending|ask|void|later", "{n}|{n}|{n}|a|b|c|d|{n}|{n}", "{n}|" * 99 + "12O5",
    "{small}|" * 4 + "{digit}0-99", "{a}|" * 9 + "see note {digit}", "{a}|" * 5 + "REF{serial}",
    "{a} kg|unknown|unknown|unknown", "Ksh {n}", "{n} US Dollars", "Weight: {small} kg",
    "{three}|" * 99 + "Below 300", "{year}|" * 25 + "Before 1950", "{three} Sq Ft",
    "{three}|" * 149 + "7O5|" + "{three}|" * 149 + "6S0", "{age} Square Meters", "USD {three}",
    "{small} Years and {digit} Months", "EUR{three}", "approx. {three}", "Age {age}", "{age:03}Y",
    "{three}K|{small}M|{digit}B|{digit}T", "PT{small}M|PT{three}M", "/Date(16{fixed}000000)/",
    "{three}kg", "Rs {three}", "RM{n}", "Amount {n}", "R{a}", "約{a:,} 円 です",
    "{year}|" * 9 + "BEFORE 1950|AFTER 2023",
]
DATE_TEMPLATES = [
    "{d:%d/%m/%Y}", "{d:%m/%d/%y}", "{d.month}/{d.day}/{d:%y}", "{d:%d.%m.%y}", "{d:%d-%m-%Y}",
    "{d.day}. {d.month}. {d.year}", "{d:%d %b %Y}", "{d:%d-%b-%y}", "{d:%d%b%Y}", "{d:%B %d, %Y}",
    "{d:%a, %d %b %Y %H:%M:%S} GMT", "{d:%c}", "{d:%A %d %B %Y}", "{d.day}th of {d:%B %Y}",
    "{d:%b %Y}", "{d:%b-%y}", "{d:%m/%Y}", "{d:%b %d}", "{d:%d %b}", "{d:%d/%m/%Y %I:%M %p}",
    "{d.day} {month} {d.year} г.", "{d.day} de {month} de {d.year}", "{d:%G-W%V}",
    "{d.year}年{d.month}月{d.day}日", "{d.year}년 {d.month}월 {d.day}일", "{d:%Y-%m-%d %H:%M} CET",
    "due {d:%Y-%m-%d}", "{d:%Y-%m-%d} (estimated)", "{d:%Y-%m-%d}|{d:%d/%m/%Y}",
    "{d:%Y-%m-%d}|" * 20 + "open|never|soon|today", "{d:%Y-%m-%d}|" * 99 + "{d:%d/%m/%Y}",
    "{d:%H:%M}", "{d:%H:%M:%S}", "{d:%I:%M %p}", "{d:%I:%M%p}", "{d:%Hh%M}", "{d:%H時%M分}",
    "{digit} days {d:%H:%M:%S}", "01/{d:%m}/2024",
]
CODE_TEMPLATES = [
    "W{small}", "{A}{small}", "{A}-{n}", "A-{n}", "{A}{B}{digit}{A} {digit}{A}{B}", "{serial:05}",
    "{A}{digit}{B} {digit}{A}{digit}", "{fixed}-{n:04}", "{fixed}|{fixed}|{fixed}-{n:04}",
    "{n:04} {A}{B}", "1{digit}{digit} {small:02}", "SKU-{i:05}", "SKU{serial:06}", "SKU {fixed}",
    "{A}{small:02}.{digit}", "E{small:02}.{digit}", "{A}{small:02}|{A}{small:02}.{digit}{B}",
    "4{small:02}|2{small:02}.{digit}|" * 9 + "V{small:02}", "{fixed}|{serial}|PC {fixed}|A/5 {n}",
    "{fixed}|{fixed}|{fixed}{A}", "{small}{B}", "user_{serial}", "user{serial}", "id{i}",
    "#{serial}",
    "Store {small}", "store {small}", "Customer {serial}", "Room {digit}0{digit}", "ZONE {small}",
    "INV-{d.year}-{i:04}", "INV-{d.year}-{small}", "{i}/{d.year}", "v{digit}.{small}",
    "{digit}.{digit}.{small}", "10.0.{small}.{i}", "192.168.1{small:02}.{i}", "{uuid}", "{hex}",
    "555-{fixed}", "(555) 1{small:02}-{n:04}", "+46 70 1{small:02} {small:02} {small:02}",
    "{small:02}-{digit}{digit}-{digit}0|4{digit}-5{digit}-{small:02}", "19{small:02}-xx",
    "u{serial}@example.com", "https://example.com/{serial}", "img{i}.png", "{A}{B} {n}",
    "{small}-{small}0", "${small}-${small}0", "{A}{B}{small:02} {B}{A}{A}", "{digit}{A}{B}{fixed}",
    "{n} {street}", "{small} Main Street", "{i} MAIN ST", "Hauptstraße {small}",
    "W{n}", "ID {serial}", "{n} N {digit}th St",
    "Flat {digit}, {small} {street}", "{n} {street}, Springfield, IL {fixed}",
    "{small} high street|{small} oak avenue|{small} mill lane",
    "I paid {a} for this and it broke", "The parcel sent on {d:%d/%m/%Y} has not arrived yet",
    "{small} items were missing from the box", "refund order number {serial} please",
    "{three}xx", "LH{n}|BA{n}|UA{n}", "BA {n}|LH {n}|UA {n}", "{year} {B}K", "INV{year}",
    "{fixed}|" * 8 + "{fixed}A|{fixed}C", "{small}A|{small}B", "{fixed}|" * 19 + "C{fixed}",
]
# fmt: on


@pytest.mark.parametrize(
    "values",
    [
        *[
            pytest.param(format_values(template), id=template[-30:])
            for template in NUMBER_TEMPLATES
        ],
        *[
            format_and_translate("{a:,}", ",.", separators)
            for separators in (".,", " ,", "\u202f,", "'.", "٬٫")
        ],
        *[
            format_and_translate("{n}", "0123456789", digits)
            for digits in ("٠١٢٣٤٥٦٧٨٩", "０１２３４５６７８９")
        ],
        [f"{index + 1},45,000" for index in range(30)],
        ["5 kg", "7 kg", "12 kg", "30 kg"],
        [f"{index} kg" for index in range(15)] * 20,
        [f"{index} kg" for index in range(5, 41)] * 100,
        [f"{index}kg" for index in range(5, 41)] * 100,
        [f"USD {index}" for index in range(1, 300)] * 3,
        format_values("|".join(f"{{n}} X{letter}D" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXY")),
    ],
)
def test_unparsable_numbers_raise(values):
    with pytest.raises(ValueError, match=r"Column 'x' of X should hold numbers.*dtype") as error:
        fit_table_encoder(values)
    assert any(repr(" ".join(text.split())) in str(error.value) for text in values)
    assert fit_table_encoder(values, "category").kinds == {"x": "category"}


@pytest.mark.parametrize("template", DATE_TEMPLATES, ids=lambda template: template[-30:])
def test_unparsable_dates_raise(template):
    values = format_values(template)
    with pytest.raises(ValueError, match=r"Column 'x' of X should hold (dates|numbers)") as error:
        fit_table_encoder(values)
    assert any(repr(" ".join(text.split())) in str(error.value) for text in values)


@pytest.mark.parametrize("template", CODE_TEMPLATES, ids=lambda template: template[-30:])
@pytest.mark.parametrize("row_count", [40, ROW_COUNT])
def test_codes_addresses_and_prose_are_categories_or_text(template, row_count):
    assert fit_table_encoder(format_values(template)[:row_count]).kinds["x"] in ("category", "text")


@pytest.mark.parametrize(
    "levels",
    [
        ["36 months", "60 months"],
        ["<18", "18-25", "26-40", "41-65", "65+"],
        ["< 1 year", "1 year", *[f"{count} years" for count in range(2, 10)], "10+ years"],
        ["0", "1", "2", "3+"],
        ["2", "4", "more"],
        ["1st", "2nd", "3rd"],
        ["09:00", "13:00", "17:00"],
        ["02134", "10001", "94110"],
        [f"{age}-{age + 4}" for age in range(0, 100, 5)],
        [f"{age} to {age + 4} years" for age in range(0, 100, 5)],
        [f"{year}-{year % 100 + 1:02}" for year in range(2005, 2012)],
        [f"{year}/{(year + 1) % 100:02}" for year in range(1990, 2024)],
    ],
    ids=lambda levels: levels[-1],
)
def test_bands_and_seasons_are_categories(levels):
    assert fit_table_encoder(levels * 10).kinds == {"x": "category"}


@pytest.mark.parametrize(
    ("levels", "repeat_count"),
    [
        *[([f"{word} {index}" for index in range(1, 30)], 5) for word in ("SKU", "BIN", "rep")],
        ([f"DRG {index}" for index in range(1, 300)], 30),
        ([f"{name} {index}.0" for name in ("chrome", "iOS", "edge") for index in range(50, 70)], 5),
        ([f"{year}{letter}" for year in range(1, 13) for letter in "CDE"], 5),
        ([f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)], 5),
        ([f"{width}x{height}" for width in range(960, 1920, 160) for height in (720, 768, 900)], 5),
        ([f"{index}th" for index in range(4, 21)], 5),
        ([f"{year}Q{quarter}" for year in range(2018, 2024) for quarter in range(1, 5)], 5),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else None,
)
def test_repeated_labelled_or_fused_numbers_are_accepted(levels, repeat_count):
    assert fit_table_encoder(levels * repeat_count).kinds["x"] in ("category", "text")


@pytest.mark.parametrize(("template", "kind"), [("{a}", "number"), ("{d:%Y-%m-%d}", "date")])
@pytest.mark.parametrize("tokens", [["?"], ["today"], ["pending", "ask", "?", "-", "n/a", "无"]])
def test_few_unparsed_tokens_are_missing_values(template, kind, tokens):
    values = format_values(template)
    encoder = TableEncoder()
    actual = encoder.fit_transform(pd.DataFrame({"x": tokens + values}))
    expected = TableEncoder().fit_transform(pd.DataFrame({"x": [None] * len(tokens) + values}))
    assert encoder.kinds == {"x": kind}
    assert_array_equal(actual.dense, expected.dense)


def test_zero_padded_amounts_are_numbers():
    assert fit_table_encoder(format_values("{n:08}")).kinds == {"x": "number"}


def test_one_censored_value_among_many_numbers_raises():
    values = [str(index / 4) for index in range(20_000)]
    values[12_345] = "<50"
    with pytest.raises(ValueError, match="should hold numbers, but has values such as '<50'"):
        fit_table_encoder(values)


def test_arbitrary_text_is_encoded_or_raises_a_column_error():
    rng, alphabet = np.random.default_rng(0), list("0123456789" * 2 + " .,:/-+$%#kA²½٣年́\n")
    for _ in range(300):
        lengths = rng.integers(0, 9, rng.integers(1, 20))
        values = ["".join(rng.choice(alphabet, length)) for length in lengths]
        try:
            dense = TableEncoder().fit_transform(pd.DataFrame({"x": values})).dense
        except ValueError as error:
            assert str(error).startswith("Column 'x' of X")  # noqa: PT017
        else:
            assert np.isfinite(dense).all()
