# %% [raw]
# # ASSIGNMENT CONFIG
# name: lab3_your_own_solver
# generate: false
# export_cell: false
# show_question_points: true
# tests: {ok_format: false}

# %% [markdown]
# # Lab 3: Write your own OSR solver
#
# You will write OSR-SVM from nothing but NumPy, certify its answer, and hold it against the
# package. Read chapters 6 and 7 first, and allow about two hours. The problem is the dual
#
# $$
# \begin{aligned}
# \max_{\beta}\ & D(\beta) = \mathbf{t}^\top \beta - \tfrac12 \beta^\top G \beta \\
# \text{subject to}\ & \textstyle\sum_n \beta_n = 0, \quad l_n \le \beta_n \le u_n.
# \end{aligned}
# $$
#
# Replace each `...` with your own NumPy code, then run the check below it. In the code, `rho` is
# the vector of residuals $\rho = \mathbf{t} - G\beta$, and `lower` and `upper` are $l$ and $u$.
# Never change an argument. You may assume that both directions occur in every problem.

# %%
import matplotlib.pyplot as plt
import numpy as np

from cstext import OSRSVM, datasets, plotting

plotting.use_style()

# %% [raw]
# # BEGIN QUESTION
# name: kernel
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## The kernel
#
# Return the perceptron kernel
# $\kappa(\mathbf{a}, \mathbf{b}) = -\lVert \mathbf{a} - \mathbf{b} \rVert$ between each row of `A`
# and each row of `B`, with one row of the result for each row of `A`. It must stay accurate when
# the points are far from the origin.

# %% [raw]
# # BEGIN SOLUTION


# %%
def kernel(A, B):
    # BEGIN SOLUTION
    return -np.linalg.norm(A[:, None] - B[None], axis=2)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_kernel(kernel):
    import numpy as np

    G = kernel(np.array([[0.0, 0]]), np.array([[3.0, 4], [0, 0]]))
    assert np.shape(G) == (1, 2), "One row for each row of A."
    assert np.allclose(G, [[-5, 0]]), f"Expected [[-5, 0]], got {G}."


# %%
# HIDDEN
def mark_kernel(kernel):
    import numpy as np
    from scipy.spatial.distance import cdist

    A = np.random.default_rng(1).normal(size=(9, 3)) + 1e7
    assert np.allclose(kernel(A, A[:4]), -cdist(A, A[:4])), "Inaccurate far from the origin."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: box
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## The box
#
# With $\beta_n = -z_n \alpha_n$ and $0 \le \alpha_n \le C$, return the arrays `lower` and `upper`
# for the directions `z`.

# %% [raw]
# # BEGIN SOLUTION


# %%
def box(z, C):
    # BEGIN SOLUTION
    return np.where(z > 0, -C, 0.0), np.where(z > 0, 0.0, C)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_box(box):
    import numpy as np

    lower, upper = box(np.array([1]), 2.0)
    assert (lower[0], upper[0]) == (-2, 0), "A ceiling (z = +1) can only press the curve down."


# %%
# HIDDEN
def mark_box(box):
    import numpy as np

    limits = box(np.array([-1, 1, -1]), 0.5)
    assert np.array_equal(limits, [[0, -0.5, 0], [0.5, 0, 0.5]]), "The box is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: intercept_bounds
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## When to stop
#
# Return $b_{\mathrm{low}}$, the largest residual of a variable that can rise, and
# $b_{\mathrm{high}}$, the least residual of one that can fall. The point is optimal when
# $b_{\mathrm{low}} \le b_{\mathrm{high}}$.

# %% [raw]
# # BEGIN SOLUTION


# %%
def intercept_bounds(rho, beta, lower, upper):
    # BEGIN SOLUTION
    return rho[beta < upper].max(), rho[beta > lower].min()
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_intercept_bounds(intercept_bounds):
    import numpy as np

    lower, upper = np.array([0.0, 0, -1, -1]), np.array([1.0, 1, 0, 0])
    found = intercept_bounds(np.array([2.0, -5, 9, 1]), np.zeros(4), lower, upper)
    assert tuple(found) == (2, 1), f"Only the first two can rise: expected (2, 1), got {found}."


