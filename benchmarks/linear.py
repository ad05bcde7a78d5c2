"""The linear path against its fastest peers, and how its time and memory grow.

Peers penalise their intercept and stop by other rules, so every ratio is at an equal objective:
the peer's weights get their optimal intercept, untimed, and both are scored by our formula.
"""

import time
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from rehline import ReHLine
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from benchmarks.harness import (
    Row,
    compute_agreement,
    describe_data,
    load_data,
    measure_time_and_memory,
    time_call,
    time_interleaved,
)
from cstext import OSRSVM, OneSidedSVR
from cstext._numeric.types import Array, Indices, Matrix
from cstext.costs import normalize

K, FEATURE_COUNT, VOCABULARY_SIZE = 10, 50, 50_000
ZERO_ONE_COSTS = 1 - np.eye(K)
SKEWED_COSTS = ZERO_ONE_COSTS * np.random.default_rng(1).uniform(size=(K, K)) ** 3
NYSTROEM = Nystroem(n_components=200, random_state=0)
OBJECTIVE_RTOL = (
    1e-4  # Objectives this close count as equal. Our default tolerance certifies as much.
)
PEER_TIMEOUT_FACTOR = 10  # A peer's timeout is this many times our time, and at most 1 s.


def make_gaussians(N: int) -> tuple[Array, Indices]:
    """Return overlapping Gaussian classes."""
    rng = np.random.default_rng(1)
    y = rng.integers(K, size=N)
    return rng.normal(size=(N, FEATURE_COUNT)) + 0.3 * rng.normal(size=(K, FEATURE_COUNT))[y], y


def make_documents(N: int) -> tuple[Matrix, Indices]:
    """Return tf-idf rows of 40 Zipf words, a fifth of them in their class's order of frequency."""
    rng, ranks = np.random.default_rng(2), np.arange(VOCABULARY_SIZE)
    topics = np.argsort(np.log(ranks + 2) + 2 * rng.normal(size=(K, VOCABULARY_SIZE)))
    y, rows = rng.integers(K, size=N), np.repeat(np.arange(N, dtype=np.int32), 40)
    words = _sample_zipf(rng, VOCABULARY_SIZE, len(rows))
    words = np.where(rng.random(len(rows)) < 0.2, topics[y[rows], words], words)
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, words)), (N, VOCABULARY_SIZE))
    return TfidfTransformer().fit_transform(counts), y


def make_categories(N: int) -> tuple[Matrix, Indices]:
    """Return ten one-hot columns of 3 to 20,000 levels, and labels from a logit model."""
    rng, sizes = np.random.default_rng(3), np.geomspace(3, 20_000, 10).astype(int)
    effects = rng.normal(size=(sizes.sum(), K))
    levels = (
        np.column_stack([_sample_zipf(rng, size, N) for size in sizes]) + sizes.cumsum() - sizes
    )
    entries = np.ones(levels.size), levels.ravel(), len(sizes) * np.arange(N + 1)
    X = sparse.csr_matrix(entries, (N, sizes.sum()))
    return X, np.argmax(X @ effects + rng.gumbel(size=(N, K)), axis=1)


def _sample_zipf(rng: np.random.Generator, size: int, count: int) -> Indices:
    return ((size + 1) ** rng.random(count)).astype(np.int64) - 1


def compute_objective(w: Array, X: Matrix, t: Array, z: Array, C: float) -> float:
    """Return the objective of weights `w` with their optimal intercept, which is a quantile."""
    residual, rank = t - X @ w, int((z < 0).sum())
    intercept = np.partition(residual, rank)[rank]
    return float(w @ w / 2 + C * np.maximum(z * (intercept - residual), 0).sum())


def make_rehline_solver(
    X: Array, t: Array, z: Array, C: float, optimal_model: OneSidedSVR
) -> Callable[[int], Array]:
    """Return ReHLine's weights as a function of its epochs.

    Its data are shifted, untimed, so that the intercept of `optimal_model` is 0. The penalty
    on the intercept then no longer moves the optimum.
    """
    mean = X.mean(axis=0)
    features, t = np.column_stack([X - mean, np.ones(len(X))]), t - optimal_model.predict([mean])

    def fit(epochs: int) -> Array:
        peer = ReHLine(max_iter=epochs, tol=1e-9)
        peer._U, peer._V = C * z[None], -C * (z * t)[None]
        peer.fit(features)
        return np.asarray(peer.coef_[:-1])

    return fit


def make_liblinear_solver(
    X: Matrix, t: Array, z: Array, C: float, optimal_model: OneSidedSVR
) -> Callable[[int], Array]:
    """Return LIBLINEAR's weights as a function of its epochs. It takes 0/1 costs only."""
    peer = partial(LinearSVC, loss="hinge", C=2 * C, tol=1e-5, random_state=0)
    return lambda epochs: peer(max_iter=epochs).fit(X, -z).coef_[0] / 2


def make_libsvm_solver(
    X: Array, t: Array, z: Array, C: float, optimal_model: OneSidedSVR
) -> Callable[[int], Array]:
    """Return LIBSVM's weights as a function of its iterations, in units of 16."""
    peer = partial(SVC, kernel="linear", C=2 * C, tol=1e-5)
    return lambda epochs: peer(max_iter=16 * epochs).fit(X, -z).coef_[0] / 2


PEERS = {
    "ReHLine": make_rehline_solver,
    "LinearSVC": make_liblinear_solver,
    "SVC": make_libsvm_solver,
}


