"""One exported lab, in a subfolder of a plain web host, and one tab for each browser."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from autograd_lite.__main__ import main
from autograd_lite.lab import parts
from autograd_lite.lab.programs import course
from tests.lab.visitor import Visitor

QUIET = "gpu", "quic", "background-networking", "component-update", "sync"
BROWSERS = {
    "chromium": {"args": ["--no-first-run", *(f"--disable-{x}" for x in QUIET)]},
    "firefox": {"channel": "moz-firefox"},  # the system's own, driven through WebDriver BiDi
}
CUBE = '''"""The <b>cube</b>

Write `cube(w)`, which gives the sum of cubes and its gradient:
- the sum is $w_1^3 + w_2^3$
- the gradient is an array
"""
import autograd_lite as ag
from cubes import total

def check_cube(student, rng):
    return ag.check_loss(student.cube, rng.normal(size=3), reference=total)
'''


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)


@contextmanager
def host(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.asked, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def fetched():
    try:
        return parts.fetched()
    except parts.Unavailable as error:
        pytest.skip(f"the lab's parts are missing: {error}")


@pytest.fixture(scope="session")
def site(fetched, tmp_path_factory):
    """A teacher's lab: the course with its solutions beside it, and one bare exercise."""
    folder = tmp_path_factory.mktemp("lab")
    exercises = shutil.copytree(course(), folder / "exercises")
    (exercises / "cube.py").write_text(CUBE, "utf-8")
    (exercises / "cubes.py").write_text("def total(w):\n    return (w**3).sum()\n", "utf-8")
    export = folder / "www" / "my class" / "lab"
    assert main(["lab", "--export", str(export), "--exercises", str(exercises)]) == 0
    return export


@pytest.fixture
def other_host(tmp_path):
    (tmp_path / "x.js").write_text("export {};", "utf-8")
    with host(tmp_path) as server:
        yield server


@pytest.fixture(scope="module", params=BROWSERS)
def visitor(request, tmp_path_factory):
    name = request.param
    if not (program := shutil.which(name)):
        pytest.skip(f"the lab's tests in {name} need that program")
    api, site = pytest.importorskip("playwright.sync_api"), request.getfixturevalue("site")
    with host(site.parents[1]) as server, api.sync_playwright() as playwright:
        downloads, launch = tmp_path_factory.mktemp("downloads"), getattr(playwright, name).launch
        browser = launch(executable_path=program, downloads_path=downloads, **BROWSERS[name])
        try:
            tab = browser.new_page()
        except api.Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip(f"this Playwright is too new for this {name}: install 'playwright<1.63'")
        yield Visitor(tab, f"{server.address}/my%20class/lab/", downloads)
        browser.close()


@pytest.fixture
def lab(visitor):
    """The tab, with no saved work. Python stays loaded, since its start costs more than a test."""
    visitor.begin()
    yield visitor
    assert not [x for x in visitor.errors if "/x.js" not in x.message]  # that host is refused
