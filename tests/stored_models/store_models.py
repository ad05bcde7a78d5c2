"""Write the archive of fitted models for the installed release: ``python store_models.py 0.2.0``.

Each release adds one archive, and none is ever regenerated. A case is a model file, as a user
would save it, and a JSON file with an input and the model's outputs.

External estimators follow their own library's rules, so the cases use ones whose fitted attributes
are plain arrays. scikit-learn 1.10 cannot read a decision tree of 1.9.
"""

import gzip
import io
import json
import pickle
import sys
import tarfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC, SVR

import cstext
from cstext import AutoCostClassifier, MinimumRiskClassifier, RegressionReduction
from cstext.metrics import cost_scorer
from cstext.svm import CalibratedSVC

METHODS = ["predict", "decision_function", "predict_cost", "predict_proba"]
LABELS = np.array(["a", "b", "c"])
VALUES = np.array([[0, 1, 2], [5, 0, 1], [9, 3, 0]])
MATRIX = {
    truth: dict(zip("abc", row, strict=True))
    for truth, row in zip("abc", VALUES.tolist(), strict=True)
}
EXTRA_DECISION = {truth: {**row, "ask": 0.8} for truth, row in MATRIX.items()}
TEST_ROW_COUNT = 12


def dump_with_joblib(model, **options):
    file = io.BytesIO()
    joblib.dump(model, file, **options)
    return file.getvalue()


SERIALIZERS = {
    "pickle": pickle.dumps,
    "joblib": dump_with_joblib,
    "pickle5": partial(pickle.dumps, protocol=5),
    "joblib.z": partial(dump_with_joblib, compress=3),
    "pickle2": partial(pickle.dumps, protocol=2),
    "pickle1": partial(pickle.dumps, protocol=1),
    "joblib.xz": partial(dump_with_joblib, compress=("xz", 3)),
    "pickle.gz": lambda model: gzip.compress(pickle.dumps(model), mtime=0),
}


def encode_input(X):
    """Return `X` as JSON values."""
    if sparse.issparse(X):
        entries = X.tocoo()
        indices = [entries.row.tolist(), entries.col.tolist()]
        return {"shape": X.shape, "values": entries.data.tolist(), "indices": indices}
    if isinstance(X, pd.DataFrame):
        return {"columns": {name: encode_column(column) for name, column in X.items()}}
    return {"rows": X.tolist()}


def encode_column(column):
    values = column.astype(str) if column.dtype.kind in "mM" else column
    encoded = {"values": values.astype(object).where(column.notna(), None).tolist()}
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories.tolist()
        return {**encoded, "dtype": {"categories": categories, "ordered": column.cat.ordered}}
    return {**encoded, "dtype": str(column.dtype)}


def decode_input(encoded):
    """Invert `encode_input`."""
    if "rows" in encoded:
        return np.array(encoded["rows"])
    if "columns" in encoded:
        columns = encoded["columns"].items()
        return pd.DataFrame({name: decode_column(**column) for name, column in columns})
    return sparse.csr_array((encoded["values"], encoded["indices"]), shape=tuple(encoded["shape"]))


def decode_column(values, dtype):
    dtype = pd.CategoricalDtype(**dtype) if isinstance(dtype, dict) else dtype
    return pd.Series(values, dtype=dtype)


def make_data(row_count, class_count=3, feature_count=3):
    """Return `row_count` training rows, then the test rows."""
    rng = np.random.default_rng(0)
    codes = np.arange(row_count + TEST_ROW_COUNT) % class_count
    X = rng.normal(size=(len(codes), feature_count))
    X[:, :3] += 1.8 * np.eye(3)[codes]
    return X.round(2), codes


def make_costs(X, codes):
    """Return cost vectors whose scale and minimum both depend on the features."""
    amounts = np.exp(X[:, [2]] / 2)
    return pd.DataFrame((VALUES[codes] * amounts + X[:, [0]].round()).round(2), columns=LABELS)


