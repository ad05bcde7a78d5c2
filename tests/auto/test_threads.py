"""Thread counts inside Auto's fit, and prediction in a forked worker."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from cstext import AutoCostClassifier
from cstext.auto import base_learners
from tests.contract.cases import make_sample

FORK_PROGRAM = """
import multiprocessing

import numpy as np
from sklearn.base import is_classifier

from tests.contract.cases import ESTIMATORS, compute_outputs, make_estimator, make_sample

X, y = make_sample(100)
X_new = make_sample(1000, seed=1)[0]
models = [make_estimator(cls) for cls in ESTIMATORS]
for model in models:
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=2)
    model.fit(X, y if is_classifier(model) else X[:, 0])


def predict_with_model(index):
    return compute_outputs(models[index], X_new)


expected = [predict_with_model(index) for index in range(len(models))]
with multiprocessing.get_context("fork").Pool(1) as pool:
    for index, model in enumerate(models):
        print(model, flush=True)
        actual = pool.apply_async(predict_with_model, [index]).get(60)
        np.testing.assert_allclose(actual, expected[index])
"""


def get_thread_counts():
    return {(pool["user_api"], pool["num_threads"]) for pool in threadpool_info()}


def test_auto_fits_on_one_thread_and_restores_the_limits(monkeypatch):
    observed, fit_classifier = set(), base_learners._fit_classifier

    def record_thread_counts(*arguments):
        observed.update(get_thread_counts())
        return fit_classifier(*arguments)

    monkeypatch.setattr(base_learners, "_fit_classifier", record_thread_counts)
    with threadpool_limits(2):
        before = get_thread_counts()
        AutoCostClassifier().fit(*make_sample(70))
        assert get_thread_counts() == before
    assert ("openmp", 2) in before
    assert {count for _, count in observed} == {1}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="requires fork")
def test_every_fitted_estimator_predicts_in_a_forked_worker():
    result = subprocess.run(
        [sys.executable, "-c", FORK_PROGRAM],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
