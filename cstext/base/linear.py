"""Storing the coefficients of a linear model, and computing its scores.

An l2 penalty gives the weight 0 to a column without entries. If those are the majority, as after
feature hashing, the model stores only `used_columns_` and their weights `used_coef_`, so its
time and memory do not grow with the width of X.

Checking the features for NaN takes as long as scoring. A non-finite feature makes its row's scores
non-finite, so `compute_linear_scores` checks only those. A fit checks the column sums instead.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from cstext._numeric import Array, Matrix, jit_compile, unwrap_interrupts
from cstext.base.schema import Features, SparseInputMixin, validate_features

_BLOCK_ROWS = 1024


class ExpandedCoefficients:
    """The descriptor that builds `coef_` on each read, unless the instance has its own."""

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        if "used_coef_" not in vars(model):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute 'coef_'")
        expanded = np.zeros((*model.used_coef_.shape[:-1], model.n_features_in_))
        expanded[..., model.used_columns_] = model.used_coef_
        return expanded


class LinearRegressorMixin(SparseInputMixin):
    """Mixin for a regressor whose `fit` calls `store_coefficients` and sets `intercept_`."""

    coef_: Any = ExpandedCoefficients()
    intercept_: Any

    def predict(self, X: Features) -> NDArray[np.float64]:
        """Return the estimate ``X @ coef_.T + intercept_`` for each row of `X`."""
        check_is_fitted(self)
        X = validate_features(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        X, W = select_operands(self, X)
        return X @ W.T + self.intercept_


def drop_unused_columns(model: BaseEstimator, X: Matrix) -> Matrix:
    """Return the columns of `X` to fit and, if any are dropped, set ``model.used_columns_``."""
    if isinstance(X, np.ndarray):
        return X
    is_used = np.zeros(X.shape[1], bool)
    is_used[X.indices] = True
    if not 0 < np.count_nonzero(is_used) < X.shape[1] / 2:
        return X
    model.used_columns_ = np.flatnonzero(is_used)
    return X[:, model.used_columns_]


def store_coefficients(model: BaseEstimator, weights: NDArray[np.floating]) -> None:
    """Store the `weights` of the columns that `drop_unused_columns` returned."""
    setattr(model, "used_coef_" if hasattr(model, "used_columns_") else "coef_", weights)


def select_operands(model: BaseEstimator, X: Matrix) -> tuple[Matrix, NDArray[np.float64]]:
    """Return features and weights whose product equals that of `X` and ``model.coef_``."""
    if get_coefficient_attribute(model) == "coef_":
        return X, model.coef_
    assert_all_finite(X, input_name="X")  # The product does not read the other columns.
    return X[:, model.used_columns_], model.used_coef_


def get_coefficient_attribute(model: Any) -> str:
    """Return the name of the attribute in which a fitted linear `model` stores its weights."""
    return "coef_" if "coef_" in vars(model) else "used_coef_"


def validate_float_features(model: BaseEstimator, X: Features, *, reset: bool) -> Any:
    """Check `X`, except for being finite, and return it as floats, dense or CSR."""
    checks = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}
    return validate_features(model, X, reset=reset, **checks)


def compute_linear_scores(X: Features, W: Array, b: Array) -> NDArray[Any]:
    """Return ``W x + b`` with one example to a column, or refuse features that are not finite.

    Examples
    --------
    >>> compute_linear_scores(np.array([[1.0], [2.0]]), np.array([[10.0]]), np.array([5.0]))
    array([[15., 25.]])
    """
    with np.errstate(invalid="ignore"):
        scores = W @ X.T if isinstance(X, np.ndarray) else np.ascontiguousarray((X @ W.T).T)
    # A product of matrices is free to skip a feature whose weight is zero.
    if not (_add_intercepts(scores, b) and W.any(axis=0).all()):
        assert_all_finite(X, input_name="X")
        if np.isnan(scores).any():
            row = np.isnan(scores).any(axis=0).argmax()
            raise ValueError(f"The model's scores for row {row} of X are NaN.")
    return scores


@jit_compile
def _add_intercepts(scores: NDArray[np.float64], b: NDArray[np.float64]) -> bool:
    """Compute ``scores += b[:, None]``, and return whether all results are finite."""
    finite = True
    for k in range(len(b)):
        row, intercept = scores[k], b[k]
        for n in range(len(row)):
            row[n] += intercept
            finite &= abs(row[n]) < np.inf
    return finite


@unwrap_interrupts()
@jit_compile
def argmax_over_classes(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return ``scores.argmax(axis=0)``, where a single row stands for ``(0, row)``.

    Examples
    --------
    >>> argmax_over_classes(np.array([[1.0, 2.0], [1.0, 3.0]]))
    array([0, 1])
    >>> argmax_over_classes(np.array([[0.0, 0.1]]))
    array([0, 1])
    """
    J, N = scores.shape
    argmax, maxima = np.empty(N, np.intp), np.empty(_BLOCK_ROWS)
    for start in range(0, N, _BLOCK_ROWS):
        indices = argmax[start : start + _BLOCK_ROWS]
        for n in range(len(indices)):
            indices[n], maxima[n] = 0, 0.0 if J == 1 else -np.inf
        for j in range(J):
            row, k = scores[j, start : start + _BLOCK_ROWS], 1 if J == 1 else j
            for n in range(len(row)):
                indices[n] = k if row[n] > maxima[n] else indices[n]
                maxima[n] = max(maxima[n], row[n])
    return argmax
