"""Cost curves of learning methods: refit at each pcf, and test on held-out folds."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold, check_cv, cross_validate
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from cstext._numeric import Array, Indices, isolate_worker
from cstext.base import Features, make_stratified_group_folds, requests_groups
from cstext.costs import from_pcf
from cstext.costs.labels import encode_labels
from cstext.costs.rows import check_row_order, read_groups
from cstext.metrics import CostCurve, cost_scorer
from cstext.metrics.stakes import check_pcf


@dataclass(frozen=True, eq=False)
class CrossValidatedCurve(CostCurve):
    """A cost curve that is a mean over folds, with the standard error of that mean.

    Folds share training data, so the standard error is a guide and not the basis of a test.

    Attributes
    ----------
    fold_risks : ndarray of shape (n_folds, P)
        The risk on each held-out fold.
    best_params : DataFrame or None
        The parameters that a search selected, with one row for each fold and pcf.

    Examples
    --------
    >>> curve = CrossValidatedCurve.from_folds([0.5], [[0.2], [0.4]])
    >>> curve.normalized_risk, curve.normalized_error
    (array([0.6]), array([0.2]))
    """

    fold_risks: Array
    best_params: pd.DataFrame | None = None

    @classmethod
    def from_folds(
        cls, pcf: ArrayLike, fold_risks: ArrayLike, best_params: pd.DataFrame | None = None
    ) -> Self:
        """Summarise risks of shape (n_folds, P), from folds or from repeated samples."""
        grid, risks = check_pcf(pcf), np.array(fold_risks, dtype=float)
        if risks.shape[1:] != grid.shape or len(risks) < 2:
            raise ValueError(
                f"fold_risks needs at least 2 folds of {len(grid)} risks, got shape {risks.shape}."
            )
        standard_error = risks.std(axis=0, ddof=1) / np.sqrt(len(risks))
        return cls(grid, risks.mean(axis=0), standard_error, risks, best_params)

    def minus(self, other: Self) -> Self:
        """Return the difference, fold by fold, from a curve measured on the same folds."""
        if self.fold_risks.shape != other.fold_risks.shape or not np.allclose(self.pcf, other.pcf):
            raise ValueError("The two curves must have the same folds and the same pcf.")
        return self.from_folds(self.pcf, self.fold_risks - other.fold_risks)


def cross_validated_curve(
    estimator: BaseEstimator,
    X: Features,
    y: ArrayLike,
    *,
    pcf: ArrayLike = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    pos_label: Hashable | None = None,
    cv: int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] = 5,
    groups: ArrayLike | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> CrossValidatedCurve:
    """Return the held-out risk of an estimator that is refitted for the costs of each pcf.

    Parameters
    ----------
    estimator : estimator
        A classifier with a ``cost_matrix``, which is replaced, or a pipeline or search around
        one. A search runs inside each training part: that is nested cross-validation.
    X : array-like of shape (N, d)
        Features.
    y : array-like of shape (N,)
        True classes, of which there are two.
    pcf : array-like of shape (P,), default=(0.1, 0.2, ..., 0.9)
        The values to refit at. Every one uses the same folds.
    pos_label : optional
        The positive class. By default the later of the two in sorted order.
    cv : int, splitter or iterable of splits, default=5
        A number gives that many shuffled, stratified folds.
    groups : array-like of shape (N,), optional
        Rows to keep together, in these folds and in those of an estimator that asks for groups.
    random_state : int or None, default=0
        Seeds the shuffle. Curves with the same seed share their folds.
    n_jobs : int, optional
        The number of fits to run at once.

    Examples
    --------
    >>> from cstext import RegressionReduction
    >>> X, y = np.r_[0:10, 30:40][:, None], 10 * ["ok"] + 10 * ["fraud"]
    >>> cross_validated_curve(RegressionReduction(), X, y, pcf=[0.4, 0.6]).risk
    array([0., 0.])
    """
    grid, parameters = check_pcf(pcf), _find_matrix_parameters(estimator)
    check_row_order(X=X, y=y)
    classes, codes = encode_labels(y)
    from_pcf(grid[0], classes, pos_label=pos_label)  # Validates the labels before any fit.
    X, labels = indexable(X, classes[codes])
    group_codes = None if groups is None else read_groups(groups, len(codes), X=X, y=y)
    if isinstance(cv, Integral):
        cv = StratifiedKFold(cv, shuffle=True, random_state=random_state)
        if group_codes is not None:
            cv = make_stratified_group_folds(cv.n_splits, codes, group_codes, random_state)
    folds = list(check_cv(cv).split(X, codes, groups))
    routed_params = (
        {"groups": group_codes} if group_codes is not None and requests_groups(estimator) else {}
    )
    for fold_index, fold in enumerate(folds):
        if any(len(np.unique(codes[part])) < 2 for part in fold):
            raise ValueError(
                f"Fold {fold_index} lacks a class. Use fewer folds, and stratify them."
            )

    def fit_and_score(
        train: Indices, test: Indices, value: float
    ) -> tuple[float, dict[str, object] | None]:
        matrix = from_pcf(value, labels[train], pos_label=pos_label)
        model = clone(estimator).set_params(**dict.fromkeys(parameters, matrix))
        # The test fold's own priors make its pcf exact.
        scorer = cost_scorer(from_pcf(value, labels[test], pos_label=pos_label))
        with config_context(enable_metadata_routing=bool(routed_params) or None), isolate_worker():
            result = cross_validate(
                model,
                X,
                labels,
                cv=[(train, test)],
                params=routed_params,
                scoring=scorer,
                return_estimator=True,
                error_score="raise",
            )
        return 0 - result["test_score"][0], getattr(result["estimator"][0], "best_params_", None)

    jobs = (delayed(fit_and_score)(train, test, value) for train, test in folds for value in grid)
    with isolate_worker():
        risks, fold_params = zip(*Parallel(n_jobs=n_jobs)(jobs), strict=True)
    index = pd.MultiIndex.from_product([range(len(folds)), grid], names=["fold", "pcf"])
    best_params = None if fold_params[0] is None else pd.DataFrame(list(fold_params), index=index)
    return CrossValidatedCurve.from_folds(grid, np.reshape(risks, (len(folds), -1)), best_params)


def _find_matrix_parameters(estimator: BaseEstimator) -> list[str]:
    """Return the name of each `cost_matrix` parameter that no enclosing estimator overrides."""
    parameters = estimator.get_params()
    prefixes = [
        name.removesuffix("cost_matrix")
        for name in parameters
        if name.split("__")[-1] == "cost_matrix"
    ]
    if not prefixes:
        raise ValueError(
            f"{type(estimator).__name__} has no cost_matrix to refit with. Wrap a probabilistic "
            "classifier in MinimumRiskClassifier."
        )
    outermost = [
        f"{prefix}cost_matrix"
        for prefix in prefixes
        if not any(prefix != other and prefix.startswith(other) for other in prefixes)
    ]
    search_space = parameters.get("param_grid", parameters.get("param_distributions", []))
    for candidates in [search_space] if isinstance(search_space, dict) else search_space:
        for searched_name in candidates:
            if any(f"{name}__".startswith(f"estimator__{searched_name}__") for name in outermost):
                raise ValueError(
                    f"The search replaces {searched_name!r}, and with it the costs of each pcf. "
                    "Compute one curve for each classifier."
                )
    return outermost
