"""`jit` does what the function does, or raises `JitError`. Each comparison runs over six calls."""

import copy
import dataclasses
import functools
import gc
import inspect
import math
import pickle
import sys
import threading
import types
import warnings
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fractions import Fraction
from multiprocessing import get_context

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn

from .steps import training_step

SCALE = 2
TABLE = np.ones(3)


def recordings(f):
    return f._recordings


def refused_at(text, f, *args):
    with pytest.raises(ag.JitError) as caught:
        f(*args)
    assert text in str(caught.value).splitlines()[-1]
    return str(caught.value)


def training(optimizer=nn.Adam, **options):
    model = nn.MLP([3, 5, 2], seed=0, **options)
    return model, optimizer(model.parameters(), 0.05)


def batches(count=6, rows=4):
    rng = np.random.default_rng(1)
    return [(rng.normal(size=(rows, 3)), rng.random((rows, 2))) for _ in range(count)]


@pytest.mark.parametrize("order", ["bsz", "zbs", "bs", "b", "bbsz", "bzbs"])
@pytest.mark.parametrize("kind", [nn.MLP, nn.ScalarMLP])
def test_effects_match_eager_wherever_zero_grad_stands(jit, order, kind):
    def history(compile):
        model = kind([3, 5, 2], seed=0)
        optimizer = nn.Adam(model.parameters(), 0.05)

        @compile
        def step(x, y):
            loss = nn.mse_loss(model(x), y)
            for letter in order:
                {"b": loss.backward, "s": optimizer.step, "z": optimizer.zero_grad}[letter]()
            return loss

        for x, y in batches():
            yield step(x, y).item()
            for p in model.parameters():
                yield p.data
                yield np.nan if p.grad is None else p.grad
        yield from (x for x in optimizer.state_dict().values())

    # Listed first, so that an array that is overwritten later would show.
    for found, expected in zip(list(history(jit)), list(history(lambda f: f)), strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


def test_the_backend_is_named(backend):
    assert ag.jit(abs, backend=backend).backend == backend
    with pytest.raises(ValueError, match="'auto', 'native' or 'numpy'"):
        ag.jit(abs, backend="gpu")
    with pytest.raises(TypeError, match="takes a function"):
        ag.jit(3)


def test_arrays_floats_and_nodes_are_live_inside_containers(jit):
    f = jit(lambda d, *, k: d["a"] * d["b"][0] + d["b"][1] * k)
    for i in range(6):
        d = {"a": np.arange(3.0) + i, "b": [0.5 * i, ag.Tensor([1.0, 2.0, i])]}
        assert_allclose(f(d, k=i + 0.25).data, d["a"] * 0.5 * i + d["b"][1].data * (i + 0.25))
        assert type(d["a"]) is np.ndarray and type(d["b"][0]) is float
    assert recordings(f) == 1


def test_any_memory_layout_runs_the_same_program(jit):
    f, base = jit(lambda x: (x * x).sum(0)), np.arange(48.0).reshape(6, 8)
    frozen = base[:3, :4].copy()
    frozen.flags.writeable = False
    misaligned = np.zeros(97, np.uint8)[1:].view(float).reshape(3, 4)
    misaligned[...] = 3
    layouts = [base[::2, ::2], base[:4, :3].T, base[2::-1, :4], frozen, misaligned]
    for x in [*layouts, np.broadcast_to(2.0, (3, 4)), pickle.loads(pickle.dumps(frozen))]:
        assert_array_equal(f(x), (x * x).sum(0))
    assert recordings(f) == 1
    assert_array_equal(f(frozen.astype(">f8")), f(frozen))


def test_integer_and_boolean_arrays_keep_their_dtype(jit):
    doubled, flipped = jit(lambda i, b: (i * 2, ~b))(np.arange(3, dtype=np.int16), np.eye(2) > 0)
    assert (doubled.dtype, doubled.tolist()) == (np.int16, [0, 2, 4])
    assert (flipped.dtype, flipped.tolist()) == (bool, [[False, True], [True, False]])


def test_a_changed_global_or_closed_over_number_is_used(jit, monkeypatch):
    k = 2
    f = jit(lambda x: x * k * SCALE)
    assert f(1.0) == 4
    k = 5
    assert f(1.0) == 10
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert f(1.0) == 15


def test_guards_tell_equal_numbers_of_another_type_or_sign_apart(jit):
    k = 0.0
    f = jit(lambda x: x / k)
    assert f(np.ones(1)) == np.inf
    k = -0.0
    assert f(np.ones(1)) == -np.inf
    g = jit(lambda x, n: x * n)
    assert [g(np.arange(2), n).dtype.kind for n in (1, True, 1.0)] == ["i", "i", "f"]


@dataclasses.dataclass(slots=True)
class Settings:
    gain: float
    offsets: np.ndarray


class Filter:
    gain = 2.0

    @property
    def twice(self):
        return 2 * self.gain

    def __call__(self, x):
        return x * self.twice


def test_state_is_followed_through_helpers_objects_partials_and_transforms(jit, monkeypatch):
    settings, box, rates = Settings(2.0, np.zeros(2)), types.SimpleNamespace(k=1), {"a": [1.0]}
    filtered, weights = Filter(), np.ones(2)

    def helper(x, weights, shift=np.zeros(2)):  # noqa: B008
        return filtered(x) * weights * box.k * rates["a"][0] + settings.offsets + shift

    partial = functools.partial(helper, weights=weights)
    plain = ag.value_and_grad(lambda x: (partial(x) ** 2).sum() * settings.gain)
    f, x = jit(plain), np.array([1.0, 2.0])
    changes = [
        lambda: None,
        lambda: setattr(settings, "gain", 3.0),
        lambda: settings.offsets.fill(0.5),
        lambda: setattr(box, "k", 4),
        lambda: rates["a"].__setitem__(0, -1.0),
        lambda: monkeypatch.setattr(Filter, "gain", 7.0),
        lambda: setattr(filtered, "gain", 0.1),
        lambda: weights.fill(9.0),
        lambda: helper.__defaults__[0].fill(2.0),
    ]
    for change in changes:
        change()
        for found, expected in zip(f(x), plain(x), strict=True):
            assert_allclose(found, expected)


def test_state_is_followed_through_constructors_operators_and_reflection(jit):
    settings, k, table = Settings(2.0, np.zeros(2)), 1.0, {"a": 1}
    lookup = table.get

    class Scaled:
        def __init__(self, x):
            self.x = k * x

        def __matmul__(self, other):
            return self.x * other * Filter.gain * helper.shift

    def helper(x):
        return (Scaled(x) @ lookup("a")) * dataclasses.astuple(frozen)[0] * getattr(settings, name)

    frozen, name, helper.shift = dataclasses.make_dataclass("Point", ["p"])(1.0), "gain", 1
    f = jit(helper)
    assert f(1.0) == 4
    k = 2.0
    assert f(1.0) == 8
    table["a"] = 2
    assert f(1.0) == 16
    frozen.p = 2.0
    assert f(1.0) == 32
    settings.gain = 4.0
    assert f(1.0) == 64
    helper.shift = 2
    assert f(1.0) == 128


def test_a_refusal_cannot_be_swallowed(jit):
    def safe(v):
        try:
            return math.exp(v)
        except Exception:
            return 1e10

    refused_at("math.exp(v)", jit(safe), 1.0)


def test_an_argument_whose_changes_cannot_be_seen_is_refused(jit):
    with pytest.raises(ag.JitError, match="argument 0 is a float64 MaskedArray"):
        jit(lambda c: c[0])(np.ma.ones(1))
    assert jit(lambda x, k, part: x[part] * float(k))(np.ones(2), Fraction(1, 2), slice(1)) == 0.5


def test_numpy_gives_its_own_numbers_for_a_live_float(jit):
    product, flipped = jit(lambda k: (np.ones(1, np.float32) * np.exp(k), ~(np.exp(k) > 1)))(1.0)
    assert (product.dtype, flipped) == (np.float64, False)


def test_a_captured_array_is_live(jit, monkeypatch):
    f = jit(lambda x: x * TABLE)
    for i in range(6):
        monkeypatch.setitem(globals(), "TABLE", np.full(3, float(i)))
        TABLE[0] = -1
        assert_array_equal(f(2.0), [-2, 2 * i, 2 * i])
    assert recordings(f) == 1


def test_rate_assignments_and_loads_need_no_recording(jit):
    def losses(compile):
        model, optimizer = training()
        start = model.state_dict(), optimizer.state_dict()
        step, found = compile(training_step(model, optimizer)), []
        for i, (x, y) in enumerate(batches(8)):
            optimizer.lr = 0.01 * (i + 1)
            if i == 3:
                model.layers[0].weight.data = np.ones((5, 3))
            if i == 5:
                model.load_state_dict(start[0])
                optimizer.load_state_dict(start[1])
            found.append(float(step(x, y).item()))
        return found, step

    compiled, step = losses(jit)
    assert_allclose(compiled, losses(lambda f: f)[0], rtol=1e-10)
    assert recordings(step) == 1


def test_an_undisturbed_step_runs_as_much_python_for_any_number_of_parameters():
    pytest.importorskip("llvmlite", minversion="0.44")
    if not pytest.importorskip("autograd_lite.native.entry").MAY_READ_SLOTS:
        pytest.skip("native code does not read this Python's objects")

    def lines_run(depth):
        model, lines, before = nn.MLP([3] * depth + [2], seed=0), [], sys.gettrace()
        step, (x, y) = ag.jit(training_step(model, nn.Adam(model.parameters()))), batches()[0]
        step(x, y)
        sys.settrace(trace := lambda *event: lines.append(event[1]) or trace)
        try:
            step(x, y)
        finally:
            sys.settrace(before)
        return lines.count("line")

    assert lines_run(1) == lines_run(6) < 25


def assign_an_item(w):
    with ag.no_grad():
        w[0, 0] = 2.0


@pytest.mark.parametrize(
    "disturb",
    [
        assign_an_item,
        lambda w: (w * w).sum().backward(),
        lambda w: w[1],
        lambda w: w.data.fill(0.5),
        lambda w: (w * w).sum(),
        lambda w: setattr(w, "requires_grad", not w.requires_grad),
        lambda w: setattr(w, "grad", np.ones(w.shape)),
    ],
)
def test_steps_in_a_row_notice_what_is_done_to_a_parameter_between_them(disturb):
    def history(compile):
        model, optimizer = training(nn.SGD)
        step, w, kept = compile(training_step(model, optimizer)), model.layers[0].weight, []
        for i, (x, y) in enumerate(batches(9)):
            yield step(x, y).item()
            if i % 3 == 2:
                kept.append(disturb(w))
        yield from (x.data for x in (w, *kept) if x is not None)

    for found, expected in zip(history(ag.jit), history(lambda f: f), strict=True):
        assert_allclose(found, expected, rtol=1e-9)


def test_module_attributes_mode_and_freezing_are_guarded(jit):
    def outputs(compile):
        model = nn.Sequential(nn.Linear(3, 4, seed=0), nn.Dropout(0.5, seed=1))

        @compile
        def f(x):
            model.zero_grad()
            y = (model(x) ** 2).sum()
            y.backward()
            return y

        changes = [model.train, model.train, model.eval, model.train]
        changes += [lambda: setattr(model[1], "p", 0.2), lambda: model.layers.append(ag.tanh)]
        changes += [lambda: setattr(model[0].bias, "requires_grad", False)]
        for change in changes:
            change()
            model[0].bias.grad = None
            yield f(np.ones((2, 3))).item(), model[0].bias.grad is None

    assert_allclose(list(outputs(jit)), list(outputs(lambda f: f)))


def test_eval_inside_the_function_is_repeated(jit):
    model = nn.Dropout()
    f = jit(lambda x: model.eval()(x) + 1)
    for _ in range(3):
        model.train()
        assert_array_equal(f(np.ones(9)), 2)
        assert not model.training


def test_aliased_arguments_share_their_gradient(jit):
    w = ag.Tensor([3.0], requires_grad=True)
    optimizer = nn.SGD([w], 0.0)

    @jit
    def f(a, b):
        optimizer.zero_grad()
        (a * b).sum().backward()

    def fresh():
        return ag.Tensor([2.0], requires_grad=True)

    a, b = fresh(), fresh()
    f(a, b)
    assert (a.grad, b.grad) == (2, 2)
    f(a := fresh(), a)
    assert a.grad == 4
    for _ in range(2):
        f(w, b := fresh())
        assert (w.grad, b.grad) == (2, 3)


def test_state_that_swaps_or_is_also_an_argument(jit):
    a, b = ag.Tensor([1.0, 2.0]), ag.Tensor([3.0, 4.0])

    @jit
    def f(x):
        a.data, b.data = b.data[::-1] + x, a.data
        return x

    for _ in range(6):
        old_a, old_b = a.data.copy(), b.data.copy()
        assert_array_equal(f(a.data), old_a)
        assert_array_equal([a.data, b.data], [old_b[::-1] + old_a, old_a])


def test_updates_by_hand(jit):
    w, v = ag.Tensor([1.0, 2.0], requires_grad=True), ag.Value(1.0)

    @jit
    def step(w):
        ((w.T @ w) + v * v).backward()
        w.data -= 0.1 * w.grad
        with ag.no_grad():
            w -= 0.1 * w.grad
        v.data -= 0.25 * v.grad
        w.grad, v.grad = None, 0.0

    for _ in range(6):
        step(w)
    assert_allclose(w.data, np.array([1.0, 2.0]) * 0.6**6)
    assert v.data == 0.5**6


@pytest.mark.parametrize("size", [1, 10_000])
def test_a_compiled_step_stamps_its_leaves_and_leaves_old_arrays_alone(jit, size):
    w = ag.Tensor(np.full(size, 3.0), requires_grad=True)
    grow = jit(lambda: setattr(w, "data", w.data + 1))
    grow()
    y, view = (w * w).sum(), w.data[:][:1]
    grow()
    assert (view, w.data[0]) == (4, 5)
    with pytest.raises(RuntimeError, match="changed"):
        y.backward()


WRITES = [
    "w.data[0] += 1",
    "w.data -= g",
    "w.data -= g; w.data = w.data * 2",
    "w.data[:1] *= 3",
    "old = w.data.copy(); w.data[0] += 9; w.data = old",
    "w.data[0] += 1; w[1] += 2; w.data[1] += 4",
    "w -= g",
    "w.data = w.data - g",
    "w.grad *= 2",
    "w.grad[0] += 5",
    "w.grad += g; w.grad = None; w.grad = g",
]


@pytest.mark.parametrize("is_passed", [False, True])
@pytest.mark.parametrize("text", WRITES)
def test_a_write_shows_in_the_arrays_that_were_taken_as_it_does_eagerly(jit, text, is_passed):
    def history(compile):
        w = ag.Tensor([3.0, 2.0], requires_grad=is_passed)
        w.grad, taken = np.ones(2), []
        exec(f"def f(g, w=w): {text}", scope := {"w": w})
        f = compile(scope["f"])
        for call in range(8):
            if call % 4 == 2:
                taken += w.data[::-1], w.grad
            with ag.no_grad():
                f(np.ones(2), *[w] * is_passed)
            yield [np.asarray(x).tolist() for x in (w.data, w.grad, *taken)]
            if call % 4 == 3:
                taken.clear()

    assert list(history(jit)) == list(history(lambda f: f))


def test_a_write_into_an_array_that_nobody_holds_needs_no_other_program(jit, capsys):
    w = ag.Tensor([3.0, 2.0])

    @jit
    def f():
        print("recording")
        w.data -= 1

    for _ in range(6):
        f()
    assert (w.data.tolist(), capsys.readouterr().out) == ([-3, -4], "recording\n")


def test_each_of_many_steps_in_a_row_stamps_its_leaves(jit):
    w = ag.Tensor([3.0], requires_grad=True)
    grow = jit(lambda: setattr(w, "data", w.data + 1))
    for _ in range(3):
        y = (w * w).sum()
        grow()
        with pytest.raises(RuntimeError, match="changed"):
            y.backward()


def test_results_are_fresh_and_carry_no_graph(jit):
    w = ag.Tensor([1.0, 2.0], requires_grad=True)
    f = jit(lambda x: ((w * x).sum(), x, x, x.T, np.ones(2)))
    results = [f(np.full(2, float(i))) for i in range(5)]
    assert [float(r[0]) for r in results] == [0, 3, 6, 9, 12]
    arrays = [a for r in results for a in r[1:]]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    loss = results[1][0]
    with pytest.raises(RuntimeError, match="jit"):
        (loss + w.sum()).backward()
    assert w.grad is None
    (loss.detach() * w.sum()).backward()
    assert_array_equal(w.grad, 3)


def test_grad_mode_is_guarded(jit):
    w = ag.Value(2.0)
    f = jit(lambda: (w * w).requires_grad)
    with ag.no_grad():
        assert f() is False
    assert f() is True


def test_it_is_inlined_in_transforms_and_in_other_jits(jit):
    k = 1.0
    cube = jit(lambda x: k * x**3)
    assert ag.grad(ag.grad(cube))(2.0) == 12
    outer = jit(lambda x: cube(x) + 1)
    assert outer(2.0) == 9
    k = 2.0
    assert outer(2.0) == 17


def test_branching_and_reading_are_refused_with_the_line(jit):
    def branch(x):
        return 2 * x if x > 0 else -5 * x

    assert "where" in refused_at("2 * x if x > 0", jit(branch), 1.0)
    refused_at("2 * x if x > 0", jit(branch), ag.Value(1.0))
    refused_at("x.sum().item()", jit(lambda x: x.sum().item()), ag.Tensor([1.0]))
    assert "shape" in refused_at("x[x > 0]", jit(lambda x: x[x > 0]), np.ones(2))


def test_python_side_effects_are_refused_and_undone(jit):
    log, count = [], 0

    def logs(x):
        log.append(x)
        return x

    def counts(x):
        nonlocal count
        count += 1
        return x

    def overwrites(x):
        x += 1

    refused_at("log.append(x)", jit(logs), 1.0)
    refused_at("count += 1", jit(counts), 1.0)
    refused_at("x += 1", jit(overwrites), np.zeros(2))
    assert (log, count) == ([], 0)


def test_an_outside_inner_node_is_data_but_cannot_be_swept(jit):
    w = ag.Value(3.0)
    h = w * w
    assert jit(lambda x: x * h)(2.0).data == 18
    refused_at("(x * h).backward()", jit(lambda x: (x * h).backward()), 2.0)


def test_a_failed_recording_or_check_changes_nothing(jit):
    model, optimizer = training(activation="relu")

    def step(x, labels, fail):
        nn.mse_loss(model(x), x[:, :2]).backward()
        optimizer.step()
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(x), labels)
        return loss.item() if fail else loss

    step, x = jit(step), np.ones((2, 3))
    step(x, np.array([0, 1]), False)
    before = copy.deepcopy((model.state_dict(), optimizer.state_dict()))
    with pytest.raises(ag.JitError):
        step(x, np.array([0, 1]), True)
    with pytest.raises(ValueError, match="outside 0…1"):
        step(x, np.array([0, 2]), False)
    np.testing.assert_equal((model.state_dict(), optimizer.state_dict()), before)


