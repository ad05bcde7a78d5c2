"""Repeated, paired comparisons: every method on every run of every data set."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from cstext._numeric import isolate_worker
from cstext.experiments.draws import Draw, draw_from_problem
from cstext.experiments.fingerprints import compute_fingerprint, compute_method_fingerprint
from cstext.experiments.measurement import measure_method
from cstext.experiments.methods import MethodsLike, has_own_matrix, read_methods
from cstext.experiments.problems import MatrixSource, Problem, read_problems
from cstext.experiments.store import ResultStore, get_versions


@dataclass(frozen=True)
class _Task:
    label: dict[str, str | int]
    method: BaseEstimator
    run: Draw


def compare(
    methods: MethodsLike,
    datasets: Any,
    *,
    runs: int | Iterable[int] = 20,
    cost_matrix: MatrixSource | None = None,
    test_size: float = 0.25,
    stratify: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit and test every method on the same random splits of each data set.

    Parameters
    ----------
    methods : dict of estimators by name, or list of estimators
        Classifiers, Pipelines or searches; they see only the training part. The run's costs go
        to every estimator in them that has a `cost_matrix` or `costs` parameter (see Notes), and
        to every ``cost_scorer()`` that has none. Other estimators receive no costs. Each
        `random_state` that is None is seeded. The objects passed are left unchanged.
    datasets : data set, list of them, or dict of them by name
        Each is a bundled name, a loaded data set, a tuple ``(X, y)`` or a :class:`Problem`.
        If rows are related, give the Problem their `groups`.
    runs : int or iterable of int, default=20
        How many runs to make, or which: ``runs=[7]`` repeats the eighth alone.
    cost_matrix : DataFrame, nested dict, array-like or callable, optional
        Replaces the data sets' own costs, which are 0/1 where they have none. A function
        ``(y, rng)``, such as :func:`cstext.costs.randomized_proportional`, is given all of a
        data set's labels and draws a matrix for each run.
    test_size : float or int, default=0.25
        The fraction, or the number, of rows to test on; of groups, where a data set has them.
    stratify : bool, default=False
        Keep the class proportions the same in both parts. Not for a data set with groups.
    seed : int, default=0
        With the data set and the run's number, fixes everything random: see :func:`draw`.
    n_jobs : int, optional
        Fits to run at once, through joblib; only the times depend on it. For a Dask cluster,
        call this function inside ``joblib.parallel_config(backend="dask")``. In a Dask worker,
        None means one.
    store : path, optional
        A directory to which this process writes each result on completion. A later call reuses
        only those with the same data, costs, groups, split, seed, method and package versions.
        A method includes the code of yours that it calls or imports, also inside `fit`.
        :func:`read_store` opens them all, also after an upgrade.
    progress : bool, default=True
        Show a progress bar on standard error.

    Returns
    -------
    DataFrame
        A row for each `dataset`, `method` and `run`, with the `seed`, `n_classes`, `n_train` and
        `n_test`; the test part's `mean_cost`, `normalized_cost` and `error_rate`; `fit_time` and
        `predict_time` in wall-clock seconds and `fit_cpu` and `predict_cpu` in CPU seconds; and
        `chosen`, a dict of the fitted model's ``best_params_`` and ``C_``.

    Notes
    -----
    A constructor parameter `cost_matrix` or `costs` is replaced by the run's matrix: a DataFrame
    with true classes as rows and both axes sorted, or an array or nested dict if the parameter held
    one. A parameter `costs` of `fit` gets a DataFrame of cost vectors, one for each training row.
    An estimator with both gets the matrix if there is one. One with only the constructor parameter
    raises a ValueError on a data set with per-row costs.

    A data set's groups also reach the folds inside a method: those of cstext's estimators, and
    those of a search whose `cv` reads groups, such as ``GroupKFold()``. A scikit-learn search with
    a number for `cv` ignores them, so it may tune badly, though its test cost stays fair.

    BLAS and OpenMP get one thread for each fit. CPU seconds are those of the worker's process, so
    to compare them give Dask workers one thread each and leave the methods' own `n_jobs` unset.
    A worker's first fit also includes the time to load compiled code.

    Examples
    --------
    >>> from cstext import BestConstantClassifier, RegressionReduction
    >>> methods = {"Constant": BestConstantClassifier(), "Regression": RegressionReduction()}
    >>> results = compare(methods, "iris", runs=2, progress=False)
    >>> results[["dataset", "method", "run", "n_test"]]
      dataset      method  run  n_test
    0    iris    Constant    0      38
    1    iris    Constant    1      38
    2    iris  Regression    0      38
    3    iris  Regression    1      38
    """
    methods, problems = read_methods(methods), read_problems(datasets, cost_matrix)
    _check_matrices_are_shared(methods, problems)
    run_numbers = _read_run_numbers(runs)
    tasks = []
    for dataset, problem in problems.items():
        draws = {
            run: draw_from_problem(problem, run, test_size, stratify, seed) for run in run_numbers
        }
        n_classes = len(pd.unique(problem.y))
        for name, method in methods.items():
            for number, run in draws.items():
                label: dict[str, str | int] = {
                    "dataset": dataset,
                    "method": name,
                    "run": int(number),
                    "seed": int(seed),
                    "n_classes": n_classes,
                    "n_train": len(run.train),
                    "n_test": len(run.test),
                }
                tasks.append(_Task(label, method, run))

    result_store = None if store is None else ResultStore(store)
    settings = _compute_settings(tasks, methods, problems) if result_store else []
    results = (
        [result_store.read(each) for each in settings] if result_store else [None] * len(tasks)
    )
    pending = [index for index, result in enumerate(results) if result is None]
    progress_bar = tqdm(
        total=len(tasks), initial=len(tasks) - len(pending), unit="fit", disable=not progress
    )
    with progress_bar, isolate_worker():
        # Unordered and unbatched, so that each result is stored without waiting for a slower task.
        parallel = Parallel(n_jobs=n_jobs, return_as="generator_unordered", batch_size=1)
        for index, result in parallel(delayed(_run_task)(i, tasks[i]) for i in pending):
            if result_store:
                result_store.write(settings[index], tasks[index].label, result)
            results[index] = result
            progress_bar.update()
    return pd.DataFrame([task.label for task in tasks]).join(pd.DataFrame(results))


