"""Leave out the scripts of Thebe, which runs code on a server that this book does not use.

Jupyter Book always loads it, and puts its settings in a page twice, which is a script error.
"""

from typing import Any

from sphinx.application import Sphinx


def drop_scripts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], *_: object
) -> None:
    """Keep only the other scripts."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}"
    ]


def setup(app: Sphinx) -> None:
    """Register the extension."""
    app.connect("html-page-context", drop_scripts)
