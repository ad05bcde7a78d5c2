"""The compiled loops of the kernel solver, in the terms of Fan, Chen and Lin (2005).

The residual t − Gβ is the negative gradient. I_up holds the variables that can increase, and I_low
those that can decrease. m is the largest residual in I_up and M the smallest in I_low. β is optimal
when the *violation* m − M is not positive.

A *round* selects a working set of the most violating variables, optimises it by sequential minimal
optimisation (SMO), and then updates all N residuals in one pass over the kernel rows of the
variables that changed. The loops avoid branches and read contiguous arrays, so that they vectorise.
"""

import numpy as np
from numpy.typing import NDArray

from cstext._numeric import Array, Indices, Vector, jit_compile

BETA, RESIDUAL, LOWER, UPPER = range(4)  # The rows of a (4, N) `state`.
BLOCK_SIZE = 64  # A working set is padded to a multiple of this.
_MAX_SET_SIZE = 1024
_MAX_SET_ENTRIES = 2**24  # Kernel values in the rows of one working set: two fit the default cache.
_MAX_RETAINED_FRACTION = 0.75  # Of a working set, for the free variables of the previous one.
# Limits on the variables at zero in a working set. Many stay there, but each needs a kernel row.
_MAX_ZERO_COUNT, _ZERO_COUNT_PER_STEP = 12, 1 / 16
# SMO stops when the set's violation has shrunk by this factor, or after these steps per variable.
_INNER_REDUCTION, _MAX_STEPS_PER_VARIABLE = 0.2, 20
_INDEX_MASK = _MAX_SET_SIZE - 1  # The bits of a sort key that hold the index.


