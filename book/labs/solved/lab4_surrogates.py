# %% [raw]
# # ASSIGNMENT CONFIG
# name: lab4_surrogates
# generate: false
# export_cell: false
# show_question_points: true
# tests: {ok_format: false}

# %% [markdown]
# # Lab 4: Surrogates
#
# The cost of a decision has no useful gradient, so we train on something else. You will code two
# such surrogate losses, fit lines with them, and find out when they beat a threshold. Read
# chapters 10 and 11 first, and allow about two hours.
#
# Replace each `...` with your own NumPy code, without the losses of `cstext`, then run the check
# below it. Throughout, `f` holds scores and `c` cost vectors, both of shape $(N, K)$. The
# **largest** score wins, and $q$ is the softmax of the scores. Never change an argument.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

from cstext import plotting
from cstext.datasets import gaussians

plotting.use_style()

# %% [raw]
# # BEGIN QUESTION
# name: log_softmax
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## A softmax that does not overflow
#
# Return $\log q_k = f_k - \log \sum_j e^{f_j}$ for every entry. An optimiser will try scores in
# the thousands, and the result must still be finite and right. What can you subtract from a row
# without changing $q$?

# %% [raw]
# # BEGIN SOLUTION


# %%
def log_softmax(f):
    # BEGIN SOLUTION
    shifted = f - f.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_log_softmax(log_softmax):
    import numpy as np

    assert np.allclose(np.exp(log_softmax(np.log([[1, 3]]))), [[0.25, 0.75]]), "Wrong softmax."
    assert np.allclose(log_softmax(np.array([[2000.0, 0]])), [[0, -2000]]), "It overflows."
    far_apart = log_softmax(np.array([[0.0, 0], [2000, 2000]]))
    assert np.allclose(far_apart, np.log(0.5)), "One row must not affect another."


# %%
# HIDDEN
def mark_log_softmax(log_softmax):
    import numpy as np
    from scipy import special

    f = np.random.default_rng(1).normal(size=(4, 3)) + np.array([[0], [5], [-3000], [3000]])
    assert np.allclose(log_softmax(f), special.log_softmax(f, axis=1)), "Shift each row separately."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: weighted_likelihood
# points: 4
# all_or_nothing: true

# %% [markdown]
# ## Weighted likelihood
#
# With the savings $s_k = c_{\max} - \mathbf{c}[k]$ of each row, the loss is
# $L_{\mathrm{wl}} = -\sum_k s_k \log q_k$. Derive its gradient in the scores on paper. Return the
# $N$ losses and the $(N, K)$ gradient. Both must stay finite and right at scores in the thousands.

# %% [raw]
# # BEGIN SOLUTION


# %%
def weighted_likelihood(f, c):
    # BEGIN SOLUTION
    savings, log_q = c.max(axis=1, keepdims=True) - c, log_softmax(f)
    gradient = savings.sum(axis=1, keepdims=True) * np.exp(log_q) - savings
    return -(savings * log_q).sum(axis=1), gradient
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_weighted_likelihood(weighted_likelihood):
    import numpy as np

    loss, gradient = weighted_likelihood(np.zeros((2, 2)), np.array([[0.0, 4], [2, 0]]))
    assert np.shape(loss) == (2,), "Return one loss for each row."
    assert np.allclose(loss, np.log(2) * np.array([4, 2])), (
        "The rows save 4 and 2 at q = 1/2, so their losses are 4 log 2 and 2 log 2."
    )
    assert np.allclose(gradient, [[-2, 2], [1, -1]]), (
        f"Expected the gradient [[-2, 2], [1, -1]], got {np.asarray(gradient).tolist()}."
    )
    loss, gradient = weighted_likelihood(np.array([[2000.0, 0]]), np.array([[1.0, 0]]))
    assert np.allclose([*loss, *gradient[0]], [2000, 1, -1]), "Wrong at a score of 2000."


# %%
# HIDDEN
def mark_weighted_likelihood(weighted_likelihood):
    import numpy as np

    from cstext import losses

    f, c = np.random.default_rng(2).normal(size=(2, 20, 4))
    f[:3] = f[0] + 3000, f[1] - 3000, f[2] * 3000
    loss, gradient = weighted_likelihood(f, c)
    assert np.allclose(loss, losses.weighted_likelihood(f, c)), "The loss is wrong."
    assert np.allclose(gradient, losses.weighted_likelihood_gradient(f, c)), (
        "The gradient is wrong."
    )


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: sigmoid_loss
# points: 4
# all_or_nothing: true

# %% [markdown]
# ## The sigmoid loss
#
# Do the same for $L_{\mathrm{sig}} = \sum_k \mathbf{c}[k]\, q_k$, the expected cost of a decision
# drawn from $q$. It too must stay finite and right at scores in the thousands.

# %% [raw]
# # BEGIN SOLUTION


