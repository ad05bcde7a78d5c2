"""AutoCostClassifier on costs that depend on an amount, and on costs that rule a decision out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cstext import AutoCostClassifier, MinimumRiskClassifier
from cstext.auto import ensemble
from cstext.auto.candidates import select_base_learners
from cstext.auto.class_costs import cap_prohibitive_costs
from cstext.auto.linear_costs import _fit_forward_path, _select_products
from cstext.metrics import mean_cost

MATRIX = pd.DataFrame([[0.0, 10.0], [1.0, 0.0]], ["fraud", "ok"], ["fraud", "ok"])


@pytest.fixture(autouse=True)
def use_two_base_learners(monkeypatch):
    monkeypatch.setattr(
        ensemble, "select_base_learners", lambda N, K: select_base_learners(N, K)[:2]
    )


def make_claims(row_count, seed, prior=0.02, sigma=1.6):
    rng = np.random.default_rng(seed)
    is_fraud = np.arange(row_count) < prior * row_count
    X = pd.DataFrame(np.exp(4.5 + sigma * rng.normal(size=(row_count, 5))), columns=list("abcde"))
    X["signal"], X["region"] = rng.normal(1.5 * is_fraud), rng.choice(list("NS"), row_count)
    return X, np.where(is_fraud, "fraud", "ok")


def compute_flat_fee_costs(X, is_fraud):
    return pd.DataFrame({"fraud": 6.0, "ok": X.c * is_fraud})


def compute_product_costs(X, is_fraud):
    return pd.DataFrame({"fraud": 6.0, "ok": X.c * X.a / 300 * is_fraud})


def compute_review_costs(X, is_fraud):
    costs = {"fraud": (2 + 0.03 * X.c) * (1 - is_fraud), "ok": (X.c + 20) * is_fraud}
    return pd.DataFrame({**costs, "review": 3 + 0.2 * X.e * is_fraud})


def compute_expected_costs(model, X, compute_costs):
    p = model.predict_proba(X)
    return p[:, [0]] * compute_costs(X, 1) + p[:, [1]] * compute_costs(X, 0)


@pytest.mark.parametrize(
    "compute_costs", [compute_flat_fee_costs, compute_product_costs, compute_review_costs]
)
@pytest.mark.parametrize(("prior", "sigma"), [(0.01, 2.2), (0.02, 1.6), (0.1, 1.0)])
@pytest.mark.parametrize("seed", range(3))
def test_rare_class_cost_is_within_10_percent_of_true_amounts(seed, prior, sigma, compute_costs):
    X, y = make_claims(1000, seed, prior, sigma)
    model = AutoCostClassifier().fit(X, y, costs=compute_costs(X, y == "fraud"))
    X, y = make_claims(10_000, seed + 100, prior, sigma)
    costs, expected = (
        compute_costs(X, y == "fraud"),
        compute_expected_costs(model, X, compute_costs),
    )
    oracle_cost = mean_cost(y, expected.idxmin(axis=1), costs=costs)
    assert mean_cost(y, model.predict(X), costs=costs) < 1.1 * oracle_cost
    assert_allclose(model.predict_cost(X), expected, rtol=1e-5, atol=1e-5)


def test_amounts_decide_even_if_the_training_frauds_show_no_saving():
    X, y = make_claims(1000, 0, prior=0.01)
    X.loc[y == "fraud", "c"] = np.linspace(10, 100, 10)
    model = AutoCostClassifier().fit(X, y, costs=compute_flat_fee_costs(X, y == "fraud"))
    assert model.pool_cost_ > model.constant_cost_
    assert model.predict(X[:2].assign(c=[1, 1e6])).tolist() == ["ok", "fraud"]


def test_adding_a_constant_to_each_row_changes_no_decision():
    X, y = make_claims(1000, 0)
    costs, offsets = compute_review_costs(X, y == "fraud"), np.arange(1000)[:, None] % 17
    models = [AutoCostClassifier().fit(X, y, costs=each) for each in (costs, costs + offsets)]
    assert_array_equal(*(model.predict(X) for model in models))


@pytest.mark.parametrize("seed", range(5))
def test_forward_selection_equals_exhaustive_least_squares_at_each_step(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 7)) @ rng.normal(size=(7, 7)) * np.logspace(-3, 3, 7)
    costs = rng.normal(size=(20, 3))
    path = _fit_forward_path(X, costs, np.arange(20))
    for k, target in enumerate(costs.T):
        selected = []
        for model in path[1:]:
            fits = {}
            for j in set(range(7)) - set(selected):
                design = np.column_stack([np.ones(20), X[:, [*selected, j]]])
                fits[j] = design @ np.linalg.lstsq(design, target)[0]
            selected.append(min((np.sum((fit - target) ** 2), j) for j, fit in fits.items())[1])
            assert_allclose(model.predict(X)[:, k], fits[selected[-1]], atol=1e-8)


def test_product_is_not_selected_if_a_single_column_fits_as_well():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=(30, 2)), np.full(30, 3.0)])
    targets = np.column_stack([X[:, 0], X[:, 1] + rng.normal(size=30), np.zeros(30)])
    assert _select_products(X, targets - targets.mean(axis=0)).size == 0


@pytest.mark.parametrize("size", [1e6, 1e11, 1e30])
@pytest.mark.parametrize("name", ["escalate", "refer"])  # First and last of the decisions.
def test_prohibitive_extra_decision_gives_the_model_fitted_without_it(name, size):
    X, y = make_claims(400, 0, prior=0.1)
    vectors = compute_flat_fee_costs(X, y == "fraud")
    for matrix, costs in (MATRIX, None), (None, vectors):
        baseline = AutoCostClassifier(cost_matrix=matrix).fit(X, y, costs=costs)
        extended = [c if c is None else c.assign(**{name: size}) for c in (matrix, costs)]
        model = AutoCostClassifier(cost_matrix=extended[0]).fit(X, y, costs=extended[1])
        is_extra = model.classes_ == name
        assert_array_equal(model.predict(X), baseline.predict(X))
        assert_array_equal(model.predict_proba(X)[:, ~is_extra], baseline.predict_proba(X))
        assert_allclose(model.predict_cost(X)[:, ~is_extra], baseline.predict_cost(X))
        assert_allclose(model.predict_cost(X)[:, is_extra], size, rtol=0.01)
        assert_array_equal(model.classes_[model.predict_cost(X).argmin(axis=1)], model.predict(X))
        assert model.report() == baseline.report()


@pytest.mark.parametrize("size", [1e6, 1e8, 1e11, 1e30])
def test_prohibitive_cell_only_rules_its_decision_out(size):
    (X, y), (X_test, y_test) = make_claims(1500, 0, prior=0.2), make_claims(5000, 1, prior=0.2)
    matrix = MATRIX.assign(refer=[size, -0.5])
    mean_costs = [
        mean_cost(y_test, model.fit(X, y).predict(X_test), cost_matrix=matrix)
        for model in (AutoCostClassifier(cost_matrix=each) for each in (matrix, MATRIX))
    ]
    assert mean_costs[0] == pytest.approx(mean_costs[1], rel=0.03)


@pytest.mark.parametrize("size", [1e6, 1e8, 1e11, 1e30])
@pytest.mark.parametrize("step", [3, 50])
def test_prohibitive_cost_in_some_rows_only_rules_its_decision_out(step, size):
    X, y = make_claims(1000, 0)
    costs = compute_flat_fee_costs(X, y == "fraud")
    baseline = AutoCostClassifier().fit(X, y, costs=costs)
    costs["refer"] = np.where(np.arange(1000) % step, 1, size)
    model = AutoCostClassifier().fit(X, y, costs=costs)
    X, y = make_claims(5000, 1)
    assert np.mean(model.predict(X) == baseline.predict(X)) > 0.97
    assert "refer" not in model.predict(X)


def make_flagged_claims(row_count, seed, size):
    X, y = make_claims(row_count, seed, prior=0.2)
    X["flag"] = np.random.default_rng(seed + 50).random(row_count) < 0.1
    costs = pd.DataFrame(MATRIX.loc[y].to_numpy(), columns=MATRIX.columns)
    costs.loc[X.flag, "ok"] = size
    return X, y, costs


@pytest.mark.parametrize("size", [1e4, 1e6, 1e11, 1e30])
@pytest.mark.parametrize("groups", [None, np.arange(400) // 2], ids=["rows", "groups"])
def test_prohibitive_cost_on_flagged_rows_costs_as_much_as_a_moderate_one(groups, size):
    mean_costs = []
    for each in size, 100:
        X, y, costs = make_flagged_claims(400, 0, each)
        model = AutoCostClassifier().fit(X, y, costs=costs, groups=groups)
        X, y, costs = make_flagged_claims(3000, 1, each)
        assert "ok" not in model.predict(X[X.flag])
        assert_allclose(model.predict_cost(X[X.flag])[:, 1], each, rtol=0.05)
        mean_costs.append(mean_cost(y, model.predict(X), costs=costs))
    assert mean_costs[0] == pytest.approx(mean_costs[1], rel=0.05)


@pytest.mark.parametrize("size", [1e6, 1e11])
@pytest.mark.parametrize("only_fraud", [False, True])
def test_prohibitive_cost_in_one_region_leaves_other_expected_costs_exact(only_fraud, size):
    X, y = make_claims(600, 0, prior=0.05, sigma=1.0)
    costs = compute_review_costs(X, y == "fraud")
    costs.loc[(X.region == "N") & ((y == "fraud") | (not only_fraud)), "ok"] = size
    model = AutoCostClassifier().fit(X, y, costs=costs)
    X, _ = make_claims(2000, 1, sigma=1.0)
    is_allowed = np.column_stack([np.ones(2000, bool), X.region != "N", np.ones(2000, bool)])
    expected = compute_expected_costs(model, X, compute_review_costs).to_numpy()
    assert_allclose(model.predict_cost(X)[is_allowed], expected[is_allowed], rtol=1e-5, atol=1e-5)
    assert "ok" not in model.predict(X[X.region == "N"])


def test_every_decision_may_be_prohibited_on_some_rows():
    X, y, costs = make_flagged_claims(400, 0, 1e11)
    X["exempt"] = ~X.flag & (np.arange(400) % 9 == 0)
    costs.loc[X.exempt, "fraud"] = 1e11
    model = AutoCostClassifier().fit(X, y, costs=costs)
    assert model.pool_cost_ < 1
    assert mean_cost(y, model.predict(X), costs=costs) < 1


@pytest.mark.parametrize("size", [1e5, 1e6, 1e11])
def test_prohibitive_cell_affects_neither_probabilities_nor_other_decisions(size):
    y = np.arange(2300) % 3
    X = np.random.default_rng(0).normal(size=(2300, 3)) + 3 * np.eye(3)[y]
    matrix = np.array([[0, 1, 1], [1, 0, 1], [size, 1, 0]])
    model, peer, baseline = (
        each.fit(X[:300], y[:300])
        for each in (
            AutoCostClassifier(cost_matrix=matrix),
            MinimumRiskClassifier(cost_matrix=matrix),
            AutoCostClassifier(),
        )
    )
    assert not model.uses_constant_
    assert_array_equal(model.predict_proba(X), baseline.predict_proba(X))
    is_other = (np.arange(2300) >= 300) & (y > 0)
    accuracies = [np.mean(each.predict(X[is_other]) == y[is_other]) for each in (model, peer)]
    assert accuracies[0] > accuracies[1] - 0.01


@pytest.mark.parametrize(
    "rare_costs",
    [[5000, 5000, 5000], [3, 20, 9000], [1e-9, 2, 3]],
    ids=["skewed matrix", "heavy tail", "near tie"],
)
def test_ordinary_costs_are_not_capped(rare_costs):
    costs = np.array([[0, 1]] * 97 + [[each, 0] for each in rare_costs], float)
    assert_array_equal(cap_prohibitive_costs(costs, np.repeat([0, 1], [97, 3])), costs)


def test_dominated_decision_keeps_its_expected_cost():
    X, y = make_claims(400, 0, prior=0.1)
    matrix = MATRIX.assign(refer=[3.0, 1.0])
    model = AutoCostClassifier(cost_matrix=matrix).fit(X, y)
    assert_allclose(model.predict_cost(X), model.predict_proba(X)[:, :2] @ matrix)
