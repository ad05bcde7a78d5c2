"""The filter tree: a knock-out tournament between the classes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cstext import codes
from cstext._numeric import Vector
from cstext.costs import Costs, normalize
from cstext.reductions.binary import BinaryReduction, document_learner_parameters
from cstext.reductions.learners import Subproblems
from cstext.svm.expansion import Outputs


@document_learner_parameters
class FilterTree(BinaryReduction):
    """A tournament of K − 1 binary learners (Beygelzimer, Langford and Ravikumar).

    Training goes bottom-up. For each example, a node learns which is cheaper of the two classes
    that its *trained* subtrees choose, weighted by their cost gap. Prediction descends from the
    root, so a row meets about log₂ K nodes. The tree is :func:`cstext.codes.tournament` over the
    sorted classes, and `decision_function` merely marks the winner.

    Derived in :doc:`/book/chapters/08_other_reductions`.

    Parameters
    ----------
    {learner parameters}

    Examples
    --------
    >>> FilterTree().fit([[0], [5]], costs=[[0, 1, 3], [4, 2, 0]]).predict([[0], [5]]).tolist()
    [0, 2]
    """

    def _count_subproblems(self) -> int:
        return len(self.classes_) - 1

    def _build_subproblems(self, costs: Costs) -> Subproblems:
        excess_costs, _ = normalize(costs.vectors)
        return _build_level(list(excess_costs.T), codes.tournament(len(costs.classes)).tolist())


def _build_level(entrant_costs: list[Vector], tree: list[list[int]]) -> Subproblems:
    """Return the subproblems of the untrained nodes whose two subtrees are trained.

    The entrants are the K classes and then the trained nodes. ``entrant_costs[e][n]`` is the cost
    to row n of the class that entrant e selects.
    """
    K, entrant_count = len(tree) + 1, len(entrant_costs)
    nodes = [
        (entrant_costs[left], entrant_costs[right])
        for left, right in tree[entrant_count - K :]
        if right < entrant_count
    ]

    def build_next_level(margins: Sequence[Vector]) -> Subproblems | None:
        if entrant_count + len(nodes) == K + len(tree):
            return None
        selected = [
            np.where(node_margins > 0, right, left)
            for (left, right), node_margins in zip(nodes, margins, strict=True)
        ]
        return _build_level(entrant_costs + selected, tree)

    signed_weights = [left - right for left, right in nodes]
    return Subproblems(signed_weights, partial(decode_tournament, class_count=K), build_next_level)


def decode_tournament(outputs: Outputs, class_count: int) -> NDArray[np.float64]:
    """Descend from the root, and return the score 1 for the class that is reached, else 0."""
    tree = codes.tournament(class_count)
    entrants = np.full(outputs.row_count, class_count + len(tree) - 1)
    for node in reversed(range(len(tree))):
        rows = np.flatnonzero(entrants == class_count + node)
        if len(rows):
            entrants[rows] = np.where(outputs.compute(node, rows) > 0, tree[node, 1], tree[node, 0])
    return (entrants[:, None] == np.arange(class_count)).astype(float)
