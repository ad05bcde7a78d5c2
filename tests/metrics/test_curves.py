import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats
from scipy.spatial import ConvexHull
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_curve
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from cstext import OSRSVMCV, RegressionReduction, metrics, plotting
from cstext.costs import from_pcf
from cstext.experiments import CrossValidatedCurve, cross_validated_curve

PCF = np.linspace(0, 1, 41)
FRAUD = {"ok": {"ok": 0, "fraud": 1}, "fraud": {"ok": 10, "fraud": 0}}


def draw_scores(seed, n=60, decimals=1):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) < n // 3).astype(int)
    return y, (rng.normal(size=n) + rng.uniform(-1, 2) * y).round(decimals)


def compute_reference_risk(y, predicted_positive, pcf):
    return (
        pcf * (~predicted_positive[y == 1]).mean() + (1 - pcf) * predicted_positive[y == 0].mean()
    )


@pytest.mark.parametrize("pcf", [0, 0.13, 0.5, 1])
@pytest.mark.parametrize("pos_label", [None, "fraud", "ok"])
def test_probability_cost_inverts_from_pcf_in_any_units(pcf, pos_label):
    y = ["ok"] * 7 + ["fraud"] * 2
    M = (30 * from_pcf(pcf, y, pos_label=pos_label)).add([-4, 9], axis=0)
    assert metrics.probability_cost(y, cost_matrix=M, pos_label=pos_label) == pytest.approx(pcf)


@pytest.mark.parametrize("priors", [[0.2, 0.8], {"ok": 0.8, "fraud": 0.2}])
@pytest.mark.parametrize("M", [FRAUD, pd.DataFrame(FRAUD).T])
def test_priors_are_matched_to_their_classes(priors, M):
    pcf = metrics.probability_cost(priors=priors, cost_matrix=M, pos_label="fraud")
    assert pcf == pytest.approx(2 / 2.8)
    assert metrics.trivial_risk(priors=priors, cost_matrix=M) == pytest.approx(0.8)


def test_trivial_risk_is_the_cheapest_constant():
    rng = np.random.default_rng(0)
    y, M, costs = rng.integers(4, size=50), rng.normal(size=(4, 4)), rng.normal(size=(50, 4))
    assert metrics.trivial_risk(y, cost_matrix=M) == pytest.approx(M[y].mean(axis=0).min())
    assert metrics.trivial_risk(costs=costs) == pytest.approx(costs.mean(axis=0).min())


@pytest.mark.parametrize("seed", range(20))
def test_envelope_is_the_least_risk_of_any_threshold(seed):
    y, scores = draw_scores(seed, decimals=seed % 3)
    curve = metrics.lower_envelope(y, scores)
    risks = [
        compute_reference_risk(y, scores > threshold, curve.pcf) for threshold in [-np.inf, *scores]
    ]
    np.testing.assert_allclose(curve.risk, np.min(risks, axis=0), atol=1e-14)
    thresholds = metrics.cost_lines(y, scores).best_thresholds(curve.pcf)
    recomputed = metrics.cost_curve(y, scores, thresholds=thresholds, pcf=curve.pcf)
    np.testing.assert_allclose(recomputed.to_frame(), curve.to_frame())


@pytest.mark.parametrize("seed", range(5))
def test_lines_and_hull_agree_with_scikit_learn_and_qhull(seed):
    y, scores = draw_scores(seed, n=300)
    lines = metrics.cost_lines(y, scores)
    fpr, tpr, _ = roc_curve(y, scores, drop_intermediate=False)
    np.testing.assert_allclose([lines.fpr, 1 - lines.fnr], [fpr, tpr], atol=1e-14)
    area = ConvexHull(np.c_[np.r_[fpr, 1], np.r_[tpr, 0]]).volume
    assert np.trapezoid(1 - lines.hull().fnr, lines.hull().fpr) == pytest.approx(area)


def test_envelope_of_two_normal_scores_has_its_closed_form():
    quantiles = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    y, pcf = np.repeat([0, 1], 20_000), PCF[1:-1]
    threshold = np.log((1 - pcf) / pcf) / 2
    exact = pcf * stats.norm.cdf(threshold - 1) + (1 - pcf) * stats.norm.sf(threshold + 1)
    curve = metrics.lower_envelope(y, np.r_[quantiles - 1, quantiles + 1], pcf=pcf)
    np.testing.assert_allclose(curve.risk, exact, atol=1e-4)


