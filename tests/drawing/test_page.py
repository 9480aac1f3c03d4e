"""The step-through page, in a real browser."""

import html
import json
import subprocess

import numpy as np
import pytest

import autograd_lite as ag
import nn
from autograd_lite.drawing import page_data
from autograd_lite.drawing.page import arrays, script, style
from autograd_lite.engine.variable import node_of
from tests.drawing import models
from tests.drawing.browser import (
    caption,
    captions,
    is_in_view,
    least_text,
    node,
    place,
    press,
    settled,
    visible_text,
)

# Stepping


def test_the_steps_show_the_chain_rule_with_the_real_numbers(open_page, chain):
    page = open_page(chain.E)
    assert "0.7311" not in visible_text(page)
    steps = "\n".join(captions(page))
    assert "a1 = σ(z1)" in steps and "δ1 = ∂E/∂z1 = ∂E/∂a1 · ∂a1/∂z1" in steps
    assert "(−0.1426) × 0.1966 = −0.0280" in steps
    assert "z1 1.0000 δ1 −0.0280" in " ".join(visible_text(page))
    assert "x 1.0000 grad −0.0280" in " ".join(visible_text(page))
    assert "w1" in page.text_content(".node.lit") and chain.w1.grad == 0
    above, below = (x.bounding_box() for x in page.locator("mfrac").first.locator("> *").all())
    assert above["y"] + above["height"] <= below["y"]


def test_buttons_keys_a_clicker_and_the_slider_move_together(open_page, chain):
    page = open_page(chain.E)
    page.click(".next")
    press(page, "PageDown", "PageDown", "PageUp")
    page.click(".previous")
    assert page.input_value(".slider") == "1"
    page.fill(".slider", "7")
    press(page, "ArrowLeft")
    assert page.inner_text(".count").startswith("step 6 of")
    assert not any(text.startswith("grad") for text in visible_text(page))
    page.focus(".next")
    press(page, "End", "ArrowRight", "Enter")
    assert page.evaluate("document.activeElement.className") == "next"


def test_labels_stay_text(open_page, awkward_labels):
    page = open_page(sum(ag.Value(1, label=x) for x in awkward_labels))
    shown = page.evaluate("""() => Array.from({length: 50}, () => {
        document.querySelector(".next").click();
        return document.querySelector(".lines").textContent;
    }).join("").replaceAll("\\u00a0", " ")""")
    assert all(label in shown for label in awkward_labels if label != "δ₁")


def test_a_picture_with_no_steps_is_a_page_too(open_page, chain):
    page = open_page(chain.E, values=False, grads=False)
    press(page, "ArrowRight", "q", "o", "c", "n", "Escape", "+")
    assert "______" in visible_text(page) and not page.is_visible(".quiz")


# The view


@pytest.mark.parametrize("model", [models.neurons, models.classifier])
def test_text_is_readable_and_the_view_follows_on_every_screen(open_page, model):
    root = model()["E"]
    for size, least in (((1280, 720), 12), ((1920, 1080), 17), ((390, 844), 12)):
        page, root = open_page(root, size), None
        assert least_text(page) >= least
        last = int(page.get_attribute(".slider", "max"))
        for step in (1, last // 2, last):
            page.fill(".slider", str(step))
            assert is_in_view(page.locator(".node.lit"))
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]


def test_the_view_pans_and_zooms_out_to_the_whole_graph(open_page):
    page = open_page(models.neurons()["E"], (800, 600))
    size, before = least_text(page), page.locator("svg").bounding_box()
    page.mouse.move(400, 200)
    page.mouse.down()
    page.mouse.move(300, 200, steps=2)
    page.mouse.up()
    assert page.locator("svg").bounding_box()["x"] == pytest.approx(before["x"] - 100, abs=1)
    assert page.input_value(".slider") == "0"  # a drag chooses nothing
    page.mouse.wheel(0, 100)
    assert least_text(settled(page)) < size and not is_in_view(page.locator("svg"))
    press(page, *"-" * 8, "ArrowRight")
    assert is_in_view(page.locator("svg"))
    press(page, *"+" * 8, "f")
    assert is_in_view(page.locator("svg"))
    page.click(".fit")
    assert least_text(page) == pytest.approx(size)


