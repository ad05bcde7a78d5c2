"""The remaining estimators, each against its closest equivalent in scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR

import cstext
from benchmarks.harness import (
    Row,
    benchmark_estimator_pair,
    describe_data,
    load_data,
    time_interleaved,
)
from book.studies.auto import searches
from cstext._numeric.types import Indices
from cstext.costs import randomized_proportional
from cstext.reductions.least_squares import LeastSquares
from cstext.svm import CalibratedSVC


def make_estimator_pairs(y: Indices) -> dict[str, tuple[BaseEstimator, str, BaseEstimator]]:
    """Return each of our classifiers, with the name and the estimator of its peer."""
    M = randomized_proportional(y, 0)
    one_versus_all = OneVsRestClassifier(SVC())
    calibrated = CalibratedSVC(kernel="rbf", standardize=False)  # The same kernel as its peer.
    search = GridSearchCV(one_versus_all, {"estimator__C": calibrated.Cs})
    return {
        "OneSidedReduction": (
            cstext.OneSidedReduction(cstext.OneSidedSVR(0.5, "rbf", tol=5e-4)),
            "LIBSVM",
            one_versus_all,
        ),
        "SECOC": (
            cstext.SECOC(kernel="rbf", n_thresholds=2, cost_matrix=M),
            "the same over LIBSVM",
            cstext.SECOC(SVC(), n_thresholds=2, cost_matrix=M),
        ),
        "CalibratedSVC": (calibrated, "GridSearchCV, uncalibrated", search),
        "RegressionReduction": (
            cstext.RegressionReduction(LeastSquares()),
            "RidgeClassifier",
            RidgeClassifier(1e-6),
        ),
    }


def benchmark_one_sided_svr(name: str) -> Iterator[Row]:
    """Time OneSidedSVR with both sides penalised, which is ordinary support vector regression."""
    X, y = load_data(name)
    model, peer_model = cstext.OneSidedSVR(1, "rbf"), SVR(epsilon=0)
    (seconds, _), (peer_seconds, _) = time_interleaved(
        partial(model.fit, X, y), partial(peer_model.fit, X, y)
    )
    agreement = np.isclose(model.predict(X), peer_model.predict(X), atol=0.01).mean()
    yield Row("OneSidedSVR, fit", describe_data(name), seconds, "LIBSVM", peer_seconds, agreement)


def benchmark_lee_lin_wahba(name: str) -> Iterator[Row]:
    """Time LeeLinWahbaSVM. With two classes it is an ordinary SVM; with more it has no peer."""
    X, y = load_data(name)
    peer = "LIBSVM" if y.max() == 1 else "LIBSVM, another loss"
    model, peer_model = cstext.LeeLinWahbaSVM(2, "rbf"), OneVsRestClassifier(SVC())
    yield from benchmark_estimator_pair(
        "LeeLinWahbaSVM", describe_data(name), model, peer, peer_model, X, y
    )


def benchmark_auto(name: str) -> Iterator[Row]:
    """Time AutoCostClassifier against tuning an SVC, extra trees and boosting one by one."""
    X, y = load_data(name)
    models = [cstext.AutoCostClassifier(cost_matrix=randomized_proportional(y, 0))]
    models += searches().values()
    for step, arguments in {"fit": (X, y), "predict": (X,)}.items():
        timing, *peer_timings = time_interleaved(
            *(partial(getattr(model, step), *arguments) for model in models)
        )
        peer_seconds = sum(seconds for seconds, _ in peer_timings)
        yield Row(
            f"AutoCostClassifier, {step}",
            describe_data(name),
            timing[0],
            "three searches",
            peer_seconds,
        )


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    for name in ["vehicle", "4000 x 20 x 4"]:
        X, y = load_data(name)
        for work, (model, peer, peer_model) in make_estimator_pairs(y).items():
            yield from benchmark_estimator_pair(
                work, describe_data(name), model, peer, peer_model, X, y
            )
        yield from benchmark_one_sided_svr(name)
    for name in ["200000 x 50 x 10", "5000 x 500 x 4"]:
        X, y = load_data(name)
        yield from benchmark_estimator_pair(
            "RegressionReduction",
            describe_data(name),
            *make_estimator_pairs(y)["RegressionReduction"],
            X,
            y,
        )
    for name in ["haberman", "4000 x 20 x 2", "vehicle", "4000 x 20 x 4"]:
        yield from benchmark_lee_lin_wahba(name)
    for name in ["wine", "2000 x 12 x 3"]:
        yield from benchmark_auto(name)
