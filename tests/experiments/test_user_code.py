"""`compare` with the user's own estimators: they get the costs, and an edit reruns them."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from cstext import BestConstantClassifier
from cstext.costs import cost_vectors
from cstext.experiments import Problem, compare
from cstext.metrics import cost_scorer

X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)))
y = np.where(np.arange(80) % 4 == 0, "fraud", "ok")
MATRIX = {"ok": {"ok": 0, "fraud": 1}, "fraud": {"ok": 50, "fraud": 0}}
WITH_MATRIX = Problem(X, y, cost_matrix=MATRIX)
WITH_VECTORS = Problem(X, y, costs=cost_vectors(y, MATRIX))


class UserClassifier(ClassifierMixin, BaseEstimator):
    def fit_constant(self, X, y, cost_matrix=None, costs=None):
        self.model_ = BestConstantClassifier(cost_matrix=cost_matrix).fit(X, y, costs=costs)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


class MatrixInConstructor(UserClassifier):
    def __init__(self, cost_matrix=None):
        self.cost_matrix = cost_matrix

    def fit(self, X, y):
        return self.fit_constant(X, y, self.cost_matrix)


class CostsInConstructor(UserClassifier):
    def __init__(self, costs=None):
        self.costs = costs

    def fit(self, X, y):
        return self.fit_constant(X, y, self.costs)


class CostsInFit(UserClassifier):
    def fit(self, X, y, costs=None):
        return self.fit_constant(X, y, costs=costs)


class BothForms(MatrixInConstructor):
    def fit(self, X, y, costs=None):
        return self.fit_constant(X, y, self.cost_matrix, costs)


def make_pipeline(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def make_search(initial, *candidates):
    grid = {"model": list(candidates)} if candidates else {}
    options = {"scoring": cost_scorer(), "cv": 2, "error_score": "raise"}
    return GridSearchCV(make_pipeline(initial), grid, **options)


def compute_cost(method, problem, **options):
    return compare(method, problem, runs=1, progress=False, **options).mean_cost[0]


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, make_search])
@pytest.mark.parametrize("cls", [MatrixInConstructor, CostsInConstructor, CostsInFit, BothForms])
def test_user_estimator_gets_the_costs_or_raises(cls, wrap):
    # Always deciding "fraud" costs under 1; the cost-blind "ok" costs about 12.
    expected = compute_cost(BestConstantClassifier(), WITH_MATRIX)
    assert compute_cost(wrap(cls()), WITH_MATRIX) == expected < 1
    if cls in (CostsInFit, BothForms):
        assert compute_cost(wrap(cls()), WITH_VECTORS) == expected
    else:
        with pytest.raises(ValueError, match=f"{cls.__name__} takes only a matrix"):
            compute_cost(wrap(cls()), WITH_VECTORS)


def test_user_estimator_gets_the_costs_in_a_mixed_grid_and_an_ensemble():
    assert compute_cost(make_search(BestConstantClassifier(), CostsInFit()), WITH_MATRIX) < 1
    assert compute_cost(VotingClassifier([("user", MatrixInConstructor())]), WITH_MATRIX) < 1
    with pytest.raises(ValueError, match="does not pass costs="):
        compute_cost(make_search(GaussianNB(), CostsInFit()), WITH_MATRIX)


@pytest.mark.parametrize(
    ("own_matrix", "truth", "decision"), [(np.eye(2), 0, 1), ({}, "fraud", "ok")]
)
def test_matrix_keeps_the_form_of_the_constructor_argument(own_matrix, truth, decision):
    recorded_costs = []

    class Recorder(MatrixInConstructor):
        def fit(self, X, y):
            recorded_costs.append(self.cost_matrix[truth][decision])
            return super().fit(X, y)

    compute_cost(Recorder(own_matrix), WITH_MATRIX)
    assert recorded_costs == [50]
    with pytest.raises(ValueError, match="has a cost_matrix"):
        compute_cost(Recorder(own_matrix), (X, y))


METHOD = """
import importlib
from sklearn.dummy import DummyClassifier

class Method(DummyClassifier):
    def fit(self, X, y):
        {statement}
        self.strategy, self.constant = "constant", decide()
        return super().fit(X, y)
"""
SOURCES = {
    "__init__.py": "",
    "rules.py": 'DECISION = "ok"\ndef decide(): return DECISION\n',
    "indirect.py": "from .rules import decide\n",
    "lazy.py": "def decide():\n    from . import rules\n    return rules.decide()\n",
    "unused.py": "",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    directory = tmp_path / "user_package"
    directory.mkdir()
    for name, source in SOURCES.items():
        (directory / name).write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield directory
    unload_package()


def unload_package():
    for name in [name for name in sys.modules if name.startswith("user_package")]:
        del sys.modules[name]


def compare_with_store(package):
    """Return the cost of the package's method, and the number of results in the store."""
    method, store = importlib.import_module("user_package.method").Method(), package / "results"
    return compute_cost(method, WITH_MATRIX, store=store), len(list(store.iterdir()))


def edit_rules(package, old='"ok"', new='"fraud"'):
    (package / "rules.py").write_text(SOURCES["rules.py"].replace(old, new), encoding="utf-8")


@pytest.mark.parametrize(
    "statement",
    [
        "import user_package.rules; decide = user_package.rules.decide",
        "import user_package.rules as rules; decide = rules.decide",
        "from user_package.rules import decide",
        "from user_package import rules; decide = rules.decide",
        "from .rules import decide",
        "from .indirect import decide",
        "from .lazy import decide",
        "decide = importlib.import_module('user_package.rules').decide",
        "decide = importlib.import_module(f'user_package.{\"RULES\".lower()}').decide",
        "decide = __import__('user_package.lazy', fromlist=['decide']).decide",
    ],
)
def test_editing_a_module_imported_inside_fit_reruns(package, statement):
    (package / "method.py").write_text(METHOD.format(statement=statement), encoding="utf-8")
    first = compare_with_store(package)
    assert first[0] > 1
    assert compare_with_store(package) == first  # The module is loaded this time.
    edit_rules(package)
    unload_package()
    assert compare_with_store(package) == (compute_cost(BestConstantClassifier(), WITH_MATRIX), 2)


def test_editing_a_submodule_of_a_global_package_reruns(package):
    source = METHOD.format(statement="decide = user_package.rules.decide")
    (package / "method.py").write_text(f"import user_package.rules\n{source}", encoding="utf-8")
    assert compare_with_store(package)[0] > 1
    edit_rules(package)
    unload_package()
    assert compare_with_store(package)[0] < 1


@pytest.mark.parametrize("old", ['"ok"', "DECISION\n"])
def test_result_of_a_stale_module_is_not_reused_after_a_reload(package, old):
    source = METHOD.format(statement="from .rules import decide")
    (package / "method.py").write_text(source, encoding="utf-8")
    first = compare_with_store(package)
    (package / "unused.py").write_text("EDITED = True", encoding="utf-8")
    assert compare_with_store(package) == first
    edit_rules(package, old, '"fraud"\n')
    assert compare_with_store(package)[0] == first[0]  # The loaded code still runs.
    importlib.reload(sys.modules["user_package.rules"])
    assert compare_with_store(package)[0] < 1