def test_a_finger_chooses_a_node_and_two_zoom(open_page, chain):
    page = open_page(chain.E, (390, 844))
    node(page, "w1").tap()
    assert caption(page).startswith("∂E/∂w1 =")
    size, screen = least_text(page), page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 30), ("touchMove", 60), ("touchMove", 120), ("touchEnd", 0)):
        fingers = [{"x": 195 + side * gap, "y": 300} for side in (-1, 1) if gap]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert least_text(page) > 1.3 * size


def test_a_long_caption_scrolls_by_itself_and_the_next_starts_at_its_top(open_page):
    names = models.two_layers()
    page = open_page(names["E"], (390, 360), "#node=W2", names=names)
    step, lines = place(page), page.locator(".lines")
    lines.focus()
    press(page, "ArrowDown", "ArrowDown")
    page.wait_for_function("document.querySelector('.lines').scrollTop > 0")
    assert place(page) == step and page.locator(".view").bounding_box()["height"] > 360 / 5
    assert page.locator(".phase").bounding_box()["y"] < lines.bounding_box()["y"]
    assert (
        page.evaluate("""() => {
        document.querySelector(".previous").click();
        return document.querySelector(".lines").scrollTop;
    }""")
        == 0
    )


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_all_text_has_contrast_in_either_theme(open_page, scheme):
    def luminance(colour):
        channels = np.array(colour[4:-1].split(","), float) / 255
        return np.dot([0.2126, 0.7152, 0.0722], ((channels + 0.055) / 1.055) ** 2.4) + 0.05

    page = open_page(models.classifier()["E"], at="#step=999")
    page.emulate_media(color_scheme=scheme)
    inks, fills = (
        [
            luminance(x)
            for selector, key in sought
            for x in page.eval_on_selector_all(
                selector, f"all => [...new Set(all.map(x => getComputedStyle(x).{key}))]"
            )
            if x != "none"
        ]
        for sought in (
            [("svg text", "fill"), (".lines *, .phase", "color")],
            [
                (".graph > polygon, :is(.node, .cluster) > :is(path, polygon):first-child", "fill"),
                (".caption", "backgroundColor"),
            ],
        )
    )
    assert (min(inks) / max(fills) if scheme == "dark" else min(fills) / max(inks)) >= 4.5


# Finding


def test_a_node_is_found_as_it_is_shown_or_typed_and_its_step_has_an_address(open_page):
    page = open_page(models.neurons()["E"].named("E"))
    for name in ("w⁽¹⁾₂,₁", "w¹₂,₁", "w1_2,1", "W121", "∂E/∂w⁽¹⁾₂,₁"):
        press(page, "Home", "/")
        page.fill(".find", name)
        press(page, "Enter")
        assert caption(page).startswith("∂E/∂w⁽¹⁾₂,₁ =")
    on_path, text = " ".join(page.locator(".node.on-path").all_text_contents()), caption(page)
    assert "a¹₂" in on_path and "a²₁" in on_path and "a¹₁" not in on_path
    assert "1 path leads" in page.inner_text(".note")
    assert caption(open_page(None, at="#" + page.url.split("#")[1])) == text
    page.fill(".find", "nobody")
    press(page, "Enter")
    assert page.inner_text(".note") == "No node is called nobody."
    step = int(page.input_value(".slider"))
    press(page, "Escape", "ArrowLeft")
    assert page.input_value(".find") == "" and page.input_value(".slider") == str(step - 1)


# Boxes


def test_a_box_closes_to_the_step_at_which_it_was_opened(open_page):
    names = models.classifier()
    page = open_page(names["E"], names=names, at="#node=cross_entropy")
    last_forward = int(page.input_value(".slider")) - 1
    openings = [lambda: press(page, "o"), lambda: node(page, "cross_entropy").dblclick()]
    closings = [lambda: press(page, "Escape"), lambda: page.click(".close"), page.go_back]
    for step, phase in ((last_forward, "Forward"), (last_forward + 2, "Backward")):
        for i, close in enumerate(closings):
            page.fill(".slider", str(step))
            before = place(page)
            openings[i % 2]()
            assert before[0] == phase and "log" in visible_text(page) and "box=" in page.url
            assert place(page)[0].startswith("Backward") == (phase == "Backward")
            press(page, "ArrowRight")
            close()
            assert place(settled(page)) == before and "log" not in visible_text(page)


