"""Two Gaussian classes with unequal costs, whose Bayes risk has a closed form."""

import numpy as np
from scipy.stats import norm

COST_MATRIX = {"ok": {"ok": 0, "fraud": 1}, "fraud": {"ok": 10, "fraud": 0}}
PRIOR, SEPARATION = 0.05, 2.0
THRESHOLD = SEPARATION / 2 + np.log((1 - PRIOR) / (10 * PRIOR)) / SEPARATION
BAYES_RISK = (1 - PRIOR) * norm.sf(THRESHOLD) + 10 * PRIOR * norm.cdf(THRESHOLD - SEPARATION)


def make_transactions(row_count):
    rng = np.random.default_rng(0)
    is_fraud = rng.random(row_count) < PRIOR
    X = (rng.normal(size=row_count) + SEPARATION * is_fraud)[:, None]
    return X, np.where(is_fraud, "fraud", "ok")


def compute_risk(model):
    """Integrate the expected cost of the model's decisions over the feature."""
    grid, step = np.linspace(-6, 8, 2801, retstep=True)
    alarms = model.predict(grid[:, None]) == "fraud"
    costs = np.where(alarms, (1 - PRIOR) * norm.pdf(grid), 10 * PRIOR * norm.pdf(grid - SEPARATION))
    return step * costs.sum()
