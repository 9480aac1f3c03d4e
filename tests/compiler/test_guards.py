"""What `jit` sees of Python's state: it is live or guarded, and other threads are left alone."""

import enum
import functools
import sys
import threading
import types
import warnings
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

from .steps import strict_jit as jit
from .steps import training_step

TABLE = np.arange(3.0)
SCALE = 2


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


def test_nothing_of_another_threads_is_lost_or_blamed_on_a_training_step():
    model = nn.Sequential(nn.Linear(1, 1, seed=0), nn.Dropout(0.5, seed=0))
    settings, log, rng = types.SimpleNamespace(scale=1.0), [], np.random.default_rng(0)

    def change():
        settings.scale = 0.0
        log.append("theirs")
        model.eval()
        return rng.random()

    def loss(output, y):
        pause()
        total = output.sum() * settings.scale
        total += len(log) + rng.random()
        return total

    pause, drawn = in_another_thread(change)
    step = jit(training_step(model, nn.SGD(model.parameters(), 0.1), loss))
    first, second, third = np.random.default_rng(0).random(3)
    assert (step(np.ones((1, 1)), 0.0).item(), drawn, rng.random()) == (1 + second, [first], third)
    assert (settings.scale, log, model[1].training) == (0.0, ["theirs"], False)


def test_a_refused_change_takes_no_other_threads_with_it():
    log, members = [], set()
    pause, _ = in_another_thread(lambda: log.append("theirs"))
    with pytest.raises(ag.JitError, match="cannot change log"):
        jit(lambda x: (log.append(1), pause()))(1.0)
    pause, _ = in_another_thread(lambda: members.add("theirs"))
    with pytest.raises(ag.JitError, match="either may have done it"):
        jit(lambda x: (members.add(1), pause()))(1.0)
    assert log == ["theirs"] and "theirs" in members


@pytest.mark.parametrize("transform", [ag.jit, ag.vmap])
def test_no_two_threads_get_the_same_draw(transform):
    behind = types.MappingProxyType({"rng": np.random.default_rng(0)})
    pause, drawn = in_another_thread(lambda: behind["rng"].random())
    with warnings.catch_warnings(action="ignore"):
        ours = transform(lambda x: (pause(), x * behind["rng"].random())[1])(np.ones(1))
    assert [*drawn, *ours, behind["rng"].random()] == list(np.random.default_rng(0).random(3))


def test_a_failed_call_does_not_rewind_another_threads_draw():
    rng = np.random.default_rng(0)
    f = jit(lambda x, i: (rng.random(), wait(x)[i]))
    wait = ag.primitive(lambda x: (elsewhere(), x)[1], lambda g, out, x: g)
    elsewhere = int
    f(np.ones(1), np.array(0))
    elsewhere, drawn = in_another_thread(rng.random)
    with pytest.raises(IndexError):
        f(np.ones(1), np.array(1))
    assert drawn[0] not in rng.random(3)


def test_what_keeps_changing_during_recordings_is_read_eagerly():
    log, asked, done = [], threading.Semaphore(0), threading.Semaphore(0)

    def work():
        while asked.acquire(timeout=20) and len(log) < 4:
            log.append(0)
            done.release()

    (other := threading.Thread(target=work)).start()
    grow = ag.primitive(lambda x: (asked.release(), done.acquire(), x)[2], lambda g, out, x: g)
    with pytest.warns(UserWarning, match="log, which keeps changing"):
        assert ag.jit(lambda x: grow(x) * len(log))(1.0) == len(log)
    asked.release()
    other.join()


layer = nn.Linear(3, 3, seed=0)
PATCHES = {
    "nn.Linear.forward": lambda self, x: ag.array(x) * SCALE * TABLE,
    "nn.Module.__call__": lambda self, x: ag.array(x) * SCALE,
    "nn.mse_loss": lambda a, b: SCALE * (a - b).sum(),
    "autograd_lite.tanh": ag.exp,
    "autograd_lite.Tensor.__neg__": lambda self: self * SCALE,
    "numpy.sin": lambda x: x * TABLE,
    "numpy.linalg.norm": np.sum,
    "numpy.pi": 3.0,
    "builtins.pow": lambda a, b: SCALE,
    "numpy.cos": mock.Mock(return_value=5.0),
}


@pytest.mark.filterwarnings("ignore:jit runs")
@pytest.mark.parametrize("target", PATCHES)
def test_a_patch_of_a_library_is_used_while_it_lasts(target):
    def f(x):
        scale = np.pi * np.linalg.norm(x) * pow(7, 2)
        return scale * nn.mse_loss(-ag.tanh(layer(x)), np.sin(x) + np.cos(x))

    compiled, x = ag.jit(f), np.array([0.1, 0.2, 0.3])
    before = [compiled(x).item() for _ in range(2)]
    with mock.patch(target, PATCHES[target]):
        for globals()["SCALE"] in (2, 3):
            TABLE[0] += 1
            assert compiled(x).item() == pytest.approx(f(x).item()) != before[0]
        assert compiled.backend != "eager" or target == "numpy.cos"
    assert compiled(x).item() == before[0]


def test_a_mode_that_predict_sets_reaches_a_compiled_part():
    class Uncertain(nn.Module):
        def __init__(self):
            self.drop = nn.Dropout(0.5, seed=0)
            self.compiled = jit(self.drop)

        def forward(self, x):
            self.drop.train()
            return self.compiled(x)

    assert set(Uncertain().predict(np.ones(50))) == {0, 2}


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


@pytest.mark.parametrize(
    "text",
    [
        "getattr(it, 'RATE'.lower())",
        "getattr(same('other'), name)",
        "getattr(same('other', 1), name)",
        "(lambda a, b: getattr(a, b, 'other'))(it, name)",
        "(lambda a, f, b, c: getattr(a, f('other', b, c)))(it, spell, 1, 2)",
    ],
)
def test_an_attribute_whose_name_only_seems_spelled_out_is_guarded(text):
    it = type("Settings", (), {})()
    scope = {"it": it, "name": "rate", "same": lambda *_: it, "spell": lambda *_: "rate"}
    f = ag.jit(eval(f"lambda x: x * {text}", scope), backend="numpy")
    for it.rate in (2.0, 3.0):
        assert f(1.0) == it.rate


def test_a_module_that_a_cache_gives_is_guarded():
    settings = types.ModuleType("settings")
    cached = functools.cache(lambda: settings)
    f = ag.jit(lambda x: x * cached().rate, backend="numpy")
    for settings.rate in (2.0, 3.0):
        assert f(1.0) == settings.rate
