"""Install the package as a user would, and run the README's first example outside the checkout.

These tests need the package index, or uv's cache of it.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
DEVELOPMENT_PACKAGES = ["cvxpy", "jupyter_book", "sphinx", "IPython", "pytest"]


def run_command(*command, cwd):
    completed = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    return completed.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A git repository of the files that a build reads, with changes not yet committed."""
    project = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "cstext", project / "cstext")
    for name in [".gitignore", "LICENSE", "README.md", "pyproject.toml"]:
        shutil.copy(ROOT / name, project)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for arguments in [["init"], ["add", "."], ["commit", "--message", "Copy the project"]]:
        run_command("git", *settings, *arguments, cwd=project)
    return project


@pytest.fixture(scope="module")
def wheel(project):
    run_command(
        *UV, "build", "--python", sys.executable, cwd=project
    )  # By way of the source archive.
    return next(project.glob("dist/*.whl"))


@pytest.fixture
def git_url(project):
    return f"git+{project.as_uri()}"


def test_wheel_contains_exactly_the_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = [
        path for pattern in ["*.py", "*.csv.gz"] for path in ROOT.glob(f"cstext/**/{pattern}")
    ]
    assert packed >= {path.relative_to(ROOT).as_posix() for path in sources} | {"cstext/py.typed"}
    assert all(name.startswith("cstext/") and "__pycache__" not in name for name in packed)


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_copy_runs_the_readme_example(source, request, tmp_path):
    pins = (ROOT / "requirements.txt").read_text(encoding="utf-8").replace("-e .\n", "")
    (tmp_path / "pins.txt").write_text(pins, encoding="utf-8")
    run_command(*UV, "venv", "--python", sys.executable, cwd=tmp_path)
    python = tmp_path / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    package = request.getfixturevalue(source)
    run_command(*UV, "pip", "install", "--python", python, "-c", "pins.txt", package, cwd=tmp_path)

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.search(r"```(?:python|pycon)\n(.*?)```", readme, re.DOTALL)[1]
    (tmp_path / "example.txt").write_text(example, encoding="utf-8")
    doctest = ["-m", "doctest", "-o", "ELLIPSIS", "-o", "NORMALIZE_WHITESPACE"]
    run_command(python, "-I", *(doctest if ">>>" in example else []), "example.txt", cwd=tmp_path)

    probe = "import sys, importlib.util as u; print(*[n for n in sys.argv[1:] if u.find_spec(n)])"
    assert (
        run_command(python, "-I", "-c", probe, "cstext", *DEVELOPMENT_PACKAGES, cwd=tmp_path)
        == "cstext\n"
    )


def test_importing_the_package_loads_neither_matplotlib_nor_cvxpy():
    modules = run_command(
        sys.executable, "-c", "import sys, cstext; print(*sys.modules)", cwd=ROOT
    ).split()
    assert "cstext" in modules
    assert not {"matplotlib", "cvxpy"}.intersection(modules)
