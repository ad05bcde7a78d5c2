"""Keep stale outputs out of the book.

The execution cache keys a notebook by its code only. Its directory is therefore named by a hash of
all other inputs, so that a change to any of them executes the notebooks again.
"""

import hashlib
import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

INPUT_PATTERNS = ("cstext/**/*", "book/**/*", "benchmarks/**/*", "requirements.txt")
# Pages and styles, which no notebook reads, and generated files.
IGNORED_SUFFIXES = {".ipynb", ".md", ".bib", ".css"}
IGNORED_NAMES = {"_ext", "__pycache__"}


def compute_cache_key(root: Path) -> str:
    """Hash the names and contents of the files that notebooks import or read."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in INPUT_PATTERNS for path in root.glob(pattern)):
        name = path.relative_to(root)
        is_ignored = name.suffix in IGNORED_SUFFIXES or IGNORED_NAMES.intersection(name.parts)
        is_hidden = any(part.startswith(".") for part in name.parts)  # Tools' caches and logs.
        if path.is_file() and not (is_ignored or is_hidden):
            digest.update(name.as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def select_cache(app: Sphinx, config: Config) -> None:
    """Use the cache of the present inputs, and delete those of earlier ones."""
    cache = app.outdir.parent / ".jupyter_cache" / compute_cache_key(app.srcdir)
    for outdated in set(cache.parent.glob("*/")) - {cache}:
        shutil.rmtree(outdated)
    config.nb_execution_cache_path = str(cache)


def get_outdated_pages(app: Sphinx, env: BuildEnvironment, *changes: set[str]) -> set[str]:
    """Mark every page as outdated: Sphinx would skip one that failed last time, and succeed."""
    return env.found_docs


def setup(app: Sphinx) -> None:
    """Register the extension."""
    app.connect("config-inited", select_cache)
    app.connect("env-get-outdated", get_outdated_pages)
