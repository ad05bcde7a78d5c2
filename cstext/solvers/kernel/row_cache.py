"""A bounded cache of kernel rows that all problems and threads share."""

from threading import Lock

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cstext._numeric import Indices, jit_compile
from cstext.kernels import Gram
from cstext.solvers.kernel.smo import BLOCK_SIZE

_MAX_EAGER_ROWS = 700  # Up to this size, computing all rows at once is faster than on demand.
_SUBCACHE_FRACTION = 0.75  # Of the free bytes. The rest is for a subcache of the subcache.
_ROW, _PIN_COUNT, _REFERENCED = range(3)  # The fields of the slot table.


class RowCache:
    """Rows of a Gram matrix, computed on demand and evicted by the clock algorithm.

    A cached row n is ``store[row_slots[n]]``.

    Parameters
    ----------
    gram : Gram
        The matrix.
    dtype : float32 or float64
        The precision of the rows.
    n_bytes : float
        The size of `store`, which holds at least `BLOCK_SIZE` rows per thread.
    n_threads : int, default=1
        The number of threads that share the cache.

    Attributes
    ----------
    max_pinned_rows : int
        The most rows that a thread may pin at once.
    n_computed : int
        The number of rows computed so far.

    Examples
    --------
    >>> from cstext.kernels import Kernel
    >>> cache = RowCache(Gram.of(Kernel("linear"), np.eye(100)), np.float64, n_bytes=0)
    >>> for row in np.array([[0], [1], [0], [2], [0]]):
    ...     _ = cache.pin_rows(row)
    ...     cache.unpin_rows(row)
    >>> len(cache.store), cache.n_computed
    (64, 3)
    """

    def __init__(self, gram: Gram, dtype: DTypeLike, n_bytes: float, n_threads: int = 1) -> None:
        size = len(gram)
        rows_in_budget = int(n_bytes / (size * np.dtype(dtype).itemsize))
        capacity = min(size, max(n_threads * BLOCK_SIZE, rows_in_budget))
        self.gram, self.n_computed = gram, 0
        self.store, self.row_slots = np.empty((capacity, size), dtype), np.full(size, -1)
        self._write_rows = gram.writer(dtype)
        self._fits_all_rows = capacity == size
        self.max_pinned_rows = size if self._fits_all_rows else capacity // n_threads
        self._is_computed = np.zeros(size, bool)
        self._slot_table, self._clock_hand = np.zeros((3, capacity), np.intp), 0
        self._slot_table[_ROW] = -1
        self._lock = Lock()

    def make_subcache(self, rows: Indices, free_bytes: float) -> tuple[RowCache, float]:
        """Return a new cache of the submatrix on `rows`, and the remainder of `free_bytes`."""
        cache = RowCache(self.gram.among(rows), self.store.dtype, _SUBCACHE_FRACTION * free_bytes)
        return cache, free_bytes - cache.store.nbytes

    def pin_rows(self, rows: Indices) -> NDArray[np.bool_]:
        """Compute the distinct `rows` if necessary, and protect them from eviction until unpinned.

        Returns a mask of the rows that are safe to read meanwhile: `rows`, and all other computed
        rows if `store` is so large that none is ever evicted.
        """
        if self._fits_all_rows and len(self.store) <= _MAX_EAGER_ROWS:
            rows = np.arange(len(self.store))
        with self._lock:
            missing, slots, self._clock_hand = _assign_slots(
                rows, self.row_slots, self._is_computed, self._slot_table, self._clock_hand
            )
        # Outside the lock, so that threads compute in parallel. If two need the same new row at
        # the same time, both write the same values.
        if len(missing):
            self._write_rows(missing, self.store, slots)
        with self._lock:
            self._is_computed[missing] = True
            self.n_computed += len(missing)
            if self._fits_all_rows:
                return self._is_computed.copy()
        readable = np.zeros(len(self.gram), bool)
        readable[rows] = True
        return readable

    def unpin_rows(self, rows: Indices) -> None:
        """Allow the pinned `rows` to be evicted again."""
        if not self._fits_all_rows:
            with self._lock:
                self._slot_table[_PIN_COUNT][self.row_slots[rows]] -= 1


@jit_compile
def _assign_slots(
    rows: Indices, row_slots: Indices, is_computed: NDArray[np.bool_], table: Indices, hand: int
) -> tuple[Indices, Indices, int]:
    """Pin a slot for each row. Return the rows to compute, their slots and the clock's `hand`.

    The hand skips pinned slots, and gives a second chance to those referenced since its last pass.
    """
    for row in rows:
        if row_slots[row] >= 0:
            table[_PIN_COUNT, row_slots[row]] += 1
            table[_REFERENCED, row_slots[row]] = 1
    missing, slots, count = np.empty(len(rows), np.intp), np.empty(len(rows), np.intp), 0
    for row in rows:
        while row_slots[row] < 0:
            if table[_PIN_COUNT, hand] == 0 and not table[_REFERENCED, hand]:
                evicted = table[_ROW, hand]
                if evicted >= 0:
                    row_slots[evicted], is_computed[evicted] = -1, False
                row_slots[row], table[_ROW, hand], table[_PIN_COUNT, hand] = hand, row, 1
            table[_REFERENCED, hand] = 0
            hand = (hand + 1) % table.shape[1]
        if not is_computed[row]:
            missing[count], slots[count] = row, row_slots[row]
            count += 1
    return missing[:count], slots[:count], hand
