"""Prerendered frames that a slider selects, for a page with no kernel and no network."""

import base64
import html
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from cstext.plotting.style import plain

_MAX_FRAMES = 100  # Every frame is stored in the page.

# The handler finds its elements by position, so a page can hold any number of sliders.
# data-lm-suppress-shortcuts keeps JupyterLab from taking the arrow keys.
_TEMPLATE = """\
<div class="cstext-slider" style="max-width: {width}px; margin: auto">
{images}
<label style="display: flex; flex-wrap: wrap; column-gap: 0.4em; margin-top: 0.4em">
<span>{label}:</span> <output style="font-weight: bold">{text}</output>
<input type="range" min="0" max="{last}" value="{start}" autocomplete="off" aria-label="{label}"
 aria-valuetext="{text}" data-lm-suppress-shortcuts="true"
 style="width: 100%; height: 2.2em; margin: 0; cursor: pointer"
 oninput="const frames = this.closest('div').querySelectorAll('img');
  frames.forEach((frame, n) => frame.hidden = n != this.value);
  this.previousElementSibling.value = frames[this.value].dataset.value;
  this.setAttribute('aria-valuetext', frames[this.value].dataset.value)">
</label>
</div>"""


@dataclass(frozen=True)
class Slider:
    """The result of :func:`slider`. A notebook shows it when it is a cell's last value.

    Attributes
    ----------
    html : str
        The frames and the slider, as a fragment that needs no other file.
    png : bytes
        The first frame shown, for print.

    Examples
    --------
    >>> widget = slider(lambda size: plt.figure(), [1, 2], label="Size", alt="Nothing yet.")
    >>> widget.png[1:4]
    b'PNG'
    """

    html: str = field(repr=False)
    png: bytes = field(repr=False)

    def _repr_html_(self) -> str:
        return self.html

    def _repr_png_(self) -> bytes:
        return self.png


def slider[Value](
    draw: Callable[[Value], Figure],
    values: Iterable[Value],
    *,
    label: str,
    alt: str,
    start: Value | None = None,
) -> Slider:
    """Draw a figure at each of a few values, and let the reader slide between them.

    Parameters
    ----------
    draw : callable
        Returns a new figure for a value, which is then closed. Give every figure the same size
        and axis limits, so that only the data change between frames.
    values : iterable
        The slider's positions from left to right: between 2 and 100 numbers or names.
    label : str
        What the slider sets, as plain text.
    alt : str
        What the figure shows, for a reader who cannot see it.
    start : optional
        The value that is shown first, and in print. By default the leftmost.

    Examples
    --------
    >>> def draw(power):
    ...     figure, ax = plt.subplots()
    ...     ax.plot(np.linspace(0, 1) ** power)
    ...     return figure
    >>> widget = slider(draw, [1, 2, 4], label="Power", alt="A curve that sags as its power grows.")
    >>> widget.html.count("<img")
    3
    """
    # Reading one value past the limit detects too many, even in an infinite iterable.
    positions = list(islice(values, _MAX_FRAMES + 1))
    if not 2 <= len(positions) <= _MAX_FRAMES:
        raise ValueError(f"values must have between 2 and {_MAX_FRAMES} items.")
    texts = [_format_value(value) for value in positions]
    if start is not None and _format_value(start) not in texts:
        raise ValueError(f"start is {_format_value(start)}, which is not among the values {texts}.")
    start_index = 0 if start is None else texts.index(_format_value(start))

    images = []
    for index, (value, text) in enumerate(zip(positions, texts, strict=True)):
        figure = draw(value)
        if not isinstance(figure, Figure):
            raise ValueError(f"draw must return a Figure, but returned {type(figure).__name__}.")
        plt.close(figure)
        pixels = _render_pixels(figure)
        images.append(
            f'<img src="data:image/png;base64,{base64.b64encode(_encode_png(pixels)).decode()}"'
            f' alt="{html.escape(alt)}" data-value="{html.escape(text)}"'
            f' style="max-width: 100%"{"" if index == start_index else " hidden"}>'
        )
        if index == start_index:
            width = pixels.shape[1]
            caption = Figure((figure.get_figwidth(), 0.3), dpi=figure.dpi)
            caption.text(0.5, 0.5, plain(f"{label}: {text}"), ha="center", va="center")
            static_png = _encode_png(np.vstack([pixels, _render_pixels(caption)]))
    markup = _TEMPLATE.format(
        images="".join(images),
        width=width,
        label=html.escape(label),
        text=html.escape(texts[start_index]),
        start=start_index,
        last=len(positions) - 1,
    )
    return Slider(markup, static_png)


def _format_value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float | np.floating) else str(value)


def _render_pixels(figure: Figure) -> NDArray[np.uint8]:
    """Return the RGB pixels of `figure` on white, so that it is legible on a dark page."""
    canvas = FigureCanvasAgg(figure)
    figure.set_facecolor("white")
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _encode_png(pixels: NDArray[np.uint8]) -> bytes:
    """Encode `pixels` as a palette PNG, which is several times smaller than an RGB one."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).quantize(128, Image.Quantize.MAXCOVERAGE).save(buffer, "png")
    return buffer.getvalue()
