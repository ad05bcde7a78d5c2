"""The base of the reductions to weighted binary classification."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, get_tags

from cstext._numeric import isolate_worker
from cstext.base import CostSensitiveClassifier, CrossValidation, Features
from cstext.costs import Costs, CostTable
from cstext.reductions.learners import BuiltInSVMLearner, EstimatorLearner, Subproblems
from cstext.svm.expansion import Outputs
from cstext.svm.machine import KERNEL_PARAMETERS, KernelMachine, KernelParameter, fill_docstring

_PARAMETERS = f"""\
estimator : classifier, optional
        The binary learner: any classifier that takes sample weights, or a Pipeline that ends in
        one. By default the package's own SVM, which `C` and the kernel parameters configure.
    C : float or array-like, default=1
        The price of one unit of weighted hinge loss. Given several, the one that does best in
        cross-validation is chosen (`C_`), with all folds on the same kernel rows.
    cv : int, splitter or list of splits, default=5
        The folds for that choice. A number keeps together any `groups` given to `fit`.
    {KERNEL_PARAMETERS}
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision."""

document_learner_parameters = fill_docstring("{learner parameters}", _PARAMETERS)


class BinaryReduction(KernelMachine, CostSensitiveClassifier):
    """A classifier that solves weighted binary subproblems, and decodes their margins.

    A subclass writes `_count_subproblems` and `_build_subproblems`.

    Attributes
    ----------
    decoder_ : functools.partial
        The map from the learners' margins to the scores of the classes.
    estimators_ : list
        With an outside `estimator`: one fitted clone for each subproblem, or the constant margin
        (+1, −1, or 0 for no weight at all) where the training rows have only one label.
    C_ : float
        With the built-in SVM: the C of the final fit.
    Cs_ : ndarray
        The candidates in increasing order, if C was chosen by cross-validation.
    cv_costs_ : ndarray of shape (len(Cs_), number of folds)
        Their mean held-out costs.
    """

    decoder_: Any
    estimators_: list[Any]
    C_: float
    Cs_: NDArray[np.float64]
    cv_costs_: NDArray[np.float64]

    def __init__(
        self,
        estimator: Any = None,
        *,
        C: float | ArrayLike = 1.0,
        cv: CrossValidation = 5,
        kernel: KernelParameter = "perceptron",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 200,
        n_jobs: int | None = None,
        verbose: bool = False,
        cost_matrix: CostTable | None = None,
    ) -> None:
        self.estimator = estimator
        self.C = C
        self.cv = cv
        self.cost_matrix = cost_matrix
        self._set_kernel_parameters(
            kernel, gamma, degree, coef0, tol, max_iter, cache_size, n_jobs, verbose
        )

    @isolate_worker()
    def answers(self, X: Features) -> NDArray[np.float64]:
        """Return every binary learner's margin, one column to a subproblem.

        The bounds in :mod:`cstext.bounds` take these, and say what each subproblem is.

        Examples
        --------
        >>> from cstext import OneVersusOne
        >>> OneVersusOne().fit([[0], [1], [2]], [0, 1, 2]).answers([[0.9]]) > 0
        array([[ True, False, False]])
        """
        features = self._validate_prediction_input(X)
        return self._make_learner().decode_margins(features, Outputs.compute_all)

    def _count_subproblems(self) -> int:
        raise NotImplementedError

    def _build_subproblems(self, costs: Costs) -> Subproblems:
        """Return the subproblems of these rows, without changing the estimator."""
        raise NotImplementedError

    def _fit(self, X: Features, costs: Costs) -> None:
        if not self._trains_on_costs:  # A cost-blind method learns and selects C under 0/1 costs.
            costs = replace(costs, table=1 - np.eye(len(costs.classes)), rows=costs.truth)
        subproblems = self._build_subproblems(costs)
        self._make_learner().fit(X, costs, subproblems)
        self.decoder_ = subproblems.decoder

    def _scores(self, X: Features) -> NDArray[np.float64]:
        return self._make_learner().decode_margins(X, self.decoder_)

    def _make_learner(self) -> BuiltInSVMLearner | EstimatorLearner:
        return BuiltInSVMLearner(self) if self.estimator is None else EstimatorLearner(self)

    def _validate_features(self, X: Features, *, reset: bool) -> Features:
        return self._make_learner().validate_features(X, reset=reset)

    def _has_folds(self) -> bool:
        return self._make_learner().selects_C

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def compress_margins(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Map margins into (−1/3, 1/3), so that they can break a tie but never outweigh a vote."""
    return margins / (3 * (1 + np.abs(margins)))