# %%
# HIDDEN
def mark_intercept_bounds(intercept_bounds):
    import numpy as np

    lower, upper = np.array([0.0, 0, -1, -1]), np.array([1.0, 1, 0, 0])
    beta = np.array([1, 0.5, -1, -0.5])
    for rho, expected in [([9, -2, -7, -3], (-2, -3)), ([1, 4, 6, 5], (6, 1))]:
        found = intercept_bounds(np.array(rho, dtype=float), beta, lower, upper)
        assert tuple(found) == expected, "Wrong for free variables or those on a bound."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: step
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## One step
#
# Return a new $\beta$ after the best feasible step that raises $\beta_i$ and lowers $\beta_j$ by
# the same amount. You may assume that $\rho_i > \rho_j$. Two examples can have the same input, and
# then the curvature is zero.

# %% [raw]
# # BEGIN SOLUTION


# %%
def step(G, rho, beta, lower, upper, i, j):
    # BEGIN SOLUTION
    curvature = G[i, i] + G[j, j] - 2 * G[i, j]
    room = min(upper[i] - beta[i], beta[j] - lower[j])
    size = min((rho[i] - rho[j]) / curvature, room) if curvature > 0 else room
    moved = beta.copy()
    moved[i] += size
    moved[j] -= size
    return np.clip(moved, lower, upper)  # Rounding must not leave the box.
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_step(step):
    import numpy as np

    G, rho = np.array([[0.0, -1], [-1, 0]]), np.array([3.0, 0])
    for C, size in [(9.0, 1.5), (1.0, 1.0)]:
        beta = step(G, rho, np.zeros(2), np.array([0, -C]), np.array([C, 0]), 0, 1)
        assert np.allclose(beta, [size, -size]), f"With C = {C} the step is {size}."


# %%
# HIDDEN
def mark_step(step):
    import numpy as np

    rho, lower, upper = np.array([0.0, 1, 5]), np.array([0.0, -2, 0]), np.array([1.0, 0, 1])
    cases = {
        "inside the box": (np.diag([30.0, 4, 20]), [0.5, -0.6, 0.1], 0.1),
        "when i meets its bound": (np.eye(3), [0.5, -1.2, 0.7], 0.3),
        "when j meets its bound": (np.eye(3), [0.2, -0.3, 0.1], 0.2),
        "without curvature": (np.ones((3, 3)), [0.4, -0.5, 0.1], 0.4),
    }
    for name, (G, start, size) in cases.items():
        moved = step(G, rho, np.array(start), lower, upper, 2, 0)
        assert np.allclose(moved - start, [-size, 0, size]), f"The step is wrong {name}."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: smo
# points: 5
# all_or_nothing: true

# %% [markdown]
# ## The solver
#
# Start from $\beta = 0$. While $b_{\mathrm{low}} - b_{\mathrm{high}}$ exceeds `tol`, choose a
# pair, take a step and update the residuals. Either rule of chapter 7 may choose the pair. Stop
# after `max_steps` steps at the latest, so that a bug cannot hang your notebook. Return $\beta$
# and the intercept, midway between its two bounds at that $\beta$.
#
# A step changes only two variables, so updating `rho` needs only two rows of `G`.

# %% [raw]
# # BEGIN SOLUTION


# %%
def smo(G, t, lower, upper, tol=1e-4, max_steps=10_000):
    # BEGIN SOLUTION
    beta, rho = np.zeros(len(t)), t.astype(float)
    for _ in range(max_steps):
        i = np.where(beta < upper, rho, -np.inf).argmax()
        j = np.where(beta > lower, rho, np.inf).argmin()
        if rho[i] - rho[j] <= tol:
            break
        moved = step(G, rho, beta, lower, upper, i, j)
        rho -= (moved[i] - beta[i]) * (G[i] - G[j])
        beta = moved
    return beta, np.mean(intercept_bounds(rho, beta, lower, upper))
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_smo(smo):
    import numpy as np

    G, t = np.array([[0.0, -1], [-1, 0]]), np.array([3.0, 0])
    beta, b = smo(G, t, np.array([0.0, -9]), np.array([9.0, 0]))
    assert np.allclose(beta, [1.5, -1.5]), f"Expected [1.5, -1.5], got {beta}."
    assert np.isclose(b, 1.5), f"The curve must pass through both targets, but b is {b}."
    assert np.array_equal(t, [3, 0]), "t was changed: copy it before you update the residuals."

    x, t = np.array([0.0, 1, 2]), np.array([2.0, 0, 1])
    problem = -abs(x[:, None] - x), t, np.array([0.0, -9, 0]), np.array([9.0, 0, 9])
    beta, b = smo(*problem, tol=5.0)
    assert np.allclose(beta, 0), "The start is already within a tol of 5."
    beta, b = smo(*problem, max_steps=1)
    assert np.allclose(beta, [1, -1, 0]), f"With max_steps=1, expected [1, -1, 0], got {beta}."
    assert np.isclose(b, 1.5), f"After that step the bounds are 2 and 1, so b is 1.5, not {b}."


