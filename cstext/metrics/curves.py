"""Cost curves: the risk of a two-class classifier at every ratio of costs and priors.

Risks here are shares of the cost at stake, ``pcf * FNR + (1 - pcf) * FPR``. That is the mean cost
under :func:`cstext.costs.from_pcf`.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs.builders import find_positive_index
from cstext.costs.labels import encode_labels, find_label_indices
from cstext.costs.rows import check_row_order
from cstext.metrics.stakes import check_pcf
from cstext.metrics.thresholds import cost_lines, count_errors, sort_scores_by_class

_DEFAULT_PCF_GRID = np.linspace(0, 1, 201)


@dataclass(frozen=True, eq=False)
class CostCurve:
    """Risks and their standard errors over a range of pcf.

    Attributes
    ----------
    pcf, risk, standard_error : ndarray of shape (P,)
        The risk is a share of the cost at stake, from 0 to 1.

    Examples
    --------
    >>> curve = cost_line([0, 0, 1, 1], [0, 0, 0, 1], pcf=[0.2, 0.8])
    >>> curve.risk, curve.normalized_risk
    (array([0.1, 0.4]), array([0.5, 2. ]))
    """

    pcf: NDArray[np.float64]
    risk: NDArray[np.float64]
    standard_error: NDArray[np.float64]

    @property
    def trivial(self) -> NDArray[np.float64]:
        """The risk of the better constant decision."""
        return np.minimum(self.pcf, 1 - self.pcf)

    @property
    def normalized_risk(self) -> NDArray[np.float64]:
        """The risk over the trivial risk, as in :func:`normalized_cost`; NaN at pcf 0 and 1."""
        return self._divide_by_trivial_risk(self.risk)

    @property
    def normalized_error(self) -> NDArray[np.float64]:
        """The standard error of `normalized_risk`."""
        return self._divide_by_trivial_risk(self.standard_error)

    def to_frame(self) -> pd.DataFrame:
        """Return the curve as a table with one row for each pcf."""
        names = ["risk", "standard_error", "normalized_risk", "normalized_error"]
        return pd.DataFrame(
            {name: getattr(self, name) for name in names}, pd.Index(self.pcf, name="pcf")
        )

    def _divide_by_trivial_risk(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return values / np.where(self.trivial > 0, self.trivial, np.nan)


def cost_line(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pcf: ArrayLike | None = None,
    pos_label: Hashable = None,
) -> CostCurve:
    """Return the risk of fixed decisions `y_pred` at each pcf, which is a straight line.

    The other parameters are those of :func:`cost_curve`.

    Examples
    --------
    >>> cost_line([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 0, 1], pcf=[0, 1]).risk
    array([0.25, 0.5 ])
    """
    check_row_order(y_true=y_true, y_pred=y_pred)
    classes = encode_labels(y_true, "y_true")[0]
    predicted_labels, codes = encode_labels(y_pred, "y_pred")
    columns = find_label_indices(predicted_labels, classes, "y_true lacks these decisions")
    is_positive = columns[codes] == find_positive_index(classes, pos_label)
    return cost_curve(y_true, is_positive, thresholds=0.5, pcf=pcf, pos_label=pos_label)


def cost_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    thresholds: ArrayLike,
    pcf: ArrayLike | None = None,
    pos_label: Hashable = None,
) -> CostCurve:
    """Return the risk of deciding "positive" above a threshold that is given for each pcf.

    Standard errors are those of sampling each class, and NaN if a class has one example. They
    are too small where a class with much at stake has only a few errors.

    Parameters
    ----------
    y_true, y_score, pos_label
        As in :func:`cost_lines`.
    thresholds : float or array-like of shape (P,)
        Chosen without these data, for instance by :meth:`CostLines.best_thresholds` on others.
    pcf : array-like of shape (P,), optional
        By default a fine grid from 0 to 1.

    Examples
    --------
    >>> cost_curve([0, 1, 0, 1], [1, 2, 3, 4], thresholds=[3.5, 1.5], pcf=[0.2, 0.6]).risk
    array([0.1, 0.2])
    """
    check_row_order(pcf=pcf, thresholds=thresholds)
    negatives, positives = sort_scores_by_class(y_true, y_score, pos_label)
    grid = check_pcf(_DEFAULT_PCF_GRID if pcf is None else pcf)
    threshold_values = np.asarray(thresholds, dtype=float)
    if threshold_values.shape not in [(), grid.shape] or np.isnan(threshold_values).any():
        raise ValueError(f"thresholds must be one number, or one for each of the {len(grid)} pcf.")
    errors = count_errors(negatives, positives, threshold_values)
    return _build_cost_curve(grid, *errors, len(negatives), len(positives))


def lower_envelope(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pcf: ArrayLike | None = None,
    pos_label: Hashable = None,
) -> CostCurve:
    """Return the least risk that any threshold has on these data, at each pcf.

    The threshold is chosen in hindsight, so the envelope is optimistic, and its standard errors
    ignore the choice. The parameters are those of :func:`cost_curve`; the default grid includes
    every corner.

    Examples
    --------
    >>> lower_envelope([0, 1, 0, 1], [1, 2, 3, 4], pcf=[0.2, 0.5, 0.6]).risk
    array([0.1 , 0.25, 0.2 ])
    """
    hull = cost_lines(y_true, y_score, pos_label=pos_label).hull()
    corners = hull.corners()
    grid = np.union1d(_DEFAULT_PCF_GRID, corners) if pcf is None else check_pcf(pcf)
    best = np.searchsorted(corners, grid)
    return _build_cost_curve(
        grid, hull.false_alarms[best], hull.misses[best], hull.false_alarms[-1], hull.misses[0]
    )


def _build_cost_curve(
    pcf: NDArray[np.float64],
    false_alarms: NDArray[np.intp],
    misses: NDArray[np.intp],
    n_negative: int,
    n_positive: int,
) -> CostCurve:
    fpr, fnr = false_alarms / n_negative, misses / n_positive
    fpr_variance, fnr_variance = (
        rate * (1 - rate) / (n - 1 if n > 1 else np.nan)
        for rate, n in [(fpr, n_negative), (fnr, n_positive)]
    )
    variance = pcf**2 * fnr_variance + (1 - pcf) ** 2 * fpr_variance
    return CostCurve(pcf, pcf * fnr + (1 - pcf) * fpr, np.sqrt(variance))
