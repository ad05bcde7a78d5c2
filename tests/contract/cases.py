"""The estimators under contract, found from the export list, and the problem they all solve."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import cstext
from cstext.calibration import CalibratedScores
from cstext.svm import CalibratedSVC

PUBLIC_OBJECTS = [getattr(cstext, name) for name in cstext.__all__]
EXPORTED = [each for each in PUBLIC_OBJECTS if isinstance(each, type)]
CLASSIFIERS = [cls for cls in EXPORTED if is_classifier(cls())]
REGRESSORS = [cls for cls in EXPORTED if cls not in CLASSIFIERS]
CALIBRATORS = [CalibratedScores, CalibratedSVC]  # They take no costs, and give probabilities.
ESTIMATORS = EXPORTED + CALIBRATORS

NAMES = np.array(["ant", "bee", "cow"])
M = np.array([[0.0, 1.0, 4.0], [9.0, 0.0, 2.0], [3.0, 7.0, 0.0]])

# Properties of a method, which its documentation states.
COST_BLIND = (cstext.OneVersusAll, cstext.OneVersusOne)
FOLLOW_CLASS_ORDER = (cstext.FilterTree, cstext.SECOC)
NEED_A_MATRIX = (cstext.MinimumRiskClassifier,)
IGNORE_FEATURES = (cstext.BestConstantClassifier,)
USE_A_KERNEL = (cstext.OneSidedReduction, *(c for c in CLASSIFIERS if hasattr(c(), "kernel")))


def parametrize_classes(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


def parametrize_classifiers(but=(), having="fit"):
    return parametrize_classes(
        [cls for cls in CLASSIFIERS if cls not in but and hasattr(cls, having)]
    )


def make_estimator(cls, **parameters):
    """Return the estimator with its defaults, but a smaller grid if it selects C."""
    quick = {"Cs": [0.1, 10.0], "cv": 2} if "Cs" in cls().get_params() else {}
    return cls(**quick | parameters)


def compute_outputs(model, features):
    """Return the scores, or else the probabilities, or else the predictions."""
    names = ("decision_function", "predict_proba", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))(features)


def make_sample(N=60, K=3, seed=0):
    """Classes that overlap, so that the costs decide many rows."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(N) % K)
    angles = 2 * np.pi * y / K
    return np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.8, (N, 2)), y


X, y = make_sample()
X_new, y_new = make_sample(90, seed=1)


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def read_table(text, index_col=0):
    return pd.read_csv(StringIO(text), index_col=index_col)


# M[:2, :2] as a spreadsheet may save it, and tables whose fault must be named.
SPREADSHEET_TABLE = read_table('true, yes ,no,\n yes,0," 9",\nno ,1.0,0,\n,,,\n').astype(object)
INVALID_TABLES = [
    (read_table("true,no,yes\nno,0,\nyes,9,0"), "missing cost.*row 'no', column 'yes'"),
    (read_table("true,no,yes\nno,0,$1\nyes,9,0"), "not a plain number"),
    (read_table("true,no,yes\nno,0,1\nyes,9,0\nTotal,9,1"), "'Total'"),
    (read_table("true,no,yes,Total\nno,0,1,1\nyes,9,0,9"), "totals"),
    (read_table("true,no,yes\nno,0,1\nyes,9,0", index_col=None), "index_col=0"),
    (read_table("true;no;yes\nno;0;1\nyes;9;0"), "separator"),
    (read_table("true,No,Yes\nNo,0,1\nYes,9,0"), "'no', 'yes'"),
]


def make_labelled_matrix(values=M, labels=NAMES):
    return pd.DataFrame(values, index=labels, columns=labels)


def make_cost_vectors(cls, labels=y):
    """Cost vectors that vary from row to row as far as the method allows."""
    random = np.random.default_rng(2)
    stakes = 1 if cls in NEED_A_MATRIX else random.integers(1, 6, (len(labels), 1))
    return M[labels] * stakes + random.integers(-3, 4, (len(labels), 1))


def fit_predict(cls, labels=y, cost_matrix=None, costs=None):
    return make_estimator(cls, cost_matrix=cost_matrix).fit(X, labels, costs=costs).predict(X_new)
