"""Estimate the probabilities, then take the Bayes decision."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from cstext._numeric import isolate_worker, jit_compile
from cstext.base import (
    CostSensitiveClassifier,
    Features,
    InnerEstimatorMixin,
    VersionedState,
    argmax_over_classes,
    count_rows,
)
from cstext.calibration.logistic import StandardizedLogisticRegression
from cstext.calibration.probability_models import (
    check_probabilities,
    check_unweighted,
    fit_classifier,
)
from cstext.costs import CostMatrix, Costs, CostTable, normalize, read_matrix, tables
from cstext.costs.dominance import find_dominators
from cstext.costs.labels import find_label_indices, format_labels, normalize_labels, sort_labels
from cstext.costs.matrices import infer_cost_matrix, read_prediction_costs
from cstext.costs.units import preserve_argmin

# Expected costs that agree to this many parts differ only by rounding, which varies with units.
_TIE_TOLERANCE = 1e-9


class MinimumRiskClassifier(InnerEstimatorMixin, CostSensitiveClassifier):
    """Decide for the class k of least expected cost, the sum over y of p_y(x) M[y, k].

    The probabilities are learnt without regard to costs, so `predict` can take other costs
    without refitting. Ties go to the first decision in sorted order that no other dominates.

    Derived in :doc:`/book/chapters/02_bayes_decision`.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        It gets the features untouched. A copy is fitted; wrap a model that is already fitted in
        :class:`~sklearn.frozen.FrozenEstimator` to use it as it is. By default, logistic
        regression with ``C=1`` on standardised features: thresholded maximum likelihood.
        A model with `class_weight` or a sampler is refused unless it is recalibrated.
        If it asks for `groups` by metadata routing, it gets those that are given to `fit`.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision. A column without a row is an extra
        decision, such as abstaining. ``fit(costs=)`` can stand in for the matrix only if the
        examples of each class share one cost vector.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model of the probabilities.
    estimator_labels_ : ndarray
        The label of each of its `classes_`, which are numbers if it takes no others.
    true_classes_ : ndarray
        The classes that the matrix has rows for, sorted: `classes_` less any extra decisions.
    cost_matrix_ : ndarray of shape (len(true_classes_), K)
        The costs, in the user's units.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "fraud", "fraud"]
    >>> M = {"ok": {"ok": 0, "fraud": 1}, "fraud": {"ok": 10, "fraud": 0}}
    >>> model = MinimumRiskClassifier(cost_matrix=M).fit(X, y)
    >>> model.predict_proba([[1]]).round(2)
    array([[0.4, 0.6]])
    >>> model.predict([[1]]).tolist()
    ['fraud']
    >>> model.predict([[1]], cost_matrix=[[0, 1], [1, 0]]).tolist()
    ['ok']
    """

    __metadata_request__predict: ClassVar = {"cost_matrix": True}
    _forwards_groups = True
    _trains_on_costs = False

    def __init__(self, estimator: Any = None, *, cost_matrix: CostTable | None = None) -> None:
        self.estimator = estimator
        self.cost_matrix = cost_matrix

    @isolate_worker()
    def predict(self, X: Features, cost_matrix: CostTable | None = None) -> NDArray[Any]:
        """Return the decision of least expected cost for each row of `X`.

        Parameters
        ----------
        X : array-like of shape (N, d)
            Features.
        cost_matrix : optional
            Costs for this call alone. Either one matrix, which may offer other decisions if it
            is labelled, or one for each row: an (N, K, K) array, a list of matrices, or a
            DataFrame with the index of `X` and a column for each pair (true class, decision).
            Bare arrays follow `classes_`, and may leave out the rows of extra decisions.
        """
        decisions, p, M = self._build_decision_problem(
            self._validate_prediction_input(X), cost_matrix
        )
        return decisions.take(argmax_over_classes(-_compute_expected_excess_costs(p, M)))

    @isolate_worker()
    def predict_cost(
        self, X: Features, cost_matrix: CostTable | None = None
    ) -> NDArray[np.float64]:
        """Return the (N, K) expected costs in the user's units. Their argmin is `predict`.

        `cost_matrix` is as in `predict`. The columns are `classes_`, or the sorted columns of
        a labelled `cost_matrix`.
        """
        _, p, M = self._build_decision_problem(self._validate_prediction_input(X), cost_matrix)
        return preserve_argmin(
            _compute_expected_costs(p, M).T,
            argmax_over_classes(-_compute_expected_excess_costs(p, M)),
        )

    @isolate_worker()
    def predict_proba(self, X: Features) -> NDArray[np.float64]:
        """Return the (N, K) probabilities of the true class, with a column for each of `classes_`.

        An extra decision is never the true class, so its column is zero. So is that of a class
        that the training data lacked. Costs play no part: the largest need not be `predict`.
        """
        p = self._compute_posteriors(self._validate_prediction_input(X))
        padded = np.zeros((len(p), len(self.classes_)))
        outcomes = self.estimator_labels_[self.outcomes_]
        padded[:, find_label_indices(outcomes, self.classes_, "classes_ lacks")] = p
        return padded

    def _make_default_estimator(self) -> Any:
        return StandardizedLogisticRegression()

    def _get_known_classes(self) -> NDArray[Any] | None:
        # Only a frozen model keeps its classes when cloned. A labelled matrix names its own.
        frozen = getattr(clone(self._get_estimator()), "classes_", None)
        return None if tables.is_labelled(self.cost_matrix) else frozen

    def _fit(self, X: Features, costs: Costs) -> None:
        labels = sort_labels(costs.classes[np.bincount(costs.truth).nonzero()].tolist())
        matrix = infer_cost_matrix(costs) if self.fitted_on_costs_ else None
        self.estimator_, known = self._fit_probabilities(X, costs, len(labels))
        self.estimator_labels_ = known
        if matrix is None:
            if not tables.is_labelled(
                self.cost_matrix
            ):  # A frozen model may know classes that y lacks.
                labels = sort_labels(costs.classes.tolist())
            matrix = read_matrix(self.cost_matrix, labels)
        # Our own classifiers list an extra decision among their classes, with probability zero.
        possible = getattr(self.estimator_, "true_classes_", matrix.truths).tolist()
        self.outcomes_ = np.array(
            [label in possible for label in normalize_labels(known, possible)]
        )
        if not self.outcomes_.all():
            self.outcomes_ |= self.estimator_.predict_proba(X).any(axis=0)
        known = known[self.outcomes_]
        find_label_indices(
            known, matrix.truths, "The costs have no row for these classes of the estimator"
        )
        self.classes_ = matrix.classes
        self.true_classes_ = matrix.truths
        self.cost_matrix_ = matrix.values

    def _fit_probabilities(
        self, X: Features, costs: Costs, class_count: int
    ) -> tuple[Any, NDArray[Any]]:
        estimator = self._get_estimator()
        if class_count == 1 and not hasattr(clone(estimator), "classes_"):
            estimator = SingleClassClassifier()  # Most classifiers refuse a single class.
        model, labels = fit_classifier(estimator, X, costs.classes, costs.truth, costs.groups)
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"{type(model).__name__} has no predict_proba. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV."
            )
        check_unweighted(model)
        return model, labels

    def _compute_posteriors(self, X: Features) -> NDArray[np.float64]:
        p = np.asarray(self.estimator_.predict_proba(X), dtype=np.float64)
        check_probabilities(p, self.estimator_)
        if self.outcomes_.all():
            return p
        if p[:, ~self.outcomes_].any():
            unknown = format_labels(self.estimator_labels_[~self.outcomes_])
            raise ValueError(
                f"The costs have no row for these classes of the estimator: {unknown}."
            )
        return p[:, self.outcomes_]

    def _build_decision_problem(
        self, X: Features, cost_matrix: CostTable | None
    ) -> tuple[NDArray[Any], ...]:
        """Return the decisions, the probabilities, and the rows of costs that go with them."""
        matrix = CostMatrix(self.true_classes_, self.classes_, self.cost_matrix_)
        if cost_matrix is not None:
            matrix = read_prediction_costs(cost_matrix, matrix, X)
        rows = matrix.rows_of(self.estimator_labels_[self.outcomes_])
        return matrix.classes, self._compute_posteriors(X), matrix.values[..., rows, :]

    def _scores(self, X: Features) -> NDArray[np.float64]:
        _, p, M = self._build_decision_problem(X, None)
        return -_compute_expected_excess_costs(p, M).T


class SingleClassClassifier(VersionedState, ClassifierMixin, BaseEstimator):
    """Give probability 1 to the only class of `y`, which most classifiers refuse.

    Examples
    --------
    >>> SingleClassClassifier().fit(None, ["ok", "ok"]).predict_proba(np.zeros((1, 3)))
    array([[1.]])
    """

    def fit(self, X: Features, y: ArrayLike) -> Self:
        """Record the class."""
        self.classes_ = np.asarray(y)[:1].copy()
        return self

    def predict_proba(self, X: Features) -> NDArray[np.float64]:
        """Return a column of ones."""
        return np.ones((count_rows(X), 1))


def _compute_expected_costs(p: NDArray[np.float64], M: NDArray[np.float64]) -> NDArray[np.float64]:
    """Expected costs with one example to a column, which makes comparing decisions fast."""
    return M.T @ p.T if M.ndim == 2 else np.einsum("ny,nyk->kn", p, M, order="C")


def _compute_expected_excess_costs(
    p: NDArray[np.float64], M: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Expected costs without units, in which tied decisions are exactly equal."""
    excess_costs, _ = normalize(M.reshape(-1, M.shape[-1]))
    excess_costs = excess_costs.reshape(M.shape)
    expected = _compute_expected_costs(p, excess_costs)
    if _equalize_ties(expected, expected.min(axis=0)) > len(p):
        # A probability of zero can tie a decision with one that dominates it.
        dominated = np.atleast_2d(find_dominators(excess_costs).any(axis=-1)).T
        np.nextafter(expected, np.inf, out=expected, where=dominated)
    return expected


@jit_compile
def _equalize_ties(expected: NDArray[np.float64], least: NDArray[np.float64]) -> int:
    """Set each cost ``<= least * (1 + _TIE_TOLERANCE)`` to `least`, and return their number."""
    count = 0
    for k in range(len(expected)):
        for n in range(len(least)):
            tied = expected[k, n] <= least[n] * (1 + _TIE_TOLERANCE)
            expected[k, n] = least[n] if tied else expected[k, n]
            count += tied
    return count
