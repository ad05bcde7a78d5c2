"""Figures for the table that :func:`cstext.experiments.compare` returns."""

from itertools import cycle
from math import ceil

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cstext.experiments.statistics import check_method_name, check_results, paired_tests, summarize
from cstext.plotting.style import color, plain

_MAX_PANEL_COLUMNS = 3
_AXIS_LABELS = {
    "mean_cost": "Mean test cost",
    "normalized_cost": "Normalised test cost",
    "error_rate": "Test error rate",
    "fit_time": "Seconds to fit",
    "fit_cpu": "CPU seconds to fit",
    "predict_time": "Seconds to predict",
    "predict_cpu": "CPU seconds to predict",
}


def plot_costs(results: pd.DataFrame, *, measure: str = "mean_cost") -> Figure:
    """Draw each method's mean and one standard error either side, in a panel for each data set.

    Every panel has its own scale, which includes zero, so that lengths compare as ratios.

    Parameters
    ----------
    results : DataFrame
        From :func:`cstext.experiments.compare`.
    measure : str, default="mean_cost"
        The column to draw.

    Examples
    --------
    >>> from cstext import RegressionReduction, experiments
    >>> results = experiments.compare([RegressionReduction()], "iris", runs=2, progress=False)
    >>> plot_costs(results).axes[0].get_title()
    'iris'
    >>> plt.close()
    """
    label = _get_axis_label(results, measure)
    figure = _plot_intervals(summarize(results), measure, f"{measure}_se", draw_bars=True)
    figure.supxlabel(f"{label} ± one standard error", fontsize="medium")
    return figure


def plot_differences(
    results: pd.DataFrame, baseline: str, *, measure: str = "mean_cost", confidence: float = 0.95
) -> Figure:
    """Draw each method's paired difference from a baseline, in a panel for each data set.

    The parameters, and the intervals, are those of :func:`cstext.experiments.paired_tests`.
    Left of the line, a method is cheaper than the baseline.

    Examples
    --------
    >>> from cstext import BestConstantClassifier, RegressionReduction, experiments
    >>> methods = {"Constant": BestConstantClassifier(), "Regression": RegressionReduction()}
    >>> results = experiments.compare(methods, "iris", runs=3, progress=False)
    >>> plot_differences(results, "Constant").get_supxlabel()
    'Mean test cost minus that of Constant, with 95% interval'
    >>> plt.close()
    """
    label = _get_axis_label(results, measure)
    tests = paired_tests(results, baseline, measure=measure, confidence=confidence)
    tests["margin"] = tests["high"] - tests["difference"]
    figure = _plot_intervals(tests, "difference", "margin", draw_bars=False)
    for ax in figure.axes:
        ax.axvline(0, color=color("Constant"), linewidth=1, zorder=1)
    figure.supxlabel(
        f"{label} minus that of {plain(baseline)}, with {100 * confidence:g}% interval",
        fontsize="medium",
    )
    return figure


def plot_times(
    results: pd.DataFrame,
    *,
    measure: str = "fit_cpu",
    relative_to: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's median time on each data set against the number of classes.

    Parameters
    ----------
    results : DataFrame
        From :func:`cstext.experiments.compare`.
    measure : str, default="fit_cpu"
        The column to draw.
    relative_to : str, optional
        Divide by this method's time, which removes most of the effect of a data set's size.
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
        With a marker for each data set, and a line through the median at each K.

    Examples
    --------
    >>> from cstext import RegressionReduction, experiments
    >>> methods = {"Regression": RegressionReduction()}
    >>> results = experiments.compare(methods, ["iris", "glass"], runs=2, progress=False)
    >>> plot_times(results).lines[0].get_xdata().tolist()
    [3, 6]
    >>> plt.close()
    """
    label = _get_axis_label(results, measure, "n_classes")
    methods = results["method"].unique().tolist()
    times = results.pivot_table(measure, ["n_classes", "dataset"], "method", aggfunc="median")
    if relative_to is not None:
        check_method_name("relative_to", relative_to, methods)
        times = times.div(times[relative_to], axis=0)
        label = f"{label}, relative to {plain(relative_to)}"
    ax = ax or plt.subplots(layout="constrained")[1]
    for method, marker in zip(methods, cycle("os^vDPX<>")):
        points = times[method].dropna().droplevel("dataset")
        medians = points.groupby("n_classes").median()
        ax.plot(
            medians.index.to_numpy(), medians.to_numpy(), color=color(str(method)), linewidth=1.2
        )
        ax.scatter(
            points.index, points, s=22, color=color(str(method)), marker=marker, label=plain(method)
        )
    ax.set(xlabel="Number of classes K", ylabel=label, yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _get_axis_label(results: pd.DataFrame, measure: str, *columns: str) -> str:
    if measure not in _AXIS_LABELS:
        raise ValueError(f"measure must be one of {list(_AXIS_LABELS)}, got {measure!r}.")
    check_results(results, measure, *columns)
    return _AXIS_LABELS[measure]


def _plot_intervals(
    table: pd.DataFrame, center_column: str, margin_column: str, *, draw_bars: bool
) -> Figure:
    """Draw a point and an interval for each method, and a bar from zero if `draw_bars`."""
    methods = table["method"].unique().tolist()
    datasets = table.groupby("dataset", sort=False, observed=True)
    column_count = min(len(datasets), _MAX_PANEL_COLUMNS)
    row_count = ceil(len(datasets) / column_count)
    height = 0.4 + row_count * (0.75 + 0.22 * len(methods))
    figure = plt.figure(figsize=(plt.rcParams["figure.figsize"][0], height))
    figure.set_layout_engine("constrained", wspace=0.08, hspace=0.08)
    for panel_index, (dataset, rows) in enumerate(datasets):
        ax = figure.add_subplot(
            row_count,
            column_count,
            panel_index + 1,
            title=plain(dataset),
            ylim=(len(methods) - 0.4, -0.6),
        )
        for method, x, error in rows[["method", center_column, margin_column]].itertuples(
            index=False
        ):
            row, method_color = methods.index(method), color(str(method))
            if draw_bars:
                ax.barh(row, x, height=0.7, color=method_color, alpha=0.3)
            ax.errorbar(x, row, xerr=error, fmt="o", markersize=4, color=method_color)
        ax.set_yticks(range(len(methods)), [plain(method) for method in methods])
        ax.tick_params(axis="y", length=0, labelleft=panel_index % column_count == 0)
        ax.tick_params(axis="x", labelsize="small")
        ax.locator_params(axis="x", nbins=12 // column_count, steps=[1, 2, 5, 10])
        ax.grid(axis="x" if draw_bars else "y")
    return figure
