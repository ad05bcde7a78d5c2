"""Gaussian classes: a problem whose posteriors, and so whose Bayes risk, are known."""

from collections.abc import Callable
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats
from sklearn.utils import check_array

from cstext.costs import CostTable, read_matrix
from cstext.costs.alignment import select_classes
from cstext.costs.labels import encode_labels, find_label_indices
from cstext.costs.rows import check_row_order

QUADRATURE_POINTS = 2**16

type Seed = int | np.random.Generator | np.random.RandomState | None


class GaussianClasses:
    """K Gaussian classes in d dimensions, labelled 0 to K - 1.

    Risks are integrated over a fixed Sobol' sequence for each class, so they do not vary
    between calls. In two dimensions they are good to about 1e-4 of the largest cost; the error
    grows with the dimension.

    Parameters
    ----------
    means : array-like of shape (K, d)
        The mean of each class.
    covariances : array-like of shape (d, d) or (K, d, d), optional
        One covariance matrix for all classes, or one for each. By default the identity.
    priors : array-like of shape (K,), optional
        Positive probabilities that sum to 1. By default equal. A Series or dict is matched by
        label to the classes 0 to K - 1, unless it has the index of `means`.

    Examples
    --------
    >>> problem = GaussianClasses([[-1.0], [1.0]])
    >>> X, y = problem.sample(5, random_state=0)
    >>> X.shape
    (5, 1)
    >>> problem.posterior([[0.0]])
    array([[0.5, 0.5]])
    >>> round(problem.bayes_risk(), 3)
    0.159
    """

    def __init__(
        self,
        means: ArrayLike,
        covariances: ArrayLike | None = None,
        priors: ArrayLike | None = None,
    ) -> None:
        self.means = check_array(
            means, dtype=float, copy=True, ensure_min_samples=2, input_name="means"
        )
        K, d = self.means.shape
        self.covariances = _check_covariances(
            np.eye(d) if covariances is None else covariances, K, d
        )
        check_row_order(means=means, priors=priors)
        if not (
            isinstance(means, pd.DataFrame) and means.index.equals(getattr(priors, "index", 0))
        ):
            priors = select_classes(priors, range(K), "priors")
        self.priors = _check_priors(np.full(K, 1 / K) if priors is None else priors, K)

    @classmethod
    def ring(cls, n_classes: int = 3, radius: float = 1.5, priors: ArrayLike | None = None) -> Self:
        """Return classes of unit covariance, spaced evenly on a circle in the plane.

        Examples
        --------
        >>> GaussianClasses.ring(3, radius=2.0).means[0]
        array([2., 0.])
        """
        angles = 2 * np.pi * np.arange(n_classes) / n_classes
        return cls(radius * np.column_stack([np.cos(angles), np.sin(angles)]), priors=priors)

    def sample(self, n_samples: int, random_state: Seed = None) -> tuple[NDArray, NDArray]:
        """Draw inputs ``X`` of shape (n_samples, d) and their labels ``y``.

        ``random_state`` is a seed, a NumPy ``Generator`` or a ``RandomState``.

        Examples
        --------
        >>> X, y = GaussianClasses.ring().sample(10, random_state=0)
        >>> X.shape, y.shape
        ((10, 2), (10,))
        """
        rng = np.random.default_rng(random_state)
        y = rng.choice(len(self.priors), size=n_samples, p=self.priors)
        X = rng.standard_normal((n_samples, self.means.shape[1]))
        for k in range(len(self.priors)):
            X[y == k] = self._transform_standard_normal(X[y == k], k)
        return X, y

    def posterior(self, X: ArrayLike) -> NDArray:
        """Return the probability of each class given each row of ``X``, of shape (N, K).

        Examples
        --------
        >>> GaussianClasses.ring(4).posterior([[0.0, 0.0]])
        array([[0.25, 0.25, 0.25, 0.25]])
        """
        inputs = check_array(X, dtype=float, input_name="X")
        if inputs.shape[1] != self.means.shape[1]:
            raise ValueError(
                f"X has {inputs.shape[1]} features, but the classes have {self.means.shape[1]}."
            )
        log_densities = [
            stats.multivariate_normal.logpdf(inputs, mean, covariance)
            for mean, covariance in zip(self.means, self.covariances, strict=True)
        ]
        return special.softmax(np.column_stack(log_densities) + np.log(self.priors), axis=1)

    def bayes_decision(self, X: ArrayLike, cost_matrix: CostTable | None = None) -> NDArray:
        """Return the decision of least expected cost for each row of ``X``.

        ``cost_matrix`` has true classes as rows and decisions as columns; by default 0/1 costs.

        Examples
        --------
        >>> GaussianClasses([[-1.0], [1.0]]).bayes_decision([[-0.5]], [[0, 1], [10, 0]])
        array([1])
        """
        decisions, M = self._read_cost_matrix(cost_matrix)
        return decisions[(self.posterior(X) @ M).argmin(axis=1)]

    def risk(
        self, predict: Callable[[NDArray], ArrayLike], cost_matrix: CostTable | None = None
    ) -> float:
        """Return the expected cost of a classifier, given as a function from inputs to labels.

        Examples
        --------
        >>> round(GaussianClasses([[-1.0], [1.0]]).risk(lambda X: (X[:, 0] > 1).astype(int)), 3)
        0.261
        """
        decisions, M = self._read_cost_matrix(cost_matrix)

        def compute_expected_costs(X: NDArray) -> NDArray:
            predicted_labels, codes = encode_labels(predict(X), "The prediction")
            if len(codes) != len(X):
                raise ValueError(f"predict returned {len(codes)} labels for {len(X)} inputs.")
            columns = find_label_indices(
                predicted_labels, decisions, "cost_matrix has no column for these decisions"
            )
            return (self.posterior(X) * M.T[columns[codes]]).sum(axis=1)

        return self._compute_expectation(compute_expected_costs)

    def bayes_risk(self, cost_matrix: CostTable | None = None) -> float:
        """Return the least risk that any classifier has under ``cost_matrix``.

        Examples
        --------
        >>> round(GaussianClasses([[0.0], [0.0]]).bayes_risk([[0, 1], [10, 0]]), 3)
        0.5
        """
        _, M = self._read_cost_matrix(cost_matrix)
        return self._compute_expectation(lambda X: (self.posterior(X) @ M).min(axis=1))

    def _read_cost_matrix(self, cost_matrix: CostTable | None) -> tuple[NDArray, NDArray]:
        labels = np.arange(len(self.priors))
        matrix = read_matrix(cost_matrix, labels)
        return matrix.classes, matrix.values[matrix.rows_of(labels)]

    def _transform_standard_normal(self, standard: NDArray, k: int) -> NDArray:
        return self.means[k] + standard @ np.linalg.cholesky(self.covariances[k]).T

    def _compute_expectation(self, function: Callable[[NDArray], NDArray]) -> float:
        origin = np.zeros(self.means.shape[1])
        standard = stats.qmc.MultivariateNormalQMC(origin, rng=0).random(QUADRATURE_POINTS)
        by_class = [
            function(self._transform_standard_normal(standard, k)).mean()
            for k in range(len(self.priors))
        ]
        return float(self.priors @ by_class)


def _check_covariances(covariances: ArrayLike, K: int, d: int) -> NDArray:
    array = np.asarray(covariances, dtype=float)
    if array.shape not in [(d, d), (K, d, d)]:
        raise ValueError(f"covariances must have shape {(d, d)} or {(K, d, d)}, not {array.shape}.")
    stacked = np.broadcast_to(array, (K, d, d)).copy()
    for k, matrix in enumerate(stacked):
        is_symmetric = np.isfinite(matrix).all() and np.allclose(matrix, matrix.T)
        if not is_symmetric or np.linalg.eigvalsh(matrix).min() <= 0:
            raise ValueError(f"The covariance of class {k} is not symmetric positive definite.")
    return stacked


def _check_priors(priors: ArrayLike, K: int) -> NDArray:
    array = np.asarray(priors, dtype=float)
    if array.shape != (K,) or not (array > 0).all() or not np.isclose(array.sum(), 1):
        raise ValueError(f"priors must be {K} positive numbers that sum to 1, not {priors!r}.")
    return array / array.sum()
