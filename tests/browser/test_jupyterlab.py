"""A chapter's reading copy in a real JupyterLab, on opening it and after running it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from book._ext.reading_copies import write_copies

ROOT = Path(__file__).parents[2]
CHAPTER = "chapters/04_reduction_to_regression"
FIND_FAULTS_SCRIPT = Path(__file__).with_name("lab_faults.js").read_text(encoding="utf-8")
PANEL = "window.jupyterapp?.shell.currentWidget"
IS_READY_SCRIPT = f"""() => {PANEL}?.sessionContext?.session?.kernel?.status == "idle"
    && {PANEL}.content.widgets.every(
        cell => cell.model.type == "code" || cell.node.querySelector(".myst")?.textContent)"""
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # Renders off-screen cells too.
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}

# One worker, so that there is one server.
pytestmark = pytest.mark.xdist_group("jupyterlab")


@pytest.fixture(scope="module")
def notebook_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("notebooks")
    write_copies(ROOT, directory)
    return directory


@pytest.fixture(scope="module")
def open_in_lab(notebook_directory, tmp_path_factory):
    """Returns a function that opens a notebook in a JupyterLab with no user's settings."""
    home, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex()
    for name, values in SETTINGS.items():
        path = home / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    env = os.environ | {f"JUPYTER_{kind}_DIR": str(home) for kind in ["CONFIG", "DATA", "RUNTIME"]}
    jupyter = shutil.which("jupyter", path=Path(sys.executable).parent)
    subprocess.run([jupyter, "trust", notebook_directory / f"{CHAPTER}.ipynb"], env=env, check=True)
    options = [
        *["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"],
        "--LabApp.extension_manager=readonly",  # The default one asks PyPI.
        f"--IdentityProvider.token={token}",
    ]
    with subprocess.Popen([jupyter, "lab", *options], cwd=notebook_directory, env=env) as server:
        try:
            while not list(home.glob("jpserver-*-open.html")):  # Written after its URL.
                assert server.poll() is None, "JupyterLab did not start."
                time.sleep(0.2)
            url = json.loads(next(home.glob("jpserver-*.json")).read_bytes())["url"]

            def open_notebook(tab, name):
                tab.goto(f"{url}doc/tree/{name}.ipynb?token={token}")
                tab.wait_for_function(IS_READY_SCRIPT)

            yield open_notebook
        finally:
            server.terminate()


def run_all_cells(tab):
    tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    tab.wait_for_function(IS_READY_SCRIPT)


def check_chapter(tab):
    assert tab.evaluate(FIND_FAULTS_SCRIPT) == []
    html = (ROOT / f"_build/html/book/{CHAPTER}.html").read_text(encoding="utf-8")
    page = BeautifulSoup(html, "html.parser")
    prose = " ".join(tab.locator(".jp-MarkdownCell .myst").all_text_contents())
    for element in page.select("article :is(.pasted-text, .caption-number, .bibtex-citation)"):
        assert element.get_text().strip() in prose
    assert tab.locator(".jp-OutputArea img:visible").count() == len(page.select("figure"))

    slider = tab.locator(".cstext-slider").first
    slider.get_by_role("slider").press("End")
    expect(slider.locator("img").last).to_be_visible()


def test_chapter_matches_web_page_before_and_after_running(tab, open_in_lab):
    open_in_lab(tab, CHAPTER)
    check_chapter(tab)

    tab.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    expect(tab.locator(".jp-OutputArea img")).to_have_count(0)
    run_all_cells(tab)
    check_chapter(tab)

    tab.locator(".myst a", has_text="When mistakes differ").first.click()
    tab.wait_for_function(f"{PANEL}.context.path == 'chapters/01_when_mistakes_differ.ipynb'")


def test_each_fault_type_is_detected(tab, open_in_lab, notebook_directory):
    cells = [
        new_markdown_cell(
            r"Of {glue:text}`04-cost:.1f` in {numref}`fig-04-a`, $\nothing$ and \bf."
        ),
        new_code_cell("1 / 0"),
    ]
    metadata = nbformat.read(notebook_directory / f"{CHAPTER}.ipynb", as_version=4).metadata
    nbformat.write(
        new_notebook(cells=cells, metadata=metadata), notebook_directory / "faulty.ipynb"
    )
    open_in_lab(tab, "faulty")
    run_all_cells(tab)
    kinds = {fault.partition(":")[0] for fault in tab.evaluate(FIND_FAULTS_SCRIPT)}
    assert kinds == {"raw markup", "unresolved name", "not understood", "error in an output"}
