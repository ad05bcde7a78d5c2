"""Cost curves of the three surrogates, for the chapter "How much data costs need".

    python -m book.studies.cost_curves [CASE ...]

The first line of the results file holds the settings and versions. Each further line is one case
at one pcf, so an interrupted run resumes. Delete the file to start again.
"""

import argparse
import json
import platform
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from cstext import (
    MinimumRiskClassifier,
    SigmoidRiskClassifier,
    WeightedLikelihoodClassifier,
    datasets,
)
from cstext.costs import from_pcf
from cstext.datasets import gaussians
from cstext.experiments import CrossValidatedCurve, cross_validated_curve

RESULTS = Path(__file__).parents[1] / "results" / "cost_curves.jsonl"
PUBLISHED = Path(__file__).parents[1] / "published" / "dmochowski2010.csv"

PCF = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
SETTINGS: dict[str, Any] = {
    "seed": 0,
    "folds": 5,
    "inner_folds": 3,
    "Cs": [0.01, 0.1, 1, 10],
    "adult_rows": 32_561,
    "rarest_category": 0.01,
    "samples_by_size": {"10": 100, "30": 100, "100": 100, "300": 50, "1000": 30, "10000": 10},
    "loose_C": 10_000,
}


class Logistic(ClassifierMixin, BaseEstimator):
    """Logistic regression with a `C` to tune, a parameter that scikit-learn 1.10 deprecates."""

    def __init__(self, C: float) -> None:
        self.C = C

    def fit(self, X: NDArray, y: NDArray) -> Self:
        """Give every row the weight C, which poses the same problem."""
        weights = np.full(len(y), self.C)
        self.model_ = model = LogisticRegression(solver="newton-cholesky").fit(X, y, weights)
        self.classes_, self.coef_, self.intercept_ = model.classes_, model.coef_, model.intercept_
        return self

    def predict_proba(self, X: NDArray) -> NDArray:
        """Return the probabilities of `classes_`."""
        return self.model_.predict_proba(X)


def methods(C: float | None = None) -> dict[str, Any]:
    """Return the three classifiers, with one penalty or untuned at C = 1."""
    if C is None:
        models = MinimumRiskClassifier(), WeightedLikelihoodClassifier(1), SigmoidRiskClassifier(1)
    else:
        logistic = MinimumRiskClassifier(Logistic(C))
        models = logistic, WeightedLikelihoodClassifier(C), SigmoidRiskClassifier(C)
    return dict(zip(["Thresholded", "Weighted", "Sigmoid"], models, strict=True))


@cache
def prepared(name: str) -> tuple[NDArray[np.float64], NDArray[np.bool_], int]:
    """Return the features, whether each row is of the rarer class, and how many features to scale.

    The numeric features come first. The indicators that follow are coded without the labels.
    "adult_codes" is Adult with each category replaced by its place in the alphabet.
    """
    dataset = datasets.load(name.removesuffix("_codes"))
    rows = slice(SETTINGS["adult_rows"] if dataset.name == "adult" else None)
    data, target = dataset.data[rows], dataset.target[rows]
    if name == "adult_codes":
        data = data.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    X = data.select_dtypes("number").to_numpy(dtype=float)
    n_numeric = X.shape[1]
    if name == "adult":
        encoder = OneHotEncoder(
            drop="first", min_frequency=SETTINGS["rarest_category"], sparse_output=False
        )
        X = np.hstack([X, encoder.fit_transform(data.select_dtypes("category"))])
    return X, (target == target.value_counts().idxmin()).to_numpy(), n_numeric


def real_curve(name: str, method: str, pcf: Any, *, tune: bool = True) -> CrossValidatedCurve:
    """Cross-validate a method on a data set, with C tuned inside each fold or fixed at 1."""
    X, y, n_numeric = prepared(name)
    scale = StandardScaler()
    if n_numeric < X.shape[1]:
        scale = make_column_transformer((scale, slice(n_numeric)), remainder="passthrough")
    model = Pipeline([("scale", scale), ("model", methods(1.0 if tune else None)[method])])
    if tune:
        penalty = "model__estimator__C" if method == "Thresholded" else "model__C"
        inner = StratifiedKFold(
            SETTINGS["inner_folds"], shuffle=True, random_state=SETTINGS["seed"]
        )
        model = GridSearchCV(model, {penalty: SETTINGS["Cs"]}, cv=inner, error_score="raise")
    return cross_validated_curve(
        model, X, y, pcf=pcf, cv=SETTINGS["folds"], random_state=SETTINGS["seed"]
    )


