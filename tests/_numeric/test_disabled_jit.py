"""With NUMBA_DISABLE_JIT=1, every estimator runs and gives the same decisions."""

import os
import pickle
import subprocess
import sys

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from tests.contract.cases import CLASSIFIERS, ESTIMATORS, REGRESSORS, M, make_estimator, make_sample

SCRIPT = """
import pickle, sys, traceback, numba
assert numba.config.DISABLE_JIT
predictions = {}
for name, (model, X, y, X_test) in pickle.load(sys.stdin.buffer).items():
    try:
        predictions[name] = model.fit(X, y).predict(X_test)
    except Exception:
        predictions[name] = traceback.format_exc()
pickle.dump(predictions, sys.stdout.buffer)
"""


def generate_cases():
    """Yield a name, and the estimator with its training and test data."""
    (X, y), (X_test, _) = make_sample(18), make_sample(12, seed=1)
    for cls in ESTIMATORS:
        model = make_estimator(cls, **{"cost_matrix": M} if cls in CLASSIFIERS else {})
        yield cls.__name__, (model, X, y, X_test)
        if "kernel" not in model.get_params():
            continue
        for kernel in ("rbf", "poly", "linear", np.inner):
            name = f"{cls.__name__}-{getattr(kernel, '__name__', kernel)}"
            yield name, (clone(model).set_params(kernel=kernel), X, y, X_test)
        precomputed = clone(model).set_params(kernel="precomputed")
        yield f"{cls.__name__}-precomputed", (precomputed, -cdist(X, X), y, -cdist(X_test, X))
        for kernel in ("perceptron", "linear"):
            data = sparse.csr_array(X), y, sparse.csr_array(X_test)
            yield f"{cls.__name__}-{kernel}-sparse", (clone(model).set_params(kernel=kernel), *data)


def predict_without_jit(cases):
    """Return the predictions of every case, or its traceback, from one process without JIT."""
    output = subprocess.check_output(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT],
        input=pickle.dumps(cases),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    return pickle.loads(output)


def test_predictions_without_jit_match_compiled_predictions(subtests):
    cases = dict(generate_cases())
    interpreted_predictions = predict_without_jit(cases)
    for name, (model, X, y, X_test) in cases.items():
        with subtests.test(name):
            actual, expected = interpreted_predictions[name], model.fit(X, y).predict(X_test)
            assert not isinstance(actual, str), actual
            if type(model) in REGRESSORS:
                assert_allclose(actual, expected, atol=0.01)  # Each is optimal only to within tol.
            else:
                assert_array_equal(actual, expected)
