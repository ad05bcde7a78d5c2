"""Labelled cost matrices for common situations, and their expansion into cost vectors."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cstext.costs import tables
from cstext.costs.contract import CostTable, read_costs
from cstext.costs.labels import Labels, encode_labels, find_label_indices, format_labels


def cost_vectors(
    y: ArrayLike, cost_matrix: CostTable | None = None
) -> pd.DataFrame | NDArray[np.float64]:
    """Return each example's cost vector: the row of `cost_matrix` for its label.

    A labelled matrix gives a DataFrame with sorted columns and the index of `y`. A bare array,
    or None for 0/1 costs, gives an array.

    Examples
    --------
    >>> cost_vectors([2, 4], absolute([1, 2, 3, 4]))
         1    2    3    4
    0  1.0  0.0  1.0  2.0
    1  3.0  2.0  1.0  0.0
    """
    costs = read_costs(y, cost_matrix)
    if not tables.is_labelled(cost_matrix):
        return costs.vectors
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    return pd.DataFrame(costs.vectors, index=index, columns=costs.classes)


def zero_one(classes: ArrayLike | int) -> pd.DataFrame:
    """Return the matrix of ordinary classification: every mistake costs 1.

    `classes` is the labels, which may contain duplicates, or the number of classes.

    Examples
    --------
    >>> zero_one(["cat", "dog"]).to_numpy()
    array([[0., 1.],
           [1., 0.]])
    """
    labels = _read_classes(classes)
    return make_labelled_matrix(1 - np.eye(len(labels)), labels)


def absolute(classes: ArrayLike | int) -> pd.DataFrame:
    """Return the matrix for ordered classes: a mistake costs its distance.

    Numbers are as far apart as their values. Other labels are one step apart, in the order of an
    ordered categorical or else as listed, each once.

    Examples
    --------
    >>> absolute(["low", "medium", "high"]).loc["low"].tolist()
    [0.0, 1.0, 2.0]
    """
    labels = _read_classes(classes)
    is_numeric = labels.dtype.kind in "iuf"
    if not is_numeric:
        dtype: pd.CategoricalDtype | None = getattr(classes, "dtype", None)
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
            labels = dtype.categories.to_numpy()
        elif len(labels) == np.size(classes):
            labels = np.asarray(classes, dtype=object)
        else:
            raise ValueError(
                f"The order of {format_labels(labels)} is unknown. List each class once, from "
                "lowest to highest, or pass an ordered categorical."
            )
    coordinates = labels.astype(float) if is_numeric else np.arange(len(labels), dtype=float)
    return make_labelled_matrix(np.abs(coordinates[:, None] - coordinates), labels)


def randomized_proportional(
    y: ArrayLike, random_state: int | np.random.Generator | None = None, *, scale: float = 2000.0
) -> pd.DataFrame:
    """Draw the benchmark's matrix, in which missing a rare class tends to cost most.

    ``M[y, k]`` is uniform between 0 and ``scale * n_k / n_y``, where n counts the classes in `y`,
    and the diagonal is zero (Lin, 2014).

    Examples
    --------
    >>> M = randomized_proportional(["rare"] + 9 * ["usual"], random_state=0)
    >>> bool(M.loc["usual", "rare"] <= 2000 / 9)
    True
    """
    labels, codes = encode_labels(y)
    counts = np.bincount(codes)
    values = np.random.default_rng(random_state).uniform(0, scale * counts / counts[:, None])
    np.fill_diagonal(values, 0)
    return make_labelled_matrix(values, labels)


def from_pcf(pcf: float, y: ArrayLike = (0, 1), *, pos_label: Hashable = None) -> pd.DataFrame:
    """Return the two-class matrix that has a given probability cost function.

    Missing a positive costs ``pcf / p`` and a false alarm ``(1 - pcf) / (1 - p)``, where p is the
    share of positives in `y`. Always deciding negative then costs `pcf` on average.

    Parameters
    ----------
    pcf : float
        The positives' share of the total cost at stake, from 0 to 1.
    y : array-like, default=(0, 1)
        Labels, which give the two classes and their priors.
    pos_label : optional
        The positive class. By default the later of the two in sorted order.

    Examples
    --------
    >>> from_pcf(0.25, ["ok", "ok", "ok", "fraud"], pos_label="fraud").to_numpy()
    array([[0., 1.],
           [1., 0.]])
    """
    if not 0 <= pcf <= 1:
        raise ValueError(f"pcf must lie between 0 and 1, but is {pcf}.")
    labels, codes = encode_labels(y)
    shares = np.where(np.arange(2) == find_positive_index(labels, pos_label), pcf, 1 - pcf)
    priors = np.bincount(codes) / len(codes)
    return make_labelled_matrix((1 - np.eye(2)) * (shares / priors)[:, None], labels)


def find_positive_index(classes: Labels, pos_label: Hashable) -> int:
    """Return the index of `pos_label` in the two sorted `classes`; 1 if it is None."""
    if len(classes) != 2:
        raise ValueError(
            f"pcf needs two classes, but y has {len(classes)}: {format_labels(classes)}."
        )
    if pos_label is None:
        return 1
    return int(find_label_indices([pos_label], classes, "y lacks pos_label")[0])


def make_labelled_matrix(values: ArrayLike, labels: Labels | Sequence[Hashable]) -> pd.DataFrame:
    """Return a cost matrix with `labels` on both axes, named so that its orientation is visible."""
    return pd.DataFrame(values, pd.Index(labels, name="true"), pd.Index(labels, name="decision"))


def _read_classes(classes: ArrayLike | int) -> Labels:
    labels = range(classes) if isinstance(classes, int | np.integer) else classes
    return encode_labels(labels, "classes")[0]
