"""The corners of Python that `test_surroundings` does not generate, and what guards may cost."""

import array
import builtins
import collections
import ctypes
import dataclasses
import enum
import functools
import heapq
import itertools
import logging
import operator
import sys
import threading
import tracemalloc
import types
import typing
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

from .steps import strict_jit as jit

K = 1.0


@pytest.fixture(autouse=True)
def fresh_global(monkeypatch):
    monkeypatch.setitem(globals(), "K", 1.0)


def follows(read, change):
    """`read()` must give 2, 3 and 4 in compiled calls, after `change` to each of those."""
    f = jit(lambda x: x * read())
    for k in (2.0, 3.0, 4.0):
        change(k)
        for _ in range(2):
            assert_allclose(f(10.0), 10 * k)


def set_global(k):
    globals()["K"] = k


class Plain:
    pass


def test_the_arguments_of_an_exception_are_followed():
    error = ValueError([0.0])
    follows(lambda: error.args[0][0], functools.partial(error.args[0].__setitem__, 0))


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


class Settings(collections.UserDict):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: array.array("d", [0.0]),
        lambda: bytearray(1),
        lambda: memoryview(bytearray(1)),
        lambda: np.ma.array([0.0]),
        lambda: np.zeros(1).view(type("Signal", (np.ndarray,), {})),
        lambda: np.zeros(1, complex),
        lambda: np.array(["0"]),
        lambda: np.zeros(1, [("k", float)])[0],
    ],
)
def test_raw_memory_is_current_and_may_not_be_changed(make):
    buffer = make()
    follows(lambda: abs(complex(buffer[0])), lambda k: buffer.__setitem__(0, int(k)))

    def overwrites(x):
        buffer[0] = 9

    with pytest.raises(ag.JitError, match=r"buffer\[0\] = 9"):
        jit(overwrites)(1.0)
    assert complex(buffer[0]) == 4


def test_a_mask_is_current():
    masked = np.ma.array([1.0, 2.0], mask=[False, False])
    f = jit(lambda x: x * float(masked.sum()))
    assert f(1.0) == 3
    masked.mask[0] = True
    assert f(1.0) == 2


@dataclasses.dataclass(slots=True)
class Slots:
    k: float = 0.0


class MoreSlots(Slots):
    __slots__ = ("other",)


class Level(enum.IntEnum):
    LOW = 1


def subclass_of(base, *args):
    return lambda: type("Mine", (base,), {})(*args)


