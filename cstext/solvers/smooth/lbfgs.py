"""L-BFGS: an initial inverse Hessian, updated by the correction pairs of the last few steps."""

import numpy as np

from cstext._numeric import Array, jit_compile

_MAX_PAIRS = 10
DEFAULT_CURVATURE = 0.25  # The logistic loss's largest second derivative.


class LBFGSInverseHessian:
    """The limited-memory BFGS approximation of the inverse Hessian, for `size` parameters.

    Attributes
    ----------
    cholesky_factor : ndarray of shape (size, size), or empty
        The initial Hessian approximation is ``L @ L.T`` for the lower triangle L of this array
        or, if it is empty, a multiple of the identity.

    Examples
    --------
    >>> inverse_hessian = LBFGSInverseHessian(1)
    >>> inverse_hessian.add_correction_pair(s=np.array([1.0]), y=np.array([8.0]))
    >>> inverse_hessian.compute_search_direction(gradient=np.array([4.0]))
    array([-0.5])
    """

    def __init__(self, size: int) -> None:
        self.cholesky_factor: Array = np.empty((0, 0))
        self._s, self._y = np.empty((2, _MAX_PAIRS, size))
        self._s_dot_y, self._pair_count = np.empty(_MAX_PAIRS), 0

    def add_correction_pair(self, s: Array, y: Array) -> None:
        """Store a step `s` and its gradient change `y`, if they meet the condition sᵀy > 0."""
        if (s_dot_y := _compute_dot(s, y)) > 0:
            slot = self._pair_count % _MAX_PAIRS
            self._s[slot], self._y[slot], self._s_dot_y[slot] = s, y, s_dot_y
            self._pair_count += 1

    def compute_search_direction(self, gradient: Array) -> Array:
        """Return the quasi-Newton direction ``-H @ gradient``."""
        return _run_two_loop_recursion(
            -gradient, self.cholesky_factor, self._s, self._y, self._s_dot_y, self._pair_count
        )


@jit_compile
def _run_two_loop_recursion(
    vector: Array, cholesky_factor: Array, s: Array, y: Array, s_dot_y: Array, pair_count: int
) -> Array:
    """Multiply `vector` in place by the inverse Hessian approximation H.

    H is γ (L Lᵀ)⁻¹ after the BFGS update H ← (I − ρ s yᵀ) H (I − ρ y sᵀ) + ρ s sᵀ for each stored
    pair from the oldest, with ρ = 1 / sᵀy. γ is sᵀy / yᵀ(L Lᵀ)⁻¹y for the latest pair.
    """
    stored_count, alpha = min(pair_count, _MAX_PAIRS), np.empty(_MAX_PAIRS)
    for age in range(stored_count):
        i = (pair_count - 1 - age) % _MAX_PAIRS
        alpha[i] = _compute_dot(s[i], vector) / s_dot_y[i]
        _add_scaled(vector, -alpha[i], y[i])
    gamma = 1.0 if len(cholesky_factor) else 1 / DEFAULT_CURVATURE
    if pair_count:  # Scale the initial approximation to the curvature along the latest step.
        latest = (pair_count - 1) % _MAX_PAIRS
        scaled_y = y[latest].copy()
        _substitute_forward(cholesky_factor, scaled_y)
        gamma = s_dot_y[latest] / _compute_dot(scaled_y, scaled_y)
    _substitute_forward(cholesky_factor, vector)
    _substitute_backward(cholesky_factor, vector)
    for j in range(len(vector)):  # An array expression would take longer to compile.
        vector[j] *= gamma
    for age in range(stored_count - 1, -1, -1):
        i = (pair_count - 1 - age) % _MAX_PAIRS
        _add_scaled(vector, alpha[i] - _compute_dot(y[i], vector) / s_dot_y[i], s[i])
    return vector


@jit_compile
def _substitute_forward(L: Array, vector: Array) -> None:
    """Overwrite `vector` with the solution x of L x = vector."""
    for j in range(len(L)):
        vector[j] = (vector[j] - _compute_dot(L[j, :j], vector)) / L[j, j]


@jit_compile
def _substitute_backward(L: Array, vector: Array) -> None:
    """Overwrite `vector` with the solution x of Lᵀ x = vector."""
    for j in range(len(L) - 1, -1, -1):
        vector[j] /= L[j, j]
        _add_scaled(vector, -vector[j], L[j, :j])


@jit_compile
def _add_scaled(vector: Array, coefficient: float, other: Array) -> None:
    for j in range(len(other)):
        vector[j] += coefficient * other[j]


@jit_compile
def _compute_dot(a: Array, b: Array) -> float:
    """Return ``a @ b[:len(a)]``, with four independent accumulators for pipelining."""
    w = x = y = z = 0.0
    for quarter in range(len(a) // 4):
        j = 4 * quarter
        w, x = w + a[j] * b[j], x + a[j + 1] * b[j + 1]
        y, z = y + a[j + 2] * b[j + 2], z + a[j + 3] * b[j + 3]
    for j in range(len(a) // 4 * 4, len(a)):
        w += a[j] * b[j]
    return w + x + y + z
