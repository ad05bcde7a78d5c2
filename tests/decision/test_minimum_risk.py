import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from cstext import MinimumRiskClassifier
from cstext.calibration.logistic import StandardizedLogisticRegression
from cstext.datasets import GaussianClasses, examples
from cstext.decision.minimum_risk import _equalize_ties

X, y = GaussianClasses.ring(3).sample(150, random_state=0)
M = np.array([[0.0, 1, 8], [3, 0, 1], [20, 2, 0]])
REFER = pd.DataFrame(M).assign(refer=0.7)


class IdentityProbabilities(ClassifierMixin, BaseEstimator):
    """The features are the probabilities of the sorted classes."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)


def fit_identity_model(labels, cost_matrix):
    return MinimumRiskClassifier(IdentityProbabilities(), cost_matrix=cost_matrix).fit(
        np.eye(len(labels)), labels
    )


@pytest.mark.parametrize("estimator", [MinimumRiskClassifier(), StandardizedLogisticRegression()])
def test_check_estimator(estimator):
    check_estimator(estimator, on_skip=None)


def test_matrix_is_matched_to_text_labels():
    model = fit_identity_model(
        ["ok", "fraud"], {"ok": {"ok": 0, "fraud": 1}, "fraud": {"ok": 10, "fraud": 0}}
    )
    assert model.predict([[0.08, 0.92], [0.1, 0.9]]).tolist() == ["ok", "fraud"]
    assert_allclose(model.predict_cost([[0.1, 0.9]]), [[0.9, 1.0]])


def test_decision_flips_between_8_and_10_percent():
    assert fit_identity_model([0, 1], [[0, 1], [10, 0]]).predict(
        [[0.92, 0.08], [0.9, 0.1]]
    ).tolist() == [0, 1]


def test_h1n1_example_predicts_cold():
    model = fit_identity_model(["H1N1", "cold", "healthy"], examples.h1n1())
    assert model.predict([[0.01, 0.09, 0.9]]).tolist() == ["cold"]
    assert_allclose(model.predict_cost([[0.01, 0.09, 0.9]]), [[99, 37, 1270]])


@pytest.mark.parametrize("scale", [1e-9, 0.1, 1 / 3, 1, 7, 1e9])
@pytest.mark.parametrize("shift", [0, 0.3, -1000])
def test_ties_go_to_the_first_class_in_any_units(scale, shift):
    for ratio in range(1, 20):
        model = fit_identity_model([0, 1], scale * np.array([[shift, 1 + shift], [ratio, 0]]))
        p = [[ratio / (ratio + 1), 1 / (ratio + 1)]]
        assert model.predict(p) == model.predict_cost(p).argmin() == model.decision_function(p) == 0


def test_one_huge_cost_does_not_tie_the_small_ones():
    model = fit_identity_model([0, 1, 2], [[0, 1, 1e15], [1, 0, 1e15], [1, 1, 0]])
    assert model.predict([[0.4999, 0.5001, 0]]) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("labels", [y, y > 0])
def test_default_is_logistic_regression_in_any_feature_units(container, labels):
    features = np.column_stack([X, np.maximum(X[:, 0] - 1, 0)])
    oracle = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(features, labels)
    wild = np.column_stack([features * [1e3, 1e-8, 1] + [1.7e9, 0, 0], np.full(len(X), 1e9 + 0.1)])
    model = MinimumRiskClassifier().fit(container(wild), labels)
    assert_allclose(model.predict_proba(wild), oracle.predict_proba(features), atol=1e-4)


def test_extra_decision_has_a_cost_but_no_probability():
    model = MinimumRiskClassifier(cost_matrix=REFER).fit(X, y)
    p = model.predict_proba(X)
    assert model.classes_.tolist() == [0, 1, 2, "refer"]
    assert_array_equal(p[:, 3], 0)
    assert_allclose(model.predict_cost(X), p[:, :3] @ REFER.to_numpy())
    assert set(model.predict(X)) == {0, 1, 2, "refer"}


@pytest.mark.parametrize("kept", [[0, 2], [1]])
def test_absent_classes_have_no_probability(kept):
    rows = np.isin(y, kept)
    model = MinimumRiskClassifier(cost_matrix=pd.DataFrame(M)).fit(X[rows], y[rows])
    p = model.predict_proba(X)
    assert_allclose(p[:, kept].sum(axis=1), 1)
    assert_allclose(model.predict_cost(X, cost_matrix=M.T), p @ M.T)


@pytest.mark.parametrize("labels", [[0.5, 1.5, 2.5], [1, 2, "many"], [" a", "a", "b"]])
def test_fractional_and_mixed_labels_are_accepted(labels):
    named = pd.Series(labels).iloc[y]
    model = MinimumRiskClassifier(cost_matrix=pd.DataFrame(M, labels, labels)).fit(X, named)
    plain = MinimumRiskClassifier(cost_matrix=M).fit(X, y)
    assert model.predict(X).tolist() == [labels[k] for k in plain.predict(X)]


@pytest.mark.parametrize("cost_matrix", [None, pd.DataFrame(M)])
def test_frozen_model_is_not_refitted_and_keeps_its_classes(cost_matrix):
    fitted = LogisticRegression().fit(X, y)
    model = clone(MinimumRiskClassifier(FrozenEstimator(fitted), cost_matrix=cost_matrix))
    model.fit(X[y > 0], y[y > 0])
    expected = fitted.predict_proba(X) @ (1 - np.eye(3) if cost_matrix is None else M)
    assert_allclose(model.predict_cost(X), expected)


def test_frozen_model_with_a_class_that_has_no_costs():
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    with pytest.raises(ValueError, match="classes of the estimator: 2"):
        MinimumRiskClassifier(frozen, cost_matrix=pd.DataFrame(M[:2, :2])).fit(X[y < 2], y[y < 2])
    with pytest.raises(ValueError, match="there are 3 classes"):
        MinimumRiskClassifier(frozen, cost_matrix=M[:2, :2]).fit(X[y < 2], y[y < 2])


@pytest.mark.parametrize("kept", [[1], [0, 2]])
def test_bare_matrix_follows_a_frozen_models_classes(kept):
    fitted, rows = LogisticRegression().fit(X, y), np.isin(y, kept)
    model = MinimumRiskClassifier(FrozenEstimator(fitted), cost_matrix=M).fit(X[rows], y[rows])
    assert_allclose(model.predict_cost(X), fitted.predict_proba(X) @ M)


def test_text_reaches_the_estimator():
    texts = ["win money", "win now", "lunch today", "lunch now"]
    model = MinimumRiskClassifier(make_pipeline(CountVectorizer(), MultinomialNB()))
    assert model.fit(texts, ["spam", "spam", "ham", "ham"]).predict(["win"]) == "spam"


def test_estimator_without_probabilities():
    with pytest.raises(ValueError, match="CalibratedClassifierCV"):
        MinimumRiskClassifier(LinearSVC()).fit(X, y)


def test_vectors_that_follow_the_label_are_a_matrix():
    expected = MinimumRiskClassifier(cost_matrix=M).fit(X, y).predict_cost(X)
    for labels in (y, None):
        model = MinimumRiskClassifier().fit(X, labels, costs=M[y])
        assert_array_equal(model.predict_cost(X), expected)
    shifted = MinimumRiskClassifier().fit(X, y, costs=M[y] + 1e6 * X[:, :1])
    assert_array_equal(shifted.predict(X), expected.argmin(axis=1))


def test_instance_dependent_vectors_raise_with_alternatives():
    with pytest.raises(ValueError, match=r"one matrix for each row.*WeightedLikelihood"):
        MinimumRiskClassifier().fit(X, y, costs=1e-12 * M[y] * (1 + X[:, :1] ** 2))


def test_prediction_matrix_equals_refit_and_is_not_stored():
    model = MinimumRiskClassifier().fit(X, y)
    before = model.predict(X)
    for matrix in (M, REFER.iloc[::-1, ::-1]):
        refit = MinimumRiskClassifier(cost_matrix=matrix).fit(X, y)
        assert_array_equal(model.predict(X, cost_matrix=matrix), refit.predict(X))
        assert_array_equal(model.predict_cost(X, cost_matrix=matrix), refit.predict_cost(X))
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("form", ["array", "frames", "paired columns"])
@pytest.mark.parametrize("fitted", [M, REFER])
def test_one_matrix_for_each_row(form, fitted):
    model = MinimumRiskClassifier(cost_matrix=fitted).fit(X, y)
    stack = np.random.default_rng(0).normal(size=(12, *fitted.shape))
    pairs = pd.MultiIndex.from_product([[0, 1, 2], model.classes_])
    given = {
        "array": stack,
        "frames": [pd.DataFrame(each, columns=model.classes_).iloc[::-1, ::-1] for each in stack],
        "paired columns": pd.DataFrame(stack.reshape(12, -1), columns=pairs).iloc[:, ::-1],
    }[form]
    p = model.predict_proba(X[:12])[:, :3]
    expected = np.array([p[n] @ stack[n] for n in range(12)])
    assert_allclose(model.predict_cost(X[:12], cost_matrix=given), expected)
    assert_array_equal(model.predict(X[:12], given), model.classes_[expected.argmin(axis=1)])


@pytest.mark.parametrize("routing", [False, True])
def test_matrices_are_routed_through_pipeline(routing):
    stack = np.random.default_rng(0).uniform(size=(len(X), 3, 3))
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(StandardScaler(), MinimumRiskClassifier()).fit(X, y)
        decided = pipeline.predict(X, cost_matrix=stack)
    assert_array_equal(decided, (pipeline.predict_proba(X)[:, :, None] * stack).sum(1).argmin(1))


PAIRS = pd.MultiIndex.from_product([range(3), range(3)])


@pytest.mark.parametrize(
    ("cost_matrix", "message"),
    [
        (np.ones((2, 2)), r"shape \(2, 2\)"),
        (np.ones((5, 3, 3)), "5 matrices, but X has 2"),
        ([M, np.where(M == 8, np.nan, M)], r"cost_matrix\[1\].*row 0, column 2"),
        ([M, M[:2]], "differ in length"),
        ([pd.DataFrame(M), REFER], "different labels"),
        (pd.DataFrame(M).iloc[:2], "no row.*2"),
        (pd.DataFrame(1, index=[1, 0], columns=PAIRS), "index"),
        (pd.DataFrame(1, index=[0, 1], columns=PAIRS[:-1]), "missing cost.*row 2, column 2"),
    ],
)
def test_invalid_prediction_costs_raise(cost_matrix, message):
    model = MinimumRiskClassifier().fit(X, y)
    with pytest.raises(ValueError, match=message):
        model.predict(pd.DataFrame(X[:2]), cost_matrix=cost_matrix)


def test_frozen_model_with_an_extra_decision_can_be_given_new_costs():
    X, y = np.arange(12.0)[:, None], ["a"] * 6 + ["b"] * 6
    dear = {"a": {"a": 0, "b": 9, "refer": 8}, "b": {"a": 9, "b": 0, "refer": 8}}
    cheap = {label: {**row, "refer": 1} for label, row in dear.items()}
    frozen = FrozenEstimator(MinimumRiskClassifier(cost_matrix=dear).fit(X, y))
    repriced = MinimumRiskClassifier(frozen, cost_matrix=cheap).fit(X, y)
    expected = MinimumRiskClassifier(cost_matrix=cheap).fit(X, y).predict(X)
    assert "refer" in expected
    assert repriced.predict(X).tolist() == expected.tolist()


def test_equalize_ties_equals_numpy():
    rng = np.random.default_rng(0)
    costs = rng.integers(1, 4, (4, 50)) * (1 + rng.choice([0, 1e-12, 1e-6], (4, 50)))
    least = costs.min(axis=0)
    is_tied = costs <= least * (1 + 1e-9)
    expected = np.where(is_tied, least, costs)
    assert _equalize_ties(costs, least) == is_tied.sum()
    assert_array_equal(costs, expected)
