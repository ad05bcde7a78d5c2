"""Grade a directory of submissions. This runs the students' code, with no sandbox."""

import csv
import json
import re
import subprocess
import time
from contextlib import suppress
from os.path import isfile, realpath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook

from book.labs import marking
from book.labs.build import Lab

MARKING_CELL = """\
import json, pathlib, runpy
_result = runpy.run_path({script!r})["mark_answers"]({tests!r}, globals())
pathlib.Path({result!r}).write_text(json.dumps(_result), encoding="utf-8")
"""
IGNORED_NAMES = re.compile(r"\.ipynb_checkpoints|\.DS_Store|__MACOSX|\._.*")


class UngradableError(Exception):
    """A submission that gets no marks. The arguments are its status, then any notes."""


class SilentClient(NotebookClient):
    """Drops what cells print, so that an endless loop cannot fill the grader's memory."""

    def output(self, *args: object, **kwargs: object) -> None:
        """Discard the output."""


def grade_directory(lab: Lab, directory: Path, output: Path, timeout: float) -> None:
    """Write one row to `output` for each submission below `directory`, as soon as it is graded.

    Raise FileExistsError if `output` exists: it may be a submission, or hold edited marks.
    """
    files = [path for path in _find_submissions(directory) if path != directory]
    if not files:
        raise ValueError(f"There are no submissions in {directory}.")
    possible = sum(marking.get_possible_marks(lab.tests).values())
    cost = ["cost"] if marking.measures_cost(lab.tests) else []
    columns = ["file", "status", "total", "possible", *lab.tests, *cost, "notes"]
    # Without the byte order mark, Excel garbles names with accents.
    with output.open("x", newline="", encoding="utf-8-sig", errors="backslashreplace") as stream:
        writer = csv.DictWriter(
            stream, columns, quoting=csv.QUOTE_NONNUMERIC, extrasaction="ignore"
        )
        writer.writeheader()
        for path in files:
            name, row = path.relative_to(directory).as_posix(), grade_submission(lab, path, timeout)
            writer.writerow({"file": escape_file_name(name), "possible": possible, **row})
            stream.flush()
            print(f"{name!r}: {row['total']:g} of {possible:g}, {row['status']}", flush=True)


def grade_submission(lab: Lab, path: Path, timeout: float) -> dict[str, Any]:
    """Return one submission's status and marks."""
    try:
        result = _execute_and_mark(lab, _read_code_cells(lab, path), timeout)
    except UngradableError as error:
        status, *notes = error.args
        marks = dict.fromkeys(lab.tests, 0)
        return {"status": status, "total": 0, **marks, "notes": "; ".join(notes)}
    return {
        "status": "graded",
        "total": sum(result["marks"].values()),
        **result["marks"],
        "cost": result["cost"],
        "notes": "; ".join(result["notes"]),
    }


def escape_file_name(name: str) -> str:
    """Put ``./`` before a file name that a spreadsheet could take for a formula or a number."""
    return name if name[0].isalpha() else f"./{name}"


def _find_submissions(path: Path, ancestors: tuple[str, ...] = ()) -> list[Path]:
    """Return the files below `path`, or else `path` itself, so that every submission has a row."""
    children = []
    is_hidden = ancestors and path.name.startswith(
        "."
    )  # Such as .git, with its thousands of files.
    if not is_hidden and realpath(path) not in ancestors:  # A link may point to an ancestor.
        with suppress(OSError):  # A file, a broken link or an unreadable directory.
            children = sorted(
                entry for entry in path.iterdir() if not IGNORED_NAMES.fullmatch(entry.name)
            )
    ancestors = (*ancestors, realpath(path))
    return [found for entry in children for found in _find_submissions(entry, ancestors)] or [path]


def _read_code_cells(lab: Lab, path: Path) -> list[nbformat.NotebookNode]:
    """Return the code cells only: a submission's own tests, outputs and kernel are ignored."""
    if not isfile(path):  # noqa: PTH113 (Path.is_file raises if a target is unreadable.)
        raise UngradableError("no file", "a broken link, or an empty or skipped directory")
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        name = notebook.metadata.get("otter", {}).get("assignment_name", lab.name)
        cells = [new_code_cell(cell.source) for cell in notebook.cells if cell.cell_type == "code"]
    except Exception as error:  # nbformat raises many kinds of error on a damaged file.
        raise UngradableError("not a notebook") from error
    if name != lab.name:
        raise UngradableError("another lab")
    return cells


def _execute_and_mark(
    lab: Lab, cells: list[nbformat.NotebookNode], timeout: float
) -> dict[str, Any]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        # The notebook's own checks look for it by its original name.
        nbformat.write(lab.student, Path(directory, f"{lab.name}.ipynb"))
        result = Path(directory, "result.json")
        marking_source = MARKING_CELL.format(
            script=marking.__file__, tests=lab.tests, result=str(result)
        )
        deadline = time.monotonic() + timeout

        def get_remaining_seconds(cell: nbformat.NotebookNode) -> float:
            # nbclient reads a limit of zero or less as no limit.
            return max(deadline - time.monotonic(), 0.001)

        location, errors = "the start-up", []

        def record_location(cell: nbformat.NotebookNode, cell_index: int) -> None:
            nonlocal location
            first_line = cell.source.strip().splitlines()[0][:40]
            is_marking_cell = cell_index == len(cells)
            location = (
                "the marking" if is_marking_cell else f"code cell {cell_index + 1} [{first_line}]"
            )

        def record_error(execute_reply: dict[str, Any], **_: object) -> None:
            error = "{ename}: {evalue}".format_map(execute_reply["content"])
            # IPython reports an unclosed bracket under the name of a private subclass.
            error = error.replace("_IncompleteInputError", "SyntaxError", 1)
            if len(errors) < 5:
                errors.append(f"{location}: {' '.join(error.split())[:200]}")

        client = SilentClient(
            new_notebook(cells=[*cells, new_code_cell(marking_source)]),
            kernel_name="python3",
            allow_errors=True,
            timeout_func=get_remaining_seconds,
            on_cell_execute=record_location,
            on_cell_error=record_error,
            shutdown_kernel="immediate",
        )
        try:
            client.execute(cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            marked = json.loads(result.read_text(encoding="utf-8"))
        except CellTimeoutError as error:
            raise UngradableError("timed out", f"stopped in {location}", *errors) from error
        except (DeadKernelError, FileNotFoundError, json.JSONDecodeError) as error:
            raise UngradableError("crashed", f"stopped in {location}", *errors) from error
    return {**marked, "notes": errors + marked["notes"]}
