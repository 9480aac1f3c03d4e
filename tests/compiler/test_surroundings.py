"""Generated programs, whose surroundings change between calls: `jit` equals eager, or refuses.

A program multiplies its argument by a few numbers. Each lies in some `STORES`, behind a chain of
`HOLDERS`, and is read by some `CODE`. The same text is run twice, to make two separate worlds.
Set STRESS to run more programs.
"""

import os
import random
import sys
import types
import warnings

import pytest

import autograd_lite as ag

from .steps import strict_jit

COUNT = int(os.environ.get("STRESS", "120"))
PRELUDE = """
import array, collections, contextvars, dataclasses, functools, itertools, logging, operator, os
import queue, random, threading, time, types, weakref
import numpy as np
import autograd_lite as ag
import nn

class Plain:
    def __init__(self, it): self.it = it

class Slotted:
    __slots__ = ("it",)
    def __init__(self, it): self.it = it

class Layer(nn.Module):
    def __init__(self, it): self.it = it
    def forward(self): return self.it

class Hidden:
    def __init__(self, it): self._it = it
    def __getattr__(self, name): return object.__getattribute__(self, "_" + name)

class Row(list): pass

Record = dataclasses.make_dataclass("Record", ["it"], frozen=True)
Pair = collections.namedtuple("Pair", "other it")
alive = []

def kept(it):
    alive.append(it)
    return it

def on(thing, it):
    thing.it = it
    return thing

def variable(it):
    (made := contextvars.ContextVar("it")).set(it)
    return made

def objects(it):
    (made := np.empty(1, object))[0] = it
    return made
"""

# How to make one, the number that it gives, and how to change that to k. `{}` is the thing.
STORES = [
    ("[1.0]", "{}[0]", "{}[0] = k"),
    ("[1]", "len({})", "{}.append(k)"),
    ("dict(a=1)", "{}.get('b', 1)", "{}['b'] = k"),
    ("Plain(1.0)", "{}.it", "{}.it = k"),
    ("Plain(1.0)", "getattr({}, 'new', 1.0)", "{}.new = k"),
    ("Plain(np.ones(1))", "{}.it[0]", "{}.it = np.full(1, k)"),
    ("Plain(1.0)", "float('{{0.it}}'.format({}))", "{}.it = k"),
    ("np.ones(2)", "{}.sum()", "{}[0] = k"),
    ("np.ones(2)", "len(np.unique({}))", "{}[0] = k % 2"),
    ("np.ones(2, complex)", "{}[0].real", "{}[0] = k"),
    ("np.ma.ones(2)", "float({}.sum())", "{}[0] = k"),
    ("array.array('d', [1])", "{}[0]", "{}[0] = k"),
    ("set()", "len({})", "{}.add(k)"),
    ("ag.Tensor([1.0])", "{}[0]", "{}.data = [k]"),
    ("ag.Tensor([1.0])", "{}.data[0]", "{}.data[0] = k"),
    ("ag.Value(1.0, requires_grad=False)", "{}", "{}.data = k"),
    ("nn.Linear(1, 1, seed=0)", "{}(np.ones(1))[0].data", "{}.bias.data = [k]"),
    ("nn.Dropout(0.5, seed=0)", "{}(np.ones(4)).sum()", "{}.train(k % 2)"),
    ("np.random.default_rng(0)", "{}.normal()", "{}.random()"),
    ("np.random.RandomState(0)", "{}.randn(2).sum()", "{}.seed(int(k))"),
    ("[types.SimpleNamespace(q=1) for _ in 'ab']", "1 + operator.eq(*{})", "{}[0].q = k"),
    (
        "logging.Logger('it', 1)",
        "1 + {}.isEnabledFor(2)",
        "{0}.setLevel(1 + int(k) % 2 * 5); {0}._cache.clear()",
    ),
    ("logging.Logger('it', 1)", "{}.level", "{}.setLevel(int(k))"),
    ("ag.scipy.stats.norm.logpdf", "{}(1.0)", "{}"),
]
# The same, for what `jit` cannot watch or cannot repeat.
STRANGERS = [
    ("threading.Event()", "1 + {}.is_set()", "({0}.set if k % 2 else {0}.clear)()"),
    ("random.Random(0)", "{}.random()", "{}.random()"),
    ("np.random.SeedSequence(0)", "np.random.default_rng({}.spawn(1)[0]).normal()", "{}"),
    ("np.random.default_rng(0)", "{}.spawn(1)[0].normal()", "{}"),
    ("os.environ", "float({}.get(__name__, 1))", "{}[__name__] = str(k)"),
    ("__import__('io').StringIO('1')", "len({}.getvalue())", "{}.write('ab')"),
    ("__import__('pandas').Series([1.0])", "{}.to_numpy()[0]", "{}.iloc[0] = k"),
    ("__import__('scipy.stats').stats.norm(loc=1.0)", "{}.mean()", "{}.kwds['loc'] = k"),
    ("[1.0]", "eval('it[0]', dict(it={}))", "{}[0] = k"),
    (
        "type('Base', (), dict())",
        "1 + len({}.__subclasses__())",
        "kept(type('Kind', ({},), dict()))",
    ),
    ("itertools.count(1)", "next({})", "{}"),
    ("[1.0]", "({0}.append(1), len({0}))[1]", "{}"),
]
# How to put a thing in one, and how to get it out.
HOLDERS = [
    ("[0, {}]", "{}[1]"),
    ("({},)", "{}[0]"),
    ("dict(it={})", "{}['it']"),
    ("dict(it={}).get", "{}('it')"),
    ("Row([{}])", "{}[-1]"),
    ("[*range(5000), {}]", "{}[-1]"),
    ("dict.fromkeys(range(300)) | dict(it={})", "({})['it']"),
    ("collections.deque([{}])", "{}[0]"),
    ("collections.defaultdict(list, it={})", "{}['it']"),
    ("collections.UserDict(it={})", "{}['it']"),
    ("collections.ChainMap(dict(), dict(it={}))", "{}['it']"),
    ("types.SimpleNamespace(it={})", "{}.it"),
    ("Pair(0, {})", "{}.it"),
    ("Record({})", "{}.it"),
    ("Plain({})", "{}.it"),
    ("Plain({})", "getattr({}, 'ti'[::-1])"),
    ("Plain({})", "getattr({}, 'TI'.lower()[::-1])"),
    ("Plain({})", "getattr({}, 'IT'.lower())"),
    ("Plain({})", "vars({})['it']"),
    ("Plain({})", "operator.attrgetter('it')({})"),
    ("Slotted({})", "{}.it"),
    ("Hidden({})", "{}.it"),
    ("Layer({})", "{}()"),
    ("Layer({}).forward", "{}()"),
    ("type('Kind', (), dict(it=[{}]))", "{}.it[0]"),
    ("on(types.ModuleType('wave'), {})", "{}.it"),
    ("on(lambda: 0, {})", "{}.it"),
    ("(lambda it: lambda: it)({})", "{}()"),
    ("lambda it={}: it", "({})()"),
    ("functools.partial(lambda it: it, it={})", "{}()"),
]
# No copy can take the place of these, so a generator or a cache in them is used eagerly.
UNCOPIED = [
    ("dict(it={}).values()", "list({})[0]"),
    ("types.MappingProxyType(dict(it={}))", "{}['it']"),
    ("objects({})", "{}[0]"),
    ("on(threading.local(), {})", "{}.it"),
    ("functools.cache(lambda it={}: it)", "{}()"),
    ("weakref.ref(kept(Plain({})))", "{}().it"),
    ("variable({})", "{}.get()"),
    ("frozenset([Plain({})])", "next(iter({})).it"),
]
# Definitions, after which the last line gives the number `{0}`. `{1}` makes the names unique.
CODE = [
    "{0}",
    "def read{1}(): return {0}\nread{1}()",
    "class K{1}:\n def get(self): return {0}\nk{1} = K{1}()\nk{1}.get()",
    "class K{1}:\n def __init__(self): self.got = {0}\nK{1}().got",
    "class K{1}:\n got = property(lambda self: {0})\nk{1} = K{1}()\nk{1}.got",
    "class K{1}:\n def __neg__(self): return {0}\nk{1} = K{1}()\n(-k{1})",
    "class K{1}(nn.Module):\n def forward(self): return {0}\nk{1} = K{1}()\nk{1}()",
    "@ag.no_grad()\ndef read{1}(): return {0}\nread{1}()",
    "read{1} = ag.jit(lambda: {0}, backend='numpy') if COMPILED else lambda: {0}\nread{1}()",
    "def read{1}():\n try: return {0}\n except (KeyError, AttributeError): return 0\nread{1}()",
    "ag.grad(lambda y: y * {0})(1.0)",
    "ag.vmap(lambda y: y * {0})(np.ones(2)).sum()",
    "ag.scan(lambda y, _: (y + {0}, None), 0.0, length=2)[0]",
]


