"""Inputs stay as they were, and a model is either wholly fitted or not at all."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from tests.contract.cases import (
    CLASSIFIERS,
    ESTIMATORS,
    NAMES,
    M,
    X,
    X_new,
    compute_outputs,
    make_cost_vectors,
    make_estimator,
    make_labelled_matrix,
    make_sample,
    parametrize_classes,
    parametrize_classifiers,
    y,
)


@parametrize_classifiers()
def test_inputs_are_not_changed(cls):
    costs = make_cost_vectors(cls)
    jumbled = sparse.csr_array((X.ravel(), np.tile([1, 0], len(X)), 2 * np.arange(len(X) + 1)))
    for features, labels, matrix, vectors in [
        (X.copy(), y.copy(), M + 1, None),
        (X.copy(), y.copy(), None, costs),
        (jumbled, y.copy(), None, np.asfortranarray(costs)),
        (pd.DataFrame(X), pd.Series(NAMES[y]), make_labelled_matrix(M + 1).iloc[::-1], None),
        (pd.DataFrame(X), pd.Series(y), None, pd.DataFrame(costs)),
    ]:

        def take_snapshot(given=(features, labels, matrix, vectors)):
            parts = [(a.data, a.indices) if sparse.issparse(a) else a for a in given]
            return joblib.hash([a.to_dict() if hasattr(a, "to_dict") else a for a in parts])

        before = take_snapshot()
        model = make_estimator(cls, cost_matrix=matrix).fit(features, labels, costs=vectors)
        model.score(features, labels, costs=vectors)
        assert take_snapshot() == before


@parametrize_classifiers()
def test_model_does_not_change_with_the_arrays_it_was_given(cls):
    features, labels, matrix = X.copy(), y.copy(), M.copy()
    model = make_estimator(cls, cost_matrix=matrix).fit(features, labels)
    expected = compute_outputs(model, X_new)
    features[:], labels[:], matrix[:] = 0, 0, 0
    assert_array_equal(compute_outputs(model, X_new), expected)


@parametrize_classifiers()
def test_refit_clears_previous_fitted_state(cls):
    model = make_estimator(cls).fit(
        pd.DataFrame(X, columns=["u", "v"]), NAMES[y], costs=make_cost_vectors(cls)
    )
    features, labels = make_sample(40, K=2, seed=5)
    features = features[:, :1]
    fresh = make_estimator(cls).fit(features, labels)
    model.fit(features, labels)
    assert vars(model).keys() == vars(fresh).keys()
    assert_array_equal(compute_outputs(model, features), compute_outputs(fresh, features))
    assert model.score(features, labels) == fresh.score(features, labels)


def assert_unfitted(model):
    assert vars(model).keys() == vars(type(model)()).keys()
    with pytest.raises(NotFittedError):
        model.predict(X)


@parametrize_classes(ESTIMATORS)
def test_failed_fit_clears_fitted_state(cls):
    model = make_estimator(cls).fit(X, y)
    with pytest.raises(ValueError, match="numbers of samples"):
        model.fit(X, y[:-1])
    assert_unfitted(model)


@parametrize_classifiers()
def test_interrupted_fit_clears_fitted_state(cls, monkeypatch):
    model, fit = make_estimator(cls).fit(X, y), cls._fit

    def fit_and_interrupt(*arguments):
        fit(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(cls, "_fit", fit_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert_unfitted(model)


LOAD_AND_PREDICT = """
import pickle, sys, joblib
from pathlib import Path

directory = Path(sys.argv[1])
X, models = pickle.loads((directory / "pickled").read_bytes())
models += joblib.load(directory / "dumped", mmap_mode="r")
joblib.dump([model.predict(X) for model in models], directory / "predictions")
"""


def test_pickle_and_joblib_round_trip_in_another_process(tmp_path, pytestconfig):
    models = [make_estimator(cls) for cls in ESTIMATORS]
    for model in models:
        if type(model) in CLASSIFIERS:
            model.set_params(cost_matrix=make_labelled_matrix()).fit(X, NAMES[y])
        else:
            model.fit(X, y)
    (tmp_path / "pickled").write_bytes(pickle.dumps((X_new, models)))
    joblib.dump(models, tmp_path / "dumped")
    command = [sys.executable, "-c", LOAD_AND_PREDICT, tmp_path]
    subprocess.run(command, check=True, cwd=pytestconfig.rootpath)
    for model, loaded in zip(2 * models, joblib.load(tmp_path / "predictions"), strict=True):
        assert_array_equal(loaded, model.predict(X_new), err_msg=str(model))


@parametrize_classes([cls for cls in ESTIMATORS if hasattr(cls(), "n_jobs")])
def test_threads_do_not_change_predictions(cls):
    features, labels = make_sample(200, K=4)
    with joblib.parallel_config(backend="threading"):
        one, three = (make_estimator(cls, n_jobs=n).fit(features, labels) for n in (1, 3))
        assert_array_equal(compute_outputs(three, X_new), compute_outputs(one, X_new))


@parametrize_classes(ESTIMATORS)
def test_concurrent_predictions_are_thread_safe(cls):
    model, batches = make_estimator(cls).fit(X, y), np.array_split(X_new, 6)
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(partial(compute_outputs, model), batches))
    assert_array_equal(answers, [compute_outputs(model, batch) for batch in batches])
