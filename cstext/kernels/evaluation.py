"""The compiled evaluation of a built-in kernel between a batch of points and a fixed set.

Every kernel starts from squared distances, computed by direct differences. The expansion
‖a‖² + ‖b‖² − 2ab cancels for near neighbours, and the perceptron kernel's square root would
magnify the error. Differences do not, take no longer, and give a row the same bits in any batch.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from cstext._numeric import (
    Array,
    Indices,
    Matrix,
    compute_squared_norms,
    jit_compile,
    prefetch,
    to_dense,
)

PERCEPTRON, RBF, POLYNOMIAL = range(3)
_TILE = 256  # Points per tile: four rows of sums over a tile fit the L1 cache.
_UNROLL = 4  # Rows, and features, per iteration of the inner loop.
_BLOCK_ENTRIES = 2**15  # Coordinates per block of tiles: a block fits the L2 cache.

#: A built-in kernel as compiled code reads it: kind, gamma, degree, coef0.
type Formula = tuple[int, float, int, float]
#: ``write(rows, out, slots)`` puts the kernel values of point ``rows[a]`` into ``out[slots[a]]``.
type Writer = Callable[[Indices, Array, Indices], None]


def prepare_dense_points(
    formula: Formula, points: Matrix, dtype: DTypeLike
) -> Callable[[Matrix], Writer]:
    """Copy `points` into tiles, and return a function from a batch to the writer of its rows."""
    center = points.mean(axis=0)  # Centring before the cast keeps float32's digits for differences.

    def pad_batch(batch: Matrix) -> tuple[Array, Array]:
        batch, (n, d) = to_dense(batch), batch.shape
        padded = np.zeros((n + -n % _TILE, d + -d % _UNROLL), dtype)
        np.subtract(batch, center, out=padded[:n, :d], casting="same_kind")
        norms = compute_squared_norms(batch) if kind == POLYNOMIAL else np.zeros(n)
        return padded, norms.astype(dtype)

    def make_writer(batch: Matrix) -> Writer:
        padded_batch, batch_norms = (padded, norms) if batch is points else pad_batch(batch)
        return partial(_write_dense_rows, formula, padded_batch, batch_norms, tiles, norms)

    kind, *_ = formula
    padded, norms = pad_batch(points)
    tiles = padded.reshape(-1, _TILE, padded.shape[1]).transpose(0, 2, 1).ravel()
    return make_writer


def prepare_sparse_points(formula: Formula, points: sparse.csr_array) -> Callable[[Matrix], Writer]:
    """Like `prepare_dense_points`, but by inner products in float64, which skip the zeros."""
    transposed, norms = points.T.tocsr(), compute_squared_norms(points)

    def make_writer(batch: Matrix) -> Writer:
        sparse_batch = sparse.csr_array(batch)
        batch_norms = compute_squared_norms(sparse_batch)

        def write_rows(rows: Indices, out: Array, slots: Indices) -> None:
            products, values = (sparse_batch[rows] @ transposed).toarray(), np.empty(len(norms))
            for slot, norm, row in zip(slots, batch_norms[rows], products, strict=True):
                norm_sums = norm + norms
                squares = norm_sums - 2 * row
                squares[squares < 8 * np.finfo(float).eps * norm_sums] = 0  # Rounding errors.
                _apply_kernel(formula, squares, norm, norms, values)
                out[slot] = values

        return write_rows

    return make_writer


@jit_compile
def _write_dense_rows(
    formula: Formula,
    batch: Array,
    batch_norms: Array,
    tiles: Array,
    norms: Array,
    rows: Indices,
    out: Array,
    slots: Indices,
) -> None:
    """Set ``out[slots[a], n]`` to κ(batch[rows[a]], x_n), for each point x_n in `tiles`."""
    d, last = batch.shape[1], len(rows) - 1
    block_size = _TILE * max(1, _BLOCK_ENTRIES // (_TILE * d))
    sums = np.empty(_UNROLL * _TILE, out.dtype)
    for block_start in range(0, len(norms), block_size):
        for a in range(0, len(rows), _UNROLL):
            # A last group of fewer than four repeats its last row.
            group = rows[a], rows[min(a + 1, last)], rows[min(a + 2, last)], rows[min(a + 3, last)]
            for start in range(block_start, min(block_start + block_size, len(norms)), _TILE):
                _compute_squared_distances(batch, group, tiles[start * d :], sums)
                for b in range(min(_UNROLL, len(rows) - a)):
                    # Prefetching two tiles ahead hides the cache misses of the writes.
                    offset = slots[a + b] * len(norms) + start + 2 * _TILE
                    for line in range(0, _TILE, 64 // out.itemsize):
                        prefetch(out, offset + line)
                    values = out[slots[a + b]][start : start + _TILE]
                    _apply_kernel(
                        formula, sums[b * _TILE :], batch_norms[group[b]], norms[start:], values
                    )


@jit_compile
def _compute_squared_distances(
    batch: Array, group: tuple[int, ...], tile: Array, sums: Array
) -> None:
    """Set ``sums[b * _TILE + n]`` to ‖batch[group[b]] − x_n‖², for each point x_n in `tile`."""
    for n in range(_UNROLL * _TILE):
        sums[n] = 0
    for f in range(0, batch.shape[1], _UNROLL):
        # These 16 coordinates stay in registers for the whole tile.
        a, b = _load_coordinates(batch, group[0], f), _load_coordinates(batch, group[1], f)
        c, d = _load_coordinates(batch, group[2], f), _load_coordinates(batch, group[3], f)
        x = tile[f * _TILE :]
        for n in range(_TILE):
            point = x[n], x[_TILE + n], x[2 * _TILE + n], x[3 * _TILE + n]
            sums[n] = _add_squares(sums[n], a, point)
            sums[_TILE + n] = _add_squares(sums[_TILE + n], b, point)
            sums[2 * _TILE + n] = _add_squares(sums[2 * _TILE + n], c, point)
            sums[3 * _TILE + n] = _add_squares(sums[3 * _TILE + n], d, point)


@jit_compile
def _load_coordinates(batch: Array, row: int, f: int) -> tuple[float, ...]:
    return batch[row, f], batch[row, f + 1], batch[row, f + 2], batch[row, f + 3]


@jit_compile
def _add_squares(total: float, a: tuple[float, ...], b: tuple[float, ...]) -> float:
    """Return ``total`` + ‖a − b‖²."""
    w, x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]
    return total + w * w + x * x + y * y + z * z


@jit_compile
def _apply_kernel(
    formula: Formula, squares: Array, norm: float, norms: Array, values: Array
) -> None:
    """Compute −√s, exp(−gamma s) or (gamma (norm + norms − s) / 2 + coef0) ** degree.

    The squared distances s are in `squares`, which may be overwritten. Each entry of `values` is
    written only once: another thread may already be reading the same row.
    """
    kind, gamma, degree, coef0 = formula
    real = values.dtype.type
    if kind == PERCEPTRON:
        for n in range(len(values)):
            values[n] = -np.sqrt(squares[n])
    elif kind == RBF:
        # exp does not vectorise, but this does: a short series gives q = exp(x) − 1 for a small
        # x, and each q ← q (q + 2) doubles x. The absolute error is that of rounding.
        doublings = np.finfo(values.dtype).bits // 8
        factor, min_x = real(-gamma / 2**doublings), real(-5 * doublings / 2**doublings)
        for n in range(len(values)):
            x = max(factor * squares[n], min_x)
            q = real(1 / 120) + x * (real(1 / 720) + x * real(1 / 5040))
            q = x + x * x * (real(1 / 2) + x * (real(1 / 6) + x * (real(1 / 24) + x * q)))
            for _ in range(doublings):
                q *= q + real(2)
            values[n] = max(real(1) + q, real(0))
    else:
        half_gamma, row_norm, offset = real(gamma / 2), real(norm), real(coef0)
        powers = np.empty(len(values), values.dtype)
        for n in range(len(values)):
            powers[n] = squares[n] = half_gamma * (row_norm + norms[n] - squares[n]) + offset
        for _ in range(degree - 1):
            for n in range(len(values)):
                powers[n] *= squares[n]
        for n in range(len(values)):
            values[n] = powers[n]
