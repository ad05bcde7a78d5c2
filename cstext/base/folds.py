"""The folds of every estimator that cross-validates inside its own `fit`."""

import warnings
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from cstext._numeric import Indices
from cstext.base.schema import Features
from cstext.base.versioning import VersionedState
from cstext.costs import Costs
from cstext.costs.duplicates import find_duplicate_groups
from cstext.costs.labels import format_labels
from cstext.costs.rows import read_groups

type Folds = list[tuple[Indices, Indices]]
#: A number of folds, a scikit-learn splitter, or a list of (train, test) indices.
type CrossValidation = Any


def make_folds(
    cv: CrossValidation, X: Features, truth: Indices, groups: Indices | None = None
) -> Folds:
    """Return the training and test rows of each fold, with no group on both sides.

    A number gives stratified folds, and no more of them than there are rows or groups.

    Examples
    --------
    >>> truth, groups = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 0])
    >>> [test.tolist() for _, test in make_folds(2, None, truth, groups)]
    [[1, 2], [0, 3]]
    """
    if cv is None or isinstance(cv, Integral):
        fold_count = check_cv(cv).get_n_splits()
        if groups is not None or len(truth) == 1:
            return make_stratified_group_folds(fold_count, truth, groups, seed=0)
        if np.bincount(truth).max() < fold_count:
            cv = KFold(min(fold_count, len(truth)))  # No class is large enough to stratify.
    rows = np.arange(len(truth))
    with warnings.catch_warnings():
        # A fold that lacks a class is harmless here, and one that splits a group is refused below.
        warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
        splits = check_cv(cv, truth, classifier=True).split(X, truth, groups)
        folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds:
        raise ValueError(
            f"cv={cv!r} yielded no splits. A generator is exhausted after one call to fit; pass a "
            "list of (train, test) indices or a splitter."
        )
    if groups is not None and any(np.isin(groups[a], groups[b]).any() for a, b in folds):
        raise ValueError(
            "cv puts rows of one group on both sides of a split. With groups, give it a number "
            "or a splitter that reads them, such as StratifiedGroupKFold(). If the groups are "
            "meant for the outer folds only, call set_fit_request(groups=False)."
        )
    return folds


def make_stratified_group_folds(
    fold_count: int, truth: Indices, groups: Indices | None, seed: int | None
) -> Folds:
    """Assign `groups` to `fold_count` folds round-robin, sorted by class and by decreasing size.

    A group counts as the rarest class in it. Without `groups` each row is its own. A single group
    cannot be held out, so it is both the training and the test set of one fold.

    Examples
    --------
    >>> truth = np.array([0, 0, 0, 0, 1, 1])
    >>> [truth[test].tolist() for _, test in make_stratified_group_folds(2, truth, None, seed=0)]
    [[0, 0, 1], [0, 0, 1]]
    """
    rows = np.arange(len(truth))
    group_indices = rows if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(group_indices)
    if len(sizes) == 1:
        return [(rows, rows)]
    rarest_first = np.lexsort((np.bincount(truth)[truth], group_indices))
    classes = truth[rarest_first[sizes.cumsum() - sizes]]
    tie_breakers = np.random.default_rng(seed).random(len(sizes))
    ranks = np.lexsort((tie_breakers, -sizes, classes)).argsort()[group_indices]
    order = ranks.argsort(kind="stable")
    return [
        (rows[ranks % fold_count != fold], order[ranks[order] % fold_count == fold])
        for fold in range(min(fold_count, len(sizes)))
    ]


class GroupRoutingMixin(VersionedState, BaseEstimator):
    """Mixin for a `fit` with `groups`.

    Every estimator requests them, with or without folds: a search routes metadata to all its
    candidates by the requests of its initial estimator.
    """

    # With no request for sample_weight, a pipeline would weight its transformers alone.
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": None}

    #: Whether `fit` passes the groups on to its inner estimator.
    _forwards_groups = False

    def _has_folds(self) -> bool:
        """Return whether `fit` makes folds of its own."""
        return hasattr(self, "cv")

    def _read_groups(
        self, groups: ArrayLike | None, labels: Costs, X: Features, y: Any
    ) -> Indices | None:
        """Return the numbers of the given groups or, without any, of the copies of each row."""
        if groups is None:
            cv = getattr(self, "cv", None)
            chooses_folds = self._has_folds() and (cv is None or isinstance(cv, Integral))
            features = X if hasattr(X, "shape") else np.asarray(X, dtype=object)
            return find_duplicate_groups(features, labels.truth) if chooses_folds else None
        self._check_inner_folds()
        if not (self._has_folds() or self._forwards_groups):
            return None
        group_indices = read_groups(groups, len(labels.truth), X=X, y=y)
        if self._has_folds():
            _check_groups_per_class(labels, group_indices)
        return group_indices

    def _check_inner_folds(self) -> None:
        """Raise if an inner estimator cross-validates, and the groups would not reach its folds."""
        parts = self.get_params().values()
        if any(isinstance(part, FrozenEstimator) for part in parts):
            return
        for part in parts:
            if isinstance(part, GroupRoutingMixin):
                has_folds, reads_groups = part._has_folds(), True
            else:
                has_folds = hasattr(part, "cv")
                reads_groups = has_folds and requests_groups(part.cv, "split")
            if has_folds and not (reads_groups and self._forwards_groups):
                fix = "Give it cv=GroupKFold()" if self._forwards_groups else "Tune it outside"
                raise ValueError(
                    f"groups would not reach the folds of the {type(part).__name__} inside "
                    f"{type(self).__name__}. {fix} or, to keep the groups for the outer folds "
                    f"only, call set_fit_request(groups=False) on the {type(self).__name__}."
                )


def _check_groups_per_class(labels: Costs, group_indices: Indices) -> None:
    """Warn of a class in a single group, which is tested only by models trained without it."""
    K = len(labels.classes)
    group_counts = np.bincount(np.unique(group_indices * K + labels.truth) % K, minlength=K)
    single_group_classes = labels.classes[
        (group_counts == 1) & (np.bincount(labels.truth, minlength=K) > 1)
    ]
    if len(single_group_classes):
        cause = (
            f"All rows of class {format_labels(single_group_classes)} lie in one group, so no fold "
            "can test a model that was trained on it."
        )
        if np.count_nonzero(group_counts > 1) < 2:
            raise ValueError(f"{cause} Use finer groups, or none.")
        warnings.warn(f"{cause} It may never be predicted.", stacklevel=5)


def fit_with_groups(estimator: Any, X: Features, y: ArrayLike, groups: Indices | None) -> Any:
    """Fit an inner estimator, with the groups if it requests them."""
    if groups is None or not requests_groups(estimator):
        return estimator.fit(X, y)
    with config_context(enable_metadata_routing=True):  # To reach the inside of a Pipeline.
        return estimator.fit(X, y, groups=groups)


def requests_groups(consumer: Any, method: str = "fit") -> bool:
    """Return whether metadata routing would send groups to a splitter or an estimator."""
    return bool(get_routing_for_object(consumer).consumes(method, ["groups"]))
