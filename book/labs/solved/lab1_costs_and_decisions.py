# %% [raw]
# # ASSIGNMENT CONFIG
# name: lab1_costs_and_decisions
# generate: false
# export_cell: false
# show_question_points: true
# tests: {ok_format: false}

# %% [markdown]
# # Lab 1: Costs and Bayes decisions
#
# A computing cluster must guess whether each job is very fast, fast, moderate or long. You will
# build the tools that turn a table of costs and a model's probabilities into decisions, and
# measure what they save. Read chapters 1 to 3 first, and allow about two hours.
#
# Replace each `...` with your own NumPy code, without the functions of `cstext`, then run the
# check below it. Classes and decisions are numbered from 0. In a cost matrix `M`, **rows are the
# true class and columns the decision**. Break ties in favour of the first decision, and never
# change an argument.

# %% tags=["data"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from cstext import datasets, plotting

plotting.use_style()

# %% [raw]
# # BEGIN QUESTION
# name: fruit
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## From a story to a matrix
#
# An apple is fresh (0), bruised (1) or rotten (2). A packer sends it to the shelf (0), the juice
# press (1) or the bin (2).
#
# - On the shelf a fresh apple earns 5 cents and a bruised one 1 cent. A rotten one loses 20 cents.
# - In the press a fresh or bruised apple earns 2 cents. A rotten one loses 8 cents.
# - The bin earns nothing and costs nothing.
#
# Write `M_fruit`, the costs in cents, in which a profit is a negative cost. Then write `M_regret`,
# the matrix that leads to the same decisions, in the same units, with 0 as the least entry of
# every row.

# %% [raw]
# # BEGIN SOLUTION

# %%
M_fruit = np.array([[-5, -2, 0], [-1, -2, 0], [20, 8, 0]])  # SOLUTION
M_regret = M_fruit - M_fruit.min(axis=1, keepdims=True)  # SOLUTION

# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_fruit(M_fruit, M_regret):
    import numpy as np

    assert np.shape(M_fruit) == np.shape(M_regret) == (3, 3), "Both matrices are 3 by 3."
    assert np.argmax(M_fruit) == 6, "The dearest mistake is a rotten apple (row) on the shelf."
    assert np.asarray(M_fruit)[0, 0] < 0, "A profit is a negative cost."
    shifts = np.asarray(M_fruit) - np.asarray(M_regret)
    assert np.all(shifts == shifts[:, :1]), "Subtract one number from all the entries of a row."
    assert np.all(np.min(M_regret, axis=1) == 0), "Each row of M_regret has 0 as its least entry."


# %%
# HIDDEN
def mark_fruit(M_fruit, M_regret):
    import numpy as np

    assert np.array_equal(M_fruit, [[-5, -2, 0], [-1, -2, 0], [20, 8, 0]]), "M_fruit is wrong."
    assert np.array_equal(M_regret, [[0, 3, 5], [1, 0, 2], [20, 8, 0]]), "M_regret is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: mean_cost
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## What decisions cost
#
# Return the mean cost of the `decisions` when the true classes are `y`. Both are integer arrays of
# length $N$. You need no loop.

# %% [raw]
# # BEGIN SOLUTION


# %%
def mean_cost(y, decisions, M):
    # BEGIN SOLUTION
    return M[y, decisions].mean()
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_mean_cost(mean_cost):
    import numpy as np

    cost = mean_cost(np.array([0, 1, 1, 1]), np.array([0, 0, 0, 1]), np.array([[0, 1], [6, 0]]))
    assert np.isclose(cost, 3), f"Two misses at 6 among four examples have mean 3, not {cost}."


# %%
# HIDDEN
def mark_mean_cost(mean_cost):
    import numpy as np

    rng = np.random.default_rng(1)
    M, y, k = rng.normal(size=(3, 4)), rng.integers(3, size=50), rng.integers(4, size=50)
    expected = sum(M[a][b] for a, b in zip(y, k, strict=True)) / 50
    assert np.isclose(mean_cost(y, k, M), expected), "Wrong with profits or an extra decision."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: best_constant
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## The cost of knowing nothing
#
# Return the one decision that has the least mean cost when it is given to every example. Some
# classes may be absent from `y`, and `M` may have more columns than rows.

# %% [raw]
# # BEGIN SOLUTION


# %%
def best_constant(y, M):
    # BEGIN SOLUTION
    return M[y].mean(axis=0).argmin()
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_best_constant(best_constant):
    import numpy as np

    k = best_constant(np.array([0, 0, 0, 1]), np.array([[0, 1], [6, 0]]))
    assert k == 1, "Three false alarms at 1 cost less than one miss at 6."


