"""OSR-SVM: K one-sided support vector regressions on shared kernel rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext._numeric import Indices, Matrix
from cstext.base import CostEstimatingClassifier, CrossValidation, check_positive, make_folds
from cstext.costs import Costs, CostTable, normalize
from cstext.svm.expansion import evaluate_expansion, store_expansion
from cstext.svm.machine import (
    KernelMachine,
    KernelParameter,
    document_kernel_parameters,
    make_trainer,
)
from cstext.svm.subproblems import build_one_sided_problems
from cstext.svm.training import read_grid, select_C


@document_kernel_parameters
class OSRSVM(KernelMachine, CostEstimatingClassifier):
    """OSR-SVM: one-sided support vector regression of each class's cost (Tu and Lin, 2010).

    For each class k it minimises ``½ ‖w‖² + C Σ max(z_n (r_k(x_n) − c_n[k]), 0)`` on normalised
    costs, where z_n is +1 if k is cheapest for example n and −1 otherwise. It predicts the class
    of least r_k. Under 0/1 costs this is ``OneVsRestClassifier(SVC(C=2 * C))``.

    It suits features that nearly determine the label. The r_k rank the classes; they do not
    estimate expected costs. Where labels are noisy the decisions drift towards the likeliest class
    as the data grow, not towards the Bayes decision. A decision that is never the cheapest, such
    as abstaining, is priced at its worst case and so is rarely chosen, however small its fee. In
    either case use :class:`MinimumRiskClassifier` or :class:`RegressionReduction`. Calibrating
    the scores (:class:`cstext.calibration.CalibratedScores`) is a partial repair.

    Derived in :doc:`/book/chapters/06_one_sided_svr`.

    Parameters
    ----------
    C : float, default=1
        The price of one unit of loss. :class:`OSRSVMCV` chooses it for you.
    {kernel parameters}
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.

    Attributes
    ----------
    support_ : ndarray of shape (S,)
        The training rows with a non-zero β for some class.
    dual_coef_ : ndarray of shape (K, S)
        Their β, so that r_k(x) = Σ β_kn κ(x_n, x) + b_k in normalised units.
    coef_ : ndarray of shape (K, d)
        The weights w; for the linear kernel only.
    intercept_ : ndarray of shape (K,)
        Each b_k.
    objective_, duality_gap_ : ndarray of shape (K,)
        Each objective, and the most by which it can exceed the optimum.
    n_iter_ : ndarray of shape (K,)
        The solver's steps, counting its final check.
    cost_scale_, cost_offset_ : float
        `predict_cost` is ``cost_offset_ + cost_scale_ * r_k(x)``.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "fraud", "fraud"]
    >>> M = {"fraud": {"fraud": 0, "ok": 10}, "ok": {"fraud": 1, "ok": 0}}
    >>> OSRSVM(C=10, cost_matrix=M).fit(X, y).predict([[0.5], [1.3]]).tolist()
    ['ok', 'fraud']
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: KernelParameter = "perceptron",
        *,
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
        self.C = C
        self.cost_matrix = cost_matrix
        self._set_kernel_parameters(
            kernel, gamma, degree, coef0, tol, max_iter, cache_size, n_jobs, verbose
        )

    def _fit(self, X: Matrix, costs: Costs) -> None:
        self.C_ = check_positive("C", self.C)
        excess_costs = self._normalize_costs(costs)
        problems = build_one_sided_problems(excess_costs)
        solutions = make_trainer(self, X).solve(problems, self.C_)
        store_expansion(self, X, solutions)

    def _scores(self, X: Matrix) -> NDArray[np.float64]:
        return -evaluate_expansion(self, X)


@document_kernel_parameters
class OSRSVMCV(KernelMachine, CostEstimatingClassifier):
    """:class:`OSRSVM` with the C that costs least in cross-validation.

    All classes, folds and values of C share their kernel rows, and each C starts from the solution
    of the one before. `gamma` is therefore resolved once, on all the training rows. Tuning limits
    what noisy labels cost :class:`OSRSVM`, but does not make it consistent.

    Derived in :doc:`/book/chapters/06_one_sided_svr`.

    Parameters
    ----------
    Cs : int or array-like, default=11
        The candidates, or how many to take from 2⁻⁷ to 2¹³ on a log scale.
    cv : int, splitter or list of splits, default=5
        A number gives stratified folds, which keep together any `groups` given to `fit`.
    {kernel parameters}
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.

    Attributes
    ----------
    C_ : float
        The chosen C; the smallest, if several tie. The model is refitted with it on all rows, and
        has the attributes of :class:`OSRSVM`.
    Cs_ : ndarray
        The candidates in increasing order.
    cv_costs_ : ndarray of shape (len(Cs_), number of folds)
        Their mean held-out costs, in the user's units.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = OSRSVMCV(Cs=[1e-4, 1], cost_matrix=[[0, 1, 1], [1, 0, 1], [9, 9, 0]])
    >>> model.fit(*load_iris(return_X_y=True)).C_
    1.0
    """

    def __init__(
        self,
        Cs: ArrayLike | int = 11,
        cv: CrossValidation = 5,
        *,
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
        self.Cs = Cs
        self.cv = cv
        self.cost_matrix = cost_matrix
        self._set_kernel_parameters(
            kernel, gamma, degree, coef0, tol, max_iter, cache_size, n_jobs, verbose
        )

    def _fit(self, X: Matrix, costs: Costs) -> None:
        self.Cs_, trainer = read_grid(self.Cs, "Cs"), make_trainer(self, X)

        def compute_scores(train: Indices, test: Indices) -> NDArray[np.float64]:
            problems = build_one_sided_problems(normalize(costs.take(train).vectors)[0])
            return -trainer.compute_fold_outputs(problems, train, test, self.Cs_.tolist())

        folds = make_folds(self.cv, X, costs.truth, costs.groups)
        self.C_, self.cv_costs_ = select_C(self.Cs_, compute_scores, costs, folds)
        problems = build_one_sided_problems(self._normalize_costs(costs))
        store_expansion(self, X, trainer.solve(problems, self.C_))

    def _scores(self, X: Matrix) -> NDArray[np.float64]:
        return -evaluate_expansion(self, X)
