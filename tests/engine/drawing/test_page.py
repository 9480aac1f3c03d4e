"""The step-through page, in a real browser."""

import shutil

import pytest

import autograd_lite as ag


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("the page's tests need the chromium program")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser, tmp_path):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
    page.on("request", lambda r: r.url == (tmp_path / "page.html").as_uri() or faults.append(r))

    def open_page(root):
        ag.draw(root, tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


def captions(page):
    found = [page.inner_text("#lines")]
    while page.is_enabled("#next"):
        page.keyboard.press("ArrowRight")
        found.append(page.inner_text("#lines"))
    return found


def visible_text(page):
    return page.locator("svg text:not(.unknown)").all_text_contents()


def test_the_steps_show_the_chain_rule_with_the_real_numbers(open_page, chain):
    page = open_page(chain.E)
    assert "0.7311" not in visible_text(page)
    steps = captions(page)
    assert "a1 = σ(z1)\n= σ(1.0000) = 0.7311" in steps
    assert "δ1 = ∂E/∂z1 = ∂E/∂a1 × ∂a1/∂z1\n= (−0.1426) × 0.1966 = −0.0280" in steps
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
