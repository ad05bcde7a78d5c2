"""One-sided support vector regression."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from cstext.base import (
    Features,
    OneSidedRegressor,
    check_positive,
    clear_fitted_state_on_error,
    get_coefficient_attribute,
)
from cstext.costs.rows import check_row_order
from cstext.losses.regression import read_direction
from cstext.solvers import Problem
from cstext.svm.expansion import evaluate_expansion, store_expansion
from cstext.svm.machine import (
    KernelMachine,
    KernelParameter,
    document_kernel_parameters,
    make_trainer,
)


@document_kernel_parameters
class OneSidedSVR(KernelMachine, OneSidedRegressor):
    """Kernel regression that penalises each row's errors on one side only.

    It minimises ``½ ‖w‖² + C Σ max(direction · (r(x) − y), 0)`` over r(x) = ⟨w, φ(x)⟩ + b, with
    a free intercept. The targets are taken as they are.

    Derived in :doc:`/book/chapters/06_one_sided_svr`.

    Parameters
    ----------
    C : float, default=1
        The price of one unit of loss.
    {kernel parameters}

    Attributes
    ----------
    support_ : ndarray of shape (S,)
        The training rows with a non-zero β.
    dual_coef_ : ndarray of shape (S,)
        Their β, so that r(x) = Σ β_n κ(x_n, x) + b.
    coef_ : ndarray of shape (d,)
        The weights w; for the linear kernel only.
    intercept_ : float
        The intercept b.
    objective_, duality_gap_ : float
        The objective, and the most by which it can exceed the optimum.
    n_iter_ : int
        The solver's steps, counting its final check.

    Examples
    --------
    Stay below 0 on the left and above 2 on the right, as gently as possible:

    >>> model = OneSidedSVR(C=10).fit([[0], [1]], [0, 2], direction=[+1, -1])
    >>> model.predict([[0], [0.5], [1]])
    array([0., 1., 2.])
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
    ) -> None:
        self.C = C
        self._set_kernel_parameters(
            kernel, gamma, degree, coef0, tol, max_iter, cache_size, n_jobs, verbose
        )

    def fit(self, X: Features, y: ArrayLike, direction: ArrayLike | None = None) -> Self:
        """Fit the regressor.

        Parameters
        ----------
        X : array-like of shape (N, d)
            Features.
        y : array-like of shape (N,)
            Targets.
        direction : array-like of shape (N,), optional
            +1 penalises estimates above the target, −1 those below, and 0 both. Without it all
            rows are two-sided, which is the absolute loss.
        """
        with clear_fitted_state_on_error(self):
            check_positive("C", self.C)
            check_row_order(X=X, y=y, direction=direction)
            X = self._validate_features(X, reset=True)
            if y is None:
                raise ValueError("OneSidedSVR requires y to be passed, but the target y is None.")
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
            targets = column_or_1d(y, warn=True)
            check_consistent_length(X, targets)
            z = read_direction(0 if direction is None else direction, targets)
            problem = Problem.one_sided(targets, np.broadcast_to(z, targets.shape))
            store_expansion(self, X, make_trainer(self, X).solve([problem], self.C))
            # One function needs no axis for the functions.
            for name in (
                "dual_coef_",
                get_coefficient_attribute(self),
                "intercept_",
                "objective_",
                "duality_gap_",
                "n_iter_",
            ):
                if hasattr(self, name):
                    setattr(self, name, getattr(self, name)[0])
        return self

    def predict(self, X: Features) -> NDArray[np.float64]:
        """Return r(x) for each row of `X`."""
        check_is_fitted(self)
        X = self._validate_features(X, reset=False)
        return evaluate_expansion(self, X, lambda outputs: outputs.compute(0, slice(None)))