def test_a_bad_index_raises_in_a_later_call(jit):
    f = jit(lambda x, i: x[i] * 2)
    assert f(np.arange(3.0), np.array([-1])) == 4
    with pytest.raises(IndexError):
        f(np.arange(3.0), np.array([3]))


def test_a_primitive_whose_shape_depends_on_the_data_is_refused(jit):
    positives = jit(ag.primitive(lambda x: x[x > 0], lambda g, out, x: g))
    assert_array_equal(positives(np.array([1.0, 2.0])), [1, 2])
    with pytest.raises(ag.JitError, match="shape"):
        positives(np.array([1.0, -2.0]))


def test_repeated_recording_warns_and_the_cache_is_bounded():
    f = ag.jit(lambda x, n: x * n, backend="numpy")
    with pytest.warns(UserWarning, match="argument 1"):
        assert [f(1.0, n) for n in range(100)] == list(range(100))
    assert len(f._caches[True]) == 32


def test_a_method_can_be_decorated(jit):
    class Scaler:
        def __init__(self, k):
            self.k = k

        @jit
        def scale(self, x):
            return self.k * x

    assert [Scaler(k).scale(2.0) for k in (1, 3)] == [2, 6]
    assert list(inspect.signature(Scaler(1).scale).parameters) == ["x"]


