"""Chromium, and servers on the loopback interface for it to read from."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def serve():
    """Returns a function that serves a directory and returns its URL."""
    servers = []

    def start_server(directory):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=directory))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def browser():
    names = ["chromium", "chromium-browser", "google-chrome"]
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.exit(f"These tests need one of {names} on PATH.", returncode=1)
    offline_flag = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=[offline_flag, "--no-proxy-server", "--disable-gpu"]
        )


@pytest.fixture(scope="session")
def context(browser):
    """One profile for all tests, so that scripts and fonts are read once."""
    context = browser.new_context(color_scheme="dark", reduced_motion="reduce")
    context.set_default_timeout(60_000)
    return context


@pytest.fixture
def tab(context):
    tab = context.new_page()
    yield tab
    tab.close()
