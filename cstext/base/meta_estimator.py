"""Fitting clones of a user's estimator."""

from collections.abc import Iterable
from copy import deepcopy
from inspect import getfullargspec, unwrap
from typing import Any

import narwhals as nw
import numpy as np
from joblib import effective_n_jobs
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from cstext._numeric import isolate_worker
from cstext.base.schema import Features, validate_passthrough_features


class InnerEstimatorMixin:
    """Mixin for a classifier that passes the features unchanged to clones of `estimator`."""

    estimator: Any

    def _make_default_estimator(self) -> Any:
        raise NotImplementedError

    def _get_estimator(self) -> Any:
        return self._make_default_estimator() if self.estimator is None else self.estimator

    def _validate_features(self, X: Features, *, reset: bool) -> Any:
        return validate_passthrough_features(self, X, reset=reset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags = get_tags(self._get_estimator()).input_tags
        return tags


#: The features, the targets and the other keyword arguments of one call to `fit`.
type FitTask = tuple[Features, NDArray[Any], dict[str, Any]]


def fit_clones(
    estimator: Any, tasks: Iterable[FitTask], n_jobs: int | None, verbose: bool = False
) -> list[Any]:
    """Fit a copy of `estimator` for each task, whose keywords come from `get_fit_keyword`."""
    template = clone(estimator)
    # The copies have the same parameters, so checking the first is enough.
    calls = ((template, index > 0, task) for index, task in enumerate(tasks))
    with isolate_worker():
        # joblib's dispatch takes as long as a small fit.
        if effective_n_jobs(n_jobs) == 1 and not verbose:
            return [_fit_clone(*call) for call in calls]
        parallel = Parallel(n_jobs=n_jobs, verbose=10 * verbose)
        return list(parallel(delayed(_fit_clone)(*call) for call in calls))


def _fit_clone(template: Any, skip_validation: bool, task: FitTask) -> Any:
    X, y, extras = task
    # The extras are ours and are addressed directly, so the user need not request them.
    routing = False if extras else None
    with (
        config_context(
            enable_metadata_routing=routing, skip_parameter_validation=skip_validation or None
        ),
        isolate_worker(),
    ):
        return deepcopy(template).fit(X, y, **extras)


def get_fit_keyword(estimator: Any, name: str) -> str:
    """Return the keyword by which `name` reaches an estimator's `fit`, or a Pipeline's last."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{get_fit_keyword(last, name)}"
    if not (has_fit_parameter(estimator, name) or getfullargspec(unwrap(estimator.fit)).varkw):
        raise ValueError(
            f"This reduction needs an estimator whose fit takes {name}, "
            f"and {type(estimator).__name__} does not."
        )
    return name


def take_rows(X: Features, rows: NDArray[np.intp]) -> Any:
    """Return some rows of an array, a frame or a sparse matrix, by position."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if is_into_dataframe(X):
        return nw.from_native(X)[rows].to_native()
    return (X.tocsr() if sparse.issparse(X) else X)[rows]
