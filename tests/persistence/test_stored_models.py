"""Models that a release saved must load in every later one and give the same outputs.

Each release adds an archive with ``stored_models/store_models.py``; none is ever regenerated.
"""

import gzip
import io
import json
import pickle
import runpy
import tarfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.linear_model import LogisticRegression

import cstext
from cstext import load_model
from cstext.base.versioning import VersionedState

DIRECTORY = Path(__file__).parents[1] / "stored_models"
decode_input = runpy.run_path(str(DIRECTORY / "store_models.py"))["decode_input"]


def read_archives():
    """Return the content of each file by ``release/name``, and each case's input and outputs."""
    files, records = {}, {}
    for path in sorted(DIRECTORY.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            for member in archive:
                name, _, suffix = member.name.partition(".")
                key, content = f"{path.name[:-7]}/{name}", archive.extractfile(member).read()
                if suffix == "json":
                    record = json.loads(content)
                    records[key] = decode_input(record["X"]), record["outputs"]
                else:
                    files[key] = content
    for path in sorted(DIRECTORY.glob("*.pickle.gz")):
        for name, stored in pickle.loads(gzip.decompress(path.read_bytes())).items():
            key = f"{path.name[:-10]}/iris-{name}"
            files[key], records[key] = stored["model"], (load_iris().data[::3], stored["answers"])
    return files, records


FILES, RECORDS = read_archives()
# The cases in which the user supplied a scikit-learn estimator.
EXTERNAL_ESTIMATOR_SUFFIXES = (
    "-SVR",
    "-ridge",
    "-SVC",
    "-dummy",
    "-pipeline",
    "-search",
    "-frozen",
    "-others",
)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load_case(key):
    return load_model(io.BytesIO(FILES[key]))


def check_outputs(model, X, outputs):
    if isinstance(outputs, list):
        for each, expected in zip(model, outputs, strict=True):
            check_outputs(each, X, expected)
        return
    if isinstance(model, VersionedState):
        assert model.get_params(deep=False)
    for method, expected in outputs.items():
        actual = getattr(model, method)(X)
        if actual.dtype.kind == "f":
            assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)
        else:
            assert_array_equal(actual, expected)


@pytest.mark.parametrize("key", RECORDS)
def test_load_model_reproduces_outputs_and_saves_in_current_format(key):
    model = load_case(key)
    check_outputs(model, *RECORDS[key])
    check_outputs(pickle.loads(pickle.dumps(model)), *RECORDS[key])


@pytest.mark.parametrize(
    "key", [key for key in RECORDS if not key.endswith(EXTERNAL_ESTIMATOR_SUFFIXES)]
)
def test_default_model_loads_without_warning_and_keeps_no_scikit_learn_object(key):
    with warnings.catch_warnings(action="error", category=InconsistentVersionWarning):
        content = pickle.dumps(load_case(key))
    assert b"sklearn" not in content
    assert b"Stub" not in content


@pytest.mark.parametrize("key", RECORDS)
def test_plain_load_reproduces_outputs_or_raises(key):
    try:
        model = joblib.load(io.BytesIO(FILES[key]))
    except (ImportError, AttributeError, ValueError) as error:
        message = str(error)
    else:
        check_outputs(model, *RECORDS[key])
        return
    assert "cstext." in message  # It names load_model, or the module that has moved.


@pytest.mark.parametrize("key", [key for key in RECORDS if key.endswith("/AutoCostClassifier")])
def test_migrated_auto_reports_its_members_and_refits(key):
    model, (X, _) = load_case(key), RECORDS[key]
    assert {"extra trees", "boosting"} < set(model.members_.index)
    assert "boosting" in model.report()
    assert set(model.fit(X, np.array(list("abc") * 4)).predict(X)) <= set("abc")


def test_user_estimators_in_the_same_file_stay_scikit_learn_objects():
    before, _, after = load_case("0.2.0/Auto-among-others")
    assert type(before) is type(after) is LogisticRegression
    assert type(load_case("0.2.0/MinimumRiskClassifier-dummy").estimator_) is DummyClassifier


def test_default_members_load_even_if_scikit_learn_has_removed_their_classes():
    content = FILES["0.2.0/iris-AutoCostClassifier"]
    renamed = content.replace(b"sklearn.linear_model._logistic", b"sklearn.linear_model._obsolete")
    assert renamed != content
    check_outputs(load_model(io.BytesIO(renamed)), *RECORDS["0.2.0/iris-AutoCostClassifier"])


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_stored_scorer_and_unfitted_estimators_are_usable(release):
    X, y = np.zeros((3, 1)), ["a", "c", "c"]
    assert load_case(f"{release}/scorer")(DummyClassifier().fit(X, y), X, y) == -2 / 3
    for model in load_case(f"{release}/unfitted"):
        assert vars(model) == vars(type(model)())


def test_every_public_estimator_has_a_stored_model():
    exported = [getattr(cstext, name) for name in cstext.__all__]
    names = {c.__name__ for c in exported if isinstance(c, type) and issubclass(c, BaseEstimator)}
    assert names <= {key.partition("/")[2] for key in RECORDS}
