"""Lay the pages out as a printed book, when the builder is LaTeX."""

from itertools import product

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx_exercise.nodes import exercise_latex_number_reference


def make_raw_latex(source: str) -> nodes.raw:
    """Return a node that writes `source` verbatim to the LaTeX file."""
    return nodes.raw("", f"\n{source}\n", format="latex")


def convert_html_table(table: Tag) -> nodes.table:
    """Convert an HTML table to a docutils one. A cell that spans others leaves them empty."""
    rows, texts = table.find_all("tr"), {}
    for row_index, row in enumerate(rows):
        column_index = 0
        for cell in row.find_all(["th", "td"]):
            while (row_index, column_index) in texts:
                column_index += 1
            spans = (range(int(cell.get(span, 1))) for span in ["rowspan", "colspan"])
            texts |= {
                (row_index + row_offset, column_index + column_offset): ""
                for row_offset, column_offset in product(*spans)
            }
            texts[row_index, column_index] = cell.get_text().strip()

    width = 1 + max(column_index for _, column_index in texts)
    head, body = nodes.thead(), nodes.tbody()
    for row_index, row in enumerate(rows):
        cells = [nodes.entry() for _ in range(width)]
        for column_index, cell in enumerate(cells):
            if text := texts.get(
                (row_index, column_index)
            ):  # An empty paragraph would add a line to the row.
                cell.append(nodes.paragraph(text=text))
        part = head if row.parent.name == "thead" else body
        part.append(nodes.row("", *cells))
    columns = [nodes.colspec(colwidth=1) for _ in range(width)]
    return nodes.table("", nodes.tgroup("", *columns, head, body, cols=width))


class PrintedCells(SphinxPostTransform):
    """Remove the code that the web pages collapse, size the figures and convert the tables."""

    default_priority = 3  # Before MyST-NB picks one form of each output.
    formats = ("latex",)

    def run(self, **kwargs: object) -> None:
        """Rewrite the cells."""
        for image in self.document.findall(nodes.image):
            image.setdefault("width", "85%")
        for node in list(self.document.findall(nodes.container)):
            if node.get("nb_element") == "cell_code_source" and node.parent.get("hide_mode"):
                node.parent.remove(node)
            if node.get("mime_type") == "text/html":
                tables = BeautifulSoup(node.astext(), "html.parser").find_all("table")
                if tables:
                    node["mime_type"] = "text/latex"
                    node[:] = [convert_html_table(table) for table in tables]


class PrintedProofs(SphinxPostTransform):
    """Set a proof as running text that ends in a square, not as a box with an empty title."""

    default_priority = 900
    formats = ("latex",)

    def run(self, **kwargs: object) -> None:
        """Unwrap the proofs."""
        for admonition in list(self.document.findall(nodes.admonition)):
            if "proof" in admonition["classes"]:
                last = admonition[-1] if isinstance(admonition[-1], nodes.paragraph) else admonition
                last += make_raw_latex(r"\nobreak\hspace*{\fill}$\square$\par\medskip")
                admonition.parent.replace(admonition, admonition.children)


class ExerciseReferences(SphinxPostTransform):
    """Number a reference to an exercise on another page, which LaTeX would print as "??"."""

    default_priority = 900
    formats = ("latex",)

    def run(self, **kwargs: object) -> None:
        """Give it the form that sphinx-exercise gives to a reference within a page."""
        for node in list(self.document.findall(addnodes.number_reference)):
            label = node.get("refuri", "").partition("#")[2]
            if label.startswith("ex-"):
                node.replace_self(exercise_latex_number_reference("", node.astext(), refid=label))


class PartsAndAppendices(SphinxPostTransform):
    """Follow _toc.yml: an unnumbered preface, the numbered parts, and the rest as appendices."""

    default_priority = 900  # After the references have moved to the end.
    formats = ("latex",)

    def run(self, **kwargs: object) -> None:
        """Rearrange the one tree into which the builder has put all pages."""
        pages = {page["docname"]: page for page in self.document.findall(addnodes.start_of_file)}
        preface = self.document.next_node(nodes.section)
        # The first section's title is taken for the book's, and is not printed.
        book = nodes.section("", nodes.title(text=self.config.project))
        preface.parent[preface.parent.index(preface)] = book
        book += [make_raw_latex(r"\setcounter{secnumdepth}{-1}"), preface]

        for part in self.env.tocs[self.config.root_doc].findall(addnodes.toctree):
            if part["numbered"]:
                book += make_raw_latex(r"\setcounter{secnumdepth}{2}")
                book += make_raw_latex(rf"\part{{{part['caption'].partition('. ')[2]}}}")
            elif part["caption"]:  # A part without one continues the front matter.
                book += make_raw_latex(
                    rf"\appendix\setcounter{{secnumdepth}}{{0}}\part*{{{part['caption']}}}"
                )
                book += make_raw_latex(rf"\addcontentsline{{toc}}{{part}}{{{part['caption']}}}")
            for name in part["includefiles"]:
                pages[name].parent.remove(pages[name])
                if name != "book/bibliography":  # LaTeX gives the references a heading itself.
                    book += pages[name]


def setup(app: Sphinx) -> None:
    """Register the extension."""
    app.add_post_transform(PrintedCells)
    app.add_post_transform(PrintedProofs)
    app.add_post_transform(ExerciseReferences)
    app.add_post_transform(PartsAndAppendices)
