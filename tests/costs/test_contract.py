"""Reading cost tables, building them, and normalising them."""

from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cstext.costs import (
    absolute,
    cost_vectors,
    from_pcf,
    normalize,
    randomized_proportional,
    read_costs,
    zero_one,
)
from cstext.metrics import mean_cost

M = np.array([[0.0, 1, 4], [9, 0, 2], [3, 7, 0]])
ABC = ["a", "b", "c"]
CSV = "true,a,b,c\na,0,1,4\nb,9,0,2\nc,3,7,0\n"


def read_table(text, index_col=0, **options):
    return pd.read_csv(StringIO(text), index_col=index_col, **options)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace("true", ""),
        CSV.replace("true", "Actual \\ Predicted"),
        CSV.replace(",", " , "),
        CSV.replace("9", "\xa09"),
        CSV.replace("\n", ",,\n") + ",,,,,\n",
        ",c,a,b\nb,2,9,0\nc,0,3,7\na,4,0,1\n",
    ],
)
@pytest.mark.parametrize("dtype", [None, str])
def test_csv_formatting_does_not_change_the_costs(text, dtype):
    checked = read_costs(ABC, read_table(text, dtype=dtype))
    assert checked.classes.tolist() == ABC
    assert_array_equal(checked.vectors, M)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("9", ""), "missing cost.*row 'b', column 'a'"),
        (CSV.replace("9", "$9"), r"'\$9'.*row 'b', column 'a'"),
        (CSV.replace("9", '"9,5"'), "'9,5'.*not a plain number"),
        (CSV.replace(",", ";"), "separator"),
        (CSV + "Total,12,8,6\n", "no column for these rows: 'Total'"),
        (",a,b,c,Row total\na,0,1,4,5\nb,9,0,2,11\nc,3,7,0,10\n", "totals.*'Row total'"),
        (",a,b,c,All\na,0,1,4,5\nb,9,0,2,11\nc,3,7,0,10\nAll,12,8,6,26\n", "totals.*'All'"),
        (",a,b,c,\na,0,1,4,5\nb,9,0,2,11\nc,3,7,0,10\n", "no heading"),
        (",a,b,c,b\na,0,1,4,5\nb,9,0,2,1\nc,3,7,0,1\n", "more than one column for 'b'"),
        (CSV + "a,0,2,2\n", "more than one row for 'a'"),
        (CSV + " a,0,2,2\n", "more than one row for 'a'"),
        (CSV.replace("\nb", "\nB"), "no column for these rows: 'B'"),
        (CSV.replace("\nb", "\nNA"), "keep_default_na"),
        (CSV.replace("true", "Predicted/Actual"), "transposed"),
        ("a,b,c,true\n0,1,4,a\n9,0,2,b\n9,7,0,c\n", "labelled 0, 9, 9.*index_col"),
        ("a,b,c\n0,1,4\n9,0,2\n3,7,0\n", "labelled 0, 9, 3.*index_col"),
        ("Our costs,,,\n" + CSV, "skiprows"),
    ],
)
def test_invalid_csv_table_raises_with_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read_costs(ABC, read_table(text))


@pytest.mark.parametrize(
    ("text", "y"),
    [
        (CSV, ABC),
        (CSV.replace("true", ""), ABC),
        ("true,0,1\n0,0,1\n1,5,0\n", [0, 1]),
        ("true,refer,0,1\n0,0.5,0,1\n1,0.5,5,0\n", [0, 1]),
    ],
)
def test_label_column_in_cost_matrix_raises(text, y):
    with pytest.raises(ValueError, match="index_col=0"):
        read_costs(y, read_table(text, index_col=None))


def test_label_column_in_cost_vectors_raises():
    costs = read_table("label,0,1\n0,0,2\n1,5,0\n1,7,0\n", index_col=None)
    with pytest.raises(ValueError, match="'label' of costs holds the labels"):
        read_costs(costs["label"], costs=costs)


@pytest.mark.parametrize(
    "labels", [[1, 2, 10], [-1, 0, 1], [0.5, 1.0, 1.5], [False, True], ["01", "02"], ["A", "a"]]
)
def test_labels_round_trip_through_csv_with_one_class_in_y(labels):
    values = M[: len(labels), : len(labels)]
    matrix = read_table(pd.DataFrame(values, labels, labels).iloc[::-1].to_csv())
    for k, label in enumerate(labels):
        checked = read_costs([label], matrix)
        assert checked.classes.tolist() == labels
        assert_array_equal(checked.vectors, values[[k]])