def generate_estimator_cases():
    """Yield the name, model, features, labels and other arguments of `fit` of each case."""
    X, codes = make_data(30)
    y, costs = LABELS[codes], make_costs(X, codes)
    frame, sparse_X = pd.DataFrame(X, columns=list("uvw")), sparse.csr_array(X * (np.abs(X) > 0.5))
    exported = [getattr(cstext, name) for name in cstext.__all__]
    classes = [each for each in exported if isinstance(each, type)] + [CalibratedSVC]
    if find_spec("cstext.calibration"):
        from cstext.calibration import CalibratedScores

        classes.append(CalibratedScores)
        calibrated = MinimumRiskClassifier(CalibratedScores(), cost_matrix=EXTRA_DECISION)
        yield "MinimumRiskClassifier-CalibratedScores", calibrated, X, y, {}
        yield "CalibratedScores-SVC", CalibratedScores(SVC()), X, y, {}
    for cls in classes:
        name, parameters = cls.__name__, cls().get_params()
        if cls is AutoCostClassifier:
            continue
        target = y if is_classifier(cls()) else X[:, 0] + codes
        make_model = partial(cls, cost_matrix=MATRIX) if "cost_matrix" in parameters else cls
        yield name, make_model(), frame, target, {}
        yield f"{name}-sparse", make_model(), sparse_X, target, {}
        yield f"{name}-binary", cls(), X, codes % 2, {}
        if "cost_matrix" in parameters:
            yield f"{name}-extra-decision", cls(cost_matrix=EXTRA_DECISION), X, y, {}
            if cls is not MinimumRiskClassifier:
                yield f"{name}-cost-vectors", cls(), X, y, {"costs": costs}
        if "kernel" in parameters:
            yield f"{name}-linear", make_model(kernel="linear"), X, target, {}
            yield f"{name}-rbf", make_model(kernel="rbf"), X, target, {}
        if {"C", "cv"} <= parameters.keys():
            yield f"{name}-tuned", make_model(C=[0.1, 1, 10], cv=2), X, target, {}
        if {"estimator", "kernel"} <= parameters.keys():
            yield f"{name}-SVC", make_model(estimator=SVC()), X, y, {}
    make_minimum_risk = partial(MinimumRiskClassifier, cost_matrix=MATRIX)
    one_class = np.full(len(y), "b")
    yield "MinimumRiskClassifier-one-class", make_minimum_risk(), X, one_class, {}
    yield "MinimumRiskClassifier-one-class-SVC", make_minimum_risk(SVC()), X, one_class, {}
    yield "MinimumRiskClassifier-dummy", make_minimum_risk(DummyClassifier()), X, y, {}
    yield "MinimumRiskClassifier-CalibratedSVC", make_minimum_risk(CalibratedSVC()), X, y, {}
    pipeline = make_pipeline(StandardScaler(), GaussianNB())
    yield "MinimumRiskClassifier-pipeline", make_minimum_risk(pipeline), X, y, {}
    table = pd.DataFrame(MATRIX).T
    yield "MinimumRiskClassifier-table", make_minimum_risk(cost_matrix=table), X, y, {}
    for name, regressor in {"ridge": Ridge(), "SVR": SVR()}.items():
        yield f"RegressionReduction-{name}", RegressionReduction(regressor), X, y, {"costs": costs}
    smooth = cstext.OneSidedReduction(cstext.SmoothOneSidedRegressor(), cost_matrix=MATRIX)
    yield "OneSidedReduction-smooth", smooth, X, y, {}


def make_columns(codes):
    """Return each kind of column that `AutoCostClassifier` reads, informative about `codes`."""
    rng, size = np.random.default_rng(1), len(codes)
    noise, is_missing = rng.random(size), np.arange(size) % 7 == 3
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(60 * codes + (90 * noise).round(), "D")
    grades = np.array(["low", "mid", "high"])[codes + (noise > 0.6)]
    return {
        "number": np.where(is_missing, np.nan, (codes + noise).round(2)),
        "strays": np.where(is_missing, "?", (10 * codes + 20 * noise).round(2).astype(str)),
        "flag": (codes > 0) ^ (noise > 0.8),
        "duration": pd.to_timedelta((5 * codes + 9 * noise).round(), "h"),
        "date": days,
        "zoned": days.tz_localize("UTC"),
        "date_text": days.strftime("%Y-%m-%d"),
        "town": np.where(
            is_missing, None, np.array(["Malmö", "Umeå", "St  Ives"])[codes + (noise > 0.7)]
        ),
        "code": pd.Categorical(codes + 2 * (noise > 0.5)),
        "grade": pd.Categorical(grades, ["low", "mid", "high"], ordered=True),
        "empty": np.full(size, np.nan),
    }


