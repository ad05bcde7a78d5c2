"""Labels and features in the forms that people have them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tests.contract.cases import (
    IGNORE_FEATURES,
    NAMES,
    NEED_A_MATRIX,
    USE_A_KERNEL,
    M,
    X,
    X_new,
    fit_predict,
    make_estimator,
    make_labelled_matrix,
    make_read_only,
    make_sample,
    parametrize_classifiers,
    y,
    y_new,
)


@parametrize_classifiers()
@pytest.mark.parametrize(
    "labels",
    [[False, True], [-1, 1], ["no", "yes"], [0, 5, 9], ["$5-$10", "<b>", "A"], ["A", "B", "a"]],
    ids=str,
)
def test_predict_returns_the_users_own_labels(cls, labels):
    K, labels = len(labels), np.array(labels)
    features, codes = make_sample(K=K)
    expected = labels[
        make_estimator(cls, cost_matrix=M[:K, :K]).fit(features, codes).predict(X_new)
    ]
    backwards = pd.CategoricalDtype(labels[::-1])
    for given, matrix in [
        (labels[codes].tolist(), M[:K, :K]),
        (pd.Series(labels[codes], dtype=backwards), M[:K, :K]),
        (pd.Series(labels[codes], dtype=backwards).cat.add_categories("unused"), M[:K, :K]),
        (pd.Series(labels[codes]).convert_dtypes(), make_labelled_matrix(M[:K, :K], labels)),
    ]:
        decisions = make_estimator(cls, cost_matrix=matrix).fit(features, given).predict(X_new)
        assert list(map(repr, decisions.tolist())) == list(map(repr, expected.tolist()))


@parametrize_classifiers()
def test_predictions_are_invariant_to_container_type(cls):
    train, test = np.round(8 * X), np.round(8 * X_new) + 0.25  # exact in float32
    expected = make_estimator(cls).fit(train, y, costs=M[y]).predict(test)
    dense = (np.ndarray.tolist, pd.DataFrame, np.float32, np.asfortranarray, make_read_only)
    for form in dense:
        model = make_estimator(cls).fit(form(train), y, costs=form(M[y]))
        assert_array_equal(model.predict(form(test)), expected, err_msg=str(form))
    for form in (sparse.csr_array, sparse.csc_matrix, sparse.coo_array):
        model = make_estimator(cls).fit(form(train), y, costs=M[y])
        assert_array_equal(model.predict(form(test)), expected, err_msg=str(form))


@parametrize_classifiers()
def test_reordered_feature_columns_are_rejected(cls):
    frame = pd.DataFrame(X, columns=["u", "v"])
    model = make_estimator(cls).fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["v", "u"]])


@parametrize_classifiers()
def test_cost_frame_whose_index_disagrees_is_rejected(cls):
    frame, costs = pd.DataFrame(X), pd.DataFrame(M[y])
    with pytest.raises(ValueError, match="index of costs differs from that of X"):
        make_estimator(cls).fit(frame, y, costs=costs[::-1])
    with pytest.raises(ValueError, match="index of costs differs from that of y"):
        make_estimator(cls).fit(X, pd.Series(y), costs=costs[::-1])
    with pytest.raises(ValueError, match="index of costs differs from that of X"):
        make_estimator(cls).fit(frame, y, costs=costs).score(frame, y, costs=costs[::-1])


@parametrize_classifiers()
def test_one_row(cls):
    model = make_estimator(cls, cost_matrix=M).fit(X, y)
    assert_array_equal(model.predict(X_new[:1]), model.predict(X_new)[:1])
    alone = make_estimator(cls, cost_matrix=make_labelled_matrix()).fit(X[:1], ["bee"])
    assert set(alone.predict(X_new)) == {"bee"}


@parametrize_classifiers()
def test_predictions_are_invariant_to_constant_feature_and_large_offset(cls):
    expected = fit_predict(cls, y, M)
    for change in (lambda X: np.insert(X, 0, 1.7e9, axis=1), lambda X: np.add(X, [1.7e9, 0])):
        model = make_estimator(cls, cost_matrix=M).fit(change(X), y)
        assert_array_equal(model.predict(change(X_new)), expected)


@parametrize_classifiers(but=IGNORE_FEATURES)
def test_fit_accepts_duplicate_features_and_rows(cls):
    model = make_estimator(cls).fit(np.tile(X, (2, 2)), np.tile(y, 2))
    assert model.score(np.tile(X_new, 2), y_new) > 0.55  # Guessing scores 1/3.


@parametrize_classifiers(but=IGNORE_FEATURES + USE_A_KERNEL)
def test_linear_model_uses_unit_scale_features_beside_timestamp(cls):
    model = make_estimator(cls)
    times = np.random.default_rng(0).uniform(1.6e9, 1.8e9, len(y) + len(y_new))
    model.fit(np.column_stack([X, times[: len(y)]]), y)
    assert model.score(np.column_stack([X_new, times[len(y) :]]), y_new) > 0.55


@parametrize_classifiers()
def test_all_zero_costs(cls):
    model = make_estimator(cls, cost_matrix=make_labelled_matrix(0 * M)).fit(X, NAMES[y])
    assert np.isfinite(model.decision_function(X_new)).all()
    assert model.score(X_new, NAMES[y_new]) == 1


@parametrize_classifiers(but=NEED_A_MATRIX)
def test_row_with_outlier_cost_is_decided_correctly(cls):
    costs, n = M[y], np.argmax(X[:, 0] * (y == 0))
    costs[n] *= 1e6
    model = make_estimator(cls).fit(X, y, costs=costs)
    assert np.isfinite(model.decision_function(X_new)).all()
    assert model.predict(X[[n]]) == y[n]


@parametrize_classifiers()
def test_invalid_labels_raise(cls):
    for labels, message in [
        (X[:, 0], "continuous"),
        ([*NAMES[y[:-1]].tolist(), np.nan], "row 59 is missing"),
        (y[:-1], r"numbers of samples: \[60, 59\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_estimator(cls).fit(X, labels)
    with pytest.raises(ValueError, match=r"5000 distinct values.*1000 classes"):
        make_estimator(cls).fit(np.zeros((5000, 1)), np.arange(5000))
