"""Assignment of a run's costs, groups and seed to the nested estimators of a method."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from cstext.base import CostSensitiveClassifier, GroupRoutingMixin, requests_groups
from cstext.costs import cost_vectors
from cstext.experiments.draws import Draw
from cstext.experiments.problems import index_by_name
from cstext.metrics.scorer import CostScorer

type MethodsLike = BaseEstimator | Sequence[BaseEstimator] | Mapping[str, BaseEstimator]
#: The estimators that contain a component, outermost first.
type _Parents = tuple[BaseEstimator, ...]

# These fit their members on class indices instead of labels.
_LABEL_ENCODING_ENSEMBLES = (BaggingClassifier, StackingClassifier, VotingClassifier)


def read_methods(methods: MethodsLike) -> dict[str, BaseEstimator]:
    """Return unfitted copies, by name, of one estimator, a list of them or a dict of them."""
    if not isinstance(methods, Mapping | list | tuple):
        methods = [methods]
    named = index_by_name(
        methods.items()
        if isinstance(methods, Mapping)
        else ((type(method).__name__, method) for method in methods),
        "method",
    )
    for name, method in named.items():
        # A StackingClassifier has no `predict` until it is fitted.
        has_methods = all(hasattr(method, each) for each in ("get_params", "fit", "predict"))
        if isinstance(method, type) or not (has_methods or isinstance(method, StackingClassifier)):
            raise ValueError(
                f"Method {name!r} must be an estimator instance with predict, got {method!r}."
            )
    return {name: clone(method) for name, method in named.items()}


def prepare_method(method: BaseEstimator, run: Draw) -> tuple[BaseEstimator, dict[str, object]]:
    """Return a seeded copy of `method` with the run's costs set, and the keywords for its `fit`."""
    model = deepcopy(method)
    rng = np.random.RandomState(run.random_state)
    components = list(_iterate_components(model))
    for component, _ in components:
        if getattr(component, "random_state", 0) is None:
            component.random_state = int(rng.randint(2**31 - 1))
    return model, _assign_costs(components, run) | _assign_groups(components, run)


def needs_routing(model: BaseEstimator, fit_params: dict[str, object]) -> bool:
    """Return whether `fit_params` must be routed. A model that takes costs gets them directly."""
    return "groups" in fit_params or ("costs" in fit_params and not _accepts_vectors(model))


def has_own_matrix(method: BaseEstimator) -> bool:
    """Return whether the run's costs would replace a matrix that `method` was built with."""
    return any(
        value is not None
        for component, parents in _iterate_components(method)
        if _takes_costs(component, parents)
        for value in _get_matrix_parameters(component).values()
    )


def get_chosen_parameters(model: BaseEstimator) -> dict[str, object]:
    """Return the hyperparameters that a fitted model selected, as JSON values."""
    if isinstance(model, Pipeline):
        return {
            name: value
            for _, step in model.steps
            for name, value in get_chosen_parameters(step).items()
        }
    chosen = dict(getattr(model, "best_params_", {}))
    if hasattr(model, "C_"):
        chosen["C"] = model.C_
    inner = (
        get_chosen_parameters(model.best_estimator_) if hasattr(model, "best_estimator_") else {}
    )
    return inner | {name: _to_json_value(value) for name, value in chosen.items()}


def _iterate_components(obj: object, parents: _Parents = ()) -> Iterator[tuple[Any, _Parents]]:
    """Yield each estimator, splitter, scorer and candidate of a grid, with its parents."""
    if isinstance(obj, type | FrozenEstimator):
        return
    if isinstance(obj, Mapping):
        obj = [obj[key] for key in sorted(obj, key=str)]
    if isinstance(obj, list | tuple):
        for item in obj:
            yield from _iterate_components(item, parents)
        return
    yield obj, parents
    if hasattr(obj, "get_params"):
        yield from _iterate_components(obj.get_params(deep=False), (*parents, obj))


def _assign_costs(components: list[tuple[Any, _Parents]], run: Draw) -> dict[str, object]:
    """Set the run's matrix on the components that take it; return cost vectors for the rest."""
    recipients = [
        (component, parents)
        for component, parents in components
        if _takes_costs(component, parents)
    ]
    # Routing sends the vectors to all that accept them, so one component sets the form for all.
    uses_vectors = run.cost_matrix is None or not all(
        _get_matrix_parameters(component) for component, _ in recipients
    )
    routed = []
    for component, parents in recipients:
        if uses_vectors and _accepts_vectors(component):
            _request_vectors(component)
            routed.append((component, parents))
        else:
            _set_matrix(component, parents, run)
    for component, parents in routed:
        _check_routing(component, parents, "costs")
    return {"costs": _get_training_vectors(run)} if routed else {}


