import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import hinge_loss, mean_absolute_error, mean_pinball_loss, mean_squared_error

from cstext import losses


def compute_overestimate_loss(estimates, targets):
    return losses.one_sided(estimates, targets, +1)


LOSSES = [losses.absolute, losses.squared, compute_overestimate_loss]


@pytest.fixture
def estimates_and_targets():
    return np.random.default_rng(0).normal(size=(2, 200))


def test_two_sided_losses_agree_with_scikit_learn(estimates_and_targets):
    r, t = estimates_and_targets
    assert losses.absolute(r, t).mean() == pytest.approx(mean_absolute_error(t, r))
    assert losses.squared(r, t).mean() == pytest.approx(mean_squared_error(t, r))


@pytest.mark.parametrize(("direction", "alpha"), [(+1, 0), (-1, 1)])
def test_one_sided_loss_is_an_extreme_pinball_loss(estimates_and_targets, direction, alpha):
    r, t = estimates_and_targets
    expected = mean_pinball_loss(t, r, alpha=alpha)
    assert losses.one_sided(r, t, direction).mean() == pytest.approx(expected)


def test_the_two_sides_add_up_to_direction_zero_and_to_the_absolute_loss(estimates_and_targets):
    both = losses.one_sided(*estimates_and_targets, +1) + losses.one_sided(
        *estimates_and_targets, -1
    )
    assert_array_equal(both, losses.one_sided(*estimates_and_targets, 0))
    assert_array_equal(both, losses.absolute(*estimates_and_targets))


def test_each_entry_has_its_own_direction():
    loss = losses.one_sided([[7, 7, 7], [2, 2, 2]], 5, [[+1, -1, 0], [+1, -1, 0]])
    assert_array_equal(loss, [[2, 0, 2], [0, 3, 3]])


def test_one_sided_loss_of_zero_one_costs_is_half_the_hinge_loss(estimates_and_targets):
    score, z = 2 * estimates_and_targets[0], np.sign(estimates_and_targets[1])
    loss = losses.one_sided((1 - score) / 2, (1 - z) / 2, z)
    assert loss.mean() == pytest.approx(hinge_loss(z, score) / 2)


@pytest.mark.parametrize("loss", LOSSES)
def test_losses_keep_leading_axes_and_do_not_mutate_inputs(estimates_and_targets, loss):
    estimates_and_targets.setflags(write=False)
    r, t = estimates_and_targets
    stacked = loss(r.reshape(5, 10, 4), t.reshape(5, 10, 4))
    assert_array_equal(stacked, loss(r, t).reshape(5, 10, 4))
    assert loss(r[0], t[0]) == stacked[0, 0, 0]


def test_small_integer_types_do_not_overflow():
    r, t = np.array([[1, 200], [3, 0]], dtype=np.uint8)
    assert_allclose(losses.absolute(r, t), [2, 200])
    assert_allclose(losses.squared(r, t), [4, 40000])


@pytest.mark.parametrize("n_classes", [1, 2, 5])
def test_directions_mark_every_cheapest_class(n_classes):
    costs = np.random.default_rng(1).integers(-2, 2, size=(100, n_classes))
    expected = [[1 if cost == min(row) else -1 for cost in row] for row in costs.tolist()]
    assert_array_equal(losses.directions(costs), expected)
    assert_array_equal(losses.directions(1e-12 * costs), expected)
    assert_array_equal(losses.directions(costs + 1e9), expected)
    stacked = losses.directions(costs.reshape(4, 25, n_classes))
    assert_array_equal(stacked.reshape(costs.shape), expected)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("estimates", "targets", "message"),
    [
        ([1, 2], [1, 2, 3], r"targets has shape \(3,\), but estimates has shape \(2,\)"),
        ([1, 2], [[1], [2]], r"targets has shape \(2, 1\)"),
        ([1, np.nan], [1, 2], r"estimates\[1\] is nan"),
        ([[1, 2]], [[1, -np.inf]], r"targets\[0, 1\] is -inf"),
        ([1, 2], np.inf, "targets is inf"),
        (["cold", "flu"], [1, 2], "estimates must be a rectangular array of numbers"),
    ],
)
def test_invalid_arrays_raise(loss, estimates, targets, message):
    with pytest.raises(ValueError, match=message):
        loss(estimates, targets)


@pytest.mark.parametrize(
    ("direction", "message"),
    [
        (2, "it holds 2"),
        ([1, 0.5], "it holds 0.5"),
        ([1, np.nan], r"direction\[1\] is nan"),
        ([1, 1, 1], r"direction has shape \(3,\)"),
        ([True, False], "not booleans"),
    ],
)
def test_invalid_directions_raise(direction, message):
    with pytest.raises(ValueError, match=message):
        losses.one_sided([1, 2], [2, 1], direction)


@pytest.mark.parametrize(
    ("costs", "message"),
    [(3, "last axis"), ([[], []], "last axis"), ([[0, 1], [np.nan, 0]], r"costs\[1, 0\] is nan")],
)
def test_directions_raises_on_invalid_costs(costs, message):
    with pytest.raises(ValueError, match=message):
        losses.directions(costs)
