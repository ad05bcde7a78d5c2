"""The labs: what students get, what answers earn, and the grading command."""

import csv
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from copy import deepcopy
from functools import cache
from inspect import ismodule

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from book.labs.__main__ import main
from book.labs.build import LABS_DIRECTORY, SOURCES, build_lab, write_lab
from book.labs.grading import escape_file_name
from book.labs.marking import get_possible_marks, mark_answers
from cstext import datasets

LABS = [1, 2, 3, 4, 5]

# Lab, the question that must lose its marks, a piece of the model answer, and its replacement.
MISTAKES = [
    (1, "fruit", "[20, 8, 0]])", "[20, 8, 0]]).T"),
    (1, "fruit", "[[-5, -2, 0], [-1, -2, 0]", "[[5, 2, 0], [1, 2, 0]"),
    (1, "mean_cost", "M[y, decisions]", "M[decisions, y]"),
    (1, "best_constant", "M[y].mean(axis=0).argmin()", "np.bincount(y).argmax()"),
    (1, "best_constant", "M[y].mean(axis=0).argmin()", "len(M.T) - 1 - M[y].sum(0)[::-1].argmin()"),
    (1, "bayes_decision", "P @ M", "P @ M.T"),
    (1, "bayes_decision", "(P @ M).argmin", "(P @ M).argmax"),
    (1, "bayes_decision", "(P @ M).argmin(axis=1)", "np.array([0, 1, 1])"),
    (1, "threshold", "return false_alarm /", "return miss /"),
    (1, "threshold", "M[0, 1] - M[0, 0]", "M[0, 1]"),
    (1, "shift_priors", "P * new / old", "P * new"),
    (1, "shift_priors", "weighted = P * new / old", "new /= old; weighted = P * new"),
    (1, "abstain", "np.full(len(M), price)", "np.full(len(M), price, dtype=M.dtype)"),
    (1, "cluster", "P_test.argmax(axis=1)", "P_test.argmin(axis=1)"),
    (2, "regret", " - c.min(axis=1)\n", "\n"),
    (2, "two_sided", "np.sqrt(2 * ", "np.sqrt(1 * "),
    (2, "two_sided", "np.abs(r - c).sum(axis=1)", "np.abs((r - c).sum(axis=1))"),
    (2, "one_sided", "directions(c) * (r - c)", "directions(c) * (c - r)"),
    (2, "one_sided", "c == c.min(axis=1, keepdims=True)", "np.eye(c.shape[1])[c.argmin(axis=1)]"),
    (2, "tight", "(c[0] + c.min()) / 2", "c[0]"),
    (2, "tight", "c.astype(float)", "np.asarray(c, dtype=float)"),
    (2, "least_squares", "theta[-1]", "theta[-1:]"),
    (2, "linear_program", "solution[d]", "solution[d : d + 1]"),
    (2, "least_squares", "np.ones(len(X))", "np.zeros(len(X))"),
    (2, "linear_program", ", bounds=limits", ""),
    (2, "counterexample", "p_trap = 0.4", "p_trap = 0.6"),
    (2, "counterexample", "[[0, 1], [20, 0]]", "[[0, 20], [1, 0]]"),
    (3, "kernel", "-np.linalg.norm", "np.linalg.norm"),
    (3, "box", "z > 0", "z < 0"),
    (3, "intercept_bounds", "beta < upper", "beta <= upper"),
    (3, "step", "- 2 * G[i, j]", "+ 2 * G[i, j]"),
    (3, "step", "min(upper[i] - beta[i], beta[j] - lower[j])", "upper[i] - beta[i]"),
    (3, "smo", "range(max_steps)", "range(5)"),
    (3, "smo", "beta, np.mean(", "beta, -np.mean("),
    (3, "smo", "<= tol", "<= max(tol, 1e-4)"),
    (3, "smo", "range(max_steps)", "range(1 if max_steps == 1 else 10_000)"),
    (3, "step", "beta.copy()", "beta"),
    (3, "osr_svm", "targets = c - c.min", "targets = c; c -= c.min"),
    (3, "gap", "beta @ G @ beta / 2", "beta @ G @ beta"),
    (3, "osr_svm", "targets[targets > 0].mean()", "targets.mean()"),
    (4, "log_softmax", "f.max(axis=1, keepdims=True)", "f.max()"),
    (4, "log_softmax", "shifted = f - f.max", "shifted = f; f -= f.max"),
    (4, "sigmoid_loss", "np.exp(log_softmax(f))", "np.exp(f - f.max()); q /= q.sum(1)[:, None]"),
    (4, "weighted_likelihood", "c.max(axis=1, keepdims=True) - c", "c"),
    (4, "weighted_likelihood", "c.max(axis=1, keepdims=True)", "c.max()"),
    (4, "sigmoid_loss", "q * (c - loss[:, None])", "q * (loss[:, None] - c)"),
    (4, "sigmoid_loss", "q * (c - loss[:, None])", "c * q * (1 - q)"),
    (4, "objective", "(W**2).sum()", "(theta**2).sum()"),
    (4, "shifted_threshold", "c_minus / c_plus", "c_plus / c_minus"),
    (4, "limits", "(p @ M).argmin()", "(M @ p).argmin()"),
    (5, "cross_validation", "X[~held], y[~held]", "X, y"),
    (5, "paired", "difference.std(ddof=1)", "np.sqrt(a.var(ddof=1) + b.var(ddof=1))"),
    (5, "method", ".argmin(axis=1)", ".min(axis=1)"),
    (5, "beat_constant", ".argmin(axis=1)", ".argmax(axis=1)"),
    (5, "save_a_quarter", "float)), M[y])", "float)), M.T[y])"),
    (5, "beat_minimum_risk", "return forest", "return minimum_risk(X, y, M, X_new)  # "),
]

