"""The contract over every metric, found from the export list."""

from inspect import signature

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cstext import metrics
from tests.contract.cases import INVALID_TABLES, SPREADSHEET_TABLE, M, make_read_only

y, decisions = np.random.default_rng(0).integers(3, size=(2, 50))


def parametrize_metrics(*names):
    public = [getattr(metrics, name) for name in metrics.__all__]
    chosen = [each for each in public if {"y_true", *names} <= signature(each).parameters.keys()]
    return pytest.mark.parametrize("metric", chosen, ids=lambda metric: metric.__name__)


def call_metric(metric, labels, **options):
    """Call any metric on one two-class example, in which the classes go by `labels`."""
    labels = np.array(labels)
    known = {
        "y_true": labels[y % 2],
        "y_pred": labels[decisions % 2],
        "y_score": y % 2 + decisions / 2,
        "thresholds": 0.75,
        "pos_label": labels[1],
    }
    arguments = {name: known[name] for name in signature(metric).parameters if name in known}
    result = metric(**arguments | options)
    return np.concatenate(list(vars(result).values())) if hasattr(result, "__dict__") else result


def make_labelled_table(labels):
    return pd.DataFrame(M[:2, :2], labels, labels)


@parametrize_metrics()
@pytest.mark.parametrize("labels", [["no", "yes"], ["well", "ill"], [False, True], [1, -1]])
def test_result_is_invariant_to_class_names(metric, labels):
    def result(labels):
        takes_matrix = "cost_matrix" in signature(metric).parameters
        return call_metric(
            metric, labels, **{"cost_matrix": make_labelled_table(labels)} if takes_matrix else {}
        )

    assert_allclose(result(labels), result([0, 1]))


@parametrize_metrics("cost_matrix")
def test_result_is_invariant_to_matrix_type(metric):
    frame, expected = (
        make_labelled_table([2, 10]),
        call_metric(metric, [2, 10], cost_matrix=M[:2, :2]),
    )
    for matrix in (frame[::-1], frame.rename(columns=str), frame.to_dict(orient="index")):
        assert_allclose(call_metric(metric, [2, 10], cost_matrix=matrix), expected)
    assert_allclose(
        call_metric(metric, [0, 1]), call_metric(metric, [0, 1], cost_matrix=1 - np.eye(2))
    )


@parametrize_metrics("costs")
def test_cost_vectors_equal_their_matrix(metric):
    expected, vectors = call_metric(metric, [0, 1], cost_matrix=M[:2, :2]), M[y % 2, :2]
    assert_allclose(call_metric(metric, [0, 1], costs=vectors), expected)
    frame = pd.DataFrame(vectors, columns=["well", "ill"])
    assert_allclose(call_metric(metric, ["well", "ill"], costs=frame, y_true=None), expected)
    with pytest.raises(ValueError, match="Both"):
        call_metric(metric, [0, 1], cost_matrix=M[:2, :2], costs=vectors)


@parametrize_metrics("cost_matrix")
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, np.nan], [1, 0]], "NaN.*row 0, column 1"),
        ([[0, 1], [np.inf, 0]], "infinite.*row 1, column 0"),
        ([[0, 1], [1]], "differ in length"),
        (M, r"shape \(3, 3\)"),
        (make_labelled_table(["a", "z"]), "'b'"),
        (make_labelled_table(["a", "b"]).rename_axis("predicted"), "transposed"),
    ],
)
def test_invalid_matrices_are_rejected(metric, matrix, message):
    with pytest.raises(ValueError, match=message):
        call_metric(metric, ["a", "b"], cost_matrix=matrix)


@parametrize_metrics()
@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, pd.Series, lambda a: pd.Categorical(a, np.unique(a)[::-1]), make_read_only],
    ids=["list", "Series", "Categorical", "read-only"],
)
def test_result_is_invariant_to_container_and_input_is_unchanged(metric, form):
    names = np.array(["A", "a"])
    given = {
        "y_true": names[y % 2],
        "y_pred": names[decisions % 2],
        "y_score": y % 2 + decisions / 2,
    }
    given = {name: form(a) for name, a in given.items() if name in signature(metric).parameters}
    before = joblib.hash([np.asarray(each) for each in given.values()])
    assert_allclose(call_metric(metric, names, **given), call_metric(metric, [0, 1]))
    assert joblib.hash([np.asarray(each) for each in given.values()]) == before


@parametrize_metrics("cost_matrix")
def test_result_scales_with_cost_units_or_is_unitless(metric):
    plain, shifts = call_metric(metric, [0, 1], cost_matrix=M[:2, :2]), np.array([[-50.5], [700]])
    unitless = metric in (metrics.normalized_cost, metrics.probability_cost)
    for scale in (1e-9, 1e9):
        scaled = call_metric(metric, [0, 1], cost_matrix=make_read_only(scale * M[:2, :2]))
        assert_allclose(scaled, plain if unitless else scale * plain)
    added = shifts[y % 2, 0] if np.ndim(plain) else shifts[y % 2].mean()
    shifted = call_metric(metric, [0, 1], cost_matrix=M[:2, :2] + shifts)
    assert_allclose(shifted, plain if unitless else plain + added)


@parametrize_metrics("costs")
def test_degenerate_costs(metric):
    vectors = M[y % 2, :2]
    expected = call_metric(metric, [0, 1], costs=vectors)
    for form in (np.float32, np.asfortranarray, make_read_only):
        assert_allclose(call_metric(metric, [0, 1], costs=form(vectors)), expected)
    all_tied = 1 if metric is metrics.normalized_cost else 0
    assert_allclose(call_metric(metric, [0, 1], costs=0 * vectors), all_tied)
    vectors[0] *= 1e6
    assert np.isfinite(call_metric(metric, [0, 1], costs=vectors)).all()
    with pytest.raises(ValueError, match="index of costs differs"):
        call_metric(metric, [0, 1], y_true=pd.Series(y % 2), costs=pd.DataFrame(vectors)[::-1])


@parametrize_metrics("costs")
def test_single_row_and_single_class(metric):
    row = {"y_true": ["a"], "y_pred": ["a"]}
    row = {name: value for name, value in row.items() if name in signature(metric).parameters}
    expected = 1 if metric is metrics.normalized_cost else 3
    assert metric(**row, cost_matrix=make_labelled_table(["a", "b"]) + 3) == expected


@parametrize_metrics()
def test_invalid_labels_raise(metric):
    for labels, message in [
        (np.linspace(0, 1, 50), "continuous|two classes"),
        ([*y[:-1] % 2, np.nan], "row 49 is missing"),
        ([], "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            call_metric(metric, [0, 1], y_true=labels)


@parametrize_metrics("cost_matrix")
def test_spreadsheet_tables_are_read_or_rejected(metric):
    expected = call_metric(metric, ["no", "yes"], cost_matrix=M[:2, :2])
    assert_allclose(call_metric(metric, ["no", "yes"], cost_matrix=SPREADSHEET_TABLE), expected)
    for table, message in INVALID_TABLES:
        with pytest.raises(ValueError, match=message):
            call_metric(metric, ["no", "yes"], cost_matrix=table)
