import csv
import gzip
import pickle
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from cstext import datasets
from cstext.datasets import GaussianClasses, examples, loading

# Rows, features and classes.
SIZES = {
    "adult": (48842, 14, 2),
    "bank_marketing": (37931, 10, 2),
    "digits": (1797, 64, 10),
    "dna": (3186, 180, 3),
    "german": (1000, 20, 2),
    "glass": (214, 9, 6),
    "haberman": (306, 3, 2),
    "heart": (270, 13, 2),
    "hpc_jobs": (4331, 7, 4),
    "ionosphere": (351, 34, 2),
    "iris": (150, 4, 3),
    "letter": (20000, 16, 26),
    "magic": (19020, 10, 2),
    "satimage": (6435, 36, 6),
    "segment": (2310, 19, 7),
    "sonar": (208, 60, 2),
    "vehicle": (846, 18, 4),
    "vowel": (990, 10, 11),
    "wine": (178, 13, 3),
    "winequality_red": (1599, 11, 6),
    "winequality_white": (4898, 11, 7),
    "yeast": (1484, 8, 10),
    "zoo": (101, 16, 7),
}
WITH_COSTS = {
    "bank_marketing",
    "german",
    "heart",
    "hpc_jobs",
    "winequality_red",
    "winequality_white",
}
UNCONFIRMED = {"zoo", "vowel", "dna", "haberman", "sonar", "winequality_red", "winequality_white"}
DATA_DIRECTORY = files("cstext.datasets") / "data"


def read_raw_rows(name):
    with gzip.open(DATA_DIRECTORY / f"{name}.csv.gz", "rt") as file:
        return list(csv.DictReader(file))


def test_every_bundled_file_has_a_name():
    bundled = {path.name.removesuffix(".csv.gz") for path in DATA_DIRECTORY.glob("*.csv.gz")}
    assert datasets.names() == sorted(bundled | {"iris", "wine", "digits"}) == list(SIZES)


@pytest.mark.parametrize("name", SIZES)
def test_shape_types_and_credit(name):
    dataset = datasets.load(name)
    assert (*dataset.data.shape, dataset.target.nunique()) == SIZES[name]
    assert dataset.data.index.equals(pd.RangeIndex(SIZES[name][0]))
    assert dataset.target.index.equals(dataset.data.index)
    assert dataset.data.select_dtypes(exclude=["number", "category"]).columns.empty
    assert dataset.data.isna().any(axis=None) == (name == "adult")
    assert dataset.target.notna().all()
    assert (dataset.cost_matrix is not None) + (dataset.costs is not None) == (name in WITH_COSTS)
    assert (dataset.cost_note is not None) == (name in WITH_COSTS)
    assert ("attribution unconfirmed" in dataset.credit) == (name in UNCONFIRMED)
    assert "licence" in dataset.credit


def test_question_marks_are_missing():
    expected = sum(value == "?" for row in read_raw_rows("adult") for value in row.values())
    assert datasets.load("adult").data.isna().sum().sum() == expected > 0


def test_pandas_default_na_tokens_are_kept_as_text(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/zoo.csv.gz").write_bytes(gzip.compress(b"a,label\nnull,NA\n?,None\n"))
    monkeypatch.setattr(loading, "files", lambda package: tmp_path)
    dataset = datasets.load("zoo")
    assert dataset.target.tolist() == ["NA", "None"]
    assert dataset.data["a"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "order", "rows"),
    [
        ("german", ["good", "bad"], [[0, 1], [5, 0]]),
        ("heart", ["absence", "presence"], [[0, 1], [5, 0]]),
        (
            "hpc_jobs",
            ["VF", "F", "M", "L"],
            [[0, 1, 1, 1], [1, 0, 1, 1], [5, 5, 0, 1], [10, 5, 1, 0]],
        ),
    ],
)
def test_published_cost_matrices(name, order, rows):
    dataset = datasets.load(name)
    assert dataset.cost_matrix.loc[order, order].to_numpy().tolist() == rows
    assert set(dataset.target) == set(order)


