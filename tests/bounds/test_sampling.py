import itertools

import numpy as np
import pytest
from scipy import optimize, stats

from cstext.bounds import effective_sample_size, scarcity_bound, selection_bound


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_effective_size_gives_the_variance_of_a_weighted_bernoulli_mean(unit):
    weights = np.random.default_rng(0).exponential(size=(3, 8))
    outcomes = np.array(list(itertools.product([0, 1], repeat=8)))
    variance = (outcomes @ weights.T / weights.sum(axis=1)).var(axis=0)
    np.testing.assert_allclose(effective_sample_size(unit * weights), 0.25 / variance)


@pytest.mark.parametrize(("n", "n_alternatives"), [(20, 1), (200, 50), (2000, 10_000)])
def test_classifier_at_the_selection_bound_is_selected_with_probability_below_delta(
    n, n_alternatives
):
    gap, errors = selection_bound(n, n_alternatives + 1, 0.05), np.arange(n + 1)
    p_suboptimal_selected = 1 - stats.binom.sf(errors, n, 0.5 + gap / 2) ** n_alternatives
    assert stats.binom.pmf(errors, n, 0.5 - gap / 2) @ p_suboptimal_selected < 0.05


@pytest.mark.parametrize(("n", "pcf"), [(0, 0.9), (3, 2 / 3), (5, 0.9), (60, 0.99)])
def test_scarcity_bound_equals_the_minimax_excess_risk(n, pcf):
    # The variables: the probability of deciding positive after each count, and the worst excess.
    common, rare = stats.binom.pmf(np.arange(n + 1), n, [[0], [min(2 * (1 - pcf) / pcf, 1)]])
    best = optimize.linprog(
        np.r_[np.zeros(n + 1), 1], [np.r_[common, -1], np.r_[-rare, -1]], [0, -1], bounds=(0, 1)
    )
    assert scarcity_bound(n, pcf) == pytest.approx(best.fun, abs=1e-7)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (effective_sample_size, [[]], "not all zero"),
        (effective_sample_size, [[1, -1]], "non-negative"),
        (effective_sample_size, [[1, np.nan]], "finite"),
        (selection_bound, [10, 5, 95], "delta"),
        (scarcity_bound, [10, 0.5], "2/3"),
    ],
)
def test_invalid_input_raises(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
