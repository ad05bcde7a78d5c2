"""Standard errors and confidence intervals of costs and savings, for grouped rows too."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from cstext.costs.labels import format_labels
from cstext.costs.rows import check_index, read_groups
from cstext.losses._checks import check_finite


def standard_error(values: ArrayLike, groups: ArrayLike | None = None) -> NDArray[np.float64]:
    """Return the standard error of a mean over rows, of which only the groups are independent.

    With N rows in J groups, and e_j the sum of group j's deviations from the mean, it is
    ``sqrt(J / (J - 1) * sum_j e_j ** 2) / N``.

    Parameters
    ----------
    values : array-like of shape (N,) or (N, P)
        The cost or saving of each row. Each column gets its own result.
    groups : array-like of shape (N,), optional
        Each row's group. By default each row is its own, which gives the usual standard error.

    Examples
    --------
    Copying each row adds no information:

    >>> print(standard_error([0, 2]), standard_error([0, 0, 2, 2], groups=["a", "a", "b", "b"]))
    1.0 1.0
    """
    array = check_finite(values, "values")
    if array.ndim not in (1, 2) or len(array) == 0:
        raise ValueError(f"values must have shape (N,) or (N, P), but has shape {array.shape}.")
    N = len(array)
    group_indices = np.arange(N) if groups is None else read_groups(groups, N, values=values)
    totals = _sum_deviations(array, group_indices)
    J = len(totals)
    return np.sqrt((totals**2).sum(axis=0) * (J / (J - 1) if J > 1 else np.nan)) / N


def savings(
    paid: pd.DataFrame | Mapping[Hashable, ArrayLike],
    policy: Hashable,
    *,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Tabulate what one policy saves over each of the others on the same test rows.

    The interval describes these fitted policies on new rows, and excludes the variance due to
    the training set. It widens if the savings are skewed, but cannot allow for a costly kind of
    error of which the test rows hold no example.

    Parameters
    ----------
    paid : DataFrame or dict
        A column of :func:`paid_costs` for each policy.
    policy : label
        The column to compare with the others.
    groups : array-like of shape (N,), optional
        As in :func:`standard_error`.
    confidence : float, default=0.95
        The level of the interval.

    Returns
    -------
    DataFrame
        A row for each column of `paid`: its `mean_cost`, the `saving` of `policy` over it, and the
        saving's `standard_error` and `margin`. The interval is ``saving ± margin``.

    Notes
    -----
    The margin is ``(t + z * min(20 * |a| ** 3, 1.5)) * standard_error``. Here t is Student's
    quantile with one degree of freedom fewer than there are groups, z is the normal quantile, and
    ``a = sum_j e_j ** 3 / (sum_j e_j ** 2) ** 1.5`` is the skewness of the mean, with the e_j of
    :func:`standard_error`. A sample that lacks the largest costs understates both the mean and
    its standard error, so t alone is too small. The constants are calibrated by simulation: a 95%
    interval covers about 92% on 300 lognormal costs with σ = 2, where t alone covers 80%.

    Examples
    --------
    >>> savings({"old": [5, 1, 5, 1], "new": [1, 1, 1, 1]}, "new").round(2)
         mean_cost  saving  standard_error  margin
    old        3.0     2.0            1.15    3.67
    new        1.0     0.0            0.00    0.00
    """
    table = pd.DataFrame(paid)
    names = table.columns.tolist()
    if names.count(policy) != 1:
        raise ValueError(
            f"paid needs one column {policy!r}, but has {format_labels(names) or 'none'}."
        )
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, but is {confidence}.")
    values = check_finite(table, "paid")
    differences = values - values[:, [names.index(policy)]]
    named_columns: dict[str, object] = {"paid": paid}
    if not isinstance(paid, pd.DataFrame):  # The columns of a DataFrame share one index.
        named_columns = {f"paid[{name!r}]": column for name, column in paid.items()}
    for name, column in named_columns.items():
        check_index(column, name, **named_columns)
    group_indices = (
        np.arange(len(table))
        if groups is None
        else read_groups(groups, len(table), **named_columns)
    )
    errors = standard_error(differences, group_indices)
    level = (1 + confidence) / 2
    skewness = _compute_skewness(_sum_deviations(differences, group_indices))
    widening = special.ndtri(level) * np.minimum(20 * np.abs(skewness) ** 3, 1.5)
    columns = {
        "mean_cost": values.mean(axis=0),
        "saving": differences.mean(axis=0),
        "standard_error": errors,
        "margin": (special.stdtrit(group_indices.max(), level) + widening) * errors,
    }
    return pd.DataFrame(columns, index=table.columns)


def _sum_deviations(
    values: NDArray[np.float64], group_indices: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return each group's sum of deviations from the mean of `values`."""
    deviations = (values - values.mean(axis=0)).reshape(len(values), -1)
    totals = np.array([np.bincount(group_indices, column) for column in deviations.T]).T
    return totals.reshape(group_indices.max() + 1, *values.shape[1:])


def _compute_skewness(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the skewness of the sum of each column, from -1 to 1; 0 for a column of zeros."""
    norms = np.linalg.norm(totals, axis=0)
    scaled = totals / np.where(norms > 0, norms, 1)
    return (scaled * scaled * scaled).sum(axis=0)
