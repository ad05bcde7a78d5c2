"""The reductions to binary classification, against naive versions and scikit-learn's SVC."""

import pickle
from itertools import combinations, pairwise
from math import ceil, log2

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cstext import (
    SECOC,
    CostSensitiveOneVersusOne,
    FilterTree,
    OneVersusAll,
    OneVersusOne,
    WeightedAllPairs,
)
from cstext.costs import read_costs

COMPARISON_BASED = [FilterTree, CostSensitiveOneVersusOne, WeightedAllPairs]
WEIGHTED = [*COMPARISON_BASED, SECOC]
COST_BLIND = [OneVersusOne, OneVersusAll]
ALL = WEIGHTED + COST_BLIND

INTERPOLATOR = DecisionTreeClassifier(random_state=0)
LOGISTIC = LogisticRegression(solver="newton-cholesky", tol=1e-10)

both_learners = pytest.mark.parametrize(
    "learner", [{"C": 1e4}, {"estimator": INTERPOLATOR}], ids=["built-in", "tree"]
)


def make_problem(K, N=60, seed=0):
    """Features, labels, and noisy costs that grow with the distance from each class's centre."""
    rng = np.random.default_rng([K, seed])
    angles = 2 * np.pi * np.arange(K) / K
    X = rng.normal(size=(N, 2))
    c = cdist(X, np.column_stack([np.cos(angles), np.sin(angles)])) + 0.5 * rng.random((N, K))
    return X, c.argmin(axis=1), c


def compute_excess_cost(model, X, c):
    return c[np.arange(len(c)), model.predict(X)] - c.min(axis=1)


def normalize_costs(c):
    above = c - c.min(axis=1, keepdims=True)
    return above / above[above > 0].mean()


def fit_logistic(X, yes, weights):
    return LogisticRegression(**LOGISTIC.get_params()).fit(X, yes, sample_weight=weights)


def predict_naive_vote(X, values, X_new):
    K = values.shape[1]
    wins, margins = np.zeros((2, len(X_new), K))
    for i, j in combinations(range(K), 2):
        learner = fit_logistic(X, values[:, i] < values[:, j], abs(values[:, i] - values[:, j]))
        for n, f in enumerate(learner.decision_function(X_new)):
            wins[n, i if f > 0 else j] += 1
            margins[n, [i, j]] += f, -f
    return [max(range(K), key=lambda k: (wins[n, k], margins[n, k])) for n in range(len(X_new))]


def predict_naive_all_pairs(X, c, X_new):
    def value(row, cost):
        levels = sorted(t for t in row if t <= cost)
        return sum((b - a) / sum(row <= a) for a, b in pairwise(levels))

    return predict_naive_vote(X, np.array([[value(row, cost) for cost in row] for row in c]), X_new)


def predict_naive_filter_tree(X, c, X_new):
    def match(left, right):
        gap = c[np.arange(len(c)), left(X)] - c[np.arange(len(c)), right(X)]
        learner = fit_logistic(X, gap < 0, abs(gap))
        return lambda Z: np.where(learner.predict(Z), left(Z), right(Z))

    queue = [lambda Z, k=k: np.full(len(Z), k) for k in range(c.shape[1])]
    while len(queue) > 1:
        queue.append(match(queue.pop(0), queue.pop(0)))
    return queue[0](X_new)


def predict_naive_secoc(X, c, X_new, T=10):
    K, total = c.shape[1], c.sum(axis=1)
    subsets = hadamard(2 ** ceil(log2(K))) > 0
    shares, margins = np.ones((len(subsets), len(X_new))), np.zeros((len(subsets), len(X_new)))
    for s in range(1, len(subsets)):
        inside = c[:, subsets[s, :K]].sum(axis=1)
        low, high = min(inside / total), max(inside / total)
        cuts = np.linspace(low, high, 2 * T + 1)[1::2]
        learners = [fit_logistic(X, inside >= t * total, abs(inside - t * total)) for t in cuts]
        f = np.array([learner.decision_function(X_new) for learner in learners])
        shares[s] = low + (high - low) * np.mean(f > 0, axis=0)
        margins[s] = (high - low) * f.sum(axis=0)
    share, doubt = (np.linalg.solve(subsets, each)[:K].T for each in (shares, margins))
    return np.lexsort((doubt, share.round(7)))[:, 0]


