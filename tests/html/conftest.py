import shutil

import pytest

from tests.trials.conftest import provider
from tests.variants.test_edit_and_try import shop

__all__ = ["provider", "shop"]

CHROMIUM = shutil.which("chromium")
# With these, Chromium makes no request of its own.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 780}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path_factory.mktemp("browser"))}
    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS, env=env)
        yield started
        started.close()


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if the page logs an error or asks for anything but itself."""
    faults, contexts = [], []

    def open_page(file, address="", size=DESKTOP, **options):
        contexts.append(browser.new_context(viewport=size, has_touch=size == PHONE, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(file.as_uri()) or faults.append(sent))
        page.goto(file.as_uri() + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page_of(cli, tmp_path):
    def write(*command):
        done = cli(*command, "--html", tmp_path / "page.html")
        assert done.status == 0, done.err
        return tmp_path / "page.html"

    return write
