"""The exported lab, driven as a student would drive it."""

import math
import runpy
from xml.etree import ElementTree

import pytest

from autograd_lite.lab.programs import course

pytestmark = pytest.mark.xdist_group("lab")

SQUARE = "import autograd_lite as ag\nw = ag.Value(3.0)\nE = w * w\n"


def chain(w1, w2):
    """E, ∂E/∂w1 and ∂E/∂w2 of the worked example, by hand."""
    a1 = 1 / (1 + math.exp(-w1))
    a2 = 1 / (1 + math.exp(-w2 * a1))
    delta = 2 * (a2 - 1) * a2 * (1 - a2)
    return (a2 - 1) ** 2, delta * w2 * a1 * (1 - a1), delta * a1


def near(*numbers):
    return pytest.approx(list(numbers), abs=6e-5)


# The first look


def test_a_worked_example_shows_before_python_loads_and_loading_shows_its_progress(lab):
    downloading = [x for x in lab.while_loading if " MB" in x["status"]]
    assert downloading[0]["nodes"] >= 8 and "are right" in downloading[0]["verdict"]
    bar = [x["bar"] for x in lab.while_loading]
    assert bar == sorted(bar) and len(set(bar)) > 4
    assert not lab.tab.is_visible("#progress")


def test_a_projector_shows_all_on_one_screen_with_typeset_formulas(lab):
    lab.pick("chain")
    editor = lab.tab.locator("#editor").bounding_box()
    for part in "#page", "#formulas", "#judgement", "#descend":
        box = lab.tab.locator(part).bounding_box()
        assert box["x"] + box["width"] <= 1280 and box["y"] + box["height"] <= 720
    assert lab.tab.locator("#page").bounding_box()["x"] > editor["x"] + editor["width"]
    assert lab.tab.locator("#formulas math mfrac").count() >= 4
    size = "(x) => parseFloat(getComputedStyle(x).fontSize)"
    for part in ".cm-line", "#judgement p", "#formulas math":
        assert lab.tab.eval_on_selector(part, size) >= 14


def test_on_a_phone_nothing_is_cut_off_at_the_side(lab):
    lab.tab.set_viewport_size({"width": 360, "height": 740})
    lab.pick("chain")
    assert lab.tab.evaluate("document.documentElement.scrollWidth") <= 360
    for part in "#picker", "#theme", "#stop", "#editor", "#walk", "#descend", "#formulas":
        box = lab.tab.locator(part).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360 and box["height"] >= 30
    lab.press("#descend")
    assert lab.loss < chain(1, 1)[0]


def test_light_and_dark_can_be_switched(lab):
    def brightness(colour):
        css = lab.tab.eval_on_selector("#program", f"(x) => getComputedStyle(x).{colour}")
        return sum(map(int, css[4:-1].split(","))) / 3

    assert brightness("backgroundColor") > 220 and brightness("color") < 60
    lab.tab.click("#theme")
    assert brightness("backgroundColor") < 60 and brightness("color") > 220
    lab.tab.click("#theme")
    assert brightness("backgroundColor") > 220


