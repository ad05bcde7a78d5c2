"""The weighted likelihood and the sigmoid loss: their formulas, derivatives and bounds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, log_softmax, softmax

from cstext import bounds, losses
from cstext.losses.derivatives import SigmoidLoss, WeightedLikelihoodLoss

LOSSES_AND_GRADIENTS = [
    (losses.sigmoid, losses.sigmoid_gradient),
    (losses.weighted_likelihood, losses.weighted_likelihood_gradient),
]


def make_scores_and_costs(K, n=500, single=False):
    rng = np.random.default_rng(K)
    return 3 * rng.normal(size=n if single else (n, K)), rng.integers(-3, 9, (n, K)).astype(float)


def test_two_classes_give_the_published_equations():
    rng = np.random.default_rng(0)
    f, y, c = 30 * rng.normal(size=200), rng.choice([-1, 1], 200), rng.exponential(size=200)
    costs = np.column_stack([c * (y > 0), c * (y < 0)])
    for scores in (f, np.column_stack([0 * f, f])):
        assert_allclose(losses.sigmoid(scores, costs), c * expit(-y * f))
        assert_allclose(
            losses.weighted_likelihood(scores, costs), -c * log_expit(y * f), atol=1e-14
        )


@pytest.mark.parametrize("K", [2, 3, 7])
def test_multiclass_losses_equal_their_formulas(K):
    f, c = make_scores_and_costs(K)
    savings = c.max(axis=1, keepdims=True) - c
    assert_allclose(losses.sigmoid(f, c), (c * softmax(f, axis=1)).sum(axis=1), atol=1e-12)
    assert_allclose(losses.weighted_likelihood(f, c), -(savings * log_softmax(f, axis=1)).sum(1))


@pytest.mark.parametrize(("loss", "gradient"), LOSSES_AND_GRADIENTS)
@pytest.mark.parametrize(("K", "single"), [(2, True), (2, False), (5, False)])
def test_gradients_match_finite_differences(loss, gradient, K, single):
    f, c = make_scores_and_costs(K, single=single)
    steps = [1e-5] if single else 1e-5 * np.eye(K)
    differences = np.array([(loss(f + step, c) - loss(f - step, c)) / 2e-5 for step in steps])
    assert_allclose(gradient(f, c), differences.T.reshape(f.shape), atol=1e-7)


@pytest.mark.parametrize(("K", "J"), [(2, 1), (4, 4)])
@pytest.mark.parametrize("loss_class", [WeightedLikelihoodLoss, SigmoidLoss])
def test_hessian_is_an_upper_bound_and_exact_for_the_likelihood(loss_class, K, J):
    f, c = make_scores_and_costs(K)
    f, loss = f.T[:J], loss_class(c)
    compute_hessian = loss(f).compute_hessian
    hessian_bound = np.array([compute_hessian([n], np.ones((1, 1))) for n in range(len(c))])
    Z = np.random.default_rng(0).normal(size=(len(c), 3))
    summed = np.einsum("njk,na,nb->jakb", hessian_bound, Z, Z).reshape(3 * J, -1)
    assert_allclose(compute_hessian(np.arange(len(c)), Z), summed, atol=1e-10)
    steps = 1e-5 * np.eye(J)[..., None]
    hessian = np.array([(loss(f + h).gradient - loss(f - h).gradient) / 2e-5 for h in steps]).T
    assert np.linalg.eigvalsh(hessian_bound).min() > -1e-12
    assert np.linalg.eigvalsh(hessian_bound - hessian).min() > -1e-7
    if loss_class is WeightedLikelihoodLoss:
        assert_allclose(hessian_bound, hessian, atol=1e-7)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("margin", [1e3, 1e30, 1e300])
def test_extreme_margins_reach_the_limits(margin):
    c = [[2, 0], [2, 0]]
    for f in ([margin, -margin], [[0, margin], [0, -margin]]):
        assert_allclose(losses.sigmoid(f, c), [0, 2], atol=1e-60)
        assert_allclose(losses.weighted_likelihood(f, c), [0, 2 * margin], atol=1e-60)
        assert_allclose(losses.sigmoid_gradient(f, c), 0, atol=1e-60)
        assert np.abs(losses.weighted_likelihood_gradient(f, c)).max() == pytest.approx(2)


@pytest.mark.parametrize("K", [2, 3, 10])
def test_bounds_hold_in_sequence(K):
    f, c = make_scores_and_costs(K, n=20_000)
    intermediate_bound = bounds.sigmoid_by_likelihood(f, c)
    assert (losses.sigmoid(f, c) <= intermediate_bound + 1e-9).all()
    assert (intermediate_bound <= c.min(axis=1) + losses.weighted_likelihood(f, c) + 1e-9).all()
    assert (bounds.regret(-f, c) <= bounds.sigmoid(f, c) + 1e-9).all()
    assert (bounds.sigmoid(f, c) <= bounds.weighted_likelihood(f, c) + 1e-9).all()


@pytest.mark.parametrize("K", [2, 3, 10])
def test_factor_K_in_the_bound_is_tight(K):
    f, c = np.zeros(K), np.eye(K)[0] + 5
    assert bounds.regret(-f, c) == 1
    assert bounds.sigmoid(f, c) == pytest.approx(1)
    assert losses.sigmoid(f, c) - 5 == pytest.approx(1 / K)


@pytest.mark.parametrize("function", [losses.sigmoid, bounds.weighted_likelihood])
def test_invalid_input_raises(function):
    with pytest.raises(ValueError, match="shape"):
        function([0, 1], [[0, 1, 2], [0, 1, 2]])
    with pytest.raises(ValueError, match="scores must be finite"):
        function([np.nan], [[0, 1]])


@pytest.mark.parametrize(("K", "J", "trace_factor"), [(2, 1, 1), (4, 4, 2)])
@pytest.mark.parametrize("loss_class", [WeightedLikelihoodLoss, SigmoidLoss])
def test_curvatures_are_proportional_to_the_hessian_trace(loss_class, K, J, trace_factor):
    f, c = make_scores_and_costs(K, n=20)
    derivatives = loss_class(c)(f.T[:J])
    traces = [derivatives.compute_hessian([n], np.ones((1, 1))).trace() for n in range(len(c))]
    assert_allclose(trace_factor * derivatives.compute_curvatures(), traces)
