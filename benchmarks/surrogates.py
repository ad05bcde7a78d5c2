"""The linear surrogates and the Bayes decision, against empulse and scikit-learn.

Features are standardised, which is the peers' best case. Where both sides minimise the same
objective, the agreement is the lower of their two values over the higher.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from empulse.models import CSLogitClassifier
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from benchmarks.harness import Row, load_data, time_call, time_interleaved
from cstext import (
    MinimumRiskClassifier,
    SigmoidRiskClassifier,
    WeightedLikelihoodClassifier,
    datasets,
    losses,
)
from cstext._numeric.types import Array, Indices
from cstext.costs import from_pcf, normalize
from cstext.losses.derivatives import SigmoidLoss
from cstext.solvers.smooth.quasi_newton import LinearProblem, Minimum

BINARY = ["haberman", "german", "magic", "adult", "100000 x 20 x 2", "5000 x 300 x 2"]
OTHER_SHAPES = ["250000 x 6 x 2", "2500 x 800 x 2"]  # Never tuned on.
MANY_CLASSES = ["vehicle", "letter"]
MAX_OBJECTIVE_RATIO = 1 + 1e-6  # Objectives within this ratio count as equal.


@cache
def load_problem(name: str) -> tuple[str, Array, Indices, Array]:
    """Return a description, the features, the labels, and costs that depend on the label alone."""
    if name in datasets.names():
        loaded = datasets.load(name)
        X, y = pd.get_dummies(loaded.data), np.unique(loaded.target, return_inverse=True)[1]
    else:
        name, (X, y) = "synthetic", load_data(name)
    K = y.max() + 1
    M = from_pcf(0.3, y).to_numpy() if K == 2 else np.linspace(1, 5, K)[:, None] * (1 - np.eye(K))
    X = scale(np.ascontiguousarray(X, dtype=float))
    return f"{name} {len(X)}×{X.shape[1]}, K={K}", X, y, M


def compute_objective(
    model: BaseEstimator, loss: Callable[[Array, Array], Array], X: Array, excess_costs: Array
) -> float:
    """Return the objective at C = 1 of any linear model."""
    scores = (X @ model.coef_.T + model.intercept_).squeeze()
    return float(np.sum(model.coef_**2) / 2 + loss(scores, excess_costs).sum())


def compute_objective_ratio(objective: float, peer_objective: float) -> float:
    """Return 1 for equal objectives, and less otherwise."""
    return min(objective, peer_objective) / max(objective, peer_objective)


class SingleStartClassifier(SigmoidRiskClassifier):
    """The full fit, with its multistart search replaced by one run from zero, as in empulse."""

    def _minimize_objective(self, problem: LinearProblem, excess_costs: Array) -> Minimum:
        loss, origin = SigmoidLoss(excess_costs), problem.make_zero_parameters(2)
        return problem.minimize(loss, origin, tol=self.tol, max_iter=self.max_iter)


def fit_single_start(X: Array, y: Indices, M: Array, max_iter: int) -> SingleStartClassifier:
    """Fit for at most `max_iter` iterations."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return SingleStartClassifier(1.0, cost_matrix=M, max_iter=max_iter).fit(X, y)


def benchmark_sigmoid(name: str) -> Iterator[Row]:
    """Time the fewest iterations that reach empulse's objective, then the default search."""
    case, X, y, M = load_problem(name)
    peer = CSLogitClassifier(l1_ratio=0)
    peer_fit = partial(peer.fit, X, y, fp_cost=M[0, 1], fn_cost=M[1, 0])
    peer_fit()
    excess_costs, max_iter = normalize(M[y])[0], 1
    peer_objective = compute_objective(peer, losses.sigmoid, X, excess_costs)
    while True:
        model = fit_single_start(X, y, M, max_iter)
        objective = compute_objective(model, losses.sigmoid, X, excess_costs)
        if objective <= MAX_OBJECTIVE_RATIO * peer_objective or model.n_iter_ < max_iter:
            break
        max_iter += 1 + max_iter // 10
    (seconds, _), (peer_seconds, _) = time_interleaved(
        partial(fit_single_start, X, y, M, max_iter), peer_fit
    )
    label = (
        "empulse"
        if objective <= MAX_OBJECTIVE_RATIO * peer_objective
        else "empulse, at a lower minimum"
    )
    agreement = compute_objective_ratio(objective, peer_objective)
    yield Row("sigmoid, one start", case, seconds, label, peer_seconds, agreement)
    seconds, model = time_call(partial(SigmoidRiskClassifier(1.0, cost_matrix=M).fit, X, y))
    agreement = compute_objective_ratio(model.objective_, peer_objective)
    yield Row("sigmoid, all starts", case, seconds, "empulse, one start", peer_seconds, agreement)
    yield benchmark_prediction("sigmoid, predict", case, model.predict, "empulse", peer.predict, X)


