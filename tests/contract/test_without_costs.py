"""The contract's clauses on features and labels, for the estimators that take no costs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from cstext.calibration import CalibratedScores
from tests.contract.cases import (
    CALIBRATORS,
    NAMES,
    REGRESSORS,
    X,
    X_new,
    compute_outputs,
    make_estimator,
    make_read_only,
    make_sample,
    parametrize_classes,
    y,
)

every_one = parametrize_classes(CALIBRATORS + REGRESSORS)


@every_one
def test_predictions_are_invariant_to_container_type(cls):
    train, test = np.round(8 * X), np.round(8 * X_new)  # exact in float32
    expected = compute_outputs(make_estimator(cls).fit(train, y), test)
    dense = (np.ndarray.tolist, pd.DataFrame, np.float32, np.asfortranarray, make_read_only)
    for form in (*dense, sparse.csr_array, sparse.csc_matrix, sparse.coo_array):
        model = make_estimator(cls).fit(form(train), make_read_only(y))
        assert_allclose(compute_outputs(model, form(test)), expected, atol=1e-3, err_msg=str(form))


@every_one
def test_reordered_feature_columns_are_rejected(cls):
    frame = pd.DataFrame(X, columns=["u", "v"])
    with pytest.raises(ValueError, match="same order"):
        make_estimator(cls).fit(frame, y).predict(frame[["v", "u"]])


@every_one
def test_predictions_are_invariant_to_constant_feature_and_large_offset(cls):
    expected = compute_outputs(make_estimator(cls).fit(X, y), X_new)
    for change in (lambda X: np.insert(X, 0, 1.7e9, axis=1), lambda X: np.add(X, [1.7e9, 0])):
        assert_allclose(
            compute_outputs(make_estimator(cls).fit(change(X), y), change(X_new)),
            expected,
            atol=1e-2,
        )


@every_one
def test_one_row(cls):
    if cls is CalibratedScores:  # Its classifier needs two decisions to give a score.
        with pytest.raises(ValueError, match="only one class"):
            make_estimator(cls).fit(X[:1], [2])
    else:
        assert_allclose(make_estimator(cls).fit(X[:1], [2]).predict(X_new), 2, atol=1e-3)


@every_one
def test_fit_clears_previous_state_and_copies_input(cls):
    features, labels = make_sample(40, K=2, seed=5)
    fresh = make_estimator(cls).fit(features.copy(), labels.copy())
    model = make_estimator(cls).fit(pd.DataFrame(X[:, :1], columns=["u"]), y).fit(features, labels)
    features[:], labels[:] = 0, 0
    assert vars(model).keys() == vars(fresh).keys()
    assert_array_equal(compute_outputs(model, X_new), compute_outputs(fresh, X_new))


@parametrize_classes(CALIBRATORS)
@pytest.mark.parametrize("labels", [[True, False], [-1, 1], [9, 0, 5], ["a", "A", "<b>"]], ids=str)
def test_renaming_classes_permutes_probability_columns(cls, labels):
    features, codes = make_sample(K=len(labels))
    plain = make_estimator(cls).fit(features, codes)
    model = make_estimator(cls).fit(features, pd.Categorical.from_codes(codes, labels))
    assert list(map(repr, model.classes_.tolist())) == list(map(repr, sorted(labels)))
    expected = plain.predict_proba(X_new)[:, np.argsort(labels)]
    assert_allclose(model.predict_proba(X_new), expected, atol=1e-2)


@parametrize_classes(CALIBRATORS)
def test_class_absent_from_most_folds_has_positive_probability(cls):
    p = make_estimator(cls).fit(X, [*NAMES[y[:-1]], "rare"]).predict_proba(X_new)
    assert p.shape == (len(X_new), 4)
    assert_allclose(p.sum(axis=1), 1)
    assert 0 < p[:, 3].mean() < 0.1
