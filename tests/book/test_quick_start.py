"""The quick start, run from top to bottom on a reader's own files."""

import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from cstext import load_model

QUICK_START = Path(__file__).parents[2] / "book/quick_start.ipynb"


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def run_quick_start(working_directory, **expressions):
    """Execute all cells, after replacing the assignment of each named variable."""
    notebook = nbformat.read(QUICK_START, as_version=4)
    for name, expression in expressions.items():
        assignment = re.compile(rf"(?m)^{name} = .*")
        (cell,) = (cell for cell in notebook.cells if assignment.search(cell.source))
        cell.source = cell.source.replace(
            assignment.search(cell.source)[0], f"{name} = {expression}"
        )
    NotebookClient(notebook).execute(cwd=working_directory)


@pytest.fixture
def reader_directory(tmp_path):
    amount = np.random.default_rng(0).normal(size=200)
    cases = pd.DataFrame({"amount": amount, "status": np.where(amount > 0.5, "fraud", "honest")})
    cases.to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "costs.csv").write_bytes(b"true,fraud,honest\nfraud,0,5\nhonest,1,0\n")
    (tmp_path / "model.joblib").write_bytes(b"an earlier model")
    return tmp_path


def test_reader_data_is_fitted_and_left_unchanged(reader_directory):
    original_files = read_files(reader_directory)
    run_quick_start(reader_directory, data_directory="Path()", outcome="'status'")
    assert original_files.items() < read_files(reader_directory).items()
    (model_path,) = reader_directory.glob("model-*.joblib")
    decisions = load_model(model_path).predict(pd.DataFrame({"amount": [-2.0, 2.0]}))
    assert decisions.tolist() == ["honest", "fraud"]


@pytest.mark.parametrize("absent_name", ["cases.csv", "costs.csv"])
def test_example_does_not_overwrite_reader_file(reader_directory, absent_name):
    (reader_directory / absent_name).unlink()
    original_files = read_files(reader_directory)
    with pytest.raises(CellExecutionError, match="FileExistsError"):
        run_quick_start(reader_directory, example_directory="Path()")
    assert original_files.items() <= read_files(reader_directory).items()
