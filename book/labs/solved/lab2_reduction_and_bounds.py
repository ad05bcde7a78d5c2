# %% [raw]
# # ASSIGNMENT CONFIG
# name: lab2_reduction_and_bounds
# generate: false
# export_cell: false
# show_question_points: true
# tests: {ok_format: false}

# %% [markdown]
# # Lab 2: The reduction and its bounds
#
# Estimate the cost of each class and choose the least: what can go wrong? You will code the three
# bounds that answer this, try to break them, and fit the reduction with two losses. Read chapters
# 4 and 5 first, and allow about two hours.
#
# Replace each `...` with your own code, without the functions of `cstext`, then run the check
# below it. Throughout, `r` holds estimates and `c` cost vectors, both of shape $(N, K)$. Costs may
# be negative, and a row's least cost need not be zero. Ties between estimates go to the first
# class. Never change an argument.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.optimize import linprog

from cstext import datasets, plotting

plotting.use_style()

# %% [raw]
# # BEGIN QUESTION
# name: regret
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## What a decision wastes
#
# For each row, return $\mathbf{c}[g_r] - c_{\min}$, where $g_r$ is the class of least estimate.

# %% [raw]
# # BEGIN SOLUTION


# %%
def regret(r, c):
    # BEGIN SOLUTION
    return c[np.arange(len(c)), r.argmin(axis=1)] - c.min(axis=1)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_regret(regret):
    import numpy as np

    wasted = regret(np.array([[3, 1, 2], [0, 1, 2]]), np.array([[1, 5, 2], [4, 6, 7]]))
    assert np.array_equal(wasted, [4, 0]), f"Expected [4 0], got {wasted}."


# %%
# HIDDEN
def mark_regret(regret):
    import numpy as np

    from cstext import bounds

    r, c = np.random.default_rng(1).integers(-3, 4, size=(2, 80, 4))
    assert np.allclose(regret(r, c), bounds.regret(r, c)), "Wrong with ties or negative costs."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: two_sided
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## Two bounds
#
# For each row, return the right side of the absolute loss bound, and of the squared loss bound, of
# chapter 4. Both bound the regret itself, so both are in the units of the costs.

# %% [raw]
# # BEGIN SOLUTION


# %%
def absolute_bound(r, c):
    # BEGIN SOLUTION
    return np.abs(r - c).sum(axis=1)
    # END SOLUTION


def squared_bound(r, c):
    # BEGIN SOLUTION
    return np.sqrt(2 * ((r - c) ** 2).sum(axis=1))
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_two_sided(absolute_bound, squared_bound):
    import numpy as np

    r, c = np.array([[1, 1, 9]]), np.array([[0, 2, 5]])
    assert np.allclose(absolute_bound(r, c), [6]), "The errors 1, -1 and 4 give a bound of 6."
    assert np.allclose(squared_bound(r, c), [6]), "They give a squared loss bound of 6 too."


# %%
# HIDDEN
def mark_two_sided(absolute_bound, squared_bound):
    import numpy as np

    from cstext import bounds

    r, c = np.random.default_rng(2).normal(size=(2, 40, 5))
    assert np.allclose(absolute_bound(r, c), bounds.absolute(r, c)), "absolute_bound is wrong."
    assert np.allclose(squared_bound(r, c), bounds.squared(r, c)), "squared_bound is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: one_sided
# points: 4
# all_or_nothing: true

# %% [markdown]
# ## The one-sided bound
#
# Return the directions $z$, in the shape of `c`: $+1$ for **every** cheapest class of a row, and
# $-1$ for the others. Then return, for each row, the sum over the classes of the one-sided loss of
# chapter 5.

# %% [raw]
# # BEGIN SOLUTION


# %%
def directions(c):
    # BEGIN SOLUTION
    return np.where(c == c.min(axis=1, keepdims=True), 1, -1)
    # END SOLUTION


def one_sided_bound(r, c):
    # BEGIN SOLUTION
    return np.maximum(directions(c) * (r - c), 0).sum(axis=1)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_one_sided(directions, one_sided_bound):
    import numpy as np

    c = np.array([[1, 4, 6]])
    assert np.array_equal(directions(c), [[1, -1, -1]]), "Only the cheapest class has +1."
    assert one_sided_bound(np.array([[0, 9, 9]]), c) == 0, "These errors are all on the safe side."
    assert one_sided_bound(np.array([[3, 1, 9]]), c) == 5, "These errors cost 2 + 3 + 0."


# %%
# HIDDEN
def mark_one_sided(directions, one_sided_bound):
    import numpy as np

    from cstext import bounds, losses

    r, c = np.random.default_rng(3).integers(-2, 3, size=(2, 80, 4))
    assert np.array_equal(directions(c), losses.directions(c)), "Every cheapest class has +1."
    assert np.allclose(one_sided_bound(r, c), bounds.one_sided(r, c)), "one_sided_bound is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [markdown]
