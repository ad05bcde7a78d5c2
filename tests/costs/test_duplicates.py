"""Copies of a record are told from rows that recur by chance."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from cstext.costs.duplicates import find_duplicate_groups

WORDS = ["the", "parcel", "was", "late", "lost", "and", "very", "good", "bad", "never", "again"]


def make_records(kind, rng, count=200):
    levels = {f"c{j}": rng.choice(list("abcdefgh"), count) for j in range(8)}
    return {
        "floats": lambda: rng.normal(size=(count, 2)),
        "one float": lambda: rng.normal(size=(count, 1)),
        "flags": lambda: rng.random((count, 60)) < 0.5,
        "sparse": lambda: sparse.random_array((count, 2**20), density=1e-5, rng=rng).tocsr(),
        "categories": lambda: pd.DataFrame(levels),
        "polars": lambda: pl.DataFrame(levels),
        "missing": lambda: pd.DataFrame(levels).assign(u=np.nan, t=pd.NaT, c0=None),
        "sentences": lambda: pd.DataFrame([" ".join(rng.choice(WORDS, 9)) for _ in range(count)]),
    }[kind]()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind",
    ["floats", "one float", "flags", "sparse", "categories", "polars", "missing", "sentences"],
)
def test_copies_share_a_group(kind, seed):
    rng = np.random.default_rng(seed)
    records, labels = make_records(kind, rng), rng.integers(0, 2, 200)
    rows = rng.permutation(np.arange(200).repeat(rng.integers(1, 6, 200)))
    X = records.iloc[rows] if isinstance(records, pd.DataFrame) else records[rows]
    assert_array_equal(find_duplicate_groups(X, labels[rows]), pd.factorize(rows)[0])
    assert find_duplicate_groups(records, labels) is None


@pytest.mark.parametrize("seed", range(3))
def test_copies_with_identifiers_rounded_values_or_label_noise_share_a_group(seed):
    rng, rows = np.random.default_rng(seed), np.arange(150).repeat(4)
    X, labels = rng.normal(size=(150, 2))[rows], (rng.random(150) < 0.3).astype(int)[rows]
    identified = pd.DataFrame(X).assign(key=[f"r{n}" for n in range(600)], number=range(600))
    noisy = labels ^ (rng.random(600) < 0.04)
    for features, truth in [(identified, labels), ((8 * X).round(), labels), (X, noisy)]:
        assert np.ptp(find_duplicate_groups(features, truth).reshape(150, 4), axis=1).max() == 0


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_recur_by_chance_are_not_grouped(seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(0, 200, 2000)
    determined, noisy = level % 2, (rng.random(2000) < 0.1 + 0.5 * (level % 2)).astype(int)
    attributes = rng.normal(size=(200, 5))
    for X, labels in [
        (pd.DataFrame({"shop": level.astype(str)}), determined),
        (np.eye(200)[level], determined),
        (np.column_stack(np.divmod(level, 10)), determined),
        (attributes[level % 12], determined),
        (attributes[level], noisy),
        (attributes[level], level),
    ]:
        assert find_duplicate_groups(X, labels) is None
