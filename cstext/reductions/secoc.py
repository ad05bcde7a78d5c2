"""Sensitive error-correcting output codes."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cstext import codes
from cstext._numeric import Vector
from cstext.base import CrossValidation, check_positive
from cstext.costs import Costs, CostTable, normalize
from cstext.reductions.binary import BinaryReduction, compress_margins, document_learner_parameters
from cstext.reductions.learners import Subproblems
from cstext.svm.expansion import Outputs
from cstext.svm.machine import KernelParameter
from cstext.svm.subproblems import LazySequence

_DECIMALS = 7  # Shares that agree this far are tied.


@document_learner_parameters
class SECOC(BinaryReduction):
    """Estimate what share of the cost lies in subsets of the classes (Langford and Beygelzimer).

    For each Hadamard subset s and threshold t it learns whether the cost of s exceeds t times the
    total cost, weighted by the difference. The number of yes answers estimates the subset's share
    of the cost, and decoding gives each class's. The least wins; margins break ties.

    Derived in :doc:`/book/chapters/08_other_reductions`.

    Parameters
    ----------
    {learner parameters}
    n_thresholds : int, default=10
        Thresholds for each subset, spread evenly over the range of its shares in training.
        Shares closer than their spacing cannot be told apart.

    Attributes
    ----------
    share_range_ : ndarray of shape (2, number of subsets)
        The least and the greatest share of each of :func:`cstext.codes.hadamard_subsets`.

    Examples
    --------
    >>> SECOC(C=10).fit([[0], [5]], costs=[[0, 1, 3], [4, 2, 0]]).predict([[0], [5]]).tolist()
    [0, 2]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_thresholds: int = 10,
        C: float | ArrayLike = 1.0,
        cv: CrossValidation = 5,
        kernel: KernelParameter = "perceptron",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 200,
        n_jobs: int | None = None,
        verbose: bool = False,
        cost_matrix: CostTable | None = None,
    ) -> None:
        super().__init__(estimator, C=C, cv=cv, cost_matrix=cost_matrix)
        self.n_thresholds = n_thresholds
        self._set_kernel_parameters(
            kernel, gamma, degree, coef0, tol, max_iter, cache_size, n_jobs, verbose
        )

    @property
    def share_range_(self) -> NDArray[np.float64]:
        """The least and the greatest share of each subset in training."""
        return self.decoder_.keywords["share_range"]

    def _count_subproblems(self) -> int:
        check_positive("n_thresholds", self.n_thresholds, integer=True)
        return len(codes.hadamard_subsets(len(self.classes_))) * self.n_thresholds

    def _build_subproblems(self, costs: Costs) -> Subproblems:
        excess_costs, _ = normalize(costs.vectors)
        totals = excess_costs.sum(axis=1)
        shares = codes.subset_shares(excess_costs).round(_DECIMALS + 2)
        # With many classes all shares are near 1/2, and thresholds over [0, 1] would miss them.
        observed = shares[totals > 0] if totals.any() else shares
        share_range = np.array([observed.min(axis=0), observed.max(axis=0)])
        thresholds = codes.thresholds(self.n_thresholds, *share_range)

        def compute_weights(index: int) -> Vector:
            subset, threshold = divmod(index, self.n_thresholds)
            return totals * (shares[:, subset] - thresholds[subset, threshold])

        decoder = partial(decode_shares, class_count=len(costs.classes), share_range=share_range)
        return Subproblems(LazySequence(thresholds.size, compute_weights), decoder)


def decode_shares(
    outputs: Outputs, class_count: int, share_range: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return minus each class's estimated share of the cost."""
    low, high = share_range
    margins = outputs.compute_all().reshape(outputs.row_count, len(low), -1)
    shares = codes.class_shares(low + (high - low) * (margins > 0).mean(axis=2), class_count)
    soft_shares = codes.class_shares((1 + (high - low) * margins.mean(axis=2)) / 2, class_count)
    # The margins are scaled below the last decimal, so that they only break ties.
    return -(shares.round(_DECIMALS) + compress_margins(soft_shares) / 10**_DECIMALS)
