"""Lee, Lin and Wahba's machine, whose K functions are constrained to sum to zero.

    minimise  ½ Σ_k ‖w_k‖² + Σ_nk upper[n, k] · max(f_k(x_n) + 1 / (K − 1), 0),   Σ_k f_k = 0

Its dual has a multiplier 0 ≤ α_nk ≤ upper[n, k] for each hinge, and the free intercepts require
equal sums of all columns of α. Then f_k(x) = Σ_n β_nk κ(x_n, x) + b_k, where β is the mean of
each row of α minus α. Coordinate ascent updates one α at a time, and an augmented Lagrangian, whose
multipliers are the intercepts, keeps the sums equal.
"""

from typing import NamedTuple

import numpy as np

from cstext._numeric import Array, Indices, jit_compile
from cstext.losses.surrogate import compute_margin


class CoupledSolution(NamedTuple):
    """The (K, N) β and K intercepts. The optimum is within `gap` below `objective`."""

    beta: Array
    intercepts: Array
    objective: float
    gap: float
    n_sweeps: int
    converged: bool


def solve_coupled(G: Array, upper: Array, tol: float, max_sweeps: int) -> CoupledSolution:
    """Solve for the (N, N) Gram matrix `G`, which is overwritten, and (N, K) hinge weights.

    Examples
    --------
    >>> solution = solve_coupled(np.array([[0.0, -2], [-2, 0]]), 9 - 9 * np.eye(2), 1e-9, 1000)
    >>> solution.beta.round(3)
    array([[ 0.5, -0.5],
           [-0.5,  0.5]])
    """
    N, K = upper.shape
    m, box = compute_margin(K), np.ascontiguousarray(upper.T)
    # Centring changes nothing where Σβ = 0, and makes the perceptron kernel positive semidefinite.
    means = G.mean(axis=0)
    G -= means
    G -= (means - means.mean())[:, None]
    if G.diagonal().min() < -1e-9 * np.abs(means).max():
        raise ValueError(
            "The kernel is not positive semidefinite, even after centring: the diagonal has the "
            f"entry {G.diagonal().min():g}."
        )
    # With small boxes the sums can differ only a little, and need a larger penalty to move b.
    penalty = max(0.1 * G.diagonal().mean(), 1 / (box.sum() or 1.0))
    alpha, alpha_G, b = np.zeros((K, N)), np.zeros((K, N)), np.zeros(K)
    rng, n_sweeps, violation = np.random.default_rng(0), 0, np.inf
    while violation > tol and n_sweeps < max_sweeps:
        n_sweeps += 1
        violation = _run_coordinate_pass(G, box, m, penalty, rng.permutation(N), alpha, alpha_G, b)
        sums = alpha.sum(axis=1)
        step = penalty * (sums.mean() - sums)
        b += step
        violation = max(violation, np.abs(step).max())

    beta = _compute_beta(alpha)
    fitted = beta @ G
    objective = np.vdot(beta, fitted) / 2 + np.vdot(box, np.maximum(fitted + b[:, None] + m, 0))
    # Shrinking each class to the least sum makes α exactly feasible, and so the gap a certificate.
    feasible = alpha * (sums.min() / np.where(sums > 0, sums, 1))[:, None]
    dual = m * feasible.sum() - np.vdot(_compute_beta(feasible), _compute_beta(feasible) @ G) / 2
    gap = float(objective - dual)
    return CoupledSolution(
        beta, b - beta @ means, float(objective), gap, n_sweeps, violation <= tol
    )


def _compute_beta(alpha: Array) -> Array:
    beta = alpha.mean(axis=0) - alpha
    return beta - beta.mean(axis=1, keepdims=True)


@jit_compile
def _run_coordinate_pass(
    G: Array,
    box: Array,
    m: float,
    penalty: float,
    order: Indices,
    alpha: Array,
    alpha_G: Array,
    b: Array,
) -> float:
    """Set each α_kn to clip(α_kn + slope / curvature, 0, box), and return the largest violation.

    The slope is f_k(x_n) + m + penalty · (mean column sum − column sum k), and the curvature is
    (G[n, n] + penalty) (1 − 1 / K). ``alpha_G = α G`` is updated in place.
    """
    K, N = alpha.shape
    sums, violation = alpha.sum(axis=1), 0.0
    mean_sum = sums.mean()
    for n in order:
        curvature, mean_alpha_G = (G[n, n] + penalty) * (1 - 1 / K), alpha_G[:, n].mean()
        for k in range(K):
            slope = mean_alpha_G - alpha_G[k, n] + b[k] + penalty * (mean_sum - sums[k]) + m
            new_alpha = min(max(alpha[k, n] + slope / curvature, 0.0), box[k, n])
            change = new_alpha - alpha[k, n]
            if change != 0:
                violation = max(violation, abs(slope))
                alpha[k, n], mean_change = new_alpha, change / K
                sums[k] += change
                mean_sum += mean_change
                mean_alpha_G += mean_change * G[n, n]
                G_row, alpha_G_row = G[n], alpha_G[k]
                for i in range(N):
                    alpha_G_row[i] += change * G_row[i]
    return violation
