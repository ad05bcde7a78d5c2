"""Names that matplotlib or a browser would read as markup, in every figure and table."""

import io
import xml.etree.ElementTree as ET

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from cstext import BestConstantClassifier, costs, experiments, metrics, plotting

NAMES = ["$5-$10", "<b>", "a & b"]
Y = NAMES * 8


@pytest.fixture(scope="module")
def results():
    methods, data = dict.fromkeys(NAMES, BestConstantClassifier()), ([[0]] * len(Y), Y)
    return experiments.compare(methods, dict.fromkeys(NAMES, data), runs=2, progress=False)


FIGURES = {
    "plot_costs": lambda results: (results,),
    "plot_differences": lambda results: (results, NAMES[0]),
    "plot_times": lambda results: (results.assign(fit_cpu=1.0),),
    "plot_simplex": lambda _: (costs.zero_one(NAMES),),
    "plot_cost_curves": lambda _: (dict.fromkeys(NAMES, metrics.lower_envelope([0, 1], [1, 2])),),
}


def test_every_plot_with_labels_has_a_case():
    plots = {name for name in plotting.__all__ if name.startswith("plot_")}
    assert plots == {*FIGURES, "plot_cost_lines"}


@pytest.mark.parametrize("name", FIGURES)
def test_figures_draw_names_verbatim(name, results):
    getattr(plotting, name)(*FIGURES[name](results))
    file = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        plt.savefig(file, format="svg")
    plt.close()
    rendered_texts = {text.text for text in ET.fromstring(file.getvalue()).findall(".//{*}text")}
    assert rendered_texts >= set(NAMES)


def test_html_tables_escape_names(results):
    summaries = [results, experiments.summarize(results), experiments.paired_tests(results)]
    for table in [*summaries, costs.cost_vectors(pd.Series(Y), costs.zero_one(NAMES))]:
        page = table._repr_html_()
        assert "<b>" not in page
        assert "&lt;b&gt;" in page
        assert "$5-$10" in page
