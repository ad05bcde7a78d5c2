"""Migration of the encoder attributes that 0.1.0 and 0.2.0 stored, with stub estimators."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from cstext.auto.encoding.columns import (
    CategoryEncoder,
    DateEncoder,
    NumericColumnEncoder,
    RobustStandardizer,
    TextEncoder,
)
from cstext.auto.encoding.table import TableEncoder
from cstext.persistence.migration import migrate


def restore_object(cls, **state):
    instance = cls.__new__(cls)
    vars(instance).update(state)
    migrate([instance], version=0)
    return instance


def restore_standardizer(values):
    state = vars(RobustStandardizer(values))
    state |= {
        "flags_missing": state.pop("has_missing_indicator"),
        "varies": state.pop("is_nonconstant"),
    }
    return restore_object(RobustStandardizer, **state)


def restore_table_encoder(*encoders, **state):
    state = {"scaler": None, "summary": None, "components": None, "kinds": {}} | state
    encoder = restore_object(TableEncoder, encoders=list(encoders), **state)
    migrate([*encoders, encoder], version=0)  # A second call must change nothing.
    assert b"pandas" not in pickle.dumps(encoder)
    assert b"SimpleNamespace" not in pickle.dumps(encoder)
    return encoder


def encode_column(encoder, values):
    return encoder.transform(pd.DataFrame({"x": values})).dense


def test_levels_that_normalize_alike_remain_distinct():
    encoder = restore_table_encoder(
        restore_object(CategoryEncoder, levels=pd.Index(["a b", "a  b", "01"]))
    )
    assert_allclose(encode_column(encoder, ["a b", "a  b", 1]), np.sqrt(2) * np.eye(3))
    assert not encode_column(encoder, ["1"] * 20).any()


@pytest.mark.parametrize("state", [{}, {"strays": {"<1"}}], ids=["0.1.0", "0.2.0"])
def test_censored_value_from_training_is_missing(state):
    values = np.array([1, 2, 4, np.nan])
    state = state | {"kind": "number", "levels": None, "numbers": restore_standardizer(values)}
    encoder = restore_table_encoder(restore_object(NumericColumnEncoder, **state))
    expected = RobustStandardizer(values).transform(np.array([2, np.nan]))
    assert_array_equal(encode_column(encoder, ["2", "<1"]), expected)
    assert_array_equal(encode_column(encoder, pd.to_timedelta([2, None], unit="s")), expected)
    with pytest.raises(ValueError, match="should hold numbers"):
        encode_column(encoder, ["a", "b", "c", "d"])


def test_dates_are_accepted_with_and_without_a_time_zone():
    encoder = restore_table_encoder(
        restore_object(DateEncoder, parts=[restore_standardizer(np.arange(24.0))] * 4)
    )
    assert_array_equal(*encode_column(encoder, ["2024-01-01 10:00", "2024-01-01 11:00+01:00"]))


def test_text_uses_the_fitted_vocabulary_and_idf():
    idf = SimpleNamespace(idf_=np.array([3.0, 4.0]))
    words = SimpleNamespace(vocabulary_={"b": np.int64(1), "a": np.int64(0)}, _tfidf=idf)
    encoder = restore_table_encoder(restore_object(TextEncoder, words=words))
    assert_allclose(encode_column(encoder, ["B a c"]), [[2.4, 3.2]])


def test_sparse_input_keeps_its_width_scales_and_projections():
    rng = np.random.default_rng(0)
    X = sparse.random_array((5, 600), density=0.1, format="csr", rng=rng)
    scales, svd, pca, mean = (rng.random(shape) for shape in (600, (64, 600), (3, 64), 64))
    views = restore_table_encoder(
        scaler=SimpleNamespace(scale_=scales),
        summary=SimpleNamespace(components_=svd),
        components=SimpleNamespace(components_=pca, mean_=mean),
    ).transform(X)
    scaled = X.toarray() / scales
    assert_allclose(views.full.toarray(), scaled)
    assert_allclose(views.compact, (scaled @ svd.T - mean) @ pca.T)
