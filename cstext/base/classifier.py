"""The base classifiers: input under the cost contract, predictions and scores."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone
from sklearn.model_selection import cross_val_predict
from sklearn.utils.validation import check_is_fitted

from cstext._numeric import Indices, isolate_worker
from cstext.base.fitting import clear_fitted_state_on_error, read_training_costs
from cstext.base.folds import GroupRoutingMixin, make_stratified_group_folds
from cstext.base.schema import Features, SparseInputMixin, validate_features
from cstext.costs import Costs, CostTable, normalize
from cstext.costs.dominance import Substitutions, rule_out_decisions
from cstext.costs.labels import format_labels
from cstext.costs.rows import check_row_order
from cstext.costs.units import preserve_argmin
from cstext.metrics.cost import mean_cost
from cstext.metrics.scorer import cost_scorer, stop_search_without_costs


class CostSensitiveClassifier(SparseInputMixin, ClassifierMixin, GroupRoutingMixin):
    """Base of the classifiers. A subclass has a `cost_matrix` and writes `_fit` and `_scores`.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The possible decisions, sorted.
    fitted_on_costs_ : bool
        Whether `fit` was given one cost vector for each example.
    substitutions_ : Substitutions or None
        The decisions that are never predicted, because they are dominated or prohibitive on the
        training rows: see :mod:`cstext.costs.dominance`.
    """

    __metadata_request__fit: ClassVar = {"costs": True}
    __metadata_request__score: ClassVar = {"costs": True, "sample_weight": True}

    cost_matrix: CostTable | None
    classes_: NDArray[Any]
    _trains_on_costs = True
    _caps_costs = True  # Whether prohibitive costs are capped for training.

    def fit(
        self,
        X: Features,
        y: ArrayLike | None = None,
        costs: CostTable | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn to make cheap decisions.

        Parameters
        ----------
        X : array-like of shape (N, d)
            Features.
        y : array-like of shape (N,), optional with `costs`
            True classes.
        costs : DataFrame or array-like of shape (N, K), optional
            One cost vector for each row, instead of the constructor's `cost_matrix`.
            With neither, every mistake costs 1.
        groups : array-like of shape (N,), optional
            The customer, patient or batch of each row. An estimator that cross-validates as it
            fits keeps each group in one fold, so a class needs two groups; others ignore them.
            Without groups, the copies of a row share a fold, unless `cv` is a splitter. Like
            `costs`, groups pass through pipelines and searches by metadata routing.
        """
        with clear_fitted_state_on_error(self):
            features = self._validate_features(X, reset=True)
            checked = read_training_costs(
                self, X, y, groups, self.cost_matrix, costs, classes=self._get_known_classes()
            )
            if len(checked.classes) < 2:
                raise ValueError(
                    f"There is only one class to decide for: {format_labels(checked.classes)}."
                )
            self.fitted_on_costs_ = costs is not None
            self.substitutions_: Substitutions | None = None
            if self._trains_on_costs:
                predict = partial(self._predict_held_out, features) if self._caps_costs else None
                checked, self.substitutions_ = rule_out_decisions(checked, predict)
            self._fit(features, checked)
        return self

    def predict(self, X: Features) -> NDArray[Any]:
        """Return the decision for each row of `X`, as one of `classes_`."""
        scores = self._compute_checked_scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def decision_function(self, X: Features) -> NDArray[np.float64]:
        """Return (N, K) scores whose largest is the decision.

        For two classes, as in scikit-learn, return (N,): positive means ``classes_[1]``.
        """
        scores = self._compute_checked_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @stop_search_without_costs
    def score(
        self,
        X: Features,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        costs: CostTable | None = None,
    ) -> float:
        """Return 1 minus the mean cost: the accuracy under 0/1 costs, and greater is better.

        A model that was fitted on `costs` must be scored with them.
        """
        scorer = cost_scorer(self.cost_matrix)
        return 1 + scorer(self, X, y, costs=costs, sample_weight=sample_weight)

    @isolate_worker()
    def _compute_checked_scores(self, X: Features) -> NDArray[np.float64]:
        return self._finalize_scores(self._scores(self._validate_prediction_input(X)))

    def _finalize_scores(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Raise for NaN, which argmax would select, and apply the `substitutions_`."""
        if np.isnan(scores).any():
            row = np.isnan(scores).any(axis=1).argmax()
            raise ValueError(f"The model's scores for row {row} of X are NaN.")
        return scores if self.substitutions_ is None else self.substitutions_.apply(scores)

    def _validate_prediction_input(self, X: Features) -> Any:
        check_is_fitted(self)
        return self._validate_features(X, reset=False)

    def _validate_features(self, X: Features, *, reset: bool) -> Any:
        """Return `X` as `_fit` and `_scores` read it: by default floats, dense or CSR."""
        return validate_features(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)

    def _predict_held_out(self, X: Features, costs: Costs) -> Indices:
        """Return the index of each row's decision by a clone that was fitted without the row."""
        model = clone(self).set_params(cost_matrix=None)
        folds = make_stratified_group_folds(3, costs.truth, costs.groups, seed=0)
        with config_context(enable_metadata_routing=False):
            return cross_val_predict(model, X, cv=folds, params={"costs": costs.vectors})

    def _get_known_classes(self) -> NDArray[Any] | None:
        """Return the classes that exist whether or not `y` holds them, if any are known."""
        return None

    def _fit(self, X: Features, costs: Costs) -> None:
        """Learn from checked input."""
        raise NotImplementedError

    def _scores(self, X: Features) -> NDArray[np.float64]:
        """Return (N, K) scores for checked features; the largest wins."""
        raise NotImplementedError


class CostEstimatingClassifier(CostSensitiveClassifier):
    """A classifier whose scores are minus its estimates of the normalised excess costs.

    Attributes
    ----------
    cost_scale_ : float
        One unit of normalised cost, in the user's units.
    cost_offset_ : float
        The mean over the training rows of each row's least cost.
    """

    @isolate_worker()
    def predict_cost(self, X: Features) -> NDArray[np.float64]:
        """Return the (N, K) estimated costs in the user's units. Their argmin is `predict`."""
        scores, offsets = self._compute_scores_and_offsets(self._validate_prediction_input(X))
        scores = self._finalize_scores(scores)
        estimates = offsets - self.cost_scale_ * scores
        if self.substitutions_ is not None:
            estimates += self.substitutions_.surcharges
        return preserve_argmin(estimates, scores.argmax(axis=1))

    def _normalize_costs(self, costs: Costs) -> NDArray[np.float64]:
        """Return the normalised excess costs, and store their scale and offset."""
        excess_costs, self.cost_scale_ = normalize(costs.vectors)
        self.cost_offset_ = float(costs.least.mean())
        return excess_costs

    def _compute_scores_and_offsets(self, X: Features) -> tuple[NDArray[np.float64], Any]:
        """Return the scores, and the cost that all decisions share: a number or an (N, 1) array."""
        return self._scores(X), self.cost_offset_


class ProbabilityClassifier(ClassifierMixin, GroupRoutingMixin):
    """Base of the classifiers that take no costs. A subclass writes `fit` and `predict_proba`."""

    __metadata_request__score: ClassVar = {"sample_weight": True}

    def predict(self, X: Features) -> NDArray[Any]:
        """Return the most probable class of each row."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]

    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy."""
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        return 1 - mean_cost(y, self.predict(X), labels=self.classes_, sample_weight=sample_weight)
