import functools
import itertools
import shutil
import types

import pytest

import autograd_lite as ag
from autograd_lite.drawing.page import file as page_file
from tests.drawing.browser import settled

laid_out = functools.cache(page_file.render_all)  # several tests open the same graph


@pytest.fixture
def chain():
    """The worked example, before its sweep."""
    x, y = (ag.Value(1.0, label=name, requires_grad=False) for name in "xy")
    w1, w2 = ag.Value(1.0, label="w1"), ag.Value(1.0, label="w2")
    z1 = (w1 * x).named("z1")
    z2 = (w2 * z1.sigmoid().named("a1")).named("z2")
    E = ((z2.sigmoid().named("a2") - y) ** 2).named("E")
    return types.SimpleNamespace(**locals())


@pytest.fixture
def awkward_labels():
    labels = ['<w> & "b"', "w\\", "{a|b}", "l::w", "δ₁", "</script>", "\\N", "]", "$svg", "&lt;"]
    return [*labels, "<!--", "<img src=x onerror=alert(1)>"]


@pytest.fixture(scope="module")
def tab():
    """One for all tests, since a new one costs more than most of them. It takes touches too."""
    if not (program := shutil.which("chromium")):
        pytest.skip("the page's tests need the chromium program")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-software-rasterizer"]
        browser = playwright.chromium.launch(executable_path=program, args=options)
        tab = browser.new_page(has_touch=True, reduced_motion="reduce")
        tab.set_default_timeout(10_000)
        yield tab


@pytest.fixture
def open_page(tab, tmp_path, monkeypatch):
    """Draws `root`, unless it is None, and opens `file`. Errors and requests fail the test."""
    monkeypatch.setattr(page_file, "render_all", lambda dots: laid_out(tuple(dots)))
    faults, visits = [], itertools.count()
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "dialog": lambda dialog: faults.append(dialog) or dialog.dismiss(),
        "request": lambda x: x.url.startswith(tmp_path.as_uri()) or faults.append(x),
    }

    def open_page(root, size=(1280, 720), at="", file="page.html", **options):
        if root is not None:
            ag.draw(root, tmp_path / "page.html", **options)
        tab.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        tab.goto(f"{(tmp_path / file).as_uri()}?{next(visits)}{at}")  # a new query loads afresh
        return settled(tab)

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.evaluate("localStorage.clear()")
    assert not faults