# Mistakes that the public tests must report, so that a student can fix them before grading.
PUBLIC_TEST_MISTAKES = [
    (1, "fruit", "[[-5, -2, 0], [-1, -2, 0]", "[[5, 2, 0], [1, 2, 0]"),
    (1, "fruit", "M_fruit - M_fruit.min(axis=1, keepdims=True)", "np.maximum(M_fruit, 0)"),
    (3, "smo", "range(max_steps)", "range(10_000)"),
    (3, "smo", "<= tol", "<= 1e-9"),
    (3, "smo", "beta, np.mean(", "beta, max("),
    (4, "log_softmax", "f.max(axis=1, keepdims=True)", "f.max()"),
    (4, "weighted_likelihood", "c.max(axis=1, keepdims=True)", "c.max()"),
    (4, "weighted_likelihood", "c, log_softmax(f)", "c, np.log(np.exp(log_softmax(f)))"),
    (4, "sigmoid_loss", "np.exp(log_softmax(f))", "np.exp(f) / np.exp(f).sum(1)[:, None]"),
    (4, "weighted_likelihood", "log_q).sum(axis=1)", "log_q).sum()"),
    (4, "sigmoid_loss", "return loss, q", "return loss.sum(), q"),
    (4, "objective", "W + C * X.T", "C * X.T"),
    (4, "limits", "M.max(axis=1, keepdims=True)", "M.max()"),
    (4, "limits", "(p @ M).argmin()", "p.argmax()"),
]

# Other right answers, which must keep their marks.
ALTERNATIVES = [
    (2, "tight", "r[[0, c.argmin()]] = (c[0]", "k = len(c) // 5; r[[k, c.argmin()]] = (c[k]"),
    (3, "smo", "beta < upper", "beta < upper - 1e-12"),
    (
        3,
        "smo",
        "np.where(beta > lower, rho, np.inf).argmin()",
        "np.argmax((beta > lower) * (rho[i] - rho).clip(0) ** 2 / (1e-12 - 2 * G[i]))",
    ),
    (5, "paired", "difference = a - b", "difference = a; a -= b"),
]


@cache
def get_lab(number):
    return build_lab(SOURCES[number - 1])


