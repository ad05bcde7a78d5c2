"""Choosing C from 11 values on 5 folds, against GridSearchCV over the same SVMs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.harness import Row, compute_agreement, describe_data, load_data, time_interleaved
from cstext import OSRSVMCV

C_GRID = 2.0 ** np.arange(-5, 6)


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    for name in ["500 x 10 x 3", "vehicle", "vowel", "segment", "satimage"]:
        X, y = load_data(name)
        gamma = 1 / (X.shape[1] * X.var())
        model = OSRSVMCV(C_GRID, kernel="rbf", gamma=gamma, tol=5e-4)
        search = GridSearchCV(OneVsRestClassifier(SVC(gamma=gamma)), {"estimator__C": 2 * C_GRID})
        (seconds, _), (peer_seconds, _) = time_interleaved(
            partial(model.fit, X, y), partial(search.fit, X, y)
        )
        agreement = compute_agreement(model, search, X)
        yield Row("OSRSVMCV", describe_data(name), seconds, "GridSearchCV", peer_seconds, agreement)
