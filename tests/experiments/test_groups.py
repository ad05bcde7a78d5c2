import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cstext import OSRSVM, OSRSVMCV, BestConstantClassifier
from cstext.experiments import Problem, compare, draw

# Four copies each of rows with uninformative features: only leakage makes them predictable.
groups = np.random.default_rng(0).permutation(np.arange(60).repeat(4))
X, y = np.random.default_rng(1).normal(size=(60, 4))[groups], groups % 2
GROUPED = Problem(X, y, groups=groups)
C_GRID = [0.001, 100]


def run_comparison(methods, dataset, runs=1, **options):
    return compare(methods, dataset, runs=runs, progress=False, **options)


@pytest.mark.parametrize("options", [{}, {"cost_matrix": [[0, 2], [1, 0]]}, {"test_size": 15}])
def test_train_and_test_groups_are_disjoint(options):
    run = draw(GROUPED, 0, **options)
    assert sorted([*run.train, *run.test]) == list(range(240))
    assert not set(groups[run.train]) & set(groups[run.test])
    assert len(set(run.groups_test)) == 15
    assert (np.diff(run.train) < 0).any()
    assert set(run.test) != set(draw(GROUPED, 1, **options).test)


def test_split_is_invariant_to_group_labels():
    renamed = {"data": X, "target": y, "groups": pd.Series(-groups).astype(str)}
    assert draw(renamed, 0).test.tolist() == draw(GROUPED, 0).test.tolist()


def test_group_split_prevents_duplicate_row_leakage():
    nearest_neighbor = KNeighborsClassifier(1)
    assert run_comparison(nearest_neighbor, (X, y), runs=5).mean_cost.mean() < 0.05
    assert run_comparison(nearest_neighbor, GROUPED, runs=5).mean_cost.mean() > 0.35


@pytest.mark.parametrize("costs", [None, 1 - np.eye(2)[y]])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_groups_reach_inner_folds(monkeypatch, costs, in_pipeline):
    problem, recorded_groups, fit = Problem(X, y, costs=costs, groups=groups), [], OSRSVMCV._fit

    def record_groups(self, X, costs):
        recorded_groups.append(costs.groups)
        fit(self, X, costs)

    monkeypatch.setattr(OSRSVMCV, "_fit", record_groups)
    run_comparison(
        make_pipeline(FunctionTransformer(), OSRSVMCV(C_GRID)) if in_pipeline else OSRSVMCV(C_GRID),
        problem,
    )
    assert recorded_groups[0].tolist() == pd.factorize(groups[draw(problem, 0).train])[0].tolist()


def test_groups_reach_the_splitter_of_a_search():
    search, run = GridSearchCV(OSRSVM(), {"C": C_GRID}, cv=GroupKFold(3)), draw(GROUPED, 0)
    row = run_comparison(search, GROUPED).iloc[0]
    search.fit(run.X_train, run.y_train, groups=run.groups_train)
    assert row.chosen == search.best_params_
    assert row.error_rate == np.mean(search.predict(run.X_test) != run.y_test)


def test_methods_without_folds_are_not_given_groups():
    methods = [BestConstantClassifier(), AdaBoostClassifier(n_estimators=2), OSRSVM()]
    assert run_comparison(methods, GROUPED).n_test.tolist() == [60] * 3


@pytest.mark.parametrize("cv", [2, GroupKFold(2)])
def test_groups_reach_a_candidate_of_a_grid(monkeypatch, cv):
    recorded_groups, fit = [], OSRSVMCV._fit

    def record_groups(self, X, costs):
        recorded_groups.append(np.bincount(costs.groups).tolist())
        fit(self, X, costs)

    monkeypatch.setattr(OSRSVMCV, "_fit", record_groups)
    # The noise makes the copies distinct, so only groups= can put them together.
    noisy = X + np.random.default_rng(2).normal(scale=0.01, size=X.shape)
    search = GridSearchCV(make_pipeline(OSRSVM()), {"osrsvm": [OSRSVMCV(C_GRID)]}, cv=cv)
    run_comparison(search, Problem(noisy, y, groups=groups))
    assert recorded_groups[-1] == [4] * 45


@pytest.mark.parametrize("cv", [2, GroupKFold(2)])
def test_unroutable_groups_raise(cv):
    pipeline = make_pipeline(KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"kneighborsclassifier": [OSRSVMCV(C_GRID)]}, cv=cv)
    with pytest.raises(ValueError, match="does not pass groups="):
        run_comparison(search, GROUPED)


def test_groups_for_an_outer_splitter_do_not_reach_the_candidates():
    grid = {"osrsvm": [KNeighborsClassifier()]}
    search = GridSearchCV(make_pipeline(OSRSVM()), grid, cv=GroupKFold(2), error_score="raise")
    assert (
        run_comparison(search, GROUPED).error_rate[0]
        == run_comparison(grid["osrsvm"], GROUPED).error_rate[0]
    )


def test_invalid_groups_raise():
    with pytest.raises(ValueError, match="cannot be stratified"):
        draw(GROUPED, 0, stratify=True)
    with pytest.raises(ValueError, match="each of 240 rows"):
        draw(Problem(X, y, groups=groups[1:]), 0)
    with pytest.raises(ValueError, match="index of groups differs"):
        draw(Problem(pd.DataFrame(X), y, groups=pd.Series(groups)[::-1]), 0)


def test_store_key_depends_on_groups_even_for_equal_splits(tmp_path):
    regrouped, run = groups.copy(), draw(GROUPED, 0)
    first, second = np.unique(groups[run.train])[:2]
    regrouped[np.flatnonzero(groups == first)[-1]] = second
    other = Problem(X, y, groups=regrouped)
    assert draw(other, 0).test.tolist() == run.test.tolist()
    for problem in (GROUPED, other, GROUPED):
        run_comparison(BestConstantClassifier(), problem, store=tmp_path)
    assert len(list(tmp_path.rglob("*.json"))) == 2