def test_threads_share_one_function(jit):
    total, barrier = ag.Tensor(np.zeros(100)), threading.Barrier(4)

    @jit
    def add(x):
        total.data = total.data + x * TABLE[0]
        return np.exp(x)

    def work(k):
        barrier.wait()
        return all(np.allclose(add(np.full(100, k)), np.exp(k)) for _ in range(200))

    with ThreadPoolExecutor(4) as pool, warnings.catch_warnings(action="error"):
        assert all(pool.map(work, [1.0, 2.0, 3.0, 4.0]))
    assert_array_equal(total.data, 2000)


def test_a_process_pool_takes_a_compiled_model(jit):
    model, _ = training()
    f, xs = jit(model), [x for x, _ in batches(3)]
    f(xs[0])
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        for x, y in zip(xs, pool.map(f, xs), strict=True):
            assert_allclose(y.data, model.predict(x))


def test_a_long_chain_of_scalars(jit):
    def decay(k, steps=5000):
        y = 1.0
        for _ in range(steps):
            y = y - k * y / steps
        return y

    f = jit(ag.value_and_grad(decay))
    for k in (0.5, 1.0, 2.0):
        assert_allclose(f(k), [(1 - k / 5000) ** 5000, -((1 - k / 5000) ** 4999)], rtol=1e-10)


