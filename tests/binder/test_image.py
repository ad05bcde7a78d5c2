"""Replay repo2docker's build of Binder's image without Docker, then run chapter 9 in the result.

The variables and the commands come from the buildpack that repo2docker selects. Its conda
environment is replaced by a virtual environment with the same Python and Jupyter minor releases.
These tests need Linux, the package index and the execution cache of `make book`.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import chdir, suppress
from importlib.resources import files
from pathlib import Path
from string import Template

import nbformat
import psutil
import pytest
from jupyter_cache import get_cache
from repo2docker.app import Repo2Docker

ROOT = Path(__file__).parents[2]
CHAPTER = "book/chapters/09_reductions_compared.ipynb"
# The quickest notebook that imports book.studies. postBuild executes it, and no other.
UNCACHED_NOTEBOOK = "book/speed.ipynb"
MEMORY_LIMIT_BYTES = 2 * 10**9
CHAPTER_TIMEOUT_SECONDS = 900


def run_command(*command, **options):
    completed = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    return completed.stdout


def copy_repository(destination):
    """Copy the files that a commit of the working tree would contain."""
    names = run_command("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, destination / name)


def copy_execution_cache(destination):
    shutil.copytree(ROOT / "_build/.jupyter_cache", destination / "_build/.jupyter_cache")
    (cache,) = map(get_cache, destination.glob("_build/.jupyter_cache/*/"))
    record = cache.match_cache_notebook(nbformat.read(ROOT / UNCACHED_NOTEBOOK, as_version=4))
    cache.remove_cache(record.pk)


def select_buildpack():
    application = Repo2Docker()
    candidates = (cls(base_image=application.base_image) for cls in application.buildpacks)
    buildpack = next(candidate for candidate in candidates if candidate.detect())
    buildpack.platform = "linux/amd64"
    return buildpack


def get_image_variables(buildpack, repository, app_base):
    """Return the image's environment variables, with APP_BASE in place of /srv."""
    variables = {}
    for name, value in [*buildpack.get_build_env(), *buildpack.get_env()]:
        variables[name] = (
            str(app_base) if name == "APP_BASE" else Template(value).substitute(variables)
        )
    path = Template(":".join([*buildpack.get_path(), os.defpath])).substitute(variables)
    return variables | {"PATH": path, "REPO_DIR": str(repository), "HOME": str(repository)}


def get_preinstalled_pins(python_version):
    """Return the packages that repo2docker requests from conda, at their locked minor versions."""
    stem = files("repo2docker") / "buildpacks/conda" / f"environment.py-{python_version}"
    requested = re.findall(r"(?m)^- ([\w-]+)", Path(f"{stem}.yml").read_text(encoding="utf-8"))
    lock = Path(f"{stem}-linux-64.lock").read_text(encoding="utf-8")
    return [
        f"{name.removesuffix('-singleuser')}=={version}.*"  # On PyPI, jupyterhub includes it.
        for name, version in re.findall(r"/([\w.-]+)-(\d+\.\d+)[\w.]*-\w+\.(?:conda|tar)", lock)
        if name in requested and name not in {"python", "nodejs"}
    ]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The built image's environment variables."""
    repository = tmp_path_factory.mktemp("home")
    copy_repository(repository)
    with chdir(repository):
        buildpack = select_buildpack()
        variables = get_image_variables(buildpack, repository, tmp_path_factory.mktemp("srv"))
        scripts = [*buildpack.get_preassemble_scripts(), *buildpack.get_assemble_scripts()]
        post_build_scripts = buildpack.get_post_build_scripts()
        assert buildpack.get_start_script() is None, "The replay runs no start script."
    assert {user for user, _ in scripts} == {"${NB_USER}"}, "The replay runs no script of root."
    assert buildpack.python_version == sysconfig.get_python_version()

    uv, prefix = [sys.executable, "-m", "uv"], variables["NB_PYTHON_PREFIX"]
    run_command(*uv, "venv", "--python", sys.executable, prefix)
    pins = get_preinstalled_pins(buildpack.python_version)
    run_command(*uv, "pip", "install", "--python", prefix, *pins)

    # PYTHONPATH could make book.studies importable where the image does not.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # pip must find the user's index settings although HOME changes.
    environment = {"XDG_CONFIG_HOME": str(Path.home() / ".config")} | inherited | variables
    options = {"cwd": repository, "env": environment}
    for _, script in scripts:
        run_command("sh", "-c", script, **options)
    copy_execution_cache(repository)
    log = "".join(run_command(f"./{script}", **options) for script in post_build_scripts)
    assert f"{UNCACHED_NOTEBOOK}: Executing notebook" in log
    return environment


def get_resident_bytes(process):
    total = 0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total


def test_pins_are_compatible_with_preinstalled_packages(image):
    run_command("pip", "check", env=image)


def test_chapter_source_is_replaced_by_trusted_reading_copy(image):
    path = Path(image["REPO_DIR"], CHAPTER)
    cells = nbformat.read(path, as_version=4).cells
    assert any(cell.get("outputs") for cell in cells)
    assert not any("{glue:text}" in cell.source for cell in cells)
    assert "already signed" in run_command("jupyter", "trust", path, env=image)


def test_chapter_9_runs_on_one_core_within_memory_limit(image):
    path = Path(image["REPO_DIR"], CHAPTER)
    core = str(min(os.sched_getaffinity(0)))
    command = ["timeout", str(CHAPTER_TIMEOUT_SECONDS), "taskset", "--cpu-list", core]
    peak_bytes = 0
    with psutil.Popen([*command, "jupyter", "execute", path], cwd=path.parent, env=image) as client:
        while client.poll() is None:
            peak_bytes = max(peak_bytes, get_resident_bytes(client))
            time.sleep(0.05)
    print(f"Peak resident memory: {peak_bytes / 1e6:.0f} MB")
    assert client.returncode == 0
    assert 0 < peak_bytes < MEMORY_LIMIT_BYTES
