"""The step-through page, in a real browser."""

import functools
import itertools
import shutil
import subprocess
from pathlib import Path

import pytest

import autograd_lite as ag
from autograd_lite.drawing.page import document
from tests.drawing import models

laid_out = functools.cache(document.render_all)  # several tests open the same graph


@pytest.fixture(scope="module")
def tab():
    """One for all tests, since a new one costs more than most of them. It takes touches too."""
    if not (program := shutil.which("chromium")):
        pytest.skip("the page's tests need the chromium program")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-software-rasterizer"]
        browser = playwright.chromium.launch(executable_path=program, args=options)
        yield browser.new_page(has_touch=True, reduced_motion="reduce")


@pytest.fixture
def open_page(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(document, "render_all", lambda dots: laid_out(tuple(dots)))
    faults, visits, address = [], itertools.count(), (tmp_path / "page.html").as_uri()
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: faults.append(dialog) or dialog.dismiss(),
        "request": lambda request: request.url.split("?")[0] == address or faults.append(request),
    }

    def open_page(root, size=(1280, 720), at="", **options):
        if root is not None:
            ag.draw(root, tmp_path / "page.html", **options)
        tab.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        tab.goto(f"{address}?{next(visits)}{at}")  # a new query loads the page afresh
        return settled(tab)

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def settled(page):
    page.evaluate("new Promise(x => setTimeout(() => requestAnimationFrame(() => setTimeout(x))))")
    return page


def captions(page):
    return page.evaluate("""() => {
        const [lines, next] = ["lines", "next"].map(id => document.getElementById(id));
        const found = [lines.innerText];
        while (next.ariaDisabled === "false") {
            document.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
            found.push(lines.innerText);
        }
        return found;
    }""")


def visible_text(page):
    return page.locator("svg text:not(.unknown, .unknown *)").all_text_contents()


def node(page, name):
    return page.locator(".node").filter(has=page.get_by_text(name, exact=True))


def least_text(page):
    """In pixels on the screen."""
    return settled(page).evaluate("""Math.min(...[...document.querySelectorAll("svg text")].map(
        text => text.getAttribute("font-size") * text.getScreenCTM().a))""")


def is_in_view(locator):
    view, box = locator.evaluate("""async (node) => {
        await new Promise(x => setTimeout(() => requestAnimationFrame(() => setTimeout(x))));
        return [document.querySelector("main"), node].map(x => x.getBoundingClientRect().toJSON());
    }""")
    sides = (("x", "width"), ("y", "height"))
    return all(0 <= box[x] - view[x] <= view[size] - box[size] for x, size in sides)


def test_the_steps_show_the_chain_rule_with_the_real_numbers(open_page, chain):
    page = open_page(chain.E)
    assert "0.7311" not in visible_text(page)
    steps = captions(page)
    assert "a1 = σ(z1)\n= 1 ÷ (1 + exp(−1.0000)) = 0.7311" in steps
    assert (
        "δ1 = ∂E/∂z1 = ∂E/∂a1 × ∂a1/∂z1\nδz1 = δa1 · a1 · (1 − a1)\n"
        "= (−0.1426) × 0.7311 × (1 − 0.7311) = (−0.1426) × 0.1966 = −0.0280"
    ) in steps
    assert "z1 1.0000 δ1 −0.0280" in " ".join(visible_text(page))
    assert "w1" in page.locator(".node.lit").text_content()
    assert chain.w1.grad == 0


def test_buttons_keys_and_the_slider_move_together(open_page, chain):
    page = open_page(chain.E)
    page.click("#next")
    page.click("#next")
    page.click("#previous")
    assert page.input_value("#slider") == "1"
    page.fill("#slider", "7")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#count").startswith("step 6 of")
    assert not any(text.startswith("grad") for text in visible_text(page))


def test_paths_that_meet_are_added(open_page):
    x = ag.Value(3.0, label="x")
    last = captions(open_page((x * x).named("y")))[-1]
    assert last.endswith("∂y/∂x = 3.0000 + 3.0000 = 6.0000")


def test_labels_stay_text(open_page, awkward_labels):
    steps = "".join(captions(open_page(sum(ag.Value(1, label=x) for x in awkward_labels))))
    assert all(f"/∂{label}" in steps for label in awkward_labels)


def test_an_array_output_says_why_there_is_no_sweep(open_page):
    steps = captions(open_page(ag.Tensor([1, 2], requires_grad=True) * 2))
    assert "not one number" in steps[-1]


@pytest.mark.parametrize("model", [lambda: models.neurons((3, 4, 4, 1)), models.classifier])
def test_text_is_readable_and_the_view_follows_on_every_screen(open_page, model):
    root = model()["E"]
    for size, least in (((1280, 720), 13), ((1920, 1080), 19), ((390, 844), 13)):
        page, root = open_page(root, size), None
        assert least_text(page) >= least
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]
        last = int(page.get_attribute("#slider", "max"))
        for step in (1, last // 3, last // 2, last):
            page.fill("#slider", str(step))
            assert is_in_view(page.locator(".node.lit"))


def test_the_view_pans_and_zooms_but_never_below_a_readable_size(open_page, chain):
    page = open_page(chain.E)
    before, size = node(page, "z1").bounding_box(), least_text(page)
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 120, before["y"] + 20, steps=2)
    page.mouse.up()
    assert node(settled(page), "z1").bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=1)
    assert page.input_value("#slider") == "0"  # a drag chooses nothing
    page.keyboard.press("+")
    assert least_text(page) == pytest.approx(1.25 * size)
    for _ in range(10):
        page.mouse.wheel(0, 100)
    assert least_text(page) == pytest.approx(12)


