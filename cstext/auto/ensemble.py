"""Class probabilities from base learners that are tuned, calibrated and pooled out of fold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from cstext._numeric import Array, Indices
from cstext.auto.candidates import BaseLearnerSpec, select_base_learners
from cstext.auto.encoding.table import FeatureViews
from cstext.base import Folds, VersionedState, make_stratified_group_folds
from cstext.calibration.pooling import LogLinearPool, fit_pool

FOLD_COUNT = 5
PILOT_ROW_COUNT = 2500
_MIN_PILOT_WEIGHT = 0.08  # The fraction of the pilot's weights that keeps a quadratic learner.


class FittedBaseLearner:
    """A base learner fitted on some of the rows, which may lack some of the K classes."""

    def __init__(
        self, spec: BaseLearnerSpec, X: FeatureViews, truth: Indices, rows: Indices, seed: int
    ) -> None:
        self.view, self.shape = spec.view, (len(spec.settings), truth.max() + 1)
        self.classes, codes = np.unique(truth[rows], return_inverse=True)
        self.model = None
        if len(self.classes) > 1:
            self.model = spec.factory(getattr(X, self.view)[rows], codes, spec.settings, seed)

    def compute_scores(self, X: FeatureViews) -> Array:
        """Return scores by setting, row and class. An unseen class gets the row's lowest."""
        scores = np.zeros((self.shape[0], len(X.dense), self.shape[1]))
        if self.model is not None:
            class_scores = self.model(getattr(X, self.view))
            scores += class_scores.min(axis=2, keepdims=True)
            scores[..., self.classes] = class_scores
        return scores - scores.mean(axis=2, keepdims=True)


@dataclass(frozen=True)
class TunedBaseLearner(VersionedState):
    """A `spec` with only its best setting, and the pool of that one learner that calibrates it."""

    spec: BaseLearnerSpec
    calibration: LogLinearPool


