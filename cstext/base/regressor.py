"""The base of the one-sided regressors."""

from typing import ClassVar

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from cstext.base.schema import Features
from cstext.base.versioning import VersionedState
from cstext.costs.rows import check_row_order


class OneSidedRegressor(VersionedState, RegressorMixin, BaseEstimator):
    """Base of the regressors whose `fit` takes a `direction` for each row."""

    __metadata_request__fit: ClassVar = {"direction": True, "sample_weight": None}

    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination, R²."""
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))
