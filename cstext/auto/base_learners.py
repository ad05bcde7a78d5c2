"""The base learners of the ensemble, which the book calls the members of the pool.

A base learner is fitted by its constructor, for several settings at once, on classes 0 to K − 1
that all occur. Calling it gives scores by setting, row and class, which approximate
log-probabilities up to a factor and an offset for each class. The pool fits those.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from cstext._numeric import Array, Indices, Matrix, jit_compile, unwrap_interrupts
from cstext.auto.logistic import compute_logits, compute_probabilities, fit_logistic_regression
from cstext.auto.trees import TreeEnsemble
from cstext.kernels import Kernel
from cstext.solvers import KernelSolver
from cstext.svm.subproblems import build_one_versus_all_problems
from cstext.svm.training import Trainer

_TILE_ENTRY_COUNT = 2**15  # Entries of `points` that stay in the CPU cache for all `rows`.

type Settings = Sequence[dict[str, Any]]
type BaseLearner = Callable[[Matrix], Array]
type BaseLearnerFactory = Callable[[Matrix, Indices, Settings, int], BaseLearner]

_BATCH_SIZE = 256  # Rows whose distances to the training set are in memory at once.
_DEGREES_OF_FREEDOM = 10  # Of the discriminant's Student densities.
# Added before the logarithm, since smaller probabilities are not estimated reliably.
_PROBABILITY_FLOOR, _VOTE_FLOOR = 1e-3, 0.02
_BOOSTING_PARAMETERS = {
    30: {"learning_rate": 0.25, "max_leaf_nodes": 10, "min_samples_leaf": 5, "max_bins": 63},
    80: {"learning_rate": 0.12, "max_leaf_nodes": 16, "min_samples_leaf": 10, "max_bins": 255},
    150: {"learning_rate": 0.08, "max_leaf_nodes": 31, "min_samples_leaf": 20, "max_bins": 255},
}


class SVMLearner:
    """One-versus-all SVMs. Settings: `C`, and for the rbf kernel `gamma` times the variance."""

    def __init__(self, X: Array, truth: Indices, settings: Settings, seed: int) -> None:
        problems = build_one_versus_all_problems(truth, int(truth.max()) + 1)
        variance = X.var(axis=0).sum() or 1.0
        self.expansions = []
        for gamma, path in groupby(settings, lambda setting: setting.get("gamma")):
            kernel = Kernel("perceptron") if gamma is None else Kernel("rbf", gamma / variance)
            trainer = Trainer(KernelSolver(kernel, X, tol=1e-2, cache_size=600), len(X))
            Cs = [setting["C"] for setting in path]
            solutions = trainer.solve_paths(
                problems, Cs, lambda solution: np.append(solution.beta, solution.intercept)
            )
            weights = np.transpose(solutions, (1, 2, 0))
            support = np.flatnonzero(weights[:, :-1].any(axis=(0, 2)))
            self.expansions.append((kernel, X[support], weights[:, support], weights[:, -1:]))

    def __call__(self, X: Array) -> Array:
        """Return the SVMs' outputs."""
        scores = []
        for kernel, points, beta, intercepts in self.expansions:
            compute_kernel = kernel.against(points)
            batches = [compute_kernel(X[rows]) @ beta for rows in gen_batches(len(X), _BATCH_SIZE)]
            scores.append(np.concatenate(batches, axis=1) + intercepts)
        return np.concatenate(scores)


