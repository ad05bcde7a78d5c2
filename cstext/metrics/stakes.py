"""Quantities that depend only on the costs and the priors: the trivial risk and the pcf."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs import CostTable, read_costs, tables
from cstext.costs.alignment import read_labelled_matrix
from cstext.costs.builders import find_positive_index
from cstext.costs.labels import format_labels

type Priors = ArrayLike | pd.Series | Mapping[Hashable, float]


def trivial_risk(
    y_true: ArrayLike | None = None,
    *,
    cost_matrix: CostTable | None = None,
    costs: CostTable | None = None,
    priors: Priors | None = None,
) -> float:
    """Return the mean cost of the best constant decision, for any number of classes.

    Parameters
    ----------
    y_true : array-like of shape (N,), optional with `costs` or `priors`
        True classes.
    cost_matrix, costs
        As in :func:`mean_cost`.
    priors : dict, Series or array-like, optional
        Each class's probability, instead of `y_true`. A bare array is in sorted class order.

    Examples
    --------
    >>> trivial_risk(["fraud", "ok", "ok", "ok"], cost_matrix=[[0, 10], [1, 0]])
    0.75
    >>> trivial_risk(priors={"fraud": 0.05, "ok": 0.95}, cost_matrix=[[0, 10], [1, 0]])
    0.5
    """
    if priors is not None and costs is not None:
        raise ValueError("priors requires cost_matrix, and cannot be combined with costs.")
    y, weights = _read_weighted_labels(y_true, priors, cost_matrix)
    checked = read_costs(y, cost_matrix, costs)
    shares = np.bincount(checked.rows, weights, len(checked.table))
    return float((shares @ checked.table).min() / shares.sum())


def probability_cost(
    y_true: ArrayLike | None = None,
    *,
    cost_matrix: CostTable | None = None,
    priors: Priors | None = None,
    pos_label: Hashable = None,
) -> float:
    """Return the probability cost function, pcf: the positives' share of the cost at stake.

    An error is measured relative to the correct decision, so the diagonal need not be zero.
    This is the inverse of :func:`cstext.costs.from_pcf`.

    Parameters
    ----------
    y_true, cost_matrix, priors
        As in :func:`trivial_risk`, for two classes.
    pos_label : optional
        The positive class. By default the later of the two in sorted order.

    Examples
    --------
    >>> probability_cost(priors=[0.75, 0.25], cost_matrix=[[0, 1], [9, 0]])
    0.75
    """
    y, weights = _read_weighted_labels(y_true, priors, cost_matrix)
    checked = read_costs(y, cost_matrix)
    positive = find_positive_index(checked.classes, pos_label)
    error_costs = checked.paid(1 - checked.truth) - checked.paid(checked.truth)
    costs_at_stake = np.bincount(
        checked.truth, error_costs if weights is None else error_costs * weights, 2
    )
    if costs_at_stake.min() < 0 or not costs_at_stake.any():
        raise ValueError(
            "pcf needs errors that cost more than right decisions. Here one decision is "
            "cheaper whatever the class, or nothing is at stake."
        )
    return float(costs_at_stake[positive] / costs_at_stake.sum())


def check_pcf(pcf: ArrayLike) -> NDArray[np.float64]:
    """Return one or more values of pcf as a new array."""
    grid = np.array(pcf, dtype=float, ndmin=1)
    if grid.ndim != 1 or len(grid) == 0:
        raise ValueError(f"pcf must be a number or a list of them, but has shape {grid.shape}.")
    if len(invalid := grid[~((grid >= 0) & (grid <= 1))]):
        raise ValueError(f"pcf must lie between 0 and 1, but is {invalid[0]}.")
    return grid


def _read_weighted_labels(
    y_true: ArrayLike | None, priors: Priors | None, cost_matrix: CostTable | None
) -> tuple[ArrayLike | None, NDArray[np.float64] | None]:
    """Return labels and weights: `y_true` and None, or each class once and its prior."""
    if priors is None:
        return y_true, None
    if y_true is not None:
        raise ValueError("Both y_true and priors were given. Pass one of them.")
    shares = pd.Series(priors, dtype=float)
    if not ((shares >= 0).all() and np.isclose(shares.sum(), 1)):
        raise ValueError(
            f"priors must be probabilities that sum to 1: {format_labels(shares.tolist())}."
        )
    labels = shares.index.array  # It keeps the order of a categorical, which read_costs checks.
    if tables.is_labelled(cost_matrix) and not isinstance(priors, Mapping | pd.Series):
        labels = read_labelled_matrix(cost_matrix).truths
        if len(labels) != len(shares):
            raise ValueError(
                f"There are {len(shares)} priors for the classes {format_labels(labels)}."
            )
    return labels, shares.to_numpy()
