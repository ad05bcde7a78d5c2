"""Cite from every BibTeX file in book/references: the setting itself takes no pattern."""

from sphinx.application import Sphinx
from sphinx.config import Config


def list_bib_files(app: Sphinx, config: Config) -> None:
    """Pass the files to sphinxcontrib-bibtex."""
    config.bibtex_bibfiles = sorted(map(str, app.srcdir.glob("book/references/*.bib")))


def setup(app: Sphinx) -> None:
    """Register the extension."""
    app.connect("config-inited", list_bib_files)
