"""The dual solved by cvxpy: a slow, readable and independent reference for the other solvers."""

import numpy as np

from cstext._numeric import Array, Vector
from cstext.kernels.kernel import center_gram
from cstext.solvers.problem import Problem


def solve_with_cvxpy(G: Array, problem: Problem, C: float) -> tuple[Vector, float]:
    """Return the optimal β and the optimal primal objective. Needs the `reference` extra.

    Examples
    --------
    >>> beta, objective = solve_with_cvxpy(np.eye(2), Problem.binary([-1, +1]), C=10)
    >>> beta.round(3), round(objective, 3)
    (array([-1.,  1.]), 1.0)
    """
    import cvxpy as cp

    eigenvalues, eigenvectors = np.linalg.eigh(center_gram(G))
    positive = eigenvalues > 1e-13 * eigenvalues.max()
    features = eigenvectors * np.sqrt(np.where(positive, eigenvalues, 0))

    unit = min(C, 1.0)  # cvxpy's tolerances are absolute, so keep its variables near 1.
    scaled = cp.Variable(len(G))
    dual = problem.targets @ scaled - 0.5 * unit * cp.sum_squares(features.T @ scaled)
    box = [scaled >= C / unit * problem.lower, scaled <= C / unit * problem.upper]
    program = cp.Problem(cp.Maximize(dual), [cp.sum(scaled) == 0, *box])
    optimum = program.solve(solver=cp.CLARABEL)
    return unit * np.asarray(scaled.value), unit * float(optimum)
