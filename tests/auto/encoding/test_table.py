"""The same data gives the same encoding in any frame library, and a changed column raises."""

import pickle
import subprocess
import sys
import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from cstext import AutoCostClassifier
from cstext.auto.encoding.table import TableEncoder

INDICES = range(30)
START = datetime(2022, 3, 1)
NAIVE = [START + timedelta(hours=37 * index) for index in INDICES]
AWARE = [value.replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/Oslo")) for value in NAIVE]
DURATIONS = [value - START for value in NAIVE]
GRADES = ["low", "medium", "high"]
COLUMNS = {
    "naive": ("date", NAIVE, [pl.Datetime(unit) for unit in ("ms", "us", "ns")]),
    "aware": ("date", AWARE, [pl.Datetime("ms", "Asia/Tokyo"), pl.Datetime("ns", "UTC")]),
    "date": ("date", [date(2020, 1, 1 + index) for index in INDICES], [pl.Date]),
    "duration": ("number", DURATIONS, [pl.Duration("ms"), pl.Duration("ns")]),
    "time": ("number", [value.time() for value in NAIVE], [pl.Time]),
    "decimal": ("number", [Decimal(index) / 8 for index in INDICES], [pl.Decimal(9, 3)]),
    "boolean": ("number", [index % 3 == 0 for index in INDICES], [pl.Boolean]),
    "integer": ("number", list(INDICES), [pl.UInt8, pl.Int64, pl.Float32]),
    "string": ("category", GRADES * 10, [pl.String, pl.Categorical]),
    "text": ("text", [f"the {GRADES[i % 3]} word{i} is so" for i in INDICES], [pl.String]),
}


def make_frames(frame):
    """Return a polars `frame` in each library and dtype backend."""
    table = frame.to_arrow()
    return [
        frame,
        table,
        table.combine_chunks().to_batches()[0],
        pa.concat_tables([table[:7], table[7:]]),
        frame.to_pandas(),
        frame.to_pandas().convert_dtypes(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
    ]


def fit_table_encoder(values):
    encoder = TableEncoder()
    return encoder, encoder.fit_transform(pd.DataFrame({"x": values})).dense


def encode_column(encoder, values):
    return encoder.transform(pd.DataFrame({"x": values})).dense


def assert_same_encoding(frames, values, kind):
    reference, expected = fit_table_encoder(values)
    assert expected.shape[1] > 0
    for frame in frames:
        encoder = TableEncoder()
        assert_allclose(encoder.fit_transform(frame).dense, expected, atol=1e-12)
        assert encoder.kinds == {"x": kind}
        assert_allclose(reference.transform(frame).dense, expected, atol=1e-12)
        assert_allclose(encode_column(encoder, values), expected, atol=1e-12)


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("nulls", [[], [None, None]], ids=["complete", "nulls"])
def test_encoding_is_independent_of_library_and_dtype(name, nulls):
    kind, values, dtypes = COLUMNS[name]
    values = nulls + values
    for dtype in dtypes:
        frames = make_frames(pl.DataFrame({"x": values}).cast(dtype))
        assert_same_encoding(frames, pd.Series(values, dtype=object), kind)


def test_enum_and_ordered_dictionary_keep_their_order():
    values = [None, *GRADES[::-1] * 5]
    categorical = pd.Categorical(values, GRADES, ordered=True)
    table = pa.table(pd.DataFrame({"x": categorical}))
    frames = [pl.DataFrame({"x": values}, {"x": pl.Enum(GRADES)}), table]
    frames.append(table.to_pandas(types_mapper=pd.ArrowDtype))
    assert_same_encoding(frames, categorical, "ordered category")


def test_large_integers_with_nulls_remain_distinct_categories():
    values = [2**62 + 1, 2**62 + 2, None] * 4
    categorical = pd.Categorical(pd.array(values, "Int64"))
    encoder, expected = fit_table_encoder(categorical)
    assert expected.shape[1] == 3
    for frame in (pl.DataFrame({"x": values}), pa.table({"x": values})):
        assert_array_equal(encoder.transform(frame).dense, expected)
    dictionary = pa.table({"x": pa.array(values).dictionary_encode()})
    assert_same_encoding([dictionary], categorical, "category")


def test_classifier_fits_on_one_library_and_predicts_on_another():
    frame = pl.DataFrame({name: values for name, (_, values, _) in COLUMNS.items()})
    y = np.arange(30) < 12
    expected = AutoCostClassifier().fit(frame.to_pandas(), y).predict_proba(frame.to_pandas())
    model = AutoCostClassifier().fit(frame, y)
    assert model.feature_kinds_ == {name: kind for name, (kind, *_) in COLUMNS.items()}
    for converted in make_frames(frame.cast({"naive": pl.Datetime("ms")})):
        assert_allclose(model.predict_proba(converted), expected, atol=1e-9)
    with pytest.raises(TypeError, match=r"lazy frame.*Collect"):
        model.predict(frame.lazy())


def run_script(script, stdin=b""):
    subprocess.run([sys.executable, "-c", script], input=stdin, check=True)


def test_polars_input_does_not_require_pyarrow():
    columns = [
        pl.Series(f"{name} {dtype}", [None, *values]).cast(dtype)
        for name, (_, values, dtypes) in COLUMNS.items()
        for dtype in dtypes
    ]
    frame = pl.DataFrame(columns).with_columns(enum=pl.col("string String").cast(pl.Enum(GRADES)))
    run_script(
        "import pickle, sys; sys.modules['pyarrow'] = None\n"
        "from cstext.auto.encoding.table import TableEncoder\n"
        "frame, expected = pickle.load(sys.stdin.buffer)\n"
        "assert abs(TableEncoder().fit_transform(frame).dense - expected).max() < 1e-9",
        pickle.dumps((frame, TableEncoder().fit_transform(frame).dense)),
    )


DATE_FORMATS = {
    "dtype": pd.Series,
    "objects": lambda values: pd.Series([pd.NA, *values], dtype=object),
    "text": lambda values: [str(value) for value in values],
    "compact": lambda values: [f"{value:%Y%m%dT%H%M%S%z}" for value in values],
}


@pytest.mark.parametrize("fit_format", DATE_FORMATS.values(), ids=DATE_FORMATS)
@pytest.mark.parametrize("predict_format", DATE_FORMATS.values(), ids=DATE_FORMATS)
def test_time_zone_on_one_side_raises(fit_format, predict_format):
    for fitted, other in [(NAIVE, AWARE), (AWARE, NAIVE)]:
        encoder, expected = fit_table_encoder(fit_format(fitted))
        assert_allclose(encode_column(encoder, predict_format(fitted))[-30:], expected[-30:])
        with pytest.raises(ValueError, match=r"'x' of X has (a|no) time zone"):
            encode_column(encoder, predict_format(other[:1]))


@pytest.mark.parametrize("convert", [str, lambda value: value], ids=["text", "objects"])
def test_time_zone_in_some_rows_raises(convert):
    with pytest.raises(ValueError, match="'x' of X mixes dates with and without a time zone"):
        fit_table_encoder([convert(value) for value in NAIVE + AWARE])


TYPED_VALUES = {
    "numbers": [2000 + index for index in INDICES],
    "dates": NAIVE,
    "durations": DURATIONS,
    "times": [time(index % 24) for index in INDICES],
}


@pytest.mark.parametrize("fitted", [*TYPED_VALUES, "text"])
def test_changed_value_type_raises(fitted):
    encoder, _ = fit_table_encoder(TYPED_VALUES.get(fitted, COLUMNS["text"][1]))
    for name, values in TYPED_VALUES.items():
        if name != fitted:
            with pytest.raises(ValueError, match=f"'x' of X holds {name}.*held {fitted}"):
                encode_column(encoder, values)
        all_missing = pd.Series([None, *values])[:1]
        assert_array_equal(encode_column(encoder, all_missing), encode_column(encoder, [None]))


def test_durations_replaced_by_numbers_in_text_raise():
    with pytest.raises(ValueError, match=r"holds numbers.*held durations"):
        encode_column(fit_table_encoder(DURATIONS)[0], ["5", "?"])


TOWNS = ["Malmö C", "Umeå Ö", "Lund C"] * 10


@pytest.mark.parametrize(
    "values",
    [
        TOWNS,
        pd.Categorical(TOWNS, ordered=True),
        [f"{town} är nära {town} nr{index}" for index, town in enumerate(TOWNS)],
    ],
    ids=["category", "ordered", "text"],
)
def test_unicode_form_and_spaces_do_not_change_the_encoding(values):
    original = pd.Series(values)
    respelled = original.map(lambda text: unicodedata.normalize("NFD", text.replace(" ", "\xa0 ")))
    encoder, expected = fit_table_encoder(original)
    assert_array_equal(encode_column(encoder, respelled), expected)
    assert_array_equal(fit_table_encoder(respelled)[1], expected)


NAMES = [f"{first}{second}town" for first in "abcdefghij" for second in "aeiouy"]


@pytest.mark.parametrize(
    ("fitted", "values"),
    [
        (TOWNS, [town.upper() for town in TOWNS]),
        (TOWNS, [0, 1, 2, None] * 4),
        (TOWNS, ["Kiruna"] * 10),
        ([*TOWNS, None, None, "Ystad"], ["MMX", "UME", None] * 5),
        (["yes", "no"] * 9, [True, False] * 9),
        (pd.Categorical(GRADES * 4, GRADES, ordered=True), ["L", "M", "H"] * 4),
        (NAMES * 3, [name.title() for name in NAMES]),
        (NAMES * 3, list(INDICES)),
    ],
)
def test_column_of_unseen_values_raises(fitted, values):
    encoder, _ = fit_table_encoder(fitted)
    with pytest.raises(ValueError, match=r"'x' of X has only values that were unseen in fit: '"):
        encode_column(encoder, values)


def test_statement_in_the_unseen_values_error_resolves_it():
    encoder, _ = fit_table_encoder(["Jan", "Feb", "Mar", "Apr"] * 20)
    X = pd.DataFrame({"x": ["May"] * 20})
    expected = encoder.transform(X[:1]).dense.repeat(20, axis=0)
    with pytest.raises(ValueError, match=r"set X\['x'\] = None before predict"):
        encoder.transform(X)
    X["x"] = None
    assert_array_equal(encoder.transform(X).dense, expected)


@pytest.mark.parametrize(
    ("fitted", "values"),
    [
        (TOWNS, ["Kiruna"] * 9),
        (TOWNS, ["Kiruna"] * 30 + TOWNS[:1]),
        (TOWNS, [None] * 30),
        (["constant"] * 30, TOWNS),
        (NAMES + NAMES[:2], [f"new{name}" for name in NAMES] * 9),
        (NAMES * 3, [f"new{name}" for name in NAMES]),
        ([f"P{index}" for index in range(12)] * 9, ["P12", "P13"] * 9),
    ],
    ids=["small batch", "one seen", "missing", "constant", "unique", "many levels", "serial"],
)
def test_expected_unseen_values_encode_as_zeros(fitted, values):
    assert not encode_column(fit_table_encoder(fitted)[0], values)[:9].any()


def test_text_weights_equal_tfidf_vectorizer():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice([*NAMES, "É!", "?"], 9)) for _ in range(80)]
    encoder, _ = fit_table_encoder(texts[:40])
    reference = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", sublinear_tf=True).fit(texts[:40])
    actual = encoder.transform(pd.DataFrame({"x": texts})).full
    assert_allclose(actual.toarray(), 4 * reference.transform(texts).toarray())


