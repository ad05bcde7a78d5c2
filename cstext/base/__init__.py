"""The base estimators, their input validation and their inner folds.

Higher layers import from this package, and `__all__` is its interface to them.
"""

from cstext.base.classifier import (
    CostEstimatingClassifier,
    CostSensitiveClassifier,
    ProbabilityClassifier,
)
from cstext.base.fitting import check_positive, clear_fitted_state_on_error, read_training_costs
from cstext.base.folds import (
    CrossValidation,
    Folds,
    GroupRoutingMixin,
    fit_with_groups,
    make_folds,
    make_stratified_group_folds,
    requests_groups,
)
from cstext.base.linear import (
    ExpandedCoefficients,
    LinearRegressorMixin,
    argmax_over_classes,
    compute_linear_scores,
    drop_unused_columns,
    get_coefficient_attribute,
    select_operands,
    store_coefficients,
    validate_float_features,
)
from cstext.base.meta_estimator import (
    FitTask,
    InnerEstimatorMixin,
    fit_clones,
    get_fit_keyword,
    take_rows,
)
from cstext.base.regressor import OneSidedRegressor
from cstext.base.schema import (
    Features,
    SparseInputMixin,
    count_rows,
    validate_features,
    validate_passthrough_features,
    validate_regression_data,
)
from cstext.base.versioning import FORMAT_VERSION, VERSION_KEY, VersionedState, read_format_version

__all__ = [
    "FORMAT_VERSION",
    "VERSION_KEY",
    "CostEstimatingClassifier",
    "CostSensitiveClassifier",
    "CrossValidation",
    "ExpandedCoefficients",
    "Features",
    "FitTask",
    "Folds",
    "GroupRoutingMixin",
    "InnerEstimatorMixin",
    "LinearRegressorMixin",
    "OneSidedRegressor",
    "ProbabilityClassifier",
    "SparseInputMixin",
    "VersionedState",
    "argmax_over_classes",
    "check_positive",
    "clear_fitted_state_on_error",
    "compute_linear_scores",
    "count_rows",
    "drop_unused_columns",
    "fit_clones",
    "fit_with_groups",
    "get_coefficient_attribute",
    "get_fit_keyword",
    "make_folds",
    "make_stratified_group_folds",
    "read_format_version",
    "read_training_costs",
    "requests_groups",
    "select_operands",
    "store_coefficients",
    "take_rows",
    "validate_features",
    "validate_float_features",
    "validate_passthrough_features",
    "validate_regression_data",
]
