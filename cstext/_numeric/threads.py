"""Thread counts, and a thread pool for independent problems."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from threading import Event, current_thread, main_thread

import joblib
import numba

from cstext._numeric.blas import limit_blas_threads, preserve_blas_threads
from cstext._numeric.jit import unwrap_interrupts


@contextmanager
def isolate_worker() -> Iterator[None]:
    """Run estimators so that they change neither the BLAS thread count nor a cluster's load.

    In a Dask worker, joblib sends every nested call to the whole cluster, whatever its `n_jobs`.
    Inside this block, None means one, and any other `n_jobs` means threads of the worker.
    """
    config = joblib.parallel_config("threading", n_jobs=1) if _is_nested_dask() else nullcontext()
    with config, preserve_blas_threads():
        yield


def _is_nested_dask() -> bool:
    """Return whether this thread runs a Dask task, with Dask as joblib's active backend."""
    # Neither module is loaded unless the program uses Dask, and importing them is slow.
    dask_backend = getattr(sys.modules.get("joblib._dask"), "DaskDistributedBackend", ())
    if not dask_backend or not isinstance(joblib.parallel.get_active_backend()[0], dask_backend):
        return False
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return False
    return True


def get_thread_count(n_jobs: int | None) -> int:
    """Return the thread count for `n_jobs`, limited to the cores that an outer search leaves."""
    if n_jobs is None:
        return 1
    backend, _ = joblib.parallel.get_active_backend()
    if backend.nesting_level and current_thread() is not main_thread():
        return 1  # One of joblib's threads, which cannot tell how many others there are.
    # In a worker process, joblib lowers numba's limit to that worker's share.
    limit = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    # Dask's effective_n_jobs is the size of the cluster, whatever n_jobs is.
    return int(min(joblib.effective_n_jobs(n_jobs), n_jobs if n_jobs > 0 else limit, limit))


def run_in_threads[Task, Result](
    run_task: Callable[[Task, Event], Result], tasks: Sequence[Task], n_threads: int
) -> list[Result]:
    """Return ``run_task(task, cancelled)`` for each task, in order.

    After an error or Ctrl-C the event is set, and `run_task` should then return promptly.
    """
    cancelled = Event()
    if min(n_threads, len(tasks)) <= 1:
        with unwrap_interrupts():
            return [run_task(task, cancelled) for task in tasks]
    with limit_blas_threads(), ThreadPoolExecutor(n_threads) as pool:
        try:
            futures = [pool.submit(run_task, task, cancelled) for task in tasks]
            return [_wait_for_result(future) for future in futures]
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)


def _wait_for_result[Result](future: Future[Result]) -> Result:
    # A wait without a timeout misses a Ctrl-C that arrives just as it begins.
    while not future.done():
        wait([future], timeout=0.01)
    return future.result()
