"""What `check_layer` and `check_loss` take, and what they say."""

import sys
import tracemalloc

import numpy as np
import pytest

import autograd_lite as ag
from tests.checking.programs.corpus.exercises import load

RNG = np.random.default_rng(0)
X, W, B = RNG.normal(size=(5, 3)), RNG.normal(size=(3, 4)), RNG.normal(size=4)
AFFINE = """import numpy as np
def forward(x, w, b):
    return x.dot(w) + b, (x, w)
def backward(dout, cache):
    x, w = cache
    return dout @ w.T, x.T @ dout, dout.sum(axis=0)
"""
POOL = """import numpy as np
def forward(x):
    return np.max(x, keepdims=True), x
def backward(dout, x):
    dx = np.zeros(x.size)
    dx[{}] = dout.item()
    return dx.reshape(x.shape)
"""


def affine(old="", new="", args=(X, W, B), **options):
    own = load(AFFINE.replace(old, new))
    return ag.check_layer(own.forward, own.backward, *args, **options)


def test_the_verdict_shows_the_line_and_gives_it_away_last():
    verdict = affine("x.T @ dout", "-x.T @ dout")
    assert (verdict.name, verdict.mistake, verdict.line) == ("w", "flipped_sign", 6)
    assert verdict.marks == {"x": "right", "w": "wrong", "b": "right"}
    assert verdict.repair == "return dout @ w.T, x.T @ dout, dout.sum(axis=0)"
    assert ["line 6" in x for x in verdict.hints] == [True] * 3
    assert [verdict.repair in x for x in verdict.hints] == [False, False, True]


def test_nothing_is_left_changed_and_nothing_is_printed(capsys):
    own = load("""import numpy as np
log, scale, rng = [], np.ones(3), np.random.default_rng(0)
def forward(x, settings):
    global count
    count = print("forward") or 1
    log.append(x)
    scale[:] *= 2
    settings["seen"] = True
    np.random.seed(3)
    x *= scale * (rng.random(3) > 0.1)
    return x, x != 0
def backward(dout, mask):
    return dout * mask
""")
    x, settings, code, draws = X.copy(), {}, own.backward.__code__, np.random.get_state()[1].copy()
    names = dict(own.forward.__globals__)
    assert ag.check_layer(own.forward, own.backward, x, settings).repair
    assert own.forward.__globals__.keys() == names.keys() and own.forward.__globals__["np"] is np
    assert (own.log, settings, own.scale.tolist()) == ([], {}, [1, 1, 1])
    assert (x == X).all() and own.backward.__code__ is code and capsys.readouterr().out == ""
    assert own.rng.random() == np.random.default_rng(0).random()
    assert (np.random.get_state()[1] == draws).all()


def test_helpers_in_other_files_run_on_nodes_and_are_mended(tmp_path, monkeypatch):
    helpers = "from numpy import tanh, zeros\ndef act(z):\n    a = zeros(z.shape)\n"
    helpers += "    a[:] = tanh(z)\n    return a\ndef slope(a):  # σ′\n    return 1 + a**2\n"
    (tmp_path / "own_helpers.py").write_text(helpers, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    own = load(
        "import own_helpers as h\nf = lambda z: (h.act(z),) * 2\ng = lambda d, a: d * h.slope(a)"
    )
    del sys.modules["own_helpers"]
    verdict = ag.check_layer(own.f, own.g, X)
    assert "own_helpers.py, line 7" in verdict.text and "differences" not in verdict.text
    assert verdict.repair == "return 1 - a**2"


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("x.dot(w)", "x.dot(w.T)", 3, "The forward pass crashes. ValueError"),
        ("x, w = cache", "raise NotImplementedError", 5, "The backward pass is not written yet"),
        ("x, w = cache", "raise SystemExit", 5, "SystemExit"),
    ],
)
def test_a_crash_is_a_verdict_with_the_persons_line(old, new, line, words):
    verdict = affine(old, new)
    assert (verdict.ok, verdict.mistake, verdict.line, verdict.repair) == (
        False,
        "crash",
        line,
        None,
    )
    assert words in verdict.text


