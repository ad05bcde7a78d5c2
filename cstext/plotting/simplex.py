"""The Bayes decision for three classes, drawn on the triangle of their probabilities."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.typing import ArrayLike, NDArray

from cstext.costs import CostTable, normalize, read_matrix, tables
from cstext.costs.alignment import get_class_labels, read_labelled_matrix, select_classes
from cstext.costs.labels import format_labels, sort_labels
from cstext.plotting.style import plain

_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
_MIN_AREA = 1e-14


def simplex_xy(probabilities: ArrayLike) -> NDArray[np.float64]:
    """Return where :func:`plot_simplex` puts probabilities of shape (..., 3).

    Labelled probabilities are matched to the corners by label. Others are in sorted class order.

    Examples
    --------
    >>> simplex_xy([0.5, 0.5, 0.0])
    array([0.5, 0. ])
    """
    if (labels := get_class_labels(probabilities)) is not None:
        probabilities = select_classes(probabilities, sort_labels(labels).tolist(), "probabilities")
    p = np.asarray(probabilities, dtype=float)
    if p.shape[-1:] != (3,) or (p < 0).any() or not np.allclose(p.sum(axis=-1), 1):
        raise ValueError(
            f"probabilities must be non-negative, have shape (..., 3) and sum to 1 on the last "
            f"axis; got shape {p.shape}."
        )
    return p @ _CORNERS


def plot_simplex(
    cost_matrix: CostTable, *, colors: Mapping[Any, str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the exact region of probabilities in which each decision is the cheapest.

    At each corner one class is certain: in sorted order, left, right and top. A decision that
    has no region is left out of the legend.

    Parameters
    ----------
    cost_matrix : DataFrame, nested dict or array-like
        Rows for three true classes. A labelled matrix may have extra decisions.
    colors : dict, optional
        Colours by decision. By default those of the style, in sorted order.
    ax : Axes, optional
        Where to draw. By default a new figure.

    Examples
    --------
    >>> from cstext.datasets import examples
    >>> ax = plot_simplex(examples.h1n1())
    >>> [region.get_label() for region in ax.patches]
    ['H1N1', 'cold', 'healthy']
    >>> plt.close(ax.figure)
    """
    is_labelled = tables.is_labelled(cost_matrix)
    truths = read_labelled_matrix(cost_matrix).truths if is_labelled else np.arange(3)
    if len(truths) != 3:
        raise ValueError(f"cost_matrix must have three true classes, got {format_labels(truths)}.")
    matrix = read_matrix(cost_matrix, truths)
    excess_costs, _ = normalize(matrix.values)

    ax = plt.subplots()[1] if ax is None else ax
    for k, decision in enumerate(matrix.classes):
        x, y = (_compute_decision_region(excess_costs, k) @ _CORNERS).T
        if abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 > _MIN_AREA:
            region_color = to_rgba((colors or {}).get(decision, f"C{k}"), 0.55)
            ax.fill(
                x, y, facecolor=region_color, edgecolor="0.2", linewidth=0.7, label=plain(decision)
            )
    for truth, corner, y_offset in zip(matrix.truths, _CORNERS, [-9, -9, 8], strict=True):
        ax.annotate(
            plain(truth),
            corner,
            (0, y_offset),
            textcoords="offset points",
            ha="center",
            va="center",
        )
    ax.set(xlim=(-0.1, 1.1), ylim=(-0.1, 0.98), aspect="equal")
    ax.set_axis_off()
    ax.legend(title="decide", loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
    return ax


def _compute_decision_region(M: NDArray[np.float64], k: int) -> NDArray[np.float64]:
    """Return the vertices of the region of decision `k`, by Sutherland-Hodgman clipping."""
    polygon = np.eye(3)
    for other, cost_differences in enumerate(M.T - M[:, k]):
        if other < k and not cost_differences.any():
            return np.empty((0, 3))  # Of two identical decisions, the first is taken.
        vertices = []
        for start, end in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
            start_margin, end_margin = start @ cost_differences, end @ cost_differences
            if start_margin >= 0:
                vertices.append(start)
            if start_margin * end_margin < 0:
                vertices.append(start + start_margin / (start_margin - end_margin) * (end - start))
        polygon = np.reshape(vertices, (-1, 3))
    return polygon
