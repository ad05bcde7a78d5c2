"""Conversion of the data sets of a comparison to `Problem`, and their validation."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from scipy import sparse

from cstext.base import Features
from cstext.costs import CostTable, read_costs
from cstext.costs.rows import read_groups
from cstext.datasets import load

type MatrixSource = CostTable | Callable[[Any, np.random.Generator], CostTable]
type DatasetLike = str | Problem | Mapping[str, Any] | tuple[Features, Any]


@dataclass(frozen=True, eq=False)
class Problem:
    """Your own data and their costs, for :func:`compare`.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of N rows
        Features.
    y : array-like of shape (N,), optional with `costs`
        True classes. Without them, each row's cheapest class is used.
    cost_matrix : DataFrame, nested dict, array-like or callable, optional
        Rows are the true class and columns the decision. A function ``(y, rng)``, such as
        :func:`cstext.costs.randomized_proportional`, draws a matrix for each run.
    costs : DataFrame or array-like of shape (N, K), optional
        One cost vector for each row. With neither, every mistake costs 1.
    groups : array-like of shape (N,), optional
        The customer, patient or batch of each row. Every split keeps each group on one side.
    name : str, default="data"
        The value of `dataset` in the results.

    Examples
    --------
    >>> Problem([[0], [1]], ["fraud", "ok"], cost_matrix=[[0, 10], [1, 0]], name="cards").name
    'cards'
    """

    X: Features
    y: Any = None
    _: KW_ONLY
    cost_matrix: MatrixSource | None = None
    costs: CostTable | None = None
    groups: Any = None
    name: str = "data"


def read_problem(dataset: DatasetLike, cost_matrix: MatrixSource | None = None) -> Problem:
    """Check one data set, and label its `costs` so that a split may lack a class.

    `cost_matrix`, if given, replaces the data set's own costs.
    """
    problem = _to_problem(dataset)
    matrix = None if callable(problem.cost_matrix) else problem.cost_matrix
    if problem.cost_matrix is not None and problem.costs is not None:
        raise ValueError(f"{problem.name!r} has both cost_matrix and costs. Pass one of them.")
    parsed = read_costs(problem.y, matrix, problem.costs, X=problem.X)
    X = problem.X.tocsr() if sparse.issparse(problem.X) else problem.X
    X = X if hasattr(X, "shape") else np.asarray(X)
    if X.shape[:1] != parsed.rows.shape:
        raise ValueError(
            f"{problem.name!r} has X of shape {X.shape}, but {len(parsed.rows)} labels or costs."
        )
    y = parsed.classes[parsed.truth]
    if y.dtype == object:  # A text decision such as "refer" must not turn numbers into objects.
        y = pd.Series(y, dtype=object).infer_objects().to_numpy()
    if isinstance(getattr(problem.y, "dtype", None), pd.CategoricalDtype):
        y = pd.Categorical(y, dtype=problem.y.dtype)  # A drawn matrix may need the order.
    if problem.groups is not None:
        groups = read_groups(problem.groups, len(y), X=problem.X, y=problem.y, costs=problem.costs)
        problem = replace(problem, groups=groups)
    if cost_matrix is not None:
        return replace(problem, X=X, y=y, cost_matrix=cost_matrix, costs=None)
    if problem.costs is None:
        return replace(problem, X=X, y=y)
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    return replace(problem, X=X, y=y, costs=pd.DataFrame(parsed.vectors, index, parsed.classes))


def read_problems(datasets: Any, cost_matrix: MatrixSource | None) -> dict[str, Problem]:
    """Check one data set, a list of them or a dict of them by name."""
    if isinstance(datasets, str | Problem) or _is_bunch(datasets) or _is_X_y_pair(datasets):
        datasets = [datasets]
    if isinstance(datasets, Mapping):
        problems = [replace(_to_problem(each), name=name) for name, each in datasets.items()]
    else:
        problems = [_to_problem(each) for each in datasets]
    return index_by_name(
        ((each.name, read_problem(each, cost_matrix)) for each in problems), "data set"
    )


def index_by_name[Value](pairs: Iterable[tuple[object, Value]], kind: str) -> dict[str, Value]:
    """Return a dict keyed by ``str(name)``. Raise if `pairs` is empty or repeats a name."""
    named: dict[str, Value] = {}
    for name, obj in pairs:
        if str(name) in named:
            raise ValueError(
                f"Two {kind}s are named {str(name)!r}. Pass a dict with distinct keys."
            )
        named[str(name)] = obj
    if not named:
        raise ValueError(f"At least one {kind} is required.")
    return named


def _to_problem(dataset: DatasetLike) -> Problem:
    if isinstance(dataset, str):
        return _to_problem(load(dataset))
    if isinstance(dataset, Problem):
        return dataset
    if _is_bunch(dataset):
        keys = ("cost_matrix", "costs", "groups", "name")
        options = {key: dataset[key] for key in keys if key in dataset}
        return Problem(dataset["data"], dataset["target"], **options)
    if _is_X_y_pair(dataset):
        return Problem(*dataset)
    raise ValueError(
        "A data set must be a bundled name, a loaded data set, a tuple (X, y) or a Problem, "
        f"got {type(dataset).__name__}."
    )


def _is_bunch(obj: object) -> TypeGuard[Mapping[str, Any]]:
    return isinstance(obj, Mapping) and "data" in obj and "target" in obj


def _is_X_y_pair(obj: object) -> TypeGuard[tuple[Features, Any]]:
    return (
        isinstance(obj, tuple)
        and len(obj) == 2
        and not isinstance(obj[0], str | Problem | Mapping | tuple)
    )
