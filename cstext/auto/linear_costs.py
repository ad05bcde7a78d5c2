"""Costs that are linear in a few raw features or their products, such as price times quantity."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cstext._numeric import Array, Indices
from cstext.base import Folds

_MAX_FEATURE_COUNT = 5  # For each decision.
_MAX_ROW_COUNT = 20_000
_MAX_COLUMNS_FOR_PRODUCTS = 100  # The search for a product takes quadratic time.
_TOLERANCE = 1e-10  # Relative to a sum of squares, below which it is rounding error.


class LinearCosts(NamedTuple):
    """The function ``(F - centers) @ slopes + intercepts`` of some `features` F.

    If X has d columns, feature j is ``X[:, j]``, and feature ``d * (i + 1) + j`` is the product
    ``X[:, i] * X[:, j]``.
    """

    features: Indices
    centers: Array
    slopes: Array
    intercepts: Array

    def predict(self, X: Array) -> Array:
        """Return a column for each decision."""
        return (_compute_features(X, self.features) - self.centers) @ self.slopes + self.intercepts


def fit_linear_costs(
    X: Array, costs: Array, is_training_row: NDArray[np.bool_], folds: Folds
) -> tuple[LinearCosts, Array]:
    """Fit each column of centred `costs` by forward selection, while the held-out error decreases.

    Return the model and its out-of-fold predictions for all rows. If no feature helps, both are 0.

    Examples
    --------
    >>> X, rows = np.random.default_rng(0).lognormal(size=(8, 20)), np.arange(8)
    >>> folds = [(np.delete(rows, n), rows[[n]]) for n in rows]
    >>> model, _ = fit_linear_costs(X, 3 * X[:, [7]], rows >= 0, folds)
    >>> model.features.tolist(), model.slopes.round(6).tolist()
    ([7], [[3.0]])
    """
    rows = np.flatnonzero(is_training_row)
    train_rows = [train[is_training_row[train]] for train, _ in folds]
    zero = LinearCosts(rows[:0], np.empty(0), costs[:0].copy(), np.zeros(costs.shape[1]))
    if X.shape[1] == 0 or min(map(len, train_rows)) < 2:
        return zero, np.zeros_like(costs)
    paths = [_fit_forward_path(X, costs, train) for train in train_rows]
    absolute_errors = np.empty((_MAX_FEATURE_COUNT + 1, len(rows), costs.shape[1]))
    test_rows = [test[is_training_row[test]] for _, test in folds]
    for path, test in zip(paths, test_rows, strict=True):
        predictions = np.array([model.predict(X[test]) for model in path])
        absolute_errors[:, rows.searchsorted(test)] = np.abs(predictions - costs[test])
    feature_counts = _select_feature_counts(absolute_errors)
    if not feature_counts.any():
        return zero, np.zeros_like(costs)
    held_out = np.empty_like(costs)
    for path, (_, test) in zip(paths, folds, strict=True):
        held_out[test] = _combine_models(path, feature_counts).predict(X[test])
    return _combine_models(_fit_forward_path(X, costs, rows), feature_counts), held_out


def _select_feature_counts(absolute_errors: Array) -> Indices:
    """From errors by feature count, row and decision, choose the count of each decision.

    A larger model must reduce the error by one standard error, since a spurious slope extrapolates
    badly. With squared errors, the one largest amount of a rare class would decide that test.
    """
    best_errors, counts = absolute_errors[0], np.zeros(absolute_errors.shape[2], np.intp)
    tolerance = np.sqrt(_TOLERANCE) * best_errors.mean(axis=0)
    for count, errors in enumerate(absolute_errors):
        gains = best_errors - errors
        is_better = gains.mean(axis=0) > gains.std(axis=0) / np.sqrt(len(gains)) + tolerance
        best_errors, counts[is_better] = np.where(is_better, errors, best_errors), count
    return counts


def _fit_forward_path(X: Array, costs: Array, rows: Indices) -> list[LinearCosts]:
    """Return least-squares models of 0 to `_MAX_FEATURE_COUNT` features for each decision.

    Each step adds the feature that most reduces the squared error, by one step of a pivoted
    Cholesky factorisation of ``Z.T @ Z``, for all decisions at once.
    """
    rows = rows[:: 1 + len(rows) // _MAX_ROW_COUNT]
    X, intercepts = X[rows], costs[rows].mean(axis=0)
    targets = costs[rows] - intercepts
    features = np.append(np.arange(X.shape[1]), _select_products(X, targets))
    F = _compute_features(X, features)
    centers = F.mean(axis=0)
    Z = np.where(np.ptp(F, axis=0) > 0, F - centers, 0)
    scales = np.maximum(np.abs(Z).max(axis=0), np.finfo(float).tiny)
    Z /= scales
    decisions, norms = np.arange(costs.shape[1]), (Z**2).sum(axis=0)[:, None]
    # Each is indexed by feature and decision, for the features' residuals on the selected ones.
    covariances, residual_norms = Z.T @ targets, norms.repeat(len(decisions), 1)
    slopes = np.zeros_like(covariances)
    factors: list[Array] = []
    directions: list[Array] = []  # The weights that make each selected feature orthonormal.
    path = [_build_model(features, centers, slopes, intercepts)]
    for _ in range(_MAX_FEATURE_COUNT):
        pivots = np.where(residual_norms > _TOLERANCE * norms, residual_norms, np.inf)
        selected = (covariances**2 / pivots).argmax(axis=0)
        factor, direction = Z.T @ Z[:, selected], np.zeros_like(slopes)
        direction[selected, decisions] = 1
        for earlier_factor, earlier_direction in zip(factors, directions, strict=True):
            factor -= earlier_factor * earlier_factor[selected, decisions]
            direction -= earlier_direction * earlier_factor[selected, decisions]
        length = np.sqrt(pivots[selected, decisions])
        factors.append(factor / length)
        directions.append(direction / length)
        step = covariances[selected, decisions] / length
        covariances -= step * factors[-1]
        residual_norms -= factors[-1] ** 2
        slopes += step * directions[-1]
        path.append(_build_model(features, centers, slopes / scales[:, None], intercepts))
    return path


def _select_products(X: Array, targets: Array) -> Indices:
    """Return the product of two columns that best fits each column of the centred `targets`.

    A product must halve the squared error of the best single column: there are many to choose from.
    """
    N, d = X.shape
    if d > _MAX_COLUMNS_FOR_PRODUCTS:
        return np.empty(0, np.intp)
    X = X / np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)
    # Entry [i, j] of a moment belongs to feature d * i + j, so row 0 is the single columns.
    left = np.column_stack([np.ones(N), X])
    squares = (left**2).T @ X**2
    norms = squares - (left.T @ X) ** 2 / N
    norms[norms <= _TOLERANCE * squares] = np.inf
    features = []
    for target in targets.T:
        total = target @ target
        errors = total - ((left.T * target) @ X) ** 2 / norms
        if errors.min() + _TOLERANCE * total < errors[0].min() / 2:
            features.append(errors.argmin())
    return np.unique(np.array(features, np.intp))


def _compute_features(X: Array, features: Indices) -> Array:
    left, right = np.divmod(features, X.shape[1])
    return X[:, right] * np.where(left > 0, X[:, left - 1], 1)


def _build_model(
    features: Indices, centers: Array, slopes: Array, intercepts: Array
) -> LinearCosts:
    is_used = slopes.any(axis=1)
    return LinearCosts(features[is_used], centers[is_used], slopes[is_used], intercepts)


def _combine_models(path: list[LinearCosts], feature_counts: Indices) -> LinearCosts:
    """Take the slopes of decision k from ``path[feature_counts[k]]``."""
    features = np.unique(np.concatenate([model.features for model in path]))
    centers, slopes = np.zeros(len(features)), np.zeros((len(features), len(feature_counts)))
    for count, model in enumerate(path):
        indices = features.searchsorted(model.features)
        centers[indices] = model.centers
        slopes[indices] += model.slopes * (feature_counts == count)
    return _build_model(features, centers, slopes, path[0].intercepts)
