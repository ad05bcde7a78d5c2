"""The two binary learners under a reduction: the built-in SVM, and a user's estimator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import get_tags

from cstext._numeric import Indices, Matrix, Vector
from cstext.base import (
    Features,
    FitTask,
    check_positive,
    count_rows,
    fit_clones,
    get_fit_keyword,
    make_folds,
    take_rows,
    validate_passthrough_features,
)
from cstext.costs import Costs
from cstext.solvers.problem import Problem
from cstext.svm.expansion import Decoder, Outputs, evaluate_expansion, store_expansion
from cstext.svm.machine import make_trainer, validate_kernel_features
from cstext.svm.subproblems import map_lazily
from cstext.svm.training import SparseDualSolution, Trainer, read_grid, select_C

if TYPE_CHECKING:
    from cstext.reductions.binary import BinaryReduction

_SVM_DEFAULTS = {"C": 1.0, "kernel": "perceptron", "gamma": "scale", "degree": 3, "coef0": 0.0}


class Subproblems(NamedTuple):
    """Weighted binary problems, and the map from their learners' margins to class scores.

    In each of the `signed_weights`, the signs are the labels and the magnitudes the weights.
    In a tree they are only the lowest level. `build_next_level` then maps that level's margins on
    the training rows to the next level, or to None after the root.
    """

    signed_weights: Sequence[Vector]
    decoder: Decoder
    build_next_level: Callable[[Sequence[Vector]], Subproblems | None] | None = None


class BuiltInSVMLearner:
    """The built-in SVM. All subproblems, folds and values of C share their kernel rows."""

    def __init__(self, reduction: BinaryReduction) -> None:
        self.reduction, self.selects_C = reduction, np.ndim(reduction.C) > 0

    def validate_features(self, X: Features, *, reset: bool) -> Matrix:
        """Return `X` as the solver reads it."""
        return validate_kernel_features(self.reduction, X, reset=reset)

    def fit(self, X: Matrix, costs: Costs, subproblems: Subproblems) -> None:
        """Select C if there are several, solve the `subproblems`, and store their expansion."""
        reduction = self.reduction
        trainer = make_trainer(reduction, X)
        if self.selects_C:
            Cs = reduction.Cs_ = read_grid(reduction.C, "C")
            reduction.C_, reduction.cv_costs_ = select_C(
                Cs,
                lambda train, test: self._score_fold(trainer, costs, train, test, Cs.tolist()),
                costs,
                make_folds(reduction.cv, X, costs.truth, costs.groups),
            )
        else:
            reduction.C_ = check_positive("C", reduction.C)

        def solve_level(level: Subproblems) -> tuple[list[SparseDualSolution], Sequence[Vector]]:
            if level.build_next_level is None:
                return trainer.solve(_build_problems(level), reduction.C_), ()
            paths = trainer.solve_paths(_build_problems(level), [reduction.C_], lambda each: each)
            solutions = [SparseDualSolution.from_solution(solution) for [solution] in paths]
            return solutions, [solution.outputs for [solution] in paths]

        store_expansion(reduction, X, _solve_levels(subproblems, solve_level))

    def decode_margins(self, X: Matrix, decode: Decoder) -> NDArray[np.float64]:
        """Apply `decode` to the fitted learners' margins on `X`."""
        return evaluate_expansion(self.reduction, X, decode)

    def _score_fold(
        self, trainer: Trainer, costs: Costs, train: Indices, test: Indices, Cs: list[float]
    ) -> Iterator[NDArray[np.float64]]:
        """Yield, for each C, the class scores on `test` of the reduction fitted on `train`."""
        subproblems = self.reduction._build_subproblems(costs.take(train))
        if subproblems.build_next_level is None:
            by_C = trainer.compute_fold_outputs(_build_problems(subproblems), train, test, Cs)
            yield from (subproblems.decoder(_wrap_margins(margins)) for margins in by_C)
            return
        for C in Cs:  # The upper levels of a tree depend on C.

            def solve_level(level: Subproblems, C: float = C) -> tuple[Any, Any]:
                rows = np.append(test, train)
                [margins] = trainer.compute_fold_outputs(_build_problems(level), train, rows, [C])
                return margins[: len(test)].T, margins[len(test) :].T

            margins = np.transpose(_solve_levels(subproblems, solve_level))
            yield subproblems.decoder(_wrap_margins(margins))