def test_a_view_from_outside_of_a_tensor_that_changes_is_refused(jit):
    w = ag.Tensor([1.0, 2.0])
    first = w[:1]
    with pytest.raises(ag.JitError, match="view"):
        jit(lambda: setattr(w, "data", w.data + 1) or first.data * 1)()
    assert w.data.tolist() == [1, 2]


@pytest.mark.parametrize("view", [lambda w: w[:1], lambda w: w.T, lambda w: w.reshape(-1)])
def test_the_data_of_a_view_is_read_only_as_in_eager_code(jit, view):
    w = ag.Tensor([[1.0, 2.0], [3.0, 4.0]])

    def write(x):
        view(w).data[0] = x

    with pytest.raises(ValueError, match="read-only"):
        write(9.0)
    with pytest.raises(ag.JitError, match="read-only"):
        jit(write)(9.0)
    assert_allclose(jit(lambda x: view(w).data * x)(2.0), view(w.data) * 2)


def test_the_arguments_of_the_recorded_call_are_not_kept_alive(jit):
    f, x, w = jit(lambda pair: pair[0] * pair[1]), np.ones(2), ag.Tensor([1.0, 2.0])
    f([x, w])
    alive = weakref.ref(x), weakref.ref(w)
    del x, w
    gc.collect()
    assert [ref() for ref in alive] == [None, None]


