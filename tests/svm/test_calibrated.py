"""CalibratedSVC's probabilities, and the decisions that are taken on them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from cstext import MinimumRiskClassifier
from cstext.calibration.folds import balance_folds
from cstext.kernels.column_scaling import compute_column_scaling, scale_columns
from cstext.solvers.kernel.nystrom_logistic import WeightedFold, fit_kernel_logistic
from cstext.svm import CalibratedSVC
from tests.contract.cases import make_sample


def test_abstention_matches_probability_threshold():
    (X, y), (X_new, y_new) = make_sample(600), make_sample(6000, seed=1)
    p = CalibratedSVC().fit(X, y).predict_proba(X_new)
    table = pd.DataFrame(1 - np.eye(3)).assign(refer=0.25)
    model = MinimumRiskClassifier(CalibratedSVC(), cost_matrix=table).fit(X, y)
    referred = model.predict(X_new) == "refer"
    assert_array_equal(referred, p.max(axis=1) < 0.75)
    for rows in (referred, ~referred):
        assert_allclose(
            p[rows].max(axis=1).mean(), np.mean((p.argmax(axis=1) == y_new)[rows]), atol=0.05
        )


def make_ring_posterior(class_count, radius, label_noise=0.0):
    angles = 2 * np.pi * np.arange(class_count) / class_count
    weights = radius * np.array([np.cos(angles), np.sin(angles)])
    return lambda X: (1 - label_noise) * softmax(X @ weights, axis=1) + label_noise / class_count


POSTERIORS = {
    "two classes": make_ring_posterior(2, 1.2),
    "five classes": make_ring_posterior(5, 3),
    "label noise": make_ring_posterior(3, 3, label_noise=0.15),
    "rare class": lambda X: expit(np.outer(2 * X[:, 0] - 4, [-1, 1])),
    "circle": lambda X: expit(np.outer(4 * np.hypot(*X.T) - 5, [-1, 1])),
}


@pytest.mark.parametrize("name", POSTERIORS)
def test_abstention_rate_and_risk_are_near_the_bayes_decision(name):
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(size=(2, 3000, 2))
    y, p = rng.multinomial(1, POSTERIORS[name](X)).argmax(axis=1), POSTERIORS[name](X_test)
    estimated, class_count = CalibratedSVC().fit(X, y).predict_proba(X_test), p.shape[1]
    abstaining = np.column_stack([1 - np.eye(class_count), np.full(class_count, 0.2)])
    unequal = (1 - np.eye(class_count)) * np.append(np.ones(class_count - 1), 20)[:, None]
    for M in (abstaining, unequal):
        risks, decisions = p @ M, (estimated @ M).argmin(axis=1)
        assert risks[np.arange(len(p)), decisions].mean() < 1.06 * risks.min(axis=1).mean()
        bayes_rate = np.mean(risks.argmin(axis=1) == class_count)
        assert np.mean(decisions == class_count) == pytest.approx(bayes_rate, abs=0.06)


@pytest.mark.parametrize("class_count", [2, 3])
def test_kernel_logistic_regression_matches_scikit_learn(class_count):
    X, y = make_sample(150, class_count)
    G, rows = -cdist(X, X[:20]), np.arange(150)
    fold = WeightedFold(rows[:100], rows[100:], np.linspace(0.5, 1.5, 100))
    # With loss_to_beat=0 the search stops at the first C, which is 0.5.
    fit = fit_kernel_logistic(lambda among: G[among], rows[:20], y, [fold], loss_to_beat=0)
    Z = G - G.mean(axis=1, keepdims=True)
    Z *= np.sqrt(0.5 / Z.var(axis=0).sum())  # Scaling by the root of C is equivalent to C.
    reference = LogisticRegression(tol=1e-10)
    expected = reference.fit(Z, y).predict_proba(Z)
    assert_allclose(softmax(G @ fit.coef.T + fit.intercept, axis=1), expected, atol=1e-3)
    expected = reference.fit(Z[:100], y[:100], fold.weights).predict_proba(Z[100:])
    assert_allclose(softmax(fit.held_out_scores, axis=1), expected, atol=1e-2)


def make_sorted_classes(sizes, separation, seed=0):
    y = np.arange(len(sizes)).repeat(sizes)
    noise = np.random.default_rng(seed).normal(size=(len(y), len(sizes)))
    return noise + separation * np.eye(len(sizes))[y], y


@pytest.mark.parametrize(("separation", "tolerance"), [(8, 0.01), (2, 0.06)])
@pytest.mark.parametrize(
    ("sizes", "cv", "group_size"),
    [
        ([60] * 4, KFold(4), None),
        ([60] * 2, KFold(2), None),
        ([63, 60, 57], KFold(3), None),
        ([60] * 4, TimeSeriesSplit(3), None),
        ([60] * 3, [(np.arange(120), np.arange(120, 180))], None),
        ([60] * 3, GroupKFold(2), 30),
        ([60, 60, 1], 5, None),
    ],
    ids=["sorted", "two classes", "one row left", "time series", "one split", "groups", "one row"],
)
def test_accuracy_is_near_bayes_when_folds_lack_a_class(
    sizes, cv, group_size, separation, tolerance
):
    X, y = make_sorted_classes(sizes, separation)
    groups = None if group_size is None else np.arange(len(y)) // group_size
    X_test, y_test = make_sorted_classes(20 * np.array(sizes), separation, seed=1)
    bayes_accuracy = np.mean((separation * X_test + np.log(sizes)).argmax(axis=1) == y_test)
    model = CalibratedSVC(cv=cv).fit(X, y, groups)
    assert model.score(X_test, y_test) > bayes_accuracy - tolerance


def test_balanced_folds_keep_groups_together_and_other_rows_in_their_folds():
    truth = np.append(np.arange(36) % 2, [2, 0, 2, 2, 2, 1, 2, 2, 0, 1, 0, 1])
    groups, given = np.arange(48) // 2, list(KFold(4).split(truth))
    for (_, given_test), fold in zip(given, balance_folds(given, truth, groups), strict=True):
        assert not np.isin(groups[fold.train], groups[fold.test]).any()
        assert_array_equal(fold.test[fold.test < 36], given_test[given_test < 36])
        totals = np.bincount(truth[fold.train], fold.weights)
        assert_allclose(totals / len(fold.train), np.bincount(truth) / 48)


@pytest.mark.parametrize("kernel", ["perceptron", "rbf", "linear", "poly"])
def test_probabilities_do_not_depend_on_units(kernel):
    def add_columns(X, constant):
        return np.column_stack([X, X[:, 0] > 1, np.full(len(X), constant)])

    (X, y), (X_new, _) = make_sample(200), make_sample(200, seed=1)
    X, X_new = add_columns(X, 3), add_columns(X_new, 4)
    factors, shifts = np.array([1e-7, 1e5, 1e-200, 1e3]), np.array([0, 1e9, 0, -7])
    model = CalibratedSVC([0.25, 1], kernel=kernel)
    expected = model.fit(X, y).predict_proba(X_new)
    model.fit(factors * X + shifts, y)
    assert_allclose(model.predict_proba(factors * X_new + shifts), expected, atol=5e-3)


@pytest.mark.parametrize("kernel", ["perceptron", "linear"])
def test_unstandardized_kernel_matches_its_precomputed_matrix(kernel):
    (X, y), (X_new, _) = make_sample(300), make_sample(100, seed=1)
    X, X_new = X * [1, 0.3], X_new * [1, 0.3]
    y = (y == 0) & (np.arange(300) % 4 == 0)  # A rare class, on which the SVM's scores are flat.
    compute_gram = (lambda A: A @ X.T) if kernel == "linear" else (lambda A: -cdist(A, X))
    model = CalibratedSVC([1], kernel=kernel, standardize=False).fit(X, y)
    precomputed = CalibratedSVC([1], kernel="precomputed").fit(compute_gram(X), y)
    assert model.logistic_weight_ > 0
    expected = precomputed.predict_proba(compute_gram(X_new))
    assert_allclose(model.predict_proba(X_new), expected, atol=1e-2)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csr_matrix])
def test_scaling_gives_unit_variance_and_leaves_one_hot_columns_alone(container):
    one_hot = np.eye(50)[np.arange(2000) % 50]
    measured = np.random.default_rng(0).normal(1e3, 0.01, 2000)
    X = container(np.column_stack([measured, one_hot]))
    scaled = scale_columns(X, *compute_column_scaling(X))
    assert sparse.issparse(scaled) == sparse.issparse(X)
    scaled = sparse.csr_array(scaled).toarray()
    assert scaled[:, 0].std() == pytest.approx(1, abs=0.01)
    assert_allclose(scaled[:, 1:], one_hot)


def test_standardization_does_not_raise_the_log_loss_on_text():
    rng, y = np.random.default_rng(0), np.arange(1200) % 3
    frequencies = rng.lognormal(0, 0.45, (3, 3000)) / np.arange(10, 3010)  # Zipf's law.
    frequencies /= frequencies.sum(axis=1, keepdims=True)
    X = TfidfTransformer().fit_transform(
        rng.multinomial(rng.integers(20, 80, 1200), frequencies[y])
    )
    scaled, raw = (CalibratedSVC(standardize=flag).fit(X[:600], y[:600]) for flag in (True, False))
    assert sparse.issparse(scaled.support_vectors_)
    scaled_loss, raw_loss = (log_loss(y[600:], m.predict_proba(X[600:])) for m in (scaled, raw))
    assert scaled_loss < 1.1 * raw_loss
