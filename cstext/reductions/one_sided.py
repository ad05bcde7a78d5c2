"""The reduction to one-sided regression over any regressor."""

from typing import Any

from cstext.base import Features, fit_clones, get_fit_keyword
from cstext.costs import Costs
from cstext.losses import directions
from cstext.reductions.regression import PerClassRegression
from cstext.svm.regressor import OneSidedSVR


class OneSidedReduction(PerClassRegression):
    """Fit one one-sided regressor for each class, and predict the class of least estimate.

    A class's estimate should stay below its cost where that class is the cheapest (direction +1)
    and above it elsewhere (direction −1). Errors on the other side cannot hurt the decision.
    The loss is not consistent: see :class:`OSRSVM` on noisy labels and on abstaining.

    Derived in :doc:`/book/chapters/05_one_sided_loss`.

    Parameters
    ----------
    estimator : regressor, optional
        Anything with ``fit(X, y, direction)``; :class:`OneSidedSVR` by default, for which
        :class:`OSRSVM` gives the same model faster. It sees normalised costs.
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.
    n_jobs : int, optional
        Regressors to fit at once.

    Attributes
    ----------
    estimators_ : list
        The regressor of each class.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["ok", "ok", "fraud", "fraud"]
    >>> model = OneSidedReduction(OneSidedSVR(kernel="rbf"), cost_matrix=[[0, 10], [1, 0]])
    >>> model.fit(X, y).predict([[0], [3]]).tolist()
    ['ok', 'fraud']
    """

    def _make_default_estimator(self) -> Any:
        return OneSidedSVR()

    def _fit(self, X: Features, costs: Costs) -> None:
        keyword = get_fit_keyword(self._get_estimator(), "direction")
        excess_costs = self._normalize_costs(costs)
        columns = zip(excess_costs.T, directions(excess_costs).T, strict=True)
        tasks = ((X, targets, {keyword: direction}) for targets, direction in columns)
        self.estimators_ = fit_clones(self._get_estimator(), tasks, self.n_jobs)
