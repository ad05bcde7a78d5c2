"""The random inputs of a run: its split, its cost matrix and the seed of its estimators."""

import zlib
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from cstext._numeric import Indices
from cstext.base import Features, take_rows
from cstext.costs import read_costs, read_matrix
from cstext.costs.labels import encode_labels
from cstext.experiments.problems import DatasetLike, MatrixSource, Problem, read_problem


@dataclass(frozen=True, eq=False)
class Draw:
    """The inputs that all methods share in one run, as :func:`draw` returns them.

    Attributes
    ----------
    problem : Problem
        The whole data set.
    train, test : ndarray of int
        The indices of the rows in each part, in random order.
    cost_matrix : DataFrame or None
        The run's matrix, labelled; None if each example has its own costs.
    random_state : int
        Seeds each `random_state` of a method that is None.
    X_train, X_test, y_train, y_test, costs_train, costs_test
        Copies of the two parts. The costs are None if there is a matrix.
    groups_train, groups_test
        The problem's groups, numbered as they appear in it; None if it has none.

    Examples
    --------
    >>> run = draw("heart", 0)
    >>> run.X_train.shape, run.y_test.shape
    ((202, 13), (68,))
    """

    problem: Problem
    train: Indices
    test: Indices
    cost_matrix: pd.DataFrame | None
    random_state: int

    X_train = property(lambda self: _take_rows(self.problem.X, self.train))
    X_test = property(lambda self: _take_rows(self.problem.X, self.test))
    y_train = property(lambda self: np.asarray(self.problem.y)[self.train])
    y_test = property(lambda self: np.asarray(self.problem.y)[self.test])
    costs_train = property(lambda self: _take_rows(self.problem.costs, self.train))
    costs_test = property(lambda self: _take_rows(self.problem.costs, self.test))
    groups_train = property(lambda self: _take_rows(self.problem.groups, self.train))
    groups_test = property(lambda self: _take_rows(self.problem.groups, self.test))


def draw(
    dataset: DatasetLike,
    run: int,
    *,
    cost_matrix: MatrixSource | None = None,
    test_size: float = 0.25,
    stratify: bool = False,
    seed: int = 0,
) -> Draw:
    """Return the split and the costs that :func:`compare` uses in one run.

    The random numbers depend only on `seed`, `run` and the data set's sequence of classes. Its
    name and its features are not used, so two versions of the same rows and groups get one split.

    Parameters
    ----------
    dataset : str, Dataset, Problem or tuple (X, y)
        One data set.
    run : int
        The run's number, from 0.
    cost_matrix, test_size, stratify, seed
        As for :func:`compare`.

    Examples
    --------
    >>> from cstext.costs import randomized_proportional
    >>> run = draw("iris", 3, cost_matrix=randomized_proportional)
    >>> len(run.train), len(run.test), run.cost_matrix.shape
    (112, 38, (3, 3))
    """
    return draw_from_problem(read_problem(dataset, cost_matrix), run, test_size, stratify, seed)


def draw_from_problem(
    problem: Problem, run: int, test_size: float, stratify: bool, seed: int
) -> Draw:
    """Draw a run of a problem that `read_problem` has checked."""
    for name, number in {"seed": seed, "run": run}.items():
        if not (isinstance(number, Integral) and number >= 0):
            raise ValueError(f"{name} must be a non-negative integer, got {number!r}.")
    labels, codes = encode_labels(problem.y)
    label_checksum = zlib.crc32(codes.astype("<i8").tobytes())
    seed_sequence = np.random.SeedSequence(int(seed), spawn_key=(label_checksum, int(run)))
    split_seed, matrix_seed, model_seed = seed_sequence.generate_state(3).tolist()
    train, test = _split_rows(codes if stratify else None, problem, test_size, split_seed)
    if problem.costs is not None:
        return Draw(problem, train, test, None, model_seed)
    cost_table = problem.cost_matrix
    if callable(cost_table):
        cost_table = cost_table(problem.y.copy(), np.random.default_rng(matrix_seed))
    read_costs(problem.y, cost_table)  # Checks the table against the labels and their order.
    matrix = read_matrix(cost_table, labels)
    labelled = pd.DataFrame(matrix.values, matrix.truths, matrix.classes)
    return Draw(problem, train, test, labelled, model_seed)


def _split_rows(
    strata: Indices | None, problem: Problem, test_size: float, seed: int
) -> list[Indices]:
    rows, groups = np.arange(len(problem.y)), problem.groups
    if groups is None:
        return train_test_split(rows, test_size=test_size, stratify=strata, random_state=seed)
    if strata is not None:
        raise ValueError(
            f"{problem.name!r} has groups, so it cannot be stratified. Pass stratify=False."
        )
    rows = np.random.default_rng(seed).permutation(rows)
    splitter = GroupShuffleSplit(1, test_size=test_size, random_state=seed)
    return [rows[part] for part in next(splitter.split(rows, groups=groups[rows]))]


def _take_rows(table: Features | None, rows: Indices) -> Features:
    return None if table is None else take_rows(table, rows)
