"""The book's sources, and its build tested on a one-page book with the real settings."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from book._ext.fresh_outputs import compute_cache_key
from book._ext.reading_copies import find_unsupported_markup, write_copies, write_unless_modified

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(
    path for path in ROOT.glob("book/**/*.ipynb") if ".ipynb_checkpoints" not in path.parts
)
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_notebooks_are_stored_without_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert "jupytext" not in notebook.metadata
    for cell in notebook.cells:
        assert not cell.get("outputs")
        assert cell.get("execution_count") is None


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_notebooks_use_only_markup_that_a_reading_copy_resolves(path):
    assert find_unsupported_markup(nbformat.read(path, as_version=4)) == []


@pytest.mark.parametrize(
    "text",
    [
        "{eval}`cost`",
        "```{figure} a.png\n```",
        "::::{exercise} Ties\n:label: ex-04-ties\n:class: dropdown\n::::",
        "[the glossary](../glossary.md)",
        "A claim.[^why]",
        "{{ cost }}",
    ],
)
def test_unsupported_markup_is_detected_in_prose_and_captions(text):
    figure = new_code_cell(metadata={"mystnb": {"figure": {"caption": text}}})
    for cell in [new_markdown_cell(text), figure]:
        assert len(find_unsupported_markup(new_notebook(cells=[cell]))) == 1


@pytest.mark.parametrize(
    ("name", "is_input"),
    [
        ("cstext/solvers/kernel/smo.py", True),
        ("cstext/datasets/data/zoo.csv.gz", True),
        ("book/results/comparison.csv", True),
        ("benchmarks/results/timings.json", True),
        ("requirements.txt", True),
        ("cstext/__pycache__/base.cpython-314.pyc", False),
        ("book/chapters/01_chapter.ipynb", False),
        ("book/references/01.bib", False),
        ("book/labs/.ruff_cache/entry", False),
        ("book/_ext/print_layout.py", False),
        ("tests/costs/test_contract.py", False),
    ],
)
def test_cache_key_changes_only_with_notebook_inputs(tmp_path, name, is_input):
    keys = {compute_cache_key(tmp_path)}
    for text in ["before", "after"]:
        write_file(tmp_path / name, text)
        keys.add(compute_cache_key(tmp_path))
    assert len(keys) == (3 if is_input else 1)


def test_future_warning_fails_a_notebook():
    cell = new_code_cell("import warnings\nwarnings.warn('deprecated', FutureWarning)")
    with pytest.raises(CellExecutionError, match="FutureWarning"):
        NotebookClient(new_notebook(cells=[cell]), kernel_name="python3").execute()


def test_scripts_open_text_files_with_explicit_encoding():
    calls = [
        node
        for path in ROOT.glob("book/**/*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).rpartition(".")[2] in {"open", "read_text", "write_text"}
    ]
    assert calls
    assert [source for source in map(ast.unparse, calls) if "encoding=" not in source] == []


def test_only_unmodified_reading_copies_are_replaced(tmp_path, capsys):
    write_unless_modified(tmp_path, dict.fromkeys(["unmodified", "edited", "deleted"], b"first"))
    write_file(tmp_path / "edited", "reader")
    write_file(tmp_path / "created", "reader")
    (tmp_path / "deleted").unlink()
    for version in [b"second", b"third"]:
        expected = {
            "unmodified": version,
            "deleted": version,
            "edited": b"reader",
            "created": b"reader",
        }
        write_unless_modified(tmp_path, dict.fromkeys(expected, version))
        assert {name: (tmp_path / name).read_bytes() for name in expected} == expected
        assert "Kept the modified edited." in capsys.readouterr().out


@pytest.mark.skipif(os.name == "nt", reason="Windows has no make.")
def test_make_clean_keeps_reading_copies(tmp_path):
    for name in ["notebooks/mine.ipynb", "html/index.html", ".jupyter_cache/key/global.db"]:
        write_file(tmp_path / "_build" / name, "")
    subprocess.run(["make", "--file", ROOT / "Makefile", "clean"], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.glob("_build/**/*")] == ["notebooks", "mine.ipynb"]


class MinimalBook:
    """One notebook that prints a value from a stub of the package, and one API page."""

    def __init__(self, root):
        self.root = root
        shutil.copy(ROOT / "_config.yml", root)
        for directory in ["book/_ext", "book/_static"]:
            shutil.copytree(ROOT / directory, root / directory)
        write_file(
            root / "_toc.yml", "format: jb-book\nroot: book/page\nchapters: [file: book/api]"
        )
        write_file(root / "book/api.md", "# API\n```{eval-rst}\n.. automodule:: cstext\n```")
        write_file(
            root / "book/references/any.bib", "@misc{key, author={A. Bee}, title={C}, year=1}"
        )
        cells = [
            new_markdown_cell("# Page\n$x$ {cite:p}`key`\n```{bibliography}\n```"),
            new_code_cell("import cstext\nprint(cstext.word.upper())"),
        ]
        notebook = new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
        nbformat.write(notebook, root / "book/page.ipynb")
        self.set_word("apple")

    def set_word(self, word):
        write_file(self.root / "cstext/__init__.py", f'"""About {word}."""\nword = {word!r}')

    def build(self, url=""):
        command = shutil.which("jupyter-book", path=Path(sys.executable).parent)
        return subprocess.run(
            [command, "build", self.root, "--warningiserror", "--keep-going"],
            env=os.environ | {"PYTHONPATH": str(self.root), "BOOK_REPO_URL": url},
            capture_output=True,
            text=True,
            check=False,
        )

    def read_html(self, page):
        return (self.root / f"_build/html/book/{page}.html").read_text(encoding="utf-8")


@pytest.fixture
def book(tmp_path):
    book = MinimalBook(tmp_path)
    first = book.build()
    assert first.returncode == 0, first.stderr
    return book


def test_package_change_invalidates_outputs_and_api_pages(book):
    assert "APPLE" in book.read_html("page")
    book.set_word("cherry")
    assert book.build().returncode == 0
    assert "CHERRY" in book.read_html("page")
    assert "About cherry" in book.read_html("api")

    book.set_word(None)
    for _ in range(2):
        failed = book.build()
        assert failed.returncode != 0
        assert "Executing notebook failed" in failed.stderr


def test_pages_have_external_urls_only_if_repository_url_is_set(book):
    assert "mathjax/tex-chtml.js" in book.read_html("page")
    assert '="http' not in book.read_html("page")

    second = book.build(url="https://github.com/owner/name.git")
    assert "Using cached notebook" in second.stdout
    binder = "https://mybinder.org/v2/gh/owner/name/main?urlpath=lab/tree/book/page.ipynb"
    assert binder in book.read_html("page")


SOURCE = r"""(ch-01)=
# First
```{index} cost
```
It is {glue:text}`01-share:.0%` in {numref}`fig-01-a`, says {cite:t}`key` of {index}`risk <loss>`.

