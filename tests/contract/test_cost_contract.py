"""The cost contract, sentence by sentence, over every public classifier."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.contract.cases import (
    COST_BLIND,
    IGNORE_FEATURES,
    INVALID_TABLES,
    NAMES,
    NEED_A_MATRIX,
    SPREADSHEET_TABLE,
    M,
    X,
    X_new,
    fit_predict,
    make_cost_vectors,
    make_estimator,
    make_labelled_matrix,
    make_sample,
    parametrize_classifiers,
    y,
    y_new,
)


@parametrize_classifiers(but=COST_BLIND)
@pytest.mark.parametrize("dear", [0, 1])
def test_rows_are_the_true_class(cls, dear):
    features, labels = make_sample(K=2)
    matrix = 1 - np.eye(2)
    matrix[dear] *= 1000
    decisions = make_estimator(cls, cost_matrix=matrix).fit(features, labels).predict(features)
    assert np.mean(decisions[labels == dear] == dear) > 0.9
    assert np.mean(decisions == dear) > 0.5


@parametrize_classifiers(but=IGNORE_FEATURES)
def test_costs_change_decisions_unless_method_is_cost_blind(cls):
    moved = (fit_predict(cls, y, M) != fit_predict(cls, y)).any()
    assert moved == (cls not in COST_BLIND)


@parametrize_classifiers()
def test_labelled_tables_match_by_label_and_bare_ones_by_sorted_order(cls):
    expected = NAMES[fit_predict(cls, y, M)]
    shuffled = make_labelled_matrix().iloc[[2, 0, 1], [1, 2, 0]]
    for matrix in (M, M.tolist(), shuffled, shuffled.to_dict(orient="index")):
        assert_array_equal(fit_predict(cls, NAMES[y], matrix), expected)
    for costs in (M[y], shuffled.loc[NAMES[y]]):
        assert_array_equal(fit_predict(cls, NAMES[y], costs=costs), expected)


@parametrize_classifiers()
def test_y_is_optional_with_costs(cls):
    expected = fit_predict(cls, y, M)
    assert_array_equal(fit_predict(cls, None, costs=M[y]), expected)
    frame = pd.DataFrame(M[y], columns=NAMES).iloc[:, ::-1]
    assert_array_equal(fit_predict(cls, None, costs=frame), NAMES[expected])


@parametrize_classifiers()
def test_default_costs_are_zero_one(cls):
    model = make_estimator(cls).fit(X, y)
    decisions = model.predict(X_new)
    assert_array_equal(decisions, fit_predict(cls, y, 1 - np.eye(3)))
    assert model.score(X_new, y_new) == pytest.approx(np.mean(decisions == y_new))


@parametrize_classifiers()
def test_class_absent_from_training_rows_is_accepted(cls):
    kept = y != 1
    features, labels = X[kept], NAMES[y[kept]]
    by_matrix = make_estimator(cls, cost_matrix=make_labelled_matrix().iloc[::-1, ::-1]).fit(
        features, labels
    )
    by_vectors = make_estimator(cls).fit(features, labels, costs=make_labelled_matrix().loc[labels])
    assert by_matrix.classes_.tolist() == by_vectors.classes_.tolist() == NAMES.tolist()
    decisions = by_matrix.predict(X_new)
    assert_array_equal(by_vectors.predict(X_new), decisions)
    paid = M[y_new, np.searchsorted(NAMES, decisions)]
    assert by_matrix.score(X_new, NAMES[y_new]) == pytest.approx(1 - paid.mean())


@parametrize_classifiers()
@pytest.mark.parametrize("labels", [NAMES, np.array([0, 5, 9])], ids=["text", "numbers"])
def test_extra_column_is_an_extra_decision(cls, labels):
    model = make_estimator(cls, cost_matrix=make_labelled_matrix(M, labels).assign(refer=0.1)).fit(
        X, labels[y]
    )
    assert model.classes_.tolist() == [*labels.tolist(), "refer"]
    assert ("refer" in model.predict(X_new).tolist()) == (cls not in COST_BLIND)
    assert np.isfinite(model.score(X_new, labels[y_new]))


@parametrize_classifiers()
def test_matrix_from_read_csv_matches_integer_labels(cls, tmp_path):
    labels = np.array([1, 2, 10])
    make_labelled_matrix(M, labels).to_csv(tmp_path / "costs.csv")
    decisions = fit_predict(cls, labels[y], pd.read_csv(tmp_path / "costs.csv", index_col=0))
    assert decisions.dtype.kind == "i"
    assert_array_equal(decisions, labels[fit_predict(cls, y, M)])


@parametrize_classifiers()
def test_spreadsheet_tables_are_read_or_rejected(cls):
    labels = np.array(["no", "yes"])[y % 2]
    assert_array_equal(
        fit_predict(cls, labels, SPREADSHEET_TABLE), fit_predict(cls, labels, M[:2, :2])
    )
    for table, message in INVALID_TABLES:
        with pytest.raises(ValueError, match=message):
            fit_predict(cls, labels, table)


@parametrize_classifiers(having="predict_cost")
@pytest.mark.parametrize("K", [2, 3])
def test_predict_cost_is_in_the_users_units(cls, K):
    features, labels = make_sample(K=K)
    model = make_estimator(cls, cost_matrix=M[:K, :K]).fit(features, labels)
    estimates = model.predict_cost(X_new)
    assert estimates.shape == (len(X_new), K)
    assert_array_equal(estimates.argmin(axis=1), model.predict(X_new))
    in_cents = make_estimator(cls, cost_matrix=100 * M[:K, :K] - 7).fit(features, labels)
    assert_allclose(in_cents.predict_cost(X_new), 100 * estimates - 7, atol=1e-6)


@parametrize_classifiers(having="predict_cost")
def test_predict_cost_argmin_equals_predict_with_large_fixed_cost(cls):
    model = make_estimator(cls, cost_matrix=1e14 + M).fit(X, y)
    many = make_sample(3000, seed=3)[0]
    assert_array_equal(model.predict_cost(many).argmin(axis=1), model.predict(many))


@parametrize_classifiers()
def test_score_is_one_minus_the_mean_cost(cls):
    model = make_estimator(cls, cost_matrix=M).fit(X, y)
    paid, weights = M[y_new, model.predict(X_new)], np.arange(len(y_new))
    assert model.score(X_new, y_new) == pytest.approx(1 - paid.mean())
    assert model.score(X_new, y_new, weights) == pytest.approx(1 - weights @ paid / weights.sum())


@parametrize_classifiers()
def test_model_fitted_on_costs_is_scored_on_costs(cls):
    model, costs = (
        make_estimator(cls).fit(X, y, costs=make_cost_vectors(cls)),
        make_cost_vectors(cls, y_new),
    )
    expected = 1 - costs[np.arange(len(costs)), model.predict(X_new)].mean()
    assert model.score(X_new, y_new, costs=costs) == pytest.approx(expected)
    assert model.score(X_new, costs=costs) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"Pass costs=.*enable_metadata_routing=True"):
        model.score(X_new, y_new)


@pytest.mark.parametrize("cls", NEED_A_MATRIX)
def test_predict_may_replace_the_matrix(cls):
    model = make_estimator(cls, cost_matrix=M).fit(X, y)
    assert_array_equal(model.predict(X_new, cost_matrix=M.T), fit_predict(cls, y, M.T))
    odd = np.arange(len(X_new)) % 2 == 1
    assert_array_equal(
        model.predict(X_new, cost_matrix=np.where(odd[:, None, None], M.T, M)),
        np.where(odd, fit_predict(cls, y, M.T), fit_predict(cls, y, M)),
    )
    with pytest.raises(ValueError, match="A cost matrix is needed"):
        make_estimator(cls).fit(X, y, costs=M[y] * np.arange(len(y))[:, None])


def replace_cell(table, value):
    table = table.copy()
    table[1, 2] = value
    return table


@parametrize_classifiers()
def test_invalid_costs_error_names_cause_and_cell(cls):
    for matrix, costs, message in [
        (M, M[y], "Both cost_matrix and costs"),
        (make_labelled_matrix(replace_cell(M, np.nan)), None, "NaN.*row 'bee', column 'cow'"),
        (None, replace_cell(M[y], np.inf), "infinite.*row 1, column 2"),
        (M[:2, :2], None, r"shape \(2, 2\).*3 classes"),
        (np.ones((4, 4)), None, r"shape \(4, 4\).*3 classes"),
        (None, M[y][:-1], "59 rows.*60"),
        (None, M[y][:, :2], "2 columns.*3 classes"),
        (None, M[y][:, 0], "two-dimensional"),
        (make_labelled_matrix().drop(index="bee"), None, "no row.*'bee'"),
        (make_labelled_matrix().drop(columns="bee"), None, "no column.*'bee'"),
        (None, make_labelled_matrix().loc[NAMES[y]].drop(columns="bee"), "no column.*'bee'"),
        (
            make_labelled_matrix().rename_axis(index="true", columns="decision").T,
            None,
            "transposed",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            make_estimator(cls, cost_matrix=matrix).fit(X, NAMES[y], costs=costs)
