"""A long loop with no `jit` is handed to native code, and nobody can tell but by the rounding."""

import copy
import gc
import math
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import autograd_lite as ag
import nn
from autograd_lite import handover
from autograd_lite.engine import tally

Executable = pytest.importorskip("autograd_lite.native", exc_type=ImportError).Executable


@pytest.fixture
def native_calls(monkeypatch):
    calls, real = [], Executable.run
    monkeypatch.setattr(Executable, "in_place", lambda *args: None)
    monkeypatch.setattr(Executable, "run", lambda *args: calls.append(1) or real(*args))
    return calls


@pytest.fixture
def both_ways(monkeypatch, native_calls):
    """Runs optimizers on NumPy, and then handed over at once. Gives the number of native calls."""

    def run(work):
        found = []
        monkeypatch.setattr(handover, "PRICE", 0.0)
        monkeypatch.setattr(handover, "PRICE_OF_A_PART", 0.0)
        for fewest in (math.inf, 1):
            monkeypatch.setattr(handover, "FEWEST_CALLS", fewest)
            found.append([np.array(x) for x in work()])
        for slow, quick in zip(*found, strict=True):
            np.testing.assert_array_equal(quick, slow, strict=True)
        return len(native_calls)

    return run


def numbers(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def stepped(make, between=lambda optimizer, step: None, dtype=np.float32):
    params = [nn.Parameter(numbers(*shape), dtype=dtype) for shape in [(211, 157), (7,), ()]]
    params.append(ag.Value(0.5))
    optimizer, held = make(params), []
    for step in range(6):
        for p in params:
            p.grad = numbers(*p.shape, dtype=dtype, seed=step) ** 9 if p.shape else 0.1 * step
        between(optimizer, step)
        held.append(params[1].data)
        optimizer.step()
    assert type(params[-1].data) is float
    return [*(p.data for p in params), *held, *optimizer.state_dict().values()]


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda p: nn.SGD(p, 0.1, momentum=0.9, weight_decay=0.01), np.float32),
        (lambda p: nn.AdamW([{"params": p[:1], "lr": 0.1}, {"params": p[1:]}]), np.float32),
        (nn.Adam, np.float64),
        (nn.Adadelta, np.float32),
    ],
)
def test_an_optimizer_steps_to_the_same_bits_and_spares_arrays_that_are_held(
    both_ways, make, dtype
):
    assert both_ways(lambda: stepped(make, dtype=dtype)) == 5


def test_an_optimizer_follows_a_new_rate_a_new_setting_and_a_missing_gradient(both_ways):
    def change(optimizer, step):
        optimizer.lr = 0.1 / (step + 1)
        optimizer.betas = (0.9 if step < 3 else 0.5, 0.99)
        if step == 4:
            optimizer.param_groups[0]["params"][0].grad = None

    assert both_ways(lambda: stepped(nn.Adam, change)) >= 2


def test_a_formula_that_native_code_would_round_otherwise_stays_with_numpy(both_ways):
    class Squashed(nn.Optimizer):
        elementwise = True

        def update(self, theta, grad):
            return (theta - self.lr * np.tanh(grad),)

    assert both_ways(lambda: stepped(lambda p: Squashed(p, 0.1))) == 0


def test_an_optimizer_that_was_handed_over_can_be_copied_and_is_freed(both_ways):
    def work():
        w = nn.Parameter(numbers(5))
        optimizer = nn.Adam([w])
        for _ in range(3):
            w.grad = numbers(5)
            optimizer.step()
        twins = copy.deepcopy(optimizer), pickle.loads(pickle.dumps(optimizer))
        alive = weakref.ref(optimizer)
        del optimizer
        gc.collect()
        assert alive() is None
        return [x for twin in twins for x in twin.state_dict().values()]

    assert both_ways(work) == 2


@pytest.fixture
def impatient(monkeypatch):
    """A run is long after one step, and a piece is compiled once it has come."""
    monkeypatch.setattr(handover, "FEWEST_CALLS", math.inf)
    for name in ("FEWEST_SWEEPS", "LONG_RUN", "PRICE_OF_A_NODE", "FEWEST_ELEMENTS"):
        monkeypatch.setattr(tally, name, 0)
    monkeypatch.setattr(tally, "PRICE", 1e-9)
    monkeypatch.setattr(tally, "OFTEN", 1)


def warmed(params, loss_of):
    """An optimizer after which `loss_of()` is native code. It has not moved the `params`."""
    optimizer = nn.SGD(params, 0.0)
    for _ in range(2):
        loss_of().backward()
        optimizer.step()
        optimizer.zero_grad()
    return optimizer


def nodes_behind(root):
    found = [root]
    for node in found:
        found += [x for x in node.inputs if all(x is not y for y in found)]
    return found


