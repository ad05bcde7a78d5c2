"""AutoCostClassifier: raw columns, costs against known optima, unbiased estimates, and size."""

from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from scipy.spatial.distance import cdist
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from cstext import AutoCostClassifier, MinimumRiskClassifier
from cstext.auto import ensemble
from cstext.auto.base_learners import compute_manhattan_distances
from cstext.auto.candidates import select_base_learners
from cstext.auto.encoding.table import TableEncoder
from cstext.calibration.pooling import fit_pool

M = np.array([[0.0, 1.0], [8.0, 0.0]])


def make_logistic_sample(N, seed, intercept=-2.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, 3))
    p = special.expit(2 * X[:, 0] + intercept)
    return X, (rng.random(N) < p).astype(int), np.column_stack([1 - p, p])


def compute_risk(expected_costs, decisions):
    return expected_costs[np.arange(len(decisions)), decisions].mean()


@pytest.fixture(scope="module")
def fitted_model():
    X, y, _ = make_logistic_sample(800, 0)
    return AutoCostClassifier(cost_matrix=M).fit(X, y)


def test_cost_is_near_bayes_risk_and_matches_estimated_cost(fitted_model):
    X, _, p = make_logistic_sample(5000, 1)
    test_cost = compute_risk(p @ M, fitted_model.predict(X))
    assert test_cost < 1.05 * (p @ M).min(axis=1).mean()
    assert fitted_model.estimated_cost_ == pytest.approx(test_cost, abs=3 * fitted_model.saving_se_)
    assert 3 * fitted_model.saving_se_ < fitted_model.constant_cost_ - test_cost


def test_class_weights_do_not_bias_probabilities(fitted_model):
    X, _, p = make_logistic_sample(5000, 1)
    assert np.abs(fitted_model.predict_proba(X) - p).mean() < 0.04
    assert_allclose(fitted_model.predict_cost(X), fitted_model.predict_proba(X) @ M)


def test_frozen_model_decides_under_another_cost_matrix(fitted_model):
    X, y, _ = make_logistic_sample(100, 2)
    other = MinimumRiskClassifier(FrozenEstimator(fitted_model), cost_matrix=M.T).fit(X, y)
    assert_array_equal(other.predict(X), (fitted_model.predict_proba(X) @ M.T).argmin(axis=1))


def test_report_contains_costs_and_members(fitted_model):
    _, y, _ = make_logistic_sample(800, 0)
    assert (fitted_model.constant_, fitted_model.constant_cost_) == (
        1,
        pytest.approx(np.mean(y == 0)),
    )
    assert fitted_model.members_["share"].sum() == pytest.approx(1)
    for part in [
        f"{fitted_model.estimated_cost_:.4g}",
        "The pool decides",
        *fitted_model.members_.index,
    ]:
        assert part in fitted_model.report()


def test_uninformative_features_estimate_no_saving_and_fall_back_to_constant():
    fallback_count = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 20)), np.arange(60) % 2
        model = AutoCostClassifier(cost_matrix=[[0, 1], [2, 0]]).fit(X, y)
        assert model.estimated_cost_ > 0.35  # The constant costs 0.5, and memorising the rows 0.
        if model.uses_constant_:
            fallback_count += 1
            assert set(model.predict(X)) == {1}
            assert_allclose(model.predict_cost(X[:1]), [[1, 0.5]])
            assert "The constant decides" in model.report()
    assert fallback_count >= 2


def test_feature_dependent_costs_are_learned():
    def make_loans(N, seed):
        X, y, p = make_logistic_sample(N, seed)
        matrices = np.zeros((N, 2, 2))
        matrices[:, 0, 1], matrices[:, 1, 0] = 1, 4 * np.exp(1.5 * X[:, 1])
        matrices += 3 * X[:, 2, None, None]  # A profit or loss that no decision changes.
        return X, y, matrices[np.arange(N), y], np.einsum("ny,nyk->nk", p, matrices), p

    X, y, costs, *_ = make_loans(1000, 0)
    model = AutoCostClassifier().fit(X, y, costs=costs)
    by_class = np.array([costs[y == k].mean(axis=0) for k in (0, 1)])
    X, _, _, expected, p = make_loans(5000, 1)
    excess_costs = expected - expected.min(axis=1, keepdims=True)
    assert compute_risk(excess_costs, model.predict(X)) < 0.4 * compute_risk(
        excess_costs, (p @ by_class).argmin(axis=1)
    )
    assert np.median(np.abs(model.predict_cost(X) - expected)) < 0.3


