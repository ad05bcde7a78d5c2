"""Every public function reads labelled tables by label, and rejects permuted row indexes."""

import inspect
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

from cstext import RegressionReduction, bounds, codes, losses, metrics, minimizers, plotting
from cstext.costs import builders
from cstext.datasets import GaussianClasses, gaussians
from cstext.experiments import Problem, compare, cross_validated_curve, draw
from cstext.svm import OneSidedSVR

MATRICES = {"cost_matrix", "assumed", "low", "high"}
VECTORS = {"costs", "expected_costs", "estimates", "scores", "targets", "direction"}
PROBABILITIES = {"posteriors", "probabilities"}
LABELS = {"y", "y_true", "y_pred", "decisions", "rivals"}
TABLES = MATRICES | VECTORS | PROBABILITIES
ROW_WISE = VECTORS | PROBABILITIES | LABELS | {"answers"}
CLASSES = [["a", "b", "c"], [1, 2, 3], [0, 1, 2]]
ROW_COUNT = 12
#: `low` and `high` of the first are not matrices, and the second returns a function.
EXCLUDED = [codes.thresholds, metrics.cost_scorer]


def find_public_functions():
    for module in (bounds, builders, codes, gaussians, losses, metrics, minimizers, plotting):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            is_own = function.__module__.startswith(module.__name__) and not name.startswith("_")
            if is_own and function not in EXCLUDED and TABLES & set(get_parameters(function)):
                yield pytest.param(function, id=f"{module.__name__}.{name}")


def get_parameters(function):
    """Return the required parameters, or those that select the matrix form of a metric."""
    parameters = inspect.signature(function).parameters
    return [
        name
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty or name in ("cost_matrix", "y_true")
    ]


def make_arguments(function):
    """Return bare arguments, in which a class is its position."""
    rng = np.random.default_rng(0)
    class_count = 2 if function is metrics.probability_cost else 3
    matrix = rng.uniform(1, 9, (class_count, class_count)) * (1 - np.eye(class_count))
    values = {name: rng.uniform(0, 9, (ROW_COUNT, 3)) for name in sorted(VECTORS)}
    values |= {name: rng.permutation(ROW_COUNT) % class_count for name in sorted(LABELS)}
    values |= dict.fromkeys(PROBABILITIES, rng.dirichlet(np.ones(3), ROW_COUNT))
    values |= {"cost_matrix": matrix, "low": matrix, "high": 2 * matrix, "assumed": matrix.T}
    values["direction"] = rng.choice([-1, 1], (ROW_COUNT, 3))
    question_count = 2 if function is bounds.filter_tree else 3
    values["answers"] = rng.normal(size=(ROW_COUNT, question_count))
    return {name: values[name] for name in get_parameters(function)}


def add_labels(arguments, classes):
    labelled = {}
    for name, value in arguments.items():
        if name in LABELS:
            labelled[name] = pd.Series(np.array(classes)[value])
        elif name in TABLES:
            columns = classes[: value.shape[1]]
            labelled[name] = pd.DataFrame(value, columns if name in MATRICES else None, columns)
        else:
            labelled[name] = pd.DataFrame(value)
    return labelled


def call_function(function, arguments):
    result = function(**arguments)
    if function is plotting.plot_simplex:
        plt.close(result.figure)
        return np.vstack([region.get_xy() for region in result.patches])
    return result


FUNCTIONS = list(find_public_functions())
#: These return one value for each entry of their first argument, in its order.
ELEMENTWISE = [
    codes.all_pairs_values,
    losses.absolute,
    losses.directions,
    losses.one_sided,
    losses.sigmoid_gradient,
    losses.smooth_one_sided,
    losses.smooth_one_sided_gradient,
    losses.squared,
    losses.weighted_likelihood_gradient,
]