def test_class_named_total_is_accepted():
    names = ["none", "partial", "total"]
    assert read_costs(["none"], pd.DataFrame(M, names, names)).classes.tolist() == names
    assert read_costs(None, costs=pd.DataFrame(M, columns=names)).classes.tolist() == names


@pytest.mark.parametrize(
    ("rows", "columns"), [("decision", "true"), ("y_pred", None), (None, "Actual class")]
)
def test_transposed_axis_names_raise(rows, columns):
    matrix = pd.DataFrame(M.T, ABC, ABC).rename_axis(index=rows, columns=columns)
    with pytest.raises(ValueError, match="transposed"):
        read_costs(ABC, matrix)
    assert_array_equal(read_costs(ABC, matrix.T).vectors, M)


def test_equal_axis_names_are_accepted():
    labels = pd.Index(ABC, name="decision")
    assert_array_equal(read_costs(ABC, pd.DataFrame(M, labels, labels)).vectors, M)


def test_labels_that_numpy_would_drop_raise():
    class OtherFrame(list):
        columns = ("c", "b", "a")

    for costs in (OtherFrame(M.tolist()), [pd.Series(row, ABC[::-1]) for row in M]):
        with pytest.raises(ValueError, match="labels that would be lost"):
            read_costs(ABC, costs=costs)


def test_labels_are_column_indices_only_if_they_index_the_row_minima():
    assert read_costs([0, 2], costs=M[[0, 2]]).classes.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="labelled columns"):
        read_costs([1, 2], costs=M[[0, 1]])  # A fold of the classes 1, 2 and 3.


def test_nullable_costs():
    frame = pd.DataFrame(M / 7, ABC, ABC).convert_dtypes()
    assert_array_equal(read_costs(ABC, frame).vectors, M / 7)
    frame.loc["c", "a"] = pd.NA
    with pytest.raises(ValueError, match=r"missing.*row 'c', column 'a'"):
        read_costs(ABC, frame)


@pytest.mark.parametrize(
    "y",
    [
        pd.cut(pd.Series([9, 1, 5, 9]), [0, 2, 6, 10]),
        np.array(["2003", "2001", "2002", "2003"], dtype="datetime64[ns]"),
        np.array([9, 1, 5, 9], dtype=np.uint8),
        ["other", 1, 5, "other"],
    ],
)
def test_labels_keep_their_type(y):
    checked = read_costs(y, M)
    assert list(checked.classes[checked.truth]) == list(y)
    assert_array_equal(checked.vectors, M[[2, 0, 1, 2]])


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_too_many_columns_raise(container):
    with pytest.raises(ValueError, match="limit is 1000"):
        read_costs(None, costs=container(np.zeros((2, 50_000))))


def test_cost_vectors_keep_the_index_and_sort_the_columns():
    y = pd.Series(["c", "a"], index=[7, 3])
    expected = pd.DataFrame(M[[2, 0]], y.index, ABC)
    pd.testing.assert_frame_equal(cost_vectors(y, read_table(CSV).iloc[:, ::-1]), expected)
    assert_array_equal(cost_vectors([2, 0, 1], M), M[[2, 0, 1]])


def test_zero_one_and_absolute():
    assert_array_equal(zero_one(3), 1 - np.eye(3))
    assert absolute([9, 0, 5, 5]).loc[5].to_dict() == {0: 5, 5: 0, 9: 4}
    sizes = pd.Categorical(["L", "S", "S"], ["S", "M", "L"], ordered=True)
    assert absolute(sizes).loc["S"].to_dict() == {"S": 0, "M": 1, "L": 2}
    with pytest.raises(ValueError, match="order"):
        absolute(["L", "S", "S"])


def test_randomized_proportional_is_uniform_up_to_the_ratio_of_class_sizes():
    y, rng = np.repeat(ABC, [1, 4, 20]), np.random.default_rng(0)
    draws = np.array([randomized_proportional(y, rng) for _ in range(400)])
    limits = 2000 * np.array([[0, 4, 20], [1 / 4, 0, 5], [1 / 20, 1 / 5, 0]])
    assert ((draws >= 0) & (draws <= limits)).all()
    assert_allclose(draws.mean(axis=0), limits / 2, rtol=0.1)


def test_from_pcf_sets_the_mean_costs_of_the_constant_decisions():
    y = ["ill", "well", "well", "well"]
    constants = cost_vectors(y, from_pcf(0.3, y, pos_label="ill")).mean()
    assert constants.to_dict() == pytest.approx({"well": 0.3, "ill": 0.7})