WORDS = np.array(["refund my broken order number", "thanks for lovely order number"])
COLUMNS = {
    "tiny numbers": ("number", lambda y, r: 1e-12 * (y + r.random(len(y)) / 2)),
    "an outlier": ("number", lambda y, r: np.append(1e15, (y + r.random(len(y)) / 2)[1:])),
    "numbers as text": ("number", lambda y, r: [f" {v:.3f}" for v in y + r.random(len(y)) / 2]),
    "missing or not": ("number", lambda y, r: np.where(y, np.nan, r.random(len(y)))),
    "question marks": ("number", lambda y, r: ["?", *map(str, (y + r.random(len(y)) / 2)[1:])]),
    "nullable": ("number", lambda y, r: pd.array([None, *y[1:]], dtype="Int64")),
    "booleans": ("number", lambda y, r: pd.array([None, *(y[1:] > 0)], dtype="boolean")),
    "object booleans": ("number", lambda y, r: [None, *(y[1:] > 0).tolist()]),
    "durations": ("number", lambda y, r: pd.to_timedelta(y + r.random(len(y)) / 2, unit="D")),
    "strings": ("category", lambda y, r: np.where(y, "<b>", None)),
    "mixed": ("category", lambda y, r: [["a", 1][k] for k in y]),
    "codes": ("category", lambda y, r: pd.Categorical(y + 2 * r.integers(0, 3, len(y)))),
    "ordered": ("ordered category", lambda y, r: pd.Categorical(WORDS[y], WORDS, ordered=True)),
    "dates": ("date", lambda y, r: pd.to_datetime(y + 7 * r.integers(0, 99, len(y)), unit="D")),
    "dates as text": ("date", lambda y, r: [f"202{k}-03-1{r.integers(9)}" for k in y]),
    "sentences": ("text", lambda y, r: [f"{WORDS[k]} {r.integers(10**6)}" for k in y]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_every_column_kind_is_inferred_and_predictive(name):
    kind, make_column = COLUMNS[name]
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    train, test = (pd.DataFrame({"x": make_column(y, rng), "empty": None}) for _ in range(2))
    before = train.copy()
    model = AutoCostClassifier().fit(train, y)
    assert model.feature_kinds_["x"] == kind
    assert model.score(test, y) > 0.95
    assert_array_equal(model.predict(test[5:6]), y[5:6])
    assert np.isfinite(model.predict_cost(pd.DataFrame({"x": [None], "empty": [None]}))).all()
    pd.testing.assert_frame_equal(train, before)


def test_categories_match_by_value_and_unseen_ones_encode_as_zeros():
    encoder = TableEncoder()
    encoded = encoder.fit_transform(pd.DataFrame({"x": pd.Categorical([1, 2, 1, 2])})).dense
    new = encoder.transform(pd.DataFrame({"x": [2.0, 1.0, 7.0, np.nan]})).dense
    assert_array_equal(new, [encoded[1], encoded[0], [0, 0], [0, 0]])


@pytest.mark.parametrize("token", ["unknown", "2023-02-30", "0000-00-00"])
@pytest.mark.parametrize("count", [6, 60])
def test_unparsed_token_among_dates_is_missing(token, count):
    days = pd.date_range("2023-01-01", periods=count).strftime("%Y-%m-%d").tolist()
    corrupted, clean = (
        TableEncoder().fit_transform(pd.DataFrame({"d": [x, *days]})) for x in (token, None)
    )
    assert_array_equal(corrupted.dense, clean.dense)


@pytest.mark.parametrize("values", [["True", "False"], ["TRUE", "FALSE"], ["01", "2.0"]])
@pytest.mark.parametrize("is_token_in_training", [True, False])
def test_unparsed_token_in_one_csv_does_not_change_encoding_of_other_cells(
    values, is_token_in_training
):
    text = "\n".join(["x", *values * 5])
    train, new = (pd.read_csv(StringIO(each)) for each in (text, text + "\n?"))
    if is_token_in_training:
        train, new = new, train
    encoder = TableEncoder()
    encoded = encoder.fit_transform(train).dense[:10]
    assert (encoded[0] != encoded[1]).any()
    assert_array_equal(encoder.transform(new).dense[:10], encoded)


@pytest.mark.parametrize(
    ("levels", "new", "matches"),
    [
        (["3.1", "beta"], ["3.10", "3.1"], [None, 0]),
        ([1, 2], ["02", "?"], [1, None]),
        ([10**18, 10**18 + 1], [10**18 + 1, 10**18 + 2], [1, None]),
        ([1e18, 3e18], [3 * 10**18 + 1, 2 * 10**18], [1, None]),
        (["2024-02-01", "never"], pd.to_datetime(["2024-02-01", "2024-02-02"]), [0, None]),
        (pd.to_datetime(["2024-02-01", "2024-03-01"]), ["2024-03-01", "?"], [1, None]),
    ],
)
def test_level_is_matched_by_parsed_value_unless_both_are_text(levels, new, matches):
    encoder = TableEncoder()
    encoded = encoder.fit_transform(pd.DataFrame({"x": pd.Categorical([*levels] * 2)})).dense
    assert encoded.shape == (4, 2)
    expected = [[0, 0] if match is None else encoded[match] for match in matches]
    assert_array_equal(encoder.transform(pd.DataFrame({"x": new})).dense, expected)


def test_missing_tokens_are_accepted_in_any_batch_and_number_with_unit_raises():
    table, encoder = pd.DataFrame({"x": [*map(str, range(30)), *["?", "ask"] * 2]}), TableEncoder()
    encoded = encoder.fit_transform(table).dense
    assert_array_equal(encoder.transform(table[-4:]).dense, encoded[-4:])
    assert_array_equal(
        encoder.transform(pd.DataFrame({"x": ["#DIV/0!", "n/a"]})).dense, encoded[-2:]
    )
    with pytest.raises(ValueError, match="such as '5 kg'"):
        encoder.transform(pd.DataFrame({"x": ["5 kg"]}))


def test_durations_in_object_column_encode_as_numbers():
    table = pd.DataFrame({"x": pd.to_timedelta(np.arange(9), unit="h")})
    assert_array_equal(
        *(TableEncoder().fit_transform(x).dense for x in (table, table.astype(object)))
    )


def test_year_ranges_are_categories_although_most_parse_as_dates():
    encoder = TableEncoder()
    encoder.fit_transform(pd.DataFrame({"x": [f"20{n:02}-{n + 1:02}" for n in range(5, 15)] * 2}))
    assert encoder.kinds == {"x": "category"}


def test_only_words_in_numeric_column_raises():
    encoder = TableEncoder()
    encoder.fit_transform(pd.DataFrame({"x": [0, 1, 0, 1]}))
    with pytest.raises(ValueError, match=r"'x' of X should hold numbers.*'yes'"):
        encoder.transform(pd.DataFrame({"x": ["yes", "no", "no", "yes"]}))


def test_missing_value_in_wide_sparse_input_encodes_as_zero():
    clean = sparse.random_array((80, 600), density=0.05, format="csr", random_state=0)
    corrupted = clean.copy()
    clean.data[0], corrupted.data[0] = 0, np.nan
    assert_allclose(
        *(TableEncoder().fit_transform(each).dense for each in (corrupted, clean)), atol=1e-12
    )
    assert np.isnan(corrupted.data[0])


def test_partly_numeric_codes_and_columns_empty_at_fit_are_accepted():
    encoder = TableEncoder()
    tickets = [*map(str, range(30)), "A1", "B2", "C3", "D4"] * 2
    encoded = encoder.fit_transform(pd.DataFrame({"ticket": tickets, "note": np.nan})).dense
    assert encoder.kinds["ticket"] == "category"
    assert_array_equal(encoder.transform(pd.DataFrame({"a": tickets, "b": tickets})).dense, encoded)


def test_high_cardinality_and_wide_sparse_input_are_predictive():
    codes = np.arange(600) % 120
    y = np.random.default_rng(0).integers(0, 2, 120)[codes]
    wide = sparse.csr_array((np.ones(600), (np.arange(600), 100 * codes)))
    for X in (pd.DataFrame({"town": [f"t{code}" for code in codes]}), wide):
        assert AutoCostClassifier().fit(X[:480], y[:480]).score(X[480:], y[480:]) > 0.95


def test_fit_is_accurate_with_more_features_than_rows():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = rng.normal(size=(80, 300)) + 0.6 * y[:, None]
    assert AutoCostClassifier().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


def test_invalid_column_raises_with_its_name():
    X, y = pd.DataFrame({"age": np.arange(10.0)}), np.arange(10) % 2
    model = AutoCostClassifier().fit(X, y)
    with pytest.raises(ValueError, match="'age' of X is infinite in row 3"):
        model.predict(X.replace(3.0, np.inf))
    with pytest.raises(ValueError, match="'age' of X should hold numbers"):
        model.predict(pd.DataFrame({"age": list("abcde")}))


def test_classes_with_fewer_rows_than_folds_are_predicted():
    y = np.repeat([0, 1, 2, 3], [40, 30, 2, 1])
    centers = 10 * np.eye(4)
    X = centers[y] + np.random.default_rng(0).normal(size=(len(y), 4))
    assert_array_equal(AutoCostClassifier().fit(X, y).predict(centers), range(4))


def test_identifier_and_constant_columns_give_constant_decision():
    X = pd.DataFrame({"id": [f"u{n}" for n in range(9)], "same": 1})
    model = AutoCostClassifier(cost_matrix=M).fit(X, [0] * 7 + [1] * 2)
    assert model.uses_constant_
    assert set(model.predict(X)) == {1}
    assert "costs 0.7778" in model.report()


def test_pilot_and_undersampling_do_not_bias_probabilities(monkeypatch):
    subsampled_specs = [replace(spec, max_rows=400) for spec in select_base_learners(60, 2)]
    monkeypatch.setattr(ensemble, "PILOT_ROW_COUNT", 300)
    monkeypatch.setattr(ensemble, "select_base_learners", lambda N, K: subsampled_specs)
    X, y, _ = make_logistic_sample(4000, 0, intercept=-4.0)
    model = AutoCostClassifier(cost_matrix=M).fit(X, y)
    X, _, p = make_logistic_sample(4000, 1, intercept=-4.0)
    assert len(model.members_) < len(subsampled_specs)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(p[:, 1].mean(), rel=0.15)
    assert compute_risk(p @ M, model.predict(X)) < 1.05 * (p @ M).min(axis=1).mean()


def test_large_problems_omit_quadratic_learners_or_raise(monkeypatch):
    assert not any(spec.is_quadratic for spec in select_base_learners(200_000, 2))
    assert not any("SVM" in spec.name for spec in select_base_learners(5000, 500))
    monkeypatch.setattr(AutoCostClassifier, "_max_cells", 100)
    with pytest.raises(ValueError, match="60 rows times 2 classes"):
        AutoCostClassifier().fit(*make_logistic_sample(60, 0)[:2])


@pytest.mark.parametrize("shape", [(1, 1), (50, 3), (1000, 100)])
def test_manhattan_distances_equal_numpy_and_scipy(shape):
    rng = np.random.default_rng(0)
    rows, points = rng.normal(size=(7, shape[1])), rng.normal(size=shape)
    distances = compute_manhattan_distances(rows, points)
    assert_allclose(distances, np.abs(rows[:, None] - points).sum(axis=2))
    assert_allclose(distances, cdist(rows, points, "cityblock"))


def test_pool_recovers_generating_weights():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 20_000, 3))
    logits = np.tensordot([1.5, 0.5, 0], scores, 1) + np.array([1, 0, -1])
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    class_weights = np.array([1, 2, 4.0])
    pool = fit_pool(scores, truth, class_weights)
    offsets = pool.offsets - np.log(class_weights)
    assert_allclose(pool.weights, [1.5, 0.5, 0], atol=0.05)
    assert_allclose(offsets - offsets.mean(), [1, 0, -1], atol=0.05)