def get_code_cells(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def get_answer_cells(number):
    pairs = zip(
        get_code_cells(get_lab(number).answers),
        get_code_cells(get_lab(number).student),
        strict=True,
    )
    return [answer for answer, blank in pairs if answer != blank]


def run_cells(cells, variables):
    """Run cells as a notebook would, continuing after an error, but without starting a kernel."""
    with plt.rc_context(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(plt, "show", plt.close)
        for cell in cells:
            if "grader" not in cell:
                with suppress(Exception):
                    exec(cell, variables)
    plt.close("all")
    return variables


@cache
def get_blank_variables(number):
    return run_cells(get_code_cells(get_lab(number).student), {})


def compute_marks(number, question, cells):
    names = list(get_lab(number).tests)
    # The challenge's marks for cost use what the tests of its method measured.
    required = (
        names[names.index("method") :] if question in names[2:] and number == 5 else [question]
    )
    tests = {name: get_lab(number).tests[name] for name in required}
    return mark_answers(tests, run_cells(cells, dict(get_blank_variables(number))))["marks"][
        question
    ]


def run_grading(number, directory, *options):
    output = directory / "marks.csv"
    main(["grade", str(number), str(directory), "--output", str(output), *options])
    with output.open(newline="", encoding="utf-8-sig") as stream:
        return {row["file"]: row for row in csv.DictReader(stream, quoting=csv.QUOTE_NONNUMERIC)}


def write_submission(path, *cells):
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=[new_code_cell(cell) for cell in cells]), path)


@pytest.mark.parametrize("number", LABS)
def test_the_stored_student_copy_is_up_to_date(number):
    stored = nbformat.read(
        LABS_DIRECTORY / "student" / f"{get_lab(number).name}.ipynb", as_version=4
    )
    assert stored == get_lab(number).student, "Run `make labs`."


@pytest.mark.parametrize("number", LABS)
def test_student_copy_contains_no_answer_or_hidden_test(number):
    source = SOURCES[number - 1].read_text(encoding="utf-8")
    text = json.dumps(get_lab(number).student, ensure_ascii=False)
    blocks = re.findall(
        r"^    # BEGIN SOLUTION\n(.*?)# END SOLUTION", source, re.DOTALL | re.MULTILINE
    )
    lines = [line.strip() for block in blocks for line in block.splitlines()]
    lines += re.findall(r"^(.*)  # SOLUTION", source, re.MULTILINE)
    discussion = re.findall(r"# # BEGIN SOLUTION\n\n# %% \[markdown\]\n# (.*)", source)
    assert lines
    assert discussion
    for hidden_text in [*lines, *discussion, "SOLUTION", "hidden=True", "def mark_"]:
        assert not hidden_text or json.dumps(hidden_text, ensure_ascii=False)[1:-1] not in text
    assert all("hidden=True" in test for test in get_lab(number).tests.values())


@pytest.mark.parametrize("number", LABS)
def test_a_solved_lab_gets_full_marks_despite_rebound_data_and_a_byte_order_mark(number, tmp_path):
    solved = deepcopy(get_lab(number).answers)
    data = [
        name
        for name, value in get_blank_variables(number).items()
        if not (name.startswith("_") or callable(value) or ismodule(value) or value is ...)
    ]
    solved.cells.append(new_code_cell(" = ".join([*data, "'explored'"])))
    (tmp_path / "renamed.ipynb").write_text(nbformat.writes(solved), encoding="utf-8-sig")
    row = run_grading(number, tmp_path)["renamed.ipynb"]
    assert (row["status"], row["notes"], row["total"], row["possible"]) == ("graded", "", 20, 20)
    assert 0 < row["cost"] < 1 if number == 5 else "cost" not in row


@pytest.mark.parametrize("number", LABS)
def test_a_blank_lab_gets_no_marks(number):
    result = mark_answers(get_lab(number).tests, dict(get_blank_variables(number)))
    assert set(result["marks"].values()) == {0}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("number", "question", "right", "wrong"), MISTAKES)
def test_typical_mistake_scores_zero(number, question, right, wrong):
    cells = [cell + "\n" for cell in get_answer_cells(number)]
    mistaken = [cell.replace(right, wrong) for cell in cells]
    assert mistaken != cells
    for cell in mistaken:
        compile(cell, "answer", "exec")
    assert compute_marks(number, question, mistaken) == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("number", "question", "right", "wrong"), PUBLIC_TEST_MISTAKES)
def test_public_test_reports_mistake(number, question, right, wrong):
    public = {question: get_lab(number).student.metadata.otter.tests[question]}
    mistaken = [cell.replace(right, wrong) for cell in get_answer_cells(number)]
    (note,) = mark_answers(public, run_cells(mistaken, dict(get_blank_variables(number))))["notes"]
    assert note.startswith(f"{question}: AssertionError: ")