@pytest.mark.parametrize("dtype", [int, np.float32, float])
def test_normalize(dtype):
    excess_costs, scale = normalize((M + np.array([[5], [-20], [0]])).astype(dtype))
    assert scale == pytest.approx(26 / 6)
    assert_allclose(excess_costs, M / scale)


def test_normalize_keeps_ties():
    assert_array_equal(normalize(np.array([[0.1 + 0.2, 0.3, 1]]))[0], [[0, 0, 1]])
    assert normalize(np.full((2, 2), 5.0))[1] == 1


@pytest.mark.parametrize("heading", ["id", "ID", "Customer ID", "case_id", "caseId", "index", "#"])
@pytest.mark.parametrize("y", [None, ["a", "b", "a"]])
def test_identifier_column_raises(heading, y):
    table = pd.DataFrame({heading: [907, 12, 55], "a": [0, 4, 0], "b": [1, 0, 2]})
    with pytest.raises(ValueError, match="holds identifiers"):
        read_costs(y, costs=table)


def test_consecutive_integers_and_identifier_in_cost_matrix_raise():
    table = pd.DataFrame({"patient": range(101, 113), "a": [0, 4] * 6, "b": [1, 0] * 6})
    with pytest.raises(ValueError, match="'patient' of costs holds identifiers"):
        read_costs(["a", "b"] * 6, costs=table)
    matrix = pd.DataFrame({"id": [1, 2], "a": [0, 4], "b": [1, 0]}, index=["a", "b"])
    with pytest.raises(ValueError, match="'id' of cost_matrix holds identifiers"):
        read_costs(["a", "b"], matrix)


@pytest.mark.parametrize(
    ("heading", "column", "last"),
    [("ID", [3, 1, 0], "ID"), ("check ID", [1, 1, 1], "a"), ("avoid", [3, 1, 2], "a")],
)
def test_class_or_decision_column_is_not_rejected_as_identifier(heading, column, last):
    table = pd.DataFrame({heading: column, "a": [0, 4, 1], "b": [1, 0, 2]})
    assert heading in read_costs(["a", "b", last], costs=table).classes


@pytest.mark.parametrize("heading", ["très\N{NO-BREAK SPACE}bon", "tre\u0300s bon", "très  bon "])
def test_labels_match_after_whitespace_and_unicode_normalization(heading):
    table = pd.DataFrame([[0, 1], [9, 0]], ["mal", heading], ["mal", heading])
    checked = read_costs(["très bon", "mal"], table)
    assert checked.classes.tolist() == ["mal", "très bon"]
    assert checked.vectors.tolist() == [[9, 0], [0, 1]]


def make_ordered_series(labels, order):
    return pd.Series(labels, dtype=pd.CategoricalDtype(order, ordered=True))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize(
    "make_series",
    [make_ordered_series, lambda labels, order: pl.Series("y", labels, dtype=pl.Enum(order))],
)
@pytest.mark.parametrize("argument", ["cost_matrix", "costs"])
def test_unsorted_category_order_in_a_one_column_frame_raises(make_series, argument):
    with pytest.raises(ValueError, match="order of the unlabelled costs is ambiguous"):
        read_costs(make_series(ABC, ABC[::-1]).to_frame(), **{argument: M})
    assert_array_equal(read_costs(make_series(ABC, ABC).to_frame(), **{argument: M}).vectors, M)


@pytest.mark.parametrize(
    ("order", "matrix"),
    [
        (["b", "a"], 1 - np.eye(2)),
        (["b", "c", "a"], 1 - np.eye(3)),
        (ABC[::-1], absolute(3).values),
    ],
)
def test_category_order_is_ignored_if_both_orders_give_the_same_matrix(order, matrix):
    labels = sorted(order)
    y = make_ordered_series(labels, order)
    assert_array_equal(read_costs(y, matrix).vectors, matrix)
    assert mean_cost(labels[::-1], y, cost_matrix=matrix) == np.fliplr(matrix).diagonal().mean()


def test_category_order_raises_if_the_orders_give_different_costs():
    y, matrix = make_ordered_series(ABC, ["b", "a", "c"]), absolute(3).to_numpy()
    for call in [
        lambda: read_costs(y, matrix),
        lambda: read_costs(y[:2], matrix, classes=ABC),  # Only the absent class breaks symmetry.
        lambda: read_costs(y, costs=1 - np.eye(3)),  # Rows are examples, so they are not permuted.
        lambda: mean_cost(ABC, y, cost_matrix=matrix),
        lambda: mean_cost(ABC, y, costs=1 - np.eye(3)),
    ]:
        with pytest.raises(ValueError, match="order of the unlabelled costs is ambiguous"):
            call()
