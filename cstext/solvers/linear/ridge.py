"""Ridge regression on standardised features, with a penalty for each target by cross-validation.

    minimise  |y - Z w - b|^2 + alpha |w|^2

Generalised cross-validation (GCV) estimates the test error from the residual sum of squares and
the fit's degrees of freedom. One eigendecomposition, over the features or over the rows, gives
both for every alpha. If there are too many of each, conjugate gradients follow a path of alphas.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from cstext._numeric import Array, Matrix, StandardizedMatrix, compute_squared_norms

_MAX_GRAM_FEATURES, _MAX_GRAM_ROWS = 2000, 1000
_SMALL_EIGENVALUE, _TINY_EIGENVALUE = 1e-4, 1e-10  # Relative to the largest eigenvalue.
_MIN_RELIABLE_STD, _MIN_STD = 1e-6, 1e-10  # Relative to the largest standard deviation.
_MIN_F_STATISTIC = 25  # An uninformative axis explains 1 noise variance, and rarely this many.
_AXES_PER_PASS = 16  # Each pass reads all rows.
_ALPHAS_PER_ROW = 10.0 ** np.arange(6, -23, -0.25)  # The last is negligible on any axis kept.
_PROBE_COUNT = 4
_PATH_RATIO, _PATH_END = 3.0, 0.01
_PATH_TOL, _FINAL_TOL = 1e-4, 1e-9  # Relative to the gradient's norm at w = 0.


def solve_ridge(X: Matrix, targets: Array, alpha: float | None) -> tuple[Array, Array, Array]:
    """Return the (J, d) weights, J intercepts and J penalties for (N, J) `targets`.

    If `alpha` is None, GCV selects it. At 0, dependent features get the weights of least norm.

    Examples
    --------
    >>> W, b, _ = solve_ridge(np.array([[0.0], [2.0]]), np.array([[1.0], [5.0]]), alpha=2.0)
    >>> W, b
    (array([[1.]]), array([2.]))
    """
    (N, d), means = X.shape, targets.mean(axis=0)
    Z = StandardizedMatrix(X, floor=0.0)
    Z.rescale_by_mean_deviation()
    if d < min(N, _MAX_GRAM_FEATURES):
        solve = _solve_by_feature_gram
    else:
        solve = _solve_by_row_gram if N <= _MAX_GRAM_ROWS else _solve_iteratively
    weights, alphas = solve(Z, (targets - means).T, alpha)
    return *Z.to_original_coefficients(np.column_stack([weights, means])), alphas


def _solve_by_feature_gram(
    Z: StandardizedMatrix, Y: Array, alpha: float | None
) -> tuple[Array, Array]:
    """Return the weights and penalties for centred (J, N) targets, by the principal axes of Z."""
    eigenvalues, axes = np.linalg.eigh(Z.compute_column_gram())
    max_eigenvalue = max(eigenvalues[-1], Z.n_rows)
    # The Gram matrix loses a low-variance axis, such as an end time minus a start time, to
    # rounding. So the small eigenvalues are recomputed from the rows, in their own subspace.
    is_small = np.zeros(len(eigenvalues), bool)
    for threshold in _SMALL_EIGENVALUE, _TINY_EIGENVALUE:
        is_small, was_small = eigenvalues < threshold * max_eigenvalue, is_small
        if is_small.any() and (is_small != was_small).any():
            basis = np.pad(axes[:, is_small].T, [(0, 0), (0, 1)])
            batches = (basis[batch] for batch in gen_batches(len(basis), _AXES_PER_PASS))
            gram_products = [Z.compute_weighted_sums(Z.compute_scores(batch)) for batch in batches]
            eigenvalues[is_small], rotation = np.linalg.eigh(np.vstack(gram_products) @ basis.T)
            axes[:, is_small] = axes[:, is_small] @ rotation
    kept = eigenvalues > _MIN_STD**2 * max_eigenvalue
    axes, eigenvalues = axes[:, kept], eigenvalues[kept]
    products, totals = _multiply_transposed(Z, Y) @ axes, compute_squared_norms(Y)
    # The smallest may be only the rounding of a file's digits, which new rows will not share.
    is_reliable = eigenvalues > _MIN_RELIABLE_STD**2 * max_eigenvalue
    explained = products**2 / eigenvalues
    noise = np.abs(totals - explained @ is_reliable) / Z.n_rows
    used = is_reliable | (explained > min(_MIN_F_STATISTIC, Z.n_rows / 2) * noise[:, None])
    alphas = _select_alphas(alpha, eigenvalues, explained, used, totals, Z.n_rows)
    inverse_eigenvalues = used / (eigenvalues + alphas[:, None])
    weights = inverse_eigenvalues * products
    if (eigenvalues < _TINY_EIGENVALUE * max_eigenvalue).any():
        for _ in range(2):  # Iterative refinement: those axes are only nearly orthogonal.
            products = _multiply_transposed(Z, Y - _multiply_features(Z, weights @ axes.T)) @ axes
            weights += inverse_eigenvalues * (products - alphas[:, None] * weights)
    return weights @ axes.T, alphas


def _solve_by_row_gram(Z: StandardizedMatrix, Y: Array, alpha: float | None) -> tuple[Array, Array]:
    """Return the weights and penalties by the eigenvectors of Z Zᵀ, for few rows."""
    eigenvalues, vectors = np.linalg.eigh(Z.compute_row_gram())
    kept = eigenvalues > _TINY_EIGENVALUE * max(eigenvalues[-1], Z.n_rows)
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    products = Y @ vectors
    used = np.ones(products.shape, bool)
    alphas = _select_alphas(
        alpha, eigenvalues, products**2, used, compute_squared_norms(Y), Z.n_rows
    )
    return _multiply_transposed(Z, products / (eigenvalues + alphas[:, None]) @ vectors.T), alphas


def _select_alphas(
    alpha: float | None,
    eigenvalues: Array,
    explained: Array,
    used: NDArray[np.bool_],
    totals: Array,
    row_count: int,
) -> Array:
    """Return each target's alpha, from the sum of squares that each of its `used` axes explains."""
    if alpha is not None:
        return np.full(len(totals), alpha)
    grid, explained = row_count * _ALPHAS_PER_ROW, used * explained
    shrinkage = grid / (eigenvalues[:, None] + grid)
    unexplained = np.maximum(totals - explained.sum(axis=1), 0)[:, None]
    errors = _compute_gcv(unexplained + explained @ shrinkage**2, used @ (1 - shrinkage), row_count)
    return grid[errors.argmin(axis=1)]


