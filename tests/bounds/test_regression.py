import itertools
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cstext import bounds

BOUNDS = [bounds.absolute, bounds.squared, bounds.one_sided]
ROW_FUNCTIONS = [bounds.regret, *BOUNDS]


def draw_estimates_and_costs(n_classes, ties=False, n_rows=2000):
    """Estimates, with noise from 0.01 to 10, of cost rows whose minimum is not zero."""
    rng = np.random.default_rng(n_classes)
    costs = rng.normal(0, 2, size=(n_rows, n_classes))
    estimates = costs + 10 ** rng.uniform(-2, 1, size=(n_rows, 1)) * rng.normal(size=costs.shape)
    return (estimates.round(), costs.round()) if ties else (estimates, costs)


def make_tied_estimates(share, n_classes):
    """Exact estimates, but the two cheapest classes tie at `share` of the gap between them."""
    costs = np.sort(draw_estimates_and_costs(n_classes)[1], axis=1)
    costs[:, [0, 1]] = costs[:, [1, 0]]  # The tie goes to the first class: make it costlier.
    gap = costs[:, 0] - costs[:, 1]
    estimates = costs.copy()
    estimates[:, :2] = (costs[:, 1] + share * gap)[:, None]
    return estimates, costs, gap


@pytest.mark.parametrize("ties", [False, True])
def test_values_agree_with_the_definitions_written_as_loops(ties):
    estimates, costs = draw_estimates_and_costs(4, ties, n_rows=200)
    expected = []
    for r, c in zip(estimates.tolist(), costs.tolist(), strict=True):
        pairs = list(zip(r, c, strict=True))
        expected.append(
            [
                c[r.index(min(r))] - min(c),
                sum(abs(r_k - c_k) for r_k, c_k in pairs),
                math.sqrt(2) * math.dist(r, c),
                sum(max(r_k - c_k if c_k == min(c) else c_k - r_k, 0) for r_k, c_k in pairs),
            ]
        )
    assert_allclose(np.transpose([f(estimates, costs) for f in ROW_FUNCTIONS]), expected)


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize("n_classes", [2, 3, 26])
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_bounds_hold(bound, n_classes, ties, scale):
    estimates, costs = (scale * array for array in draw_estimates_and_costs(n_classes, ties))
    regret = bounds.regret(estimates, costs)
    assert np.mean(regret > 0) > 0.05
    assert np.all(regret <= bound(estimates, costs) * (1 + 1e-12))


@pytest.mark.parametrize("bound", BOUNDS)
def test_bounds_hold_and_are_attained_on_a_whole_grid(bound):
    grid = np.array(list(itertools.product(range(-1, 4), repeat=6)))
    estimates, costs = grid[:, :3], grid[:, 3:]
    regret = bounds.regret(estimates, costs)
    assert np.min((bound(estimates, costs) - regret)[regret > 0]) == 0


@pytest.mark.parametrize("ties", [False, True])
def test_one_sided_bound_is_tighter_than_the_absolute_bound(ties):
    saving = bounds.absolute(*draw_estimates_and_costs(5, ties)) - bounds.one_sided(
        *draw_estimates_and_costs(5, ties)
    )
    assert saving.min() == 0
    assert np.mean(saving > 0) > 0.4


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize("share", [0, 0.3, 0.5, 0.9])
def test_equality_where_two_estimates_tie_between_their_costs(n_classes, share):
    estimates, costs, gap = make_tied_estimates(share, n_classes)
    for f in (bounds.regret, bounds.absolute, bounds.one_sided):
        assert_allclose(f(estimates, costs), gap)
    # The squared bound is attained only half way.
    assert_allclose(bounds.squared(estimates, costs), gap * math.sqrt(1 + (2 * share - 1) ** 2))


def test_one_sided_equality_holds_with_overestimated_costlier_classes():
    estimates, costs, gap = make_tied_estimates(0.3, 6)
    estimates[:, 2:] += 10
    assert_allclose(bounds.regret(estimates, costs), gap)
    assert_allclose(bounds.one_sided(estimates, costs), gap)
    assert_allclose(bounds.absolute(estimates, costs), gap + 40)


