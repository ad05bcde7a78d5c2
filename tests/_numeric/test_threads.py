"""The thread counts, progress output and interrupt handling of a fit."""

import signal
from contextlib import ExitStack

import joblib
import numba
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

from cstext import OSRSVM, LeeLinWahbaSVM, SigmoidRiskClassifier
from cstext._numeric.blas import limit_blas_threads
from cstext._numeric.threads import get_thread_count, run_in_threads
from tests.contract.cases import ESTIMATORS, X, make_estimator, make_sample, y


def get_blas_thread_counts():
    """Return the thread counts of NumPy's BLAS. cvxpy bundles another, which has no threads."""
    return {pool["num_threads"] for pool in threadpool_info() if "numpy.libs" in pool["filepath"]}


needs_blas = pytest.mark.skipif(not get_blas_thread_counts(), reason="NumPy bundles no BLAS.")


@needs_blas
def test_run_in_threads_limits_blas_to_one_thread():
    with threadpool_limits(2):
        assert run_in_threads(lambda *_: get_blas_thread_counts(), [0, 1], n_threads=2) == [
            {1},
            {1},
        ]
        assert get_blas_thread_counts() == {2}


@needs_blas
def test_overlapping_limits_restore_blas_thread_count():
    with threadpool_limits(2), ExitStack() as first, ExitStack() as second:
        first.enter_context(limit_blas_threads())
        second.enter_context(limit_blas_threads())
        first.close()
        assert get_blas_thread_counts() == {1}
        second.close()
        assert get_blas_thread_counts() == {2}


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_search_workers_do_not_oversubscribe_cores(monkeypatch, backend):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    search = GridSearchCV(
        OSRSVM(),
        {"n_jobs": [-1, 64]},
        scoring=lambda model, *_: get_thread_count(model.n_jobs),
        cv=2,
        n_jobs=2,
    )
    with joblib.parallel_config(backend):
        thread_counts = search.fit(X, y).cv_results_["mean_test_score"]
        assert get_thread_count(2) == min(2, numba.config.NUMBA_NUM_THREADS)
    assert thread_counts.max() <= max(1, joblib.cpu_count() // 2)


@pytest.mark.parametrize("cls", [cls for cls in ESTIMATORS if "verbose" in cls().get_params()])
def test_progress_bar_is_shown_only_if_verbose(cls, capsys):
    make_estimator(cls).fit(X, y)
    assert capsys.readouterr() == ("", "")
    make_estimator(cls, verbose=True).fit(X, y)
    assert "%|" in capsys.readouterr().err


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_fit_unwraps_keyboard_interrupt_from_system_error(cls, monkeypatch):
    def raise_interrupt(*_, **__):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    class InterruptingArray:
        __array__ = __len__ = raise_interrupt

    with pytest.raises(KeyboardInterrupt):
        make_estimator(cls).fit(InterruptingArray(), y)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="It needs a timer's signal.")
@pytest.mark.parametrize(
    "model", [OSRSVM(C=100), OSRSVM(kernel="linear"), LeeLinWahbaSVM(), SigmoidRiskClassifier()]
)
def test_signal_during_fit_raises_keyboard_interrupt(model):
    def fit_until_interrupted(delay):
        signal.setitimer(signal.ITIMER_VIRTUAL, delay)
        for _ in range(1000):
            model.fit(features, labels)

    features, labels = make_sample(600)
    model.fit(features, labels)  # Compile first.
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(0.005, 0.03, 12):
            with pytest.raises(KeyboardInterrupt):
                fit_until_interrupted(delay)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
