"""The losses of :mod:`~cstext.losses.surrogate` with their derivatives, for the smooth solver.

These classes store one example per column, which makes sums over the classes fast, and do not
validate their input. Their formulas are the compiled loops that follow them. NumPy computes the
exponentials and logarithms, because it vectorises them and the compiled loops do not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cstext._numeric import Array, Indices, jit_compile

# By item size. exp(-limit) is negligible beside 1, and products of a few do not underflow.
_MAX_EXPONENT: dict[int, np.floating] = {4: np.float32(25), 8: np.float64(150)}


class Derivatives(NamedTuple):
    """The values and derivatives of a loss of N examples at their (J, N) scores.

    ``compute_curvatures()`` returns the trace of each example's Hessian in its scores, up to a
    constant factor. ``compute_hessian(examples, Z)`` returns the Hessian of those examples' losses
    in the weights of linear scores, if their features are the rows of Z. For a non-convex loss,
    both use a positive semidefinite upper bound on the Hessian.
    """

    values: Array
    gradient: Array
    compute_curvatures: Callable[[], Array]
    compute_hessian: Callable[[Indices, Array], Array]


class SurrogateLoss(ABC):
    """A loss of N examples with given (N, K) costs, relative to each example's minimum cost.

    Attributes
    ----------
    excess_costs : ndarray of shape (K, N)
        The costs minus each example's minimum.
    max_excess_costs : ndarray of shape (N,)
        Each example's largest excess cost.
    """

    def __init__(self, costs: Array) -> None:
        self.excess_costs = np.array(costs.T, order="C")
        self.excess_costs -= self.excess_costs.min(axis=0)
        self.max_excess_costs = self.excess_costs.max(axis=0)
        self._signed_costs = self.excess_costs[-1] - self.excess_costs[0]  # -y c, for two classes

    def __call__(self, scores: Array) -> Derivatives:
        """Evaluate at (K, N) scores or, for two classes, at (1, N), in the scores' precision."""
        loss = self._float32_copy if scores.dtype == np.float32 else self
        return (
            loss._evaluate_binary(scores[0])
            if len(scores) < len(self.excess_costs)
            else loss._evaluate_multiclass(scores)
        )

    @cached_property
    def _float32_copy(self) -> Self:
        converted = copy(self)
        vars(converted).update(
            {name: array.astype(np.float32) for name, array in vars(self).items()}
        )
        return converted

    def _evaluate_binary(self, f: Array) -> Derivatives:
        odds = _compute_error_log_odds(f, self._signed_costs, _MAX_EXPONENT[f.itemsize])
        np.exp(odds, out=odds)
        values, gradient = self._compute_binary_loss(f, odds)

        def compute_hessian(examples: Indices, Z: Array) -> Array:
            curvatures = _compute_binary_curvatures(self.max_excess_costs[examples], odds[examples])
            root = Z * np.sqrt(curvatures)[:, None]
            return root.T @ root

        return Derivatives(
            values,
            gradient[None],
            lambda: _compute_binary_curvatures(self.max_excess_costs, odds),
            compute_hessian,
        )

    def _evaluate_multiclass(self, scores: Array) -> Derivatives:
        max_scores = scores.max(axis=0)
        q = _shift_scores(scores, max_scores, _MAX_EXPONENT[scores.itemsize])
        np.exp(q, out=q)
        normalizers = q.sum(axis=0)
        q *= 1 / normalizers
        values, gradient = self._compute_multiclass_loss(q, scores, max_scores, normalizers)

        def compute_hessian(examples: Indices, Z: Array) -> Array:
            selected = q.take(examples, axis=1), gradient.take(examples, axis=1)
            return _assemble_laplacian_hessian(
                *self._compute_hessian_factors(*selected, examples), Z
            )

        def compute_curvatures() -> Array:
            u, v = self._compute_hessian_factors(q, gradient, slice(None))
            return np.einsum("kn,kn->n", u, v.sum(axis=0) - v)

        return Derivatives(values, gradient, compute_curvatures, compute_hessian)

    @abstractmethod
    def _compute_binary_loss(self, f: Array, odds: Array) -> tuple[Array, Array]:
        """Return the loss and its slope in f, from the odds ``exp(-y f)`` of an error."""

    @abstractmethod
    def _compute_multiclass_loss(
        self, q: Array, scores: Array, max_scores: Array, normalizers: Array
    ) -> tuple[Array, Array]:
        """Return the loss and its gradient, from ``q = exp(scores - max_scores) / normalizers``."""

    @abstractmethod
    def _compute_hessian_factors(
        self, q: Array, gradient: Array, examples: Indices | slice
    ) -> tuple[Array, Array]:
        """Return the u and v of `_assemble_laplacian_hessian` for some examples."""


class WeightedLikelihoodLoss(SurrogateLoss):
    """The softmax cross-entropy, weighted by each class's savings over the most expensive one."""

    def __init__(self, costs: Array) -> None:
        super().__init__(costs)
        self._savings = self.max_excess_costs - self.excess_costs
        self._weights = self._savings.sum(axis=0)

    def _compute_binary_loss(self, f: Array, odds: Array) -> tuple[Array, Array]:
        return _compute_binary_likelihood(self._signed_costs, f, odds, np.log1p(odds))

    def _compute_multiclass_loss(
        self, q: Array, scores: Array, max_scores: Array, normalizers: Array
    ) -> tuple[Array, Array]:
        return _compute_multiclass_likelihood(
            self._savings, self._weights, q, scores, max_scores, np.log(normalizers)
        )

    def _compute_hessian_factors(
        self, q: Array, gradient: Array, examples: Indices | slice
    ) -> tuple[Array, Array]:
        root = np.sqrt(self._weights[examples] / 2) * q
        return root, root