def convolutions_and_attention():
    options = {"seed": 0, "dtype": np.float32}
    first, second = nn.Conv2d(1, 3, 3, **options), nn.Conv2d(3, 8, 3, padding=1, **options)
    norm = nn.BatchNorm2d(8, dtype=np.float32)
    attention = nn.MultiheadAttention(8, 2, batch_first=True, **options)

    def loss_of(x):
        pooled = ag.max_pool2d(ag.relu(norm(second(first(x)))), 2)
        tokens = ag.gelu(pooled.reshape(6, 8, -1).swapaxes(1, 2))
        logits = attention(tokens, tokens, tokens, is_causal=True)[0].mean(1)
        return nn.cross_entropy(logits, np.arange(6))

    layers = first, second, norm, attention
    return [p for layer in layers for p in layer.parameters()], loss_of, numbers(6, 1, 12, 12)


def recurrence():
    layer = nn.LSTM(5, 29, seed=0)
    return layer.parameters(), lambda x: (layer(x)[0] ** 2).mean(), numbers(9, 19, 5, dtype=float)


def own_operation_in_the_middle():
    a, b = (nn.Parameter(numbers(40, 40, seed=seed) / 6, dtype=np.float32) for seed in (1, 2))
    gain = ag.Value(0.7)
    cube = ag.primitive(lambda x: x**3, lambda g, out, x: 3 * g * x**2)

    def loss_of(x):
        h = ag.tanh(ag.sin(x @ a) @ a)
        y = (cube(h) * gain * (x > 0) + h) @ b
        y[:, 0] = y[:, 1] * float(x[0, 0])
        return ag.logsumexp(y[y > -9] * 0.1) + ag.sigmoid(y @ b).mean()

    return [a, b, gain], loss_of, numbers(200, 40) / 4


@pytest.mark.parametrize(
    "model", [convolutions_and_attention, recurrence, own_operation_in_the_middle]
)
def test_each_node_has_numpys_numbers_and_gradient_even_if_read_after_a_step(
    impatient, native_calls, model
):
    params, loss_of, x = model()
    (loss := loss_of(2 * x)).backward()
    expected = [(y.op, np.array(y.data), copy.copy(y.grad)) for y in nodes_behind(loss)]
    for p in params:
        p.grad = None if p.shape else 0.0
    optimizer = warmed(params, lambda: loss_of(x))

    before = len(native_calls)
    (loss := loss_of(2 * x)).backward()
    assert len(native_calls) >= before + 2
    optimizer.lr = 0.5
    optimizer.step()
    for node, (op, data, grad) in zip(nodes_behind(loss), expected, strict=True):
        assert node.op == op
        if node.inputs:
            np.testing.assert_allclose(node.data, data, 1e-4, 1e-5, strict=True)
        if node.requires_grad:
            np.testing.assert_allclose(node.grad, grad, 1e-4, 2e-6, strict=True)


@pytest.fixture
def layer(impatient):
    """Weights, an input and a loss that is native code."""
    w, x = nn.Parameter(numbers(60, 60, dtype=float) / 8).named("w"), numbers(90, 60, dtype=float)

    def loss_of():
        return (ag.tanh((x @ w).named("z") + 1) ** 2).mean()

    warmed([w], loss_of)
    return w, x, loss_of


def test_draw_derive_and_check_see_the_same_graph(layer, native_calls):
    w, x, loss_of = layer
    (quick := loss_of()).backward()
    assert len(native_calls) == 2
    seen = str(ag.derive(quick)), ag.draw(quick).dot
    z = x @ w.data + 1
    assert ag.check(quick, {w: x.T @ (2 * np.tanh(z) / np.cosh(z) ** 2) / z.size})

    nn.SGD([w], 0.0).zero_grad()  # a new optimizer has not run for long
    (slow := loss_of()).backward()
    assert len(native_calls) == 2
    assert (str(ag.derive(slow)), ag.draw(slow).dot) == seen


def test_two_sweeps_add_up_in_a_leaf_but_not_in_an_inner_node(layer):
    w, _, loss_of = layer
    (loss := loss_of()).backward()
    once, z = w.grad.copy(), next(x for x in nodes_behind(loss) if x.label == "z")
    inner = z.grad.copy()
    loss.backward()
    np.testing.assert_array_equal(w.grad, 2 * once)
    np.testing.assert_array_equal(z.grad, inner)


@pytest.mark.parametrize("is_held_before", [False, True])
def test_a_later_write_changes_no_result_and_stops_the_sweep(layer, is_held_before):
    w, x, _ = layer
    held, expected = w.data if is_held_before else None, x @ w.data
    y = x @ w
    x[:] = 0
    (held if is_held_before else w.data)[:] = 1
    np.testing.assert_allclose(y.data, expected)
    np.testing.assert_array_equal((w * 2).data, 2)
    with pytest.raises(RuntimeError, match="was changed"):
        y.sum().backward()