# %%
# HIDDEN
def mark_smo(smo):
    import numpy as np
    from scipy.spatial.distance import cdist

    def bounds_at(beta):
        margin = 1e-7  # An answer may treat a variable this near a bound as on it.
        rho = t - G @ beta
        return rho[beta < upper - margin].max(), rho[beta > lower + margin].min()

    rng = np.random.default_rng(2)
    for C in (0.05, 1.0, 20.0):
        X, z = rng.normal(size=(30, 2)), rng.choice([-1, 1], size=30)
        X[1], z[:2] = X[0], [1, -1]
        G, t = -cdist(X, X), np.where(z > 0, 0, rng.uniform(1, 3, size=30))
        lower, upper = -C * (z > 0), C * (z < 0)
        beta, b = smo(G, t, lower, upper, tol=1e-7)
        assert abs(beta.sum()) < 1e-8, "The variables do not sum to zero."
        assert np.allclose(beta, np.clip(beta, lower, upper)), "A variable has left its box."
        b_low, b_high = bounds_at(beta)
        assert b_low - b_high <= 2e-7, f"Not within tol of optimal at C = {C}."
        assert b_low - 1e-6 <= b <= b_high + 1e-6, f"The intercept is wrong at C = {C}."
    for steps in (1, 3):
        beta, b = smo(G, t, lower, upper, max_steps=steps)
        assert np.count_nonzero(beta) <= 2 * steps, "It took more than max_steps steps."
        assert np.isclose(b, np.mean(bounds_at(beta))), "b is not midway between its bounds."
    # At this optimum no variable is free, so the bounds stay apart.
    _, b = smo(np.eye(2) - 1, np.array([3.0, 0]), np.array([0.0, -1]), np.array([1.0, 0]))
    assert np.isclose(b, 1.5), "b is not midway between its bounds."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: gap
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## A certificate
#
# Return the primal objective $P$ and the dual objective $D$ for a feasible $\beta$ and any
# intercept `b`. The optimum lies between them. The estimates on the training examples are
# $G\beta + b$, and $\lVert \mathbf{w} \rVert^2 = \beta^\top G \beta$.

# %% [raw]
# # BEGIN SOLUTION


# %%
def objectives(G, t, z, C, beta, b):
    # BEGIN SOLUTION
    penalty = beta @ G @ beta / 2
    return penalty + C * np.maximum(z * (G @ beta + b - t), 0).sum(), t @ beta - penalty
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_gap(objectives):
    import numpy as np

    G, t, z = np.array([[0.0, -1], [-1, 0]]), np.array([3.0, 0]), np.array([-1, 1])
    found = objectives(G, t, z, 9.0, np.array([1.5, -1.5]), 1.5)
    assert np.allclose(found, 2.25), f"At this optimum both are 2.25, not {found}."
    found = objectives(G, t, z, 9.0, np.zeros(2), 0.0)
    assert np.allclose(found, [27, 0]), f"At the start P is 27 and D is 0, not {found}."


# %%
# HIDDEN
def mark_gap(objectives):
    import numpy as np

    rng = np.random.default_rng(3)
    X, t, z = rng.normal(size=(6, 2)), rng.normal(size=6), np.array([1, -1] * 3)
    beta = np.array([-0.2, 0.5, -0.6, 0.1, 0, 0.2])
    w = beta @ X
    primal = w @ w / 2 + 2 * np.maximum(z * (X @ w + 0.3 - t), 0).sum()
    found = objectives(X @ X.T, t, z, 2.0, beta, 0.3)
    assert np.allclose(found, [primal, t @ beta - w @ w / 2]), "Wrong away from the optimum."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [markdown]
# Watch the two objectives close in on each other, for one class of the vehicle data.