def test_underestimating_any_tied_cheapest_class_has_zero_loss():
    assert bounds.one_sided([-5, -7, 9], [2, 2, 3]) == 0
    assert bounds.one_sided([2, 6, 9], [2, 2, 3]) == 4


@pytest.mark.parametrize("f", ROW_FUNCTIONS)
def test_bounds_are_shift_invariant_and_scale_equivariant(f):
    estimates, costs = draw_estimates_and_costs(4, ties=True)
    shift = np.arange(len(costs))[:, None] - 1000
    assert_allclose(f(8 * estimates + shift, 8 * costs + shift), 8 * f(estimates, costs))


@pytest.mark.parametrize("f", ROW_FUNCTIONS)
def test_leading_axes_are_kept_and_inputs_are_not_mutated(f):
    estimates, costs = draw_estimates_and_costs(3, n_rows=20)
    estimates.setflags(write=False)
    costs.setflags(write=False)
    flat = f(estimates, costs)
    assert_array_equal(f(estimates.reshape(4, 5, 3), costs.reshape(4, 5, 3)), flat.reshape(4, 5))
    assert f(estimates[7], costs[7]) == flat[7]
    assert f(estimates[:0], costs[:0]).shape == (0,)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_excess_risk_bound_is_the_excess_squared_loss_and_holds(n_classes):
    rng = np.random.default_rng(0)
    M = rng.uniform(0, 10, size=(n_classes, n_classes))
    np.fill_diagonal(M, 0)
    posteriors = rng.dirichlet(np.ones(n_classes), size=(50, 4))
    expected_costs = posteriors @ M
    estimates = expected_costs + rng.normal(size=expected_costs.shape)

    def compute_squared_risk(r):
        return np.sum(posteriors * np.sum((r[..., None, :] - M) ** 2, axis=-1), axis=-1).mean(-1)

    bound = bounds.excess_risk_bound(estimates, expected_costs)
    assert_allclose(
        bound**2, 2 * (compute_squared_risk(estimates) - compute_squared_risk(expected_costs))
    )
    excess_risk = bounds.regret(estimates, expected_costs).mean(axis=-1)
    assert excess_risk.max() > 0
    assert np.all(excess_risk <= bound)


def test_excess_risk_bound_is_attained_when_every_gap_is_the_same_and_split_evenly():
    expected_costs = np.arange(10)[:, None] + [3, 0, 8]
    estimates = expected_costs + np.array([-1.5, 1.5, 0])
    assert bounds.regret(estimates, expected_costs).mean() == 3
    assert bounds.excess_risk_bound(estimates, expected_costs) == 3


@pytest.mark.parametrize("shape", [(3,), (0, 3)])
def test_excess_risk_bound_needs_rows(shape):
    with pytest.raises(ValueError, match="N >= 1"):
        bounds.excess_risk_bound(np.ones(shape), np.ones(shape))


@pytest.mark.parametrize("f", [*ROW_FUNCTIONS, bounds.excess_risk_bound])
@pytest.mark.parametrize(
    ("estimates", "costs", "message"),
    [
        ([[1, 2]], [[1, 2, 3]], r"costs has shape \(1, 3\), but estimates has shape \(1, 2\)"),
        ([[1, 2], [3, 4]], [1, 2], r"costs has shape \(2,\)"),
        ([[1, 2]], 0, "costs must have one entry for each class"),
        ([[]], [[]], "estimates must have one entry for each class"),
        ([[1, np.nan]], [[1, 2]], r"estimates\[0, 1\] is nan"),
        ([[1, 2]], [[np.inf, 2]], r"costs\[0, 0\] is inf"),
        ([[1, 2], [3, 4]], [[1, 2], [3]], "costs must be a rectangular array"),
    ],
)
def test_invalid_arrays_raise(f, estimates, costs, message):
    with pytest.raises(ValueError, match=message):
        f(estimates, costs)


def test_costs_with_unsorted_columns_raise():
    costs = pd.DataFrame({"ok": [5.0], "fraud": [0.0]})
    with pytest.raises(ValueError, match="not sorted"):
        bounds.filter_tree([[1]], costs)
    assert bounds.filter_tree([[1]], costs.sort_index(axis=1)) == 5
