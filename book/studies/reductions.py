"""The reductions under the published protocol, for the chapter "The reductions compared".

    python -m book.studies.reductions [--jobs N] [DATA ...]

Every finished fit is filed under _build/studies, so an interrupted run resumes. Those files are
keyed on package versions, not on source: delete them after changing an estimator.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from book.studies.benchmark import BOOK, DATA, PROTOCOL, STORES, read_results, run, write_results
from cstext import (
    OSRSVMCV,
    SECOC,
    BestConstantClassifier,
    CostSensitiveOneVersusOne,
    FilterTree,
    MinimumRiskClassifier,
    OneVersusAll,
    OneVersusOne,
    WeightedAllPairs,
)
from cstext.svm import CalibratedSVC

RESULTS = BOOK / "results" / "reductions.csv"
STORE = STORES / "reductions"

SETTINGS: dict[str, Any] = {
    **PROTOCOL,
    "folds": 5,
    # The published grid is in raw cost units, and the mean non-zero cost is close to 2 ** 10.
    "log2_C_cost_blind": list(range(-17, 4, 2)),
    "log2_C_cost_sensitive": list(range(-7, 14, 2)),
    "cache_size": 1200,
    # Tuned, one run of each of these would take hours. They get the grid's largest C instead.
    "cut_down": {"letter": {"FT": 10, "CSOVO": 2, "WAP": 2, "SECOC": 2}},
    "cut_down_thresholds": 4,  # For SECOC there, in place of its default 10.
}


def methods(data: str) -> dict[str, Any]:
    """Return the methods as they are run on a data set, with its features scaled to [-1, 1]."""
    blind = 2.0 ** np.array(SETTINGS["log2_C_cost_blind"])
    sensitive = 2.0 ** np.array(SETTINGS["log2_C_cost_sensitive"])
    # The published folds split duplicate rows, which a number for cv would keep together.
    shared = {"cv": StratifiedKFold(SETTINGS["folds"]), "cache_size": SETTINGS["cache_size"]}
    calibrated = CalibratedSVC(cv=SETTINGS["folds"], cache_size=SETTINGS["cache_size"])
    models = {
        "Constant": BestConstantClassifier(),
        "OSR": OSRSVMCV(sensitive, **shared),
        # Without its own standardisation, it gets the same features as the other methods.
        "Calibrated": MinimumRiskClassifier(calibrated.set_params(standardize=False)),
        "OVA": OneVersusAll(C=blind, **shared),
        "OVO": OneVersusOne(C=blind, **shared),
        "FT": FilterTree(C=sensitive, **shared),
        "CSOVO": CostSensitiveOneVersusOne(C=sensitive, **shared),
        "WAP": WeightedAllPairs(C=sensitive, **shared),
        "SECOC": SECOC(C=sensitive, **shared),
    }
    for name in SETTINGS["cut_down"].get(data, {}):
        models[name].set_params(C=float(sensitive[-1]))
        if name == "SECOC":
            models[name].set_params(n_thresholds=SETTINGS["cut_down_thresholds"])
    return {name: make_pipeline(MinMaxScaler((-1, 1)), model) for name, model in models.items()}


def read() -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the stored results, and the settings and versions on their first line."""
    return read_results(RESULTS)


def write(results: pd.DataFrame) -> None:
    """Store a row for each data set, method and run."""
    C = [next(iter(chosen.values()), np.nan) for chosen in results["chosen"]]
    write_results(RESULTS, results, SETTINGS, log2_C=np.log2(C))


def main() -> None:
    """Run what is not yet filed, and write the results once all data sets are asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=DATA)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    parts = []
    for data in arguments.data:
        for name, method in methods(data).items():
            print(data, name, flush=True)
            runs = SETTINGS["cut_down"].get(data, {}).get(name, SETTINGS["runs"])
            parts.append(run(data, {name: method}, runs, n_jobs=arguments.jobs, store=STORE))
    if arguments.data == DATA:
        write(pd.concat(parts))


if __name__ == "__main__":
    main()
