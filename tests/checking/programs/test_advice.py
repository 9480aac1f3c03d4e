"""A repair is one that a teacher would give, and its reason is the true one."""

import numpy as np
import pytest

import autograd_lite as ag
from tests.checking.programs.corpus.exercises import load

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5, 3))
SCALE = """from collections import namedtuple
Cache = namedtuple("Cache", "x gain")
def forward(x, g):
    return np.tanh(x) * g, Cache(x, g)
def backward(dout, c):
    dt = dout * c.gain
    return dt / np.cosh(c.x) ** 2, (dout * np.tanh(c.x)).sum(0)
"""
UPDATE = """class Linear:
    W = np.arange(6.0).reshape(3, 2)
    def forward(self, x):
        self.x, self.W = x, self.W.copy()
        return x @ self.W
    def backward(self, dout):
        dW = self.x.T @ dout
        dx = dout @ self.W.T
        self.W -= 0.1 * dW
        return dx
layer = Linear()
forward, backward = layer.forward, layer.backward
"""
POOL = """def forward(x):
    out = np.zeros((4, 2))
    for i in range(4):
        for j in range(2):
            out[i][j] = x[i : i + 2, j : j + 2].max()
    return out, x
def backward(dout, x):
    dx = np.zeros_like(x)
    for r in range(4):
        for c in range(2):
            window = x[r : r + 2, c : c + 2]
            dx[r : r + 2, c : c + 2] += (window == window.max()) * dout[r, c]
    return dx
"""
DECAY = """def forward(x):
    gates, c, out = np.cos(np.arange(15.0)).reshape(5, 3), 0, []
    for t in range(5):
        c = gates[t] * c + x[t]
        out.append(c)
    return np.array(out), gates
def backward(dout, gates):
    dx, dc = np.zeros((5, 3)), 0
    for t in range(4, -1, -1):
        dc = dc + dout[t]
        dx[t] = dc
        dc = dc * gates[t]
    return dx
"""
FILTER = """def forward(x, k):
    return np.convolve(x, k[::-1], mode="valid"), k
def backward(dout, k):
    return np.convolve(dout, k)
"""
DISTANCE = """def forward(x, y):
    return np.abs(x - y) / np.sum(y * y), (x, y)
def backward(dout, cache):
    x, y = cache
    return dout * np.sign(x - y) / np.linalg.norm(y) ** 2
"""


def judged(text, right, wrong, *args):
    assert right in text
    own = load("import numpy as np\n" + text.replace(right, wrong))
    return ag.check_layer(own.forward, own.backward, *args, wrt=None if text is SCALE else [0])


@pytest.mark.parametrize(
    ("text", "args", "right", "wrong", "reason"),
    [
        (SCALE, [X, X[0]], " * c.gain", "", "is not multiplied"),
        (POOL, [X], " * dout[r, c]", "", "factor"),
        (POOL, [X], "np.zeros_like(x)", "np.zero_like(x)", "misspelt"),
        (POOL, [X], "window.max()", "window.maximum()", "misspelt"),
        (DECAY, [X], "dc = dc * gates[t]", "", "left out"),
        (DECAY, [X], "range(4, -1, -1)", "range(4, 0, -1)", "The loop does not take the turns"),
        (FILTER, [X[:, 0], X[0]], "(dout, k)\n", "(dout, k[::-1])\n", "a flip is amiss"),
        (DISTANCE, [X, X[::-1] + 0.1], "np.sign(x - y)", "np.sign(x)", "The slope of abs"),
    ],
    ids=lambda x: x if isinstance(x, str) and len(x) < 25 else "",
)
def test_the_repair_is_the_right_line_and_its_reason_fits(text, args, right, wrong, reason):
    verdict = judged(text, right, wrong, *args)
    assert right.strip() in verdict.repair and reason in verdict.text, verdict.text


def test_an_update_that_comes_too_early_is_moved_and_not_deleted():
    lines = ["dx = dout @ self.W.T", "self.W -= 0.1 * dW"]
    verdict = judged(UPDATE, "\n        ".join(lines), "\n        ".join(lines[::-1]), X)
    assert all(f"+  {line}" in verdict.text for line in lines), verdict.text


def test_an_unwritten_function_and_a_missing_return_are_told_as_such(brief_search):
    assert "is not written yet" in judged(POOL, "return dx", "raise NotImplementedError", X).text
    assert "`return`" in judged(POOL, "    return dx\n", "", X).text


@pytest.mark.parametrize(
    "loss",
    [
        "total = np.mean([np.sum(row**2) for row in x]) * 5",
        "total = np.trace(np.diag([row @ row for row in x]))",
        "flat = x * 1; flat.shape = (-1,); total = flat @ flat",
    ],
)
def test_lists_of_nodes_and_a_shape_that_is_set_run_on_nodes(loss):
    own = load(f"import numpy as np\ndef f(x):\n    {loss}\n    return total, 2 * x\n")
    assert ag.check_loss(own.f, X).text == "dx is right."


def test_a_backward_pass_is_not_mended_to_fit_a_wrong_forward_pass():
    own = load("def f(x):\n    return (x**2).sum(), 2 * x / x.size\n")
    verdict = ag.check_loss(own.f, X, reference=lambda x: (x**2).mean())
    assert verdict.repair == "return (x**2).mean(), 2 * x / x.size"
    assert verdict.marks == {"x": "wrong"} and verdict.text.count("    +  ") == 1


def test_a_repair_never_rests_on_a_setting_that_happens_to_be_1():
    own = load("def f(w, reg):\n    g = w\n    return reg * (w * w).sum(), g\n")
    scope = {"w": X, "reg": 0.3}
    exec(ag.check_loss(own.f, X, 1.0).repair, scope)
    assert np.allclose(scope["g"], 0.6 * X)


def test_a_repair_leaves_the_branch_that_did_not_run_as_it_was():
    own = load("""import numpy as np
def forward(x, settings):
    mask = np.random.rand(*x.shape) < settings["p"]
    return x * mask / settings["p"], (settings, mask)
def backward(dout, cache):
    settings, mask = cache
    if settings["mode"] == "train":
        dx = dout * mask
    else:
        dx = dout
    return dx
""")
    verdict = ag.check_layer(own.forward, own.backward, X, {"mode": "train", "p": 0.7})
    assert verdict.repair == 'dx = dout * mask / settings["p"]'


def test_a_list_that_was_filled_backwards_is_turned_round():
    text = DECAY.replace("np.zeros((5, 3))", "[]").replace("dx[t] = dc", "dx.append(dc)")
    text = text.replace("return dx", "return np.array(dx[::-1])")
    assert judged(text, "dx[::-1]", "dx", X).repair == "return np.array(dx[::-1])"


def test_a_backward_pass_that_takes_thousands_of_steps_is_mended():
    own = load("""def loss(x):
    share = 0
    for _ in range(1500):
        share += 1 / 750
    return (x**2).sum(), -share * x
""")
    assert ag.check_loss(own.loss, X).repair in (
        "share -= 1 / 750",
        "return (x**2).sum(), share * x",
    )