class EstimatorLearner:
    """A clone of the reduction's `estimator` for each subproblem."""

    selects_C = False

    def __init__(self, reduction: BinaryReduction) -> None:
        self.reduction = reduction

    def validate_features(self, X: Features, *, reset: bool) -> Features:
        """Return `X` unchanged, for the estimator to read."""
        return validate_passthrough_features(self.reduction, X, reset=reset)

    def fit(self, X: Features, costs: Costs, subproblems: Subproblems) -> None:
        """Fit the clones, and store them as `estimators_`."""
        self._check_parameters()

        def solve_level(level: Subproblems) -> tuple[list[Any], Sequence[Vector]]:
            models = self._fit_clones(X, level.signed_weights)
            return models, map_lazily(lambda model: _compute_margins(model, X), models)

        models = self.reduction.estimators_ = _solve_levels(subproblems, solve_level)
        counts = (getattr(model, "n_iter_", None) for model in models)
        self.reduction.n_iter_ = np.array(
            [1 if n is None else np.max(n, initial=1) for n in counts]
        )

    def decode_margins(self, X: Features, decode: Decoder) -> NDArray[np.float64]:
        """Apply `decode` to the fitted learners' margins on `X`."""
        models = self.reduction.estimators_

        def compute_outputs(indices: int | slice, rows: Indices | slice) -> NDArray[np.float64]:
            features = X if isinstance(rows, slice) else take_rows(X, rows)
            if isinstance(indices, slice):
                return np.array([_compute_margins(model, features) for model in models[indices]]).T
            return _compute_margins(models[indices], features)

        return decode(Outputs(count_rows(X), compute_outputs))

    def _fit_clones(self, X: Features, signed_weights: Sequence[Vector]) -> list[Any]:
        """Return a fitted clone for each problem, or a constant margin if it has one label."""
        reduction, estimator = self.reduction, self.reduction.estimator
        keyword = (
            get_fit_keyword(estimator, "sample_weight") if reduction._trains_on_costs else None
        )
        constants: dict[int, float] = {}

        def generate_tasks() -> Iterator[FitTask]:
            for index, weights in enumerate(signed_weights):
                rows = np.flatnonzero(weights)
                labels = (weights[rows] > 0).astype(int)
                if labels.sum() in (0, len(rows)):
                    constants[index] = float(np.sign(weights.sum()))
                    continue
                features = X if len(rows) == len(weights) else take_rows(X, rows)
                yield features, labels, {keyword: np.abs(weights[rows])} if keyword else {}

        models = iter(fit_clones(estimator, generate_tasks(), reduction.n_jobs, reduction.verbose))
        return [
            constants[i] if i in constants else next(models) for i in range(len(signed_weights))
        ]

    def _check_parameters(self) -> None:
        for name, default in _SVM_DEFAULTS.items():
            if not np.array_equal(value := getattr(self.reduction, name), default):  # type: ignore[arg-type]
                raise ValueError(
                    f"{name}={value!r} configures the built-in SVM, and has no effect on "
                    f"`estimator`. Set it on the estimator itself (in a search: estimator__{name})."
                )
        if get_tags(self.reduction.estimator).input_tags.pairwise:
            raise ValueError('For a precomputed kernel, use kernel="precomputed" and no estimator.')


def _solve_levels[Model](
    level: Subproblems | None,
    solve_level: Callable[[Subproblems], tuple[Sequence[Model], Sequence[Vector]]],
) -> list[Model]:
    """Return the models of all levels. `solve_level` also returns their training margins."""
    models: list[Model] = []
    while level is not None:
        level_models, margins = solve_level(level)
        models.extend(level_models)
        level = None if level.build_next_level is None else level.build_next_level(margins)
    return models


def _build_problems(level: Subproblems) -> Sequence[Problem]:
    # Only a tree reads the outputs of the rows whose weight is zero.
    watched = np.empty(0, np.intp) if level.build_next_level is None else None
    return map_lazily(lambda w: replace(Problem.binary(w), watched=watched), level.signed_weights)


def _wrap_margins(margins: NDArray[np.float64]) -> Outputs:
    return Outputs(len(margins), lambda functions, rows: margins[rows, functions])


def _compute_margins(model: Any, X: Features) -> Vector:
    """Return a fitted learner's margins, which are positive for the label 1."""
    if isinstance(model, float):
        return np.full(count_rows(X), model)
    if hasattr(model, "decision_function"):
        return np.ravel(model.decision_function(X))
    if hasattr(model, "predict_proba"):
        return 2 * model.predict_proba(X)[:, 1] - 1
    return 2.0 * model.predict(X) - 1