NAIVE = {
    FilterTree: predict_naive_filter_tree,
    CostSensitiveOneVersusOne: predict_naive_vote,
    WeightedAllPairs: predict_naive_all_pairs,
    SECOC: predict_naive_secoc,
}


@pytest.mark.parametrize("K", range(2, 10))
@pytest.mark.parametrize("method", COMPARISON_BASED)
@both_learners
def test_interpolating_learner_has_zero_training_excess_cost(method, K, learner):
    rng = np.random.default_rng(K)
    X, c = rng.normal(size=(40, 2)), rng.integers(-20, 20, size=(40, K)).astype(float)
    c[::2] //= 15  # Many ties.
    assert not compute_excess_cost(method(**learner).fit(X, costs=c), X, c).any()


@pytest.mark.parametrize("K", [2, 3, 5, 8])
def test_interpolating_secoc_excess_cost_is_bounded_by_threshold_spacing(K):
    X, _, c = make_problem(K, N=30)
    total = (c - c.min(axis=1, keepdims=True)).sum(axis=1)
    for T in (1, 4, 16):
        model = SECOC(INTERPOLATOR, n_thresholds=T).fit(X, costs=c)
        assert np.all(compute_excess_cost(model, X, c) <= total / T)


@pytest.mark.parametrize("K", [2, 7, 16, 17, 26, 64])
def test_secoc_separates_many_classes_with_shares_near_half(K):
    y = np.arange(K)
    assert SECOC(C=1e4).fit(y[:, None], y).score(y[:, None], y) == 1


@pytest.mark.parametrize("K", [2, 3, 5, 6])
@pytest.mark.parametrize("method", WEIGHTED)
def test_decisions_equal_those_of_a_naive_version(method, K):
    X, _, c = make_problem(K)
    X_new = make_problem(K, N=300, seed=1)[0]
    decisions = method(LOGISTIC).fit(X, costs=c).predict(X_new)
    np.testing.assert_array_equal(decisions, NAIVE[method](X, normalize_costs(c), X_new))
    assert len(set(decisions)) == K


@pytest.mark.parametrize("K", [2, 5])
@pytest.mark.parametrize(
    ("method", "peer"), [(OneVersusOne, OneVsOneClassifier), (OneVersusAll, OneVsRestClassifier)]
)
def test_cost_blind_methods_equal_scikit_learn_for_any_costs(method, peer, K):
    X, y, _ = make_problem(K)
    X_new = make_problem(K, N=300, seed=1)[0]
    M = np.random.default_rng(0).exponential(size=(K, K)) ** 3
    np.testing.assert_array_equal(
        method(LOGISTIC, cost_matrix=M).fit(X, y).predict(X_new),
        peer(LOGISTIC).fit(X, y).predict(X_new),
    )


@pytest.mark.parametrize("method", [CostSensitiveOneVersusOne, WeightedAllPairs])
def test_under_zero_one_costs_the_pairwise_methods_are_one_versus_one(method):
    X, y, _ = make_problem(4)
    np.testing.assert_allclose(method().fit(X, y).answers(X), OneVersusOne().fit(X, y).answers(X))


@pytest.mark.parametrize("kernel", ["perceptron", "rbf", "linear"])
@pytest.mark.parametrize("method", ALL)
def test_built_in_svm_equals_the_same_reduction_over_libsvm(method, kernel):
    X, y, c = make_problem(5)
    X_new = make_problem(5, N=200, seed=1)[0]
    theirs = (lambda A, B: -cdist(A, B)) if kernel == "perceptron" else kernel
    own = method(C=3, kernel=kernel, gamma=0.7, tol=1e-6).fit(X, y, costs=c)
    peer = method(SVC(C=3, kernel=theirs, gamma=0.7, tol=1e-6)).fit(X, y, costs=c)
    np.testing.assert_allclose(own.answers(X_new), peer.answers(X_new), atol=2e-3)
    np.testing.assert_array_equal(own.predict(X_new), peer.predict(X_new))


@pytest.mark.parametrize("method", ALL)
def test_precomputed_kernel_gives_the_same_decisions(method):
    X, y, c = make_problem(4)
    G = -cdist(X, X)
    own = method(C=[0.1, 10], cv=3).fit(X, y, costs=c)
    given = method(C=[0.1, 10], cv=3, kernel="precomputed").fit(G, y, costs=c)
    np.testing.assert_array_equal(own.predict(X), given.predict(G))