def test_a_write_into_a_result_reaches_its_later_uses_alone(layer):
    w, x, _ = layer
    y = x @ w
    earlier, expected = y + 1, x @ w.data + 1
    y.data[:] = 0
    np.testing.assert_array_equal((y + 1).data, 1)
    np.testing.assert_allclose(earlier.data, expected)


def test_what_is_a_view_stays_as_in_numpy(layer):
    w, *_ = layer
    for y in (w.T * 2, w.data.T * 2):
        y.reshape(-1)[0] = 7
        y.T.reshape(-1)[1] = 7
        assert (y[0, 0] == 7, y[1, 0] == 7) == (False, True)


def test_a_mistake_raises_at_its_own_line(layer):
    w, x, _ = layer
    with pytest.raises(IndexError):
        (x @ w)[np.array([90])]
    with pytest.raises(ValueError, match="do not broadcast"):
        x @ w + np.ones(7)


def test_a_nan_that_is_left_out_reaches_no_gradient(impatient, native_calls):
    x = nn.Parameter(numbers(200, 200), dtype=np.float32)
    warmed([x], loss_of := lambda: ag.where(x > 0, ag.sqrt(x * 1.0), 0.0).sum())
    loss_of().backward()
    assert len(native_calls) == 2
    np.testing.assert_allclose(x.grad, (x.data > 0) * 0.5 / np.sqrt(abs(x.data)), 1e-6)


def test_threads_may_share_a_model(layer):
    w, _, loss_of = layer
    loss_of().backward()
    expected = 21 * w.grad
    threads = [
        threading.Thread(target=lambda: [loss_of().backward() for _ in range(5)]) for _ in range(4)
    ]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    np.testing.assert_allclose(w.grad, expected)


def test_a_new_optimizer_begins_anew_as_it_would_on_a_loaded_model(layer, native_calls):
    w, _, loss_of = layer
    nn.Adam([w])
    loss_of().backward()
    assert not native_calls


def test_jit_and_a_failed_load_leave_the_counts_alone(layer, native_calls):
    w, _, loss_of = layer
    optimizer = warmed([w], loss_of)
    before = optimizer.state_dict()["repeats"]
    ag.jit(lambda: (loss_of().backward(), optimizer.step()), backend="numpy")()
    with pytest.raises(ValueError, match="does not fit"):
        optimizer.load_state_dict({})
    np.testing.assert_array_equal(optimizer.state_dict()["repeats"], before)
    assert not native_calls
    loss_of().backward()
    assert native_calls


def test_a_model_that_was_handed_over_is_freed_without_the_collector(impatient):
    w = nn.Parameter(numbers(200, 200))
    warmed([w], lambda w=w: ag.tanh(w @ w).sum())
    (loss := ag.tanh(w @ w).sum()).backward()
    alive = weakref.ref(w.grad), weakref.ref(w)
    del w, loss
    assert [x() for x in alive] == [None, None]


def test_losses_that_are_kept_do_not_keep_the_weights_of_every_step(impatient):
    w, x = nn.Parameter(numbers(300, 300, dtype=float) / 17), numbers(4, 300, dtype=float)
    optimizer, kept = warmed([w], lambda: (ag.tanh(x @ w) ** 2).sum()), []
    optimizer.lr, first = 1e-3, np.tanh(x @ w.data)
    tracemalloc.start()
    for _ in range(120):
        kept.append((h := ag.tanh(x @ w), loss := (h**2).sum()))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 60 * w.data.nbytes
    np.testing.assert_allclose([kept[0][0].data, kept[0][0].grad], [first, 2 * first])


def test_shapes_that_never_come_again_are_not_compiled(impatient, monkeypatch, native_calls):
    monkeypatch.setattr(tally, "OFTEN", 3)
    optimizer = nn.SGD([w := nn.Parameter(numbers(60, 60, dtype=float))], 0.0)
    for rows in range(100, 120):
        ag.tanh(np.ones((rows, 60)) @ w).sum().backward()
        optimizer.step()
    assert not native_calls


