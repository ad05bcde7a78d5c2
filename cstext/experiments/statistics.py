"""Means, standard errors and paired tests from the table that `compare` returns."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from cstext._numeric import Vector
from cstext.costs.labels import format_labels
from cstext.experiments.measurement import MEASURES

_RUN_COLUMNS = ["seed", "run"]


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Return each measure's mean over the runs, and its standard error.

    The standard error measures the variation of the mean over splits of *these* rows. It excludes
    the sampling error of the data set itself: to compare methods, use :func:`paired_tests`.

    Parameters
    ----------
    results : DataFrame
        From :func:`compare`.

    Returns
    -------
    DataFrame
        A row for each `dataset` and `method`, with `n_runs` and, for each measure, columns such
        as `mean_cost` and `mean_cost_se`. One run has no standard error: it is NaN.

    Examples
    --------
    >>> results = pd.DataFrame(
    ...     {"dataset": "cards", "method": "OSR", "seed": 0, "run": [0, 1], "mean_cost": [1, 3]}
    ... )
    >>> summarize(results)
      dataset method  n_runs  mean_cost  mean_cost_se
    0   cards    OSR       2        2.0           1.0
    """
    check_results(results)
    groups = results.groupby(["dataset", "method"], sort=False, observed=True)
    summary = groups.size().to_frame("n_runs")
    for name in results.columns.intersection(MEASURES):
        # Dropping a missing value would average the methods over different runs.
        is_complete = groups[name].count() == summary["n_runs"]
        summary[name] = groups[name].mean().where(is_complete)
        summary[f"{name}_se"] = groups[name].sem().where(is_complete)
    return summary.reset_index()


def paired_tests(
    results: pd.DataFrame,
    baseline: str | None = None,
    *,
    measure: str = "mean_cost",
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Test, on each data set, whether methods differ on the runs that they share.

    Runs reuse the same rows, so their differences are correlated, and the plain t-test finds any
    sampling error of the data set significant, given enough runs. The corrected resampled t-test
    takes that correlation to be the test fraction of the rows: for J runs whose differences have
    variance s², the mean has variance ``s² (1 / J + n_test / n_train)``. This is an approximation,
    and a conservative one when a matrix drawn for each run causes most of the variance.

    Parameters
    ----------
    results : DataFrame
        From :func:`compare`.
    baseline : str, optional
        The method to compare the others with. By default every pair is tested.
    measure : str, default="mean_cost"
        The column to compare.
    confidence : float, default=0.95
        The level of the interval.

    Returns
    -------
    DataFrame
        A row for each `dataset`, `method` and `baseline`, with `n_runs` and:

        - `difference`: method minus baseline, so negative where the method is cheaper;
        - `corrected_se`, the interval from `low` to `high`, and the two-sided `p_value`;
        - `p_holm`: `p_value` after Holm's adjustment for all the rows of this table;
        - `se` and `p_uncorrected`: the plain paired t-test, which applies to these rows only;
        - `wins`, `ties` and `losses`: the runs in which the method is lower, equal and higher.

    Examples
    --------
    >>> from cstext import BestConstantClassifier, RegressionReduction
    >>> from cstext.experiments import compare
    >>> methods = {"Constant": BestConstantClassifier(), "Regression": RegressionReduction()}
    >>> tests = paired_tests(compare(methods, "wine", runs=5, progress=False), "Constant")
    >>> tests[["method", "baseline", "wins"]]
           method  baseline  wins
    0  Regression  Constant     5
    """
    check_results(results, measure, "n_train", "n_test")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be strictly between 0 and 1, got {confidence}.")
    methods = results["method"].unique().tolist()
    if baseline is None:
        pairs = [(later, earlier) for earlier, later in combinations(methods, 2)]
    else:
        check_method_name("baseline", baseline, methods)
        pairs = [(method, baseline) for method in methods if method != baseline]
    rows = []
    for dataset, table in results.groupby("dataset", sort=False, observed=True):
        runs = {method: table[table["method"] == method] for method in methods}
        for method, reference in pairs:
            paired = runs[method].merge(runs[reference], on=[*_RUN_COLUMNS, "n_train", "n_test"])
            if len(paired):
                differences = (paired[f"{measure}_x"] - paired[f"{measure}_y"]).to_numpy()
                test_train_ratio = (paired["n_test"] / paired["n_train"]).mean()
                names = {"dataset": dataset, "method": method, "baseline": reference}
                rows.append(names | _compute_t_tests(differences, test_train_ratio, confidence))
    if not rows:
        raise ValueError(
            f"results has no (dataset, seed, run) that occurs for two of the methods "
            f"{format_labels(methods)}; a paired test requires at least one."
        )
    tests = pd.DataFrame(rows)
    tests.insert(tests.columns.get_loc("p_value") + 1, "p_holm", _adjust_by_holm(tests["p_value"]))
    return tests


def check_method_name(parameter: str, name: str, methods: list[str]) -> None:
    """Raise if `name`, the value of `parameter`, is not in `methods`."""
    if name not in methods:
        raise ValueError(
            f"{parameter} must be one of the methods {format_labels(methods)}, got {name!r}."
        )


def check_results(results: pd.DataFrame, *columns: str) -> None:
    """Raise if `results` is empty, lacks a key column or one of `columns`, or repeats a run."""
    keys = ["dataset", "method", *_RUN_COLUMNS]
    missing = [name for name in [*keys, *columns] if name not in results]
    if missing or results.empty:
        reason = f"no column {format_labels(missing)}" if missing else "no rows"
        raise ValueError(f"results has {reason}. Pass the table that compare returns.")
    if results[keys].isna().any(axis=None):
        raise ValueError(
            "results has a missing dataset, method, seed or run. pandas reads names such as 'NA' "
            "and 'None' as missing unless it is given keep_default_na=False."
        )
    if (is_duplicate := results.duplicated(keys)).any():
        first = results[is_duplicate].iloc[0]
        raise ValueError(
            f"Run {first['run']} of {first['method']!r} on {first['dataset']!r} occurs twice."
        )


def _compute_t_tests(
    differences: Vector, test_train_ratio: float, confidence: float
) -> dict[str, float]:
    J = len(differences)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = differences.mean()
        std = differences.std(ddof=1) if J > 1 else np.nan
        se, corrected_se = std * np.sqrt([1 / J, 1 / J + test_train_ratio])
        # Methods that always tie give 0 / 0, which is no evidence of a difference.
        t = np.abs(mean) / np.array([se, corrected_se]) if differences.any() else np.zeros(2)
    p_uncorrected, p_value = 2 * stats.t.sf(t, J - 1)
    margin = stats.t.ppf((1 + confidence) / 2, J - 1) * corrected_se
    return {
        "n_runs": J,
        "difference": mean,
        "corrected_se": corrected_se,
        "low": mean - margin,
        "high": mean + margin,
        "p_value": p_value,
        "se": se,
        "p_uncorrected": p_uncorrected,
        "wins": int((differences < 0).sum()),
        "ties": int((differences == 0).sum()),
        "losses": int((differences > 0).sum()),
    }


def _adjust_by_holm(p_values: pd.Series) -> pd.Series:
    ascending = p_values.dropna().sort_values()
    return (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1)