@pytest.mark.parametrize("method", WEIGHTED)
@both_learners
class TestDegenerateCosts:
    X = np.arange(12.0)[:, None]
    low = np.repeat([0.0, 5.0], 6)

    def check(self, method, learner, *columns):
        c = np.column_stack(columns)
        model = method(**learner).fit(self.X, costs=c)
        assert np.isfinite(model.decision_function(self.X)).all()
        assert not compute_excess_cost(model, self.X, c).any()
        return model

    def test_equal_columns(self, method, learner):
        self.check(method, learner, self.low, self.low, 5 - self.low, 5 - self.low)

    @pytest.mark.parametrize("place", range(3))
    def test_class_that_is_never_cheaper(self, method, learner, place):
        columns = [self.low, 5 - self.low]
        columns.insert(place, np.full(12, 9.0))
        model = self.check(method, learner, *columns)
        assert place not in model.predict(np.linspace(-50, 50, 201)[:, None])

    @pytest.mark.parametrize("place", range(3))
    def test_every_subproblem_has_one_label(self, method, learner, place):
        model = self.check(method, learner, *np.roll([[0], [4], [5]], place) * np.ones(12))
        assert model.predict([[-99.0], [99.0]]).tolist() == [place, place]

    def test_every_subproblem_has_zero_weight(self, method, learner):
        model = self.check(method, learner, self.low, self.low, self.low)
        assert len(set(model.predict(self.X))) == 1

    def test_rows_with_equal_costs_do_not_affect_fit(self, method, learner):
        X, _, c = make_problem(3, N=30)
        plain = method(**learner).fit(X[:20], costs=c[:20])
        c[20:] = 7
        padded = method(**learner).fit(X, costs=c)
        np.testing.assert_array_equal(padded.predict(X), plain.predict(X))