def test_live_integers_can_be_shifted(jit):
    f = jit(lambda x, i: x[i >> 1] + x[(1 << i) % 4] + (i << 2))
    assert [f(np.arange(4.0), np.array(i)) for i in range(4)] == [1, 6, 9, 13]


@dataclasses.dataclass
class Line:
    slope: float
    offsets: np.ndarray
    name: str = "line"


def test_a_dataclass_goes_in_and_out_with_one_recording(jit):
    f = jit(ag.grad(lambda line: line.slope**2 if line.name else 0.0))
    for k in (1.0, 2.0, 3.0):
        found = f(Line(k, np.full(2, k)))
        assert (found.slope, found.offsets.tolist(), found.name) == (2 * k, [0, 0], "line")
    assert recordings(f) == 1
    branching = jit(lambda line: line.offsets if line.slope > 1 else -line.offsets)
    assert [branching(Line(k, np.ones(1)))[0] for k in (2.0, 0.0)] == [1, -1]


@pytest.mark.parametrize("gated", [ag.gelu, ag.silu])
def test_a_gate_of_one_number_gives_a_number(gated, jit):
    assert type(jit(lambda x: gated(2 * x))(np.array(0.3, np.float32))) is np.float32


def test_batches_with_and_without_ignored_labels_may_come_in_any_order(jit):
    def run(compile, order):
        model = nn.MLP([3, 8, 4], activation="relu", seed=0)
        optimizer, x = nn.Adam(model.parameters(), 0.1), np.sin(np.arange(15.0)).reshape(5, 3)

        @compile
        def step(x, y):
            loss = nn.cross_entropy(model(x), y)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss

        losses = [step(x, np.array([0, 1, 2, 3, last])).item() for last in order]
        return [*losses, *model.parameters()[0].data.ravel()]

    for order in ([0, 1, -100, 2, -100, -100, 3], [-100, 0, 1, -100, 2, 3]):
        np.testing.assert_allclose(run(jit, order), run(lambda f: f, order), 1e-9)