def benchmark_regressor(
    work: str, case: str, X: Matrix, costs: Array, C: float, *peers: str
) -> Row:
    """Time the first class's regressor against the fastest of `peers` to reach its objective.

    If none does, the target for both is the lowest objective that a peer reached, and ours runs
    at the loosest tolerance that reaches it.
    """
    t = normalize(costs)[0][:, 0]
    z = np.where(t == 0, 1.0, -1.0)
    evaluate_objective = partial(compute_objective, X=X, t=t, z=z, C=C)
    seconds, model = time_call(partial(OneSidedSVR(C, "linear").fit, X, t, z))
    objective, timeout = (
        evaluate_objective(model.coef_),
        np.clip(PEER_TIMEOUT_FACTOR * seconds, 0.05, 1),
    )
    trials = [
        (*trial, name)
        for name in peers
        for trial in _time_increasing_epochs(
            PEERS[name](X, t, z, C, model),
            evaluate_objective,
            objective * (1 + OBJECTIVE_RTOL),
            timeout,
        )
    ]
    target = max(objective, min(value for _, value, _ in trials)) * (1 + OBJECTIVE_RTOL)
    peer_seconds, peer_objective, name = min(trial for trial in trials if trial[1] <= target)
    if peer_objective <= objective * (1 + OBJECTIVE_RTOL):
        label = f"{name}, run to our objective"
        return Row(
            work, f"{case}, C={C:g}", seconds, label, peer_seconds, objective / peer_objective
        )
    for tol in (10, 3, 1, 0.3, 0.1, 0.01, 0.001):
        fit_with_tol = partial(OneSidedSVR(C, "linear", tol=tol).fit, X, t, z)
        if evaluate_objective(fit_with_tol().coef_) <= peer_objective:
            break
    label = f"{name}, both run to {peer_objective / objective:.4f} times the optimum"
    return Row(work, f"{case}, C={C:g}", time_call(fit_with_tol)[0], label, peer_seconds)


def _time_increasing_epochs(
    fit: Callable[[int], Array],
    evaluate_objective: Callable[[Array], float],
    target: float,
    timeout: float,
) -> list[tuple[float, float]]:
    """Return the seconds and objective of fits that double their epochs, then bisect them."""
    trials = []

    def reaches_target(epochs: int) -> bool:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            weights = fit(epochs)
        trials.append((time.perf_counter() - start, evaluate_objective(weights)))
        return trials[-1][1] <= target

    for epochs in (2**power for power in range(3, 20)):
        if reaches_target(epochs):
            bisect_left(range(epochs * 5 // 8, epochs, epochs // 8), True, key=reaches_target)
            break
        if trials[-1][0] > timeout or (len(trials) > 1 and trials[-1][1] == trials[-2][1]):
            break
    return trials


def benchmark_against_peers() -> Iterator[Row]:
    """Yield one regressor's time on tall, sparse, approximate-kernel, small and wide inputs."""
    X, y = make_gaussians(100_000)
    for (name, M), C in product(
        {"0/1": ZERO_ONE_COSTS, "skewed": SKEWED_COSTS}.items(), (0.001, 1)
    ):
        yield benchmark_regressor(
            "linear", f"100000×{FEATURE_COUNT}, one class, {name} costs", X, M[y], C, "ReHLine"
        )
    generators = {"documents": make_documents, "categories": make_categories}
    for (name, make_data), C in product(generators.items(), (0.1, 1, 100)):
        X, y = make_data(20_000)
        case = f"{name} 20000×{X.shape[1]}, one class"
        yield benchmark_regressor("linear, sparse", case, X, ZERO_ONE_COSTS[y], C, "LinearSVC")
    X, y = load_data("magic")
    X, case = NYSTROEM.fit_transform(X), f"magic {len(X)}×{NYSTROEM.n_components}, one class"
    for C in (1, 100):
        yield benchmark_regressor(
            "linear, Nystroem", case, X, ZERO_ONE_COSTS[y, :2], C, "ReHLine", "LinearSVC"
        )
    small, wide = ("glass", "sonar", "vehicle"), ("200 x 5000 x 2", "1000 x 2000 x 2")
    for name in small + wide:
        X, y = load_data(name)
        work = "linear, small" if name in small else "linear, wide"
        yield benchmark_regressor(
            work, f"{describe_data(name)}, one class", X, ZERO_ONE_COSTS[y], 1, *PEERS
        )
        if name in small:
            model, peer = OSRSVM(kernel="linear"), SVC(C=2, kernel="linear")
            (seconds, _), (peer_seconds, _) = time_interleaved(
                *(partial(m.fit, X, y) for m in (model, peer))
            )
            label = "SVC" if y.max() == 1 else "SVC, one versus one: another objective"
            yield Row(
                work,
                describe_data(name),
                seconds,
                label,
                peer_seconds,
                compute_agreement(model, peer, X),
            )


def benchmark_scaling() -> Iterator[Row]:
    """Yield the time and memory of whole fits at N and 10 N."""
    model = OSRSVM(kernel="linear", cost_matrix=SKEWED_COSTS)
    for name, make_data, estimator, min_rows in (
        ("dense", make_gaussians, model, 100_000),
        ("documents", make_documents, model, 20_000),
        ("categories", make_categories, model, 20_000),
        ("Nystroem pipeline", make_gaussians, make_pipeline(NYSTROEM, model), 5_000),
    ):
        for N in (min_rows, 10 * min_rows):
            X, y = make_data(N)
            seconds, megabytes, _ = measure_time_and_memory(partial(estimator.fit, X, y))
            case = f"{name} {N}×{X.shape[1]}, K={K}, skewed costs"
            row = Row("linear, growth", case, seconds)
            if name == "dense":
                ridge = time_call(partial(Ridge().fit, X, SKEWED_COSTS[y]))[0]
                row = row._replace(peer="Ridge, another objective", theirs=ridge)
            yield row
            yield Row("linear, memory", case, megabytes, unit="MB")


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    yield from benchmark_against_peers()
    yield from benchmark_scaling()