@pytest.mark.parametrize("method", COST_BLIND)
@both_learners
@pytest.mark.parametrize("labels", [["b", "d"], ["c"]])
def test_cost_blind_methods_never_predict_unseen_class(method, learner, labels):
    M = pd.DataFrame(1 - np.eye(4), index=list("abcd"), columns=list("abcd"))
    X = np.arange(8.0)[:, None]
    model = method(**learner, cost_matrix=M).fit(X, np.repeat(labels, 8 // len(labels)))
    assert set(model.predict(np.linspace(-50, 50, 201)[:, None])) == set(labels)


@pytest.mark.parametrize("K", [2, 5])
@pytest.mark.parametrize("method", ALL)
@both_learners
def test_one_row_is_decided_as_in_a_batch(method, learner, K):
    X, _, c = make_problem(K, N=40)
    model = method(**learner).fit(X[:30], costs=c[:30])
    assert [model.predict(row[None])[0] for row in X[30:]] == model.predict(X[30:]).tolist()
    assert model.decision_function(X[:1]).shape == ((1,) if K == 2 else (1, K))


@pytest.mark.parametrize("method", ALL)
def test_pipeline_reads_text_columns_and_gets_the_weights(method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice(["north", "south", "web"], 90), "size": rng.random(90)})
    X.index = rng.permutation(90) + 1000
    c = 3 * pd.get_dummies(X["shop"], dtype=float) + 5 * rng.random((90, 3))
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = method(make_pipeline(encode, LOGISTIC)).fit(X, costs=c)
    encoded = encode.fit_transform(X)
    plain = method(LOGISTIC).fit(encoded, costs=c)
    np.testing.assert_allclose(model.answers(X), plain.answers(encoded), atol=1e-8)
    assert model.predict(X.iloc[:1]).tolist() == plain.predict(encoded[:1]).tolist()


@pytest.mark.parametrize("method", ALL)
def test_outside_learner_gets_sparse_features(method):
    X, y, _ = make_problem(3)
    stored = sparse.coo_array(X)
    np.testing.assert_array_equal(
        method(LOGISTIC).fit(stored, y).predict(stored), method(LOGISTIC).fit(X, y).predict(X)
    )


@pytest.mark.parametrize("method", ALL)
def test_only_cost_blind_methods_accept_learner_without_sample_weight(method):
    X, y, _ = make_problem(3)
    model = method(KNeighborsClassifier(1))
    if method in COST_BLIND:
        assert model.fit(X, y).score(X, y) == 1
    else:
        with pytest.raises(ValueError, match=r"sample_weight.*KNeighborsClassifier"):
            model.fit(X, y)


@pytest.mark.parametrize("K", [2, 3, 5, 8, 9, 16])
def test_filter_tree_evaluates_one_node_per_level_and_each_node_once(K):
    asked = []

    class RecordingClassifier(DecisionTreeClassifier):
        def predict_proba(self, X):
            asked.append(X[:, 0].astype(int))
            return super().predict_proba(X)

    X, y = np.arange(4.0 * K)[:, None], np.arange(4 * K) % K
    model = FilterTree(RecordingClassifier()).fit(X, y)
    asked.clear()
    np.testing.assert_array_equal(model.predict(X), y)
    depths = np.bincount(np.concatenate(asked))
    assert (depths.min(), depths.max()) == (int(log2(K)), ceil(log2(K)))
    assert len(asked) == K - 1


@pytest.mark.parametrize("method", ALL)
def test_choice_of_c_equals_a_grid_search(method):
    X, y, _ = make_problem(4, N=90)
    M = np.random.default_rng(0).uniform(1, 9, (4, 4)) * (1 - np.eye(4))
    Cs, cv = [0.001, 0.05, 1.0, 30.0], KFold(3)
    own = method(C=Cs, cv=cv, tol=1e-6, cost_matrix=M).fit(X, y)
    scoring = "accuracy" if method in COST_BLIND else None
    search = GridSearchCV(method(tol=1e-6, cost_matrix=M), {"C": Cs}, cv=cv, scoring=scoring)
    search.fit(X, y)
    np.testing.assert_allclose(
        1 - own.cv_costs_.mean(axis=1), search.cv_results_["mean_test_score"]
    )
    assert own.C_ == search.best_params_["C"] > Cs[0]
    np.testing.assert_array_equal(own.predict(X), search.predict(X))


@pytest.mark.parametrize("method", WEIGHTED)
def test_each_fold_uses_only_its_training_cost_vectors(method):
    X, _, c = make_problem(5, N=60)
    Cs, cv = [0.05, 5.0], KFold(3)
    own = method(C=Cs, cv=cv, tol=1e-6).fit(X, costs=c)
    for fold, (train, test) in enumerate(cv.split(X)):
        for place, C in enumerate(Cs):
            alone = method(C=C, tol=1e-6).fit(X[train], costs=c[train])
            assert 1 - own.cv_costs_[place, fold] == pytest.approx(
                alone.score(X[test], costs=c[test])
            )
    final = method(C=own.C_, tol=1e-6).fit(X, costs=c)
    np.testing.assert_array_equal(own.predict(X), final.predict(X))


@pytest.mark.parametrize(
    ("model", "K", "N", "count"),
    [
        (OneVersusOne(), 201, 2, "20,100"),
        (WeightedAllPairs(INTERPOLATOR), 201, 2, "20,100"),
        (CostSensitiveOneVersusOne(), 200, 26_000, "19,900"),
        (SECOC(n_thresholds=10**9), 3, 2, "3,000,000,000"),
    ],
)
def test_oversized_fits_are_rejected(model, K, N, count):
    M = pd.DataFrame(1 - np.eye(K))
    with pytest.raises(ValueError, match=f"would need {count} subproblems"):
        model.set_params(cost_matrix=M).fit(np.zeros((N, 1)), np.arange(N) % K)
    with pytest.raises(NotFittedError):
        model.answers([[0.0]])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SECOC(n_thresholds=0), "n_thresholds"),
        (SECOC(n_thresholds=2.5), "n_thresholds"),
        (FilterTree(C=[1, -1]), "value of C"),
        (FilterTree(INTERPOLATOR, C=10), "estimator__C"),
        (OneVersusOne(SVC(kernel="precomputed")), "precomputed"),
    ],
)
def test_invalid_parameters_are_rejected(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(3), [0, 1, 2])


@pytest.mark.parametrize("cls", WEIGHTED + COST_BLIND)
def test_building_subproblems_does_not_change_the_estimator(cls):
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 3
    model = cls().fit(X, y)
    before = pickle.dumps(model)
    model._build_subproblems(read_costs(y, [[0, 1, 5], [9, 0, 1], [2, 2, 0]]).take(np.arange(2)))
    assert pickle.dumps(model) == before
