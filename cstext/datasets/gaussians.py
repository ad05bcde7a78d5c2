"""The two Gaussians of Dmochowski, Sajda and Parra (2010), with their exact risks.

The positive class, +1, has mean (0.5, 0) and variances (1, 0.5). The negative class, -1, is its
mirror image in the diagonal, and the priors are equal. The log odds are quadratic, so every
linear model of them is wrong.

A risk here is ``pcf * miss rate + (1 - pcf) * false-alarm rate``: the expected cost under
``cstext.costs.from_pcf(pcf, [-1, 1])``. ``normalize=True`` divides it by the trivial risk,
``min(pcf, 1 - pcf)``, as the paper does.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import integrate, optimize
from scipy.special import ndtr
from sklearn.utils import check_array

from cstext.costs.rows import check_row_order
from cstext.datasets.synthetic import GaussianClasses, Seed

# The negative class comes first.
MEANS = np.array([[0.0, 0.5], [0.5, 0.0]])
VARIANCES = np.array([[0.5, 1.0], [1.0, 0.5]])


def sample(n_samples: int, random_state: Seed = None) -> tuple[NDArray, NDArray]:
    """Draw inputs of shape (n_samples, 2) and their labels, -1 or +1 with equal probability.

    Examples
    --------
    >>> X, y = sample(100, random_state=0)
    >>> X.shape, np.unique(y).tolist()
    ((100, 2), [-1, 1])
    """
    classes = GaussianClasses(MEANS, [np.diag(variances) for variances in VARIANCES])
    X, y = classes.sample(n_samples, random_state)
    return X, 2 * y - 1


def log_odds(X: ArrayLike) -> NDArray[np.float64]:
    """Return the exact log odds of the positive class, (x1 - x2)(x1 + x2 + 1) / 2, for each row.

    Examples
    --------
    >>> log_odds([[1.0, 0.0], [0.3, 0.3]])
    array([1., 0.])
    """
    inputs = check_array(X, dtype=float, input_name="X")
    if inputs.shape[1] != 2:
        raise ValueError(f"X must have 2 features, but has {inputs.shape[1]}.")
    x1, x2 = inputs.T
    return (x1 - x2) * (x1 + x2 + 1) / 2


def line_risk(
    w: ArrayLike, b: ArrayLike, pcf: ArrayLike, *, normalize: bool = False
) -> NDArray[np.float64]:
    """Return the exact risk of deciding positive where ``w @ x + b > 0``.

    Parameters
    ----------
    w : array-like of shape (2,) or (..., 2)
        Weights. Zero weights give a constant decision.
    b : float or array-like
        Intercept.
    pcf : float or array-like
        Probability cost function, strictly between 0 and 1. The three arguments broadcast.
    normalize : bool, default=False
        Divide by the trivial risk.

    Examples
    --------
    >>> print(line_risk([1, -1], 0, 0.5, normalize=True).round(3))
    0.683
    """
    check_row_order(w=w, b=b, pcf=pcf)
    weights, intercept = np.asarray(w, dtype=float), np.asarray(b, dtype=float)
    if weights.shape[-1:] != (2,):
        raise ValueError(f"w must hold 2 weights for each line, but has shape {weights.shape}.")
    if not (np.isfinite(weights).all() and np.isfinite(intercept).all()):
        raise ValueError("w and b must be finite.")
    mean, std = weights @ MEANS.T + intercept[..., None], np.sqrt(weights**2 @ VARIANCES.T)
    margin = np.divide(mean, std, out=np.where(mean > 0, np.inf, -np.inf), where=std > 0)
    return _compute_risk(
        ndtr(-margin[..., 1]), ndtr(margin[..., 0]), _check_open_pcf(pcf), normalize
    )


def best_line(pcf: float) -> tuple[NDArray[np.float64], float]:
    """Return the weights, of unit length, and the intercept of the line of least risk.

    Examples
    --------
    >>> w, b = best_line(0.1)
    >>> print(line_risk(w, b, 0.1, normalize=True).round(3))
    0.945
    """
    if _check_open_pcf(pcf) > 0.5:
        w, b = best_line(1 - pcf)
        return -w[::-1], -b  # Swapping the features swaps the classes.

    def find_line_at_angle(angle: float) -> tuple[NDArray[np.float64], float]:
        w = np.array([np.cos(angle), np.sin(angle)])
        # The best threshold along w is where the cost-weighted densities cross: a quadratic's root.
        mean, variance, sign = MEANS @ w, VARIANCES @ w**2, np.array([-1, 1])
        quadratic, linear = -sign @ (0.5 / variance), sign @ (mean / variance)
        constant = np.log(pcf / (1 - pcf)) - sign @ (mean**2 / variance + np.log(variance)) / 2
        return w, float(2 * constant / (linear + np.sqrt(linear**2 - 4 * quadratic * constant)))

    def compute_negative_saving(angle: float) -> float:
        # The saving over "always negative" keeps its precision where the risk itself would not.
        w, b = find_line_at_angle(angle)
        false_alarms, true_positives = ndtr((MEANS @ w + b) / np.sqrt(VARIANCES @ w**2))
        return (1 - pcf) / pcf * false_alarms - true_positives

    search = optimize.minimize_scalar(
        compute_negative_saving, bounds=(-np.pi / 4, 0), options={"xatol": 1e-9}
    )
    return find_line_at_angle(search.x)


def bayes_risk(pcf: ArrayLike, *, normalize: bool = False) -> NDArray[np.float64]:
    """Return the risk of the Bayes decision at each `pcf`, by quadrature in one dimension.

    Examples
    --------
    >>> bayes_risk([0.1, 0.5], normalize=True).round(3)
    array([0.939, 0.654])
    """
    values = _check_open_pcf(pcf)
    smaller = np.minimum(values, 1 - values)  # The problem is symmetric.
    threshold = np.log((1 - smaller) / smaller)
    false_alarms, true_positives = (
        np.vectorize(_compute_tail_probability)(threshold, k) for k in (0, 1)
    )
    return _compute_risk(1 - true_positives, false_alarms, smaller, normalize)


def _compute_tail_probability(threshold: float, k: int) -> float:
    """Return P(log odds > `threshold`) in class `k`, for a non-negative `threshold`."""
    # With (u, v) = x + 1/2, the log odds are (u^2 - v^2) / 2.
    (mean_u, mean_v), (std_u, std_v) = MEANS[k] + 0.5, np.sqrt(VARIANCES[k])

    def compute_integrand(v: float) -> float:
        u_limit = np.sqrt(v**2 + 2 * threshold)
        tail = ndtr((mean_u - u_limit) / std_u) + ndtr((-mean_u - u_limit) / std_u)
        return tail * np.exp(-(((v - mean_v) / std_v) ** 2) / 2)

    return integrate.quad(compute_integrand, -12, 12, points=[0])[0] / (std_v * np.sqrt(2 * np.pi))


def _compute_risk(
    misses: NDArray, false_alarms: NDArray, pcf: NDArray, normalize: bool
) -> NDArray[np.float64]:
    risk = pcf * misses + (1 - pcf) * false_alarms
    return risk / np.minimum(pcf, 1 - pcf) if normalize else risk


def _check_open_pcf(pcf: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(pcf, dtype=float)
    if not ((values > 0) & (values < 1)).all():
        raise ValueError(f"pcf must lie strictly between 0 and 1, but is {pcf!r}.")
    return values