def _assign_groups(components: list[tuple[Any, _Parents]], run: Draw) -> dict[str, object]:
    """Return the training groups if a component makes folds that can use them."""
    if run.problem.groups is None:
        return {}
    routed = [(component, parents) for component, parents in components if _uses_groups(component)]
    for component, parents in routed:
        _check_routing(component, parents, "groups")
    if not any(
        isinstance(each, GroupRoutingMixin)
        for component, ancestors in routed
        for each in (component, *ancestors)
    ):
        # Only outer splitters use them. A request by the initial estimator of a search would also
        # send them to other libraries' candidates, whose fits would fail.
        with config_context(enable_metadata_routing=True):
            for component, _ in components:
                if isinstance(component, GroupRoutingMixin) and _has_parameter(
                    component, "fit", "groups"
                ):
                    component.set_fit_request(groups=False)
    return {"groups": run.groups_train} if routed else {}


def _takes_costs(component: object, parents: _Parents) -> bool:
    # An estimator that takes costs builds the subproblems of its inner estimators itself.
    if any(_get_matrix_parameters(parent) or _accepts_vectors(parent) for parent in parents):
        return False
    if isinstance(component, CostScorer):
        return component.cost_matrix is None
    return bool(_get_matrix_parameters(component)) or _accepts_vectors(component)


def _get_matrix_parameters(component: object) -> dict[str, object]:
    """Return the constructor parameters for costs. They cannot depend on the rows of a fold."""
    if isinstance(component, CostScorer):
        return {"cost_matrix": component.cost_matrix}
    parameters = component.get_params(deep=False) if hasattr(component, "get_params") else {}
    if isinstance(component, CostSensitiveClassifier):  # A subclass may fix its matrix in __init__.
        parameters["cost_matrix"] = component.cost_matrix
    name = "cost_matrix" if "cost_matrix" in parameters else "costs"
    return {name: parameters[name]} if name in parameters else {}


def _accepts_vectors(component: object) -> bool:
    return isinstance(component, CostScorer | CostSensitiveClassifier) or _has_parameter(
        component, "fit", "costs"
    )


def _has_parameter(component: object, method: str, name: str) -> bool:
    # has_fit_parameter would raise on a cost matrix with a class "fit", whose `.fit` is a column.
    function = getattr(component, method, None)
    return callable(function) and name in signature(function).parameters


def _set_matrix(component: object, parents: _Parents, run: Draw) -> None:
    [(name, previous)] = _get_matrix_parameters(component).items()
    matrix = run.cost_matrix
    if matrix is None:
        raise ValueError(
            f"{run.problem.name!r} has per-row costs, but {type(component).__name__} takes only a "
            f"matrix, as its constructor parameter {name}. Add a costs parameter to its fit, or "
            "pass cost_matrix to compare."
        )
    if any(isinstance(parent, _LABEL_ENCODING_ENSEMBLES) for parent in parents):
        training_classes = np.unique(run.y_train).tolist()
        matrix = pd.DataFrame(matrix.loc[training_classes, training_classes].to_numpy(copy=True))
    if not isinstance(component, CostScorer | CostSensitiveClassifier):
        # The user's code may index it as matrix[truth][decision], which transposes a DataFrame.
        if isinstance(previous, Mapping):
            matrix = matrix.to_dict("index")
        elif isinstance(previous, np.ndarray | list | tuple):
            matrix = matrix.to_numpy(copy=True)
        else:
            matrix = matrix.copy()
    setattr(component, name, matrix)


def _request_vectors(component: object) -> None:
    for name in _get_matrix_parameters(component):
        setattr(component, name, None)
    with config_context(enable_metadata_routing=True):
        for method in ("fit", "score"):
            set_request = getattr(component, f"set_{method}_request", None)
            if set_request and _has_parameter(component, method, "costs"):
                set_request(costs=True)


def _get_training_vectors(run: Draw) -> pd.DataFrame:
    if run.cost_matrix is None:
        return run.costs_train
    X = run.problem.X
    index = X.index[run.train] if isinstance(X, pd.DataFrame | pd.Series) else None
    return cost_vectors(pd.Series(run.y_train, index=index), run.cost_matrix)


def _uses_groups(component: object) -> bool:
    if isinstance(component, GroupRoutingMixin):
        return component._has_folds() and requests_groups(component)
    return hasattr(component, "get_n_splits") and requests_groups(component, "split")


def _check_routing(component: object, parents: _Parents, name: str) -> None:
    """Raise if the metadata `name` would not reach `component` through `parents`."""
    # A search routes by its initial estimator, whatever the candidates in its grid request.
    initial_estimators = [
        parent.estimator
        for parent in parents
        if hasattr(component, "fit") and hasattr(parent, "refit") and hasattr(parent, "estimator")
    ]
    for router in [*parents[:1], *initial_estimators]:
        if not get_routing_for_object(router).consumes("fit", [name]):
            raise ValueError(
                f"{type(parents[0]).__name__} does not pass {name}= on to the "
                f"{type(component).__name__} inside it. If that is only a candidate in a grid, "
                "make it the initial step too. Metadata routing requires it to inherit from "
                "BaseEstimator."
            )


def _to_json_value(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__qualname__", None) or repr(value)