def test_wine_quality_costs_are_absolute_and_flagged():
    wines = datasets.load("winequality_white")
    for (true, decided), cost in wines.cost_matrix.stack().items():
        assert cost == abs(true - decided)
    assert set(wines.cost_matrix.index) == set(wines.target)
    assert "modelling choice" in wines.cost_note


def test_bank_cost_vectors_match_a_loop_over_the_raw_rows():
    clients = [row for row in read_raw_rows("bank_marketing") if int(row["balance"]) > 0]
    expected = [
        [max(0.25 * 0.02463333 * int(row["balance"]), 1) if row["label"] == "yes" else 0, 1]
        for row in clients
    ]
    bank = datasets.load("bank_marketing")
    np.testing.assert_allclose(bank.costs[["no", "yes"]], expected)
    assert bank.costs.index.equals(bank.data.index)
    assert bank.target.tolist() == [row["label"] for row in clients]
    assert not {"duration", "contact", "day", "month", "campaign", "pdays"} & set(bank.data)


def test_full_bank_table_has_no_costs():
    bank = datasets.load("bank_marketing", variant="full")
    assert bank.data.shape == (45211, 16)
    assert bank.costs is bank.cost_matrix is bank.cost_note is None


def test_german_cost_vectors_match_a_loop_over_the_raw_rows():
    loans = read_raw_rows("german")
    mean = np.mean([int(row["credit_amount"]) for row in loans])
    sizes = [(row["label"], int(row["credit_amount"]) / mean) for row in loans]
    expected = [[0, size] if label == "good" else [5 * size, 0] for label, size in sizes]
    german = datasets.load("german", variant="by_amount")
    np.testing.assert_allclose(german.costs[["good", "bad"]], expected)
    assert german.costs.index.equals(german.data.index)
    assert german.cost_matrix is None


def test_loads_are_independent_and_picklable():
    edited = datasets.load("heart").cost_matrix
    edited.iloc[0, 1] = 99
    heart = pickle.loads(pickle.dumps(datasets.load("heart")))
    assert heart.cost_matrix.iloc[0, 1] == 1


@pytest.mark.parametrize("name", ["Iris", "../iris", None, ["iris"]])
def test_unknown_name_lists_the_names(name):
    with pytest.raises(ValueError, match=r"Unknown data set .*adult, bank_marketing, .* zoo"):
        datasets.load(name)


def test_unknown_variant_lists_the_variants():
    with pytest.raises(ValueError, match=r"no variant 'full'.*by_amount"):
        datasets.load("german", variant="full")


def test_examples_match_the_cost_vectors_of_the_talk():
    assert examples.zip_codes().loc[2].tolist() == [1, 0, 1, 1]
    assert examples.cheques().loc[2].tolist() == [1, 0, 1, 2]
    assert examples.h1n1().loc["H1N1", "healthy"] == 100000
    assert examples.h1n1().loc["healthy", "H1N1"] == 100
    assert examples.films().to_numpy().tolist() == [[0, 5, 100], [0, 5, 3]]


@pytest.fixture(scope="module")
def unequal_gaussians():
    covariances = [[[1, 0.6], [0.6, 1]], [[2, 0], [0, 0.5]], [[0.5, -0.2], [-0.2, 1]]]
    return GaussianClasses([[0, 0], [2, 0], [0, 2]], covariances, [0.6, 0.3, 0.1])