def _compute_gcv(
    residual_squares: Array, degrees_of_freedom: Array | np.floating, row_count: int
) -> Array:
    """Return GCV's estimate of the test error, divided by `row_count`."""
    # One degree of freedom is the intercept's. Charging a second excludes the near-interpolating
    # fits, whose few residuals can all be small by chance.
    remaining = row_count - 2 - degrees_of_freedom
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(remaining > 0, residual_squares / remaining**2, np.inf)


def _solve_iteratively(Z: StandardizedMatrix, Y: Array, alpha: float | None) -> tuple[Array, Array]:
    """Return the weights and penalties by conjugate gradients, without a Gram matrix."""
    if alpha is None:
        start, alphas = _follow_alpha_path(Z, Y)
    else:
        start, alphas = np.zeros((len(Y), len(Z.scale))), np.full(len(Y), alpha)
    _run_conjugate_gradients(Z, Y, alphas, start, _FINAL_TOL)
    return start, alphas


def _follow_alpha_path(Z: StandardizedMatrix, Y: Array) -> tuple[Array, Array]:
    """Lower alpha until GCV rises, and return each target's approximate weights and best alpha."""
    (J, N), d = Y.shape, len(Z.scale)
    # A fit of random signs explains as much as it has degrees of freedom: Hutchinson's estimator.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBE_COUNT, N))
    probes = signs - signs.mean(axis=1, keepdims=True)
    stacked, weights = np.vstack([Y, probes]), np.zeros((J + _PROBE_COUNT, d))
    alpha, previous_degrees = float(N * d), 0.0  # No eigenvalue exceeds this alpha.
    best_weights, best_alphas, best_errors = np.zeros((J, d)), np.full(J, alpha), np.full(J, np.inf)
    while alpha > _PATH_END:
        alphas = np.full(len(stacked), alpha)
        residuals = _run_conjugate_gradients(Z, stacked, alphas, weights, _PATH_TOL)
        degrees_of_freedom = np.vdot(probes, probes - residuals[J:]) / _PROBE_COUNT
        errors = _compute_gcv(compute_squared_norms(residuals[:J]), degrees_of_freedom, N)
        improved = errors < best_errors
        best_weights[improved], best_alphas[improved] = weights[:J][improved], alpha
        best_errors[improved] = errors[improved]
        # Stop once every error is 5% past its minimum, or the fit changes by under 2%.
        if (errors >= 1.05 * best_errors).all() or degrees_of_freedom <= 1.02 * previous_degrees:
            break
        alpha, previous_degrees = alpha / _PATH_RATIO, degrees_of_freedom
    return best_weights, best_alphas


def _run_conjugate_gradients(
    Z: StandardizedMatrix, Y: Array, alphas: Array, weights: Array, tol: float
) -> Array:
    """Optimise `weights` in place by CGLS, for all targets at once, and return the residuals."""
    thresholds = tol**2 * compute_squared_norms(_multiply_transposed(Z, Y))
    residuals = Y - _multiply_features(Z, weights)
    direction, previous_norms = np.zeros_like(weights), np.ones(len(Y))
    for _ in range(4 * min(Z.n_rows, len(Z.scale))):  # Exact arithmetic would need a quarter.
        negative_gradient = _multiply_transposed(Z, residuals) - alphas[:, None] * weights
        norms = compute_squared_norms(negative_gradient)
        active = norms > thresholds
        if not active.any():
            break
        direction *= (active * norms / previous_norms)[:, None]
        direction += negative_gradient
        output_direction, previous_norms = (
            _multiply_features(Z, direction),
            np.where(active, norms, np.inf),
        )
        curvatures = compute_squared_norms(output_direction) + alphas * compute_squared_norms(
            direction
        )
        steps = np.divide(norms, curvatures, out=np.zeros(len(Y)), where=active)[:, None]
        weights += steps * direction
        residuals -= steps * output_direction
    return residuals


def _multiply_features(Z: StandardizedMatrix, weights: Array) -> Array:
    return Z.compute_scores(np.pad(weights, [(0, 0), (0, 1)]))


def _multiply_transposed(Z: StandardizedMatrix, residuals: Array) -> Array:
    return Z.compute_weighted_sums(residuals)[:, :-1]
