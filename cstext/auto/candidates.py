"""The base learners and their candidate settings, by the size of the problem."""

from dataclasses import dataclass
from functools import partial

from sklearn.model_selection import ParameterGrid

from cstext.auto.base_learners import (
    BaseLearnerFactory,
    BoostingLearner,
    DiscriminantLearner,
    ExtraTreesLearner,
    LogisticLearner,
    NeighborsLearner,
    Settings,
    SVMLearner,
    WhitenedLearner,
)

MIN_ROWS_FOR_TREES = 64
MAX_ROWS_FOR_DISTANCES = 100_000
MAX_CLASSES_FOR_ALL_LEARNERS = 50


@dataclass(frozen=True)
class BaseLearnerSpec:
    """A base learner, the view of the features that it reads, and its candidate settings.

    It trains on at most `max_rows` rows. If `is_quadratic`, it compares all pairs of them.
    """

    name: str
    factory: BaseLearnerFactory
    view: str
    settings: Settings
    max_rows: int = 1_000_000
    is_quadratic: bool = False


_make_quadratic_spec = partial(BaseLearnerSpec, max_rows=16_000, is_quadratic=True)


def select_base_learners(N: int, K: int) -> list[BaseLearnerSpec]:
    """Return the base learners that are fast enough on N rows of K classes.

    Examples
    --------
    >>> [spec.name for spec in select_base_learners(N=1_000_000, K=2)]
    ['logistic regression', 'discriminant', 'extra trees', 'boosting']
    """
    grid = _make_grid(C=[0.03, 0.3, 3])
    specs = [BaseLearnerSpec("logistic regression", LogisticLearner, "full", grid, 200_000)]
    has_few_classes = K <= MAX_CLASSES_FOR_ALL_LEARNERS
    if has_few_classes:
        grid = _make_grid(own=[0, 0.5, 0.9], ridge=[0.003, 0.03, 0.3])
        specs.append(BaseLearnerSpec("discriminant", DiscriminantLearner, "compact", grid))
    if N >= MIN_ROWS_FOR_TREES:
        specs.append(
            BaseLearnerSpec("extra trees", ExtraTreesLearner, "dense", [{"trees": 60}], 100_000)
        )
        if has_few_classes:
            steps = 30 if N < 750 * K else 80 if N < 5000 * K else 150
            specs.append(BaseLearnerSpec("boosting", BoostingLearner, "dense", [{"steps": steps}]))
    if N <= MAX_ROWS_FOR_DISTANCES:
        grids = (_make_grid(k=[1, 3, 10], p=[p]) for p in (1, 2))
        specs += _make_plain_and_whitened_specs("neighbours", NeighborsLearner, *grids)
        if has_few_classes:
            grid = _make_grid(C=[0.125, 1, 8])
            specs += _make_plain_and_whitened_specs("perceptron SVM", SVMLearner, grid, grid)
            grid = [{"gamma": gamma, "C": C} for gamma in (0.25, 1, 4) for C in (1, 8, 64)]
            specs.append(_make_quadratic_spec("rbf SVM", SVMLearner, "dense", grid))
    return specs


def _make_plain_and_whitened_specs(
    name: str, factory: BaseLearnerFactory, plain_grid: Settings, whitened_grid: Settings
) -> list[BaseLearnerSpec]:
    return [
        _make_quadratic_spec(name, factory, "dense", plain_grid),
        _make_quadratic_spec(
            f"whitened {name}", partial(WhitenedLearner, factory), "compact", whitened_grid
        ),
    ]


def _make_grid(**values: list[float]) -> Settings:
    return list(ParameterGrid(values))