# %%
def sigmoid_loss(f, c):
    # BEGIN SOLUTION
    q = np.exp(log_softmax(f))
    loss = (c * q).sum(axis=1)
    return loss, q * (c - loss[:, None])
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_sigmoid_loss(sigmoid_loss):
    import numpy as np

    loss, gradient = sigmoid_loss(np.zeros((2, 2)), np.array([[0.0, 4], [8, 0]]))
    assert np.shape(loss) == (2,), "Return one loss for each row."
    assert np.allclose(loss, [2, 4]), "At q = 1/2 a row's loss is the mean of its two costs."
    assert np.allclose(gradient, [[-1, 1], [2, -2]]), (
        f"Expected the gradient [[-1, 1], [2, -2]], got {np.asarray(gradient).tolist()}."
    )
    loss, gradient = sigmoid_loss(np.array([[2000.0, 0]]), np.array([[1.0, 0]]))
    assert np.allclose([*loss, *gradient[0]], [1, 0, 0]), "Wrong at a score of 2000."


# %%
# HIDDEN
def mark_sigmoid_loss(sigmoid_loss):
    import numpy as np

    from cstext import losses

    f, c = np.random.default_rng(3).normal(size=(2, 20, 4))
    f[:3] = f[0] + 3000, f[1] - 3000, f[2] * 3000
    loss, gradient = sigmoid_loss(f, c)
    assert np.allclose(loss, losses.sigmoid(f, c)), "The loss is wrong."
    assert np.allclose(gradient, losses.sigmoid_gradient(f, c)), "The gradient is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: objective
# points: 4
# all_or_nothing: true

# %% [markdown]
# ## A linear model
#
# The array `theta`, of shape $(d + 1, K)$, holds the weights $W$ and, in its last row, the
# intercepts $b$. The scores are $XW + b$. For either of your losses, return
#
# $$
# J = \tfrac12 \lVert W \rVert^2 + C \sum_n L_n
# $$
#
# and its gradient, in the shape of `theta`. The intercepts are not penalised.

# %% [raw]
# # BEGIN SOLUTION


# %%
def objective(theta, X, c, loss, C):
    # BEGIN SOLUTION
    W, b = theta[:-1], theta[-1]
    values, slopes = loss(X @ W + b, c)
    gradient = np.vstack([W + C * X.T @ slopes, C * slopes.sum(axis=0)])
    return (W**2).sum() / 2 + C * values.sum(), gradient
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_objective(objective):
    import numpy as np

    def total(f, c):
        return (f * c).sum(axis=1), c

    theta, X, c = np.array([[1.0, 1], [0, 3]]), np.array([[2.0]]), np.array([[0.0, 1]])
    J, gradient = objective(theta, X, c, total, 2.0)
    assert np.isclose(J, 11), f"A penalty of 1 and twice a loss of 5 make 11, not {J}."
    assert np.allclose(gradient, [[1, 5], [0, 2]]), (
        f"Expected the gradient [[1, 5], [0, 2]], got {np.asarray(gradient).tolist()}."
    )


# %%
# HIDDEN
def mark_objective(objective):
    import numpy as np
    from scipy.optimize import approx_fprime

    def squares(f, c):
        return ((f - c) ** 2).sum(axis=1), 2 * (f - c)

    def value_at(flat):
        W, b = flat[:6].reshape(2, 3), flat[6:]
        return (W**2).sum() / 2 + 0.7 * squares(X @ W + b, c)[0].sum()

    rng = np.random.default_rng(4)
    theta, X, c = rng.normal(size=(3, 3)), rng.normal(size=(9, 2)), rng.random((9, 3))
    value, gradient = objective(theta, X, c, squares, 0.7)
    assert np.isclose(value, value_at(theta.ravel())), "J is wrong."
    numeric = approx_fprime(theta.ravel(), value_at).reshape(3, 3)
    assert np.allclose(gradient, numeric, atol=1e-3), "The gradient is wrong."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: shifted_threshold
# points: 2
# all_or_nothing: true

# %% [markdown]
# ## The rival: move the threshold
#
# Thresholded likelihood fits the log odds of the positive class without costs, and decides
# "positive" where they exceed $\tau$. Return $\tau$, given the cost `c_plus` of erring on a
# positive and the cost `c_minus` of erring on a negative.

# %% [raw]
# # BEGIN SOLUTION


# %%
def log_odds_threshold(c_plus, c_minus):
    # BEGIN SOLUTION
    return np.log(c_minus / c_plus)
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_shifted_threshold(log_odds_threshold):
    assert log_odds_threshold(2.0, 2.0) == 0, "Equal costs need no shift."
    assert log_odds_threshold(5.0, 1.0) < 0, "Dear misses lower the threshold."


# %%
# HIDDEN
def mark_shifted_threshold(log_odds_threshold):
    import numpy as np

    for c_plus, c_minus in [(7.0, 2.0), (0.1, 3.0)]:
        p = 1 / (1 + np.exp(-log_odds_threshold(c_plus, c_minus)))
        assert np.isclose(p * c_plus, (1 - p) * c_minus), "At the threshold both decisions tie."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [markdown]
# ## Three lines on the two Gaussians
#
# On the two Gaussians of chapter 10 no line is right, and the risk of every line is known exactly.
# The next cells fit your three methods at several values of pcf. The sigmoid loss is not convex,
# so it starts from the weighted fit.


