"""Every kernel estimator terminates on ill-conditioned problems, converged or with a warning."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from tests.contract.cases import (
    ESTIMATORS,
    X,
    X_new,
    compute_outputs,
    make_estimator,
    parametrize_classes,
    y,
)

every_kernel_machine = parametrize_classes([cls for cls in ESTIMATORS if hasattr(cls(), "kernel")])


def make_estimator_with_C(cls, C, kernel):
    return make_estimator(cls, kernel=kernel, **{"Cs": [C]} if hasattr(cls(), "Cs") else {"C": C})


@every_kernel_machine
@pytest.mark.parametrize("kernel", ["perceptron", "linear"])
@pytest.mark.parametrize("C", [1e-8, 1e8])
@pytest.mark.parametrize("identical", [False, True])
def test_extreme_C_and_identical_rows_converge_or_warn(cls, kernel, C, identical):
    features = np.ones((30, 2)) if identical else X[:30]
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = make_estimator_with_C(cls, C, kernel).fit(features, y[:30])
    assert np.isfinite(compute_outputs(model, X_new)).all()
    assert {each.category for each in caught} <= {ConvergenceWarning}
    assert caught or np.all(model.duality_gap_ <= 1e-2 * (np.abs(model.objective_) + 30 * C))


@every_kernel_machine
@pytest.mark.parametrize("C", [1e-8, 1, 1e8])
def test_indefinite_kernel_warns(cls, C):
    noise = np.random.default_rng(0).normal(size=(30, 30))
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((ValueError, Warning), match="definite"),
    ):
        make_estimator_with_C(cls, C, "precomputed").fit(noise + noise.T, y[:30])
