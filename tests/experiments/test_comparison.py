import joblib
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse, stats
from sklearn import get_config
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from cstext import BestConstantClassifier, RegressionReduction, datasets
from cstext.costs import absolute, cost_vectors, randomized_proportional
from cstext.experiments import Problem, compare, draw, paired_tests, summarize
from cstext.metrics import cost_scorer

TIME_COLUMNS = ["fit_time", "fit_cpu", "predict_time", "predict_cpu"]
X = np.random.default_rng(0).normal(size=(80, 2))
y = np.array(["ok", "ok", "ok", "$5-$10"] * 20)
M = np.array([[0, 50], [1, 0]])  # The rarer class is the cheaper decision.


def compare_without_times(*args, runs=2, **kwargs):
    return compare(*args, runs=runs, progress=False, **kwargs).drop(columns=TIME_COLUMNS)


def make_randomized_methods():
    search = RandomizedSearchCV(
        ExtraTreeClassifier(),
        {"max_depth": stats.randint(1, 9)},
        n_iter=2,
        cv=KFold(2, shuffle=True),
    )
    return {"search": search, "trees": RegressionReduction(ExtraTreeRegressor())}


def test_result_matches_manual_fit_on_same_draw():
    options = {"cost_matrix": randomized_proportional, "seed": 5}
    row = compare([RegressionReduction()], "glass", runs=3, progress=False, **options).iloc[2]
    run = draw("glass", 2, **options)
    assert sorted([*run.train, *run.test]) == list(range(214))
    model = RegressionReduction(cost_matrix=run.cost_matrix).fit(run.X_train, run.y_train)
    decisions = model.predict(run.X_test)
    expected_cost = np.mean(
        [run.cost_matrix.loc[pair] for pair in zip(run.y_test, decisions, strict=True)]
    )
    assert row.mean_cost == pytest.approx(expected_cost)
    assert row.normalized_cost == pytest.approx(
        expected_cost / run.cost_matrix.loc[run.y_test].mean().min()
    )
    assert row.error_rate == np.mean(decisions != run.y_test)
    assert (row.n_classes, row.n_train, row.n_test) == (6, 160, 54)
    assert (row[TIME_COLUMNS] > 0).all()


def test_run_result_is_independent_of_other_methods_and_datasets():
    methods, options = make_randomized_methods(), {"cost_matrix": randomized_proportional}
    full_results = compare_without_times(methods, ["iris", "wine"], runs=3, **options)
    single_result = compare_without_times(
        {"trees": methods["trees"]}, datasets.load("wine"), runs=[2], **options
    )
    assert_frame_equal(full_results.tail(1).reset_index(drop=True), single_result)
    assert methods["trees"].cost_matrix is None
    assert methods["search"].cv.random_state is None


def test_draws_differ_by_run_and_seed_and_are_the_same_in_every_release():
    first = draw((X, y), 0, cost_matrix=randomized_proportional)
    for run, seed in [(1, 0), (0, 1)]:
        other = draw((X, y), run, seed=seed, cost_matrix=randomized_proportional)
        assert set(other.test) != set(first.test)
        assert not other.cost_matrix.equals(first.cost_matrix)
    assert first.test[:4].tolist() == [43, 36, 23, 72]
    assert all((draw((X, y), run, stratify=True).y_test == "ok").sum() == 15 for run in range(5))


def test_results_are_independent_of_n_jobs_and_backend(tmp_path):
    from distributed import Client, LocalCluster

    def run_comparison(**kwargs):
        return compare_without_times(
            make_randomized_methods(), "wine", cost_matrix=randomized_proportional, **kwargs
        )

    expected = run_comparison()
    assert_frame_equal(run_comparison(n_jobs=2), expected)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert_frame_equal(run_comparison(store=tmp_path / "store"), expected)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4
    assert len(list((tmp_path / "store").iterdir())) == 4


