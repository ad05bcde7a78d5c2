import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB

from cstext import OSRSVMCV, BestConstantClassifier
from cstext.experiments import Problem, compare, read_store, store
from cstext.experiments.fingerprints import compute_fingerprint

X = np.random.default_rng(0).normal(size=(2000, 2))
y = np.arange(2000) % 2
EDITED_X = X.copy()
EDITED_X[1000, 0] += 1e-9


def compare_with_store(directory, **changes):
    options = {"methods": {"001": GaussianNB()}, "datasets": {"NA": (X, y)}, "runs": 1}
    return compare(**options | changes, store=directory, progress=False)


def test_reuses_runs_under_any_name(tmp_path):
    first = compare_with_store(tmp_path)
    assert_frame_equal(
        compare_with_store(tmp_path, runs=2).head(1), first, check_exact=True
    )  # Times too.
    renamed = compare_with_store(tmp_path, methods={"<b>": GaussianNB()})
    assert_frame_equal(renamed, first.assign(method="<b>"), check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"test_size": 0.3},
        {"stratify": True},
        {"cost_matrix": [[0, 2], [1, 0]]},
        {"methods": {"001": GaussianNB(var_smoothing=1e-8)}},
        {"datasets": {"NA": (EDITED_X, y)}},
        {"datasets": {"NA": (X, y + 1)}},
        {"datasets": {"NA": Problem(X, y, costs=X)}},
    ],
)
def test_changed_setting_creates_new_record(tmp_path, change):
    compare_with_store(tmp_path)
    compare_with_store(tmp_path, **change)
    assert len(list(tmp_path.iterdir())) == 2


def test_changed_version_creates_new_record(tmp_path, monkeypatch):
    compare_with_store(tmp_path)
    get_version = store.version
    monkeypatch.setattr(
        store, "version", lambda name: "99" if name == "cstext" else get_version(name)
    )
    compare_with_store(tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("content", [b"", b'{"format": 1', b"[]", b"\xff"])
def test_corrupt_record_is_recomputed(tmp_path, content):
    first = compare_with_store(tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(content)
    assert compare_with_store(tmp_path).mean_cost[0] == first.mean_cost[0]
    assert json.loads(path.read_text())["result"]["mean_cost"] == first.mean_cost[0]


def test_an_infinite_result_is_strict_json(tmp_path):
    options = {"methods": DummyClassifier(strategy="uniform"), "cost_matrix": [[0, 1], [0, 1]]}
    first = compare_with_store(tmp_path, **options)
    assert first.normalized_cost[0] == np.inf
    assert_frame_equal(compare_with_store(tmp_path, **options), first, check_exact=True)
    assert "Infinity" not in next(tmp_path.iterdir()).read_text()


def define_from_source(source):
    namespace = {"__name__": "user_notebook"}
    exec(source, namespace)
    return namespace["f"]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: lambda x: x * n,
        lambda n: partial(np.round, decimals=n),
        lambda n: define_from_source(f"def f(x): return x + {n}"),
        lambda n: define_from_source(
            f"scale = {n}\ndef g(x): return scale * f(x)\ndef f(x): return g(x)"
        ),
        lambda n: define_from_source(f"class f:\n def fit(self): return {n}")(),
        lambda n: FrozenEstimator(GaussianNB().fit(n * X, y)),
        lambda n: BestConstantClassifier(cost_matrix=pd.DataFrame(np.eye(2), columns=[0, n])),
        lambda n: pd.DataFrame({"town": pd.Categorical(["a", str(n)])}),
        np.random.RandomState,
        np.random.default_rng,
        lambda n: [np.log1p, np.sqrt][n - 1],
    ],
)
def test_fingerprint_detects_differences_absent_from_repr(make):
    assert (
        compute_fingerprint(make(1)) == compute_fingerprint(make(1)) != compute_fingerprint(make(2))
    )


SCRIPT = """
import os, signal, sys
from scipy.stats import loguniform
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from cstext import RegressionReduction
from cstext.costs import randomized_proportional
from cstext.experiments import compare

class KillableSearch(RandomizedSearchCV):
    def fit(self, X, y):
        print("fit", flush=True)
        if sys.argv[2] == "kill" and len(os.listdir(sys.argv[1])) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)

selector = FunctionTransformer(lambda X: X[[name for name in X if name not in {"RI", "Na", "Mg"}]])
grid = {"estimator__alpha": loguniform(0.1, 10)}
search = KillableSearch(RegressionReduction(Ridge()), grid, n_iter=2, cv=2)
results = compare(
    make_pipeline(selector, search), "glass", runs=5, cost_matrix=randomized_proportional,
    store=sys.argv[1],
)
print(len(results))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_resumes_in_another_process_after_a_kill(tmp_path):
    def run_script(mode, hash_seed):
        command = [sys.executable, "-c", SCRIPT, tmp_path, mode]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    killed = run_script("kill", "1")
    assert killed.returncode == -9, killed.stderr
    assert run_script("resume", "2").stdout.split() == ["fit", "fit", "fit", "5"]


def test_ungrouped_data_fingerprints_match_first_release(tmp_path):
    compare_with_store(tmp_path, datasets=(np.arange(40.0).reshape(20, 2), np.arange(20) % 2))
    (path,) = tmp_path.rglob("*.json")
    settings = json.loads(path.read_text())["settings"]
    assert (settings["data"][:16], settings["draw"][:16]) == (
        "081dabbbbd6d649d",
        "de27f539e7c1c24d",
    )


FIRST_RELEASE = Path(__file__).parents[1] / "stored_results" / "0.1.0"


def test_read_store_matches_compare_output(tmp_path):
    returned = compare_with_store(tmp_path)
    loaded = read_store(tmp_path)
    expected = returned.sort_values(["dataset", "method", "run"], ignore_index=True)
    assert_frame_equal(loaded[returned.columns], expected)


def test_first_release_records_are_readable_after_new_run(tmp_path):
    directory = shutil.copytree(FIRST_RELEASE, tmp_path / "store")
    compare({"OSR": OSRSVMCV(3)}, "iris", runs=2, store=directory, progress=False)
    loaded = read_store(directory)
    old = loaded[loaded["cstext_version"] == "0.1.0"]
    records = [json.loads(path.read_text()) for path in FIRST_RELEASE.iterdir()]
    assert len(old) == len(records) == len(loaded) - 2
    for record in records:
        row = old.set_index("run", drop=False).loc[record["label"]["run"]].to_dict()
        assert row == row | record["label"] | record["result"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "no stored results"), ("{", "a.json is not a result"), ('{"format": 2}', "format 2")],
)
def test_unreadable_store_raises_value_error(tmp_path, text, message):
    if text is not None:
        (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_store(tmp_path)