class SigmoidLoss(SurrogateLoss):
    """The expected cost of a decision that is drawn from the softmax."""

    def _compute_binary_loss(self, f: Array, odds: Array) -> tuple[Array, Array]:
        return _compute_binary_sigmoid(self._signed_costs, odds)

    def _compute_multiclass_loss(
        self, q: Array, scores: Array, max_scores: Array, normalizers: Array
    ) -> tuple[Array, Array]:
        return _compute_multiclass_sigmoid(self.excess_costs, q)

    def _compute_hessian_factors(
        self, q: Array, gradient: Array, examples: Indices | slice
    ) -> tuple[Array, Array]:
        return np.abs(gradient), q


@jit_compile
def _compute_binary_likelihood(
    signed_costs: Array, f: Array, odds: Array, logs: Array
) -> tuple[Array, Array]:
    """Return eq-11-weighted, ``-c log sig(y f) = c log(1 + odds)``, in `logs`, and its slope."""
    slopes, one = np.empty(len(f), f.dtype), f.dtype.type(1)
    for n in range(len(f)):
        # The logarithm exceeds -y f unless the odds were clipped.
        logs[n] = max(abs(signed_costs[n]) * logs[n], signed_costs[n] * f[n])
        slopes[n] = signed_costs[n] * odds[n] / (one + odds[n])
    return logs, slopes


@jit_compile
def _compute_binary_sigmoid(signed_costs: Array, odds: Array) -> tuple[Array, Array]:
    """Return eq-11-sigmoid, ``c sig(-y f) = c odds / (1 + odds)``, and its slope."""
    values, slopes = np.empty(len(odds), odds.dtype), np.empty(len(odds), odds.dtype)
    one = odds.dtype.type(1)
    for n in range(len(odds)):
        p_correct = one / (one + odds[n])
        p_error = odds[n] * p_correct
        values[n], slopes[n] = abs(signed_costs[n]) * p_error, signed_costs[n] * p_error * p_correct
    return values, slopes


@jit_compile
def _compute_multiclass_likelihood(
    savings: Array, weights: Array, q: Array, scores: Array, max_scores: Array, logs: Array
) -> tuple[Array, Array]:
    """Return ``-sum_k savings[k] log q[k]`` (eq-11-many) and its gradient.

    `weights` is the sum of the savings.
    """
    K, N = q.shape
    values, gradient = np.zeros(N, q.dtype), np.empty(q.shape, q.dtype)
    for k in range(K):
        for n in range(N):
            values[n] += savings[k, n] * (max_scores[n] - scores[k, n] + logs[n])
        for n in range(N):
            gradient[k, n] = weights[n] * q[k, n] - savings[k, n]
    return values, gradient


@jit_compile
def _compute_multiclass_sigmoid(excess_costs: Array, q: Array) -> tuple[Array, Array]:
    """Return ``sum_k excess_costs[k] q[k]`` (eq-11-many) and its gradient."""
    K, N = q.shape
    values, gradient = np.zeros(N, q.dtype), np.empty(q.shape, q.dtype)
    for k in range(K):
        for n in range(N):
            values[n] += excess_costs[k, n] * q[k, n]
    for k in range(K):
        for n in range(N):
            gradient[k, n] = q[k, n] * (excess_costs[k, n] - values[n])
    return values, gradient


@jit_compile
def _compute_error_log_odds(f: Array, signed_costs: Array, limit: np.floating) -> Array:
    """Return ``clip(-y f, -limit, limit)``."""
    log_odds = np.empty(len(f), f.dtype)
    for n in range(len(f)):
        log_odds[n] = min(max(f[n] if signed_costs[n] > 0 else -f[n], -limit), limit)
    return log_odds


@jit_compile
def _shift_scores(scores: Array, max_scores: Array, limit: np.floating) -> Array:
    """Return ``maximum(scores - max_scores, -limit)``."""
    shifted = np.empty(scores.shape, scores.dtype)
    for k in range(len(scores)):
        for n in range(len(max_scores)):
            shifted[k, n] = max(scores[k, n] - max_scores[n], -limit)
    return shifted


@jit_compile
def _compute_binary_curvatures(max_excess_costs: Array, odds: Array) -> Array:
    """Return ``c sig(f) sig(-f)``: the likelihood's curvature, which bounds the sigmoid loss's."""
    curvatures, one = np.empty(len(odds), odds.dtype), odds.dtype.type(1)
    for n in range(len(odds)):
        curvatures[n] = max_excess_costs[n] * (odds[n] / (one + odds[n]) ** 2)
    return curvatures


def _assemble_laplacian_hessian(u: Array, v: Array, Z: Array) -> Array:
    """Return the Hessian in the weights, for examples whose features are the rows of Z.

    Each example's Hessian in its scores is the graph Laplacian with the edge weight ``u[j] v[k] +
    u[k] v[j]`` between classes j and k.
    """
    K, (n, size) = len(u), Z.shape
    features, diagonal = np.ascontiguousarray(Z.T), np.arange(K)
    left = (u[:, None] * features).reshape(-1, n)
    # NumPy multiplies a matrix by its own transpose in half the time.
    half = left @ (left if v is u else (v[:, None] * features).reshape(-1, n)).T
    blocks = -(half + half.T).reshape(K, size, K, size)
    blocks[diagonal, :, diagonal] = 0
    blocks[diagonal, :, diagonal] = -blocks.sum(axis=2)
    return blocks.reshape(half.shape)
