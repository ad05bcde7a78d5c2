"""A scorer for model selection by cost in scikit-learn."""

import sys
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from cstext.costs import CostTable
from cstext.costs.rows import check_index, check_row_order
from cstext.metrics.cost import mean_cost, normalized_cost

ROUTING_ADVICE = (
    "Pass costs= when scoring too. Inside cross-validation or a Pipeline, call "
    "sklearn.set_config(enable_metadata_routing=True) first, so that costs are split with the "
    "folds and reach the scorer."
)


def cost_scorer(cost_matrix: CostTable | None = None, *, normalize: bool = False) -> CostScorer:
    """Return a scorer of minus the mean cost, for ``scoring=`` in scikit-learn.

    Parameters
    ----------
    cost_matrix : DataFrame, nested dict or array-like, optional
        The costs to score with, which suits any classifier. Without it the scorer uses each
        example's ``costs``, which it requests by metadata routing, or else the costs of the
        cstext estimator that it scores. It never falls back to accuracy by itself.
    normalize : bool, default=False
        Score minus :func:`normalized_cost` instead.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [1], [2], [3]], ["fraud", "ok", "ok", "ok"]
    >>> cost_scorer([[0, 10], [1, 0]])(DummyClassifier().fit(X, y), X, y)
    -2.5
    """
    return CostScorer(cost_matrix, normalize)


class MissingCostsError(ValueError):
    """The error for scoring without costs."""


def stop_search_without_costs[**Parameters](
    score: Callable[Parameters, float],
) -> Callable[Parameters, float]:
    """Decorate a scoring method so that a search cannot suppress its `MissingCostsError`.

    A search catches every exception of a scorer, scores all candidates NaN and selects the first.
    It does stop at a score that is not a number, and quotes it. So to a search, and to no other
    caller, the error is returned instead of raised.
    """

    @wraps(score)
    def call_score(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        try:
            return score(*args, **kwargs)
        except MissingCostsError as error:
            for frame, _ in traceback.walk_stack(sys._getframe(1)):
                module = frame.f_globals.get("__name__", "")
                if not module.startswith("sklearn."):
                    break
                if (
                    module.startswith("sklearn.model_selection")
                    and frame.f_code.co_name == "_score"
                ):
                    return error
            raise

    return call_score


class CostScorer:
    """The scorer that :func:`cost_scorer` returns."""

    # TunedThresholdClassifierCV builds its own scorer from these two and `_score_func`.
    _sign = -1
    _kwargs: ClassVar[dict[str, object]] = {}

    def __init__(self, cost_matrix: CostTable | None, normalize: bool) -> None:
        self.cost_matrix = cost_matrix
        self.normalize = normalize

    @stop_search_without_costs
    def __call__(
        self,
        estimator: BaseEstimator,
        X: object,
        y: ArrayLike | None = None,
        *,
        costs: CostTable | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Score a fitted estimator; greater is better."""
        decisions = estimator.predict(X)
        has_costs = self.cost_matrix is not None or costs is not None
        cost_matrix = self.cost_matrix if has_costs else _get_estimator_matrix(estimator)
        check_index(costs, X=X)
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        metric = normalized_cost if self.normalize else mean_cost
        return -metric(
            y,
            decisions,
            cost_matrix=cost_matrix,
            costs=costs,
            labels=getattr(estimator, "classes_", None),
            sample_weight=sample_weight,
        )

    def _score_func(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        costs: CostTable | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        if self.cost_matrix is None and costs is None:
            raise MissingCostsError(f"Give cost_scorer a cost_matrix. Or: {ROUTING_ADVICE}")
        metric = normalized_cost if self.normalize else mean_cost
        return metric(
            y_true, y_pred, cost_matrix=self.cost_matrix, costs=costs, sample_weight=sample_weight
        )

    def _accept_sample_weight(self) -> bool:
        """Tell a search without metadata routing to pass its weights on."""
        return True

    def get_metadata_routing(self) -> MetadataRequest:
        """Request `sample_weight`, and `costs` unless `cost_matrix` is set."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="costs", alias=self.cost_matrix is None)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def __repr__(self) -> str:
        matrix = "" if self.cost_matrix is None else "cost_matrix, "
        return f"cost_scorer({matrix}normalize={self.normalize})"


def _get_estimator_matrix(estimator: BaseEstimator) -> CostTable | None:
    """Return the `cost_matrix` of a fitted cstext estimator, inside any pipeline or search."""
    if hasattr(estimator, "fitted_on_costs_"):
        if estimator.fitted_on_costs_:
            raise MissingCostsError(
                f"The model was fitted on costs= but scored without. {ROUTING_ADVICE}"
            )
        return estimator.cost_matrix
    if isinstance(estimator, Pipeline):
        return _get_estimator_matrix(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _get_estimator_matrix(estimator.best_estimator_)
    raise MissingCostsError(
        f"The scorer has no costs for {type(estimator).__name__}. Give cost_scorer a cost_matrix, "
        f"or use each example's costs. {ROUTING_ADVICE}"
    )
