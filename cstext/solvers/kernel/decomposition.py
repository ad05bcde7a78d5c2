"""The decomposition method for one problem: rounds of SMO, shrinking, and warm starts along C."""

from collections.abc import Callable, Iterator

import numpy as np

from cstext._numeric import Array, Indices, Vector
from cstext.solvers.kernel import smo
from cstext.solvers.kernel.row_cache import RowCache
from cstext.solvers.kernel.smo import BETA, BLOCK_SIZE, RESIDUAL
from cstext.solvers.problem import Problem, Solution, certify

_ROUNDS_PER_CHECK = 16  # Rounds between two checks of `should_stop` and of shrinking.
MAX_ACTIVE_FRACTION = 1 / 3  # Shrink only if at most this fraction of the rows is active,
_MIN_PASSES_TO_SHRINK = 2.0  # after this many kernel rows were subtracted per support vector,
_MIN_ROWS_TO_SHRINK = 8 * BLOCK_SIZE  # and with more rows than this.
_SHRUNK_REDUCTION = 0.01  # A shrunk problem stops when its violation has fallen by this factor.


class DecompositionState:
    """The state of one problem, which can be resumed at another C or in another precision.

    Parameters
    ----------
    problem : Problem
        The problem.
    tol : float
        The violation at which to stop.
    max_steps : int
        The maximum number of SMO steps for one value of C.
    """

    def __init__(self, problem: Problem, tol: float, max_steps: int) -> None:
        self.problem, self.tol, self.max_steps = problem, problem.tolerance(tol), max_steps
        self.state = np.zeros((4, len(problem.targets)))
        self.beta, self.residual, self.lower, self.upper = self.state
        self.residual += problem.targets
        self.C, self.n_steps = 0.0, 0

    def increase_C(self, C: float) -> None:
        """Widen the box to `C`, and scale β with it if that lowers the objective."""
        if C == self.C:
            return
        if self.C > 0:
            ratio, fitted = C / self.C, self.problem.targets - self.residual
            linear, quadratic = (self.beta * self.problem.targets).sum(), (self.beta * fitted).sum()
            if (ratio + 1) * quadratic < 2 * linear:
                at_lower, at_upper = self.beta == self.lower, self.beta == self.upper
                self.beta *= ratio
                self.beta[at_lower] = C * self.problem.lower[at_lower]
                self.beta[at_upper] = C * self.problem.upper[at_upper]
                self.residual[:] = self.problem.targets - ratio * fitted
        self.lower[:], self.upper[:] = C * self.problem.lower, C * self.problem.upper
        self.C, self.n_steps = C, 0

    def recompute_residuals(self, cache: RowCache) -> None:
        """Compute t − Gβ from `cache`, which removes the rounding errors of float32 rows."""
        support = np.flatnonzero(self.beta)
        values = self.beta[support]
        self.beta[:], self.residual[:] = 0, self.problem.targets
        _set_beta(cache, self.state, support, values)

    def make_solution(self, converged: bool) -> Solution:
        """Return the current β with its certificate."""
        fitted = self.problem.targets - self.residual
        return certify(
            self.problem, self.C, self.beta, fitted, n_steps=self.n_steps, converged=converged
        )

    def minimize_dual(
        self,
        cache: RowCache,
        state: Array,
        tol: float,
        free_bytes: float,
        should_stop: Callable[[float], bool],
    ) -> bool:
        """Optimise `state` until ``should_stop(violation)``, and return whether `tol` was met.

        `state` is the attribute of that name or, in a recursive call, its active columns.
        """
        beta, max_set_size = state[BETA], smo.get_max_set_size(state.shape[1])
        working_set, violation = smo.select_working_set(
            state, np.empty(0, np.intp), 0, max_set_size
        )
        subtracted_count = 0
        while violation > tol:
            if self.n_steps >= self.max_steps or should_stop(violation):
                return False
            if (
                subtracted_count > _MIN_PASSES_TO_SHRINK * np.count_nonzero(beta)
                and len(beta) > _MIN_ROWS_TO_SHRINK
                and len(active := _find_active_set(state)) <= MAX_ACTIVE_FRACTION * len(beta)
            ):
                # The same problem on fewer rows, whose short kernel rows get their own cache.
                substate = np.ascontiguousarray(state[:, active])
                subcache, remaining_bytes = cache.make_subcache(active, free_bytes)
                shrunk_tol = max(tol / 2, _SHRUNK_REDUCTION * violation)
                self.minimize_dual(subcache, substate, shrunk_tol, remaining_bytes, should_stop)
                del subcache
                _set_beta(cache, state, active, substate[BETA])
                working_set, violation = smo.select_working_set(
                    state, working_set, len(working_set), max_set_size
                )
                continue
            rounds_left, initial_steps = _ROUNDS_PER_CHECK, self.n_steps
            while rounds_left and violation > tol and self.n_steps < self.max_steps:
                steps_left = self.max_steps - self.n_steps
                working_set, violation, round_count, step_count, row_count = _run_cached_rounds(
                    cache, state, working_set, violation, tol, max_set_size, rounds_left, steps_left
                )
                rounds_left, self.n_steps = rounds_left - round_count, self.n_steps + step_count
                subtracted_count += row_count
            if self.n_steps == initial_steps:  # Rounding errors prevent any further decrease.
                return False
        return True