def test_random_state_determines_model():
    X, y, _ = make_logistic_sample(40, 0, intercept=0)
    first, repeated, other = (
        AutoCostClassifier(**seed).fit(X, y).predict_proba(X)
        for seed in ({}, {}, {"random_state": 1})
    )
    assert_array_equal(first, repeated)
    assert not np.allclose(first, other)


def make_duplicated_rows(group_count, seed=0):
    groups = np.arange(group_count).repeat(4)
    rng = np.random.default_rng(seed)
    return rng.normal(size=(group_count, 4))[groups], groups % 2, groups


def test_groups_prevent_leakage_in_pilot_and_subsampled_learners(monkeypatch):
    def select_neighbors(N, K):
        nearest = next(spec for spec in select_base_learners(N, K) if spec.name == "neighbours")
        return [replace(nearest, max_rows=400, is_quadratic=False)]

    monkeypatch.setattr(ensemble, "PILOT_ROW_COUNT", 200)
    monkeypatch.setattr(ensemble, "select_base_learners", select_neighbors)
    X, y, groups = make_duplicated_rows(300)
    assert AutoCostClassifier().fit(X, y, groups=np.arange(len(y))).pool_cost_ < 0.3
    model = AutoCostClassifier().fit(X, y, groups=groups)
    assert model.pool_cost_ > 0.42
    # Each of 300 groups saves 1 or −1 where the pool and the constant differ: half of the rows.
    assert model.saving_se_ == pytest.approx(np.sqrt(0.5 / 300), rel=0.3)