@pytest.mark.parametrize("scores", [[1 - 2**-53, 1.0], [1e308, 1.7e308], [0, 5e-324]])
def test_thresholds_separate_extreme_scores(scores):
    assert not metrics.lower_envelope([0, 1], scores).risk.any()


def test_a_constant_score_has_the_trivial_risk():
    curve = metrics.lower_envelope([0, 1, 1, 0, 0], np.ones(5))
    np.testing.assert_allclose(curve.risk, curve.trivial)


@pytest.mark.parametrize("pos_label", ["fraud", "ok"])
def test_cost_line_agrees_with_the_cost_metrics(pos_label):
    y, scores = draw_scores(1)
    y, decided = np.where(y, "fraud", "ok"), np.where(scores > 0.3, "fraud", "ok")
    line = metrics.cost_line(y, decided, pcf=[0.1, 0.5, 0.8], pos_label=pos_label)
    for pcf, row in line.to_frame().iterrows():
        M = from_pcf(pcf, y, pos_label=pos_label)
        assert row.risk == pytest.approx(metrics.mean_cost(y, decided, cost_matrix=M))
        assert row.normalized_risk == pytest.approx(
            metrics.normalized_cost(y, decided, cost_matrix=M)
        )


def test_squared_standard_error_is_unbiased_over_every_sample():
    y, fpr, fnr, pcf = np.repeat([0, 1], [4, 3]), 0.3, 0.6, np.array([0.2, 0.9])
    expected = 0
    for false_positives, misses in np.ndindex(5, 4):
        decided = np.r_[np.arange(4) < false_positives, np.arange(3) >= misses].astype(int)
        probability = stats.binom.pmf(false_positives, 4, fpr) * stats.binom.pmf(misses, 3, fnr)
        expected += probability * metrics.cost_line(y, decided, pcf=pcf).standard_error ** 2
    exact = pcf**2 * fnr * (1 - fnr) / 3 + (1 - pcf) ** 2 * fpr * (1 - fpr) / 4
    np.testing.assert_allclose(expected, exact)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.cost_lines([0, 1, 2], [1, 2, 3]), "two classes"),
        (lambda: metrics.cost_lines([0, 0], [1, 2]), "two classes"),
        (lambda: metrics.cost_lines([0, 1], [1, np.nan]), "row 1"),
        (lambda: metrics.cost_lines([0, 1], np.eye(2)), "positive class's column"),
        (lambda: metrics.cost_lines([0, 1], [1, 2], pos_label="yes"), "'yes'"),
        (lambda: metrics.cost_line([0, 1], [0, 7]), "decisions: 7"),
        (lambda: metrics.lower_envelope([0, 1], [1, 2], pcf=[0.5, 50]), "is 50"),
        (lambda: metrics.cost_curve([0, 1], [1, 2], thresholds=[1, 2]), "one for each"),
        (lambda: metrics.trivial_risk(priors=[0.5, 0.6]), "sum to 1"),
        (lambda: metrics.trivial_risk([0, 1], priors=[0.5, 0.5]), "Both"),
        (lambda: metrics.trivial_risk(priors=[0.5, 0.2, 0.3], cost_matrix=FRAUD), "3 priors"),
        (lambda: metrics.probability_cost([0, 1], cost_matrix=[[0, 1], [0, 1]]), "cheaper"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y = (np.arange(91) < 30).astype(int)
    return rng.normal(size=(91, 6)) + y[:, None] * 0.6, y


def test_nested_curve_agrees_with_explicit_loops(data):
    X, y = data
    alphas, pcf = [0.1, 100, 3000], [0.3, 0.7]

    def fit_and_evaluate(alpha, M, train, test):
        model = RegressionReduction(Ridge(alpha), cost_matrix=M).fit(X[train], y[train])
        return model.predict(X[test]), M[y[test], model.predict(X[test])].mean()

    search = GridSearchCV(RegressionReduction(Ridge()), {"estimator__alpha": alphas}, cv=2)
    curve = cross_validated_curve(search, X, y, pcf=pcf, cv=3)
    expected = np.empty((3, 2))
    for i, (train, test) in enumerate(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)):
        for j, value in enumerate(pcf):
            prior = y[train].mean()
            M = np.array([[0, (1 - value) / (1 - prior)], [value / prior, 0]])
            inner = list(StratifiedKFold(2).split(train, y[train]))
            costs = [
                sum(fit_and_evaluate(a, M, train[s], train[t])[1] for s, t in inner) for a in alphas
            ]
            best = alphas[np.argmin(costs)]
            assert curve.best_params.loc[(i, value), "estimator__alpha"] == best
            expected[i, j] = compute_reference_risk(
                y[test], fit_and_evaluate(best, M, train, test)[0] == 1, value
            )
    np.testing.assert_allclose(curve.fold_risks, expected)
    np.testing.assert_allclose(curve.standard_error, stats.sem(expected))
    assert search.estimator.cost_matrix is None


