"""Class probabilities from the scores of a classifier that was trained on costs."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from cstext._numeric import Indices, isolate_worker
from cstext.base import (
    CrossValidation,
    Features,
    InnerEstimatorMixin,
    ProbabilityClassifier,
    clear_fitted_state_on_error,
    make_folds,
    read_training_costs,
    take_rows,
)
from cstext.calibration.folds import balance_folds
from cstext.calibration.logistic import StandardizedLogisticRegression
from cstext.calibration.probability_models import fit_classifier, is_distribution

_PROBABILITY_FLOOR = 1e-3  # A forest's zero is not a certainty.


class CalibratedScores(InnerEstimatorMixin, ProbabilityClassifier):
    """Logistic regression on another classifier's held-out scores.

    It gives :class:`cstext.MinimumRiskClassifier` probabilities from a model whose own decisions
    are off, such as :class:`cstext.OSRSVM` on noisy labels. Each probability draws on all the
    scores, since with costs one class's score says much about the others. It cannot restore what
    the scores have lost: a flexible SVM's go flat where one class has a clear majority, so with
    many noisy rows a consistent loss, such as :class:`cstext.RegressionReduction`'s, does better.

    Derived in :doc:`/book/chapters/13_what_surrogates_converge_to`.

    Parameters
    ----------
    estimator : classifier with ``decision_function`` or ``predict_proba``, optional
        It may have class weights, a sampler, or its own `cost_matrix` with extra decisions. By
        default ``OSRSVM()``.
    cv : int, splitter or list of splits, default=5
        A number gives stratified folds, which keep together any `groups` given to `fit`. If a
        splitter leaves a class out of a training set, or out of every test set, the rows of that
        class are stratified instead.

    Attributes
    ----------
    estimator_ : classifier
        Refitted on all rows.
    calibrator_ : classifier
        The map from its scores to probabilities.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from cstext import OSRSVM, MinimumRiskClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> M = [[0, 1, 1], [1, 0, 1], [9, 9, 0]]
    >>> model = MinimumRiskClassifier(CalibratedScores(OSRSVM(cost_matrix=M)), cost_matrix=M)
    >>> model.fit(X, y).predict(X[[0, 149]])
    array([0, 2])
    """

    _forwards_groups = True

    def __init__(self, estimator: Any = None, cv: CrossValidation = 5) -> None:
        self.estimator = estimator
        self.cv = cv

    def fit(self, X: Features, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Score each fold by a model trained on the others, calibrate, and refit."""
        with clear_fitted_state_on_error(self):
            if get_tags(self).input_tags.pairwise:
                raise ValueError("CalibratedScores needs features, not a precomputed kernel.")
            features = self._validate_features(X, reset=True)
            labels = read_training_costs(self, X, y, groups)
            X, truth, group = features, labels.truth, labels.groups

            def fit_on_rows(rows: Indices) -> Any:
                row_groups = None if groups is None or group is None else group[rows]
                arguments = take_rows(X, rows), self.classes_, truth[rows], row_groups
                return fit_classifier(self._get_estimator(), *arguments)[0]

            self.estimator_ = fit_on_rows(np.arange(len(truth)))
            folds = balance_folds(make_folds(self.cv, X, truth, group), truth, group)
            scores = [
                _compute_scores(fit_on_rows(train), take_rows(X, test)) for train, test, _ in folds
            ]
            tested = truth[np.concatenate([fold.test for fold in folds])]
            self.calibrator_ = StandardizedLogisticRegression().fit(np.vstack(scores), tested)
        return self

    @isolate_worker()
    def predict_proba(self, X: Features) -> NDArray[np.float64]:
        """Return the (N, K) probabilities of `classes_`."""
        check_is_fitted(self)
        scores = _compute_scores(self.estimator_, self._validate_features(X, reset=False))
        p = np.zeros((len(scores), len(self.classes_)))
        p[:, self.calibrator_.classes_] = self.calibrator_.predict_proba(scores)
        return p

    def _make_default_estimator(self) -> Any:
        from cstext.svm.osr import OSRSVM  # The default is from a higher layer.

        return OSRSVM()


def _compute_scores(model: Any, X: Features) -> NDArray[np.float64]:
    """Return margins or log-probabilities, in which a reweighting of the classes is an offset."""
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X)
    elif is_distribution(scores := np.asarray(model.predict_proba(X), dtype=np.float64)).all():
        scores = np.log(scores + _PROBABILITY_FLOOR)
    return scores.reshape(len(scores), -1)
