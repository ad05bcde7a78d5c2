"""Running a solver for an estimator: progress, convergence warnings, and the selection of C."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from cstext._numeric import Indices, Vector
from cstext.base import Folds, check_positive
from cstext.costs import Costs, normalize
from cstext.solvers import KernelSolver, LinearSolver, Problem, Solution
from cstext.svm.subproblems import map_lazily


class SparseDualSolution(NamedTuple):
    """A :class:`Solution` reduced to its non-zero β, on the rows `support`."""

    support: Indices
    beta: Vector
    intercept: float
    objective: float
    gap: float
    n_steps: int
    weights: Vector | None

    @classmethod
    def from_solution(cls, solution: Solution) -> Self:
        """Drop the zeros and the outputs of `solution`."""
        support = np.flatnonzero(solution.beta)
        certificate = solution.objective, solution.gap, solution.n_steps
        return cls(
            support, solution.beta[support], solution.intercept, *certificate, solution.weights
        )


class Trainer:
    """A solver for `row_count` rows that shows its progress and warns if it does not converge."""

    def __init__(
        self, solver: KernelSolver | LinearSolver, row_count: int, verbose: bool = False
    ) -> None:
        self._solver, self._row_count, self._verbose = solver, row_count, verbose

    def solve(self, problems: Sequence[Problem], C: float) -> list[SparseDualSolution]:
        """Return the solution of each problem at `C`."""
        paths = self.solve_paths(problems, [C], SparseDualSolution.from_solution)
        return [solution for [solution] in paths]

    def compute_fold_outputs(
        self, problems: Sequence[Problem], train: Indices, rows: Indices, Cs: Sequence[float]
    ) -> NDArray[np.float64]:
        """Solve `problems` on `train`, and return the outputs on `rows` by C, row and problem."""
        # The other rows get an empty box, so the solver still computes their outputs.
        embedded = map_lazily(lambda problem: problem.placed(train, self._row_count), problems)
        paths = self.solve_paths(embedded, Cs, lambda solution: solution.outputs[rows])
        return np.array(paths).transpose(1, 2, 0)

    def solve_paths[Result](
        self,
        problems: Sequence[Problem],
        Cs: Sequence[float],
        extract: Callable[[Solution], Result],
    ) -> list[list[Result]]:
        """Return ``extract(solution)`` for each problem and each of the increasing `Cs`."""
        # With two classes and symmetric costs, the second function is a constant minus the first.
        if len(problems) == 2 and (total := problems[1].mirror_of(problems[0])) is not None:
            [path] = self.solve_paths(
                [problems[0]], Cs, lambda first: (extract(first), extract(first.mirrored(total)))
            )
            return [list(results) for results in zip(*path, strict=True)]
        unconverged: list[tuple[float, float]] = []
        solution_count = len(problems) * len(Cs)
        # Even a disabled bar takes longer to create than a small problem takes to solve.
        bar = tqdm(total=solution_count, unit="problem", leave=False) if self._verbose else None

        def record_solution(solution: Solution) -> Result:
            if bar is not None:
                bar.update()
            if not solution.converged:
                unconverged.append((solution.gap, solution.objective))
            return extract(solution)

        try:
            paths = self._solver.solve(problems, Cs, record_solution)
        finally:
            if bar is not None:
                bar.close()
        if unconverged:
            gap, objective = max(unconverged)
            warnings.warn(
                f"The solver stopped early on {len(unconverged)} of {solution_count} subproblems, "
                f"with a duality gap of up to {gap:.3g} on an objective of {objective:.3g}. Scale "
                "the features, lower C, or raise tol or max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return paths


def read_grid(Cs: ArrayLike | int, name: str) -> NDArray[np.float64]:
    """Return the sorted values of C. An integer requests that many, from 2⁻⁷ to 2¹³."""
    if isinstance(Cs, Integral):
        check_positive(name, Cs, integer=True)
        return 2.0 ** np.linspace(-7, 13, int(Cs))
    values = np.ravel(Cs).tolist()
    if not values:
        raise ValueError(f"{name} is empty.")
    for value in values:
        check_positive(f"Each value of {name}", value)
    return np.unique(np.array(values, dtype=float))


def select_C(
    Cs: NDArray[np.float64],
    compute_scores: Callable[[Indices, Indices], Iterable[NDArray[np.float64]]],
    costs: Costs,
    folds: Folds,
) -> tuple[float, NDArray[np.float64]]:
    """Return the smallest of the `Cs` of least held-out cost, and the mean costs by C and fold.

    ``compute_scores(train, test)`` gives, for each C, the scores of the decisions on `test`.
    """
    excess_costs, _ = normalize(costs.vectors)
    mean_costs, total_excess_costs = [], np.zeros(len(Cs))
    for train, test in folds:
        decisions = np.array([scores.argmax(axis=1) for scores in compute_scores(train, test)])
        mean_costs.append(costs.table[costs.rows[test], decisions].mean(axis=1))
        total_excess_costs += excess_costs[test, decisions].mean(axis=1)  # Equal in any units.
    return float(Cs[total_excess_costs.argmin()]), np.transpose(mean_costs)
