"""Scaling of the kernel solver with the row count, and its speed-up on two threads."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import (
    Row,
    describe_data,
    load_data,
    measure_time_and_memory,
    time_interleaved,
)
from cstext import OSRSVM
from cstext.costs import randomized_proportional


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    X, y = load_data("100000 x 10 x 4")
    OSRSVM().fit(X[:3000], y[:3000]).predict(X[:9])  # Compile first.
    for N in (10_000, 100_000):
        model, case = OSRSVM(cache_size=200), f"synthetic {N}×10, K=4, cache 200 MB"
        for step, function in {
            "fit": partial(model.fit, y=y[:N]),
            "predict": model.predict,
        }.items():
            seconds, megabytes, _ = measure_time_and_memory(partial(function, X[:N]))
            yield Row(f"kernel {step}, growth", case, seconds)
            yield Row(f"kernel {step}, memory", case, megabytes, unit="MB")
    for name in ["letter", "30000 x 20 x 6"]:
        X, y = load_data(name)
        M = randomized_proportional(y, 0)
        (serial_seconds, serial_model), (parallel_seconds, parallel_model) = time_interleaved(
            *(partial(OSRSVM(cost_matrix=M, n_jobs=n_jobs).fit, X, y) for n_jobs in (1, 2))
        )
        agreement = float(np.array_equal(serial_model.dual_coef_, parallel_model.dual_coef_))
        yield Row(
            "two threads",
            describe_data(name),
            parallel_seconds,
            "one thread",
            serial_seconds,
            agreement,
        )