```{prf:lemma} Small
:label: lem-01-a
$$
x = 1
$$ (eq-01-a)
```

::::{exercise} Why
:label: ex-01-a
Prove {eq}`eq-01-a`, which is about {term}`cost`.
::::"""
SOLUTION = """# Answers
```{solution} ex-01-a
:label: sol-01-a
By {prf:ref}`lem-01-a` of {ref}`ch-01`.
```"""
CODE = """import matplotlib.pyplot as plt
from myst_nb import glue
glue("01-share", 1 / 4, display=False)
plt.plot([0, 1])
plt.show()"""


def test_reading_copy_matches_built_page(tmp_path):
    book = MinimalBook(tmp_path)
    write_file(tmp_path / "book/published/table.csv", "")
    write_file(tmp_path / "book/api.md", "# Terms\n```{glossary}\ncost\n  A price.\n```")
    write_file(tmp_path / "book/start.md", "# Start\n```{bibliography}\n```")
    parts = "{numbered: true, chapters: [file: book/page]}, "
    parts += "{chapters: [file: book/api, file: book/solutions/page]}"
    write_file(tmp_path / "_toc.yml", f"format: jb-book\nroot: book/start\nparts: [{parts}]")
    figure = {"name": "fig-01-a", "caption": "A line, as in {eq}`eq-01-a`."}
    code = new_code_cell(CODE, metadata={"tags": ["hide-input"], "mystnb": {"figure": figure}})
    notebooks = {
        "page": [new_markdown_cell(SOURCE), code],
        "solutions/page": [new_markdown_cell(SOLUTION)],
    }
    (tmp_path / "book/solutions").mkdir()
    for name, cells in notebooks.items():
        notebook = new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
        nbformat.write(notebook, tmp_path / f"book/{name}.ipynb")
    built = book.build()
    assert built.returncode == 0, built.stderr

    write_copies(tmp_path, tmp_path / "copies")
    prose, code, caption, references = nbformat.read(tmp_path / "copies/page.ipynb", 4).cells
    assert "# First\n\nIt is 25% in Fig. 1.1, says Bee [1] of risk." in prose.source
    assert "{admonition} Lemma 1.1 (Small)" in prose.source
    assert "x = 1\n\\tag{1.1} $$" in prose.source
    assert "Prove (1.1), which is about cost." in prose.source
    assert code.metadata.jupyter.source_hidden
    assert code.source.endswith(CODE)
    assert "image/png" in code.outputs[-1].data
    assert caption.source == "**Fig. 1.1** A line, as in (1.1)."
    assert references.source.endswith("- A. Bee. C. 1.")
    (answer,) = nbformat.read(tmp_path / "copies/solutions/page.ipynb", 4).cells
    assert "Solution to [Exercise 1.1 (Why)](../page.ipynb)" in answer.source
    assert "By [Lemma 1.1](../page.ipynb) of [First](../page.ipynb)." in answer.source

    page = tmp_path / "_build/html/book/page.html"
    for text, message in [
        ("other", "has no element for"),
        ("pasted-text bibtex-citation", "match no role"),
    ]:
        original = book.read_html("page")
        write_file(page, original.replace('class="pasted-text"', f'class="{text}"'))
        with pytest.raises(ValueError, match=message):
            write_copies(tmp_path, tmp_path / "copies")
        write_file(page, original)