# Now try to break the theorems. No point may fall below the diagonal.

# %%
rng = np.random.default_rng(0)
c_random = rng.exponential(size=(1500, 3))
r_random = c_random + rng.normal(size=c_random.shape)
all_bounds = {"absolute": absolute_bound, "squared": squared_bound, "one-sided": one_sided_bound}
_, axes = plt.subplots(1, 3, figsize=(8, 3), sharey=True)
for ax, (name, bound) in zip(axes, all_bounds.items(), strict=True):
    ax.scatter(regret(r_random, c_random), bound(r_random, c_random), s=4)
    ax.axline((0, 0), slope=1, color="grey")
    ax.set(title=name, xlabel="regret")
axes[0].set_ylabel("bound")
plt.show()

# %% [raw]
# # BEGIN QUESTION
# name: tight
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## No better constant
#
# Random estimates never quite reach the squared loss bound. Construct some that do. Given one cost
# vector `c`, whose first entry is the second cheapest and whose entries all differ, return
# estimates for which the regret is positive and **all three** bounds equal it.

# %% [raw]
# # BEGIN SOLUTION


# %%
def tight_estimates(c):
    # BEGIN SOLUTION
    r = c.astype(float)
    r[[0, c.argmin()]] = (c[0] + c.min()) / 2
    return r
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_tight(tight_estimates):
    import numpy as np

    from cstext import bounds

    c = np.array([3, 0, 7])
    r = tight_estimates(c.copy())
    assert bounds.regret([r], [c]) > 0, "The decision must be wrong."
    assert np.allclose(bounds.squared([r], [c]), bounds.regret([r], [c])), (
        "The bound is not reached."
    )


# %%
# HIDDEN
def mark_tight(tight_estimates):
    import numpy as np

    from cstext import bounds

    for c in ([2, 1], [1, 8, -4, 5], [0.5, 0.7, 3, 9, 0.25]):
        r = tight_estimates(np.array(c))
        wasted = bounds.regret([r], [c])
        assert wasted > 0, f"The decision must be wrong for {c}."
        for bound in (bounds.absolute, bounds.squared, bounds.one_sided):
            assert np.allclose(bound([r], [c]), wasted), f"A bound is not reached for {c}."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: least_squares
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## The reduction with least squares
#
# Fit one linear regressor for each class, with an intercept and no penalty. Return `W` of shape
# $(d, K)$ and `b` of shape $(K,)$, so that the estimates are `X @ W + b`. One call of
# `np.linalg.lstsq` fits them all.

# %% [raw]
# # BEGIN SOLUTION


# %%
def fit_least_squares(X, c):
    # BEGIN SOLUTION
    theta = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), c)[0]
    return theta[:-1], theta[-1]
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_least_squares(fit_least_squares):
    import numpy as np

    X, c = np.array([[0.0], [1], [2]]), np.array([[1.0, 5], [2, 3], [3, 1]])
    W, b = fit_least_squares(X, c)
    assert (np.shape(W), np.shape(b)) == ((1, 2), (2,)), "W has shape (d, K), and b shape (K,)."
    assert np.allclose(X @ W + b, c), "These costs are exactly linear in x."


# %%
# HIDDEN
def mark_least_squares(fit_least_squares):
    import numpy as np
    from sklearn.linear_model import LinearRegression

    rng = np.random.default_rng(4)
    X, c = rng.normal(2, size=(40, 3)), rng.exponential(size=(40, 4)) - 1
    W, b = fit_least_squares(X, c)
    assert np.allclose(X @ W + b, LinearRegression().fit(X, c).predict(X)), "Not least squares."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: linear_program
# points: 4
# all_or_nothing: true

# %% [markdown]
# ## The reduction with the one-sided loss
#
# For one class, with targets $t_n$ and directions $z_n$, the best line solves a linear program in
# $\mathbf{w}$, $b$ and the losses $\xi_n$:
#
# $$
# \begin{aligned}
# \min\ & \textstyle\sum_n \xi_n \quad \text{subject to} \\
# & \xi_n \ge z_n (\mathbf{w}^\top \mathbf{x}_n + b - t_n), \\
# & \xi_n \ge 0.
# \end{aligned}
# $$
#
# Solve it with `linprog`, and return `w` of shape $(d,)$ and the number `b`. Beware: unless told
# otherwise, `linprog` keeps every variable non-negative.

# %% [raw]
# # BEGIN SOLUTION


