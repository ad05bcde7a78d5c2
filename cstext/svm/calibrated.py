"""Class probabilities from the package's own support vector machine."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.utils.validation import check_is_fitted

from cstext._numeric import Indices, Vector
from cstext.base import (
    CrossValidation,
    Features,
    ProbabilityClassifier,
    clear_fitted_state_on_error,
    drop_unused_columns,
    make_folds,
    read_training_costs,
)
from cstext.calibration.folds import balance_folds
from cstext.calibration.softmax import Calibration, fit_mixing_weight, fit_softmax_calibration
from cstext.kernels.column_scaling import compute_column_scaling, scale_columns
from cstext.solvers.kernel.nystrom_logistic import (
    WeightedFold,
    fit_kernel_logistic,
    select_landmarks,
)
from cstext.svm.expansion import evaluate_expansion, store_expansion
from cstext.svm.machine import (
    KernelMachine,
    KernelParameter,
    document_kernel_parameters,
    make_kernel,
    make_trainer,
)
from cstext.svm.subproblems import build_one_versus_all_problems
from cstext.svm.training import SparseDualSolution, Trainer, read_grid


@document_kernel_parameters
class CalibratedSVC(KernelMachine, ProbabilityClassifier):
    """One-versus-all SVMs with calibrated probabilities, for :class:`cstext.MinimumRiskClassifier`.

    It takes no costs. One cross-validation on shared kernel rows gives held-out scores for every C.
    Each set is calibrated by a softmax, and the C of least log loss is refitted on all rows.

    The hinge loss flattens the scores wherever one class has a clear majority. So a low-rank
    logistic regression is fitted with the same kernel and folds, and the two models' logits are
    averaged with the weight of least held-out log loss. The SVMs dominate where the classes are
    nearly separable, and the logistic regression where they overlap.

    Derived in :doc:`/book/chapters/13_what_surrogates_converge_to`.

    Parameters
    ----------
    Cs : array-like, default=(1/16, 1/4, 1, 4, 16, 64)
        The candidates for the SVMs' C.
    cv : int, splitter or list of splits, default=5
        A number gives stratified folds, which keep together any `groups` given to `fit`. If a
        splitter leaves a class out of a training set, or out of every test set, the rows of that
        class are stratified instead. Classes with fewer rows than folds are fine.
    standardize : bool, default=True
        Centre and scale each column, so that its unit does not affect the probabilities. A
        continuous column gets a variance near 1. Indicators and word counts get non-zero values
        near 1, and stay sparse. Turn it off if the columns' relative scales are meaningful, or a
        callable kernel needs the raw values. A precomputed kernel is never scaled.
    {kernel parameters}

    Attributes
    ----------
    C_ : float
        The chosen C.
    logistic_weight_ : float
        The weight of the logistic regression in the average, from 0 to 1.
    center_, scale_ : ndarray of shape (d,), or None without standardisation
        The kernel is evaluated on ``(X - center_) / scale_``, to which `support_vectors_` and
        `coef_` refer.
    dual_coef_, intercept_ : ndarray of shapes (K, S) and (K,)
        The kernel expansion of the averaged logits, whose softmax is the probabilities.
    objective_, duality_gap_, n_iter_ : ndarray of shape (K,)
        Those of the SVMs.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> CalibratedSVC().fit(X, y).predict_proba(X[:1]).round(1)
    array([[1., 0., 0.]])
    """

    center_: Vector | None
    scale_: Vector | None

    def __init__(
        self,
        Cs: ArrayLike = (1 / 16, 1 / 4, 1, 4, 16, 64),
        cv: CrossValidation = 5,
        *,
        standardize: bool = True,
        kernel: KernelParameter = "perceptron",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 200,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.standardize = standardize
        self._set_kernel_parameters(
            kernel, gamma, degree, coef0, tol, max_iter, cache_size, n_jobs, verbose
        )

    def fit(self, X: Features, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose C and calibrate, on folds that split none of the `groups`, and refit."""
        with clear_fitted_state_on_error(self):
            features = self._validate_features(X, reset=True)
            labels = read_training_costs(self, X, y, groups)
            if self.standardize and self.kernel != "precomputed":
                self.center_, self.scale_ = compute_column_scaling(features)
            else:
                self.center_ = self.scale_ = None
            self._fit_logits(self._standardize(features), labels.truth, labels.groups)
        return self

    def predict_proba(self, X: Features) -> NDArray[np.float64]:
        """Return the (N, K) probabilities of `classes_`."""
        check_is_fitted(self)
        X = self._standardize(self._validate_features(X, reset=False))
        logits = evaluate_expansion(self, X)
        return special.softmax(logits, axis=1)

    def _standardize(self, X: Features) -> Any:
        if self.center_ is None or self.scale_ is None:
            return X
        return scale_columns(X, self.center_, self.scale_)

    def _fit_logits(self, X: Features, truth: Indices, groups: Indices | None) -> None:
        """Fit both models, and store their weighted sum as one kernel expansion for each class."""
        trainer = make_trainer(self, X)
        folds = balance_folds(make_folds(self.cv, X, truth, groups), truth, groups)
        held_out_truth = np.concatenate([truth[fold.test] for fold in folds])
        self.C_, calibration, calibrated = self._select_C(trainer, truth, folds, held_out_truth)
        landmarks = select_landmarks(len(truth))
        logistic = fit_kernel_logistic(
            self._prepare_kernel(X, landmarks), landmarks, truth, folds, calibration.log_loss
        )
        weight = fit_mixing_weight(calibrated, logistic.held_out_scores, held_out_truth)
        self.logistic_weight_ = weight
        svms = trainer.solve(build_one_versus_all_problems(truth, len(self.classes_)), self.C_)
        slopes = (1 - weight) * calibration.slopes
        offsets = (1 - weight) * calibration.offsets + weight * logistic.intercept
        terms = zip(svms, slopes, weight * logistic.coef, offsets, strict=True)
        used = drop_unused_columns(self, X) if self.kernel == "linear" else X
        store_expansion(
            self, X, [_combine_functions(svm, used, landmarks, *term) for svm, *term in terms]
        )

    def _select_C(
        self, trainer: Trainer, truth: Indices, folds: list[WeightedFold], held_out_truth: Indices
    ) -> tuple[float, Calibration, NDArray[np.float64]]:
        """Return the C of least log loss, its calibration and its calibrated held-out logits."""
        Cs = read_grid(self.Cs, "Cs").tolist()
        K, outputs = len(self.classes_), []
        for train, test, weights in folds:
            problems = build_one_versus_all_problems(truth[train], K, weights)
            outputs.append(trainer.compute_fold_outputs(problems, train, test, Cs))
        by_C = np.concatenate(outputs, axis=1)
        calibrations = [fit_softmax_calibration(scores, held_out_truth) for scores in by_C]
        index = int(np.argmin([each.log_loss for each in calibrations]))
        best = calibrations[index]
        return Cs[index], best, best.slopes * by_C[index] + best.offsets

    def _prepare_kernel(
        self, X: Features, landmarks: Indices
    ) -> Callable[[Any], NDArray[np.float64]]:
        """Return a function from row indices to their kernel values against the `landmarks`."""
        if self.kernel == "precomputed":
            return lambda rows: X[rows][:, landmarks]
        evaluate = make_kernel(self).against(X[landmarks])
        return lambda rows: evaluate(X[rows])


def _combine_functions(
    svm: SparseDualSolution,
    X: Features,
    landmarks: Indices,
    slope: float,
    landmark_coef: Vector,
    offset: float,
) -> SparseDualSolution:
    """Return the function ``slope * svm(x) + landmark_coef @ κ(X[landmarks], x) + offset``."""
    beta = np.zeros(X.shape[0])
    beta[svm.support] = slope * svm.beta
    beta[landmarks] += landmark_coef
    support = np.flatnonzero(beta)
    weights = None if svm.weights is None else slope * svm.weights + landmark_coef @ X[landmarks]
    intercept = slope * svm.intercept + offset
    return svm._replace(support=support, beta=beta[support], intercept=intercept, weights=weights)
