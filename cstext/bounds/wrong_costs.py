"""Bounds on the regret of deciding with the wrong cost matrix.

Each is for one input with given posteriors; the mean over inputs bounds a difference of risks.
With labelled matrices, decisions are labels, and labelled posteriors are matched by label; bare
posteriors are in sorted class order, that of ``predict_proba``. With bare matrices, decisions are
column positions.

Subtract the assumed matrix from the true one. The *spread* of a row is then its greatest entry less
its least. Put the two matrices in the same units first.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs import CostTable
from cstext.costs.labels import Labels, encode_labels, find_label_indices, format_labels
from cstext.costs.rows import check_row_order
from cstext.losses._checks import read_posteriors


def wrong_matrix(
    posteriors: ArrayLike, cost_matrix: CostTable, assumed: CostTable
) -> NDArray[np.float64]:
    """Bound the regret of the decision that is best under an `assumed` matrix.

    The bound is the expected spread less the decision's lead over the next best, or zero.

    Parameters
    ----------
    posteriors : array-like of shape (..., K)
        The probabilities of the classes.
    cost_matrix, assumed : DataFrame, nested dict or array-like
        The true costs and those decided with: K rows, and a column for each decision.

    Returns
    -------
    ndarray of shape (...)

    Examples
    --------
    >>> wrong_matrix([[0.5, 0.5], [0.875, 0.125]], [[0, 1], [9, 0]], [[0, 1], [5, 0]])
    array([0.  , 0.25])
    """
    p, (M, M_assumed), _ = _read_arguments(posteriors, {}, cost_matrix=cost_matrix, assumed=assumed)
    expected = np.sort(p @ M_assumed)
    return np.maximum(p @ np.ptp(M - M_assumed, axis=1) - (expected[..., 1] - expected[..., 0]), 0)


def wrong_ranking(
    posteriors: ArrayLike,
    cost_matrix: CostTable,
    assumed: CostTable,
    decisions: ArrayLike,
    rivals: ArrayLike,
) -> NDArray[np.float64]:
    """Bound how far an `assumed` matrix misjudges the difference in cost between two classifiers.

    The bound is the expected spread where they disagree, and zero elsewhere.

    Parameters
    ----------
    posteriors, cost_matrix, assumed
        As in :func:`wrong_matrix`.
    decisions, rivals : array-like of shape (...)
        Each classifier's decisions: labels, or column positions if the matrices are bare.

    Examples
    --------
    >>> wrong_ranking([[0.5, 0.5]] * 2, [[0, 1], [9, 0]], [[0, 1], [5, 0]], [0, 1], [1, 1])
    array([2., 0.])
    """
    policies = {"decisions": decisions, "rivals": rivals}
    p, (M, M_assumed), masks = _read_arguments(
        posteriors, policies, cost_matrix=cost_matrix, assumed=assumed
    )
    return p @ np.ptp(M - M_assumed, axis=1) * (masks[0] != masks[1]).any(axis=-1)


def cost_range(
    posteriors: ArrayLike, low: CostTable, high: CostTable, decisions: ArrayLike
) -> NDArray[np.float64]:
    """Return the greatest regret of `decisions` under any matrix between `low` and `high`.

    Parameters
    ----------
    posteriors : array-like of shape (..., K)
        The probabilities of the classes.
    low, high : DataFrame, nested dict or array-like
        The least and the greatest value of each cost.
    decisions : array-like of shape (...)
        Labels, or column positions if the matrices are bare.

    Examples
    --------
    >>> cost_range([[0.5, 0.5], [0.875, 0.125]], [[0, 1], [5, 0]], [[0, 1], [9, 0]], [1, 0])
    array([0.  , 0.25])
    """
    p, (M_low, M_high), (chosen,) = _read_arguments(
        posteriors, {"decisions": decisions}, low=low, high=high
    )
    if (M_low > M_high).any():
        raise ValueError(
            f"low exceeds high at {np.argwhere(M_low > M_high)[0].tolist()}, in sorted class order."
        )
    worst = np.where(chosen, p @ M_high, p @ M_low)
    return (worst * chosen).sum(axis=-1) - worst.min(axis=-1)


def _read_arguments(
    posteriors: ArrayLike, policies: dict[str, ArrayLike], **matrices: CostTable
) -> tuple[NDArray[np.float64], list[NDArray[np.float64]], list[NDArray[np.bool_]]]:
    """Return the posteriors, the matrices, and each policy's decisions as one-hot masks."""
    # The index of a Series of posteriors holds classes, not rows.
    frame = posteriors if isinstance(posteriors, pd.DataFrame) else None
    check_row_order(posteriors=frame, **policies)
    p, values, labels = read_posteriors(posteriors, **matrices)
    columns = np.arange(values[0].shape[1])
    if len(columns) < 2:
        raise ValueError(f"{next(iter(matrices))} needs at least two decisions, but has one.")
    if labels is None and policies and frame is not None:
        _check_positional_classes(frame.columns)
    masks = []
    for name, decisions in policies.items():
        if np.shape(decisions) != p.shape[:-1]:
            raise ValueError(f"{name} must have shape {p.shape[:-1]}, not {np.shape(decisions)}.")
        indices = (
            np.asarray(decisions)
            if labels is None
            else _find_decision_indices(decisions, labels, name)
        )
        if not np.isin(indices, columns).all():
            raise ValueError(
                f"With bare matrices, {name} must hold positions from 0 to {columns[-1]}. To give "
                "labels, label the matrices."
            )
        masks.append(indices[..., None] == columns)
    return p, values, masks


def _check_positional_classes(classes: pd.Index) -> None:
    if classes.dtype.kind in "iuf" and classes.tolist() != list(range(len(classes))):
        raise ValueError(
            f"posteriors has the classes {format_labels(classes.tolist())}, so a decision could "
            "be a label or a column position. Label the matrices, or pass posteriors.to_numpy()."
        )


def _find_decision_indices(decisions: ArrayLike, labels: Labels, name: str) -> NDArray[np.intp]:
    array = np.asarray(decisions, dtype=object)
    unique_labels, codes = encode_labels(array.ravel(), name)
    error_prefix = f"{name} must hold labels, and the matrices have no column for these"
    return find_label_indices(unique_labels, labels, error_prefix)[codes].reshape(array.shape)