def make_scaled_pipeline(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


NESTED_METHODS = {
    "bare": BestConstantClassifier(),
    "own matrix": BestConstantClassifier(cost_matrix=M.T),
    "pipeline": make_scaled_pipeline(BestConstantClassifier()),
    "search": GridSearchCV(
        make_scaled_pipeline(BestConstantClassifier()), {"scale__with_std": [True]}, cv=2
    ),
    "search inside": make_scaled_pipeline(GridSearchCV(BestConstantClassifier(), {}, cv=2)),
    "candidate": GridSearchCV(
        make_scaled_pipeline(BestConstantClassifier()), {"model": [BestConstantClassifier()]}, cv=2
    ),
    "scorer": GridSearchCV(
        DummyClassifier(strategy="constant"),
        {"constant": ["ok", "$5-$10"]},
        scoring=cost_scorer(),
        cv=2,
    ),
}


@pytest.mark.parametrize("costs", [{"cost_matrix": M}, {"costs": cost_vectors(y, M)}])
def test_costs_are_routed_only_to_cost_sensitive_nested_estimators(costs):
    cost_blind = GridSearchCV(make_scaled_pipeline(DummyClassifier()), {}, cv=2)
    results = compare_without_times(
        NESTED_METHODS | {"blind": cost_blind}, Problem(X, y, **costs), runs=1
    ).set_index("method")
    ok_fraction = np.mean(draw((X, y), 0).y_test == "ok")
    assert results.mean_cost.to_dict() == pytest.approx(
        dict.fromkeys(NESTED_METHODS, ok_fraction) | {"blind": 50 * (1 - ok_fraction)}
    )
    assert results.chosen["scorer"] == {"constant": "$5-$10"}
    assert not get_config()["enable_metadata_routing"]


def test_a_matrix_reaches_ensembles_that_recode_labels():
    member = BestConstantClassifier()
    methods = [member, VotingClassifier([("one", member)]), BaggingClassifier(member, 3)]
    assert compare_without_times(methods, (X, y), cost_matrix=M, runs=1).mean_cost.nunique() == 1


@pytest.mark.parametrize("per_example", [False, True])
def test_a_rare_class_may_be_missing_from_training(per_example):
    labels, matrix = np.array([2] + [0, 1] * 4), 1 - np.eye(3)
    costs = {"costs": matrix[labels]} if per_example else {"cost_matrix": matrix}
    problem = Problem(X[:9], labels, **costs)
    runs = [run for run in range(20) if 0 in draw(problem, run).test][:2]
    results = compare_without_times([RegressionReduction(), GaussianNB()], problem, runs=runs)
    assert (results.mean_cost >= 1 / 3).all()
    assert results.mean_cost.tolist() == pytest.approx(results.error_rate.tolist())


def test_dataset_formats_give_equal_results():
    iris = load_iris()
    frame = pd.DataFrame(iris.data, index=np.arange(150)[::-1])
    forms = {
        "name": "iris",
        "bunch": iris,
        "lists": (iris.data.tolist(), iris.target.tolist()),
        "sparse": (sparse.coo_matrix(iris.data), iris.target),
        1: Problem(frame, costs=1 - np.eye(3)[iris.target]),
    }
    results = compare_without_times({2: make_pipeline(RegressionReduction())}, forms, runs=1)
    assert results.mean_cost.nunique() == 1
    assert results.iloc[-1][["dataset", "method"]].tolist() == ["1", "2"]
    gram = compare_without_times(SVC(kernel="precomputed"), (iris.data @ iris.data.T, iris.target))
    assert_frame_equal(gram, compare_without_times(SVC(kernel="linear"), iris))


def test_extra_decision_and_ordered_classes_are_supported():
    matrix = {0: {0: 0, 1: 9, "refer": 1}, 1: {0: 9, 1: 0, "refer": 1}}
    methods = [BestConstantClassifier(), GaussianNB()]
    results = compare_without_times(
        methods, (X, (y == "ok").astype(int)), cost_matrix=matrix, runs=1
    )
    assert results.loc[0, ["mean_cost", "error_rate"]].tolist() == [1, 1]
    grades = pd.Series(pd.Categorical(["lo", "mid", "hi", "hi"] * 20, ["lo", "mid", "hi"], True))
    run = draw((X, grades), 0, cost_matrix=lambda y, rng: absolute(y))
    assert run.cost_matrix.loc["lo", "hi"] == 2


class ClassifierWithChosenC(BestConstantClassifier):
    def _fit(self, X, costs):
        super()._fit(X, costs)
        self.C_ = np.float64(8)


def test_reports_chosen_parameters_and_progress(capsys):
    search = GridSearchCV(
        make_scaled_pipeline(ClassifierWithChosenC()), {"scale__with_std": np.array([False])}, cv=2
    )
    assert compare(search, (X, y), runs=2).chosen[0] == {"C": 8, "scale__with_std": False}
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": 0}, "runs must"),
        ({"runs": [1, 1]}, "runs must"),
        ({"seed": None}, "seed must"),
        ({"test_size": 1.5}, "test_size"),
        ({"methods": {}}, "At least one method"),
        ({"methods": [GaussianNB]}, "must be an estimator"),
        ({"methods": [GaussianNB(), GaussianNB()]}, "Two methods"),
        ({"methods": [BestConstantClassifier(cost_matrix=M)]}, "has no costs"),
        ({"datasets": ["iris", "iris"]}, "Two data sets"),
        ({"datasets": [X, y]}, "A data set must be"),
        ({"datasets": (X[:5], y)}, "80 labels"),
        ({"datasets": Problem(X, y, cost_matrix=M, costs=X)}, "both"),
        ({"cost_matrix": np.eye(3)}, "shape"),
        ({"methods": [SVC(C=-1)]}, "In run 0 of 'SVC' on 'data'"),
        (
            {
                "methods": GridSearchCV(
                    make_scaled_pipeline(SVC()), {"model": [BestConstantClassifier()]}
                ),
                "datasets": Problem(X, y, costs=X),
            },
            "does not pass costs",
        ),
    ],
)
def test_invalid_input_raises_value_error(change, message):
    with pytest.raises(ValueError, match=message):
        compare_without_times(**{"methods": [GaussianNB()], "datasets": (X, y)} | change)


