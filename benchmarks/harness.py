"""Timing and data for the suites. A suite is a module whose `run_suite()` yields `Row`s."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba.core.event import install_recorder
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.preprocessing import minmax_scale

from cstext import datasets
from cstext._numeric.types import Array, Indices, Matrix


class Row(NamedTuple):
    """One measurement of cstext, with that of a peer where there is one.

    `agreement` is the fraction of equal predictions or a ratio of objectives; 1 means identical.
    """

    work: str
    case: str
    ours: float
    peer: str = ""
    theirs: float = np.nan
    agreement: float = np.nan
    unit: str = "s"


def time_interleaved(*functions: Callable[[], Any]) -> list[tuple[float, Any]]:
    """Return the minimum wall time and the result of each of `functions`.

    The calls alternate, so that changes in machine load affect all equally. Each function is called
    15 times, or until its calls total two seconds. A call that triggers compilation is excluded.
    """
    times: list[list[float]] = [[] for _ in functions]
    results: list[Any] = [None] * len(functions)
    for _ in range(15):
        for index, function in enumerate(functions):
            if sum(times[index]) < 2:
                with install_recorder("numba:compile") as compilations:
                    start = time.perf_counter()
                    results[index] = function()
                    seconds = time.perf_counter() - start
                if not compilations.buffer:
                    times[index].append(seconds)
    return list(zip(map(min, times), results, strict=True))


def time_call[Result](function: Callable[[], Result]) -> tuple[float, Result]:
    """Return the minimum wall time and the result of a single `function`."""
    return time_interleaved(function)[0]


def measure_time_and_memory[Result](function: Callable[[], Result]) -> tuple[float, float, Result]:
    """Return the wall time of one call, its peak allocation in megabytes, and its result."""
    tracemalloc.start()
    start = time.perf_counter()
    result = function()
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20, result


@cache
def load_data(name: str) -> tuple[Array, Indices]:
    """Return a bundled data set scaled to [-1, 1], or a synthetic one named "N x d x K"."""
    if name in datasets.names():
        loaded = datasets.load(name)
        X, y = loaded.data.to_numpy(float), np.unique(loaded.target, return_inverse=True)[1]
    else:
        N, d, K = map(int, name.split(" x "))
        X, y = make_classification(N, d, n_informative=min(d - 2, 16), n_classes=K, random_state=0)
    return np.ascontiguousarray(minmax_scale(X, (-1, 1))), y


def describe_data(name: str) -> str:
    """Name a data set with its rows, features and classes."""
    X, y = load_data(name)
    label = name if name in datasets.names() else "synthetic"
    return f"{label} {len(X)}×{X.shape[1]}, K={y.max() + 1}"


def compute_agreement(model: BaseEstimator, peer_model: BaseEstimator, X: Matrix) -> float:
    """Return the fraction of equal predictions on up to 1,000 evenly spaced rows."""
    sample = X[:: -(-X.shape[0] // 1000)]
    return float(np.mean(model.predict(sample) == peer_model.predict(sample)))


def benchmark_estimator_pair(
    work: str,
    case: str,
    model: BaseEstimator,
    peer: str,
    peer_model: BaseEstimator,
    X: Matrix,
    y: Indices,
) -> Iterator[Row]:
    """Time two estimators as they fit, and as they predict up to 3,000 rows."""
    fits = time_interleaved(partial(model.fit, X, y), partial(peer_model.fit, X, y))
    predictions = time_interleaved(
        partial(model.predict, X[:3000]), partial(peer_model.predict, X[:3000])
    )
    agreement = compute_agreement(model, peer_model, X)
    for step, ((seconds, _), (peer_seconds, _)) in {"fit": fits, "predict": predictions}.items():
        yield Row(f"{work}, {step}", case, seconds, peer, peer_seconds, agreement)