def generate_auto_cases():
    """Yield the cases of `AutoCostClassifier`, whose trees and boosting require 64 rows."""
    make_auto = partial(AutoCostClassifier, cost_matrix=MATRIX)
    X, codes = make_data(66)
    y = LABELS[codes]
    yield "AutoCostClassifier", make_auto(), X, y, {}
    yield "Auto-one-class", make_auto(), X, np.full(len(y), "b"), {}
    X, codes = make_data(66, class_count=2)
    y = LABELS[codes]
    yield "Auto-binary", AutoCostClassifier(), X, codes, {}
    yield "Auto-cost-forests", AutoCostClassifier(), X, y, {"costs": make_costs(X, codes)}
    scaler = MaxAbsScaler()
    yield "Auto-pipeline", make_pipeline(scaler, make_auto()), X, y, {}
    # The user's own estimators, before and after Auto, share a class with one of its members.
    candidates = [LogisticRegression(), make_auto(), LogisticRegression()]
    yield "Auto-among-others", candidates, X, y, {}

    X, codes = make_data(30, class_count=2)
    y, rng = LABELS[codes], np.random.default_rng(2)
    yield "Auto-extra-decision", make_auto(cost_matrix=EXTRA_DECISION), X, y, {}
    search = GridSearchCV(make_auto(), {"random_state": [0, 1]}, scoring=cost_scorer(MATRIX), cv=2)
    yield "Auto-search", search, X, y, {}
    frozen = FrozenEstimator(make_auto().fit(X[:30], y[:30]))
    yield "Auto-frozen", MinimumRiskClassifier(frozen, cost_matrix=EXTRA_DECISION), X, y, {}
    columns = pd.DataFrame(make_columns(codes))
    yield "Auto-columns", make_auto(), columns, y, {}
    yield "Auto-useless-columns", make_auto(), columns[["empty"]], y, {}
    yield "Auto-narrow-sparse", make_auto(), sparse.csr_array(X * (X > 0)), y, {}
    phrases = np.array(["Refund my BROKEN order, now!", "thanks for a lovely café order"])
    words = rng.integers(0, 150, (len(y), 3))
    texts = [f"{phrases[k]} w{a} w{b} w{c} w{c}" for k, (a, b, c) in zip(codes, words, strict=True)]
    yield "Auto-text", make_auto(), pd.DataFrame({"note": texts, "x": X[:, 0]}), y, {}
    short_texts = [f"{phrases[k]} n{index}" for index, k in enumerate(codes)]
    yield "Auto-few-words", make_auto(), pd.DataFrame({"note": short_texts}), y, {}
    wide = np.zeros((len(y), 600))
    wide[:, ::15] = (rng.random((len(y), 40)) < 0.2) * rng.integers(1, 5, (len(y), 40))
    wide[:, 1], wide[-3:, 2] = 3 * codes, 1
    yield "Auto-wide-sparse", make_auto(), sparse.csr_array(wide), y, {}
    X, codes = make_data(16, class_count=2, feature_count=205)
    yield "Auto-wide-dense", make_auto(), X + codes[:, None] / 2, LABELS[codes], {}
    levels = np.arange(132 + TEST_ROW_COUNT) % 66
    towns = pd.DataFrame({"town": [f"t{level}" for level in levels]})
    yield "Auto-many-levels", make_auto(), towns, LABELS[levels % 2], {}


def compute_outputs(model, X):
    """Return the outputs of a model, or of each model in a list."""
    if isinstance(model, list):
        return [compute_outputs(each, X) for each in model]
    return {name: getattr(model, name)(X).tolist() for name in METHODS if hasattr(model, name)}


def generate_files():
    """Yield the name and the content of each file of the archive."""
    cases = [*generate_estimator_cases(), *generate_auto_cases()]
    for index, (name, model, X, y, arguments) in enumerate(cases):
        train, test = slice(-TEST_ROW_COUNT), slice(-TEST_ROW_COUNT, None)
        training_arguments = {key: value[train] for key, value in arguments.items()}
        for each in model if isinstance(model, list) else [model]:
            each.fit(X[train], y[train], **training_arguments)
        encoded = encode_input(X[test])
        record = {"X": encoded, "outputs": compute_outputs(model, decode_input(encoded))}
        suffix = list(SERIALIZERS)[index % len(SERIALIZERS)]
        yield f"{name}.json", json.dumps(record).encode()
        yield f"{name}.{suffix}", SERIALIZERS[suffix](model)
    yield "scorer.pickle", pickle.dumps(cost_scorer(MATRIX))
    yield "unfitted.pickle", pickle.dumps([AutoCostClassifier(), MinimumRiskClassifier()])


if __name__ == "__main__":
    files = list(generate_files())
    with tarfile.open(Path(__file__).with_name(f"{sys.argv[1]}.tar.xz"), "x:xz") as archive:
        for name, content in files:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
