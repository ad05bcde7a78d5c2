"""One task of a comparison: fit a method on a run's training part and score its decisions."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from threadpoolctl import ThreadpoolController

from cstext._numeric import isolate_worker, limit_blas_threads
from cstext.experiments.draws import Draw
from cstext.experiments.methods import get_chosen_parameters, needs_routing, prepare_method
from cstext.metrics import mean_cost, normalized_cost

MEASURES = (
    "mean_cost",
    "normalized_cost",
    "error_rate",
    "fit_time",
    "fit_cpu",
    "predict_time",
    "predict_cpu",
)


def measure_method(method: BaseEstimator, run: Draw) -> dict[str, Any]:
    """Return the `MEASURES` of a method in a run, and the parameters that it has `chosen`."""
    model, fit_params = prepare_method(method, run)
    X_train, y_train, X_test, y_test = run.X_train, run.y_train, run.X_test, run.y_test
    if get_tags(model).input_tags.pairwise:
        X_train, X_test = np.asarray(X_train)[:, run.train], np.asarray(X_test)[:, run.train]
    # The thread count changes both the times and the rounding of sums.
    with (
        config_context(enable_metadata_routing=needs_routing(model, fit_params)),
        isolate_worker(),
        limit_blas_threads(),
        # Unlike threadpool_limits, this does not save and restore the BLAS thread count too.
        ThreadpoolController().select(user_api="openmp").limit(limits=1),
    ):
        _, fit_time, fit_cpu = _time_call(model.fit, X_train, y_train, **fit_params)
        decisions, predict_time, predict_cpu = _time_call(model.predict, X_test)
    test_costs = {"cost_matrix": run.cost_matrix, "costs": run.costs_test}
    return {
        "mean_cost": mean_cost(y_test, decisions, **test_costs),
        "normalized_cost": normalized_cost(y_test, decisions, **test_costs),
        "error_rate": float(np.mean(np.ravel(decisions).astype(object) != y_test)),
        "fit_time": fit_time,
        "fit_cpu": fit_cpu,
        "predict_time": predict_time,
        "predict_cpu": predict_cpu,
        "chosen": get_chosen_parameters(model),
    }


def _time_call[Result](
    function: Callable[..., Result], *args: object, **kwargs: object
) -> tuple[Result, float, float]:
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - wall_start, time.process_time() - cpu_start
