"""Write the notebooks as they are meant to be read in JupyterLab, from the built book.

    python -m book._ext.reading_copies

JupyterLab cannot fill in a measured number, a citation or a reference to another page, and shows no
captions. A reading copy has the source's cells, the outputs of the build, and in place of each of
those things the words that the web page shows.
"""

import hashlib
import json
import re
from collections import deque
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup, Tag
from jupyter_cache import get_cache
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

# The element that each role renders as. The nth role of a kind is the nth such element.
NUMBER_SELECTOR, CITATION_SELECTOR = ".pasted-text", ".bibtex-citation"
LINK_SELECTOR = "a.reference.internal:not(.bibtex-citation a, .solution > .admonition-title a)"
ROLE_SELECTORS = {
    "glue:text": NUMBER_SELECTOR,
    **dict.fromkeys(["cite:t", "cite:p"], CITATION_SELECTOR),
    **dict.fromkeys(["ref", "numref", "prf:ref", "eq", "doc", "term"], LINK_SELECTOR),
    "index": None,
}
# The colour of each directive's box, as the name of a MyST admonition.
ADMONITION_CLASSES = {
    **dict.fromkeys(["prf:theorem", "prf:proposition", "prf:lemma", "prf:corollary"], "important"),
    **dict.fromkeys(["prf:definition", "prf:algorithm", "prf:example", "prf:remark"], "note"),
    **dict.fromkeys(["exercise", "solution", "prf:proof"], "seealso"),
    **{name: name for name in ["note", "tip", "warning"]},
}
COLLAPSED_TAGS = {"hide-input", "remove-input", "remove-cell"}
# Otherwise jupyterlab-myst numbers every equation again, in its own way.
FRONT_MATTER = "---\nnumbering:\n  equation: false\n---\n\n"

ROLE = re.compile(r"\{([\w:-]+)\}`([^`]+)`")
DIRECTIVE = re.compile(r"(?m)^( *(?:`{3,}|:{3,}))\{([\w:-]+)\} *(.*)\n(?: *:label: *(.+)\n)?")
INDEX_ENTRY = re.compile(r"(?m)^```\{index\}[^`]*```$")
TARGET = re.compile(r"(?m)^\([\w-]+\)=$")
EQUATION_LABEL = re.compile(r"\$\$ *\((eq-[\w-]+)\)")
# Options other than a label, links within the book, footnotes and substitutions.
OTHER_MARKUP = re.compile(
    r"(?m)^ *:(?!label:)[\w-]+:.*|\]\((?!https?:)\S*[.#]\w\S*\)|\[\^\w+\]|\{\{ *\w+ *\}\}"
)


def get_figure_metadata(cell: NotebookNode) -> dict[str, str]:
    """Return the name and caption of the figure that a cell draws, if it draws one."""
    return cell.metadata.get("mystnb", {}).get("figure", {})


def find_unsupported_markup(notebook: NotebookNode) -> list[str]:
    """Return the markup in a notebook's prose and captions that a reading copy would show raw."""
    markup = []
    for cell in notebook.cells:
        text = (
            cell.source
            if cell.cell_type == "markdown"
            else get_figure_metadata(cell).get("caption", "")
        )
        text = INDEX_ENTRY.sub("", text)
        markup += [role[0] for role in ROLE.finditer(text) if role[1] not in ROLE_SELECTORS]
        markup += [
            f"{{{directive[2]}}}"
            for directive in DIRECTIVE.finditer(text)
            if directive[2] not in ADMONITION_CLASSES
        ]
        markup += OTHER_MARKUP.findall(text)
    return markup


def extract_text(element: Tag) -> str:
    """Return an element's text as Markdown."""
    return re.sub(r"\\[()]", "$", " ".join(element.get_text().split()))


