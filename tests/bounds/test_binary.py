"""The bounds of the reductions to binary classification, against reference decoders."""

from itertools import combinations, product

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import cstext
from cstext import bounds, codes

PAIRWISE = [bounds.cost_sensitive_one_versus_one, bounds.weighted_all_pairs, bounds.one_versus_one]
BOUND_BY_ESTIMATOR = {
    cstext.FilterTree: bounds.filter_tree,
    cstext.CostSensitiveOneVersusOne: bounds.cost_sensitive_one_versus_one,
    cstext.WeightedAllPairs: bounds.weighted_all_pairs,
    cstext.OneVersusOne: bounds.one_versus_one,
    cstext.OneVersusAll: bounds.one_versus_all,
    cstext.SECOC: bounds.secoc,
}


def draw_costs(rng, count, K):
    """Skewed costs of either sign, with ties in every other row."""
    c = rng.exponential(size=(count, K)) ** 2 - 1
    c[::2] = c[::2].round()
    return c


def enumerate_answers(count):
    return np.array(list(product([-1.0, 1.0], repeat=count)))


def compute_worst_excess_cost(scores, c):
    """The excess cost when ties between the best scores go to the costliest class."""
    tied = scores >= scores.max(axis=1, keepdims=True) - 1e-12
    return np.where(tied, c, -np.inf).max(axis=1) - c.min(axis=1)


def count_votes(answers, K):
    wins = np.zeros((len(answers), K))
    for yes, (i, j) in zip(answers.T > 0, combinations(range(K), 2), strict=True):
        wins[:, j] += yes
        wins[:, i] += ~yes
    return wins


def decode_filter_tree(answers, K):
    queue = [np.full(len(answers), k) for k in range(K)]
    for yes in answers.T > 0:
        queue = [*queue[2:], np.where(yes, queue[1], queue[0])]
    return np.eye(K)[queue[0]]


def build_hadamard_rows(K):
    # Sylvester's H[i, j] is -1 to the number of bits that i and j share.
    rows = np.arange(1, 1 << (K - 1).bit_length())
    return (-1.0) ** np.bitwise_count(rows[:, None] & np.arange(K))


def decode_secoc(answers, K, low=0.0, high=1.0):
    H = build_hadamard_rows(K)
    shares = low + (high - low) * (answers > 0).reshape(len(answers), len(H), -1).mean(axis=2)
    return (0.5 - shares) @ H