@pytest.mark.parametrize("returned", ["None", "None, None, None", "dout @ w.T, x.T @ dout", "'dx'"])
def test_a_gradient_that_is_not_given_is_not_right(returned, brief_search):
    old = "dout @ w.T, x.T @ dout, dout.sum(axis=0)"
    forward, backward = (
        getattr(load(AFFINE.replace(old, returned)), x) for x in ("forward", "backward")
    )
    assert not ag.check_layer(forward, lambda *args: backward(*args), X, W, B)


def test_wrt_lists_arguments_by_name_or_place():
    own = load(AFFINE)
    for wrt in (["b", "w"], [2, 1]):
        verdict = ag.check_layer(own.forward, lambda *a: own.backward(*a)[:0:-1], X, W, B, wrt=wrt)
        assert verdict.marks == {"b": "right", "w": "right"}
    with pytest.raises(ValueError, match="'bias', which is no float argument"):
        affine(wrt=["bias"])
    with pytest.raises(ValueError, match="None of the arguments is a float array"):
        affine(args=[np.ones((2, 2), int)] * 3)


def test_an_answer_that_matches_no_argument_is_named():
    verdict = ag.check_loss(lambda w: (np.sum(w**2), {"dw": 2 * w, "dz": w}), W)
    assert verdict and "'dz'" in verdict.text


def test_a_float_argument_may_get_a_gradient():
    assert ag.check_loss(lambda w, b: (np.sum(w * b), b + 0 * w, np.sum(w)), W, 0.5).marks == {
        "w": "right",
        "b": "right",
    }


def test_a_loss_layer_may_take_no_gradient_from_above():
    assert ag.check_layer(lambda x: (np.sum(x**2), x), lambda cache: 2 * cache, X)
    assert ag.check_layer(lambda x: (np.sum(x**2), x), lambda _, x: 2 * x, X)


def test_rows_columns_and_float32_are_right():
    assert affine("axis=0", "axis=0, keepdims=True", [x.astype("f4") for x in (X, W, B)])
    assert affine("x.dot(w) + b", "(x.dot(w) + b).astype(np.float32)")


def test_the_mean_in_the_weights_is_right_only_where_the_course_asks_for_it():
    change = "x.T @ dout, dout.sum(axis=0)", "x.T @ dout / len(x), dout.mean(axis=0)"
    assert affine(*change, mean_in_weights=True)
    undivided = (lambda x, w: (x @ w, (x, w))), (lambda d, c: (d @ c[1].T, c[0].T @ d))
    assert ag.check_layer(*undivided, X, W, mean_in_weights=True).marks["w"] == "wrong"


def test_a_tie_may_go_to_any_winner_but_not_to_each():
    tie = np.array([[3.0, 1.0], [0.0, 3.0]])
    last, each = (
        load(POOL.format("-1 - x.ravel()[::-1].argmax()")),
        load(POOL.format("x.ravel() == x.max()")),
    )
    assert ag.check_layer(last.forward, last.backward, tie)
    assert not ag.check_layer(lambda x: (np.max(x), x), lambda d, x: d * (x == x.max()), tie)
    assert ag.check_layer(each.forward, each.backward, X)


@pytest.mark.parametrize("slope", [0.0, 1.0])
def test_either_slope_of_a_kink_is_right(slope):
    x = np.array([-1.0, 0.0, 2.0])
    assert ag.check_layer(
        lambda x: (np.maximum(x, 0), x), lambda d, x: d * np.heaviside(x, slope), x
    )


def test_a_guard_in_a_logarithm_may_be_left_out_and_is_mentioned():
    verdict = ag.check_loss(lambda p: (np.sum(np.log(p + 1e-5)), 1 / p), np.array([0.2, 0.5, 0.1]))
    assert verdict and "guard in `log(p + 1e-5)`" in verdict.text


def test_the_given_numbers_hide_no_mistake():
    scaled = ag.check_layer(
        lambda x, g: (x * g, x), lambda d, x: (d, (d * x).sum(0)), X, np.ones(3)
    )
    rectified = ag.check_layer(lambda x: np.maximum(x, 0), lambda d, _: d, np.abs(X))
    assert not scaled and not rectified and "The given numbers hide this" in scaled.text