def benchmark_likelihood(name: str) -> Iterator[Row]:
    """Time the fit at C = 1 against the faster of scikit-learn's solvers at an equal objective."""
    case, X, y, M = load_problem(name)
    model = WeightedLikelihoodClassifier(1.0, cost_matrix=M).fit(X, y)
    excess_costs = normalize(M[y])[0]
    weights, candidates = excess_costs.max(axis=1), []
    for solver in ("lbfgs", "newton-cholesky"):
        for tol in (1e-4, 1e-5, 1e-6, 1e-8):
            start = time.perf_counter()
            peer = LogisticRegression(solver=solver, tol=tol, max_iter=10_000).fit(X, y, weights)
            elapsed = time.perf_counter() - start
            peer_objective = compute_objective(peer, losses.weighted_likelihood, X, excess_costs)
            if peer_objective <= MAX_OBJECTIVE_RATIO * model.objective_:
                break
        candidates.append((elapsed, peer_objective, peer))
    _, peer_objective, peer = min(candidates, key=lambda candidate: candidate[0])
    fits = partial(model.fit, X, y), partial(peer.fit, X, y, weights)
    (seconds, _), (peer_seconds, _) = time_interleaved(*fits)
    label, agreement = (
        f"LogisticRegression, {peer.solver}",
        compute_objective_ratio(model.objective_, peer_objective),
    )
    yield Row("likelihood, fit", case, seconds, label, peer_seconds, agreement)
    yield benchmark_prediction(
        "likelihood, predict", case, model.predict, "LogisticRegression", peer.predict, X
    )


def benchmark_minimum_risk(name: str) -> Iterator[Row]:
    """Time the default against the same model and decision written with scikit-learn."""
    case, X, y, M = load_problem(name)
    model = MinimumRiskClassifier(cost_matrix=M)
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-6, max_iter=10_000))
    (seconds, _), (peer_seconds, _) = time_interleaved(
        partial(model.fit, X, y), partial(peer.fit, X, y)
    )

    def predict_with_peer(X: Array) -> Indices:
        return (peer.predict_proba(X) @ M).argmin(axis=1)

    row = benchmark_prediction(
        "minimum risk, predict", case, model.predict, "scikit-learn", predict_with_peer, X
    )
    yield row._replace(work="minimum risk, fit", ours=seconds, theirs=peer_seconds)
    yield row


def benchmark_prediction(
    work: str,
    case: str,
    predict: Callable[[Array], Indices],
    peer: str,
    peer_predict: Callable[[Array], Indices],
    X: Array,
) -> Row:
    """Time two ways to decide for all of `X`, and count how often they agree."""
    (seconds, decisions), (peer_seconds, peer_decisions) = time_interleaved(
        partial(predict, X), partial(peer_predict, X)
    )
    return Row(work, case, seconds, peer, peer_seconds, float(np.mean(decisions == peer_decisions)))


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    for name in BINARY + OTHER_SHAPES:
        yield from benchmark_sigmoid(name)
    for name in BINARY + OTHER_SHAPES + MANY_CLASSES:
        yield from benchmark_likelihood(name)
    for name in ("haberman", "100000 x 20 x 2", "5000 x 300 x 2", "vehicle"):
        yield from benchmark_minimum_risk(name)
