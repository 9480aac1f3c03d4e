"""Threads, forks and Ctrl-C leave compiled state whole."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite as ag
import nn


@pytest.fixture
def restless():
    """Threads take very short turns."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize("how", ["data", "items"])
def test_programs_for_different_shapes_lose_no_update(backend, how, restless):
    total = ag.zeros(1)

    def add(x):
        if how == "data":
            total.data = total.data + x.mean()
        else:
            total[0] += x.mean()

    add = ag.jit(add, backend=backend)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: [add(np.ones(n)) for _ in range(1000)], [2, 3]))
    assert total.item() == 2000


def test_an_array_from_data_keeps_its_numbers_while_another_thread_steps(backend, restless):
    w, done = ag.zeros(300_000), threading.Event()
    step = ag.jit(lambda: setattr(w, "data", w.data + 1), backend=backend)

    def train():
        for _ in range(150):
            step()
        done.set()

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(train)
        while not done.is_set() and not training.done():
            held = w.data
            last = held[-1]
            assert (held == last).all()
            del held
        training.result()
    assert_array_equal(w.data, 150)


def test_another_thread_can_sweep_while_a_function_is_recorded(backend):
    def sweep():
        (x := ag.Value(3.0)).square().backward()
        return x.grad

    with ThreadPoolExecutor(1) as pool:
        elsewhere = ag.primitive(lambda x: x * pool.submit(sweep).result(20), lambda g, out, x: g)
        assert ag.jit(elsewhere, backend=backend)(2.0) == 12


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("stage", ["recording", "running", "sweeping"])
def test_a_child_runs_although_another_thread_was_busy_at_the_fork(backend, stage):
    inside, release, parent = threading.Event(), threading.Event(), os.getpid()
    calls = np.zeros(1)

    def wait(x):
        calls[0] += 1
        if os.getpid() == parent and calls[0] == {"running": 2}.get(stage, 1):
            inside.set()
            release.wait(20)
        return x

    def sweep(x):
        ag.primitive(np.positive, lambda g, out, x: wait(g))(leaf := ag.Value(x)).backward()
        return 2 * leaf.grad

    slow = ag.primitive(wait, lambda g, out, x: g)
    f = sweep if stage == "sweeping" else ag.jit(lambda x: slow(x) * 2, backend=backend)
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(f, 1.0)
        assert inside.wait(20)
        if not (child := os.fork()):
            try:
                threading.Timer(20, os._exit, [2]).start()
                os._exit(int(f(1.0) != 2))
            finally:
                os._exit(3)
        release.set()
        assert (busy.result(), os.waitpid(child, 0)[1]) == (2, 0)


def test_an_interrupted_step_happens_wholly_or_not_at_all(backend):
    w = nn.Parameter(np.zeros(3))
    optimizer = nn.Adam([w], 1.0, eps=0.0)

    def step():
        w.sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    step = ag.jit(step, backend=backend)
    step()

    def interrupting(line):
        def trace(frame, event, arg):
            nonlocal line
            line -= event == "line"
            if line == 0:
                raise KeyboardInterrupt
            return trace

        return trace

    taken, before = [], sys.gettrace()
    for line in range(1, 400):
        sys.settrace(interrupting(line))
        try:
            step()
        except KeyboardInterrupt:
            taken.append(optimizer.state_dict()["t"][0])
        finally:
            sys.settrace(before)
        # With a constant gradient, each of Adam's steps has length 1.
        state = optimizer.state_dict()
        assert -w.data == pytest.approx(state["t"][0])
        assert state["state.0.0"] == pytest.approx(1 - 0.9 ** state["t"][0])
    assert taken[0] == 1 < taken[-1]


@pytest.mark.parametrize("is_passed", [False, True])
def test_two_functions_that_change_one_tensor_take_turns(backend, is_passed):
    total = ag.zeros(100_000)

    def add(*given):
        target = given[0] if given else total
        target.data = target.data + 1

    def work(args):
        f = ag.jit(add, backend=backend)
        for _ in range(501):
            f(*args)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [(), (total,) * is_passed]))
    assert_array_equal(total.data, 1002)
