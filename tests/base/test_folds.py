"""Assignment of groups to folds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold

from cstext.base.folds import make_folds, make_stratified_group_folds


@pytest.mark.parametrize("seed", range(20))
def test_each_group_is_held_out_once_in_balanced_folds(seed):
    random = np.random.default_rng(seed)
    groups = 7 * random.integers(40, size=200)
    truth = random.integers(3, size=280)[groups]
    folds = make_stratified_group_folds(5, truth, groups, seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(200))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(200))
        assert not set(groups[train]) & set(groups[test])
    counts = [np.bincount(truth[test], minlength=3) for _, test in folds]
    assert np.ptp(counts, axis=0).max() <= np.bincount(groups).max()


def test_rare_class_is_stratified_across_mixed_groups():
    groups, truth = np.arange(100).repeat(3), np.ones(300, int)
    truth[[1, 31, 62, 92, 121]] = 0
    assert [
        np.sum(truth[test] == 0) for _, test in make_stratified_group_folds(5, truth, groups, 0)
    ] == [1] * 5


def test_without_groups_a_number_gives_the_folds_of_scikit_learn():
    truth = np.random.default_rng(0).integers(3, size=50)
    for ours, theirs in zip(
        make_folds(4, truth, truth), StratifiedKFold(4).split(truth, truth), strict=True
    ):
        assert_array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("groups", [None, np.arange(4)])
def test_fewer_than_two_folds_are_rejected(groups):
    with pytest.raises(ValueError, match="n_splits=2 or more"):
        make_folds(1, np.eye(4), np.arange(4) % 2, groups)
