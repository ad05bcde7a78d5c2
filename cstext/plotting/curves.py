"""Cost lines and cost curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from cstext.metrics import CostCurve, CostLines
from cstext.plotting.style import color, plain

_MAX_LINES = 100  # More would fill the figure with grey.
_MAX_MARKERS = 25


def plot_cost_curves(
    curves: Mapping[Any, CostCurve],
    *,
    normalize: bool = True,
    colors: Mapping[Any, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw cost curves with bands of one standard error, and the best constant decision.

    Parameters
    ----------
    curves : dict
        Each curve under its name.
    normalize : bool, default=True
        Divide by the trivial risk. Otherwise show the fraction of the cost at stake.
    colors : dict, optional
        Colours by name. By default those of :func:`color`, changed where two would be equal.
    ax : Axes, optional
        Where to draw. By default a new figure.

    Examples
    --------
    >>> from cstext.metrics import lower_envelope
    >>> ax = plot_cost_curves({"Score": lower_envelope([0, 1, 0, 1], [1, 2, 3, 4])})
    >>> ax.get_ylabel()
    'Risk / trivial risk'
    >>> plt.close(ax.figure)
    """
    ax = _prepare_cost_axes(ax, normalize)
    used_colors = {color("Constant")}
    for name, curve in curves.items():
        curve_color = (colors or {}).get(name, color(str(name)))
        if curve_color in used_colors and name not in (colors or {}):
            cycle = plt.rcParams["axes.prop_cycle"].by_key()["color"]
            curve_color = next(
                (candidate for candidate in cycle if candidate not in used_colors), curve_color
            )
        used_colors.add(curve_color)
        order = np.argsort(curve.pcf)
        pcf = curve.pcf[order]
        risk = (curve.normalized_risk if normalize else curve.risk)[order]
        error = (curve.normalized_error if normalize else curve.standard_error)[order]
        marker = "o" if len(pcf) <= _MAX_MARKERS else ""
        ax.plot(pcf, risk, color=curve_color, marker=marker, markersize=3.5, label=plain(name))
        ax.fill_between(pcf, risk - error, risk + error, color=curve_color, alpha=0.18, linewidth=0)
    ax.legend()
    return ax


def plot_cost_lines(lines: CostLines, *, ax: Axes | None = None) -> Axes:
    """Draw the cost lines of a score's thresholds, at most 100 of them, and their lower envelope.

    Examples
    --------
    >>> from cstext.metrics import cost_lines
    >>> ax = plot_cost_lines(cost_lines([0, 1, 0, 1], [1, 2, 3, 4]))
    >>> ax.get_xlim() == (0, 1)
    True
    >>> plt.close(ax.figure)
    """
    ax = _prepare_cost_axes(ax, normalize=False)
    indices = np.unique(np.linspace(0, len(lines.thresholds) - 1, _MAX_LINES).round().astype(int))
    segments = [[(0, fpr), (1, fnr)] for fpr, fnr in np.c_[lines.fpr, lines.fnr][indices]]
    ax.add_collection(
        LineCollection(segments, colors="#bbbbbb", linewidths=0.5, zorder=1, label="Thresholds")
    )
    hull = lines.hull()
    pcf = np.append(hull.corners(), 1)
    ax.plot(np.r_[0, pcf], np.r_[0, pcf * hull.fnr + (1 - pcf) * hull.fpr], label="Lower envelope")
    ax.set_ylim(0, 0.55)
    ax.legend()
    return ax


def _prepare_cost_axes(ax: Axes | None, normalize: bool) -> Axes:
    ax = plt.subplots()[1] if ax is None else ax
    trivial_risk = [1, 1, 1] if normalize else [0, 0.5, 0]
    ax.plot([0, 0.5, 1], trivial_risk, ":", color=color("Constant"), label="Best constant")
    ylabel = "Risk / trivial risk" if normalize else "Risk / cost at stake"
    ax.set(xlim=(0, 1), xlabel="pcf", ylabel=ylabel)
    return ax
