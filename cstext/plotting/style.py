"""The matplotlib style of the figures, and the colour of each method."""

import zlib

import matplotlib as mpl
from matplotlib import style
from matplotlib.rcsetup import cycler

# The first seven are Okabe and Ito's colour-blind-safe set; the rest fill its widest gaps.
_BLUE, _ORANGE, _GREEN, _VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
_PINK, _SKY, _BLACK = "#cc79a7", "#56b4e9", "#000000"
_INDIGO, _WINE, _GREY, _SAND = "#332288", "#881133", "#636363", "#d8cc55"

_CYCLE = (_BLUE, _ORANGE, _GREEN, _VERMILION, _PINK, _SKY, _INDIGO, _WINE)

_METHOD_COLORS = {
    "OSR": _BLUE,
    "OVA": _ORANGE,
    "OVO": _SAND,
    "CSOVO": _SKY,
    "WAP": _PINK,
    "FT": _INDIGO,
    "SECOC": _WINE,
    "Regression": _VERMILION,
    "Calibrated": _GREEN,
    "Calibrated OSR": "#88cc88",
    "LLW": "#aa2299",
    "Constant": _GREY,
    "Bayes": _BLACK,
    "Thresholded": "#33bbaa",
    "Weighted": "#994400",
    "Sigmoid": "#8844ee",
    "Auto": "#ee2266",
    "Best line": "#004455",
}

_STYLE: dict[str, object] = {
    "figure.figsize": (6.4, 3.8),
    "figure.dpi": 130,
    "figure.constrained_layout.use": True,
    # Opaque white, so that a figure stays legible on a dark page.
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "font.size": 10.5,
    "axes.titlesize": 11,
    "axes.prop_cycle": cycler(color=_CYCLE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#444444",
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "legend.fontsize": 9.5,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.85,
    "image.cmap": "cividis",
}


def use_style() -> None:
    """Give all later matplotlib figures the book's style.

    Examples
    --------
    >>> import matplotlib as mpl
    >>> with mpl.rc_context():
    ...     use_style()
    ...     mpl.rcParams["axes.spines.top"]
    False
    """
    # A notebook's backend sets sizes of its own when it loads, so it has to load first.
    mpl.get_backend()
    style.use(_STYLE)


def color(method: str) -> str:
    """Return the colour that a method keeps throughout the book.

    Parameters
    ----------
    method : str
        A reduction (``"OSR"``, ``"OVA"``, ``"OVO"``, ``"CSOVO"``, ``"WAP"``, ``"FT"``,
        ``"SECOC"``, ``"Regression"``), Lee, Lin and Wahba's SVM (``"LLW"``), estimated
        probabilities followed by the Bayes decision (``"Calibrated"``, ``"Calibrated OSR"``,
        ``"Auto"``), a surrogate (``"Thresholded"``, ``"Weighted"``, ``"Sigmoid"``) or a baseline
        (``"Constant"``, ``"Bayes"``, ``"Best line"``). No two of these share a colour.
        Any other name gets one of the style's eight colours, the same one in every run.

    Returns
    -------
    str
        A hexadecimal colour.

    Examples
    --------
    >>> color("OSR")
    '#0072b2'
    """
    return _METHOD_COLORS.get(method, _CYCLE[zlib.crc32(method.encode()) % len(_CYCLE)])


def plain(label: object) -> str:
    r"""Return a label as text that matplotlib draws verbatim.

    Otherwise matplotlib reads what lies between two dollar signs as mathematics, and leaves a
    label that starts with an underscore out of a legend.

    Parameters
    ----------
    label : object
        A class, a method's name or any other value.

    Returns
    -------
    str
        The text to pass to matplotlib.

    Examples
    --------
    >>> print(plain("$5-$10"))
    \$5-\$10
    """
    text = str(label).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text
