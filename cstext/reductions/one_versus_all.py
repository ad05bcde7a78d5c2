"""One-versus-all, the cost-blind method that OSR extends."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from cstext.costs import Costs
from cstext.reductions.binary import BinaryReduction, document_learner_parameters
from cstext.reductions.learners import Subproblems
from cstext.svm.expansion import Outputs
from cstext.svm.subproblems import build_one_versus_all_weights


@document_learner_parameters
class OneVersusAll(BinaryReduction):
    """Separate each class from the rest, and predict the class whose learner is surest.

    It is cost-blind: it trains on labels, and tunes C on the error rate. Costs enter its `score`.

    Derived in :doc:`/book/chapters/06_one_sided_svr`.

    Parameters
    ----------
    {learner parameters}

    Attributes
    ----------
    seen_ : ndarray of shape (K,)
        Which classes occurred in training. The others are never predicted.

    Examples
    --------
    >>> OneVersusAll().fit([[0], [1], [2]], ["a", "b", "c"]).predict([[1.9]]).tolist()
    ['c']
    """

    _trains_on_costs = False

    @property
    def seen_(self) -> NDArray[np.bool_]:
        """Whether each class occurred in training."""
        return self.decoder_.keywords["seen"]

    def _count_subproblems(self) -> int:
        return len(self.classes_)

    def _build_subproblems(self, costs: Costs) -> Subproblems:
        K = len(costs.classes)
        decoder = partial(decode_one_versus_all, seen=np.bincount(costs.truth, minlength=K) > 0)
        return Subproblems(build_one_versus_all_weights(costs.truth, K), decoder)


def decode_one_versus_all(outputs: Outputs, seen: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the margins as scores, with a class that was not `seen` below all others."""
    margins = outputs.compute_all()
    return np.where(seen, margins, margins.min(axis=1, keepdims=True) - 1)
