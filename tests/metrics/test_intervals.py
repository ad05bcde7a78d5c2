"""Standard errors and savings against SciPy, a loop, and simulated coverage."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from cstext.metrics import savings, standard_error

rng = np.random.default_rng(0)
paid = pd.DataFrame(rng.exponential(size=(60, 3)), columns=["$5-$10", "<b>", "ours"])
unequal_groups = rng.choice(list("abcdefgh"), 60)


@pytest.mark.parametrize("size", [1, 4])
def test_equal_groups_without_skew_give_the_paired_t_interval_of_their_means(size):
    half = np.random.default_rng(0).exponential(size=30 - 30 % size)
    saved = 0.1 + np.r_[half, np.zeros(60 - 2 * len(half)), -half]
    paid = pd.DataFrame({"ours": np.arange(60.0), "<b>": np.arange(60) + saved})
    groups = np.arange(60) // size
    table = savings(paid, "ours", groups=groups if size > 1 else None, confidence=0.9)
    means = paid.groupby(groups).mean()
    _, saving, _, margin = table.loc["<b>"]
    expected = stats.ttest_rel(means["<b>"], means["ours"]).confidence_interval(0.9)
    assert_allclose([saving - margin, saving + margin], expected)
    assert table["mean_cost"].to_dict() == pytest.approx(paid.mean().to_dict())


def test_unequal_groups_match_the_sum_over_within_group_pairs():
    d = (paid["ours"] - paid["ours"].mean()).tolist()
    pairs = sum(
        d[m] * d[n] for m, n in np.ndindex(60, 60) if unequal_groups[m] == unequal_groups[n]
    )
    for scale in (1e-9, 1, 1e9):
        error = standard_error(scale * (paid["ours"] - 3), unequal_groups)
        assert error == pytest.approx(scale * np.sqrt(8 / 7 * pairs) / 60, rel=1e-9, abs=0)


def test_interval_has_nominal_coverage_only_with_groups():
    rng = np.random.default_rng(1)
    groups = np.arange(100).repeat(rng.integers(1, 8, size=100))
    noise = rng.normal(size=(100, 2000))[groups] + rng.normal(size=(len(groups), 2000))
    policies = pd.DataFrame(noise).assign(ours=0.0)
    by_group, by_row = (
        savings(policies, "ours", groups=grouping)[:-1] for grouping in (groups, None)
    )
    assert 0.935 < np.mean(by_group["saving"].abs() < by_group["margin"]) < 0.965
    assert np.mean(by_row["saving"].abs() < by_row["margin"]) < 0.85


def simulate_intervals(saved, groups=None):
    """Return the coverage of 0, and the median ratio of the margin to that of Student's t."""
    table = savings(pd.DataFrame(saved).assign(ours=0.0), "ours", groups=groups)[:-1]
    group_count = len(saved) if groups is None else len(np.unique(groups))
    ratio = table["margin"] / table["standard_error"] / stats.t.ppf(0.975, group_count - 1)
    return np.mean(table["saving"].abs() <= table["margin"]), ratio.median()


@pytest.mark.parametrize(
    ("distribution", "sign"),
    [
        (stats.lognorm(2), 1),
        (stats.lognorm(2), -1),
        (stats.rv_discrete(values=([-1, 0, 100], [0.2, 0.79, 0.01])), 1),
        (stats.rv_discrete(values=([-100, 0, 100], [0.005, 0.975, 0.02])), 1),
    ],
)
def test_coverage_is_at_least_90_percent_on_skewed_savings(distribution, sign):
    saved = distribution.rvs(size=(300, 3000), random_state=0) - distribution.mean()
    assert simulate_intervals(sign * saved)[0] >= 0.9


def test_coverage_is_at_least_90_percent_on_skewed_groups():
    groups = np.arange(300).repeat(3)
    saved = stats.lognorm(2).rvs(size=(300, 2000), random_state=0) - np.exp(2)
    assert simulate_intervals(saved[groups], groups)[0] >= 0.9


@pytest.mark.parametrize(
    ("distribution", "row_count"),
    [(stats.norm(), 30), (stats.uniform(), 30), (stats.expon(), 300), (stats.bernoulli(0.2), 300)],
)
def test_light_tails_keep_the_nominal_coverage_and_width(distribution, row_count):
    saved = distribution.rvs(size=(row_count, 3000), random_state=0) - distribution.mean()
    coverage, width_ratio = simulate_intervals(saved)
    assert 0.935 < coverage < 0.965
    assert width_ratio < 1.05


def test_one_row_has_no_standard_error():
    assert savings(paid[:1], "ours")[["standard_error", "margin"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (paid.drop(columns="ours"), {}, "one column 'ours'"),
        (paid.shift(), {}, r"paid\[0, 0\] is nan"),
        (paid[:0], {}, "shape"),
        (paid, {"confidence": 95}, "between 0 and 1"),
        (paid, {"groups": unequal_groups[1:]}, "each of 60 rows"),
        (paid, {"groups": pd.Series(unequal_groups)[::-1]}, "index of groups"),
        ({"ours": paid["ours"], "other": paid["ours"][::-1]}, {}, "index of paid"),
        (dict(paid), {"groups": pd.Series(unequal_groups)[::-1]}, "index of groups"),
    ],
)
def test_invalid_input_raises(table, options, message):
    with pytest.raises(ValueError, match=message):
        savings(table, "ours", **options)