def _read_run_numbers(runs: int | Iterable[int]) -> list[int]:
    values = range(int(runs)) if isinstance(runs, Integral) else runs
    run_numbers = list(values) if isinstance(values, Iterable) else []
    if not run_numbers or len(set(run_numbers)) < len(run_numbers):
        raise ValueError(f"runs must be a positive integer or distinct run numbers, got {runs!r}.")
    return run_numbers


def _check_matrices_are_shared(
    methods: dict[str, BaseEstimator], problems: dict[str, Problem]
) -> None:
    without_costs = [
        key for key, p in problems.items() if p.cost_matrix is None and p.costs is None
    ]
    with_matrix = [name for name, method in methods.items() if has_own_matrix(method)]
    if without_costs and with_matrix:
        raise ValueError(
            f"Method {with_matrix[0]!r} has a cost_matrix, but {without_costs[0]!r} has no costs "
            "and would be scored with 0/1 costs. Pass cost_matrix to compare, for all methods."
        )


def _compute_settings(
    tasks: list[_Task], methods: dict[str, BaseEstimator], problems: dict[str, Problem]
) -> list[dict[str, Any]]:
    """Return the store's settings for each task: every input of its result, but no names."""
    versions = get_versions()
    data = {name: _compute_data_fingerprint(problem) for name, problem in problems.items()}
    models = {name: compute_method_fingerprint(method) for name, method in methods.items()}
    draws = {
        run: compute_fingerprint((run.train, run.test, run.cost_matrix, run.random_state))
        for run in {task.run for task in tasks}
    }
    return [
        {
            "data": data[str(task.label["dataset"])],
            "draw": draws[task.run],
            "method": models[str(task.label["method"])],
            "versions": versions,
        }
        for task in tasks
    ]


def _compute_data_fingerprint(problem: Problem) -> str:
    data = problem.X, pd.Series(problem.y), problem.costs
    return compute_fingerprint(data if problem.groups is None else (*data, problem.groups))


def _run_task(index: int, task: _Task) -> tuple[int, dict[str, Any]]:
    try:
        return index, measure_method(task.method, task.run)
    except Exception as error:
        error.add_note("In run {run} of {method!r} on {dataset!r}.".format(**task.label))
        raise
