"""Default settings against the cost curves of Dmochowski, Sajda and Parra (2010)."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cstext import (
    MinimumRiskClassifier,
    SigmoidRiskClassifier,
    WeightedLikelihoodClassifier,
    datasets,
)
from cstext.costs import from_pcf
from cstext.datasets import gaussians
from cstext.metrics import normalized_cost

TABLE = Path(__file__).parents[2] / "book" / "published" / "dmochowski2010.csv"
METHODS = {
    "thresholded": MinimumRiskClassifier,
    "weighted": WeightedLikelihoodClassifier,
    "sigmoid": SigmoidRiskClassifier,
}


def read_published_curve(data, method):
    """Return the paper's normalised risk by pcf, without the points that lay above its axis."""
    curve = pd.read_csv(TABLE, index_col=["data", "method"]).loc[data, method].dropna()
    return curve.rename(lambda column: float(column.removeprefix("pcf_")))


def compute_gaussian_risk(estimator_class, pcf):
    """Return the exact risk of the fitted line, averaged over samples."""
    risks = []
    for seed in range(5):
        X, y = gaussians.sample(10_000, random_state=seed)
        model = estimator_class(cost_matrix=from_pcf(pcf, y)).fit(X, y)
        risks.append(gaussians.line_risk(*get_decision_boundary(model), pcf, normalize=True))
    return np.mean(risks)


def get_decision_boundary(model):
    if isinstance(model, MinimumRiskClassifier):
        (_, false_alarm), (miss, _) = model.cost_matrix.to_numpy()
        logistic = model.estimator_
        return logistic.coef_[0], logistic.intercept_[0] + np.log(miss / false_alarm)
    return model.coef_[0], model.intercept_[0]


def compute_magic_risk(estimator_class, pcf):
    magic = datasets.load("magic")
    X, y = magic.data.to_numpy(), magic.target == magic.target.value_counts().idxmin()
    M = from_pcf(pcf, y)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = make_pipeline(StandardScaler(), estimator_class(cost_matrix=M))
    return normalized_cost(y, cross_val_predict(model, X, y, cv=folds), cost_matrix=M)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("data", "compute_risk"),
    [("gauss_10000", compute_gaussian_risk), ("magic", compute_magic_risk)],
)
def test_defaults_reach_the_published_risk(data, compute_risk, method):
    published_risk = read_published_curve(data, method)
    excess = (
        published_risk.index.map(lambda pcf: compute_risk(METHODS[method], pcf)) - published_risk
    )
    assert len(excess) >= 8
    assert (excess <= 0.015).all(), excess