def gaussian_sample(n_positive: int, n_negative: int, seed: Any) -> tuple[NDArray, NDArray]:
    """Draw so many examples of each of the two Gaussians."""
    X, y = gaussians.sample(3 * max(n_positive, n_negative) + 100, seed)
    rows = np.r_[np.flatnonzero(y > 0)[:n_positive], np.flatnonzero(y < 0)[:n_negative]]
    return X[rows], y[rows]


def gaussian_risk(model: Any, X: NDArray, y: NDArray, pcf: float) -> float:
    """Fit a linear classifier for a pcf, and return the exact risk of its line."""
    M = from_pcf(pcf, y)
    linear, shift = model.set_params(cost_matrix=M).fit(X, y), 0.0
    if isinstance(model, MinimumRiskClassifier):
        linear, shift = model.estimator_, np.log(M.loc[1, -1] / M.loc[-1, 1])
    return float(gaussians.line_risk(linear.coef_[0], linear.intercept_[0] + shift, pcf))


def measure_real(name: str, pcf: float, *, tune: bool = True) -> dict[str, Any]:
    """Return each method's risk on each fold, and the C that it chose there."""
    curves = {method: real_curve(name, method, pcf, tune=tune) for method in methods()}
    record = {"risks": {m: curve.fold_risks[:, 0].round(5).tolist() for m, curve in curves.items()}}
    if tune:
        record["C"] = {m: curve.best_params.iloc[:, 0].tolist() for m, curve in curves.items()}
    return record


def measure_gaussians(N: int, pcf: float, *, C: float | None = None) -> dict[str, Any]:
    """Return each method's exact risk after each of many training sets of N examples."""
    seeds = ([SETTINGS["seed"], N, run] for run in range(SETTINGS["samples_by_size"][str(N)]))
    samples = [gaussian_sample(N // 2, N // 2, seed) for seed in seeds]
    risks = {
        method: [round(gaussian_risk(model, X, y, pcf), 5) for X, y in samples]
        for method, model in methods(C).items()
    }
    return {"risks": risks}


CASES: dict[str, Callable[[float], dict[str, Any]]] = {
    **{f"gauss_{N}": partial(measure_gaussians, int(N)) for N in SETTINGS["samples_by_size"]},
    "gauss_10_loose": partial(measure_gaussians, 10, C=SETTINGS["loose_C"]),
    "magic_default": partial(measure_real, "magic", tune=False),
    **{name: partial(measure_real, name) for name in ["haberman", "magic", "adult"]},
    "adult_codes": partial(measure_real, "adult_codes", tune=False),
}


def read() -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the header and the records of the results file."""
    header, *records = map(json.loads, RESULTS.read_text(encoding="utf-8").splitlines())
    return header, records


def stored_curves(case: str) -> dict[str, CrossValidatedCurve]:
    """Return each method's curve from the results file."""
    risks = {record["pcf"]: record["risks"] for record in read()[1] if record["case"] == case}
    return {
        method: CrossValidatedCurve.from_folds(PCF, np.transpose([risks[t][method] for t in PCF]))
        for method in methods()
    }


def published(data: str) -> pd.DataFrame:
    """Return the paper's normalised risks, with a row for each pcf and a column for each method."""
    table = pd.read_csv(PUBLISHED, index_col=["data", "method"]).loc[data]
    return table.T.set_axis(PCF).rename(columns=str.capitalize)[list(methods())]


def run(cases: list[str]) -> None:
    """Measure whatever the results file lacks."""
    packages = ["cstext", "numpy", "scipy", "scikit-learn"]
    versions = {"python": platform.python_version()} | {name: version(name) for name in packages}
    header = {"settings": SETTINGS, "versions": versions}
    if not RESULTS.exists():
        RESULTS.write_text(json.dumps(header) + "\n", encoding="utf-8")
    found, records = read()
    if found != header:
        raise SystemExit(f"{RESULTS} has other settings or versions. Delete it to start again.")
    done = {(record["case"], record["pcf"]) for record in records}
    for case, pcf in [(case, pcf) for case in cases for pcf in PCF if (case, pcf) not in done]:
        start = time.process_time()
        record = {"case": case, "pcf": pcf} | CASES[case](pcf)
        record["cpu_seconds"] = round(time.process_time() - start, 1)
        with RESULTS.open("a", encoding="utf-8") as file:
            print(json.dumps(record, separators=(",", ":")), file=file)
        print(f"{case} at pcf {pcf}: {record['cpu_seconds']} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default all of: {', '.join(CASES)}")
    chosen = list(dict.fromkeys(parser.parse_args().cases or CASES))
    if unknown := set(chosen) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    with threadpool_limits(1):
        run(chosen)
