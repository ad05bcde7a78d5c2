"""Costs through Pipeline, cross-validation and searches, against loops written by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from cstext.metrics import cost_scorer
from tests.contract.cases import (
    NAMES,
    M,
    X,
    make_cost_vectors,
    make_estimator,
    make_labelled_matrix,
    parametrize_classifiers,
    y,
)

FOLDS = KFold(2, shuffle=True, random_state=0)
GRID = {"pca__n_components": [1, 2]}


def make_scaled_pipeline(cls, n_components=2, **parameters):
    return make_pipeline(PCA(n_components), make_estimator(cls, **parameters))


def compute_held_out_cost(cls, costs, train, test, n_components):
    pca = PCA(n_components).fit(X[train])
    model = make_estimator(cls).fit(pca.transform(X[train]), y[train], costs=costs[train])
    return costs[test, model.predict(pca.transform(X[test]))].mean()


def compute_fold_costs(cls, costs, rows, n_components):
    folds = FOLDS.split(rows)
    return np.array(
        [compute_held_out_cost(cls, costs, rows[a], rows[b], n_components) for a, b in folds]
    )


def convert_to_frames(rows, costs):
    index = pd.Index(1000 - rows)
    features = pd.DataFrame(X[rows], index, ["u", "v"])
    table = pd.DataFrame(costs[rows], index, NAMES[: costs.shape[1]]).iloc[:, ::-1]
    return features, pd.Series(NAMES[y[rows]], index), table


@parametrize_classifiers()
@pytest.mark.parametrize("K", [2, 3])
def test_plain_search_selects_on_the_matrix(cls, K):
    rows, costs = np.flatnonzero(y < K), M[y, :K]
    features, labels, _ = convert_to_frames(rows, costs)
    model = make_scaled_pipeline(cls, cost_matrix=make_labelled_matrix().iloc[:K, :K])
    search = GridSearchCV(model, GRID, cv=FOLDS).fit(features, labels)
    by_hand = [1 - compute_fold_costs(cls, costs, rows, n).mean() for n in (1, 2)]
    assert_allclose(search.cv_results_["mean_test_score"], by_hand, atol=1e-12)


@parametrize_classifiers()
def test_each_examples_costs_are_split_with_the_folds(cls):
    rows, costs = np.arange(len(y)), make_cost_vectors(cls)
    features, labels, table = convert_to_frames(rows, costs)
    by_hand = compute_fold_costs(cls, costs, rows, 2)
    with config_context(enable_metadata_routing=True):
        plain = cross_val_score(make_scaled_pipeline(cls), X, y, cv=FOLDS, params={"costs": costs})
        scored = cross_val_score(
            make_scaled_pipeline(cls),
            features,
            cv=FOLDS,
            params={"costs": table},
            scoring=cost_scorer(),
        )
        labelled_too = cross_val_score(
            make_scaled_pipeline(cls), features, labels, cv=FOLDS, params={"costs": table}
        )
    assert_allclose([1 - plain, -scored, 1 - labelled_too], [by_hand] * 3, atol=1e-12)


@parametrize_classifiers()
def test_nested_cross_validation(cls):
    costs, by_hand = make_cost_vectors(cls), []
    for train, test in FOLDS.split(X):
        best = min((1, 2), key=lambda n: compute_fold_costs(cls, costs, train, n).mean().round(9))
        by_hand.append(1 - compute_held_out_cost(cls, costs, train, test, best))
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(make_scaled_pipeline(cls), GRID, cv=FOLDS)
        assert_allclose(cross_val_score(search, X, y, cv=FOLDS, params={"costs": costs}), by_hand)
