"""Fits in the workers of joblib and Dask, and in forked processes."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Barrier, Event, current_thread

import joblib
import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from threadpoolctl import threadpool_limits

from cstext import OSRSVM, MinimumRiskClassifier, RegressionReduction
from cstext._numeric import blas
from cstext._numeric.blas import limit_blas_threads
from cstext._numeric.threads import get_thread_count
from cstext.experiments import compare, cross_validated_curve
from tests._numeric.test_threads import get_blas_thread_counts, needs_blas

X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2


@contextmanager
def use_two_blas_threads():
    """Start as a process does: with several threads, and no thread that holds a limit."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    try:
        yield
    finally:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(limit.restore_original_limits).result()


@needs_blas
def test_last_thread_to_exit_restores_blas():
    with (
        use_two_blas_threads(),
        ThreadPoolExecutor(1) as first_thread,
        ThreadPoolExecutor(1) as second_thread,
    ):
        first, second = ExitStack(), ExitStack()
        first_thread.submit(first.enter_context, limit_blas_threads()).result()
        second_thread.submit(second.enter_context, limit_blas_threads()).result()
        first_thread.submit(first.close).result()
        assert get_blas_thread_counts() == {1}
        second_thread.submit(second.close).result()
        assert get_blas_thread_counts() == {2}


@needs_blas
def test_overlapping_limits_of_inner_estimators_are_undone():
    entered, overlapping, exited = Event(), Barrier(2, timeout=60), Event()

    class LimitingRegressor(DummyRegressor):
        """Limits BLAS as scikit-learn's neighbours do. The second saves the first one's limit."""

        def fit(self, X, y):
            if exited.is_set():
                return super().fit(X, y)
            is_first = current_thread().name.startswith("first")
            assert is_first or entered.wait(60)
            with threadpool_limits(1, "blas"):
                entered.set()
                overlapping.wait()
                assert is_first or exited.wait(60)
            exited.set()
            return super().fit(X, y)

    with (
        use_two_blas_threads(),
        ThreadPoolExecutor(1, "first") as first,
        ThreadPoolExecutor(1, "second") as second,
    ):
        fits = [
            pool.submit(RegressionReduction(LimitingRegressor()).fit, X, y)
            for pool in (first, second)
        ]
        for fit in fits:
            fit.result()
        assert get_blas_thread_counts() == {2}


@needs_blas
def test_search_and_comparison_on_threads_restore_blas():
    model = OSRSVM(kernel="linear")
    with use_two_blas_threads(), joblib.parallel_config("threading", n_jobs=3):
        GridSearchCV(model, {"C": [0.1, 1, 10]}).fit(X, y)
        assert get_blas_thread_counts() == {2}
        compare(model, (X, y), runs=9, progress=False)
        assert get_blas_thread_counts() == {2}


def check_blas_in_child():
    assert get_blas_thread_counts() == {2}
    with limit_blas_threads():
        assert get_blas_thread_counts() == {1}
    assert get_blas_thread_counts() == {2}


@needs_blas
@pytest.mark.skipif(not hasattr(os, "fork"), reason="It needs fork.")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_fork_drops_the_lock_and_the_limit_of_other_threads():
    child = multiprocessing.get_context("fork").Process(target=check_blas_in_child)
    with use_two_blas_threads(), ThreadPoolExecutor(1) as thread, ExitStack() as stack:
        thread.submit(stack.enter_context, limit_blas_threads()).result()
        with blas._STATE._lock:
            child.start()
        child.join(60)
        child.kill()
    assert child.exitcode == 0


def test_dask_worker_submits_no_nested_tasks(tmp_path):
    from distributed import Client, LocalCluster, get_task_stream
    from sklearn.ensemble import BaggingRegressor

    def run_nested_calls():
        model = RegressionReduction(BaggingRegressor(n_estimators=2))
        model.fit(X, y)
        compare(model, (X, y), runs=2, progress=False)
        cross_validated_curve(model, X, y, pcf=[0.5], cv=2)
        return get_thread_count(None), get_thread_count(2)

    cluster_options = {
        "host": "tcp://127.0.0.1",
        "dashboard_address": None,
        "local_directory": tmp_path,
    }
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=4, processes=False, **cluster_options
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
        get_task_stream() as stream,
    ):
        [(default_count, explicit_count)] = joblib.Parallel()([joblib.delayed(run_nested_calls)()])
    assert default_count == 1
    assert explicit_count <= 2
    assert len(stream.data) == 1


@needs_blas
@pytest.mark.parametrize(
    "model",
    [RegressionReduction(KNeighborsRegressor()), MinimumRiskClassifier(KNeighborsClassifier())],
)
def test_search_over_neighbours_on_threads_restores_blas(model):
    features = np.random.default_rng(0).normal(size=(600, 30))
    search = GridSearchCV(model, {"estimator__n_neighbors": range(3, 15)})
    with use_two_blas_threads(), joblib.parallel_config("threading", n_jobs=3):
        search.fit(features, np.arange(600) % 2)
        assert get_blas_thread_counts() == {2}
