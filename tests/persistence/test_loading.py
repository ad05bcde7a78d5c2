"""What a saved model may contain, its format version, and the hooks of the migration."""

import io
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

from cstext import AutoCostClassifier, BestConstantClassifier, MinimumRiskClassifier, load_model
from cstext.base import versioning
from cstext.persistence import loading, migration
from tests.contract.cases import (
    ESTIMATORS,
    M,
    X,
    compute_outputs,
    make_estimator,
    make_sample,
    parametrize_classes,
    y,
)

ALLOWED_PACKAGES = {"cstext", "numpy", "builtins", "functools"}


def find_pickled_packages(model):
    """Protocol 3 spells out the module of each global in the argument of one opcode."""
    opcodes = pickletools.genops(pickle.dumps(model, protocol=3))
    return {arg.split()[0].partition(".")[0] for op, arg, _ in opcodes if op.name == "GLOBAL"}


def fit_default_model(cls):
    model = make_estimator(cls)
    return model.fit(X, y if is_classifier(model) else X[:, 0])


@parametrize_classes(ESTIMATORS)
def test_default_model_stores_only_own_classes_and_arrays(cls):
    assert find_pickled_packages(fit_default_model(cls)) <= ALLOWED_PACKAGES


def test_model_of_one_class_stores_only_own_classes_and_arrays():
    model = MinimumRiskClassifier(cost_matrix={0: {0: 0, 1: 1}, 1: {0: 1, 1: 0}}).fit(X, 0 * y)
    assert find_pickled_packages(model) <= ALLOWED_PACKAGES


def test_auto_stores_only_own_classes_and_arrays_for_every_column_and_member():
    numbers, labels = make_sample(150)
    rows = np.arange(150)
    table = pd.DataFrame(numbers, columns=["u", "v"]).assign(
        date=pd.to_datetime(rows, unit="D"),
        grade=pd.Categorical(rows % 3, ordered=True),
        town=[f"t{row % 70}" for row in rows],
        note=[f"please call w{row} today" for row in rows],
    )
    costs = M[labels] * np.where(numbers[:, [0]] > 0, 9, 1)
    model = AutoCostClassifier().fit(table, labels, costs=costs)
    assert model.excess_cost_model_.forests
    assert {"extra trees", "boosting"} < set(model.members_.index)
    assert find_pickled_packages(model) <= ALLOWED_PACKAGES
    wide = sparse.random_array((20, 600), density=0.05, rng=0)
    for features in wide, wide.toarray():
        assert find_pickled_packages(model.fit(features, labels[:20])) <= ALLOWED_PACKAGES


@parametrize_classes(ESTIMATORS)
def test_file_of_a_later_format_raises(cls, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(versioning, "FORMAT_VERSION", 99)
        content = pickle.dumps(make_estimator(cls))
    for load in pickle.load, load_model:
        with pytest.raises(ValueError, match="format 99 by a later release"):
            load(io.BytesIO(content))


def test_class_of_a_later_release_raises():
    content = pickle.dumps(BestConstantClassifier()).replace(b".constant", b".upcoming")
    with pytest.raises(
        ValueError, match=r"cstext\.decision\.upcoming\.BestConstantClassifier.*Upgrade"
    ):
        load_model(io.BytesIO(content))


def test_every_format_has_a_migration():
    assert len(migration.FORMAT_CHANGES) == versioning.FORMAT_VERSION


@pytest.mark.parametrize(
    "moved_names",
    [
        {"cstext.decision.obsolete": "cstext.decision.constant"},
        {
            "cstext.decision.obsolete:BestConstantClassifier": (
                "cstext.decision.constant:BestConstantClassifier"
            )
        },
    ],
)
def test_format_change_moves_renames_and_adds(moved_names, monkeypatch):
    model = fit_default_model(BestConstantClassifier)
    content = pickle.dumps(model).replace(b".constant", b".obsolete")
    change = migration.FormatChange(
        moved_names=moved_names,
        renamed_attributes={BestConstantClassifier: {"cost_scale_": "cost_unit_"}},
        added_attributes={BestConstantClassifier: {"decisions_": lambda model: model.classes_}},
    )
    monkeypatch.setattr(migration, "FORMAT_CHANGES", [*migration.FORMAT_CHANGES, change])
    for module in versioning, loading:
        monkeypatch.setattr(module, "FORMAT_VERSION", len(migration.FORMAT_CHANGES))
    loaded = load_model(io.BytesIO(content))
    assert not hasattr(loaded, "cost_scale_")
    assert_array_equal(loaded.cost_unit_, model.cost_scale_)
    assert_array_equal(loaded.decisions_, model.classes_)


@pytest.mark.parametrize("compress", [0, "zlib", "gzip", "bz2", "lzma", "xz"])
def test_current_model_loads_from_a_path_with_every_compression(compress, tmp_path):
    model = MinimumRiskClassifier(DummyClassifier(), cost_matrix=M).fit(X, y)
    joblib.dump({"model": model}, tmp_path / "model", compress=compress)
    loaded = load_model(tmp_path / "model")["model"]
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(compute_outputs(loaded, X), compute_outputs(model, X))


@pytest.mark.parametrize("compress", [0, "zlib", "gzip", "bz2", "xz"])
def test_truncated_file_raises_with_its_path(compress, tmp_path):
    path = tmp_path / "model.joblib"
    joblib.dump(fit_default_model(BestConstantClassifier), path, compress=compress)
    content = path.read_bytes()
    for size in range(0, len(content) - 20, 7):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"model\.joblib is not a complete"):
            load_model(path)


def test_non_pickle_file_raises():
    with pytest.raises(ValueError, match="not a complete pickle"):
        load_model(io.BytesIO(b"age,income\n1,2\n"))


def test_unreadable_external_estimator_raises_its_own_error_with_advice():
    content = pickle.dumps(MinimumRiskClassifier(DecisionTreeClassifier()))
    with pytest.raises(ImportError, match="version of scikit-learn that saved it"):
        load_model(io.BytesIO(content.replace(b"tree._classes", b"tree._removed")))
