"""Each population minimiser, against a search over the expected loss itself."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cstext import bounds, losses, minimizers

MINIMIZERS = [getattr(minimizers, name) for name in minimizers.__all__]


def generate_problems():
    """Matrices with ties, profits and an extra decision, and posteriors with a zero."""
    rng = np.random.default_rng(0)
    for n in range(40):
        p = rng.dirichlet(np.ones(3)) * [1, 1, n % 4 > 0]
        yield p / p.sum(), rng.integers(-2, 6, (3, 3 + n % 2)).astype(float)


def compute_expected_loss(loss, outputs, p, M):
    """The expected loss of each row of `outputs`."""
    by_class = [loss(outputs, np.broadcast_to(c, outputs.shape)) for c in M]
    return np.tensordot(p, by_class, 1)


@pytest.mark.parametrize(
    ("minimizer", "loss"),
    [
        (minimizers.squared, losses.squared),
        (minimizers.absolute, losses.absolute),
        (minimizers.one_sided, lambda r, c: losses.one_sided(r, c, losses.directions(c))),
        (
            lambda p, M: minimizers.smooth_one_sided(p, M, width=0.5).clip(-99, 99),
            lambda r, c: losses.smooth_one_sided(r, c, losses.directions(c), width=0.5),
        ),
    ],
)
def test_regression_minimizer_is_optimal_on_a_grid(minimizer, loss):
    for p, M in generate_problems():
        grid = np.tile(np.linspace(-10, 15, 2501)[:, None], M.shape[1])
        minimum = compute_expected_loss(loss, minimizer(p, M)[None], p, M)[0]
        assert (minimum <= compute_expected_loss(loss, grid, p, M).min(axis=0) + 1e-12).all()


@pytest.mark.parametrize("name", ["weighted_likelihood", "sigmoid", "lee_lin_wahba"])
def test_score_minimizer_is_optimal_on_a_grid(name):
    loss = getattr(losses, name)
    for p, M in generate_problems():
        grid = np.array(list(itertools.product(np.linspace(-3, 3, 25), repeat=M.shape[1] - 1)))
        grid = np.column_stack([grid, np.zeros(len(grid))])
        best = getattr(minimizers, name)(p, M)
        scores = best if name == "lee_lin_wahba" else np.log(best + 1e-300)
        assert (
            compute_expected_loss(loss, scores[None], p, M)[0]
            <= compute_expected_loss(loss, grid, p, M).min() + 1e-12
        )
        assert (p @ M)[best.argmax()] == pytest.approx((p @ M).min())


def test_the_excess_hinge_loss_bounds_the_regret():
    for p, M in generate_problems():
        f = np.random.default_rng(1).normal(size=(500, M.shape[1]))
        minimum = compute_expected_loss(
            bounds.lee_lin_wahba, minimizers.lee_lin_wahba(p, M)[None], p, M
        )
        regret = (p @ M)[f.argmax(axis=1)] - (p @ M).min()
        assert (
            regret <= compute_expected_loss(bounds.lee_lin_wahba, f, p, M) - minimum + 1e-9
        ).all()


def test_never_cheapest_decision_is_estimated_at_its_maximum_cost():
    M = [[0, 5, 1], [9, 0, 3]]
    assert_array_equal(minimizers.one_sided([[1, 1e-300], [1, 0]], M)[:, 2], [3, 1])
    assert_array_equal(minimizers.smooth_one_sided([1, 0], M), [-np.inf, np.inf, np.inf])


@pytest.mark.parametrize("minimizer", MINIMIZERS)
def test_leading_axes_are_kept(minimizer):
    rng = np.random.default_rng(0)
    p, M = rng.dirichlet(np.ones(3), (2, 5)), rng.random((3, 4))
    assert_allclose(minimizer(p, M), [[minimizer(each, M) for each in row] for row in p])


@pytest.mark.parametrize("minimizer", MINIMIZERS)
def test_invalid_input_raises(minimizer):
    for p, M, message in [
        ([0.5, 0.6], np.eye(2), "sum to 1"),
        ([1.5, -0.5], np.eye(2), "non-negative"),
        ([0.5, 0.5], np.eye(3), "a row for each of the 2"),
        ([0.5, 0.5], [[0, np.nan], [1, 0]], "finite|NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            minimizer(p, M)
