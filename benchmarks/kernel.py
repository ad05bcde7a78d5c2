"""OSR-SVM against one-versus-all SVMs, which under 0/1 costs solve the same problem."""

from collections.abc import Iterator
from functools import partial

import daal4py
import joblib
import sklearnex.svm
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.harness import (
    Row,
    compute_agreement,
    describe_data,
    load_data,
    time_call,
    time_interleaved,
)
from cstext import OSRSVM
from cstext.costs import randomized_proportional

SMALL_DATASETS = ["500 x 10 x 3", "vehicle", "vowel", "yeast", "segment", "dna"]
LARGE_DATASETS = [
    "winequality_white",
    "satimage",
    "4000 x 300 x 5",
    "8000 x 20 x 10",
    "magic",
    "letter",
]
PEERS = {"LIBSVM": SVC, "scikit-learn-intelex": sklearnex.svm.SVC}


def make_model(C: float, **options: object) -> OSRSVM:
    """Return an OSRSVM. As r = (1 − f) / 2, half the peer's `tol` and `C` are equivalent."""
    return OSRSVM(C, "rbf", tol=5e-4, **options)


def make_peer(C: float, svc_class: type[SVC] = SVC, n_jobs: int = 1) -> OneVsRestClassifier:
    """Return the peer, with the same cores and the same 200 MB of cache in all."""
    return OneVsRestClassifier(svc_class(C=2 * C, tol=1e-3, cache_size=200 / n_jobs), n_jobs=n_jobs)


def benchmark_dataset(work: str, name: str, C: float) -> Iterator[Row]:
    """Time the fit against the faster peer and, at C = 1, prediction against LIBSVM."""
    X, y = load_data(name)
    models = [make_model(C), *(make_peer(C, svc_class) for svc_class in PEERS.values())]
    (seconds, model), *peer_fits = time_interleaved(*(partial(each.fit, X, y) for each in models))
    fits = dict(zip(PEERS, peer_fits, strict=True))
    fastest, libsvm = min(fits, key=lambda peer: fits[peer][0]), fits["LIBSVM"][1]
    agreement = compute_agreement(model, libsvm, X)
    yield Row(work, describe_data(name), seconds, fastest, fits[fastest][0], agreement)
    if C == 1:
        predictions = (partial(each.predict, X[:3000]) for each in (model, libsvm))
        (seconds, _), (peer_seconds, _) = time_interleaved(*predictions)
        yield Row("predict", describe_data(name), seconds, "LIBSVM", peer_seconds, agreement)
    if name in ("yeast", "satimage"):
        # No peer takes these costs, so the peer's 0/1 fit is only a baseline.
        skewed = make_model(C, cost_matrix=randomized_proportional(y, 0))
        seconds, case = time_call(partial(skewed.fit, X, y))[0], f"{describe_data(name)}, C={C:g}"
        yield Row("fit, skewed costs", case, seconds, f"{fastest}, 0/1 costs", fits[fastest][0])


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    daal4py.daalinit(1)
    for name in SMALL_DATASETS:
        yield from benchmark_dataset("fit, small", name, 1)
    for name in LARGE_DATASETS:
        yield from benchmark_dataset("fit, large", name, 1)
    for name in ["vehicle", "yeast", "segment", "winequality_white", "satimage", "6000 x 14 x 4"]:
        yield from benchmark_dataset("fit, C = 100", name, 100)
    for name in ["satimage", "letter"]:
        X, y = load_data(name)
        seconds, model = time_call(partial(make_model(1, n_jobs=2).fit, X, y))
        with joblib.parallel_config(backend="threading"):  # LIBSVM releases the GIL.
            peer_seconds, peer = time_call(partial(make_peer(1, n_jobs=2).fit, X, y))
        agreement = compute_agreement(model, peer, X)
        yield Row("fit, two cores", describe_data(name), seconds, "LIBSVM", peer_seconds, agreement)
