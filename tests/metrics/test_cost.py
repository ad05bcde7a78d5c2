"""The cost metrics against explicit loops."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import zero_one_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from cstext import RegressionReduction
from cstext.metrics import cost_scorer, mean_cost, normalized_cost, paid_costs

M = np.array([[0.0, 1, 4], [9, 0, 2], [3, 7, 0]])
NAMES = np.array(["ant", "bee", "cow"])
y, decisions = np.random.default_rng(0).integers(3, size=(2, 50))
X = np.column_stack([y + decisions, decisions])


def test_paid_and_mean_cost_equal_a_loop():
    paid = [M[true][decided] for true, decided in zip(y, decisions, strict=True)]
    assert paid_costs(NAMES[y], NAMES[decisions], cost_matrix=M).tolist() == paid
    assert mean_cost(y, decisions, cost_matrix=M) == pytest.approx(sum(paid) / 50)
    assert mean_cost(y, decisions) == pytest.approx(zero_one_loss(y, decisions))


@pytest.mark.parametrize("metric", [mean_cost, normalized_cost])
def test_weights_count_as_repeated_rows(metric):
    counts = np.arange(50) % 4
    repeated = metric(y.repeat(counts), decisions.repeat(counts), cost_matrix=M)
    assert metric(y, decisions, cost_matrix=M, sample_weight=counts) == pytest.approx(repeated)
    for weights in (-counts, 0 * counts, counts[:-1], counts * np.nan):
        with pytest.raises(ValueError, match="sample_weight"):
            metric(y, decisions, sample_weight=weights)


def test_normalized_cost_compares_with_the_best_constant_in_any_units():
    expected = M[y, decisions].mean() / M[y].mean(axis=0).min()
    for costs in (M[y], 1e-9 * M[y], M[y] - np.arange(50)[:, None]):
        assert normalized_cost(y, decisions, costs=costs) == pytest.approx(expected)
    assert normalized_cost(y, y, cost_matrix=M) == 0
    assert normalized_cost([0, 0], [0, 0]) == 1
    assert normalized_cost([0, 0], [0, 1]) == np.inf


def test_labels_parameter_supplies_absent_classes():
    assert mean_cost(["bee"], ["cow"], cost_matrix=M, labels=NAMES) == 2
    with pytest.raises(ValueError, match="there are 2 classes"):
        mean_cost(["bee"], ["cow"], cost_matrix=M)
    with pytest.raises(ValueError, match="not sorted"):
        mean_cost(["bee"], ["cow"], cost_matrix=M, labels=NAMES[::-1])


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "message"),
    [
        ([0, 1], [0.2, 0.9], {}, "continuous. y_pred"),
        ([0.2, 0.9], [0, 1], {}, "continuous. y"),
        (["ant", "bee"], [0, 1], {}, "mix text and numbers"),
        ([1, 2, 10], ["1", "2", "10"], {"cost_matrix": M}, "mix text and numbers"),
        ([1, 2, 10], ["1", "2", "10"], {"costs": M}, "mix text and numbers"),
        ([0, 1], [0], {}, "1 rows.*2 examples"),
        (
            [0, 1],
            [0, 7],
            {"cost_matrix": pd.DataFrame(M[:2, :2])},
            "no column for these decisions: 7",
        ),
        (None, pd.Series([0, 1], [1, 0]), {"costs": pd.DataFrame(M[:2, :2])}, "index of costs"),
    ],
)
def test_y_pred_inconsistent_with_y_true_raises(y_true, y_pred, options, message):
    with pytest.raises(ValueError, match=message):
        mean_cost(y_true, y_pred, **options)


def test_scorer_accepts_any_classifier_and_absent_classes():
    model = DummyClassifier(strategy="constant", constant="cow").fit(X, NAMES[y])
    scorer = pickle.loads(pickle.dumps(cost_scorer(M)))
    assert scorer(model, X[:1], ["bee"]) == -2
    means = M[y].mean(axis=0)
    normalized = cost_scorer(M, normalize=True)(model, X, NAMES[y])
    assert normalized == pytest.approx(-means[2] / means.min())


def test_the_scorer_finds_the_matrix_inside_a_pipeline_and_a_search():
    pipeline = make_pipeline(RegressionReduction(cost_matrix=M))
    search = GridSearchCV(pipeline, {}, cv=2, scoring=cost_scorer()).fit(X[:, :1], y)
    expected = -M[y, search.predict(X[:, :1])].mean()
    assert cost_scorer()(search, X[:, :1], y) == pytest.approx(expected)


def test_costs_that_differ_by_rounding_are_tied():
    assert normalized_cost(None, [1, 1], costs=[[0.3, 0.1 + 0.2], [0.3, 0.3]]) == 1
