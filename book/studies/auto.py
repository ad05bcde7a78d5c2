"""AutoCostClassifier against scikit-learn's models with the Bayes decision, on the benchmark.

    python -m book.studies.auto [--jobs N] [DATA ...]

The splits and matrices are those of the study of the reductions, whose filed fits supply OSR
and the constant. The others are filed in the same way: delete them after changing an estimator.
"""

import argparse
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from book.studies import reductions
from book.studies.benchmark import BOOK, DATA, PROTOCOL, STORES, read_results, run, write_results
from cstext import AutoCostClassifier, MinimumRiskClassifier

RESULTS = BOOK / "results" / "auto.csv"
TIMES = BOOK / "results" / "auto_times.csv"
STORE = STORES / "auto"

RIVALS = ["SVC", "Extra trees", "Boosting"]
# In development, temperature scaling cost the SVC and the extra trees less than their own
# probabilities did.
CALIBRATION: dict[str, Any] = {"method": "temperature", "cv": 3, "ensemble": False}
SETTINGS: dict[str, Any] = {
    **PROTOCOL,
    # The first runs only, where all 20 were not affordable. Raising these resumes the study.
    "fewer_runs": {"letter": 5},
    # The estimator and the rivals' settings were chosen on other seeds of these sets, and on sets
    # outside the benchmark. The rest were first run for this report.
    "developed_on": ["wine", "zoo", "glass", "vehicle", "vowel", "segment"],
    "calibration": CALIBRATION,
    "svc_C": [1, 10, 100],
    "extra_trees": {"n_estimators": 100},
    "boosting": {
        "max_iter": 60,
        "learning_rate": 0.15,
        "min_samples_leaf": 10,
        "l2_regularization": 1.0,
        "max_features": 0.5,
        "early_stopping": False,
    },
    "timed_on": ["wine", "vehicle"],
}


class Calibrated(ClassifierMixin, BaseEstimator):
    """A scikit-learn model, tuned on accuracy if it has a `grid`, and calibrated out of fold."""

    def __init__(self, estimator: Any, grid: dict[str, Any] | None = None) -> None:
        self.estimator = estimator
        self.grid = grid

    def fit(self, X: Any, y: Any) -> Self:
        """Fit, repeating the rows of any class that is too small for scikit-learn's folds."""
        folds, model = CALIBRATION["cv"], self.estimator
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        rows = np.repeat(np.arange(len(y)), np.ceil(folds / counts).astype(int)[codes])
        # scikit-learn's temperature scaling takes numeric labels for column numbers.
        X, y = X[rows], codes[rows]
        if self.grid:
            search = GridSearchCV(model, self.grid, cv=folds, refit=False).fit(X, y)
            model = clone(model).set_params(**search.best_params_)
        self.model_ = CalibratedClassifierCV(model, **CALIBRATION).fit(X, y)
        return self

    def predict_proba(self, X: Any) -> Any:
        """Return the calibrated probabilities."""
        return self.model_.predict_proba(X)


def methods() -> dict[str, Any]:
    """Return AutoCost, which gets the raw features, and its rivals, which get them standardised."""
    models = [
        Calibrated(SVC(), {"C": SETTINGS["svc_C"]}),
        Calibrated(ExtraTreesClassifier(**SETTINGS["extra_trees"])),
        Calibrated(HistGradientBoostingClassifier(**SETTINGS["boosting"])),
    ]
    rivals = [make_pipeline(StandardScaler(), MinimumRiskClassifier(model)) for model in models]
    return {"AutoCost": AutoCostClassifier(), **dict(zip(RIVALS, rivals, strict=True))}


def searches() -> dict[str, Any]:
    """Return a 5-fold, 11-point search of each rival with its defaults, to be timed."""
    grids = [
        (SVC(), {"C": 2.0 ** np.arange(-7, 14, 2)}),
        (ExtraTreesClassifier(), {"max_features": np.linspace(0.1, 1, 11)}),
        (HistGradientBoostingClassifier(), {"learning_rate": np.geomspace(0.01, 1, 11)}),
    ]
    return {
        f"{name} search": make_pipeline(StandardScaler(), GridSearchCV(*grid, cv=KFold(5)))
        for name, grid in zip(RIVALS, grids, strict=True)
    }


def read() -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the results, with OSR and the constant on the same runs, and the settings."""
    return read_results(RESULTS)


def read_times() -> pd.DataFrame:
    """Return the CPU seconds of AutoCost's fit and of each search, by data set."""
    return read_results(TIMES)[0].pivot_table("fit_cpu", "dataset", "method", sort=False)


def main() -> None:
    """Run what is not yet filed, and write the results once all data sets are asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=DATA)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    options = {"n_jobs": arguments.jobs, "store": STORE}
    parts = []
    for data in arguments.data:
        print(data, flush=True)
        runs = SETTINGS["fewer_runs"].get(data, SETTINGS["runs"])
        parts.append(run(data, methods(), runs, **options))
        shared = {name: reductions.methods(data)[name] for name in ("OSR", "Constant")}
        parts.append(run(data, shared, runs, n_jobs=arguments.jobs, store=reductions.STORE))
    if arguments.data == DATA:
        results = pd.concat(parts, ignore_index=True)
        write_results(RESULTS, results, SETTINGS, n_test=results["n_test"], seed=results["seed"])
        timed = {"AutoCost": AutoCostClassifier(), **searches()}
        # Not run 0, whose fit may have paid for loading compiled code.
        times = [run(data, timed, [1], **options) for data in SETTINGS["timed_on"]]
        write_results(TIMES, pd.concat(times), SETTINGS)


if __name__ == "__main__":
    main()
