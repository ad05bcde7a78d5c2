# %% [raw]
# # ASSIGNMENT CONFIG
# name: lab5_lowest_cost_challenge
# generate: false
# export_cell: false
# show_question_points: true
# tests: {ok_format: false}

# %% [markdown]
# # Lab 5: The lowest-cost challenge
#
# Schedule the jobs of a computing cluster as cheaply as you can, by any method. You get 2,800
# jobs. The marking trains your method on them, and measures its mean cost on 1,531 others.
# Chapters 3, 9, 14 and 15 will help. Allow about two hours.
#
# The rules:
#
# - Use anything in `cstext`, scikit-learn, NumPy, SciPy and pandas.
# - Learn only from the arguments that your method is given. The other jobs ship with the package,
#   and looking at them is cheating.
# - Fix every seed inside your method, so that each call gives the same decisions.
# - The whole notebook must run in under a minute. Before you hand it in, replace long searches by
#   the settings that they found.

# %% tags=["data"]
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cstext import datasets

jobs = datasets.load("hpc_jobs")
rows = np.random.default_rng(0).permutation(len(jobs.data))[:2800]
X = jobs.data.iloc[rows].reset_index(drop=True)
y = jobs.cost_matrix.index.get_indexer(jobs.target.iloc[rows])
M = jobs.cost_matrix.to_numpy()

# %%
print(jobs.description, jobs.cost_matrix, sep="\n\n")
X.head()

# %% [markdown]
# ## Three methods to beat
#
# A *method* is a function `method(X, y, M, X_new)`. It learns from the table `X` and the classes
# `y`, numbered 0 to 3 like the rows and columns of `M`. It returns an integer array with one
# decision for each row of `X_new`.


# %%
def constant(X, y, M, X_new):
    return np.full(len(X_new), M[y].mean(axis=0).argmin())


def logistic_probabilities(X, y, X_new):
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    model.fit(np.log1p(pd.get_dummies(X, dtype=float)), y)
    return model.predict_proba(np.log1p(pd.get_dummies(X_new, dtype=float)))


def most_probable(X, y, M, X_new):
    return logistic_probabilities(X, y, X_new).argmax(axis=1)


def minimum_risk(X, y, M, X_new):
    return (logistic_probabilities(X, y, X_new) @ M).argmin(axis=1)


# %% [raw]
# # BEGIN QUESTION
# name: cross_validation
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## Measure before you tune
#
# Row $n$ belongs to fold `n % n_folds`. For each fold, let the method learn from the other folds
# and decide this one. Return the cost paid on each row, in the order of the rows. `X` is a
# DataFrame.

# %% [raw]
# # BEGIN SOLUTION


# %%
def cross_validated_costs(method, X, y, M, n_folds=3):
    # BEGIN SOLUTION
    paid, folds = np.empty(len(y)), np.arange(len(y)) % n_folds
    for fold in range(n_folds):
        held = folds == fold
        paid[held] = M[y[held], method(X[~held], y[~held], M, X[held])]
    return paid
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_cross_validation(cross_validated_costs):
    import numpy as np
    import pandas as pd

    def first_label(X, y, M, X_new):
        assert set(X.row).isdisjoint(X_new.row), (
            "The method was trained on the rows that it decides."
        )
        return np.full(len(X_new), y[0])

    X, y, M = pd.DataFrame({"row": range(4)}), np.array([0, 1, 1, 1]), np.array([[0, 1], [6, 0]])
    paid = cross_validated_costs(first_label, X, y, M, n_folds=2)
    assert np.array_equal(paid, [1, 6, 0, 6]), f"Expected [1 6 0 6], got {paid}."


# %%
# HIDDEN
def mark_cross_validation(cross_validated_costs):
    import numpy as np
    import pandas as pd

    def checksum(X, y, M, X_new):
        return (X_new.row.to_numpy() + y.sum()) % 3

    rng = np.random.default_rng(1)
    X, y, M = pd.DataFrame({"row": range(23)}), rng.integers(3, size=23), rng.random((3, 3))
    expected = [M[y[n], (n + y.sum() - y[n % 4 :: 4].sum()) % 3] for n in range(23)]
    paid = cross_validated_costs(checksum, X, y, M, n_folds=4)
    assert np.allclose(paid, expected), "Wrong with unequal folds or fractional costs."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: paired
# points: 3
# all_or_nothing: true

# %% [markdown]
# Two methods paid the costs `a` and `b` on the same rows. Return the mean of `a - b` and its
# standard error, from the sample standard deviation (`ddof=1`). The folds share their training
# rows, so take this error as a guide: it leaves out the luck of the training set.

# %% [raw]
# # BEGIN SOLUTION


# %%
def paired_difference(a, b):
    # BEGIN SOLUTION
    difference = a - b
    return difference.mean(), difference.std(ddof=1) / np.sqrt(len(difference))
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_paired(paired_difference):
    import numpy as np

    found = paired_difference(np.array([0.0, 9, 4]), np.array([1.0, 10, 5]))
    assert np.allclose(found, [-1, 0]), f"The same saving on every row has no error; got {found}."


# %%
# HIDDEN
def mark_paired(paired_difference):
    import numpy as np
    from scipy import stats

    a, b = np.random.default_rng(2).exponential(size=(2, 12))
    expected = [np.mean(a - b), stats.sem(a - b)]
    assert np.allclose(paired_difference(a, b), expected), "The standard error is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: method
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## Your method
#
# Some things to try: a model that is not linear; a regression on the cost vectors `M[y]`;
# calibrated probabilities; the average of several models' expected costs. Change one thing at a
# time, and keep it only if the saving is large beside its standard error.
#
# These two marks are for returning valid decisions, and the same ones each time.

