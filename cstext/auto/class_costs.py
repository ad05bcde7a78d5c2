"""Models of the cost of each decision, given an example's features and its class."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor

from cstext._numeric import Array, Indices
from cstext.auto.encoding.table import FeatureViews
from cstext.auto.linear_costs import LinearCosts, fit_linear_costs
from cstext.auto.trees import TreeEnsemble
from cstext.base import Folds
from cstext.costs.units import compute_excess_costs

type Mask = NDArray[np.bool_]

_MIN_FOREST_ROWS = 30
_MAX_ROWS_PER_TREE = 10_000
_LEAF_SIZES = (25, 3)  # For noisy costs, and for costs that the features determine.
_EXACT_FIT_TOLERANCE = 1e-12  # The fraction of the variance that is rounding error.
# The ratios of a prohibitive cost to the largest ordinary one: see `cap_prohibitive_costs`.
_MIN_SENTINEL_RATIO, _MIN_PROHIBITIVE_RATIO = 100, 10_000
_MIN_ORDINARY_COSTS_PER_ROW = 0.05  # So that a few near-ties do not make the rest prohibitive.


def cap_prohibitive_costs(costs: NDArray[np.float64], truth: Indices) -> NDArray[np.float64]:
    """Return the (N, K) `costs` with each prohibitive excess cost lowered to the largest other one.

    Prohibitive costs lie above a gap in the sorted excess costs. The first of them is either
    10,000 times the cost below the gap and more than the sum of all those below, or 100 times that
    cost and a sentinel: a value that is repeated, on only some of the rows of a class.

    Examples
    --------
    >>> cap_prohibitive_costs(np.array([[0, 1e11], [5, 0], [0, 1]]), np.array([0, 1, 0])).tolist()
    [[0.0, 5.0], [5.0, 0.0], [0.0, 1.0]]
    """
    excess_costs = compute_excess_costs(costs)
    ascending = np.sort(excess_costs[excess_costs > 0])
    gaps = np.flatnonzero(ascending[1:] > _MIN_SENTINEL_RATIO * ascending[:-1]) + 1
    for gap in gaps[gaps >= _MIN_ORDINARY_COSTS_PER_ROW * len(costs)]:
        cap, is_above = ascending[gap - 1], excess_costs >= ascending[gap]
        is_repeated = np.count_nonzero(ascending[gap:] < 1.01 * ascending[gap]) > 1
        is_sentinel = is_repeated and (_average_by_class(is_above, truth) % 1).any()
        if is_sentinel or ascending[gap] > max(_MIN_PROHIBITIVE_RATIO * cap, ascending[:gap].sum()):
            return np.where(is_above, costs.min(axis=1, keepdims=True) + cap, costs)
    return costs


class ClassCosts:
    """Estimates of E[c | x, y], one model for each class y.

    Averaged over the posterior of y, they give the expected costs. Where a class's rows share one
    cost vector, that vector is the model. Otherwise each decision has their mean, a forest, or a
    linear function of the raw features, whichever has the least squared error on held-out rows.

    The models of the deviations from `means` are fitted for the decisions that are their own
    `substitutes`. Any other decision deviates as its substitute does.

    A prohibitive cost on some rows of a class would dominate the squared error, so those models
    omit it. A forest in `prohibitions` predicts where it applies; if the features do not determine
    that, its mean is added to `means`.

    Rows are held out by the `folds` or, if `out_of_bag`, from a forest by its bootstrap samples.
    """

    def __init__(self, substitutes: Indices, seed: int, out_of_bag: bool) -> None:
        self.substitutes, self.seed, self.out_of_bag = substitutes, seed, out_of_bag
        self.forests: list[tuple[int, TreeEnsemble]] = []  # Each with its class.
        self.linear_models: list[tuple[int, LinearCosts]] = []
        #: A decision, its prohibitive cost for each class, and a forest for its probability.
        self.prohibitions: list[tuple[int, Array, TreeEnsemble]] = []

    def fit_predict(
        self, X: FeatureViews, truth: Indices, costs: Array, is_capped: Mask, p: Array, folds: Folds
    ) -> Array:
        """Fit, and return the expected costs under `p` with no row's own costs in its model.

        `is_capped` marks the prohibitive entries of `costs`.
        """
        rates = _average_by_class(is_capped, truth)
        is_omitted = is_capped & (rates < 1)[truth]
        self.means = _average_by_class(np.where(is_omitted, 0, costs), truth) / (1 - rates % 1)
        modelled, outputs = np.unique(self.substitutes, return_inverse=True)
        expected = np.zeros_like(costs)
        for y, mean in enumerate(self.means):
            # Decisions with prohibitive costs differ in scale or in rows, so each is fitted alone.
            labels = np.where(rates[y, modelled] > 0, modelled, -1)
            for label in np.unique(labels):
                is_output = labels == label
                rows = (truth == y) & ~is_omitted[:, modelled[is_output.argmax()]]
                if np.ptp(costs[rows][:, modelled[is_output]], axis=0).any():
                    deviations = (costs - mean)[:, modelled] * is_output
                    held_out = self._fit_deviations(y, X, deviations, rows, folds)
                    expected += p[:, [y]] * held_out[:, outputs]
        for k in np.flatnonzero(is_omitted.any(axis=0)).tolist():
            surcharges = np.where(is_omitted[:, k], costs[:, k] - self.means[truth, k], 0)
            expected[:, k] += self._fit_prohibition(k, X.dense, truth, surcharges, p, folds)
        return expected + p @ self.means

    def predict(self, X: FeatureViews, p: Array) -> NDArray[np.float64]:
        """Return the expected costs of rows whose classes have the probabilities `p`."""
        expected = np.asarray(p @ self.means, np.float64)
        outputs = np.unique(self.substitutes, return_inverse=True)[1]
        for y, forest in self.forests:
            expected += p[:, [y]] * forest.predict(X.dense)[:, outputs]
        for y, model in self.linear_models:
            expected += p[:, [y]] * model.predict(X.raw)[:, outputs]
        for k, class_surcharges, forest in self.prohibitions:
            expected[:, k] += p @ class_surcharges * forest.predict(X.dense)[:, 0]
        return expected

    def _fit_deviations(
        self, y: int, X: FeatureViews, deviations: Array, rows: Mask, folds: Folds
    ) -> Array:
        """Store models of class `y` fitted on `rows`; return held-out predictions for all rows."""

        def compute_errors(predictions: Array) -> Array:
            return np.mean((predictions - deviations)[rows] ** 2, axis=0)

        held_out, forest = np.zeros_like(deviations), None
        linear, linear_held_out = fit_linear_costs(X.raw, deviations, rows, folds)
        linear_errors, is_linear = compute_errors(linear_held_out), linear.slopes.any(axis=0)
        is_exact = (linear_errors <= _EXACT_FIT_TOLERANCE * compute_errors(held_out)).all()
        if not is_exact and rows.sum() >= _MIN_FOREST_ROWS and X.dense.size:
            fits = [self._fit_forest(X.dense, deviations, rows, n, folds) for n in _LEAF_SIZES]
            forest, held_out = min(
                [(None, held_out), *fits], key=lambda fit: compute_errors(fit[1]).sum()
            )
        if forest is not None:
            is_linear &= linear_errors < compute_errors(held_out)
            if (values := forest.values * ~is_linear).any():
                self.forests.append((y, replace(forest, values=values)))
        if is_linear.any():
            slopes, intercepts = linear.slopes * is_linear, linear.intercepts * is_linear
            self.linear_models.append((y, linear._replace(slopes=slopes, intercepts=intercepts)))
        return np.where(is_linear, linear_held_out, held_out)

    def _fit_prohibition(
        self, k: int, X: Array, truth: Indices, surcharges: Array, p: Array, folds: Folds
    ) -> Array | float:
        """Model the `surcharges` of decision `k`; return their held-out part that `means` lacks.

        The affected classes share one forest, since a rare one has too few rows. Its targets are
        not centred, so it predicts exactly 0 where the decision is allowed.
        """
        targets = (surcharges[:, None] > 0).astype(float)
        totals, counts = np.bincount(truth, surcharges), np.bincount(truth, targets[:, 0])
        rows, class_surcharges = (counts > 0)[truth], totals / np.maximum(counts, 1)
        if X.size:
            forest, held_out = self._fit_forest(X, targets, rows, 1, folds)
            if np.mean((held_out - targets)[rows] ** 2) < targets[rows].var() / 2:
                self.prohibitions.append((k, class_surcharges, forest))
                return p @ class_surcharges * held_out[:, 0]
        self.means[:, k] += totals / np.bincount(truth)
        return 0.0

    def _fit_forest(
        self, X: Array, targets: Array, rows: Mask, leaf_size: int, folds: Folds
    ) -> tuple[TreeEnsemble, Array]:
        """Return a forest fitted on `rows`, and its held-out predictions for all rows."""

        def fit_regressor(train: Indices) -> RandomForestRegressor:
            return RandomForestRegressor(
                40,
                min_samples_leaf=leaf_size,
                max_samples=min(len(train), _MAX_ROWS_PER_TREE),
                oob_score=self.out_of_bag,
                random_state=self.seed,
            ).fit(X[train], targets[train, 0] if targets.shape[1] == 1 else targets[train])

        regressor = fit_regressor(np.flatnonzero(rows))
        forest = TreeEnsemble.from_forest(regressor)
        if self.out_of_bag:
            held_out = forest.predict(X)
            held_out[rows] = regressor.oob_prediction_.reshape(-1, targets.shape[1])
            return forest, held_out
        held_out = np.zeros_like(targets)
        for train, test in folds:
            if rows[train].any():
                regressor = fit_regressor(train[rows[train]])
                held_out[test] = TreeEnsemble.from_forest(regressor).predict(X[test])
        return forest, held_out


def _average_by_class(values: Array | Mask, truth: Indices) -> Array:
    return np.array([values[truth == y].mean(axis=0) for y in range(truth.max() + 1)])
