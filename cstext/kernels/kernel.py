"""Kernel functions, and the Gram matrix of a training set, computed a few rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy import sparse

from cstext._numeric import Array, Indices, Matrix, compute_squared_norms, to_dense
from cstext.kernels.evaluation import (
    PERCEPTRON,
    POLYNOMIAL,
    RBF,
    Writer,
    prepare_dense_points,
    prepare_sparse_points,
)

_KERNEL_NAMES = ("perceptron", "rbf", "linear", "poly", "precomputed")
_SAMPLE_SIZE = 128  # Rows on which a kernel of unknown definiteness is tested.


@dataclass(frozen=True)
class Kernel:
    """A kernel function κ.

    ==============  ===========================================================
    "perceptron"    −‖x − x′‖
    "rbf"           exp(−gamma ‖x − x′‖²)
    "linear"        ⟨x, x′⟩
    "poly"          (gamma ⟨x, x′⟩ + coef0) ** degree
    "precomputed"   the data already are kernel values against the training set
    a callable      ``function(A, B)`` of shape (len(A), len(B))
    ==============  ===========================================================

    Examples
    --------
    >>> Kernel("perceptron")([[0, 0]], [[3, 4], [0, 1]])
    array([[-5., -1.]])
    """

    function: str | Callable[[Matrix, Matrix], ArrayLike | Matrix] = "perceptron"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if not (callable(self.function) or self.function in _KERNEL_NAMES):
            raise ValueError(
                f"kernel must be a callable or one of {_KERNEL_NAMES}, not {self.function!r}."
            )

    def __call__(self, A: ArrayLike | Matrix, B: ArrayLike | Matrix) -> NDArray[np.float64]:
        """Return κ(a, b) for every row a of `A` and b of `B`."""
        return self.against(_convert_matrix(B))(_convert_matrix(A))

    def against(self, points: Matrix) -> Callable[[Matrix], NDArray[np.float64]]:
        """Prepare `points` once, and return a function from a batch to its kernel values."""
        make_writer = self.prepare(points, np.float64)

        def evaluate_batch(batch: Matrix) -> NDArray[np.float64]:
            if batch.shape[1] != points.shape[1]:
                raise ValueError(
                    f"The kernel's arguments must have equally many features, got {batch.shape[1]} "
                    f"and {points.shape[1]}."
                )
            values, rows = np.empty((batch.shape[0], points.shape[0])), np.arange(batch.shape[0])
            make_writer(batch)(rows, values, rows)
            return values

        return evaluate_batch

    def prepare(self, points: Matrix, dtype: DTypeLike) -> Callable[[Matrix], Writer]:
        """Like `against`, but a batch gives a function that writes selected rows in place."""
        if callable(function := self.function):
            return lambda batch: partial(_write_callable_rows, function, batch, points)
        if function == "precomputed":
            raise ValueError("kernel='precomputed' has no function to evaluate.")
        kind = {"perceptron": PERCEPTRON, "rbf": RBF}.get(function, POLYNOMIAL)
        formula = kind, float(self.gamma), int(self.degree), float(self.coef0)
        if function == "linear":
            formula = kind, 1.0, 1, 0.0
        if sparse.issparse(points):
            return prepare_sparse_points(formula, points)
        return prepare_dense_points(formula, points, dtype)

    def magnitude(self, points: Matrix) -> float:
        """Estimate the rounding error of a kernel value, in units of the float type's precision."""
        if callable(self.function):
            return np.inf
        if self.function == "precomputed":
            return float(max(points.max(), -points.min()))
        is_centered = self.function in ("perceptron", "rbf") and not sparse.issparse(points)
        points = points - points.mean(axis=0) if is_centered else points
        radius = np.sqrt(compute_squared_norms(points).max())
        if not radius < 1e150:
            raise ValueError(
                f"X has values too large to square (row norm {radius:g}). Scale the features."
            )
        if self.function == "poly" and (
            self.gamma * radius**2 + abs(self.coef0) > 1e300 ** (1 / self.degree)
        ):
            raise ValueError(
                f"The kernel's values are too large for float64 with gamma={self.gamma:g} and "
                f"degree={self.degree}. Scale X, or lower gamma or degree."
            )
        if not 1e-15 < radius < 1e15:  # The squares would leave the range of float32.
            return np.inf
        if self.function == "perceptron":
            return float(2 * radius)
        if self.function == "rbf":
            return float(1 + np.sqrt(self.gamma) * max(points.max(), -points.min()))
        if self.function == "linear":
            return float(2 * radius**2)
        return float(self.degree * (self.gamma * radius**2 + abs(self.coef0)) ** self.degree)