# %%
# HIDDEN
def mark_best_constant(best_constant):
    import numpy as np

    rng = np.random.default_rng(2)
    for _ in range(30):
        M, y = rng.normal(size=(4, 5)), rng.integers(3, size=9)
        expected = min(range(5), key=[sum(M[y, k]) for k in range(5)].__getitem__)
        assert best_constant(y, M) == expected, "Another constant is cheaper."
    tie = best_constant(np.array([0, 1]), np.array([[4, 0, 2], [4, 2, 0]]))
    assert tie == 1, "Ties go to the first decision."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: bayes_decision
# points: 4
# all_or_nothing: true

# %% [markdown]
# ## The Bayes decision
#
# Row $n$ of `P` holds the posterior $p_y(\mathbf{x}_n)$ of each class. Return the $N$ decisions of
# least expected cost,
#
# $$
# g^*(\mathbf{x}) = \arg\min_k \sum_y p_y(\mathbf{x})\, M[y,k].
# $$
#
# Again `M` may have more columns than rows.

# %% [raw]
# # BEGIN SOLUTION


# %%
def bayes_decision(P, M):
    # BEGIN SOLUTION
    return (P @ M).argmin(axis=1)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_bayes_decision(bayes_decision):
    import numpy as np

    P = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9]])
    decisions = bayes_decision(P, np.array([[0, 1], [6, 0]]))
    assert np.array_equal(decisions, [0, 1, 1]), f"Expected [0 1 1], got {decisions}."


# %%
# HIDDEN
def mark_bayes_decision(bayes_decision):
    import numpy as np

    rng = np.random.default_rng(3)
    for width in (4, 6):
        P, M = rng.dirichlet(np.full(4, 0.4), size=60), rng.normal(size=(4, width))
        expected = [np.argmin([np.dot(p, column) for column in M.T]) for p in P]
        assert np.array_equal(bayes_decision(P, M), expected), "A cheaper decision exists."
    tie = bayes_decision(np.array([[0.5, 0.5]]), 1 - np.eye(2))
    assert np.array_equal(tie, [0]), "Ties go to the first decision."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [markdown]
# The next cell draws your rule for the apples. Find the posteriors at which an apple that is
# probably fresh still stays off the shelf.

# %%
posteriors = np.random.default_rng(0).dirichlet(np.ones(3), size=4000)
chosen = bayes_decision(posteriors, M_fruit)
for k, name in enumerate(["shelf", "press", "bin"]):
    plt.scatter(*posteriors[chosen == k, 1:].T, s=6, label=name)
plt.xlabel("probability of bruised")
plt.ylabel("probability of rotten")
plt.legend(markerscale=3)
plt.show()

# %% [raw]
# # BEGIN QUESTION
# name: threshold
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## Two classes: a threshold
#
# For a $2 \times 2$ matrix, decision 1 is cheaper exactly when the probability of class 1 exceeds
# a threshold. Derive it on paper, then return it. Each right decision is cheaper than the wrong
# one in its row, but **the diagonal need not be zero**.

# %% [raw]
# # BEGIN SOLUTION


# %%
def threshold(M):
    # BEGIN SOLUTION
    false_alarm, miss = M[0, 1] - M[0, 0], M[1, 0] - M[1, 1]
    return false_alarm / (false_alarm + miss)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_threshold(threshold):
    import numpy as np

    p = threshold(np.array([[0, 1], [3, 0]]))
    assert np.isclose(p, 0.25), f"A false alarm at 1 and a miss at 3 give 0.25, not {p}."
    p = threshold(np.array([[0, 1], [1, -2]]))
    assert np.isclose(p, 0.25), f"A profit on the diagonal counts too: expected 0.25, got {p}."


# %%
# HIDDEN
def mark_threshold(threshold):
    import numpy as np

    rng = np.random.default_rng(4)
    for _ in range(20):
        M = rng.random((2, 2)) - 2 * np.eye(2)
        p = threshold(M)
        assert np.isclose(*np.array([1 - p, p]) @ M), (
            "At the threshold both decisions cost the same."
        )


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: shift_priors
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## When the classes change their shares
#
# A model was trained where the classes had the priors `old`. It is now used where they have the
# priors `new`, while the inputs of each class are distributed as before. Use Bayes' rule to return
# the corrected posteriors, in the shape of `P`.

# %% [raw]
# # BEGIN SOLUTION


# %%
def shift_priors(P, old, new):
    # BEGIN SOLUTION
    weighted = P * new / old
    return weighted / weighted.sum(axis=1, keepdims=True)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_shift_priors(shift_priors):
    import numpy as np

    old, new = np.array([0.8, 0.2]), np.array([0.4, 0.6])
    shifted = shift_priors(np.array([old, [0.5, 0.5], [1, 0]]), old, new)
    assert np.allclose(np.sum(shifted, axis=1), 1), "Each row must sum to 1."
    assert np.allclose(shifted[0], new), "An input that tells us nothing gets the new priors."


