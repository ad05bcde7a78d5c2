"""Past the limits a fit is refused, in a process that has too little memory and time to try."""

import json
import os
import re
import subprocess
import sys

import pytest

from cstext import SECOC, CostSensitiveOneVersusOne, OneVersusOne, WeightedAllPairs
from tests.contract.cases import CALIBRATORS, CLASSIFIERS, parametrize_classes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The caps are those of Linux.")

ATTEMPTS = """
import json, resource
import numpy as np
from tests.contract.cases import CALIBRATORS, CLASSIFIERS

classes = {cls.__name__: cls for cls in CLASSIFIERS + CALIBRATORS}
# Imports reserve an amount of address space that depends on what else is installed.
imported = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (imported + 2**28, imported + 2**28))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

def attempt(name, labels):
    try:
        classes[name]().fit(X[: len(labels)], labels)
    except ValueError as error:
        return str(error)
    return "fitted"

X = np.random.default_rng(0).normal(size=(100_000, 2))
targets = {"measured": X[:, 0], "rounded": X[:, 0].round(1), "counted": np.arange(len(X))}
messages = {name: {kind: attempt(name, y) for kind, y in targets.items()} for name in classes}
for name in ["SECOC", "CostSensitiveOneVersusOne", "OneVersusOne", "WeightedAllPairs"]:
    messages[name]["1000 classes"] = attempt(name, np.arange(len(X)) % 1000)
messages["LeeLinWahbaSVM"]["rows"] = attempt("LeeLinWahbaSVM", np.arange(10_001) % 3)
X = np.random.default_rng(0).normal(size=(600_000, 2))
for name in classes:
    messages[name]["cells"] = attempt(name, np.arange(len(X)) % 1000)
print(json.dumps(messages))
"""


@pytest.fixture(scope="module")
def messages(pytestconfig):
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", ATTEMPTS]
    return json.loads(subprocess.check_output(command, cwd=pytestconfig.rootpath, env=one_thread))


@parametrize_classes(CLASSIFIERS + CALIBRATORS)
def test_continuous_target_is_rejected(cls, messages):
    for kind in ("measured", "rounded", "counted"):
        assert "continuous" in messages[cls.__name__][kind]


@pytest.mark.parametrize("cls", [SECOC, CostSensitiveOneVersusOne, OneVersusOne, WeightedAllPairs])
def test_too_many_subproblems_are_rejected(cls, messages):
    assert "subproblems of 100,000 rows for 1000 classes" in messages[cls.__name__]["1000 classes"]


@parametrize_classes(CLASSIFIERS + CALIBRATORS)
def test_too_many_rows_times_classes_are_rejected(cls, messages):
    assert re.search(
        "600,000 rows (times|for) 1000 classes.* limit", messages[cls.__name__]["cells"]
    )


def test_too_large_a_gram_matrix_is_rejected(messages):
    assert "at most 10,000 rows, but X has 10,001" in messages["LeeLinWahbaSVM"]["rows"]