# %%
def fit(X, c, loss, start, C=10.0):
    def flat_objective(flat):
        J, gradient = objective(flat.reshape(start.shape), X, c, loss, C)
        return J, gradient.ravel()

    return minimize(flat_objective, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(
        start.shape
    )


def risk(theta, pcf, tau=0.0):
    *w, b = theta[:, 1] - theta[:, 0]
    return gaussians.line_risk(w, b - tau, pcf, normalize=True)


# %%
X, y = gaussians.sample(3000, random_state=0)
positive, origin = y > 0, np.zeros((3, 2))
mistakes = np.column_stack([positive, ~positive]).astype(float)
blind = fit(X, mistakes, weighted_likelihood, origin)

pcfs, risks = [0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9], []
for pcf in pcfs:
    c_plus, c_minus = pcf / positive.mean(), (1 - pcf) / (1 - positive.mean())
    c = mistakes * [c_plus, c_minus]
    weighted = fit(X, c, weighted_likelihood, origin)
    sharp = fit(X, c, sigmoid_loss, weighted)
    tau = log_odds_threshold(c_plus, c_minus)
    risks.append([risk(blind, pcf, tau), risk(weighted, pcf), risk(sharp, pcf)])

plt.plot(pcfs, risks, marker="o", label=["threshold", "weighted likelihood", "sigmoid loss"])
plt.xlabel("pcf")
plt.ylabel("risk over that of the best constant")
plt.legend()
plt.show()

# %% [raw]
# # BEGIN QUESTION
# name: limits
# points: 4
# all_or_nothing: true

# %% [markdown]
# ## What the losses converge to
#
# Suppose that the scores are free at one input, whose posterior is the vector `p`, and that the
# costs come from the matrix `M`. For each loss, find the probability vector $q$ of least expected
# loss; for the sigmoid loss, the scores only approach it. Return it in closed form. You may assume
# that one decision alone has the least expected cost.

# %% [raw]
# # BEGIN SOLUTION


# %%
def best_q_weighted(p, M):
    # BEGIN SOLUTION
    expected_savings = p @ (M.max(axis=1, keepdims=True) - M)
    return expected_savings / expected_savings.sum()
    # END SOLUTION


def best_q_sigmoid(p, M):
    # BEGIN SOLUTION
    return np.eye(M.shape[1])[(p @ M).argmin()]
    # END SOLUTION


# %% [raw]
# # END SOLUTION

# %% [raw]
# # BEGIN TESTS


# %%
def check_limits(best_q_weighted, best_q_sigmoid):
    import numpy as np

    p, M = np.array([0.2, 0.5, 0.3]), 1 - np.eye(3)
    assert np.allclose(best_q_weighted(p, M), p), (
        "Under 0/1 costs, likelihood recovers the posterior."
    )
    assert np.allclose(best_q_sigmoid(p, M), [0, 1, 0]), "The sigmoid loss is linear in q."
    p, M = np.array([0.5, 0.5]), np.array([[0.0, 1], [3, 0]])
    assert np.allclose(best_q_weighted(p, M), [0.25, 0.75]), "Each row of M has its own c_max."
    assert np.allclose(best_q_sigmoid(p, M), [0, 1]), "Here decision 1 has the least expected cost."


# %%
# HIDDEN
def mark_limits(best_q_weighted, best_q_sigmoid):
    import numpy as np

    from cstext import losses

    rng = np.random.default_rng(5)
    for _ in range(10):
        p, M = rng.dirichlet(np.ones(4)), rng.exponential(size=(4, 4)) * (1 - np.eye(4))
        q = best_q_weighted(p, M)
        slope = p @ losses.weighted_likelihood_gradient(np.tile(np.log(q), (4, 1)), M)
        assert np.allclose([*slope, 1], [0, 0, 0, 0, q.sum()]), (
            "best_q_weighted is not the minimum."
        )
        corner = np.isclose(p @ M, min(p @ M))
        assert np.allclose(best_q_sigmoid(p, M), corner), "best_q_sigmoid is not the minimum."


# %% [raw]
# # END TESTS

# %% [raw]
# # END QUESTION

# %% [raw]
# # BEGIN QUESTION
# name: discuss_surrogates
# manual: true
# points: 0

# %% [markdown]
# **Discuss.** With free scores, both losses lead to the Bayes decision, and so does a threshold on
# the true log odds. Why, then, do the three curves differ? Where do they differ least, and what
# has happened where the sigmoid loss has a risk of 1?

# %% [raw]
# # BEGIN SOLUTION

# %% [markdown]
# The scores are not free: they are linear, and the true log odds are not. Each loss then settles
# for its own compromise. A threshold can only slide one line, while the two surrogates can also
# turn it as the costs change. The curves differ least at a pcf of one half, where the cost-blind
# fit already has the right direction. At the two extremes the sigmoid fit decides the same for
# everyone: this is the trap of chapter 11. The start is at fault, and not the loss:
# `SigmoidRiskClassifier`, which tries several starts, saves about 5% there.

# %% [raw]
# # END SOLUTION

# %% [raw]
# # END QUESTION
