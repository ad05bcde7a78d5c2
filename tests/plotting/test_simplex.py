import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from cstext.plotting import plot_simplex, simplex_xy


def draw_simplex(cost_matrix):
    return plot_simplex(cost_matrix, ax=Figure().subplots())


@pytest.mark.parametrize("seed", range(8))
def test_regions_match_bayes_decision(seed):
    rng = np.random.default_rng(seed)
    M = pd.DataFrame(rng.normal(size=(3, 6)))
    p = rng.dirichlet(np.ones(3), size=500)
    decisions = np.full(len(p), -1)
    for region in draw_simplex(1e-9 * M.iloc[::-1, ::-1]).patches:
        inside = region.get_path().contains_points(simplex_xy(p))
        assert (decisions[inside] == -1).all()
        decisions[inside] = int(region.get_label())
    assert (decisions == (p @ M.to_numpy()).argmin(axis=1)).all()


def test_decisions_with_empty_region_are_omitted():
    M = pd.DataFrame(1 - np.eye(3)).assign(refer=2 / 3, duplicate=[0, 1, 1])
    assert [region.get_label() for region in draw_simplex(M).patches] == ["0", "1", "2"]


def test_labels_are_not_parsed_as_mathtext():
    labels = ["$5-$10", "$^$", "_low"]
    ax = draw_simplex(pd.DataFrame(1 - np.eye(3), labels, labels))
    ax.figure.draw_without_rendering()
    assert len(ax.get_legend().get_texts()) == 3
    assert ax.texts[0].get_text() == r"\$5-\$10"


def test_invalid_input_raises_value_error():
    with pytest.raises(ValueError, match="three true classes"):
        draw_simplex(pd.DataFrame(1 - np.eye(4)))
    with pytest.raises(ValueError, match="sum to 1"):
        simplex_xy([0.5, 0.6, 0.1])
