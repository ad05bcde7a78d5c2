"""Frames, rows and labels that would otherwise be misread without an error."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cstext import AutoCostClassifier, FilterTree, MinimumRiskClassifier
from cstext.calibration import CalibratedScores
from cstext.metrics import mean_cost, normalized_cost
from tests.contract.cases import (
    CALIBRATORS,
    CLASSIFIERS,
    ESTIMATORS,
    IGNORE_FEATURES,
    NAMES,
    M,
    X,
    X_new,
    compute_outputs,
    make_estimator,
    make_labelled_matrix,
    parametrize_classes,
    parametrize_classifiers,
    y,
)

NUMERIC = [cls for cls in ESTIMATORS if cls not in (AutoCostClassifier, *IGNORE_FEATURES)]
TIMES = pd.Series(pd.date_range("2024-02-01", periods=len(y), freq="5h"))
FRAME_TYPES = [pd.DataFrame, pl.DataFrame, pa.table]


@parametrize_classes(ESTIMATORS)
@pytest.mark.parametrize("names", [[30, 60], [0, 1], [("a", 1), ("a", 2)], [0.5, np.nan]], ids=str)
def test_reordered_columns_without_string_names_are_rejected(cls, names):
    frame = pd.DataFrame(X, columns=names)
    model = make_estimator(cls).fit(frame, y)
    assert_allclose(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_time_zone_on_one_side_only_is_rejected(convert):
    frames = [
        convert(pd.DataFrame({"sent": t})) for t in (TIMES, TIMES.dt.tz_localize("Asia/Tokyo"))
    ]
    for fitted, other in (frames, frames[::-1]):
        model = IGNORE_FEATURES[0]().fit(fitted, y)
        with pytest.raises(ValueError, match=r"'sent'.*time zone"):
            model.predict(other)


@parametrize_classes(NUMERIC)
@pytest.mark.parametrize("frame_type", FRAME_TYPES)
@pytest.mark.parametrize("values", [NAMES[y].tolist(), TIMES.to_numpy()], ids=["text", "dates"])
def test_non_numeric_column_is_named(cls, frame_type, values):
    with pytest.raises(ValueError, match="column 'branch' of X"):
        make_estimator(cls).fit(frame_type({"u": X[:, 0], "branch": values}), y)


@pytest.mark.parametrize("frame_type", FRAME_TYPES[1:])
@pytest.mark.parametrize(
    "model",
    [*map(make_estimator, ESTIMATORS), FilterTree(LogisticRegression())],
    ids=lambda model: type(model).__name__,
)
def test_polars_and_arrow_frames_give_the_pandas_model(model, frame_type):
    columns = {"u": X[:, 0].copy(), "v": X[:, 1].copy()}
    expected = compute_outputs(model.fit(pd.DataFrame(columns), y), pd.DataFrame(columns))
    frame = frame_type(columns)
    assert_allclose(compute_outputs(model.fit(frame, y), frame), expected, atol=1e-6)


@parametrize_classes(ESTIMATORS)
@pytest.mark.parametrize("sparse_type", [sparse.csr_array, sparse.csc_matrix])
def test_duplicate_sparse_entries_give_the_canonical_model(cls, sparse_type):
    rng = np.random.default_rng(0)
    indices = np.c_[rng.integers(0, 5, (60, 10)) + y[:, None], rng.integers(0, 3000, (60, 10))]
    repeated = sparse.csr_array((np.ones(1200), indices.ravel(), np.arange(61) * 20), (60, 3000))
    repeated, canonical = sparse_type(repeated), sparse_type(repeated.toarray())
    expected = compute_outputs(make_estimator(cls).fit(canonical, y), canonical)
    assert_allclose(
        compute_outputs(make_estimator(cls).fit(repeated, y), repeated), expected, atol=1e-9
    )
    assert repeated.nnz == 1200  # The caller's matrix is unchanged.


@parametrize_classes(ESTIMATORS)
def test_permuted_index_of_y_is_rejected(cls):
    frame, target = pd.DataFrame(X), pd.Series(y)
    with pytest.raises(ValueError, match="index of y differs from that of X"):
        make_estimator(cls).fit(frame.sort_values(1), target)
    model = make_estimator(cls).fit(frame, target.set_axis(target.index + 7))  # Not a permutation.
    with pytest.raises(ValueError, match="index of y differs from that of X"):
        model.score(frame.sort_values(1), target)


@pytest.mark.parametrize("metric", [mean_cost, normalized_cost])
def test_permuted_index_of_decisions_or_weights_is_rejected(metric):
    target = pd.Series(y)
    with pytest.raises(ValueError, match="index of y_pred differs from that of y_true"):
        metric(target, target[::-1])
    with pytest.raises(ValueError, match="index of sample_weight differs from that of y_true"):
        metric(target, y, sample_weight=1 + target[::-1])


@parametrize_classifiers()
def test_ordered_categorical_with_unlabelled_costs_is_rejected(cls):
    order = NAMES[::-1].tolist()
    ordered = pd.Series(NAMES[y], dtype=pd.CategoricalDtype(order, ordered=True))
    for target in (ordered, pl.Series(NAMES[y], dtype=pl.Enum(order))):
        with pytest.raises(ValueError, match="order of the unlabelled costs is ambiguous"):
            make_estimator(cls, cost_matrix=M).fit(X, target)
        with pytest.raises(ValueError, match="order of the unlabelled costs is ambiguous"):
            make_estimator(cls).fit(X, target, costs=M[y])
    expected = make_estimator(cls, cost_matrix=M).fit(X, NAMES[y]).predict(X_new)
    for target, matrix in [
        (ordered, make_labelled_matrix()),
        (ordered.cat.reorder_categories(NAMES), M),
    ]:
        assert_array_equal(
            make_estimator(cls, cost_matrix=matrix).fit(X, target).predict(X_new), expected
        )


@parametrize_classes(CLASSIFIERS + CALIBRATORS)
def test_intervals_are_labels(cls):
    target = pd.cut(pd.Series(10 * y + 5), [0, 10, 20, 30])
    bins = np.asarray(target.cat.categories)
    expected = bins[make_estimator(cls).fit(X, y).predict(X_new)]
    model = make_estimator(cls).fit(X, target)
    assert_array_equal(model.predict(X_new), expected)
    assert model.score(X, target) == make_estimator(cls).fit(X, y).score(X, y)


def test_intervals_match_their_text_in_a_cost_table():
    target = pd.cut(pd.Series(5 * y + 4), [0, 5, 10, 15])  # As text, (10, 15] precedes (5, 10].
    matrix = make_labelled_matrix(labels=target.cat.categories.astype(str))
    model = MinimumRiskClassifier(CalibratedScores(LogisticRegression()), cost_matrix=matrix)
    plain = MinimumRiskClassifier(CalibratedScores(LogisticRegression()), cost_matrix=M)
    assert model.fit(X, target).score(X, target) == pytest.approx(plain.fit(X, y).score(X, y))


@parametrize_classes(ESTIMATORS)
def test_routed_sample_weight_is_not_dropped(cls):
    weights = 1.0 + y
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(scaler, make_estimator(cls))
        with pytest.raises(UnsetMetadataPassedError, match=f"{cls.__name__}.fit"):
            pipeline.fit(X, y, sample_weight=weights)
        if is_classifier(pipeline):
            expected = np.average(pipeline.fit(X, y).predict(X) == y, weights=weights)
            assert pipeline.score(X, y, sample_weight=weights) == pytest.approx(expected)


def test_reencoded_labels_are_named_and_a_bare_matrix_works():
    target, model = NAMES[y], MinimumRiskClassifier(cost_matrix=make_labelled_matrix())
    with pytest.raises(ValueError, match="re-encoded"):
        VotingClassifier([("risk", model)]).fit(X, target)
    with pytest.raises(ValueError, match="re-encoded"):
        cross_val_predict(model, X, target, method="predict_proba")
    ensemble = VotingClassifier([("risk", MinimumRiskClassifier(cost_matrix=M))]).fit(X, target)
    assert_array_equal(ensemble.predict(X_new), model.fit(X, target).predict(X_new))


@pytest.mark.parametrize("labels", [NAMES, np.arange(3)], ids=["text", "numbers"])
def test_long_form_cost_table_is_rejected(labels):
    stacked = (
        make_labelled_matrix(labels=labels).rename_axis(index="truth", columns="decision").stack()
    )
    long = stacked.reset_index(name="cost")
    for table in (long, long[long.cost > 0], long.set_index("truth"), stacked, stacked.to_dict()):
        with pytest.raises(ValueError, match=r"long form.*pivot"):
            MinimumRiskClassifier(cost_matrix=table).fit(X, labels[y])
    pivoted = long.pivot(index="truth", columns="decision", values="cost")
    assert_array_equal(MinimumRiskClassifier(cost_matrix=pivoted).fit(X, labels[y]).cost_matrix_, M)
