"""Builders of the quadratic programs that the support vector estimators solve."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cstext._numeric import Indices, Vector
from cstext.losses import directions
from cstext.solvers.problem import Problem


class LazySequence[Item](Sequence[Item]):
    """A sequence that builds each item on access, since K² problems of N rows may not fit."""

    def __init__(self, length: int, build_item: Callable[[int], Item]) -> None:
        self._length, self._build_item = length, build_item

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._build_item(range(self._length)[index])


def map_lazily[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Sequence[Result]:
    """Return the sequence of ``function(item)``, each computed when it is indexed."""
    return LazySequence(len(items), lambda index: function(items[index]))


def build_one_sided_problems(excess_costs: NDArray[np.float64]) -> Sequence[Problem]:
    """Return the one-sided regression of each column of the (N, K) `excess_costs`."""
    z = directions(excess_costs)
    return LazySequence(z.shape[1], lambda k: Problem.one_sided(excess_costs[:, k], z[:, k]))


def build_one_versus_all_weights(
    truth: Indices, class_count: int, weights: Vector | float = 1.0
) -> Sequence[Vector]:
    """Return for each class the `weights`, signed + on its own rows and − on the others."""
    return LazySequence(class_count, lambda k: np.where(truth == k, weights, -weights))


def build_one_versus_all_problems(
    truth: Indices, class_count: int, weights: Vector | float = 1.0
) -> Sequence[Problem]:
    """Return the SVM that separates each class from the others."""
    return map_lazily(Problem.binary, build_one_versus_all_weights(truth, class_count, weights))
