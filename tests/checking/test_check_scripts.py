"""`check` mends the caller's own line, and runs nothing again that could be seen."""

import linecache
import runpy
import textwrap

import pytest

START = """\
import numpy as np
import autograd_lite as ag
rng = np.random.default_rng(0)
def leaf(*shape):
    return ag.Tensor(rng.normal(size=shape), requires_grad=True)
"""
NETWORK = """
x, y, W1, W2 = rng.normal(size=(4, 3)), rng.random((4, 2)), leaf(5, 3), leaf(2, 5)
z1 = x @ W1.T
a1 = ag.sigmoid(z1)
a2 = ag.sigmoid(a1 @ W2.T)
E = ((a2 - y) ** 2).sum()
"""
BACKWARD = """
with ag.no_grad():
    delta2 = 2 * (a2 - y) * a2 * (1 - a2)
    delta1 = delta2 @ W2
    dW1, dW2 = delta1.T @ x, delta2.T @ a1
"""
CHECK = "verdict = ag.check(E, names=locals())\n"


@pytest.fixture
def run(tmp_path):
    def run(text):
        (path := tmp_path / "work.py").write_text(START + text, encoding="utf-8")
        linecache.clearcache()
        return runpy.run_path(str(path))

    return run


def assert_mended(run, text, wrong):
    """The verdict points at the line that holds `wrong`, and its repair is right."""
    verdict, lines = run(text)["verdict"], (START + text).split("\n")
    assert verdict.repair, verdict
    assert wrong in (old := lines[verdict.line - 1]), verdict
    assert f"work.py, line {verdict.line}:" in verdict.text
    assert run(text.replace(old.strip(), verdict.repair))["verdict"]
    return verdict


def test_a_line_of_a_script_is_mended(run):
    verdict = assert_mended(run, NETWORK + BACKWARD + CHECK, "delta1 =")
    assert verdict.mistake == "missing_slope" and "It should be" not in verdict.text


def test_a_line_of_a_function_is_mended_with_answers_keyed_by_node(run):
    body = NETWORK + BACKWARD + "return ag.check(E, {W1: dW1, W2: dW2})\n"
    assert_mended(run, f"def main():{textwrap.indent(body, '    ')}verdict = main()", "delta1 =")


def test_a_line_of_a_helper_is_mended(run):
    backward = """
def slope(a):
    return a * (1 + a)
def backward(x, y, a1, a2, W2):
    delta2 = 2 * (a2 - y) * slope(a2)
    return {"W1": (delta2 @ W2 * slope(a1)).T @ x, "W2": delta2.T @ a1}
grads = backward(x, y, a1.data, a2.data, W2.data)
verdict = ag.check(E, grads, names=locals())
"""
    assert_mended(run, NETWORK + backward, "1 + a")


def test_a_line_of_an_earlier_cell_is_mended(monkeypatch):
    """IPython keeps the cells that ran in `_ih`, and the source of each in `linecache`."""
    scope = {"_ih": [""]}
    for cell in (START + NETWORK, BACKWARD.strip(), CHECK):
        scope["_ih"].append(cell)
        monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell.splitlines(True), "<cell>"))
        exec(compile(cell, "<cell>", "exec"), scope)
    assert scope["verdict"].line == 3 and "cell 2, line 3:" in scope["verdict"].text


def test_a_gradient_in_place_of_its_weight_is_mended(run):
    backward = """
delta2 = 2 * (a2.data - y) * a2.data * (1 - a2.data)
dW2 = delta2.T @ a1.data
delta1 = delta2 @ dW2 * a1.data * (1 - a1.data)
dW1 = delta1.T @ x
"""
    assert "@ W2.data" in assert_mended(run, NETWORK + backward + CHECK, "delta1 =").repair


def test_windows_that_overlap_are_mended(run):
    text = """
x, dout = leaf(9), rng.normal(size=7)
E = (np.stack([x[i : i + 3].max() for i in range(7)]) * dout).sum()
dx = np.zeros(9)
for i in range(7):
    dx[i + np.argmax(x.data[i : i + 3])] = dout[i]
"""
    assert "+= dout[i]" in assert_mended(run, text + CHECK, "argmax").repair


def test_a_kernel_that_is_not_flipped_is_mended(run):
    text = """
x, k, dout = leaf(8), leaf(3), rng.normal(size=8)
padded = np.pad(x, 1)
E = (np.stack([(padded[i : i + 3] * k).sum() for i in range(8)]) * dout).sum()
wide, dx = np.pad(dout, 1), np.zeros(8)
for i in range(8):
    dx[i] = np.sum(wide[i : i + 3] * k.data)
"""
    assert_mended(run, text + CHECK, "wide[i")