@pytest.mark.parametrize("miss_cost", [1, 5, 100])
def test_two_class_risks_match_the_closed_form(miss_cost):
    problem = GaussianClasses([[-0.6, -0.8], [0.6, 0.8]], priors=[0.7, 0.3])
    M = [[0, 1], [miss_cost, 0]]

    def compute_exact_risk(threshold):
        return 0.7 * stats.norm.sf(threshold + 1) + 0.3 * miss_cost * stats.norm.cdf(threshold - 1)

    best = np.log(0.7 / (0.3 * miss_cost)) / 2
    assert problem.bayes_risk(M) == pytest.approx(compute_exact_risk(best), abs=1e-4)
    risk = problem.risk(lambda X: (X @ [0.6, 0.8] > 0).astype(int), M)
    assert risk == pytest.approx(compute_exact_risk(0), abs=1e-4 * miss_cost)


def test_posterior_matches_a_model_fitted_to_a_large_sample(unequal_gaussians):
    X, y = unequal_gaussians.sample(200_000, random_state=0)
    fitted = QuadraticDiscriminantAnalysis().fit(X, y)
    np.testing.assert_allclose(fitted.priors_, unequal_gaussians.priors, atol=0.005)
    np.testing.assert_allclose(
        unequal_gaussians.posterior(X[:200]), fitted.predict_proba(X[:200]), atol=0.02
    )


def test_bayes_risk_matches_the_cost_paid_on_a_sample(unequal_gaussians):
    M = np.array([[0, 1, 2], [4, 0, 1], [20, 5, 0]])
    X, y = unequal_gaussians.sample(200_000, random_state=1)
    paid = M[y, unequal_gaussians.bayes_decision(X, M)]
    assert unequal_gaussians.bayes_risk(M) == pytest.approx(paid.mean(), abs=4 * stats.sem(paid))
    assert unequal_gaussians.risk(
        unequal_gaussians.bayes_decision, M
    ) > 1.2 * unequal_gaussians.bayes_risk(M)


def test_labelled_matrix_may_be_shuffled_and_have_an_extra_decision(unequal_gaussians):
    M = pd.DataFrame([[0, 1, 2], [4, 0, 1], [20, 5, 0]])
    assert unequal_gaussians.bayes_risk(M.iloc[::-1, [1, 2, 0]]) == unequal_gaussians.bayes_risk(
        M.to_numpy()
    )
    M["refer"] = 0.01
    assert unequal_gaussians.bayes_decision([[1, 1]], M).tolist() == ["refer"]
    assert unequal_gaussians.risk(lambda X: ["refer"] * len(X), M) == pytest.approx(0.01)
    assert unequal_gaussians.bayes_risk(M) <= 0.01


def test_posterior_far_from_every_class():
    np.testing.assert_allclose(GaussianClasses.ring().posterior([[1e4, 0]]), [[1, 0, 0]])


def test_samples_are_seeded(unequal_gaussians):
    np.testing.assert_array_equal(
        unequal_gaussians.sample(9, 3)[0], unequal_gaussians.sample(9, 3)[0]
    )
    assert not np.array_equal(unequal_gaussians.sample(9, 3)[0], unequal_gaussians.sample(9, 4)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"priors": [0.5, 0.6]}, "sum to 1"),
        ({"priors": [1.0, 0.0]}, "positive"),
        ({"covariances": np.eye(3)}, "shape"),
        ({"covariances": [[1, 2], [2, 1]]}, "positive definite"),
        ({"covariances": [[1, 0.5], [0, 1]]}, "symmetric"),
    ],
)
def test_invalid_gaussian_parameters_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        GaussianClasses([[0, 0], [1, 1]], **arguments)


def test_invalid_inputs_and_decisions_raise(unequal_gaussians):
    with pytest.raises(ValueError, match="1 features"):
        unequal_gaussians.posterior([[0.0]])
    with pytest.raises(ValueError, match="7"):
        unequal_gaussians.risk(lambda X: np.full(len(X), 7))
    with pytest.raises(ValueError, match="1 labels"):
        unequal_gaussians.risk(lambda X: [0])
    with pytest.raises(ValueError, match="3 classes"):
        unequal_gaussians.bayes_risk([[0, 1], [1, 0]])