def make_results(**costs):
    shared = {"dataset": "d", "seed": 0, "n_train": 75, "n_test": 25}
    return pd.DataFrame(
        shared | {"method": method, "run": run, "mean_cost": cost}
        for method, values in costs.items()
        for run, cost in enumerate(values)
    )


def test_statistics_match_scipy():
    a, b, c = np.random.default_rng(0).normal([[0], [2], [1]], size=(3, 12))
    results = make_results(a=a, b=b, c=c)
    np.testing.assert_allclose(summarize(results).mean_cost_se, stats.sem([a, b, c], axis=1))
    tests = paired_tests(results.sample(frac=1, random_state=0), "a").set_index("method")
    uncorrected = stats.ttest_rel(b, a)
    assert tests.p_uncorrected["b"] == pytest.approx(uncorrected.pvalue)
    corrected = stats.t(11, np.mean(b - a), stats.sem(b - a) * np.sqrt(1 + 12 / 3))
    assert tests.p_value["b"] == pytest.approx(2 * corrected.cdf(0))
    assert tests.loc["b", ["low", "high"]].tolist() == pytest.approx(corrected.interval(0.95))
    smallest, largest = sorted(tests.p_value)
    assert sorted(tests.p_holm) == pytest.approx([2 * smallest, max(2 * smallest, largest)])
    assert len(paired_tests(results)) == 3


def test_statistics_handle_ties_single_runs_and_duplicates():
    results = make_results(a=[1, 2, 3], same=[1, 2, 3], worse=[2, 3, 4], once=[0])
    tests = paired_tests(results, "a")
    np.testing.assert_array_equal(tests.p_value, [1, 0, np.nan])
    assert tests[["wins", "ties", "losses"]].to_numpy().tolist() == [
        [0, 3, 0],
        [0, 0, 3],
        [1, 0, 0],
    ]
    with pytest.raises(ValueError, match="twice"):
        summarize(pd.concat([results, results]))
    with pytest.raises(ValueError, match="a paired test requires at least one"):
        paired_tests(pd.concat([make_results(a=[1, 2]), make_results(b=[1, 2]).assign(seed=1)]))


def test_corrected_t_test_controls_type_i_error():
    """Two rules are equally good, but every split reuses the same 100 rows."""
    rng, tables = np.random.default_rng(0), []
    for dataset in range(200):
        differences = rng.normal(size=100)
        means = [rng.permutation(differences)[:25].mean() for _ in range(20)]
        tables.append(make_results(a=np.zeros(20), b=means).assign(dataset=dataset))
    tests = paired_tests(pd.concat(tables))
    assert (tests.p_value < 0.05).mean() < 0.1
    assert (tests.p_uncorrected < 0.05).mean() > 0.3


def test_unfitted_stacking_classifier_is_accepted():
    stack = StackingClassifier([("bayes", GaussianNB())])
    assert compare(stack, "iris", runs=1, progress=False)["error_rate"].item() < 0.2
