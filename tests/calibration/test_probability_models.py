"""Wrapped models whose output is not the probability of the class, and the scorer around them."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cstext import MinimumRiskClassifier
from cstext.calibration import CalibratedScores
from cstext.metrics import cost_scorer
from tests.fraud import BAYES_RISK, COST_MATRIX, compute_risk, make_transactions

X, y = make_transactions(4000)
BALANCED = LogisticRegression(class_weight="balanced")


class MarginClassifier(LogisticRegression):
    def predict_proba(self, X):
        return self.decision_function(X)


@pytest.mark.parametrize(
    "estimator",
    [
        BALANCED,
        RandomForestClassifier(2, class_weight={"fraud": 10, "ok": 1}),
        make_pipeline(StandardScaler(), BALANCED),
        GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
        BaggingClassifier(BALANCED, 2),
        VotingClassifier([("balanced", BALANCED)], voting="soft"),
        FrozenEstimator(LogisticRegression(class_weight="balanced").fit(X, y)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_class_weight_is_refused(estimator):
    with pytest.raises(ValueError, match="class_weight"):
        MinimumRiskClassifier(estimator, cost_matrix=COST_MATRIX).fit(X, y)


@pytest.mark.parametrize(
    "estimator",
    [
        CalibratedScores(BALANCED),
        CalibratedScores(BaggingClassifier(BALANCED, 2, random_state=0)),
        CalibratedScores(VotingClassifier([("balanced", BALANCED)], voting="soft")),
        CalibratedClassifierCV(BALANCED),
        LogisticRegression(class_weight={"fraud": 1, "ok": 1}),
        StackingClassifier([("balanced", BALANCED)], stack_method="decision_function"),
        CalibratedScores(MarginClassifier()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_recalibrated_model_reaches_the_bayes_risk(estimator):
    model = MinimumRiskClassifier(estimator, cost_matrix=COST_MATRIX).fit(X, y)
    assert compute_risk(model) < 1.05 * BAYES_RISK


@pytest.mark.parametrize("class_count", [2, 3])
def test_raw_scores_are_refused(class_count):
    model = MinimumRiskClassifier(MarginClassifier())
    with pytest.raises(ValueError, match="predict_proba returned no probabilities"):
        model.fit(X, np.arange(len(X)) % class_count).predict(X)


@pytest.mark.parametrize("normalize", [False, True])
def test_cost_scorer_tunes_a_threshold(normalize):
    scorer = cost_scorer(COST_MATRIX, normalize=normalize)
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer).fit(X, y)
    assert compute_risk(model) < 1.1 * BAYES_RISK


def test_cost_scorer_tunes_a_threshold_on_routed_costs():
    costs = np.where((y == "fraud")[:, None], [0, 10], [1, 0])
    by_matrix = TunedThresholdClassifierCV(LogisticRegression(), scoring=cost_scorer(COST_MATRIX))
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=cost_scorer())
    with pytest.raises(ValueError, match="Give cost_scorer a cost_matrix"):
        model.fit(X, y)
    with config_context(enable_metadata_routing=True):
        model.fit(X, y, costs=costs)
    assert model.best_threshold_ == by_matrix.fit(X, y).best_threshold_


def test_multimetric_search_weights_the_cost():
    weights, train, test = np.where(y == "ok", 1.0, 7.0), np.arange(2000), np.arange(2000, 4000)
    scoring = {"cost": cost_scorer(COST_MATRIX), "accuracy": "accuracy"}
    search = GridSearchCV(
        LogisticRegression(), {}, scoring=scoring, refit="cost", cv=[(train, test)]
    )
    decisions = LogisticRegression().fit(X[train], y[train], weights[train]).predict(X[test])
    paid = [COST_MATRIX[truth][each] for truth, each in zip(y[test], decisions, strict=True)]
    expected = -np.average(paid, weights=weights[test])
    assert search.fit(X, y, sample_weight=weights).best_score_ == pytest.approx(expected)