def test_a_frame_closes_and_opens_in_the_same_pass_and_at_the_same_step(open_page):
    names = models.classifier()
    page = open_page(names["E"], (1920, 1080), "#step=1", names=names)
    before = place(page)
    page.locator(".cluster").get_by_text("layers.0").click()
    assert "W¹" not in visible_text(page) and "layers.0" in page.text_content(".node.lit")
    press(page, "c")
    assert "layer 1" in page.text_content(".node.lit") and place(page)[0] == "Forward"
    press(page, "o", "o")
    assert "W¹" in visible_text(page) and place(page) == before and "box=" not in page.url


# Every number


def cells(page):
    rows = page.eval_on_selector_all(
        "dialog tr:not(:first-child)",
        "rows => rows.map(row => [...row.cells].slice(1).map(x => x.textContent))",
    )
    return np.char.replace(rows, "−", "-").astype(float)


def test_every_number_of_an_array_and_of_its_gradient_can_be_read(open_page):
    t, W = nn.Parameter(models.normal(3, 60, 2)), nn.Parameter(models.normal(2, 5))
    E = (t @ W).sum()
    page = open_page(E, at="#node=W", names=locals())
    page.click(".arrays")
    sums = t.data.sum((0, 1))
    np.testing.assert_allclose(cells(page), np.outer(sums, np.ones(5)), atol=1e-4)
    page.select_option("dialog select", label="t (3 × 60 × 2)")
    page.get_by_label("Axis 0").fill("2")
    np.testing.assert_allclose(cells(page), t.data[2, :50], atol=1e-4)
    page.get_by_label("From row").fill("50")
    np.testing.assert_allclose(cells(page), t.data[2, 50:], atol=1e-4)
    press(page, "Escape")
    assert not page.is_visible("dialog") and page.is_visible(".node.on-path")


def test_a_page_with_too_many_numbers_says_which_it_holds(open_page, monkeypatch):
    monkeypatch.setattr(arrays, "MOST_NUMBERS", 30)
    page = open_page(nn.Parameter(np.arange(100.0)).sum(), at="#step=999")
    press(page, "n")
    assert "the first 15 of these 100 numbers" in page.inner_text("dialog")


# The quiz


def test_a_quiz_hides_each_gradient_judges_on_next_and_survives_a_reload(open_page, chain):
    page = open_page(chain.E, at="#node=z2")
    page.click(".quiz")
    assert "0.1426" not in " ".join([*visible_text(page), page.inner_text(".caption")])
    page.keyboard.type("-0,143\n")
    assert page.inner_text(".mark").startswith("✓") and "−0.1426" in visible_text(page)
    press(page, "PageDown")
    page.keyboard.type("0.1042")
    page.reload()
    page.click(".next")
    assert page.inner_text(".mark") == "✗ Wrong. It is −0.1042. 1 of 2 right."
    page.click(".next")
    page.keyboard.type("1x\n")
    assert page.inner_text(".mark").startswith("Type a number")
    page.fill(".answer", "")
    page.click(".next")
    page.reload()
    assert page.inner_text(".mark") == "It is −0.1426. 1 of 3 right."


def test_a_quiz_ends_with_a_score_and_leads_back_to_what_was_missed(open_page):
    x = ag.Value(0.25, label="x")
    page = open_page((x * x).named("y"))
    press(page, "q")
    for answer in ("1/4", "3", ".5"):
        page.keyboard.type(f"{answer}\n\n")
    assert "You got 2 of 3 right." in page.inner_text(".lines")
    page.click(".missed button")
    assert page.input_value(".answer") == "3" and "share 2" in caption(page)
    press(page, "End", "ArrowRight")
    page.get_by_text("Start again").click()
    assert page.input_value(".answer") == "" and page.inner_text(".check") == "Check"


