"""Soft cost-sensitive classification: a convex combination of the costs and the 0/1 costs."""

from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs import tables
from cstext.costs.contract import CostTable, read_costs, read_matrix
from cstext.costs.labels import encode_labels
from cstext.costs.units import normalize


def soften(
    alpha: float,
    y: ArrayLike | None = None,
    *,
    cost_matrix: CostTable | None = None,
    costs: CostTable | None = None,
) -> pd.DataFrame | NDArray[np.float64]:
    """Return ``(1 - alpha) * normalised costs + alpha * 0/1 costs``, to train any estimator on.

    The costs are normalised as the estimators do it: less each row's minimum, over the mean
    non-zero cost of the examples. So `alpha` means the same in any units, and at 0.5 the 0/1
    term has the same weight as the mean cost of an error. The result has no units: measure the
    model on the original costs. The method is that of Jan, Wang, Lin and Lin (2012).

    Parameters
    ----------
    alpha : float
        From 0, for the costs alone, to 1, for the error rate alone.
    y : array-like of shape (N,), optional with `costs`
        The training labels. Any other decision is an error, an extra one such as abstaining too.
        Without labels, any decision that is not among a row's cheapest is an error.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.
    costs : DataFrame or array-like of shape (N, K), optional
        One cost vector for each example, instead of `cost_matrix`.

    Returns
    -------
    DataFrame or ndarray
        A matrix for `cost_matrix` and vectors for `costs`. A labelled table gives a DataFrame
        with sorted columns.

    Examples
    --------
    >>> soften(0.5, ["fraud", "ok"], cost_matrix=[[0, 900], [100, 0]])
    array([[0. , 1.4],
           [0.6, 0. ]])
    """
    if not (isinstance(alpha, Real) and 0 <= alpha <= 1):
        raise ValueError(f"alpha must lie between 0 and 1, but is {alpha!r}.")
    checked = read_costs(y, cost_matrix, costs)
    has_excess_cost = normalize(checked.table)[0] > 0
    excess_costs = has_excess_cost * (checked.table - checked.table.min(axis=1, keepdims=True))
    if costs is None:
        truths = read_matrix(cost_matrix, encode_labels(y)[0]).truths
        index = pd.Index(truths, name="true")
        is_error = np.array(
            [[k != truth for k in checked.classes.tolist()] for truth in truths.tolist()]
        )
    else:
        index = costs.index if isinstance(costs, pd.DataFrame) else None
        is_error = (
            has_excess_cost
            if y is None
            else checked.truth[:, None] != np.arange(len(checked.classes))
        )
    blend = (1 - alpha) * excess_costs / normalize(checked.vectors)[1] + alpha * is_error
    if not tables.is_labelled(cost_matrix if costs is None else costs):
        return blend
    return pd.DataFrame(blend, index=index, columns=pd.Index(checked.classes, name="decision"))
