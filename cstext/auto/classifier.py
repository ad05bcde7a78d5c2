"""The classifier that encodes a raw table, and tunes, calibrates and pools its base learners."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from cstext._numeric import Array, Indices, limit_library_threads
from cstext.auto.class_costs import ClassCosts, Mask, cap_prohibitive_costs
from cstext.auto.encoding.frames import convert_to_pandas
from cstext.auto.encoding.table import FeatureViews, TableEncoder
from cstext.auto.ensemble import Ensemble
from cstext.base import CostEstimatingClassifier, Features, validate_passthrough_features
from cstext.costs import Costs, CostTable, normalize
from cstext.metrics import standard_error

_TIE_TOLERANCE = 1e-9  # A saving below this fraction of the constant's excess cost is rounding.
_MIN_RELATIVE_COST = 1e-3  # Of the costliest class, so that no class weight is 0.


class _ScaledCosts(NamedTuple):
    """The normalised training costs."""

    excess_costs: Array  #: (N, K)
    is_capped: Mask  #: (N, K): the prohibitive costs of admissible decisions.
    substitutes: Indices  #: (K,)
    admissible: Indices  #: The decisions that are their own substitutes.
    capped: Array  #: Their columns of `excess_costs`, with prohibitive costs capped.


class AutoCostClassifier(CostEstimatingClassifier):
    """Make cheap decisions from a raw table, with nothing to scale, encode or tune.

    1. The columns of a pandas, polars or Arrow table, an array or a sparse matrix are encoded:
       numbers, booleans, dates, durations, categories and free text. Missing values and unseen
       categories are allowed, and up to three words among numbers or ISO dates count as missing.
       A text column of numbers or dates that cannot be parsed without guessing, such as "5 kg",
       "1,234", "<50" or "01/02/2024", raises an error, unless it has the category dtype, the
       structure of a code ("W12"), or few and repeated values: 12 with a unit ("36 months"), and 50
       after a label ("SKU 25"). `predict` raises if a column changed its type, gained or lost a
       time zone, or has only unseen categories in 10 or more rows (new identifiers excepted).
    2. Up to nine different members score each row out of fold: logistic regression, a discriminant,
       extra trees, boosting, two kinds of nearest neighbours and three SVMs.
    3. Their scores are pooled into probabilities, with weights fitted to the held-out log loss.
       A class counts in that loss by the square root of what mistakes on it cost.
    4. The decision is the one of least expected cost. If, on held-out rows, that does not beat the
       best constant decision, the constant is used, unless the costs are linear in an amount that
       would justify other decisions even at the classes' base rates.

    Where costs differ within a class, as they do with the size of a loan, they are estimated from
    the features for each class, by a forest or by a linear function of a few numeric columns and
    of a product of two, such as price times quantity. Give `X` the columns that they depend on, in
    their own units: an amount rather than its logarithm.

    Derived in :doc:`/book/chapters/15_choosing_a_method`.

    Parameters
    ----------
    cost_matrix : DataFrame, nested dict or array-like, optional
        Rows are the true class and columns the decision.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the trees. By default every fit of the same data gives the same model.

    Attributes
    ----------
    estimated_cost_ : float
        The mean cost to expect on new rows, in the user's units: `pool_cost_`, or `constant_cost_`
        if `uses_constant_`.
    pool_cost_ : float
        The mean cost of the pool's decisions on held-out rows.
    constant_, constant_cost_
        The best constant decision, and its mean cost on the training rows.
    saving_se_ : float
        The standard error of ``constant_cost_ - pool_cost_``.
    uses_constant_ : bool
        Whether every decision is `constant_`.
    members_ : DataFrame
        Each member's `share` of the pool's weight, held-out `log_loss` and chosen `settings`.
    feature_kinds_ : dict
        The inferred kind of each column. Whole numbers that are codes need the category dtype.

    Notes
    -----
    In `pool_cost_` neither the members nor their weights have seen the row that they decide. Each
    member's setting and calibration have, which biases it slightly downwards; training on
    four fifths of the rows biases it upwards. Like any cross-validation estimate, it assumes that
    new rows have the distribution of the training rows.

    If one customer has several rows and new customers are to be decided, pass
    ``fit(X, y, groups=customer)``: the folds and `saving_se_` then treat each as one. Without
    `groups`, copies of a record share a fold. Equal rows of discrete features, which recur by
    chance among new rows too, do not: see :mod:`cstext.costs.duplicates`.

    A dominated or prohibitive decision is never predicted, and the model is the one that would be
    fitted without it: see :mod:`cstext.costs.dominance`. A prohibitive cost on only some rows,
    such as 1e6, rules its decision out on rows like them if the features identify those rows, and
    otherwise on all rows. One in a cell of `cost_matrix` rules it out unless that class is
    improbable enough to offset the cost. The fit runs on one thread.

    Members are chosen by size. The trees need 64 rows. Neighbours and SVMs train on at most 16,000
    rows, and are left out beyond 100,000. Beyond 50 classes only logistic regression, extra trees
    and neighbours remain. Rows times classes may not exceed 50 million.

    Examples
    --------
    >>> loans = pd.DataFrame({"debt": [1, 2, None, 8, 9, 7] * 5, "home": ["own", "rent"] * 15})
    >>> outcome = (["repaid"] * 3 + ["lost"] * 3) * 5
    >>> M = {"repaid": {"repaid": 0, "lost": 1}, "lost": {"repaid": 5, "lost": 0}}
    >>> model = AutoCostClassifier(cost_matrix=M).fit(loans, outcome)
    >>> model.predict(pd.DataFrame({"debt": [1.5, 8.5], "home": ["own", "boat"]})).tolist()
    ['repaid', 'lost']
    >>> print(model.report())
    Estimated cost: 0 for each row.
    The best constant, 'lost', costs 0.5.
    The pool costs 0 on held-out rows.
    ...
    """

    _max_cells = 50_000_000  # Rows times classes: 400 MB of held-out scores for each member.
    _caps_costs = False

    def __init__(
        self,
        *,
        cost_matrix: CostTable | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.cost_matrix = cost_matrix
        self.random_state = random_state

    @property
    def members_(self) -> pd.DataFrame:
        """The table of members, built on demand so that a saved model holds no DataFrame."""
        return self.ensemble_.tabulate_learners()

    def predict_proba(self, X: Features) -> NDArray[np.float64]:
        """Return the pool's (N, K) probabilities of `classes_`, even if `uses_constant_`.

        A class that the training rows lacked, or an extra decision, gets zero. To decide under
        other costs, pass ``FrozenEstimator(model)`` to :class:`cstext.MinimumRiskClassifier`.
        """
        check_is_fitted(self)
        views = self.encoder_.transform(self._validate_features(X, reset=False))
        p = np.zeros((len(views.dense), len(self.classes_)))
        p[:, self.class_indices_] = self.ensemble_.predict(views)
        return p

    def report(self) -> str:
        """Return a text summary of the estimated cost, the columns and the members."""
        check_is_fitted(self)
        kinds = pd.Series(list(self.feature_kinds_.values())).value_counts()
        columns = ", ".join(f"{kind} ({count})" for kind, count in kinds.items()) or "sparse"
        lines = [
            f"Estimated cost: {self.estimated_cost_:.4g} for each row.",
            f"The best constant, {self.constant_!r}, costs {self.constant_cost_:.4g}.",
            f"The pool costs {self.pool_cost_:.4g} on held-out rows.",
            f"Saving: {self.constant_cost_ - self.pool_cost_:.4g}, with a standard error of "
            f"{self.saving_se_:.2g}. "
            + ("The constant decides." if self.uses_constant_ else "The pool decides."),
            f"Columns: {columns}.",
        ]
        if len(self.members_):
            lines += ["", self.members_.to_string(float_format="{:.3f}".format)]
        return "\n".join(lines)

    def _validate_features(self, X: Features, *, reset: bool) -> Features:
        X = convert_to_pandas(X)
        if sparse.issparse(X):
            X = check_array(X, accept_sparse="csr", ensure_all_finite=False, estimator=self)
        elif not isinstance(X, pd.DataFrame):
            # As objects, so that NumPy does not convert the numbers in a mixed list to strings.
            array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
            X = check_array(array, dtype=None, ensure_all_finite=False, estimator=self)
        elif X.empty:
            raise ValueError(f"X has shape {X.shape}, but needs a row and a column.")
        return validate_passthrough_features(self, X, reset=reset)

    @limit_library_threads()
    def _fit(self, X: Features, costs: Costs) -> None:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        # Numbering the classes in order of appearance makes the model independent of their labels.
        truth, self.class_indices_ = pd.factorize(costs.truth)
        scaled = self._scale_costs(costs, truth)

        self.encoder_ = TableEncoder()
        views = self.encoder_.fit_transform(X)
        self.feature_kinds_ = self.encoder_.kinds

        self.ensemble_ = Ensemble(_compute_class_weights(scaled.capped, truth), seed)
        p = self.ensemble_.fit_predict(views, truth, costs.groups)

        expected_costs = self._fit_cost_models(views, truth, costs, scaled, p)
        self._compare_with_constant(views, costs, scaled, expected_costs)

    def _scale_costs(self, costs: Costs, truth: Indices) -> _ScaledCosts:
        """Normalise the costs, by a scale that ignores prohibitive and ruled-out ones."""
        vectors, substitutes = costs.vectors, np.arange(len(self.classes_))
        if self.substitutions_ is not None:
            substitutes = self.substitutions_.substitutes
        admissible, columns = np.unique(substitutes, return_inverse=True)
        capped_vectors = cap_prohibitive_costs(vectors[:, admissible], truth)
        capped, self.cost_scale_ = normalize(capped_vectors)
        surcharges = (vectors - capped_vectors[:, columns]) / self.cost_scale_
        is_unchanged = self.substitutions_ is None and not surcharges.any()
        excess_costs = capped if is_unchanged else capped[:, columns] + surcharges
        self.mean_excess_costs_, self.cost_offset_ = (
            excess_costs.mean(axis=0),
            float(costs.least.mean()),
        )
        is_capped = (surcharges > 0) & (substitutes == np.arange(len(substitutes)))
        return _ScaledCosts(excess_costs, is_capped, substitutes, admissible, capped)

    def _fit_cost_models(
        self, views: FeatureViews, truth: Indices, costs: Costs, scaled: _ScaledCosts, p: Array
    ) -> Array:
        """Fit the costs of each class, and return the held-out expected costs under `p`.

        Costs are modelled relative to the class's cheapest decision on average. Subtracting each
        row's own minimum would make costs that are linear in an amount only piecewise linear.
        """
        totals = [np.bincount(truth, scaled.excess_costs[:, k]) for k in scaled.admissible]
        rows, columns = np.arange(len(truth))[:, None], np.argmin(totals, axis=0)[truth, None]
        reference, decisions = scaled.capped[rows, columns], scaled.admissible[columns]
        folds = self.ensemble_.make_folds(truth, costs.groups)
        options = self.ensemble_.seed, costs.groups is None
        # Not the normalised costs, whose rounding would make equal offsets differ.
        offsets = np.where(
            scaled.is_capped[rows, decisions],
            costs.least[:, None] + self.cost_scale_ * reference,
            costs.vectors[rows, decisions],
        )
        self.offset_model_ = ClassCosts(np.arange(1), *options)
        self.offset_model_.fit_predict(
            views, truth, offsets, np.zeros_like(offsets, bool), p, folds
        )
        self.excess_cost_model_ = ClassCosts(scaled.substitutes, *options)
        relative_costs = scaled.excess_costs - reference
        return self.excess_cost_model_.fit_predict(
            views, truth, relative_costs, scaled.is_capped, p, folds
        )

    def _compare_with_constant(
        self, views: FeatureViews, costs: Costs, scaled: _ScaledCosts, expected_costs: Array
    ) -> None:
        """Store the held-out costs of the pool and of the best constant, and select one of them."""
        N, admissible, excess_costs = len(costs.rows), scaled.admissible, scaled.excess_costs
        columns = expected_costs[:, admissible].argmin(axis=1)
        constant_column = self.mean_excess_costs_[admissible].argmin()
        decisions, constant = admissible[columns], admissible[constant_column]
        self.constant_ = self.classes_.tolist()[constant]
        self.constant_cost_ = float(costs.vectors[:, constant].mean())
        self.pool_cost_ = float(costs.paid(decisions).mean())
        savings = excess_costs[:, constant] - excess_costs[np.arange(N), decisions]
        error = (
            savings.std() / N**0.5
            if costs.groups is None
            else standard_error(savings, costs.groups)
        )
        self.saving_se_ = float(self.cost_scale_ * error)
        # Capped, so that one held-out row at the boundary of a prohibition cannot reject the pool.
        saving = np.mean(excess_costs[:, constant] - scaled.capped[np.arange(N), columns])
        if self.excess_cost_model_.linear_models:
            # A rare class may show no saving only because its few amounts happen to be small.
            at_priors = self.excess_cost_model_.predict(
                views, np.tile(self.ensemble_.class_priors, (N, 1))
            )
            saving = max(saving, np.mean(at_priors[:, constant] - at_priors.min(axis=1)))
        tolerance = _TIE_TOLERANCE * scaled.capped[:, constant_column].mean()
        self.uses_constant_ = bool(saving <= tolerance)
        self.estimated_cost_ = self.constant_cost_ if self.uses_constant_ else self.pool_cost_

    def _has_folds(self) -> bool:
        return True

    def _scores(self, X: Features) -> NDArray[np.float64]:
        views = self.encoder_.transform(X)
        if self.uses_constant_:
            return np.tile(-self.mean_excess_costs_, (len(views.dense), 1))
        return -self.excess_cost_model_.predict(views, self.ensemble_.predict(views))

    def _compute_scores_and_offsets(self, X: Features) -> tuple[NDArray[np.float64], Array | float]:
        if self.uses_constant_:
            return self._scores(X), self.cost_offset_
        views = self.encoder_.transform(X)
        p = self.ensemble_.predict(views)
        return -self.excess_cost_model_.predict(views, p), self.offset_model_.predict(views, p)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _compute_class_weights(excess_costs: Array, truth: Indices) -> Array:
    """Return the square root of each class's mean excess cost, relative to the largest.

    Without the root, a few rows of a rare, costly class would dominate the log loss.
    """
    means = np.bincount(truth, excess_costs.mean(axis=1)) / np.bincount(truth)
    return np.sqrt(np.maximum(means / (means.max() or 1), _MIN_RELATIVE_COST)).round(6)
