"""What `jit` sees of Python's state: it is live or guarded, and other threads are left alone."""

import enum
import functools
import sys
import threading
import types
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

TABLE = np.arange(3.0)
SCALE = 2

jit = functools.partial(ag.jit, backend="numpy")


@pytest.fixture(autouse=True)
def fresh_globals(monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", np.arange(3.0))
    monkeypatch.setitem(globals(), "SCALE", 2)


def in_another_thread(job):
    """A function that runs `job` elsewhere and waits, in a primitive's forward."""
    asked, done, results = threading.Event(), threading.Event(), []

    def work():
        asked.wait()
        try:
            results.append(job())
        finally:
            done.set()

    threading.Thread(target=work, daemon=True).start()
    wait = ag.primitive(lambda x: (asked.set(), done.wait())[1], lambda g, out, x: g)
    return (lambda: wait(0.0)), results


def test_another_thread_sees_the_real_arrays_during_a_recording():
    class Holder:
        shared = np.ones(3)

        def scaled(self):
            return TABLE

    holder, cell, items = Holder(), np.ones(3), {"a": [np.ones(3)]}
    holder.own = np.ones(3)

    def look():
        return TABLE, cell, items["a"][0], holder.own, Holder.shared, holder.scaled()

    pause, seen = in_another_thread(look)
    members = dict(vars(Holder))
    assert_allclose(jit(lambda x: (pause(), x * sum(look()))[1])(1.0), 2 * TABLE + 4)
    assert list(map(id, seen[0])) == list(map(id, look()))
    assert all(vars(Holder)[name] is member for name, member in members.items())


@pytest.mark.parametrize("with_array", [False, True])
def test_another_threads_assignment_is_neither_undone_nor_blamed(with_array):
    pause, _ = in_another_thread(lambda: globals().update(SCALE=5, TABLE=np.ones(3)))
    if with_array:
        f = jit(lambda x: (x * SCALE * TABLE[0], pause())[0])
    else:
        f = jit(lambda x: (x * SCALE, pause())[0])
    f(1.0)
    assert (SCALE, TABLE[0], f(1.0)) == (5, 1, 5)


class Base:
    def pick(self, i):
        return TABLE[i]

    @property
    def table(self):
        return TABLE

    @staticmethod
    def static(i):
        return TABLE[i]

    @classmethod
    def of_class(cls, i):
        return TABLE[i]


class Derived(Base):
    def pick(self, i):
        assert type(self) is Derived
        return super().pick(i)


class Picker(nn.Module):
    def __init__(self, table):
        self.table = table

    def forward(self, i):
        return self.table[i]


class Slotted:
    __slots__ = ("table",)


def decorated(f):
    @functools.wraps(f)
    def wrapper(i):
        return f(i)

    return wrapper


def ways_to_the_table():
    module = types.ModuleType("users_tables")
    module.table = slotted.table = table = TABLE
    exec("def pick(i): return table[i]", vars(module))
    derived, inner, model = Derived(), ag.jit(lambda i: table[i]), nn.Sequential(Picker(TABLE))

    def imports(i):
        import users_tables

        return users_tables.table[i]

    return module, {
        "global": lambda i: TABLE[i],
        "cell": lambda i: table[i],
        "default": lambda i, t=TABLE: t[i],
        "keyword default": lambda i, *, t=TABLE: t[i],
        "partial": functools.partial(lambda t, i: t[i], TABLE),
        "bound method": derived.pick,
        "made inside": lambda i: Derived().pick(i),
        "property": lambda i: derived.table[i],
        "static method": lambda i: Base.static(i),
        "class method": lambda i: derived.of_class(i),
        "slot": lambda i: slotted.table[i],
        "decorator": decorated(lambda i: TABLE[i]),
        "inner jit": lambda i: inner(i),
        "nn.Module": model,
        "module's array": lambda i: module.table[i],
        "module's function": lambda i: module.pick(i),
        "import": imports,
        "built-in method": lambda i, get={"t": TABLE}.get: get("t")[i],
    }


slotted = Slotted()


@pytest.mark.parametrize("way", ways_to_the_table()[1])
def test_a_captured_array_is_live_however_it_is_named(way, monkeypatch):
    module, ways = ways_to_the_table()
    monkeypatch.setitem(sys.modules, "users_tables", module)
    f = jit(ways[way])
    with warnings.catch_warnings(action="error"):  # the eighth recording would warn
        for k in range(9):
            TABLE[:] = [k, 2 * k, 3 * k]
            assert f(np.array([2, 0])).tolist() == [3 * k, k]


def test_a_primitive_sees_real_arrays_forward_and_live_ones_in_its_rule():
    outside = ag.primitive(lambda x: x * np.asarray(TABLE), lambda g, out, x: g * TABLE)

    def inside(x):
        return ag.primitive(lambda x: x * np.asarray(TABLE), lambda g, out, x: g * TABLE)(x)

    for scale in (outside, inside):
        f = jit(ag.value_and_grad(lambda x, scale=scale: scale(x).sum()))
        for k in range(3):
            globals()["TABLE"] = np.full(3, float(k))
            value, gradient = f(np.ones(3))
            assert (value, gradient.tolist()) == (3 * k, [k] * 3)


def test_arrays_in_objects_that_cannot_be_copied_are_never_stale():
    closed = []

    class Resource:
        def __del__(self):
            closed.append(True)

    class Kind(enum.Enum):
        ONE = 1

    resource, key = Resource(), Picker(TABLE)
    resource.table = Kind.ONE.table = TABLE
    weights, first = {key: 2}, np.array([0])
    for f in (
        lambda x: x * resource.table,
        lambda x: x * Kind.ONE.table,
        lambda x: x * key.table * weights[key],
    ):
        compiled = jit(f)
        for first[0] in range(3):
            TABLE[:] = first[0], np.nan, 1
            assert_allclose(compiled(2.0), f(2.0))
    assert not closed


def test_a_module_that_is_met_by_an_unforeseen_way_is_never_stale(monkeypatch):
    monkeypatch.setattr(sys, "users_model", Picker(TABLE), raising=False)
    f = jit(lambda x: x * sys.users_model(1))
    for TABLE[1] in (1.0, 2.0, 3.0):
        assert f(2.0) == 2 * TABLE[1]


def test_a_model_that_holds_an_array_takes_flags_and_refuses_other_effects():
    model = nn.Sequential(Picker(TABLE), nn.Dropout())
    f = jit(lambda i: (model.eval()(i), model))
    for _ in range(2):
        model.train()
        picked, returned = f(np.array([2]))
        assert picked == 2 and returned is model and not model[0].training

    def remembers(i):
        model[0].last = model(i)

    with pytest.raises(ag.JitError, match=r"model\[0\].last = "):
        jit(remembers)(np.array([2]))
    assert not hasattr(model[0], "last")
