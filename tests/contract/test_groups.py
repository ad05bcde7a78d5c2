"""Groups and few rows, over every estimator that cross-validates as it fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cstext import (
    OSRSVM,
    OSRSVMCV,
    AutoCostClassifier,
    MinimumRiskClassifier,
    OneVersusAll,
    RegressionReduction,
    WeightedLikelihoodClassifier,
)
from tests.contract.cases import (
    CALIBRATORS,
    CLASSIFIERS,
    NAMES,
    compute_outputs,
    make_estimator,
    make_labelled_matrix,
    parametrize_classes,
)

WITH_CV = [cls for cls in CLASSIFIERS + CALIBRATORS if hasattr(cls(), "cv")]
WITH_FOLDS = [*WITH_CV, AutoCostClassifier]

# Four near copies each of rows with uninformative features: only a leak can predict them.
groups = np.random.default_rng(0).permutation(np.arange(45).repeat(4))
COPIES, y = np.random.default_rng(1).normal(size=(45, 4))[groups], groups % 3
X = COPIES + np.random.default_rng(2).normal(scale=1e-6, size=COPIES.shape)
OUTER_CV = GroupKFold(2)


def make_tuned_estimator(cls, **parameters):
    return make_estimator(cls, **{"C": [0.1, 10]} if hasattr(cls(), "C") else {}, **parameters)


def get_estimated_error(model):
    """Return the error rate that a model estimates for itself."""
    if hasattr(model, "cv_costs_"):
        return model.cv_costs_.mean(axis=1).min()
    if hasattr(model, "estimated_cost_"):
        return model.estimated_cost_
    return 1 - model.predict_proba(X).max(axis=1).mean()


@parametrize_classes(WITH_FOLDS)
def test_groups_prevent_near_duplicate_leakage(cls):
    assert get_estimated_error(make_tuned_estimator(cls).fit(X, y)) < 0.25
    assert get_estimated_error(make_tuned_estimator(cls).fit(X, y, groups=groups)) > 0.4


@parametrize_classes(WITH_FOLDS)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_duplicate_rows_share_a_fold_without_groups(cls, container):
    assert get_estimated_error(make_tuned_estimator(cls).fit(container(COPIES), y)) > 0.4


@parametrize_classes(WITH_CV)
def test_splitter_receives_groups(cls):
    model = make_tuned_estimator(cls, cv=GroupKFold(3)).fit(X, y, groups=pd.factorize(groups)[0])
    expected_model = make_tuned_estimator(
        cls, cv=list(GroupKFold(3).split(X, y, pd.factorize(groups)[0]))
    ).fit(X, y)
    assert get_estimated_error(model) == get_estimated_error(expected_model)
    assert_array_equal(compute_outputs(model, X), compute_outputs(expected_model, X))


@parametrize_classes(WITH_FOLDS)
def test_fit_is_invariant_to_group_names(cls):
    renamed = pd.Series(-groups).astype(str).astype("category")
    paired = pd.MultiIndex.from_arrays([groups // 5, groups % 5])
    first, *others = (
        make_tuned_estimator(cls).fit(X, y, groups=each) for each in (groups, renamed, paired)
    )
    assert [get_estimated_error(other) for other in others] == [get_estimated_error(first)] * 2


@parametrize_classes(WITH_FOLDS)
def test_groups_are_routed_through_cross_validation_and_a_pipeline(cls):
    pipeline = make_pipeline(FunctionTransformer(), make_tuned_estimator(cls))
    with config_context(enable_metadata_routing=True):
        result = cross_validate(
            pipeline, X, y, cv=OUTER_CV, params={"groups": groups}, return_estimator=True
        )
    for fitted, (train, _) in zip(result["estimator"], OUTER_CV.split(X, y, groups), strict=True):
        expected_model = make_tuned_estimator(cls).fit(X[train], y[train], groups=groups[train])
        assert get_estimated_error(fitted[-1]) == get_estimated_error(expected_model)


@parametrize_classes([cls for cls in CLASSIFIERS + CALIBRATORS if cls is not AutoCostClassifier])
def test_groups_can_be_routed_to_the_outer_folds_only(cls):
    model = make_tuned_estimator(cls, cv=KFold(2)) if cls in WITH_CV else make_estimator(cls)
    expected = cross_val_predict(model, X, y, cv=OUTER_CV, groups=groups)
    with config_context(enable_metadata_routing=True):
        if cls in WITH_CV:
            with pytest.raises(ValueError, match=r"set_fit_request\(groups=False\)"):
                cross_val_predict(model, X, y, cv=OUTER_CV, params={"groups": groups})
            model.set_fit_request(groups=False)
        routed = cross_val_predict(model, X, y, cv=OUTER_CV, params={"groups": groups})
    assert_array_equal(routed, expected)


@parametrize_classes([cls for cls in CLASSIFIERS if not cls()._has_folds() and cls not in WITH_CV])
def test_groups_do_not_change_an_estimator_without_folds(cls):
    grouped, plain = make_estimator(cls).fit(X, y, groups=groups), make_estimator(cls).fit(X, y)
    assert_array_equal(compute_outputs(grouped, X), compute_outputs(plain, X))


@parametrize_classes(WITH_CV)
def test_folds_that_split_a_group_are_rejected(cls):
    for cv in (KFold(2), list(KFold(2).split(X))):
        with pytest.raises(ValueError, match="one group on both sides"):
            make_tuned_estimator(cls, cv=cv).fit(X, y, groups=groups)


@parametrize_classes(WITH_FOLDS)
def test_invalid_groups_are_rejected(cls):
    for given, message in [
        (groups[:-1], "each of 180 rows"),
        (np.column_stack([groups, groups]), "ngroup"),
        ("customer", "each of 180 rows"),
        ([*groups[:-1], None], "row 179 is missing"),
        (0 * groups, "one group"),
        (pd.Series(groups)[::-1], "index of groups differs from that of X"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_tuned_estimator(cls).fit(pd.DataFrame(X), y, groups=given)


@parametrize_classes([cls for cls in WITH_CV if cls in CLASSIFIERS])
@pytest.mark.parametrize("N", [1, 2, 3])
def test_there_are_no_more_folds_than_rows(cls, N):
    model = make_tuned_estimator(cls, cv=5, cost_matrix=make_labelled_matrix()).fit(
        np.eye(3)[:N], NAMES[:N]
    )
    assert model.cv_costs_.shape == (2, N)
    assert np.isfinite(model.cv_costs_).all()


@parametrize_classes(WITH_FOLDS)
def test_two_groups_are_enough_if_each_has_every_class(cls):
    model = make_tuned_estimator(cls).fit(X, y, groups=groups % 2)
    assert np.isfinite(compute_outputs(model, X)).all()


@parametrize_classes(WITH_FOLDS)
def test_class_in_one_group_is_named(cls):
    confined = np.where(y == 1, -1, groups)
    with pytest.raises(ValueError, match="class 1 lie in one group"):
        make_tuned_estimator(cls).fit(X, y % 2, groups=confined)
    with pytest.warns(UserWarning, match="class 1 lie in one group"):
        make_tuned_estimator(cls).fit(X, y, groups=confined)


def test_grid_may_mix_estimators_with_and_without_folds():
    with config_context(enable_metadata_routing=True):
        plain = OSRSVM()
        grid = {"osrsvm": [plain, OSRSVMCV()]}
        search = GridSearchCV(make_pipeline(plain), grid, cv=OUTER_CV, error_score="raise")
        scores = search.fit(X, y, groups=groups).cv_results_["mean_test_score"]
        alone = cross_validate(OSRSVMCV(), X, y, cv=OUTER_CV, params={"groups": groups})
    assert scores[1] == pytest.approx(alone["test_score"].mean())


@parametrize_classes([*CALIBRATORS, AutoCostClassifier])
def test_minimum_risk_forwards_groups_to_estimator(cls):
    inner = make_pipeline(FunctionTransformer(), make_estimator(cls))
    model = MinimumRiskClassifier(inner).fit(X, y, groups=groups)
    expected_model = make_estimator(cls).fit(X, y, groups=groups)
    assert_array_equal(model.predict_proba(X), expected_model.predict_proba(X))


@pytest.mark.parametrize(
    "model",
    [
        OneVersusAll(GridSearchCV(LogisticRegression(), {})),
        RegressionReduction(RidgeCV()),
        MinimumRiskClassifier(CalibratedClassifierCV(LogisticRegression())),
        MinimumRiskClassifier(GridSearchCV(make_estimator(CALIBRATORS[1]), {}, cv=2)),
    ],
)
def test_inner_folds_that_groups_cannot_reach_are_rejected(model):
    with pytest.raises(ValueError, match="groups would not reach the folds"):
        model.fit(X, y, groups=groups)


def test_groups_and_duplicates_reach_the_folds_that_select_the_linear_penalty():
    rng, matrix = np.random.default_rng(0), [[0, 1], [20, 0]]
    copies, labels = rng.normal(size=(45, 40))[groups], groups % 2
    near_copies = copies + rng.normal(scale=1e-6, size=copies.shape)
    model = WeightedLikelihoodClassifier(cost_matrix=matrix)
    overfitted_C = model.fit(near_copies, labels).C_
    assert overfitted_C / 10 > model.fit(near_copies, labels, groups=groups).C_
    assert overfitted_C / 10 > model.fit(copies, labels).C_


def test_groups_reach_an_inner_splitter_that_reads_them():
    inner = CalibratedClassifierCV(KNeighborsClassifier(1), cv=GroupKFold(3))
    assert get_estimated_error(MinimumRiskClassifier(inner).fit(X, y, groups=groups)) > 0.4
