"""Dominated and prohibitive decisions are never predicted, and do not disturb the others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cstext import OSRSVM, MinimumRiskClassifier, RegressionReduction
from cstext.costs import read_costs
from cstext.costs.dominance import find_dominators, rule_out_decisions
from cstext.metrics import mean_cost
from tests.contract.cases import (
    COST_BLIND,
    IGNORE_FEATURES,
    M,
    X,
    X_new,
    make_estimator,
    make_sample,
    parametrize_classifiers,
    y,
)

X_train, y_train = make_sample(240, seed=2)
X_test, y_test = make_sample(3000, seed=3)


@parametrize_classifiers(but=COST_BLIND)
@pytest.mark.parametrize(
    ("matrix", "dominated"),
    [
        ([[0, 3, 3], [2, 2, 2], [1, 1, 4]], [1, 2]),
        ([[3, 0, 5], [2, 2, 6], [1, 1, 0]], [0]),
        ([[0, 1, 1], [9, 0, 0.5], [9, 0, 0]], [2]),
    ],
)
def test_dominated_decision_is_never_predicted(cls, matrix, dominated):
    model = make_estimator(cls, cost_matrix=matrix).fit(X, y)
    features = np.vstack([X_new, 20 * X_new])
    decisions = model.predict(features)
    assert not np.isin(decisions, dominated).any()
    assert_array_equal(model.decision_function(features).argmax(axis=1), decisions)
    if hasattr(model, "predict_cost"):
        assert_array_equal(model.predict_cost(features).argmin(axis=1), decisions)


@parametrize_classifiers(but=COST_BLIND)
@pytest.mark.parametrize("extra_costs", [[1e5] * 3, [1e11] * 3, [0.5, 1e30, 0.5]], ids=str)
def test_prohibitive_cost_only_rules_its_decision_out(cls, extra_costs):
    matrix = pd.DataFrame(M)
    extended = matrix.assign(escalate=extra_costs)
    plain, model = (
        make_estimator(cls, cost_matrix=m).fit(X_train, y_train) for m in (matrix, extended)
    )
    expected = mean_cost(y_test, plain.predict(X_test), cost_matrix=matrix)
    assert mean_cost(y_test, model.predict(X_test), cost_matrix=extended) < 1.1 * expected
    if hasattr(model, "predict_cost"):
        assert model.predict_cost(X_test)[:, 3].mean() > 0.1 * max(extra_costs)


@parametrize_classifiers(but=COST_BLIND + IGNORE_FEATURES)
def test_prohibitive_cell_is_avoided_and_other_decisions_are_distinguished(cls):
    matrix = [[0, 1, 1], [1, 0, 1], [1e11, 1, 0]]
    decisions = make_estimator(cls, cost_matrix=matrix).fit(X_train, y_train).predict(X_test)
    assert np.mean(decisions[y_test == 2] == 0) < 1 / 80  # What 80 training rows can resolve.
    assert np.mean(decisions[y_test > 0] == y_test[y_test > 0]) > 0.7  # A constant gets 0.5.


@pytest.mark.parametrize("model", [OSRSVM(), RegressionReduction(DecisionTreeRegressor())])
def test_decision_prohibited_on_identifiable_rows_is_used_on_the_others(model):
    labels, flags = np.arange(300) % 2, np.arange(300) % 10 == 0
    features = np.column_stack([8 * labels, 8 * flags]) + X_test[:300] / 4
    costs = 1 - np.eye(2)[labels]
    costs[flags, 0] = 1e11
    assert_array_equal(model.fit(features, costs=costs).predict(features), labels | flags)


def test_zero_probability_does_not_tie_a_dominated_decision():
    matrix = np.array([[0, 0], [5, 0]])
    model = MinimumRiskClassifier(DecisionTreeClassifier(), cost_matrix=matrix)
    model.fit([[0], [1]], [0, 1])
    assert model.predict([[0], [1]]).tolist() == [1, 1]
    assert model.predict([[0], [0]], np.array([matrix, matrix[:, ::-1]])).tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_find_dominators_equals_brute_force(seed):
    tables = np.random.default_rng(seed).integers(0, 3, (4, 3, 5)).astype(float)
    differences = tables[..., None, :] - tables[..., :, None]
    expected = (differences <= 0).all(axis=1) & (differences < 0).any(axis=1)
    assert_array_equal(find_dominators(tables), expected)
    assert_array_equal(find_dominators(tables[0]), expected[0])


@pytest.mark.parametrize("seed", range(20))
def test_substitution_never_raises_the_cost_of_a_row(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.integers(0, 4, (4, 6)).astype(float)
    vectors[:, 0] = vectors[:, 1] + [1, 0, 0, 2]
    _, substitutions = rule_out_decisions(read_costs(None, costs=vectors))
    admissible = ~find_dominators(vectors).any(axis=1)
    scores = rng.normal(size=(200, 6))
    before, after = scores.argmax(axis=1), substitutions.apply(scores).argmax(axis=1)
    assert admissible[after].all()
    assert (vectors[:, after] <= vectors[:, before]).all()
    assert_array_equal(after[admissible[before]], before[admissible[before]])


@pytest.mark.parametrize(("row_count", "ratio"), [(4, 200), (1000, 1e4)])
def test_large_ordinary_cost_is_kept(row_count, ratio):
    costs = read_costs(np.arange(row_count) % 2, [[0, 1], [ratio, 0]])
    kept, substitutions = rule_out_decisions(costs, lambda capped: 0 * capped.truth)
    assert substitutions is None
    assert_allclose(kept.table, costs.table)