# %% [raw]
# # BEGIN SOLUTION


# %%
def my_method(X, y, M, X_new):
    # BEGIN SOLUTION
    from sklearn.ensemble import ExtraTreesRegressor

    forest = ExtraTreesRegressor(60, min_samples_leaf=2, max_features=0.5, random_state=0)
    forest.fit(np.log1p(pd.get_dummies(X, dtype=float)), M[y])
    return forest.predict(np.log1p(pd.get_dummies(X_new, dtype=float))).argmin(axis=1)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_method(my_method):
    # DATA CELLS
    decisions, again = (
        np.asarray(my_method(X[:600].copy(), y[:600].copy(), M.copy(), X[600:].copy()))
        for _ in range(2)
    )
    assert decisions.shape == y[600:].shape, "Return one decision for each row of X_new."
    assert decisions.dtype.kind in "iu", "Decisions are integers."
    assert set(decisions) <= {0, 1, 2, 3}, "Decisions run from 0 to 3."
    # Sums made in parallel can break a few ties differently, whatever the seed.
    assert np.mean(decisions != again) < 0.002, "Two calls disagree: fix every seed."


# %%
# HIDDEN
def mark_method(env):
    env["held_out_cost"] = None  # The questions below compare it, and the marks report it.
    # DATA CELLS
    test = np.random.default_rng(0).permutation(np.setdiff1d(range(len(jobs.data)), rows))
    X_new = jobs.data.iloc[test].reset_index(drop=True)
    y_new = jobs.cost_matrix.index.get_indexer(jobs.target.iloc[test])

    # The rivals are fitted afresh, because a submission may have changed its own.
    Z, Z_new = (np.log1p(pd.get_dummies(table, dtype=float)) for table in (X, X_new))
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    P = model.fit(Z, y).predict_proba(Z_new)
    rivals = {
        "constant": M[y].mean(axis=0).argmin(),
        "most_probable": P.argmax(axis=1),
        "minimum_risk": (P @ M).argmin(axis=1),
    }
    env["rival_costs"] = {name: M[y_new, k].mean() for name, k in rivals.items()}

    decisions = np.asarray(env["my_method"](X, y, M.copy(), X_new))
    assert decisions.shape == test.shape, "Return one decision for each row of X_new."
    assert set(decisions) <= {0, 1, 2, 3}, "Decisions run from 0 to 3."
    env["held_out_cost"] = float(M[y_new, decisions].mean())


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %%
methods = [constant, most_probable, minimum_risk, my_method]
paid = {method.__name__: cross_validated_costs(method, X, y, M) for method in methods}
pd.DataFrame(
    [[costs.mean(), *paired_difference(costs, paid["minimum_risk"])] for costs in paid.values()],
    index=list(paid),
    columns=["mean cost", "above minimum_risk", "standard error"],
).round(3)

# %% [markdown]
# ## The marks for cost
#
# The other twelve marks depend on the held-out jobs, so they have no instant check. The table
# above is your estimate of them.

# %% [raw]
# # BEGIN QUESTION
# name: beat_constant
# points: 2
# all_or_nothing: true

# %% [markdown]
# Cost less than `constant`.

# %% [raw]
# # BEGIN TESTS


# %%
# HIDDEN
def mark_beat_constant(held_out_cost, rival_costs):
    assert held_out_cost is not None, "my_method gave no valid decisions."
    assert held_out_cost < rival_costs["constant"], "No cheaper than constant."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: beat_most_probable
# points: 3
# all_or_nothing: true

# %% [markdown]
# Cost less than `most_probable`.

# %% [raw]
# # BEGIN TESTS


# %%
# HIDDEN
def mark_beat_most_probable(held_out_cost, rival_costs):
    assert held_out_cost is not None, "my_method gave no valid decisions."
    assert held_out_cost < rival_costs["most_probable"], "No cheaper than most_probable."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: beat_minimum_risk
# points: 3
# all_or_nothing: true

# %% [markdown]
# Cost at least 5% less than `minimum_risk`.

# %% [raw]
# # BEGIN TESTS


# %%
# HIDDEN
def mark_beat_minimum_risk(held_out_cost, rival_costs):
    assert held_out_cost is not None, "my_method gave no valid decisions."
    assert held_out_cost <= 0.95 * rival_costs["minimum_risk"], "Not 5% below minimum_risk."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: save_a_quarter
# points: 4
# all_or_nothing: true

# %% [markdown]
# Cost at least 25% less than `minimum_risk`.

# %% [raw]
# # BEGIN TESTS


# %%
# HIDDEN
def mark_save_a_quarter(held_out_cost, rival_costs):
    assert held_out_cost is not None, "my_method gave no valid decisions."
    assert held_out_cost <= 0.75 * rival_costs["minimum_risk"], "Not 25% below minimum_risk."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: discuss_challenge
# manual: true
# points: 0

# %% [markdown]
# **Discuss.** List what you tried, with each cross-validated cost. Why is the least of those costs
# likely to be optimistic?

# %% [raw]
# # BEGIN SOLUTION

# %% [markdown]
# Each estimate is a true cost plus noise, and taking the least favours the method whose noise was
# kind. The more methods were tried, the larger this effect. The held-out jobs took no part in the
# choice, so they do not share it. Against that, each fold trained on only two thirds of the jobs,
# which tends to make the estimates pessimistic.

# %% [raw]
# # END SOLUTION

# %% [raw]
# # END QUESTION