def test_the_keyboard_alone_leaves_the_editor_changes_a_leaf_and_descends(lab):
    keys = lab.tab.keyboard

    def tab_to(selector):
        for _ in range(30):
            keys.press("Tab")
            if lab.tab.evaluate("(x) => document.activeElement.matches(x)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    lab.pick("chain")
    lab.tab.focus("#picker")
    tab_to(".cm-content")
    keys.press("Escape")
    tab_to(".find")
    for text in "w2", "2":
        keys.type(text)
        keys.press("Enter")
    lab.wait()
    assert [lab.loss] == near(chain(1, 2)[0])
    tab_to("#formulas-tab")
    keys.press("ArrowRight")
    assert "dw1 = " in lab.tab.inner_text("#code")
    tab_to("#descend")
    keys.press("Enter")
    lab.wait()
    assert lab.loss < chain(1, 2)[0] - 1e-3


# Editing


def test_the_graph_the_formulas_and_the_verdict_follow_what_is_typed(lab):
    lab.start(SQUARE)
    assert lab.numbers("w") == [3, 6] and "Write your own gradients" in lab.verdict
    lab.tab.keyboard.type("E = E + w.sin()\ndw = 2 * w + w.cos()")
    lab.wait()
    assert lab.numbers("w") == near(3, 6 + math.cos(3))
    assert "cos" in lab.text("#formulas math") and lab.verdict == "dw is right."


def test_a_mistake_is_named_and_mended_on_its_line(lab):
    lab.pick("chain")
    lab.write(lab.program.replace("(1 - a1)", "(1 + a1)"))
    assert lab.verdict.startswith("dz1 is wrong.")
    assert lab.lines(".wrong-line") == ["dz1 = dz2 * w2 * a1 * (1 + a1)"]
    lab.press(".repair-note button")
    assert "are right" in lab.verdict and not lab.lines(".wrong-line")


def test_a_node_and_its_line_light_up_together(lab):
    lab.pick("chain")
    lab.node("z1").hover()
    assert lab.lines(".lit-line") == ["z1 = w1 * x"]
    lab.tab.hover(".cm-line:has-text('a1 = ')")
    assert lab.lines(".lit-line") == ["a1 = ag.sigmoid(z1)"]
    [lit] = lab.lines(".node.highlighted")
    assert "a1" in lit.split()
    lab.tab.click("#walk")
    lab.tab.keyboard.press("ArrowRight")
    assert lab.lines(".lit-line") == ["z1 = w1 * x"] and "Forward" in lab.tab.inner_text(".caption")


def test_a_leaf_is_changed_in_place_and_in_the_program(lab):
    lab.pick("chain")
    lab.node("w1").click()
    for text in "lots", "-1/2":
        lab.tab.fill("#number", text)
        lab.tab.keyboard.press("Enter")
    lab.wait()
    assert "w1, w2 = ag.Value(-0.5), ag.Value(1.0)" in lab.lines()
    assert lab.numbers("w1") == near(-0.5, chain(-0.5, 1)[1])


def test_a_step_of_descent_lowers_the_loss_and_changes_the_gradients(lab):
    lab.pick("chain")
    w1 = w2 = 1.0
    lab.tab.fill("#rate", "2")
    for _ in range(3):
        _, dw1, dw2 = chain(w1, w2)
        w1, w2 = w1 - 2 * dw1, w2 - 2 * dw2
        lab.tab.click("#descend")
    lab.wait()
    assert [lab.loss, *lab.numbers("w2")] == near(chain(w1, w2)[0], w2, chain(w1, w2)[2])
    assert lab.tab.locator("#curve circle").count() == 4
    lab.press("#rewind")
    assert [lab.loss] == near(chain(1, 1)[0])
    lab.tab.fill("#rate", "0.5")


@pytest.mark.parametrize("name", ["network", "softmax", "convolution", "recurrent", "attention"])
def test_an_example_has_a_graph_formulas_and_right_gradients_and_descends(lab, name):
    lab.pick(name)
    assert lab.node("E").count() == 1 and lab.tab.locator("#formulas math mtr").count() > 1
    assert lab.tab.get_attribute("#verdict", "data-mood") == "right"
    before = lab.loss
    lab.press("#descend")
    assert lab.loss < before


# Exercises


def test_hints_come_one_at_a_time_and_the_last_mends_the_students_line(lab):
    lab.pick("exercise/2_layers")
    assert "pair of functions" in lab.tab.inner_text("#about")
    assert not lab.tab.is_visible("#formulas") and "write affine_forward" in lab.verdict
    solution = (course() / "2_layers/solution.py").read_text("utf-8")
    lab.write(solution.replace("(z > 0)", "(z < 0)"))
    assert lab.lines(".chip") == ["✓ affine", "✗ relu"]
    lab.press(".chip:has-text('relu')")
    assert lab.lines(".node") and not lab.tab.is_visible(".caption")  # which has the answer
    told = [lab.verdict]
    for _ in range(3):
        assert not lab.lines(".repair-note") and "z > 0" not in lab.verdict
        lab.tab.click("#hint")
        told.append(lab.verdict)
    assert told[0].startswith("Not right yet.") and len(set(told)) == 4
    assert lab.lines(".wrong-line") == ["    return dout * (z < 0)"]
    assert lab.lines(".wrong-line + .repair-note code") == ["    return dout * (z > 0)"]
    lab.press(".repair-note button")
    assert lab.lines(".chip") == ["✓ affine", "✓ relu"]


def test_an_exercise_draws_the_students_forward_pass_before_the_backward_one_is_written(lab):
    lab.pick("exercise/2_layers")
    forward = "z = x @ W.T\n    return z + b, (x, W)"
    lab.write(lab.program.replace("raise NotImplementedError", forward, 1))
    assert "write affine_backward" in lab.verdict
    lab.tab.hover(".cm-line:has-text('z = x @ W.T')")
    assert any("z" in node.split() for node in lab.lines(".node.highlighted"))
    lab.tab.click("#code-tab")
    assert "dW = dz.T @ x" in lab.text("#code")


def test_a_teachers_bare_exercise_is_marked_with_its_helper(lab):
    lab.pick("exercise/cube")
    assert lab.text("#picker option:checked").endswith("The <b>cube</b>")
    assert len(lab.lines("#about msubsup")) == len(lab.lines("#about br")) == 2
    assert "# Define cube." in lab.lines() and "cube is not defined" in lab.verdict
    lab.write("def cube(w):\n    return (w**3).sum(), 3 * w**2\n")
    assert lab.lines(".chip") == ["✓ cube"]


# Trouble


def test_an_error_shows_at_the_users_line_with_none_of_our_frames(lab):
    lab.start(SQUARE + "def f(t):\n    return t @ t\nf(ag.Tensor([[1.0, 2.0]]))\n")
    assert lab.lines(".wrong-line") == ["    return t @ t"]
    assert lab.verdict.startswith("Error at line 5\nValueError")
    assert lab.verdict.endswith("called from line 6") and ".py" not in lab.verdict
    lab.write("x = 1\ny = (x +\n")
    assert lab.verdict.startswith("Error at line 2\nSyntaxError")


def test_an_endless_loop_is_stopped_at_its_line_or_by_an_edit(lab):
    endless = SQUARE + "print('begun')\nwhile True: pass\n"
    lab.start(endless, waits=False)
    lab.tab.wait_for_selector("#status:has-text('Still running')")
    lab.press("#stop")
    assert lab.verdict.startswith("Stopped at line 5") and lab.text("#output") == "begun\n"
    assert lab.program == endless
    lab.tab.click("#run")
    lab.write(SQUARE)
    assert lab.loss == 9


def test_freeing_a_deep_graph_leaves_python_alive(lab):
    deep = "for x in w, ag.Tensor(w.data, requires_grad=True):\n"
    lab.start(SQUARE + deep + "    for _ in range(5000): x = -x\nx = None\nprint(w + 1 > 0)\n")
    assert lab.text("#output") == "True\n"


def test_work_survives_a_crash_a_loop_that_ignores_stop_and_a_reload(lab):
    crash = SQUARE + "import os\nos.abort()\n"
    lab.start(crash, waits=False)
    lab.wait("loading")
    assert "Python crashed" in lab.verdict and lab.program == crash

    stubborn = SQUARE + "import itertools\nsum(itertools.repeat(0))\n"
    lab.write(stubborn, waits=False)
    lab.wait("running")
    lab.tab.wait_for_timeout(1000)
    lab.tab.click("#stop")
    lab.wait("loading")
    assert "Stopped" in lab.verdict and lab.program == stubborn

    lab.write(SQUARE + "dw = 6", waits=False)
    lab.tab.reload()
    lab.wait()
    assert lab.program == SQUARE + "dw = 6" and lab.verdict == "dw is right."


def test_a_browser_that_will_not_save_says_so(lab):
    lab.tab.evaluate("""() => {
      window.setItem = Storage.prototype.setItem;
      Storage.prototype.setItem = () => { throw new Error("full"); };
    }""")
    lab.start(SQUARE)
    told = lab.text("#notice")
    lab.tab.evaluate("() => { Storage.prototype.setItem = setItem; }")
    lab.write(SQUARE + "dw = 6")
    assert "not saving your work" in told and not lab.tab.is_visible("#notice")


def test_starting_again_asks_first(lab):
    lab.start(SQUARE)
    for answer, is_kept in ("Keep my changes", True), ("Start again", False):
        lab.tab.click("#reset")
        lab.press(f"dialog button:text-is('{answer}')")
        assert (lab.program == SQUARE) is is_kept


# Other people's code


def test_a_links_code_runs_only_after_a_click_and_overwrites_nothing(lab):
    theirs = SQUARE + "print('δ ran')\n"
    lab.start(theirs)
    lab.tab.click("#share")
    link = lab.tab.input_value("#link")
    lab.tab.keyboard.press("Escape")
    assert link.startswith(f"{lab.address}#")
    lab.write(mine := "# mine")

    lab.follow(link[:-8])
    assert "cut short" in lab.text("#notice") and lab.program == mine
    lab.follow(link)
    assert lab.program == theirs and "came from a link" in lab.text("#notice")
    lab.write(theirs + "# nor does an edit run it")
    lab.tab.wait_for_timeout(600)
    assert lab.text("#output") == "" and not lab.lines(".node")
    lab.press("#run")
    assert lab.text("#output") == "δ ran\n" and lab.loss == 9

    lab.pick("blank", waits=False)
    assert lab.program == mine
    assert lab.tab.get_attribute("body", "data-state") == "loading"  # theirs is not used again
    lab.wait()


def test_neither_the_page_nor_its_worker_reaches_another_host(lab, other_host):
    there = f"{other_host.address}/x.js"
    lab.start(f"""
import js
def tried(address):
    request = js.XMLHttpRequest.new()
    try:
        request.open("GET", address, False)
        request.send()
        return request.status
    except Exception:
        return "refused"
print(tried("{lab.address}"), tried("{there}"), hasattr(js, "localStorage"))
js.fetch("{there}", mode="no-cors").catch(js.Boolean)
""")
    assert lab.text("#output") == "200 refused False\n"
    outcomes = lab.tab.evaluate(
        """(src) => Promise.allSettled([
          fetch(src, { mode: "no-cors" }),
          import(src),
          Object.assign(new Image(), { src }).decode(),
        ]).then((all) => all.map((x) => x.status))""",
        there,
    )
    assert outcomes == ["rejected"] * 3 and other_host.asked == []


def test_labels_output_and_errors_stay_text(lab):
    markup = "<img src=x onerror=alert(1)><b>hi</b>"
    lab.start(f"import autograd_lite as ag\nE = ag.Value(2.0, label={markup!r}) ** 2")
    assert "<img src=x" in lab.text(".stage") and "img" in lab.text("#formulas")
    assert not lab.lines("main img, main b")
    lab.write(f"print({markup!r})\nraise ValueError({markup!r})")
    assert markup in lab.text("#output") and markup in lab.verdict
    assert not lab.lines("main img, main b")


# Taking it home


def test_the_picture_the_formulas_and_the_program_download(lab, tmp_path):
    lab.pick("chain")
    name, svg = lab.download("picture")
    drawn = [x.text for x in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    assert name.endswith(".svg") and f"{chain(1, 1)[2]:.4f}".replace("-", "−") in drawn
    name, latex = lab.download("formulas")
    assert name.endswith(".tex") and r"\frac{\partial E}{\partial w_" in latex
    name, program = lab.download("program")
    (tmp_path / name).write_text(program, "utf-8")
    assert name.endswith(".py") and program == lab.program
    assert runpy.run_path(tmp_path / name)["E"].data == pytest.approx(chain(1, 1)[0])
