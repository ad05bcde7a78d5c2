"""Sparse features whose columns are mostly empty, as after feature hashing."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from cstext import (
    OSRSVM,
    LeeLinWahbaSVM,
    OneSidedSVR,
    SigmoidRiskClassifier,
    SmoothOneSidedRegressor,
    WeightedLikelihoodClassifier,
)
from cstext.calibration.logistic import StandardizedLogisticRegression
from cstext.reductions.least_squares import LeastSquares
from tests.contract.cases import compute_outputs

MODELS = [
    WeightedLikelihoodClassifier(),
    SigmoidRiskClassifier(),
    StandardizedLogisticRegression(),
    SmoothOneSidedRegressor(),
    LeastSquares("auto"),
    OSRSVM(kernel="linear", tol=1e-8),
    OneSidedSVR(kernel="linear", tol=1e-8),
    LeeLinWahbaSVM(kernel="linear", tol=1e-8),
]
CAPPED_MODELS = [
    "WeightedLikelihoodClassifier()",
    "SigmoidRiskClassifier()",
    "MinimumRiskClassifier()",
    "RegressionReduction()",
    "OneSidedReduction(SmoothOneSidedRegressor())",
    "OSRSVM()",
    "OSRSVM(kernel='linear')",
    "OneVersusOne(kernel='linear')",
    "OneSidedReduction(OneSidedSVR(kernel='linear'))",
]
CAPPED_FIT = """
import pickle, resource
import numpy as np
from scipy import sparse
from cstext import *

resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
rng, y = np.random.default_rng(0), np.arange(2000) % 20
words = np.column_stack([y, rng.integers(20, 1000, (2000, 4))])
columns = rng.choice(2**20, 1000, replace=False)[words].ravel()
X = sparse.csr_array((np.ones(words.size), columns, 5 * np.arange(2001)), (2000, 2**20))
model = {}.fit(X, y)
print(model.score(X, y), len(pickle.dumps(model)))
"""


def make_data(class_count):
    rng, y = np.random.default_rng(0), np.arange(150) % class_count
    X = np.zeros((150, 1000))
    X[:, 7::200] = rng.poisson(1 + 2 * np.eye(class_count, 5)[y])
    return X, y


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("class_count", [2, 3])
def test_unused_columns_have_zero_weight_and_are_not_stored(model, class_count):
    X, y = make_data(class_count)
    X_new = np.random.default_rng(1).poisson(1, (20, 1000)).astype(float)
    narrow = pickle.loads(pickle.dumps(model.fit(X[:, 7::200], y)))
    wide = pickle.loads(pickle.dumps(model.fit(sparse.csr_array(X), y)))
    expected = np.zeros((*narrow.coef_.shape[:-1], 1000))
    expected[..., 7::200] = narrow.coef_
    assert_allclose(wide.coef_, expected, rtol=1e-3, atol=1e-7, strict=True)
    assert wide.used_coef_.shape == narrow.coef_.shape
    assert "coef_" not in vars(wide)
    for container in (np.asarray, sparse.csr_array):
        actual = compute_outputs(wide, container(X_new))
        assert_allclose(actual, compute_outputs(narrow, X_new[:, 7::200]), atol=1e-3)
    # A refit on dense features keeps nothing of the sparse fit.
    assert_allclose(model.fit(X[:, 7::200], y).coef_, narrow.coef_)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_nan_in_an_unused_column_is_rejected(model, container):
    X, y = make_data(2)
    model.fit(sparse.csr_array(X), y)
    X[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(container(X))


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA caps memory only on Linux.")
@pytest.mark.parametrize("expression", CAPPED_MODELS)
def test_hashed_features_fit_under_a_memory_cap(expression):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED_FIT.format(expression)]
    accuracy, pickle_size = map(float, subprocess.check_output(command, env=environment).split())
    assert accuracy > 0.95
    assert pickle_size < 2**23  # One dense row of coef_.
