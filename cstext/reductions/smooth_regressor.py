"""Linear regression under the smooth one-sided loss."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from cstext._numeric import compute_median_deviations
from cstext.base import (
    Features,
    LinearRegressorMixin,
    OneSidedRegressor,
    check_positive,
    clear_fitted_state_on_error,
    drop_unused_columns,
    store_coefficients,
    validate_regression_data,
)
from cstext.losses.regression import read_direction
from cstext.losses.smooth import SmoothOneSidedLoss
from cstext.solvers.smooth.quasi_newton import LinearProblem
from cstext.surrogates.linear import check_solver_parameters, warn_unless_converged


class SmoothOneSidedRegressor(LinearRegressorMixin, OneSidedRegressor):
    """A linear regressor for :class:`OneSidedReduction`, trained on a differentiable loss.

    With ``r = w . x + b`` and s the width, it minimises::

        1/2 |w|^2 + C sum_n s log(1 + exp(z_n (r_n - y_n) / s))

    Smoothing does not make the one-sided loss consistent. If all directions agree, the intercept
    has no finite optimum and diverges to the unpenalised side: the reduction then rarely takes a
    decision that was never the cheapest, such as abstaining.

    Derived in :doc:`/book/chapters/13_what_surrogates_converge_to`.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The weight of the loss against the penalty, which excludes the intercept. A number
        penalises the weights of the features as given. "auto" is C = 1 on the features divided by
        their median non-zero absolute deviation, so their units do not matter.
    width : float, default=0.1
        In the units of the targets; the reduction's have a mean non-zero cost of 1. As it
        shrinks, the fit approaches that of a linear :class:`OneSidedSVR`. A width as large as
        the costs blurs them, and the decisions drift towards the likeliest class.
    tol : float, default=1e-12
        Stop when the objective's relative decrease in one step is below this.
    max_iter : int, default=10000
        The maximum number of steps. Reaching it gives a ``ConvergenceWarning``.

    Attributes
    ----------
    coef_ : ndarray of shape (d,)
        The weights w.
    intercept_, objective_ : float
        The intercept b, and the objective that was reached.
    C_ : float
        The C that was used.
    n_iter_ : int
        The number of steps taken.

    Examples
    --------
    >>> from cstext import OneSidedReduction
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "fraud", "fraud"]
    >>> model = OneSidedReduction(SmoothOneSidedRegressor(), cost_matrix=[[0, 10], [1, 0]])
    >>> model.fit(X, y).predict([[0], [3]]).tolist()
    ['ok', 'fraud']
    """

    def __init__(
        self,
        C: float | Literal["auto"] = "auto",
        width: float = 0.1,
        *,
        tol: float = 1e-12,
        max_iter: int = 10_000,
    ) -> None:
        self.C = C
        self.width = width
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Features, y: ArrayLike, direction: ArrayLike | None = None) -> Self:
        """Fit the targets `y`. `direction` is as in :meth:`OneSidedSVR.fit`."""
        with clear_fitted_state_on_error(self):
            check_solver_parameters(self)
            check_positive("width", self.width)
            X, y = validate_regression_data(self, X, y)
            targets = np.asarray(y, dtype=np.float64)
            z = read_direction(0 if direction is None else direction, targets)
            # Measured in widths from the mean target, the loss has a width of 1.
            target_mean, s = targets.mean(), self.width
            loss = SmoothOneSidedLoss((targets - target_mean) / s, z)
            X = drop_unused_columns(self, X)
            units = compute_median_deviations(X) if self.C == "auto" else 1.0
            self.C_ = 1.0 if self.C == "auto" else float(self.C)
            problem = LinearProblem(X, len(targets), self.C_ / s, feature_units=units)
            minimum = problem.minimize(
                loss, np.zeros((1, X.shape[1] + 1)), tol=self.tol, max_iter=self.max_iter
            )
            warn_unless_converged(
                self, minimum.converged, stacklevel=3, parameters="max_iter or width"
            )
            W, b = problem.features.to_original_coefficients(minimum.theta)
            store_coefficients(self, s * W[0])
            self.intercept_ = float(target_mean + s * b[0])
            self.objective_, self.n_iter_ = s**2 * minimum.objective, minimum.n_iter
        return self