def test_a_quiz_on_arrays_asks_for_one_entry_and_gives_what_that_takes(open_page):
    x, W = np.array([[1.0] * 9, [2.0] * 8 + [5.0]]), nn.Parameter(np.ones((9, 3)))
    E = ((x @ W) * [1.0, 3.0, 2.0]).sum()
    page = open_page(E, at="#node=W", names=locals())
    press(page, "q")
    assert page.get_attribute(".prompt .formula", "data-text") == "∂E/∂W[8, 1]"
    assert "3.0000 × 1.0000 + 3.0000 × 5.0000" in caption(page) and "18" not in caption(page)
    press(page, "n")
    assert "∂E/∂W" not in page.text_content("dialog select")
    press(page, "Escape")
    page.keyboard.type("18\n")
    assert page.inner_text(".mark").startswith("✓")


# Within another page


@pytest.mark.parametrize("sandbox", ["", 'sandbox="allow-scripts"'])
def test_the_page_works_in_a_frame_as_notebooks_show_it(open_page, chain, tmp_path, sandbox):
    ag.draw(chain.E, tmp_path / "page.html")
    text = html.escape((tmp_path / "page.html").read_text("utf-8"))
    frame = (
        f'<meta charset="utf-8"><iframe width=900 height=600 {sandbox} srcdoc="{text}"></iframe>'
    )
    (tmp_path / "notebook.html").write_text(frame, "utf-8")
    page = open_page(None, file="notebook.html")
    for button in (".next", ".close", ".quiz", ".next"):
        page.frames[1].click(button)
    assert page.frames[1].inner_text(".mark").startswith("It is") and "#" not in page.url


@pytest.fixture
def host(open_page, tmp_path):
    """Mounts some data as the lab does, where no inline script or style may run."""

    def host(data, policy="default-src file:"):
        start = f"""
            globalThis.chosen = [];
            const options = {{step: Infinity, onChoose: node => chosen.push(node)}};
            globalThis.page = mount(document.querySelector("main"), {json.dumps(data)}, options);"""
        files = {
            "page.js": script() + start,
            "page.css": style() + "main { height: 600px }",
            "host.html": f"""<!doctype html><meta charset="utf-8">
                <meta http-equiv="Content-Security-Policy" content="{policy}">
                <link rel="stylesheet" href="page.css"><textarea></textarea><main></main>
                <script defer src="page.js"></script>""",
        }
        for name, text in files.items():  # a file may load no module
            (tmp_path / name).write_text(text.replace("export ", ""), "utf-8")
        return open_page(None, file="host.html")

    return host


def test_a_host_links_nodes_to_its_own_and_gives_new_data_at_the_same_place(host):
    w, x = ag.Value(3.0, label="w"), ag.Value(2.0, label="x")
    page = host(page_data(ag.draw((w * x).named("E"))))
    page.type("textarea", "q-")
    node(page, "w").click()
    [chosen] = page.evaluate("chosen")
    assert (chosen["born"], chosen["number"]) == ([node_of(w).born], 3.0)
    page.evaluate("born => page.highlight([born])", node_of(x).born)
    assert "x" in page.text_content(".highlighted") and caption(page).endswith("2.0000")

    longer = (w * ag.Value(5.0, label="x")).named("z") + 1
    page.evaluate("data => page.update(data)", page_data(ag.draw(longer.named("E"))))
    assert caption(page).startswith("∂E/∂w =") and caption(page).endswith("5.0000")


def test_data_from_a_host_cannot_bring_scripts_links_or_styles(host, chain):
    data = page_data(ag.draw(chain.E))
    extra = '<a href="other.html" onclick="x" style="x"><text>link</text></a><script>x</script>'
    data["sheets"][0]["svg"] = data["sheets"][0]["svg"].replace("</svg>", f"{extra}</svg>")
    page = host(data, policy="")
    assert "link" in visible_text(page)
    assert not page.locator("svg :is(a, script, [href], [onclick], [style], [id])").count()


def test_the_script_passes_the_linter(tmp_path, monkeypatch):
    deno = pytest.importorskip("deno").find_deno_bin()
    monkeypatch.setenv("DENO_NO_UPDATE_CHECK", "1")
    monkeypatch.setenv("DENO_DIR", str(tmp_path))
    (tmp_path / "page.js").write_text(script(), "utf-8")
    rules = "--rules-include=eqeqeq,no-eval,no-sparse-arrays,no-throw-literal"
    done = subprocess.run([deno, "lint", rules, "page.js"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