@pytest.mark.parametrize("number", LABS)
def test_model_answers_get_full_marks_in_process(number):
    variables = run_cells(get_answer_cells(number), dict(get_blank_variables(number)))
    assert mark_answers(get_lab(number).tests, variables)["marks"] == get_possible_marks(
        get_lab(number).tests
    )


@pytest.mark.parametrize(("number", "question", "model", "other"), ALTERNATIVES)
def test_alternative_correct_answer_gets_marks(number, question, model, other):
    cells = [cell.replace(model, other) for cell in get_answer_cells(number)]
    assert cells != get_answer_cells(number)
    # The guard on arguments depends on the whole lab's tests, so none may be left out.
    result = mark_answers(
        get_lab(number).tests, run_cells(cells, dict(get_blank_variables(number)))
    )
    assert result["marks"][question] > 0


def test_changed_split_is_disjoint_and_unseeded_method_is_reported(tmp_path):
    source = tmp_path / SOURCES[4].name
    text = SOURCES[4].read_text(encoding="utf-8")
    source.write_text(text.replace("[:2800]", "[-1000:]"), encoding="utf-8")
    calls = []

    def my_method(X, y, M, X_new):
        calls.append((X, X_new))
        return np.full(len(X_new), len(calls))

    changed = build_lab(source)
    given = run_cells(get_code_cells(changed.student)[:2], {})["X"]
    (note,) = mark_answers({"method": changed.tests["method"]}, {"my_method": my_method})["notes"]
    assert "fix every seed" in note
    assert pd.concat(calls[0]).equals(given)
    assert calls[-1][0].equals(given)
    all_jobs = datasets.load("hpc_jobs").data
    assert sorted(pd.concat(calls[-1]).to_numpy().tolist()) == sorted(all_jobs.to_numpy().tolist())


def test_public_tests_run_from_student_notebook_alone(tmp_path):
    student = get_lab(1).student
    nbformat.write(student, tmp_path / f"{get_lab(1).name}.ipynb")
    attempt = "def mean_cost(y, k, M): return M[{}].mean()\ngrader.check('mean_cost')"
    cells = [get_code_cells(student)[0], attempt.format("k, y"), attempt.format("y, k")]
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, kernel_name="python3").execute(cwd=tmp_path)
    wrong, right = (cell.outputs[-1].data["text/plain"] for cell in notebook.cells[1:])
    assert "have mean 3, not 0.5" in wrong
    assert "All test cases passed" in right


def test_grading_continues_after_invalid_submissions(tmp_path):
    write_submission(tmp_path / "=1+1.ipynb", "import os\ndef mean_cost(*_): os._exit(1)")
    (tmp_path / 'Zoë, "late".ipynb').write_text("{")
    (tmp_path / "007").write_bytes(b"\xff\x00")
    nbformat.write(get_lab(2).student, tmp_path / "mixed_up.ipynb")
    write_submission(tmp_path / ".ipynb_checkpoints" / "copy.ipynb", "")
    right = "def mean_cost(y, k, M): return M[y, k].mean()"
    wrong = "def threshold(M): return None()"
    write_submission(
        tmp_path / "sub" / "partial.ipynb", "1 / 0", "def broken(", "input()", right, wrong
    )
    rows = run_grading(1, tmp_path)
    assert {name: (row["status"], row["total"]) for name, row in rows.items()} == {
        "./=1+1.ipynb": ("crashed", 0),
        "./007": ("not a notebook", 0),
        'Zoë, "late".ipynb': ("not a notebook", 0),
        "mixed_up.ipynb": ("another lab", 0),
        "sub/partial.ipynb": ("graded", 2),
    }
    assert rows["sub/partial.ipynb"]["mean_cost"] == 2
    notes = rows["sub/partial.ipynb"]["notes"]
    assert notes.startswith("code cell 1 [1 / 0]: ZeroDivisionError: division by zero; ")
    assert "code cell 2 [def broken(]: SyntaxError: " in notes
    assert "best_constant: NameError: best_constant is not defined" in notes
    assert "threshold: TypeError: 'NoneType' object is not callable" in notes
    assert rows["./=1+1.ipynb"]["notes"] == "stopped in the marking"


