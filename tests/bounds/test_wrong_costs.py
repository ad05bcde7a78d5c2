"""The bounds for a wrong cost matrix against enumeration in small random problems."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cstext.bounds import cost_range, regret, wrong_matrix, wrong_ranking


def generate_problems(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        K, decisions = rng.integers(2, 4, size=2)
        p, M = rng.dirichlet(np.full(K, 0.5), 4), rng.normal(size=(K, decisions))
        yield p, M, M + rng.choice([0.1, 1, 10]) * rng.normal(size=M.shape)


def test_wrong_matrix_bound_holds_and_is_attained():
    max_ratio = 0
    for p, M, assumed in generate_problems(500):
        regrets, bound = regret(p @ assumed, p @ M), wrong_matrix(p, M, assumed)
        assert (regrets <= bound + 1e-12).all()
        max_ratio = max(max_ratio, (regrets / np.maximum(bound, 1e-6)).max())
        assert not wrong_matrix(p, M, M + assumed[:, :1]).round(12).any()
    assert max_ratio == pytest.approx(1)


def test_wrong_ranking_bound_holds_for_every_pair_and_is_attained():
    max_ratio = 0
    for p, M, assumed in generate_problems(100):
        for j, k in product(range(M.shape[1]), repeat=2):
            error = abs(p @ (M[:, j] - M[:, k]) - p @ (assumed[:, j] - assumed[:, k]))
            bound = wrong_ranking(p, M, assumed, [j] * 4, [k] * 4)
            assert (error <= bound + 1e-12).all()
            assert bound.any() == (j != k)
            max_ratio = max(max_ratio, (error / np.maximum(bound, 1e-6)).max())
    assert max_ratio == pytest.approx(1)


def test_the_range_bound_is_the_worst_regret_over_the_corners():
    for p, M, other in generate_problems(30):
        low, high = np.minimum(M, other), np.maximum(M, other)
        corners = np.reshape(list(product([False, True], repeat=M.size)), (-1, *M.shape))
        expected = p @ np.where(corners, high, low)
        for k in range(M.shape[1]):
            worst = (expected[..., k] - expected.min(axis=2)).max(axis=0)
            assert_allclose(cost_range(p, low, high, [k] * 4), worst, atol=1e-12)


def test_labelled_tables_are_matched_by_label():
    p, M, assumed = [[0.8, 0.2]], [[0, 1, 0.5], [9, 0, 0.5]], [[0, 1, 2], [5, 0, 2]]
    true_frame, assumed_frame = (
        pd.DataFrame(matrix, ["a", "b"], ["a", "b", "refer"]) for matrix in (M, assumed)
    )
    reversed_posteriors = pd.DataFrame(p, columns=["a", "b"]).iloc[:, ::-1]
    expected = wrong_matrix(p, M, assumed)
    assert (
        wrong_matrix(reversed_posteriors, true_frame[::-1], assumed_frame.iloc[:, ::-1])
        == expected
        > 0
    )
    with pytest.raises(ValueError, match="different labels"):
        wrong_matrix(p, true_frame, assumed_frame.rename(columns={"refer": "wait"}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"posteriors": [[0.5, 0.6]]}, "sum to 1"),
        ({"posteriors": [[0.5, 0.5, 0]]}, "each of the 3 columns"),
        ({"high": np.ones((2, 3))}, r"high has shape \(2, 3\)"),
        ({"high": [[1, np.nan], [1, 1]]}, "NaN.*row 0, column 1"),
        ({"high": -np.eye(2)}, r"low exceeds high at \[0, 0\]"),
        ({"decisions": [2]}, "positions from 0 to 1"),
        ({"decisions": ["a"]}, "positions from 0 to 1"),
        ({"decisions": [0, 1]}, r"shape \(1,\)"),
    ],
)
def test_invalid_input_raises(change, message):
    valid_arguments = {
        "posteriors": [[0.5, 0.5]],
        "low": np.zeros((2, 2)),
        "high": np.eye(2),
        "decisions": [0],
    }
    with pytest.raises(ValueError, match=message):
        cost_range(**valid_arguments | change)