def get_max_set_size(n_rows: int) -> int:
    """Return the maximum size of a working set, in a problem with `n_rows` rows."""
    return min(max(_MAX_SET_ENTRIES // n_rows // BLOCK_SIZE, 1) * BLOCK_SIZE, _MAX_SET_SIZE)


@jit_compile
def run_rounds(
    store: Array,
    row_slots: Indices,
    readable: NDArray[np.bool_],
    state: Array,
    working_set: Indices,
    violation: float,
    tol: float,
    max_set_size: int,
    max_rounds: int,
    max_steps: int,
) -> tuple[Indices, float, int, int, int]:
    """Run rounds until `tol` is met, a limit is reached, or a kernel row is not `readable`.

    Row n of G is ``store[row_slots[n]]``, and `state` is updated in place. Returns the next working
    set, the violation, and the numbers of rounds, SMO steps and kernel rows subtracted.
    """
    round_count = step_count = row_count = 0
    while violation > tol and round_count < max_rounds and step_count < max_steps:
        slots, change = np.empty(len(working_set), np.intp), np.empty(len(working_set))
        for a, n in enumerate(working_set):
            if not readable[n]:
                return working_set, violation, round_count, step_count, row_count
            slots[a], change[a] = row_slots[n], -state[BETA, n]
        steps = run_smo(store, slots, state, working_set, violation, tol, max_steps - step_count)
        for a, n in enumerate(working_set):
            change[a] += state[BETA, n]
        row_count += subtract_rows(state[RESIDUAL], store, slots, change)
        working_set, violation = select_working_set(state, working_set, steps, max_set_size)
        round_count, step_count = round_count + 1, step_count + steps
    return working_set, violation, round_count, step_count, row_count


@jit_compile
def run_smo(
    store: Array,
    slots: Indices,
    state: Array,
    working_set: Indices,
    violation: float,
    tol: float,
    max_steps: int,
) -> int:
    """Update the β of `working_set` two at a time, and return the number of steps.

    Pairs follow the second-order rule. i has the largest residual in I_up, and j in I_low maximises
    slope² / curvature, where slope = residual[i] − residual[j] > 0 and curvature = G[i, i] +
    G[j, j] − 2 G[i, j]. β_i increases and β_j decreases by slope / curvature, clipped to the box.

    Only differences between residuals matter, and only to a few digits. So the loop works on a copy
    of them, in the precision of `store` and in units of `violation`. The curvatures are also scaled
    to be near 1. The residuals of `state` are not updated.
    """
    beta, lower, upper, real = state[BETA], state[LOWER], state[UPPER], store.dtype.type
    columns, diagonal, residual, up_mask, low_mask, i, magnitude = _gather_working_set(
        store, slots, state, working_set, violation
    )
    size = _pad_size(len(working_set))
    curvature, is_loaded = np.empty((size, size), real), np.zeros(size, np.bool_)
    scale, tau = real(1 / magnitude), real(1e-20)  # τ replaces a curvature that is not positive.
    step_unit, inner_tol = violation * scale, max(_INNER_REDUCTION, tol / 2 / violation)
    max_steps = min(max_steps, _MAX_STEPS_PER_VARIABLE * len(working_set))

    def load_row(a: int) -> None:
        if not is_loaded[a]:
            is_loaded[a], slot, G_aa = True, slots[a], diagonal[a]
            for b in range(size):
                curvature[a, b] = scale * (G_aa + diagonal[b] - real(2) * store[slot, columns[b]])

    for step_count in range(max_steps):
        load_row(i)
        best_key, max_slope_key, max_up = _pack_key(0.0, 0), _pack_key(0.0, 0), residual[i]
        for b in range(size):
            slope = max_up - residual[b] + low_mask[b]
            best_key = max(best_key, _pack_key(slope * abs(slope) / max(curvature[i, b], tau), b))
            max_slope_key = max(max_slope_key, _pack_key(slope, 0))
        if max_slope_key <= _pack_key(inner_tol, 0):
            return step_count
        j = best_key & _INDEX_MASK
        load_row(j)

        n, m = columns[i], columns[j]
        max_increase, max_decrease = upper[n] - beta[n], beta[m] - lower[m]
        newton_step = step_unit * ((max_up - residual[j]) / max(curvature[i, j], tau))
        step = min(newton_step, max_increase, max_decrease)
        beta[n], beta[m] = beta[n] + step, beta[m] - step
        low_mask[i] = up_mask[j] = 0
        # A variable that reaches its bound is set to it, without rounding error.
        if step == max_increase:
            beta[n], up_mask[i] = upper[n], -np.inf
        if step == max_decrease:
            beta[m], low_mask[j] = lower[m], -np.inf

        # Residuals are kept relative to that of j, so the largest in I_up is not negative.
        half_step = real(step * (0.5 / step_unit))
        origin, best_key = residual[j] + half_step * curvature[i, j], _pack_key(0.0, j)
        for b in range(size):
            residual[b] = e = residual[b] - origin + half_step * (curvature[i, b] - curvature[j, b])
            best_key = max(best_key, _pack_key(e + up_mask[b], b))
        i = best_key & _INDEX_MASK
    return max_steps


@jit_compile
def _gather_working_set(
    store: Array, slots: Indices, state: Array, working_set: Indices, violation: float
) -> tuple[NDArray[np.uint32], Array, Array, Array, Array, int, float]:
    """Return the padded arrays of `run_smo`, its first i, and the magnitude of the kernel values.

    The masks are added to residuals: they are 0 inside I_up or I_low, and −∞ outside.
    """
    size = _pad_size(len(working_set))
    columns, buffer = np.empty(size, np.uint32), np.zeros((4, size), store.dtype)
    diagonal, residual, up_mask, low_mask = buffer[0], buffer[1], buffer[2], buffer[3]
    for a in range(size):
        columns[a], up_mask[a], low_mask[a] = working_set[0], -np.inf, -np.inf
    i, max_up, magnitude = 0, -np.inf, 0.0
    for a, n in enumerate(working_set):
        columns[a], diagonal[a] = n, store[slots[a], n]
        magnitude = max(magnitude, abs(diagonal[a]), abs(store[slots[0], n]))
        if state[BETA, n] < state[UPPER, n]:
            up_mask[a] = 0
            if state[RESIDUAL, n] > max_up:
                i, max_up = a, state[RESIDUAL, n]
        if state[BETA, n] > state[LOWER, n]:
            low_mask[a] = 0
    for a, n in enumerate(working_set):
        residual[a] = (state[RESIDUAL, n] - max_up) / violation
    magnitude = magnitude if magnitude > np.finfo(store.dtype).tiny else 1.0
    return columns, diagonal, residual, up_mask, low_mask, i, magnitude


@jit_compile
def select_working_set(
    state: Array, previous_set: Indices, step_count: int, max_set_size: int
) -> tuple[Indices, float]:
    """Return the next working set, which holds the maximal violating pair, and the violation m − M.

    Free variables of `previous_set` are retained, since they would soon be selected again. The more
    steps that set took, the more tightly they are coupled, and the more of them are retained. The
    most violating variables of I_up and I_low fill the rest.
    """
    beta, residual, lower, upper = state[BETA], state[RESIDUAL], state[LOWER], state[UPPER]
    max_retained = max(BLOCK_SIZE // 2, min(step_count, int(_MAX_RETAINED_FRACTION * max_set_size)))
    working_set, size = np.empty(max_set_size, np.intp), 0
    selected = np.zeros(len(beta), np.bool_)
    max_up = max_low = -np.inf  # m and −M.
    for n in previous_set[::-1]:
        if lower[n] < beta[n] < upper[n] and size < max_retained:
            working_set[size], selected[n], size = n, True, size + 1
            max_up, max_low = max(max_up, residual[n]), max(max_low, -residual[n])
    target_size = min(max_set_size, _pad_size(int(size / _MAX_RETAINED_FRACTION) + BLOCK_SIZE // 4))

    # Row n is in lane n % lane_count. Each lane has one candidate from I_up and one from I_low.
    lane_count, up, low = _pad_size(target_size - size), 0, 1
    lane_max, lane_argmax = np.empty((2, lane_count)), np.zeros((2, lane_count), np.intp)
    for lane in range(lane_count):
        lane_max[up, lane] = lane_max[low, lane] = -np.inf
    for start in range(0, len(beta), lane_count):
        for lane in range(min(lane_count, len(beta) - start)):
            n = np.uintp(start + lane)
            value, unselected = residual[n], ~selected[n]
            up_value = value if unselected & (beta[n] < upper[n]) else -np.inf
            low_value = -value if unselected & (beta[n] > lower[n]) else -np.inf
            if up_value > lane_max[up, lane]:
                lane_max[up, lane], lane_argmax[up, lane] = up_value, start + lane
            if low_value > lane_max[low, lane]:
                lane_max[low, lane], lane_argmax[low, lane] = low_value, start + lane
    for lane in range(lane_count):
        max_up, max_low = max(max_up, lane_max[up, lane]), max(max_low, lane_max[low, lane])
    violation = max_up + max_low
    if not violation > 0:
        return working_set[:0], violation

    orders = (
        _argsort_by_violation(lane_max[up], max_up, violation),
        _argsort_by_violation(lane_max[low], max_low, violation),
    )
    zero_count, max_zero_count = 0, _MAX_ZERO_COUNT + _ZERO_COUNT_PER_STEP * step_count
    for index in range(2 * lane_count):
        side = index % 2
        lane = orders[side][index // 2]
        n = lane_argmax[side, lane]
        if lane_max[side, lane] > -np.inf and not selected[n]:
            working_set[size], selected[n] = n, True
            size, zero_count = size + 1, zero_count + (beta[n] == 0)
            if size == target_size or zero_count >= max_zero_count:
                break
    if size > 2 * BLOCK_SIZE:  # A large set is sorted, so that it reads kernel rows sequentially.
        size = 0
        for n in range(len(beta)):
            if selected[n]:
                working_set[size], size = n, size + 1
    return working_set[:size], violation


@jit_compile
def subtract_rows(residual: Vector, store: Array, slots: Indices, change: Vector) -> int:
    """Compute ``residual -= change @ store[slots]``, and return the number of non-zero changes."""
    slot, factor, count = np.empty(len(slots) + 3, np.intp), np.empty(len(slots) + 3), 0
    for a in range(len(slots)):
        slot[count], factor[count] = slots[a], change[a]
        count += change[a] != 0
    for a in range(count, count + 3):
        slot[a], factor[a] = slots[0], 0.0
    for a in range(0, count, 4):  # Four rows per pass over the residuals.
        p, q, r, s = store[slot[a]], store[slot[a + 1]], store[slot[a + 2]], store[slot[a + 3]]
        fp, fq, fr, fs = factor[a], factor[a + 1], factor[a + 2], factor[a + 3]
        for n in range(len(residual)):
            residual[n] -= fp * p[n] + fq * q[n] + fr * r[n] + fs * s[n]
    return count


@jit_compile
def _argsort_by_violation(values: Vector, maximum: float, unit: float) -> Indices:
    """Return ``argsort(maximum - values)``, to the precision of a key. A rank sort vectorises."""
    keys, order = np.empty(len(values), np.int32), np.empty(len(values), np.intp)
    for a in range(len(values)):
        keys[a] = _pack_key((maximum - values[a]) / unit, a)
    for a in range(len(values)):
        key, rank = keys[a], np.int32(0)
        for b in range(len(values)):
            rank = np.int32(rank + (keys[b] < key))
        order[rank] = a
    return order


@jit_compile
def _pad_size(size: int) -> int:
    return size + -size % BLOCK_SIZE


@jit_compile
def _pack_key(value: float, index: int) -> np.int32:
    """Pack a float and a small index into an integer. Non-negative keys sort like the floats.

    The compiler vectorises a maximum of integers, but not an argmax of floats.
    """
    return np.int32(np.int32(np.float32(value).view(np.int32) & ~_INDEX_MASK) | np.int32(index))