# %%
vehicle = datasets.load("vehicle")
order = np.random.default_rng(0).permutation(len(vehicle.data))
X, y = vehicle.data.to_numpy(dtype=float)[order], vehicle.target.factorize(sort=True)[0][order]
train, test = slice(200), slice(200, None)
X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
M = np.array([[0, 4, 4, 2], [6, 0, 1, 3], [6, 1, 0, 3], [2, 5, 5, 0]])  # Invented for this lab.
c = M[y]

G, t, z = kernel(X[train], X[train]), c[train, 0], np.where(y[train] == 0, 1, -1)
budgets = [1, 3, 10, 30, 100, 300, 1000]
path = [objectives(G, t, z, 1.0, *smo(G, t, *box(z, 1.0), max_steps=n)) for n in budgets]
plt.loglog(budgets, path, marker="o", label=["primal", "dual"])
plt.xlabel("steps")
plt.ylabel("objective")
plt.legend()
plt.show()

# %% [raw]
# # BEGIN QUESTION
# name: osr_svm
# points: 3
# all_or_nothing: true

# %% [markdown]
# ## OSR-SVM
#
# Put the pieces together, as in chapter 6. Subtract from each cost vector its least entry, and
# divide all costs by the mean of those that are then not zero. Solve one problem for each class,
# and return the estimates $r_k$ for the rows of `X_new`, with one column for each class. Leave
# them in the scaled units.

# %% [raw]
# # BEGIN SOLUTION


# %%
def osr_estimates(X, c, C, X_new):
    # BEGIN SOLUTION
    targets = c - c.min(axis=1, keepdims=True)
    targets = targets / targets[targets > 0].mean()
    G, G_new = kernel(X, X), kernel(X_new, X)
    fits = [smo(G, t, *box(np.where(t == 0, 1, -1), C)) for t in targets.T]
    return np.column_stack([G_new @ beta + b for beta, b in fits])
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_osr_svm(osr_estimates):
    import numpy as np

    X, c = np.array([[0.0], [1]]), np.array([[2.0, 3], [8, 5]])
    r = osr_estimates(X, c, 10.0, np.array([[0.0], [0.5], [1]]))
    assert np.shape(r) == (3, 2), "One row for each new input, and one column for each class."
    assert np.allclose(r[[0, 2]], [[0, 0.5], [1.5, 0]]), "With a large C it meets the scaled costs."


# %%
# HIDDEN
def mark_osr_svm(osr_estimates):
    import numpy as np

    from cstext import OneSidedSVR

    rng = np.random.default_rng(4)
    X, X_new = rng.normal(size=(30, 2)), rng.normal(size=(8, 2))
    c = rng.integers(4, size=(30, 3)) + rng.integers(-5, 5, size=(30, 1))
    regrets = c - c.min(axis=1, keepdims=True)
    r = osr_estimates(X, c.astype(float), 2.0, X_new)
    for k, t in enumerate(regrets.T / regrets[regrets > 0].mean()):
        model = OneSidedSVR(C=2.0, tol=1e-6).fit(X, t, direction=np.where(t == 0, 1, -1))
        assert np.allclose(r[:, k], model.predict(X_new), atol=0.01), (
            "This differs from OneSidedSVR."
        )


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %%
mine = osr_estimates(X[train], c[train], 1.0, X[test]).argmin(axis=1)
theirs = OSRSVM(C=1.0, cost_matrix=M).fit(X[train], y[train]).predict(X[test])
print(f"the decisions agree on {np.mean(mine == theirs):.1%} of the test rows")
print(f"mean cost {M[y[test], mine].mean():.3f} against {M[y[test], theirs].mean():.3f}")

# %% [raw]
# # BEGIN QUESTION
# name: discuss_solver
# manual: true
# points: 0

# %% [markdown]
# **Discuss.** Which of the two objectives must move the same way at every step? What would stop
# your solver at 100,000 examples, and what does the package do about it?

# %% [raw]
# # BEGIN SOLUTION

# %% [markdown]
# Every step raises the dual. Nothing makes the primal fall at each step: it only has to stay above
# the optimum. At 100,000 examples the Gram matrix takes 80 GB. A step reads only two of its rows,
# so the package computes rows when it needs them, and keeps a bounded cache that all the classes
# share.

# %% [raw]
# # END SOLUTION

# %% [raw]
# # END QUESTION