@dataclass(frozen=True)
class Gram:
    """The matrix G[n, m] = κ(x_n, x_m) over the rows `members` of `X`. It is never formed whole.

    Examples
    --------
    >>> gram = Gram.of(Kernel("perceptron"), np.array([[0.0], [1.0], [3.0]]))
    >>> out = np.empty((1, 3))
    >>> gram.writer(np.float64)(np.array([2]), out, np.array([0]))
    >>> -out
    array([[3., 2., 0.]])
    """

    kernel: Kernel
    X: Matrix
    members: Indices

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> Gram:
        """Return the Gram matrix of all rows of `X`."""
        return cls(kernel, X, np.arange(X.shape[0]))

    def __len__(self) -> int:
        return len(self.members)

    def among(self, rows: Indices) -> Gram:
        """Return the submatrix on `rows` and the same columns."""
        return replace(self, members=self.members[rows])

    def writer(self, dtype: DTypeLike) -> Writer:
        """Return a function that computes the rows with given indices into given slots."""
        if self.kernel.function == "precomputed":

            def copy_rows(rows: Indices, out: Array, slots: Indices) -> None:
                out[slots] = self.X[np.ix_(self.members[rows], self.members)]

            return copy_rows
        has_all_rows = np.array_equal(self.members, np.arange(self.X.shape[0]))
        points = self.X if has_all_rows else self.X[self.members]
        return self.kernel.prepare(points, dtype)(points)

    def looks_indefinite(self) -> bool:
        """Return whether a sample of the rows has a δ with Σδ = 0 and δᵀGδ clearly below 0."""
        function = self.kernel.function
        if function in ("perceptron", "rbf", "linear") or (
            function == "poly" and self.kernel.coef0 >= 0
        ):
            return False
        sampled_rows = np.arange(0, len(self), 1 + len(self) // _SAMPLE_SIZE)
        if function == "precomputed":  # A regular sample would miss a few invalid entries.
            sampled_rows = np.union1d(sampled_rows, self._find_min_curvature_pair())
        sample = self.among(sampled_rows)
        G, rows = np.empty((len(sample), len(sample))), np.arange(len(sample))
        sample.writer(np.float64)(rows, G, rows)
        eigenvalues = np.linalg.eigvalsh(center_gram(G))
        # The tolerance accepts a valid kernel that was computed in float32.
        return bool(eigenvalues[0] < -1e-3 * eigenvalues[-1] - 1e-5 * np.abs(G).max())

    def _find_min_curvature_pair(self) -> tuple[int, int]:
        """Return the n and m of least G[n, n] + G[m, m] − 2 G[n, m] in a precomputed matrix."""
        half_diagonal = self.X.diagonal() / 2
        argmins = np.array([(half_diagonal - row).argmin() for row in self.X])
        n = (
            half_diagonal + half_diagonal[argmins] - self.X[np.arange(len(half_diagonal)), argmins]
        ).argmin()
        return int(n), int(argmins[n])


def center_gram(G: Array) -> Array:
    """Return `G` with its row and column means removed.

    βᵀGβ is unchanged where Σβ = 0, and the perceptron kernel becomes positive semi-definite.
    """
    return G - G.mean(axis=0) - G.mean(axis=1, keepdims=True) + G.mean()


def _convert_matrix(values: ArrayLike | Matrix) -> Matrix:
    return values if sparse.issparse(values) else np.asarray(values, dtype=float)


def _write_callable_rows(
    function: Callable[[Matrix, Matrix], ArrayLike | Matrix],
    batch: Matrix,
    points: Matrix,
    rows: Indices,
    out: Array,
    slots: Indices,
) -> None:
    """Set ``out[slots]`` to ``function(batch[rows], points)``, after validating that."""
    values = to_dense(_convert_matrix(function(batch[rows], points)))
    if values.shape != (len(rows), points.shape[0]):
        raise ValueError(
            f"The kernel must map matrices of {len(rows)} and {points.shape[0]} rows to one value "
            f"for each pair of rows, but it returned shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinite values.")
    out[slots] = values