class Ensemble(VersionedState):
    """The pooled base learners, for classes 0 to K − 1 that all occur.

    Beyond `PILOT_ROW_COUNT` rows, a pilot on that many selects the settings, and drops the
    quadratic learners that get little weight.
    """

    def __init__(self, class_weights: Array, seed: int) -> None:
        self.class_weights, self.seed = class_weights, seed

    def fit_predict(self, X: FeatureViews, truth: Indices, groups: Indices | None = None) -> Array:
        """Fit, and return each row's probabilities by a pool that did not see its group."""
        N, K = len(truth), len(self.class_weights)
        self.tuned_learners: list[TunedBaseLearner] = []
        self.fitted_learners: list[FittedBaseLearner] = []
        self.log_losses: list[float] = []
        self.class_priors = np.bincount(truth) / N
        if K == 1 or X.dense.shape[1] == 0:
            return self.predict(X)
        specs = select_base_learners(N, K)
        if N > PILOT_ROW_COUNT:
            pilot = self._sample_rows(truth, PILOT_ROW_COUNT)
            folds = self.make_folds(truth[pilot], None if groups is None else groups[pilot])
            specs = self._run_pilot(specs, X.take(pilot), truth[pilot], folds)
        scores = np.empty((len(specs), N, K))
        for spec, held_out in zip(specs, scores, strict=True):
            held_out[:] = self._add_learner(spec, X, truth, groups)
        self.pool = fit_pool(scores, truth, self.class_weights)
        logits = np.empty((N, K))
        for train, test in self.make_folds(truth, groups):
            pool = fit_pool(scores[:, train], truth[train], self.class_weights)
            logits[test] = pool.compute_logits(scores[:, test])
        return self._compute_probabilities(logits)

    def predict(self, X: FeatureViews) -> Array:
        """Return the (N, K) probabilities."""
        if not self.tuned_learners:
            return np.tile(self.class_priors, (len(X.dense), 1))
        logits = np.tile(self.pool.offsets, (len(X.dense), 1))
        for weight, tuned, fitted in zip(
            self.pool.weights, self.tuned_learners, self.fitted_learners, strict=True
        ):
            if weight > 0:
                logits += weight * tuned.calibration.compute_logits(fitted.compute_scores(X))
        return self._compute_probabilities(logits)

    def make_folds(self, truth: Indices, groups: Indices | None) -> Folds:
        """Return the training and test rows of each fold."""
        return make_stratified_group_folds(FOLD_COUNT, truth, groups, self.seed)

    def tabulate_learners(self) -> pd.DataFrame:
        """Return a row for each base learner, by decreasing weight."""
        weights = self.pool.weights if self.tuned_learners else np.empty(0)
        settings = [tuned.spec.settings[0].items() for tuned in self.tuned_learners]
        table = {
            "share": weights / (weights.sum() or 1),
            "log_loss": self.log_losses,
            "settings": [", ".join(f"{name}={value}" for name, value in each) for each in settings],
        }
        names = [tuned.spec.name for tuned in self.tuned_learners]
        return pd.DataFrame(table, names).sort_values("share", ascending=False, kind="stable")

    def _add_learner(
        self, spec: BaseLearnerSpec, X: FeatureViews, truth: Indices, groups: Indices | None
    ) -> Array:
        """Tune and fit a base learner, and return its calibrated held-out scores."""
        rows = self._sample_rows(truth, spec.max_rows)
        if groups is None:
            validation_rows, folds = rows, self.make_folds(truth[rows], None)
        else:
            # A row outside the sample may share its group with one inside, so it needs a fold too.
            validation_rows = np.arange(len(truth))
            folds = [
                (np.intersect1d(train, rows), test)
                for train, test in self.make_folds(truth, groups)
            ]
        tuned, validation_scores = self._tune_learner(
            spec, X.take(validation_rows), truth[validation_rows], folds
        )
        fitted = FittedBaseLearner(tuned.spec, X, truth, rows, self.seed)
        scores = np.empty((1, len(truth), len(self.class_weights)))
        scores[:, validation_rows] = validation_scores
        if len(other_rows := np.setdiff1d(np.arange(len(truth)), validation_rows)):
            scores[:, other_rows] = fitted.compute_scores(X.take(other_rows))
            tuned = replace(tuned, calibration=fit_pool(scores, truth, self.class_weights))
        logits = tuned.calibration.compute_logits(scores)
        self.tuned_learners.append(tuned)
        self.fitted_learners.append(fitted)
        self.log_losses.append(
            -np.log(self._compute_probabilities(logits)[range(len(truth)), truth]).mean()
        )
        return logits

    def _tune_learner(
        self, spec: BaseLearnerSpec, X: FeatureViews, truth: Indices, folds: Folds
    ) -> tuple[TunedBaseLearner, Array]:
        """Return the setting of least calibrated log loss, and its out-of-fold scores."""
        scores = np.empty((len(spec.settings), 1, len(truth), len(self.class_weights)))
        for train, test in folds:
            fitted = FittedBaseLearner(spec, X, truth, train, self.seed)
            scores[:, 0, test] = fitted.compute_scores(X.take(test))
        pools = [fit_pool(each, truth, self.class_weights) for each in scores]
        # Rounding selects the first of tied settings, independently of floating-point error.
        best = int(np.argmin(np.round([pool.loss for pool in pools], 3)))
        best_spec = replace(spec, settings=[spec.settings[best]])
        return TunedBaseLearner(best_spec, pools[best]), scores[best]

    def _run_pilot(
        self, specs: list[BaseLearnerSpec], X: FeatureViews, truth: Indices, folds: Folds
    ) -> list[BaseLearnerSpec]:
        """Return the tuned `specs`, without the quadratic ones that get little weight."""
        results = [self._tune_learner(spec, X, truth, folds) for spec in specs]
        logits = np.array([tuned.calibration.compute_logits(scores) for tuned, scores in results])
        weights = fit_pool(logits, truth, self.class_weights).weights
        return [
            tuned.spec
            for (tuned, _), weight in zip(results, weights, strict=True)
            if not tuned.spec.is_quadratic or weight > _MIN_PILOT_WEIGHT * weights.sum()
        ]

    def _sample_rows(self, truth: Indices, size: int) -> Indices:
        """Return about `size` rows, undersampling only the largest classes."""
        counts = np.bincount(truth)
        sorted_counts = np.sort(counts)
        smaller_class_totals = sorted_counts.cumsum() - sorted_counts
        max_class_size = int(((size - smaller_class_totals) // np.arange(len(counts), 0, -1)).max())
        rank = np.arange(len(truth)) - np.repeat(counts.cumsum() - counts, counts)
        shuffled = np.lexsort((np.random.default_rng(self.seed).random(len(truth)), truth))
        return np.sort(shuffled[rank < max(max_class_size, FOLD_COUNT)])

    def _compute_probabilities(self, logits: Array) -> Array:
        return special.softmax(logits - np.log(self.class_weights), axis=1)
