"""Eager work that is handed to native code gives the bits that NumPy gives."""

import copy
import gc
import math
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest

import autograd_lite as ag
import nn
from autograd_lite import handover
from autograd_lite.compiler import exact
from autograd_lite.engine import repeats

Executable = pytest.importorskip("autograd_lite.native", exc_type=ImportError).Executable


@pytest.fixture
def both_ways(monkeypatch):
    """Runs some work on NumPy, and then handed over at once. Gives the number of native calls."""

    def run(work, trials=0):
        found, calls, real = [], [], Executable.run
        monkeypatch.setattr(Executable, "run", lambda *args: calls.append(1) or real(*args))
        monkeypatch.setattr(exact, "TRIALS", trials)  # so that they hide no fault
        for module, name in [
            (handover, "PRICE"),
            (repeats, "PRICE"),
            (nn.optimizers.optimizer, "_PRICE"),
        ]:
            monkeypatch.setattr(module, name, 0.0)
        for fewest in (math.inf, 1):
            monkeypatch.setattr(handover, "FEWEST_CALLS", fewest)
            handover.handover_for.cache_clear()
            found.append([np.array(x) for x in work()])
        for slow, quick in zip(*found, strict=True):
            np.testing.assert_array_equal(quick, slow, strict=True)
        return len(calls)

    yield run
    handover.handover_for.cache_clear()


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


def gradients(loss_of, params, x, steps=3):
    """They add up over the sweeps. An inner node has its own."""
    found = []
    for step in range(steps):
        loss, inner = loss_of(x * (step + 1))
        loss.backward()
        found += [loss.data, inner.grad, *(p.grad.copy() for p in params)]
    return found


@pytest.mark.parametrize(("kind", "dtype"), [("LSTM", np.float32), ("GRU", np.float64)])
def test_a_recurrent_layer_runs_and_is_swept_to_the_same_bits(both_ways, kind, dtype):
    def work():
        layer = getattr(nn, kind)(5, 29, seed=0, dtype=dtype)

        def loss_of(x):
            return ((h := layer(x)[0]) ** 2).sum(), h

        return gradients(loss_of, layer.parameters(), numbers(9, 19, 5, dtype=dtype))

    assert both_ways(work) == 4


def test_a_loop_of_single_numbers_follows_what_its_function_captures(both_ways):
    def work():
        found = []
        for decay in (0.9, 0.9, 0.5, 0.5):
            w = ag.Value(0.3)
            last, logs = ag.scan(
                lambda s, x, w=w, decay=decay: (decay * s + w * x * x, ag.log(s)),
                1.0,
                numbers(20, dtype=float),
            )
            (last + logs.sum()).backward()
            found += [logs.data, w.grad]
        return found

    assert both_ways(work) >= 2


def test_a_sweep_through_convolutions_and_attention_gives_the_same_bits(both_ways):
    def work():
        options = {"seed": 0, "dtype": np.float32}
        first, second = nn.Conv2d(1, 3, 3, **options), nn.Conv2d(3, 8, 3, padding=1, **options)
        norm = nn.BatchNorm2d(8, dtype=np.float32)
        attention = nn.MultiheadAttention(8, 2, batch_first=True, **options)

        def loss_of(x):
            pooled = ag.max_pool2d(ag.relu(norm(second(first(x)))), 2)
            tokens = ag.gelu(pooled.reshape(6, 8, -1).swapaxes(1, 2))
            logits = attention(tokens, tokens, tokens, is_causal=True)[0].mean(1)
            return nn.cross_entropy(logits, np.arange(6)), pooled

        params = [p for layer in (first, second, norm, attention) for p in layer.parameters()]
        return gradients(loss_of, params, numbers(6, 1, 12, 12), steps=4)

    assert both_ways(work) == 2  # the first sweep has no gradients to add to, and so is another


def test_a_nan_that_is_left_out_reaches_no_gradient_of_a_large_sweep(both_ways):
    def work():
        for _ in range(3):
            x = ag.Tensor(numbers(200, 200), requires_grad=True)
            ag.where(x > 0, ag.sqrt((y := x * 1.0) + 0.0), 0.0).sum().backward()
        assert np.isfinite(y.grad).all()
        return [x.grad]

    assert both_ways(work) == 2


def test_a_form_that_fails_its_trial_is_dropped(both_ways, monkeypatch):
    monkeypatch.setattr(
        "autograd_lite.native.exact.EXACT",
        {*map(ag.ops.TABLE.get, ag.ops.TABLE), *ag.native.exact.EXACT},
    )

    def work():
        w = nn.Parameter(numbers(200, 200))
        return gradients(lambda x: ((y := ag.tanh(w * x)).sum(), y), [w], numbers(200, 200))

    assert both_ways(work, trials=2) == 1


def test_a_short_script_compiles_nothing():
    script = """if True:
        import sys, numpy as np, nn
        layer = nn.LSTM(16, 32, seed=0)
        optimizer = nn.Adam(layer.parameters())
        for _ in range(10):
            layer(np.ones((20, 8, 16)))[0].sum().backward()
            optimizer.step()
        assert "llvmlite" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)
