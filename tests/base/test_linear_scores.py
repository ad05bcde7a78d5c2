"""The compiled steps of linear scoring, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cstext.base.linear import argmax_over_classes, compute_linear_scores


@pytest.mark.parametrize("score_count", [1, 2, 5])
def test_scores_and_argmax_equal_numpy(score_count):
    rng = np.random.default_rng(score_count)
    X, W, b = (rng.integers(-2, 3, s) / 1 for s in [(2500, 3), (score_count, 3), score_count])
    scores = compute_linear_scores(X, W, b)
    assert_allclose(scores, (X @ W.T + b).T)
    by_class = np.vstack([0 * scores, scores]) if score_count == 1 else scores
    assert_array_equal(argmax_over_classes(scores), by_class.argmax(axis=0))