def test_curve_is_invariant_to_container_labels_and_n_jobs(data):
    X, y = data
    model, pcf = RegressionReduction(Ridge()), np.array([0.2, 0.6])
    expected = cross_validated_curve(model, X, y, pcf=pcf).risk
    names = pd.Series(np.where(y, "fraud", "ok"), index=np.arange(len(y))[::-1])
    pipeline = make_pipeline(StandardScaler(with_std=False), model)
    for curve in [
        cross_validated_curve(
            pipeline, pd.DataFrame(X, names.index), names, pcf=pcf, pos_label="fraud"
        ),
        cross_validated_curve(model, X.tolist(), names, pcf=1 - pcf),
        cross_validated_curve(model, sparse.coo_array(X), y, pcf=pcf, n_jobs=2),
    ]:
        np.testing.assert_allclose(curve.risk, expected)


def test_groups_are_passed_to_the_splitter(data):
    X, y = data
    groups, model = np.arange(len(y)) % 3, RegressionReduction(Ridge())
    curve = cross_validated_curve(model, X, y, pcf=0.5, cv=GroupKFold(3), groups=groups)
    splits = GroupKFold(3).split(X, y, groups)
    assert curve.risk == cross_validated_curve(model, X, y, pcf=0.5, cv=splits).risk


def test_groups_apply_to_integer_cv_and_are_passed_to_the_estimator():
    rng = np.random.default_rng(0)
    groups = np.arange(60).repeat(3)
    X, y = rng.normal(size=(60, 5))[groups], groups % 2  # Only duplicates predict y.
    model = OSRSVMCV([100], cv=GroupKFold(2))
    assert cross_validated_curve(model, X, y, pcf=0.5, groups=groups).risk > 0.3
    assert cross_validated_curve(model.set_params(cv=2), X, y, pcf=0.5).risk < 0.1


def test_unsupported_estimator_or_single_class_fold_raises(data):
    model = RegressionReduction(Ridge())
    step_search = GridSearchCV(Pipeline([("model", model)]), {"model": [RegressionReduction()]})
    for estimator, options, message in [
        (LogisticRegression(), {}, "MinimumRiskClassifier"),
        (step_search, {}, "replaces 'model'"),
        (model, {"cv": KFold(3)}, "lacks a class"),
        (model, {"groups": data[1]}, "lacks a class"),
    ]:
        with pytest.raises(ValueError, match=message):
            cross_validated_curve(estimator, *data, **options)


def test_differences_are_paired():
    first = CrossValidatedCurve.from_folds([0.5], [[0.1], [0.4]])
    difference = first.minus(CrossValidatedCurve.from_folds([0.5], [[0.2], [0.5]]))
    np.testing.assert_allclose(
        [difference.risk, difference.standard_error], [[-0.1], [0]], atol=1e-15
    )
    with pytest.raises(ValueError, match="same pcf"):
        first.minus(CrossValidatedCurve.from_folds([0.4], [[0.2], [0.5]]))


def test_plots_draw_the_measured_values_under_distinct_plain_names():
    y, scores = draw_scores(0, n=600, decimals=5)
    curve = metrics.lower_envelope(y, scores, pcf=PCF)
    names = ["$5-$10", "_x", *"abcdef"]
    ax = plotting.plot_cost_curves(dict.fromkeys(names, curve), ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[1].get_ydata(), curve.normalized_risk)
    assert len({line.get_color() for line in ax.lines}) == 9
    legend_labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend_labels[1:] == [plotting.plain(name) for name in names]

    ax = plotting.plot_cost_lines(metrics.cost_lines(y, scores), ax=Figure().subplots())
    np.testing.assert_allclose(np.interp(PCF, *ax.lines[1].get_data()), curve.risk, atol=1e-14)
    assert len(ax.collections[0].get_segments()) == 100
