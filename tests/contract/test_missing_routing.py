"""Costs that cannot reach the scorer stop a search, which would otherwise suppress the error."""

import warnings
from functools import partial

import joblib
import pytest
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from cstext import RegressionReduction
from cstext.metrics import cost_scorer
from tests.contract.cases import (
    M,
    X,
    make_cost_vectors,
    make_estimator,
    parametrize_classifiers,
    y,
)

ADVICE = "enable_metadata_routing=True"
MODEL, GRID, COSTS = RegressionReduction(), {"n_jobs": [None, 1]}, {"costs": M[y]}
SEARCH = GridSearchCV(MODEL, GRID, cv=2)

CALLS = {
    "grid": lambda **options: GridSearchCV(MODEL, GRID, **options).fit(X, y, **COSTS),
    "halving": lambda **options: HalvingGridSearchCV(MODEL, GRID, **options).fit(X, y, **COSTS),
    "cross_val_score": lambda **options: cross_val_score(MODEL, X, y, params=COSTS, **options),
    "cross_validate": lambda **options: cross_validate(MODEL, X, y, params=COSTS, **options),
    "learning_curve": lambda **options: model_selection.learning_curve(
        MODEL, X, y, params=COSTS, **options
    ),
    "nested": lambda **options: cross_val_score(SEARCH, X, y, params=COSTS, **options),
    "nested under accuracy": lambda **options: GridSearchCV(
        SEARCH, {}, scoring="accuracy", **options
    ).fit(X, y, **COSTS),
}


@pytest.mark.parametrize("call_name", CALLS)
@pytest.mark.parametrize("backend", ["sequential", "threading"])
@pytest.mark.parametrize("action", ["ignore", "default"])
def test_missing_routing_raises_under_any_backend_and_warnings_filter(call_name, backend, action):
    with joblib.parallel_config(backend=backend), warnings.catch_warnings(action=action):
        for _ in range(2):  # By default a warning is issued only once.
            with pytest.raises(ValueError, match=ADVICE):
                CALLS[call_name](cv=2, n_jobs=2)


@pytest.mark.filterwarnings("ignore")
def test_missing_routing_error_propagates_from_worker_processes():
    for call_name in ("nested", "grid"):
        with pytest.raises(ValueError, match=ADVICE):
            CALLS[call_name](cv=2, n_jobs=2)


@parametrize_classifiers()
def test_search_without_routing_stops_and_names_the_fix(cls):
    search = GridSearchCV(make_estimator(cls), {"cost_matrix": [None]}, cv=2)
    with pytest.raises(ValueError, match=ADVICE):
        search.fit(X, y, costs=make_cost_vectors(cls))
    assert not hasattr(search, "best_estimator_")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"error_score": 0},
        {"error_score": "raise"},
        {"scoring": cost_scorer()},
        {"scoring": {"cost": cost_scorer(), "accuracy": "accuracy"}},
    ],
    ids=str,
)
def test_missing_routing_raises_for_any_error_score_and_scoring(options):
    params = {"regressionreduction__costs": M[y]}
    with pytest.raises(ValueError, match=ADVICE):
        cross_validate(make_pipeline(PCA(), MODEL), X, y, params=params, **options)


def test_search_with_a_scorer_that_has_no_costs_stops():
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, scoring=cost_scorer())
    with pytest.raises(ValueError, match="no costs for DecisionTreeClassifier"):
        search.fit(X, y)


def test_missing_costs_error_leaves_warning_filters_unchanged():
    model = RegressionReduction().fit(X, y, costs=M[y])
    filters = list(warnings.filters)
    for score in (model.score, make_pipeline(model).score, partial(cost_scorer(), model)):
        with pytest.raises(ValueError, match=ADVICE):
            score(X, y)
    with pytest.raises(ValueError, match=ADVICE):
        CALLS["grid"](cv=2)
    assert warnings.filters == filters
