from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from cstext.plotting import color, plain, use_style

BASELINES = ["Constant", "Bayes"]
REDUCTIONS = ["OSR", "OVA", "OVO", "CSOVO", "WAP", "FT", "SECOC", "Regression", "Calibrated"]
REDUCTIONS += ["Calibrated OSR", "LLW"]
SURROGATES = ["Thresholded", "Weighted", "Sigmoid", "Best line"]

# Projections of linear RGB that simulate the two common kinds of colour blindness.
VISION_MATRICES = {
    "typical": np.eye(3),
    "protanopia": [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
    "deuteranopia": [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
}
RGB_TO_XYZ = np.array(
    [[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]]
)


def convert_to_cielab(hex_color, vision):
    rgb = np.array(to_rgb(hex_color))
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = RGB_TO_XYZ @ np.clip(vision @ linear, 0, 1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def render_text(text, **properties):
    canvas = FigureCanvasAgg(Figure(figsize=(2, 0.5)))
    canvas.figure.text(0.1, 0.3, text, **properties)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def test_no_two_methods_share_a_colour():
    methods = BASELINES + REDUCTIONS + SURROGATES + ["Auto"]
    assert len({color(method) for method in methods}) == len(methods)


@pytest.mark.parametrize("vision", VISION_MATRICES)
@pytest.mark.parametrize("family", [REDUCTIONS, SURROGATES])
def test_colours_in_one_figure_have_cielab_distance_of_at_least_15(family, vision):
    perceived = {
        method: convert_to_cielab(color(method), VISION_MATRICES[vision])
        for method in family + BASELINES
    }
    distances = {
        (a, b): np.linalg.norm(perceived[a] - perceived[b]) for a, b in combinations(perceived, 2)
    }
    assert {pair: distance for pair, distance in distances.items() if distance < 15} == {}


def test_an_unknown_name_has_the_same_colour_in_every_run():
    assert color("my method") == "#e69f00"


@pytest.mark.parametrize("label", ["$5-$10", "<b>", r"$\frac$", r"a\$b$", "x_1^2", "_other", 3])
def test_plain_labels_are_drawn_verbatim(label):
    np.testing.assert_array_equal(
        render_text(plain(label)), render_text(str(label), parse_math=False)
    )


def test_a_plain_label_with_a_leading_underscore_reaches_the_legend():
    axes = Figure().subplots()
    axes.plot([0, 1], label=plain("_other"))
    assert len(axes.legend().get_texts()) == 1


def test_figures_are_opaque_for_dark_pages():
    with mpl.rc_context({"figure.facecolor": "none"}):
        use_style()
        assert (render_text("")[0, 0] == 255).all()
