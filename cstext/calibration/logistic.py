"""Logistic regression that is invariant to the units of its features."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from cstext.base import (
    ExpandedCoefficients,
    Features,
    SparseInputMixin,
    VersionedState,
    check_positive,
    clear_fitted_state_on_error,
    compute_linear_scores,
    count_rows,
    drop_unused_columns,
    read_training_costs,
    select_operands,
    store_coefficients,
    validate_float_features,
)
from cstext.losses.derivatives import WeightedLikelihoodLoss
from cstext.solvers.smooth.quasi_newton import LinearProblem, center_parameters

_TOL, _MAX_ITER = 1e-10, 10_000


class StandardizedLogisticRegression(
    SparseInputMixin, VersionedState, ClassifierMixin, BaseEstimator
):
    """Logistic regression, fitted and penalised on standardised features, dense or sparse.

    Derived in :doc:`/book/chapters/10_thresholded_likelihood`.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the l2 penalty on the weights of the standardised features.

    Attributes
    ----------
    coef_ : ndarray of shape (K, d), or (1, d) for two classes
        Weights of the features as they were given.
    intercept_ : ndarray of shape (K,), or (1,) for two classes
        The intercepts, which are not penalised.

    Examples
    --------
    >>> X, y = 1e9 + np.array([[0.0], [60], [120], [180]]), [0, 0, 1, 1]
    >>> StandardizedLogisticRegression().fit(X, y).predict_proba([[1e9 + 90]]).round(3)
    array([[0.5, 0.5]])
    """

    coef_: Any = ExpandedCoefficients()

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: Features, y: ArrayLike) -> Self:
        """Maximise the penalised likelihood."""
        with clear_fitted_state_on_error(self):
            check_positive("C", self.C)
            X, labels = (
                validate_float_features(self, X, reset=True),
                read_training_costs(self, X, y),
            )
            N, K = count_rows(X), len(labels.classes)
            if K < 2:
                raise ValueError("Logistic regression needs two classes, but y has one class.")
            # Under 0/1 costs the weighted likelihood is the ordinary one.
            loss = WeightedLikelihoodLoss(labels.vectors)
            problem = LinearProblem(
                drop_unused_columns(self, X), N, self.C, standardize_penalty=True
            )
            minimum = problem.minimize(
                loss, problem.make_zero_parameters(K), tol=_TOL, max_iter=_MAX_ITER, convex=True
            )
            if not minimum.converged:
                message = (
                    f"Logistic regression did not converge in {_MAX_ITER} steps. Lower C={self.C}."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            W, self.intercept_ = problem.features.to_original_coefficients(
                center_parameters(minimum.theta)
            )
            store_coefficients(self, W)
        return self

    def predict_proba(self, X: Features) -> NDArray[np.float64]:
        """Return the (N, K) probabilities of `classes_`."""
        check_is_fitted(self)
        X, W = select_operands(self, validate_float_features(self, X, reset=False))
        scores = compute_linear_scores(X, W, self.intercept_)
        if len(scores) > 1:
            return special.softmax(scores, axis=0).T
        with np.errstate(over="ignore"):  # Odds that overflow give the correct probability, 0.
            odds = np.exp(scores * [[1], [-1]])
        odds += 1
        return np.reciprocal(odds, out=odds).T

    def predict(self, X: Features) -> NDArray[Any]:
        """Return the most probable class of each row."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]