def _find_active_set(state: Array) -> Indices:
    """Return the rows that are free, or at a bound but in some violating pair."""
    beta, residual, lower, upper = state
    in_up, in_low = beta < upper, beta > lower
    max_up = np.where(in_up, residual, -np.inf).max()
    min_low = np.where(in_low, residual, np.inf).min()
    return np.flatnonzero((in_up & (residual >= min_low)) | (in_low & (residual <= max_up)))


def _run_cached_rounds(
    cache: RowCache,
    state: Array,
    working_set: Indices,
    violation: float,
    tol: float,
    max_set_size: int,
    max_rounds: int,
    max_steps: int,
) -> tuple[Indices, float, int, int, int]:
    """Call `smo.run_rounds`, or run one bitwise equal round if `working_set` cannot be pinned."""
    if len(working_set) <= cache.max_pinned_rows:
        readable, limits = cache.pin_rows(working_set), (tol, max_set_size, max_rounds, max_steps)
        result = smo.run_rounds(
            cache.store, cache.row_slots, readable, state, working_set, violation, *limits
        )
        cache.unpin_rows(working_set)
        return result
    indices = np.arange(len(working_set))
    block = np.empty((len(indices), len(indices)), cache.store.dtype)
    for batch, slots in _pin_batches(cache, working_set):
        block[batch] = cache.store[np.ix_(slots, working_set)]
    substate = np.ascontiguousarray(state[:, working_set])
    step_count = smo.run_smo(block, indices, substate, indices, violation, tol, max_steps)
    row_count = _set_beta(cache, state, working_set, substate[BETA])
    working_set, violation = smo.select_working_set(state, working_set, step_count, max_set_size)
    return working_set, violation, 1, step_count, row_count


def _set_beta(cache: RowCache, state: Array, rows: Indices, values: Vector) -> int:
    """Set β[rows] to `values` and update all residuals. Return the number of β that changed."""
    change = values - state[BETA, rows]
    state[BETA, rows] = values
    rows, change = rows[change != 0], change[change != 0]
    for batch, slots in _pin_batches(cache, rows):
        smo.subtract_rows(state[RESIDUAL], cache.store, slots, change[batch])
    return len(rows)


def _pin_batches(cache: RowCache, rows: Indices) -> Iterator[tuple[slice, Indices]]:
    """Pin `rows` one batch at a time, and yield each batch's slice of `rows` and its slots."""
    for start in range(0, len(rows), BLOCK_SIZE):  # gen_batches validates its arguments: too slow.
        batch = slice(start, start + BLOCK_SIZE)
        cache.pin_rows(rows[batch])
        yield batch, cache.row_slots[rows[batch]]
        cache.unpin_rows(rows[batch])