def test_every_file_link_and_empty_directory_has_a_row(tmp_path):
    directory = tmp_path / ".class"
    for name in ("empty", "clutter/.ipynb_checkpoints", ".hidden/deep", "__MACOSX", "up"):
        (directory / name).mkdir(parents=True)
    (directory / ".lab.ipynb").write_text("")
    (tmp_path / "elsewhere").mkdir()
    nbformat.write(get_lab(2).student, tmp_path / "elsewhere" / "lab.ipynb")
    links = {"linked": "../elsewhere", "broken": "gone", "self": "self", "up/back": ".."}
    for name, target in links.items():
        (directory / name).symlink_to(target)
    names_without_file = ["empty", "clutter", "./.hidden", "broken", "self", "up/back"]
    assert {name: row["status"] for name, row in run_grading(1, directory).items()} == {
        "linked/lab.ipynb": "another lab",
        "./.lab.ipynb": "not a notebook",
        **dict.fromkeys(names_without_file, "no file"),
    }


def test_hanging_submission_times_out(tmp_path):
    hang = "import time\nwhile True: print('again'); time.sleep(0.01)"
    write_submission(tmp_path / "a.ipynb", hang)
    (tmp_path / "b.txt").write_text("")
    rows = run_grading(1, tmp_path, "--timeout", "5")
    assert [(row["status"], row["total"]) for row in rows.values()] == [
        ("timed out", 0),
        ("not a notebook", 0),
    ]
    assert rows["a.ipynb"]["notes"] == "stopped in code cell 1 [import time]"


@pytest.mark.parametrize("name", ["=A1", "+1", "-1", "@A1", "\t=A1", " =A1", "1e5", "1-2"])
def test_formula_like_or_numeric_file_name_is_escaped(name):
    assert escape_file_name(name) == f"./{name}"


def test_missing_directory_leaves_existing_output_unchanged(tmp_path, capsys):
    output = tmp_path / "marks.csv"
    output.write_text("earlier")
    with pytest.raises(SystemExit):
        main(["grade", "1", str(tmp_path / "missing"), "--output", str(output)])
    assert "no submissions" in capsys.readouterr().err
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("name", ["marks.csv", "submission.ipynb"])
def test_grading_does_not_overwrite_existing_output(name, tmp_path, capsys):
    (tmp_path / "other.txt").touch()
    output = tmp_path / name
    output.write_bytes(b"original")
    with pytest.raises(SystemExit):
        main(["grade", "1", str(tmp_path), "--output", str(output)])
    assert f"{output} exists" in capsys.readouterr().err
    assert output.read_bytes() == b"original"


def test_build_replaces_generated_copy_but_not_executed_copy(tmp_path):
    directories = tmp_path / "student", tmp_path / "answers"
    path = tmp_path / "student" / f"{get_lab(1).name}.ipynb"
    write_submission(path, "outdated")
    write_lab(get_lab(1), *directories)
    notebook = nbformat.read(path, as_version=4)
    assert notebook == get_lab(1).student

    notebook.cells.append(new_code_cell("answer = 42", execution_count=1))
    nbformat.write(notebook, path)
    with pytest.raises(FileExistsError, match="has executed cells"):
        write_lab(get_lab(1), *directories)
    assert nbformat.read(path, as_version=4) == notebook


def test_grading_accepts_names_and_errors_outside_cp1252(tmp_path):
    write_submission(tmp_path / "Łódź" / "李明.ipynb", "raise ValueError('错误')")
    (tmp_path / "Łódź" / "王芳.txt").touch()
    output = tmp_path / "成绩.csv"
    completed = subprocess.run(
        [sys.executable, "-m", "book.labs", "grade", "1", tmp_path / "Łódź", "--output", output],
        cwd=LABS_DIRECTORY.parents[1],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
        check=False,
    )
    assert completed.returncode == 0, completed.stderr
    assert r"\u674e\u660e.ipynb" in completed.stdout
    rows = pd.read_csv(output, index_col="file")
    assert rows["status"].to_dict() == {"李明.ipynb": "graded", "王芳.txt": "not a notebook"}
    assert "ValueError: 错误" in rows.loc["李明.ipynb", "notes"]
