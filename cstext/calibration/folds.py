"""Folds for calibration, in which every class is both trained on and tested.

A class that is rare in training exactly when it is common in the test fold, as with sorted labels,
gets its lowest held-out scores on its own rows. A calibration fitted to those is inverted.
"""

from itertools import cycle

import numpy as np

from cstext._numeric import Indices
from cstext.base import Folds, make_stratified_group_folds
from cstext.solvers.kernel.nystrom_logistic import WeightedFold


def balance_folds(folds: Folds, truth: Indices, groups: Indices | None) -> list[WeightedFold]:
    """Return `folds` with every class in each training set, weighted to its frequency in `truth`.

    Examples
    --------
    >>> first, second = np.array([0, 1]), np.array([2, 3])
    >>> truth = np.array([0, 0, 1, 1])
    >>> folds = balance_folds([(first, second), (second, first)], truth, groups=None)
    >>> [truth[fold.test] for fold in folds]
    [array([0, 1]), array([0, 1])]
    """
    frequencies, balanced = np.bincount(truth) / len(truth), []
    classes, first_rows = np.unique(truth, return_index=True)
    for rows, test in _stratify_missing_classes(folds, truth, groups):
        # A class of a single group is still absent from one training set, which gets its first row.
        train = np.append(rows, first_rows[~np.isin(classes, truth[rows])])
        labels = truth[train]
        weights = len(train) * frequencies[labels] / np.bincount(labels)[labels]
        balanced.append(WeightedFold(train, test, weights))
    return balanced


def _stratify_missing_classes(folds: Folds, truth: Indices, groups: Indices | None) -> Folds:
    """Stratify the rows of each class that is absent from a training set, or from all test sets."""
    tested = np.concatenate([test for _, test in folds])
    counts = [
        np.bincount(truth[rows], minlength=truth.max() + 1)
        for rows in [tested, *(train for train, _ in folds)]
    ]
    reassigned = (np.min(counts, axis=0) == 0)[truth]
    if not reassigned.any():
        return folds
    if groups is not None:
        reassigned = np.isin(groups, groups[reassigned])
    # Test sets of the same size keep the class frequencies of the held-out rows.
    fold_count = max(2, round(len(truth) * len(folds) / len(tested)))

    def merge_rows(original: Indices, stratified: Indices) -> Indices:
        return np.append(original[~reassigned[original]], stratified[reassigned[stratified]])

    pairs = zip(folds, cycle(make_stratified_group_folds(fold_count, truth, groups, seed=0)))
    merged = [
        (merge_rows(train, new_train), merge_rows(test, new_test))
        for (train, test), (new_train, new_test) in pairs
    ]
    return [(train, test) for train, test in merged if len(test)] or folds
