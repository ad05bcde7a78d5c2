"""The parameters of a kernel machine, and the kernel and solver that they describe."""

from collections.abc import Callable
from inspect import cleandoc
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags, gen_batches

from cstext._numeric import Matrix, compute_squared_norms, get_thread_count
from cstext.base import (
    ExpandedCoefficients,
    Features,
    check_positive,
    count_rows,
    drop_unused_columns,
    validate_features,
)
from cstext.kernels import Kernel
from cstext.solvers import KernelSolver, LinearSolver
from cstext.svm.training import Trainer

KERNEL_PARAMETERS = """\
kernel : {"perceptron", "rbf", "linear", "poly", "precomputed"} or callable
        See :class:`cstext.kernels.Kernel`. The default, −‖x − x′‖, has nothing to tune. Like
        every kernel it compares features directly, so scale them first.
    gamma : float, "scale" or "auto", default="scale"
        For rbf and poly. As in scikit-learn, "scale" is 1 / (d · X.var()) and "auto" 1 / d.
    degree : int, default=3
        For poly.
    coef0 : float, default=0
        For poly.
    tol : float, default=1e-3
        The solver stops when the optimality conditions hold within this. The linear kernel has its
        own solver, which also brings the duality gap below tol / 10 of the objective.
    max_iter : int, optional
        The most solver steps for each subproblem; reaching it gives a ConvergenceWarning.
    cache_size : float, default=200
        Megabytes of kernel rows, shared by all subproblems. It affects only the time.
    n_jobs : int, optional
        Threads; -1 for all cores. It affects only the time.
    verbose : bool, default=False
        Show a progress bar."""

#: The name of a kernel, or a function of two matrices of rows.
type KernelParameter = str | Callable[[Matrix, Matrix], NDArray[np.float64]]


def fill_docstring[Class: type](placeholder: str, text: str) -> Callable[[Class], Class]:
    """Return a decorator that writes shared parameters into a class's docstring."""

    def decorate(cls: Class) -> Class:
        cls.__doc__ = cleandoc(cls.__doc__ or "").replace(placeholder, text.replace("\n    ", "\n"))
        return cls

    return decorate


document_kernel_parameters = fill_docstring("{kernel parameters}", KERNEL_PARAMETERS)


class KernelMachine:
    """Mixin for estimators that fit P functions r(x) = Σ β_n κ(x_n, x) + b on the same rows.

    Attributes
    ----------
    support_ : ndarray of shape (S,)
        The training rows with a non-zero β in any function.
    support_vectors_ : ndarray or sparse matrix of shape (S, d)
        Those rows. Empty for the linear and precomputed kernels, which do not need them.
    dual_coef_ : ndarray of shape (P, S)
        Their β.
    coef_ : ndarray of shape (P, d)
        The weights w; for the linear kernel only.
    intercept_ : ndarray of shape (P,)
        Each b.
    objective_, duality_gap_ : ndarray of shape (P,)
        Each primal objective, and the most by which it can exceed the optimum.
    n_iter_ : ndarray of shape (P,)
        The solver's steps, counting its final check.
    gamma_ : float
        The value of gamma that was used.
    """

    gamma_: float
    support_: NDArray[np.intp]
    support_vectors_: Matrix
    # The number of axes of these depends on the estimator.
    dual_coef_: Any
    intercept_: Any
    objective_: Any
    duality_gap_: Any
    n_iter_: Any
    coef_: Any = ExpandedCoefficients()

    def _set_kernel_parameters(
        self,
        kernel: KernelParameter,
        gamma: float | str,
        degree: int,
        coef0: float,
        tol: float,
        max_iter: int | None,
        cache_size: float,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.tol, self.max_iter, self.cache_size = tol, max_iter, cache_size
        self.n_jobs, self.verbose = n_jobs, verbose

    def _validate_features(self, X: Features, *, reset: bool) -> Matrix:
        return validate_kernel_features(self, X, reset=reset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


def validate_kernel_features(machine: KernelMachine, X: Features, *, reset: bool) -> Matrix:
    """Return `X` as float64, in the layout that the machine's kernel evaluates fastest."""
    is_precomputed = machine.kernel == "precomputed"
    checks = {"accept_sparse": False if is_precomputed else "csr", "dtype": np.float64}
    X = validate_features(machine, X, reset=reset, order="C", **checks)
    if is_precomputed and reset:
        _check_gram_matrix(X)
    # The dense kernel loops are faster unless nearly all entries are zero.
    max_growth = 2 if machine.kernel == "linear" else 20
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= max(max_growth * X.nnz, 100_000):
        return X.toarray()
    return X


def make_trainer(machine: KernelMachine, X: Matrix) -> Trainer:
    """Check the machine's parameters, set its `gamma_`, and return a trainer for the rows `X`."""
    tol, cache_size = (check_positive(n, getattr(machine, n)) for n in ("tol", "cache_size"))
    if machine.max_iter is not None:
        check_positive("max_iter", machine.max_iter, integer=True)
    kernel, thread_count = fit_kernel(machine, X), get_thread_count(machine.n_jobs)
    solver = (
        LinearSolver(drop_unused_columns(machine, X), tol, machine.max_iter, thread_count)
        if machine.kernel == "linear"
        else KernelSolver(
            kernel,
            X,
            tol=tol,
            cache_size=cache_size,
            max_steps=machine.max_iter,
            n_threads=thread_count,
        )
    )
    return Trainer(solver, count_rows(X), machine.verbose)


def fit_kernel(machine: KernelMachine, X: Matrix) -> Kernel:
    """Check the kernel's parameters, set ``machine.gamma_`` for `X`, and return the kernel."""
    check_positive("degree", machine.degree, integer=True)
    if not (isinstance(machine.coef0, Real) and np.isfinite(machine.coef0)):
        raise ValueError(f"coef0 must be a finite number, but is {machine.coef0!r}.")
    machine.gamma_ = _resolve_gamma(machine, X)
    return make_kernel(machine)


def make_kernel(machine: KernelMachine) -> Kernel:
    """Return the kernel of a machine whose `gamma_` is set."""
    return Kernel(machine.kernel, machine.gamma_, int(machine.degree), float(machine.coef0))


def _resolve_gamma(machine: KernelMachine, X: Matrix) -> float:
    if machine.gamma not in ("scale", "auto"):
        return check_positive('gamma, unless "scale" or "auto",', machine.gamma)
    if machine.gamma == "auto" or machine.kernel not in ("rbf", "poly"):
        return 1 / int(X.shape[1])
    if sparse.issparse(X):
        variance = compute_squared_norms(X).mean() / X.shape[1] - X.mean() ** 2
    else:
        variance = X.var()
    return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0


def _check_gram_matrix(G: NDArray[np.float64]) -> None:
    if G.shape[0] != G.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, but has shape {G.shape}.")
    tolerance = 1e-5 * max(G.max(), -G.min())
    if any(np.abs(G[rows] - G[:, rows].T).max() > tolerance for rows in gen_batches(len(G), 256)):
        raise ValueError("A precomputed kernel must be symmetric.")
