"""JIT compilation, threads, and matrix operations that every layer may use.

Higher layers import from this package, and `__all__` is its interface to them.
"""

from cstext._numeric.blas import limit_blas_threads, limit_library_threads
from cstext._numeric.deviations import RELATIVE_ROUNDING, compute_median_deviations
from cstext._numeric.jit import iterate_code, jit_compile, prefetch, unwrap_interrupts
from cstext._numeric.matrices import (
    compute_column_squares,
    compute_squared_norms,
    subtract_row,
    sum_duplicate_entries,
    to_dense,
)
from cstext._numeric.standardized import StandardizedMatrix
from cstext._numeric.threads import get_thread_count, isolate_worker, run_in_threads
from cstext._numeric.tiled import TiledMatrix
from cstext._numeric.types import Array, Indices, Matrix, Vector

__all__ = [
    "RELATIVE_ROUNDING",
    "Array",
    "Indices",
    "Matrix",
    "StandardizedMatrix",
    "TiledMatrix",
    "Vector",
    "compute_column_squares",
    "compute_median_deviations",
    "compute_squared_norms",
    "get_thread_count",
    "isolate_worker",
    "iterate_code",
    "jit_compile",
    "limit_blas_threads",
    "limit_library_threads",
    "prefetch",
    "run_in_threads",
    "subtract_row",
    "sum_duplicate_entries",
    "to_dense",
    "unwrap_interrupts",
]
