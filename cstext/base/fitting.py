"""The steps that every `fit` shares: checking parameters, costs and size, and failing cleanly."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_scalar

from cstext._numeric import isolate_worker, unwrap_interrupts
from cstext.base.folds import GroupRoutingMixin
from cstext.base.schema import Features
from cstext.costs import Costs, CostTable, read_costs

MAX_SUBPROBLEMS = 20_000
MAX_CELLS = 500_000_000  # Rows times classes or subproblems: 4 GB of float64.


def read_training_costs(
    estimator: BaseEstimator,
    X: Features,
    y: ArrayLike | None,
    groups: ArrayLike | None = None,
    cost_matrix: CostTable | None = None,
    costs: CostTable | None = None,
    classes: ArrayLike | None = None,
) -> Costs:
    """Read the labels, costs and groups of a fit, set `classes_`, and check the size limits."""
    checked = read_costs(y, cost_matrix, costs, classes=classes, X=X)
    check_consistent_length(X, checked.rows)
    estimator.classes_ = checked.classes
    check_size(estimator, len(checked.rows))
    if isinstance(estimator, GroupRoutingMixin):
        return replace(checked, groups=estimator._read_groups(groups, checked, X, y))
    return checked


def check_size(estimator: Any, row_count: int) -> None:
    """Raise if a fit on `row_count` rows of `estimator.classes_` would exceed the limits.

    An estimator with more subproblems than classes defines `_count_subproblems`, and one with a
    lower limit sets `_max_cells`.
    """
    name, class_count = type(estimator).__name__, len(estimator.classes_)
    max_cells = getattr(estimator, "_max_cells", MAX_CELLS)
    subproblem_count = getattr(estimator, "_count_subproblems", lambda: class_count)()
    if subproblem_count > MAX_SUBPROBLEMS or subproblem_count > max(
        class_count, max_cells / row_count
    ):
        raise ValueError(
            f"{name} would need {subproblem_count:,} subproblems of {row_count:,} rows for "
            f"{class_count} classes. The limits are {MAX_SUBPROBLEMS:,} subproblems, and "
            f"{max_cells:,} for their product with the rows. If y is a continuous target, bin it; "
            "otherwise use a method with fewer subproblems."
        )
    if class_count * row_count > max_cells:
        raise ValueError(
            f"{row_count:,} rows times {class_count} classes is beyond the limit of {max_cells:,} "
            f"for {name}. Fit on a sample of the rows or, if y is a continuous target, bin it."
        )


@contextmanager
def clear_fitted_state_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """Delete the fitted attributes before a fit, and again if it raises."""
    _clear_fitted_state(estimator)
    try:
        with unwrap_interrupts(), isolate_worker():
            yield
    except BaseException:
        _clear_fitted_state(estimator)
        raise


def check_positive(name: str, value: Any, *, integer: bool = False) -> float:
    """Return the parameter `value` as a float, or raise unless it is finite and positive."""
    bounds = {"min_val": 0, "max_val": np.inf, "include_boundaries": "neither"}
    with suppress(TypeError, ValueError):
        if not math.isnan(check_scalar(value, name, Integral if integer else Real, **bounds)):
            return float(value)
    kind = "whole" if integer else "finite"
    raise ValueError(f"{name} must be a positive {kind} number, but is {value!r}.")


def _clear_fitted_state(estimator: BaseEstimator) -> None:
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