class Page:
    """A built page, which resolves its source's markup when given that source in order."""

    def __init__(self, path: Path, notebooks: set[Path]) -> None:
        self.path, self.notebooks = path, notebooks
        self.article = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").article
        self.unused = {
            selector: deque(self.article.select(selector))
            for selector in (NUMBER_SELECTOR, CITATION_SELECTOR, LINK_SELECTOR)
        }

    def resolve(self, text: str) -> str:
        """Return the next piece of the source with nothing left that needs the rest of the book."""
        text = TARGET.sub("", INDEX_ENTRY.sub("", text))
        text = EQUATION_LABEL.sub(self._resolve_equation_label, ROLE.sub(self._resolve_role, text))
        return DIRECTIVE.sub(self._resolve_directive, text).strip()

    def get_caption_number(self, label: str) -> str:
        """Return the name of a figure, theorem or exercise, such as "Lemma 4.1"."""
        number = self.article.find(id=label.lower()).select_one(".caption-number")
        return extract_text(number) if number else ""

    def get_references(self) -> list[str]:
        """Return the works that the page cites, in full."""
        return sorted({link["title"] for link in self.article.select(f"{CITATION_SELECTOR} a")})

    def _resolve_role(self, role: re.Match[str]) -> str:
        selector = ROLE_SELECTORS[role[1]]
        if selector is None:
            return role[2].partition(" <")[0]
        if not self.unused[selector]:
            raise ValueError(f"{self.path} has no element for {role[0]}.")
        element = self.unused[selector].popleft()
        return self._format_link(element) if selector == LINK_SELECTOR else extract_text(element)

    def _format_link(self, link: Tag) -> str:
        page = link["href"].partition("#")[0]
        if page and (self.path.parent / page).resolve() in self.notebooks:
            return f"[{extract_text(link)}]({page.removesuffix('.html')}.ipynb)"
        return extract_text(link)

    def _resolve_equation_label(self, label: re.Match[str]) -> str:
        number = self.article.find(id=f"equation-{label[1].lower()}").select_one(".eqno")
        return rf"\tag{{{extract_text(number).strip('()#')}}} $$"

    def _resolve_directive(self, directive: re.Match[str]) -> str:
        fence, name, title, label = directive.groups()
        if name == "solution":
            exercise = self.article.select_one(f'.solution > p > a[href$="#{title}"]')
            title = f"Solution to {self._format_link(exercise)}"
        elif name.startswith("prf:") or name == "exercise":
            kind = (label and self.get_caption_number(label)) or name.removeprefix(
                "prf:"
            ).capitalize()
            title = f"{kind} ({title})" if title else kind
        else:
            return directive[0]
        options = f":class: {ADMONITION_CLASSES[name]} simple\n:icon: false"
        return f"{fence}{{admonition}} {title}\n{options}\n\n"


def make_reading_copy(notebook: NotebookNode, page: Page) -> NotebookNode:
    """Resolve the prose, put each caption under its figure, and fold the code as the page does."""
    if markup := find_unsupported_markup(notebook):
        raise ValueError(f"{page.path.stem} has markup that JupyterLab would show raw: {markup}")
    cells = []
    for cell in nbformat.from_dict(notebook).cells:
        cells.append(cell)
        if cell.cell_type == "markdown":
            cell.source = page.resolve(cell.source)
            continue
        tags, figure = cell.metadata.pop("tags", []), get_figure_metadata(cell)
        if COLLAPSED_TAGS.intersection(tags):
            cell.metadata.jupyter = {"source_hidden": True}
            # A folded cell shows its first line.
            purpose = "Checks and numbers for the text" if "remove-cell" in tags else "Code"
            cell.source = f"# {purpose} (click to unfold)\n{cell.source}"
        if figure:
            caption = (
                f"**{page.get_caption_number(figure['name'])}** {page.resolve(figure['caption'])}"
            )
            cells.append(new_markdown_cell(caption.removeprefix("**** ")))
    cells[0].source = FRONT_MATTER + cells[0].source
    if unmatched := [extract_text(element) for kind in page.unused.values() for element in kind]:
        raise ValueError(f"{page.path} has elements that match no role in its source: {unmatched}")
    if references := page.get_references():
        cells.append(new_markdown_cell("\n- ".join(["## References\n", *references])))
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)


def write_unless_modified(directory: Path, contents: dict[str, bytes]) -> None:
    """Write `contents` by relative path, except over a file that differs from its last write."""
    manifest = directory / ".digests.json"
    digests = json.loads(manifest.read_bytes()) if manifest.exists() else {}
    for name, content in contents.items():
        path = directory / name
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() != digests.get(name):
            print(f"Kept the modified {name}. Move or delete it to get the current reading copy.")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        digests[name] = hashlib.sha256(content).hexdigest()
    manifest.write_text(json.dumps(digests), encoding="utf-8")


def write_copies(root: Path, directory: Path) -> None:
    """Fill `directory` with a reading copy of each notebook of the built book, except the labs."""
    build = root.resolve() / "_build"
    (cache,) = map(get_cache, build.glob(".jupyter_cache/*/"))
    # The sources as the build read them, so that they match its pages.
    sources = build / "jupyter_execute/book"
    names = [path.relative_to(sources) for path in sorted(sources.rglob("*.ipynb"))]
    pages = {name: build / "html/book" / name.with_suffix(".html") for name in names}
    pages = {
        name: page for name, page in pages.items() if page.exists() and name.parts[0] != "labs"
    }
    contents = {
        f"published/{path.name}": path.read_bytes() for path in root.glob("book/published/*.csv")
    }
    for name, page in pages.items():
        _, executed = cache.merge_match_into_notebook(nbformat.read(sources / name, as_version=4))
        notebook = make_reading_copy(executed, Page(page, set(pages.values())))
        contents[name.as_posix()] = nbformat.writes(notebook).encode()
    write_unless_modified(directory, contents)


if __name__ == "__main__":
    write_copies(Path(), Path("_build/notebooks"))
