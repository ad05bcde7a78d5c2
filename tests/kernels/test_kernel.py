"""Kernel values against their definitions, in both precisions and in any batches."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from cstext.kernels import Gram, Kernel

DEFINITIONS = {
    Kernel("perceptron"): lambda A, B: -cdist(A, B),
    Kernel("rbf", gamma=0.3): lambda A, B: np.exp(-0.3 * cdist(A, B, "sqeuclidean")),
    Kernel("linear", gamma=7, coef0=5): lambda A, B: A @ B.T,
    Kernel("poly", gamma=0.2, degree=1, coef0=-1): lambda A, B: 0.2 * A @ B.T - 1,
    Kernel("poly", gamma=0.2, degree=4, coef0=1.5): lambda A, B: (0.2 * A @ B.T + 1.5) ** 4,
}
parametrize_kernels = pytest.mark.parametrize(
    "kernel", DEFINITIONS, ids=lambda kernel: kernel.function
)


def make_points(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def compute_rows(gram, dtype, rows=None):
    rows = np.arange(len(gram)) if rows is None else rows
    out = np.full((len(rows), len(gram)), np.nan, dtype)
    gram.writer(dtype)(rows, out, np.arange(len(rows)))
    return out


@parametrize_kernels
@pytest.mark.parametrize(
    ("n", "m", "d"), [(1, 1, 1), (3, 255, 2), (4, 256, 4), (5, 257, 5), (300, 2, 7), (9, 700, 131)]
)
def test_values_match_the_definition(kernel, n, m, d):
    A, B = make_points(n, d), make_points(m, d, seed=1)
    expected = DEFINITIONS[kernel](A, B)
    assert_allclose(kernel(A, B), expected, rtol=0, atol=1e-12 * max(1, abs(expected).max()))


@parametrize_kernels
@pytest.mark.parametrize("left", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("right", [np.asarray, sparse.csr_array, sparse.csr_matrix])
def test_sparse_points_give_the_same_values(kernel, left, right):
    B = np.maximum(make_points(30, 9) - 0.7, 0)
    B[0] = 0
    A = B[:7]
    assert_allclose(kernel(left(A), right(B)), DEFINITIONS[kernel](A, B), rtol=0, atol=1e-11)


def test_rbf_absolute_error_is_below_1e_12_at_all_distances():
    x = np.append(0, np.geomspace(1e-9, 1e4, 3000))[:, None]
    for block in np.array_split(x, 10):
        values = Kernel("rbf", gamma=1)([[0.0]], block)[0]
        assert_allclose(values, np.exp(-(block[:, 0] ** 2)), rtol=0, atol=1e-12)
        assert ((values >= 0) & (values <= 1)).all()


@parametrize_kernels
@pytest.mark.parametrize("offset", [0, 30, 1e9])
@pytest.mark.parametrize("d", [1, 6, 300])
def test_float32_error_is_bounded_by_magnitude(kernel, offset, d):
    X = make_points(200, d) / np.sqrt(d) + (
        min(offset, 30) if kernel.function == "poly" else offset
    )
    error = compute_rows(Gram.of(kernel, X), np.float32) - DEFINITIONS[kernel](X, X)
    # The solver adds these errors up, so it is their root mean square that counts.
    assert np.sqrt(np.mean(error**2)) <= np.finfo(np.float32).eps * kernel.magnitude(X)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 1e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_distances_between_near_duplicates_do_not_cancel(dtype, atol, offset):
    base = make_points(50, 5)
    X = offset + np.vstack([base, base, base + 1e-5 * make_points(50, 5, seed=1)])
    G, near = compute_rows(Gram.of(Kernel("perceptron"), X), dtype), cdist(X, X) < 1e-3
    assert_allclose(-G[near], cdist(X, X)[near], rtol=0, atol=atol)
    assert not G[:50, 50:100].diagonal().any()
    assert not G.diagonal().any()


@parametrize_kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_row_is_bitwise_equal_in_any_batch(kernel, dtype, container):
    gram = Gram.of(kernel, container(make_points(301, 11)))
    all_rows, rng = compute_rows(gram, dtype), np.random.default_rng(0)
    for size in (1, 2, 3, 4, 5, 63):
        rows = rng.choice(len(gram), size, replace=False)
        assert_array_equal(compute_rows(gram, dtype, rows), all_rows[rows])


@pytest.mark.parametrize("kind", ["dense", "sparse", "callable", "precomputed"])
def test_submatrix_writer_changes_only_the_given_slots(kind):
    X = make_points(40, 3)
    G = -cdist(X, X)
    gram = {
        "dense": Gram.of(Kernel(), X),
        "sparse": Gram.of(Kernel(), sparse.csr_array(X)),
        "callable": Gram.of(Kernel(lambda A, B: -cdist(A, B)), X),
        "precomputed": Gram.of(Kernel("precomputed"), G),
    }[kind]
    outer, inner = np.arange(3, 40, 2), np.array([0, 4, 5, 9, 18])
    members, out = outer[inner], np.full((4, 5), np.nan)
    gram.among(outer).among(inner).writer(np.float64)(np.array([4, 1]), out, np.array([0, 2]))
    assert_allclose(out[[0, 2]], G[np.ix_(members[[4, 1]], members)], atol=1e-12)
    assert np.isnan(out[[1, 3]]).all()


def test_among_applies_a_permutation_of_all_rows():
    X, order = make_points(6, 2), np.array([5, 3, 1, 0, 2, 4])
    reordered = compute_rows(Gram.of(Kernel(), X).among(order), np.float64)
    assert_allclose(reordered, -cdist(X[order], X[order]), atol=1e-12)


@parametrize_kernels
def test_read_only_points_are_accepted(kernel):
    X = np.asfortranarray(make_points(10, 4))
    X.flags.writeable = False
    assert_allclose(kernel(X, X), DEFINITIONS[kernel](X, X), atol=1e-11)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("gaussian", "kernel must be a callable or one of"),
        ("precomputed", "no function to evaluate"),
        (lambda A, B: B @ A.T, r"returned shape \(3, 2\)"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), "NaN or infinite"),
    ],
)
def test_invalid_kernel_raises(function, message):
    with pytest.raises(ValueError, match=message):
        Kernel(function)(make_points(2, 4), make_points(3, 4))


@pytest.mark.parametrize("d", [1, 3, 5])
def test_feature_count_mismatch_raises(d):
    with pytest.raises(ValueError, match="features"):
        Kernel()(make_points(2, d), make_points(3, 4))


@pytest.mark.parametrize("name", ["perceptron", "rbf", "poly"])
def test_a_row_can_be_read_while_another_thread_writes_it_again(name):
    X, rows = np.random.default_rng(0).normal(size=(2000, 4)), np.zeros(64, np.intp)
    write, out = Gram.of(Kernel(name, degree=6), X).writer(np.float64), np.empty((1, len(X)))
    write(rows, out, rows)
    expected = out.copy()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(lambda: [write(rows, out, rows) for _ in range(200)])
        while not future.done():
            assert (out == expected).all()


def test_looks_indefinite_detects_one_invalid_precomputed_entry():
    X = make_points(1000, 3)
    G = Kernel("rbf")(X, X)
    assert not Gram.of(Kernel("precomputed"), G).looks_indefinite()
    G[301, 702] = G[702, 301] = 3
    assert Gram.of(Kernel("precomputed"), G).looks_indefinite()