def test_pickled_encoder_references_no_other_library():
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 210)))
    table = numbers.assign(**{name: values for name, (_, values, _) in COLUMNS.items()})
    table["ordered"] = pd.Categorical(GRADES * 10, ordered=True)
    for X in (table, sparse.random_array((80, 600), density=0.05, format="csr", rng=0)):
        encoder = TableEncoder()
        encoder.fit_transform(X)
        assert not [name for name in (b"sklearn", b"pandas") if name in pickle.dumps(encoder)]


def test_raw_view_has_unscaled_numbers_with_the_training_median():
    encoder = TableEncoder()
    table = pd.DataFrame({"town": TOWNS[:4], "amount": [1, 3, 1e9, None], "constant": 1})
    assert_array_equal(encoder.fit_transform(table).raw, [[1], [3], [1e9], [3]])
    assert_array_equal(encoder.transform(table[3:]).raw, [[3]])
    amounts = np.arange(1.0, 601)[:, None]
    X = sparse.hstack([sparse.eye_array(600), sparse.csr_array(amounts)], format="csr")
    assert_array_equal(encoder.fit_transform(X).raw, amounts)


def test_unused_sparse_columns_do_not_change_the_encoding():
    X = sparse.random_array((120, 600), density=0.1, format="csr", rng=0)
    wide = sparse.csr_array((X.data, X.indices.astype(np.int64) << 30, X.indptr), (120, 2**40))
    encoder = TableEncoder()
    expected = TableEncoder().fit_transform(X).dense
    assert_array_equal(encoder.fit_transform(wide).dense, expected)
    unseen = sparse.csr_array(([5.0, 5.0], ([0, 1], [1, 2**40 - 1])), wide.shape)
    assert_array_equal(encoder.transform(wide + unseen).dense, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA limits mmap only on Linux.")
def test_hashed_features_fit_under_a_memory_cap():
    run_script("""
import os
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
import pickle, resource
import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from cstext import AutoCostClassifier

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
rng, y = np.random.default_rng(0), np.arange(400) % 20
texts = [f"class{k} " + " ".join(f"w{n}" for n in rng.integers(900, size=5)) for k in y]
X = HashingVectorizer().transform(texts)
model = AutoCostClassifier().fit(X[:300], y[:300])
assert (model.predict(X[300:]) == y[300:]).mean() > 0.9
assert len(pickle.dumps(model)) < 20e6
""")