# %%
def fit_one_sided(X, t, z):
    # BEGIN SOLUTION
    N, d = X.shape
    objective = np.r_[np.zeros(d + 1), np.ones(N)]
    A = np.column_stack([z[:, None] * X, z, -np.eye(N)])
    limits = [(None, None)] * (d + 1) + [(0, None)] * N
    solution = linprog(objective, A_ub=A, b_ub=z * t, bounds=limits).x
    return solution[:d], solution[d]
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_linear_program(fit_one_sided):
    import numpy as np

    X, t, z = np.array([[0.0], [1], [2]]), np.array([3.0, 0, 1]), np.array([-1, 1, -1])
    w, b = fit_one_sided(X, t, z)
    assert (np.shape(w), np.shape(b)) == ((1,), ()), "w has shape (d,), and b is one number."
    loss = np.maximum(z * (X @ w + b - t), 0).sum()
    assert np.isclose(loss, 2), f"The least total loss is 2, and your line has {loss}."


# %%
# HIDDEN
def mark_linear_program(fit_one_sided):
    import numpy as np
    from scipy.optimize import linprog

    rng = np.random.default_rng(5)
    X, z = rng.normal(size=(40, 2)), rng.choice([-1, 1], size=40)
    t = X @ [-2, 1] - 3 + rng.normal(size=40)
    box = np.sort(np.column_stack([np.zeros(40), -z]))
    dual = linprog(-t, A_eq=np.vstack([X.T, np.ones(40)]), b_eq=np.zeros(3), bounds=box)
    w, b = fit_one_sided(X, t, z)
    loss = np.maximum(z * (X @ w + b - t), 0).sum()
    assert np.isclose(loss, -dual.fun, atol=1e-5), "Another line has a lower loss."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [markdown]
# The next cell gives both of your reductions 400 jobs of the cluster, and tests them on the rest.

# %%
jobs = datasets.load("hpc_jobs")
order = np.random.default_rng(0).permutation(len(jobs.data))
X = np.log1p(jobs.data.select_dtypes("number").to_numpy())[order]
c = jobs.cost_matrix.loc[jobs.target].to_numpy(dtype=float)[order]
train, test = slice(400), slice(400, None)

z = directions(c[train])
lines = [fit_one_sided(X[train], c[train, k], z[:, k]) for k in range(4)]
fits = {
    "least squares": fit_least_squares(X[train], c[train]),
    "one-sided": (np.column_stack([w for w, _ in lines]), np.array([b for _, b in lines])),
}
measures = {"regret": regret} | {f"{name} bound": bound for name, bound in all_bounds.items()}
pd.DataFrame(
    {
        name: {label: f(X[test] @ W + b, c[test]).mean() for label, f in measures.items()}
        for name, (W, b) in fits.items()
    }
).round(2)

# %% [raw]
# # BEGIN QUESTION
# name: counterexample
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## What the bound does not say
#
# Take two classes and a single input, at which class 1 has probability `p_trap`. Choose that
# probability and a $2 \times 2$ matrix `M_trap`, zero on the diagonal and positive elsewhere, such
# that the estimates of least expected one-sided loss lead to **at least ten times** the Bayes
# risk. Do not rely on a tie. Start by sketching the expected loss of one class against its
# estimate.

# %% [raw]
# # BEGIN SOLUTION

# %%
p_trap = 0.4  # SOLUTION
M_trap = np.array([[0, 1], [20, 0]])  # SOLUTION

# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_counterexample(p_trap, M_trap):
    import numpy as np

    M = np.array(M_trap, dtype=float)
    assert 0 < p_trap < 1, "Both classes must be possible."
    assert np.array_equal(np.sign(M), [[0, 1], [1, 0]]), "Zero on the diagonal, positive elsewhere."


# %%
# HIDDEN
def mark_counterexample(p_trap, M_trap):
    import numpy as np

    risks = np.array([1 - p_trap, p_trap]) @ np.array(M_trap)
    assert p_trap != 0.5, "This relies on a tie."
    assert risks[int(p_trap > 0.5)] >= 10 * risks.min() - 1e-9, (
        "The risk is not ten times the least."
    )


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: discuss_bounds
# manual: true
# points: 0

# %% [markdown]
# **Discuss.** In the table, which fit has the lower one-sided bound? How far is that bound above
# the regret? Must the fit with the lower bound have the lower regret?

# %% [raw]
# # BEGIN SOLUTION

# %% [markdown]
# The one-sided fit has the lower one-sided bound, which is what it minimised on the training jobs.
# The bound is still about twice its regret, because it also charges errors that change no
# decision. With so much slack, the order of two bounds does not settle the order of two regrets,
# and here least squares has the lower regret. The counterexample shows that even the least
# possible one-sided loss can go with a poor decision.

# %% [raw]
# # END SOLUTION

# %% [raw]
# # END QUESTION