@pytest.mark.parametrize("classes", CLASSES, ids=str)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_result_is_independent_of_label_order(function, classes):
    bare, rng = make_arguments(function), np.random.default_rng(1)
    expected = call_function(function, bare)
    for _ in range(4):
        arguments = add_labels(bare, classes)
        for name in sorted(TABLES & set(arguments)):
            table = arguments[name].sample(frac=1, axis=1, random_state=rng)
            arguments[name] = table.sample(frac=1, random_state=rng) if name in MATRICES else table
        # Answers and subsets refer to positions, so only sorted costs are unambiguous.
        if "answers" in bare or function is codes.subset_shares:
            arguments["costs"] = arguments["costs"][classes[::-1]]
            with pytest.raises(ValueError, match="labels of costs are not sorted"):
                function(**arguments)
            arguments["costs"] = arguments["costs"][classes]
        result = call_function(function, arguments)
        if function in ELEMENTWISE:
            result = pd.DataFrame(result, columns=next(iter(arguments.values())).columns)
        if function.__module__ == minimizers.__name__ or isinstance(result, pd.DataFrame):
            result = result[classes]
        assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_bare_table_beside_unsorted_labels_is_in_sorted_order_or_rejected(function):
    bare = make_arguments(function)
    expected = call_function(function, bare)
    for name in sorted(TABLES & set(bare)):
        arguments = bare | add_labels({name: bare[name]}, CLASSES[2])
        rows = slice(None, None, -1 if name in MATRICES else 1)
        arguments[name] = arguments[name].iloc[rows, ::-1]
        try:
            result = call_function(function, arguments)
        except ValueError as error:
            result = str(error)
        if isinstance(result, str):
            assert f"labels of {name} are not sorted" in result
        elif function in ELEMENTWISE and len(bare) == 1:
            assert_allclose(result[:, ::-1], expected)
        else:
            assert_allclose(result, expected)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_permuted_row_index_is_rejected(function):
    bare = make_arguments(function)
    for first, second in combinations(sorted(ROW_WISE & set(bare)), 2):
        arguments = add_labels(bare, CLASSES[0])
        arguments = {
            name: value.to_numpy() if name in ROW_WISE - {first, second} else value
            for name, value in arguments.items()
        }
        arguments[second] = arguments[second][::-1]
        with pytest.raises(ValueError, match="index of"):
            function(**arguments)


X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)))
y = pd.Series(np.arange(40) % 2)
PCF = pd.Series(np.linspace(0.7, 0.9, 40))


@pytest.mark.parametrize(
    "call",
    [
        lambda other: metrics.cost_line(y, other),
        lambda other: metrics.cost_lines(y, other),
        lambda other: metrics.cost_curve(y, other, thresholds=0.5),
        lambda other: metrics.cost_curve(y, y, thresholds=other, pcf=PCF),
        lambda other: metrics.lower_envelope(y, other),
        lambda other: losses.absolute(y, other),
        lambda other: losses.one_sided(y, 0, other),
        lambda other: losses.sigmoid(other, X),
        lambda other: bounds.scarcity_bound(other, PCF),
        lambda other: bounds.selection_bound(PCF, other + 1),
        lambda other: codes.thresholds(2, y, other),
        lambda other: gaussians.line_risk(X, other, 0.5),
        lambda other: OneSidedSVR().fit(X, other),
        lambda other: OneSidedSVR().fit(X.to_numpy(), y, direction=other),
        lambda other: draw(Problem(X, other), 0),
        lambda other: compare(RegressionReduction(), (X, other), runs=1, progress=False),
        lambda other: cross_validated_curve(RegressionReduction(), X, other, pcf=[0.5], cv=2),
    ],
)
def test_permuted_series_is_rejected(call):
    call(y)
    with pytest.raises(ValueError, match="index of"):
        call(y[::-1])


def test_single_rows_and_other_containers_are_matched_by_label():
    costs = pd.Series({"ok": 9, "fraud": 1})
    assert bounds.regret({"fraud": 5, "ok": 0}, costs) == 8
    estimates = pl.DataFrame({"fraud": [5], "ok": [0]})
    assert bounds.regret(estimates, costs.to_frame().T).tolist() == [8]
    matrix = {"ok": {"ok": 0, "fraud": 1}, "fraud": {"ok": 10, "fraud": 0}}
    expected_costs = minimizers.squared({"fraud": 0.25, "ok": 0.75}, matrix)
    assert expected_costs.to_dict() == {"ok": 2.5, "fraud": 0.75}
    assert bounds.cost_range({"ok": 0.75, "fraud": 0.25}, matrix, matrix, "ok") == 1.75
    assert bounds.cost_range([[0.25, 0.75]], matrix, matrix, ["ok"]).tolist() == [1.75]
    with pytest.raises(ValueError, match="decisions must hold labels"):
        bounds.cost_range([[0.25, 0.75]], matrix, matrix, [1])
    with pytest.raises(ValueError, match="label or a column position"):
        bounds.cost_range(pd.DataFrame([[0.5, 0.5]], columns=[1, 2]), np.eye(2), np.eye(2), [1])


def test_gaussian_classes_match_priors_and_costs_by_label():
    problem = GaussianClasses([[0.0], [1.0]], priors=pd.Series({1: 0.75, 0: 0.25}))
    assert problem.priors.tolist() == [0.25, 0.75]
    matrix = {1: {1: 0, 0: 5}, 0: {1: 1, 0: 0}}
    assert problem.bayes_risk(matrix) == problem.bayes_risk([[0, 1], [5, 0]])


def test_ordered_categorical_with_bare_matrix_is_rejected():
    levels = pd.Series(pd.Categorical.from_codes(y, ["low", "high"], ordered=True))
    matrix = [[0, 1], [10, 0]]
    with pytest.raises(ValueError, match="ordered categorical"):
        draw((X, levels), 0, cost_matrix=matrix)
    with pytest.raises(ValueError, match="ordered categorical"):
        metrics.trivial_risk(priors=levels.value_counts(normalize=True), cost_matrix=matrix)
