"""Limiting and restoring the thread counts of BLAS and OpenMP while several threads use them."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from threading import Lock, get_ident

from threadpoolctl import LibController, ThreadpoolController


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. A process-wide limit lasts until the last such block exits."""
    libraries = _find_blas_libraries(thread_local=True)
    thread_counts = [library.get_num_threads() for library in libraries]
    try:
        for library in libraries:
            library.set_num_threads(1)
        with _STATE.enter_block(limit=True):
            yield
    finally:
        for library, thread_count in zip(libraries, thread_counts, strict=True):
            library.set_num_threads(thread_count)


@contextmanager
def limit_library_threads() -> Iterator[None]:
    """Run BLAS and OpenMP on one thread each.

    Their idle threads spin. Short operations gain little from more threads, and beside other
    processes they spend most of their time waiting for one that is descheduled. GNU OpenMP also
    deadlocks in a forked process if its parent has started threads.
    """
    # OpenMP's limit belongs to the calling thread, so overlapping fits need no lock.
    with limit_blas_threads(), _find_openmp_libraries().limit(limits=1):
        yield


def preserve_blas_threads() -> AbstractContextManager[None]:
    """Restore the thread count of BLAS when the last such block exits, without limiting it.

    scikit-learn's neighbours and k-means save and restore the process-wide count. If two threads
    overlap, one of them saves the other's limit of 1, and restores that.
    """
    return _STATE.enter_block(limit=False)


class _ProcessBlasState:
    """The open blocks of all threads, and the thread counts from before the first of them."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._blocks: list[tuple[int, bool]] = []  # The thread, and whether it limits BLAS.
        self._original_counts: dict[LibController, int] = {}

    @contextmanager
    def enter_block(self, *, limit: bool) -> Iterator[None]:
        block = get_ident(), limit
        with self._lock:
            if not self._blocks:
                libraries = _find_blas_libraries(thread_local=False)
                self._original_counts = {each: each.get_num_threads() for each in libraries}
            self._blocks.append(block)
            if limit:
                self._update_thread_counts()
        try:
            yield
        finally:
            with self._lock:
                self._blocks.remove(block)
                if limit or not self._blocks:
                    self._update_thread_counts()

    def reset_after_fork(self) -> None:
        """Drop the lock and the blocks of the threads that the child process does not inherit."""
        self._lock = Lock()
        self._blocks = [block for block in self._blocks if block[0] == get_ident()]
        self._update_thread_counts()

    def _update_thread_counts(self) -> None:
        is_limited = any(limit for _, limit in self._blocks)
        for library, original_count in self._original_counts.items():
            # OpenBLASController.set_num_threads ignores every thread but the first to call it.
            set_count = getattr(library, "_real_set_num_threads", library.set_num_threads)
            current_count = library.get_num_threads()
            if is_limited and current_count > 1:
                set_count(1)
            # Never lower the count: original_count may have been another thread's temporary limit.
            elif not is_limited and current_count < original_count:
                set_count(original_count)
        if not self._blocks:
            self._original_counts = {}


@cache  # The search takes longer than a small fit.
def _find_blas_libraries(*, thread_local: bool) -> list[LibController]:
    """Return the loaded BLAS libraries with a count for each thread, or with one per process."""

    def is_thread_local(library: LibController) -> bool:
        if library.internal_api == "openblas":
            return bool(library.threading_layer == "openmp")
        return bool(library.internal_api == "mkl")

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [
        each for each in libraries if each.num_threads and is_thread_local(each) == thread_local
    ]


@cache
def _find_openmp_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


_STATE = _ProcessBlasState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_STATE.reset_after_fork)
