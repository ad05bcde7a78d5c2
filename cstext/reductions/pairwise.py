"""The reductions that compare every pair of classes and take a vote."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cstext import codes
from cstext.costs import Costs, normalize
from cstext.reductions.binary import BinaryReduction, compress_margins, document_learner_parameters
from cstext.reductions.learners import Subproblems
from cstext.svm.expansion import Outputs
from cstext.svm.subproblems import LazySequence


class PairwiseVote(BinaryReduction):
    """One subproblem for each pair i < j of `codes.pairs`, whose label is whether j is cheaper."""

    def _count_subproblems(self) -> int:
        return len(self.classes_) * (len(self.classes_) - 1) // 2


def build_pairwise_subproblems(values: NDArray[np.float64]) -> Subproblems:
    """Weight the pair (i, j) by ``values[:, i] - values[:, j]``, for (N, K) `values`."""
    K = values.shape[1]
    pairs, by_class = codes.pairs(K), np.ascontiguousarray(values.T)
    weights = LazySequence(len(pairs), lambda p: by_class[pairs[p, 0]] - by_class[pairs[p, 1]])
    return Subproblems(weights, partial(decode_votes, class_count=K))


def decode_votes(outputs: Outputs, class_count: int) -> NDArray[np.float64]:
    """Return each class's number of votes, plus a fraction of its summed margins to break ties."""
    pairs = codes.pairs(class_count)
    entries = np.tile([-1.0, 1.0], len(pairs)), pairs.ravel(), np.arange(0, pairs.size + 1, 2)
    incidence = sparse.csr_array(entries, shape=(len(pairs), class_count))
    margins = outputs.compute_all()
    votes = (np.where(margins > 0, 1.0, -1.0) @ incidence + class_count - 1) / 2
    return votes + compress_margins(margins @ incidence)


@document_learner_parameters
class CostSensitiveOneVersusOne(PairwiseVote):
    """Learn which of each two classes is cheaper, weighted by their cost gap (Lin, 2014).

    The class with most votes wins, and the summed margins break ties.

    Derived in :doc:`/book/chapters/08_other_reductions`.

    Parameters
    ----------
    {learner parameters}

    Examples
    --------
    >>> model = CostSensitiveOneVersusOne().fit([[0], [5]], costs=[[0, 1, 3], [4, 2, 0]])
    >>> model.predict([[0], [5]]).tolist()
    [0, 2]
    """

    def _build_subproblems(self, costs: Costs) -> Subproblems:
        return build_pairwise_subproblems(normalize(costs.vectors)[0])


@document_learner_parameters
class WeightedAllPairs(PairwiseVote):
    """Learn which of each two classes is cheaper, with the weights of Beygelzimer et al. (2005).

    The weights are differences of :func:`cstext.codes.all_pairs_values`, which discount a cost gap
    by the number of cheaper classes. The vote is that of :class:`CostSensitiveOneVersusOne`.

    Derived in :doc:`/book/chapters/08_other_reductions`.

    Parameters
    ----------
    {learner parameters}

    Examples
    --------
    >>> WeightedAllPairs().fit([[0], [5]], costs=[[0, 1, 3], [4, 2, 0]]).predict([[5]]).tolist()
    [2]
    """

    def _build_subproblems(self, costs: Costs) -> Subproblems:
        return build_pairwise_subproblems(codes.all_pairs_values(normalize(costs.vectors)[0]))


@document_learner_parameters
class OneVersusOne(PairwiseVote):
    """Separate each two classes on their own examples, and take a vote.

    It is cost-blind: it trains on labels, and tunes C on the error rate. Costs enter its `score`.

    Derived in :doc:`/book/chapters/08_other_reductions`.

    Parameters
    ----------
    {learner parameters}

    Examples
    --------
    >>> OneVersusOne().fit([[0], [1], [2]], ["a", "b", "c"]).predict([[1.9]]).tolist()
    ['c']
    """

    _trains_on_costs = False

    def _build_subproblems(self, costs: Costs) -> Subproblems:
        return build_pairwise_subproblems(costs.vectors)