HOLDERS = {
    "dict": subclass_of(dict),
    "list": subclass_of(list),
    "tuple": subclass_of(tuple, [1]),
    "set": subclass_of(set),
    "deque": subclass_of(collections.deque),
    "float": subclass_of(float, 1.0),
    "int": subclass_of(int, 1),
    "str": subclass_of(str, "a"),
    "partial": subclass_of(functools.partial, abs),
    "Tensor": subclass_of(ag.Tensor, [1.0]),
    "ndarray": lambda: np.zeros(1).view(type("Mine", (np.ndarray,), {})),
    "OrderedDict": collections.OrderedDict,
    "inherited slot": MoreSlots,
    "IntEnum's member": lambda: Level.LOW,
    "thread-local": threading.local,
    "function": lambda: lambda: None,
    "__getattr__": AttributeDict,
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_an_attribute_of_any_object_is_current(kind):
    holder = HOLDERS[kind]()
    follows(lambda: holder.k, lambda k: setattr(holder, "k", k))
    holder.k = np.zeros(2)
    follows(lambda: holder.k, holder.k.fill)


@pytest.mark.parametrize("kind", ["dict", "tuple", "float", "Tensor"])
def test_an_attribute_of_an_argument_is_current(kind):
    f = jit(lambda x, holder: x * holder.k)
    for k in (2.0, 3.0):
        holder = HOLDERS[kind]()
        for holder.k in (k, 2 * k):
            assert f(10.0, holder) == 10 * holder.k
    holder.k = np.zeros(1)
    for holder.k[0] in (2.0, 3.0):
        assert f(10.0, holder) == 10 * holder.k


class Point(typing.NamedTuple):
    x: float

    def scaled(self):
        return self.x * K


class Methods:
    def __init__(self):
        self.made_with = K

    def times(self, factor):
        return factor * K

    once = functools.partialmethod(times, 1.0)

    @functools.singledispatchmethod
    def by_type(self, x):
        return K

    def gain_now(self):
        return K

    def __eq__(self, other):
        return other == K

    __hash__ = object.__hash__


class Meta(type):
    @property
    def gain(cls):
        return K


class Unit(enum.Enum):
    ONE = 1

    @enum.property
    def gain(self):
        return K


class Defaulting(dict):
    def __missing__(self, key):
        return K


class Doubling(list):
    def __getitem__(self, i):
        return super().__getitem__(i) * K


@functools.singledispatch
def dispatched(x):
    return 0.0


dispatched.register(int, lambda x: K)
point, methods, with_meta = Point(1.0), Methods(), Meta("WithMeta", (), {})
defaulting, doubling, vectorized = Defaulting(), Doubling([1.0]), np.vectorize(lambda x: x * K)
caller, keyed = operator.methodcaller("gain_now"), {(lambda: K): None}

READERS = {
    "NamedTuple's method": lambda: point.scaled(),
    "partialmethod": lambda: methods.once(),
    "singledispatchmethod": lambda: methods.by_type(1),
    "singledispatch": lambda: dispatched(1),
    "metaclass": lambda: with_meta.gain,
    "Enum's property": lambda: sum(unit.gain for unit in Unit),
    "__missing__": lambda: defaulting["absent"],
    "__getitem__": lambda: doubling[0],
    "__eq__": lambda: sum(k for k in (2, 3, 4) if methods == k),
    "type(x)()": lambda: type(methods)().made_with,
    "getattr": lambda: getattr(methods, f"gain_{'now'}")(),
    "methodcaller": lambda: caller(methods),
    "np.vectorize": lambda: float(vectorized(1.0)),
    "a key": lambda: next(iter(keyed))(),
}


@pytest.mark.parametrize("way", READERS)
def test_a_global_is_current_whatever_code_reads_it(way):
    follows(READERS[way], set_global)


def test_a_named_tuples_method_is_followed_in_an_argument():
    f = jit(lambda p: p.scaled())
    for k in (2.0, 3.0):
        set_global(k)
        assert f(Point(10.0)) == 10 * k


def test_a_name_that_appears_later_hides_the_one_behind_it(monkeypatch):
    class Base:
        k = 1.0

    class Derived(Base):
        pass

    thing = Derived()
    thing.spare = None
    f = jit(lambda x: x * thing.k * abs(-1) * getattr(Base, "extra", 1))
    changes = [
        lambda: setattr(Derived, "k", 2.0),
        lambda: (delattr(thing, "spare"), setattr(thing, "k", 4.0)),
        lambda: monkeypatch.setitem(globals(), "abs", lambda x: 2),
        lambda: setattr(Base, "extra", 2),
        lambda: setattr(thing, "__dict__", {"k": 8.0}),
        lambda: setattr(thing, "__class__", type("Other", (), {"k": property(lambda _: 16.0)})),
    ]
    assert f(1.0) == 1
    for i, change in enumerate(changes, 1):
        change()
        assert f(1.0) == 2**i


def test_code_that_is_replaced_later_is_used(monkeypatch):
    class Layer(nn.Linear):
        pass

    def helper():
        return 0.0

    layer = Layer(1, 1, seed=0)
    follows(lambda: helper(), lambda k: setattr(helper, "__code__", eval(f"lambda: {k}").__code__))
    f = jit(lambda x: layer(x))
    f(np.ones(1))
    Layer.forward = lambda self, x: 7 * x
    assert f(np.ones(1)) == 7
    follows(
        lambda: users_builtin,  # noqa: F821
        lambda k: monkeypatch.setattr(builtins, "users_builtin", k, raising=False),
    )


def test_an_empty_slot_that_is_filled_later_is_seen():
    thing = MoreSlots()
    f = jit(lambda x: x * getattr(thing, "other", 1.0))
    assert f(1.0) == 1
    thing.other = 2.0
    assert f(1.0) == 2


def test_a_module_that_is_first_imported_inside_is_followed(tmp_path, monkeypatch):
    (tmp_path / "users_settings.py").write_text("k = 2.0", "utf-8")
    monkeypatch.syspath_prepend(tmp_path)

    def f(x):
        import users_settings

        return x * users_settings.k

    f = jit(f)
    try:
        assert f(1.0) == 2
        sys.modules["users_settings"].k = 3.0
        assert f(1.0) == 3
    finally:
        del sys.modules["users_settings"]


def test_what_lies_behind_a_proxy_or_a_bound_method_is_current():
    thing, numbers = Plain(), np.zeros(1)
    proxy, weak, total = weakref.proxy(thing), weakref.WeakValueDictionary(a=thing), numbers.sum
    for read in (lambda: proxy.k, lambda: weak["a"].k):
        follows(read, lambda k: setattr(thing, "k", k))
    follows(lambda: total(), numbers.fill)
    member = enum.Enum("Mutable", {"A": [0.0]}, module=__name__).A
    follows(lambda: member.value[0], lambda k: member.value.__setitem__(0, k))


def test_each_thread_gets_its_own_local():
    local = threading.local()
    f = jit(lambda x: x * local.k)

    def call(k):
        local.k = k
        return f(1.0)

    with ThreadPoolExecutor(1) as pool:
        assert [call(2.0), pool.submit(call, 3.0).result(), f(1.0)] == [2, 3, 2]


def test_a_cache_is_followed_when_it_is_cleared_or_its_result_changes():
    @functools.cache
    def table(n):
        return np.full(n, K)

    class Lazy:
        @functools.cached_property
        def k(self):
            return K

    lazy = Lazy()
    follows(lambda: table(2), lambda k: (set_global(k), table.cache_clear(), table(2)))
    follows(lambda: table(2), lambda k: table(2).fill(k))
    follows(lambda: lazy.k, lambda k: (set_global(k), vars(lazy).clear(), lazy.k))


@pytest.mark.parametrize(
    "make", [lambda: iter([1, 2]), lambda: itertools.count(1), lambda: (k for k in (1, 2))]
)
def test_taking_from_an_iterator_is_refused_and_loses_nothing(make):
    items = make()
    holder, take = types.SimpleNamespace(items=items), items.__next__
    for f in (lambda x: x * next(items), lambda x: x * next(holder.items), lambda x: x * take()):
        with pytest.raises(ag.JitError, match=r"(?s)iterator.*lambda x: x \*"):
            jit(f)(1.0)
    assert jit(lambda x: x if x is not None else next(items))(3.0) == 3
    assert next(items) == 1


def test_other_side_effects_are_refused_and_undone():
    window, settings = collections.deque([1], 1), Settings(k=np.ones(1))
    thing, large, kind = Plain(), [[] for _ in range(300)], type("Kind", (), {})
    thing.array = np.ones(1)
    for f in (
        lambda x: window.append(x),
        lambda x: settings.update(other=x),
        lambda x: setattr(thing, "a" + "b".upper(), x * thing.array),
        lambda x: setattr(kind, "last", x),
        lambda x: large.append(x),
        lambda x: large[3].append(x),
    ):
        with pytest.raises(ag.JitError, match="cannot change"):
            jit(f)(1.0)
    assert (list(window), list(settings)) == ([1], ["k"])
    assert (list(vars(thing)), large, hasattr(kind, "last")) == (["array"], [[]] * 300, False)


def test_printing_and_logging_happen_once_and_are_not_recorded_again(capsys):
    logger = logging.getLogger("user")

    @jit
    def f(x):
        logger.debug("recording")
        print("recording", file=sys.stderr)
        return 2 * x

    for i in range(3):
        logger.debug("call %d", i)
        assert f(3.0) == 6
    assert capsys.readouterr().err == "recording\n"


PAIRS = 6000


def pairs():
    return [(np.full(2, float(i)), np.ones(1)) for i in range(PAIRS)]


@pytest.mark.parametrize("kind", [list, tuple, collections.deque, lambda x: dict(enumerate(x))])
def test_a_large_container_costs_only_what_is_read_of_it(kind):
    data = kind(pairs())
    f = jit(lambda g: g / len(data) + data[5][0])
    tracemalloc.start()
    try:
        assert_allclose(f(6000.0), 6)
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()
    with warnings.catch_warnings(action="error"):  # the eighth recording would warn
        for k in range(9):
            data[5][0].fill(k)
            assert_allclose(f(6000.0), 1 + k)
    data = kind(pairs()[:3000])
    assert_allclose(f(6000.0), 7)


@pytest.mark.parametrize("kind", [list, tuple])
@pytest.mark.parametrize(
    "read",
    [
        lambda data: sum(row for row in data),
        lambda data: sum(data[-2:]) + data[np.int64(3)],
        lambda data: np.stack(data).sum(0),
        lambda data: (data + data)[-1] + (type(data)([]) + data)[-1] + next(reversed(data)),
        lambda data: (lambda *rows: rows[-1])(*data) * isinstance(data, list),
        lambda data: ag.grad(lambda rows: (rows[-1] ** 2).sum())(data)[-1],
        lambda data: data,
    ],
)
def test_a_large_container_behaves_like_a_small_one(kind, read):
    data = kind(np.full(2, float(i)) for i in range(300))
    f = jit(lambda: read(data))
    for k in (1.0, 2.0):
        data[-1].fill(k)
        assert type(f()) is type(read(data))
        assert_allclose(f(), read(data))


def test_large_containers_in_one_another_are_followed_behind_what_has_no_copy():
    inner = dict.fromkeys(range(300))
    behind = types.MappingProxyType({"outer": dict.fromkeys(range(300)) | {"inner": inner}})
    follows(lambda: behind["outer"]["inner"][7], functools.partial(inner.__setitem__, 7))


def test_objects_in_a_large_container_have_their_methods_followed():
    points = [Point(1.0) for _ in range(300)]
    follows(lambda: points[7].scaled(), set_global)
    models = [nn.Linear(1, 1, seed=i) for i in range(300)]
    f = jit(lambda x: models[7](x))
    for k in (1.0, 2.0):
        models[7].weight.data, models[7].bias.data = np.full((1, 1), k), np.zeros(1)
        assert f(np.ones(1)).item() == k


def test_an_attribute_that_only_uncalled_methods_name_may_keep_changing():
    @dataclasses.dataclass
    class Trainer:
        kind: str
        steps: int = 0

        @jit
        def loss(self, x):
            return 2 * x if self.kind == "double" and type(self).__name__ else x

    trainer = Trainer("double")
    with warnings.catch_warnings(action="error"):  # the eighth recording would warn
        for trainer.steps in range(9):
            assert trainer.loss(1.0) == 2


def test_dataclasses_are_compared_and_replaced_as_they_are_now():
    a, b = Slots(1.0), Slots(1.0)
    f = jit(lambda x: x * (a == b))
    assert f(2.0) == 2
    b.k = 2.0
    assert f(2.0) == 0

    @dataclasses.dataclass
    class Derived:
        k: float = 0.0

        def __post_init__(self):
            self.k = K

    derived = Derived()
    follows(lambda: dataclasses.replace(derived).k, set_global)


def test_large_containers_may_be_defaults_and_a_partials_arguments():
    rows = [np.full(1, float(i)) for i in range(300)]
    by_default = jit(lambda x, rows=rows, *, more=rows: x * rows[2] * more[3])
    assert by_default(1.0) == 6
    assert jit(functools.partial(lambda *all: all[2] * all[-1], *rows))(3.0) == 6


@pytest.mark.skipif(not hasattr(builtins, "frozendict"), reason="new in Python 3.15")
def test_what_a_frozendict_holds_is_current():
    frozen = builtins.frozendict(numbers=np.zeros(2), items=[0.0])
    follows(lambda: frozen["numbers"], frozen["numbers"].fill)
    follows(lambda: frozen["items"][0], lambda k: frozen["items"].__setitem__(0, k))
    f = jit(lambda x, given: x * given["numbers"])
    for k in (2.0, 3.0):
        frozen["numbers"].fill(k)
        assert_allclose(f(1.0, frozen), k)


@pytest.mark.parametrize("kind", [ag.Value, ag.Tensor])
@pytest.mark.parametrize("count", [1, 8])
def test_the_label_of_a_node_is_current(kind, count):
    nodes = [kind(1.0, label="a") for _ in range(count)]
    follows(lambda: len(nodes[0].label), lambda k: nodes[0].named("a" * int(k)))
    passed = jit(lambda node: len(node.label))
    assert [passed(kind(1.0, label=label)) for label in ("a", "bb")] == [1, 2]


def test_is_tells_equal_containers_apart():
    usual = [1]
    f = jit(lambda x, given: x if given is usual else -x)
    assert [f(1.0, given) for given in ([1], usual, [1])] == [-1, 1, -1]


def test_a_label_that_no_code_reads_may_keep_changing(capsys):
    f = jit(lambda node: print("recorded") or 2 * node)
    assert [f(ag.Value(1.0, label=label)).data for label in "abc"] == [2, 2, 2]
    assert capsys.readouterr().out == "recorded\n"


def test_the_factory_of_a_defaultdict_is_current():
    table = collections.defaultdict(lambda: K)
    follows(lambda: table.copy()["new"], set_global)
    follows(lambda: table.copy()["new"], lambda k: setattr(table, "default_factory", lambda: k))


def test_pythons_and_numpys_small_holders_are_current():
    number, old, new = ctypes.c_double(), np.poly1d([1.0]), np.polynomial.Polynomial([1.0])
    follows(lambda: number.value, lambda k: setattr(number, "value", k))
    follows(lambda: old(1.0), lambda k: old.coeffs.fill(k))
    follows(lambda: new(1.0), new.coef.fill)
    places = np.zeros(1, int)
    pick = operator.itemgetter(places)
    follows(lambda: pick(np.arange(5.0))[0], places.fill)


def test_what_repr_shows_is_current():
    @dataclasses.dataclass
    class Size:
        k: float = 1.0

    size = Size()
    follows(lambda: float(repr(size)[-4:-1]), lambda k: setattr(size, "k", k))


@pytest.mark.parametrize("add", [heapq.heappush, list.append])
def test_adding_to_a_large_list_past_its_methods_is_refused(add):
    heap = list(range(10_000))
    with pytest.raises(ag.JitError):
        jit(lambda x: add(heap, 3) or x)(1.0)
    assert heap == list(range(10_000))


def test_a_large_subclass_of_a_container_is_told_what_to_pass():
    data = type("Dataset", (list,), {})([] for _ in range(1001))
    with pytest.warns(match="all 1,001 items of data.*as an argument"):
        assert jit(lambda g: g / len(data))(1001.0) == 1
