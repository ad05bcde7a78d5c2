import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from cstext import BestConstantClassifier


@pytest.mark.parametrize("seed", range(5))
def test_decides_for_the_least_column_mean(seed):
    costs = np.random.default_rng(seed).normal(size=(30, 4)) * 100
    X = np.zeros((30, 1))
    model = BestConstantClassifier().fit(X, costs=costs)
    assert (model.predict(X) == costs.mean(axis=0).argmin()).all()
    np.testing.assert_allclose(model.predict_cost(X[:2]), [costs.mean(axis=0)] * 2, atol=1e-7)


def test_takes_any_features_and_an_extra_decision():
    X = pd.DataFrame({"town": ["a", None], "age": [np.nan, 3]})
    matrix = {"ill": {"ill": 0, "well": 9, "refer": 1}, "well": {"ill": 9, "well": 0, "refer": 1}}
    model = BestConstantClassifier(cost_matrix=matrix).fit(X, ["ill", "well"])
    assert model.predict(X).tolist() == ["refer", "refer"]


@parametrize_with_checks([BestConstantClassifier()])
def test_check_estimator(estimator, check):
    check(estimator)