class NeighborsLearner:
    """Minus the log of the mean distance to a class's `k` nearest rows, in the `p`-norm.

    Unlike a vote, this also ranks the classes that have no row among the k nearest of all.
    """

    def __init__(self, X: Array, truth: Indices, settings: Settings, seed: int) -> None:
        self.points, self.class_ends = X[truth.argsort(kind="stable")], np.bincount(truth).cumsum()
        self.neighbor_counts, self.p = [setting["k"] for setting in settings], settings[0]["p"]
        sample = X[:: 1 + len(X) // _BATCH_SIZE]
        # The floor keeps the score finite for a duplicate of a training row.
        self.distance_floor = 0.05 * np.median(self._compute_distances(sample)) or 1.0

    def __call__(self, X: Array) -> Array:
        """Return the negative log of the mean distances."""
        means = np.empty((len(self.neighbor_counts), len(X), len(self.class_ends)))
        for rows in gen_batches(len(X), _BATCH_SIZE):
            by_class = np.split(self._compute_distances(X[rows]), self.class_ends[:-1], axis=1)
            for k, distances in enumerate(by_class):
                max_count = min(max(self.neighbor_counts), distances.shape[1])
                nearest = np.sort(np.partition(distances, max_count - 1)[:, :max_count])
                means[:, rows, k] = [
                    nearest[:, :count].mean(axis=1) for count in self.neighbor_counts
                ]
        return -np.log(self.distance_floor + means)

    def _compute_distances(self, X: Array) -> Array:
        if self.p == 1:
            return compute_manhattan_distances(np.ascontiguousarray(X), self.points)
        return euclidean_distances(X, self.points)


class DiscriminantLearner:
    """A Student density for each class.

    Its scatter matrix is the class's covariance with weight `own`, plus the pooled within-class
    covariance with the remaining weight, plus a `ridge`.
    """

    def __init__(self, X: Array, truth: Indices, settings: Settings, seed: int) -> None:
        self.means, residuals, pooled = _compute_class_statistics(X, truth)
        scaled_identity = _compute_mean_variance(pooled) * np.eye(len(pooled))
        self.cholesky_factors = np.empty((len(settings), len(self.means), *pooled.shape))
        for k in range(len(self.means)):
            class_residuals = residuals[truth == k]
            covariance = class_residuals.T @ class_residuals / len(class_residuals)
            for factors, setting in zip(self.cholesky_factors, settings, strict=True):
                own_weight = setting["own"] * len(class_residuals) / (len(class_residuals) + 2)
                scatter = (
                    own_weight * covariance
                    + (1 - own_weight) * pooled
                    + setting["ridge"] * scaled_identity
                )
                factors[k] = np.linalg.cholesky(scatter)

    def __call__(self, X: Array) -> Array:
        """Return the log-posteriors under equal priors, with a floor."""
        log_density = np.empty((len(self.cholesky_factors), len(X), len(self.means)))
        exponent = (_DEGREES_OF_FREEDOM + X.shape[1]) / 2
        for s, k in np.ndindex(self.cholesky_factors.shape[:2]):
            L = self.cholesky_factors[s, k]
            z = linalg.solve_triangular(L, (X - self.means[k]).T, lower=True, check_finite=False)
            log_kernel = np.log1p((z**2).sum(axis=0) / _DEGREES_OF_FREEDOM)
            log_density[s, :, k] = -exponent * log_kernel - np.log(L.diagonal()).sum()
        return np.log(special.softmax(log_density, axis=2) + 1e-4)


class LogisticLearner:
    """The log-probabilities of logistic regression. Setting: `C`."""

    def __init__(self, X: Matrix, truth: Indices, settings: Settings, seed: int) -> None:
        self.models = [fit_logistic_regression(X, truth, setting["C"]) for setting in settings]

    def __call__(self, X: Matrix) -> Array:
        """Return the smoothed log-probabilities."""
        probabilities = [compute_probabilities(compute_logits(X, model)) for model in self.models]
        return np.log(np.array(probabilities) + _PROBABILITY_FLOOR)


class ExtraTreesLearner:
    """Extremely randomised trees. Setting: the number of `trees`."""

    def __init__(self, X: Array, truth: Indices, settings: Settings, seed: int) -> None:
        leaf_size = 1 + len(truth) * (int(truth.max()) + 9) // 400_000  # Bounds the model's memory.
        forests = (
            ExtraTreesClassifier(
                setting["trees"], max_features=0.4, min_samples_leaf=leaf_size, random_state=seed
            )
            for setting in settings
        )
        self.models = [TreeEnsemble.from_forest(_fit_classifier(f, X, truth)) for f in forests]

    def __call__(self, X: Array) -> Array:
        """Return the smoothed log of each class's fraction of the votes."""
        return np.log(np.array([model.predict(X) for model in self.models]) + _VOTE_FLOOR)


class BoostingLearner:
    """Histogram gradient boosting. Setting: `steps`, a key of `_BOOSTING_PARAMETERS`."""

    def __init__(self, X: Array, truth: Indices, settings: Settings, seed: int) -> None:
        boosters = (
            HistGradientBoostingClassifier(
                max_iter=setting["steps"],
                l2_regularization=1.0,
                max_features=0.4,
                early_stopping=False,
                random_state=seed,
                **_BOOSTING_PARAMETERS[setting["steps"]],
            )
            for setting in settings
        )
        self.models = [TreeEnsemble.from_boosting(_fit_classifier(b, X, truth)) for b in boosters]

    def __call__(self, X: Array) -> Array:
        """Return the smoothed log-probabilities."""
        probabilities = [compute_probabilities(model.predict(X)) for model in self.models]
        return np.log(np.array(probabilities) + _PROBABILITY_FLOOR)


class WhitenedLearner:
    """Another base learner, on features whose within-class covariance is about the identity."""

    def __init__(
        self, factory: BaseLearnerFactory, X: Array, truth: Indices, settings: Settings, seed: int
    ) -> None:
        *_, pooled = _compute_class_statistics(X, truth)
        ridge = max(X.shape[1] / len(X), 0.005) * _compute_mean_variance(pooled)
        variances, eigenvectors = np.linalg.eigh(pooled)
        self.whitening_matrix = (eigenvectors / np.sqrt(variances + ridge)) @ eigenvectors.T
        self.whitening_matrix /= (X @ self.whitening_matrix).std() or 1.0
        self.learner = factory(X @ self.whitening_matrix, truth, settings, seed)

    def __call__(self, X: Array) -> Array:
        """Return the inner learner's scores."""
        return self.learner(X @ self.whitening_matrix)


@unwrap_interrupts()
@jit_compile
def compute_manhattan_distances(
    rows: NDArray[np.float64], points: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the Manhattan distances ``D[a, n] = Σ_j |rows[a, j] − points[n, j]|``.

    Examples
    --------
    >>> compute_manhattan_distances(np.array([[0.0, 1.0]]), np.array([[1.0, 1.0], [-2.0, 4.0]]))
    array([[1., 5.]])
    """
    N, d = points.shape
    tile_size = min(N, 64 + _TILE_ENTRY_COUNT // max(d, 1))
    distances, tile = np.zeros((len(rows), N)), np.zeros((d, tile_size))
    for start in range(0, N, tile_size):
        for n in range(min(tile_size, N - start)):
            for j in range(d):
                tile[j, n] = points[start + n, j]
        for a in range(len(rows)):
            sums = distances[a, start : start + tile_size]
            for j in range(d):
                value = rows[a, j]
                for n in range(len(sums)):
                    sums[n] += abs(value - tile[j, n])
    return distances


def _fit_classifier(classifier: BaseEstimator, X: Array, truth: Indices) -> BaseEstimator:
    """Fit with at least two rows per class on average: with fewer, scikit-learn warns."""
    if len(truth) < 2 * (truth.max() + 1):
        X, truth = X.repeat(2, axis=0), truth.repeat(2)
        classifier.min_samples_leaf *= 2
    return classifier.fit(X, truth)


def _compute_class_statistics(X: Array, truth: Indices) -> tuple[Array, Array, Array]:
    """Return the class means, each row's residual from its class mean, and their covariance."""
    means = np.array([X[truth == k].mean(axis=0) for k in range(truth.max() + 1)])
    residuals = X - means[truth]
    return means, residuals, residuals.T @ residuals / len(X)


def _compute_mean_variance(covariance: Array) -> float:
    """Return the mean of the diagonal. The features are standardised, so its floor is absolute."""
    return max(float(covariance.diagonal().mean()), 1e-6)
