"""The stored benchmark against its own settings, and against the tables of Lin (2014)."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from book.studies import reductions as study


@pytest.fixture(scope="module")
def results():
    return study.read()[0]


def compute_z_scores(results, methods):
    """Return each measured mean cost minus the published one, in combined standard errors."""
    table = pd.read_csv(study.BOOK / "published" / "lin2014.csv")
    published = table[table["method"].isin(methods)].set_index(["data", "method"])
    measured = results.groupby(["dataset", "method"])["mean_cost"].agg(["mean", "sem"])
    measured = measured.loc[published.index]
    difference = measured["mean"] - published["mean_cost"]
    return difference / np.hypot(measured["sem"], published["standard_error"])


def test_stored_settings_match_current_settings():
    assert study.read()[1]["settings"] == study.SETTINGS


def test_each_dataset_and_method_has_the_configured_runs(results):
    runs = results.groupby(["dataset", "method"])["run"].agg(list).to_dict()
    cut_down, full = study.SETTINGS["cut_down"], study.SETTINGS["runs"]
    assert runs == {
        (data, method): list(range(cut_down.get(data, {}).get(method, full)))
        for data, method in product(study.DATA, study.methods("iris"))
    }
    assert np.isfinite(results["mean_cost"]).all()


def test_binary_reductions_match_90_percent_of_published_costs(results):
    z = compute_z_scores(results, ["CSOVO", "WAP", "FT"])
    assert len(z) == 24
    assert (z <= 2).mean() >= 0.9, z[z > 2]


def test_secoc_cost_is_at_most_two_standard_errors_above_published(results):
    assert (compute_z_scores(results, ["SECOC"]) <= 2).all()


def test_recomputed_costs_match_stored_costs(results):
    recomputed = study.run("vehicle", study.methods("vehicle"), 2, progress=False)
    merged = recomputed.merge(results, on=["dataset", "method", "run"], suffixes=("", "_stored"))
    # On another processor a near tie may go to another C, which moves that one fit.
    assert np.isclose(merged["mean_cost"], merged["mean_cost_stored"], rtol=0.01).mean() >= 0.8