# %%
# HIDDEN
def mark_shift_priors(shift_priors):
    import numpy as np

    rng = np.random.default_rng(5)
    density, (old, new) = rng.random((20, 3)), rng.dirichlet(np.ones(3), size=2)
    before, after = (density * prior / (density @ prior)[:, None] for prior in (old, new))
    assert np.allclose(shift_priors(before, old, new), after), "This differs from Bayes' rule."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: abstain
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## Asking a person
#
# Return `M` with one more decision, placed last: to ask a person, which costs `price` whatever the
# class.

# %% [raw]
# # BEGIN SOLUTION


# %%
def with_abstention(M, price):
    # BEGIN SOLUTION
    return np.column_stack([M, np.full(len(M), price)])
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_abstain(with_abstention):
    import numpy as np

    wider = with_abstention(np.array([[0, 1], [6, 0]]), 0.5)
    assert np.shape(wider) == (2, 3), "A decision is a column."
    assert wider[0, -1] == 0.5, "The price was lost: is your array one of integers?"


# %%
# HIDDEN
def mark_abstain(with_abstention):
    import numpy as np

    wider = with_abstention(np.arange(6).reshape(2, 3), 0.25)
    assert np.array_equal(wider, [[0, 1, 2, 0.25], [3, 4, 5, 0.25]]), "The new column is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [markdown]
# ## The cluster
#
# The cell below fits a logistic regression to half of the jobs, and gives its probabilities
# `P_test` on the other half. It never sees the costs.

# %% tags=["data"]
jobs = datasets.load("hpc_jobs")
M_jobs = jobs.cost_matrix.to_numpy()
y = jobs.cost_matrix.index.get_indexer(jobs.target)
X = np.log1p(pd.get_dummies(jobs.data, dtype=float))
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
scaler = StandardScaler().fit(X_train)
model = LogisticRegression(max_iter=1000).fit(scaler.transform(X_train), y_train)
P_test = model.predict_proba(scaler.transform(X_test))
jobs.cost_matrix

# %% [raw]
# # BEGIN QUESTION
# name: cluster
# points: 2
# all_or_nothing: true

# %% [markdown]
# Compute the mean cost on the test jobs of three rules: the best constant, chosen on the training
# jobs; the most probable class; and the Bayes decision.

# %% [raw]
# # BEGIN SOLUTION

# %%
constant = np.full(len(y_test), best_constant(y_train, M_jobs))  # SOLUTION NO PROMPT
cost_constant = mean_cost(y_test, constant, M_jobs)  # SOLUTION
cost_probable = mean_cost(y_test, P_test.argmax(axis=1), M_jobs)  # SOLUTION
cost_bayes = mean_cost(y_test, bayes_decision(P_test, M_jobs), M_jobs)  # SOLUTION
print(cost_constant, cost_probable, cost_bayes)

# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_cluster(cost_constant, cost_probable, cost_bayes):
    import numpy as np

    costs = cost_constant, cost_probable, cost_bayes
    assert all(np.isscalar(cost) for cost in costs), "Each of the three costs is one number."
    assert 0 < cost_bayes < min(cost_probable, cost_constant), (
        "Here the Bayes decision is cheapest."
    )


# %%
# HIDDEN
def mark_cluster(env):
    # DATA CELLS
    rules = {
        "cost_constant": M_jobs[y_train].sum(axis=0).argmin(),
        "cost_probable": P_test.argmax(axis=1),
        "cost_bayes": (P_test @ M_jobs).argmin(axis=1),
    }
    for name, k in rules.items():
        assert np.isclose(env[name], M_jobs[y_test, k].mean()), f"{name} is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %%
rules = {"most probable": P_test.argmax(axis=1), "Bayes": bayes_decision(P_test, M_jobs)}
for name, decisions in rules.items():
    print(f"{name}: error rate {np.mean(decisions != y_test):.3f}")

for price in [0.1, 0.3, 0.5, 1.0]:
    M_ask = with_abstention(M_jobs, price)
    decisions = bayes_decision(P_test, M_ask)
    asked, cost = np.mean(decisions == 4), mean_cost(y_test, decisions, M_ask)
    print(f"price {price}: asks about {asked:.0%} of the jobs, mean cost {cost:.3f}")

# %% [raw]
# # BEGIN QUESTION
# name: discuss_cluster
# manual: true
# points: 0

# %% [markdown]
# **Discuss.** Which rule makes more errors, and which costs more? Explain from the matrix why
# nobody is ever asked at a price of 1.

# %% [raw]
# # BEGIN SOLUTION

# %% [markdown]
# The Bayes decision makes more errors and costs less: it accepts mistakes that cost 1 to avoid
# those that cost 5 or 10. No entry in the column of long jobs exceeds 1, so that decision never
# has an expected cost above 1, and asking cannot be cheaper.

# %% [raw]
# # END SOLUTION

# %% [raw]
# # END QUESTION
