"""The reductions to regression: estimate each class's cost, and decide for the least."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cstext.base import CostEstimatingClassifier, Features, InnerEstimatorMixin, fit_clones
from cstext.costs import Costs, CostTable
from cstext.reductions.least_squares import (
    LEAST_SQUARES,
    LeastSquares,
    fit_multioutput,
    predict_multioutput,
)


class PerClassRegression(InnerEstimatorMixin, CostEstimatingClassifier):
    """One copy of a regressor for each class."""

    estimators_: list[Any]

    def __init__(
        self,
        estimator: Any = None,
        *,
        cost_matrix: CostTable | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.cost_matrix = cost_matrix
        self.n_jobs = n_jobs

    def _scores(self, X: Features) -> NDArray[np.float64]:
        return -np.column_stack([regressor.predict(X) for regressor in self.estimators_])


class RegressionReduction(PerClassRegression):
    """Fit one regressor to each class's costs, and predict the class of least estimated cost.

    With a flexible least-squares regressor the estimates approach the expected costs, and the
    decisions approach the Bayes decision. The linear default need not get there, and a regressor
    that minimises the absolute error aims at median costs instead.

    Derived in :doc:`/book/chapters/04_reduction_to_regression`.

    Parameters
    ----------
    estimator : regressor, optional
        Any scikit-learn regressor. It sees normalised costs. The default is ridge regression on
        standardised features, with the penalty selected by generalised cross-validation: with
        many rows to each feature, nearly ordinary least squares.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.
    n_jobs : int, optional
        Regressors to fit at once.

    Attributes
    ----------
    estimators_ : list
        The regressor of each class.
    least_cost_estimator_ : regressor or None
        Estimates the part of the cost that no decision avoids, if it varies from row to row.
        It serves `predict_cost` only.
    least_cost_floor_ : float
        The least such cost in training. That estimator learns the excess over it.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "fraud", "fraud"]
    >>> model = RegressionReduction(cost_matrix=[[0, 10], [1, 0]]).fit(X, y)
    >>> model.predict([[0], [1]]).tolist()
    ['ok', 'fraud']
    >>> model.predict_cost([[1]]).round(2)
    array([[0.64, 3.57]])
    """

    def _make_default_estimator(self) -> Any:
        return LeastSquares(alpha="auto")

    def _fit(self, X: Features, costs: Costs) -> None:
        targets = list(self._normalize_costs(costs).T)
        least = costs.least
        self.least_cost_floor_ = float(least.min())
        # Never negative, like the other targets: a Poisson regressor insists on it.
        excess = (least - self.least_cost_floor_) / self.cost_scale_
        fitted = self._fit_regressors(X, [*targets, excess] if excess.any() else targets)
        self.estimators_ = fitted[: len(targets)]
        self.least_cost_estimator_ = fitted[-1] if excess.any() else None

    def _scores(self, X: Features) -> NDArray[np.float64]:
        if type(self.estimators_[0]) in LEAST_SQUARES:
            return -predict_multioutput(self.estimators_, X)
        return super()._scores(X)

    def _fit_regressors(self, X: Features, targets: list[NDArray[np.float64]]) -> list[Any]:
        estimator = self._get_estimator()
        if type(estimator) in LEAST_SQUARES:
            return fit_multioutput(estimator, X, targets)
        return fit_clones(estimator, ((X, y, {}) for y in targets), self.n_jobs)

    def _compute_scores_and_offsets(self, X: Features) -> tuple[NDArray[np.float64], Any]:
        if self.least_cost_estimator_ is None:
            return self._scores(X), self.least_cost_floor_
        excess = self.least_cost_estimator_.predict(X).reshape(-1, 1)
        return self._scores(X), self.least_cost_floor_ + self.cost_scale_ * excess
