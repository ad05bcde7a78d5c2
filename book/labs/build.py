"""Turn a solved lab into its student copy, its model answer and its tests, with Otter."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import NamedTuple

import jupytext
import nbformat
from nbformat import NotebookNode
from otter.assign import main as assign

LABS_DIRECTORY = Path(__file__).parent
SOURCES = sorted(LABS_DIRECTORY.glob("solved/lab*.py"))
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


class Lab(NamedTuple):
    """A lab's notebooks, which hold only its public tests, and all its tests by question."""

    name: str
    student: NotebookNode
    answers: NotebookNode
    tests: dict[str, str]


def build_lab(source: Path) -> Lab:
    """Return the lab whose solved form is in `source`, without running it."""
    master = jupytext.read(source, fmt="py:percent")
    master.metadata = {
        "kernelspec": KERNEL,
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
        "mystnb": {"execution_mode": "off"},  # The book shows a student copy as it is.
    }
    # A student may rebind the data, so a test runs its own copy of the cells that make them.
    data = "\n".join(
        cell.source for cell in master.cells if "data" in cell.metadata.get("tags", [])
    )
    for cell in master.cells:
        cell.source = cell.source.replace("    # DATA CELLS", indent(data, "    "))
    with TemporaryDirectory() as temporary:
        directory, file_name = Path(temporary).resolve(), f"{source.stem}.ipynb"
        nbformat.write(master, directory / file_name)
        assign(str(directory / file_name), str(directory), no_pdfs=True, no_run_tests=True)
        student, answers = (
            _read_notebook(directory / view / file_name) for view in ("student", "autograder")
        )
    # Saving sorts the metadata, and the challenge's later questions rely on an earlier one.
    questions = re.findall(r"BEGIN QUESTION\n# name: (\w+)", source.read_text(encoding="utf-8"))
    unordered = answers.metadata.otter.tests
    tests = {name: unordered[name] for name in sorted(unordered, key=questions.index)}
    answers.metadata = student.metadata
    return Lab(source.stem, student, answers, tests)


def write_lab(lab: Lab, student_directory: Path, answer_directory: Path) -> None:
    """Write the student copy and the model answer, each into its directory."""
    for directory, notebook in [(student_directory, lab.student), (answer_directory, lab.answers)]:
        directory.mkdir(parents=True, exist_ok=True)
        path = directory / f"{lab.name}.ipynb"
        # The build executes no cell, so an execution count shows that someone works in this file.
        if path.exists() and any(
            cell.get("execution_count") for cell in nbformat.read(path, as_version=4).cells
        ):
            raise FileExistsError(f"{path} has executed cells. Move or delete it, and build again.")
        nbformat.write(notebook, path)


def _read_notebook(path: Path) -> NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(1, notebook.cells.pop(0))  # The title goes above Otter's set-up.
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # Random ids would make every build differ.
    return notebook