def test_a_finger_chooses_a_node_and_two_zoom(open_page, chain):
    page = open_page(chain.E, (390, 844))
    node(page, "w1").tap()
    assert page.inner_text("#lines").startswith("∂E/∂w1 =")
    size, screen = least_text(page), page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 30), ("touchMove", 60), ("touchMove", 120), ("touchEnd", 0)):
        fingers = [{"x": 195 + side * gap, "y": 300} for side in (-1, 1) if gap]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert least_text(page) > 1.3 * size


def test_a_node_found_by_name_shows_its_paths_and_its_step_has_an_address(open_page):
    page = open_page(models.neurons()["E"].named("E"))
    page.fill("#find", "w1_1,2")
    page.keyboard.press("Enter")
    caption = page.inner_text("#lines")
    assert caption.startswith("∂E/∂w⁽¹⁾₁,₂ =") and "1 path leads" in page.inner_text("#note")
    on_path = " ".join(page.locator(".node.on-path").all_text_contents())
    assert "a¹₁" in on_path and "a²₁" in on_path and "a¹₂" not in on_path
    assert open_page(None, at="#" + page.url.split("#")[1]).inner_text("#lines") == caption
    page.fill("#find", "nobody")
    page.keyboard.press("Enter")
    assert page.inner_text("#note") == "No node is called nobody."


def test_a_box_opens_and_closes(open_page):
    names = models.classifier()
    page = open_page(names["E"], names=names, at="#node=cross_entropy")
    assert "log" not in visible_text(page)
    picture, button = (page.locator(x).bounding_box() for x in ("main", "#open"))
    assert button["y"] >= picture["y"] + picture["height"]
    page.click("#open")
    assert "log" in visible_text(page) and page.url.endswith("#box=1&step=0")
    page.keyboard.press("Escape")
    assert "log" not in visible_text(page)
    node(page, "cross_entropy").click()  # it is chosen already
    page.click("#close")
    assert "cross_entropy" in page.locator(".node.lit").text_content()


def test_a_frame_that_starts_open_closes_and_opens_again(open_page):
    names = models.classifier()
    page = open_page(names["E"], (1920, 1080), names=names)
    page.locator(".cluster").get_by_text("layers.0").click()
    assert "W¹" not in visible_text(page) and "layers.0" in page.text_content(".node.lit")
    page.keyboard.press("c")
    assert "layer 1" in page.text_content(".node.lit") and "layers.0" not in visible_text(page)
    page.keyboard.press("o")
    node(page, "layers.0").click()
    page.click("#open")
    assert "W¹" in visible_text(page) and "box=" not in page.url


def test_a_clicker_steps_and_the_focus_stays_at_the_last_step(open_page, chain):
    page = open_page(chain.E)
    page.focus("#next")
    for key in ("PageDown", "PageDown", "PageDown", "PageUp"):
        page.keyboard.press(key)
    assert page.input_value("#slider") == "2"
    for key in ("End", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "next"


def test_a_quiz_hides_the_next_gradient_and_marks_the_answer(open_page, chain):
    page = open_page(chain.E, at="#node=z2")
    page.click("#quiz")
    assert "0.1426" not in " ".join([*visible_text(page), page.inner_text("#caption")])
    page.keyboard.type("-0.143\n")
    assert page.inner_text("#mark").startswith("✓") and "−0.1426" in visible_text(page)
    page.keyboard.press("PageDown")
    page.keyboard.type("0.1042\n")
    assert page.inner_text("#mark") == "✗ Wrong. It is −0.1042. 1 of 2 right."
    page.keyboard.press("PageDown")
    page.keyboard.type("1x\n")
    assert page.inner_text("#mark").startswith("Type a number")
    page.keyboard.press("PageDown")
    assert page.inner_text("#mark") == "It is −0.1426. 1 of 3 right."


def test_the_script_passes_the_linter(tmp_path, monkeypatch):
    deno = pytest.importorskip("deno").find_deno_bin()
    monkeypatch.setenv("DENO_NO_UPDATE_CHECK", "1")
    monkeypatch.setenv("DENO_DIR", str(tmp_path))
    folder = Path(ag.__file__).parent / "drawing/page"
    script = "".join((folder / name).read_text("utf-8") for name in ("camera.js", "page.js"))
    (tmp_path / "page.js").write_text(script, "utf-8")
    rules = "--rules-include=eqeqeq,no-eval,no-sparse-arrays,no-throw-literal"
    done = subprocess.run([deno, "lint", rules, "page.js"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
