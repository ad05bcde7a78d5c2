"""Regularised linear least squares that does not depend on the units of its features."""

from copy import copy
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone
from sklearn.linear_model import LinearRegression, Ridge

from cstext._numeric import Vector
from cstext.base import (
    Features,
    LinearRegressorMixin,
    VersionedState,
    check_positive,
    clear_fitted_state_on_error,
    drop_unused_columns,
    get_coefficient_attribute,
    store_coefficients,
    validate_regression_data,
)
from cstext.solvers.linear.ridge import solve_ridge


class LeastSquares(
    LinearRegressorMixin, VersionedState, MultiOutputMixin, RegressorMixin, BaseEstimator
):
    """Least squares with an optional ridge penalty, on standardised features, dense or sparse.

    On raw features a solver treats those of small variance as rounding error: next to a timestamp,
    it ignores a feature of unit variance. A combination of features whose standard deviation is a
    millionth of the largest is used only if it significantly reduces the residuals.

    Derived in :doc:`/book/chapters/04_reduction_to_regression`.

    Parameters
    ----------
    alpha : float or "auto", default=0
        The weight of the squared norm of the standardised weights, against the sum of squared
        errors. "auto" selects it for each target by generalised cross-validation. A feature's
        unit is its variance over its mean absolute deviation, which is 1/2 for a 0/1 flag
        however rare.

    Attributes
    ----------
    coef_ : ndarray of shape (d,)
        Weights of the features as they were given; a row for each target if there are several.
    intercept_, alpha_ : float
        The intercept and the penalty; one for each target if there are several.

    Examples
    --------
    >>> X = [[1.7e9, 0], [1.8e9, 1], [1.9e9, 0], [1.6e9, 1]]
    >>> LeastSquares().fit(X, [1, 3, 1, 3]).predict([[2e9, 2]]).round(6)
    array([5.])
    """

    def __init__(self, alpha: float | Literal["auto"] = 0.0) -> None:
        self.alpha = alpha

    def fit(self, X: Features, y: ArrayLike) -> Self:
        """Minimise the penalised squared error."""
        with clear_fitted_state_on_error(self):
            if self.alpha not in ("auto", 0):
                check_positive('alpha, unless "auto" or 0,', self.alpha)
            X, y = validate_regression_data(self, X, y, multi_output=True)
            targets = y.reshape(len(y), -1).astype(np.float64, copy=False)
            alpha = None if self.alpha == "auto" else float(self.alpha)
            solution = solve_ridge(drop_unused_columns(self, X), targets, alpha)
            W, self.intercept_, self.alpha_ = (a if y.ndim == 2 else a[0] for a in solution)
            store_coefficients(self, W)
        return self


#: Given several targets, these fit each as if it were alone, but factorise the features only once.
LEAST_SQUARES = (LeastSquares, LinearRegression, Ridge)


def fit_multioutput(
    estimator: BaseEstimator, X: Features, targets: list[Vector]
) -> list[BaseEstimator]:
    """Return a fitted copy of one of `LEAST_SQUARES` for each target, from a single fit."""
    joint = clone(estimator).fit(X, np.column_stack(targets))
    models = [copy(joint) for _ in targets]
    joint.intercept_ = np.broadcast_to(joint.intercept_, len(targets))
    for name in _list_target_attributes(joint):
        for model, value in zip(models, getattr(joint, name), strict=True):
            setattr(model, name, value)
    return models


def predict_multioutput(models: list[BaseEstimator], X: Features) -> NDArray[np.float64]:
    """Return a column of estimates for each such copy, from a single matrix product."""
    joint = copy(models[0])
    for name in _list_target_attributes(joint):
        setattr(joint, name, np.array([getattr(model, name) for model in models]))
    return np.asarray(joint.predict(X))


def _list_target_attributes(model: BaseEstimator) -> list[str]:
    """Return the names of the fitted attributes that have an entry for each target."""
    names = get_coefficient_attribute(model), "intercept_", "alpha_"
    return [name for name in names if hasattr(model, name)]
