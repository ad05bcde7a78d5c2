"""LightGBM, XGBoost and imbalanced-learn inside the package's wrappers."""

import numpy as np
import pandas as pd
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from xgboost import XGBClassifier, XGBRegressor

from cstext import FilterTree, MinimumRiskClassifier, RegressionReduction, WeightedAllPairs
from cstext.calibration import CalibratedScores
from tests.fraud import BAYES_RISK, COST_MATRIX, compute_risk, make_transactions

X, y = make_transactions(6000)
BOOSTING = {"n_estimators": 30, "max_depth": 2, "n_jobs": 1}
XGBOOST = XGBClassifier(**BOOSTING)


def compute_logistic_derivatives(y, margins):
    p = expit(margins)
    return p - y, p * (1 - p)


SHIFTED = [
    (make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression()), "resamples"),
    (make_pipeline(SMOTE(random_state=0), XGBOOST), "resamples"),
    (BalancedRandomForestClassifier(30, max_depth=2, random_state=0), "sampling_strategy"),
    (XGBClassifier(scale_pos_weight=0.05, **BOOSTING), "scale_pos_weight"),
    (LGBMClassifier(is_unbalance=True, verbose=-1, **BOOSTING), "is_unbalance"),
    (
        LGBMClassifier(objective=compute_logistic_derivatives, verbose=-1, **BOOSTING),
        "no probabilities",
    ),
]


@pytest.mark.parametrize(
    "model",
    [
        MinimumRiskClassifier(XGBOOST),
        MinimumRiskClassifier(GridSearchCV(XGBOOST, {"max_depth": [1, 2]}, cv=2)),
        MinimumRiskClassifier(LGBMClassifier(verbose=-1, **BOOSTING)),
        FilterTree(XGBOOST),
        WeightedAllPairs(XGBOOST),
        RegressionReduction(XGBRegressor(**BOOSTING)),
    ],
)
def test_boosting_on_text_labels_approaches_the_bayes_risk(model):
    assert compute_risk(model.set_params(cost_matrix=COST_MATRIX).fit(X, y)) < 1.15 * BAYES_RISK


@pytest.mark.parametrize("estimator", [XGBOOST, CalibratedScores(XGBOOST, cv=KFold(3))])
def test_xgboost_takes_labels_with_an_absent_class(estimator):
    labels = np.array([0, 2, 3]).repeat(60)
    labels = np.append(labels[:20], labels[60:])
    matrix = pd.DataFrame(1 - np.eye(4))
    model = MinimumRiskClassifier(estimator, cost_matrix=matrix).fit(labels[:, None], labels)
    assert_array_equal(model.predict([[2], [3]]), [2, 3])
    assert not model.predict_proba([[0], [2], [3]])[:, 1].any()


@pytest.mark.filterwarnings("ignore:.*customized objective")
@pytest.mark.parametrize(("estimator", "cause"), SHIFTED)
def test_shifted_probabilities_are_refused_and_can_be_recalibrated(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        MinimumRiskClassifier(estimator, cost_matrix=COST_MATRIX).fit(X, y).predict(X)
    model = MinimumRiskClassifier(CalibratedScores(estimator), cost_matrix=COST_MATRIX)
    assert compute_risk(model.fit(X, y)) < 1.15 * BAYES_RISK
