"""The quadratic program of every support vector machine in the package.

    minimise ½ βᵀGβ − tᵀβ   subject to   Σβ = 0,   C·lower ≤ β ≤ C·upper

is the dual of fitting r(x) = Σ β_n κ(x_n, x) + b to the targets t, where an over-estimate at x_n
costs −C·lower[n] per unit and an under-estimate C·upper[n].
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cstext._numeric import Indices, Vector


@dataclass(frozen=True)
class Problem:
    """The targets and the box at C = 1, with ``lower <= 0 <= upper``.

    A row whose box is [0, 0] is inactive, which lets folds and pairs share one Gram matrix.
    Outputs are computed for all inactive rows, or only for those in `watched` if that is given.

    Examples
    --------
    >>> Problem.one_sided([0.0, 2.0], direction=[+1, -1]).upper
    array([0., 1.])
    """

    targets: Vector
    lower: Vector
    upper: Vector
    watched: Indices | None = None

    @classmethod
    def one_sided(
        cls, targets: ArrayLike, direction: ArrayLike, weights: ArrayLike = 1.0
    ) -> Problem:
        """Build a regression: `direction` +1 penalises over-estimates, −1 under-, and 0 both."""
        z, weights = np.asarray(direction), np.asarray(weights, dtype=float)
        lower, upper = np.where(z >= 0, -weights, 0.0), np.where(z <= 0, weights, 0.0)
        return cls(np.array(targets, dtype=float), lower, upper)

    @classmethod
    def binary(cls, signed_weights: ArrayLike) -> Problem:
        """Build a weighted two-class SVM: the signs are the labels, the magnitudes the weights."""
        signed = np.asarray(signed_weights, dtype=float)
        return cls(np.sign(signed), np.minimum(signed, 0), np.maximum(signed, 0))

    def placed(self, rows: Indices, size: int) -> Problem:
        """Embed the problem at the indices `rows` among `size` rows. The others are inactive."""
        targets, lower, upper = embedded = np.zeros((3, size))
        embedded[:, rows] = self.targets, self.lower, self.upper
        watched = self.watched
        if watched is not None:
            watched = np.concatenate([rows[watched], np.delete(np.arange(size), rows)])
        return Problem(targets, lower, upper, watched)

    def needed_rows(self) -> Indices:
        """Return the rows that are active or in `watched`."""
        needed = self.lower < self.upper
        needed[slice(None) if self.watched is None else self.watched] = True
        return np.flatnonzero(needed)

    def among(self, rows: Indices) -> Problem:
        """Return the problem restricted to `rows`."""
        return Problem(self.targets[rows], self.lower[rows], self.upper[rows])

    def scaled(self, C: float) -> Problem:
        """Return the problem whose box at C = 1 is this one's at `C`."""
        return replace(self, lower=C * self.lower, upper=C * self.upper)

    def mirror_of(self, other: Problem) -> float | None:
        """Return s if this problem is solved by s − r whenever `other` is solved by r."""
        sums = (self.targets + other.targets)[self.lower < self.upper]
        flipped = (self.lower == -other.upper).all() and (self.upper == -other.lower).all()
        return float(sums[0]) if flipped and len(sums) and np.ptp(sums) == 0 else None

    def tolerance(self, tol: float) -> float:
        """Return `tol` times the least of 1, the median non-zero target size and their range.

        Small targets would otherwise be within the tolerance of 0. The range is included because
        an offset, which the intercept absorbs, must not loosen the tolerance.
        """
        sizes, active = np.abs(self.targets[self.targets != 0]), self.lower < self.upper
        median = np.median(sizes) if (sizes < 1).any() else 1.0
        target_range = np.ptp(self.targets[active]) if active.any() else 0.0
        return tol * float(min(1.0, median, target_range or 1.0))


@dataclass(frozen=True)
class Solution:
    """A feasible β, the function that it gives, and a bound on its suboptimality.

    Attributes
    ----------
    beta : ndarray of shape (N,)
        The dual variables.
    intercept : float
        The b that the optimality conditions give for this β.
    outputs : ndarray of shape (N,)
        r(x_n) on every row, inactive ones included; it may be NaN on those not in `watched`.
    objective : float
        The primal objective of r.
    gap : float
        The duality gap: the optimum lies between ``objective - gap`` and ``objective``.
    n_steps : int
        The number of solver steps.
    converged : bool
        Whether the optimality conditions hold within the tolerance.
    weights : ndarray of shape (d,), optional
        The w of r(x) = ⟨w, x⟩ + b, from the linear solver.

    Examples
    --------
    >>> from cstext.solvers import LinearSolver
    >>> [[solution]] = LinearSolver(np.eye(2)).solve([Problem.binary([-1, +1])], Cs=[10])
    >>> solution.outputs.round(2), solution.converged
    (array([-1.,  1.]), True)
    """

    beta: Vector
    intercept: float
    outputs: Vector
    objective: float
    gap: float
    n_steps: int
    converged: bool
    weights: Vector | None = None

    def placed(self, rows: Indices, size: int) -> Solution:
        """Embed the solution at the indices `rows` among `size` rows."""
        beta, outputs = np.zeros(size), np.full(size, np.nan)
        beta[rows], outputs[rows] = self.beta, self.outputs
        return replace(self, beta=beta, outputs=outputs)

    def mirrored(self, total: float) -> Solution:
        """Return the solution whose function is `total` minus this one's."""
        return replace(
            self,
            beta=-self.beta,
            intercept=total - self.intercept,
            outputs=total - self.outputs,
            weights=None if self.weights is None else -self.weights,
        )


def certify(
    problem: Problem,
    C: float,
    beta: Vector,
    fitted: Vector,
    *,
    n_steps: int,
    converged: bool,
    weights: Vector | None = None,
) -> Solution:
    """Find the intercept, objective and duality gap of a feasible `beta`, given fitted = Gβ.

    Examples
    --------
    With G the identity, the optimum is 1, at β = (−1, 1). Half of that β is certified as follows:

    >>> beta = np.array([-0.5, 0.5])
    >>> half = certify(Problem.binary([-1, +1]), 1.0, beta, beta, n_steps=0, converged=False)
    >>> half.objective - half.gap, half.objective
    (0.75, 1.25)
    """
    lower, upper = C * problem.lower, C * problem.upper
    residual = problem.targets - fitted
    intercept = _compute_intercept(residual, beta, lower, upper)
    errors = residual - intercept
    losses = np.maximum(upper * errors, lower * errors)
    objective = float(0.5 * (beta * fitted).sum() + losses.sum())
    gap = float((losses - beta * errors).sum())
    return Solution(
        beta.copy(), intercept, fitted + intercept, objective, gap, n_steps, converged, weights
    )


def _compute_intercept(residual: Vector, beta: Vector, lower: Vector, upper: Vector) -> float:
    """Return the mean residual of the free rows or, without any, the midpoint of b's interval."""
    in_up, in_low = beta < upper, beta > lower
    if (free := in_up & in_low).any():
        return float(residual[free].mean())
    bounds = [
        reduce(residual[rows]) for reduce, rows in ((np.max, in_up), (np.min, in_low)) if rows.any()
    ]
    return float(np.mean(bounds)) if bounds else 0.0
