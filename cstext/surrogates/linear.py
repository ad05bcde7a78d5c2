"""Linear classifiers whose training loss includes the costs."""

import warnings
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from cstext._numeric import Array, Indices, Matrix, compute_median_deviations
from cstext.base import (
    CostSensitiveClassifier,
    ExpandedCoefficients,
    Features,
    argmax_over_classes,
    check_positive,
    compute_linear_scores,
    drop_unused_columns,
    select_operands,
    store_coefficients,
    validate_float_features,
)
from cstext.costs import Costs, CostTable, normalize
from cstext.losses.derivatives import SigmoidLoss, WeightedLikelihoodLoss
from cstext.solvers.smooth.quasi_newton import LinearProblem, Minimum, center_parameters
from cstext.surrogates.penalty import select_loss_weight
from cstext.surrogates.sigmoid_search import run_multistart_search, select_best_minimum


def check_solver_parameters(model: BaseEstimator) -> None:
    """Raise ValueError unless the `C`, `tol` and `max_iter` of `model` are valid."""
    if model.C != "auto":
        check_positive("C", model.C)
    check_positive("tol", model.tol)
    check_positive("max_iter", model.max_iter, integer=True)


def warn_unless_converged(
    model: BaseEstimator, converged: bool, stacklevel: int, parameters: str = "max_iter"
) -> None:
    """Issue a ConvergenceWarning that advises raising `parameters`, unless `converged`."""
    if not converged:
        warnings.warn(
            f"{type(model).__name__} stopped after max_iter={model.max_iter} iterations, "
            f"before it had converged. Raise {parameters}, or lower C.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )


class LinearSurrogate(CostSensitiveClassifier):
    """A linear model that minimises ``1/2 |W|^2 + C * sum of losses`` on normalised costs."""

    coef_: Any = ExpandedCoefficients()

    C: float | Literal["auto"]
    tol: float
    max_iter: int
    _MIN_AUTO_C = 1 / 64

    def predict(self, X: Features) -> NDArray[Any]:
        """Return the decision for each row of `X`, as one of `classes_`."""
        check_is_fitted(self)
        if self.substitutions_ is not None:
            return super().predict(X)
        X, W = select_operands(self, self._validate_features(X, reset=False))
        return self.classes_.take(argmax_over_classes(compute_linear_scores(X, W, self.intercept_)))

    def _validate_features(self, X: Features, *, reset: bool) -> Matrix:
        return validate_float_features(self, X, reset=reset)

    def _has_folds(self) -> bool:
        return self.C == "auto"

    def _fit(self, X: Matrix, costs: Costs) -> None:
        check_solver_parameters(self)
        # In column-major order, as the losses read them, the costs are much faster to compare.
        excess_costs, _ = normalize(costs.table.T.take(costs.rows, axis=1).T)
        X = drop_unused_columns(self, X)
        self.C_, units = self._select_penalty(X, excess_costs, costs.groups)
        problem = LinearProblem(X, excess_costs.max(axis=1).sum(), self.C_, feature_units=units)
        theta, self.objective_, self.n_iter_, converged = self._minimize_objective(
            problem, excess_costs
        )
        warn_unless_converged(self, converged, stacklevel=4)
        W, self.intercept_ = problem.features.to_original_coefficients(center_parameters(theta))
        store_coefficients(self, W)

    def _select_penalty(
        self, X: Matrix, excess_costs: Array, groups: Indices | None
    ) -> tuple[float, Array | float]:
        """Return C, and the feature units in which the weights are penalised."""
        if self.C != "auto":
            return float(self.C), 1.0
        units = compute_median_deviations(X)
        return select_loss_weight(X, excess_costs, groups, units, self._MIN_AUTO_C), units

    def _minimize_objective(self, problem: LinearProblem, excess_costs: Array) -> Minimum:
        """Minimise the weighted likelihood."""
        loss, K = WeightedLikelihoodLoss(excess_costs), excess_costs.shape[1]
        start = problem.make_zero_parameters(K)
        return problem.minimize(loss, start, tol=self.tol, max_iter=self.max_iter, convex=True)

    def _scores(self, X: Matrix) -> NDArray[np.float64]:
        scores = compute_linear_scores(*select_operands(self, X), self.intercept_)
        return (np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores).T


class WeightedLikelihoodClassifier(LinearSurrogate):
    """Logistic regression in which each example counts as much as it costs to get wrong.

    For two classes, with ``f = w . x + b`` and normalised costs c, it minimises the convex::

        1/2 |w|^2 + C sum_n -c_n log sig(y_n f_n)

    which is scikit-learn's ``LogisticRegression`` with ``sample_weight=C * c``. For more classes
    the loss is ``sum_k (max c - c[k]) * -log softmax(f)[k]``. The softmax is tilted by the costs
    and is not the probability of a class, so there is no `predict_proba`.

    Derived in :doc:`/book/chapters/11_weighted_and_sigmoid`.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The weight of the loss against the penalty, which excludes the intercept. A number
        penalises the weights of the features as given. "auto" penalises those of the features
        divided by their median non-zero absolute deviation, so their units do not matter. It takes
        N (K - 1) / (K B), where B is the best constant decision's total normalised cost. If that
        is below 2, C is 1. Otherwise C starts there and falls, to 1/64 at most, for as long as the
        weighted likelihood improves in 3-fold cross-validation.

        Under "auto", a signal in the small difference of two features, such as a start and an end
        time, is penalised heavily: add the difference as a feature.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.
    tol : float, default=1e-9
        Stop when the objective's relative decrease in one step is below this.
    max_iter : int, default=10000
        The maximum number of steps. Reaching it gives a ``ConvergenceWarning``.

    Attributes
    ----------
    coef_ : ndarray of shape (K, d), or (1, d) for two classes
        The weights.
    intercept_ : ndarray of shape (K,), or (1,) for two classes
        The intercepts.
    C_ : float
        The C that was used.
    objective_ : float
        The objective that was reached.
    n_iter_ : int
        The number of steps taken.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "fraud", "fraud"]
    >>> WeightedLikelihoodClassifier().fit(X, y).predict([[1]]).tolist()
    ['ok']
    >>> model = WeightedLikelihoodClassifier(cost_matrix=[[0, 10], [1, 0]])
    >>> model.fit(X, y).predict([[1]]).tolist()
    ['fraud']
    """

    def __init__(
        self,
        C: float | Literal["auto"] = "auto",
        *,
        cost_matrix: CostTable | None = None,
        tol: float = 1e-9,
        max_iter: int = 10_000,
    ) -> None:
        self.C = C
        self.cost_matrix = cost_matrix
        self.tol = tol
        self.max_iter = max_iter


class SigmoidRiskClassifier(LinearSurrogate):
    """A linear classifier that minimises a smoothed version of the cost itself.

    For two classes, with ``f = w . x + b`` and normalised costs c, it minimises::

        1/2 |w|^2 + C sum_n c_n sig(-y_n f_n)

    For more classes the loss is ``sum_k c[k] * softmax(f)[k]``. The objective is not convex, and a
    local search can end at a constant decision. So the search starts from several fixed points and
    keeps the lowest minimum, which is never above the best constant decision's objective. The
    softmax is not the probability of a class, so there is no `predict_proba`.

    Derived in :doc:`/book/chapters/11_weighted_and_sigmoid`.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The weight of the loss against the penalty, as in :class:`WeightedLikelihoodClassifier`,
        except that "auto" is at least 1. A larger C allows a sharper sigmoid. With few examples
        and a small C, a constant decision can be the true minimum.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.
    n_random_starts : int, default=0
        Random starts to try as well. They can only lower the objective.
    random_state : int, RandomState or None, default=0
        Seeds the random starts.
    tol : float, default=1e-9
        Stop when the objective's relative decrease in one step is below this.
    max_iter : int, default=10000
        The maximum number of steps from each start. Reaching it in the final run gives a
        ``ConvergenceWarning``.

    Attributes
    ----------
    coef_ : ndarray of shape (K, d), or (1, d) for two classes
        The weights.
    intercept_ : ndarray of shape (K,), or (1,) for two classes
        The intercepts.
    C_ : float
        The C that was used.
    objective_ : float
        The lowest objective that was reached.
    random_objectives_ : ndarray of shape (n_random_starts,)
        The objective reached from each random start.
    n_iter_ : int
        The number of steps in the final run, which refines the best minimum found.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "fraud", "fraud"]
    >>> model = SigmoidRiskClassifier(C=100, cost_matrix=[[0, 10], [1, 0]]).fit(X, y)
    >>> model.predict(X).tolist()
    ['ok', 'ok', 'fraud', 'fraud']
    """

    _MIN_AUTO_C = 1.0  # A stronger penalty, which the likelihood may prefer, gives a constant.

    def __init__(
        self,
        C: float | Literal["auto"] = "auto",
        *,
        cost_matrix: CostTable | None = None,
        n_random_starts: int = 0,
        random_state: int | np.random.RandomState | None = 0,
        tol: float = 1e-9,
        max_iter: int = 10_000,
    ) -> None:
        self.C = C
        self.cost_matrix = cost_matrix
        self.n_random_starts = n_random_starts
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter

    def _minimize_objective(self, problem: LinearProblem, excess_costs: Array) -> Minimum:
        if not (isinstance(self.n_random_starts, Integral) and self.n_random_starts >= 0):
            raise ValueError(
                f"n_random_starts must be an integer >= 0, but is {self.n_random_starts!r}."
            )
        likelihood_theta = super()._minimize_objective(problem, excess_costs).theta
        rng, loss = check_random_state(self.random_state), SigmoidLoss(excess_costs)
        starts = [run_multistart_search(problem, excess_costs, likelihood_theta, self.max_iter)]
        starts += list(rng.standard_normal((self.n_random_starts, *likelihood_theta.shape)))
        minima = [
            problem.minimize(loss, start, tol=self.tol, max_iter=self.max_iter) for start in starts
        ]
        self.random_objectives_ = np.array([minimum.objective for minimum in minima[1:]])
        return select_best_minimum(minima)
