import base64
import io
import itertools
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image

from cstext.plotting import slider

COLORS = {"red": (255, 0, 0), "lime": (0, 255, 0), "blue": (0, 0, 255)}


def draw_swatch(color):
    figure, ax = plt.subplots(figsize=(2, 1), facecolor="none")
    ax.set(facecolor=color, xticks=[], yticks=[])
    return figure


def draw_blank(value):
    return draw_swatch("white")


def parse_elements(markup):
    parsed, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: parsed.append({"tag": tag, **dict(attributes)})
    parser.feed(markup)
    return parsed


def get_frames(widget):
    return [element for element in parse_elements(widget.html) if element["tag"] == "img"]


def decode_png(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def test_each_value_has_a_frame_and_only_start_is_visible():
    open_before = plt.get_fignums()
    widget = slider(draw_swatch, COLORS, start="lime", label="Colour", alt="A swatch.")
    assert plt.get_fignums() == open_before
    for frame, (name, rgb) in zip(get_frames(widget), COLORS.items(), strict=True):
        image = decode_png(base64.b64decode(frame["src"].removeprefix("data:image/png;base64,")))
        assert tuple(image[len(image) // 2, image.shape[1] // 2]) == rgb
        assert tuple(image[0, 0]) == (255, 255, 255)
        assert (frame["data-value"], frame["alt"]) == (name, "A swatch.")
        assert ("hidden" in frame) == (name != "lime")
    [control] = [element for element in parse_elements(widget.html) if element["tag"] == "input"]
    assert [control[key] for key in ["min", "value", "max"]] == ["0", "1", "2"]


def test_static_png_is_start_frame_with_caption():
    widget = slider(draw_swatch, COLORS, start="blue", label="Colour", alt="")
    mime_bundle, _ = DisplayFormatter().format(widget)
    assert mime_bundle["text/html"] == widget.html
    assert mime_bundle["image/png"] in (widget.png, base64.b64encode(widget.png).decode())
    static_image, height = decode_png(widget.png), round(plt.rcParams["figure.dpi"])
    assert tuple(static_image[height // 2, height]) == COLORS["blue"]
    assert static_image[height:].min() < 100


def test_labels_are_html_escaped():
    text = '<b>"$5_^-$10" & {more}'
    widget = slider(draw_blank, [text, "other"], label=text, alt=text)
    assert "b" not in {element["tag"] for element in parse_elements(widget.html)}
    assert get_frames(widget)[0]["alt"] == get_frames(widget)[0]["data-value"] == text
    assert parse_elements(widget.html)[-1]["aria-label"] == text


def test_start_matches_value_despite_rounding_error():
    widget = slider(draw_blank, np.arange(1, 4) * 0.1, start=0.3, label="p", alt="")
    assert [frame["data-value"] for frame in get_frames(widget)] == ["0.1", "0.2", "0.3"]
    assert "hidden" not in get_frames(widget)[2]


@pytest.mark.parametrize(
    ("draw", "values", "start", "message"),
    [
        (draw_blank, [1], None, "between 2 and 100"),
        (draw_blank, itertools.count(), None, "between 2 and 100"),
        (draw_blank, [1, 2], 3, "start is 3"),
        (lambda value: None, [1, 2], None, "must return a Figure, but returned NoneType"),
    ],
)
def test_invalid_input_raises_value_error(draw, values, start, message):
    with pytest.raises(ValueError, match=message):
        slider(draw, values, start=start, label="x", alt="")
