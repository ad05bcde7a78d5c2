from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from cstext.datasets import gaussians

PCFS = np.arange(1, 10) / 10
PUBLISHED = Path(__file__).parents[2] / "book" / "published" / "dmochowski2010.csv"


@pytest.fixture(scope="module")
def sample():
    return gaussians.sample(400_000, random_state=0)


def estimate_risk(positive, y, pcf):
    return pcf * (~positive[y == 1]).mean() + (1 - pcf) * positive[y == -1].mean()


def test_samples_have_the_stated_moments(sample):
    X, y = sample
    assert abs(y.mean()) < 0.006
    for label, mean, variances in [(1, [0.5, 0], [1, 0.5]), (-1, [0, 0.5], [0.5, 1])]:
        assert_allclose(X[y == label].mean(axis=0), mean, atol=0.01)
        assert_allclose(np.cov(X[y == label].T), np.diag(variances), atol=0.015)


def test_log_odds_are_the_log_ratio_of_the_densities(sample):
    X = sample[0][:100]
    positive = stats.multivariate_normal.logpdf(X, [0.5, 0], [1, 0.5])
    negative = stats.multivariate_normal.logpdf(X, [0, 0.5], [0.5, 1])
    assert_allclose(gaussians.log_odds(X), positive - negative, atol=1e-12)


@pytest.mark.parametrize("pcf", [0.03, 0.3, 0.5, 0.8])
def test_risks_agree_with_monte_carlo(sample, pcf):
    X, y = sample
    bayes = gaussians.log_odds(X) > np.log((1 - pcf) / pcf)
    assert gaussians.bayes_risk(pcf) == pytest.approx(estimate_risk(bayes, y, pcf), abs=0.003)
    lines = np.random.default_rng(1).normal(size=(5, 3))
    sampled = [estimate_risk(X @ line[:2] + line[2] > 0, y, pcf) for line in lines]
    assert_allclose(gaussians.line_risk(lines[:, :2], lines[:, 2], pcf), sampled, atol=0.004)


def test_zero_weights_are_a_constant_decision():
    assert_allclose(gaussians.line_risk([0, 0], [-1, 0, 1], 0.2), [0.2, 0.2, 0.8])


@pytest.mark.parametrize("pcf", [0.001, 0.01, 0.1, 0.45, 0.5, 0.7, 0.99])
def test_best_line_matches_numerical_minimization(pcf):
    def compute_risk(line):
        w = np.stack([np.cos(line[0]), np.sin(line[0])], axis=-1)
        return gaussians.line_risk(w, line[1], pcf, normalize=True)

    grid = np.reshape(
        np.meshgrid(np.linspace(-np.pi, np.pi, 181), np.linspace(-8, 8, 161)), (2, -1)
    )
    start = grid[:, compute_risk(grid).argmin()]
    numerical_minimum = optimize.minimize(compute_risk, start, method="Nelder-Mead", tol=1e-12).fun
    best = gaussians.line_risk(*gaussians.best_line(pcf), pcf, normalize=True)
    assert best == pytest.approx(numerical_minimum, abs=1e-10)
    assert gaussians.bayes_risk(pcf, normalize=True) < best < 1


def test_exact_risks_match_the_paper():
    published = pd.read_csv(PUBLISHED, index_col=[0, 1]).loc["gauss_10000"]
    best = [gaussians.line_risk(*gaussians.best_line(pcf), pcf, normalize=True) for pcf in PCFS]
    assert_allclose(best, published.loc["best_line"], atol=0.002)
    # The exact curve is symmetric, and the published one is so only to 0.004.
    assert_allclose(gaussians.bayes_risk(PCFS, normalize=True), published.loc["bayes"], atol=0.003)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gaussians.bayes_risk(0), "pcf"),
        (lambda: gaussians.best_line(np.nan), "pcf"),
        (lambda: gaussians.line_risk([1, 2, 3], 0, 0.5), "2 weights"),
        (lambda: gaussians.line_risk([1, np.nan], 0, 0.5), "finite"),
        (lambda: gaussians.log_odds([[1, 2, 3]]), "2 features"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
