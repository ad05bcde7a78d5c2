"""The yardstick that every method must beat: one decision for everybody."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from cstext.base import (
    CostEstimatingClassifier,
    Features,
    count_rows,
    validate_passthrough_features,
)
from cstext.costs import Costs, CostTable


class BestConstantClassifier(CostEstimatingClassifier):
    """Ignore the features, and always make the decision that is cheapest on the training rows.

    Under 0/1 costs that is the commonest class. A tie goes to the first of `classes_`.

    Derived in :doc:`/book/chapters/03_measuring_cost`.

    Parameters
    ----------
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.

    Attributes
    ----------
    mean_regrets_ : ndarray of shape (K,)
        The mean normalised cost of each decision on the training rows.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "ok", "fraud"]
    >>> model = BestConstantClassifier(cost_matrix=[[0, 10], [1, 0]]).fit(X, y)
    >>> model.predict([[0]]).tolist()
    ['fraud']
    >>> model.predict_cost([[0]])
    array([[0.75, 2.5 ]])
    """

    def __init__(self, *, cost_matrix: CostTable | None = None) -> None:
        self.cost_matrix = cost_matrix

    def _validate_features(self, X: Features, *, reset: bool) -> Any:
        return validate_passthrough_features(self, X, reset=reset)

    def _fit(self, X: Features, costs: Costs) -> None:
        # Summing in sorted order keeps a tie a tie, however the rows are ordered.
        excess_costs = np.sort(self._normalize_costs(costs), axis=0)
        self.mean_regrets_ = excess_costs.mean(axis=0)

    def _scores(self, X: Features) -> NDArray[np.float64]:
        return np.tile(-self.mean_regrets_, (count_rows(X), 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.no_validation = True
        tags.input_tags.allow_nan = True
        return tags
