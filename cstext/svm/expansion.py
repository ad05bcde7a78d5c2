"""Storing and evaluating the fitted functions r(x) = Σ β_n κ(x_n, x) + b of a kernel machine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cstext._numeric import Indices, Matrix, get_thread_count, run_in_threads
from cstext.base import count_rows, select_operands, store_coefficients
from cstext.svm.machine import KernelMachine, make_kernel
from cstext.svm.training import SparseDualSolution

_BLOCK_ENTRIES = 2**17  # Kernel values held at once in a prediction.


class Outputs(NamedTuple):
    """The outputs of P fitted functions on `row_count` rows, computed only on request.

    ``compute(functions, rows)`` takes two slices, or one function's index and any rows.
    """

    row_count: int
    compute: Callable[[int | slice, Indices | slice], NDArray[np.float64]]

    def compute_all(self) -> NDArray[np.float64]:
        """Return the (row_count, P) outputs."""
        return self.compute(slice(None), slice(None))


#: A function from the outputs to an array with an entry for each row.
type Decoder = Callable[[Outputs], NDArray[np.float64]]


def store_expansion(
    machine: KernelMachine, X: Matrix, solutions: Sequence[SparseDualSolution]
) -> None:
    """Set the fitted attributes of `machine` from the `solutions` on the training rows `X`."""
    is_support = np.zeros(count_rows(X), bool)
    for solution in solutions:
        is_support[solution.support] = True
    machine.support_, columns = np.flatnonzero(is_support), is_support.cumsum() - 1
    machine.dual_coef_ = np.zeros((len(solutions), len(machine.support_)))
    for row, solution in zip(machine.dual_coef_, solutions, strict=True):
        row[columns[solution.support]] = solution.beta
    machine.intercept_ = np.array([solution.intercept for solution in solutions])
    machine.objective_ = np.array([solution.objective for solution in solutions])
    machine.duality_gap_ = np.array([solution.gap for solution in solutions])
    machine.n_iter_ = np.array([solution.n_steps + 1 for solution in solutions])
    needs_rows = machine.kernel not in ("linear", "precomputed")
    machine.support_vectors_ = X[machine.support_] if needs_rows else np.empty((0, X.shape[1]))
    if machine.kernel == "linear":
        store_coefficients(machine, np.array([solution.weights for solution in solutions]))


def evaluate_expansion(
    machine: KernelMachine, X: Matrix, decode: Decoder = Outputs.compute_all
) -> NDArray[np.float64]:
    """Return the decoded outputs of the fitted functions on `X`, in blocks of bounded memory."""
    is_linear = machine.kernel == "linear"
    X, weights = select_operands(machine, X) if is_linear else (X, machine.dual_coef_)
    weights, intercepts = np.atleast_2d(weights), np.atleast_1d(machine.intercept_)
    map_features = _make_feature_map(machine)

    def decode_block(block: slice, _cancelled: object) -> NDArray[np.float64]:
        features = map_features(X[block])

        def compute_outputs(functions: int | slice, rows: Indices | slice) -> NDArray[np.float64]:
            return features[rows] @ weights[functions].T + intercepts[functions]

        return decode(Outputs(count_rows(features), compute_outputs))

    width = len(weights) if is_linear else max(weights.shape)
    size = max(64, _BLOCK_ENTRIES // width)
    # gen_batches takes as long to validate its arguments as a small linear prediction does.
    blocks = [slice(start, start + size) for start in range(0, count_rows(X), size)]
    return np.concatenate(run_in_threads(decode_block, blocks, get_thread_count(machine.n_jobs)))


def _make_feature_map(machine: KernelMachine) -> Callable[[Matrix], Matrix]:
    """Return the function of a block of rows in which the fitted functions are linear."""
    if machine.kernel == "linear":
        return lambda block: block
    if machine.kernel == "precomputed" or len(machine.support_) == 0:
        return lambda block: block[:, machine.support_]
    return make_kernel(machine).against(machine.support_vectors_)
