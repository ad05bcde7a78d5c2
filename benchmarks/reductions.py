"""The other reductions against `costsensitive` and scikit-learn, on the same subproblems."""

from collections.abc import Iterator
from functools import partial
from unittest import mock

import costsensitive as peer
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import cstext
from benchmarks.harness import (
    Row,
    benchmark_estimator_pair,
    compute_agreement,
    describe_data,
    load_data,
    time_interleaved,
)
from cstext.costs import cost_vectors, normalize, randomized_proportional


def make_reduction_pairs(
    learner: BaseEstimator, **options: object
) -> dict[str, tuple[BaseEstimator, object]]:
    """Return our reduction and the peer's by name."""
    return {
        "CSOVO": (
            cstext.CostSensitiveOneVersusOne(**options),
            peer.WeightedAllPairs(learner, True, 1),
        ),
        "WAP": (cstext.WeightedAllPairs(**options), peer.WeightedAllPairs(learner, False, 1)),
        "FT": (cstext.FilterTree(**options), peer.FilterTree(learner, 1)),
    }


def benchmark_reduction_pair(
    work: str, case: str, name: str, model: BaseEstimator, peer_model: BaseEstimator
) -> Iterator[Row]:
    """Time fitting and prediction under a skewed matrix."""
    X, y = load_data(name)
    costs, _ = normalize(np.asarray(cost_vectors(y, randomized_proportional(y, 0))))
    # The peer rescales each subproblem's weights, which would change its C.
    with mock.patch.object(peer, "_standardize_weights", lambda weights: weights):
        fits = time_interleaved(
            partial(model.fit, X, costs=costs), partial(peer_model.fit, X, costs)
        )
    predictions = time_interleaved(
        partial(model.predict, X[:1000]), partial(peer_model.predict, X[:1000])
    )
    # Its filter tree passes the loser up, so the upper nodes solve different subproblems.
    agreement = np.nan if case.startswith("FT") else compute_agreement(model, peer_model, X)
    for step, ((seconds, _), (peer_seconds, _)) in {"fit": fits, "predict": predictions}.items():
        label = f"{case}, {describe_data(name)}"
        yield Row(f"{work}, {step}", label, seconds, "costsensitive", peer_seconds, agreement)


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    for name in ["vehicle", "vowel", "segment", "4000 x 20 x 4"]:
        for method, pair in make_reduction_pairs(SVC(), kernel="rbf").items():
            if (method, name) != ("FT", "segment"):  # The peer fails on a node with one label.
                yield from benchmark_reduction_pair("built-in SVM", method, name, *pair)
    for name in ["vehicle", "satimage"]:
        tree = DecisionTreeClassifier(max_depth=6, random_state=0)
        for kind, learner in {"logistic": LogisticRegression(max_iter=999), "tree": tree}.items():
            for method, pair in make_reduction_pairs(learner, estimator=learner).items():
                yield from benchmark_reduction_pair(
                    "outside learner", f"{method} over {kind}", name, *pair
                )
        pair = cstext.RegressionReduction(Ridge()), peer.RegressionOneVsRest(Ridge(), 1)
        yield from benchmark_reduction_pair("outside learner", "Regression over ridge", name, *pair)
    cost_blind_pairs = {
        "OVA": (cstext.OneVersusAll(kernel="rbf"), OneVsRestClassifier(SVC())),
        "OVO": (cstext.OneVersusOne(kernel="rbf"), SVC(break_ties=True)),
    }
    for name in ["vehicle", "satimage", "8000 x 20 x 10"]:
        X, y = load_data(name)
        for method, (model, peer_model) in cost_blind_pairs.items():
            yield from benchmark_estimator_pair(
                "cost-blind", f"{method}, {describe_data(name)}", model, "LIBSVM", peer_model, X, y
            )