def test_a_loop_over_time_is_mended(run):
    text = """
xs, U, W = rng.normal(size=(4, 2, 3)), leaf(3, 5), leaf(5, 5)
hs = [np.zeros((2, 5))]
for t in range(4):
    h = np.tanh(xs[t] @ U + hs[-1] @ W)
    hs.append(h)
E = (h**2).sum()
states = [hs[0]] + [h.data for h in hs[1:]]
g, dU, dW = 2 * states[-1], np.zeros((3, 5)), np.zeros((5, 5))
for t in reversed(range(4)):
    gz = g * (1 - states[t + 1] ** 2)
    dU += xs[t].T @ gz
    dW += states[t].T @ gz
    g = gz @ W.data
"""
    assert assert_mended(run, text + CHECK, "g = gz").repair == "g = gz @ W.data.T"


def test_ones_in_the_data_do_not_prove_a_false_repair(run):
    text = """
x, w = np.ones(3), leaf(3)
E = np.sin(w * x).sum()
dw = np.cos(w.data * x) * w.data
"""
    assert assert_mended(run, text + CHECK, "dw =").repair.count("x") == 2


def test_single_numbers_are_mended_though_all_are_ones(run):
    text = """
x, w = 1.0, ag.Value(1.0)
a = (w * x).sigmoid()
E = a**2
dz = 2 * a.data * a.data * (1 - a.data)
dw = dz * x * 2
"""
    assert assert_mended(run, text + CHECK, "dw =").repair == "dw = dz * x"


def test_nothing_that_can_be_seen_is_run_again(run, tmp_path, capsys):
    path = tmp_path / "saved.npy"
    backward = f"""
log = []
def slope(a):
    log.append(1)
    print("slope")
    return a * (1 - a)
keep = rng.random((4, 5)) < 2
delta2 = 2 * (a2.data - y) * slope(a2.data)
delta1 = delta2 @ W2.data * keep
np.save({str(path)!r}, delta1)
__import__("os").remove({str(path)!r})
dW1 = delta1.T @ x
before = rng.bit_generator.state, dW1.copy(), W2.data.copy()
"""
    scope = run(NETWORK + backward + CHECK)
    assert "a1.data" in scope["verdict"].repair and scope["log"] == [1] and not path.exists()
    assert capsys.readouterr().out == "slope\n"
    state, dW1, W2 = scope["before"]
    assert state == scope["rng"].bit_generator.state
    assert (dW1 == scope["dW1"]).all() and (scope["W2"].data == W2).all()


def test_lines_that_do_more_than_compute_are_left_alone(run, tmp_path):
    path = tmp_path / "log.txt"
    backward = f"""
def logged(g):
    with open({str(path)!r}, "a", encoding="utf-8") as file:
        file.write("once")
    return g
dW2 = logged((a2.data - y) * a2.data * (1 - a2.data)).T @ a1.data
"""
    verdict = run(NETWORK + backward + CHECK)["verdict"]
    assert (verdict.mistake, verdict.repair) == ("missing_factor_2", None)
    assert path.read_text(encoding="utf-8") == "once"


@pytest.mark.parametrize(
    ("lines", "is_mended"),
    [
        ("dw = (w.data\n  * 1)", True),
        ("dw = w.data * 1\n    if w.size:\n        dw = dw + 0\n        '''A\nnote'''", True),
        ("dw = w.data * 1\n    if w.size > 3:\n        dw = 0\n        continue", False),
    ],
    ids=["a narrower margin", "a string at the edge", "a jump out of the turn"],
)
def test_lines_that_cannot_stand_alone_still_get_a_verdict(run, lines, is_mended):
    text = f"for _ in range(1):\n    w = leaf(3)\n    E = (w**2).sum()\n    {lines}\n    {CHECK}"
    verdict = run(text)["verdict"]
    assert (verdict.mistake, verdict.repair is not None) == ("missing_factor_2", is_mended)


def test_a_helper_may_read_a_variable_that_is_not_assigned_yet(run):
    text = """
def main():
    def slope(x):
        return x if x.size else later
    w = leaf(3)
    E, dw = (w**2).sum(), slope(w.data)
    later = ag.check(E, {w: dw})
    return later
verdict = main()
"""
    assert run(text)["verdict"].mistake == "missing_factor_2"
