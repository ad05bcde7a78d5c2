"""The array forms of Auto's trees, boosting and logistic regression, against scikit-learn."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression

from cstext.auto.base_learners import BoostingLearner, ExtraTreesLearner, LogisticLearner
from cstext.auto.logistic import compute_logits, compute_probabilities, fit_logistic_regression
from cstext.auto.trees import TreeEnsemble


def make_problem(seed, class_count):
    """Return training rows on a grid, labels, and test rows on and beside the split thresholds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(60, 200), 5)).round(1)
    y = (X[:, :class_count] + rng.normal(size=(len(X), class_count))).argmax(axis=1)
    shape = rng.choice([1, 13, 4100]), 5
    return X, y, rng.integers(-40, 40, shape) / 20 + rng.choice([-1e-9, 0, 1e-9], shape)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_exported_trees_predict_as_scikit_learn(seed, class_count):
    X, y, X_test = make_problem(seed, class_count)
    leaf_size = [1, 5, 500][seed % 3]  # With 500, each tree is a single leaf.
    options = {"min_samples_leaf": leaf_size, "random_state": seed}
    forest = ExtraTreesClassifier(5, **options).fit(X, y)
    assert_allclose(TreeEnsemble.from_forest(forest).predict(X_test), forest.predict_proba(X_test))
    for targets in y, np.eye(class_count)[y]:
        forest = RandomForestRegressor(5, **options).fit(X, targets)
        expected = forest.predict(X_test).reshape(len(X_test), -1)
        assert_allclose(TreeEnsemble.from_forest(forest).predict(X_test), expected)
    boosting = HistGradientBoostingClassifier(max_iter=6, **options).fit(X, y)
    logits = TreeEnsemble.from_boosting(boosting).predict(np.asfortranarray(X_test))
    assert_allclose(compute_probabilities(logits), boosting.predict_proba(X_test))


@pytest.mark.parametrize("seed", range(3))
def test_compiled_tree_traversal_equals_numpy(seed):
    X, y, X_test = make_problem(seed, class_count=4)
    trees = TreeEnsemble.from_forest(ExtraTreesClassifier(5, random_state=seed).fit(X, y))
    X_test, expected = X_test.astype(np.float32), 0
    for root in trees.roots:
        nodes = np.full(len(X_test), root)
        while (rows := np.flatnonzero(nodes >= 0)).size:
            is_right = X_test[rows, trees.features[nodes[rows]]] > trees.thresholds[nodes[rows]]
            nodes[rows] = trees.children[nodes[rows], is_right.astype(int)]
        expected += trees.values[~nodes]
    assert_allclose(trees.predict(X_test), expected)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("C", [0.03, 3])
def test_logistic_regression_equals_scikit_learn(C, class_count, convert):
    X, y, X_test = make_problem(0, class_count)
    reference = LogisticRegression().fit(X, y, sample_weight=np.full(len(y), C))
    logits = compute_logits(convert(X_test), fit_logistic_regression(convert(X), y, C))
    assert_allclose(compute_probabilities(logits), reference.predict_proba(X_test), atol=1e-6)


@pytest.mark.parametrize(
    ("factory", "setting"),
    [
        (LogisticLearner, {"C": 1e4}),
        (ExtraTreesLearner, {"trees": 3}),
        (BoostingLearner, {"steps": 30}),
    ],
)
def test_base_learner_does_not_warn_on_ill_conditioned_features_and_tiny_classes(factory, setting):
    X = np.random.default_rng(0).normal(size=(24, 6)) * np.logspace(-2, 2, 6)
    with warnings.catch_warnings(action="error"):
        assert factory(X, np.arange(24) % 14, [setting], 0)(X).shape == (1, 24, 14)
