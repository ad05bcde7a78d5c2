"""Calibrated scores, against scikit-learn's stacking and a known Bayes risk."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cstext import OSRSVM, OSRSVMCV, MinimumRiskClassifier
from cstext.calibration import CalibratedScores
from cstext.datasets import GaussianClasses
from tests.contract.cases import make_sample

M = np.array([[0.0, 1, 4], [9, 0, 2], [3, 7, 0]])
X, y = GaussianClasses.ring().sample(90, random_state=0)


@pytest.mark.parametrize("K", [2, 3])
def test_probabilities_equal_stacking_on_held_out_scores(K):
    inner = OSRSVM(cost_matrix=M[:K, :K])
    top = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8))
    stack = StackingClassifier([("osr", inner)], top).fit(X, y % K)
    model = CalibratedScores(inner).fit(X, y % K)
    assert_allclose(model.predict_proba(X), stack.predict_proba(X), atol=1e-4)


def test_calibration_removes_most_regret_and_abstains():
    problem = GaussianClasses([[-1.0], [1.0]])
    table = pd.DataFrame([[0, 1], [10, 0]]).assign(refer=0.4)
    features, labels = problem.sample(1000, random_state=0)
    osr = OSRSVM(cost_matrix=table).fit(features, labels)
    repaired = MinimumRiskClassifier(CalibratedScores(osr), cost_matrix=table).fit(features, labels)
    before, after = (
        problem.risk(model.predict, table) - problem.bayes_risk(table) for model in (osr, repaired)
    )
    assert after < before / 3
    assert "refer" in repaired.predict(features).tolist()


def test_class_with_one_row_and_a_bare_matrix():
    labels = np.where(np.arange(len(y)) == 0, "rare", np.where(y == 0, "a", "b"))
    model = CalibratedScores(OSRSVM(cost_matrix=M)).fit(pd.DataFrame(X), labels)
    assert model.classes_.tolist() == ["a", "b", "rare"]
    assert (model.predict_proba(X) > 0).all()


def test_precomputed_kernel_is_rejected():
    with pytest.raises(ValueError, match="not a precomputed kernel"):
        CalibratedScores(OSRSVM(kernel="precomputed")).fit(X @ X.T, y)


def test_groups_are_forwarded_to_inner_estimator():
    X, y = make_sample()
    groups = np.arange(len(y)) // 2
    inner = make_pipeline(StandardScaler(), OSRSVMCV([0.1, 10], cv=GroupKFold(2)))
    model = CalibratedScores(inner, cv=2).fit(X, y, groups=groups)
    by_hand = clone(inner).fit(X, y, osrsvmcv__groups=groups)
    np.testing.assert_array_equal(model.estimator_[-1].cv_costs_, by_hand[-1].cv_costs_)


@pytest.mark.parametrize("cv", [KFold(3), TimeSeriesSplit(2)])
def test_overlapping_classes_missing_from_training_folds_are_calibrated(cv):
    labels = np.arange(3).repeat(60)
    features = np.random.default_rng(0).normal(size=(180, 3)) + 2 * np.eye(3)[labels]
    stratified = CalibratedScores().fit(features, labels).score(features, labels)
    assert CalibratedScores(cv=cv).fit(features, labels).score(features, labels) > stratified - 0.05
