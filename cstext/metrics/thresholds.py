"""The errors of every threshold on a two-class score, and their ROC convex hull."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import isotonic_regression

from cstext.costs.builders import find_positive_index
from cstext.costs.labels import encode_labels
from cstext.costs.rows import check_row_order
from cstext.metrics.stakes import check_pcf


@dataclass(frozen=True, eq=False)
class CostLines:
    """The classifiers "positive if the score exceeds a threshold", as :func:`cost_lines` gives.

    Each is a line from its false positive rate at pcf 0 to its false negative rate at pcf 1.

    Attributes
    ----------
    thresholds : ndarray of shape (T,)
        Decreasing from infinity to minus infinity, half-way between neighbouring scores.
    false_alarms, misses : ndarray of shape (T,)
        The numbers of negatives and of positives on which each threshold errs.

    Examples
    --------
    >>> lines = cost_lines([0, 1, 0, 1], [1.0, 2.0, 3.0, 4.0])
    >>> lines.hull().thresholds
    array([ inf,  3.5,  1.5, -inf])
    >>> lines.best_thresholds([0.3, 0.7])
    array([3.5, 1.5])
    """

    thresholds: NDArray[np.float64]
    false_alarms: NDArray[np.intp]
    misses: NDArray[np.intp]

    @property
    def fpr(self) -> NDArray[np.float64]:
        """The false positive rate of each threshold."""
        return self.false_alarms / self.false_alarms[-1]

    @property
    def fnr(self) -> NDArray[np.float64]:
        """The false negative rate of each threshold."""
        return self.misses / self.misses[0]

    def hull(self) -> Self:
        """Keep the corners of the ROC convex hull: the lines that form the lower envelope."""
        negatives, positives = np.diff(self.false_alarms), -np.diff(self.misses)
        sizes = negatives + positives
        # Pooling adjacent violators merges the ROC curve's segments until it is concave.
        vertices = isotonic_regression(negatives / sizes, weights=sizes).blocks
        return replace(
            self,
            thresholds=self.thresholds[vertices],
            false_alarms=self.false_alarms[vertices],
            misses=self.misses[vertices],
        )

    def corners(self) -> NDArray[np.float64]:
        """Return the increasing values of pcf at which consecutive lines of the hull intersect."""
        hull = self.hull()
        fpr_increase, fnr_decrease = np.diff(hull.fpr), -np.diff(hull.fnr)
        return fpr_increase / (fpr_increase + fnr_decrease)

    def best_thresholds(self, pcf: ArrayLike) -> NDArray[np.float64]:
        """Return the threshold that is cheapest on these data at each pcf."""
        hull = self.hull()
        return hull.thresholds[np.searchsorted(hull.corners(), check_pcf(pcf))]


def cost_lines(y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Hashable = None) -> CostLines:
    """Return the cost line of every threshold on a score, in O(N log N) time.

    Parameters
    ----------
    y_true : array-like of shape (N,)
        True classes, of which there are two.
    y_score : array-like of shape (N,)
        Scores that are greater for the positive class.
    pos_label : optional
        The positive class. By default the later of the two in sorted order.

    Examples
    --------
    >>> lines = cost_lines(["ok", "ok", "fraud"], [0.1, 0.3, 0.9], pos_label="fraud")
    >>> lines.fpr, lines.fnr
    (array([0. , 0. , 0.5, 1. ]), array([1., 0., 0., 0.]))
    """
    negatives, positives = sort_scores_by_class(y_true, y_score, pos_label)
    scores = np.union1d(negatives, positives)
    lower, upper = scores[:-1], scores[1:]
    # Half-way between neighbouring floats may round up to the greater.
    midpoints = np.clip(lower / 2 + upper / 2, lower, np.nextafter(upper, -np.inf))
    thresholds = np.concatenate([[np.inf], midpoints[::-1], [-np.inf]])
    return CostLines(thresholds, *count_errors(negatives, positives, thresholds))


def count_errors(
    negatives: NDArray[np.float64], positives: NDArray[np.float64], thresholds: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Count the false alarms and the misses of each threshold, given sorted scores."""
    false_alarms = len(negatives) - np.searchsorted(negatives, thresholds, side="right")
    return false_alarms, np.searchsorted(positives, thresholds, side="right")


def sort_scores_by_class(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Hashable
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the negatives' scores and the positives', each in ascending order."""
    check_row_order(y_true=y_true, y_score=y_score)
    classes, codes = encode_labels(y_true, "y_true")
    is_positive = codes == find_positive_index(classes, pos_label)
    scores = np.asarray(y_score, dtype=float)
    if scores.shape != codes.shape:
        raise ValueError(
            f"Expected one value for each of the {len(codes)} examples, but got shape "
            f"{scores.shape}. Of predict_proba, pass the positive class's column."
        )
    if not np.isfinite(scores).all():
        raise ValueError(f"y_score is NaN or infinite in row {np.isfinite(scores).argmin()}.")
    return np.sort(scores[~is_positive]), np.sort(scores[is_positive])