@pytest.mark.parametrize("lost", ["np.interp(x, [-9, 9], [-9, 9], period=99)", "x.data"])
def test_differences_serve_where_nodes_fail_or_lose_a_path(lost):
    own = load(f"import numpy as np\nforward = lambda x: (x * np.asarray({lost}), x)")
    right = ag.check_layer(own.forward, lambda d, x: 2 * d * x, X)
    assert right and "central differences" in right.text
    assert not ag.check_layer(own.forward, lambda d, x: d * x, X)


@pytest.mark.parametrize(
    "out",
    [
        "(x > 0).astype(float).__imul__(x) * 2 + (x < 0) * 2.0 * x",
        "np.eye(5, dtype=int).dot(x) * 2",
        "np.array([[2 * v.item() for v in row] for row in copy.deepcopy(x)])",
        "np.vectorize(lambda v: math.log(math.exp(float(v)) ** 2))(x)",
        "2 * np.lib.stride_tricks.as_strided(x, x.shape, x.strides)",
        "2 * x + 0 * np.random.default_rng(0).random((5, 5)).dot(x)",
        "__import__('numpy', globals()).array(x.tolist()) * 2 if numpy else 0",
    ],
)
def test_what_needs_plain_numbers_in_numpy_runs_on_nodes(out):
    own = load(f"import copy, math, numpy, numpy as np\nforward = lambda x: {out}")
    assert ag.check_layer(own.forward, lambda dout, _: 2 * dout, X).text == "dx is right."


def test_a_mask_from_a_generator_with_no_seed_is_judged():
    def forward(x):
        mask = np.random.default_rng().random(x.shape) > 0.5
        return x * mask, mask

    assert ag.check_layer(forward, lambda dout, mask: dout * mask, X)
    assert np.random.default_rng().random() != np.random.default_rng().random()


def test_the_reference_judges_the_forward_pass_apart():
    assert affine().forward is None and affine(reference=lambda x, w, b: x @ w + b).forward is True
    own = load(AFFINE.replace("+ b", "- b").replace("dout.sum", "-dout.sum"))
    args = own.forward, own.backward, X, W, np.zeros(4)
    verdict = ag.check_layer(*args, reference=lambda x, w, b: x @ w + b)
    assert (verdict.ok, verdict.forward, set(verdict.marks.values())) == (False, False, {"right"})
    assert verdict.repair == "return x.dot(w) + b, (x, w)"


def test_a_line_with_a_comprehension_is_mended():
    own = load("""import numpy as np
def loss(x):
    return np.sum(x**3), np.array([3 * v for v in x])
""")
    assert "for v in x" in ag.check_loss(own.loss, B).repair


def test_a_repair_never_rests_on_sizes_that_happen_to_be_equal():
    own = load("""import numpy as np
def loss(x):
    rows, columns = x.shape
    return np.sum(np.mean(x**2, axis=1)), 2 * x
""")
    repair = ag.check_loss(own.loss, X[:3]).repair
    assert repair.endswith("2 * x / columns")


def test_changes_that_loop_for_ever_or_fill_the_memory_cost_nothing_else():
    own = load("""import numpy as np
def forward(x, huge):
    return np.cumsum(x) ** 2, (x, huge)
def backward(dout, cache):
    x, huge = cache
    dx, i = np.ones(len(x)), 0
    grown = dout * x.cumsum()
    while i < len(x):
        try:
            dx[i] = np.sum(grown[i:])
        except BaseException:
            pass
        i += 1
    return dx
""")
    tracemalloc.start()
    try:
        verdict = ag.check_layer(own.forward, own.backward, B, 10**9)
        assert "2 * " in verdict.repair and tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()


def test_a_text_that_is_no_longer_the_codes_gives_no_repair():
    own = load(AFFINE.replace("x.T @", "-x.T @"), "<edited>")
    load(AFFINE.replace("dout @ w.T", "-dout @ w.T"), "<edited>")
    verdict = ag.check_layer(own.forward, own.backward, X, W, B)
    assert not verdict and verdict.repair is None