def generated(seed):
    """The text of a program `f`, the lines that change what it reads, and whether all is safe."""
    rng, lines, factors, changes = random.Random(seed), [], [], []
    stores = rng.choices(STORES, k=rng.randint(1, 3))
    if not (is_safe := rng.random() < 0.7):
        stores[0] = rng.choice(STRANGERS)
    for i, (making, reading, changing) in enumerate(stores):
        holders, thing = rng.choices(HOLDERS + UNCOPIED, k=rng.randint(0, 3)), f"root{i}"
        for putting, getting in holders:
            needs_copy = "random" in making or "cache" in making
            is_safe &= not needs_copy or (putting, getting) not in UNCOPIED
            making = putting.format(f"({making})")
        for _, getting in reversed(holders):
            thing = getting.format(thing)
        *definitions, factor = rng.choice(CODE).format(f"({reading.format(thing)})", i).split("\n")
        lines += f"root{i} = {making}", *definitions
        factors.append(factor)
        changes += [changing.format(thing)] * 3 + [f"root{i} = {making}"]
    lines.append(f"def f(x): return x * {' * '.join(factors)}")
    return "\n".join(lines), rng.choices(changes, k=5), is_safe


def world(text, name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
    monkeypatch.setenv(name, "1")
    module.COMPILED = name == "compiled"
    exec(PRELUDE + text, vars(module))
    return vars(module)


def number(x):
    return x.item() if isinstance(x, ag.Value | ag.Tensor) else float(x)


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_compiled_call_equals_the_eager_one_or_is_refused(seed, monkeypatch):
    pytest.importorskip("pandas"), pytest.importorskip("scipy")
    text, changes, is_safe = generated(seed)
    plain, compiled = (world(text, name, monkeypatch) for name in ("plain", "compiled"))
    f = (strict_jit if is_safe and seed % 10 else ag.jit)(compiled["f"])
    for k, change in enumerate(["", "", *changes], 2):
        for variables in (plain, compiled):
            exec(f"k = {k}.0\n{change}", variables)
        with warnings.catch_warnings(action="ignore"):
            try:
                found = f(1.5)
            except ag.JitError:
                assert not is_safe, text
                return
        assert number(found) == pytest.approx(number(plain["f"](1.5)), rel=1e-9), (text, change)
    assert f.backend != "eager" or not is_safe, text
