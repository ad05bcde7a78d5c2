"""The kernel solver: many problems and values of C over one cache of kernel rows."""

import math
import warnings
from collections.abc import Callable, Sequence
from threading import Event

import numpy as np

from cstext._numeric import Indices, Matrix, Vector, run_in_threads
from cstext.kernels import Gram, Kernel
from cstext.solvers.kernel.decomposition import MAX_ACTIVE_FRACTION, DecompositionState
from cstext.solvers.kernel.row_cache import RowCache
from cstext.solvers.problem import Problem, Solution

_SHARED_FRACTION = 0.75  # Of `cache_size`. The rest is for the short rows of shrunk problems.
_MIN_ROWS_FOR_SUBCACHE = 2000  # Above this, a problem on few rows is faster with its own cache.


class KernelSolver:
    """Solve :class:`Problem` instances that share the rows of `X`.

    Kernel rows are kept in float32, which halves the memory traffic, and sums in float64. A
    problem whose β grows so large that the rounding of the rows could exceed `tol` is finished
    in float64. Results depend on neither `cache_size` nor `n_threads`.

    Parameters
    ----------
    kernel : Kernel
        The kernel function.
    X : ndarray or CSR matrix of shape (N, d)
        The inputs, as float64; for a precomputed kernel, the Gram matrix.
    tol : float, default=1e-3
        The largest violation of the optimality conditions, in the units of the targets.
    cache_size : float, default=200
        Megabytes of kernel rows. A thread's working set takes up to 8 more, or 16 in float64.
    max_steps : int, optional
        The limit on SMO steps for one problem and C; by default 10 million, or 100 N if larger.
    n_threads : int, default=1
        The number of problems to solve in parallel.

    Examples
    --------
    >>> solver = KernelSolver(Kernel("perceptron"), np.array([[0.0], [1.0]]))
    >>> [[solution]] = solver.solve([Problem.binary([-1, +1])], Cs=[10])
    >>> solution.beta, solution.outputs, solution.gap
    (array([-1.,  1.]), array([-1.,  1.]), 0.0)
    """

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        *,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_steps: int | None = None,
        n_threads: int = 1,
    ) -> None:
        self.gram, self.tol, self.n_threads = Gram.of(kernel, X), tol, n_threads
        self.max_steps = max_steps or max(10_000_000, 100 * len(self.gram))
        self._n_bytes = cache_size * 2**20
        self._float32_entry_error = float(np.finfo(np.float32).eps) / 2 * kernel.magnitude(X)
        self.cache: RowCache | None = None
        if self.gram.looks_indefinite():
            warnings.warn(
                "The kernel is not positive semi-definite, even where the coefficients sum to "
                "zero. The solver may not reach the optimum, and its duality gap is not a valid "
                "bound. If the values are distances, negate them.",
                stacklevel=2,
            )

    def solve[Result = Solution](
        self,
        problems: Sequence[Problem],
        Cs: Sequence[float],
        keep: Callable[[Solution], Result] = lambda solution: solution,  # type: ignore[assignment, return-value]
    ) -> list[list[Result]]:
        """Return ``keep(solution)`` for each problem and each of the increasing `Cs`.

        Each C starts from the solution of the previous one. `keep` saves memory, and `problems`
        may build each problem only when it is indexed.
        """
        if not all(0 < C < np.inf for C in Cs) or (np.diff(Cs) < 0).any():
            raise ValueError(f"Cs must be positive, finite and increasing, but are {Cs}.")
        paths: list[list[Result]] = [[] for _ in range(len(problems))]
        suspended: dict[int, DecompositionState] = {}

        def solve_path(index: int, cancelled: Event) -> None:
            problem, size = problems[index], len(self.gram)
            if len(problem.targets) != size:
                raise ValueError(f"A problem has {len(problem.targets)} rows, but X has {size}.")
            rows = problem.needed_rows()
            cache, free_bytes = self._select_cache(rows)
            is_restricted = len(cache.gram) < size
            if (run := suspended.pop(index, None)) is None:
                problem = problem.among(rows) if is_restricted else problem
                run = DecompositionState(problem, self.tol, self.max_steps)
            else:
                run.recompute_residuals(cache)

            def should_stop(violation: float) -> bool:
                return cancelled.is_set() or (
                    cache.store.dtype == np.float32
                    and self._estimate_float32_error(run.beta) > max(run.tol, violation / 2)
                )

            for C in Cs[len(paths[index]) :]:
                run.increase_C(C)
                converged = run.minimize_dual(cache, run.state, run.tol, free_bytes, should_stop)
                if should_stop(0.0):
                    suspended[index] = run
                    return
                solution = run.make_solution(converged and not self._exceeds_float64_precision(run))
                paths[index].append(
                    keep(solution.placed(rows, size) if is_restricted else solution)
                )

        fits_float32 = 1e-30 < self._float32_entry_error < 1  # Smaller values would underflow.
        for dtype in (np.float32, np.float64) if fits_float32 else (np.float64,):
            if pending := [index for index, path in enumerate(paths) if len(path) < len(Cs)]:
                if self.cache is None or self.cache.store.dtype != dtype:
                    self.cache = None  # Free the old rows before the new ones are computed.
                    n_bytes = _SHARED_FRACTION * self._n_bytes
                    self.cache = RowCache(self.gram, dtype, n_bytes, self.n_threads)
                run_in_threads(solve_path, pending, self.n_threads)
        return paths

    def _select_cache(self, rows: Indices) -> tuple[RowCache, float]:
        """Return the cache for a problem that needs `rows`, and the free bytes for shrinking."""
        assert self.cache is not None
        free_bytes, size = (1 - _SHARED_FRACTION) * self._n_bytes / self.n_threads, len(self.gram)
        if size > _MIN_ROWS_FOR_SUBCACHE and 0 < len(rows) <= MAX_ACTIVE_FRACTION * size:
            return self.cache.make_subcache(rows, free_bytes)
        return self.cache, free_bytes

    def _exceeds_float64_precision(self, run: DecompositionState) -> bool:
        """Return whether the rounding error of float64 rows exceeds both `tol` and its default."""
        # Infinite if unknown. float64 has 29 more bits.
        error = self._estimate_float32_error(run.beta) / 2**29
        return run.tol * max(1, 1e-3 / self.tol) < error < np.inf

    def _estimate_float32_error(self, beta: Vector) -> float:
        """Return the error of Gβ. Those of the entries are independent, so it grows like ‖β‖."""
        return self._float32_entry_error * math.sqrt(np.einsum("n,n", beta, beta))
