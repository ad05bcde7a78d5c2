"""A multiclass support vector machine whose loss leads to the Bayes decision."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from cstext._numeric import Matrix
from cstext.base import (
    CostSensitiveClassifier,
    Features,
    check_positive,
    count_rows,
    drop_unused_columns,
    store_coefficients,
)
from cstext.costs import Costs, CostTable, normalize
from cstext.kernels import Kernel
from cstext.solvers import KernelSolver, Problem
from cstext.solvers.kernel.augmented_lagrangian import CoupledSolution, solve_coupled
from cstext.svm.expansion import evaluate_expansion
from cstext.svm.machine import KernelMachine, KernelParameter, fit_kernel

MAX_ROWS = 10_000  # The Gram matrix is held whole: 800 MB.


class LeeLinWahbaSVM(KernelMachine, CostSensitiveClassifier):
    """The multicategory SVM of Lee, Lin and Wahba (2004), with costs, for up to 10,000 rows.

    Over K functions that sum to zero, and on normalised costs, it minimises::

        1/2 sum_k |w_k|^2 + C sum_n sum_k c_n[k] max(f_k(x_n) + 1 / (K - 1), 0)

    and predicts the class of largest f_k. Unlike the one-sided loss, this one is consistent, also
    with extra decisions such as abstaining. That needs a flexible kernel and many rows for each
    class; with few, calibrated probabilities usually cost less. Two classes give a weighted SVM.

    Derived in :doc:`/book/chapters/13_what_surrogates_converge_to`.

    Parameters
    ----------
    C : float, default=1
        The price of one unit of loss.
    kernel, gamma, degree, coef0
        As in :class:`OSRSVM`. Scale the features first.
    tol : float, default=1e-3
        The solver stops when the optimality conditions hold within this.
    max_iter : int, default=10000
        The most passes over the rows. Reaching it gives a ``ConvergenceWarning``.
    n_jobs : int, optional
        Threads for predicting.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (K, N)
        The β of f_k(x) = Σ β_kn κ(x_n, x) + b_k. Every training row takes part.
    coef_ : ndarray of shape (K, d)
        The weights w; for the linear kernel only.
    intercept_ : ndarray of shape (K,)
        Each b_k.
    objective_, duality_gap_ : float
        The objective, and the most by which it can exceed the optimum.
    n_iter_ : int
        The number of passes.

    Examples
    --------
    The input says nothing, so the costs decide against the majority:

    >>> X, y = [[0]] * 5, ["ok", "ok", "ok", "fraud", "fraud"]
    >>> LeeLinWahbaSVM(cost_matrix=[[0, 10], [1, 0]]).fit(X, y).predict([[0]]).tolist()
    ['fraud']
    """

    max_iter: int

    def __init__(
        self,
        C: float = 1.0,
        kernel: KernelParameter = "perceptron",
        *,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int = 10_000,
        n_jobs: int | None = None,
        cost_matrix: CostTable | None = None,
    ) -> None:
        self.C, self.cost_matrix = C, cost_matrix
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.tol, self.max_iter, self.n_jobs = tol, max_iter, n_jobs

    def _fit(self, X: Features, costs: Costs) -> None:
        for name in ("C", "tol", "max_iter"):
            check_positive(name, getattr(self, name), integer=name == "max_iter")
        if count_rows(X) > MAX_ROWS:
            raise ValueError(
                f"LeeLinWahbaSVM takes at most {MAX_ROWS:,} rows, but X has {count_rows(X):,}. "
                "MinimumRiskClassifier is also consistent, and scales."
            )
        kernel = fit_kernel(self, X)
        linear, precomputed = self.kernel == "linear", self.kernel == "precomputed"
        # Inner products of far-off rows would cancel.
        centre = X.mean(axis=0) if linear and not sparse.issparse(X) else None
        points = drop_unused_columns(self, X) if linear else X
        points = points if centre is None else points - centre
        solution = self._solve_dual(kernel, points, self.C * normalize(costs.vectors)[0])
        self.dual_coef_, self.intercept_, self.objective_, self.duality_gap_ = solution[:4]
        self.n_iter_, self.support_ = solution.n_sweeps, np.arange(count_rows(X))
        self.support_vectors_ = np.empty((0, X.shape[1])) if linear or precomputed else X.copy()
        if linear:
            store_coefficients(self, self.dual_coef_ @ points)
        if centre is not None:
            self.intercept_ = self.intercept_ - self.coef_ @ centre
        if not solution.converged:
            warnings.warn(
                f"LeeLinWahbaSVM stopped after max_iter={self.max_iter} passes, with a duality gap "
                f"of {solution.gap:.3g} on an objective of {solution.objective:.3g}. Scale the "
                "features, lower C, or raise tol or max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _solve_dual(self, kernel: Kernel, X: Matrix, upper: NDArray[np.float64]) -> CoupledSolution:
        if upper.shape[1] == 2:
            # Then f_0 = -f_1, and the objective is twice that of an SVM with half the weights.
            N = count_rows(X)
            solver = KernelSolver(kernel, X, tol=self.tol, max_steps=self.max_iter * N)
            [[svm]] = solver.solve([Problem.binary(upper[:, 0] - upper[:, 1])], [0.5])
            beta, b = np.array([-svm.beta, svm.beta]), np.array([-svm.intercept, svm.intercept])
            passes = 1 + svm.n_steps // N
            return CoupledSolution(beta, b, 2 * svm.objective, 2 * svm.gap, passes, svm.converged)
        G = X.copy() if self.kernel == "precomputed" else kernel(X, X)
        if not np.isfinite(G.sum()):
            raise ValueError("The kernel's values are not finite. Scale the features.")
        return solve_coupled(G, upper, self.tol, self.max_iter)

    def _scores(self, X: Features) -> NDArray[np.float64]:
        return evaluate_expansion(self, X)
