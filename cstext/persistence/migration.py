"""The changes between successive formats of saved models, and the functions that apply them."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier

from cstext._numeric import Array
from cstext.auto.base_learners import (
    BoostingLearner,
    DiscriminantLearner,
    ExtraTreesLearner,
    LogisticLearner,
    NeighborsLearner,
    WhitenedLearner,
)
from cstext.auto.candidates import BaseLearnerSpec
from cstext.auto.class_costs import ClassCosts
from cstext.auto.classifier import AutoCostClassifier
from cstext.auto.encoding.columns import (
    BaseCategoryEncoder,
    DateEncoder,
    NumericColumnEncoder,
    RobustStandardizer,
    TextEncoder,
)
from cstext.auto.encoding.table import TableEncoder
from cstext.auto.ensemble import Ensemble, FittedBaseLearner, TunedBaseLearner
from cstext.auto.trees import TreeEnsemble
from cstext.base import CostSensitiveClassifier
from cstext.decision.minimum_risk import MinimumRiskClassifier, SingleClassClassifier
from cstext.persistence.encoders import migrate_features
from cstext.reductions.binary import BinaryReduction
from cstext.reductions.filter_tree import FilterTree, decode_tournament
from cstext.reductions.one_versus_all import OneVersusAll, decode_one_versus_all
from cstext.reductions.pairwise import decode_votes
from cstext.reductions.secoc import SECOC, decode_shares
from cstext.svm.calibrated import CalibratedSVC
from cstext.svm.expansion import Decoder


@dataclass(frozen=True)
class FormatChange:
    """The differences between one format and the next, applied in the order of the fields.

    Keys are the current classes, and cover their subclasses. Attribute names are those of the two
    formats. An attribute that ends in an underscore is added to fitted estimators only. A new
    constructor parameter needs an entry only if its default differs from the earlier behaviour.
    """

    #: From ``"module"`` or ``"module:name"`` to the same in the next format.
    moved_names: Mapping[str, str] = field(default_factory=dict)
    renamed_attributes: Mapping[type, Mapping[str, str]] = field(default_factory=dict)
    #: Functions that change an object in place.
    converters: Mapping[type, Callable[[Any], object]] = field(default_factory=dict)
    #: Functions that compute a missing attribute from the object.
    added_attributes: Mapping[type, Mapping[str, Callable[[Any], Any]]] = field(
        default_factory=dict
    )
    #: Classes with changed parts that ``pickle.load`` cannot read, or does not migrate.
    requires_load_model: tuple[type, ...] = ()


def _export_models(learner: Any, export: Callable[[BaseEstimator], object]) -> None:
    learner.models = [export(model) for model in learner.models]


def _stack_coefficients(model: BaseEstimator) -> Array:
    return np.vstack([model.coef_.T, model.intercept_])


def _export_cost_forests(costs: Any) -> None:
    costs.forests = [(y, TreeEnsemble.from_forest(forest)) for y, forest in costs.forests.items()]


def _merge_calibration(model: Any) -> None:
    """Multiply the calibration into the kernel expansions, whose values then are the logits."""
    state = vars(model)
    if "slopes_" in state:
        slopes, offsets = state.pop("slopes_"), state.pop("offsets_")
        model.intercept_ = slopes * model.intercept_ + offsets
        for name in {"dual_coef_", "coef_"} & state.keys():
            state[name] = slopes[:, None] * state[name]


def _replace_dummy_classifier(model: Any) -> None:
    fitted = getattr(model, "estimator_", None)
    if isinstance(fitted, DummyClassifier) and len(fitted.classes_) == 1:
        model.estimator_ = SingleClassClassifier().fit(None, fitted.classes_)


def _rebuild_decoder(model: BinaryReduction) -> Decoder:
    """Return the decoder of a fitted `model`, and remove the attributes that it replaces."""
    state: Any = vars(model)
    class_count = len(model.classes_)
    if isinstance(model, OneVersusAll):
        return partial(decode_one_versus_all, seen=state.pop("seen_"))
    if isinstance(model, SECOC):
        return partial(
            decode_shares, class_count=class_count, share_range=state.pop("share_range_")
        )
    decode = decode_tournament if isinstance(model, FilterTree) else decode_votes
    return partial(decode, class_count=class_count)


#: Item ``n`` leads from format ``n`` to format ``n + 1``.
FORMAT_CHANGES = [
    FormatChange(
        moved_names={
            "cstext.auto.columns:Category": "cstext.auto.encoding.columns:CategoryEncoder",
            "cstext.auto.columns:Date": "cstext.auto.encoding.columns:DateEncoder",
            "cstext.auto.columns:Measurement": "cstext.auto.encoding.columns:NumericColumnEncoder",
            "cstext.auto.columns:Numbers": "cstext.auto.encoding.columns:RobustStandardizer",
            "cstext.auto.columns:Text": "cstext.auto.encoding.columns:TextEncoder",
            "cstext.auto.ensemble:Trained": "cstext.auto.ensemble:FittedBaseLearner",
            "cstext.auto.ensemble:Tuned": "cstext.auto.ensemble:TunedBaseLearner",
            "cstext.auto.features:Features": "cstext.auto.encoding.table:TableEncoder",
            "cstext.auto.members:Boosting": "cstext.auto.base_learners:BoostingLearner",
            "cstext.auto.members:Discriminant": "cstext.auto.base_learners:DiscriminantLearner",
            "cstext.auto.members:Logistic": "cstext.auto.base_learners:LogisticLearner",
            "cstext.auto.members:Neighbours": "cstext.auto.base_learners:NeighborsLearner",
            "cstext.auto.members:SupportVectors": "cstext.auto.base_learners:SVMLearner",
            "cstext.auto.members:Trees": "cstext.auto.base_learners:ExtraTreesLearner",
            "cstext.auto.members:Whitened": "cstext.auto.base_learners:WhitenedLearner",
            "cstext.auto.pooling:Pool": "cstext.calibration.pooling:LogLinearPool",
            "cstext.auto.roster:Entry": "cstext.auto.candidates:BaseLearnerSpec",
            "cstext.constant": "cstext.decision.constant",
            "cstext.decision.single_class": "cstext.decision.minimum_risk",
            "cstext.reductions.one_sided:OSRSVM": "cstext.svm.osr:OSRSVM",
            "cstext.reductions.one_sided:OSRSVMCV": "cstext.svm.osr:OSRSVMCV",
            "cstext.reductions.smooth": "cstext.reductions.smooth_regressor",
            "cstext.surrogates.logistic": "cstext.calibration.logistic",
            "cstext.surrogates.minimum_risk": "cstext.decision.minimum_risk",
        },
        renamed_attributes={
            AutoCostClassifier: {
                "seen_": "class_indices_",
                "features_": "encoder_",
                "regrets_": "excess_cost_model_",
                "least_costs_": "offset_model_",
                "mean_regrets_": "mean_excess_costs_",
            },
            BaseCategoryEncoder: {"from_text": "has_string_levels"},
            BaseLearnerSpec: {"member": "factory", "quadratic": "is_quadratic"},
            DateEncoder: {"parts": "standardizers"},
            DiscriminantLearner: {"factors": "cholesky_factors"},
            Ensemble: {
                "base_rates": "class_priors",
                "emphasis": "class_weights",
                "losses": "log_losses",
                "trained": "fitted_learners",
                "tuned": "tuned_learners",
            },
            FittedBaseLearner: {"present": "classes"},
            NeighborsLearner: {
                "counts": "neighbor_counts",
                "ends": "class_ends",
                "floor": "distance_floor",
            },
            NumericColumnEncoder: {"numbers": "standardizer"},
            RobustStandardizer: {
                "flags_missing": "has_missing_indicator",
                "varies": "is_nonconstant",
            },
            TunedBaseLearner: {"entry": "spec"},
            WhitenedLearner: {"map": "whitening_matrix", "member": "learner"},
        },
        converters={
            LogisticLearner: partial(_export_models, export=_stack_coefficients),
            ExtraTreesLearner: partial(_export_models, export=TreeEnsemble.from_forest),
            BoostingLearner: partial(_export_models, export=TreeEnsemble.from_boosting),
            ClassCosts: _export_cost_forests,
            TableEncoder: migrate_features,
            AutoCostClassifier: lambda model: vars(model).pop("members_", None),
            CalibratedSVC: _merge_calibration,
            MinimumRiskClassifier: _replace_dummy_classifier,
        },
        added_attributes={
            # None disables a check whose statistic was not recorded. Text stays unnormalized, since
            # normalization could merge two fitted levels or words.
            BaseCategoryEncoder: {
                "has_string_levels": lambda _: True,  # 0.1.0 did not record it.
                "normalizes_text": lambda _: False,
                "unseen_rate": lambda _: None,
            },
            DateEncoder: {"has_time_zone": lambda _: None},
            NumericColumnEncoder: {"value_type": lambda _: None},
            TextEncoder: {"normalizes_text": lambda _: False},
            ClassCosts: {
                "linear_models": lambda _: [],
                "prohibitions": lambda _: [],
                "substitutes": lambda costs: np.arange(costs.means.shape[1]),
            },
            CalibratedSVC: {
                "standardize": lambda _: False,
                "center_": lambda _: None,
                "scale_": lambda _: None,
                "logistic_weight_": lambda _: 0.0,
            },
            BinaryReduction: {"decoder_": _rebuild_decoder},
            BaseEstimator: {"schema_": lambda _: None},
            CostSensitiveClassifier: {"substitutions_": lambda _: None},
            MinimumRiskClassifier: {"estimator_labels_": lambda model: model.estimator_.classes_},
        },
        # In a file, a TunedBaseLearner precedes the base learners' scikit-learn objects.
        requires_load_model=(TunedBaseLearner, Ensemble),
    ),
]


def is_inside_default_model(owners: Sequence[object]) -> bool:
    """Return whether the defaults of format 0 fitted a scikit-learn object inside `owners`."""
    return any(isinstance(owner, TableEncoder | Ensemble | ClassCosts) for owner in owners)


def is_single_class_dummy(owners: Sequence[object], instance: object, state: Any) -> bool:
    """Return whether `instance`, once it has `state`, is one that the migration replaces."""
    in_minimum_risk = bool(owners) and isinstance(owners[-1], MinimumRiskClassifier)
    is_dummy = in_minimum_risk and type(instance) is DummyClassifier
    return is_dummy and len(state.get("classes_", ())) == 1


def resolve_name(module: str, name: str) -> tuple[str, str]:
    """Return the current module and name of a class or function of any format.

    A file names a class before it gives its version, so a name that was moved must not be reused.
    """
    for change in FORMAT_CHANGES:
        if moved := change.moved_names.get(f"{module}:{name}"):
            module, name = moved.split(":")
        else:
            module = change.moved_names.get(module, module)
    return module, name


def migrate(instances: Sequence[object], version: int) -> None:
    """Migrate `instances`, inner ones first, from format `version` to the current one, in place."""
    for change in FORMAT_CHANGES[version:]:
        for instance in instances:
            _apply_change(change, instance)
    for instance in instances:
        if isinstance(instance, BaseEstimator):
            _add_default_parameters(instance)


def migrate_unpickled(instance: object, version: int) -> None:
    """Migrate one object that a plain unpickler has read, or raise if that would not suffice."""
    if any(isinstance(instance, change.requires_load_model) for change in FORMAT_CHANGES[version:]):
        raise ValueError(
            f"The model was saved in format {version} by an earlier release of cstext. Open the "
            "file with cstext.load_model(path) instead of pickle.load or joblib.load."
        )
    migrate([instance], version)


def _apply_change(change: FormatChange, instance: object) -> None:
    attributes = vars(instance)
    is_fitted = any(name.endswith("_") for name in attributes)
    for names in _select_entries(change.renamed_attributes, instance):
        attributes |= {new: attributes.pop(old) for old, new in names.items() if old in attributes}
    for convert in _select_entries(change.converters, instance):
        convert(instance)
    for functions in _select_entries(change.added_attributes, instance):
        for name, compute_value in functions.items():
            if name not in attributes and (is_fitted or not name.endswith("_")):
                attributes[name] = compute_value(instance)


def _select_entries[Entry](table: Mapping[type, Entry], instance: object) -> Iterator[Entry]:
    return (entry for cls, entry in table.items() if isinstance(instance, cls))


def _add_default_parameters(estimator: BaseEstimator) -> None:
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        if parameter.default is not parameter.empty and not hasattr(estimator, name):
            setattr(estimator, name, parameter.default)