@pytest.mark.parametrize("K", [2, 3, 4, 5])
@pytest.mark.parametrize("bound", PAIRWISE)
def test_pairwise_bounds_hold_for_every_outcome_and_are_attained(bound, K):
    answers = enumerate_answers(K * (K - 1) // 2)
    two_levels = np.triu(np.ones((K, K)))[1:]
    ratios = []
    for vector in [*draw_costs(np.random.default_rng(K), 40, K), *two_levels]:
        c = np.tile(vector, (len(answers), 1))
        excess, limit = compute_worst_excess_cost(count_votes(answers, K), c), bound(answers, c)
        assert np.all(excess <= limit + 1e-12)
        ratios.extend(excess[excess > 0] / limit[excess > 0])
    # With two classes the values are the costs, so the bound is loose by a factor of 2.
    assert max(ratios) == pytest.approx(0.5 if (bound, K) == (bounds.weighted_all_pairs, 2) else 1)


@pytest.mark.parametrize("K", range(2, 10))
def test_filter_tree_bound_holds_for_every_outcome_and_is_attained(K):
    answers = enumerate_answers(K - 1)
    for vector in draw_costs(np.random.default_rng(K), 40, K):
        c = np.tile(vector, (len(answers), 1))
        excess, limit = (
            compute_worst_excess_cost(decode_filter_tree(answers, K), c),
            bounds.filter_tree(answers, c),
        )
        assert np.all(excess <= limit + 1e-12)
        assert limit.min() == 0
        if len(set(vector)) == K:
            assert np.isclose(excess, limit)[excess > 0].any()


@pytest.mark.parametrize("K", [2, 3, 9])
def test_one_versus_all_bound_holds_and_is_attained(K):
    rng = np.random.default_rng(K)
    c = draw_costs(rng, 5000, K)
    answers = (2 * (c == c.min(axis=1, keepdims=True)) - 1 + rng.normal(size=c.shape)).round()
    excess, limit = compute_worst_excess_cost(answers, c), bounds.one_versus_all(answers, c)
    assert np.all(excess <= limit)
    assert np.any((excess == limit) & (excess > 0))


@pytest.mark.parametrize("K", [2, 3, 4, 5, 8, 11])
@pytest.mark.parametrize("T", [1, 3, 10, 40])
@pytest.mark.parametrize("narrow", [False, True])
def test_secoc_bound_holds(K, T, narrow):
    rng = np.random.default_rng([K, T])
    c, H = draw_costs(rng, 1000, K), build_hadamard_rows(K)
    # Narrow ranges leave many shares outside.
    low, high = np.sort(rng.random((2, len(H))), axis=0) if narrow else np.outer([0, 1], H[:, 0])
    excess_costs = c - c.min(axis=1, keepdims=True)
    shares = excess_costs @ (H.T > 0) / np.maximum(excess_costs.sum(axis=1, keepdims=True), 1e-300)
    shares += 10 ** rng.uniform(-3, 0, (len(c), 1)) * rng.normal(size=shares.shape)
    thresholds = np.linspace(low, high, 2 * T + 1)[1::2].T
    answers = (shares[:, :, None] - thresholds).reshape(len(c), -1)
    answers[::3] *= rng.choice([1, -1], answers[::3].shape, p=[0.9, 0.1])
    excess = compute_worst_excess_cost(decode_secoc(answers, K, low, high), c)
    assert excess.any()
    assert np.all(excess <= bounds.secoc(answers, c, (low, high)) + 1e-9)


@pytest.mark.parametrize(
    ("c", "T", "yes"),
    [
        ([0, 2, 9, 9], 10, [5, 1, 5]),  # No answer with weight is wrong: the second term alone.
        ([0, 20], 10, [5]),
        ([0, 4, 8, 8], 1000, [500, 200, 500]),  # Fine thresholds: the first term alone.
    ],
)
def test_secoc_bound_is_attained(c, T, yes):
    c = np.array([c], dtype=float)
    answers = (np.array(yes)[:, None] - np.arange(T) - 0.5).reshape(1, -1)
    excess = compute_worst_excess_cost(decode_secoc(answers, c.shape[1]), c)
    assert bounds.secoc(answers, c) == pytest.approx(excess, rel=0.006)


@pytest.mark.parametrize("K", [2, 3, 6])
@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier(max_depth=2, random_state=0)])
@pytest.mark.parametrize("method", BOUND_BY_ESTIMATOR)
def test_bounds_hold_for_the_decisions_of_fitted_estimators(method, learner, K):
    rng = np.random.default_rng(K)
    X = rng.normal(size=(500, 2))
    c = np.exp(X @ rng.normal(size=(2, K)) + 0.3 * rng.normal(size=(500, K))) - 5
    model = method(learner).fit(X[:100], costs=c[:100])
    excess = c[np.arange(500), model.predict(X)] - c.min(axis=1)
    extra = [model.share_range_] if method is cstext.SECOC else []
    limit = BOUND_BY_ESTIMATOR[method](model.answers(X), c, *extra)
    assert excess.any()
    assert np.all(excess <= limit + 1e-6 * np.ptp(c, axis=1))
    # Negating the answers must increase the bound, which verifies their sign convention.
    assert limit.mean() < 0.5 * BOUND_BY_ESTIMATOR[method](-model.answers(X), c, *extra).mean()


@pytest.mark.parametrize("bound", BOUND_BY_ESTIMATOR.values())
def test_bounds_keep_leading_axes_and_scale_with_the_costs(bound):
    rng = np.random.default_rng(0)
    count = 2 if bound is bounds.filter_tree else 3
    answers, c = rng.normal(size=(4, 5, count)), rng.normal(size=(4, 5, 3))
    limit = bound(answers, c)
    assert limit[2, 3] == pytest.approx(bound(answers[2, 3], c[2, 3]))
    np.testing.assert_allclose(bound(answers, 7 * c - 100), 7 * limit)
    np.testing.assert_array_equal(bound(answers > 0, c), limit)


@pytest.mark.parametrize("bound", BOUND_BY_ESTIMATOR.values())
@pytest.mark.parametrize(
    ("answers", "c", "message"),
    [
        (np.ones((2, 5)), np.eye(3)[:2], "one answer to each question"),
        (np.ones((1, 3)), np.eye(3), "one answer to each question"),
        ([[np.nan]], [[0, 1]], "answers must be finite"),
        ([[1]], [[0, np.inf]], "costs must be finite"),
        ([[1]], [[0]], "at least two classes"),
    ],
)
def test_invalid_input_raises(bound, answers, c, message):
    with pytest.raises(ValueError, match=message):
        bound(answers, c)


@pytest.mark.parametrize("share_range", [(1, 0), (0, 0.5, 1), np.ones((2, 2))])
def test_invalid_share_range_raises(share_range):
    with pytest.raises(ValueError, match="share_range"):
        bounds.secoc(np.ones(3), [0, 1, 2], share_range)


@pytest.mark.parametrize("K", range(2, 20))
def test_class_shares_inverts_subset_shares(K):
    c = np.random.default_rng(K).dirichlet(np.ones(K), size=5)
    np.testing.assert_array_equal(codes.hadamard_subsets(K), build_hadamard_rows(K) > 0)
    np.testing.assert_allclose(codes.class_shares(codes.subset_shares(3 * c), K), c)