@pytest.fixture
def one_base_learner(monkeypatch):
    monkeypatch.setattr(
        ensemble, "select_base_learners", lambda N, K: select_base_learners(N, K)[:1]
    )


def test_groups_prevent_cost_leakage_between_duplicate_rows(one_base_learner):
    X, y, groups = make_duplicated_rows(100)
    costs = np.random.default_rng(1).random((100, 2))[groups]
    ungrouped = AutoCostClassifier().fit(X, y, costs=costs, groups=np.arange(len(y)))
    assert ungrouped.pool_cost_ < 0.4  # The mean of each row's minimum is 1/3.
    assert AutoCostClassifier().fit(X, y, costs=costs, groups=groups).pool_cost_ > 0.44


def test_feature_dependent_costs_are_learned_with_groups(one_base_learner):
    X, y, groups = make_duplicated_rows(100)
    costs = np.column_stack([X[:, 0] > 0, X[:, 0] <= 0])
    assert AutoCostClassifier().fit(X, y, costs=costs, groups=groups).pool_cost_ < 0.05


def test_equal_rows_of_discrete_features_are_not_grouped_as_duplicates():
    X = np.random.default_rng(0).integers(2, size=(200, 3))
    y = X.sum(axis=1) % 2
    assert AutoCostClassifier().fit(X, y).estimated_cost_ == 0


