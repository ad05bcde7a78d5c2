import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from cstext import plotting
from cstext.experiments import paired_tests

RESULTS = pd.DataFrame(
    {"dataset": dataset, "method": method, "run": run, "seed": 0, "n_classes": K}
    | {"n_train": 75, "n_test": 25, "mean_cost": cost, "fit_cpu": cost * K}
    for dataset, K in [(r"$\bad$", 7), ("few", 3)]
    for method, costs in {"OSR": [1, 3], r"_$\bad$": [4, 8]}.items()
    for run, cost in enumerate(costs)
)


@pytest.fixture(autouse=True)
def render_and_close():
    yield
    plt.gcf().canvas.draw()  # Fails if a name is read as mathematics.
    plt.close("all")


def get_error_bars(ax):
    return [bar.get_segments()[0][:, 0] for bar in ax.collections]


def test_costs_span_one_standard_error():
    figure = plotting.plot_costs(RESULTS)
    assert len(figure.axes) == 2
    np.testing.assert_allclose(get_error_bars(figure.axes[0]), [[1, 3], [4, 8]])


@pytest.mark.parametrize("shift", [100, -100])
def test_cost_panels_include_zero(shift):
    figure = plotting.plot_costs(RESULTS.assign(mean_cost=RESULTS["mean_cost"] + shift))
    for ax in figure.axes:
        left, right = ax.get_xlim()
        assert left <= min(0, shift + 1)
        assert right >= max(0, shift + 8)


def test_differences_span_the_corrected_interval():
    figure = plotting.plot_differences(RESULTS, "OSR")
    expected = paired_tests(RESULTS, "OSR")[["low", "high"]].head(1)
    np.testing.assert_allclose(get_error_bars(figure.axes[0]), expected)


def test_times_are_medians_in_order_of_K():
    ax = plotting.plot_times(RESULTS)
    assert ax.lines[0].get_xydata().tolist() == [[3, 6], [7, 14]]
    assert len(ax.get_legend().get_texts()) == 2
    assert plotting.plot_times(RESULTS, relative_to="OSR").lines[1].get_ydata().tolist() == [3, 3]
