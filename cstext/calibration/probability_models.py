"""Fitting and checking a classifier whose probabilities feed the Bayes decision."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline

from cstext._numeric import Indices
from cstext.base import Features, fit_with_groups
from cstext.costs.labels import sort_labels

_SUM_TOLERANCE = 1e-3  # Far above the rounding of float32, even over 1,000 classes.

# The parameters by which the common libraries reweight classes, with their neutral values.
_WEIGHTING_PARAMETERS: dict[str, tuple[Any, ...]] = {
    "class_weight": (),
    "class_weights": (),
    "auto_class_weights": ("None",),
    "scale_pos_weight": (1,),
    "is_unbalance": (False, "false"),
    "unbalance": (False, "false"),
    "unbalanced_sets": (False, "false"),
    "pos_bagging_fraction": (1,),
    "neg_bagging_fraction": (1,),
    "sampling_strategy": (),
}


def fit_classifier(
    estimator: Any, X: Features, labels: NDArray[Any], codes: Indices, groups: Indices | None
) -> tuple[Any, NDArray[Any]]:
    """Fit a clone on ``labels[codes]``, and return it with the label of each of its `classes_`.

    It gets the labels themselves, to which its parameters may refer. If it refuses them, as
    XGBoost refuses all but 0 to K − 1, it gets those numbers.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> labels, codes = np.array([0.5, 1.5]), np.array([0, 1])
    >>> fit_classifier(GaussianNB(), [[0], [1]], labels, codes, None)[1].tolist()
    [0.5, 1.5]
    """
    present, codes = np.unique(codes, return_inverse=True)
    labels = sort_labels(labels[present].tolist())
    # A cost table can name fractions or mixed types, which scikit-learn takes only as text.
    as_text = labels.dtype.kind == "O" or (labels.dtype.kind == "f" and (labels % 1).any())
    errors = []
    for names in labels.astype(str) if as_text else labels, np.arange(len(labels)):
        model = clone(estimator)
        try:
            fit_with_groups(model, X, names[codes], groups)
        except ValueError as error:
            errors.append(error)
            if np.array_equal(names, np.arange(len(labels))):
                break
        else:
            label_of = dict(zip(names.tolist(), labels.tolist(), strict=True))
            classes = [label_of.get(name, name) for name in _get_classes(model)]
            return model, np.array(classes, dtype=object)
    raise errors[0]


def check_unweighted(model: Any) -> None:
    """Raise if a fitted classifier reweights or resamples the classes and is not recalibrated."""
    if cause := next(_find_weighting(model), None):
        raise ValueError(
            f"{cause}, which can shift its probabilities and count the costs twice. Remove it, "
            "or recalibrate the model with cstext.calibration.CalibratedScores(model) or "
            "sklearn.calibration.CalibratedClassifierCV(model)."
        )


def check_probabilities(p: NDArray[np.float64], model: Any) -> None:
    """Raise unless each row of `p` is a distribution over the `classes_` of `model`."""
    class_count = len(model.classes_)
    if p.ndim != 2 or p.shape[1] != class_count:
        fault = f"its output has shape {p.shape} for {class_count} classes"
    else:
        if (valid := is_distribution(p)).all():
            return
        row = valid.argmin()
        if not np.isfinite(p[row]).all():
            raise ValueError(f"The estimator's probabilities for row {row} are not finite.")
        fault = f"row {row} is {np.array2string(p[row], precision=3, threshold=8)}"
    raise ValueError(
        f"{type(model).__name__}.predict_proba returned no probabilities: {fault}. With a custom "
        "objective it returns raw scores; calibrate those with "
        "cstext.calibration.CalibratedScores(model)."
    )


def is_distribution(p: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the rows that are non-negative and sum to 1. Scores in one column are not."""
    rows = p.reshape(len(p), -1)
    valid = np.abs(rows @ np.ones(rows.shape[1]) - 1) <= _SUM_TOLERANCE
    # The minimum of each short row takes far longer than that of the whole array.
    return valid if rows.min() >= -_SUM_TOLERANCE else valid & (rows.min(axis=1) >= -_SUM_TOLERANCE)


def _get_classes(model: Any) -> list[Any]:
    if not hasattr(model, "classes_"):
        raise ValueError(f"estimator must be a classifier, got {type(model).__name__}.")
    return list(np.asarray(model.classes_).tolist())


def _find_weighting(model: Any) -> Iterator[str]:
    """Describe each weighting in `model` and in the parts from which its probabilities come."""
    if isinstance(model, CalibratedClassifierCV) or hasattr(model, "calibrator_"):
        return
    if getattr(model, "probability", None) is True:  # An SVC applies Platt scaling.
        return
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            if hasattr(step, "fit_resample"):
                yield f"The pipeline resamples the rows with {type(step).__name__}"
        parts = [model.steps[-1][1]]
    elif hasattr(model, "best_estimator_"):
        parts = [model.best_estimator_]
    elif hasattr(model, "final_estimator_"):  # A stack learns from held-out outputs.
        parts = [model.final_estimator_]
    else:
        parameters = model.get_params(deep=False) if hasattr(model, "get_params") else {}
        for name, neutral_values in _WEIGHTING_PARAMETERS.items():
            if not _is_neutral(value := parameters.get(name), neutral_values):
                yield f"{type(model).__name__} has {name}={value!r}"
        parts = [value for value in parameters.values() if hasattr(value, "fit")]
        parts += [member for _, member in parameters.get("estimators") or ()]
    for part in parts:
        yield from _find_weighting(part)


def _is_neutral(value: Any, neutral_values: tuple[Any, ...]) -> bool:
    if isinstance(value, dict):  # The classes that it omits have the weight 1.
        return set(value.values()) <= {1}
    return value is None or (np.isscalar(value) and value in neutral_values)