AMOUNTS, DAYS = 1000.5 + 70 * np.arange(-10, 30), pd.date_range("2024-01-01", periods=40)


@pytest.mark.parametrize(
    ("clean", "formatted", "advice"),
    [
        *[
            (AMOUNTS, [template.format(a) for a in AMOUNTS], "thousands=")
            for template in ("{:,}", "${:,.2f}", "{}%")
        ],
        *[
            (AMOUNTS, [f"{a:,}".replace(",", separator) for a in AMOUNTS + 900], "thousands=")
            for separator in (" ", "\u202f", "'", ",45,")
        ],
        (AMOUNTS, [f"({a})" for a in AMOUNTS], "thousands="),
        (AMOUNTS, [str(a).replace(".", ",") for a in AMOUNTS], "decimal="),
        *[
            (DAYS, DAYS.strftime(template), "to_datetime")
            for template in (
                "%d/%m/%y",
                "%m/%d/%Y %H:%M",
                "%d.%m.%Y",
                "%d.%m.%y",
                "%d/%m/%Y %H:%M UTC",
                "%d %b %Y",
                "%B %d, %Y",
            )
        ],
    ],
)
def test_locale_formatted_numbers_and_dates_raise_unless_categorical(clean, formatted, advice):
    table, encoder = pd.DataFrame({"x": formatted}), TableEncoder()
    encoder.fit_transform(pd.DataFrame({"x": clean}))
    with pytest.raises(ValueError, match=f"Column 'x'.*{advice}"):
        encoder.transform(table[-1:])
    with pytest.raises(ValueError, match=f"Column 'x'.*{advice}"):
        encoder.fit_transform(table)
    encoder.fit_transform(table.astype("category"))
    assert encoder.kinds == {"x": "category"}


@pytest.mark.parametrize("template", ["${0}-${0}0", "1.2.{0}", "10.0.{0}.1", "A{0}", "{0}-1-1"])
def test_codes_with_digits_are_categories(template):
    encoder = TableEncoder()
    encoder.fit_transform(pd.DataFrame({"x": [template.format(n) for n in range(40)] * 2}))
    assert encoder.kinds == {"x": "category"}


def test_frozen_model_accepts_cost_matrix_without_its_extra_decision():
    y = np.array(["a", "b"] * 30)
    X = np.random.default_rng(0).normal(size=(60, 2)) + (y == "a")[:, None]
    matrix = pd.DataFrame([[0, 1, 0.3], [1, 0, 0.3]], ["a", "b"], ["a", "b", "ask"])
    for cls in (AutoCostClassifier, MinimumRiskClassifier):
        model = cls(cost_matrix=matrix).fit(X, y)
        most_probable = model.classes_[model.predict_proba(X).argmax(axis=1)]
        for frozen in map(FrozenEstimator, (model, make_pipeline(model))):
            other = MinimumRiskClassifier(frozen, cost_matrix=matrix[["a", "b"]])
            assert_array_equal(other.fit(X, y).predict(X), most_probable)
