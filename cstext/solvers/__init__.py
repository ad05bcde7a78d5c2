"""Solvers: arrays in, arrays out. They know nothing of labels or of scikit-learn.

``problem`` defines the quadratic program of the support vector machines, which has three solvers:

- :class:`KernelSolver`, in ``kernel``, runs the ``decomposition`` method for each problem. Its
  compiled loops are in ``smo``, and all problems share one ``row_cache``.
- :class:`LinearSolver`, in ``linear``, runs the ``proximal_point`` method with ``newton``
  directions on a ``design_matrix``, or ``coordinate_descent`` on large sparse problems.
- :func:`solve_with_cvxpy`, in ``reference``, checks the other two.

The other modules solve other problems:

- ``kernel.augmented_lagrangian``: the dual of Lee, Lin and Wahba's machine.
- ``kernel.nystrom_logistic``: low-rank kernel logistic regression.
- ``linear.ridge``: penalised least squares.
- ``smooth.quasi_newton``: linear models with a differentiable loss, by ``smooth.lbfgs``.

To step through the compiled loops in a debugger, set ``NUMBA_DISABLE_JIT=1``.
"""

from cstext.solvers.kernel.solver import KernelSolver
from cstext.solvers.linear.solver import LinearSolver
from cstext.solvers.problem import Problem, Solution, certify
from cstext.solvers.reference import solve_with_cvxpy

__all__ = [
    "KernelSolver",
    "LinearSolver",
    "Problem",
    "Solution",
    "certify",
    "solve_with_cvxpy",
]