# Two networks with an optimizer each, as in a GAN. Some batches are short, and it validates.
RUN = """
import pickle, sys, zlib, numpy as np, autograd_lite as ag, nn
from autograd_lite.native import Executable

calls, run, Executable.in_place = [], Executable.run, lambda *args: None
Executable.run = lambda *args: calls.append(1) or run(*args)

def new():
    parts = [nn.Linear(300, 300, seed=seed, dtype=np.float32) for seed in (0, 1)]
    return parts, [nn.SGD(x.parameters(), 0.1, momentum=0.9) for x in parts]

def train(parts, optimizers, steps):
    for step in steps:
        x = np.random.default_rng(step).random((256 if step % 5 else 200, 300), np.float32)
        for optimizer in optimizers:
            optimizer.zero_grad()
            ((parts[1](ag.tanh(parts[0](x))) - x) ** 2).mean().backward()
            optimizer.step()
        if step % 2:
            parts[1](parts[0](x[:100])).sum().item()
    print(zlib.crc32(pickle.dumps([p.data.tobytes() for x in parts for p in x.parameters()])))
"""
UNBROKEN = """
parts, optimizers = new()
for start, end in [(0, 10), (10, 30), (30, 45)]:
    if start:
        pickle.dump((parts, optimizers), open(f"{start}.pickle", "wb"))
        pickle.dump([x.state_dict() for x in parts + optimizers], open(f"{start}.dicts", "wb"))
        for i in (0, 1):
            nn.save(f"{start}.{i}", parts[i], optimizer=optimizers[i])
    assert bool(calls) == (start == 30)
    train(parts, optimizers, range(start, end))
train(*new(), range(45))
"""
RESUMED = """
for start in (30, 10):
    train(*pickle.load(open(f"{start}.pickle", "rb")), range(start, 45))
parts, optimizers = new()
for x, state in zip(parts + optimizers, pickle.load(open("30.dicts", "rb"))):
    x.load_state_dict(state)
train(parts, optimizers, range(30, 45))
for i in (0, 1):
    nn.load(f"30.{i}", parts[i], optimizer=optimizers[i])
train(parts, optimizers, range(30, 45))
"""


def printed(script, folder=None):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    options = {"cwd": folder, "env": environment, "encoding": "utf-8"}
    return subprocess.check_output([sys.executable, "-c", script], **options).split()


def test_a_run_that_is_repeated_or_resumed_in_a_fresh_process_ends_bit_for_bit(tmp_path):
    *_, unbroken, repeated = printed(RUN + UNBROKEN, tmp_path)
    assert [repeated, *printed(RUN + RESUMED, tmp_path)] == [unbroken] * 5


def test_fit_with_no_jit_resumes_bit_for_bit(impatient, monkeypatch, native_calls, tmp_path):
    monkeypatch.setattr(tally, "FEWEST_SWEEPS", 4)

    def fitted(*epochs, **options):
        for count in epochs:
            model, x = nn.MLP([60, 70, 60], seed=0), numbers(250, 60)
            settings = {"optimizer": nn.Adam(model.parameters()), "batch_size": 100, "seed": 0}
            nn.fit(model, x, x > 0, epochs=count, jit=False, **settings, **options)
        return model.state_dict()

    unbroken = fitted(4)
    assert native_calls
    np.testing.assert_equal(fitted(1, 2, 4, checkpoint=tmp_path / "run"), unbroken)


LOOP = """
import numpy as np, nn
layer = nn.LSTM(16, 64, seed=0)
optimizer = nn.Adam(layer.parameters())
for step in range(60):
    optimizer.zero_grad()
    (loss := (layer(np.ones((20, 32, 16)))[0] ** 2).sum()).backward()
    optimizer.step()
    if step in (15, 59):
        print(bool(sys.modules.get("llvmlite")), type(loss._node).__name__ == "DeferredNode")
print(loss.item())
"""


def test_a_short_script_compiles_nothing_and_a_long_one_ends_alike_with_no_llvmlite():
    *quick, loss = printed("import sys" + LOOP)
    assert quick == ["False", "False", "True", "True"]
    *slow, same_loss = printed("import sys; sys.modules['llvmlite'] = None" + LOOP)
    assert slow == ["False"] * 4
    assert float(loss) == pytest.approx(float(same_loss), 1e-9)


@pytest.mark.parametrize(
    "solve",
    [
        lambda p: ag.scipy.optimize.brentq(lambda x: x**3 - p.sum(), 0, 10),
        lambda p: ag.scipy.integrate.odeint(lambda y, t: -p * y, [1.0, 2.0], [0, 1]).sum(),
    ],
)
def test_a_solver_is_trained_through_before_and_after_the_hand_over(solve, impatient):
    def loss(p):
        return ag.tanh(solve(ag.exp(p))) + (p * p).sum()

    p = nn.Parameter([0.5, 1.0])
    optimizer = warmed([p], lambda: loss(p))
    for _ in range(3):
        optimizer.zero_grad()
        loss(p).backward()
        optimizer.step()
        np.testing.assert_allclose(p.grad, ag.grad(loss)(np.array([0.5, 1.0])))
