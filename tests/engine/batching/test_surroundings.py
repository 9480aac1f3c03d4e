"""`vmap` and `scan` read their surroundings as a loop would, and undo nobody else's work."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

XS = np.array([1.0, 2.0, 3.0])
LOOPS = [ag.vmap, lambda f: lambda xs: ag.scan(lambda state, x: (state, f(x)), 0.0, xs)[1]]


def meanwhile(change):
    """The identity. The first time that it runs, it waits for another thread to make `change`."""
    changes = [change]

    def forward(x):
        if changes:
            go.set()
            other.join()
        return x

    def work():
        go.wait(10)
        sum(range(200_000))
        changes.pop()()

    go, other = threading.Event(), threading.Thread(target=work)
    other.start()
    return ag.primitive(forward, lambda g, out, x: g)


@pytest.mark.parametrize("loop", LOOPS)
def test_another_threads_changes_are_kept(loop):
    log, table, settings = [], np.ones(2), SimpleNamespace(rate=2.0, rng=np.random.default_rng(0))
    rng = settings.rng

    def change():
        log.append("done")
        table[1], settings.rate = 5.0, 3.0
        rng.random()

    pause = meanwhile(change)
    loop(lambda x: pause(x) * settings.rate * table[0] + len(log) + (rng is None))(XS)
    assert (log, table[1], settings.rate) == (["done"], 5.0, 3.0)
    assert rng.random() == np.random.default_rng(0).random(2)[1]


@pytest.mark.parametrize("loop", LOOPS)
def test_the_functions_own_change_is_told_from_another_threads(loop):
    seen, settings = [], SimpleNamespace(rate=2.0)
    pause = meanwhile(lambda: setattr(settings, "rate", 3.0))

    def f(x):
        seen.append(x)
        return pause(x) * settings.rate

    assert_allclose(loop(f)(XS), 3 * XS)
    assert (len(seen), settings.rate) == (3, 3.0)


@pytest.mark.parametrize("loop", LOOPS)
def test_a_change_that_either_may_have_made_is_kept_and_named(loop):
    log = []
    pause = meanwhile(lambda: log.append("theirs"))
    with pytest.raises(ag.JitError, match=r"log.* changed while.*Another thread"):
        loop(lambda x: log.append("ours") or pause(x))(XS)
    assert "theirs" in log


@pytest.mark.parametrize("loop", LOOPS)
def test_a_large_array_is_written_by_out_once_a_sample(loop):
    counts = np.zeros(10_000)
    assert_allclose(loop(lambda x: x * np.add(counts, 1, out=counts)[0])(XS), XS**2)


@pytest.mark.parametrize("compiled", [lambda f: f, ag.jit])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_captured_nodes_gradient_can_be_read(loop, compiled):
    v, t = ag.Value(1.0), ag.Tensor([1.0, 2.0], requires_grad=True)
    f = compiled(loop(lambda x: x * v.grad + t.grad.sum()))
    for sweeps in (1, 2, 3):
        (3 * v + t.sum()).backward()
        assert_allclose(f(XS), sweeps * (3 * XS + 2))


def test_jit_keeps_another_threads_changes_too():
    log, settings = [], SimpleNamespace(rate=2.0)
    pause = meanwhile(lambda: (log.append("done"), setattr(settings, "rate", 3.0)))
    f = ag.jit(lambda x: pause(x) * settings.rate + len(log), backend="numpy")
    assert_allclose(f(XS), 3 * XS + 1)
    assert (log, settings.rate) == (["done"], 3.0)
